//! The lockfiles of every ecosystem, so that one which was not read is never passed over in silence.

use codegenie_types::{Ecosystem, RepoPath};

use crate::SourceTree;

#[rustfmt::skip]
const UNSERVED: &[&str] = &[
    "bun.lock", "bun.lockb", "deno.lock", "go.sum", "Gemfile.lock", "composer.lock", "gradle.lockfile",
    "packages.lock.json", "mix.lock", "pubspec.lock", "Podfile.lock", "Package.resolved", "conan.lock", "renv.lock",
];

/// Whether it is one, and not an installed package's.
pub fn is_lockfile(path: &RepoPath) -> bool {
    let is_named = locked_project(path).is_some() || UNSERVED.contains(&path.name());
    is_named && !path.as_str().split('/').any(|folder| ["node_modules", "site-packages"].contains(&folder))
}

/// The folder and the ecosystem of the project that it locks, if it is a lockfile which a plugin reads.
pub fn locked_project(path: &RepoPath) -> Option<(RepoPath, Ecosystem)> {
    let ecosystem = match path.name() {
        "package-lock.json" | "npm-shrinkwrap.json" | "pnpm-lock.yaml" | "yarn.lock" => Ecosystem::Npm,
        "Cargo.lock" => Ecosystem::Cargo,
        "uv.lock" | "poetry.lock" | "Pipfile.lock" | "pdm.lock" | "pylock.toml" => Ecosystem::PyPi,
        name if name.starts_with("pylock.") && name.rsplit('.').next() == Some("toml") => Ecosystem::PyPi,
        _ if is_requirements(path) => Ecosystem::PyPi,
        _ => return None,
    };
    let folder = path.parent()?;
    let gathered = std::iter::successors(Some(folder.clone()), RepoPath::parent).find(|it| it.name() == "requirements");
    Some((gathered.filter(|_| is_requirements(path)).and_then(|it| it.parent()).unwrap_or(folder), ecosystem))
}

/// The same for a file of the `tree`. One whose name might be that of prose must also pin something.
pub fn project_locked_by(tree: &dyn SourceTree, path: &RepoPath) -> Option<(RepoPath, Ecosystem)> {
    // In UTF-16 too, and not as in an underlined heading.
    let has_pin = |bytes: Vec<u8>| {
        let text = String::from_utf8_lossy(&bytes).replace(['\0', ' '], "");
        text.split("==").skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    let is_sure = || path.name() == "requirements.txt" || !is_requirements(path);
    locked_project(path).filter(|_| is_sure() || tree.read(path).is_ok_and(|bytes| bytes.is_some_and(has_pin)))
}

/// Such as `requirements.txt`, `dev-requirements.txt` and `requirements/base.txt`.
pub fn is_requirements(path: &RepoPath) -> bool {
    let mut parts = path.as_str().rsplit('/');
    let Some(stem) = parts.next().and_then(|name| name.strip_suffix(".txt")) else { return false };
    let is_word = |word: Option<&str>| word.is_some_and(|it| it.eq_ignore_ascii_case("requirements"));
    let words = || stem.split(['-', '_', '.']);
    let is_prose = ["readme", "license"].iter().any(|it| stem.eq_ignore_ascii_case(it));
    is_word(words().next())
        || is_word(words().next_back())
        || (parts.any(|folder| folder == "requirements") && !is_prose)
}
