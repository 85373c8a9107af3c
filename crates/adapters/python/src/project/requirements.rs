//! A folder's requirements files, with those that they include and those that they are compiled from.

use std::collections::BTreeSet;

use codegenie_ports::{SourceTree, is_requirements, locked_project};
use codegenie_types::{Error, Files, NotAssessed, RepoPath, Result};

use super::{Declaration, Entry, Manifest, NamedIndex, Need, Purpose, Rank, Source, Sources};
use crate::syntax::{self, Directive, RequirementsFile, Text};

const MAX_FILES: usize = 200;

/// The main file first.
#[derive(Clone, Default)]
pub(crate) struct Requirements(pub Vec<RequirementsFile>);

/// What a file is for, by its name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    Main,
    Deployment,
    Tests,
    Development,
    Tools,
}

impl Role {
    pub(crate) fn of(path: &RepoPath) -> Self {
        let name = path.name().to_ascii_lowercase();
        let words: Vec<_> =
            name.split(['-', '_', '.']).filter(|it| !["requirements", "txt", "in"].contains(it)).collect();
        let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
        match () {
            () if has(&["test", "tests", "testing", "ci"]) => Self::Tests,
            () if has(&["dev", "develop", "development", "local"]) => Self::Development,
            () if has(&["doc", "docs", "lint", "linting", "typing", "style"]) => Self::Tools,
            () if words.is_empty() || has(&["base", "common", "main", "app"]) => Self::Main,
            () => Self::Deployment,
        }
    }
}

impl Requirements {
    pub(crate) fn get(&self, path: &RepoPath) -> Option<&RequirementsFile> {
        self.0.iter().find(|file| file.path == *path)
    }

    /// The files that pip reads for these `roots`, they among them.
    pub(crate) fn reached_from(&self, roots: impl IntoIterator<Item = RepoPath>) -> BTreeSet<RepoPath> {
        let (mut pending, mut reached) = (Vec::from_iter(roots), BTreeSet::new());
        while let Some(path) = pending.pop() {
            if reached.insert(path.clone()) {
                pending.extend(self.get(&path).into_iter().flat_map(included).filter_map(|(_, path)| path));
            }
        }
        reached
    }
}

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
    let files = load(tree, changes, &roots, &mut sources.not_assessed)?;
    let for_users = files.reached_from(roots.into_iter().filter(|path| Role::of(path) < Role::Tests));
    for file in &files.0 {
        sources.files.insert(file.path.clone(), file.text.clone());
        take_directives(tree, file, sources);
        if is_input(&file.path) {
            declare(file, Role::of(&file.path) >= Role::Tests, sources, |_| true);
        } else {
            let is_dev = !for_users.contains(&file.path);
            declare(file, is_dev, sources, |line| line.requirement.pin().is_none());
            take_pins(file, is_dev, sources);
        }
    }
    // One that only configures tools is none of pip's business, and may be broken.
    if let Ok(Some(manifest)) = Manifest::read(tree, changes, tree.project()) {
        _ = sources.adopt(manifest, true);
    }

    let locked: BTreeSet<_> = sources.entries.iter().map(|entry| entry.name.clone()).collect();
    let mut named = BTreeSet::new();
    for Declaration { requirement, site, .. } in &sources.declarations {
        let is_installed = match &site.field[..] {
            // A compiler leaves out what is for another platform.
            [_] => !is_input(&site.file) || requirement.marker.is_true(),
            field => field[..2] == ["project", "dependencies"],
        };
        if is_installed && !locked.contains(&requirement.name) && named.insert(&requirement.name) {
            let reason = match &requirement.range {
                Ok(_) => format!("{} asks for it, and nothing pins its version", site.file),
                Err(address) => format!("it comes from {address}, not from an index"),
            };
            sources.not_assessed.push(NotAssessed::new(requirement.name.to_string(), reason));
        }
    }
    let by_hand = files.0.iter().filter(|file| !is_input(&file.path) && !file.is_compiled() && !file.lines.is_empty());
    let reason = "it is not compiled, so it may leave out packages that its own need, and those are not assessed";
    sources.not_assessed.extend(by_hand.map(|file| NotAssessed::new(file.path.to_string(), reason.to_owned())));
    sources.requirements = files;
    Ok(())
}

/// Whether a compiler reads it, and pip does not.
pub(crate) fn is_input(path: &RepoPath) -> bool {
    path.name().rsplit_once('.').is_some_and(|(_, ending)| ending == "in")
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
        let is_prose = path.name() != "requirements.txt" && !text.contains(['=', '\0']);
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
        files.0.push(file);
    }
    Ok(files)
}

/// Each as it is written, and its path if it has one in the repository.
fn included(file: &RequirementsFile) -> impl Iterator<Item = (&str, Option<RepoPath>)> {
    file.directives.iter().filter_map(|directive| match directive {
        Directive::Include(path) | Directive::Constrain(path) => {
            let within = file.path.parent().filter(|_| !path.contains("://")).and_then(|folder| folder.join(path));
            Some((path.as_str(), within))
        }
        _ => None,
    })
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
    twin.into_iter().chain(places).filter(is_input).collect()
}

fn take_directives(tree: &dyn SourceTree, file: &RequirementsFile, sources: &mut Sources) {
    for directive in &file.directives {
        let index =
            |address: &String, rank| NamedIndex { address: address.clone(), name: None, rank, file: file.path.clone() };
        match directive {
            Directive::Index(address) => sources.indexes.push(index(address, Rank::Default)),
            Directive::ExtraIndex(address) => sources.indexes.push(index(address, Rank::Extra)),
            Directive::Install(place) if !is_input(&file.path) => {
                let folder =
                    tree.project().join(place.trim_start_matches("file:").split('[').next().unwrap_or_default());
                if folder.as_ref() != Some(tree.project()) {
                    let name = place.split_once("#egg=").map_or(&**place, |(_, name)| name);
                    let reason = format!("it comes from {place}, not from an index");
                    sources.not_assessed.push(NotAssessed::new(name.to_owned(), reason));
                }
            }
            _ => {}
        }
    }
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
            oldest_python: super::uv::lower_bound(&line.requirement.marker),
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
