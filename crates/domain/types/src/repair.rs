//! What a model did to a project's source.

use std::path::PathBuf;

use crate::{Error, record};

crate::keywords! {
    /// Something that a model may ask for during a repair.
    #[non_exhaustive]
    Tool {
        /// `read_file{path}`
        ReadFile = "read_file",
        /// `search{text}`
        Search = "search",
        /// `edit_file{path, find, replace}`
        EditFile = "edit_file",
        /// `run_tests{}`, in the jail.
        RunTests = "run_tests",
    }
}

record! {
    /// One call of a tool.
    Receipt {
        /// The name that the model gave, which may be no tool's.
        tool: String,
        /// 0 if it worked, 1 if it failed, and 126 if it was refused.
        exit_code: u8,
        /// The files that it read or changed, from the project's folder.
        paths: Vec<String>,
        /// What came of it, in a line.
        detail: String,
    }
}

impl Receipt {
    #[doc(hidden)]
    pub const REFUSED: u8 = 126;

    /// Whether the call was against the rules.
    pub fn was_refused(&self) -> bool {
        self.exit_code == Self::REFUSED
    }
}

record! {
    /// What a person or an agent needs in order to adapt the project to an upgrade that broke it.
    Brief {
        /// The package that was upgraded.
        package: String,
        /// Its new version.
        version: String,
        /// The failure, the call sites, the changelog and the command that checks, in Markdown.
        path: PathBuf,
        /// The change that failed, as a unified diff.
        patch_path: PathBuf,
    }
}

record! {
    /// A model's work on one upgrade that broke the tests.
    Repair {
        /// The package that was upgraded.
        package: String,
        /// Its new version.
        version: String,
    } .. {
        /// Whether the upgrade passed every check with the edits.
        passed: bool,
        /// The models that answered, as `id (model)`.
        models: Vec<String>,
        /// How many attempts were begun.
        attempts: usize,
        /// Of prompts and replies together. It is an estimate where a provider gives no count.
        tokens: usize,
        /// The files that a repair which passed has changed, from the repository's root.
        files: Vec<String>,
        /// Every call, in order.
        receipts: Vec<Receipt>,
        /// Why it did not pass.
        error: Option<Error>,
    }
}
