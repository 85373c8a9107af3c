use std::str::FromStr;

use crate::{Error, text_form};

/// A branch name that git accepts and that is safe to paste into a shell.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BranchName(String);
text_form!(BranchName);

impl BranchName {
    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for BranchName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let is_component = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b))
                && !part.contains("..")
                && !matches!(part.rsplit_once('.'), Some((_, "" | "lock")))
        };
        if text.len() <= 200 && text != "HEAD" && text.split('/').all(is_component) {
            Ok(Self(text.to_owned()))
        } else {
            Err(Error::new("branch_name.parse_error", format!("{text:?} is not a usable branch name")))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_what_git_or_a_shell_would_misread() {
        assert!("codegenie/cve-2024-21501-0a1b2c3d".parse::<BranchName>().is_ok());
        for bad in ["", "HEAD", "-f", "a//b", "a/", "a..b", "a.lock", "a.", "a/.b", "a b", "a@{1}", "a;b", "é"] {
            assert_eq!(bad.parse::<BranchName>().unwrap_err().id(), "branch_name.parse_error", "{bad}");
        }
    }
}
