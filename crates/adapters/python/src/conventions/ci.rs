//! What a job of the CI does in order to test a Python project.

use codegenie_ports::CiJob;
use codegenie_support::shell;
use codegenie_types::RepoPath;

/// The flags with which uv and Poetry choose what to install, and whether each takes a value.
#[rustfmt::skip]
const SELECTIONS: [(&str, bool); 10] = [
    ("--extra", true), ("--extras", true), ("-E", true), ("--group", true), ("--with", true), ("--all-extras", false),
    ("--all-groups", false), ("--all-packages", false), ("--no-root", false), ("--no-install-project", false),
];

/// The other flags of `uv run` and `coverage run` that take a value.
const VALUED: [&str; 8] = ["--python", "-p", "--package", "--env-file", "--source", "--omit", "--rcfile", "--include"];

#[derive(Default)]
pub(super) struct Job {
    /// Up to its last step that tests.
    pub cut: CiJob,
    /// Empty if a script or another tool runs them.
    pub tests: Vec<String>,
    pub migrations: Vec<String>,
    /// What makes files for the tests.
    pub chores: Vec<String>,
    /// The flags of its `uv sync`, `uv run` or `poetry install` that choose packages, each after that program's name.
    pub selections: Vec<(String, String)>,
    /// The words after each `pip install`.
    pub pip: Vec<String>,
}

impl Job {
    /// `None` if it does not test the project.
    pub(super) fn testing(project: &RepoPath, job: &CiJob) -> Option<Self> {
        let (mut read, mut last) = (Self::default(), None);
        for (at, step) in job.steps.iter().enumerate() {
            let mut folder = Some(step.folder.clone());
            for command in step.line.lines().flat_map(shell::commands) {
                match shell::words(command)[..] {
                    ["cd", place] => folder = folder.and_then(|it| it.join(shell::bare(place))),
                    ref words if folder.as_ref() == Some(project) && read.take(command, words, last.is_some()) => {
                        last = Some(at);
                    }
                    _ => {}
                }
            }
        }
        let mut steps = job.steps[..=last?].to_vec();
        // Such as `UV_FROZEN`, which would keep uv from locking.
        steps.last_mut()?.env.retain(|name, _| !["UV_", "PIP_", "POETRY_"].iter().any(|tool| name.starts_with(tool)));
        Some(Self { cut: CiJob { steps, ..job.clone() }, ..read })
    }

    /// Whether the command tests.
    fn take(&mut self, command: &str, words: &[&str], has_tested: bool) -> bool {
        let (variables, words) = words.split_at(words.iter().take_while(|word| shell::is_assignment(word)).count());
        let words = self.unwrapped(words);
        let line = [variables, &words].concat().join(" ");
        let is_plain = shell::is_simple(command) && !line.contains(['$', '`']);
        let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
        let is_django =
            words.iter().take(3).any(|word| word.ends_with("manage.py") || ["django", "django-admin"].contains(word));
        match words[..] {
            [program @ ("uv" | "poetry"), "sync" | "install", ref flags @ ..] => _ = self.select(program, flags, false),
            ["pip" | "pip3", "install", ref rest @ ..]
            | ["python", "-m", "pip", "install", ref rest @ ..]
            | ["uv", "pip", "install", ref rest @ ..] => {
                self.pip.extend(rest.iter().map(|word| shell::bare(word).to_owned()));
            }
            ["pytest" | "py.test", ..] | ["python", "-m", "pytest" | "unittest", ..] => {
                self.tests.extend(Some(line).filter(|it| is_plain && !self.tests.contains(it)));
                return true;
            }
            _ if is_django && has(&["test"]) => {
                self.tests.extend(Some(line).filter(|it| is_plain && !self.tests.contains(it)));
                return true;
            }
            _ if has_tested || !is_plain => {}
            _ if is_django && has(&["collectstatic", "compilemessages"]) => self.chores.push(line),
            ["mkdir", ..] => self.chores.push(line.replacen("mkdir", "mkdir -p", usize::from(!has(&["-p"])))),
            ["cp" | "touch", ..] => self.chores.push(line),
            ["alembic", "upgrade", ..] | ["flask", "db", "upgrade", ..] => self.migrations.push(line),
            _ if is_django && has(&["migrate"]) => self.migrations.push(line),
            ["tox" | "nox", ..] => return true,
            ["make" | "just" | "bash" | "sh" | "task" | "poe", ..] => {
                return words.iter().any(|word| word.contains("test"));
            }
            [script, ..] => return script.contains('/') && script.contains("test"),
            [] => {}
        }
        false
    }

    /// Without what only runs it in the project's environment, or measures it.
    fn unwrapped<'a>(&mut self, words: &[&'a str]) -> Vec<&'a str> {
        match *words {
            ["uv", "run", ref rest @ ..] => {
                let rest = self.select("uv", rest, true);
                self.unwrapped(&if rest.first() == Some(&"-m") { [&["python"], rest].concat() } else { rest.to_vec() })
            }
            ["poetry" | "pipenv" | "pdm", "run", ref rest @ ..] => self.unwrapped(rest),
            ["coverage", "run", ref rest @ ..] | ["python" | "python3", "-m", "coverage", "run", ref rest @ ..] => {
                [&["python"], self.select("coverage", rest, true)].concat()
            }
            ["python3", ref rest @ ..] => [&["python"], rest].concat(),
            _ => words.to_vec(),
        }
    }

    /// Keeps the flags that choose packages. If a command follows the flags, it returns that.
    fn select<'a, 'w>(&mut self, program: &str, mut words: &'w [&'a str], has_command: bool) -> &'w [&'a str] {
        while let [word, rest @ ..] = words
            && !(has_command && (!word.starts_with('-') || *word == "-m"))
        {
            let (flag, attached) = word.split_once('=').map_or((*word, None), |(flag, value)| (flag, Some(value)));
            let known = SELECTIONS.into_iter().find(|(it, _)| *it == flag);
            let takes_next = attached.is_none() && known.map_or(VALUED.contains(&flag), |(_, has_value)| has_value);
            let value = attached.or(rest.first().copied().filter(|_| takes_next));
            // For uv, `--with` names a package that the project does not lock.
            if known.is_some()
                && (program, flag) != ("uv", "--with")
                && !value.is_some_and(|it| it.contains(['$', '`']))
            {
                self.selections
                    .push((program.to_owned(), [flag].into_iter().chain(value).collect::<Vec<_>>().join(" ")));
            }
            words = rest.get(usize::from(takes_next)..).unwrap_or_default();
        }
        words
    }
}
