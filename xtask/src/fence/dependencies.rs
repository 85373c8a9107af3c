//! The rules that `cargo metadata` can show.

use std::collections::HashSet;

use cargo_metadata::{DependencyKind, Metadata, Package, PackageId};

/// Third-party crates that the domain may use. Their few impure calls are banned in `crates/domain/clippy.toml`.
const PURE: &[&str] = &[
    "blake3",
    "cvss",
    "jiff",
    "nodejs-semver",
    "pep440_rs",
    "rustc-hash",
    "semver",
    "serde",
    "serde_json",
    "smallvec",
    "thiserror",
    "ulid",
];

const MODEL_CLIENTS: &[&str] = &["anthropic", "async-openai", "genai", "ollama-rs", "openai", "rig-core"];
/// Anything that speaks HTTP could be made to speak to a model, so only adapters may.
const HTTP_CLIENTS: &[&str] = &["curl", "hyper", "reqwest", "ureq"];

/// The crates that exist in order to call a model.
const MODEL_FOLDERS: &[&str] = &["crates/adapters/models", "crates/app/repair", "crates/app/gate"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Layer {
    Domain,
    Ports,
    App,
    /// Every adapter may use it.
    Http,
    /// What the adapters of ecosystems share.
    Support,
    Adapter,
    Root,
    Driver,
    Tooling,
}

impl Layer {
    fn of(folder: &str) -> Option<Self> {
        Some(match folder.split('/').collect::<Vec<_>>()[..] {
            ["crates", "domain", _] => Self::Domain,
            ["crates", "ports"] => Self::Ports,
            ["crates", "app", _] => Self::App,
            ["crates", "adapters", "http"] => Self::Http,
            ["crates", "adapters", "support"] => Self::Support,
            ["crates", "adapters", _] => Self::Adapter,
            ["crates", "codegenie"] => Self::Root,
            ["crates", "drivers", _] => Self::Driver,
            ["crates", "testkit"] | ["xtask"] => Self::Tooling,
            _ => return None,
        })
    }

    fn may_import(self) -> &'static [Self] {
        match self {
            Self::Domain | Self::Ports | Self::Http => &[Self::Domain],
            Self::App => &[Self::Domain, Self::Ports],
            Self::Support => &[Self::Domain, Self::Ports, Self::Http],
            Self::Adapter => &[Self::Domain, Self::Ports, Self::Http, Self::Support],
            Self::Root => &[Self::Domain, Self::Ports, Self::App, Self::Http, Self::Support, Self::Adapter],
            Self::Driver => &[Self::Root, Self::Driver],
            Self::Tooling => &[Self::Domain, Self::Ports, Self::Tooling],
        }
    }
}

pub(super) fn check(metadata: &Metadata) -> Vec<String> {
    let folder = |package: &Package| {
        let folder = package.manifest_path.parent()?.strip_prefix(&metadata.workspace_root).ok()?;
        metadata.workspace_members.contains(&package.id).then(|| folder.to_string())
    };
    let is_for_models = |package: &Package| folder(package).is_some_and(|it| MODEL_FOLDERS.contains(&it.as_str()));
    let mut violations = Vec::new();
    for package in metadata.workspace_packages() {
        let name = &package.name;
        let Some(layer) = folder(package).as_deref().and_then(Layer::of) else {
            violations.push(format!("{name} is in no layer's folder"));
            continue;
        };
        for dependency in imports(metadata, &package.id) {
            let other = &dependency.name;
            match folder(dependency).as_deref().and_then(Layer::of) {
                Some(inner) if !layer.may_import().contains(&inner) => {
                    violations.push(format!("{name} ({layer:?}) imports {other} ({inner:?}): imports point inward"));
                }
                None if layer == Layer::Domain && !PURE.contains(&other.as_str()) => {
                    violations.push(format!("{name} depends on {other}, which is not known to be pure"));
                }
                _ => {}
            }
        }
        if matches!(layer, Layer::Domain | Layer::Ports | Layer::App | Layer::Adapter) && !is_for_models(package) {
            let clients = reachable(metadata, &package.id).into_iter().filter(|it| {
                let name = it.name.as_str();
                is_for_models(it)
                    || MODEL_CLIENTS.contains(&name)
                    || (layer != Layer::Adapter && HTTP_CLIENTS.contains(&name))
            });
            violations.extend(clients.map(|client| format!("{name} reaches the model client {}", client.name)));
        }
    }
    violations
}

/// Its dependencies, without those for tests.
fn imports<'a>(metadata: &'a Metadata, id: &PackageId) -> Vec<&'a Package> {
    let dependencies = metadata.resolve.iter().flat_map(|resolve| &resolve[id].deps);
    let shipped = dependencies.filter(|it| it.dep_kinds.iter().any(|kind| kind.kind != DependencyKind::Development));
    shipped.map(|dependency| &metadata[&dependency.pkg]).collect()
}

fn reachable<'a>(metadata: &'a Metadata, id: &PackageId) -> Vec<&'a Package> {
    let (mut seen, mut found, mut pending) = (HashSet::new(), Vec::new(), imports(metadata, id));
    while let Some(package) = pending.pop() {
        if seen.insert(&package.id) {
            pending.extend(imports(metadata, &package.id));
            found.push(package);
        }
    }
    found
}
