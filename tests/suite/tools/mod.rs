//! The bundled tools, and the services under them.

mod ask;
mod bash;
mod edit;
mod jobs;
mod minimal;
#[cfg(target_os = "linux")]
mod processes;
mod read;
mod search;
mod write;

use dsh_tests::{Dsh, Reply};
use serde_json::Value;

/// A dsh whose scripted model makes these calls, one a step, and then answers.
pub(crate) fn calling(calls: impl IntoIterator<Item = Reply>) -> Dsh {
    Dsh::new(calls.into_iter().chain([Reply::text("done")]))
}

/// Runs it with these `--set` settings, and gives what the model read.
#[track_caller]
pub(crate) fn results<const N: usize>(dsh: &Dsh, settings: &[&str]) -> [String; N] {
    let flags: Vec<_> = settings.iter().flat_map(|setting| ["--set", setting]).collect();
    dsh.run(&flags).ok();
    dsh.results().try_into().expect("one result for each call")
}

/// The `data` of each logged result.
fn facts(dsh: &Dsh) -> Vec<Value> {
    dsh.events_of("tool.result").iter().map(|event| event["data"]["data"].clone()).collect()
}
