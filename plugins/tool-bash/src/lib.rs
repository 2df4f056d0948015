//! The `bash` tool.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use dsh_sdk::{Fault, Host, Items, Next, Plugin};
use dsh_services::processes::{Exit, Lease, Processes, Run};
use dsh_services::tools::{Output, Tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

const DESCRIPTION: &str = "Runs a bash command and gives its stdout and stderr. Each call is a new shell \
    with no stdin or terminal. For a server, use `CMD > log 2>&1 &`.";

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Config {
    /// How long a command may run unless its call says otherwise, in milliseconds.
    timeout_ms: u64,
    /// How many bytes a command may write before it is ended.
    max_output_bytes: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { timeout_ms: 120_000, max_output_bytes: 64_000_000 }
    }
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    command: String,
    /// What it does, in a few words.
    #[expect(dead_code, reason = "front ends read it from the logged call")]
    description: Option<String>,
    #[serde(rename = "timeoutMs")]
    timeout_ms: Option<u64>,
    workdir: Option<PathBuf>,
    // Not offered, but models know it, and to ignore it would block on a server until the time-out.
    #[serde(default)]
    #[schemars(skip)]
    run_in_background: Value,
}

async fn bash(host: &Host, config: &Config, lease: &str, args: Args, text: Items<String>) -> Result<Output> {
    ensure!(
        args.run_in_background != true && args.run_in_background != "true",
        "run_in_background is not supported, so nothing was run. Use `CMD > log 2>&1 &` and read the log."
    );
    let timeout_ms = args.timeout_ms.filter(|&timeout| timeout > 0).unwrap_or(config.timeout_ms);
    let mut run = host.stream(Run {
        program: "bash".into(),
        args: vec!["-c".into(), args.command],
        cwd: args.workdir,
        timeout_ms: Some(timeout_ms),
        lease: Some(lease.to_owned()),
        ..Run::default()
    });
    let (mut written, mut mid_line) = (0, false);
    let (status, is_error, data) = loop {
        match run.next().await {
            Ok(Next::Item(piece)) => {
                written += piece.len();
                mid_line = !piece.ends_with('\n');
                text.send(piece).await?;
                // Returning drops the call, which ends the command.
                if written > config.max_output_bytes {
                    let status = format!(
                        "ended after more than {} bytes of output; filter it, or send it to a file",
                        config.max_output_bytes
                    );
                    break (Some(status), true, json!({ "output_limit": true }));
                }
            }
            Ok(Next::Done(exit)) => {
                let data =
                    json!({ "exit_code": exit.code, "signal": exit.signal, "timed_out": exit.timed_out });
                // An exit code is the command's answer, as with `grep` or `diff`, not the call's failure.
                break (status(&exit, timeout_ms), exit.timed_out || exit.code.is_none(), data);
            }
            Err(fault) if written == 0 || fault.code == Fault::GONE => return Err(fault.into()),
            Err(fault) => break (Some(fault.message), true, json!({})),
        }
    };
    let line = status.map(|status| format!("{}[{status}]", if mid_line { "\n" } else { "" }));
    Ok(Output { is_error, data: Some(data), ..line.map(Output::from).unwrap_or_default() })
}

/// How the command ended, unless that was a plain 0.
fn status(exit: &Exit, timeout_ms: u64) -> Option<String> {
    let ending = match (exit.signal, exit.code) {
        (Some(signal), _) => format!("killed by signal {signal}{}", signal_name(signal)),
        (None, Some(0)) if !exit.timed_out => return None,
        (None, Some(code)) => format!("exit code {code}"),
        (None, None) => "it could not be killed".to_owned(),
    };
    Some(if exit.timed_out {
        format!("timed out after {timeout_ms} ms; {ending}. Pass a larger timeoutMs if it needs longer")
    } else {
        ending
    })
}

/// The names of the common signals whose numbers are the same on every Unix.
fn signal_name(signal: i32) -> &'static str {
    match signal {
        1 => " (HUP)",
        2 => " (INT)",
        4 => " (ILL)",
        6 => " (ABRT)",
        8 => " (FPE)",
        9 => " (KILL)",
        11 => " (SEGV)",
        13 => " (PIPE)",
        15 => " (TERM)",
        _ => "",
    }
}

async fn start(host: Host, config: Config) -> Result<()> {
    // What commands leave in the background lives as long as this call, and so as this plugin.
    let mut holding = host.stream(Lease {});
    let Next::Item(lease) = holding.next().await? else { bail!("the `processes` service gave no lease") };
    host.on_stop(async move { drop(holding) });
    let caller = host.clone();
    Tool::new("bash", &format!("{DESCRIPTION} The default timeoutMs is {}.", config.timeout_ms))
        .add_streaming(&host, async move |args, text| bash(&caller, &config, &lease, args, text).await);
    Ok(())
}

dsh_sdk::export!(
    Plugin::new("tool-bash", start)
        .description("The bash tool")
        .injects::<Processes>()
        .starts("bash, with the model's commands, through the `processes` service")
        .without_io()
        .unmappable()
);
