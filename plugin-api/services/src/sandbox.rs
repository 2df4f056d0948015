//! `sandbox`: how far the provider of `files` and `processes` lets each session go without approval.

use std::path::{Path, PathBuf};

use dsh_sdk::{Client, Fault};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

dsh_sdk::contract! {
    /// The limits of the call's session. A nested session's are never wider than its parent's.
    service Sandbox = "sandbox" {
        "current": Current => Limits;
        "choose": Choose => ();
        "explain": Explain => String;
        "check_read": CheckRead => ();
        "check_write": CheckWrite => ();
        "check_writes": CheckWrites => ();
        "hidden": ListHidden => Hidden;
    }
}

/// What may be changed. They are ordered by strictness, so the greater of two allows less.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// All that the user can change.
    #[serde(rename = "full-access")]
    FullAccess,
    /// The session's folder, the temp folder, and those that the settings add.
    #[serde(rename = "workspace-write")]
    WorkspaceWrite,
    /// Nothing. A level from a later version reads as this.
    #[default]
    #[serde(rename = "read-only", other)]
    ReadOnly,
}

/// Asks for the session's limits.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Current {}

/// A session's limits.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    /// What it may change.
    pub level: Level,
    /// Whether using the network goes past the sandbox.
    pub offline: bool,
}

/// Changes the session's level for later calls. Call it only when the user has said so.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Choose {
    /// The new level.
    pub level: Level,
}

/// Asks for a few lines that tell the user what is enforced in the session, and how.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Explain {}

/// Fails as [denied](crate::files::DENIED) if the file is hidden from the session's tools. It is for plugins
/// that read a file themselves and show it to the model, where the agent could have made a link.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CheckRead {
    /// An absolute path.
    pub path: PathBuf,
}

/// Makes a [`CheckRead`]. With no sandbox, or one that hides nothing, every file passes.
pub async fn check_read(client: &Client, path: &Path) -> Result<(), Fault> {
    match client.call(CheckRead { path: path.to_owned() }).await {
        Err(fault) if fault.code == Fault::UNAVAILABLE || fault.code == Fault::UNKNOWN_METHOD => Ok(()),
        checked => checked,
    }
}

/// Fails as [denied](crate::files::DENIED) unless the session may change the path, after approval if that is
/// needed. It is for plugins that change what `files` cannot: a link, a folder or a mode.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CheckWrite {
    /// An absolute path. If it is a link, the link itself is meant.
    pub path: PathBuf,
}

/// A [`CheckWrite`] for each of many paths. The fault names the first that is denied.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CheckWrites {
    /// Absolute paths.
    pub paths: Vec<PathBuf>,
}

/// Asks what is hidden from the session's tools, for a plugin that reads too many files to check each.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ListHidden {}

/// Real paths that exist. The nearest one above a path decides whether that is hidden.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Hidden {
    /// The hidden files and folders.
    pub paths: Vec<PathBuf>,
    /// Those within them that may be read.
    pub exceptions: Vec<PathBuf>,
}

dsh_sdk::contract! {
    /// Policy that forbids a session every change for a time, such as plan mode. While an entry gives a
    /// reason, the session is read-only whatever its level, and no approval takes it further.
    point Freezes<()> = "sandbox.freeze" {
        "check": Frozen => Option<String>;
    }
}

/// Asks why the call's session may change nothing, in words for the model. A fault freezes it too.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Frozen {}

dsh_sdk::contract! {
    /// The sessions that are kept apart from the user's work and from each other, such as branches. Each entry is
    /// named by a session's id, and holds for the sessions that are nested in that one too.
    point Enclosures<Enclosure> = "sandbox.enclosure" {}
}

/// Where an enclosed session works. Its level still says whether it may change anything, and with full access
/// nothing holds it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Enclosure {
    /// The only folder that it may change, but for `temp` and package caches. It has the session's folder in it. It
    /// may lie in one of dsh's own folders, the rest of which stays hidden.
    pub folder: PathBuf,
    /// Its temp folder, in the place of the shared one. It may lie in one of dsh's own folders too.
    pub temp: PathBuf,
    /// More files and folders that it cannot read.
    pub hidden: Vec<PathBuf>,
    /// Whether nothing goes past the sandbox, whoever would approve it.
    pub sealed: bool,
}
