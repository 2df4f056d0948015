//! Getting a server's diagnostics for the text that it has now.
//!
//! A request has an answer that is surely for that text, so requests come first. What a server publishes unasked
//! may come in parts, and is taken as complete after a pause.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::connection::{Connection, Status};
use crate::text::{Position, Range, uri_of};

/// Limit: A server that only publishes diagnostics counts as done after this long a pause. What it finds later is
/// missed.
const PUBLISHING_PAUSE: Duration = Duration::from_millis(400);
/// typescript-language-server publishes without versions, and not at all if nothing has changed. With this command
/// it passes a request on to TypeScript's own server.
const TSSERVER_REQUEST: &str = "typescript.tsserverRequest";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    Error,
    Warning,
}

/// An error or a warning. Hints are left out.
pub struct Diagnostic {
    pub start: Position,
    pub severity: Severity,
    pub message: String,
}

/// The diagnostics of each of these open files. A server that only publishes them is waited for until it has done so
/// for the `awaited` ones; a file for which it has not has none in the result.
pub async fn collect(
    connection: &Connection,
    paths: &[PathBuf],
    awaited: &[&Path],
) -> Result<Vec<Option<Vec<Diagnostic>>>> {
    let is_published = |status: &Status| {
        let mut files = awaited.iter().filter_map(|path| status.published.get(*path));
        files.all(|file| file.diagnostics.is_some())
    };
    // A server may offer to answer requests only some time after its start.
    let is_ready = |status: &Status| status.answers_pulls || has_tsserver(status) || is_published(status);
    connection.until(|status| !status.is_loading && is_ready(status)).await?;
    let mut changes = connection.status().subscribe();
    let takes_requests = || {
        let status = connection.status().borrow();
        status.answers_pulls || has_tsserver(&status)
    };
    while !takes_requests() && timeout(PUBLISHING_PAUSE, changes.changed()).await.is_ok() {}

    let mut all = Vec::new();
    for path in paths {
        let answers_pulls = connection.status().borrow().answers_pulls;
        all.push(if answers_pulls {
            Some(pull(connection, path).await?)
        } else if takes_requests() {
            Some(ask_tsserver(connection, path).await?)
        } else {
            let status = connection.status().borrow();
            status.published.get(path).and_then(|file| file.diagnostics.as_ref()).map(parse)
        });
    }
    Ok(all)
}

fn has_tsserver(status: &Status) -> bool {
    let commands =
        status.capabilities.as_ref().and_then(|all| all["executeCommandProvider"]["commands"].as_array());
    commands.is_some_and(|commands| commands.iter().any(|command| command == TSSERVER_REQUEST))
}

async fn pull(connection: &Connection, path: &Path) -> Result<Vec<Diagnostic>> {
    let params = json!({ "textDocument": { "uri": uri_of(path)? } });
    Ok(parse(&connection.request("textDocument/diagnostic", params).await?["items"]))
}

fn parse(diagnostics: &Value) -> Vec<Diagnostic> {
    let parse_one = |item: &Value| {
        let severity = match item["severity"].as_u64() {
            None | Some(1) => Severity::Error,
            Some(2) => Severity::Warning,
            Some(_) => return None,
        };
        let start = Range::deserialize(&item["range"]).ok()?.start;
        Some(Diagnostic { start, severity, message: item["message"].as_str()?.to_owned() })
    };
    diagnostics.as_array().into_iter().flatten().filter_map(parse_one).collect()
}

async fn ask_tsserver(connection: &Connection, path: &Path) -> Result<Vec<Diagnostic>> {
    let mut diagnostics = Vec::new();
    for request in ["syntacticDiagnosticsSync", "semanticDiagnosticsSync"] {
        let params =
            json!({ "command": TSSERVER_REQUEST, "arguments": [request, { "file": uri_of(path)? }] });
        let answer = connection.request("workspace/executeCommand", params).await?;
        let items = answer["body"].as_array().context("TypeScript's server gave no diagnostics")?;
        diagnostics.extend(items.iter().filter_map(parse_from_tsserver));
    }
    Ok(diagnostics)
}

fn parse_from_tsserver(item: &Value) -> Option<Diagnostic> {
    let severity = match item["category"].as_str()? {
        "error" => Severity::Error,
        "warning" => Severity::Warning,
        _ => return None,
    };
    let from_zero = |field: &str| usize::try_from(item["start"][field].as_u64()?).ok()?.checked_sub(1);
    let start = Position { line: from_zero("line")?, character: from_zero("offset")? };
    Some(Diagnostic { start, severity, message: item["text"].as_str()?.to_owned() })
}
