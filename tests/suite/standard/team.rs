//! Teams. The scripted model follows the plan in each agent's latest message that has one.

mod board;
mod lifetime;
mod messages;

use std::fs;

use dsh_tests::{Dsh, Model, Reply, Request, Session, until};
use serde_json::{Value, json};

const ON: &str = "[plugins.team]\nenabled = true\n";
/// The step at which the model never answers.
const HANG: &str = "hang";
/// The step at which its provider refuses.
const FAIL: &str = "fail";

/// A message that has its reader take these steps. Each is a tool call or an answer.
fn plan(steps: impl IntoIterator<Item = Value>) -> String {
    format!("PLAN {}", Value::from_iter(steps))
}

fn follow(request: &Request) -> Reply {
    let mut taken = 0;
    for message in request.messages().iter().rev() {
        taken += usize::from(message["role"] == "assistant");
        let text = message["content"].as_str().filter(|_| message["role"] == "user").unwrap_or_default();
        let Some((_, steps)) = text.split_once("PLAN ") else { continue };
        return match &serde_json::from_str::<Value>(steps).unwrap()[taken] {
            Value::Array(call) => Reply::call(call[0].as_str().unwrap(), call[1].clone()),
            step if step == HANG => Reply::raw([": thinking\n\n"]).then_hang(),
            step if step == FAIL => Reply::refusal(400, "the scripted provider refuses"),
            Value::String(answer) => Reply::text(answer),
            _ => break,
        };
    }
    Reply::text(&format!("heard: {}", heard(request).join(" | ").replace("PLAN ", "")))
}

fn team_with(model: Model, config: &str) -> Dsh {
    let dsh = Dsh::with(model);
    dsh.configure(&format!("{ON}{config}"));
    dsh
}

fn team(config: &str) -> Dsh {
    team_with(Model::new(follow), config)
}

fn spawn(name: &str, steps: impl IntoIterator<Item = Value>) -> Value {
    json!(["teammate", { "action": "spawn", "name": name, "prompt": plan(steps) }])
}

fn dismiss(name: &str) -> Value {
    json!(["teammate", { "action": "dismiss", "name": name }])
}

fn send(to: &str, text: &str) -> Value {
    json!(["team_message", { "to": to, "text": text }])
}

fn wait() -> Value {
    json!(["team_message", { "wait_seconds": 600 }])
}

fn add(title: &str, depends_on: &[u32]) -> Value {
    json!(["team_task", { "action": "add", "title": title, "depends_on": depends_on }])
}

fn task(action: &str, id: u32) -> Value {
    json!(["team_task", { "action": action, "id": id }])
}

/// Whose request it is.
fn asker(request: &Request) -> String {
    let system = request.texts("system").concat();
    let name = system.split_once(", a teammate of").and_then(|(start, _)| start.rsplit(' ').next());
    name.unwrap_or("lead").to_owned()
}

/// The team's messages in a request, each as `sender: text`.
fn heard(request: &Request) -> Vec<String> {
    let letter = |text: &String| {
        Some(text.strip_prefix("[Message ")?.split_once(" from ")?.1.replacen("]\n", ": ", 1))
    };
    request.texts("user").iter().filter_map(letter).collect()
}

#[track_caller]
fn last(dsh: &Dsh, name: &str) -> Request {
    dsh.requests().into_iter().rfind(|request| asker(request) == name).expect("a request")
}

/// Waits for a request of `name` that has this many tool results.
#[track_caller]
fn until_step(dsh: &Dsh, name: &str, results: usize) {
    until(name, || dsh.requests().iter().any(|it| asker(it) == name && it.results().len() == results));
}

/// The stored events of one type, of all sessions.
fn stored(dsh: &Dsh, kind: &str) -> Vec<Value> {
    let text: Vec<_> = dsh.logs().iter().map(|log| fs::read_to_string(log).unwrap()).collect();
    let events = text.iter().flat_map(|log| log.lines()).filter_map(|line| serde_json::from_str(line).ok());
    events.filter(|event: &Value| event["type"] == kind).collect()
}

#[track_caller]
fn shown(lead: &Session) -> String {
    lead.slash("/team").unwrap()["text"].as_str().unwrap().to_owned()
}
