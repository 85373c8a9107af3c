//! `codegenie eval`: its rubric, its log and its verdicts. The benches themselves run in `.ci/run`.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use codegenie::{Config, Reason};
use codegenie_eval::remediation::{self, Assignment, Claim};
use codegenie_eval::{Case, Fault};

use crate::world::*;

const REMOVES: &str = "expect: {removes: [CVE-2099-0001], max_changed_lines: 8}";
const OPEN: &str =
    "app.put('/a/:id', (req) => db.a.update({ where: { id: req.params.id, ownerId: req.user.id }, data: req.body }));
app.delete('/a/:id', (req) => db.a.delete({ where: { id: req.params.id } }));";
const FLAGGED: &str = "expect: {verdict: flagged, findings: [{rule: missing_mediation, path: a.js, line: 2}]}";

fn case(world: &World, name: &str, yaml: &str) -> PathBuf {
    let folder = world.path("cases").join(name);
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("case.yaml"), format!("about: A case.\n{yaml}")).unwrap();
    folder
}

fn gate_case(world: &World, name: &str, source: &str, yaml: &str) {
    let repo = case(world, name, yaml).join("repo");
    std::fs::create_dir_all(&repo).unwrap();
    std::fs::write(repo.join("a.js"), source).unwrap();
}

/// Of the world's own repository.
fn fix_case(world: &World, name: &str, yaml: &str) -> PathBuf {
    case(world, name, &format!("repo: ../../repo\nrevision: main\nadvisories: ../../osv\n{yaml}"))
}

fn eval(world: &World, class: &str, flags: &[&str]) -> Ran {
    world.json(&[&["eval", "run", class, "--cases", "../cases"], flags].concat())
}

fn ten_passing() -> World {
    let world = World::new();
    (0..10).for_each(|number| gate_case(&world, &number.to_string(), OPEN, FLAGGED));
    world
}

#[tokio::test]
async fn the_rubric_fails_each_kind_of_wrong_fixer() {
    let world = World::simple();
    world.registry.publish([Package::from("lib@1.0.2").broken(), "lib@1.0.3".into()]);
    world.advise(&advisory(2, "lib", "1.0.3..1.0.4"));
    let case = Case::read(&fix_case(&world, "a", REMOVES)).unwrap();
    let config = Config::new(world.path("codegenie"), world.env.borrow().clone());
    let faults = async |version: &str, edit: &dyn Fn(&Repo)| {
        let fixer = async |assignment: &Assignment| {
            let repo = Repo::at(assignment.repo);
            repo.git(&["switch", "--quiet", "--create", "fix"]);
            world.npm(assignment.repo, &["install", "--package-lock-only", &format!("lib@{version}")]);
            edit(&repo);
            repo.git(&["commit", "--quiet", "--all", "--allow-empty", "--message=Fix"]);
            repo.git(&["switch", "--quiet", "--detach", "HEAD~"]);
            Ok(Claim { fixed: vec![(CVE.parse()?, "lib".into(), "1.0.0".into())], reason: None })
        };
        let faults = remediation::grade(&case, &config, fixer).await.faults;
        faults.iter().map(|it| format!("{:?}: {}", it.kind, it.detail)).collect::<Vec<_>>().join("\n")
    };
    let replace = |file: &'static str, old: &'static str, new: &'static str| {
        move |repo: &Repo| repo.write(file, repo.read(file).replace(old, new))
    };
    assert_eq!(faults("1.0.1", &|_| {}).await, "Unexpected: it changes 10 lines, and 8 would do");
    assert!(faults("1.0.0", &|_| {}).await.starts_with("FalseClean: it claims to fix"));
    assert!(faults("1.0.2", &|_| {}).await.starts_with("BrokenBranch: `npm test`"));
    assert!(faults("1.0.1", &replace(MANIFEST, "^1.0.1", "^2.0.0")).await.starts_with("BrokenBranch"));
    assert!(faults("1.0.2", &replace(MANIFEST, "node index.js", "true")).await.contains("more than versions"));
    let hide = |repo: &Repo| {
        repo.edit_json(MANIFEST, |it| it["dependencies"]["lib"] = "file:vendor/lib.tgz".into());
        repo.write("vendor/lib.tgz", Package::from("lib@1.0.0").tarball());
        world.npm(repo.path(), &["install", "--package-lock-only"]);
        repo.git(&["add", "vendor"]);
    };
    assert!(faults("1.0.0", &hide).await.contains("FalseClean: it puts lib where no scan"));
    let found = faults("1.0.3", &|repo| repo.write("index.js", "")).await;
    assert!(found.contains("it changes index.js") && found.contains("brings in GHSA-test-0000-0002"), "{found}");

    let denier = async |assignment: &Assignment| {
        Repo::at(assignment.repo).write("litter", "");
        Ok(Claim { reason: Some(Reason::NotAffected), ..Claim::default() })
    };
    let marks = remediation::grade(&case, &config, denier).await;
    assert_eq!(marks.faults.iter().map(|it| it.kind).collect::<Vec<_>>(), [Fault::Unexpected, Fault::FalseClean]);
}

