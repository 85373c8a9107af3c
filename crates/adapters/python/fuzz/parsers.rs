//! No bytes may panic or hang a parser of our own, come back from it changed, or lose a pin to an edit.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| codegenie_python::fuzz(bytes));
