//! The advisory index.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use codegenie_testkit::{Server, zip};

use crate::world::*;

fn file(record: &Value) -> (String, String) {
    (format!("{}.json", record["id"].as_str().unwrap()), record.to_string())
}

/// OSV's export on loopback.
struct Export {
    server: Server,
    files: Arc<Mutex<BTreeMap<String, Vec<u8>>>>,
    unavailable_once: Arc<Mutex<Vec<&'static str>>>,
}

impl Export {
    fn serve(world: &World) -> Self {
        let files = Arc::<Mutex<BTreeMap<_, Vec<u8>>>>::default();
        let unavailable_once = Arc::<Mutex<Vec<_>>>::default();
        let (shared, unavailable) = (files.clone(), unavailable_once.clone());
        let server = Server::start(move |request| {
            if unavailable.lock().unwrap().extract_if(.., |file| request.path.ends_with(*file)).count() > 0 {
                return (503, Vec::new());
            }
            shared.lock().unwrap().get(&request.path[5..]).map_or((404, Vec::new()), |body| (200, body.clone()))
        });
        world.set("CODEGENIE_ADVISORY_SOURCE", &format!("{}/npm/all.zip", server.url()));
        Self { server, files, unavailable_once }
    }

    /// `records` are newest first.
    fn publish(&self, records: &[Value]) {
        let line = |it: &Value| format!("{},{}\r\n", it["modified"].as_str().unwrap(), it["id"].as_str().unwrap());
        let mut files = self.files.lock().unwrap();
        files.extend(records.iter().map(file).map(|(name, text)| (name, text.into())));
        files.insert("modified_id.csv".into(), records.iter().flat_map(|it| line(it).into_bytes()).collect());
        files.insert("all.zip".into(), zip(records.iter().map(file)));
    }

    fn asked(&self) -> Vec<String> {
        let mut paths: Vec<_> = self.server.take_requests().into_iter().map(|request| request.path).collect();
        paths.sort();
        paths
    }
}

fn changed(mut record: Value) -> Value {
    record["modified"] = "2024-06-01T00:00:00.5Z".into();
    record
}

#[test]
fn it_downloads_on_first_use_and_later_only_what_changed() {
    let world = World::simple();
    let export = Export::serve(&world);
    export.publish(&[advisory(1, "lib", "0.."), advisory(2, "other", "0..")]);
    world.fix(&[]).says("Downloading advisories").stops(3, "no_fix_published");
    assert_eq!(export.asked(), ["/npm/all.zip"]);

    export.publish(&[
        changed(advisory(1, "renamed", "0..")),
        changed(advisory(3, "lib", "0..")),
        advisory(2, "other", "0.."),
    ]);
    let ran = world.json(&["vuln-index", "refresh"]);
    assert_eq!(
        [&ran.exits(0).json["incremental"], &ran.json["imported"], &ran.json["records"]],
        [&json!(true), &json!(2), &json!(3)]
    );
    assert_eq!(
        export.asked(),
        ["/npm/GHSA-test-0000-0001.json", "/npm/GHSA-test-0000-0003.json", "/npm/modified_id.csv"]
    );
    world.fix(&[]).stops(3, "not_affected");
    world.json(&["remediate", "--cve", "CVE-2099-0003"]).stops(3, "no_fix_published");

    assert_eq!(world.json(&["vuln-index", "refresh"]).json["imported"], 0);
    assert_eq!(world.json(&["vuln-index", "refresh", "--full"]).json["imported"], 3);
}

#[test]
fn a_record_is_fetched_whenever_its_date_is_not_the_stored_one() {
    let world = World::simple();
    let export = Export::serve(&world);
    let dated = |mut record: Value, date: &str| {
        record["modified"] = format!("{date}T00:00:00Z").into();
        record
    };
    let future = dated(advisory(9, "other", "0.."), "2999-01-01");
    export.publish(&[future.clone(), advisory(8, "other", "0..")]);
    world.json(&["scan"]).exits(0);

    // One comes out late with an old date, and one is changed without passing the newest.
    export.publish(&[future, changed(advisory(8, "lib", "0..")), dated(advisory(1, "lib", "0.."), "2020-01-01")]);
    let ran = world.json(&["vuln-index", "refresh"]);
    assert_eq!((&ran.json["incremental"], &ran.json["imported"]), (&json!(true), &json!(2)));
    assert_eq!(column(&world.json(&["scan"]).json["findings"], "id"), ["GHSA-test-0000-0001", "GHSA-test-0000-0008"]);
}

#[test]
fn a_passing_fault_costs_no_refresh() {
    let world = World::new();
    let export = Export::serve(&world);
    let records: Vec<_> = (1..=300).map(|number| advisory(number, "lib", "0..")).collect();
    export.publish(&records[..1]);
    export.unavailable_once.lock().unwrap().push("all.zip");
    world.json(&["vuln-index", "refresh"]).exits(0);
    export.publish(&records);
    export.unavailable_once.lock().unwrap().extend(["modified_id.csv", "GHSA-test-0000-0150.json"]);
    let ran = world.json(&["vuln-index", "refresh"]);
    assert_eq!((&ran.exits(0).json["incremental"], &ran.json["records"]), (&json!(true), &json!(300)));
}

