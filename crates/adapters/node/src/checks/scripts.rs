//! A project's scripts, and the steps that a line comes to once each script in it is spelled out.

use std::collections::{BTreeMap, BTreeSet};

use codegenie_support::shell;
use codegenie_types::RepoPath;
use codegenie_types::text::shell_word;
use serde_json::Value;

use super::command::{self, Command, Place};
use crate::json::strings;
use crate::manifest;
use crate::project::Manifests;

/// Past this many commands and scripts, the rest stay as they are written. Scripts may call each other without end.
const MAX_PARTS: usize = 2000;
const MAX_DEPTH: usize = 8;

/// A script with one of these words in its name runs no tests.
const CHORE_WORDS: [&str; 9] =
    ["lint", "build", "format", "typecheck", "compile", "clean", "migrat", "seed", "prettier"];

pub(crate) struct Scripts {
    pub(super) manager: &'static str,
    /// The root's under `""`, and each workspace's under its location.
    manifests: BTreeMap<String, Value>,
    /// Whether the manager runs `pretest` and `posttest` with `test`.
    runs_hooks: bool,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Step {
    /// From the project's folder, and empty for that.
    pub folder: String,
    /// Assignments from the commands that led to it.
    pub variables: Vec<String>,
    pub line: String,
    /// Those that led to it, from the outermost.
    pub scripts: Vec<String>,
    pub is_chore: bool,
    pub only_moves_files: bool,
}

#[derive(Default)]
pub(super) struct Expansion {
    pub steps: Vec<Step>,
    pub left_out_install: bool,
    pub left_out_containers: bool,
    parts: usize,
}

impl Scripts {
    pub(crate) fn new(manager: &'static str, manifests: &Manifests, runs_hooks: bool) -> Self {
        let manifests = manifests.iter().map(|(location, it)| (location.clone(), it.value.clone())).collect();
        Self { manager, manifests, runs_hooks }
    }

    pub(super) fn manifest(&self, folder: &str) -> &Value {
        self.manifests.get(folder).unwrap_or(&Value::Null)
    }

    pub(super) fn script(&self, folder: &str, name: &str) -> Option<&str> {
        manifest::script(self.manifest(folder), name)
    }

    /// What any manifest of the project's asks for.
    pub(super) fn dependencies(&self) -> impl Iterator<Item = &str> {
        self.manifests.values().flat_map(|it| manifest::dependencies(it, true)).map(|it| it.name)
    }

    /// Their locations, each after those that it depends on.
    pub(super) fn workspaces(&self) -> Vec<&str> {
        let mut waiting: Vec<_> = self.manifests.iter().filter(|(location, _)| !location.is_empty()).collect();
        let mut ordered = Vec::new();
        while !waiting.is_empty() {
            let is_waiting = |name: &str| waiting.iter().any(|(_, other)| other["name"] == name);
            let is_ready = |(_, own): &(_, &Value)| !manifest::dependencies(own, true).any(|it| is_waiting(it.name));
            ordered.push(waiting.remove(waiting.iter().position(is_ready).unwrap_or(0)).0.as_str());
        }
        ordered
    }

    /// The line that runs the script `name` in each of these folders.
    pub(super) fn line(&self, name: &str, folders: &[&str]) -> String {
        let manager = self.manager;
        let run = match name {
            "test" if manager == "npm" => "npm test".to_owned(),
            _ => format!("{manager} run {}", shell_word(name)),
        };
        let within = |folder: &&str| match (manager, shell_word(folder)) {
            _ if folder.is_empty() => run.clone(),
            ("npm", folder) => format!("{run} --workspace={folder}"),
            (_, folder) => format!("(cd ./{folder} && {run})"),
        };
        folders.iter().map(within).collect::<Vec<_>>().join(" && ")
    }

    pub(super) fn expand(&self, line: &str) -> Expansion {
        let mut expansion = Expansion::default();
        self.add_line(&mut expansion, Step::default(), line);
        expansion
    }

