//! Findings in Rust projects, and the index that has them.

use codegenie_testkit::{Server, zip};

use super::*;

fn note(number: u32, package: &str, word: &str) -> Value {
    let mut record = crate_advisory(number, package, "0..");
    record["affected"][0]["database_specific"] = json!({"informational": word});
    record
}

/// GitHub's record of the same flaw as `crate_advisory(number, ..)`.
fn twin(number: u32, package: &str, ranges: &str) -> Value {
    let mut record = crate_advisory(number, package, ranges);
    record["aliases"] = json!([record["id"]]);
    record["id"] = format!("GHSA-twin-0000-{number:04}").into();
    record
}

#[test]
fn twins_are_one_finding_and_what_only_informs_is_a_note() {
    let rust = Rust::scenario("lib = \"1\"\nold = \"1\"", &["lib@1.0.0", "old@1.0.0"], &["lib@1.0.1"], "0..1.0.1");
    for record in
        [twin(1, "Lib", "0..1.0.1"), note(2, "old", "unsound"), twin(2, "old", "0.."), advisory(3, "old", "0..")]
    {
        rust.advise(&record);
    }
    rust.json(&["vuln-index", "refresh"]).exits(0);
    let scan = rust.json(&["scan"]);
    assert_eq!(column(&scan.exits(1).json["findings"], "id"), ["RUSTSEC-2099-0001"]);
    let finding = &scan.json["findings"][0];
    assert_eq!(
        (&finding["ecosystem"], &finding["aliases"]),
        (&json!("crates.io"), &json!([CVE, "GHSA-twin-0000-0001"]))
    );
    assert_eq!(scan.json["notes"], json!(["old@1.0.0 is unsound (RUSTSEC-2099-0002): A made-up fault in old"]));
    let line = finding["lines"][0].as_u64().unwrap().try_into().unwrap();
    assert_eq!(rust.repo.read(CARGO_LOCK).lines().take(line).last().unwrap(), "name = \"lib\"");
    rust.text(&["scan", "--format=sarif"]).exits(1).says("Cargo.lock");
    rust.text(&["scan", "--format=openvex"]).says("pkg:cargo/lib@1.0.0");

    rust.json(&["remediate", "--cve", "GHSA-twin-0000-0002"]).stops(3, "not_affected").says("only informs");
    rust.json(&["remediate", "--cve", "CVE-2099-0003"]).stops(3, "not_affected");
    assert_eq!(rust.planned(&["--cve", "GHSA-twin-0000-0001"]).1, "lib@1.0.1 old@1.0.0");
}

#[test]
fn the_ignores_of_cargo_audit_and_cargo_deny_hold() {
    let rust = Rust::simple();
    for record in [
        twin(1, "lib", "0.."),
        crate_advisory(2, "lib", "0.."),
        crate_advisory(3, "lib", "0.."),
        note(4, "lib", "unmaintained"),
    ] {
        rust.advise(&record);
    }
    rust.repo.write(
        ".cargo/audit.toml",
        "\u{feff}[advisories]\r\nignore = ['ghsa-twin-0000-0001', 'RUSTSEC-2099-0004']\r\n",
    );
    rust.repo.write(
        "deny.toml",
        "[advisories]\nignore = [{ id = 'RUSTSEC-2099-0002', reason = 'not called' }, 'lib@1.0.0']",
    );
    let scan = rust.json(&["scan"]);
    assert_eq!(column(&scan.json["findings"], "id"), ["RUSTSEC-2099-0003"]);
    assert_eq!(column(&scan.json["ignored"], "reason"), [".cargo/audit.toml ignores it", "not called (deny.toml)"]);
    assert_eq!(scan.json["notes"], json!([]));

    let mut malware = crate_advisory(2, "lib", "0..");
    malware["affected"][0]["database_specific"] = json!({"categories": ["malicious"]});
    rust.advise(&malware);
    rust.json(&["vuln-index", "refresh"]).exits(0);
    assert_eq!(rust.json(&["scan"]).says("malware cannot be ignored").json["findings"][0]["malware"], true);
}

#[test]
fn an_import_keeps_the_other_ecosystems_and_a_missing_index_is_never_clean() {
    let rust = Rust::simple();
    let mut both = advisory(2, "other", "0..");
    both["affected"].as_array_mut().unwrap().push(crate_advisory(2, "other", "0..")["affected"][0].clone());
    let npm = Repo::at(rust.path("npm"));
    npm.write("1.json", advisory(1, "lib", "0..").to_string());
    npm.write("2.json", both.to_string());
    rust.set("CODEGENIE_ADVISORY_SOURCE", "../npm");
    rust.json(&["vuln-index", "refresh"]).exits(0);
    rust.json(&["scan"]).fails("vuln_index.empty_source").says("no advisory index for crates.io");
    rust.fix(&[]).fails("vuln_index.empty_source");

    assert_eq!(rust.json(&["vuln-index", "refresh", "--from", "../osv"]).exits(0).json["imported"], 1);
    rust.json(&["vuln-index", "refresh", "--full"]).exits(0);
    assert_eq!(rust.json(&["vuln-index", "status"]).json["ecosystems"], json!({"crates.io": 1, "npm": 2}));
    assert_eq!(column(&rust.json(&["scan"]).json["findings"], "id"), ["RUSTSEC-2099-0001"]);
}

