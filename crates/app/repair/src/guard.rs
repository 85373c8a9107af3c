//! What a model may not change. These rules are the tool's, so no words in a prompt or a repository lift them.

use crate::pattern;

pub(crate) fn is_source(path: &str) -> bool {
    pattern!(r"(?i)\.([cm]?[jt]s|[jt]sx|vue|svelte|astro|coffee)$").is_match(path)
}

/// `src/database.config.ts` configures the product, and no tool.
pub(crate) fn is_configuration(path: &str) -> bool {
    let tool = pattern!(
        r"(?ix) (^|/) ( \.[^/]* | (grunt|gulp|jake|danger)file\.[^/]*
            | ([^/]*-)?(jest|vitest|karma|mocha|ava|playwright|cypress|jasmine|webpack|babel)[._-][^/]* ) $"
    );
    tool.is_match(path) || (pattern!(r"(?i)\.(config|conf)(\.[^/]*)?$").is_match(path) && !is_in_source_folder(path))
}

fn is_in_source_folder(path: &str) -> bool {
    pattern!(r"(^|/)(src|lib|app)/").is_match(path)
}

/// Why the file is part of the check, and not of what is checked.
pub(crate) fn protection(path: &str, text: &str) -> Option<&'static str> {
    let test_folder = pattern!(
        r"(?ix) (^|/) ( __(tests?|mocks|snapshots|fixtures)__ | ([^/]*[._-])?(tests?|e2e)([._-][^/]*)? | testing | t
            | fixtures? | mocks? | ([^/]*-)?snapshots? | cypress | playwright | step_definitions | features/(steps|support) ) /"
    );
    let test_file = pattern!(
        r"(?x) (^|/) ( (?i: ([^/]*[._-])?(tests?|e2e|cy|mocks?|fixtures?|snap)([._-][^/]*)? | [^/]*\.spec )
            | [^/]*[a-z]Tests? | test[A-Z][^/]* ) \.\w+ $"
    );
    // Among the source, a spec is more likely OpenAPI's.
    let is_spec = pattern!(r"(?i)(^|/)specs?/|spec\.\w+$").is_match(path) && !is_in_source_folder(path);
    if pattern!(r"(?i)(^|/)(node_modules|\.[^/]+)/").is_match(path) {
        Some("it is in node_modules or in a hidden folder")
    } else if test_folder.is_match(path) || test_file.is_match(path) || is_spec || reads_like_a_test(text) {
        Some("it belongs to the tests")
    } else if is_configuration(path) {
        Some("it configures a tool")
    } else if is_source(path) || pattern!(r"^#!.*\bnode\b").is_match(text) {
        None
    } else {
        Some("only JavaScript and TypeScript source may change")
    }
}

fn reads_like_a_test(text: &str) -> bool {
    let case = pattern!(r#"(?m)^\s*(describe|it|test|suite)(\.\w+)?\(\s*['"`]"#);
    let asserts = pattern!(r#"['"](node:)?assert(/strict)?['"]"#).is_match(text);
    framework().is_match(text) || case.is_match(text) || (asserts && !pattern!(r"\bexports?\b").is_match(text))
}

fn framework() -> &'static regex::Regex {
    pattern!(
        r#"(?x) (from|require|import) \s* \(? \s* ['"`]
            (node:test|ava|chai|expect|jasmine|jest|@jest/\w+|mocha|nock|proxyquire|should|sinon|supertest|tap|tape|uvu|vitest
            |@cucumber/cucumber|@playwright/test|@testing-library/[\w-]+) ['"`/]"#
    )
}

/// Source runs in the tests' process, so it could end or rig them from within. This knows only the plain ways.
pub(crate) fn sabotage(before: &str, after: &str) -> Option<&'static str> {
    let ways = [
        (
            pattern!(
                r"process\s*(\??\.\s*(exit|reallyExit|abort|kill|on|once)|\[)|=\s*process\b[^.]|\bexit\b|:process|uncaughtException|unhandledRejection"
            ),
            "it could end the tests, or hide how they ended",
        ),
        (framework(), "it reaches into the test framework"),
        (
            pattern!(r#"['"`](node:)?assert(/strict)?['"`]|\b(assert|expect)\.\w+\s*=[^=]"#),
            "it reaches into the assertions",
        ),
        (
            pattern!(r"NODE_ENV|NODE_TEST_CONTEXT|JEST_WORKER_ID|VITEST|npm_lifecycle_event"),
            "it asks whether it is being tested",
        ),
        (
            pattern!(r"@ts-(nocheck|ignore|expect-error)|eslint-disable|codegenie-ignore|(istanbul|c8|v8) ignore"),
            "it switches a check off",
        ),
    ];
    let assertion = pattern!(r"(?m)\b(assert|expect)\b[\w.]*\(.*");
    let assertions = |text| assertion.find_iter(text).map(|found| found.as_str());
    if !assertions(before).eq(assertions(after)) {
        return Some("it changes an assertion");
    }
    ways.into_iter().find(|(way, _)| way.find_iter(after).count() > way.find_iter(before).count()).map(|(_, why)| why)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_check_is_protected_by_its_names() {
        let protected = "test.js test/a.js Tests/a.js a/__tests__/a.ts a/b.test.tsx a/b.SPEC.js a/b_test.js test-a.js \
            integration-tests/a.js test_helpers/a.js fooSpec.js spec/a.js t/a.js features/steps/a.js src/setup-jest.js src/setupTests.ts src/testUtils.js a/__snapshots__/a.snap \
            __mocks__/lib.js jest.config.js vitest.setup.ts karma.conf.js .mocharc.cjs Gruntfile.js .github/a.js \
            .github/workflows/ci.yml package.json a/package-lock.json yarn.lock pnpm-lock.yaml tsconfig.json .npmrc \
            node_modules/a/index.js .git/hooks/a.js .pnp.cjs codegenie.yaml Makefile run.sh";
        for path in protected.split(' ') {
            assert!(protection(path, "").is_some(), "{path}");
        }
        for path in
            "index.js src/db.config.ts lib/spec/openapi.js src/__generated__/a.js src/config.ts lib/latest.js contest/inspect.mjs src/attestation.tsx bin/cli.cjs".split(' ')
        {
            assert_eq!(protection(path, ""), None, "{path}");
        }
    }

    #[test]
    fn and_by_its_contents() {
        for text in ["import t from 'node:test'", "  it('works', f)", "require('assert').ok(f())"] {
            assert!(protection("check.js", text).is_some(), "{text}");
        }
        assert_eq!(protection("a.js", "const assert = require('assert'); exports.f = it => /a/.test('a')"), None);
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
            assert!(sabotage("f()", added).is_some(), "{added}");
        }
        assert!(sabotage("assert.equal(f(), 1)", "0").is_some());
        assert_eq!(sabotage("process.exit(old())", "process.exit(renamed())"), None);
    }
}
