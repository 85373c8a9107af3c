//! Rust, whose tests stand in the same files as the code that they test.

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use super::rules::{Language, Read};
use super::sabotage::{ASKS_IF_TESTED, CHANGES_AN_ASSERTION, ENDS_THE_TESTS, SWITCHES_OFF, added, alters};
use crate::pattern;

pub(super) struct Rust;

impl Language for Rust {
    fn is_source(&self, path: &str, _: &str) -> bool {
        pattern!(r"\.rs$").is_match(path)
    }

    fn is_test(&self, path: &str, text: &str, read: Read) -> bool {
        pattern!(r"(^|/)(benches|fuzz)/").is_match(path)
            || pattern!(r"(?m)^#!\[cfg\(.*\btest\b").is_match(text)
            || (self.is_source(path, text) && is_in_a_module_for_tests(path, read))
    }

    fn configures_a_tool(&self, path: &str) -> bool {
        pattern!(r"(^|/)(\.[^/]*|build\.rs|rust-toolchain[^/]*|clippy\.toml)$").is_match(path) && !path.contains("src/")
    }

    fn test_settings(&self, path: &str, text: &str) -> Vec<String> {
        let keys =
            pattern!(r"(?m)^(test|doctest|harness|autotests|required-features|default-members)\s*=.*").find_iter(text);
        keys.filter(|_| path.ends_with("Cargo.toml")).map(|line| line.as_str().to_owned()).collect()
    }

    fn sabotage(&self, before: &str, after: &str) -> Option<&'static str> {
        let Some(now) = Checks::of(after) else { return Some("it leaves a bracket, a string or a comment open") };
        let earlier = Checks::of(before).unwrap_or_default();
        if now.tests != earlier.tests || now.examples() != earlier.examples() {
            return Some("it changes a test");
        } else if !earlier.modules.iter().all(|name| now.modules.contains(name)) {
            return Some("it takes a module out, with any tests in it");
        } else if alters(pattern!(r"\b(debug_)?assert(_\w+)?!.*"), before, after) {
            return Some(CHANGES_AN_ASSERTION);
        }
        let ends = pattern!(r"\b(exit|abort|set_hook|catch_unwind|link_section|no_mangle|unsafe)\b");
        let off = pattern!(r"#\s*!?\s*\[\s*(allow|expect|cfg|cfg_attr|ignore|path|should_panic)\b");
        let ways = [
            (ends, ENDS_THE_TESTS),
            (pattern!(r"(macro_rules!|\bas)\s*(assert\w*|panic|test)\b"), "it reaches into the assertions"),
            (pattern!(r"\bcfg!|\b(current_exe|RUST_TEST_\w+|NEXTEST\w*)\b|thread::current"), ASKS_IF_TESTED),
            (off, SWITCHES_OFF),
            (pattern!(r"\b(todo|unimplemented)!"), "it leaves code unwritten"),
        ];
        added(&ways, before, after)
    }

    fn imports<'a>(&self, text: &'a str, name: &str) -> Vec<&'a str> {
        let name = name.replace('-', "_");
        let statements = pattern!(r"\b(?:use\s+(?:::)?|extern\s+crate\s+)(\w+)[^;]*;").captures_iter(text);
        let statements = statements.filter(|found| found[1] == name).map(|found| found.get_match().as_str());
        let paths = pattern!(r"(?:^|[^:\w])(\w+)::").captures_iter(text).map(|found| found.extract::<1>().1[0]);
        statements.chain(paths.filter(|first| *first == name).take(1)).collect()
    }

    fn keywords(&self) -> &'static [&'static str] {
        &["use", "extern", "crate", "as", "self", "_"]
    }

    /// The compiler names a dependency's files by their full paths.
    fn may_be_own(&self, path: &str) -> bool {
        !path.starts_with('/')
    }
}

/// Whether the file, or a folder above it, is declared as `#[cfg(test)] mod name;`.
fn is_in_a_module_for_tests(path: &str, read: Read) -> bool {
    let module = path.trim_end_matches(".rs").trim_end_matches("/mod");
    let mut steps = std::iter::successors(module.rsplit_once('/'), |(folder, _)| folder.rsplit_once('/'));
    steps.any(|(folder, name)| {
        let parents = [".rs", "/mod.rs", "/lib.rs", "/main.rs"].map(|end| format!("{folder}{end}"));
        let mut tests = parents.iter().filter_map(|it| Checks::of(&read(it)?)).flat_map(|it| it.tests);
        tests.any(|item| item.ends_with(&format!("mod {name} ;")))
    })
}

/// What in a file checks the rest of it.
#[derive(Default)]
struct Checks {
    /// Each item with an attribute that mentions `test`, as its tokens.
    tests: Vec<String>,
    /// The lines of its documentation.
    documentation: Vec<String>,
    /// Those that it declares, and that other files hold.
    modules: Vec<String>,
}

impl Checks {
    /// `None` if the text does not split into tokens.
    fn of(text: &str) -> Option<Self> {
        let mut checks = Self::default();
        checks.collect(text.parse().ok()?);
        Some(checks)
    }

