//! Resolves imports on a made-up disk that holds the project and nothing else, so no path can lead out of it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use codegenie_authz::Target;
use codegenie_ports::SourceTree;
use codegenie_types::{Files, RepoPath, Result};
use oxc_resolver::{FileMetadata, FileSystem, ResolveError, ResolveOptions, ResolverGeneric, TsconfigDiscovery};
use serde_json::Value;

const ROOT: &str = "/codegenie/project";
/// Where a workspace's packages appear, as an install would link them.
const LINKS: &str = "/codegenie/node_modules";

pub(crate) struct Disk {
    tree: Arc<dyn SourceTree>,
    changes: Files,
    pub files: BTreeSet<RepoPath>,
    folders: HashSet<RepoPath>,
    packages: BTreeMap<String, RepoPath>,
    /// What a tsconfig extends, and the project does not hold. It reads as empty, so that `paths` still apply.
    stubs: HashSet<PathBuf>,
    /// What the patterns in `paths` start with.
    aliases: Vec<String>,
}

impl Disk {
    pub(crate) fn new(tree: Arc<dyn SourceTree>, changes: Files) -> Result<Self> {
        let mut files = BTreeSet::from_iter(tree.paths()?);
        files.retain(|file| !file.as_str().split('/').any(|part| part == "node_modules"));
        let folders = files.iter().flat_map(|file| std::iter::successors(file.parent(), RepoPath::parent)).collect();
        let (packages, stubs, aliases) = Default::default();
        let mut disk = Self { tree, changes, files, folders, packages, stubs, aliases };
        for file in disk.files.clone() {
            let folder = file.parent().unwrap_or_default();
            let name = file.as_str().rsplit('/').next().unwrap_or_default();
            if name == "package.json" && !disk.tree.is_ignored(&file) {
                let name = disk.json(&file)["name"].as_str().map(str::to_owned);
                // Of two with one name, the deeper is more likely a fixture.
                let is_nearer =
                    |name: &String| disk.packages.get(name).is_none_or(|it| it.as_str().len() > folder.as_str().len());
                disk.packages.extend(name.filter(is_nearer).map(|name| (name, folder.clone())));
            } else if (name.contains("tsconfig") || name.contains("jsconfig")) && name.contains(".json") {
                let config = disk.json(&file);
                let patterns = config["compilerOptions"]["paths"].as_object().into_iter().flatten();
                disk.aliases
                    .extend(patterns.map(|(it, _)| it.trim_end_matches('*').to_owned()).filter(|it| !it.is_empty()));
                let extends = config["extends"].as_array().map_or(std::slice::from_ref(&config["extends"]), |all| all);
                disk.stubs.extend(extends.iter().filter_map(Value::as_str).map(|base| stub(&folder, base)));
            }
        }
        let stubs = std::mem::take(&mut disk.stubs).into_iter();
        disk.stubs =
            stubs.filter(|it| disk.find(it).is_none() && disk.find(&it.with_extension("")).is_none()).collect();
        Ok(disk)
    }

    pub(crate) fn text(&self, path: &RepoPath) -> Result<String, String> {
        let plain = |text: &str| text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        if let Some(text) = self.changes.get(path) {
            return Ok(plain(text));
        }
        let bytes = self.tree.read(path).map_err(|error| error.to_string())?.ok_or("it is not a file")?;
        Ok(plain(&String::from_utf8_lossy(&bytes)))
    }

    fn json(&self, path: &RepoPath) -> Value {
        let mut text = self.text(path).unwrap_or_default();
        json_strip_comments::strip(&mut text).ok().and_then(|()| serde_json::from_str(&text).ok()).unwrap_or_default()
    }

    /// The file or folder of the project's that a made-up path stands for.
    fn find(&self, path: &Path) -> Option<RepoPath> {
        let found = match path.strip_prefix(ROOT) {
            Ok(inside) => RepoPath::default().join(inside.to_str()?),
            Err(_) => {
                self.in_package(path.strip_prefix(LINKS).ok()?.to_str()?).and_then(|(folder, rest)| folder.join(rest))
            }
        };
        found.filter(|it| self.files.contains(it) || self.folders.contains(it))
    }

    /// The folder of the workspace that a specifier names, and the rest of the specifier.
    fn in_package<'a>(&self, specifier: &'a str) -> Option<(&RepoPath, &'a str)> {
        let end = specifier
            .match_indices('/')
            .nth(usize::from(specifier.starts_with('@')))
            .map_or(specifier.len(), |it| it.0);
        Some((self.packages.get(&specifier[..end])?, specifier[end..].trim_start_matches('/')))
    }
}

fn stub(folder: &RepoPath, base: &str) -> PathBuf {
    let file = format!("{}.json", base.trim_end_matches(".json"));
    let path = if base.starts_with('.') { format!("{ROOT}/{folder}/{file}") } else { format!("{LINKS}/{file}") };
    Path::new("/").join(RepoPath::default().join(&path[1..]).unwrap_or_default())
}

