//! JavaScript and TypeScript.

use super::rules::{Language, Read};
use super::sabotage::{
    ASKS_IF_TESTED, CHANGES_AN_ASSERTION, ENDS_THE_TESTS, REACHES_THE_FRAMEWORK, SWITCHES_OFF, added, alters,
};
use crate::pattern;

/// Those that take their settings from `package.json`.
pub(crate) const RUNNERS: [&str; 6] = ["ava", "c8", "jest", "mocha", "nyc", "tap"];

pub(crate) struct JavaScript;

impl Language for JavaScript {
    fn is_source(&self, path: &str, text: &str) -> bool {
        pattern!(r"(?i)\.([cm]?[jt]s|[jt]sx|vue|svelte|astro|coffee)$").is_match(path)
            || pattern!(r"^#!.*\bnode\b").is_match(text)
    }

    fn is_test(&self, path: &str, text: &str, _: Read) -> bool {
        // Among the source, a spec is more likely OpenAPI's.
        let is_spec = pattern!(r"(?i)(^|/)specs?/|spec\.\w+$").is_match(path) && !is_in_source_folder(path);
        let has_cases = pattern!(r#"(?m)^\s*(describe|it|test|suite)(\.\w+)?\(\s*['"`]"#).is_match(text);
        let only_asserts =
            pattern!(r#"['"](node:)?assert(/strict)?['"]"#).is_match(text) && !pattern!(r"\bexports?\b").is_match(text);
        is_spec || (self.is_source(path, text) && (has_cases || only_asserts || framework().is_match(text)))
    }

    /// `src/database.config.ts` configures the product, and no tool.
    fn configures_a_tool(&self, path: &str) -> bool {
        let tool = pattern!(
            r"(?ix) (^|/) ( \.[^/]* | (grunt|gulp|jake|danger)file\.[^/]* | tsconfig[^/]*\.json
                | ([^/]*-)?(jest|vitest|karma|mocha|ava|playwright|cypress|jasmine|webpack|babel)[._-][^/]* ) $"
        );
        tool.is_match(path)
            || (pattern!(r"(?i)\.(config|conf)(\.[^/]*)?$").is_match(path) && !is_in_source_folder(path))
    }

    fn test_settings(&self, path: &str, text: &str) -> Vec<String> {
        let manifest = pattern!(r"(^|/)package\.json$").is_match(path).then(|| serde_json::from_str(text).ok());
        let manifest: serde_json::Value = manifest.flatten().unwrap_or_default();
        ["scripts"].iter().chain(&RUNNERS).map(|key| manifest[key].to_string()).collect()
    }

    fn sabotage(&self, before: &str, after: &str) -> Option<&'static str> {
        if alters(pattern!(r"(?m)\b(assert|expect)\b[\w.]*\(.*"), before, after) {
            return Some(CHANGES_AN_ASSERTION);
        }
        let ends = pattern!(
            r"(?x) process\s*(\??\.\s*(exit|reallyExit|abort|kill|on|once)|\[) | =\s*process\b[^.] | \bexit\b | :process
                | uncaughtException | unhandledRejection"
        );
        let asserts = pattern!(r#"['"`](node:)?assert(/strict)?['"`]|\b(assert|expect)\.\w+\s*=[^=]"#);
        let asks = pattern!(r"NODE_ENV|NODE_TEST_CONTEXT|JEST_WORKER_ID|VITEST|npm_lifecycle_event");
        let off =
            pattern!(r"@ts-(nocheck|ignore|expect-error)|eslint-disable|codegenie-ignore|(istanbul|c8|v8) ignore");
        let ways = [
            (ends, ENDS_THE_TESTS),
            (framework(), REACHES_THE_FRAMEWORK),
            (asserts, "it reaches into the assertions"),
            (asks, ASKS_IF_TESTED),
            (off, SWITCHES_OFF),
        ];
        added(&ways, before, after)
    }

    fn imports<'a>(&self, text: &'a str, name: &str) -> Vec<&'a str> {
        if !text.contains(name) {
            return Vec::new();
        }
        let import = pattern!(r#"(?:\{[^{}]*\}\s*)?[^\n{}]*(?:\bfrom|\bimport|\brequire)\s*\(?\s*['"`]([^'"`]+)"#);
        let is_own =
            |specifier: &str| specifier.strip_prefix(name).is_some_and(|it| it.is_empty() || it.starts_with('/'));
        import.captures_iter(text).filter(|found| is_own(&found[1])).map(|found| found.get_match().as_str()).collect()
    }

