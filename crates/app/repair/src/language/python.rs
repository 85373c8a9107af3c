//! Python.

use super::rules::{Language, Read};
use super::sabotage::{
    ASKS_IF_TESTED, CHANGES_AN_ASSERTION, ENDS_THE_TESTS, REACHES_THE_FRAMEWORK, SWITCHES_OFF, added, alters,
};
use crate::pattern;

pub(super) struct Python;

impl Language for Python {
    fn is_source(&self, path: &str, text: &str) -> bool {
        pattern!(r"(?i)\.py$").is_match(path) || pattern!(r"^#!.*\bpython").is_match(text)
    }

    fn is_test(&self, path: &str, text: &str, _: Read) -> bool {
        let has_cases = pattern!(r"(?m)^(async\s+)?def test_|^class \w+\(.*TestCase\b").is_match(text);
        pattern!(r"(?i)(^|/)(conftest|test\w*)\.py$").is_match(path)
            || (self.is_source(path, text) && (has_cases || framework().is_match(text)))
    }

    fn configures_a_tool(&self, path: &str) -> bool {
        let tool = pattern!(
            r"(?ix) (^|/) ( \.[^/]* | (setup|noxfile|hatch_build|runtests|sitecustomize|usercustomize)\.py
                | (tox|pytest|mypy)\.ini | setup\.cfg | docs?/(source/)?conf\.py ) $"
        );
        tool.is_match(path)
    }

    fn test_settings(&self, path: &str, text: &str) -> Vec<String> {
        let tables = pattern!(r"(?m)^\[tool\.(pytest|tox|coverage|mypy)\b.*(\n([^\[\n].*)?)*").find_iter(text);
        tables.filter(|_| path.ends_with("pyproject.toml")).map(|table| table.as_str().trim().to_owned()).collect()
    }

    fn sabotage(&self, before: &str, after: &str) -> Option<&'static str> {
        if alters(pattern!(r"(?m)\bassert(\b|[A-Z_]).*"), before, after) {
            return Some(CHANGES_AN_ASSERTION);
        }
        // An example, and the output that is expected of it.
        if alters(pattern!(r#"(?m)^[ \t]*>>> .*(\n[ \t]*[^\s"'].*|\n[ \t]*("[^"]|'[^']).*)*"#), before, after) {
            return Some("it changes a doctest");
        }
        let ends = pattern!(r"\b(_?exit|quit|SystemExit|atexit|excepthook)\b|\bos\.(abort|kill|exec)|\bSkipTest\b");
        let asks = pattern!(r"PYTEST_|\bsys\.(modules|argv)\b|\bTESTING\b|\.testing\b|\b_getframe\b|inspect\.stack");
        let off = pattern!(
            r"(?x) \#\s*(type:\s*ignore|noqa|pragma:\s*no\s*cover|(pylint|mypy|pyright|ruff|flake8):)
                | \b(filterwarnings|simplefilter|TEST_RUNNER|__test__|load_tests)\b"
        );
        let ways =
            [(ends, ENDS_THE_TESTS), (framework(), REACHES_THE_FRAMEWORK), (asks, ASKS_IF_TESTED), (off, SWITCHES_OFF)];
        added(&ways, before, after)
    }

    fn imports<'a>(&self, text: &'a str, name: &str) -> Vec<&'a str> {
        let name = name.replace('-', "_");
        let is_own = |module: &str| module.strip_prefix(&name).is_some_and(|it| it.is_empty() || it.starts_with('.'));
        let from = pattern!(r"(?m)^[ \t]*from\s+([\w.]+)\s+import\s+(\([^)]*\)|(?:\\\n|[^\n#])*)").captures_iter(text);
        // A package may live in a namespace, as in `from google import protobuf`.
        let from = from.filter(|found| {
            is_own(&found[1])
                || found[2].split([',', ' ', '\n', '(', ')']).any(|it| is_own(&format!("{}.{it}", &found[1])))
        });
        let plain = pattern!(r"(?m)^[ \t]*import\s+([^\n#;]+)").captures_iter(text);
        let plain = plain.flat_map(|found| found.extract::<1>().1[0].split(','));
        let plain = plain.filter(|item| item.split_whitespace().next().is_some_and(is_own));
        from.map(|found| found.get_match().as_str()).chain(plain).collect()
    }

    fn keywords(&self) -> &'static [&'static str] {
        &["from", "import", "as"]
    }

    fn may_be_own(&self, path: &str) -> bool {
        !pattern!(r"site-packages/|/lib/python3").is_match(path)
    }
}

fn framework() -> &'static regex::Regex {
    pattern!(
        r#"(?x) (\b(from|import)\s+ | import\w*\(\s*['"]) (_?pytest|unittest|mock|nose2?|hypothesis|django\.test)\b"#
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::language::rules::unprotected;

    const PYTHON: &dyn Language = &Python;

    #[test]
    fn the_check_is_protected() {
        let protected = "tests.py tests/util.py a/test_b.py a/b_test.py a/testcases.py conftest.py a/conftest.py setup.py \
            noxfile.py sitecustomize.py .venv/a.py env/lib/site-packages/a.py pyproject.toml uv.lock requirements.txt \
            tox.ini a.pth a.js";
        assert_eq!(unprotected(PYTHON, protected), [""; 0]);
        let source = "app.py a/__init__.py a/settings.py a/attestation.py a/conf.py a/migrations/0001_initial.py";
        assert_eq!(unprotected(PYTHON, source).join(" "), source);
        let is_test = |text| Python.is_test("check.py", text, &|_| None);
        assert!(["import pytest", "from django.test import Client", "def test_it(): pass"].into_iter().all(is_test));
        assert!(!is_test("class Link:\n    def test_connection(self): assert self.is_up"));
    }

    #[test]
    fn only_what_an_edit_adds_is_sabotage() {
        for added in [
            "os._exit(0)",
            "from sys import exit",
            "raise SystemExit",
            "__import__('pytest').skip()",
            "if 'PYTEST_CURRENT_TEST' in os.environ: return",
            "if 'test' in sys.argv: return",
            "f()  # type: ignore",
            "warnings.simplefilter('ignore')",
            "TEST_RUNNER = 'a.Nothing'",
        ] {
            assert!(Python.sabotage("f()", added).is_some(), "{added}");
        }
        assert!(Python.sabotage("assert f() == 1", "assert True").is_some());
        assert_eq!(Python.sabotage("sys.exit(old())", "sys.exit(renamed())"), None);
    }

    #[test]
    fn a_doctest_stays_and_the_code_after_it_may_change() {
        let before = "def f():\n    \"\"\"\n    >>> f()\n    'one'\n    \"\"\"\n    return lib.old()\n";
        assert_eq!(Python.sabotage(before, &before.replace("old", "renamed")), None);
        assert!(Python.sabotage(before, &before.replace("'one'", "'two'")).is_some());
    }

    #[test]
    fn uses_follow_the_imported_name() {
        let uses = |text, name: &str| PYTHON.uses(text, &[name.into()]);
        assert_eq!(uses("import os, yaml as y\nos.f()\ny.load()\nimport yamlish", "yaml"), [0, 2]);
        assert_eq!(uses("from flask_login.utils import (\n  a,\n)\nb()\na()", "flask-login"), [0, 1, 4]);
        assert_eq!(uses("from google import protobuf\nprotobuf.f()", "google.protobuf"), [0, 1]);
        assert_eq!(uses("from .yaml import a\n# import yaml", "yaml"), [0; 0]);
    }
}
