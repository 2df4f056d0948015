//! Setting or unsetting one key in a layer's file. The host says what to write, and checks the outcome first.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use dsh_sdk::control::{Effect, Preview, Proposal, Propose};
use dsh_sdk::{Environment, Fault, Host};
use serde::Serialize;
use toml::{Table, Value};

use super::{ConfigFile, Text, behind_links};
use crate::store::Store;

/// How many parts the path of a row's table has, as in `plugins.ROW.config`.
const TABLE_DEPTH: usize = 3;

/// The file to edit.
pub enum Target {
    User,
    Project,
    /// By its absolute path.
    File(PathBuf),
}

/// What an edit did.
#[derive(Serialize)]
pub struct Edited {
    pub file: PathBuf,
    /// The key's place in the file.
    pub path: Vec<String>,
    /// False if the file was as wanted already.
    pub changed: bool,
    /// The keys that were copied from an earlier layer, because the file's new table replaces that one's.
    pub copied: Vec<String>,
    /// Whether the edit counts only after `dsh trust`.
    pub needs_trust: bool,
    /// What the key comes to. It is empty while there is a `problem`.
    #[serde(flatten)]
    pub effect: Effect,
    /// The error of a profile that was broken before the edit, and still is.
    pub problem: Option<String>,
    #[serde(skip)]
    before: Text,
    #[serde(skip)]
    after: Text,
}

impl Edited {
    /// Puts the earlier text back, unless somebody has edited the file since.
    pub async fn undo(&self, host: &Host) -> Result<()> {
        let _store = Store::open(host.environment()).await?;
        let config = ConfigFile::read(&self.file)?;
        ensure!(config.text == self.after, "{} was edited just now; check it", self.file.display());
        config.write(&self.before)
    }
}

/// Sets `key` to `value`, which is read as `--set` reads it, or unsets the key if there is none. An edit that
/// would break a working profile is refused.
pub async fn edit(host: &Host, target: &Target, key: &str, value: Option<&str>) -> Result<Edited> {
    let file = target.path(host.environment())?;
    // Installs and other edits wait for this lock too.
    let _store = Store::open(host.environment()).await?;
    let config = ConfigFile::read(&file)?;
    let request = Propose {
        file: file.clone(),
        text: config.text.to_string(),
        key: key.to_owned(),
        value: value.map(str::to_owned),
    };
    let proposal = host.call(request).await?;
    if proposal.secret {
        check_private(&file, &proposal)?;
    }
    let text = apply(&config.text, &proposal)?;

    let (effect, problem) = match preview(host, &file, &text, &proposal).await {
        Ok(effect) => (effect, None),
        Err(fault) if preview(host, &file, &config.text, &proposal).await.is_ok() => {
            bail!("nothing was written, because the profile would not load: {fault}")
        }
        Err(fault) => (Effect::default(), Some(fault.to_string())),
    };
    config.write(&text)?;
    Ok(Edited {
        file,
        changed: text != config.text,
        copied: proposal.inherited.iter().flat_map(|keys| keys.keys().cloned()).collect(),
        needs_trust: proposal.needs_trust,
        path: proposal.path,
        effect,
        problem,
        before: config.text,
        after: text,
    })
}

impl Target {
    pub fn path(&self, environment: &Environment) -> Result<PathBuf> {
        match self {
            Self::User => Ok(ConfigFile::path(environment)),
            Self::File(path) => Ok(path.clone()),
            Self::Project => project_file(&environment.cwd, ".dsh/config.toml"),
        }
    }
}

/// The file `name` of a project's `folder`. Whoever wrote the project chose its links, and could lead an edit to
/// any file of the user's.
pub fn project_file(folder: &Path, name: &str) -> Result<PathBuf> {
    let file = folder.join(name);
    let target = behind_links(&file);
    let existing = target.ancestors().find_map(|path| fs::canonicalize(path).ok());
    let folder = fs::canonicalize(folder)?;
    ensure!(
        existing.is_some_and(|path| path.starts_with(&folder)),
        "{} leads out of the workspace through a link; if you mean that, edit it by hand or with `dsh config --file`",
        file.display()
    );
    Ok(file)
}

async fn preview(host: &Host, file: &Path, text: &Text, proposal: &Proposal) -> Result<Effect, Fault> {
    host.call(Preview { file: file.to_owned(), text: text.to_string(), path: proposal.path.clone() }).await
}

/// Fails unless only the user can read the file. One that dsh makes is private.
fn check_private(file: &Path, proposal: &Proposal) -> Result<()> {
    let key = proposal.path.join(".");
    let shown = file.display();
    ensure!(
        !proposal.needs_trust,
        "`{key}` holds a secret, and {shown} is shared with the workspace; set it in your own config"
    );
    #[cfg(unix)]
    if let Ok(metadata) = fs::metadata(file) {
        use std::os::unix::fs::PermissionsExt;
        ensure!(
            metadata.permissions().mode() & 0o044 == 0,
            "`{key}` holds a secret, and others can read {shown}; run `chmod 600` on it first"
        );
    }
    Ok(())
}

fn apply(old: &Text, proposal: &Proposal) -> Result<Text> {
    let path: Vec<_> = proposal.path.iter().map(String::as_str).collect();
    let table = &path[..path.len().min(TABLE_DEPTH)];
    let mut text = old.clone();
    match &proposal.value {
        Some(value) => {
            if let Some(inherited) = &proposal.inherited {
                text.put(table, Some(&Value::try_from(inherited)?))?;
            }
            let value = Value::try_from(value).context("TOML has no such value")?;
            text.put(&path, Some(&value))?;
        }
        None if text.get(&path).is_none() => {}
        None => {
            text.put(&path, None)?;
            let keeps_table = proposal.inherited.is_some();
            let least = if keeps_table { TABLE_DEPTH + 1 } else { 1 };
            for parent in (least..path.len()).rev().map(|depth| &path[..depth]) {
                if text.get(parent).and_then(Value::as_table).is_some_and(Table::is_empty) {
                    text.put(parent, None)?;
                }
            }
            if keeps_table && text.get(table).is_none() {
                text.put(table, Some(&Table::new().into()))?;
            }
        }
    }
    Ok(text)
}