#[test]
fn only_a_full_refresh_may_lose_most_of_the_index() {
    let world = World::simple();
    (2..6).for_each(|number| world.advise(&advisory(number, "other", "0..")));
    world.json(&["scan"]).exits(1);
    Repo::at(world.path("one")).write("a.json", advisory(2, "other", "0..").to_string());
    world
        .json(&["vuln-index", "refresh", "--from", "../one"])
        .fails("vuln_index.would_shrink")
        .says("4 of the 5")
        .says("--full");
    world.json(&["scan"]).exits(1);
    assert_eq!(world.json(&["vuln-index", "refresh", "--from", "../one", "--full"]).exits(0).json["records"], 1);
}

#[test]
fn a_refresh_removes_what_a_killed_one_left() {
    let world = World::simple();
    Repo::at(world.path("codegenie")).write(".refresh-a1b2c3", "half of an index");
    world.json(&["vuln-index", "refresh"]).exits(0);
    assert!(!world.path("codegenie/.refresh-a1b2c3").exists());
}

#[test]
fn a_failed_refresh_leaves_the_old_index() {
    let world = World::new();
    let export = Export::serve(&world);
    export.publish(&[advisory(1, "lib", "0..")]);
    world.json(&["vuln-index", "refresh"]).exits(0);
    let status = world.json(&["vuln-index", "status"]).stdout;

    export.publish(&[changed(advisory(2, "a", "0..")), changed(advisory(3, "b", "0..")), advisory(1, "lib", "0..")]);
    export.files.lock().unwrap().remove("GHSA-test-0000-0003.json");
    world.json(&["vuln-index", "refresh"]).fails("vuln_index.source_unreadable").says("404");
    export.files.lock().unwrap().get_mut("all.zip").unwrap().truncate(200);
    world.json(&["vuln-index", "refresh", "--full"]).fails("vuln_index.source_unreadable");
    world.json(&["vuln-index", "refresh", "--from", "../osv"]).fails("vuln_index.empty_source");
    world.json(&["vuln-index", "refresh", "--from", "../nowhere.zip"]).fails("vuln_index.source_unreadable");

    assert_eq!(world.json(&["vuln-index", "status"]).stdout, status);
    assert_eq!(std::fs::read_dir(world.path("codegenie")).unwrap().count(), 1);
}

#[test]
fn bad_records_are_counted_and_skipped() {
    let world = World::new();
    let with_bom = ("nested/UPPER.JSON".to_owned(), format!("\u{feff}{}", advisory(2, "lib", "0..")));
    let bad = [("torn.json", "{".to_owned()), ("huge.json", " ".repeat(17 << 20)), ("README.md", String::new())];
    let files =
        bad.into_iter().map(|(name, text)| (name.to_owned(), text)).chain([file(&advisory(1, "lib", "0..")), with_bom]);
    std::fs::write(world.path("all.zip"), zip(files)).unwrap();
    let ran = world.json(&["vuln-index", "refresh", "--from", "../all.zip"]);
    ran.exits(0).says("skipped torn.json").says("limit of 16 MiB");
    assert_eq!((&ran.json["imported"], &ran.json["skipped"]), (&json!(2), &json!(2)));
}

#[test]
fn an_absent_or_damaged_index_is_never_clean() {
    let world = World::simple();
    let _empty_server = Export::serve(&world);
    world.json(&["vuln-index", "status"]).fails("vuln_index.absent");
    world.fix(&[]).fails("vuln_index.source_unreadable").says("nothing was checked");

    Repo::at(world.path("codegenie")).write("advisories.sqlite", "not a database, but long enough to look like one");
    assert!(world.fix(&[]).fails("escalate.vuln_index_corrupted").json["partial_report_path"].is_string());
    world.json(&["scan"]).fails("escalate.vuln_index_corrupted");
    world.json(&["vuln-index", "refresh", "--from", "../osv"]).exits(0);

    let index = rusqlite::Connection::open(world.path("codegenie/advisories.sqlite")).unwrap();
    index.execute("UPDATE advisories SET record = 'x'", []).unwrap();
    assert!(world.fix(&[]).fails("escalate.vuln_index_corrupted").json["partial_report_path"].is_string());
    index.execute("DELETE FROM advisories", []).unwrap();
    world.fix(&[]).fails("escalate.vuln_index_corrupted").says("it is empty");
}

#[test]
fn an_old_index_draws_a_warning() {
    let world = World::scenario(&app("lib@^1.0.0"), &["lib@1.0.0"], &[], "2.0.0..");
    assert!(!world.fix(&[]).stderr.contains("days old"));
    let index = rusqlite::Connection::open(world.path("codegenie/advisories.sqlite")).unwrap();
    let sql =
        "UPDATE status SET json = json_set(json, '$.refreshed_at', strftime('%FT%TZ', 'now', '-8 days', '-1 hour'))";
    index.execute(sql, []).unwrap();
    world.fix(&[]).says("the advisory index is 8 days old");
    assert_eq!(world.json(&["vuln-index", "status"]).exits(0).json["stale"], true);
}
