//! A package is looked up only where the project gets it from, and a program only where the user says.

use crate::managers::rig::*;
use crate::world::*;

/// The project's private `corp-auth` pins a vulnerable `leaf`. The user's default registry has a stranger's.
fn with_a_namesake() -> (World, Registry) {
    let (world, private) = (World::new(), Registry::start());
    private.publish(["corp-auth@1.0.0 leaf@1.0.0", "leaf@1.0.0"]);
    world.set("npm_config_registry", &private.url());
    world.lock(&app("corp-auth@^1.0.0"));
    world.set("npm_config_registry", &world.registry.url());
    private.publish(["leaf@1.0.1"]);
    world.registry.publish([Package::from("corp-auth@1.0.1").with("description", "a stranger's"), "leaf@1.0.1".into()]);
    world.advise(&advisory(1, "leaf", "0..1.0.1"));
    private.server.take_requests();
    (world, private)
}

#[test]
fn a_registry_that_the_user_does_not_know_stops_the_run_before_any_request() {
    let (world, private) = with_a_namesake();
    world.repo.write(".npmrc", format!("registry={}\n", private.url()));
    world.repo.commit();
    let ran = world.fix(&[]);
    ran.fails("registry.unknown_host").says(&format!("127.0.0.1:{}", private.server.port));
    assert!(world.registry.server.take_requests().is_empty() && private.server.take_requests().is_empty());

    private.require_token("t0ken");
    Repo::at(world.path("home")).write(".npmrc", format!("{}:_authToken=t0ken\n", &private.url()["http:".len()..]));
    let branch = world.runs("resume", &ran, &[]).branch();
    assert_eq!(world.locked(&branch), ["corp-auth@1.0.0", "leaf@1.0.1"]);
    assert!(world.registry.server.take_requests().is_empty());
}

#[test]
fn a_namesake_is_not_taken_where_only_the_lockfile_names_the_private_registry() {
    let (world, _private) = with_a_namesake();
    assert_eq!(world.fix(&[]).json["branch"], Value::Null);
    let requests = world.registry.server.take_requests();
    assert!(requests.iter().all(|it| !it.path.ends_with("corp-auth-1.0.1.tgz")), "{requests:?}");
}

with!(Pnpm12 Yarn4: the_repository_cannot_redirect_the_download_of_its_manager);
fn the_repository_cannot_redirect_the_download_of_its_manager(project: &Project) {
    project.around(&app("lib@^1.0.0"));
    project.put_on_path(Yarn1);
    let elsewhere = format!("{}/elsewhere/", project.registry.server.url());
    if project.manager == Yarn4 {
        project.append(".yarnrc.yml", &format!("npmScopes:\n  yarnpkg:\n    npmRegistryServer: {elsewhere}\n"));
    } else {
        project.repo.write(".npmrc", format!("@pnpm:registry={elsewhere}\n"));
        project.repo.edit_json(MANIFEST, |manifest| manifest["packageManager"] = "pnpm@12.0.0".into());
        let platforms = ["linux-x64", "linux-arm64", "darwin-x64", "darwin-arm64"];
        let platforms: Value = platforms.iter().map(|it| (format!("@pnpm/exe.{it}"), "12.0.0")).collect();
        project.registry.publish([Package::from("pnpm@12.0.0").with("optionalDependencies", platforms)]);
    }
    project.repo.commit();
    project.registry.server.take_requests();
    project.fix(&[]).exits(4);
    let paths: Vec<_> = project.registry.server.take_requests().into_iter().map(|it| it.path).collect();
    assert!(paths.iter().any(|it| it.contains('@')) && !paths.iter().any(|it| it.contains("elsewhere")), "{paths:?}");
}
