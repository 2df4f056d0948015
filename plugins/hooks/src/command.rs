//! One run of a hook's command: JSON in, and JSON or an exit code out.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use dsh_child::{Child, Pipes};
use dsh_sdk::Host;
use serde::Deserialize;
use serde_json::{Map, Value};
use tokio::io::{self, AsyncRead, AsyncReadExt, AsyncWriteExt};

use crate::Config;

/// The exit code that denies, with stderr as the reason.
const DENY: i32 = 2;
const MAX_ANSWER_BYTES: usize = 16 << 20;
/// How much of stderr's start becomes a reason.
const MAX_REASON_BYTES: usize = 16_000;
const SHELL: [&str; 2] = if cfg!(windows) { ["cmd", "/C"] } else { ["/bin/sh", "-c"] };

/// What a command has said. The default changes nothing.
#[derive(Default, Deserialize)]
pub struct Answer {
    pub deny: Option<String>,
    pub arguments: Option<Value>,
    pub output: Option<String>,
    pub note: Option<String>,
}

pub async fn run(host: &Host, config: &Config, facts: &Value, allowed: &[&str]) -> Result<Answer> {
    let mut command = dsh_child::command(host, SHELL[0], &config.keep_variables).await?;
    command
        .args([SHELL[1], &config.command])
        .envs(config.file.as_ref().map(|file| ("DSH_HOOK_FILE", &file.0)));
    if let Some(cwd) = facts["cwd"].as_str() {
        command.current_dir(cwd);
    }
    let (mut child, Pipes { mut stdin, stdout, stderr }) =
        Child::spawn(command).context("it cannot start")?;
    let feed = async move {
        // A command need not read its input.
        let _ = stdin.write_all(format!("{facts}\n").as_bytes()).await;
        drop(stdin);
        std::future::pending().await
    };
    let ended = async {
        tokio::try_join!(
            child.wait(),
            start_of(stdout, MAX_ANSWER_BYTES + 1),
            start_of(stderr, MAX_REASON_BYTES)
        )
    };
    let seconds = config.timeout_seconds;
    let (status, out, err) = tokio::select! {
        ended = ended => ended?,
        never = feed => never,
        () = tokio::time::sleep(Duration::from_secs(seconds)) => bail!("it ran for more than {seconds} s (timeout_seconds)"),
    };
    let err = String::from_utf8_lossy(&err).trim().to_owned();
    if status.code() == Some(DENY) {
        let reason = if err.is_empty() { format!("the hook `{}` gave no reason", host.row()) } else { err };
        return Ok(Answer { deny: Some(reason), ..Answer::default() });
    }
    ensure!(status.success(), "it ended with {status}{}{err}", if err.is_empty() { "" } else { ": " });
    ensure!(out.len() <= MAX_ANSWER_BYTES, "it printed more than {} MiB", MAX_ANSWER_BYTES >> 20);
    parse(&encoding_rs::UTF_8.decode(&out).0, allowed)
}

/// Reads on past `limit`, so that the command does not block.
async fn start_of(mut stream: impl AsyncRead + Unpin, limit: usize) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    (&mut stream).take(limit as u64).read_to_end(&mut start).await?;
    io::copy(&mut stream, &mut io::sink()).await?;
    Ok(start)
}

/// Anything unexpected is an error, because a misspelt denial must not read as consent.
fn parse(text: &str, allowed: &[&str]) -> Result<Answer> {
    if text.trim().is_empty() {
        return Ok(Answer::default());
    }
    let fields: Map<String, Value> = serde_json::from_str(text)
        .context("its stdout is not one JSON object; print other text to stderr")?;
    let keys = [&["deny"], allowed].concat();
    if let Some(key) = fields.keys().find(|key| !keys.contains(&key.as_str())) {
        bail!("its answer has the key {key:?}, and may have only: {}", keys.join(", "));
    }
    serde_json::from_value(fields.into()).context("its answer does not fit")
}
