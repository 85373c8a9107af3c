//! Installing and testing a tree in the jail, and judging the result.

pub(crate) mod checker;
pub(crate) mod gate;
pub(crate) mod hints;
pub(crate) mod redaction;
pub(crate) mod result;
pub(crate) mod validator;
