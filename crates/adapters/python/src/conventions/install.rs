//! The command that installs a project with what its tests need.

use std::collections::BTreeSet;

use codegenie_ports::Sourced;
use codegenie_types::RepoPath;
use codegenie_types::text::shell_word;

use super::ci::Job;
use super::folder::Folder;
use crate::project::{Format, Role, Source};
use crate::syntax::{self, Directive};

/// pytest is added if the tests are `for_pytest` and the project does not ask for it.
pub(super) fn command(folder: &Folder, job: Option<&Job>, for_pytest: bool) -> Sourced<String> {
    let sources = folder.sources;
    let mut tools: BTreeSet<_> =
        job.iter().flat_map(|job| &job.pip).filter(|it| is_for_pytest(it)).map(String::as_str).collect();
    tools.insert("pytest");
    tools.retain(|name| for_pytest && !sources.mentions(name));
    let (mut commands, is_from_ci) = match sources.format {
        Format::Pip => with_pip(folder, job),
        _ => with_manager(folder, job),
    };
    if !tools.is_empty() {
        let pip = if sources.format == Format::Uv { "uv pip" } else { "pip" };
        commands.push(format!("{pip} install {}", Vec::from_iter(tools).join(" ")));
    }
    let source = job.filter(|_| is_from_ci).map_or(&sources.lockfile, |it| &it.cut.file);
    Sourced::new(commands.join(" && "), source.as_str())
}

fn is_for_pytest(word: &str) -> bool {
    word.starts_with("pytest-") && syntax::name(word).is_some()
}

/// Also whether the CI had a say.
fn with_manager(folder: &Folder, job: Option<&Job>) -> (Vec<String>, bool) {
    let (sources, is_uv) = (folder.sources, folder.sources.format == Format::Uv);
    let selections = job.iter().flat_map(|job| &job.selections).filter(|(program, _)| program == sources.format.name());
    let mut flags: BTreeSet<_> = selections.map(|(_, flag)| flag.clone()).collect();
    let is_from_ci = !flags.is_empty();

    let [extra, group] = if is_uv { ["--extra", "--group"] } else { ["--extras", "--with"] };
    let own = sources.declarations.iter().filter(|it| it.site.file.parent().as_ref() == Some(folder.tree.project()));
    for declaration in own {
        let (flag, name) = match declaration.site.field.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["project", "optional-dependencies", name, _] => (extra, name),
            ["dependency-groups", name, _] | ["tool", "poetry", "group", name, ..] => (group, name),
            _ => continue,
        };
        if (name.starts_with("test") || declaration.requirement.name.as_str() == "pytest")
            && (flag, name) != (group, "dev")
        {
            flags.insert(format!("{flag} {}", shell_word(name)));
        }
    }
    if let Some(manifest) = &sources.manifest {
        let table = ["tool", "poetry", "extras"];
        let has_pytest = |name: &&str| manifest.toml.strings(&[&table[..], &[name]].concat()).any(|it| it == "pytest");
        let for_tests = manifest.toml.entries(&table).map(|(name, _)| name).filter(has_pytest);
        flags.extend(for_tests.map(|name| format!("{extra} {}", shell_word(name))));
    }
    for (all, each) in
        [("--all-extras", &["--extra ", "--extras ", "-E "][..]), ("--all-groups", &["--group ", "--with "])]
    {
        let has_all = flags.contains(all);
        flags.retain(|flag| !has_all || !each.iter().any(|it| flag.starts_with(it)));
    }
    if sources.entries.iter().any(|entry| matches!(entry.source, Source::Member(_))) {
        flags.insert("--all-packages".to_owned());
    }
    if !is_uv && !is_a_package(folder) {
        flags.insert("--no-root".to_owned());
    }
    let program = if is_uv { "uv sync --frozen" } else { "poetry install" };
    (vec![flags.iter().fold(program.to_owned(), |line, flag| format!("{line} {flag}"))], is_from_ci)
}

/// Whether Poetry would find code to install.
fn is_a_package(folder: &Folder) -> bool {
    let Some(manifest) = &folder.sources.manifest else { return false };
    let module = manifest.name().unwrap_or_default().to_ascii_lowercase().replace(['-', '.'], "_");
    let is_its = |path: &String| {
        path.trim_start_matches("src/").strip_prefix(&module).is_some_and(|it| it == ".py" || it.starts_with('/'))
    };
    manifest.toml.get(&["tool", "poetry", "packages"]).is_some() || folder.paths.iter().any(is_its)
}

fn with_pip(folder: &Folder, job: Option<&Job>) -> (Vec<String>, bool) {
    let (files, project) = (&folder.sources.requirements, folder.tree.project());
    let words = job.map_or(&[][..], |job| &job.pip);
    let is_pinning = |path: &RepoPath| files.get(path).is_some() && path.below(project).is_some();
    let named = words.iter().filter_map(|word| project.join(word.trim_start_matches("-r"))).filter(is_pinning);
    let mut chosen: Vec<_> = named.collect();
    let is_from_ci = !chosen.is_empty();
    if !is_from_ci {
        let with = |role| {
            files.files.iter().map(|it| it.path.clone()).filter(move |it| is_pinning(it) && Role::of(it) == role)
        };
        let has_tests = with(Role::Tests).next().is_some();
        chosen = [folder.sources.lockfile.clone()]
            .into_iter()
            .chain(with(if has_tests { Role::Tests } else { Role::Development }))
            .collect();
    }
    let mut kept = Vec::<RepoPath>::new();
    for path in &chosen {
        let includes_it = |other: &RepoPath| other != path && includes(folder, other, path);
        kept.extend(Some(path.clone()).filter(|_| !kept.contains(path) && !chosen.iter().any(includes_it)));
    }

    let reached = files.reached_from(kept.clone());
    let reached = || reached.iter().filter_map(|path| files.get(path));
    let installs_itself = reached()
        .flat_map(|file| &file.directives)
        .any(|it| matches!(it, Directive::Install(place) if place.starts_with('.')));
    let is_packaged = folder.has("setup.py") || folder.sources.manifest.as_ref().is_some_and(|it| it.name().is_some());
    let own = words.iter().find(|word| *word == "." || word.starts_with(".[")).map(String::as_str);
    let own = own
        .or(folder.paths.iter().any(|path| path.starts_with("src/")).then_some("."))
        .filter(|_| is_packaged && !installs_itself);

    let arguments = kept.iter().map(|path| format!("-r {}", shell_word(path.below(project).unwrap_or_default())));
    let arguments: Vec<_> = arguments.chain(own.map(|it| format!("-e {}", shell_word(it)))).collect();
    // Once one requirement has a hash, pip demands one of all that it is given with it.
    let arguments =
        if reached().any(syntax::RequirementsFile::has_hashes) { arguments } else { vec![arguments.join(" ")] };
    (arguments.iter().map(|it| format!("pip install {it}")).collect(), is_from_ci)
}

/// With `-r`, and itself. A constraint installs nothing.
fn includes(folder: &Folder, outer: &RepoPath, inner: &RepoPath) -> bool {
    let directives = folder.sources.requirements.get(outer).into_iter().flat_map(|file| &file.directives);
    let mut paths =
        directives.filter_map(|it| if let Directive::Include(path) = it { outer.parent()?.join(path) } else { None });
    paths.any(|path| path == *inner)
}
