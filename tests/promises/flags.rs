//! Every command and flag.

use crate::world::*;

const FILTERS: &str = "--manager --min-severity --omit-dev";
const CHOICES: &str =
    "--allow-major --approval --cve --max-retries --max-test-runs --min-release-age --repair --test-command";
const JAIL: &str = "--allow-host --disk-limit --env --forward-port --install-timeout --memory-limit --test-timeout";
const TAKEOVER: &str = "--by --env --repo";

const COMMANDS: [(&str, &[&str]); 19] = [
    ("remediate", &[FILTERS, CHOICES, JAIL, "--copy --dry-run"]),
    ("scan", &[FILTERS]),
    ("gate", &["--depth --diff --rolls"]),
    ("eval run", &[JAIL, "--cases --tiers --with-verdict"]),
    ("fleet run", &[FILTERS, CHOICES, JAIL, "--jobs --label --now --out --push --scan-only --task-queue --temporal"]),
    ("fleet worker", &[JAIL, "--jobs --task-queue --temporal"]),
    ("fleet approve", &["--by --out --push --temporal"]),
    ("fleet reject", &["--by --temporal"]),
    ("runs list", &["--repo"]),
    ("runs show", &["--repo"]),
    ("runs resume", &[TAKEOVER]),
    ("runs approve", &[TAKEOVER]),
    ("runs reject", &[TAKEOVER]),
    ("runs replay", &[TAKEOVER, "--skip-validation"]),
    ("audit verify", &[]),
    ("vuln-index refresh", &["--from --full"]),
    ("vuln-index status", &[]),
    ("doctor", &[]),
    ("completions", &[]),
];

#[test]
fn each_command_still_has_its_flags() {
    let world = World::new();
    for (command, groups) in COMMANDS {
        let arguments: Vec<_> = command.split(' ').chain(["--help"]).collect();
        let help = world.text(&arguments);
        let words: Vec<_> = help.exits(0).stdout.split_whitespace().collect();
        for flag in groups.iter().flat_map(|group| group.split(' ')).chain(["--format"]) {
            assert!(words.contains(&flag), "`{command}` has lost {flag}");
        }
    }
    world.text(&["remediate", "--no-such-flag"]).exits(2);
}
