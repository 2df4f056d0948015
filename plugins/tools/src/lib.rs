//! Runs tool calls through checks and hooks.
