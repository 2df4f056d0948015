//! A scripted MCP server: `mock-mcp LOG QUIRK...`. It writes all that it hears to LOG, as JSON Lines.
//!
//! | Quirk | Meaning |
//! |---|---|
//! | `http` | Listens on loopback, and prints its address, instead of using stdio |
//! | `new` | Speaks 2026-07-28 only, instead of 2025-06-18 only |
//! | `strict` | Exits at a first request that is not `initialize` |
//! | `odd` | Lists tools that are hard to take, on pages without end |
//! | `dated` | Lists one tool, whose schema has the forms of older drafts |
//! | `mute` | Announces no changes. Once it has grown, `echo` wants its `region` in a header too. |
//! | `lasting` | Says that its list of tools stays true for an hour |
//! | `noisy` | Prints other things between its messages, and much to stderr |
//! | `gated` | Answers nothing until the file `LOG.open` exists |
//! | `stubborn` | Has a child, and stays when its input is closed |

mod http;
mod script;

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use serde_json::{Value, json};

use crate::script::{Act, Script};

struct Mock {
    log: String,
    quirks: Vec<String>,
    script: Mutex<Script>,
}

impl Mock {
    fn is(&self, quirk: &str) -> bool {
        self.quirks.iter().any(|own| own == quirk)
    }

    fn record(&self, line: &Value) {
        let mut log = File::options().create(true).append(true).open(&self.log).unwrap();
        log.write_all(format!("{line}\n").as_bytes()).unwrap();
    }
}

fn main() {
    let mut args = std::env::args().skip(1);
    let mock = Mock { log: args.next().unwrap(), quirks: args.collect(), script: Mutex::default() };
    let child = mock.is("stubborn").then(|| Command::new("sleep").arg("600").spawn().unwrap());
    let pids = Vec::from_iter(child.iter().map(std::process::Child::id).chain([std::process::id()]));
    mock.record(&json!({ "method": "started", "pids": pids }));
    while mock.is("gated") && !Path::new(&format!("{}.open", mock.log)).exists() {
        std::thread::sleep(Duration::from_millis(2));
    }
    if mock.is("http") {
        http::serve(&mock)
    } else {
        serve(&mock)
    }
    mock.record(&json!({ "method": "closed" }));
    child.into_iter().for_each(|mut child| drop(child.wait()));
}

fn serve(mock: &Mock) {
    for (at, line) in std::io::stdin().lines().enumerate() {
        let message: Value = serde_json::from_str(&line.unwrap()).unwrap();
        mock.record(&message);
        if mock.is("strict") && at == 0 && message["method"] != "initialize" {
            std::process::exit(1);
        }
        if mock.is("noisy") && message["method"].is_string() {
            std::io::stdout()
                .write_all(b"Listening!\n\n\xff\xfe\n{\"level\": \"info\"}\r\n{\"cut\n")
                .unwrap();
            eprint!("{}", "chatter\n".repeat(37_500));
        }
        for act in mock.script.lock().unwrap().hear(mock, &message) {
            match act {
                Act::Send(message) | Act::Announce(message) => println!("{message}"),
                Act::Die => {
                    eprintln!(
                        "fatal: \x1b[31mout of cheese, with {}",
                        std::env::var("PLANTED").unwrap_or_default()
                    );
                    std::process::exit(3);
                }
                Act::Forget(_) => {}
            }
        }
    }
}
