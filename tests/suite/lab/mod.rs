//! Branches, the choice of a loop, and evaluations.
