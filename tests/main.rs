//! End-to-end tests of the real binary and the public library, with real bwrap, npm, git and SQLite.

#![cfg(test)]

mod advisories;
mod broken_input;
mod git;
mod jail;
mod library;
mod lockfiles;
mod projects;
mod recipes;
mod runs;
mod world;
