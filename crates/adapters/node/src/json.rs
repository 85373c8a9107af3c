//! JSON files that can be changed without disturbing a byte of what did not change.

use std::collections::HashMap;
use std::fmt;

use codegenie_support::conflict_markers;
use codegenie_types::{Contents, Error, RepoPath, Result};
use serde::de::{Deserializer, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

pub(crate) type Object = Map<String, Value>;

/// A file that holds one JSON object.
pub(crate) struct Document {
    pub path: RepoPath,
    pub text: Contents,
    pub value: Value,
}

impl Document {
    /// `kind` begins the id of any error, as in `lockfile.malformed`.
    pub(crate) fn parse(kind: &str, path: RepoPath, text: Contents) -> Result<Self> {
        let error = |id: &str, why: &dyn fmt::Display| Error::lasting(&format!("{kind}.{id}"), format!("{path} {why}"));

        match serde_json::from_str::<Object>(body(&text)) {
            Ok(object) => Ok(Self { path, value: object.into(), text }),
            Err(cause) => Err(match conflict_markers(kind, &path, &text) {
                Some(conflict) => conflict,
                None if cause.to_string().starts_with("recursion limit") => {
                    error("too_deep", &"nests deeper than the limit of 128 levels")
                }
                None if !text.is_utf8() => {
                    error("malformed", &format!("is not UTF-8 text, or not valid JSON: {cause}"))
                }
                None => error("malformed", &format!("is not a valid JSON object: {cause}")),
            }),
        }
    }

    /// The text with `new` in place of the value: same BOM, line ends, indent, key order and final newline.
    pub(crate) fn rewritten(&self, new: &Value) -> Contents {
        let body = body(&self.text);
        let (before, after) = self.text.split_once(body).unwrap_or_default();
        let indent = body.lines().map(|line| &line[..line.len() - line.trim_start().len()]).find(|it| !it.is_empty());
        let style = Style { indent: indent.unwrap_or_default() };
        let line_start = if body.contains("\r\n") { "\r\n" } else { "\n" };
        let body = style.splice(body, &self.value, new, body.contains('\n').then_some(line_start));
        self.text.edited(&format!("{before}{body}{after}"))
    }
}

fn body(text: &str) -> &str {
    text.trim_start_matches('\u{feff}').trim_ascii()
}

struct Style<'a> {
    indent: &'a str,
}

impl Style<'_> {
    /// Rewrites `text`, which spells `old`. `line_start` is the line break and indent of the line that it begins on.
    fn splice(&self, text: &str, old: &Value, new: &Value, line_start: Option<&str>) -> String {
        if old == new {
            return text.to_owned();
        }
        let members = members(text);
        let new_object = new.as_object().filter(|object| !object.is_empty());
        let (Some(new_object), Some(first), Some(last)) = (new_object, members.first(), members.last()) else {
            return self.print(new, line_start);
        };
        // A record that has new values and a new order of fields was replaced, and not edited.
        let shared = |a: &Value, b: &Value| {
            a.as_object()
                .into_iter()
                .flat_map(Map::keys)
                .filter(|key| b.get(key).is_some())
                .cloned()
                .collect::<Vec<_>>()
        };
        if strings(old).any(|(name, value)| new[name] != value) && shared(old, new) != shared(new, old) {
            return self.print(new, line_start);
        }
        let start = |part: &RawValue| part.get().as_ptr().addr() - text.as_ptr().addr();
        let end = |part: &RawValue| start(part) + part.get().len();
        let gap_before = |index: usize| &text[end(members[index - 1].value)..start(members[index].key)];

        let lead = &text[1..start(first.key)];
        let colon = &text[end(first.key)..start(first.value)];
        let comma = if members.len() > 1 { gap_before(members.len() - 1).to_owned() } else { format!(",{lead}") };
        let line_start = lead.rfind("\r\n").or_else(|| lead.rfind('\n')).map(|at| &lead[at..]);

        // Each new key goes after the old key that precedes it in `new`.
        let mut additions = HashMap::<_, Vec<_>>::new();
        let mut anchor = None;
        for (name, value) in new_object {
            if old.get(name).is_some() {
                anchor = Some(name.as_str());
            } else {
                let member = format!("{}{colon}{}", Value::from(name.as_str()), self.print(value, line_start));
                additions.entry(anchor).or_default().push((comma.as_str(), member));
            }
        }
        // Of keys that repeat, npm reads the last.
        let effective: HashMap<_, _> =
            members.iter().enumerate().map(|(index, it)| (it.name.as_str(), index)).collect();

        let mut parts = additions.remove(&None).unwrap_or_default();
        for (index, Member { name, key, value }) in members.iter().enumerate() {
            let Some(new) = new_object.get(name) else { continue };
            let new = if effective[name.as_str()] == index { new } else { &old[name] };
            let member =
                text[start(key)..start(value)].to_owned() + &self.splice(value.get(), &old[name], new, line_start);
            parts.push((if index == 0 { &comma } else { gap_before(index) }, member));
            parts.extend(additions.remove(&Some(name)).unwrap_or_default());
        }
        let joined =
            parts.iter().enumerate().flat_map(|(index, (gap, member))| [if index == 0 { lead } else { gap }, member]);
        ["{"].into_iter().chain(joined).chain([&text[end(last.value)..]]).collect()
    }

    fn print(&self, value: &Value, line_start: Option<&str>) -> String {
        let mut bytes = Vec::new();
        let mut serializer =
            Serializer::with_formatter(&mut bytes, PrettyFormatter::with_indent(self.indent.as_bytes()));
        match line_start.filter(|_| value.serialize(&mut serializer).is_ok()) {
            Some(line_start) => String::from_utf8_lossy(&bytes).replace('\n', line_start),
            None => value.to_string(),
        }
    }
}

