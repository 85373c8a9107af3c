//! Where tarballs are, and what the metadata leaves out.

use codegenie_testkit::{Fault, Habits};

use super::{got_a_login, place};
use crate::managers::rig::*;
use crate::world::*;

/// The fix of `@org/ui` brings a new package in.
fn publish_in(registries: &[&Registry], project: &Project) {
    let publish = |spec: &str| registries.iter().for_each(|it| it.publish([spec]));
    publish("@org/ui@1.0.0");
    project.lock(&app("@org/ui@^1.0.0"));
    publish("@org/ui@1.0.1 @org/new@^1.0.0");
    publish("@org/new@1.0.0");
    project.advise(&advisory(1, "@org/ui", "0..1.0.1"));
}

with!(Npm10 Pnpm10 Yarn1 Yarn4: a_path_is_not_guessed);
fn a_path_is_not_guessed(project: &Project) {
    project.registry.behave(Habits { hashed_paths: true, ..Habits::default() });
    publish_in(&[&project.registry], project);
    let branch = project.fix(&[]).branch();
    assert!(project.registry.server.take_requests().iter().all(|request| !request.path.contains("/-/")));
    project.assert_manager_agrees(&branch, &format!("{} run test", project.manager.command()));
}

with!(Npm10 Pnpm10 Yarn1 Yarn4: another_host_gets_no_token);
fn another_host_gets_no_token(project: &Project) {
    let files = Registry::start();
    project.ports.borrow_mut().push(files.server.port);
    files.behave(Habits { hashed_paths: true, ..Habits::default() });
    project.registry.behave(Habits { hashed_paths: true, files_at: Some(files.url()), ..Habits::default() });
    publish_in(&[&project.registry, &files], project);
    project.at_home(".npmrc", &format!("{}:_authToken=t0ken\n", place(&project.registry)));
    files.server.take_requests();

    let branch = project.fix(&[]).branch();
    assert!(got_a_login(&project.registry) && !got_a_login(&files));
    project.assert_manager_agrees(&branch, &format!("{} run test", project.manager.command()));
}

#[test]
fn nor_does_one_that_a_redirect_leads_to_however_often_it_redirects_itself() {
    let (world, files) = (World::simple(), Registry::start());
    world.at_home(".npmrc", &format!("{}:_authToken=t0ken\n", place(&world.registry)));
    files.publish(["lib@1.0.1"]);
    world.registry.spoil("lib/-/lib-1.0.1.tgz", Fault::Redirects(format!("{}first", files.url())));
    files.spoil("first", Fault::Redirects("lib/-/lib-1.0.1.tgz".into()));
    world.fix(&[]).exits(0);
    let requests = files.server.take_requests();
    assert!(requests.len() >= 2 && requests.iter().all(|it| !it.headers.contains_key("authorization")));
}

#[test]
fn a_registry_that_lists_an_address_out_of_reach_is_asked_itself() {
    let world = World::simple();
    world.registry.behave(Habits { files_at: Some("http://127.0.0.1:9/".into()), ..Habits::default() });
    assert_eq!(world.fix(&[]).fixed(), ["lib 1.0.0 1.0.1 lockfile"]);
}

#[test]
fn a_mirror_that_lists_the_public_registrys_addresses_serves_them_itself() {
    let (world, proxy) = (World::simple(), Registry::start());
    let built_in = world.command("npm").env_remove("npm_config_registry").args(["config", "get", "registry"]).output();
    let public = String::from_utf8(built_in.unwrap().stdout).unwrap().trim().to_owned();
    world.registry.behave(Habits { files_at: Some(public), ..Habits::default() });
    // Should it ever be asked, the request goes no further than this proxy.
    world.set("https_proxy", &proxy.server.url());
    world.fix(&[]).exits(0);
    assert!(proxy.server.take_requests().is_empty());
}

