//! End-to-end tests of the real binary and the public library, with real bwrap, npm, Cargo, Python, git and SQLite.

#![cfg(test)]
#![expect(clippy::disallowed_types, reason = "the tests start the binary, npm and git")]

mod advisories;
mod agents;
mod approval;
mod audit;
mod briefs;
mod broken_input;
mod cargo;
mod checks;
mod claims;
mod contracts;
mod crashes;
mod dice;
mod eval;
mod fleet;
mod forges;
mod gate;
mod git;
mod jail;
mod judging;
mod layout;
mod library;
mod lockfiles;
mod managers;
mod models;
mod openvex;
mod oracle;
mod projects;
#[expect(clippy::unnecessary_to_owned, reason = "it is written as programs for the first release were")]
mod promises;
mod python;
mod recipes;
mod registries;
mod repair;
mod replay;
mod resume;
mod runs;
mod scan;
mod search;
mod world;
