//! Findings in each kind of Python project.

use super::*;

fn advised() -> Python {
    let python = Python::new();
    python.advise(&python_advisory(1, "Lib_X", "0..1.0.post1"));
    python
}

/// Each as `package version file:line`, and whether it is `dev`.
fn findings(scan: &Ran) -> Vec<String> {
    let row = |it: &Value| {
        let file = if it["lockfile"].is_string() { &it["lockfile"] } else { &scan.json["lockfile"] };
        let dev = if it["dev"] == true { " dev" } else { "" };
        format!("{} {} {file}:{}{dev}", it["package"], it["version"], it["lines"][0]).replace('"', "")
    };
    scan.exits(1).json["findings"].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn a_record_and_its_twin_are_one_finding_with_the_twins_title() {
    let python = advised();
    let mut twin = python_advisory(1, "lib.x", "0..1.0.post1");
    (twin["id"], twin["summary"]) = ("GHSA-twin-0000-0001".into(), "A title".into());
    python.advise(&twin);
    python.commit(&[(REQUIREMENTS, "# A comment\nLIB.x==1.0\n")]);
    let scan = python.json(&["scan"]);
    assert_eq!(findings(&scan), ["lib-x 1.0 requirements.txt:2"]);
    let finding = &scan.json["findings"][0];
    assert_eq!(
        ["id", "ecosystem", "summary", "first_fixed"].map(|key| &finding[key]),
        ["PYSEC-2099-1", "PyPI", "A title", "1.0.post1"]
    );
    python.text(&["scan", "--format=openvex"]).says("pkg:pypi/lib-x@1.0");

    let ignore =
        "ignore: [{id: ghsa-twin-0000-0001, package: Lib_X, reason: unused, expires: 2999-01-01, despite_fix: true}]";
    python.commit(&[("codegenie.yaml", ignore)]);
    python.json(&["scan"]).exits(0);
}

#[test]
fn every_file_of_a_project_is_read_and_what_is_not_pinned_is_never_clean() {
    let python = advised();
    python.commit(&[
        ("requirements/base.txt", "-c ../pins/all.txt\nloose>=1\n-e .\n-e git+https://me:s3cret@g.example/a#egg=own\n"),
        ("pins/all.txt", "\n\nlib-x==0.9 ; python_version < '3.9'\n"),
        ("requirements/test.txt", "-r base.txt\n-r https://g.example/more.txt\nlib-x==1.0rc1\n"),
        ("system-requirements.txt", "RAM >= 4 GB\n"),
        ("requirements/py312/lint.txt", "-r pins.in\n"),
        ("requirements/py312/pins.in", "lib-x==0.8  # via the ops team\n"),
        ("setup.cfg", "[options]\ninstall_requires = lib-x<1"),
        (PYPROJECT, "[tool.poetry.dependencies]\npython = '^3.9'\nunlocked = '1.0'"),
    ]);
    let scan = python.json(&["scan"]);
    assert_eq!(
        findings(&scan),
        [
            "lib-x 0.8 requirements/py312/pins.in:1 dev",
            "lib-x 0.9 pins/all.txt:3",
            "lib-x 1.0rc1 requirements/test.txt:3 dev"
        ]
    );
    let unassessed = column(&scan.json["not_assessed"], "package");
    for name in ["loose", "own", "https://g.example/more.txt", "requirements/py312/pins.in", "setup.cfg", "unlocked"] {
        assert!(unassessed.contains(&name.to_owned()), "{name} is not in {unassessed:?}");
    }
    assert!(!scan.stdout.contains("s3cret"));

    python.commit(&[(REQUIREMENTS, "")]);
    python.json(&["scan"]).says("it names no package");
    python.commit(&[("requirements/test.txt", "lib-x==1.0\nlib x\n")]);
    python.json(&["scan"]).fails("lockfile.malformed").says("requirements/test.txt has no valid requirement at line");
}

#[test]
fn prose_makes_no_python_project() {
    let world = World::simple();
    world.commit(&[("system-requirements.txt", "Hardware\n========\nRAM >= 4 GB\n")]);
    assert_eq!(column(&world.json(&["scan"]).exits(1).json["projects"], "manager"), ["npm"]);
}

#[test]
fn the_other_lockfiles_are_scanned_and_not_fixed() {
    let pipenv = json!({"_meta": {}, "default": {"own": {"git": "https://g.example/own"}}, "develop": {"lib-x": {"version": "==1.0"}}});
    let entries = |table: &str, place: &str| {
        format!(
            "[[{table}]]\nname = \"Lib_X\"\nversion = \"1.0\"\ngroups = ['dev']\n[[{table}]]\nname = \"own\"\n{place}\n"
        )
    };
    let first_poetry = entries("package", "source = {type = 'git', url = 'x'}") + "[metadata]\nlock-version = '1.1'\n";
    for (file, text, found) in [
        ("Pipfile.lock", format!("{pipenv:#}"), "9 dev"),
        ("pdm.lock", format!("[metadata]\n{}", entries("package", "git = 'x'")), "3 dev"),
        ("pylock.web.toml", format!("lock-version = '1.0'\n{}", entries("packages", "vcs = {url = 'x'}")), "3"),
        ("poetry.lock", first_poetry, "2"),
    ] {
        let python = advised();
        python.commit(&[(file, &text), (PYPROJECT, "")]);
        let scan = python.json(&["scan"]);
        assert_eq!(findings(&scan), [format!("lib-x 1.0 {file}:{found}")]);
        assert_eq!(column(&scan.json["not_assessed"], "package"), ["own"]);
        python.json(&["remediate"]).fails("lockfile.unsupported").says("can be scanned, but not fixed");
    }
}

#[test]
fn a_managers_lockfile_beats_an_export_and_must_be_in_step() {
    let python = advised();
    python.index.publish(["lib-x@1.0"]);
    python.lock_with("uv", &["lib-x"]);
    python.commit(&[(REQUIREMENTS, "lib-x==1.0\n")]);
    let scan = python.json(&["scan"]);
    assert_eq!(
        (&scan.json["lockfile"], column(&scan.json["not_assessed"], "package")),
        (&json!("uv.lock"), vec![REQUIREMENTS.into()])
    );
    assert_eq!(findings(&python.json(&["scan", "--manager=pip"])), ["lib-x 1.0 requirements.txt:1"]);

    let marked = "\"new; os_name != 'x'\", \"old; python_version < '3.8'\", \"lib-x";
    python.commit(&[(PYPROJECT, &python.repo.read(PYPROJECT).replace("\"lib-x", marked))]);
    assert_eq!(column(&python.json(&["scan"]).json["not_assessed"], "package"), ["new", REQUIREMENTS]);
    python.commit(&[(PYPROJECT, &python.repo.read(PYPROJECT).replace("lib-x", "lib-x>=2"))]);
    python.json(&["scan"]).fails("lockfile.out_of_step").says("run `uv lock`");
    python.repo.git(&["rm", "--quiet", "uv.lock", REQUIREMENTS]);
    python.json(&["scan"]).fails("lockfile.missing").says("`uv lock`, `poetry lock` or `pip-compile`");
}
