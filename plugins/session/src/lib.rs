//! Session stores in memory and in JSON Lines files.

mod jsonl;
mod memory;

use dsh_sdk::{Fault, Plugin};
use dsh_services::sessions::{NOT_FOUND, NOT_OPEN, Sessions};

/// About how many bytes of events one streamed batch has.
const BATCH_BYTES: usize = 256 << 10;

dsh_sdk::export!(
    Plugin::new("session-jsonl", jsonl::start)
        .description("Stores each session in a JSON Lines file")
        .provides::<Sessions>()
        .writes("the sessions folder")
        .without_io()
        .unmappable(),
    Plugin::new("session-memory", memory::start)
        .description("Keeps sessions until it stops, and writes nothing")
        .provides::<Sessions>()
        .without_io()
        .unmappable(),
);

fn not_found(session: &str) -> Fault {
    Fault::new(NOT_FOUND, format!("there is no session {session:?}"))
}

fn not_open(session: &str) -> Fault {
    Fault::new(NOT_OPEN, format!("session {session:?} is not open"))
}
