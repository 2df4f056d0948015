//! Listing, adding, changing and removing MCP servers.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use dsh_front_end::restarts::call_when_up;
use dsh_sdk::Host;
use dsh_services::mcp::List;
use serde::Deserialize;
use serde_json::{Value, json};

use super::values::apply;
use crate::mcp::{self, Change, NewServer, Scope, Transport};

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

/// The servers in force, and those that the `.mcp.json` files have now. With `check`, none is still starting.
pub async fn list(host: &Host, check: bool) -> Result<Value> {
    let mut listing = call_when_up(host, List { check }).await?;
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
