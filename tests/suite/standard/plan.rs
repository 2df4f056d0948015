//! The to-do list and plan mode.
