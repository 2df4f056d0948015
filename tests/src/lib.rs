//! What the integration tests stand on: the real binary in a scratch home, and a scripted model.

mod build;
mod dsh;
mod machine;
mod model;
mod remote;
mod session;
mod threads;

use std::time::{Duration, Instant};

pub use build::{binary, library, repository};
pub use dsh::{Dsh, KEY, Outcome, Running};
pub use machine::{Machine, built_for_windows, shim};
pub use model::{DONE, Model, Reply, Request, chunk};
pub use remote::{Remote, fixture_row, fixture_use};
pub use session::Session;
pub use threads::{thread_names, until_asleep};

/// How long a test waits for something that should happen, before it fails.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Waits until `condition` holds.
#[track_caller]
pub fn until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_micros(500));
    }
}

/// Asserts that `text` contains each of `parts`.
#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
