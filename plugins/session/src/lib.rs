//! Session stores in memory and in JSON Lines files.

mod jsonl;
mod memory;

use dsh_sdk::Plugin;
use dsh_services::sessions::Sessions;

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
