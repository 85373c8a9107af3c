//! uv and Poetry, each in the release that wrote its lockfile.

use super::*;

const OLD: [&str; 6] = [
    "lib@1.0",
    "web@1.0, capped<1.1",
    "capped@1.0",
    "idle@1.0, win; platform_system == 'Windows'",
    "win@1.0",
    "dev@1.0",
];

/// `lib` needs its range raised, `capped` its parent, and `dev` only to move. `idle` must stay.
fn publish_fixes(python: &Python) {
    python.index.publish([
        "lib@1.1, added",
        "lib@1.2",
        "added@1.0",
        "web@1.1, capped",
        "capped@1.1",
        "capped@1.2",
        "idle@1.1",
        "dev@1.0.1",
    ]);
    for (number, (package, ranges)) in (1..).zip([("lib", "0..1.1"), ("capped", "0..1.1"), ("dev", "0..1.0.1")]) {
        python.advise(&python_advisory(number, package, ranges));
    }
}

fn assert_only_the_fixes_changed(python: &Python, branch: &str, lockfile: &str) {
    let entries = python.entries(branch, lockfile).replace(" app@0", "").replace(" part@0", "");
    assert_eq!(entries, "added@1.0 capped@1.1 dev@1.0.1 idle@1.0 lib@1.1 web@1.1 win@1.0");
    let diff = python.diff(branch).join("\n");
    assert!(
        !diff.contains("Windows")
            && !diff.contains("win32")
            && !diff.contains("revision")
            && !diff.contains("generated"),
        "{diff}"
    );
}

#[test]
fn a_workspace_of_an_older_uv_keeps_its_words() {
    let python = Python::new();
    python.index.publish(OLD);
    let project = |name: &str, rest: &str| {
        format!("[project]\nname = '{name}'\nversion = '0'\nrequires-python = '>=3.9'\n{rest}")
    };
    let root =
        "dependencies = ['web', 'idle']\n[dependency-groups]\ntest = ['dev']\n[tool.uv.workspace]\nmembers = ['part']";
    python.repo.write(PYPROJECT, project("app", root));
    python.repo.write("part/pyproject.toml", project("part", "dependencies = [\r\n\t'Lib ~= 1.0.0', # why\r\n]"));
    python.tool("first", "uv lock");
    let as_before = python.repo.read("uv.lock").replace("sys_platform == 'win32'", "platform_system == 'Windows'");
    python.commit(&[
        ("uv.lock", &as_before),
        ("test_app.py", &format!("import dev\n{TEST}")),
        (REQUIREMENTS, "lib==1.0\n"),
    ]);
    publish_fixes(&python);

    let ran = python.json(&["remediate"]);
    assert_eq!(ran.exits(0).fixed(), ["capped 1.0 1.1 ancestor", "dev 1.0 1.0.1 lockfile", "lib 1.0 1.1 range"]);
    assert_eq!((&ran.json["confidence"], &ran.json["stale_copies"][0]["path"]), (&json!("high"), &json!(REQUIREMENTS)));
    assert_only_the_fixes_changed(&python, &ran.branch(), "uv.lock");
    assert!(python.repo.show(&ran.branch(), "part/pyproject.toml").ends_with("[\r\n\t'Lib ~= 1.1.0', # why\r\n]"));
    assert_eq!(python.on_each_commit(&ran.branch(), "first", "uv lock --locked"), 3);
    assert!(python.runs("replay", &ran, &[]).exits(0).json["divergence"].is_null());
}

#[test]
fn each_version_under_its_own_marker_is_fixed() {
    let python = Python::new();
    let for_later = |release| Wheel::from(release).with("data-requires-python", ">=3.10");
    python.index.publish(["lib@1.0".into(), for_later("lib@2.0")]);
    python.lock_with("uv", &["lib<2; python_version < '3.10'", "lib==2.0; python_version >= '3.10'"]);
    python.index.publish(["lib@1.1".into(), for_later("lib@2.1")]);
    python.advise(&python_advisory(1, "lib", "0..1.1 2.0..2.1"));
    assert_eq!(column(&python.json(&["scan"]).json["findings"], "version"), ["1.0", "2.0"]);

    let ran = python.fix(&[]);
    assert_eq!(python.entries(&ran.branch(), "uv.lock"), "app@0 lib@1.1 lib@2.1");
    let loaded = |version: &str, loaded| json!({"package": "lib", "version": version, "loaded": loaded});
    assert_eq!(ran.json["changed_packages"], json!([loaded("1.1", false), loaded("2.1", true)]));
    python.on_each_commit(&ran.branch(), "latest", "uv lock --locked");
}

#[test]
fn poetry_1_takes_the_public_indexs_packages_from_the_users_mirror() {
    let python = Python::new();
    python.index.publish(OLD);
    let manifest = "[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\npython = '^3.9'\nLib = {version = '~1.0'}\n\
        web = '^1'\nidle = '*'\n[tool.poetry.group.test.dependencies]\ndev = '^1'\n";
    python.repo.write(PYPROJECT, format!("{manifest}{}", python.poetry_source()));
    python.tool("first", "poetry lock");
    // As it would be had the packages come from the public index, by way of an earlier Poetry.
    let source =
        format!("\n[package.source]\ntype = \"legacy\"\nurl = \"{}\"\nreference = \"corp\"\n", python.index.url());
    let lock = python.repo.read("poetry.lock").replace(&source, "").replace("1.8.5", "1.4.2");
    python.commit(&[
        (PYPROJECT, manifest),
        ("poetry.lock", &lock.replace("optional =", "category = \"main\"\noptional =")),
        ("test_app.py", TEST),
    ]);
    let rehash = "from poetry.factory import Factory; import pathlib; locker = Factory().create_poetry().locker; \
        old = locker.lock_data['metadata']['content-hash']; locker.lock.write_text(locker.lock.read_text().replace(old, locker._get_content_hash()))";
    python.tool("first", &format!("python -c \"{rehash}\""));
    python.repo.commit();
    publish_fixes(&python);

    let branch = python.json(&["remediate"]).branch();
    assert_only_the_fixes_changed(&python, &branch, "poetry.lock");
    let lock = python.repo.show(&branch, "poetry.lock");
    assert!(
        lock.contains("lock-version = \"2.0\"") && !lock.contains("127.0.0.1") && lock.matches("category").count() == 2,
        "{lock}"
    );
    assert_eq!(python.repo.show(&branch, PYPROJECT).trim(), manifest.replace("~1.0", "~1.1").trim());
    assert_eq!(python.on_each_commit(&branch, "first", "poetry check --lock"), 3);
}

#[test]
fn poetry_2_keeps_a_private_source() {
    let python = Python::new();
    python.index.publish(OLD);
    python.lock_with("poetry", &["lib (>=1.0,<1.1)", "web", "idle", "dev"]);
    publish_fixes(&python);
    python.index.demand("me:s3cret");
    python.at_home(".netrc", "machine 127.0.0.1 login me password s3cret");

    let branch = python.json(&["remediate"]).branch();
    assert_only_the_fixes_changed(&python, &branch, "poetry.lock");
    assert_eq!(
        python.repo.show(&branch, "poetry.lock").matches(&format!("url = \"{}\"", python.index.url())).count(),
        7
    );
    assert_eq!(python.on_each_commit(&branch, "latest", "poetry check --lock"), 3);
}
