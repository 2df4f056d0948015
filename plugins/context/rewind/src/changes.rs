//! The `changes` service, and `/diff`.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use dsh_sdk::{Fault, blocking};
use dsh_services::changes::{CONFLICT, Changes, Diff, FileDiff, List, Listing, NOT_FOUND, Revert};
use dsh_services::slash::{self, Effect, Slash, SlashMeta};
use dsh_services::user::Choice;
use dsh_services::view::{ToolView, ViewPart};
use dsh_services::{CallContext, files, sandbox};
use dsh_snapshot::Content;
use dsh_snapshot::diff::{Side, diff};
use dsh_text::count;
use futures_util::{StreamExt, stream};

use super::report::{Report, section};
use super::restore::{OnConflict, RestorePlan, Restored, in_workspace};
use super::timeline::{Record, Timeline};
use super::{Rewind, TURN_RUNNING, describe, history};

pub const USAGE: &str = "[TURN|all]";
/// Limit: The diff that `/diff` shows. The files past it are only named.
const MAX_SHOWN_BYTES: usize = 4 << 20;
/// How many of the files past such a limit are named.
const MAX_NAMED: usize = 200;
/// A small file's diff mostly waits for other threads. More at once would hold too many large files in memory.
const DIFFS_AT_ONCE: usize = 8;

/// A file at the start and at the end of a turn or a session.
struct Span {
    path: PathBuf,
    before: Content,
    after: Content,
}

/// The changes that a command's arguments choose.
pub struct Selection {
    /// Such as `Turn 2: 3 files, +10 -4`.
    pub title: String,
    /// How many files have changed, with those whose diffs there is no room for.
    pub files: usize,
    pub diffs: Vec<FileDiff>,
    /// What is missing, in whole lines.
    pub notes: String,
}

pub fn add(rewind: &Rc<Rewind>) {
    let host = &rewind.host;
    host.provide::<Changes>()
        .state(Rc::clone(rewind))
        .on(Rewind::list)
        .on(Rewind::diff)
        .on(Rewind::revert)
        .add();
    let meta = SlashMeta::looking(USAGE, "Show the changes to files in a turn, or in the whole session");
    host.entry::<Slash>("diff", meta)
        .state(Rc::clone(rewind))
        .on(Rewind::show)
        .on(Rewind::complete_turn)
        .add();
}

fn no_such_change(path: &Path) -> Fault {
    Fault::new(NOT_FOUND, format!("{} has no such change", path.display()))
}

/// A view names the file itself, so this leaves out the lines before the first hunk that do.
fn without_names(diff: &str) -> String {
    let (header, hunks) = diff.split_at(diff.find("\n@@ ").map_or(diff.len(), |at| at + 1));
    let is_name = |line: &str| ["diff --git ", "--- ", "+++ "].iter().any(|start| line.starts_with(start));
    header.split_inclusive('\n').filter(|line| !is_name(line)).chain([hunks]).collect()
}

/// The files that differ, in one turn or in all.
fn spans(timeline: &Timeline, turn: Option<u64>) -> Vec<Span> {
    let span = |(path, records): (&PathBuf, &Vec<Record>)| {
        let chosen = || records.iter().filter(|record| turn.is_none() || record.turn == turn);
        let before = chosen().find_map(Record::before)?;
        let after = chosen().rev().find_map(Record::after)?;
        let is_same = before == after && !matches!(before, Content::Unknown { .. });
        if is_same || Content::are_folders(before, after) {
            return None;
        }
        Some(Span { path: path.clone(), before: before.clone(), after: after.clone() })
    };
    timeline.files.iter().filter_map(span).collect()
}

impl Rewind {
    /// All of the session so far. It fails if there is no such `turn`.
    async fn timeline_with(&self, turn: Option<u64>) -> Result<Timeline> {
        let mut from = 0;
        if let Some(turn) = turn {
            from = history::find(&history::turns(&self.host).await?, &turn.to_string())?.start;
        }
        Timeline::read(&self.host, from, self.pending_changes().await?).await
    }

    async fn list(&self, List { turn }: List) -> Result<Listing> {
        let timeline = self.timeline_with(turn).await?;
        let mut diffs =
            stream::iter(spans(&timeline, turn)).map(|span| self.diff_of(span)).buffered(DIFFS_AT_ONCE);
        let mut files = Vec::new();
        while let Some(diff) = diffs.next().await {
            files.extend(diff?.map(|diff| diff.file));
        }
        Ok(Listing { files, incomplete: timeline.gap(turn) })
    }

    async fn diff(&self, Diff { turn, path }: Diff) -> Result<FileDiff> {
        let timeline = self.timeline_with(turn).await?;
        let wanted = timeline.folders.root.join(&path);
        let span = spans(&timeline, turn).into_iter().find(|span| span.path == wanted);
        let diff = self.diff_of(span.ok_or_else(|| no_such_change(&path))?).await?;
        Ok(diff.ok_or_else(|| no_such_change(&path))?)
    }

    /// None if the sandbox hides the file.
    async fn diff_of(&self, Span { path, before, after }: Span) -> Result<Option<FileDiff>> {
        // Of a link, only its own text is shown, and not the file that it leads to.
        let checked =
            if path.is_symlink() && before.copy().or(after.copy()).is_none() { path.parent() } else { None };
        match sandbox::check_read(&self.host, checked.unwrap_or(&path)).await {
            Err(fault) if fault.code == files::DENIED => return Ok(None),
            checked => checked?,
        }
        let old = self.side(&path, before).await;
        let new = self.side(&path, after).await;
        let name = in_workspace(&path).unwrap_or(&path).to_owned();
        blocking(move || Ok(Some(diff(&name, &old, &new)))).await
    }