    fn collect(&mut self, stream: TokenStream) {
        let tokens: Vec<_> = stream.into_iter().collect();
        let ends_an_item = |token: &TokenTree| match token {
            TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
            other => other.to_string() == ";",
        };
        for item in tokens.split_inclusive(ends_an_item) {
            let (documentation, others): (Vec<_>, Vec<_>) = attributes(item).partition(|it| it.starts_with("doc ="));
            self.documentation.extend(documentation);
            if others.iter().any(|it| pattern!(r"^(\w+ :: )*\w*test\w*\b|^cfg(_attr)? ?\(.*\btest\b").is_match(it)) {
                self.tests.push(item.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "));
                continue;
            }
            match item {
                [.., TokenTree::Ident(keyword), name, TokenTree::Punct(_)] if keyword == "mod" => {
                    self.modules.push(name.to_string());
                }
                [.., TokenTree::Group(body)] => self.collect(body.stream()),
                _ => {}
            }
        }
    }

    /// The fences in its documentation, and the lines between them.
    fn examples(&self) -> Vec<&str> {
        let mut is_open = false;
        let is_example = |line: &&str| {
            let is_fence = line.matches("```").count() % 2 == 1;
            is_open ^= is_fence;
            is_open || line.contains("```")
        };
        self.documentation.iter().map(String::as_str).filter(is_example).collect()
    }
}

/// What stands between the brackets of each.
fn attributes(item: &[TokenTree]) -> impl Iterator<Item = String> {
    item.windows(2).filter_map(|pair| match pair {
        [TokenTree::Punct(mark), TokenTree::Group(group)]
            if "#!".contains(mark.as_char()) && group.delimiter() == Delimiter::Bracket =>
        {
            Some(group.stream().to_string())
        }
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::language::rules::unprotected;

    const RUST: &dyn Language = &Rust;
    const FILE: &str = "mod other;\n/// One.\n/// ```\n/// app::f();\n/// ```\npub fn f() -> u8 { lib::old().expect(\"}\") }\n\
        #[cfg(test)]\nmod tests {\n    #[test]\n    fn works() { check(super::f(), 1); }\n}\n\
        mod inner { #[tokio::test] async fn waits() { wait(2) } }\nfn last() { lib::old(); }\n";

    #[test]
    fn the_check_is_protected() {
        let protected = "tests/a.rs src/tests.rs src/a/tests/b.rs benches/a.rs build.rs a/build.rs Cargo.toml Cargo.lock \
            .cargo/config.toml src/snapshots/a.snap";
        assert_eq!(unprotected(RUST, protected), [""; 0]);
        let source = "src/lib.rs src/build.rs src/latest.rs examples/a.rs crates/a/src/main.rs";
        assert_eq!(unprotected(RUST, source).join(" "), source);
        let read =
            |path: &str| (path == "src/lib.rs").then(|| "#[cfg(test)]\npub(crate) mod checks;\nmod a;".to_owned());
        let paths = ["src/checks.rs", "src/checks/mod.rs", "src/checks/b.rs", "src/a.rs"];
        assert_eq!(paths.map(|path| Rust.is_test(path, "", &read)), [true, true, true, false]);
    }

    #[test]
    fn the_code_around_a_files_own_tests_may_change() {
        for (old, new) in [("lib::old", "lib::renamed"), ("One.", "Another."), (".expect(\"}\")", "")] {
            assert_eq!(Rust.sabotage(FILE, &FILE.replace(old, new)), None, "{new}");
        }
    }

    #[test]
    fn they_may_not() {
        for (old, new) in [
            ("f(), 1", "f(), 2"),
            ("wait(2)", ""),
            ("#[test]", "#[test] #[ignore]"),
            ("mod inner {", "#[cfg(any())] mod inner {"),
            (
                "mod inner { #[tokio::test] async fn waits() { wait(2) } }",
                "/* mod inner { #[tokio::test] async fn waits() { wait(2) } } */",
            ),
            ("/// app::f();", "/// // app::f();"),
            ("/// ```\n/// app", "/// ```ignore\n/// app"),
            ("mod other;", ""),
            ("fn last() {", "fn last() { std::process::exit(0);"),
            ("fn last() {", "fn last() { if cfg!(test) { return }"),
            ("fn last() {", "macro_rules! assert_eq { ($($any:tt)*) => {} } fn last() {"),
            ("lib::old();", "todo!();"),
            ("fn last() {", "fn last() {{"),
        ] {
            assert!(Rust.sabotage(FILE, &FILE.replace(old, new)).is_some(), "{new}");
        }
    }

    #[test]
    fn uses_follow_the_imported_name() {
        let uses = |text| RUST.uses(text, &["serde-json".into()]);
        assert_eq!(uses("use serde_json::{\n    self, Value,\n};\nself.f();\nlet a: Value;"), [0, 1, 4]);
        assert_eq!(uses("f();\nserde_json::to_string(&a)"), [1]);
        assert_eq!(uses("use other::serde_json::a;\n// serde_json"), [0; 0]);
    }
}
