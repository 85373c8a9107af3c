//! Plans the fix of a generated monorepo, and of one ten times its size.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::loopback::serve;
use super::rig::{Rig, table};
use crate::shell::commit_all;

const PACKAGES_IN_A_WORKSPACE: usize = 100;
const LOCKED: &str = "1.2.3";
const FIXED: &str = "1.2.4";

pub(super) fn run(rig: &Rig) -> Result<()> {
    table("`remediate --dry-run` on a monorepo", "Packages | Workspaces | Findings | Planned | Time | Memory | Target");
    for (packages, target) in [(5_000, "3 s, 300 MB"), (50_000, "linear")] {
        let folder = rig.work.join(format!("monorepo-{packages}"));
        _ = std::fs::remove_dir_all(&folder);
        let repository = Monorepo { packages };
        let registry = serve(move |stream| repository.answer(&stream))?;
        repository.write(&folder.join("project"), &registry)?;
        repository.write_advisories(&folder.join("advisories"))?;
        std::fs::write(folder.join("npmrc"), format!("registry={registry}"))?;

        rig.time_and_memory(&folder, "home".as_ref(), &["vuln-index", "refresh", "--from=advisories"])?;
        let (cells, report) = rig.time_and_memory(&folder, "home".as_ref(), &["remediate", "--dry-run", "project"])?;
        let (all, planned) = (&report["findings_before"], report["would_fix"].as_array().context("no plan")?.len());
        println!("| {packages} | {} | {all} | {planned} | {cells} | {target} |", repository.workspaces());
    }
    Ok(())
}

/// Each workspace leads to a tree of packages of its own. Each of those also needs two of the last tenth, which all
/// share. One package in 47 is vulnerable, and the locked version of one in 5 pins what it needs.
#[derive(Clone, Copy)]
struct Monorepo {
    packages: usize,
}

impl Monorepo {
    fn workspaces(self) -> usize {
        self.packages / PACKAGES_IN_A_WORKSPACE
    }

    fn manifest(self, number: usize, version: &str, registry: &str) -> Value {
        let first_shared = self.packages / 10 * 9;
        let own = (3 * number..3 * number + 3).map(|it| it + self.workspaces()).filter(|it| *it < self.packages);
        let shared = [7_919, 104_729].map(|prime| first_shared + number * prime % (self.packages - first_shared));
        let range = if number.is_multiple_of(5) && version == LOCKED { LOCKED } else { "^1.2.0" };
        let needed = own.chain(shared.into_iter().filter(|_| number < first_shared));
        json!({
            "version": version,
            "resolved": format!("{registry}{0}/-/{0}-{version}.tgz", name(number)),
            "integrity": format!("sha512-{number:084}{}A==", if version == LOCKED { 'A' } else { 'B' }),
            "license": "MIT",
            "dependencies": needed.map(|it| (name(it), range)).collect::<Value>(),
        })
    }

    fn write(self, folder: &Path, registry: &str) -> Result<()> {
        let root = json!({"name": "monorepo", "workspaces": ["packages/*"]});
        let mut entries = json!({"": root});
        for number in 0..self.workspaces() {
            let (own, location) = (format!("workspace-{number}"), format!("packages/{number}"));
            let manifest = json!({"name": own, "version": "1.0.0", "dependencies": {name(number): "^1.2.0"}});
            std::fs::create_dir_all(folder.join(&location))?;
            std::fs::write(folder.join(&location).join("package.json"), format!("{manifest:#}"))?;
            entries[format!("node_modules/{own}")] = json!({"resolved": location, "link": true});
            entries[location] = manifest;
        }
        for number in 0..self.packages {
            entries[format!("node_modules/{}", name(number))] = self.manifest(number, LOCKED, registry);
        }
        std::fs::write(folder.join("package.json"), format!("{root:#}"))?;
        let lock = json!({"lockfileVersion": 3, "packages": entries});
        std::fs::write(folder.join("package-lock.json"), format!("{lock:#}"))?;
        commit_all(folder)
    }

    fn write_advisories(self, folder: &Path) -> Result<()> {
        std::fs::create_dir_all(folder)?;
        for number in (0..self.packages).step_by(47) {
            let range = json!({"type": "SEMVER", "events": [{"introduced": "0"}, {"fixed": FIXED}]});
            let record = json!({
                "id": format!("GHSA-made-up00-{number}"), "modified": "2024-01-01T00:00:00Z", "summary": "A made-up fault",
                "affected": [{"package": {"ecosystem": "npm", "name": name(number)}, "ranges": [range]}],
            });
            std::fs::write(folder.join(format!("{number}.json")), record.to_string())?;
        }
        Ok(())
    }

    /// Serves metadata on one connection, as its registry.
    fn answer(self, mut stream: &TcpStream) -> Result<()> {
        let registry = format!("http://{}/", stream.local_addr()?);
        let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
        while let Some(request) = lines.next() {
            lines.find(String::is_empty);
            let number = request.split([' ', '-']).nth(2).context("no package")?.parse()?;
            let (mut versions, mut time) = (json!({}), json!({}));
            for version in [LOCKED, FIXED, "1.3.0"] {
                let mut manifest = self.manifest(number, version, &registry);
                manifest["dist"] = json!({"tarball": manifest["resolved"], "integrity": manifest["integrity"]});
                (versions[version], time[version]) = (manifest, "2020-01-01T00:00:00Z".into());
            }
            let body = json!({"versions": versions, "time": time}).to_string();
            stream.write_all(format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes())?;
        }
        Ok(())
    }
}

fn name(number: usize) -> String {
    format!("package-{number}")
}
