//! What differs between ecosystems, for a plan.

use codegenie_types::Ecosystem;

#[derive(Debug, Clone, Copy)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct Rules {
    /// Whether all that ask for compatible versions of a package must share one copy.
    pub shares_compatible_copies: bool,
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
}

impl Rules {
    pub fn of(ecosystem: Ecosystem) -> Self {
        match ecosystem {
            Ecosystem::Npm => Self {
                shares_compatible_copies: false,
                has_overrides: true,
                has_features: false,
                keeps_declared_runtime: false,
                weighs_ancestors: false,
            },
            Ecosystem::Cargo => Self {
                shares_compatible_copies: true,
                has_overrides: false,
                has_features: true,
                keeps_declared_runtime: true,
                weighs_ancestors: true,
            },
        }
    }
}
