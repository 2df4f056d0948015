//! `worktrees`: a git worktree of its own for a session or a subagent.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Where worktrees lie, from the caller's folder. A subagent may write only where its parent may.
pub const FOLDER: &str = ".dsh/worktrees";

dsh_sdk::contract! {
    /// Makes and removes worktrees of the repository that the call's folder is in.
    service Worktrees = "worktrees" {
        "create": Create => Worktree;
        "release": Release => Released;
    }
}

/// Makes a worktree on a new branch, from the commit that is checked out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Create {}

/// A worktree that [`Create`] made.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Worktree {
    /// Its top folder.
    pub top: PathBuf,
    /// Where to work in it: the counterpart of the call's folder.
    pub cwd: PathBuf,
    /// Its branch.
    pub branch: String,
}

/// Removes a worktree and its branch, unless anything would be lost.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Release {
    /// The worktree.
    pub worktree: Worktree,
}

/// What has become of a worktree.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Released {
    /// If it stays, a sentence that says why, and where the work is.
    pub kept: Option<String>,
}
