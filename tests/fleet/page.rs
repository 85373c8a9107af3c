//! The report's page, in a real browser.

use super::*;

const HOSTILE: &str = r#"<img src=x onerror="document.title='ran'"><script>document.title='ran'<\script>&lt;'"#;

/// Replaces the page with what the browser has made of it.
const PROBE: &str = "<script>addEventListener('load', () => { const all = [...document.querySelectorAll('*')];
document.documentElement.textContent = '@@' + encodeURIComponent(JSON.stringify({
  title: document.title, text: document.body.textContent,
  tags: [...new Set(all.map(it => it.localName))].sort().join(' '), scripts: document.scripts.length,
  attributes: [...new Set(all.flatMap(it => it.getAttributeNames()))].sort().join(' '),
  loaded: performance.getEntriesByType('resource').length,
})) + '@@' })</script>";

#[test]
fn hostile_names_stay_text() {
    let world = World::major();
    let mut record = advisory(1, "lib", "0..2.0.0");
    record["summary"] = format!("</td></table><h1>{HOSTILE}\u{202e}<!--").into();
    world.advise(&record);
    world.repo.git(&["clone", "--quiet", ".", &format!("../{HOSTILE}")]);
    list(&world, &[HOSTILE, "</style><iframe src=absent>\x1b[2J"]);
    let ran: Ran = command(&world, &["run", "list", "--cve", CVE]).output().unwrap().into();
    assert!(!(ran.exits(4).stdout.clone() + &ran.stderr).contains('\x1b'));

    // Without its policy, so that only the escaping protects it.
    let page = std::fs::read_to_string(world.path(".codegenie/fleet/report.html")).unwrap();
    assert!(page.contains("default-src 'none'"));
    std::fs::write(world.path("page.html"), page.replacen("Content-Security-Policy", "none", 1) + PROBE).unwrap();
    let mut chromium = world.command("chromium");
    chromium.args(["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking", "--dump-dom"]);
    chromium.args(["--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]);
    let output =
        chromium.args(nix::unistd::geteuid().is_root().then_some("--no-sandbox")).arg(world.path("page.html")).output();
    let dom = Ran::from(output.unwrap());
    let seen = dom.exits(0).stdout.split("@@").nth(1).unwrap();
    let seen: Value = serde_json::from_slice(&percent_encoding::percent_decode_str(seen).collect::<Vec<_>>()).unwrap();

    assert_eq!(json!([seen["title"], seen["scripts"], seen["loaded"]]), json!(["codegenie fleet", 1, 0]));
    let own = "b body code details h1 h2 head html li meta p script style summary table tbody td th thead title tr ul";
    assert_eq!(json!([seen["tags"], seen["attributes"]]), json!([own, "charset class content http-equiv lang name"]));
    let text = seen["text"].as_str().unwrap();
    for words in ["Waiting for a person", "By advisory", HOSTILE, "</td></table><h1>", r"\u{202e}", "</style><iframe"] {
        assert!(text.contains(words), "no {words} in {text}");
    }
}
