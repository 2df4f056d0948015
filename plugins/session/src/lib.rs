//! Session stores in memory and in JSON Lines files.
