//! Scanning pnpm and Yarn projects. Each sample in `fixtures/lockfiles` is one project, as that manager locked it.

use std::path::Path;

use crate::world::*;

const SAMPLES: [(&str, &str); 6] = [
    ("pnpm-8", "pnpm-lock.yaml"),
    ("pnpm-10", "pnpm-lock.yaml"),
    ("pnpm-12", "pnpm-lock.yaml"),
    ("yarn-1", "yarn.lock"),
    ("yarn-3", "yarn.lock"),
    ("yarn-4", "yarn.lock"),
];

fn add(world: &World, sample: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../fixtures/lockfiles").join(sample).join(".");
    assert!(world.command("cp").arg("-R").arg(folder).arg(".").status().unwrap().success());
}

fn project(sample: &str) -> World {
    let world = World::new();
    add(&world, sample);
    for (number, package) in
        (1..).zip(["is-number", "left-pad", "local", "minimist", "ms", "resolve", "use-sync-external-store"])
    {
        world.advise(&advisory(number, package, "0.."));
    }
    world
}

/// Each finding as its path, with `(dev)` if it is that.
fn paths(ran: &Ran) -> Vec<String> {
    let line = |it: &Value| {
        let paths = it["paths"]
            .as_array()
            .unwrap()
            .iter()
            .map(|path| serde_json::from_value::<Vec<String>>(path.clone()).unwrap().join(" > "));
        paths.collect::<Vec<_>>().join(", ") + if it["dev"] == true { " (dev)" } else { "" }
    };
    ran.exits(1).json["findings"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn every_format_gives_the_same_findings_however_it_was_saved() {
    for (sample, lockfile) in SAMPLES {
        let world = project(sample);
        let mut expected = vec![
            "is-odd@3.0.1 > is-number@7.0.0",
            "minimist@0.0.8 (dev)",
            "ms@0.7.0",
            "lib > debug@2.6.8 > ms@2.0.0",
            "resolve@1.1.7 (dev)",
            "use-sync-external-store@1.2.0",
        ];
        if sample == "pnpm-12" {
            expected.insert(1, "left-pad@1.3.0 (dev)");
        }
        let (ran, text) = (world.json(&["scan"]), world.repo.read(lockfile));
        assert_eq!(paths(&ran), expected, "{sample}");
        assert_eq!(column(&ran.json["not_assessed"], "package"), ["local"], "{sample}");
        for finding in ran.json["findings"].as_array().unwrap() {
            let line = text.lines().nth(usize::try_from(finding["lines"][0].as_u64().unwrap()).unwrap() - 1).unwrap();
            assert!(line.contains(&format!("{}@", finding["package"].as_str().unwrap())), "{sample}: {line}");
        }
        world.repo.write(lockfile, format!("\u{feff}{}", text.replace('\n', "\r\n")));
        assert_eq!(world.json(&["scan"]).json, ran.json, "{sample}");
    }
}

#[test]
fn what_cannot_be_read_or_is_not_locked_never_looks_clean() {
    for (sample, lockfile) in SAMPLES {
        let world = project(sample);
        world.repo.edit_json(MANIFEST, |manifest| manifest["dependencies"]["react"] = "^19.0.0".into());
        world.json(&["scan"]).says("is out of step: package.json requires react ^19.0.0");

        let text = world.repo.read(lockfile);
        for (broken, id) in
            [(format!("<<<<<<< HEAD\n{text}"), "lockfile.conflict_markers"), (text + "\n  \"cut", "lockfile.malformed")]
        {
            world.repo.write(lockfile, broken);
            world.json(&["scan"]).fails(id);
        }
    }
    let world = project("pnpm-8");
    for (text, id) in [
        ("lockfileVersion: 5.4\ndependencies:\n  ms: 0.7.0\n".to_owned(), "lockfile.unsupported_version"),
        (String::new(), "lockfile.malformed"),
        (format!("lockfileVersion: '9.0'\nsettings: {}", "[".repeat(200_000)), "lockfile.malformed"),
    ] {
        world.repo.write("pnpm-lock.yaml", text);
        world.json(&["scan"]).fails(id);
    }
}

#[test]
fn two_lockfiles_need_a_declaration_or_a_flag() {
    let world = World::simple();
    world.repo.write("yarn.lock", "lib@^1.0.0:\n  version \"1.0.1\"\n");
    world.repo.commit();
    for ran in [world.json(&["scan"]), world.fix(&[])] {
        ran.fails("lockfile.ambiguous").says("package-lock.json and yarn.lock").says("--manager npm or --manager yarn");
    }
    world.json(&["scan", "--manager", "yarn"]).exits(0);
    world.fix(&["--manager", "npm"]).exits(0);
    world.json(&["scan", "--manager", "pnpm"]).fails("lockfile.missing").says("pnpm install");

    world.repo.edit_json(MANIFEST, |manifest| manifest["packageManager"] = "yarn@1.22.22".into());
    world.repo.commit();
    assert_eq!(world.json(&["scan"]).exits(0).json["lockfile"], "yarn.lock");
    world.fix(&[]).stops(7, "no_concrete_match").says("cannot fix yarn projects");
}
