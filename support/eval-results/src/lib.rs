//! What `dsh eval` stores, and the report that is made of it.
//!
//! - To run: [`Folder::create`] or [`Folder::open`], then [`Folder::note`], so that the web app lists the result. For
//!   each run, put its logs and its tests' output in [`Folder::begin_run`], and end with [`Folder::save`].
//! - To report: [`Report::new`] serialises to the form of `--json`, and displays as text for a terminal.
//! - To merge: [`Merged::of`] in memory, or [`Merged::into_folder`] with the logs.
//!
//! All of it blocks on the disk.

mod files;
mod folder;
pub mod format;
pub mod index;
mod merge;
mod plan;
mod report;
pub mod statistics;
mod text;

pub use folder::Folder;
pub use merge::Merged;
pub use plan::{MOST_RUNS, RunId, check_name};
pub use report::{Arm, Pair, Report};
