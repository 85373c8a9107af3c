//! One CVE on a project of about 500 packages: codegenie's own share of the time, and the whole against bare npm.

use std::os::unix::fs::PermissionsExt;

use anyhow::Result;

use super::rig::{Rig, seconds, table};

const PROJECT: &str = "fastify-swagger";
const CVE: &str = "CVE-2021-23337";

pub(super) fn run(rig: &Rig) -> Result<()> {
    let project = rig.project(PROJECT)?;
    let fix = || {
        let mut command = rig.codegenie();
        command.args(["remediate", "--cve", CVE]).arg(&project);
        command
    };
    seconds(&mut fix(), &[0])?;
    let whole = rig.median(|| seconds(&mut fix(), &[0]))?;

    // A stand-in for bwrap notes how long each jailed command takes. The rest of the run is codegenie's own.
    let (shims, log) = (rig.work.join("shims"), rig.work.join("jail-microseconds"));
    std::fs::create_dir_all(&shims)?;
    let (bwrap, noted) = (which::which("bwrap")?.display().to_string(), log.display());
    let script = format!(
        "#!/bin/bash\n[ \"$1\" = --args ] || exec '{bwrap}' \"$@\"\nstart=${{EPOCHREALTIME/./}}\n'{bwrap}' \"$@\"\nstatus=$?\n\
         echo $((${{EPOCHREALTIME/./}} - start)) >> '{noted}'\nexit $status\n"
    );
    std::fs::write(shims.join("bwrap"), script)?;
    std::fs::set_permissions(shims.join("bwrap"), PermissionsExt::from_mode(0o755))?;
    let path = format!("{}:{}", shims.display(), std::env::var("PATH")?);
    let own = rig.median(|| {
        std::fs::write(&log, "")?;
        let total = seconds(fix().env("PATH", &path), &[0])?;
        Ok(total - std::fs::read_to_string(&log)?.lines().map(str::parse::<f64>).sum::<Result<f64, _>>()? / 1e6)
    })?;

    let bare = rig.bare_install_and_test(&project)?;
    table(&format!("One fix: {CVE} in {PROJECT}"), "What | Measured | Target");
    println!("| codegenie's own time, outside jailed commands | {:.0} ms | under 500 ms |", own * 1e3);
    println!(
        "| Whole run against `npm ci && npm test` | {whole:.1} s / {bare:.1} s = {:.2} | at most 1.5 |",
        whole / bare
    );
    Ok(())
}