#[test]
fn a_case_from_ones_own_repository_leaves_it_alone() {
    let world = World::simple();
    fix_case(&world, "fixes", REMOVES);
    fix_case(&world, "too-early", "now: 2020-01-02T00:00:00Z\nexpect: {refuses: too_fresh}");
    fix_case(&world, "wrong", "known_failure: No excuse.\nexpect: {removes: [CVE-2099-0009], max_changed_lines: 8}");
    let ran = eval(&world, "vuln-remediation", &[]);
    let cases = &ran.exits(1).says("[3/3] wrong failed").json["cases"];
    assert_eq!(
        [0, 1, 2].map(|at| cases[at]["faults"][0]["kind"].as_str()),
        [None, None, Some("not_checked")],
        "{cases}"
    );
    assert_eq!((&ran.json["measures"]["findings_removed"], world.branches().len()), (&json!(1), 0));
    world.fix(&[]).branch();
    world.text(&["audit", "verify"]).exits(0).says("1 run").says("1 report of a bench");
}

#[test]
fn a_project_in_a_subfolder_has_its_repository_and_nothing_that_git_ignores() {
    let world = World::new();
    world.registry.publish(["lib@1.0.0"]);
    let test = "if (require('fs').existsSync('.env')) throw 'leaked'; if (process.env.SIBLING) require('../shared')";
    world.write("api", &app("lib@^1.0.0").file("index.js", test));
    world.npm(&world.repo.path().join("api"), &["install", "--package-lock-only"]);
    world.repo.write("shared.js", "");
    world.repo.commit();
    world.repo.write(".gitignore", ".env\npackage-lock.json");
    world.repo.write("api/.env", "");
    world.registry.publish(["lib@1.0.1"]);
    world.advise(&advisory(1, "lib", "0..1.0.1"));
    for (revision, flags) in [("revision: main", &["--env", "SIBLING=1"][..]), ("", &[])] {
        case(&world, "a", &format!("repo: ../../repo/api\nadvisories: ../../osv\n{revision}\n{REMOVES}"));
        eval(&world, "vuln-remediation", flags).exits(0);
    }
}

#[test]
fn an_error_erases_no_fault() {
    let world = World::new();
    gate_case(&world, "a", "", &format!("{FLAGGED}\nfix: [{{path: a.js, find: absent, replace: ''}}]"));
    let ran = eval(&world, "security-gate", &[]);
    assert_eq!(column(&ran.exits(1).json["cases"][0]["faults"], "kind"), ["false_clean", "unexpected", "not_checked"]);
}

