//! The sandbox, approval, and what a session may do.

mod approval;
#[cfg(target_os = "linux")]
mod back_ends;
#[cfg(target_os = "linux")]
mod caches;
#[cfg(target_os = "linux")]
mod commands;
mod files;
#[cfg(target_os = "linux")]
mod git;
#[cfg(target_os = "linux")]
mod kept;
mod patterns;
mod safe;
#[cfg(target_os = "linux")]
mod secrets;
mod sessions;
#[cfg(target_os = "linux")]
mod sockets;

use std::fs;
use std::process::Command;

use dsh_tests::{Dsh, Reply, fixture_row};
use serde_json::json;

use crate::tools::{calling, results, with_own_home};

fn write(path: &str) -> Reply {
    Reply::call("write", json!({ "file_path": path, "content": "new\n" }))
}

/// A command that asks to go past the sandbox.
fn past(command: &str) -> Reply {
    Reply::call("bash", json!({ "command": command, "escalate": "it must" }))
}

/// The row of a scripted user.
fn user(answers: &[&str]) -> String {
    fixture_row("user", "agent", "user", &format!("config.answers = {answers:?}"))
}

/// What a file holds, by its path from the workspace.
fn content(dsh: &Dsh, path: &str) -> Option<String> {
    fs::read_to_string(dsh.work.join(path)).ok()
}

/// Who decided, and how.
fn decisions(dsh: &Dsh) -> Vec<String> {
    let events = dsh.events_of("approval.decision");
    events
        .iter()
        .map(|event| format!("{} {}", event["data"]["by"].as_str().unwrap(), event["data"]["allowed"]))
        .collect()
}

/// Runs a script in the workspace, as the user would.
#[track_caller]
fn prepare(dsh: &Dsh, script: &str) {
    let done =
        Command::new("sh").args(["-ec", script]).current_dir(&dsh.work).env_clear().envs(&dsh.env).output();
    assert!(done.as_ref().unwrap().status.success(), "{done:?}");
}
