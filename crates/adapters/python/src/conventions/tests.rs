//! How a project is tested where its CI does not say.

use codegenie_ports::Sourced;
use codegenie_types::text::shell_word;

use super::folder::Folder;

/// How many test files are read to tell whose they are.
const SAMPLE: usize = 20;

/// `None` if it has no test file.
pub(super) fn usual(folder: &Folder) -> Option<Sourced<String>> {
    let is_test = |path: &&String| {
        let stem = path.rsplit('/').next().and_then(|name| name.strip_suffix(".py"));
        stem.is_some_and(|it| it.starts_with("test_") || it.ends_with("_test") || it == "tests" || it == "test")
    };
    let files: Vec<_> = folder.paths.iter().filter(is_test).collect();
    let first = files.first()?;
    let for_pytest = |source: &str| Some(Sourced::new("python -m pytest".to_owned(), source));

    let sections = [
        ("pytest.ini", ""),
        ("pyproject.toml", "[tool.pytest"),
        ("setup.cfg", "[tool:pytest]"),
        ("tox.ini", "[pytest]"),
    ];
    let configured =
        sections.into_iter().find(|(file, section)| folder.has(file) && folder.read(file).contains(section));
    let manage =
        folder.paths.iter().filter(|path| path.rsplit('/').next() == Some("manage.py")).min_by_key(|path| path.len());
    let is_django = folder.sources.mentions("django") && !folder.sources.mentions("pytest-django");
    if let Some(manage) = manage.filter(|_| is_django) {
        // It finds the tests below the folder that it is run in.
        let label = manage.strip_suffix("/manage.py").map(|it| format!(" {}", shell_word(it))).unwrap_or_default();
        let run = format!("python {}", shell_word(manage));
        // Its pages cannot be rendered until the static files are collected.
        let collect = folder.sources.mentions("whitenoise").then(|| format!("{run} collectstatic --noinput && "));
        return Some(Sourced::new(format!("{}{run} test{label}", collect.unwrap_or_default()), manage.as_str()));
    }
    if let Some((file, _)) = configured {
        return for_pytest(file);
    }
    let is_unittests =
        |path: &&String| Some(folder.read(path)).is_some_and(|it| it.contains("unittest") && !it.contains("pytest"));
    let is_for_pytest =
        |path: &&String| path.rsplit('/').next().is_some_and(|name| name.contains("test_") || name.contains("_test"));
    let has_pytest = folder.sources.mentions("pytest") && files.iter().any(is_for_pytest);
    if has_pytest || !files.iter().take(SAMPLE).all(is_unittests) {
        return for_pytest(first);
    }
    // It looks only into packages.
    let start = first.rsplit_once('/').map(|(start, _)| start).filter(|it| !folder.has(&format!("{it}/__init__.py")));
    let start = start.map(|it| format!(" -s {}", shell_word(it))).unwrap_or_default();
    Some(Sourced::new(format!("python -m unittest discover{start}"), first.as_str()))
}
