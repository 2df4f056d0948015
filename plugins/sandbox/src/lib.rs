//! The services through which tools reach files and processes.