#[test]
fn only_the_export_that_a_project_needs_is_fetched() {
    let rust = Rust::simple();
    let export = Server::start(|request| {
        let record = if request.path.starts_with("/osv/npm/") {
            advisory(1, "lib", "0..")
        } else {
            crate_advisory(1, "lib", "0..")
        };
        (200, zip([("1.json".to_owned(), record.to_string())]))
    });
    let asked = || {
        export.take_requests().into_iter().map(|it| it.path).filter(|it| it.ends_with("/all.zip")).collect::<Vec<_>>()
    };
    rust.set("CODEGENIE_ADVISORY_SOURCE", &format!("{}/osv/npm/all.zip", export.url()));
    rust.json(&["scan"]).exits(1);
    rust.json(&["scan"]).exits(1);
    assert_eq!(asked(), ["/osv/crates.io/all.zip"]);
    rust.json(&["vuln-index", "refresh"]).exits(0);
    assert_eq!(asked(), ["/osv/npm/all.zip", "/osv/crates.io/all.zip"]);
}

#[test]
fn what_locks_nothing_gets_a_clear_answer() {
    let rust = Rust::simple();
    rust.repo.write(CARGO_TOML, package("app", "[workspace]\nmembers = ['part']\n[dependencies]\nlib = '2'"));
    rust.repo.write("part/Cargo.toml", package("part", ""));
    rust.json(&["scan"]).fails("lockfile.out_of_step").says("cargo update --workspace");
    rust.json(&["scan", "part"]).fails("lockfile.missing").says("is part of a workspace");
    rust.repo.git(&["rm", "--quiet", CARGO_LOCK]);
    rust.repo.commit();
    for command in ["scan", "remediate"] {
        rust.json(&[command]).fails("lockfile.missing").says("a library's users choose");
    }
}

#[test]
fn a_folder_may_hold_a_project_of_each_ecosystem() {
    let rust = Rust::simple();
    rust.registry.publish(["lib@1.0.0"]);
    World::lock(&rust, &app("lib@^1.0.0"));
    rust.registry.publish(["lib@1.0.1"]);
    rust.advise(&advisory(2, "lib", "0..1.0.1"));
    rust.repo.write("codegenie.yaml", "test_command: node index.js");
    rust.repo.commit();

    let scan = rust.json(&["scan"]);
    assert_eq!(column(&scan.json["findings"], "ecosystem"), ["npm", "crates.io"]);
    assert_eq!(scan.json["not_assessed"], json!([]));
    let one = rust.json(&["scan", "--manager", "cargo"]);
    assert_eq!(
        (column(&one.json["findings"], "ecosystem"), column(&one.json["not_assessed"], "package")),
        (vec!["crates.io".into()], vec![LOCK.into()])
    );

    let ran = rust.json(&["remediate", "--test-command", "npm test"]);
    assert_eq!(rust.changed_files(&ran.branch()), [CARGO_LOCK, LOCK]);
    assert_eq!(column(&ran.json["projects"], "evidence"), ["tests", "tests"]);
    rust.audit().exits(0);
    rust.text(&["remediate", "--dry-run", "--cve", CVE]).exits(0).says(". (crates.io)");
    std::fs::remove_file(rust.repo.path().join(LOCK)).unwrap();
    rust.json(&["scan"]).exits(4).says(". (npm) was not scanned");
}

#[test]
fn a_workspace_hides_other_rust_projects_and_no_node_project() {
    let rust = Rust::simple();
    for file in [CARGO_TOML, CARGO_LOCK] {
        rust.repo.write(&format!("fuzz/{file}"), rust.repo.read(file));
    }
    rust.repo.write("web/package.json", "{}");
    rust.repo.write("web/package-lock.json", r#"{"lockfileVersion": 3, "packages": {"": {}}}"#);
    rust.repo.commit();
    rust.advise(&advisory(2, "lib", "0.."));
    let scan = rust.json(&["scan"]);
    assert_eq!(column(&scan.json["projects"], "path"), [".", "web"]);
    assert_eq!(column(&scan.json["not_assessed"], "package"), ["fuzz/Cargo.lock"]);
    assert_eq!(column(&rust.json(&["scan", "--recursive"]).json["projects"], "path"), [".", "fuzz", "web"]);

    rust.repo.git(&["rm", "--quiet", CARGO_LOCK]);
    rust.repo.commit();
    let scan = rust.json(&["scan"]);
    assert_eq!(column(&scan.json["projects"], "path"), ["fuzz", "web"]);
    assert_eq!(column(&scan.json["not_assessed"], "package"), [CARGO_TOML]);
}

#[test]
fn codegenies_own_lockfile_is_read_whole() {
    let rust = Rust::new();
    rust.advise(&crate_advisory(1, "proptest", "0.."));
    let scan = rust.json(&["scan", "--manager=cargo", in_checkout("").to_str().unwrap()]);
    let entries = std::fs::read_to_string(in_checkout(CARGO_LOCK)).unwrap().matches("\nchecksum = ").count();
    assert_eq!((&scan.exits(1).json["packages"], &scan.json["findings"][0]["dev"]), (&json!(entries), &json!(true)));
}
