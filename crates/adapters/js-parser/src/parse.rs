use codegenie_authz::ir::Module;
use codegenie_types::RepoPath;
use oxc_allocator::Allocator;
use oxc_parser::{ParseOptions, Parser};
use oxc_semantic::SemanticBuilder;
use oxc_span::SourceType;

use crate::lower::Lowering;

const MAX_BYTES: usize = 1 << 20;
const MAX_BRACKETS: usize = 2000;

/// oxc recurses as deep as its input nests, and an overflow cannot be caught. So brackets, which cost most, are
/// limited, and the parser gets a stack that the rest cannot fill. Only what is used of it takes memory.
pub(crate) fn parse(path: &RepoPath, text: &str) -> Result<Module, String> {
    let depths = text.bytes().scan(0_usize, |depth, byte| {
        *depth = (*depth + usize::from(b"([{".contains(&byte))).saturating_sub(usize::from(b")]}".contains(&byte)));
        Some(*depth)
    });
    if text.len() > MAX_BYTES {
        return Err(format!("it is larger than the limit of {} MiB", MAX_BYTES >> 20));
    } else if depths.max() > Some(MAX_BRACKETS) {
        return Err(format!("its brackets nest deeper than the limit of {MAX_BRACKETS}"));
    }
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size((32 << 20) + text.len() * 2048);
        let parser = thread.spawn_scoped(scope, || lowered(path, text)).map_err(|error| error.to_string())?;
        parser.join().unwrap_or_else(|_| Err("the parser failed on it".to_owned()))
    })
}

fn lowered(path: &RepoPath, text: &str) -> Result<Module, String> {
    let kind =
        SourceType::from_path(path.as_str().to_ascii_lowercase()).map_err(|_| "it is not TypeScript or JavaScript")?;
    let kind = if kind.is_javascript() { kind.with_jsx(true) } else { kind };
    let options =
        ParseOptions { allow_return_outside_function: true, preserve_parens: false, ..ParseOptions::default() };
    let allocator = Allocator::default();
    let parsed = Parser::new(&allocator, text, kind).with_options(options).parse();
    if let Some(error) = parsed.diagnostics.first() {
        let offset = error.labels.iter().next().map_or(0, |label| label.offset() as usize);
        let line = text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        return Err(format!("it does not parse at line {line}: {error}"));
    }
    let semantic = SemanticBuilder::new().build(&parsed.program).semantic;
    Ok(Lowering::program(path, &parsed.program, semantic.scoping()))
}
