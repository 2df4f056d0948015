//! The loop, the log, the tool pipeline and the front ends.
