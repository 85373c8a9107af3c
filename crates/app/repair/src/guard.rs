//! Which of a project's files are part of its check.

use codegenie_ports::Checkout;
use codegenie_types::{CheckPlan, RepoPath};

use crate::language::{Language, Protection};
use crate::named::Named;
use crate::pattern;

/// It goes by the commit, so that no edit can make a file look like something else.
pub(crate) struct Guard<'a> {
    checkout: &'a dyn Checkout,
    language: &'static dyn Language,
    named: Named,
}

impl<'a> Guard<'a> {
    pub(crate) fn new(
        checkout: &'a dyn Checkout,
        language: &'static dyn Language,
        plan: &CheckPlan,
        files: &[RepoPath],
    ) -> Self {
        let paths: Vec<_> = files.iter().filter_map(|file| file.below(checkout.project())).collect();
        Self { checkout, language, named: Named::find(&paths, &|path| committed(checkout, path), plan) }
    }

    /// The path is from the project's folder.
    pub(crate) fn protection(&self, path: &str) -> Option<Protection> {
        let read = |path: &str| committed(self.checkout, path);
        match self.language.protection(path, &read(path).unwrap_or_default(), &read) {
            None | Some(Protection::NotSource) if self.named.holds(path) => Some(Protection::Named),
            protection => protection,
        }
    }

    /// How the file, as the commit `after` has it, alters the check.
    pub(crate) fn tampering(&self, path: &str, after: &dyn Checkout) -> Option<String> {
        let [old, new] = [self.checkout, after].map(|checkout| committed(checkout, path).unwrap_or_default());
        // An install makes Yarn's files anew, or holds them to the lockfile.
        let is_harmless = pattern!(
            r"(?x) (^|/) ( \.(github|gitlab|vscode|idea|changeset|husky|devcontainer|yarn/(cache|sdks))/
                | \.(pnp\.[^/]*|gitignore|gitattributes|editorconfig|dockerignore|gitlab-ci\.yml) $ )"
        );
        let is_new = !self.checkout.contains(&self.checkout.project().join(path)?);
        let is_picked_up = pattern!(r"(?i)conftest|setup|__mocks__").is_match(path);
        match self.protection(path) {
            Some(Protection::Foreign | Protection::Configuration)
                if is_harmless.is_match(path) && !self.named.holds(path) =>
            {
                None
            }
            // One more test takes nothing from the others.
            Some(Protection::Test) if is_new && !is_picked_up => None,
            Some(Protection::NotSource) => {
                let [old, new] = [old, new].map(|text| self.language.test_settings(path, &text));
                (old != new).then(|| "it changes how the project is built or tested".to_owned())
            }
            Some(protection) => Some(protection.to_string()),
            None => self.language.sabotage(&old, &new).map(str::to_owned),
        }
    }
}

/// The path is from the project's folder.
pub(crate) fn committed(checkout: &dyn Checkout, path: &str) -> Option<String> {
    let bytes = checkout.read(&checkout.project().join(path)?).ok()??;
    Some(normalised(&String::from_utf8_lossy(&bytes)))
}

/// Without a byte order mark or carriage returns.
pub(crate) fn normalised(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}