/// It is empty only because the resolver's trait wants a way to make one from nothing.
struct View(Option<Arc<Disk>>);

impl FileSystem for View {
    fn new() -> Self {
        Self(None)
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.read_to_string(path).map(String::into_bytes)
    }

    fn read_to_string(&self, path: &Path) -> io::Result<String> {
        let disk = self.0.as_ref().ok_or(io::ErrorKind::NotFound)?;
        let text = disk.find(path).and_then(|it| disk.text(&it).ok());
        text.or_else(|| disk.stubs.contains(path).then(|| "{}".to_owned())).ok_or(io::ErrorKind::NotFound.into())
    }

    fn metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        let disk = self.0.as_ref().ok_or(io::ErrorKind::NotFound)?;
        let is_scope = |rest: &Path| rest.iter().count() == 1 && rest.to_string_lossy().starts_with('@');
        let is_file = match disk.find(path) {
            Some(found) => disk.files.contains(&found),
            None if disk.stubs.contains(path) => true,
            None if Path::new(LINKS).starts_with(path) || path.strip_prefix(LINKS).is_ok_and(is_scope) => false,
            None if disk.stubs.iter().any(|stub| stub.starts_with(path)) => false,
            None => return Err(io::ErrorKind::NotFound.into()),
        };
        Ok(FileMetadata::new(is_file, !is_file, false))
    }

    fn symlink_metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        self.metadata(path)
    }

    fn read_link(&self, _: &Path) -> Result<PathBuf, ResolveError> {
        Err(io::Error::from(io::ErrorKind::InvalidInput).into())
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(path.to_owned())
    }
}

pub(crate) struct Resolver {
    disk: Arc<Disk>,
    /// With the nearest tsconfig, and without it in case that is broken.
    resolvers: [ResolverGeneric<View>; 2],
}

impl Resolver {
    pub(crate) fn new(disk: &Arc<Disk>) -> Self {
        let list = |words: &str| words.split(' ').map(str::to_owned).collect::<Vec<_>>();
        let written =
            [(".js", ".ts .tsx .js .jsx"), (".jsx", ".tsx .jsx"), (".mjs", ".mts .mjs"), (".cjs", ".cts .cjs")];
        let resolver = |tsconfig| {
            let options = ResolveOptions {
                cwd: Some(ROOT.into()),
                tsconfig,
                extensions: list(".ts .tsx .js .jsx .mts .mjs .cts .cjs .json"),
                extension_alias: written.map(|(written, real)| (written.to_owned(), list(real))).into(),
                condition_names: list("source development node import require"),
                main_fields: list("source module main"),
                builtin_modules: true,
                // Meteor writes `/imports/…` for a path from the root.
                roots: vec![ROOT.into()],
                symlinks: false,
                node_path: false,
                ..ResolveOptions::default()
            };
            ResolverGeneric::new_with_file_system(View(Some(disk.clone())), options)
        };
        Self { disk: disk.clone(), resolvers: [Some(TsconfigDiscovery::Auto), None].map(resolver) }
    }

    /// A file of the project's, or what else it is.
    pub(crate) fn resolve(&self, from: &RepoPath, specifier: &str) -> Result<RepoPath, Target> {
        let find = |from: &RepoPath, specifier: &str| {
            let mut results = self.resolvers.iter().map(|it| it.resolve_file(Path::new(ROOT).join(from), specifier));
            results.find_map(|result| match result {
                Ok(resolution) => self.disk.find(resolution.path()).map(Ok),
                Err(error) => matches!(error, ResolveError::Builtin { .. }).then_some(Err(Target::Builtin)),
            })
        };
        // A workspace's entry points lead to a build that may not have been made.
        let workspace = self.disk.in_package(specifier);
        let unbuilt = workspace.into_iter().flat_map(|(folder, rest)| {
            let rest = rest.trim_start_matches("dist/");
            ["src", ".", "lib"].map(|source| {
                (folder.child("package.json"), format!("./{source}/{}", if rest.is_empty() { "index" } else { rest }))
            })
        });
        let is_ours = workspace.is_some()
            || specifier.starts_with(['.', '/', '~', '#', '$'])
            || specifier.starts_with("@/")
            || self.disk.aliases.iter().any(|alias| specifier.starts_with(alias) && alias != "@");
        let source = specifier.starts_with("./dist/").then(|| specifier.replacen("dist", "src", 1));
        let written = [specifier.to_owned()].into_iter().chain(source).map(|it| (from.clone(), it));
        let tries = written.chain(unbuilt);
        let is_built =
            |found: &Result<_, _>| workspace.is_some() && found.as_ref().is_ok_and(|it| self.disk.tree.is_ignored(it));
        tries.filter_map(|(from, specifier)| find(&from, &specifier)).min_by_key(is_built).unwrap_or(Err(if is_ours {
            Target::Missing
        } else {
            Target::Package
        }))
    }
}
