//! `codegenie gate`: its scope, its model leg and its output. The oracle's pairs are in `fixtures/bench`.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::world::*;

const HANDLER: &str = "import { claimWebhookEvent as first } from '@/lib';
export async function POST(request: Request) {
  if (await first((await request.json()).id)) await fulfil();
}";

const RACE: &str = "export async function claimWebhookEvent(id: string) {
  await db.query('INSERT INTO events (id) VALUES ($1) ON CONFLICT DO NOTHING', [id]);



  const row = await db.query('SELECT done FROM events WHERE id = $1', [id]);
  return !row.done;
}";

const ROUTES: &str = "app.put('/a/:id', (req, res) => db.note.update({ where: { id: req.params.id, ownerId: req.user.id }, data: req.body }));
app.delete('/a/:id', (req, res) => db.note.delete({ where: { id: req.params.id } }));
";

fn project(files: &[(&str, &str)]) -> World {
    let world = World::new();
    world.repo.write("tsconfig.json", r#"{"extends": "./base.json"}"#);
    world.repo.write("base.json", "\u{feff}{\"compilerOptions\": {\"paths\": {\"@/*\": [\"./src/*\"],},}}");
    for (path, text) in files {
        world.repo.write(path, text);
    }
    world
}

fn reviewer(world: &World, answer: impl Fn(&str) -> Value + Send + Sync + 'static) -> Model {
    let model = Model::answering(move |prompt| match answer(prompt) {
        Value::String(text) => Step::Say(text),
        json => Step::Say(json.to_string()),
    });
    world.configure(&json!({"models": [model.entry("m", "openai", json!({"security_review": 1}))]}).to_string());
    model
}

fn report(path: &str, line: u32, kind: &str, message: &str) -> Value {
    json!({"path": path, "line": line, "kind": kind, "severity": "high", "message": message})
}

fn findings(ran: &Ran) -> Vec<String> {
    let line = |it: &Value| ["path", "rule", "leg", "rolls"].map(|key| it[key].to_string().replace('"', "")).join(" ");
    ran.json["findings"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_race_behind_a_critical_import_is_reported_once() {
    let files =
        [("src/hook.ts", HANDLER), ("src/lib/index.ts", "export * from './events.js';"), ("src/lib/events.ts", RACE)];
    let (world, calls) = (project(&files), AtomicUsize::new(0));
    let _model = reviewer(&world, move |prompt| {
        let found = match calls.fetch_add(1, Ordering::Relaxed) % 3 {
            _ if !prompt.contains("ON CONFLICT DO NOTHING") => vec![],
            0 => vec![
                report("src/lib/events.ts", 2, "race", "Both pass"),
                report("src/lib/events.ts", 99, "race", "Nowhere"),
            ],
            1 => vec![
                report("events.ts", 6, "idempotency", "Twice\u{1b}[2J"),
                report("events.ts", 7, "money", "Step 1: lock it"),
            ],
            _ => vec![report("src/lib/events.ts", 6, "TOCTOU", "The select does not say who inserted")],
        };
        json!({"findings": found})
    });
    let ran = world.json(&["gate", "src/hook.ts"]);
    assert_eq!(findings(ran.exits(1)), ["src/lib/events.ts race model 3"]);
    assert_eq!(
        column(&ran.json["scope"], "reason"),
        ["it was asked for", "src/hook.ts imports `claimWebhookEvent` from it"]
    );
    let text = world.text(&["gate", "src/hook.ts"]);
    assert!(!text.says("3 of 3 rolls").says("await db.query(").stdout.contains('\u{1b}'));
}

#[test]
fn what_a_model_cannot_verify_is_pulled_in_up_to_the_depth() {
    let world = project(&[
        ("a.js", "const { stepOne } = require('./b');"),
        ("b.js", "const c = require('./c'); exports.stepOne = () => c.stepTwo();"),
        ("c.js", &format!("{ROUTES}exports.stepTwo = () => 2;")),
    ]);
    let calls = AtomicUsize::new(0);
    let _model = reviewer(&world, move |prompt| {
        let found = (prompt.contains("# c.js") && calls.fetch_add(1, Ordering::Relaxed) < 2)
            .then(|| report("c.js", 2, "idor", "Anyone"));
        json!({"findings": Vec::from_iter(found), "unverified": [{"symbol": "stepOne"}, {"symbol": "c.stepTwo()"}, {"symbol": "fetch"}]})
    });
    let shallow = world.json(&["gate", "a.js", "--depth", "1"]);
    assert_eq!(column(&shallow.exits(7).says("depth limit of 1").json["scope"], "path"), ["a.js", "b.js"]);
    let ran = world.json(&["gate", "a.js"]);
    assert_eq!(
        findings(ran.exits(1).says("a model could not verify `stepTwo`, which b.js imports")),
        ["c.js missing_mediation oracle 2"]
    );
}

#[test]
fn a_failed_roll_or_a_withheld_file_is_never_clean() {
    let (world, calls) =
        (project(&[("a.ts", "export {}"), ("secrets.ts", "export const hush = 1")]), AtomicUsize::new(0));
    assert_eq!(world.json(&["gate", "a.ts"]).exits(0).json["legs"], json!(["oracle"]));
    world.text(&["gate", "a.ts"]).says("no model ran");
    let model = reviewer(&world, move |_| {
        if calls.fetch_add(1, Ordering::Relaxed) == 1 { "Fine.".into() } else { json!({"findings": []}) }
    });
    world.json(&["gate", "a.ts"]).exits(7).says("of 3 failed");
    assert_eq!(world.json(&["gate", "a.ts"]).exits(0).json["legs"], json!(["oracle", "model"]));
    model.take_prompts();
    world.json(&["gate", "secrets.ts"]).exits(7);
    world.json(&["gate", ".", "--rolls", "0"]).exits(0);
    assert!(model.take_prompts().is_empty());
    drop(model);
    world.json(&["gate", "a.ts"]).exits(7).says("no model can be asked");
}

#[test]
fn the_exported_name_decides_what_is_pulled_in() {
    let imports = "import { blockSize, threshold as lock } from './plain';
        import type { Ledger } from './types';
        import pay from './default';
        import * as all from './namespace';
        import { reclaimSeat as a } from './barrel';
        const { frobnicate } = require('./own');
        all.withLock();";
    let world = project(&[
        ("a.ts", imports),
        ("plain.ts", "export const blockSize = 1, threshold = 2;"),
        ("types.ts", "export type Ledger = 1;"),
        ("default.ts", "export default function settleUp() {}"),
        ("namespace.mts", "export const withLock = 1;"),
        ("barrel.ts", "export { seat as reclaimSeat } from './seat';"),
        ("seat.ts", "export const seat = 1;"),
        ("own.cjs", "module.exports = { frobnicate() {} };"),
        ("codegenie.yaml", "\u{feff}gate:\r\n  vocabulary: [Frob]\r\n"),
    ]);
    let mut scope = column(&world.json(&["gate", "a.ts"]).exits(0).json["scope"], "path");
    scope.sort();
    assert_eq!(scope, ["a.ts", "default.ts", "namespace.mts", "own.cjs", "seat.ts"]);
}

#[test]
fn nothing_outside_the_project_is_read() {
    let world =
        project(&[("up.ts", "import { claim } from '../outside';"), ("linked.ts", "import { claim } from './link';")]);
    std::fs::write(world.path("outside.ts"), "export const claim = 'hush';").unwrap();
    std::os::unix::fs::symlink("../outside.ts", world.repo.path().join("link.ts")).unwrap();
    let model = reviewer(&world, |_| json!({"findings": []}));
    world.json(&["gate", "up.ts"]).exits(7);
    world.json(&["gate", "linked.ts"]).exits(7);
    world.json(&["gate", "link.ts"]).fails("gate.outside_project");
    world.json(&["gate", "absent.ts"]).fails("input.unreadable");
    world.json(&["gate", "base.json"]).fails("gate.nothing_to_review");
    assert!(!model.take_prompts().concat().contains("hush"));
}

#[test]
fn a_comment_sets_a_finding_aside_only_with_a_reason() {
    let with = |comment: &str| ROUTES.replace("app.delete", &format!("{comment}\napp.delete")).replace('\n', "\r\n");
    let world = project(&[
        ("reason.ts", &with("// codegenie-ignore missing_mediation: the gateway checks it")),
        ("bare.ts", &with("/* codegenie-ignore missing_mediation */")),
        ("other.ts", &with("// codegenie-ignore race: another rule")),
        ("a b#.ts", &with("'// codegenie-ignore missing_mediation: a string';")),
    ]);
    assert_eq!(
        column(&world.json(&["gate", "reason.ts"]).exits(0).json["suppressed"], "suppression"),
        ["the gateway checks it"]
    );
    world.text(&["gate", "bare.ts"]).exits(1).says("without a rule and a reason");
    let sarif = world.text(&["gate", ".", "--format", "sarif"]);
    let results = sarif.exits(1).json["runs"][0]["results"].as_array().unwrap();
    let place = &results[0]["locations"][0]["physicalLocation"];
    assert_eq!((&place["artifactLocation"]["uri"], &place["region"]["startLine"]), (&json!("a%20b%23.ts"), &json!(3)));
    let run = &sarif.says("is suppressed: the gateway checks it").json["runs"][0];
    assert_eq!((results.len(), &run["automationDetails"]["id"]), (3, &json!("codegenie/gate/")));
    assert!(results[0]["partialFingerprints"]["primaryLocationLineHash"].is_string());

    world.repo.write("broken.ts", "export const (");
    let unresolved = world.text(&["gate", "broken.ts", "--format", "sarif"]);
    let other = &unresolved.exits(7).says("was not checked in full").json["runs"][0];
    assert_eq!((&other["invocations"][0]["executionSuccessful"], &other["tool"]), (&json!(true), &run["tool"]));
}

#[test]
fn a_diff_is_judged_beside_its_unchanged_siblings() {
    let (guarded, open) = ROUTES.split_once('\n').unwrap();
    let world = project(&[("api/put.ts", guarded), ("api/old.ts", open), (".gitignore", "built.js")]);
    world.repo.commit();
    world.json(&["gate", "--diff", "HEAD"]).exits(0);
    world.repo.write("api/new.ts", open);
    world.repo.write("api/built.js", open);
    assert_eq!(findings(world.json(&["gate", "--diff", "main"]).exits(1)), ["api/new.ts missing_mediation oracle 0"]);
    world.json(&["gate", "--diff", "nowhere"]).fails("git.unknown_revision");
}

#[test]
fn a_diff_that_only_weakens_or_removes_a_guard_is_not_clean() {
    let routes = ROUTES.replace("=> db.note.delete", "=> own(req) && db.note.delete");
    let guard = "export const own = (req) => req.user.id === db.note.findById(req.params.id).ownerId;";
    let world =
        project(&[("api/a.ts", &format!("import {{ own }} from '../lib/own';\n{routes}")), ("lib/own.ts", guard)]);
    world.repo.commit();
    world.json(&["gate", "."]).exits(0);
    world.repo.write("lib/own.ts", "export const own = (req) => true;");
    assert_eq!(findings(world.json(&["gate", "--diff", "HEAD"]).exits(1)), ["api/a.ts missing_mediation oracle 0"]);
    world.repo.git(&["rm", "--force", "lib/own.ts"]);
    world.json(&["gate", "--diff", "HEAD"]).exits(7).says("which was removed");
}

#[test]
fn neither_a_name_nor_a_check_of_something_else_hides_a_fault() {
    let checking = |test: &str| {
        let body = "const it = db.note.findById(req.params.id); if (TEST) throw 1; return db.note.delete({ where: { id: it.id } })";
        format!(
            "{}\napp.delete('/a/:id', (req) => {{ {} }});",
            ROUTES.lines().next().unwrap(),
            body.replace("TEST", test)
        )
    };
    let texts = [
        ROUTES.replace("db.a", "db.form"),
        ROUTES.replace("'/a/:id'", "BASE + '/:id'"),
        checking("it.ownerId === req.user.id"),
        checking("it.theme !== req.user.theme"),
        checking("req.headers.origin !== process.env.ORIGIN"),
        checking("!req.user.permissions.includes('read')"),
    ];
    let world = project(&[("a.ts", &checking("it.ownerId !== req.user.id"))]);
    world.json(&["gate", "a.ts"]).exits(0);
    for text in texts {
        world.repo.write("a.ts", &text);
        assert_eq!(findings(&world.json(&["gate", "a.ts"])), ["a.ts missing_mediation oracle 0"], "{text}");
    }
}

#[test]
fn lines_are_counted_however_they_end() {
    for end in ["\n", "\r\n", "\r"] {
        let found = &project(&[("a.ts", &ROUTES.replace('\n', end))]).json(&["gate", "a.ts"]).json["findings"][0];
        assert_eq!((&found["line"], found["excerpt"].as_str()), (&json!(2), ROUTES.lines().nth(1)), "{end:?}");
    }
}

#[test]
fn no_source_overflows_or_hangs_it() {
    let doubling = (0..40)
        .map(|it| format!("const f{} = (a) => f{it}([...a, ...a]) + f{it}({{...a, a}});", it + 1))
        .collect::<Vec<_>>()
        .concat();
    let texts = [
        "(".repeat(500_000),
        format!("x = {}1{}", "(".repeat(1990), ")".repeat(1990)),
        format!("x = {}1", "!".repeat(100_000)),
        format!("x = a{}", ".b()".repeat(50_000)),
        format!("x = {}1", "a=>".repeat(50_000)),
        format!("{};", "if(a)b;else ".repeat(20_000)),
        format!("{doubling} const f0 = (a) => f40(a); app.post('/', (req) => f40([req.user.id]))"),
        "export * from './7'; import a from './7'; module.exports = require('./7'); app.use(app, a); app.get('/', a.b, () => a())".into(),
        "const o = {}; export const POST = (req) => { const p = { a: 1 }; p.a = p; return db.x.update({ where: p, data: o[o] }) }".into(),
    ];
    let world = project(&[]);
    for (number, text) in texts.iter().enumerate() {
        world.repo.write(&format!("{number}.ts"), text);
    }
    assert_eq!(
        world.json(&["gate", "."]).exits(7).says("brackets nest deeper").json["scope"].as_array().unwrap().len(),
        texts.len()
    );
}

#[test]
fn a_repair_must_bring_in_no_finding_and_an_incomplete_gate_needs_a_person() {
    let (world, file) = (World::renaming(), "src/use.js");
    let source = world.repo.read(file)
        + &format!(
            "function routes(app, db) {{\n{ROUTES}{}}}\n",
            ROUTES.replace("/a/", "/b/").replace("db.a", "db.b").replace("id } }", "id, userId: req.user.id } }")
        );
    world.repo.write(file, source);
    world.repo.commit();
    let (fix, done) = (Step::edit(file, "old", "renamed"), Step::say("Done."));
    let model = Model::scripted([
        fix.clone(),
        Step::edit(file, ", userId: req.user.id }", " /* gone */ }"),
        done.clone(),
        Step::edit(file, " /* gone */ }", ", userId: req.user.id }"),
        done,
        fix,
        Step::edit(file, "function routes", "const later = () => require('./absent').claim;\nfunction routes"),
    ]);
    world.employ(&model);
    let ran = world.fix(&["--repair", "--approval", "yolo"]);
    assert_eq!(
        (&ran.exits(0).json["repairs"][0]["attempts"], &ran.json["signals"][5]["kind"]),
        (&json!(2), &json!("security_gate"))
    );
    assert!(model.take_prompts()[3].contains("bring in a finding (missing_mediation) at src/use.js:7"));
    let waiting = world.fix(&["--repair", "--approval", "yolo"]);
    assert_eq!(waiting.stops(7, "needs_approval").risk(), "HIGH model_edit incomplete_gate");
    world.runs("approve", &waiting, &[]).branch();
}
