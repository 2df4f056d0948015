//! Routes, adapters and retries.

mod budget;
mod catalog;
mod choice;
mod control;
mod cost;
mod dialects;
mod failures;
mod fallback;
mod hooks;
mod images;
mod keep_alives;
mod keeping;
mod limits;
mod local;
mod markup;
mod needs_node;
mod providers;
mod recovery;
mod replay;
mod requests;
mod scaling;
pub mod servers;
mod side;
mod signatures;
mod streams;
mod switching;

use dsh_tests::{DONE, Dsh, Model, Reply, Request, chunk};
use serde_json::{Value, json};

/// Flags that keep the waits between retries out of a test's time.
const QUICK: [&str; 2] = ["--set", "retry.first_wait_ms=1"];

/// A call that gets a result, and so another request, without running anything.
fn idle_call() -> Reply {
    Reply::call("no_such_tool", json!({}))
}

/// The data of the only session's events of one type.
#[track_caller]
fn data_of(dsh: &Dsh, kind: &str) -> Vec<Value> {
    dsh.events_of(kind).into_iter().map(|mut event| event["data"].take()).collect()
}

/// A dsh whose model says `done` to everything, in any dialect.
fn answering() -> Dsh {
    Dsh::with(Model::new(done))
}

fn done(request: &Request) -> Reply {
    servers::answer(request, &servers::text("done"), 0)
}

/// A Chat Completions reply of these deltas.
fn streaming(deltas: impl IntoIterator<Item = Value>) -> Reply {
    let chunks = deltas.into_iter().map(|delta| chunk(delta, None));
    Reply::raw(chunks.chain([chunk(json!({}), Some("stop")), DONE.to_owned()]))
}

/// An HTTP error with this body.
fn refusing(status: u16, body: Value) -> Reply {
    Reply { status, ..Reply::raw([body.to_string()]) }
}

/// Takes away the providers that tests have by default.
fn without_providers(dsh: &mut Dsh) {
    dsh.env.retain(|name, _| name != "DEEPSEEK_API_KEY" && name != "OPENAI_BASE_URL");
}
