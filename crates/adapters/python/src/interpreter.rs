//! Finds the machine's Pythons, chooses one, and sets it up in a jail. No version manager runs, and nothing is downloaded.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

use codegenie_ports::{JailSpec, Limits, SubprocessJail, Toolchain};
use codegenie_support::Host;
use codegenie_support::jails::quoted;
use codegenie_types::{Error, Range, Result, Version, text};
use pep508_rs::{ExtraName, MarkerEnvironment};
use serde::Deserialize;
use url::Url;

use crate::settings::index_url;
use crate::syntax::Requirement;

const MINORS: std::ops::RangeInclusive<u64> = 7..=30;

/// Each version manager's variable, its usual folder, and where the installations are in that.
const MANAGERS: [(&str, &str, &str); 4] = [
    ("PYENV_ROOT", ".pyenv", "versions"),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", ""),
    ("ASDF_DATA_DIR", ".asdf", "installs/python"),
    ("MISE_DATA_DIR", ".local/share/mise", "installs/python"),
];

/// One of each minor version, oldest first. There is at least one.
pub(crate) struct Installed(Vec<Program>);

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Program {
    pub minor: u64,
    pub file: PathBuf,
}

/// One that has been seen to run in the jail.
#[derive(Clone)]
pub(crate) struct Python {
    pub program: Program,
    pub version: Version,
    /// Where its pip looks unless it is told otherwise.
    pub public_index: Url,
    markers: MarkerEnvironment,
    toolchain: Toolchain,
}

impl Installed {
    /// Those on `PATH` beat those of version managers.
    pub(crate) fn all(host: &Host) -> Result<Self> {
        let home = Path::new(host.variable("HOME").unwrap_or("/nonexistent"));
        let managed = MANAGERS.into_iter().flat_map(|(variable, usual, within)| {
            let folder = host.variable(variable).map_or_else(|| home.join(usual), PathBuf::from).join(within);
            let installations: BTreeSet<_> =
                folder.read_dir().into_iter().flatten().flatten().map(|it| it.path()).collect();
            installations.into_iter().rev().map(|prefix| prefix.join("bin"))
        });
        let mut found = BTreeMap::new();
        for folder in std::env::split_paths(host.variable("PATH").unwrap_or_default()).chain(managed) {
            for minor in MINORS {
                let program =
                    folder.join(format!("python3.{minor}")).canonicalize().map(|file| Program { minor, file });
                // A shim has no library beside it.
                if let Some(program) = program.ok().filter(|it| it.library().join("ensurepip/__init__.py").is_file()) {
                    found.entry(minor).or_insert(program);
                }
            }
        }
        if found.is_empty() {
            return Err(Error::new(
                "python.not_found",
                "there is no Python 3.7 or later that can make a virtual environment",
            )
            .with_hint(
                "install one, as with `uv python install`; Debian's and Ubuntu's need the package python3-venv",
            ));
        }
        Ok(Self(found.into_values().collect()))
    }

    pub(crate) fn newest(&self) -> &Program {
        &self.0[self.0.len() - 1]
    }

    /// Those of whose minor version `range` admits some release. A bare `3.11` stands for any of its releases.
    pub(crate) fn admitted_by(&self, range: Option<&str>) -> Vec<&Program> {
        let admits = |minor: u64, range: &str| {
            let range = Range::python(range);
            let last = Version::python(&format!("3.{minor}.99"));
            range.lowest().is_some_and(|it| (it.major(), it.minor()) == (3, minor))
                || last.is_ok_and(|it| range.admits(&it))
        };
        self.0
            .iter()
            .filter(|it| range.is_none_or(|all| all.split("||").any(|range| admits(it.minor, range))))
            .collect()
    }
}

impl Program {
    fn prefix(&self) -> &Path {
        self.file.ancestors().nth(2).unwrap_or(&self.file)
    }

    fn library(&self) -> PathBuf {
        self.prefix().join(format!("lib/python3.{}", self.minor))
    }

    /// Never a whole prefix, which may be a home folder.
    pub(crate) fn toolchain(&self, host: &Host) -> Toolchain {
        let seen = [self.file.clone(), self.prefix().join("lib"), self.prefix().join("include")];
        Toolchain {
            programs: BTreeMap::new(),
            read_only: seen.into_iter().filter(|path| path.exists() && !path.starts_with("/usr")).collect(),
            masked: host.secrets_in_view(),
        }
    }

    pub(crate) async fn probe(&self, host: &Host, jail: &dyn SubprocessJail) -> Result<Python> {
        #[derive(Deserialize)]
        struct Probed {
            markers: MarkerEnvironment,
            index: String,
        }
        let toolchain = self.toolchain(host);
        let line = format!("{} -I -c {}", self.word(), quoted(include_str!("probe.py")));
        let spec = JailSpec { toolchain: toolchain.clone(), ..JailSpec::shell("probe", &line) };
        let run = jail.volume(Limits::default().disk).await?.run(spec).await?;
        let probed = run.output.lines().last().and_then(|line| serde_json::from_str(line).ok());
        let python = probed.and_then(|Probed { markers, index }| {
            let version = markers.python_full_version().version.clone().into();
            Some(Python { program: self.clone(), version, public_index: index_url(&index)?, markers, toolchain })
        });
        python.ok_or_else(|| {
            let message =
                format!("{} does not run in the jail: {}", self.file.display(), text::last_lines(&run.output, 5));
            Error::new("python.unusable", message).with_hint("put another Python of that version first on PATH")
        })
    }

    /// Its real path, for `sh`. A virtual environment must not be made through a link.
    pub(crate) fn word(&self) -> String {
        quoted(&self.file.display().to_string())
    }
}

impl Python {
    /// Whether it holds on this Python and this machine, for a package that is installed with these `extras`.
    pub(crate) fn needs(&self, requirement: &Requirement, extras: &[ExtraName]) -> bool {
        requirement.marker.evaluate(&self.markers, extras)
    }

    /// A jail that runs `line` with this Python, and reaches nothing.
    pub(crate) fn jail(&self, root: &'static str, line: &str) -> JailSpec {
        let env = [("CI", "true"), ("LANG", "C.UTF-8"), ("NO_COLOR", "1"), ("PIP_DISABLE_PIP_VERSION_CHECK", "1")];
        let env = env.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        JailSpec { env, toolchain: self.toolchain.clone(), ..JailSpec::shell(root, line) }
    }
}

impl fmt::Display for Installed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(|it| format!("3.{}", it.minor)).collect::<Vec<_>>().join(", "))
    }
}
