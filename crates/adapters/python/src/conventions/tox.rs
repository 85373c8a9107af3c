//! What `tox.ini` runs in each of its environments. tox itself does not run, since it would install from no lockfile.

use codegenie_ports::{CiJob, CiStep};

use super::folder::Folder;
use crate::syntax;

const FILE: &str = "tox.ini";

/// As one more step of the CI's `job` that calls tox, or as a job of its own.
pub(super) fn job(folder: &Folder, job: Option<&CiJob>) -> Option<CiJob> {
    let file = syntax::ini(&folder.read(FILE))?;
    let is_for_tests = |name: &String| name.starts_with("testenv:py") || name.starts_with("testenv:test");
    let own_section = file.sections().into_iter().filter(is_for_tests).min();
    let lines = |key| {
        let value = own_section.as_ref().and_then(|section| file.get(section, key)).or(file.get("testenv", key));
        value.unwrap_or_default().replace("\\\n", " ").lines().filter_map(filled).collect::<Vec<_>>()
    };
    let own = lines("setenv").into_iter().chain(lines("set_env")).filter_map(|line| {
        let (name, value) = line.split_once('=')?;
        Some((name.trim().to_owned(), Some(value.trim().to_owned())))
    });
    let mut job = job.cloned().unwrap_or_default();
    let env = job.steps.pop().into_iter().flat_map(|step| step.env).chain(own).collect();
    let line = [vec![format!("pip install {}", lines("deps").join(" "))], lines("commands_pre"), lines("commands")]
        .concat()
        .join("\n");
    job.steps.push(CiStep { folder: folder.tree.project().clone(), line, env });
    Some(CiJob { file: folder.tree.project().child(FILE), ..job })
}

/// With tox's own variables filled in. `None` if it has another, or is only for some environments.
fn filled(line: &str) -> Option<String> {
    let mut pieces = line.trim().split('{');
    let mut filled = pieces.next()?.to_owned();
    for piece in pieces {
        let (variable, rest) = piece.split_once('}')?;
        let value = match variable.split_once(':').unwrap_or((variable, "")) {
            ("posargs", usual) => usual,
            ("toxinidir" | "tox_root", _) => ".",
            ("envpython" | "env_python", _) => "python",
            _ => return None,
        };
        filled.extend([value, rest]);
    }
    (!filled.split_whitespace().next()?.ends_with(':')).then_some(filled)
}
