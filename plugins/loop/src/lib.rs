//! The loops that drive one turn.
