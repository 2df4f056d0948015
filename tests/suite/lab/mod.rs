//! Branches, the choice of a loop, and evaluations.

mod enclosure;
mod history;
mod loop_choice;
mod provenance;
mod results;
mod statistics;
