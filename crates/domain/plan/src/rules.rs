//! What differs between ecosystems, for a plan.

use codegenie_types::Ecosystem;

#[derive(Debug, Clone, Copy)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct Rules {
    pub copies: Copies,
    /// Whether a project can make a dependency accept a version outside its range.
    pub has_overrides: bool,
    /// Whether a package can turn on features far below it, and so bring in what those need.
    pub has_features: bool,
    /// Whether the oldest runtime that a project names is a promise to its users, which no fix may break. If not, it only
    /// says what the project is tested on, and gives way to its packages and to `--allow-major`.
    pub keeps_declared_runtime: bool,
    /// Whether an ancestor goes to the minor that brings in the fewest packages, and not to the nearest. A lockfile that
    /// holds every platform's packages can grow by dozens for one of them.
    pub weighs_ancestors: bool,
    /// Whether a range that admits a later major vouches for it. Where the custom is to set no upper bound, it does not.
    pub trusts_open_ranges: bool,
    /// Whether a new entry needs a hash even where those before it had none.
    pub always_has_hashes: bool,
}

/// How many versions of a package can be installed together.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Copies {
    Any,
    OneOfEachMajor,
    /// A lockfile may still hold others, for other platforms.
    One,
}

impl Rules {
    pub fn of(ecosystem: Ecosystem) -> Self {
        match ecosystem {
            Ecosystem::Npm => Self {
                copies: Copies::Any,
                has_overrides: true,
                has_features: false,
                keeps_declared_runtime: false,
                weighs_ancestors: false,
                trusts_open_ranges: true,
                always_has_hashes: true,
            },
            Ecosystem::Cargo => Self {
                copies: Copies::OneOfEachMajor,
                has_overrides: false,
                has_features: true,
                keeps_declared_runtime: true,
                weighs_ancestors: true,
                trusts_open_ranges: true,
                always_has_hashes: true,
            },
            Ecosystem::PyPi => Self {
                copies: Copies::One,
                has_overrides: false,
                has_features: true,
                keeps_declared_runtime: true,
                weighs_ancestors: false,
                trusts_open_ranges: false,
                always_has_hashes: false,
            },
        }
    }
}
