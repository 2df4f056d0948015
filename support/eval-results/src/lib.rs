//! What `dsh eval` stores, and the report that is made of it.

pub mod format;
