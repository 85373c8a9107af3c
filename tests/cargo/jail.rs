//! What a Rust project and its crates can reach, and where crates come from.

use std::process::{Child, Stdio};

use super::*;

#[test]
fn a_build_script_gets_neither_the_network_nor_the_home_folder() {
    let rust = Rust::simple();
    rust.at_home("secret", "it is secret");
    rust.set("MY_TOKEN", "it is secret");
    let (port, secret) = (rust.crates.server.port, rust.path("home/secret"));
    let script = format!(
        r#"fn main() {{
            assert!(std::net::TcpStream::connect(("127.0.0.1", {port})).is_err());
            assert!(std::fs::read({secret:?}).is_err());
            assert_eq!(std::fs::read_dir(std::env::var("HOME").unwrap()).unwrap().count(), 0);
            assert!(std::env::vars().all(|(name, value)| !value.contains("secret") && !name.contains("proxy")));
            assert!(std::fs::write("src/lib.rs", "").is_err());
        }}"#
    );
    rust.crates.publish([Crate::from("lib@1.0.1").file("build.rs", &script)]);
    assert_eq!(rust.fix(&[]).exits(0).json["confidence"], "high");
}

#[test]
fn the_repositorys_programs_run_only_beside_no_registry() {
    use std::os::unix::fs::PermissionsExt;

    let rust = Rust::simple();
    let wrapper = "#!/bin/sh\n[ -z \"$http_proxy\" ] && WRAPPED=yes exec \"$@\"";
    for (file, text) in
        [("wrapper", wrapper), ("own/bin/cargo", "#!/bin/sh\nexit 9"), ("own/bin/rustc", "#!/bin/sh\nexit 9")]
    {
        rust.repo.write(file, text);
        std::fs::set_permissions(rust.repo.path().join(file), PermissionsExt::from_mode(0o755)).unwrap();
    }
    rust.repo.write(".cargo/config.toml", "[build]\nrustc-wrapper = './wrapper'\n[alias]\nupdate = 'version'");
    rust.repo.write("rust-toolchain.toml", "[toolchain]\npath = './own'");
    rust.repo.write("src/lib.rs", "#[test] fn runs() { assert_eq!(env!(\"WRAPPED\"), \"yes\") }");
    rust.repo.commit();
    assert_eq!(rust.fix(&[]).exits(0).json["confidence"], "high");
}

#[test]
fn the_repositorys_mirror_needs_the_users_word_and_then_gets_every_name() {
    let (rust, theirs) = (Rust::simple(), CrateRegistry::start());
    theirs.publish(["lib@1.0.0", "lib@1.0.2"]);
    let mirror =
        format!("[source.crates-io]\nreplace-with = 'theirs'\n[source.theirs]\nregistry = '{}'", theirs.index());
    rust.repo.write(".cargo/config.toml", mirror);
    rust.repo.commit();
    rust.crates.server.take_requests();
    rust.fix(&[]).fails("registry.unknown_host");
    let branch = rust.fix(&["--allow-registry", &format!("127.0.0.1:{}", theirs.server.port)]).branch();
    assert_eq!((&*rust.crates_at(&branch), rust.crates.server.take_requests().len()), ("lib@1.0.2", 0));
}

#[test]
fn a_repository_gets_at_neither_a_token_nor_an_address_of_the_users() {
    let rust = Rust::simple();
    rust.configure_cargo(
        "[registries.corp]\ntoken = 'a-secret'\n[registries.other]\nindex = 'sparse+http://127.0.0.1:9/a-secret/'",
    );
    rust.repo.write(".cargo/config.toml", format!("[registries.corp]\nindex = '{}'", rust.crates.index()));
    rust.repo.commit();
    rust.fix(&["--test-command", "grep -q other $CARGO_HOME/config.toml && ! grep -r a-secret $CARGO_HOME"]).exits(0);
    assert!(rust.crates.server.take_requests().iter().all(|it| !it.headers.contains_key("authorization")));
}

