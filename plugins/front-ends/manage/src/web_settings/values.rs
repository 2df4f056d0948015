//! Reading the user's and the project's file, and changing one key in them.

use std::path::Path;

use anyhow::{Result, bail};
use dsh_sdk::control::{Inspect, Revert, Schema, Trusted, Wait, Written};
use dsh_sdk::{Fault, Host};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::config::ConfigFile;
use crate::config::edit::{Target, edit};
use crate::mcp::Scope;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EditParams {
    scope: Scope,
    /// The key's place in the file.
    path: Vec<String>,
    /// As `dsh config set` takes it. Null unsets the key, and must be given, so that a slip unsets nothing.
    #[serde(deserialize_with = "Option::deserialize")]
    value: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WriteParams {
    key: String,
    /// As in [`EditParams`].
    #[serde(deserialize_with = "Option::deserialize")]
    value: Option<String>,
}

/// Only writes the user's file. It is for a change of several keys, whose row need not start in between.
pub async fn write(host: &Host, WriteParams { key, value }: WriteParams) -> Result<Value> {
    Ok(serde_json::to_value(edit(host, &Target::User, &key, value.as_deref()).await?)?)
}

pub async fn host_schema(host: &Host) -> Result<Value> {
    Ok(host.call(Schema {}).await?["properties"]["host"].take())
}

/// Each file's `path`, and its masked `values` or the `problem` with it. The project's also has the `trusted` values.
pub async fn files(host: &Host) -> Result<Value> {
    let user = ConfigFile::path(host.environment());
    let project = match Target::Project.path(host.environment()) {
        // In the home folder, dsh's own config can be where a project's would be.
        Ok(path) if path == user => Value::Null,
        Ok(path) => {
            let mut file = describe(host, &path).await;
            if let Some(copy) = host.call(Trusted { path: path.clone() }).await? {
                file["trusted"] = written(host, &path, &copy).await.unwrap_or_default();
            }
            file
        }
        Err(error) => json!({ "path": ".dsh/config.toml", "problem": format!("{error:#}") }),
    };
    Ok(json!({ "user": describe(host, &user).await, "project": project }))
}

async fn describe(host: &Host, file: &Path) -> Value {
    let path = file.display().to_string();
    match written(host, file, file).await {
        Ok(values) => json!({ "path": path, "values": values }),
        Err(error) => json!({ "path": path, "problem": format!("{error:#}") }),
    }
}

/// What `file` sets when it has the text of `source`.
async fn written(host: &Host, file: &Path, source: &Path) -> Result<Value> {
    let text = ConfigFile::read(source)?.text.to_string();
    Ok(host.call(Written { file: file.to_owned(), text }).await?)
}

/// It answers once the change is in force. A value with which its row does not start is taken out again, since
/// the next dsh would have no earlier value to go on with.
pub async fn change(host: &Host, EditParams { scope, path, value }: EditParams) -> Result<Value> {
    let row = match &path[..] {
        [table, row, _, ..] if table == "plugins" => row,
        [table, _, ..] if table == "host" => table,
        _ => {
            bail!(Fault::new(Fault::INVALID, "a path names a key below `host` or below `plugins` and a row"))
        }
    };
    let key: Vec<_> = path.iter().map(|part| toml_edit::Key::new(part).to_string()).collect();
    let target = if scope == Scope::User { Target::User } else { Target::Project };
    let had_failed = has_failed(host, row).await?;
    let edited = edit(host, &target, &key.join("."), value.as_deref()).await?;
    if edited.changed
        && !edited.needs_trust
        && let Err(fault) = apply(host, row).await
        && !had_failed
    {
        edited.undo(host).await?;
        apply(host, row).await?;
        bail!("nothing was changed, because row `{row}` does not start with that: {fault}");
    }
    Ok(serde_json::to_value(&edited)?)
}

async fn has_failed(host: &Host, row: &str) -> Result<bool> {
    let rows = host.call(Inspect {}).await?.rows;
    Ok(rows.iter().any(|it| it.id == row && it.failure().is_some()))
}

/// Has a row run as the files say now, and fails if it does not. A reload would also apply the files that the
/// agent can write, which the user has not asked for.
pub async fn apply(host: &Host, row: &str) -> Result<(), Fault> {
    let ticket = host.call(Revert { id: row.to_owned() }).await?.ticket;
    host.call(Wait { ticket }).await
}
