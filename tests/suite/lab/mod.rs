//! Branches, the choice of a loop, and evaluations.

mod atif;
mod best_of;
mod branches;
pub mod clients;
#[cfg(target_os = "linux")]
mod enclosure;
#[cfg(target_os = "linux")]
mod eval;
#[cfg(target_os = "linux")]
mod eval_examples;
mod history;
mod loop_choice;
mod needs_harbor;
mod provenance;
mod results;
mod statistics;
