//! Points the packages that would download a browser or a server at the machine's own.

use cap_std::fs::{Dir, Permissions, PermissionsExt};
use codegenie_ports::{JailSpec, MachineProgram, SubprocessJail};
use codegenie_support::jails::{quoted, volume_error, write};
use codegenie_types::{Error, RepoPath, Result, ServiceKind};
use serde_json::Value;

use super::{SCRATCH, steps};

const USE_A_BROWSER: [&str; 4] = ["karma-chrome-launcher", "puppeteer", "puppeteer-core", "playwright-core"];

/// Where Playwright's releases look for Chromium, in the folder of a revision.
const PLAYWRIGHTS_PATHS: [&str; 4] = [
    "chrome-linux/chrome",
    "chrome-linux/headless_shell",
    "chrome-linux64/chrome",
    "chrome-headless-shell-linux64/chrome-headless-shell",
];

/// Sets `spec` up for the installed packages, whose places `find` gives by name. A jail sees `tree` at `root`.
///
/// Returns why a program that they use could not be offered, each with a word that a failure for want of it shows.
pub(crate) fn offer_programs(
    jail: &dyn SubprocessJail,
    spec: &mut JailSpec,
    (tree, root): (&Dir, &str),
    find: impl Fn(&str) -> Vec<String>,
) -> Result<Vec<(&'static str, Error)>> {
    let mut missing = Vec::new();
    let mut locate = |program, sign, users: &[&str]| {
        users.iter().find(|name| !find(name).is_empty())?;
        let found = jail.locate(program).map_err(|error| missing.push((sign, error))).ok()?;
        spec.toolchain.read_only.extend(found.read_only);
        Some(found.file.display().to_string())
    };
    let mongod = locate(MachineProgram::Server(ServiceKind::Mongodb), "mongo", &["mongodb-memory-server-core"]);
    let browser = locate(MachineProgram::Browser, "chrom", &USE_A_BROWSER);
    let mut set = |name: &str, value: &str| _ = spec.env.entry(name.to_owned()).or_insert_with(|| value.to_owned());
    if let Some(mongod) = mongod {
        set("MONGOMS_SYSTEM_BINARY", &mongod);
        set("MONGOMS_SYSTEM_BINARY_VERSION_CHECK", "false");
    }
    let Some(browser) = browser else { return Ok(missing) };

    // The jail is its sandbox, and has no room for another and no screen.
    let script = format!("#!/bin/sh\nexec {} --no-sandbox --headless --disable-gpu \"$@\"\n", quoted(&browser));
    let folder = format!("{SCRATCH}/browsers");
    let revisions = find("playwright-core").into_iter().flat_map(|place| playwrights_folders(tree, &place));
    let paths = revisions.flat_map(|revision| PLAYWRIGHTS_PATHS.map(|path| format!("{revision}/{path}")));
    for path in
        paths.chain(["chromium".to_owned()]).filter_map(|it| RepoPath::default().join(&format!("{folder}/{it}")))
    {
        write(tree, &path, &script)?;
        tree.set_permissions(path, Permissions::from_mode(0o755)).map_err(volume_error)?;
    }
    for name in ["CHROME_BIN", "CHROMIUM_BIN", "PUPPETEER_EXECUTABLE_PATH"] {
        set(name, &format!("{root}/{folder}/chromium"));
    }
    set("PLAYWRIGHT_BROWSERS_PATH", &format!("{root}/{folder}"));
    set("PLAYWRIGHT_SKIP_VALIDATE_HOST_REQUIREMENTS", "1");
    Ok(missing)
}

fn playwrights_folders(tree: &Dir, place: &str) -> Vec<String> {
    let list = RepoPath::default().join(place).and_then(|it| steps::read(tree, &it.child("browsers.json")));
    let list: Value = list.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
    let folder = |browser: &Value| {
        let name = browser["name"].as_str().filter(|name| ["chromium", "chromium-headless-shell"].contains(name))?;
        Some(format!("{}-{}", name.replace('-', "_"), browser["revision"].as_str()?.parse::<u32>().ok()?))
    };
    list["browsers"].as_array().into_iter().flatten().filter_map(folder).collect()
}
