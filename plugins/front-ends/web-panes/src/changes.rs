//! The routes of the Changes pane.

use std::path::PathBuf;

use anyhow::Result;
use dsh_services::changes::{self, FileDiff, Listing};
use serde::{Deserialize, Serialize};

use crate::Panes;
use crate::route::invalid;

/// Limit: A file's diff in the pane Changes. The rest is cut.
const MAX_DIFF_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListParams {
    turn: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DiffParams {
    turn: Option<String>,
    path: PathBuf,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RevertParams {
    turn: Option<u64>,
    path: PathBuf,
    #[serde(default)]
    force: bool,
}

#[derive(Serialize)]
pub struct ShownDiff {
    #[serde(flatten)]
    diff: FileDiff,
    /// Whether the text is only the diff's start.
    cut: bool,
}

fn turn_number(turn: Option<String>) -> Result<Option<u64>> {
    turn.map(|turn| turn.parse()).transpose().map_err(|_| invalid("`turn` must be a number"))
}

impl Panes {
    pub(crate) async fn changes(&self, ListParams { turn }: ListParams) -> Result<Listing> {
        Ok(self.host.call(changes::List { turn: turn_number(turn)? }).await?)
    }

    pub(crate) async fn diff(&self, DiffParams { turn, path }: DiffParams) -> Result<ShownDiff> {
        let mut diff = self.host.call(changes::Diff { turn: turn_number(turn)?, path }).await?;
        let cut = diff.text.len() > MAX_DIFF_BYTES;
        diff.text.truncate(diff.text.floor_char_boundary(MAX_DIFF_BYTES));
        Ok(ShownDiff { diff, cut })
    }

    pub(crate) async fn revert(&self, RevertParams { turn, path, force }: RevertParams) -> Result<()> {
        Ok(self.host.call(changes::Revert { turn, path, force }).await?)
    }
}
