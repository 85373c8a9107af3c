//! Made-up Python packages, and an index on loopback that serves them.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;

use crate::package::{sha256, tarball};
use crate::{Request, Server, zip};

/// It builds a wheel of the files in the folder `wheel`.
const BACKEND: &str = "
import os, shutil
def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    archive = shutil.make_archive(os.path.join(wheel_directory, 'wheel'), 'zip', 'wheel')
    os.rename(archive, os.path.join(wheel_directory, NAME))
    return NAME
";

/// Make one from `"name@version, requirement, ..."`. Its module has the constant `VERSION`.
#[derive(Clone)]
pub struct Wheel {
    name: String,
    version: String,
    requirements: Vec<String>,
    code: String,
    /// Those of its link in the index.
    attributes: BTreeMap<&'static str, String>,
    /// What runs while it is built, if it is published as source.
    build: Option<String>,
}

impl From<&str> for Wheel {
    fn from(text: &str) -> Self {
        let mut parts = text.split(", ").map(str::to_owned);
        let pin = parts.next().unwrap();
        let (name, version) = pin.split_once('@').unwrap();
        Self {
            code: format!("VERSION = '{version}'"),
            attributes: [("data-upload-time", "2020-01-01T00:00:00Z".to_owned())].into(),
            name: name.to_owned(),
            version: version.to_owned(),
            requirements: parts.collect(),
            build: None,
        }
    }
}

impl Wheel {
    /// Sets an attribute of its link, such as `data-yanked` or `data-requires-python`.
    #[must_use]
    pub fn with(mut self, attribute: &'static str, value: &str) -> Self {
        self.attributes.insert(attribute, value.to_owned());
        self
    }

    #[must_use]
    pub fn published_just_now(self) -> Self {
        self.with("data-upload-time", &Timestamp::now().to_string())
    }

    #[must_use]
    pub fn code(self, code: &str) -> Self {
        Self { code: code.to_owned(), ..self }
    }

    /// Publishes it as source alone, whose build runs this `code`.
    #[must_use]
    pub fn built_by(self, code: &str) -> Self {
        Self { build: Some(code.to_owned()), ..self }
    }

    fn file(&self) -> File {
        let (module, version) = (self.name.replace('-', "_"), &self.version);
        let mut metadata = format!("Metadata-Version: 2.1\nName: {}\nVersion: {version}\n", self.name);
        metadata.extend(self.attributes.get("data-requires-python").map(|it| format!("Requires-Python: {it}\n")));
        for requirement in &self.requirements {
            let extra = requirement.split_once("extra == '").and_then(|(_, rest)| rest.split('\'').next());
            metadata.extend(extra.map(|extra| format!("Provides-Extra: {extra}\n")));
            _ = writeln!(metadata, "Requires-Dist: {requirement}");
        }
        let own = |name| format!("{module}-{version}.dist-info/{name}");
        let mut files = vec![
            (format!("{module}/__init__.py"), self.code.clone()),
            (own("METADATA"), metadata),
            (own("WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n".to_owned()),
        ];
        let paths: Vec<_> = files.iter().map(|(path, _)| path.clone()).chain([own("RECORD")]).collect();
        files.push((own("RECORD"), paths.join(",,\n") + ",,\n"));

        let wheel = format!("{module}-{version}-py3-none-any.whl");
        let (name, bytes) = if let Some(build) = &self.build {
            let system = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n".to_owned();
            let own = [
                ("pyproject.toml".into(), system),
                ("backend.py".into(), format!("NAME = '{wheel}'\n{build}{BACKEND}")),
            ];
            let files = files.into_iter().map(|(path, text)| (format!("wheel/{path}"), text)).chain(own);
            (format!("{module}-{version}.tar.gz"), tarball(&format!("{module}-{version}"), files))
        } else {
            (wheel, zip(files))
        };
        File {
            fragment: format!("#sha256={}", sha256(&bytes)),
            attributes: self.attributes.clone(),
            name,
            bytes: Ok(bytes),
        }
    }
}

struct File {
    name: String,
    fragment: String,
    attributes: BTreeMap<&'static str, String>,
    /// Or where they are.
    bytes: Result<Vec<u8>, PathBuf>,
}

/// It speaks HTML, and has no metadata apart from its files.
pub struct PythonIndex {
    pub server: Server,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    files: Vec<File>,
    authorization: Option<String>,
}

impl PythonIndex {
    pub fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        Self {
            server: Server::responding(move |request| std::future::ready(shared.lock().unwrap().answer(&request))),
            state,
        }
    }

    pub fn url(&self) -> String {
        format!("{}/simple", self.server.url())
    }

    /// Each takes the place of any with its name and version.
    pub fn publish(&self, wheels: impl IntoIterator<Item = impl Into<Wheel>>) {
        let known = &mut self.state.lock().unwrap().files;
        for new in wheels.into_iter().map(|it| it.into().file()) {
            known.retain(|it| it.name != new.name);
            known.push(new);
        }
    }

    /// The real wheels in a folder.
    pub fn publish_folder(&self, folder: &Path) {
        let file = |entry: std::fs::DirEntry| File {
            name: entry.file_name().into_string().unwrap(),
            fragment: String::new(),
            attributes: [("data-upload-time", "2020-01-01T00:00:00Z".to_owned())].into(),
            bytes: Err(entry.path()),
        };
        self.state.lock().unwrap().files.extend(folder.read_dir().unwrap().flatten().map(file));
    }

    /// From now on it answers only to this `user:password`.
    pub fn demand(&self, login: &str) {
        self.state.lock().unwrap().authorization = Some(format!("Basic {}", BASE64_STANDARD.encode(login)));
    }
}

impl State {
    fn answer(&self, request: &Request) -> Response {
        if self.authorization.is_some() && request.headers.get("authorization") != self.authorization.as_ref() {
            return StatusCode::UNAUTHORIZED.into_response();
        }
        let link = |File { name, fragment, attributes, .. }: &File| {
            let attributes: Vec<_> =
                attributes.iter().map(|(key, it)| format!("{key}=\"{}\"", it.replace('>', "&gt;"))).collect();
            format!("<a href=\"../../files/{name}{fragment}\" {}>{name}</a>\n", attributes.join(" "))
        };
        let found = match request.path.split('/').collect::<Vec<_>>()[1..] {
            ["simple", package, ""] => {
                let is_its =
                    |it: &&File| it.name.split('-').next().unwrap().to_lowercase().replace(['_', '.'], "-") == package;
                let links: String = self.files.iter().filter(is_its).map(link).collect();
                (!links.is_empty()).then(|| Html(links).into_response())
            }
            ["files", name] => (self.files.iter().find(|it| it.name == name))
                .map(|file| file.bytes.clone().unwrap_or_else(|path| std::fs::read(path).unwrap()).into_response()),
            _ => None,
        };
        found.unwrap_or_else(|| StatusCode::NOT_FOUND.into_response())
    }
}
