//! The files that the build and the test command name: themselves, through other scripts, or in its runner's configuration.

use std::collections::HashSet;

use codegenie_types::{CheckPlan, RepoPath};
use globset::{GlobBuilder, GlobMatcher};
use serde_json::Value;

use crate::language::{JavaScript, Language, RUNNERS, Read, is_named_like_a_test};
use crate::pattern;

/// What is given to one of these is what is being checked, or a filter on tests that are known anyway.
const TAKE_SOURCE: &str = "babel biome coffee eslint esbuild jest jscs jshint jslint oxlint prettier prettier-check semistandard \
    standard swc tsc tslint tsup vitest xo --include --all --src black compileall flake8 isort mypy pylint ruff --cov --source";

#[derive(Default)]
pub(crate) struct Named {
    files: HashSet<String>,
    patterns: Vec<GlobMatcher>,
    /// A test runner runs every file in these.
    folders: Vec<RepoPath>,
}

impl Named {
    /// Paths are from the project's folder.
    pub(crate) fn find(paths: &[&str], read: Read, plan: &CheckPlan) -> Self {
        let mut named = Self::default();
        let root = RepoPath::default();
        for command in commands(&root, plan.build_command.as_deref().unwrap_or_default(), read) {
            // The other files that a build names are what it builds.
            let script = pattern!(r"\b(?:node|ts-node|tsx|python3?)\s+(?:-\S+\s+)*([\w./-]+)").captures(&command);
            named.files.extend(script.and_then(|found| root.join(&found[1])).map(|path| path.to_string()));
        }
        named.follow(&root, plan.test_command.as_deref().unwrap_or_default(), read);
        for &path in paths.iter().filter(|path| !path.contains("node_modules/")) {
            let folder = RepoPath::default().join(path).and_then(|path| path.parent()).unwrap_or_default();
            if path.rsplit('/').next() == Some("package.json") {
                named.follow(&folder, "npm test", read);
                let manifest = manifest(&folder, read);
                for runner in RUNNERS {
                    named.configured(&folder, &manifest[runner].to_string());
                }
            } else if pattern!(r"(?i)jest|vite|mocha|karma|ava\.|taprc|jasmine|playwright").is_match(path)
                && (JavaScript.configures_a_tool(path) || !JavaScript.is_source(path, ""))
            {
                let text = read(path).unwrap_or_default();
                named.configured(&folder, &text);
                named.configured(&RepoPath::default(), &text);
            }
        }
        named.folders.retain(|folder| !is_source_with_tests(folder, paths));
        named
    }

    pub(crate) fn holds(&self, path: &str) -> bool {
        let stem = path.rsplit_once('.').map(|(stem, _)| stem).filter(|_| JavaScript.is_source(path, ""));
        let stems = [Some(path), stem, path.strip_suffix("/index.js")];
        stems.into_iter().flatten().any(|it| self.files.contains(it))
            || self.patterns.iter().any(|it| it.is_match(path))
            || self.folders.iter().any(|folder| is_within(path, folder))
    }

    fn follow(&mut self, folder: &RepoPath, line: &str, read: Read) {
        for command in commands(folder, line, read) {
            let mut takes_source = false;
            for word in words(&command) {
                takes_source |= TAKE_SOURCE.split_whitespace().any(|it| Some(it) == word.rsplit('/').next());
                let Some(path) = folder.join(word) else { continue };
                if !takes_source && !path.is_root() && path != *folder && word.contains(['*', '{']) {
                    self.patterns.extend(glob(path.as_str()));
                } else if !takes_source && path != *folder && runs_folders(&command) {
                    self.folders.push(path.clone());
                }
                let is_a_test = pattern!(r"\b(jest|vitest)\b").is_match(&command) && JavaScript.is_source(word, "");
                if !takes_source || is_a_test {
                    self.files.insert(path.to_string());
                }
            }
        }
    }

    /// Only what a runner loads: its other settings name the source too, for coverage or as an alias.
    fn configured(&mut self, folder: &RepoPath, text: &str) {
        let setting = pattern!(
            r#"(?x) \b (setup\w*|global(Setup|Teardown)|require|import|file|spec|helpers|reporters?|runner|testEnvironment
                |preset|testResultsProcessor|snapshotSerializers|testMatch|transform)
                ['"]? \s* : \s* ( \[[^\]]*\] | \{[^}]*\} | (-\s*\S+\s*)+ | [^,\n}]+ )"#
        );
        for found in setting.captures_iter(text) {
            let words = pattern!(r"[\w./*-]+").find_iter(&found[3]).map(|word| word.as_str().trim_start_matches('/'));
            for path in words.filter(|word| !word.starts_with(".*")).filter_map(|word| folder.join(word)) {
                self.patterns.extend(glob(path.as_str()).filter(|_| path.as_str().contains('*')));
                self.files.insert(path.to_string());
            }
        }
    }
}