/// An object's members, as slices of its text. None if it is not an object.
pub(crate) fn members(object: &str) -> Vec<Member<'_>> {
    serde_json::from_str::<Members>(object).map(|members| members.0).unwrap_or_default()
}

struct Members<'a>(Vec<Member<'a>>);

pub(crate) struct Member<'a> {
    pub name: String,
    pub key: &'a RawValue,
    pub value: &'a RawValue,
}

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = map.next_entry::<&RawValue, _>()? {
            let name = serde_json::from_str(key.get()).map_err(serde::de::Error::custom)?;
            self.0.push(Member { name, key, value });
        }
        Ok(self)
    }
}

/// The place that `field` leads to, made if need be.
pub(crate) fn slot<'a>(root: &'a mut Value, field: &[impl AsRef<str>]) -> &'a mut Value {
    field.iter().fold(root, |value, key| {
        if !value.is_object() {
            *value = Object::new().into();
        }
        &mut value[key.as_ref()]
    })
}

/// The members of `value` that are strings. Nothing if it is not an object, as old packages have it.
pub(crate) fn strings(value: &Value) -> impl Iterator<Item = (&str, &str)> {
    value.as_object().into_iter().flatten().filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn parse(text: &str) -> Result<Document> {
        Document::parse("manifest", RepoPath::default().child("package.json"), text.into())
    }

    #[track_caller]
    fn check(before: &str, edit: impl FnOnce(&mut Value), after: &str) {
        let document = parse(before).unwrap();
        let mut value = document.value.clone();
        edit(&mut value);
        assert_eq!(&*document.rewritten(&value), after);
    }

    #[test]
    fn only_the_changed_value_moves() {
        check(
            "\u{feff}{\r\n\t\"z\": [1,  2],\r\n\r\n\t\"a\" : {\"\\u0062\": \"1\"}\r\n}",
            |value| value["a"]["b"] = "2".into(),
            "\u{feff}{\r\n\t\"z\": [1,  2],\r\n\r\n\t\"a\" : {\"\\u0062\": \"2\"}\r\n}",
        );
    }

    #[test]
    fn additions_take_the_files_style() {
        let add = |value: &mut Value| value["b"] = json!({"c": [1]});
        check(
            "{\r\n\t\"a\": 1\r\n}\r\n",
            add,
            "{\r\n\t\"a\": 1,\r\n\t\"b\": {\r\n\t\t\"c\": [\r\n\t\t\t1\r\n\t\t]\r\n\t}\r\n}\r\n",
        );
        check("{\n    \"b\": {}\n}", add, "{\n    \"b\": {\n        \"c\": [\n            1\n        ]\n    }\n}");
        check(r#"{"a":1}"#, add, r#"{"a":1,"b":{"c":[1]}}"#);
    }

    #[test]
    fn of_a_repeated_key_the_last_is_edited() {
        check(r#"{"a": 1, "a": 2}"#, |value| value["a"] = 3.into(), r#"{"a": 1, "a": 3}"#);
    }

    #[test]
    fn errors_name_their_cause() {
        let id = |text: &str| parse(text).err().unwrap().id().to_owned();
        assert_eq!(id("{\n<<<<<<< HEAD\n}"), "manifest.conflict_markers");
        assert_eq!(id(&"{\"a\":".repeat(100_000)), "manifest.too_deep");
        assert_eq!(id("[]"), "manifest.malformed");
        assert_eq!(id(""), "manifest.malformed");
    }

    fn objects() -> impl Strategy<Value = Value> {
        let object = |inner| prop::collection::vec(("[a-d\"é]", inner), 0..4).prop_map(Value::from_iter);
        let leaf = prop_oneof![Just(json!([1])), "[ab\n]".prop_map(Value::from)];
        object(leaf.prop_recursive(3, 20, 4, object).boxed())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_rewrite_reads_back_and_stays_tidy(old in objects(), new in objects()) {
            let rewritten = parse(&format!("{old:#}")).unwrap().rewritten(&new).to_string();
            let read = parse(&rewritten).unwrap().value;
            prop_assert_eq!(&read, &new);
            prop_assert!(old == json!({}) || rewritten == format!("{read:#}"), "{}", rewritten);
        }
    }
}
