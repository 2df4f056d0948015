//! Showing and changing the servers of `.mcp.json` files as they are now, trusted or not.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use dsh_sdk::Host;
use dsh_sdk::control::Trusted;
use dsh_services::mcp::Listing;
use serde::Serialize;
use serde_json::{Value, json};

use super::project::McpJson;
use super::server::{SHARED_ADVICE, masked};
use super::{Change, project_folder_with, save};
use crate::config::bytes_of;
use crate::store::Store;

#[derive(Serialize)]
pub struct SharedServer {
    name: String,
    file: PathBuf,
    /// Its keys, with what looks like a secret masked.
    settings: Value,
    /// Whether the file has changed since it was trusted, or never was.
    needs_trust: bool,
}

/// Those of the workspace's file, and of the files that `listing` has servers from.
pub async fn shared_servers(host: &Host, listing: &Listing) -> Result<Vec<SharedServer>> {
    let read_from = listing.servers.iter().filter_map(|server| server.file.as_ref()?.parent());
    let folders: BTreeSet<_> = read_from.chain([host.environment().cwd.as_path()]).collect();
    let mut servers = Vec::new();
    for folder in folders {
        let mut json = McpJson::read(folder)?;
        let file = json.path.clone();
        let needs_trust = match host.call(Trusted { path: file.clone() }).await? {
            Some(copy) => bytes_of(&copy)? != bytes_of(&file)?,
            None => true,
        };
        for (name, server) in json.servers() {
            let settings = masked(server);
            servers.push(SharedServer { name: name.clone(), file: file.clone(), settings, needs_trust });
        }
    }
    Ok(servers)
}

/// Sets one key of a server, or with no `value` removes it. Its other keys stay.
pub async fn edit_shared(host: &Host, name: &str, path: &[String], value: Option<Value>) -> Result<Change> {
    let path: Vec<_> = path.iter().map(String::as_str).collect();
    check(&path, value.as_ref())?;
    let missing = || format!(".mcp.json has no server {name:?}");
    let folder = project_folder_with(host, name).await?.with_context(missing)?;
    let _lock = Store::open(host.environment()).await?;
    let mut file = McpJson::read(&folder)?;
    let server = file.servers().get_mut(name).with_context(missing)?;

    let malformed = || format!("the server {name:?} is malformed in .mcp.json; mend it by hand");
    let mut table = server.as_object_mut().with_context(malformed)?;
    let (key, parents) = path.split_last().context("the path is empty")?;
    for parent in parents {
        table = table.entry(*parent).or_insert(json!({})).as_object_mut().with_context(malformed)?;
    }
    match value {
        Some(value) => {
            table.insert((*key).to_owned(), value.clone());
            let shown = path.iter().fold(masked(server), |mut table, key| table[*key].take());
            ensure!(shown == value, "`{}` looks like a secret, and {SHARED_ADVICE}", path.join("."));
        }
        None => drop(table.shift_remove(*key)),
    }
    save(&file, name)
}

fn check(path: &[&str], value: Option<&Value>) -> Result<()> {
    let is_filled = |value: &Value| value.as_str().is_some_and(|text| !text.trim().is_empty());
    let is_texts = |value: &Value| value.as_array().is_some_and(|items| items.iter().all(Value::is_string));
    let (fits, wanted) = match path {
        ["command" | "url"] => (value.is_some_and(is_filled), "a text that is not empty"),
        ["cwd"] | ["env" | "headers", _] => (value.is_none_or(Value::is_string), "a text"),
        ["args"] => (value.is_none_or(is_texts), "a list of texts"),
        ["disabled"] => (value.is_none_or(Value::is_boolean), "true or false"),
        _ => bail!("`{}` cannot be changed here", path.join(".")),
    };
    ensure!(fits, "`{}` must be {wanted}", path.join("."));
    Ok(())
}
