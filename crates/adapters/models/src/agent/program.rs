//! Finds an agent's program on this machine, and the least that a jail must see in order to run it.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

/// Every jail has these.
const SYSTEM: [&str; 5] = ["/usr", "/bin", "/sbin", "/lib", "/lib64"];

pub(super) struct Program {
    /// With any interpreter first, since a jail's `PATH` has the project's Node or Python, which may be too old.
    pub argv: Vec<String>,
    pub read_only: Vec<PathBuf>,
}

impl Program {
    /// `argv` is not empty. An argument that is the full path of a file can be read in the jail too.
    pub(super) fn find(argv: &[String], search_path: &str) -> Result<Self, String> {
        let file = on_path(&argv[0], search_path)?;
        let file = file.canonicalize().map_err(|error| format!("{}: {error}", file.display()))?;
        let mut program = Self { argv: Vec::new(), read_only: vec![package_of(&file)] };
        if let Some((name, options)) = shebang(&file) {
            let interpreter = on_path(&name, search_path)?;
            program.read_only.extend(installation_of(&interpreter));
            // A virtual environment is known by where its link stands.
            let is_virtual = virtual_environment(&interpreter).is_some();
            let interpreter = if is_virtual { interpreter } else { interpreter.canonicalize().unwrap_or(interpreter) };
            program.argv.extend([interpreter.display().to_string()].into_iter().chain(options));
        } else {
            program.read_only.extend(installation_of(&file));
        }
        program.argv.extend([file.display().to_string()].into_iter().chain(argv[1..].iter().cloned()));
        let words = argv[1..].iter().flat_map(|argument| argument.split_whitespace().chain([argument.as_str()]));
        let named = words.map(|word| PathBuf::from(word.trim_matches(['\'', '"', ';', '<'])));
        program.read_only.extend(named.filter(|path| path.is_absolute() && path.is_file()));
        program.read_only = outermost(program.read_only);
        Ok(program)
    }
}

/// Never from the current folder, where a repository could have put a program of that name.
fn on_path(name: &str, search_path: &str) -> Result<PathBuf, String> {
    let found =
        which::which_in_global(name, Some(search_path)).ok().and_then(|mut all| all.find(|it| it.is_absolute()));
    found.ok_or_else(|| format!("{name} is neither on PATH nor the full path of a program"))
}

/// The interpreter that a script names, and its options.
fn shebang(file: &Path) -> Option<(String, Vec<String>)> {
    let mut line = String::new();
    BufReader::new(File::open(file).ok()?.take(1024)).read_line(&mut line).ok()?;
    let words = line.strip_prefix("#!")?.split_whitespace();
    let mut words = words.skip_while(|word| word.ends_with("/env") || *word == "-S").map(str::to_owned);
    Some((words.next()?, words.collect()))
}

/// All that npm has installed for it, or its virtual environment, or else the file alone.
fn package_of(file: &Path) -> PathBuf {
    let modules = file.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
    modules.or(virtual_environment(file)).unwrap_or(file).to_owned()
}

fn virtual_environment(program: &Path) -> Option<&Path> {
    program.parent()?.parent().filter(|prefix| prefix.join("pyvenv.cfg").is_file())
}

/// Python and what comes from conda need the libraries beside them. Any other prefix may be a home folder.
fn installation_of(program: &Path) -> Vec<PathBuf> {
    let real = program.canonicalize().unwrap_or_else(|_| program.to_owned());
    let is_python = real.file_name().is_some_and(|name| name.to_string_lossy().starts_with("python"));
    let prefix = real.parent().and_then(Path::parent).filter(|prefix| is_python || prefix.join("conda-meta").is_dir());
    let libraries = prefix.into_iter().flat_map(|prefix| ["bin", "lib"].map(|folder| prefix.join(folder)));
    let own = virtual_environment(program).map(Path::to_owned);
    let links =
        std::iter::successors(Some(program.to_owned()), |link| Some(link.parent()?.join(link.read_link().ok()?)));
    // A virtual environment may reach its Python by way of a link elsewhere.
    let on_the_way = links.take(if own.is_some() { 8 } else { 0 }).collect::<Vec<_>>();
    libraries.filter(|folder| folder.is_dir()).chain(own).chain(on_the_way).chain([real.clone()]).collect()
}

/// Without the system's, and without those within another: nothing can be mounted below what is read-only.
fn outermost(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.retain(|path| !SYSTEM.iter().any(|system| path.starts_with(system)));
    paths.sort();
    paths.dedup_by(|inner, outer| inner.starts_with(outer));
    paths
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    fn script(path: &Path, text: &str) {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    }

    /// Its command and what it sees, from `home`.
    fn found(home: &Path, argv: &[&str]) -> [String; 2] {
        let argv: Vec<_> = argv.iter().map(|it| it.replace('~', home.to_str().unwrap())).collect();
        let Program { argv, read_only } = Program::find(&argv, home.join("bin").to_str().unwrap()).unwrap();
        let read_only: Vec<_> = read_only.iter().map(|it| it.display().to_string()).collect();
        [argv, read_only].map(|words| words.join(" ").replace(home.to_str().unwrap(), "~"))
    }

    #[test]
    fn a_jail_sees_the_package_and_its_interpreter_and_no_more_of_the_home_folder() {
        let home = tempfile::tempdir().unwrap();
        let home = &home.path().canonicalize().unwrap();
        script(&home.join("bin/node"), "");
        script(&home.join("lib/node_modules/@a/b/cli.js"), "#!/usr/bin/env -S node --flag\n");
        symlink("../lib/node_modules/@a/b/cli.js", home.join("bin/b")).unwrap();
        script(&home.join("notes.txt"), "");
        assert_eq!(
            found(home, &["b", "~/notes.txt", "~"]),
            [
                "~/bin/node --flag ~/lib/node_modules/@a/b/cli.js ~/notes.txt ~",
                "~/bin/node ~/lib/node_modules ~/notes.txt"
            ]
        );

        script(&home.join("pythons/3/bin/python3"), "");
        script(&home.join("pythons/3/lib/os.py"), "");
        script(&home.join("venv/pyvenv.cfg"), "");
        script(&home.join("venv/bin/c"), &format!("#!{}/venv/bin/python\n", home.display()));
        symlink(home.join("pythons/3/bin/python3"), home.join("venv/bin/python")).unwrap();
        assert_eq!(
            found(home, &["~/venv/bin/c"]),
            ["~/venv/bin/python ~/venv/bin/c", "~/pythons/3/bin ~/pythons/3/lib ~/venv"]
        );
    }
}
