//! The host: loading, lifecycle, calls and profiles.
