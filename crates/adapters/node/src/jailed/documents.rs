//! Finds an installed package's changelog and types.

use std::io::{BufReader, Read};

use cap_std::fs::Dir;
use codegenie_ports::Document;
use codegenie_support::changelog::{MAX_DOCUMENT_BYTES, is_changelog};
use serde_json::Value;

use crate::project::MANIFEST;

/// `place` is the package's folder, or the archive that Berry keeps it in.
pub(super) fn documents(tree: &Dir, place: &str) -> Option<Vec<Document>> {
    if tree.is_file(place) {
        let mut archive = zip::ZipArchive::new(BufReader::new(tree.open(place).ok()?)).ok()?;
        let all: Vec<_> =
            (0..archive.len()).filter_map(|at| Some(archive.name_for_index(at)?.ok()?.to_string())).collect();
        let folder = all.iter().filter_map(|it| it.strip_suffix(MANIFEST)).min_by_key(|it| it.len())?;
        let names = all.iter().filter_map(|it| it.strip_prefix(folder)).map(str::to_owned);
        return Some(choose(names, |path| text(archive.by_name(&format!("{folder}{path}")).ok()?)));
    }
    let folder = tree.open_dir(place).ok()?;
    let names = folder.entries().ok()?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
    // Only a regular file: opening a pipe that a script left there would wait for ever.
    Some(choose(names, |path| text(folder.is_file(path).then(|| folder.open(path))?.ok()?)))
}

fn choose(names: impl Iterator<Item = String>, mut read: impl FnMut(&str) -> Option<String>) -> Vec<Document> {
    let mut paths: Vec<_> = names.filter(|name| is_changelog(name)).map(|name| (name, true)).collect();
    paths.sort();
    let manifest: Value = read(MANIFEST).and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
    let beside_main = format!("{}.d.ts", manifest["main"].as_str().unwrap_or("index").trim_end_matches(".js"));
    let types = manifest["types"].as_str().or(manifest["typings"].as_str()).unwrap_or(&beside_main);
    paths.push((types.trim_start_matches("./").to_owned(), false));
    let document = |(path, is_changelog): (String, _)| Some(Document { text: read(&path)?, path, is_changelog });
    paths.into_iter().filter_map(document).collect()
}

fn text(file: impl Read) -> Option<String> {
    let mut bytes = Vec::new();
    file.take(MAX_DOCUMENT_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
