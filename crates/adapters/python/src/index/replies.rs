//! What the gateway says in an index's name.

use std::fmt::Write;
use std::sync::Arc;

use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use codegenie_plan::Pin;
use codegenie_types::{PackageName, Result, Version};
use html_escape::encode_safe;
use serde_json::{Value, json};
use url::Url;

use super::all::{find, place};
use super::page::File;
use super::{Indexes, Offer};
use crate::project::Format;
use crate::syntax;

/// Where files seem to be, to a package manager that writes no address down. A real one may have a token in its path.
const FILES: &str = "https://gateway.invalid/";

pub(super) struct Replies {
    pub indexes: Arc<Indexes>,
    pub offer: Option<Offer>,
    pub format: Format,
}

impl Replies {
    /// `None` if there is nothing at that address.
    pub(super) async fn to(&self, url: &Url, takes_json: bool) -> Result<Option<Response>> {
        let mut wheel = url.clone();
        wheel.set_path(url.path().trim_end_matches(".metadata"));
        if let Some(package) = self.indexes.owner_of(&wheel) {
            return self.file(&package, &wheel, wheel != *url).await;
        }
        // pip does not write down which index a package is from, so any address will do for any.
        if self.format == Format::Pip {
            let name = url.path().strip_suffix('/').and_then(|path| syntax::name(path.rsplit('/').next()?));
            return if let Some(name) = name { self.page(&name, None, takes_json).await } else { Ok(None) };
        }
        let Indexes { upstreams, public, .. } = &*self.indexes;
        let usual = &upstreams[self.indexes.default_place()].address.url;
        let named = upstreams.iter().map(|it| (&it.address.url, &it.address.url)).chain([(public, usual)]);
        for (base, index) in named {
            let name = place(url).strip_prefix(&place(base)).and_then(|rest| syntax::name(rest.trim_end_matches('/')));
            if let Some(name) = name {
                return self.page(&name, Some(index), takes_json).await;
            }
        }
        match url.path().split('/').collect::<Vec<_>>()[..] {
            ["", "pypi", name, version, "json"]
                if let Some((name, version)) = syntax::name(name).zip(version_in(version)) =>
            {
                self.release(&Pin { name, version }).await
            }
            _ => Ok(None),
        }
    }

    async fn page(&self, name: &PackageName, index: Option<&Url>, takes_json: bool) -> Result<Option<Response>> {
        let home =
            self.indexes.home(name).await?.filter(|it| index.is_none_or(|index| it.upstream.address.url == *index));
        let Some(home) = home else { return Ok(None) };
        let shown: Vec<_> =
            home.page.iter().filter(|it| self.offer.as_ref().is_none_or(|offer| offer.shows(it))).collect();
        let files = || shown.iter().flat_map(|upload| &upload.files).map(|file| (file, self.address(name, file)));
        let (kind, body) = if takes_json {
            let versions: Value = shown.iter().map(|it| it.pin.version.to_string()).collect();
            let files: Value = files().map(link).collect();
            let page = json!({"meta": {"api-version": "1.1"}, "name": name, "versions": versions, "files": files});
            ("application/vnd.pypi.simple.v1+json", page.to_string())
        } else {
            (
                "text/html",
                format!("<!DOCTYPE html><html><body>\n{}</body></html>", files().map(anchor).collect::<String>()),
            )
        };
        Ok(Some(([(CONTENT_TYPE, kind), (CACHE_CONTROL, "no-store")], body).into_response()))
    }

    /// Where the package manager is to ask for a file, which it may from now on.
    fn address(&self, package: &PackageName, file: &File) -> Url {
        let masked = Url::parse(FILES).ok().filter(|_| self.format != Format::Uv).and_then(|mut url| {
            url.path_segments_mut().ok()?.extend([package.as_str(), &file.name]);
            Some(url)
        });
        let address = masked.unwrap_or_else(|| file.url.clone());
        self.indexes.admit_file(package, &address);
        address
    }

    /// The lockfile's address is never asked. The file of that name is taken from wherever the package's index has it.
    async fn file(&self, package: &PackageName, url: &Url, is_metadata: bool) -> Result<Option<Response>> {
        let Some(home) = self.indexes.home(package).await? else { return Ok(None) };
        let wanted = place(url);
        let file =
            home.page.iter().flat_map(|upload| &upload.files).find(|it| wanted.rsplit('/').next() == Some(&it.name));
        let body = match file {
            Some(file) if !is_metadata => home.upstream.file(file).await?,
            Some(file) if file.is_wheel() => self.indexes.metadata_text(&home, file).await?.into_bytes(),
            _ => return Ok(None),
        };
        Ok(Some(([(CACHE_CONTROL, "max-age=31536000, immutable")], body).into_response()))
    }

    /// As the public index describes one, which Poetry asks for and most mirrors lack.
    async fn release(&self, pin: &Pin) -> Result<Option<Response>> {
        let Some(home) = self.indexes.home(&pin.name).await? else { return Ok(None) };
        let Some(upload) = find(&home.page, &pin.version) else { return Ok(None) };
        let mut urls = Vec::new();
        for file in &upload.files {
            urls.push(json!({
                "filename": file.name, "url": self.address(&pin.name, file).as_str(),
                "digests": {"sha256": home.digest(file).await?},
                "packagetype": if file.is_wheel() { "bdist_wheel" } else { "sdist" }, "yanked": file.is_yanked,
            }));
        }
        let metadata = self.indexes.metadata(pin).await?;
        let python = upload.requires_python().map(|it| it.to_string());
        let info = json!({
            "name": pin.name, "version": upload.pin.version.to_string(), "yanked": upload.is_yanked(),
            "summary": metadata.as_ref().map_or("", |it| &it.summary),
            "requires_python": python.or_else(|| metadata.as_ref()?.requires_python.clone()),
            "requires_dist": metadata.map(|it| it.requires_dist),
        });
        let body = json!({"info": info, "urls": urls}).to_string();
        Ok(Some(([(CONTENT_TYPE, "application/json")], body).into_response()))
    }
}

fn version_in(segment: &str) -> Option<Version> {
    Version::python(&percent_encoding::percent_decode_str(segment).decode_utf8_lossy()).ok()
}

fn link((file, url): (&File, Url)) -> Value {
    let mut link = json!({
        "filename": file.name, "url": url.as_str(), "hashes": {"sha256": file.sha256}, "yanked": file.is_yanked,
        "requires-python": file.requires_python, "upload-time": file.uploaded, "size": file.size,
        "core-metadata": file.is_wheel(),
    });
    if file.sha256.is_none() {
        link["hashes"] = json!({});
    }
    link.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    link
}

fn anchor((file, url): (&File, Url)) -> String {
    let digest = file.sha256.as_ref().map(|digest| format!("#sha256={digest}")).unwrap_or_default();
    let attributes = [
        ("href", Some(format!("{url}{digest}"))),
        ("data-requires-python", file.requires_python.clone()),
        ("data-yanked", file.is_yanked.then(String::new)),
        ("data-core-metadata", file.is_wheel().then(|| "true".to_owned())),
    ];
    let mut tag = String::new();
    for (name, value) in attributes.into_iter().filter_map(|(name, value)| Some((name, value?))) {
        _ = write!(tag, " {name}=\"{}\"", html_escape::encode_double_quoted_attribute(&value));
    }
    format!("<a{tag}>{}</a>\n", encode_safe(&file.name))
}
