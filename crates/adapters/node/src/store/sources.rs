//! The files that describe a project.

use codegenie_plan::Site;
use codegenie_ports::SourceTree;
use codegenie_support::conflict_markers;
use codegenie_types::{Contents, Error, Files, RepoPath, Result};
use serde_json::Value;

use super::{Asker, Config, Rules};
use crate::json::{self, Document};
use crate::patches::Patch;
use crate::project::{self, MANIFEST, Manifests, Overlay, without_credentials};
use crate::{spec, yaml};

pub(crate) struct Sources {
    pub lockfile: Lockfile,
    pub manifests: Manifests,
    pub rules: Rules,
    pub config: Config,
    /// Those that the manager itself applies.
    pub patches: Vec<Patch>,
}

impl Sources {
    pub(crate) fn root(&self) -> &Document {
        &self.manifests[""]
    }

    /// The root's first.
    pub(super) fn folders(&self) -> Vec<RepoPath> {
        self.manifests.values().filter_map(|manifest| manifest.path.parent()).collect()
    }

    pub(crate) fn asker<'a>(&'a self, location: &'a str) -> Asker<'a> {
        let field = |name| self.manifests.get(location)?.value[name].as_str();
        let version = field("version").and_then(|version| version.parse().ok());
        Asker { name: field("name").unwrap_or_default(), version, location: Some(location) }
    }

    /// Where the manifest at `location` asks for `name` with this very `spec`.
    pub(crate) fn sites(&self, location: &str, name: &str, spec: &str) -> Vec<Site> {
        let Some(manifest) = self.manifests.get(location) else { return Vec::new() };
        let sections = ["dependencies", "optionalDependencies", "devDependencies"].into_iter();
        let site = |section: &str| Site { file: manifest.path.clone(), field: vec![section.into(), name.into()] };
        sections.filter(|section| manifest.value[section][name] == spec).map(site).collect()
    }

    /// The location of the workspace that stands in for what is asked for.
    pub(crate) fn workspace(&self, name: &str, spec: &str) -> Option<&str> {
        let (location, manifest) = self.manifests.iter().find(|(_, it)| it.value["name"] == name)?;
        let version = manifest.value["version"].as_str().and_then(|version| version.parse().ok());
        let fits = spec::wanted(name, spec)
            .is_none_or(|(_, range)| !location.is_empty() && version.is_none_or(|it| range.admits(&it)));
        fits.then_some(location)
    }
}

pub(crate) struct Lockfile {
    pub path: RepoPath,
    /// With no byte order mark, and `\n` between lines.
    pub text: String,
    as_saved: Contents,
}

impl Lockfile {
    pub(super) fn read(files: &Overlay, name: &'static str, command: &str) -> Result<Self> {
        let path = files.tree.project().child(name);
        let text = files.read(&path)?.ok_or_else(|| project::no_lockfile(files.tree, &[name], command))?;
        conflict_markers("lockfile", &path, &text).map_or(Ok(()), Err)?;
        Ok(Self::of(path, text))
    }

    pub(crate) fn of(path: RepoPath, as_saved: Contents) -> Self {
        let text = as_saved.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        Self { path, text, as_saved }
    }

    /// `text`, saved the way that this was.
    pub(super) fn saved(&self, text: &str) -> Contents {
        let text = format!("{}{}", text.trim_end(), &self.text[self.text.trim_end().len()..]);
        let text = if self.as_saved.contains("\r\n") { text.replace('\n', "\r\n") } else { text };
        let mark = if self.as_saved.starts_with('\u{feff}') { "\u{feff}" } else { "" };
        self.as_saved.edited(&format!("{mark}{text}"))
    }

    pub(crate) fn malformed(&self, why: impl std::fmt::Display) -> Error {
        let encoding = if self.as_saved.is_utf8() { "" } else { " is not UTF-8 text" };
        Error::lasting("lockfile.malformed", without_credentials(&format!("{}{encoding}: {why}", self.path)))
    }
}

/// Sets the specifier at `site`, in a manifest or a YAML file, to what `spec` makes of the one that is there.
pub(super) fn edit(
    tree: &dyn SourceTree,
    files: &mut Files,
    site: &Site,
    spec: impl FnOnce(&str) -> String,
) -> Result<()> {
    let old = Overlay { tree, changes: files }.read(&site.file)?.unwrap_or_default();
    let spec = |value: &Value| spec(&yaml::text(site.field.iter().fold(value, |it, key| &it[key])).unwrap_or_default());
    let text = if site.file.as_str().ends_with(MANIFEST) {
        let manifest = Document::parse("manifest", site.file.clone(), old)?;
        let mut value = manifest.value.clone();
        *json::slot(&mut value, &site.field) = spec(&manifest.value).into();
        manifest.rewritten(&value)
    } else {
        let spec = spec(&yaml::settings(&site.file, &old)?);
        yaml::with(&old, &site.field, &spec).map(|text| old.edited(&text)).ok_or_else(|| {
            let field = site.field.join(".");
            let file = &site.file;
            Error::lasting(
                "config.uneditable",
                format!("{field} in {file} must become {spec}, but is not a plain `key: value` line"),
            )
        })?
    };
    files.insert(site.file.clone(), text);
    Ok(())
}
