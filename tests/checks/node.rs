//! A project's own Node and npm.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::sync::{Arc, Mutex};

use codegenie_testkit::Server;

use super::*;

/// Its test passes on Node 16 alone.
fn on_node_16() -> World {
    let world = with_scripts(json!({"test": "node --version | grep ^v16 && node ."}));
    world.commit(&[(".nvmrc", "lts/gallium\r\n")]);
    world
}

fn link(target: &Path, at: &Path) {
    std::fs::create_dir_all(at.parent().unwrap()).unwrap();
    symlink(target, at).unwrap();
}

#[test]
fn a_version_managers_copies_are_used_and_its_shim_is_seen_through() {
    let world = on_node_16();
    link(&installed("node-16"), &world.path("home/.nvm/versions/node/v16"));
    link(&installed("node-22"), &world.path("home/.asdf/installs/nodejs/22"));
    let shim = world.path("home/.asdf/shims/node");
    std::fs::create_dir_all(shim.parent().unwrap()).unwrap();
    std::fs::write(&shim, "#!/bin/sh\nexec asdf exec node \"$@\"\n").unwrap();
    std::fs::set_permissions(&shim, PermissionsExt::from_mode(0o755)).unwrap();
    world.put_first_on_path(shim.parent().unwrap());
    world.fix(&[]).exits(0).says("ran: .nvmrc asks for 16");

    world.commit(&[("codegenie.yaml", "node: 22\ntest_command: node --version | grep ^v22 && node .")]);
    assert_eq!(world.fix(&[]).exits(0).json["check_plan"]["node"], "22");
}

#[test]
fn a_project_that_names_no_last_node_gets_the_last_that_its_packages_work_on() {
    let scripts = json!({"build": "node --version | grep ^v16", "test": "node ."});
    let project = app("lib@^1.0.0 webpack@^4.0.0").with("optionalDependencies", json!({"nan": "^2.0.0"}));
    let locked = ["lib@1.0.0", "webpack@4.41.2", "nan@2.10.0"];
    let project = project.with("scripts", scripts);
    let world = World::scenario(&project, &locked, &["lib@1.0.1"], "0..1.0.1");
    link(&installed("node-16"), &world.path("home/.nvm/versions/node/v16"));
    let ran = world.fix(&[]);
    ran.exits(0).says("ran: the lockfile's webpack@4.41.2 asks for 16");
    assert_eq!(ran.json["confidence"], "high");

    for (test, planned) in [("webpack && node .", json!("16")), ("node build/webpack.js", Value::Null)] {
        world.lock(&project.clone().with("scripts", json!({"test": test})));
        assert_eq!(world.fix(&["--dry-run"]).json["check_plan"]["node"], planned);
    }
    for (asked, planned) in [(">=8", "16"), (">=18", ">=18"), ("16 || 20", "16 || 20")] {
        world.lock(&project.clone().with("engines", json!({"node": asked})));
        assert_eq!(world.fix(&["--dry-run"]).json["check_plan"]["node"], planned);
    }
}

#[test]
fn offline_the_machines_own_runs_and_the_report_says_so() {
    let world = World::simple();
    world.commit(&[(".tool-versions", "nodejs 14.21.3")]);
    world.fix(&[]).exits(0).says("asks for 14.21.3, which is not installed, and the mirror at 127.0.0.1");
}

#[test]
fn a_download_must_have_its_checksum_and_is_then_kept() {
    let world = on_node_16();
    let name =
        format!("node-v16.99.0-linux-{}", std::env::consts::ARCH.replace("x86_64", "x64").replace("aarch64", "arm64"));
    link(&installed("node-16"), &world.path(&name));
    let pack = format!(
        "tar -c --exclude='*.a' --exclude=man --exclude=docs {name}/bin {name}/lib {name}/include/node/node_version.h \
         | gzip -1 >{name}.tar.gz && sha256sum {name}.tar.gz"
    );
    let sums = world.command("sh").args(["-c", &pack]).current_dir(world.path("")).output().unwrap().stdout;
    let tarball = Arc::new(Mutex::new(b"not what was published".to_vec()));
    let served = tarball.clone();
    let mirror = Server::start(move |request| match request.path.as_str() {
        "/node/index.json" => {
            (200, br#"[{"version": "v17.0.0"}, {"version": "v16.99.0"}, {"version": "v16.1.0"}]"#.into())
        }
        "/node/v16.99.0/SHASUMS256.txt" => (200, sums.clone()),
        _ => (200, served.lock().unwrap().clone()),
    });
    world.set("CODEGENIE_NODE_MIRROR", "");
    world.configure(&format!("node_mirror: {}/node", mirror.url()));
    world.fix(&[]).fails("node.integrity");

    *tarball.lock().unwrap() = std::fs::read(world.path(&format!("{name}.tar.gz"))).unwrap();
    world.fix(&[]).exits(0);
    mirror.take_requests();
    world.fix(&[]).exits(0);
    assert_eq!(mirror.take_requests().len(), 0);
}

/// The machine's npm is a real one behind a script that rejects every lockfile, as a later release may.
#[test]
fn where_the_machines_npm_rejects_the_unchanged_lockfile_the_one_of_its_node_installs() {
    let world = World::simple();
    let real = installed("node-22/lib/node_modules/npm/bin/npm-cli.js");
    let script = format!(
        "#!/usr/bin/env node\n\
         if (process.argv[2] !== 'ci') require({real:?});\n\
         else {{ console.error('npm error when your package.json and package-lock.json are in sync'); process.exit(1) }}"
    );
    let cli = world.path("npm/bin/npm-cli.js");
    std::fs::create_dir_all(world.path("npm/bin")).unwrap();
    std::fs::write(world.path("npm/package.json"), r#"{"version": "99.0.0"}"#).unwrap();
    std::fs::write(&cli, script).unwrap();
    std::fs::set_permissions(&cli, PermissionsExt::from_mode(0o755)).unwrap();
    link(&cli, &world.path("bin/npm"));
    world.put_first_on_path(&installed("node-22/bin"));
    world.put_first_on_path(&world.path("bin"));
    world.json(&["remediate"]).exits(0).says("installed the project, since npm 99.0.0 rejects its unchanged lockfile");
}
