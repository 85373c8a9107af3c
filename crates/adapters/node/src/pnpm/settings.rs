//! pnpm's settings: the repository's, the user's, and those that the jails impose.

use std::path::PathBuf;

use codegenie_support::Host;
use codegenie_types::{RepoPath, Result};
use serde_json::Value;

use crate::json::{Object, strings};
use crate::project::Overlay;
use crate::settings::Layer;
use crate::store::{Config, Place, YamlFile};
use crate::toolchain::WAIT_MILLISECONDS;
use crate::{npmrc, yaml};

/// Settings that only shape the tree, or say which scripts run in the jail that has no network.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "packages", "catalog", "catalogs", "overrides", "packageExtensions", "patchedDependencies", "allowUnusedPatches",
    "allowNonAppliedPatches", "ignorePatchFailures", "ignoredOptionalDependencies", "supportedArchitectures",
    "ignoreCompatibilityDb", "configDependencies", "pnpmfile", "resolutionMode", "blockExoticSubdeps", "engineStrict",
    "minimumReleaseAge", "minimumReleaseAgeExclude", "minimumReleaseAgeStrict",
    "autoInstallPeers", "strictPeerDependencies", "peerDependencyRules", "dedupePeerDependents", "dedupePeers",
    "resolvePeersFromWorkspaceRoot", "peersSuffixMaxLength",
    "linkWorkspacePackages", "preferWorkspacePackages", "injectWorkspacePackages", "dedupeInjectedDeps",
    "excludeLinksFromLockfile", "dedupeDirectDeps",
    "nodeLinker", "hoist", "hoistPattern", "publicHoistPattern", "shamefullyHoist", "hoistWorkspacePackages",
    "hoistingLimits",
    "ignoreScripts", "allowBuilds", "onlyBuiltDependencies", "onlyBuiltDependenciesFile", "neverBuiltDependencies",
    "ignoredBuiltDependencies", "dangerouslyAllowAllBuilds", "strictDepBuilds", "enablePrePostScripts", "shellEmulator",
];

#[rustfmt::skip]
const IRRELEVANT: &[&str] = &[
    "allowedDeprecatedVersions", "auditConfig", "catalogMode", "cleanupUnusedCatalogs", "ignoreWorkspaceRootCheck",
    "lockfileIncludeTarballUrl", "registries", "registry", "saveExact", "savePrefix", "saveWorkspaceProtocol", "updateConfig",
    "updateNotifier", "verifyDepsBeforeRun",
];

pub(super) fn of_repository(files: &Overlay) -> Result<(Config, YamlFile)> {
    let mut config = Config::default();
    config.add_npmrc(files, |key| HARMLESS.iter().any(|it| it.eq_ignore_ascii_case(&key.replace('-', ""))))?;
    let settings = config.add_yaml(files, ("pnpm-workspace.yaml", Object::new()), HARMLESS, IRRELEVANT)?;
    config.registries.add("pnpm-workspace.yaml", registries(&settings.value));
    Ok((config, settings))
}

/// The registries in one of pnpm's YAML files, in npm's terms.
fn registries(file: &Value) -> impl Iterator<Item = (String, String)> {
    let by_scope = strings(&file["registries"]).map(|(scope, url)| {
        (if scope == "default" { "registry".to_owned() } else { format!("{scope}:registry") }, url)
    });
    let all = strings(file).map(|(key, url)| (key.to_owned(), url)).chain(by_scope);
    all.filter(|(key, _)| npmrc::names_a_registry(key)).map(|(key, url)| (key, url.to_owned()))
}

/// `rc` up to pnpm 10, and then `config.yaml`, `auth.ini` and `pnpm_config_*`.
pub(super) fn of_user(host: &Host) -> Result<Vec<Layer>> {
    let usual = if cfg!(target_os = "macos") { "Library/Preferences" } else { ".config" };
    let folder = PathBuf::from(host.env.get("XDG_CONFIG_HOME").map_or(usual, |it| it)).join("pnpm");
    let file = yaml::settings(&RepoPath::default().child("pnpm/config.yaml"), &host.read(folder.join("config.yaml")))?;

    let named = [("httpsProxy", "https-proxy"), ("httpProxy", "proxy"), ("noProxy", "noproxy")];
    let named = named.into_iter().filter_map(|(own, key)| Some((key.to_owned(), file[own].as_str()?.to_owned())));

    let ini = |name: &str| Layer::of_npmrc(format!("pnpm's {name}"), &host.read(folder.join(name)), host);
    let yaml = named.chain(registries(&file)).map(|(key, value)| (key, npmrc::expand(&value, &host.env)));
    Ok(vec![
        ini("rc"),
        ini("auth.ini"),
        Layer::new("pnpm's config.yaml", yaml),
        Layer::of_variables("pnpm_config_", host),
    ])
}

pub(super) fn env(Place { version, gateway, store, cache }: &Place) -> Vec<(String, String)> {
    let settings = [
        // The store and the metadata are filed under it, so it is the same where it cannot be reached.
        ("registry", &*format!("{}/", gateway.url())),
        ("store_dir", &format!("{store}/store")),
        ("cache_dir", &format!("{store}/metadata")),
        ("fetch_retries", "0"),
        ("fetch_timeout", WAIT_MILLISECONDS),
        // The lockfile was held to the project's policies when it was fetched, where there was metadata to do it with.
        ("trust_lockfile", if cache.is_some() { "false" } else { "true" }),
        ("update_notifier", "false"),
        ("verify_deps_before_run", "false"),
        // Whatever `packageManager` says, no other pnpm is downloaded and run.
        ("manage_package_manager_versions", "false"),
        ("package_manager_strict", "false"),
        ("pm_on_fail", "ignore"),
    ];
    let prefix = if version.major() >= 11 { "pnpm" } else { "npm" };
    settings.map(|(key, value)| (format!("{prefix}_config_{key}"), value.to_owned())).into()
}
