//! Builds a Seatbelt profile.

use std::ffi::OsString;
use std::fmt::Write;
use std::path::{Path, PathBuf};

const BASE: &str = r#"(version 1)
(deny default)
(allow process-fork process-exec)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read file-read-metadata ipc-posix-sem)
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.FSEvents"))
(allow file-read*
  (literal "/") (subpath "/usr") (subpath "/bin") (subpath "/sbin") (subpath "/System/Library")
  (subpath "/System/Cryptexes") (subpath "/System/Volumes/Preboot/Cryptexes")
  (subpath "/Library/Developer") (subpath "/Applications/Xcode.app")
  (subpath "/opt/homebrew/Cellar") (subpath "/opt/homebrew/opt") (subpath "/opt/homebrew/etc/openssl@3")
  (subpath "/private/etc/ssl") (literal "/private/etc/hosts") (subpath "/private/var/select")
  (subpath "/private/var/db/timezone") (subpath "/private/var/db/dyld")
  (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/zero"))
(allow file-read* file-write-data (literal "/dev/null") (subpath "/dev/fd"))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"#;

/// What a command may touch. Seatbelt compares real paths, so none may hold a symbolic link.
pub(super) struct Access {
    pub writable: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    pub masked: Vec<PathBuf>,
}

impl Access {
    /// The arguments for `sandbox-exec`. Paths go in as parameters, so that none can be read as part of the profile.
    pub(super) fn arguments(&self) -> Vec<OsString> {
        let mut profile = BASE.to_owned();
        let mut arguments = Vec::new();
        let mut rule = |name: &str, action: &str, paths: &[PathBuf]| {
            for (index, path) in paths.iter().enumerate() {
                _ = writeln!(profile, "({action} (subpath (param \"{name}_{index}\")))");
                arguments.extend(["-D".into(), parameter(&format!("{name}_{index}"), path)]);
            }
        };
        rule("WRITE", "allow file-read* file-write* network-bind network-outbound", &self.writable);
        rule("READ", "allow file-read*", &self.readable);
        // The last rule that matches wins.
        rule("MASK", "deny file-read*", &self.masked);
        arguments.extend(["-p".into(), profile.into()]);
        arguments
    }
}

fn parameter(name: &str, path: &Path) -> OsString {
    let mut parameter = OsString::from(format!("{name}="));
    parameter.push(path);
    parameter
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arguments() -> Vec<String> {
        let access = Access {
            writable: vec![r#"/private/tmp/a")) (allow default) ;"#.into()],
            readable: vec!["/opt/node".into()],
            masked: vec!["/opt/node/etc/npmrc".into()],
        };
        access.arguments().into_iter().map(|argument| argument.into_string().unwrap()).collect()
    }

    #[test]
    fn paths_are_parameters_and_never_profile_text() {
        let arguments = arguments();
        let (profile, parameters) = arguments.split_last().unwrap();
        let hostile = r#"WRITE_0=/private/tmp/a")) (allow default) ;"#;
        assert_eq!(parameters, ["-D", hostile, "-D", "READ_0=/opt/node", "-D", "MASK_0=/opt/node/etc/npmrc", "-p"]);
        assert!(!profile.contains("allow default"));
        assert_eq!(profile.matches('(').count(), profile.matches(')').count());
    }

    #[test]
    fn denies_by_default_and_masks_last() {
        let profile = arguments().pop().unwrap();
        assert!(profile.starts_with("(version 1)\n(deny default)\n"));
        assert!(profile.ends_with("(deny file-read* (subpath (param \"MASK_0\")))\n"));
        assert!(profile.lines().filter(|line| line.contains(" ip ")).all(|line| line.contains("\"localhost:*\"")));
        assert!(!profile.contains("/Users") && !profile.contains("(subpath \"/System\")"));
    }
}
