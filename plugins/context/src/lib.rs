//! What is in the model's context: compaction, rewind, the project's instruction files, and the ways
//! to other sessions.

mod compaction;
mod instructions;
mod rewind;
mod sessions;

use dsh_sdk::Plugin;
use dsh_services::files::Files;
use dsh_services::llm::Llm;
use dsh_services::sessions::Sessions;

dsh_sdk::export!(
    Plugin::new("compaction", compaction::start)
        .description("Keeps a conversation within the model's window; /compact and /context")
        .follows::<Llm>()
        .without_io()
        .unmappable(),
    Plugin::new("rewind", rewind::start)
        .description("Takes the conversation and the files back to an earlier turn; /rewind")
        .follows::<Files>()
        .follows::<Sessions>()
        .writes("copies of the files that the agent changes, in `rewind` in the data folder")
        .writes("the files that you have it restore, through the `files` service")
        .without_io()
        .unmappable(),
    Plugin::new("session-tools", sessions::start)
        .description("The session_search tool, /resume, /fork and /rename")
        .follows::<Sessions>()
        .without_io()
        .unmappable(),
    Plugin::new("instructions", instructions::start)
        .description("Gives the model AGENTS.md and CLAUDE.md")
        .without_io()
        .unmappable(),
);

/// `1 file`, or `2 files`.
fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The largest cap on each of `sizes` that brings their sum within `total`.
fn fair_share(mut sizes: Vec<u64>, mut total: u64) -> u64 {
    sizes.sort_unstable();
    for (at, size) in sizes.iter().enumerate() {
        let share = total / (sizes.len() - at) as u64;
        if *size > share {
            return share;
        }
        total -= size;
    }
    u64::MAX
}
