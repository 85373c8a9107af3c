//! No text may panic or hang the parser of Yarn 1's lockfile, and line ends may not change what it reads.

#![no_main]

#[path = "../src/yarn/syntax.rs"]
mod syntax;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let parsed = syntax::parse(text);
    for block in parsed.iter().flatten() {
        assert!(!block.patterns.is_empty());
        std::hint::black_box(block.field("version"));
    }
    std::hint::black_box(syntax::settings(text).count());
    assert_eq!(syntax::parse(&text.replace('\n', "\r\n")), parsed);
});
