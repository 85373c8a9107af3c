//! The rules of the architecture. `docs/architecture.md` gives the reasons.

mod banned_calls;
mod circles;
mod dependencies;

use std::path::Path;

use anyhow::{Result, bail};
use cargo_metadata::{CargoOpt, MetadataCommand};

pub(crate) fn run() -> Result<()> {
    let violations = violations(crate::shell::root())?;
    if !violations.is_empty() {
        bail!("the fence is broken:\n  {}", violations.join("\n  "));
    }
    println!("The fence holds.");
    Ok(())
}

fn violations(root: &Path) -> Result<Vec<String>> {
    let metadata = MetadataCommand::new().current_dir(root).features(CargoOpt::AllFeatures).exec()?;
    let mut violations = dependencies::check(&metadata);
    for package in metadata.workspace_packages() {
        for target in package.targets.iter().filter(|target| target.is_lib() || target.is_bin()) {
            violations.extend(circles::check(root, target.src_path.as_ref())?);
        }
    }
    violations.extend(banned_calls::check(root)?);
    Ok(violations)
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use super::*;

    /// The violations in a workspace with this project's clippy configuration and these crates, each a folder, the
    /// folders that it depends on, and a `src/lib.rs`. Folders in `vendor` stand for third-party crates.
    fn violations_in(crates: &[(&str, &[&str], &str)]) -> String {
        let root = tempfile::tempdir().unwrap();
        let write = |path: &str, text: &str| {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        };
        for file in ["clippy.toml", "crates/domain/clippy.toml", "crates/adapters/clippy.toml", "rust-toolchain.toml"] {
            write(file, &std::fs::read_to_string(crate::shell::root().join(file)).unwrap());
        }
        let name = |folder: &str| folder.rsplit('/').next().unwrap().to_owned();
        for (folder, dependencies, source) in crates {
            let mut manifest = format!("[package]\nname = {:?}\nedition = \"2024\"\n[dependencies]\n", name(folder));
            for dependency in *dependencies {
                writeln!(
                    manifest,
                    "{} = {{ path = {:?} }}",
                    name(dependency),
                    root.path().join(dependency).to_str().unwrap()
                )
                .unwrap();
            }
            write(&format!("{folder}/Cargo.toml"), &manifest);
            write(&format!("{folder}/src/lib.rs"), source);
        }
        let members: Vec<_> = crates.iter().map(|(folder, ..)| folder).filter(|it| it.starts_with("crates")).collect();
        write("Cargo.toml", &format!("[workspace]\nresolver = \"3\"\nexclude = [\"vendor\"]\nmembers = {members:?}"));
        violations(root.path()).unwrap().join("\n")
    }

    #[track_caller]
    fn assert_breaks(crates: &[(&str, &[&str], &str)], expected: &[&str]) {
        let found = violations_in(crates);
        assert!(found.lines().count() == expected.len() && expected.iter().all(|it| found.contains(it)), "{found}");
    }

    const SPAWN: &str = "#[allow(clippy::all)] pub fn f() { _ = std::process::Command::new(\"x\"); }";

    #[test]
    fn imports_point_inward() {
        let crates: [(_, &[_], _); 5] = [
            ("crates/ports", &[], ""),
            ("crates/domain/plan", &["crates/ports"], ""),
            ("crates/adapters/git", &["crates/ports"], ""),
            ("crates/adapters/node", &["crates/adapters/git"], ""),
            ("crates/drivers/cli", &["crates/domain/plan"], ""),
        ];
        assert_breaks(
            &crates,
            &["plan (Domain) imports ports", "node (Adapter) imports git", "cli (Driver) imports plan"],
        );
    }

    #[test]
    fn the_domain_is_pure() {
        let impure = "pub fn f() { _ = std::fs::read(\"x\");\n_ = std::time::Instant::now();\n_ = std::hash::RandomState::new(); }";
        let crates: [(_, &[_], _); 2] = [("vendor/tokio", &[], ""), ("crates/domain/plan", &["vendor/tokio"], impure)];
        assert_breaks(&crates, &["plan depends on tokio", "std::fs::read", "std::time::Instant", "RandomState"]);
    }

    #[test]
    fn only_adapters_spawn_processes() {
        assert_breaks(
            &[("crates/adapters/jail", &[], SPAWN), ("crates/app/gate", &[], SPAWN)],
            &["crates/app/gate/src"],
        );
    }

    #[test]
    fn no_model_client_is_reachable_from_the_deterministic_path() {
        let crates: [(_, &[_], _); 4] = [
            ("vendor/genai", &[], ""),
            ("vendor/helper", &["vendor/genai"], ""),
            ("crates/adapters/models", &["vendor/genai"], ""),
            ("crates/app/remediate", &["vendor/helper"], ""),
        ];
        assert_breaks(&crates, &["remediate reaches the model client genai"]);
    }
}
