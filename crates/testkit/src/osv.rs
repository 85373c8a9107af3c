use std::io::{Cursor, Write};

use serde_json::{Value, json};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

/// The OSV record `GHSA-test-0000-<number>`, also known as `CVE-2099-<number>`.
///
/// `ranges` is like `"0..1.0.1 2.0.0.."`: from the version that introduced it to the one that fixed it, if any.
pub fn advisory(number: u32, package: &str, ranges: &str) -> Value {
    let events = ranges.split(' ').flat_map(|range| {
        let (introduced, fixed) = range.split_once("..").unwrap();
        [Some(json!({"introduced": introduced})), (!fixed.is_empty()).then(|| json!({"fixed": fixed}))]
    });
    json!({
        "id": format!("GHSA-test-0000-{number:04}"),
        "aliases": [format!("CVE-2099-{number:04}")],
        "modified": "2024-01-01T00:00:00Z",
        "summary": format!("A made-up fault in {package}"),
        "database_specific": {"severity": "HIGH"},
        "affected": [{
            "package": {"ecosystem": "npm", "name": package},
            "ranges": [{"type": "SEMVER", "events": events.flatten().collect::<Value>()}],
        }],
    })
}

/// The same for a crate, as `RUSTSEC-2099-<number>`.
pub fn crate_advisory(number: u32, package: &str, ranges: &str) -> Value {
    let mut record = advisory(number, package, ranges);
    record["id"] = format!("RUSTSEC-2099-{number:04}").into();
    record["affected"][0]["package"]["ecosystem"] = "crates.io".into();
    record
}

/// The same for a Python package, as `PYSEC-2099-<number>`.
pub fn python_advisory(number: u32, package: &str, ranges: &str) -> Value {
    let mut record = advisory(number, package, ranges);
    record["id"] = format!("PYSEC-2099-{number}").into();
    record["affected"][0]["package"]["ecosystem"] = "PyPI".into();
    record["affected"][0]["ranges"][0]["type"] = "ECOSYSTEM".into();
    record
}

/// An archive of these file names and contents.
pub fn zip(files: impl IntoIterator<Item = (String, String)>) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, contents) in files {
        archive.start_file(name, SimpleFileOptions::default()).unwrap();
        archive.write_all(contents.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}
