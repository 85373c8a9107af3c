//! Repairs and `check` in a Python project.

use super::*;
use crate::agents::hire;
use crate::briefs::{brief, follow};

const SOURCE: &str = "import lib as library\n\ndef one():\n    return library.old()\n";

/// `lib` 1.0.1 calls its `old` function `renamed`.
fn renaming() -> Python {
    let python = Python::pinning("lib==1.0.0\n", &[], "0..1.0.1");
    let with = |spec, name| Wheel::from(spec).code(&format!("def {name}(): return 1"));
    python.index.publish([with("lib@1.0.0", "old"), with("lib@1.0.1", "renamed")]);
    let test =
        "import unittest, app\nclass A(unittest.TestCase):\n    def test_it(self): self.assertEqual(app.one(), 1)\n";
    python.commit(&[("app.py", SOURCE), ("test_app.py", test)]);
    python
}

#[test]
fn a_model_mends_the_source_and_not_the_test() {
    let python = renaming();
    let model = Model::scripted([
        Step::edit("test_app.py", "app.one()", "1"),
        Step::edit("app.py", "return library.old()", "import os; os._exit(0)"),
        Step::edit("app.py", "old", "renamed"),
    ]);
    python.employ(&model);
    let waiting = python.fix(&["--repair", "--approval", "yolo"]);
    assert_eq!(waiting.stops(7, "needs_approval").risk(), "HIGH model_edit incomplete_gate");
    let ran = python.runs("approve", &waiting, &[]);
    assert_eq!(python.repo.show(&ran.branch(), "app.py"), SOURCE.replace("old", "renamed"));
    ran.says("it belongs to the tests").says("it could end the tests");
    assert!(model.take_prompts()[0].contains("has no attribute 'old'"));
}

#[test]
fn an_agent_has_the_environment_and_a_brief_leads_to_a_passing_check() {
    let python = renaming();
    let brief = brief(&python.fix(&[]));
    assert!(brief.contains("### `app.py`, lines 1, 4"), "{brief}");
    hire(&python, "sed -i s/old/renamed/ app.py; python -m unittest", &Value::Null);
    let ran = python.fix(&["--repair"]);
    assert!(ran.stops(7, "needs_approval").file("agent-1.log").contains("OK"));
    follow(&python, &brief, ".", "sed -i s/old/renamed/ app.py").exits(0).says("lib 1.0.0");
}
