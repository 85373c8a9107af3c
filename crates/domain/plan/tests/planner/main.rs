//! The planner on small projects in memory.

#![cfg(test)]

mod project;
mod recipes;
mod vetting;
mod waves;
