//! Yarn's settings: the repository's, the user's, and those that the jails impose.

use std::fmt::Write;

use codegenie_support::Host;
use codegenie_types::{Contents, RepoPath, Result, Version};
use serde_json::Value;

use super::{Kind, syntax};
use crate::json::Object;
use crate::npmrc::ProjectNpmrc;
use crate::project::Overlay;
use crate::settings::Layer;
use crate::store::{Config, NO_CHILDREN, Place, YamlFile};
use crate::toolchain::WAIT_MILLISECONDS;
use crate::{npmrc, yaml};

/// Settings that only shape the tree, or say what runs in the jail that has no network.
const HARMLESS_IN_CLASSIC: &[&str] = &["ignore-engines", "ignore-optional", "ignore-platform", "ignore-scripts"];

#[rustfmt::skip]
const HARMLESS_IN_BERRY: &[&str] = &[
    "catalog", "catalogs", "packageExtensions", "compressionLevel", "cacheMigrationMode", "checksumBehavior",
    "enableTransparentWorkspaces", "supportedArchitectures", "npmMinimalAgeGate", "npmPreapprovedPackages",
    "nodeLinker", "nmHoistingLimits", "nmSelfReferences", "pnpMode", "pnpFallbackMode", "pnpEnableEsmLoader",
    "pnpIgnorePatterns", "enableScripts",
];

#[rustfmt::skip]
const IRRELEVANT: &[&str] = &[
    "yarn-path", "yarnPath", "lastUpdateCheck", "network-timeout", "save-exact", "save-prefix", "workspaces-experimental",
    "plugins", "npmRegistryServer", "npmScopes", "approvedGitRepositories", "defaultSemverRangePrefix", "enableGlobalCache",
    "enableHardenedMode", "enableImmutableInstalls", "enableInlineBuilds", "enableTelemetry", "httpTimeout", "logFilters",
    "npmAuthToken", "npmAuthIdent", "npmAlwaysAuth", "npmRegistries",
    "nmMode", "npmPublishAccess", "npmPublishRegistry", "preferInteractive",
];

/// Berry's names for npm's settings.
const BERRY_NAMES: [(&str, &str); 8] = [
    ("npmRegistryServer", "registry"),
    ("httpsProxy", "https-proxy"),
    ("httpProxy", "proxy"),
    ("caFilePath", "cafile"),
    ("httpsCaFilePath", "cafile"),
    ("httpsCertFilePath", "certfile"),
    ("httpsKeyFilePath", "keyfile"),
    ("enableStrictSsl", "strict-ssl"),
];

/// Also the release that the repository has a copy of.
pub(super) fn of_repository(files: &Overlay, kind: Kind) -> Result<(Config, YamlFile, Option<Version>)> {
    let mut config = Config::default();
    if kind != Kind::Classic {
        let mut inherited = Object::new();
        for (path, text) in from_above(files, ".yarnrc.yml")? {
            inherited.extend(members(&yaml::settings(&path, &text)?).map(|(key, value)| (key.clone(), value.clone())));
        }
        // Their paths are from another folder.
        inherited.remove("plugins");
        let file = config.add_yaml(files, (".yarnrc.yml", inherited), HARMLESS_IN_BERRY, IRRELEVANT)?;
        config.registries.add(".yarnrc.yml", in_npms_terms(&file.value, str::to_owned));
        config.offline = with_plugins(&config, &file);
        let vendored = file.value["yarnPath"].as_str().and_then(release);
        return Ok((config, file, vendored));
    }

    for (_, text) in from_above(files, ".npmrc")? {
        config.registries.add(".npmrc", ProjectNpmrc::parse(&text).registries);
    }
    config.add_npmrc(files, |key| HARMLESS_IN_CLASSIC.contains(&key))?;
    let mut vendored = None;
    let own = files.read(&files.tree.project().child(".yarnrc"))?;
    let all: Vec<_> = from_above(files, ".yarnrc")?.into_iter().map(|(_, text)| text).chain(own).collect();
    if !all.is_empty() {
        let (mut harmless, mut dropped) = (String::new(), Vec::new());
        for (key, value) in all.iter().flat_map(|text| syntax::settings(text).collect::<Vec<_>>()) {
            let name = key.trim_start_matches("--").trim_start_matches("install.").trim_start_matches("*.");
            match name {
                _ if npmrc::names_a_registry(name) => config.registries.add(".yarnrc", [(name.to_owned(), value)]),
                "yarn-path" => vendored = release(&value),
                _ if HARMLESS_IN_CLASSIC.contains(&name) => _ = writeln!(harmless, "\"{key}\" {}", value == "true"),
                _ => dropped.extend((!IRRELEVANT.contains(&name)).then_some(key)),
            }
        }
        config.add(files, ".yarnrc", harmless, &dropped);
    }
    Ok((config, YamlFile::default(), vendored))
}

