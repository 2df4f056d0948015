//! Forks, imports, exports and searches sessions, with only the methods that every store has.
//!
//! The `archive` service offers these to other plugins. The bundled front ends call them directly, so that they
//! work with any provider of `agents`, and can stream a session of any size.

mod copies;
mod draft;
mod export;
mod fork;
mod import;
mod markdown;
mod search;

pub use self::copies::Copies;
pub use self::draft::Draft;
pub use self::export::{Export, descendants, started_subagent};
pub use self::fork::{fork, fork_into};
pub use self::import::{ensure_free, import};
pub use self::markdown::markdown;
pub use self::search::search;
