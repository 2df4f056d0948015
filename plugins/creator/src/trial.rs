//! A plugin that the agent has written, and the row that it runs in.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use dsh_sdk::Host;
use dsh_sdk::control::{RowStatus, State};
use dsh_services::user::Detail;
use serde_json::{Map, Value};
use tempfile::TempDir;

pub struct Trial {
    pub name: String,
    pub place: Place,
    /// Its row's fields.
    pub fields: Map<String, Value>,
    /// What the user reads before they approve.
    pub source: Vec<Detail>,
    pub file: PrivateFile,
    /// What `dsh plugin install` takes as `--config`.
    pub settings: Map<String, Value>,
}

#[derive(Clone)]
pub struct Place {
    pub row: String,
    /// Whether the row was another plugin's, which a running turn may depend on.
    pub takes_over: bool,
}

/// A copy of a script or a library that the agent's commands cannot change. It goes with this.
pub struct PrivateFile {
    pub path: PathBuf,
    _folder: TempDir,
}

impl PrivateFile {
    pub fn new(host: &Host, name: &str, content: &[u8]) -> Result<Self> {
        let cache = &host.environment().folders.cache;
        let made = fs::create_dir_all(cache).and_then(|()| TempDir::with_prefix_in("trial-", cache));
        let folder = made.with_context(|| format!("cannot write to {}", cache.display()))?;
        let path = folder.path().join(name);
        fs::write(&path, content).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { path, _folder: folder })
    }
}

pub fn check_name(name: &str) -> Result<()> {
    let plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    ensure!(
        plain && name.len() <= 64,
        "a name has up to 64 letters, digits, `-` and `_`, and begins with a letter"
    );
    Ok(())
}

impl Place {
    /// The row that provides one of the plugin's services, or else one of its own name.
    pub fn find(rows: &[RowStatus], name: &str, provides: &[String]) -> Result<Self> {
        let shares =
            |row: &&RowStatus| row.manifest.provides.iter().any(|service| provides.contains(service));
        let rivals: Vec<_> = rows.iter().filter(|row| row.state != State::Stopped).filter(shares).collect();
        match (&rivals[..], rows.iter().find(|row| row.id == name)) {
            ([rival], _) => Ok(Self { row: rival.id.clone(), takes_over: true }),
            ([one, other, ..], _) => {
                bail!("it would replace both row `{}` and row `{}`; make a plugin for each", one.id, other.id)
            }
            // A new version of an installed plugin runs in that one's row.
            (_, Some(row)) if row.command.is_some() || row.bundled && row.manifest.name != "script" => {
                bail!("`{name}` is the row of the plugin {}; choose another name", row.manifest.name)
            }
            (_, row) => {
                let takes_over = row.is_some_and(|row| !row.manifest.provides.is_empty());
                Ok(Self { row: name.to_owned(), takes_over })
            }
        }
    }
}
