//! How a Python project is installed and tested.

use super::*;

/// The plan's Python, install and tests for a project with these files, and with `lib` pinned unless they say otherwise.
fn plan_for(files: &[(&str, &str)]) -> String {
    let python = Python::simple();
    std::fs::remove_file(python.repo.path().join(".python-version")).unwrap();
    python.commit(files);
    let plan = &python.fix(&["--dry-run"]).json["check_plan"];
    ["python", "install_command", "test_command"].map(|key| plan[key].as_str().unwrap_or("-")).join(" | ")
}

#[test]
fn the_plan_comes_from_the_projects_files_and_its_ci() {
    assert_eq!(plan_for(&[]), "- | pip install -r requirements.txt | -");
    assert_eq!(
        plan_for(&[
            ("tests/test_a.py", TEST),
            ("runtime.txt", "python-3.9.1\r\n"),
            ("requirements-dev.txt", "-r requirements.txt")
        ]),
        "3.9 | pip install -r requirements-dev.txt | python -m unittest discover -s tests"
    );
    assert_eq!(
        plan_for(&[("src/a_test.py", "def test(): pass"), ("setup.py", "setup(python_requires='>=3.9',\n)")]),
        ">=3.9 | pip install -r requirements.txt -e . && pip install pytest | python -m pytest"
    );
    let tox = "[testenv]\ndeps =\n  -r{toxinidir}/requirements.txt\n  pytest-cov\ncommands =\n  lint: ruff\n  pytest \\\n   {posargs:tests}";
    assert_eq!(
        plan_for(&[("tox.ini", tox)]),
        "- | pip install -r requirements.txt && pip install pytest pytest-cov | pytest tests"
    );
    let workflow = "jobs:\n live: {steps: [{run: pytest live, env: {KEY: '${{ secrets.KEY }}'}}]}\n test:\n  strategy: {matrix: {v: ['3.9', '3.12', 'pypy3.9']}}\n  steps:\n\
        \x20 - {uses: actions/setup-python@v5, with: {python-version: '${{ matrix.v }}'}}\n\
        \x20 - run: python3 -m pip install -r requirements/ci.txt flake8 pytest-cov\n\
        \x20 - run: |\n     alembic upgrade head\n     A=1 coverage run --source app -m pytest -k 'not slow'\n";
    assert_eq!(
        plan_for(&[(".github/workflows/ci.yml", workflow), ("requirements/ci.txt", "-r ../requirements.txt\npytest")]),
        "3.9 || 3.12 | pip install -r requirements/ci.txt && pip install pytest-cov | alembic upgrade head && A=1 python -m pytest -k 'not slow'"
    );
}

#[test]
fn pytest_compares_red_tests_one_by_one_and_the_search_drops_what_breaks() {
    let python = Python::pinning("lib==1.0\npytest\n", &["lib@1.0", "lib@1.1.1", "lib@1.1.2"], "0..1.1");
    let tests = "import lib\ndef test_red(): assert False\ndef test_it(): assert lib.VERSION != '1.1.2'\n";
    python.commit(&[
        ("test_a.py", tests),
        ("test_broken.py", "import nothing"),
        ("pytest.ini", "[pytest]\naddopts = -x\nfilterwarnings = error"),
    ]);
    let ran = python.json(&["remediate", "--cve", CVE]);
    assert_eq!(ran.exits(0).fixed(), ["lib 1.0 1.1.1 lockfile"]);
    assert_eq!(ran.json["baseline_failures"], json!(["test_broken.py", "test_a.py::test_red"]));
    ran.says("does not now: test_a.py::test_it");
}

#[test]
fn a_package_that_no_test_imports_is_said_to_be_so_and_must_still_load() {
    let python = Python::pinning("lib==1.0\n", &["lib@1.0", "lib@1.1.1"], "0..1.1");
    python.index.publish([Wheel::from("lib@1.1.2").code("raise OSError('it broke')")]);
    let wants_its_own =
        "import sys, unittest\nclass A(unittest.TestCase):\n    def test(self): assert sys.version_info[:2] == (3, 9)";
    python.commit(&[("test_a.py", wants_its_own), (".python-version", "3.9.1")]);
    let ran = python.fix(&[]);
    assert_eq!(ran.exits(0).json["changed_packages"], json!([{"package": "lib", "version": "1.1.1", "loaded": false}]));
    assert_eq!(ran.says("lib@1.1.2 throws when it is imported").json["confidence"], "degraded");
}

#[test]
fn djangos_runner_gets_its_service_and_its_variables() {
    let python = Python::simple();
    python.put_first_on_path(&installed("").join("redis-server/bin"));
    let manage = "import os, sys\nfrom django.core.management import execute_from_command_line\nexecute_from_command_line(sys.argv)";
    let tests = "import socket, lib\nfrom django.test import SimpleTestCase\nclass A(SimpleTestCase):\n\
        \x20   def test_red(self): self.fail()\n    def test_it(self): socket.create_connection(('localhost', 6379)).close()";
    python.commit(&[
        (REQUIREMENTS, "lib==1.0.0\nDjango\n"),
        ("manage.py", manage),
        ("settings.py", "SECRET_KEY = 'x'"),
        ("tests.py", tests),
        ("codegenie.yaml", "services: [{kind: redis}]\nenv: {DJANGO_SETTINGS_MODULE: settings}\npython: '3.12'"),
        (".python-version", "3.9"),
    ]);
    let ran = python.fix(&[]);
    assert_eq!(
        (&ran.exits(0).json["baseline_failures"], &ran.json["evidence"]),
        (&json!(["tests.A.test_red"]), &json!("tests"))
    );
    assert_eq!(
        (&ran.json["check_plan"]["test_command"], &ran.json["changed_packages"][0]["loaded"]),
        (&json!("python manage.py test"), &json!(true))
    );
}

#[test]
fn a_python_that_the_machine_lacks_is_named() {
    let python = Python::simple();
    python.commit(&[(PYPROJECT, "[project]\nrequires-python = '>=3.29'")]);
    python.fix(&[]).fails("python.not_found").says("the project needs Python >=3.29, and this machine has 3.9");
    python.commit(&[(PYPROJECT, ""), (".python-version", "3.29")]);
    python.fix(&[]).exits(0).says(".python-version asks for 3.29, which is not installed");
}