    /// `line`, without the installs and containers that its scripts would start. Those need what the jail lacks.
    pub(super) fn runnable(&self, line: &str) -> String {
        let expansion = self.expand(line);
        if !expansion.left_out_install && !expansion.left_out_containers {
            return line.to_owned();
        }
        let spelled = |step: &Step| match &step.folder {
            folder if folder.is_empty() && step.variables.is_empty() && shell::is_simple(&step.line) => {
                step.line.clone()
            }
            _ => format!("({})", step.in_place()),
        };
        expansion.steps.iter().map(spelled).collect::<Vec<_>>().join(" && ")
    }

    /// The root's script `name`, and those of the root's that it is seen to call.
    pub(crate) fn reached_from(&self, name: &str) -> BTreeSet<String> {
        let Some(line) = self.script("", name) else { return BTreeSet::new() };
        let steps = self.expand(line).steps.into_iter().filter(|step| step.folder.is_empty());
        steps.flat_map(|step| step.scripts).chain([name.to_owned()]).collect()
    }

    fn add_line(&self, expansion: &mut Expansion, mut at: Step, line: &str) {
        let commands = shell::commands(line);
        if !expansion.take(commands.len()) {
            return expansion.steps.push(Step { line: line.to_owned(), ..at });
        }
        for text in commands {
            if let Some(inner) = shell::subshell(text) {
                self.add_line(expansion, at.clone(), inner);
                continue;
            }
            let (variables, command) = command::parse(text, &|name| self.script(&at.folder, name).is_some());
            let is_own = self.manifests.contains_key(&at.folder);
            match &command {
                Command::Enter(folder) if let Some(folder) = entered(&at.folder, folder) => at.folder = folder,
                Command::Enter(_) => return expansion.steps.push(Step { line: from(line, text).to_owned(), ..at }),
                Command::Install if is_own => expansion.left_out_install = true,
                Command::Containers => expansion.left_out_containers = true,
                Command::Scripts { names, place, arguments }
                    if at.scripts.len() < MAX_DEPTH
                        && expansion.take(0)
                        && let Some(called) = self.called(&at.folder, names, place)
                        && expansion.take(called.len()) =>
                {
                    for (folder, name) in called {
                        let mut at = Step { folder, ..at.clone() };
                        at.variables.extend(variables.iter().map(ToString::to_string));
                        self.add_script(expansion, &at, name, arguments);
                    }
                }
                _ => {
                    let is_chore = at.is_chore || command.is_chore();
                    let only_moves_files = command.only_moves_files();
                    expansion.steps.push(Step { line: text.to_owned(), is_chore, only_moves_files, ..at.clone() });
                }
            }
        }
    }

    fn add_script(&self, expansion: &mut Expansion, at: &Step, name: &str, arguments: &[&str]) {
        let (before, after) = (format!("pre{name}"), format!("post{name}"));
        for (own, arguments) in [(&*before, &[][..]), (name, arguments), (&*after, &[])] {
            let Some(line) = self.script(&at.folder, own).filter(|_| own == name || self.runs_hooks) else { continue };
            let mut at = at.clone();
            at.is_chore |= CHORE_WORDS.iter().any(|word| own.contains(word)) && !own.contains("test");
            at.scripts.push(own.to_owned());
            self.add_line(expansion, at, &[&[line], arguments].concat().join(" "));
        }
    }

    /// The folder and the name of each script that a command runs. `None` unless all of them can be spelled out.
    fn called(&self, here: &str, names: &[&str], place: &Place) -> Option<Vec<(String, &str)>> {
        let workspace = |named: &&str| {
            let is_it = |it: &&str| self.manifest(it)["name"] == *named || Some(*it) == entered(here, named).as_deref();
            self.manifests.keys().map(String::as_str).find(is_it).map(str::to_owned)
        };
        let folders: Vec<_> = match place {
            Place::Here => vec![here.to_owned()],
            Place::Folder(folder) => vec![entered(here, folder)?],
            Place::Workspaces(named) => named.iter().map(workspace).collect::<Option<_>>()?,
            Place::AllWorkspaces => self.workspaces().into_iter().map(str::to_owned).collect(),
        };
        let mut called = Vec::new();
        for pattern in names {
            let count = called.len();
            for folder in &folders {
                let matching = strings(&self.manifest(folder)["scripts"]).filter(|(name, _)| matches(pattern, name));
                called.extend(matching.map(|(name, _)| (folder.clone(), name)));
            }
            (called.len() > count).then_some(())?;
        }
        // Only the manager sets these.
        let needs_manager =
            |(folder, name): &(String, &str)| self.script(folder, name).is_some_and(|it| it.contains("npm_"));
        (!called.is_empty() && !called.iter().any(needs_manager)).then_some(called)
    }
}

impl Expansion {
    /// Counts so many more commands or scripts, and says whether that is still within the limit.
    fn take(&mut self, count: usize) -> bool {
        self.parts += count;
        self.parts <= MAX_PARTS
    }
}

impl Step {
    /// Its line for a shell of its own that starts in the project's folder.
    fn in_place(&self) -> String {
        let enter = (!self.folder.is_empty()).then(|| format!("cd ./{} && ", shell_word(&self.folder)));
        enter.unwrap_or_default() + &self.with_variables()
    }

