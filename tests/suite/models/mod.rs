//! Routes, adapters and retries.
