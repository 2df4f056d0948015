//! Trusting a workspace while dsh runs.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use dsh_sdk::control::{Compare, Reload, Wait};
use dsh_sdk::{Client, Fault, Result, blocking};

use crate::{FrontEnd, terminal};

/// Asks the user at the terminal whether to trust the workspace, if its `.env` has a key that the fault
/// `unconfigured` names. Gives whether the workspace is now trusted.
pub(crate) async fn offer(front: &FrontEnd, unconfigured: &Fault) -> Result<bool> {
    let host = &front.host;
    let environment = host.environment();
    let key = environment.ignored_secrets.iter().find(|name| unconfigured.message.contains(*name));
    let Some(key) = key else { return Ok(false) };
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return Ok(false);
    }
    terminal::note(&format!(
        "dsh has no key for a model. The .env in {} has {key}, but is not trusted.\n\
         Whoever owns that key may see all that you send. Trusting also lets this folder's\n\
         .dsh/config.toml and .mcp.json run programs with your rights, and its Claude Code hooks run.",
        environment.cwd.display()
    ));
    if !front.confirm("Trust this workspace? Type yes or no: ").await? {
        return Ok(false);
    }

    let mut trust = Command::new(&environment.program);
    trust.arg("trust").arg("--cwd").arg(&environment.cwd).stdin(Stdio::null()).stdout(io::stderr());
    let status = blocking(move || trust.status().context("cannot run `dsh trust`")).await?;
    ensure!(status.success(), "`dsh trust` failed");
    apply(host).await?;
    Ok(true)
}

/// The fault for a config that is trusted, and cannot be put in force.
pub const NOT_APPLIED: &str = "not_applied";

/// Fails while the config that is trusted in `workspace`, which is this process's, has an error. The earlier one
/// then still runs, and may allow what the new one forbids.
pub async fn check_applied(client: &Client, workspace: &Path) -> Result<(), Fault> {
    client.call(Compare { folder: workspace.to_owned() }).await.map(drop).map_err(not_applied)
}

fn not_applied(cause: Fault) -> Fault {
    Fault::new(NOT_APPLIED, format!("the trusted config cannot be put in force: {}", cause.message))
}

/// Puts what has just been trusted in force.
pub async fn apply(client: &Client) -> Result<(), Fault> {
    let ticket = client.call(Reload {}).await?.ticket;
    client.call(Wait { ticket }).await.map_err(not_applied)
}
