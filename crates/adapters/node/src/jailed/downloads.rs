//! Packages whose install script downloads a program, and their own switches for doing without it.

use std::collections::{BTreeMap, HashSet};

use codegenie_plan::Graph;
use codegenie_ports::{JailOutcome, JailRun};

/// The package, the variable and its value.
const SWITCHES: &[(&str, &str, &str)] = &[
    ("@playwright/browser-chromium", "PLAYWRIGHT_SKIP_BROWSER_DOWNLOAD", "1"),
    ("@playwright/browser-firefox", "PLAYWRIGHT_SKIP_BROWSER_DOWNLOAD", "1"),
    ("@playwright/browser-webkit", "PLAYWRIGHT_SKIP_BROWSER_DOWNLOAD", "1"),
    ("@sentry/cli", "SENTRYCLI_SKIP_DOWNLOAD", "1"),
    ("chromedriver", "CHROMEDRIVER_SKIP_DOWNLOAD", "true"),
    ("cypress", "CYPRESS_INSTALL_BINARY", "0"),
    ("electron", "ELECTRON_SKIP_BINARY_DOWNLOAD", "1"),
    ("geckodriver", "GECKODRIVER_SKIP_DOWNLOAD", "true"),
    ("mongodb-memory-server", "MONGOMS_DISABLE_POSTINSTALL", "1"),
    ("playwright", "PLAYWRIGHT_SKIP_BROWSER_DOWNLOAD", "1"),
    ("playwright-chromium", "PLAYWRIGHT_SKIP_BROWSER_DOWNLOAD", "1"),
    ("puppeteer", "PUPPETEER_SKIP_CHROMIUM_DOWNLOAD", "true"),
    ("puppeteer", "PUPPETEER_SKIP_DOWNLOAD", "true"),
];

/// How to run the install scripts again after the jail kept them from a host. They get their chance first, since the
/// user may have allowed the download.
pub(crate) struct SkippedDownloads {
    pub env: BTreeMap<String, String>,
    pub note: String,
}

impl SkippedDownloads {
    /// `None` unless `run` failed for want of a host, and names a locked package that has a switch.
    pub(crate) fn after(run: &JailRun, graph: &Graph) -> Option<Self> {
        let JailOutcome::NetworkDenied(hosts) = &run.outcome else { return None };
        let locked: HashSet<_> = graph.pins().map(|(_, pin)| pin.name.as_str()).collect();
        let switches = SWITCHES.iter().filter(|(package, ..)| locked.contains(package));
        switches.clone().find(|(package, ..)| run.output.contains(package))?;
        let env: BTreeMap<_, _> = switches.map(|&(_, name, value)| (name.to_owned(), value.to_owned())).collect();
        let settings: Vec<_> = env.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let note = format!(
            "install scripts could not reach {}, so they ran with {}; what they would download was not checked",
            hosts.join(", "),
            settings.join(" ")
        );
        Some(Self { env, note })
    }
}
