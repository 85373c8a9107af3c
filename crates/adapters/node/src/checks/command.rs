//! What one command of a script or of a CI job does.

use codegenie_support::shell::{self, bare};

/// Programs that neither build nor test.
const FILE_TOOLS: [&str; 13] =
    ["copyfiles", "cp", "cpy", "del", "echo", "mkdir", "mkdirp", "mv", "rimraf", "rm", "shx", "sleep", "touch"];

/// Other programs that run no tests.
#[rustfmt::skip]
const CHORES: &[&str] = &[
    "attw", "babel", "biome", "codecov", "coveralls", "cspell", "esbuild", "eslint", "flow", "jscs", "jshint", "knex",
    "knip", "markdownlint", "ncc", "oxlint", "prettier", "prisma", "publint", "rollup", "semistandard", "sequelize",
    "standard", "stylelint", "svelte-check", "true", "ts-standard", "tsc", "tsd", "tslint", "tsup", "vite", "vue-tsc",
    "wait-on", "webpack", "xo",
];

/// Flags of a manager's that do not change what runs.
#[rustfmt::skip]
const IDLE_FLAGS: &[&str] = &[
    "-s", "--silent", "--quiet", "--if-present", "--stream", "--parallel", "--no-bail", "--no-color", "--color",
];

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Command<'a> {
    /// Runs these scripts one after another. A name may end in `*`.
    Scripts {
        names: Vec<&'a str>,
        place: Place<'a>,
        arguments: Vec<&'a str>,
    },
    Enter(&'a str),
    /// Installs the project or a browser, which the jail has done.
    Install,
    /// Starts or stops containers, for which the jail has its services.
    Containers,
    /// A program, with its arguments.
    Other(Vec<&'a str>),
    /// More than one program, or one with a pipe or a redirection.
    Compound,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Place<'a> {
    Here,
    Folder(&'a str),
    /// By its name or its folder.
    Workspaces(Vec<&'a str>),
    AllWorkspaces,
}

/// The variables that a command sets first, and the rest. `is_script` tells a script from a program after `yarn`.
pub(super) fn parse<'a>(command: &'a str, is_script: &dyn Fn(&str) -> bool) -> (Vec<&'a str>, Command<'a>) {
    let words = shell::words(command);
    let start = words.iter().take_while(|word| shell::is_assignment(word) || **word == "cross-env").count();
    let variables = words[..start].iter().copied().filter(|word| shell::is_assignment(word)).collect();
    let words = &words[start..];
    (variables, if shell::is_simple(command) { of(words, is_script) } else { Command::Compound })
}

/// Whether a line names no program but the package manager, which finds the project's own by itself.
pub(crate) fn is_only_scripts(line: &str) -> bool {
    let is_managers = |command: &&str| {
        shell::is_simple(command) && matches!(shell::words(command)[..], ["npm" | "yarn" | "pnpm", ..])
    };
    shell::commands(line).iter().all(is_managers)
}

impl Command<'_> {
    pub(super) fn is_chore(&self) -> bool {
        let Self::Other(words) = self else { return false };
        match words[..] {
            ["nyc" | "c8", "report" | "check-coverage", ..] | ["ng" | "nest" | "next" | "nx", "build" | "lint", ..] => {
                true
            }
            _ => self.only_moves_files() || words.first().is_none_or(|program| CHORES.contains(program)),
        }
    }

    pub(super) fn only_moves_files(&self) -> bool {
        matches!(self, Self::Other(words) if words.first().is_some_and(|program| FILE_TOOLS.contains(program)))
    }
}

fn of<'a>(words: &[&'a str], is_script: &dyn Fn(&str) -> bool) -> Command<'a> {
    let has = |any: &[&str]| words.iter().any(|word| any.contains(&word.split('=').next().unwrap_or_default()));
    let scripts = |names: &[&'a str], place| {
        let names = names.iter().map(|name| bare(name)).filter(|name| !name.starts_with('-')).collect();
        Command::Scripts { names, place, arguments: Vec::new() }
    };
    let is_narrowed = has(&["--filter", "--scope", "--ignore", "--since", "--affected", "--include", "--exclude"]);
    match *words {
        ["cd", folder] => Command::Enter(bare(folder)),
        ["playwright", "install", ..] | ["yarn"] => Command::Install,
        ["docker", "compose", ..] | ["docker-compose", ..]
            if has(&["down", "stop", "rm", "pull"]) || (has(&["up"]) && has(&["-d", "--detach", "--wait"])) =>
        {
            Command::Containers
        }
        ["npx", ref rest @ ..] | ["pnpm" | "yarn", "exec", ref rest @ ..] => of(rest, is_script),
        ["node", "--run", name] => scripts(&[name], Place::Here),
        ["run-s" | "run-p" | "npm-run-all" | "npm-run-all2", ref names @ ..]
            if !has(&["-r", "--race", "--"]) && names.iter().all(|name| !name.contains(' ')) =>
        {
            scripts(names, Place::Here)
        }
        ["turbo", "run", ref names @ ..] | ["turbo", ref names @ ..] if !is_narrowed => {
            scripts(&names[..names.iter().take_while(|it| !it.starts_with('-')).count()], Place::AllWorkspaces)
        }
        ["lerna", "run", name, ..] | ["lerna", "exec", .., "yarn" | "npm" | "run", name] if !is_narrowed => {
            scripts(&[name], Place::AllWorkspaces)
        }
        ["yarn", "workspaces", .., "run", name] if !is_narrowed => scripts(&[name], Place::AllWorkspaces),
        [manager @ ("npm" | "yarn" | "pnpm"), ref rest @ ..] => {
            of_manager(manager, rest, is_script).unwrap_or_else(|| Command::Other(words.to_vec()))
        }
        _ => Command::Other(words.to_vec()),
    }
}

