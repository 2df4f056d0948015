//! Adding and removing MCP servers, in the user's config or in a project's `.mcp.json`.

mod project;
mod server;
mod shared;

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use dsh_front_end::restarts::call_when_up;
use dsh_sdk::Host;
use dsh_services::mcp::List;
use serde::{Deserialize, Serialize};

use self::project::McpJson;
pub use self::server::{NewServer, Transport};
pub use self::shared::{edit_shared, shared_servers};
use crate::config::ConfigFile;
use crate::config::edit::{Target, edit};
use crate::store::Store;

/// The row that has the user's servers.
pub const ROW: &str = "mcp";
const SERVERS: [&str; 4] = ["plugins", ROW, "config", "servers"];

/// Who has a server.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// The user, in each workspace.
    User,
    /// All who share the project. A project's own config would replace each user's servers, so this is `.mcp.json`.
    Project,
}

/// What adding or removing did.
#[derive(Serialize)]
pub struct Change {
    pub name: String,
    pub file: PathBuf,
    /// Whether it counts only after `dsh trust` in the file's folder.
    pub needs_trust: bool,
    /// The layer that keeps it from counting.
    pub overridden_by: Option<String>,
}

pub async fn add(host: &Host, scope: Scope, name: &str, server: &NewServer) -> Result<Change> {
    ensure!(
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-')),
        "{name:?} is no server's name; use letters, digits, `_` and `-`"
    );
    server.check()?;
    let taken = format!("has a server {name:?} already; remove that first");
    if scope == Scope::User {
        ensure!(!user_has(host, name)?, "your config {taken}");
        return edit_user(host, name, Some(&server.to_toml()?)).await;
    }
    server.check_shareable()?;
    let _lock = Store::open(host.environment()).await?;
    let mut file = McpJson::read(&host.environment().cwd)?;
    ensure!(!file.has(name), "{} {taken}", file.path.display());
    file.servers().insert(name.to_owned(), server.to_json());
    save(&file, name)
}

/// With no `scope`, the server must be in only one.
pub async fn remove(host: &Host, scope: Option<Scope>, name: &str) -> Result<Change> {
    let is_users = scope != Some(Scope::Project) && user_has(host, name)?;
    let folder = if scope == Some(Scope::User) { None } else { project_folder_with(host, name).await? };
    match (is_users, folder) {
        (true, None) => edit_user(host, name, None).await,
        (false, Some(folder)) => {
            let _lock = Store::open(host.environment()).await?;
            let mut file = McpJson::read(&folder)?;
            file.servers().shift_remove(name);
            save(&file, name)
        }
        (true, Some(_)) => bail!("both your config and .mcp.json have {name:?}; choose one with --scope"),
        (false, None) => bail!(
            "there is no such server as {name:?} to remove; `dsh --dump-config mcp.servers` shows those of other layers"
        ),
    }
}

/// The folder whose `.mcp.json` has the server: the workspace, or else the one that it is read from.
async fn project_folder_with(host: &Host, name: &str) -> Result<Option<PathBuf>> {
    let listing = call_when_up(host, List::default()).await?;
    let listed = listing.servers.into_iter().find(|server| server.name == name);
    let read_from = listed.and_then(|server| Some(server.file?.parent()?.to_owned()));
    for folder in [host.environment().cwd.clone()].into_iter().chain(read_from) {
        if McpJson::read(&folder)?.has(name) {
            return Ok(Some(folder));
        }
    }
    Ok(None)
}

fn user_has(host: &Host, name: &str) -> Result<bool> {
    let config = ConfigFile::read(&ConfigFile::path(host.environment()))?;
    Ok(config.text.get(&[&SERVERS[..], &[name]].concat()).is_some())
}

async fn edit_user(host: &Host, name: &str, table: Option<&str>) -> Result<Change> {
    let key = format!("{}.{}", SERVERS.join("."), toml_edit::Key::new(name));
    let edited = edit(host, &Target::User, &key, table).await?;
    let overridden_by = edited.effect.overridden_by;
    Ok(Change { name: name.to_owned(), file: edited.file, needs_trust: false, overridden_by })
}

fn save(file: &McpJson, name: &str) -> Result<Change> {
    file.write()?;
    Ok(Change { name: name.to_owned(), file: file.path.clone(), needs_trust: true, overridden_by: None })
}
