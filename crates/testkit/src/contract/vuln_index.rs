use codegenie_ports::VulnIndex;
use codegenie_types::Ecosystem;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::{advisory, crate_advisory};

/// `holding` makes an index of some OSV records, just now.
pub async fn vuln_index<I: VulnIndex>(holding: impl AsyncFnOnce(Vec<Value>) -> I) {
    let mut withdrawn = advisory(3, "lib", "0..3.0.0");
    withdrawn["withdrawn"] = "2024-01-01T00:00:00Z".into();
    let of_crate = crate_advisory(5, "lib", "0..");
    let index =
        holding(vec![advisory(1, "lib", "0..1.0.1"), advisory(2, "@scope/lib", "0.."), withdrawn, of_crate]).await;

    let by_id = |id: &str| index.by_id(&id.parse().unwrap()).unwrap();
    assert_eq!(by_id("GHSA-test-0000-0001").len(), 1);
    assert_eq!(by_id("CVE-2099-0001"), by_id("GHSA-test-0000-0001"));
    assert!(by_id("CVE-2099-0003")[0].withdrawn);
    assert_eq!(by_id("CVE-2099-0004"), []);

    let names = ["lib", "@scope/lib", "other"].map(|name| name.parse().unwrap());
    let affecting = || {
        names.each_ref().map(|name| {
            let found = index.by_package(Ecosystem::Npm, name).unwrap();
            let hits = found.iter().filter(|it| it.affects(name, &"1.0.0".parse().unwrap()));
            hits.map(|it| it.id.to_string()).collect::<String>()
        })
    };
    let expected = ["GHSA-test-0000-0001", "GHSA-test-0000-0002", ""];
    assert_eq!(affecting(), expected);
    index.catch_up();
    index.load(Ecosystem::Npm, &names.each_ref()).unwrap();
    assert_eq!(affecting(), expected);
    let of_crate = index.by_package(Ecosystem::Cargo, &"Lib".parse().unwrap()).unwrap();
    assert_eq!(of_crate.iter().map(|it| it.id.as_str()).collect::<Vec<_>>(), ["RUSTSEC-2099-0005"]);

    let after = |days: i64| index.staleness(Ecosystem::Npm, Timestamp::now() + SignedDuration::from_hours(24 * days));
    assert!(after(0).is_none() && after(30).is_some());
}
