//! Each file's changes in order, from the file hook's events and from the checkpoints together.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use dsh_sdk::Client;
use dsh_services::events::{EventData, ToolStart, TurnStart};
use dsh_services::tools::ToolKind;
use dsh_snapshot::Content;

use super::activity::Activity;
use super::checkpoint::{Checkpoint, Compared, FileChange};
use super::history::{self, FileHistory, Folders};
use super::record::{After, Before};

pub enum Change {
    /// The file hook has seen a change begin.
    Begun(Before),
    /// It has seen the change end.
    Ended(Content),
    /// All that happened while a checkpoint was open, and the hook's part of that.
    Compared(FileChange, Vec<Record>),
}

pub struct Record {
    /// The `seq` of its event, or of its checkpoint.
    pub seq: u64,
    /// None for the user's own change, such as a rewind.
    pub turn: Option<u64>,
    pub change: Change,
}

/// All that was done from one event on.
#[derive(Default)]
pub struct Timeline {
    pub folders: Folders,
    pub files: BTreeMap<PathBuf, Vec<Record>>,
    pub calls: Vec<ToolStart>,
    /// By turn, why the changes of its commands are not known.
    pub gaps: BTreeMap<u64, String>,
}

impl Timeline {
    /// `pending` is the comparison with a checkpoint that is still open.
    pub async fn read(client: &Client, from: u64, pending: Option<Compared>) -> Result<Self> {
        let mut timeline = Self { folders: Folders::current(client).await?, ..Self::default() };
        let types =
            [TurnStart::TYPE, ToolStart::TYPE, Before::TYPE, After::TYPE, Checkpoint::TYPE, Compared::TYPE];
        let mut turn = 0;
        // The turn of each checkpoint. One that a subagent opens between turns counts for the last.
        let mut checkpoints = BTreeMap::new();
        for event in history::read(client, from, &types).await? {
            let mut add = |path: PathBuf, change| {
                let records = timeline.files.entry(timeline.folders.locate(&path)).or_default();
                records.push(Record { seq: event.seq, turn: event.turn, change });
            };
            if let Some(before) = event.read::<Before>() {
                add(before.path.clone(), Change::Begun(before));
            } else if let Some(After { path, content }) = event.read() {
                add(path, Change::Ended(content));
            } else if let Some(Checkpoint { problem, .. }) = event.read() {
                checkpoints.insert(event.seq, turn);
                timeline.gaps.extend(problem.map(|problem| (turn, problem)));
            } else if let Some(compared) = event.read() {
                timeline.add_compared(compared, &checkpoints);
            } else if let Some(call) = event.read::<ToolStart>() {
                let needs_checkpoint =
                    call.kind == ToolKind::Delegate || call.arguments["command"].is_string();
                if needs_checkpoint && checkpoints.values().next_back() != Some(&turn) {
                    timeline.gaps.insert(turn, "none was made".to_owned());
                }
                timeline.calls.push(call);
            } else if event.kind == TurnStart::TYPE {
                turn = event.turn.unwrap_or(turn);
            }
        }
        if let Some(compared) = pending {
            timeline.add_compared(compared, &checkpoints);
        }
        Ok(timeline)
    }

    fn add_compared(&mut self, compared: Compared, checkpoints: &BTreeMap<u64, u64>) {
        let Compared { checkpoint: seq, files, problem, .. } = compared;
        let Some(&turn) = checkpoints.get(&seq) else { return };
        self.gaps.extend(problem.map(|problem| (turn, problem)));
        // Its paths are those of another folder, and must not be taken for this one's.
        if seq < self.folders.imported_events {
            self.gaps.insert(turn, "it ran in another folder, before the session was imported".to_owned());
            return;
        }
        for file in files {
            let Some(path) = self.folders.within(&file.path) else { continue };
            let records = self.files.entry(path).or_default();
            // It is there twice if the checkpoint was closed just now, or again after a kill.
            if records.iter().rev().take_while(|record| record.seq >= seq).any(|record| record.seq == seq) {
                continue;
            }
            let edits = records.split_off(records.partition_point(|record| record.seq < seq));
            records.push(Record { seq, turn: Some(turn), change: Change::Compared(file, edits) });
        }
    }

    /// Why the changes of commands are not all known, in one turn or in any.
    pub fn gap(&self, turn: Option<u64>) -> Option<String> {
        let (turn, why) = self.gaps.iter().find(|(number, _)| turn.is_none_or(|turn| turn == **number))?;
        if self.folders.is_nested {
            return Some("a subagent's checkpoints are those of the session that started it".to_owned());
        }
        Some(format!("turn {turn} has no checkpoint: {why}"))
    }

    /// Each file's history, with the agent's changes told from other people's by its `activity`.
    pub fn histories(&self, activity: &Activity) -> BTreeMap<PathBuf, FileHistory> {
        let history_of = |records: &[Record]| {
            let mut history = FileHistory::default();
            replay(records, activity, &mut history);
            if records.iter().any(|record| record.seq < self.folders.imported_events) {
                history.mark_imported();
            }
            history
        };
        self.files.iter().map(|(path, records)| (path.clone(), history_of(records))).collect()
    }
}

impl Record {
    pub fn is_compared(&self) -> bool {
        matches!(self.change, Change::Compared(..))
    }

    /// What the file was before, if this says so.
    pub fn before(&self) -> Option<&Content> {
        match &self.change {
            Change::Begun(before) => Some(&before.content),
            Change::Ended(_) => None,
            Change::Compared(file, _) => Some(&file.before),
        }
    }

    /// What it was afterwards, if this says so.
    pub fn after(&self) -> Option<&Content> {
        match &self.change {
            Change::Begun(_) => None,
            Change::Ended(after) => Some(after),
            Change::Compared(file, _) => Some(&file.after),
        }
    }
}

fn replay(records: &[Record], activity: &Activity, history: &mut FileHistory) {
    for record in records {
        match &record.change {
            Change::Begun(before) => history.begin(before.content.clone(), before.intended.clone()),
            Change::Ended(after) => history.end(after.clone()),
            Change::Compared(file, edits) if is_all_the_agents(file, edits, activity) => {
                history.begin(file.before.clone(), None);
                history.end(file.after.clone());
            }
            Change::Compared(file, edits) => {
                history.mark_foreign(file.before.clone());
                replay(edits, activity, history);
            }
        }
    }
}

/// Whether each content that no file tool wrote came while a tool was running. A deletion has no time. It counts
/// as the agent's, since putting the file back overwrites nothing.
fn is_all_the_agents(file: &FileChange, edits: &[Record], activity: &Activity) -> bool {
    let is_explained = |expected: &[&Content], found: &Content, time: Option<u64>| {
        expected.contains(&found) || time.is_none_or(|time| activity.covers(time))
    };
    let mut expected = vec![&file.before];
    for edit in edits {
        if let Change::Begun(Before { content, intended, changed_at, .. }) = &edit.change {
            if !is_explained(&expected, content, *changed_at) {
                return false;
            }
            expected = intended.iter().chain([content]).collect();
        } else {
            expected = edit.after().into_iter().collect();
        }
    }
    is_explained(&expected, &file.after, file.changed_at)
}
