//! `.mcp.json`, as people write it for other agents. Keys that only those know are ignored.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use dsh_sdk::config::{Address, Secret};
use serde_json::Value;

use crate::config::{OAuth, Settings, secrets};

pub const NAME: &str = ".mcp.json";
/// Limit: A `.mcp.json`. A larger one is left out with a warning.
const MAX_BYTES: u64 = 1_000_000;

/// Each server, or what is wrong with it.
pub fn read(path: &Path) -> Result<BTreeMap<String, Result<Settings>>> {
    ensure!(path.metadata()?.len() <= MAX_BYTES, "it is past the limit of {MAX_BYTES} bytes");
    let bytes = std::fs::read(path)?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!malformed && !text.contains('\0'), "it is not UTF-8; save it as that");
    ensure!(!text.trim().is_empty(), "it is empty");
    let root: Value = serde_json::from_str(&text)
        .context("it is not plain JSON, which has no comments or trailing commas")?;
    let servers = root.get("mcpServers").or(root.get("servers")).and_then(Value::as_object);
    let servers = servers.context("it needs the form {\"mcpServers\": {\"NAME\": {…}}}")?;
    Ok(servers.iter().map(|(name, server)| (name.clone(), settings(server))).collect())
}

fn settings(server: &Value) -> Result<Settings> {
    ensure!(server.is_object(), "it must be an object");
    if flag(server, "disabled")? == Some(true) || flag(server, "enabled")? == Some(false) {
        return Ok(Settings { enabled: false, ..Settings::default() });
    }
    let optional = |key: &str| match &server[key] {
        Value::Null => Ok(None),
        value => text(value, key).map(Some),
    };
    match optional("type")?.map(|kind| kind.trim().to_lowercase().replace(['-', '_'], "")).as_deref() {
        None | Some("stdio" | "http" | "streamablehttp") => {}
        Some("sse") => bail!(
            "its type is `sse`, a retired transport that dsh does not speak; use the server's streamable \
             HTTP address, which often ends in /mcp, with \"type\": \"http\""
        ),
        Some(other) => bail!("its `type` must be stdio or http, not {other:?}"),
    }
    let args = match &server["args"] {
        Value::Null => Vec::new(),
        Value::Array(args) => args.iter().map(|arg| text(arg, "args")).collect::<Result<_>>()?,
        _ => bail!("`args` must be a list"),
    };
    Ok(Settings {
        command: optional("command")?,
        args,
        env: table(server, "env")?,
        cwd: optional("cwd")?,
        url: optional("url")?.map(Address),
        headers: secrets(table(server, "headers")?),
        oauth: oauth(&server["oauth"])?,
        ..Settings::default()
    })
}

fn oauth(oauth: &Value) -> Result<OAuth> {
    let optional = |key: &str| oauth.get(key).map(|value| text(value, &format!("oauth.{key}"))).transpose();
    let port = optional("callbackPort")?.map(|port| port.parse()).transpose();
    let scopes = match &oauth["scopes"] {
        Value::Array(scopes) => {
            scopes.iter().map(|scope| text(scope, "oauth.scopes")).collect::<Result<_>>()?
        }
        _ => optional("scopes")?.unwrap_or_default().split_whitespace().map(str::to_owned).collect(),
    };
    Ok(OAuth {
        client_id: optional("clientId")?,
        client_secret: optional("clientSecret")?.map(Secret),
        callback_port: port.ok().context("`oauth.callbackPort` must be a port's number")?,
        scopes,
    })
}

fn flag(server: &Value, key: &str) -> Result<Option<bool>> {
    serde_json::from_value(server[key].clone()).ok().with_context(|| format!("`{key}` must be true or false"))
}

fn table(server: &Value, key: &str) -> Result<BTreeMap<String, String>> {
    match &server[key] {
        Value::Null => Ok(BTreeMap::new()),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, value)| Ok((name.clone(), text(value, &format!("{key}.{name}"))?)))
            .collect(),
        _ => bail!("`{key}` must be an object"),
    }
}

/// People leave the quotes off a port or a `true`. A decimal has lost its spelling: 1.10 reads as 1.1.
fn text(value: &Value, key: &str) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        _ if value.is_boolean() || value.is_i64() => Ok(value.to_string()),
        _ => bail!("`{key}` must be text, in quotes"),
    }
}