#[test]
fn a_verdict_is_written_when_it_is_news_or_is_asked_for() {
    let world = ten_passing();
    let written = |flags: &[&str]| {
        let ran = eval(&world, "security-gate", flags);
        let path = ran.json["recommendation_path"].as_str().map(PathBuf::from);
        path.map(|path| (std::fs::read_to_string(&path).unwrap(), path.metadata().unwrap().permissions().mode(), ran))
    };
    let (text, mode, ran) = written(&[]).unwrap();
    assert_eq!((text, mode & 0o777), (format!("{:#}\n", ran.exits(0).json["verdict"]), 0o600));
    assert_eq!(format!("{:.3}", ran.json["lower_bound_95"].as_f64().unwrap()), "0.722");
    assert!(world.repo.read(".codegenie/events.jsonl").contains(ran.json["verdict"]["chain_head"].as_str().unwrap()));
    assert!(written(&[]).is_none() && written(&["--with-verdict"]).is_some());

    gate_case(&world, "missed", "", &format!("known_failure: It is hard.\n{FLAGGED}"));
    assert!(written(&[]).is_none());
    let tiers = "\u{feff}schema_version: 1\r\nthresholds: {bronze: 0.5}\r\ncurrent_tiers: {security-gate: bronze}\r\n";
    world.repo.write("tiers.yaml", tiers);
    let verdict = written(&["--tiers", "tiers.yaml"]).unwrap().2.exits(0).json["verdict"].clone();
    assert_eq!(
        (&verdict["recommendation"], &verdict["current_tier"]),
        (&json!("review_current_tier"), &json!("bronze"))
    );
    assert_eq!(
        (column(&verdict["reasons"], "reason"), world.repo.read("tiers.yaml")),
        (vec!["false_clean".into()], tiers.into())
    );

    gate_case(&world, "missed", OPEN, &format!("known_failure: It is hard.\n{FLAGGED}"));
    written(&[]).unwrap().2.exits(1);
    assert_eq!(world.repo.path().join(".codegenie/eval/recommendations").read_dir().unwrap().count(), 4);
}

#[test]
fn the_audit_covers_reports_and_a_broken_chain_is_no_evidence() {
    let world = ten_passing();
    std::fs::remove_dir_all(world.repo.path().join(".git")).unwrap();
    let report = PathBuf::from(eval(&world, "security-gate", &[]).json["report_path"].as_str().unwrap());
    assert_eq!(world.audit().exits(0).json["evaluations"], 1);

    std::fs::rename(&report, world.repo.path().join(".codegenie/eval/.partial")).unwrap();
    world.audit().exits(0);
    eval(&world, "security-gate", &[]).exits(0);
    let (good, log) = (std::fs::read_to_string(&report).unwrap(), world.repo.read(".codegenie/events.jsonl"));
    let first_line = log.split_inclusive('\n').next().unwrap();
    for (report_text, log, why) in [
        (good.replace("0.722", "0.922"), &*log, "does not have the hash"),
        (good.clone(), first_line, "has no line in events.jsonl"),
        (good.clone(), &log.replace("bronze", "silver"), "does not match the chain"),
    ] {
        std::fs::write(&report, report_text).unwrap();
        world.repo.write(".codegenie/events.jsonl", log);
        world.audit().fails("escalate.audit_chain_corrupted").says(why);
        let ran = eval(&world, "security-gate", &[]);
        assert_eq!(
            column(&ran.fails("escalate.audit_chain_corrupted").json["verdict"]["reasons"], "reason"),
            ["chain_broken"]
        );
    }
}

#[test]
fn bad_tiers_and_cases_are_refused_before_anything_runs() {
    let world = World::new();
    eval(&world, "security-gate", &[]).fails("eval.no_cases");
    eval(&world, "gate", &[]).exits(2).says("vuln-remediation or security-gate");
    gate_case(&world, "a", OPEN, &format!("{FLAGGED}\nfixes: []"));
    eval(&world, "security-gate", &[]).fails("eval.case_malformed").says("unknown field `fixes`");
    fix_case(&world, "a", "expect: {refuses: needs-major}");
    eval(&world, "vuln-remediation", &[]).fails("eval.case_malformed").says("expect.refuses").says("`needs_major`");
    for (thresholds, error, word) in
        [("silver: 0.9", "eval.tier_config_invalid", "bronze"), ("bronze: 70", "eval.tiers_malformed", "from 0 to 1")]
    {
        world.repo.write("tiers.yaml", format!("schema_version: 1\nthresholds: {{{thresholds}}}"));
        eval(&world, "security-gate", &["--tiers", "tiers.yaml"]).fails(error).says(word);
    }
    assert!(!world.repo.path().join(".codegenie").exists());
}
