//! The server of `dsh web` and `dsh desktop`.

mod client;
mod drafts;
mod evals;
mod events;
mod guard;
mod host;
mod idle;
mod life;
mod packages;
mod panes;
mod points;
mod projects;
mod providers;
mod render;
mod requests;
mod sessions;
mod settings;
mod setup;
mod turns;
mod waits;

use dsh_tests::{Dsh, Model, Reply, chunk, fixture_row};
use serde_json::{Value, json};

use self::client::Web;

/// The scripted model goes by the user's last message: `hang` begins a reply and never ends it, `$ COMMAND`
/// runs that, `! COMMAND` asks to run it past the sandbox, and `> TEXT` gives a subagent that text.
fn obedient() -> Dsh {
    Dsh::with(Model::new(|request| {
        let last = request.texts("user").pop().unwrap();
        if request.messages().last().unwrap()["role"] == "tool" {
            return Reply::text("done");
        }
        match last.split_once(' ').unwrap_or((&last, "")) {
            ("hang", _) => {
                Reply::raw(["水", "🙂"].map(|text| chunk(json!({ "content": text }), None))).then_hang()
            }
            ("$", command) => Reply::bash(command),
            ("!", command) => Reply::call("bash", json!({ "command": command, "escalate": "it must" })),
            (">", prompt) => Reply::call("subagent", json!({ "description": "a task", "prompt": prompt })),
            _ => Reply::text(&format!("Noted: {last}")),
        }
    }))
}

/// A message whose turn lasts until the file `go` exists.
const GATED: &str = "$ touch began; until test -e go; do sleep 0.02; done";

/// The row of the fixture's routes and panel.
fn pages() -> String {
    fixture_row("pages", "agent", "pages", "")
}

fn column(rows: &Value, field: &str) -> Vec<Value> {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

/// What the user said in these events.
fn said(events: &[Value]) -> Vec<&str> {
    let messages = events.iter().filter(|event| event["type"] == "user.message");
    messages.map(|event| event["data"]["content"][0]["text"].as_str().unwrap()).collect()
}