fn is_within(path: &str, folder: &RepoPath) -> bool {
    path.strip_prefix(folder.as_str()).is_some_and(|rest| rest.starts_with('/'))
}

/// Whether tests that are known by their names stand among a greater number of other files.
fn is_source_with_tests(folder: &RepoPath, paths: &[&str]) -> bool {
    let code = paths.iter().filter(|path| is_within(path, folder) && JavaScript.is_source(path, ""));
    let (tests, others): (Vec<&str>, Vec<_>) = code.partition(|path| is_named_like_a_test(path));
    (1..others.len()).contains(&tests.len())
}

/// Each command that a line runs: itself, or through the project's scripts, a shell script or a Makefile.
fn commands(folder: &RepoPath, line: &str, read: Read) -> Vec<String> {
    let scripts = manifest(folder, read)["scripts"].take();
    let (mut all, mut pending, mut seen) = (Vec::new(), vec![line.to_owned()], HashSet::new());
    while let Some(line) = pending.pop() {
        for command in line.split(['&', '|', ';', '\n']) {
            let command = pattern!(r#"\b[A-Z_]+=[^-'"\s]\S*"#).replace_all(command, "").into_owned();
            let runs_scripts = pattern!(r"\b(p?npm|yarn|run-[sp]|concurrently|--run|turbo|lerna)\b").is_match(&command);
            let makefile = pattern!(r"\bmake\b").is_match(&command).then(|| read(folder.child("Makefile").as_str()));
            let mut next = makefile.flatten().map_or_else(Vec::new, |text| recipes(&text, &command));
            for word in words(&command) {
                next.extend(runs_scripts.then(|| scripts_called(word, &scripts)).into_iter().flatten());
                let file =
                    folder.join(word).filter(|it| pattern!(r"(\.(sh|bash|opts)|(^|/)[a-z_-]+)$").is_match(it.as_str()));
                next.extend(
                    file.and_then(|it| read(it.as_str())).filter(|it| !pattern!(r"^#!.*(node|python)").is_match(it)),
                );
            }
            pending.extend(next.into_iter().filter(|line| seen.insert(line.clone())));
            all.push(command);
        }
    }
    all
}

fn words(command: &str) -> impl Iterator<Item = &str> {
    command.split([' ', '\t', '\r', '=', '\'', '"', '`', '(', ')', '<', '>']).filter(|word| !word.is_empty())
}

/// The lines of the scripts that a name or a pattern stands for, with their hooks.
fn scripts_called(word: &str, scripts: &Value) -> Vec<String> {
    let Some(wanted) = glob(word.trim_start_matches("npm:")) else { return Vec::new() };
    let is_called = |name: &str| {
        [Some(name), name.strip_prefix("pre"), name.strip_prefix("post")]
            .into_iter()
            .flatten()
            .any(|it| wanted.is_match(it))
    };
    let called = scripts.as_object().into_iter().flatten().filter(|(name, _)| is_called(name));
    called.filter_map(|(_, line)| line.as_str().map(str::to_owned)).collect()
}

/// The recipes that a `make` command reaches, with its variables filled in.
fn recipes(makefile: &str, command: &str) -> Vec<String> {
    let rule = pattern!(r"(?m)^([^\s.#:=][^:=\n]*):([^=\n][^\n]*|)((?:\n\t[^\n]*)*)");
    let rules: Vec<_> = rule.captures_iter(makefile).map(|found| found.extract().1).collect();
    let defines = |targets: &str, name: &str| targets.split_whitespace().any(|it| it == name);
    let mut wanted: Vec<_> =
        command.split_whitespace().filter(|word| rules.iter().any(|it| defines(it[0], word))).collect();
    wanted.extend(rules.first().filter(|_| wanted.is_empty()).and_then(|first| first[0].split_whitespace().next()));
    let (mut lines, mut seen) = (Vec::new(), HashSet::new());
    while let Some(target) = wanted.pop() {
        for [_, needs, recipe] in rules.iter().filter(|it| defines(it[0], target)) {
            wanted.extend(needs.split_whitespace().filter(|need| seen.insert(*need)));
            lines.push((*recipe).to_owned());
        }
    }
    let variables = pattern!(r"(?m)^(\w+)\s*[:?+]?=(.*)").captures_iter(makefile).map(|found| found.extract().1);
    let variables: Vec<_> = variables.collect();
    let expand = |line: String| {
        variables.iter().fold(line, |line, [name, value]| line.replacen(&format!("$({name})"), value, 1))
    };
    lines.into_iter().map(expand).collect()
}

/// Whether the command runs every file in a folder that it is given.
fn runs_folders(command: &str) -> bool {
    pattern!(r"\b(_?mocha|tape?|ava|uvu|lab|jasmine|nodeunit|vows|borp)\b|--test\b").is_match(command)
}

fn manifest(folder: &RepoPath, read: Read) -> Value {
    let manifest = read(folder.child("package.json").as_str()).and_then(|text| serde_json::from_str(&text).ok());
    manifest.filter(Value::is_object).unwrap_or_else(|| serde_json::json!({}))
}

fn glob(pattern: &str) -> Option<GlobMatcher> {
    GlobBuilder::new(pattern).literal_separator(true).build().ok().map(|glob| glob.compile_matcher())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const CANDIDATES: &str = "check.js checks/a.js setup.js src/a.js src/index.js web/verify.js";

    fn named(manifest: &Value, other: (&str, &str), command: Option<&str>) -> String {
        let manifest = manifest.to_string();
        let files = [("package.json", &*manifest), other];
        let read = |path: &str| files.iter().find(|it| it.0 == path).map(|it| it.1.to_owned());
        let mut plan = CheckPlan::default();
        (plan.build_command, plan.test_command) = (Some("npm run build".into()), command.map(str::to_owned));
        let named = Named::find(&files.map(|it| it.0), &read, &plan);
        CANDIDATES.split(' ').filter(|path| named.holds(path)).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_script_names_files_folders_and_patterns() {
        for (script, expected) in [
            ("node check", "check.js"),
            ("node --require=./setup.js './check.js'", "check.js setup.js"),
            ("tape \"checks/**/*.js\" | tap-spec", "checks/a.js"),
            ("eslint src 'src/*.js' && mocha checks/", "checks/a.js"),
            ("jshint src/a.js; jest src; jest check.js", "check.js"),
            ("NODE_PATH=src node --test .", ""),
        ] {
            assert_eq!(named(&json!({"scripts": {"test": script}}), ("", ""), None), expected, "{script}");
        }
    }

    #[test]
    fn a_runners_folder_may_be_the_source_itself() {
        let mut plan = CheckPlan::default();
        plan.test_command = Some("mocha server checks --recursive".into());
        let paths = ["server/a.js", "server/b.js", "server/a.test.js", "checks/setup.js", "checks/a.test.js"];
        let named = Named::find(&paths, &|_| None, &plan);
        assert_eq!(
            ["server/a.js", "checks/setup.js", "mocha.lock"].map(|path| named.holds(path)),
            [false, true, false]
        );
    }

    #[test]
    fn whatever_it_runs_is_followed() {
        let scripts = json!({"scripts": {
            "pretest": "node setup.js", "test": "run-s unit:* test", "unit:a": "sh ci.sh", "start": "node src/a.js",
        }});
        assert_eq!(named(&scripts, ("ci.sh", "node check.js\r\nsh ci.sh"), None), "check.js setup.js");
        let makefile = "F := check.js\ndocs:\n\tjsdoc src/a.js\nt: u src/index.js\n\tnode $(F)\nu:\n\tnode setup.js";
        assert_eq!(named(&json!([]), ("Makefile", makefile), Some("make t")), "check.js setup.js");
        assert_eq!(
            named(&json!({}), ("web/package.json", r#"{"scripts": {"test": "node verify.js"}}"#), None),
            "web/verify.js"
        );
    }

    #[test]
    fn a_build_names_the_scripts_that_it_runs_and_not_what_it_builds() {
        let scripts = json!({"scripts": {"prebuild": "node --trace-warnings setup.js", "build": "ncc build src/a.js"}});
        assert_eq!(named(&scripts, ("", ""), None), "setup.js");
    }

    #[test]
    fn so_is_a_runners_configuration() {
        let jest = json!({"jest": {"setupFiles": ["<rootDir>/setup.js"], "collectCoverageFrom": ["src/a.js"]}});
        assert_eq!(named(&jest, (".mocharc.yml", "spec:\n  - checks/*.js\n"), None), "checks/a.js setup.js");
    }
}
