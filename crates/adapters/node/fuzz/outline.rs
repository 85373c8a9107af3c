//! No text may panic or hang the outline of a lockfile, or come back from it changed.

#![no_main]

#[expect(dead_code, reason = "looking up a child is no more than reading its key")]
#[path = "../src/indented.rs"]
mod indented;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let outline = indented::Outline::parse(text);
    assert_eq!(outline.to_string(), text);
    for (number, node) in outline.numbered() {
        assert!(text.split_inclusive('\n').nth(number - 1).is_none_or(|line| node.line.is_empty() || line == node.line));
        let mut line = indented::Outline { line: node.line.clone(), ..Default::default() };
        line.set_value(&(node.key() + node.value()));
    }
});