/// `None` for anything that is not understood in full.
fn of_manager<'a>(manager: &str, words: &[&'a str], is_script: &dyn Fn(&str) -> bool) -> Option<Command<'a>> {
    let (mut place, mut name, mut is_run) = (Place::Here, None, false);
    let mut words = words.iter().copied();
    // Only npm looks for flags of its own after the script's name.
    while (name.is_none() || manager == "npm")
        && let Some(word) = words.next()
    {
        let (flag, attached) = word.split_once('=').map_or((word, None), |(flag, value)| (flag, Some(value)));
        let mut value = || attached.or_else(|| words.next()).map(bare);
        match flag {
            "--" => break,
            "--workspaces" | "-ws" | "--ws" | "-r" | "--recursive" => place = Place::AllWorkspaces,
            "--prefix" | "-C" | "--dir" | "--cwd" => place = Place::Folder(value()?),
            "--workspace" | "-w" | "--filter" | "workspace" => match &mut place {
                Place::Workspaces(named) => named.push(value()?),
                _ => place = Place::Workspaces(vec![value()?]),
            },
            _ if IDLE_FLAGS.contains(&flag) => {}
            "run" | "run-script" if !is_run => is_run = true,
            "ci" | "install" | "i" if !is_run && name.is_none() && place == Place::Here => {
                let is_whole = words.all(|it| it.starts_with('-') && !it.starts_with("--prefix") && it != "-g");
                return is_whole.then_some(Command::Install);
            }
            _ if name.is_some() || flag.starts_with('-') => return None,
            "t" | "test" => name = Some("test"),
            _ if manager == "npm" && !is_run => return None,
            _ if manager != "npm" && place == Place::Here && !is_script(bare(word)) => {
                return Some(of(&[word].into_iter().chain(words).collect::<Vec<_>>(), is_script));
            }
            _ => name = Some(bare(word)),
        }
    }
    Some(Command::Scripts { names: vec![name?], place, arguments: words.skip_while(|word| *word == "--").collect() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(command: &str) -> Command<'_> {
        parse(command, &|name| name == "unit").1
    }

    #[test]
    fn each_managers_way_to_run_a_script_is_understood() {
        for (command, place, arguments) in [
            ("cross-env A=1 npm run -s unit -- --ci", Place::Here, vec!["--ci"]),
            ("yarn unit --ci", Place::Here, vec!["--ci"]),
            ("npm run unit -w a --workspace='b'", Place::Workspaces(vec!["a", "b"]), vec![]),
            ("yarn workspace a unit", Place::Workspaces(vec!["a"]), vec![]),
            ("pnpm -C web run unit", Place::Folder("web"), vec![]),
            ("pnpm -r unit", Place::AllWorkspaces, vec![]),
            ("yarn lerna exec --concurrency 1 yarn unit", Place::AllWorkspaces, vec![]),
            ("npx turbo run unit --concurrency 1", Place::AllWorkspaces, vec![]),
        ] {
            assert_eq!(read(command), Command::Scripts { names: vec!["unit"], place, arguments }, "{command}");
        }
        assert_eq!(read("yarn jest --ci"), Command::Other(vec!["jest", "--ci"]));
    }

    #[test]
    fn only_what_the_jail_does_itself_can_be_left_out() {
        assert_eq!(read("npm ci --no-audit"), Command::Install);
        assert_eq!(read("docker compose -f a.yml up -d"), Command::Containers);
        for other in ["npm i left-pad", "npm ci --prefix=web", "docker compose up"] {
            assert!(matches!(read(other), Command::Other(_)), "{other}");
        }
    }

    #[test]
    fn a_line_is_no_chore_for_beginning_with_one() {
        assert!(read("rm -rf coverage").is_chore() && !read("rm -rf coverage; jest").is_chore());
    }
}
