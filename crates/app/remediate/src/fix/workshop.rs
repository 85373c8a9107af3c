//! Prepares an installed copy of the project for an agent, and sees what the agent has made of it.

use std::collections::{BTreeMap, BTreeSet};

use cap_std::fs::Dir;
use codegenie_ports::{
    Agent, Alteration, Alterations, Assignment, Checkout, Install, InstallMode, JailSpec, Shift, Workplace,
};
use codegenie_types::{Digest, RepoPath, Result, text};

use super::context::Context;
use crate::candidate::transform::Transform;

/// No model is shown more of one file, and so none may write more.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// The copy's one commit holds the files that are withheld.
const HISTORY: [&str; 4] = [".git/objects", ".git/index", ".git/refs", ".git/packed-refs"];
/// Agents like to see their own diff, and do without where the machine has no git.
const NEW_HISTORY: &str = "git init --quiet && mkdir -p .git/info && echo node_modules >.git/info/exclude && \
    git add --all && git commit --quiet --no-verify --message 'The upgrade'";

pub(super) async fn employ(
    run: &Context<'_>,
    agent: &dyn Agent,
    tree: &Transform,
    Assignment { task, withheld, tokens, .. }: Assignment<'_>,
) -> Result<(Shift, Alterations)> {
    let manager = run.manager.without_secrets(tree.base()).await?;
    let installation = match manager.install(tree.contents(), InstallMode::Clean).await? {
        Install::Installed(installation) => installation,
        Install::Failed(finished) => {
            let cause = finished.cause.unwrap_or_else(|| text::last_lines(&finished.run.output, 1));
            let fault = Some(format!("its copy of the project did not install: {cause}"));
            return Ok((Shift { fault, ..Shift::default() }, Alterations::new()));
        }
    };
    let (files, checkout) = (installation.files()?, &**run.checkout);
    let history = HISTORY.map(|path| RepoPath::default().child(path));
    for path in withheld.iter().cloned().chain(history) {
        _ = files.remove_file(&path).or_else(|_| files.remove_dir_all(&path));
        if files.symlink_metadata(&path).is_ok() {
            let fault = Some(format!("{path} could not be taken out of its copy of the project"));
            return Ok((Shift { fault, ..Shift::default() }, Alterations::new()));
        }
    }
    let Workplace { volume, mut spec } = installation.workplace().await?;
    spec.hosts.clear();
    volume.run(JailSpec::shell(spec.root, NEW_HISTORY)).await?;

    let committed: BTreeSet<_> = checkout.paths()?.into_iter().filter(|path| !withheld.contains(path)).collect();
    let before = survey(&files, checkout, &committed);
    let shift = agent.work(task, Workplace { volume, spec }, tokens).await?;
    let after = survey(&files, checkout, &committed);

    let alteration = |path: &RepoPath| match (before.get(path), after.get(path)) {
        (old, new) if old == new => None,
        _ if !committed.contains(path) => after.contains_key(path).then_some(Alteration::Added),
        (_, None) => Some(Alteration::Removed),
        (_, Some(_)) => Some(match read(&files, path) {
            Some(text) if agent.without_key(&text) == text => Alteration::Edited(text),
            Some(_) => Alteration::Leaking,
            None => Alteration::Unreadable,
        }),
    };
    let paths = before.keys().chain(after.keys());
    Ok((shift, paths.filter_map(|path| Some((path.clone(), alteration(path)?))).collect()))
}

/// A hash of each file or link that is `committed`, or that git would add.
fn survey(files: &Dir, checkout: &dyn Checkout, committed: &BTreeSet<RepoPath>) -> BTreeMap<RepoPath, Digest> {
    let (mut paths, mut folders) = (committed.clone(), vec![RepoPath::default()]);
    while let Some(folder) = folders.pop() {
        for entry in files.read_dir(&folder).into_iter().flatten().flatten() {
            let name = entry.file_name().into_string().ok().filter(|name| name != ".git" && name != "node_modules");
            let Some(path) = name.and_then(|name| folder.join(&name)) else { continue };
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                paths.extend(Some(path).filter(|path| committed.contains(path) || !checkout.is_ignored(path)));
            } else if !checkout.is_ignored(&path.child("any")) {
                folders.push(path);
            }
        }
    }
    let hash = |path: &RepoPath| {
        let kind = files.symlink_metadata(path).ok()?;
        let target = || files.read_link_contents(path).map(|target| format!("link {}", target.display()).into_bytes());
        // Opening a pipe would wait for ever.
        Some(Digest::of_file(&if kind.is_file() { files.read(path) } else { target() }.ok()?))
    };
    paths.into_iter().filter_map(|path| Some((path.clone(), hash(&path)?))).collect()
}

fn read(files: &Dir, path: &RepoPath) -> Option<String> {
    let is_fit = files.symlink_metadata(path).is_ok_and(|file| file.is_file() && file.len() <= MAX_FILE_BYTES);
    is_fit.then(|| files.read_to_string(path))?.ok()
}
