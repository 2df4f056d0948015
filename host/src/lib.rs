//! A plugin host, and a coding agent made only of its plugins.
