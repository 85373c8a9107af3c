//! Generated input the size of OSV's whole npm export and of a very large monorepo.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::rig::{Rig, table};

const RECORDS: usize = 230_000;
const ENTRIES: [usize; 3] = [7_500, 15_000, 30_000];

pub(super) fn run(rig: &Rig) -> Result<()> {
    let folder = rig.work.join("scale");
    std::fs::create_dir_all(folder.join("project"))?;
    let measure = |arguments: &[&str]| rig.time_and_memory(&folder, "home".as_ref(), arguments);

    table("Generated input", "What | Time | Memory | Target");
    write_archive(&folder.join("all.zip"))?;
    let (cells, summary) = measure(&["vuln-index", "refresh", "--from=all.zip"])?;
    println!("| Import of {} records from a zip64 archive | {cells} | 30 s, 250 MB |", summary["imported"]);
    for entries in ENTRIES {
        write_project(&folder.join("project"), entries, |number| format!("package-{number}"))?;
        let (cells, report) = measure(&["scan", "project"])?;
        let findings = report["findings"].as_array().context("no findings")?.len();
        let target = if entries == ENTRIES[1] { "0.5 s, 150 MB" } else { "linear" };
        println!("| `scan` of {} lock entries, with {findings} findings | {cells} | {target} |", report["packages"]);
    }
    Ok(())
}

/// One record in fifty is about a package that the project could lock. The rest are malware, as in the real export.
fn write_archive(path: &Path) -> Result<()> {
    let mut archive = ZipWriter::new(BufWriter::new(File::create(path)?));
    for number in 0..RECORDS {
        let (id, name, end) = match number % 50 {
            0 => (format!("GHSA-made-up00-{number}"), format!("package-{}", number / 5), json!({"fixed": "1.2.4"})),
            _ => (format!("MAL-2099-{number}"), format!("malware-{number}"), json!({"last_affected": "9.9.9"})),
        };
        let range = json!({"type": "SEMVER", "events": [{"introduced": "0"}, end]});
        let record = json!({
            "id": id, "modified": "2024-01-01T00:00:00Z", "aliases": [format!("CVE-2099-{number}")],
            "summary": format!("A made-up fault in {name}"), "details": "Words about it. ".repeat(60),
            "affected": [{"package": {"ecosystem": "npm", "name": name}, "ranges": [range]}],
            "database_specific": {"origins": vec![json!({"source": "made-up", "sha256": "0".repeat(64)}); 3]},
        });
        archive.start_file(format!("{id}.json"), SimpleFileOptions::default().compression_level(Some(1)))?;
        archive.write_all(format!("{record:#}").as_bytes())?;
    }
    Ok(archive.finish()?.flush()?)
}

/// A tree in which each package needs the next three.
pub(super) fn write_project(folder: &Path, entries: usize, name: impl Fn(usize) -> String) -> Result<()> {
    let needs =
        |first: usize| (first..entries.min(first + 3)).map(|number| (name(number), "^1.0.0")).collect::<Value>();
    let manifest = json!({"name": "large", "dependencies": needs(0)});
    let packages = (0..entries).map(|number| {
        let name = name(number);
        let entry = json!({
            "version": "1.2.3",
            "resolved": format!("https://registry.example/{name}/-/{name}-1.2.3.tgz"),
            "integrity": format!("sha512-{number:088}"), "license": "MIT",
            "dependencies": needs(3 * number + 3), "engines": {"node": ">=14"},
        });
        (format!("node_modules/{name}"), entry)
    });
    let packages: Value = [(String::new(), manifest.clone())].into_iter().chain(packages).collect();
    std::fs::write(folder.join("package.json"), manifest.to_string())?;
    Ok(std::fs::write(
        folder.join("package-lock.json"),
        format!("{:#}", json!({"lockfileVersion": 3, "packages": packages})),
    )?)
}
