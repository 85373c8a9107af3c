//! A folder's requirements files, with those that they include and those that they are compiled from.

use std::collections::BTreeSet;

use codegenie_ports::{SourceTree, is_requirements, locked_project};
use codegenie_types::{Error, Files, NotAssessed, RepoPath, Result};

use super::file_set::{Requirements, Role, included};
use super::{Declaration, Entry, Manifest, NamedIndex, Need, Purpose, Rank, Source, Sources, gaps};
use crate::syntax::{self, Directive, RequirementsFile, Text};

const MAX_FILES: usize = 200;

/// The project's own, the main one first.
pub(super) fn find(tree: &dyn SourceTree) -> Vec<RepoPath> {
    let usual = Some(tree.project().child("requirements.txt")).filter(|path| tree.contains(path));
    let mut paths = tree.tracked().unwrap_or_default();
    paths.retain(|it| is_requirements(it) && locked_project(it).is_some_and(|(folder, _)| folder == *tree.project()));
    paths.retain(|path| Some(path) != usual.as_ref());
    paths.sort_by_key(|path| (Role::of(path), path.clone()));
    usual.into_iter().chain(paths).collect()
}

pub(super) fn read(tree: &dyn SourceTree, changes: &Files, sources: &mut Sources) -> Result<()> {
    let roots = find(tree);
    let mut all = load(tree, changes, &roots, &mut sources.not_assessed)?;
    let (installed, for_users) = (
        all.reached_from(roots.clone()),
        all.reached_from(roots.into_iter().filter(|path| Role::of(path) < Role::Tests)),
    );
    // One that only configures tools is none of pip's business, and may be broken.
    if let Ok(Some(manifest)) = Manifest::read(tree, changes, tree.project()) {
        _ = sources.adopt(manifest, true);
    }
    for file in &all.files {
        sources.files.insert(file.path.clone(), file.text.clone());
        sources.indexes.extend(indexes(file));
        if installed.contains(&file.path) {
            let is_dev = !for_users.contains(&file.path);
            declare(file, is_dev, sources, |line| line.requirement.pin().is_none());
            take_pins(file, is_dev, sources);
        } else {
            declare(file, Role::of(&file.path) >= Role::Tests, sources, |_| true);
        }
    }
    all.files.retain(|file| installed.contains(&file.path));
    sources.requirements = all;
    sources.not_assessed.extend(gaps::of_requirements(tree, sources));
    Ok(())
}

fn load(
    tree: &dyn SourceTree,
    changes: &Files,
    roots: &[RepoPath],
    unread: &mut Vec<NotAssessed>,
) -> Result<Requirements> {
    let (mut files, mut paths) = (Requirements::default(), roots.to_vec());
    for at in 0.. {
        let Some(path) = paths.get(at).cloned() else { break };
        if at == MAX_FILES {
            return Err(Error::lasting(
                "input.too_large",
                format!("there are more than the limit of {MAX_FILES} requirements files"),
            ));
        }
        let Some(text) = Text::read(tree, changes, &path)? else { continue };
        // Prose, such as `system-requirements.txt`.
        let is_prose = path.name() != "requirements.txt" && !text.contains("==") && !text.contains('\0');
        let file = match RequirementsFile::parse(path.clone(), text) {
            Err(_) if is_prose => continue,
            file => file?,
        };
        for (written, target) in included(&file) {
            if target.as_ref().is_none_or(|target| !tree.contains(target)) {
                let reason = format!("{path} includes it, and it is not in the repository");
                unread.push(NotAssessed::new(syntax::without_credentials(written), reason));
            }
        }
        let new: Vec<_> = included(&file).filter_map(|(_, path)| path).chain(inputs(tree, &file)).collect();
        for path in new {
            paths.extend(Some(path).filter(|path| !paths.contains(path)));
        }
        files.files.push(file);
    }
    Ok(files)
}

/// Those that it is compiled from: the one with its name, and any that a `# via` names.
fn inputs(tree: &dyn SourceTree, file: &RequirementsFile) -> BTreeSet<RepoPath> {
    let folder = file.path.parent().unwrap_or_default();
    let twin = file.path.name().strip_suffix(".txt").and_then(|stem| folder.join(&format!("{stem}.in")));
    let named =
        file.lines.iter().flat_map(|line| &line.via).filter_map(|it| it.strip_prefix("-r ").or(it.strip_prefix("-c ")));
    let named: BTreeSet<_> = named.collect();
    let places = named.into_iter().filter_map(|it| {
        [tree.project(), &folder].into_iter().filter_map(|base| base.join(it)).find(|it| tree.contains(it))
    });
    twin.into_iter().chain(places).filter(|path| path.name().rsplit('.').next() == Some("in")).collect()
}

fn indexes(file: &RequirementsFile) -> impl Iterator<Item = NamedIndex> {
    file.directives.iter().filter_map(|directive| {
        let (address, rank) = match directive {
            Directive::Index(address) => (address.clone(), Rank::Default),
            Directive::ExtraIndex(address) => (address.clone(), Rank::Extra),
            _ => return None,
        };
        Some(NamedIndex { address, name: None, rank, file: file.path.clone() })
    })
}

fn declare(file: &RequirementsFile, is_dev: bool, sources: &mut Sources, is_range: impl Fn(&syntax::Line) -> bool) {
    let purpose = if is_dev { Purpose::Development } else { Purpose::Runtime };
    let lines = file.lines.iter().filter(|line| is_range(line));
    sources.declarations.extend(lines.map(|line| Declaration::new(line.requirement.clone(), &file.path, &[], purpose)));
}

/// A pin is an entry of the lockfile. It is the project's own need unless its `# via` names only packages.
fn take_pins(file: &RequirementsFile, is_dev: bool, sources: &mut Sources) {
    let start = sources.entries.len();
    for (pin, line) in file.pins() {
        let source = Source::Index { version: pin.version, address: None };
        sources.entries.push(Entry {
            hash: line.hashes.first().map(|hash| file.text[hash.clone()].to_owned()),
            oldest_python: line.requirement.oldest_python(sources.python.as_ref()),
            ..Entry::new(pin.name, source, &file.path)
        });
    }
    for (pin, line) in file.pins() {
        let need = |is_dev| Need { version: Some(pin.version.clone()), ..Need::any(pin.name.clone(), is_dev) };
        let via: Vec<_> = line.via.iter().filter(|it| !it.starts_with("-c ")).map(|it| syntax::name(it)).collect();
        let parents = sources.entries[start..].iter_mut().filter(|entry| via.contains(&Some(entry.name.clone())));
        let count = parents.map(|parent| parent.needs.push(need(false))).count();
        if count < via.len().max(1) {
            sources.direct.push(need(is_dev));
        }
    }
}