/// The files of this name in the folders above the project, which Yarn reads too. The outermost is first.
fn from_above(files: &Overlay, name: &'static str) -> Result<Vec<(RepoPath, Contents)>> {
    let mut found = Vec::new();
    for path in std::iter::successors(files.tree.project().parent(), RepoPath::parent).map(|it| it.child(name)) {
        found.extend(files.read(&path)?.map(|text| (path, text)));
    }
    found.reverse();
    Ok(found)
}

/// The settings with the repository's plugins, which its tests may need, for the jail that has no network.
fn with_plugins(config: &Config, file: &YamlFile) -> Option<(RepoPath, String)> {
    let plugins = file.value["plugins"].as_array()?.iter().filter_map(|it| it["path"].as_str().or(it.as_str()));
    let mut settings: Value = serde_json::from_str(config.harmless.get(&file.path)?).ok()?;
    settings["plugins"] = plugins.collect();
    Some((file.path.clone(), format!("{settings:#}\n")))
}

/// Berry has JSR's registry built in, and no variable that would point it to the gateway.
pub(super) fn redirect_jsr(config: &mut Config, file: &YamlFile) {
    let harmless = config.harmless.get(&file.path).and_then(|text| serde_json::from_str(text).ok());
    let mut settings: Value = harmless.unwrap_or_default();
    settings["npmScopes"]["jsr"]["npmRegistryServer"] = "${YARN_NPM_REGISTRY_SERVER}".into();
    config.harmless.insert(file.path.clone(), format!("{settings:#}\n").into());
}

