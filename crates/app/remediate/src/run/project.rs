//! The project whose runs are meant.

use std::path::Path;
use std::sync::Arc;

use codegenie_ports::{Checkout, GitOps, STATE_DIR};
use codegenie_types::{Error, Result, text};

/// HEAD, or why it cannot be read. A run still gets a report then.
pub type Head = Result<Arc<dyn Checkout>>;

/// An error means that the project's runs must not be touched at all.
pub fn open(git: &dyn GitOps, repo: &Path) -> Result<Head> {
    match git.open(repo) {
        Ok(checkout) if checkout.is_tracked(&checkout.project().child(STATE_DIR)) => {
            Err(Error::new("state.tracked", format!("{STATE_DIR} is tracked in git, so its records could be forged"))
                .with_hint(format!("remove it with `git rm -r {STATE_DIR}`, and commit")))
        }
        // It is probably the wrong folder, which must not be littered.
        Err(error) if error.id() == "git.not_a_repository" => Err(error),
        checkout => Ok(checkout),
    }
}

/// How a command about its runs begins, for somebody who calls the project `repo`.
pub(crate) fn runs_command(repo: &Path) -> String {
    let flag = (repo != Path::new(".")).then(|| format!(" --repo {}", text::shell_word(&repo.to_string_lossy())));
    format!("codegenie runs{}", flag.unwrap_or_default())
}