#[test]
fn a_private_registry_gets_its_token_and_keeps_its_names() {
    let (rust, private) = (Rust::new(), CrateRegistry::start());
    private.demand("the-token");
    private.publish(["lib@1.0.0"]);
    rust.repo.write(".cargo/config.toml", format!("[registries.my-corp]\nindex = '{}'", private.index()));
    rust.at_home(".cargo/credentials.toml", "[registries.my-corp]\ntoken = 'the-token'");
    rust.configure_cargo("[registry]\nglobal-credential-providers = ['cargo:token']");
    rust.app("lib = { version = '1', registry = 'my-corp' }");
    private.publish([Crate::from("lib@1.0.1 inner@^1").first_dependency_from(&private.index()), "inner@1.0.0".into()]);
    rust.crates.publish(["inner@1.9.0"]);
    rust.advise(&crate_advisory(1, "lib", "0..1.0.1"));
    private.server.take_requests();

    let host = format!("127.0.0.1:{}", private.server.port);
    rust.fix(&[]).fails("registry.unknown_host").says(&format!("--allow-registry {host}"));
    assert_eq!(private.server.take_requests().len(), 0);
    let ran = rust.fix(&["--allow-registry", &host]);
    assert_eq!(rust.crates_at(&ran.branch()), "inner@1.0.0 lib@1.0.1");
    assert!(
        rust.crates
            .server
            .take_requests()
            .iter()
            .all(|it| it.path == "/config.json" && !it.headers.contains_key("authorization"))
    );
    let found = rust.command("grep").args(["-r", "the-token", ".", "../codegenie"]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&found.stdout), "");
    rust.text(&["doctor", "--allow-registry", &host]).says("with a token from").says("credentials.toml: it answers");
}

/// `git daemon`, for as long as it lives.
struct GitServer(Child);

impl Drop for GitServer {
    fn drop(&mut self) {
        _ = (self.0.kill(), self.0.wait());
    }
}

#[test]
fn a_git_dependency_needs_its_host_and_stays_at_its_commit() {
    let rust = Rust::new();
    let upstream = Repo::init(rust.path("git/tool"));
    Crate::from("tool@1.0.0 lib@1").contents().for_each(|(file, text)| upstream.write(&file, text));
    upstream.commit();
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let daemon = Path::new(upstream.git(&["--exec-path"]).trim()).join("git-daemon");
    let mut daemon = rust.command(daemon.to_str().unwrap());
    daemon.args(["--export-all", "--listen=127.0.0.1", &format!("--port={port}"), "--base-path=../git"]);
    let _server = GitServer(daemon.stderr(Stdio::null()).spawn().unwrap());
    wait_for(|| std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());

    rust.crates.publish(["lib@1.0.0"]);
    rust.app(&format!("tool = {{ git = 'git://localhost:{port}/tool' }}"));
    upstream.commit();
    rust.crates.publish(["lib@1.0.1"]);
    rust.advise(&crate_advisory(1, "lib", "0..1.0.1"));
    rust.fix(&[]).stops(7, "baseline_failing");
    let ran = rust.fix(&["--allow-host", &format!("localhost:{port}")]);
    assert_eq!(
        (rust.diff(&ran.branch()).len(), column(&ran.json["not_assessed"], "package")),
        (4, vec!["tool".into()])
    );
}

#[test]
fn the_target_folder_has_a_limit_and_is_gone_afterwards() {
    let rust = Rust::simple();
    let fill = "head -c 40000000 /dev/zero >target/full; sleep 60";
    let ran = rust.fix(&["--disk-limit", "32", "--test-command", fill]);
    assert_eq!(ran.stops(7, "baseline_failing").json["baseline"]["reason"], "disk_quota_exceeded");
    let left = rust.command("find").args(["../codegenie", "-name", "full"]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&left.stdout), "");
}

#[test]
fn rustup_is_seen_through_and_the_projects_toolchain_is_used_if_it_is_installed() {
    let rust = Rust::simple();
    let real = Path::new(env!("CARGO")).ancestors().nth(2).unwrap();
    let link = |target: &Path, at: &str| {
        std::fs::create_dir_all(rust.path(at).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(target, rust.path(at)).unwrap();
    };
    link(real, &format!("home/.rustup/toolchains/stable-{}-any", std::env::consts::ARCH));
    std::fs::create_dir(rust.path("proxies")).unwrap();
    std::fs::copy("/bin/false", rust.path("proxies/rustup")).unwrap();
    link(Path::new("rustup"), "proxies/cargo");
    rust.put_first_on_path(&rust.path("proxies"));
    rust.at_home(".rustup/settings.toml", "default_toolchain = 'stable'");
    rust.repo.write("rust-toolchain", "beta\r\n");
    rust.repo.commit();
    rust.fix(&[]).exits(0).says("ran: rust-toolchain asks for beta, which rustup has not installed");

    link(real, &format!("home/.rustup/toolchains/beta-{}-any", std::env::consts::ARCH));
    assert!(!rust.fix(&[]).exits(0).stdout.contains("asks for beta"));
}
