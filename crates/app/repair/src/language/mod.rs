//! What differs from one language to the next: which files are source, what may not be done to them, and how they import.
//!
//! These rules are the tool's, so no words in a prompt or a repository lift them.

mod javascript;
mod python;
mod rules;
mod rust;
mod sabotage;

use codegenie_types::Ecosystem;

pub(crate) use self::javascript::{JavaScript, RUNNERS};
use self::python::Python;
pub(crate) use self::rules::{Language, Protection, Read, is_named_like_a_test};
use self::rust::Rust;

pub(crate) fn of(ecosystem: Ecosystem) -> &'static dyn Language {
    match ecosystem {
        Ecosystem::Npm => &JavaScript,
        Ecosystem::PyPi => &Python,
        Ecosystem::Cargo => &Rust,
    }
}