    pub(super) fn with_variables(&self) -> String {
        let export = (!self.variables.is_empty()).then(|| format!("export {} && ", self.variables.join(" ")));
        export.unwrap_or_default() + &self.line
    }
}

/// The rest of `line`, from its part `command` on.
fn from<'a>(line: &'a str, command: &str) -> &'a str {
    &line[line.find(command).unwrap_or(0)..]
}

/// `None` for a folder outside the project, or one that the shell would have to work out.
fn entered(here: &str, folder: &str) -> Option<String> {
    let path = RepoPath::default().join(here)?.join(folder).filter(|_| !folder.contains(['$', '*', '~', '`']))?;
    Some(if path.is_root() { String::new() } else { path.to_string() })
}

/// As npm-run-all does: `*` stops at a colon, and `**` does not.
fn matches(pattern: &str, name: &str) -> bool {
    match pattern.strip_suffix('*').map(|start| (start.strip_suffix('*'), start)) {
        Some((Some(start), _)) => name.starts_with(start),
        Some((None, start)) => name.strip_prefix(start).is_some_and(|rest| !rest.contains(':')),
        None => pattern == name,
    }
}

#[cfg(test)]
pub(super) mod tests {
    use serde_json::json;

    use super::*;

    pub(in crate::checks) fn npm(manifests: Value) -> Scripts {
        Scripts { manager: "npm", manifests: serde_json::from_value(manifests).unwrap(), runs_hooks: true }
    }

    fn lines(scripts: &Scripts) -> Vec<String> {
        scripts.expand("npm test").steps.iter().map(Step::in_place).collect()
    }

    #[test]
    fn hooks_and_workspaces_are_spelled_out_in_order() {
        let scripts = npm(json!({
            "": {"scripts": {"pretest": "eslint .", "test": "A=1 npm test --workspaces -- --ci"}},
            "a": {"name": "a", "dependencies": {"b": "*"}, "scripts": {"test": "tsc && jest"}},
            "b": {"name": "b", "scripts": {"test": "run-s unit:*", "unit:x": "mocha", "unit:x:watch": "mocha -w"}},
        }));
        let [a, b] = ["cd ./a && export A=1 &&", "cd ./b && export A=1 &&"];
        assert_eq!(lines(&scripts)[..3], ["eslint .".to_owned(), format!("{b} mocha"), format!("{a} tsc")]);
        assert_eq!(lines(&scripts)[3..], [format!("{a} jest --ci")]);
    }

    #[test]
    fn only_a_line_that_cannot_run_in_the_jail_is_rewritten() {
        let runnable = |own| npm(json!({"": {"scripts": own}})).runnable("npm test");
        assert_eq!(runnable(json!({"test": "tsc && jest"})), "npm test");
        assert_eq!(runnable(json!({"pretest": "npm ci", "test": "tsc && jest"})), "tsc && jest");
        assert_eq!(runnable(json!({"test": "docker compose up -d && cd api && jest"})), "(cd ./api && jest)");
        assert_eq!(runnable(json!({"test": "cd web && npm ci"})), "npm test");
    }

    #[test]
    fn scripts_that_call_each_other_come_to_an_end() {
        let line = ["npm test"; 9].join(" && ");
        let scripts = npm(json!({"": {"scripts": {"test": line}}}));
        assert!(lines(&scripts).len() < 2 * MAX_PARTS);
    }
}
