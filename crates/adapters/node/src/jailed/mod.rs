//! Running a package manager in the jails, and looking at what it installed.

pub(crate) mod diagnosis;
mod documents;
mod downloads;
pub(crate) mod installed;
mod loaded;
pub(crate) mod own_scripts;
mod runner;
mod tree;

pub(crate) use self::downloads::SkippedDownloads;
pub(crate) use self::runner::Runner;
pub(crate) use self::tree::InstalledTree;