    async fn side(&self, path: &Path, content: Content) -> Side {
        let bytes = match &content {
            Content::Absent | Content::Folder { .. } => Ok(Vec::new()),
            Content::Link { target } => Ok(target.as_os_str().as_encoded_bytes().to_vec()),
            Content::Unknown { why } => Err(why.clone()),
            Content::Present { sha256, .. } => match self.copy(sha256).await {
                Ok(bytes) => Ok(bytes),
                // The file hook copies only what is about to be replaced.
                Err(error) => {
                    let now = self.snapshot(path).await;
                    if now.content.copy() == Some(sha256) { Ok(now.bytes) } else { Err(format!("{error:#}")) }
                }
            },
        };
        Side { content, bytes }
    }

    async fn revert(&self, Revert { turn, path, force }: Revert) -> Result<()> {
        let turns = history::turns(&self.host).await?;
        let turn = history::find(&turns, &turn.unwrap_or(1).to_string())?;
        ensure!(turns.last().is_some_and(|last| last.ended), TURN_RUNNING);
        let since = self.since(turn).await?;
        let wanted = since.timeline.folders.root.join(&path);
        let mut files = since.timeline.histories(&since.activity);
        ensure!(files.contains_key(&wanted), no_such_change(&path));
        files.retain(|path, _| *path == wanted);

        let on_conflict = if force { OnConflict::Force } else { OnConflict::Stop };
        let RestorePlan { steps, conflicts, foreign, impossible } = self.plan(files, on_conflict).await;
        if let Some(why) = conflicts.first().or(foreign.first()) {
            bail!(Fault::new(CONFLICT, why.clone()));
        }
        let Restored { done, failed, .. } = self.restore(steps).await?;
        if let Some(why) = impossible.first().or(failed.first()) {
            bail!("{why}");
        }
        self.tell_model(Report { restored: done, ..Report::default() }.for_model_after_files(turn)).await
    }

    pub(super) async fn complete_turn(&self, _: slash::Complete) -> Result<Vec<Choice>> {
        let in_session = CallContext::try_current()?.session.is_some();
        let turns = if in_session { history::turns(&self.host).await? } else { Vec::new() };
        let changing = turns.iter().rev().filter(|turn| !turn.files.is_empty());
        let choices = changing.map(|turn| Choice::new(turn.number.to_string(), describe(turn)));
        Ok([Choice::new("all", "The whole session")].into_iter().chain(choices).collect())
    }

    async fn show(&self, slash::Run { args }: slash::Run) -> Result<Effect> {
        let Selection { title, diffs, notes, .. } = self.select(&args, MAX_SHOWN_BYTES).await?;
        if diffs.is_empty() {
            return Ok(format!("{title}{notes}").into());
        }
        let text = diffs.iter().map(|diff| diff.text.as_str()).collect::<String>() + &notes;
        let part = |FileDiff { file, text }| ViewPart::Diff {
            text: without_names(&text),
            path: file.path.display().to_string(),
        };
        let mut parts: Vec<_> = diffs.into_iter().map(part).collect();
        if !notes.is_empty() {
            parts.push(ViewPart::Text { text: notes.trim_start().to_owned() });
        }
        Ok(Effect { view: Some(ToolView { title, parts }), ..text.into() })
    }

    /// Without arguments, the last turn that changed a file. The files past `max_bytes` of diff are only named.
    pub(super) async fn select(&self, args: &str, max_bytes: usize) -> Result<Selection> {
        let mut turn = match args {
            "" | "turn" | "all" | "session" => None,
            number => Some(number.parse().ok().with_context(|| format!("the arguments are {USAGE}"))?),
        };
        let has_session = CallContext::try_current()?.session.is_some();
        let timeline = if has_session { self.timeline_with(turn).await? } else { Timeline::default() };
        if ["", "turn"].contains(&args) {
            let mut turns: Vec<_> =
                timeline.files.values().flatten().filter_map(|record| record.turn).collect();
            turns.sort_unstable();
            turns.dedup();
            turn = turns.into_iter().rev().find(|turn| !spans(&timeline, Some(*turn)).is_empty());
        }

        let mut diffs = Vec::new();
        let mut left_out = Vec::new();
        let mut room = max_bytes;
        let mut added = 0;
        let mut removed = 0;
        for span in spans(&timeline, turn) {
            let Some(diff) = self.diff_of(span).await? else { continue };
            added += diff.file.added;
            removed += diff.file.removed;
            if diff.text.len() <= room {
                room -= diff.text.len();
                diffs.push(diff);
            } else {
                left_out.push(format!(
                    "{} (+{} -{})",
                    diff.file.path.display(),
                    diff.file.added,
                    diff.file.removed
                ));
            }
        }
        let subject = turn.map_or_else(|| "This session".to_owned(), |turn| format!("Turn {turn}"));
        let files = diffs.len() + left_out.len();
        let title = match files {
            0 if timeline.gap(turn).is_some() => format!("{subject} has no known change."),
            0 => format!("{subject} has changed no file."),
            _ => format!("{subject}: {}, +{added} -{removed}", count(files, "file")),
        };
        let heading = format!("There is no room for the diffs of {}:", count(left_out.len(), "file"));
        let mut notes = section(&heading, &left_out[..left_out.len().min(MAX_NAMED)]);
        if let Some(gap) = timeline.gap(turn) {
            notes += &format!("\nThe changes of commands and subagents are missing, since {gap}.");
        }
        Ok(Selection { title, files, diffs, notes })
    }
}