with!(Pnpm10 Pnpm12 Yarn4: a_package_from_jsr_is_fixed);
fn a_package_from_jsr_is_fixed(project: &Project) {
    let url = project.registry.url();
    project.at_home(".npmrc", &format!("@jsr:registry={url}\n"));
    project.at_home(".yarnrc.yml", &format!("npmScopes:\n  jsr:\n    npmRegistryServer: {url}\n"));
    project.registry.behave(Habits { hashed_paths: true, ..Habits::default() });
    project.registry.publish(["@jsr/std__path@1.0.0", "@jsr/std__fs@1.0.0 lib@^1.0.0", "@jsr/std__io@1.0.0"]);
    project.around(&app("@std/path@jsr:~1.0.0 @std/fs@jsr:^1.0.0 @std/io@jsr:^1.0.0"));
    project.registry.publish(["@jsr/std__path@1.1.0", "@jsr/std__io@1.0.1"]);
    project.advise(&advisory(3, "@jsr/std__io", "0..1.0.1"));
    project.advise(&advisory(2, "@jsr/std__path", "0..1.1.0"));

    let ran = project.json(&["remediate"]);
    assert_eq!(column(&ran.json["fixed"], "to"), ["1.0.1", "1.1.0", "1.0.1"]);
    let branch = ran.branch();
    assert_eq!(project.json_at(&branch, MANIFEST)["dependencies"]["@std/path"], "jsr:~1.1.0");
    project.assert_manager_agrees(&branch, &format!("{} run test", project.manager.command()));
}

with!(Npm12 Pnpm11 Yarn1 Yarn4: without_dates_the_age_comes_from_the_file_or_the_advisory);
fn without_dates_the_age_comes_from_the_file_or_the_advisory(project: &Project) {
    project.around(&app("lib@^1.0.0"));
    project.registry.publish(["lib@1.0.2".into(), Package::from("lib@1.0.3").hours_old(2)]);
    project.registry.behave(Habits { no_time: true, dated_files: true, ..Habits::default() });
    let ran = project.fix(&[]);
    assert_eq!(ran.says("their age was taken from").fixed(), ["lib 1.0.0 1.0.2 lockfile"]);
    project.runs("replay", &ran, &[]).exits(0);

    project.registry.behave(Habits { no_time: true, ..Habits::default() });
    assert_eq!(column(&project.fix(&["--dry-run"]).exits(0).json["would_fix"], "to"), ["1.0.1"]);
}

#[test]
fn a_blocked_file_does_not_say_that_the_others_have_no_date() {
    let world = World::scenario(&app("lib@^1.0.0"), &["lib@1.0.0"], &["lib@1.0.2", "lib@1.0.3"], "0..1.0.1");
    world.registry.behave(Habits { no_time: true, dated_files: true, ..Habits::default() });
    world.registry.spoil("lib/-/lib-1.0.3.tgz", Fault::Replies(403, Vec::new()));
    assert_eq!(world.fix(&[]).says("lib@1.0.3 is blocked").fixed(), ["lib 1.0.0 1.0.2 lockfile"]);
}

#[test]
fn with_no_date_at_all_the_flag_is_named_once() {
    let world = World::scenario(
        &app("lib@^1.0.0 two@^1.0.0"),
        &["lib@1.0.0", "two@1.0.0"],
        &["lib@1.0.2", "two@1.0.2"],
        "0..1.0.1",
    );
    world.advise(&advisory(2, "two", "0..1.0.1"));
    world.registry.behave(Habits { no_time: true, ..Habits::default() });
    let ran = world.text(&["remediate"]);
    ran.exits(3).says("nothing says when lib@1.0.2 was published");
    assert_eq!((ran.stdout + &ran.stderr).matches("--min-release-age 0").count(), 1);
    assert_eq!(world.json(&["remediate", "--min-release-age", "0"]).fixed().len(), 2);
}

#[test]
fn a_first_run_downloads_what_is_locked_while_it_waits_for_metadata() {
    let others: Vec<_> = (0..100).map(|number| format!("p{number}@1.0.0")).collect();
    let old: Vec<_> = others.iter().map(String::as_str).chain(["lib@1.0.0"]).collect();
    let world = World::scenario(&app(&old.join(" ")), &old, &["lib@1.0.1"], "0..1.0.1");
    world.registry.spoil("lib", Fault::Stalls);
    world.registry.server.take_requests();
    let mut run = world.codegenie(&["remediate"]).stderr(std::process::Stdio::null()).spawn().unwrap();
    let mut tarballs = 0;
    wait_for(|| {
        tarballs += world.registry.server.take_requests().iter().filter(|it| it.path.contains("/-/")).count();
        tarballs == others.len()
    });
    run.kill().and_then(|()| run.wait()).unwrap();
}
