//! Branches, the choice of a loop, and evaluations.

mod history;
mod loop_choice;
mod provenance;
