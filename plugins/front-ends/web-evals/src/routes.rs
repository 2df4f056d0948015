//! The routes below `/api/x/evals`.
//!
//! They only read, and follow no link inside a result.
//!
//! - `GET /`: each result's `id`, `path`, `created`, `arms`, `repeat` and number of `tasks`, or its `problem`. The
//!   newest is first.
//! - `GET /ID?known=`: its `path`, its `version`, and the `report` that `dsh eval --json` prints, without `discarded`.
//!   204 if that version is `known`.
//! - `GET /ID/runs/TASK/ARM/N`: the finished `run`, the ids of its `sessions`, and the last MiB of its `tests`' output.
//! - `GET /ID/runs/TASK/ARM/N/sessions/SESSION`: that log as JSON Lines, up to 64 MiB.

use std::cmp::Reverse;
use std::fs::File;
use std::hash::{DefaultHasher, Hasher};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Error, Result, bail};
use dsh_eval_results::{Folder, Report, RunId, check_name, index};
use dsh_sdk::Fault;
use dsh_services::files::NOT_FOUND;
use dsh_services::http::{Request, Response};
use serde_json::{Value, json};

/// How much of the end of the tests' output is sent.
const TESTS_BYTES: u64 = 1 << 20;
/// The largest log that is sent.
const LOG_BYTES: u64 = 64 << 20;
const NO_CONTENT: u16 = 204;

/// `data` is dsh's data folder.
pub fn answer(data: &Path, request: &Request) -> Result<Response> {
    let parts: Vec<&str> = request.path.split('/').collect();
    let value = match (request.method.as_str(), parts.as_slice()) {
        ("GET", [""]) => list(data)?,
        ("GET", [id]) => return result(&open(data, id)?, request.query.get("known")),
        ("GET", [id, "runs", task, arm, repeat]) => run(&open(data, id)?, &run_id(task, arm, repeat)?)?,
        ("GET", [id, "runs", task, arm, repeat, "sessions", session]) => {
            return log(&open(data, id)?, &run_id(task, arm, repeat)?, session);
        }
        _ => return Err(missing("route")),
    };
    Ok(Response { body: value.to_string(), ..Response::default() })
}

/// The newest comes first. No run is read, so that the list stays quick however large the results are.
fn list(data: &Path) -> Result<Value> {
    let describe = |(id, path): (String, PathBuf)| {
        let mut entry = match Folder::open(&path) {
            Ok(folder) => {
                let plan = folder.plan();
                let arms: Vec<_> = plan.arms.iter().map(|arm| &arm.name).collect();
                json!({ "created": plan.created, "tasks": plan.tasks.len(), "arms": arms, "repeat": plan.repeat })
            }
            Err(error) => json!({ "problem": format!("{error:#}") }),
        };
        entry["id"] = json!(id);
        entry["path"] = json!(path.to_string_lossy());
        entry
    };
    let mut found = index::list(data)?;
    found.sort();
    let mut entries: Vec<Value> = found.into_iter().map(describe).collect();
    entries.sort_by_key(|entry| Reverse(entry["created"].as_u64()));
    Ok(Value::Array(entries))
}

/// The page asks again and again while it shows a result, so the version that it has is not sent twice.
fn result(folder: &Folder, known: Option<&String>) -> Result<Response> {
    let report = serde_json::to_string(&Report::new(folder.plan(), folder.runs()?))?;
    let mut hasher = DefaultHasher::new();
    hasher.write(report.as_bytes());
    let version = format!("{:x}", hasher.finish());
    if known == Some(&version) {
        return Ok(Response { status: Some(NO_CONTENT), ..Response::default() });
    }
    let path = json!(folder.path().to_string_lossy());
    let body = format!(r#"{{"version":"{version}","path":{path},"report":{report}}}"#);
    Ok(Response { body, ..Response::default() })
}

fn run(folder: &Folder, id: &RunId) -> Result<Value> {
    let run = folder.run(id)?.ok_or_else(|| missing("finished run"))?;
    let tests = folder.open_tests(id)?.map(|file| read_end(file, TESTS_BYTES)).transpose()?;
    Ok(json!({ "run": run, "sessions": folder.sessions(id)?, "tests": tests }))
}

fn log(folder: &Folder, id: &RunId, session: &str) -> Result<Response> {
    check_name(session).map_err(|_| missing("log"))?;
    let file = folder.open_log(id, session)?.ok_or_else(|| missing("log"))?;
    if file.metadata()?.len() > LOG_BYTES {
        bail!(Fault::new(Fault::TOO_LARGE, format!("the log is larger than {} MiB", LOG_BYTES >> 20)));
    }
    let content_type = Some("application/x-ndjson".to_owned());
    Ok(Response { content_type, body: read_end(file, LOG_BYTES)?, ..Response::default() })
}

/// The last `most` bytes of a file, as text.
fn read_end(mut file: File, most: u64) -> Result<String> {
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(most)))?;
    let mut bytes = Vec::new();
    file.take(most).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn open(data: &Path, id: &str) -> Result<Folder> {
    Folder::open(&index::find(data, id).ok_or_else(|| missing("result"))?)
}

fn run_id(task: &str, arm: &str, repeat: &str) -> Result<RunId> {
    match (check_name(task), check_name(arm), repeat.parse()) {
        (Ok(()), Ok(()), Ok(repeat)) => Ok(RunId { task: task.to_owned(), arm: arm.to_owned(), repeat }),
        _ => Err(missing("run")),
    }
}

fn missing(what: &str) -> Error {
    Fault::new(NOT_FOUND, format!("there is no such {what}")).into()
}
