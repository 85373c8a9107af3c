//! What the gate's oracle makes of each framework and idiom. A line that ends in `//! RULE` must be flagged, and no other.

mod customs;
mod frameworks;
mod guards;
mod rules;

use crate::world::*;

const MARK: &str = "//! ";

/// Two routes on notes, of which the second has this body.
fn beside_a_guarded_route(body: &str) -> String {
    format!(
        "app.put('/notes/:id', (req, res) => db.note.update({{ where: {{ id: req.params.id, ownerId: req.user.id }} }}));
        app.delete('/notes/:id', async (req, res) => {{\n{body}\n}});"
    )
}

#[track_caller]
fn review(files: &[(&str, &str)]) -> Ran {
    let (world, mut expected) = (World::new(), Vec::new());
    for (path, text) in files {
        world.repo.write(path, text);
        let marked = (1..).zip(text.lines()).filter_map(|(line, text)| Some((line, text.split_once(MARK)?.1)));
        expected.extend(marked.map(|(line, rule)| format!("{path}:{line} {rule}")));
    }
    let ran = world.json(&["gate", "."]);
    let describe = |it: &Value| format!("{}:{} {}", it["path"], it["line"], it["rule"]).replace('"', "");
    let mut found: Vec<_> = ran.json["findings"].as_array().unwrap().iter().map(describe).collect();
    found.sort();
    expected.sort();
    assert_eq!(found, expected, "{files:#?}\n{:#}", ran.json);
    ran
}

#[track_caller]
fn review_one(text: &str) -> Ran {
    review(&[("a.ts", text)])
}
