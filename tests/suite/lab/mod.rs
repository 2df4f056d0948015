//! Branches, the choice of a loop, and evaluations.

mod best_of;
mod branches;
#[cfg(target_os = "linux")]
mod enclosure;
mod history;
mod loop_choice;
mod provenance;
mod results;
mod statistics;
