//! Running one command to its end.

use std::path::PathBuf;

use anyhow::{Result, bail};
use dsh_child::shell::Shell as ShellKind;
use dsh_sdk::{Fault, Host, Items, Next, Stream};
use dsh_services::CallContext;
use dsh_services::processes::{Exit, Lease, Run};
use dsh_services::tools::{Output, Tool, ToolKind};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::ending;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Limits {
    /// How long a command may run unless its call says otherwise, in milliseconds.
    timeout_ms: u64,
    /// How many bytes a command may write before it is ended. So much of a job's unread output is kept on disk.
    pub max_output_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { timeout_ms: 120_000, max_output_bytes: 64_000_000 }
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    pub command: String,
    /// What it does, in a few words.
    #[expect(dead_code, reason = "front ends read it from the logged call")]
    description: Option<String>,
    #[serde(rename = "timeoutMs")]
    timeout_ms: Option<u64>,
    workdir: Option<PathBuf>,
    /// Only if the sandbox has refused this: why it must run outside. The user is asked.
    escalate: Option<String>,
    /// Rather than that: the one folder or Unix socket that it needs.
    grant: Option<PathBuf>,
}

impl Args {
    pub fn into_request(self, kind: ShellKind) -> Result<Run> {
        Ok(Run {
            program: kind.program().to_owned(),
            args: kind.args(&self.command)?,
            cwd: self.workdir,
            timeout_ms: self.timeout_ms.filter(|&timeout| timeout > 0),
            // Some models fill in every parameter.
            escalate: self.escalate.filter(|reason| !reason.trim().is_empty()),
            grant: self.grant.filter(|path| !path.as_os_str().is_empty()),
            ..Run::default()
        })
    }
}

/// Dropping it ends the processes that were started with its id.
pub struct HeldLease {
    pub id: String,
    _call: Stream<String, ()>,
}

impl HeldLease {
    pub async fn take(host: &Host) -> Result<Self> {
        let mut call = host.stream(Lease {});
        let Next::Item(id) = call.next().await? else { bail!("the `processes` service gave no lease") };
        Ok(Self { id, _call: call })
    }
}

pub struct Shell {
    pub host: Host,
    pub kind: ShellKind,
    pub limits: Limits,
    /// What commands leave in the background lives as long as this call, and so as this plugin.
    lease: OnceCell<HeldLease>,
}

impl Shell {
    pub fn new(host: &Host, limits: Limits) -> Self {
        let kind = ShellKind::find(&host.environment().variables);
        Self { host: host.clone(), kind, limits, lease: OnceCell::new() }
    }

    async fn lease(&self) -> Result<String> {
        Ok(self.lease.get_or_try_init(|| HeldLease::take(&self.host)).await?.id.clone())
    }

    pub fn tool(&self, details: &str) -> Tool {
        let opening = match self.kind {
            ShellKind::Bash => "Runs a bash command".to_owned(),
            other => format!(
                "There is no bash here, whatever this tool is called. It runs a {} command",
                other.title()
            ),
        };
        let timeout_ms = self.limits.timeout_ms;
        let description = format!(
            "{opening} and gives its stdout and stderr. {details} The default timeoutMs is {timeout_ms}."
        );
        Tool::new("bash", &description).kind(ToolKind::Command).returns::<ending::Declared>().confined()
    }

    /// Streams what `strip` leaves of each piece of the output, and of an empty one at the end.
    pub async fn run(
        &self,
        mut request: Run,
        text: Items<String>,
        mut strip: impl FnMut(String) -> String,
    ) -> Result<Output> {
        request.lease = Some(self.lease().await?);
        let timeout_ms = *request.timeout_ms.get_or_insert(self.limits.timeout_ms);
        let mut run = self.host.stream(request);
        let max_bytes = self.limits.max_output_bytes;
        let mut written = 0;
        let mut mid_line = false;
        let mut pass_on = async |piece: String| match strip(piece) {
            piece if piece.is_empty() => Ok(()),
            piece => {
                mid_line = !piece.ends_with('\n');
                text.send(piece).await
            }
        };
        let outcome = loop {
            match run.next().await {
                Ok(Next::Item(piece)) => {
                    written += piece.len();
                    pass_on(piece).await?;
                    // Returning drops the call, which ends the command.
                    if written > max_bytes {
                        break Outcome::of_output_limit(max_bytes);
                    }
                }
                Ok(Next::Done(exit)) => break Outcome::of_exit(&exit, timeout_ms),
                Err(fault) if written == 0 || fault.code == Fault::GONE => return Err(fault.into()),
                Err(fault) => break Outcome { status: Some(fault.message), is_error: true, data: json!({}) },
            }
        };
        pass_on(String::new()).await?;
        let Outcome { status, is_error, data } = outcome;
        let line = status.map(|status| ending::last_line(&status, mid_line));
        Ok(Output { is_error, data: Some(data), ..line.map(Output::from).unwrap_or_default() })
    }
}

/// How a call ends.
struct Outcome {
    /// What follows the output, in brackets.
    status: Option<String>,
    is_error: bool,
    data: Value,
}

impl Outcome {
    fn of_exit(exit: &Exit, timeout_ms: u64) -> Self {
        // An exit code is the command's answer, as with `grep` or `diff`, not the call's failure.
        let is_error = exit.timed_out || exit.code.is_none();
        // A program has the code as a field, and may want to parse the text.
        let has_status = is_error || exit.note.is_some() || !CallContext::current().program;
        let status = if has_status { ending::status(exit, timeout_ms) } else { None };
        Self { status, is_error, data: ending::facts(exit) }
    }

    fn of_output_limit(max_bytes: usize) -> Self {
        let status =
            format!("ended after more than {max_bytes} bytes of output; filter it, or send it to a file");
        Self { status: Some(status), is_error: true, data: json!({ "output_limit": true }) }
    }
}
