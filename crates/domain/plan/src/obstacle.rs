use std::fmt;

use codegenie_types::{AdvisoryId, Ecosystem, Error, PackageName, Range, Reason, Version};
use jiff::Timestamp;

use crate::Pin;

/// Why a version, or every version, will not do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Obstacle {
    /// No later version is free of the advisory. `older` is the nearest earlier one that is.
    NoFix {
        older: Option<Version>,
    },
    /// The registry did not deliver a release, or the list of them.
    Registry(Error),
    /// The version, or something that it needs, has the very advisory that is being fixed.
    Vulnerable(Pin),
    Prerelease(Pin),
    TooFresh {
        pin: Pin,
        eligible: Timestamp,
        setting: String,
    },
    Undated(Pin),
    NeedsRuntime {
        pin: Pin,
        needs: Version,
        ecosystem: Ecosystem,
    },
    Introduces {
        pin: Pin,
        advisory: AdvisoryId,
    },
    PeerConflict {
        pin: Pin,
        peer: Pin,
    },
    Unresolvable {
        name: PackageName,
        range: Range,
    },
    Foreign {
        pin: Pin,
        dependency: String,
    },
    Sealed {
        owner: String,
    },
    /// A dependent's range, in words.
    Edge(String),
    /// The lowest fix is on another major, and the words say which range keeps it out.
    NeedsMajor {
        fix: Pin,
        edge: String,
    },
    /// It takes this release, which is on another major.
    NeedsLeap(Pin),
    /// Every candidate has been tried.
    Exhausted,
    TooDeep,
}

impl Obstacle {
    pub fn reason(&self) -> Reason {
        match self {
            Self::NoFix { .. } => Reason::NoFixPublished,
            Self::TooFresh { .. } => Reason::TooFresh,
            Self::Registry(_) => Reason::RegistryFault,
            Self::NeedsMajor { .. } | Self::NeedsLeap(_) => Reason::NeedsMajor,
            _ => Reason::FixBlocked,
        }
    }

    /// Of two reasons why versions were passed over, the one that tells a user more.
    pub(crate) fn or(self, later: Self) -> Self {
        let rank = |obstacle: &Self| match obstacle {
            Self::NoFix { .. } | Self::Unresolvable { .. } => 0,
            Self::Vulnerable(_) => 1,
            Self::Prerelease(_) => 2,
            Self::TooFresh { .. } => 4,
            Self::Registry(_) => 5,
            _ => 3,
        };
        match (&self, &later) {
            (Self::TooFresh { eligible, .. }, Self::TooFresh { eligible: other, .. }) if other < eligible => later,
            _ if rank(&later) > rank(&self) => later,
            _ => self,
        }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoFix { older: None } => {
                f.write_str("no fixed version is published, and no upgrade of an ancestor drops the package")
            }
            Self::NoFix { older: Some(older) } => {
                write!(
                    f,
                    "the only unaffected versions are older ({older} is the latest), and codegenie does not downgrade"
                )
            }
            Self::Registry(error) => error.fmt(f),
            Self::Vulnerable(pin) => write!(f, "it would still need {pin}"),
            Self::Prerelease(pin) => write!(f, "{pin} is a prerelease"),
            Self::TooFresh { pin, eligible, setting } => write!(
                f,
                "{pin} is too fresh: it becomes eligible on {}, or now with a lower {setting}",
                eligible.strftime("%Y-%m-%d at %H:%M UTC")
            ),
            Self::Undated(pin) => write!(f, "nothing says when {pin} was published, so its age is unknown"),
            Self::NeedsRuntime { pin, needs, ecosystem: Ecosystem::Cargo } => {
                write!(f, "{pin} needs Rust {needs}; raise the project's rust-version and its toolchain to that")
            }
            Self::NeedsRuntime { pin, needs, ecosystem: Ecosystem::PyPi } => {
                write!(f, "{pin} needs Python {needs}; raise the project's requires-python and its Python to that")
            }
            Self::NeedsRuntime { pin, needs, ecosystem: Ecosystem::Npm } => {
                write!(
                    f,
                    "{pin} needs Node {needs}, and nothing in the project needs that yet; raise engines.node, or use --allow-major"
                )
            }
            Self::Introduces { pin, advisory } => write!(f, "{pin} would bring in {advisory}"),
            Self::PeerConflict { pin, peer } => write!(f, "{pin} does not accept {peer} as a peer"),
            Self::Unresolvable { name, range } => write!(f, "no published version of {name} fits {range}"),
            Self::Foreign { pin, dependency } => write!(f, "{pin} takes {dependency} from outside the registry"),
            Self::Sealed { owner } => {
                write!(f, "it is bundled in or shrinkwrapped by {owner}, and no usable release of that lets go of it")
            }
            Self::Edge(edge) => write!(f, "blocked because {edge}"),
            Self::NeedsMajor { fix, edge } => {
                write!(f, "the first fix is {fix}, a new major, and {edge}; --allow-major tries it")
            }
            Self::NeedsLeap(pin) => write!(f, "the fix takes {pin}, a new major; --allow-major tries it"),
            Self::Exhausted => f.write_str("every candidate has been tried"),
            Self::TooDeep => f.write_str("the dependency chain is too deep to plan"),
        }
    }
}