/// The version in `.yarn/releases/yarn-4.1.0.cjs`.
fn release(path: &str) -> Option<Version> {
    path.rsplit_once("yarn-")?.1.rsplit_once('.')?.0.parse().ok()
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// `~/.yarnrc` and `YARN_*`, which use npm's names.
pub(super) fn of_classic_user(host: &Host) -> Vec<Layer> {
    vec![Layer::new("~/.yarnrc", syntax::settings(&host.read(".yarnrc"))), Layer::of_variables("YARN_", host)]
}

/// `~/.yarnrc.yml` and `YARN_*`.
pub(super) fn of_berry_user(host: &Host) -> Result<Vec<Layer>> {
    let file = yaml::settings(&RepoPath::default().child("~/.yarnrc.yml"), &host.read(".yarnrc.yml"))?;
    let names = BERRY_NAMES.iter().map(|(own, _)| *own).chain(["npmAuthToken", "npmAuthIdent"]);
    let variables = Layer::of_variables("YARN_", host);
    let is_for = |name: &str, key: &str| key.replace('-', "").eq_ignore_ascii_case(name);
    let set =
        names.filter_map(|name| Some((name, variables.settings.iter().find(|(key, _)| is_for(name, key))?.1.clone())));
    Ok(vec![
        Layer::new("~/.yarnrc.yml", in_npms_terms(&file, |text| npmrc::expand(text, &host.env))),
        Layer::new(&variables.source, in_npms_terms(&set.collect(), str::to_owned)),
    ])
}

/// The settings in one of Berry's files that are about registries. `read` gives the value that a text stands for.
fn in_npms_terms(file: &Value, read: impl Fn(&str) -> String) -> Vec<(String, String)> {
    let get = |of: &Value, name: &str| {
        of[name].as_str().map(&read).or(of[name].as_bool().map(|it| it.to_string())).filter(|value| !value.is_empty())
    };
    let place = |url: &str| Some(format!("//{}/:", url.split_once("//")?.1.trim_end_matches('/')));
    let logins = |prefix: String, of: &Value| {
        let names = [("npmAuthToken", "_authToken"), ("npmAuthIdent", "_auth")];
        names.map(|(own, key)| Some((format!("{prefix}{key}"), get(of, own)?))).into_iter().flatten()
    };
    let mut settings: Vec<_> =
        BERRY_NAMES.iter().filter_map(|(own, key)| Some(((*key).to_owned(), get(file, own)?))).collect();
    settings.extend(logins(String::new(), file));
    for (url, of) in members(&file["npmRegistries"]) {
        settings.extend(place(url).into_iter().flat_map(|place| logins(place, of)));
    }
    for (scope, of) in members(&file["npmScopes"]) {
        let registry = get(of, "npmRegistryServer");
        let place = registry.as_deref().filter(|url| !url.contains("${")).and_then(place).unwrap_or_default();
        settings.extend(logins(format!("{place}@{scope}:"), of));
        settings.extend(registry.map(|url| (format!("@{scope}:registry"), url)));
    }
    for (host, of) in members(&file["networkSettings"]) {
        let files = [("httpsCertFilePath", "certfile"), ("httpsKeyFilePath", "keyfile")];
        settings.extend(files.iter().filter_map(|(own, key)| Some((format!("//{host}/:{key}"), get(of, own)?))));
        settings.extend(
            get(of, "httpsCaFilePath").or(get(of, "caFilePath")).map(|file| (format!("//{host}/:cafile"), file)),
        );
    }
    settings
}

pub(super) fn env(kind: Kind, Place { gateway, store, cache, .. }: &Place) -> Vec<(String, String)> {
    let registry = gateway.url();
    let folder = format!("{store}/cache");
    let global = format!("{store}/global");
    let mirror = cache.map(|it| it.display().to_string());
    let is_online = cache.is_some();
    let mut settings = vec![("IGNORE_PATH", "1"), ("CACHE_FOLDER", &folder)];
    if kind == Kind::Classic {
        settings.extend([("REGISTRY", &*registry), ("DISABLE_SELF_UPDATE_CHECK", "true"), ("PLUGNPLAY_OVERRIDE", "0")]);
        settings.push(("NETWORK_TIMEOUT", WAIT_MILLISECONDS));
        // The flag does not reach the `prepare` of a git dependency.
        settings.extend([("IGNORE_SCRIPTS", "true"), ("ALWAYS_AUTH", "true")].into_iter().filter(|_| is_online));
    } else {
        settings.extend([
            ("NPM_REGISTRY_SERVER", &*registry),
            ("UNSAFE_HTTP_WHITELIST", "127.0.0.1"),
            ("HTTP_RETRY", "0"),
            ("HTTP_TIMEOUT", WAIT_MILLISECONDS),
        ]);
        settings.extend([("ENABLE_GLOBAL_CACHE", "0"), ("ENABLE_TELEMETRY", "0"), ("ENABLE_IMMUTABLE_INSTALLS", "0")]);
        match &mirror {
            Some(mirror) => settings.extend([
                ("GLOBAL_FOLDER", &**mirror),
                ("NPM_AUTH_TOKEN", gateway.secret()),
                ("NPM_ALWAYS_AUTH", "1"),
                // It has the least to do.
                ("NODE_LINKER", "pnp"),
            ]),
            // The pnpm linker makes hard links from the global folder.
            None => {
                settings.extend([("GLOBAL_FOLDER", &*global), ("ENABLE_NETWORK", "0"), ("ENABLE_INLINE_BUILDS", "1")]);
            }
        }
    }
    let guard = (is_online && kind != Kind::Classic)
        .then(|| ("NODE_OPTIONS".to_owned(), format!("--require \"{store}/{NO_CHILDREN}\"")));
    settings.into_iter().map(|(key, value)| (format!("YARN_{key}"), value.to_owned())).chain(guard).collect()
}
