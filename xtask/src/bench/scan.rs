//! `scan` against `osv-scanner scan --offline`, on the same advisories.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde_json::Value;

use super::rig::{Rig, sandbox, timed};
use super::table;

pub(super) fn run(rig: &Rig) -> Result<()> {
    let scanner =
        which::which("osv-scanner").context("put osv-scanner on PATH (conda-forge has it), or leave this part out")?;
    let database = rig.work.join("osv-database");
    std::fs::create_dir_all(database.join("osv-scanner/npm"))?;
    std::fs::write(database.join("osv-scanner/npm/all.zip"), std::fs::read(&rig.advisories)?)?;

    table(
        "`scan` against `osv-scanner scan --offline`",
        "Project | Packages | Findings | Only one finds | codegenie | osv-scanner | Times faster",
    );
    for case in rig.cases()? {
        let project = rig.project(&case["name"])?;
        let ours = || timed(rig.codegenie().args(["scan", "--format=json"]).arg(&project), &[0, 1]);
        let theirs = || {
            let mut command = sandbox(&[&database, &project, &scanner]);
            command.env("OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY", &database).arg(&scanner);
            timed(
                command
                    .args(["scan", "source", "--offline", "-f", "json", "-L"])
                    .arg(project.join("package-lock.json")),
                &[0, 1],
            )
        };
        let (report, other) = (ours()?.1, theirs()?.1);
        let triple = |id: &Value, package: &Value, version: &Value| format!("{id} {package} {version}");
        let found: BTreeSet<_> =
            items(&report["findings"]).map(|it| triple(&it["id"], &it["package"], &it["version"])).collect();
        let also_found = items(&other["results"][0]["packages"]).flat_map(|entry| {
            items(&entry["vulnerabilities"])
                .map(|it| triple(&it["id"], &entry["package"]["name"], &entry["package"]["version"]))
        });
        let differences = found.symmetric_difference(&also_found.collect()).count();

        let (ours, theirs) = (rig.median(|| Ok(ours()?.0))?, rig.median(|| Ok(theirs()?.0))?);
        let times = format!("{:.0} ms | {theirs:.1} s | {:.0}", ours * 1e3, theirs / ours);
        println!("| {} | {} | {} | {differences} | {times} |", case["name"], report["packages"], found.len());
    }
    Ok(())
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
