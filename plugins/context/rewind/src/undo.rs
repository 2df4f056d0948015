//! `/rewind undo`: gets back what a rewind or a revert has overwritten or removed.
//!
//! A change is told to be the agent's by its time, so a rewind may take along what the user wrote while a command ran.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use dsh_services::events::EventData;
use dsh_services::log;
use serde::{Deserialize, Serialize};

use super::Rewind;
use super::history::{self, FileHistory, Folders};
use super::record::{After, Before};
use super::report::{Report, indented};
use super::restore::{OnConflict, RestorePlan, Restored};

/// Files are about to be put back. Until the next such event, the changes outside any turn are those.
#[derive(Serialize, Deserialize)]
pub struct Restoring {
    /// Its place among the session's, from 1.
    number: u64,
}

impl EventData for Restoring {
    const TYPE: &'static str = "rewind.restoring";
}

impl Rewind {
    /// Logs that files are about to be put back, and gives the number by which that can be undone.
    pub(super) async fn begin_restoring(&self) -> Result<u64> {
        let number = self.last_restoring().await?.map_or(1, |last| last.saturating_add(1));
        log::append(&self.host, &Restoring { number }).await?;
        Ok(number)
    }

    pub(super) async fn last_restoring(&self) -> Result<Option<u64>> {
        Ok(log::latest::<Restoring>(&self.host).await?.map(|(last, _)| last.number))
    }

    /// Without a `number`, it undoes the last one.
    pub(super) async fn undo(&self, number: Option<&str>, on_conflict: OnConflict) -> Result<String> {
        let last = self.last_restoring().await?.context("no rewind has changed a file yet")?;
        let number = number.map_or(Some(last), |number| number.parse().ok());
        let number = number.filter(|number| (1..=last).contains(number));
        let number = number.with_context(|| format!("the rewinds to undo are 1 to {last}"))?;

        self.close_checkpoint().await?;
        let files = self.restored_files(number).await?;
        let RestorePlan { steps, conflicts, impossible, .. } = self.plan(files, on_conflict).await;
        ensure!(
            on_conflict != OnConflict::Stop || conflicts.is_empty(),
            "nothing was undone, because it would overwrite later changes:{}\n\
             To leave those files as they are: /rewind undo {number} skip\n\
             To overwrite them: /rewind undo {number} force",
            indented(&conflicts)
        );
        let Restored { done, failed, undo } = self.restore(steps).await?;
        let report =
            Report { restored: done, left: conflicts, not_undone: [impossible, failed].concat(), undo };
        self.tell_model(report.for_model_after_undo()).await?;
        Ok(report.for_user_after_undo())
    }

    /// What the restoring with this number did to each file.
    async fn restored_files(&self, number: u64) -> Result<BTreeMap<PathBuf, FileHistory>> {
        let folders = Folders::current(&self.host).await?;
        let mut files = BTreeMap::<PathBuf, FileHistory>::new();
        let mut is_within = false;
        let types = [Restoring::TYPE, Before::TYPE, After::TYPE];
        // The paths in imported events are those of another folder.
        for event in history::read(&self.host, folders.imported_events, &types).await? {
            if let Some(restoring) = event.read::<Restoring>() {
                is_within = restoring.number == number;
            }
            if !is_within || event.turn.is_some() || event.parent.is_some() {
                continue;
            }
            if let Some(Before { path, content, intended, .. }) = event.read() {
                files.entry(folders.locate(&path)).or_default().begin(content, intended);
            } else if let Some(After { path, content }) = event.read() {
                files.entry(folders.locate(&path)).or_default().end(content);
            }
        }
        Ok(files)
    }
}
