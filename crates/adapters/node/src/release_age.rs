//! A project's own setting for how old a release must be. Each manager spells it differently.

use std::time::Duration;

use codegenie_plan::ReleaseAge;
use codegenie_types::Range;
use serde_json::Value;

use crate::{npmrc, spec, yaml};

const MINUTE: f64 = 60.0;
const DAY: f64 = 86_400.0;

/// npm's is in days, and pnpm's in minutes.
pub(crate) fn in_npmrc(text: &str) -> Option<ReleaseAge> {
    let values = |name: &str| {
        let named = npmrc::parse(text).filter(|(key, _)| key.trim_end_matches("[]") == name);
        named.map(|(_, value)| value).collect::<Vec<_>>()
    };
    let read = |(name, unit): (&str, f64)| {
        let exempt = values(&format!("{name}-exclude"));
        rule(format!("{name} in .npmrc"), values(name).last()?, unit, exempt.iter().flat_map(|it| it.split(',')))
    };
    strictest([("min-release-age", DAY), ("minimum-release-age", MINUTE)].map(read))
}

/// In `pnpm-workspace.yaml` or `.yarnrc.yml`.
pub(crate) fn in_yaml(file: &str, settings: &Value) -> Option<ReleaseAge> {
    let read = |(name, exemptions): (&str, &str)| {
        let exempt = settings[exemptions].as_array().into_iter().flatten().filter_map(Value::as_str);
        rule(format!("{name} in {file}"), &yaml::text(&settings[name])?, MINUTE, exempt)
    };
    strictest(
        [("minimumReleaseAge", "minimumReleaseAgeExclude"), ("npmMinimalAgeGate", "npmPreapprovedPackages")].map(read),
    )
}

pub(crate) fn strictest(rules: impl IntoIterator<Item = Option<ReleaseAge>>) -> Option<ReleaseAge> {
    rules.into_iter().flatten().max_by_key(|rule| rule.age)
}

/// `written` is a number of `unit` seconds or, as Yarn allows, has a unit of its own.
fn rule<'a>(setting: String, written: &str, unit: f64, exempt: impl Iterator<Item = &'a str>) -> Option<ReleaseAge> {
    let number = written.trim_end_matches(char::is_alphabetic);
    let unit = match &written[number.len()..] {
        "" => unit,
        "ms" => 0.001,
        "s" => 1.0,
        "m" => MINUTE,
        "h" => 60.0 * MINUTE,
        "d" => DAY,
        "w" => 7.0 * DAY,
        _ => return None,
    };
    let age = Duration::try_from_secs_f64(number.trim().parse::<f64>().ok()? * unit).ok()?;
    let exempt = exempt.map(|it| spec::split_name(it.trim()));
    let exempt = exempt.map(|(name, versions)| (name.to_owned(), Range::npm(versions.trim_start_matches("npm:"))));
    Some(ReleaseAge { age, setting, exempt: exempt.collect() })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_manager_has_its_own_unit() {
        let hours = |rule: Option<ReleaseAge>| rule.unwrap().age.as_secs() / 3600;
        assert_eq!(hours(in_npmrc("\u{feff}min-release-age = 14\r\n")), 336);
        assert_eq!(hours(in_npmrc("minimum-release-age=120")), 2);
        assert_eq!(hours(in_yaml("", &json!({"minimumReleaseAge": 1440}))), 24);
        assert_eq!(hours(in_yaml("", &json!({"npmMinimalAgeGate": "1.5d"}))), 36);
        assert!(in_npmrc("min-release-age=null").is_none());
    }
}
