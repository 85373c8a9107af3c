//! The JSON keys and the exit codes in `docs/reference.md`.

use crate::world::*;

/// Each object is named by its JSON pointer.
#[track_caller]
fn assert_keys(ran: &Ran, objects: &[(&str, &str)]) {
    assert_eq!(ran.json["schema_version"], 1, "{}\n{}", ran.stdout, ran.stderr);
    for (pointer, keys) in objects {
        let object = ran.json.pointer(pointer).unwrap_or_else(|| panic!("no {pointer} in {}", ran.stdout));
        for key in keys.split_whitespace() {
            assert!(object.get(key).is_some(), "no {pointer}/{key} in {}", ran.stdout);
        }
    }
}

const REPORT: &str = "kind passed failing signals confidence branch reason detail hint fixed would_fix risk approvals \
                      resumable remaining changes attempts repairs tokens_used changed_packages test_runs flaky run_id \
                      report_path summary_path patch_path";
const FIXED: &str = "id aliases package from to recipe severity paths";
const RUN: &str = "run_id status state started_at requested branch reason replay_of diverged damage";

#[test]
fn of_a_run_from_its_plan_to_its_audit() {
    let world = World::major();
    assert_keys(world.fix(&["--dry-run"]).exits(0), &[("", REPORT), ("", "diff"), ("/would_fix/0", FIXED)]);
    let waiting = world.fix(&[]);
    assert_keys(
        waiting.exits(7),
        &[
            ("", REPORT),
            ("", "handoff_path"),
            ("/risk", "level tier concerns"),
            ("/remaining/0", "id package version reason detail"),
        ],
    );
    assert_keys(
        world.runs("approve", &waiting, &[]).exits(0),
        &[
            ("", REPORT),
            ("/fixed/0", FIXED),
            ("/approvals/0", "by at signals beforehand"),
            ("/changed_packages/0", "package version loaded"),
        ],
    );
    assert_keys(&world.json(&["runs", "list"]), &[("/runs/0", RUN)]);
    assert_keys(&world.runs("show", &waiting, &[]), &[("", RUN), ("", "ledger_head approvals artifacts timeline")]);
    assert_keys(
        world.runs("replay", &waiting, &["--skip-validation"]).exits(0),
        &[("", "run_id replay_of synthetic decisions divergence")],
    );
    assert_keys(world.audit().exits(0), &[("", "verified damage")]);
    world.repo.write(&format!(".codegenie/runs/{}/change.patch", waiting.id()), "");
    assert_keys(world.audit().exits(4), &[("/damage/0", "file line detail torn")]);
    assert_keys(
        world.json(&["remediate", "--cve", "CVE-2099-9999"]).exits(4),
        &[("", "kind resumable partial_report_path"), ("/error", "error_id message hint")],
    );
}

#[test]
fn of_a_repair() {
    let world = World::renaming();
    let model = Model::scripted([Step::edit("src/use.js", "lib.old()", "lib.renamed()"), Step::say("Done.")]);
    world.employ(&model);
    assert_keys(
        world.fix(&["--repair"]).exits(7),
        &[
            ("/repairs/0", "package version passed models attempts tokens files error receipts"),
            ("/repairs/0/receipts/0", "tool exit_code paths detail"),
        ],
    );
}

#[test]
fn of_a_scan_and_a_fleet() {
    let world = World::simple();
    assert_keys(
        world.json(&["scan"]).exits(1),
        &[
            ("", "not_assessed ignored filtered notes"),
            ("/findings/0", "id aliases package version severity dev paths first_fixed malware lines"),
        ],
    );
    std::fs::write(world.path("list"), "repo\n").unwrap();
    let repository = "name status findings_before findings_after run_id branch pushed passed confidence reason detail \
                      hint error checkout summary_path commit lockfile_hash ignored not_assessed";
    assert_keys(
        world.json(&["fleet", "run", "../list", "--scan-only", "--out", "../out"]).exits(1),
        &[
            ("", "started_at requested complete report_path html_path"),
            ("/totals", "failed waiting unfixed affected fixed clean findings_before findings_after"),
            ("/advisories/0", "id aliases severity summary repositories_before repositories_after"),
            ("/repositories/0", repository),
            ("/repositories/0/findings/0", "id aliases package version severity summary fixed reason"),
        ],
    );
}

#[test]
fn of_the_gate_and_its_bench() {
    let world = World::new();
    let routes =
        "app.put('/a/:id', (req) => db.a.update({ where: { id: req.params.id, ownerId: req.user.id }, data: {} }));
app.delete('/a/:id', (req) => db.a.delete({ where: { id: req.params.id } }));";
    world.repo.write("cases/open/repo/a.js", routes);
    assert_keys(
        world.json(&["gate", "cases"]).exits(1),
        &[
            ("", "verdict legs rolls models tokens_used handlers effects unresolved suppressed"),
            ("/scope/0", "path reason"),
            ("/findings/0", "path line rule severity leg message excerpt related rolls fix suppression"),
        ],
    );
    let expect = "expect: {verdict: flagged, findings: [{rule: missing_mediation, path: a.js, line: 2}]}";
    world.repo.write("cases/open/case.yaml", format!("about: A case.\n{expect}"));
    let verdict = "task_class target_tier current_tier evidence_sufficient reasons recommendation chain_head run_id";
    assert_keys(
        world.json(&["eval", "run", "security-gate", "--cases", "cases/open"]).exits(0),
        &[
            ("", "run_id task_class passed total pass_rate lower_bound_95 measures report_path recommendation_path"),
            ("/cases/0", "name about passed known_failure faults measures"),
            ("/verdict", verdict),
        ],
    );
}
