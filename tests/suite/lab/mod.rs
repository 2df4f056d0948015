//! Branches, the choice of a loop, and evaluations.

mod history;
