//! Made-up crates, and a sparse registry on loopback that serves them.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::package::{sha256, tarball};
use crate::{Request, Server};

/// Make one from `"name@version dependency@requirement ..."`. A dependency that begins with `?` is optional, and one
/// such as `name/feature@1` has that feature on. Its library has the constant `VERSION`.
#[derive(Clone)]
pub struct Crate {
    /// Its line in the index, without the checksum.
    line: Value,
    files: BTreeMap<String, String>,
}

impl From<&str> for Crate {
    fn from(text: &str) -> Self {
        let mut words = text.split(' ').map(|word| word.split_once('@').unwrap());
        let (name, version) = words.next().unwrap();
        let need = |(name, requirement): (&str, &str)| {
            let mut parts = name.trim_start_matches('?').split('/');
            json!({
                "name": parts.next(), "features": parts.collect::<Value>(), "req": requirement, "kind": "normal",
                "optional": name.starts_with('?'), "default_features": true,
            })
        };
        let line = json!({
            "name": name, "vers": version, "deps": words.map(need).collect::<Value>(), "features": {},
            "pubtime": "2020-01-01T00:00:00Z",
        });
        let library = "pub const VERSION: &str = env!(\"CARGO_PKG_VERSION\");".to_owned();
        Self { line, files: [("src/lib.rs".to_owned(), library)].into() }
    }
}

impl Crate {
    /// Sets a key of its line in the index, such as `yanked` or `rust_version`.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.line[key] = value.into();
        self
    }

    #[must_use]
    pub fn file(mut self, path: &str, contents: &str) -> Self {
        self.files.insert(path.to_owned(), contents.to_owned());
        self
    }

    #[must_use]
    pub fn published_just_now(self) -> Self {
        self.with("pubtime", Timestamp::now().strftime("%FT%TZ").to_string())
    }

    /// Takes its first dependency from the registry with this index.
    #[must_use]
    pub fn first_dependency_from(mut self, index: &str) -> Self {
        self.line["deps"][0]["registry"] = index.into();
        self
    }

    pub fn contents(&self) -> impl Iterator<Item = (String, String)> {
        let Value::Object(line) = &self.line else { unreachable!() };
        let mut manifest =
            format!("[package]\nname = {}\nversion = {}\nedition = \"2021\"\n", line["name"], line["vers"]);
        for need in line["deps"].as_array().unwrap() {
            let [name, version, optional, features] = ["name", "req", "optional", "features"].map(|key| &need[key]);
            _ = writeln!(
                manifest,
                "[dependencies.{name}]\nversion = {version}\noptional = {optional}\nfeatures = {features}"
            );
            manifest.extend(need.get("registry").map(|index| format!("registry-index = {index}\n")));
        }
        self.files.clone().into_iter().chain([("Cargo.toml".to_owned(), manifest)])
    }

    fn text(&self, key: &str) -> &str {
        self.line[key].as_str().unwrap()
    }

    fn archive(&self) -> Vec<u8> {
        tarball(&format!("{}-{}", self.text("name"), self.text("vers")), self.contents())
    }

    fn listed(&self) -> String {
        format!("{}\n", self.clone().with("cksum", sha256(&self.archive())).line)
    }
}

pub struct CrateRegistry {
    pub server: Server,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    crates: Vec<Crate>,
    token: Option<String>,
}

impl CrateRegistry {
    pub fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        Self { server: Server::start(move |request| shared.lock().unwrap().answer(request)), state }
    }

    /// As Cargo's configuration names it.
    pub fn index(&self) -> String {
        format!("sparse+{}/", self.server.url())
    }

    /// Each takes the place of any with its name and version.
    pub fn publish(&self, crates: impl IntoIterator<Item = impl Into<Crate>>) {
        let known = &mut self.state.lock().unwrap().crates;
        for new in crates.into_iter().map(Into::into) {
            known.retain(|it| (it.text("name"), it.text("vers")) != (new.text("name"), new.text("vers")));
            known.push(new);
        }
    }

    /// From now on it answers only to this token.
    pub fn demand(&self, token: &str) {
        self.state.lock().unwrap().token = Some(token.to_owned());
    }
}

impl State {
    fn answer(&self, request: &Request) -> (u16, Vec<u8>) {
        if self.token.as_ref().is_some_and(|token| request.headers.get("authorization") != Some(token)) {
            return (401, Vec::new());
        }
        let named = |name: &str| self.crates.iter().filter(|it| it.text("name") == name).collect::<Vec<_>>();
        let body = match request.path.split('/').collect::<Vec<_>>()[1..] {
            ["config.json"] => {
                let files = format!("http://{}/files", request.headers["host"]);
                json!({"dl": files, "auth-required": self.token.is_some()}).to_string().into()
            }
            ["files", name, version, "download"] => {
                named(name).into_iter().find(|it| it.text("vers") == version).map(Crate::archive).unwrap_or_default()
            }
            [.., name] => named(name).into_iter().map(Crate::listed).collect::<String>().into(),
            [] => Vec::new(),
        };
        (if body.is_empty() { 404 } else { 200 }, body)
    }
}
