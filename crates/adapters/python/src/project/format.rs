//! The kinds of lockfile.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Uv,
    Poetry,
    Pip,
    Pipenv,
    Pdm,
    Pylock,
}

impl Format {
    pub(crate) const ALL: [Self; 6] = [Self::Uv, Self::Poetry, Self::Pip, Self::Pipenv, Self::Pdm, Self::Pylock];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Uv => "uv",
            Self::Poetry => "poetry",
            Self::Pip => "pip",
            Self::Pipenv => "pipenv",
            Self::Pdm => "pdm",
            Self::Pylock => "pylock",
        }
    }

    pub(super) fn usual_lockfile(self) -> &'static str {
        match self {
            Self::Uv => "uv.lock",
            Self::Poetry => "poetry.lock",
            Self::Pip => "requirements.txt",
            Self::Pipenv => "Pipfile.lock",
            Self::Pdm => "pdm.lock",
            Self::Pylock => "pylock.toml",
        }
    }

    /// What brings the lockfile in step with the manifest. `None` where a manifest may ask for more than is pinned.
    pub(crate) fn lock_command(self) -> Option<&'static str> {
        match self {
            Self::Uv => Some("uv lock"),
            Self::Poetry => Some("poetry lock"),
            _ => None,
        }
    }
}
