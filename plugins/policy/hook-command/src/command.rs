//! One run of a hook's command: JSON in, and JSON or an exit code out.

use std::pin::pin;
use std::process::Output;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use dsh_child::shell::Shell;
use dsh_child::{Child, Pipes, programs};
use dsh_sdk::Host;
use serde::Deserialize;
use serde_json::{Map, Value};
use tokio::io::{self, AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::time::{sleep, timeout};

use crate::{Config, Trigger};

/// The exit code that denies, with stderr as the reason.
const DENY: i32 = 2;
/// Limit: What a command hook prints. Past it, the hook has failed.
const MAX_ANSWER_BYTES: usize = 16 << 20;
/// Limit: The start of a command hook's stderr that becomes the reason for its denial.
const MAX_REASON_BYTES: usize = 16_000;
/// How long the pipes are read after the exit. A daemon that the command has started may hold them for good.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

/// What a command has said. The default changes nothing.
#[derive(Default, Deserialize)]
pub struct Answer {
    pub deny: Option<String>,
    pub arguments: Option<Value>,
    pub output: Option<String>,
    pub note: Option<String>,
}

/// Runs the command to its end, and gives the start of what it has printed.
async fn execute(host: &Host, config: &Config, input: &Value) -> Result<Output> {
    let (program, shell) = if cfg!(windows) { ("cmd", Shell::Cmd) } else { ("/bin/sh", Shell::Bash) };
    let mut command = dsh_child::command(host, program, &config.keep_variables).await?;
    programs::add_args(&mut command, &shell.args(&config.command)?);
    command.envs(config.file.as_ref().map(|file| ("DSH_HOOK_FILE", &file.0)));
    if config.in_workspace
        && let Some(cwd) = input["cwd"].as_str()
    {
        command.current_dir(cwd);
    }
    let (mut child, Pipes { mut stdin, stdout, stderr }) =
        Child::spawn(command).context("it cannot start")?;
    let feed = async move {
        // A command need not read its input.
        let _ = stdin.write_all(format!("{input}\n").as_bytes()).await;
        drop(stdin);
        std::future::pending().await
    };
    let limit = config.timeout_ms;
    let mut out = Vec::new();
    let mut err = Vec::new();
    let status = {
        let mut reading = pin!(async {
            let _ = tokio::join!(
                keep(stdout, MAX_ANSWER_BYTES + 1, &mut out),
                keep(stderr, MAX_REASON_BYTES, &mut err)
            );
        });
        let mut deadline = pin!(sleep(Duration::from_millis(limit)));
        let mut feed = pin!(feed);
        let mut has_read = false;
        let status = loop {
            tokio::select! {
                status = child.wait() => break status?,
                () = &mut reading, if !has_read => has_read = true,
                never = &mut feed => never,
                () = &mut deadline => bail!("it ran for more than {limit} ms (timeout_ms)"),
            }
        };
        if !has_read {
            let _ = timeout(DRAIN_TIMEOUT, reading).await;
        }
        status
    };
    Ok(Output { status, stdout: out, stderr: err })
}

/// `allowed` are the keys that the answer may have beside `deny`.
pub async fn run(host: &Host, config: &Config, input: &Value, allowed: &[&str]) -> Result<Answer> {
    let Output { status, stdout: out, stderr } = execute(host, config, input).await?;
    let err = String::from_utf8_lossy(&stderr).trim().to_owned();
    if status.code() == Some(DENY) {
        let reason = if err.is_empty() { format!("the hook `{}` gave no reason", host.row()) } else { err };
        return Ok(Answer { deny: Some(reason), ..Answer::default() });
    }
    ensure!(status.success(), "it ended with {status}{}{err}", if err.is_empty() { "" } else { ": " });
    ensure!(out.len() <= MAX_ANSWER_BYTES, "it printed more than {} MiB", MAX_ANSWER_BYTES >> 20);
    let text = encoding_rs::UTF_8.decode(&out).0;
    let has_object = || text.lines().any(|line| line.trim_start().starts_with('{'));
    match parse(&text, allowed) {
        // It may be a denial that is misspelt or follows other output, and a failure would only skip the hook.
        Err(error) if config.on == Trigger::BeforeTool && has_object() => {
            let reason = format!("the hook `{}` cannot be understood: {error:#}", host.row());
            Ok(Answer { deny: Some(reason), ..Answer::default() })
        }
        answer => answer,
    }
}

/// Reads on past `limit`, so that the command does not block.
async fn keep(mut stream: impl AsyncRead + Unpin, limit: usize, start: &mut Vec<u8>) -> io::Result<()> {
    (&mut stream).take(limit as u64).read_to_end(start).await?;
    io::copy(&mut stream, &mut io::sink()).await.map(drop)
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
