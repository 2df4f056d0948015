//! Code mode, workflows, script plugins and creator mode.

mod code;
mod creator;
mod limits;
mod native;
mod scripts;
mod takeover;
mod workflows;

use dsh_tests::{Dsh, Remote, Reply, fixture_row};
use serde_json::{Value, json};

fn program(code: &str) -> Reply {
    Reply::call("run_code", json!({ "code": code }))
}

/// A dsh whose scripted model runs each program in a step of its own.
fn running<const N: usize>(programs: [&str; N]) -> Dsh {
    Dsh::new(programs.map(program).into_iter().chain([Reply::text("done")]))
}

/// Runs the turn in code mode, and gives what the model read of each program.
#[track_caller]
fn results<const N: usize>(dsh: &Dsh) -> [String; N] {
    assert_eq!(dsh.run(&["--mode", "code"]).ok().out, "done\n");
    dsh.results().try_into().unwrap()
}

fn define(name: &str, source: &str) -> Reply {
    Reply::call("plugin_define", json!({ "name": name, "source": source }))
}

fn named(tool: &str, name: &str) -> Reply {
    Reply::call(tool, json!({ "name": name }))
}

fn user(answers: &[&str]) -> String {
    fixture_row("user", "agent", "user", &format!("config.answers = {answers:?}"))
}

const CREATOR: [&str; 2] = ["--mode", "creator"];
const UNASKED: [&str; 4] = ["--mode", "creator", "--sandbox", "full-access"];

/// Each of a row's entries, as `POINT NAME`.
fn entries_of(remote: &Remote, row: &str) -> Vec<String> {
    let text = |entry: &Value, field: &str| entry[field].as_str().unwrap().to_owned();
    let all = remote.inspect()["entries"].as_array().unwrap().clone();
    all.iter()
        .filter(|it| it["row"] == row)
        .map(|it| format!("{} {}", text(it, "point"), text(it, "name")))
        .collect()
}
