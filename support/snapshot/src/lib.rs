//! Reading, comparing and changing the files of a workspace from outside the sandbox.

mod content;
pub mod diff;
pub mod git;
pub mod ignores;
pub mod nofollow;
pub mod parallel;
mod paths;
mod stat;

pub use self::content::Content;
pub use self::paths::{is_history, real};
pub use self::stat::{SECOND, Stat, nanoseconds};
