//! Listing, adding, changing and removing MCP servers.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail};
use dsh_sdk::control::{Inspect, RowStatus, Rows, State};
use dsh_sdk::{Host, Service};
use dsh_services::mcp::{List, Listing, Mcp};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::values::apply;
use crate::mcp::{self, Change, NewServer, Scope, Transport};

const RESTART_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AddParams {
    scope: Scope,
    name: String,
    command: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    url: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
}

/// One key of a server in a `.mcp.json`. Those of the config are settings like any other.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EditParams {
    name: String,
    path: Vec<String>,
    /// Null removes the key.
    #[serde(deserialize_with = "Option::deserialize")]
    value: Option<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RemoveParams {
    scope: Scope,
    name: String,
}

/// Each edit restarts the row, and pages list the servers as soon as its state changes.
async fn list_after_restart(host: &Host, check: bool) -> Result<Listing> {
    let deadline = Instant::now() + RESTART_TIMEOUT;
    let is_coming = |row: &RowStatus| {
        row.manifest.provides.iter().any(|name| name == Mcp::NAME)
            && !matches!(row.state, State::Failed | State::Stopped)
    };
    let mut changes = host.watch::<Rows>();
    loop {
        let fault = match host.call(List { check }).await {
            Err(fault) if fault.is_absence() && Instant::now() < deadline => fault,
            answer => return Ok(answer?),
        };
        if !host.call(Inspect {}).await?.rows.iter().any(is_coming) {
            bail!(fault);
        }
        let _ = timeout_at(deadline, changes.next()).await;
    }
}

/// The servers in force, and those that the `.mcp.json` files have now. With `check`, none is still starting.
pub async fn list(host: &Host, check: bool) -> Result<Value> {
    let mut listing = list_after_restart(host, check).await?;
    let shared = mcp::shared_servers(host, &listing).await.unwrap_or_else(|error| {
        listing.warnings.push(format!("{error:#}"));
        Vec::new()
    });
    Ok(json!({ "servers": listing.servers, "warnings": listing.warnings, "shared": shared }))
}

pub async fn add(host: &Host, params: AddParams) -> Result<Value> {
    let AddParams { scope, name, command, args, env, url, headers } = params;
    let transport = match (command, url) {
        (Some(command), None) => Transport::Stdio { command, args },
        (None, Some(url)) if args.is_empty() => Transport::Http { url },
        _ => bail!("a server has either a command with its arguments, or a URL"),
    };
    let server = NewServer { transport, env, headers, client_id: None, callback_port: None };
    applied(host, mcp::add(host, scope, &name, &server).await?).await
}

pub async fn change(host: &Host, EditParams { name, path, value }: EditParams) -> Result<Value> {
    applied(host, mcp::edit_shared(host, &name, &path, value).await?).await
}

pub async fn remove(host: &Host, RemoveParams { scope, name }: RemoveParams) -> Result<Value> {
    applied(host, mcp::remove(host, Some(scope), &name).await?).await
}

async fn applied(host: &Host, change: Change) -> Result<Value> {
    if !change.needs_trust {
        apply(host, mcp::ROW).await?;
    }
    Ok(serde_json::to_value(change)?)
}
