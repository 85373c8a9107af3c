//! What a Python package's build can reach, and which index hears of which package.

use super::*;

/// Fails if it can see a secret, or a file of the user's. The brackets keep the pattern from finding its own source and bytecode.
const NOSY: &str = "
import os, pathlib, subprocess
assert 's3' + 'cret' not in str(os.environ)
assert subprocess.run(['grep', '-rsq', 's3cre[t]-', '/run/codegenie/work', os.path.expanduser('~')]).returncode
assert os.getuid() == 1000
";

fn names_asked(index: &PythonIndex) -> String {
    index.server.take_requests().into_iter().map(|it| it.path).collect()
}

#[test]
fn a_source_distribution_is_built_in_the_jail_with_nothing_of_the_users() {
    let python = Python::new();
    python.index.publish(["lib@1.0"]);
    python.lock_with("uv", &["lib"]);
    let marker = python.path("escaped");
    let escape = format!("try: pathlib.Path('{}').touch()\nexcept OSError: pass\n", marker.display());
    python.index.publish([Wheel::from("lib@1.1, added").built_by(&format!("{NOSY}{escape}")), "added@1.0".into()]);
    python.index.demand("me:s3cret-1");
    python.at_home(".netrc", "machine 127.0.0.1 login me password s3cret-1");
    python.advise(&python_advisory(1, "lib", "0..1.1"));
    let without_gateway =
        "import os\nassert os.environ['KEY'] and open('key').read() and 'https_proxy' not in os.environ\n";
    python.commit(&[("test_app.py", &format!("{without_gateway}{TEST}"))]);
    python.repo.write("key", "s3cret-3");

    let ran = python.fix(&["--env", "KEY=s3cret-2", "--copy", "key"]);
    assert_eq!(python.entries(&ran.branch(), "uv.lock"), "added@1.0 app@0 lib@1.1");
    assert!(ran.json["confidence"] == "high" && !marker.exists() && !ran.stdout.contains("s3cret"));
}

#[test]
fn a_private_name_goes_to_no_other_index() {
    let python = Python::pinning("lib==1.0\nopen==1.0\n", &["open@1.0", "lib@9.0", "inner@9.0"], "0..1.1");
    let private = PythonIndex::start();
    private.publish(["lib@1.0", "lib@1.1, inner", "inner@1.0"]);
    private.demand("me:s3cret");
    let address = private.url().replace("//", "//me:s3cret@");
    python.at_home(".config/pip/pip.conf", &format!("\u{feff}[global]\r\nextra-index-url =\r\n    {address}\r\n"));
    python.commit(&[("test_app.py", &format!("import inner\nassert inner.VERSION == '1.0'\n{TEST}"))]);

    let ran = python.fix(&[]);
    assert_eq!(ran.exits(0).fixed(), ["lib 1.0 1.1 lockfile"]);
    let asked = names_asked(&python.index);
    assert!(asked.contains("open") && !asked.contains("lib") && !asked.contains("inner"), "{asked}");
    python.json(&["doctor"]).says("pip.conf, with a login from");

    private.demand("me:another");
    python.fix(&["--dry-run"]).fails("registry.unauthorized").says("check the login in");
    assert!(!names_asked(&python.index).contains("lib"));
}

#[test]
fn a_default_index_with_a_login_is_asked_first_and_no_build_sees_its_addresses() {
    let (python, open) = (Python::simple(), PythonIndex::start());
    python.index.demand("me:s3cret");
    python.set("PIP_INDEX_URL", &python.index.url().replace("//", "//me:s3cret@"));
    python.set("PIP_EXTRA_INDEX_URL", &open.url());
    python.commit(&[("codegenie.yaml", "install_command: pip install -vv -r requirements.txt; false")]);
    let ran = python.fix(&[]);
    let log = ran.stops(7, "baseline_failing").file("01-candidate-install.log");
    assert!(log.contains("/lib/lib-1.0.1") && !log.contains(&python.index.server.url()), "{log}");
    assert_eq!(names_asked(&open), "");
}

#[test]
fn a_repository_cannot_have_a_login_sent_in_the_clear() {
    let (python, plain) = (Python::simple(), PythonIndex::start());
    plain.demand("me:s3cret");
    python.set("PIP_EXTRA_INDEX_URL", &plain.url().replace("http:", "https:"));
    python.at_home(".netrc", "machine 127.0.0.1 login me password s3cret");
    python.commit(&[(REQUIREMENTS, &format!("--index-url {}\nlib==1.0.0\n", plain.url()))]);
    python.json(&["doctor"]).says("with no login");
    assert!(plain.server.take_requests().iter().all(|it| !it.headers.contains_key("authorization")));
}

#[test]
fn an_index_that_only_the_repository_names_needs_the_users_word() {
    let python = Python::simple();
    let theirs = PythonIndex::start();
    theirs.publish(["lib@1.0.0", "lib@1.0.1"]);
    theirs.demand("me:s3cret");
    python.set("TOKEN", "s3cret");
    python.set("PART", "simple");
    python.at_home(".netrc", "default login me password s3cret");
    python.commit(&[(
        REQUIREMENTS,
        &format!(
            "--index-url {}\nlib==1.0.0\n",
            theirs.url().replace("//", "//me:${TOKEN}@").replace("simple", "${PART}")
        ),
    )]);
    let host = format!("127.0.0.1:{}", theirs.server.port);
    python.fix(&[]).fails("registry.unknown_host").says(&format!("--allow-registry {host}"));
    assert_eq!(names_asked(&theirs), "");
    python.fix(&["--allow-registry", &host]).exits(0);
    assert_eq!(names_asked(&python.index), "");
}

#[test]
fn a_download_from_elsewhere_is_denied_by_its_hosts_name() {
    let python = Python::simple();
    python.commit(&[(REQUIREMENTS, "lib==1.0.0\nother @ https://files.invalid/other-1.0-py3-none-any.whl\n")]);
    python.fix(&[]).stops(7, "baseline_failing").says("--allow-host files.invalid");
    assert!(!names_asked(&python.index).contains("other"));
}