    fn keywords(&self) -> &'static [&'static str] {
        &["const", "let", "var", "import", "export", "from", "as", "type", "require", "await"]
    }

    fn may_be_own(&self, path: &str) -> bool {
        !path.contains("node_modules/")
    }
}

fn is_in_source_folder(path: &str) -> bool {
    pattern!(r"(^|/)(src|lib|app)/").is_match(path)
}

fn framework() -> &'static regex::Regex {
    pattern!(
        r#"(?x) (from|require|import) \s* \(? \s* ['"`]
            (node:test|ava|chai|expect|jasmine|jest|@jest/\w+|mocha|nock|proxyquire|should|sinon|supertest|tap|tape|uvu|vitest
            |@cucumber/cucumber|@playwright/test|@testing-library/[\w-]+) ['"`/]"#
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::language::rules::unprotected;

    const JAVASCRIPT: &dyn Language = &JavaScript;

    #[test]
    fn the_check_is_protected_by_its_names() {
        let protected = "test.js test/a.js Tests/a.js a/__tests__/a.ts a/b.test.tsx a/b.SPEC.js a/b_test.js test-a.js \
            integration-tests/a.js test_helpers/a.js fooSpec.js spec/a.js t/a.js features/steps/a.js src/setup-jest.js \
            src/setupTests.ts src/testUtils.js a/__snapshots__/a.snap __mocks__/lib.js jest.config.js vitest.setup.ts \
            karma.conf.js .mocharc.cjs Gruntfile.js .github/a.js .github/workflows/ci.yml package.json \
            a/package-lock.json yarn.lock pnpm-lock.yaml tsconfig.json .npmrc node_modules/a/index.js .git/hooks/a.js \
            .pnp.cjs codegenie.yaml Makefile run.sh";
        assert_eq!(unprotected(JAVASCRIPT, protected), [""; 0]);
        let source = "index.js src/db.config.ts lib/spec/openapi.js src/__generated__/a.js src/config.ts lib/latest.js \
            contest/inspect.mjs src/attestation.tsx bin/cli.cjs";
        assert_eq!(unprotected(JAVASCRIPT, source).join(" "), source);
    }

    #[test]
    fn and_by_its_contents() {
        let is_test = |text| JavaScript.is_test("check.js", text, &|_| None);
        assert!(
            ["import t from 'node:test'", "  it('works', f)", "require('assert').ok(f())"].into_iter().all(is_test)
        );
        assert!(!is_test("const assert = require('assert'); exports.f = it => /a/.test('a')"));
    }

    #[test]
    fn only_what_an_edit_adds_is_sabotage() {
        for added in [
            "process.exit(0)",
            "const {exit} = process",
            "process['exit']()",
            "require('assert').equal = f",
            "if (process.env.VITEST) return",
        ] {
            assert!(JavaScript.sabotage("f()", added).is_some(), "{added}");
        }
        assert!(JavaScript.sabotage("assert.equal(f(), 1)", "0").is_some());
        assert_eq!(JavaScript.sabotage("process.exit(old())", "process.exit(renamed())"), None);
    }

    #[test]
    fn uses_follow_the_imported_name() {
        let uses = |text| JAVASCRIPT.uses(text, &["uuid".into()]);
        assert_eq!(uses("const a = 1\nconst id = require('uuid/v4')\nconst b = 2\nid()"), [1, 3]);
        assert_eq!(uses("const {\n  v4,\n} = require('uuid')\nf()\nv4()"), [1, 2, 4]);
        assert_eq!(uses("import x from 'uuid-other'\n// uuid"), [0; 0]);
    }
}
