//! Putting files back. Each step is logged as any change is, so a rewind that is cut short can be run again, and a
//! later one can undo it.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use dsh_sdk::{Fault, blocking, context};
use dsh_services::files::{Data, Remove, Version, Write};
use dsh_services::sandbox::CheckWrite;
use dsh_services::{CallContext, log};
use dsh_snapshot::{Content, nofollow, real};

use super::Rewind;
use super::history::{FileHistory, Undo};
use super::record::{After, Before, Rewinding, Snapshot, is_behind_link, stat};

/// The bit of a mode that lets the owner write.
const WRITABLE: u32 = 0o200;

/// What a rewind does about a file that somebody else has changed.
#[derive(Clone, Copy, PartialEq)]
pub enum OnConflict {
    Stop,
    Skip,
    Force,
}

pub struct Step {
    path: PathBuf,
    now: Content,
    wanted: Content,
    expect: Option<Version>,
}

/// The lists hold lines for the user.
#[derive(Default)]
pub struct RestorePlan {
    pub steps: Vec<Step>,
    pub conflicts: Vec<String>,
    /// The files that only somebody else has changed.
    pub foreign: Vec<String>,
    pub impossible: Vec<String>,
}

#[derive(Default)]
pub struct Restored {
    pub done: Vec<String>,
    pub failed: Vec<String>,
    /// The number for `/rewind undo`, if there was anything to do.
    pub undo: Option<u64>,
}

pub fn in_workspace(path: &Path) -> Option<&Path> {
    path.strip_prefix(real(&CallContext::current().cwd?)).ok()
}

pub fn shown(path: &Path) -> String {
    in_workspace(path).unwrap_or(path).display().to_string()
}

impl Step {
    /// A line that says what it would do. None if it concerns only a folder.
    pub fn preview(&self) -> Option<String> {
        let verb = match (&self.now, &self.wanted) {
            (now, wanted) if Content::are_folders(now, wanted) => return None,
            (_, Content::Absent) => "remove",
            (Content::Absent, _) => "bring back",
            _ => "overwrite",
        };
        Some(format!("{} ({verb})", shown(&self.path)))
    }

    /// Whether what is there must go before the wanted thing can take its place.
    fn must_clear(&self) -> bool {
        match self.now {
            Content::Absent => false,
            Content::Present { .. } | Content::Unknown { .. } => {
                !matches!(self.wanted, Content::Present { .. })
            }
            Content::Folder { .. } => !matches!(self.wanted, Content::Folder { .. }),
            Content::Link { .. } => true,
        }
    }
}

impl Rewind {
    /// Finds what can be done, and changes nothing.
    pub(super) async fn plan(
        &self,
        files: BTreeMap<PathBuf, FileHistory>,
        on_conflict: OnConflict,
    ) -> RestorePlan {
        let mut plan = RestorePlan::default();
        let mut planned = BTreeSet::new();
        for (path, history) in files {
            let now = self.look_at(&path).await;
            let name = shown(&path);
            let origin = history.origin().cloned();
            let is_folder = origin.as_ref().is_some_and(|origin| Content::are_folders(origin, &now.content));
            let wanted = match (history.undo(&now.content), origin) {
                (Undo::Nothing, _) => continue,
                (Undo::Restore(wanted), _) => wanted,
                (_, Some(origin)) if on_conflict == OnConflict::Force => origin,
                (_, _) if is_folder => continue,
                (Undo::Conflict(why), _) => {
                    plan.conflicts.push(format!("{name}: {why}"));
                    continue;
                }
                (Undo::Foreign, _) => {
                    plan.foreign.push(format!("{name}: changed while none of the agent's tools was running"));
                    continue;
                }
                (Undo::Impossible(why), _) => {
                    plan.impossible.push(format!("{name}: {why}"));
                    continue;
                }
            };
            if wanted == now.content {
                continue;
            }
            // A link that has taken a folder's place may be about to go.
            if is_behind_link(&path)
                && !path.ancestors().any(|above| above.is_symlink() && planned.contains(above))
            {
                plan.conflicts.push(format!("{name}: now behind a link"));
            } else if let Content::Unknown { why } = &now.content {
                plan.impossible.push(format!("{name}: what is there now could not be got back: {why}"));
            } else if let Some(name_of_copy) = wanted.copy()
                && let Err(error) = self.copy(name_of_copy).await
            {
                plan.impossible.push(format!("{name}: {error:#}"));
            } else {
                planned.insert(path.clone());
                plan.steps.push(Step { path, now: now.content, wanted, expect: now.version });
            }
        }
        plan
    }

    /// The files that are not what they were where their histories began.
    pub(super) async fn still_changed(&self, files: BTreeMap<PathBuf, FileHistory>) -> Vec<String> {
        let mut names = Vec::new();
        for (path, history) in files {
            let now = self.look_at(&path).await.content;
            let is_folder = history.origin().is_some_and(|origin| Content::are_folders(origin, &now));
            if !is_folder && history.undo(&now) != Undo::Nothing {
                names.push(shown(&path));
            }
        }
        names
    }

    pub(super) async fn copy(&self, name: &str) -> Result<Vec<u8>> {
        let copies = self.copies.clone();
        let name = name.to_owned();
        blocking(move || copies.get(&name)).await
    }

    pub(super) async fn restore(&self, steps: Vec<Step>) -> Result<Restored> {
        if steps.is_empty() {
            return Ok(Restored::default());
        }
        // The file hook makes such copies too, but goes on if it cannot.
        for step in steps.iter().filter(|step| step.now.copy().is_some()) {
            let Snapshot { content, bytes, .. } = self.snapshot(&step.path).await;
            let Some(name) = content.copy() else { continue };
            let failure =
                || format!("no file was changed, as no copy of {} could be kept", shown(&step.path));
            self.keep(name.clone(), bytes).await.with_context(failure)?;
        }
        let undo = Some(self.begin_restoring().await?);
        let restored = context::with(Rewinding { rewinding: true }, self.take_steps(steps)).await;
        Ok(Restored { undo, ..restored })
    }

    /// The steps are sorted by path. So things go from the inside out, and then come from the outside in.
    async fn take_steps(&self, steps: Vec<Step>) -> Restored {
        let mut cleared = Vec::new();
        for step in steps.iter().rev() {
            cleared.push(if step.must_clear() { self.clear(step).await } else { Ok(()) });
        }
        let mut restored = Restored::default();
        for (step, cleared) in steps.iter().zip(cleared.into_iter().rev()) {
            let name = shown(&step.path);
            let verb = if step.wanted == Content::Absent { "removed" } else { "restored" };
            let outcome = match cleared {
                Ok(()) => self.put(step).await,
                failure => failure,
            };
            match outcome {
                Ok(()) if Content::are_folders(&step.now, &step.wanted) => {}
                Ok(()) => restored.done.push(format!("{name} ({verb})")),
                Err(error) => restored.failed.push(format!("{name}: {error:#}")),
            }
        }
        restored
    }

    async fn clear(&self, Step { path, now, wanted, expect }: &Step) -> Result<()> {
        match now {
            // What is still in a new folder is ignored, or somebody else's.
            Content::Folder { .. } if *wanted == Content::Absent && path.read_dir()?.next().is_some() => {
                Ok(())
            }
            Content::Folder { .. } => self.change(path, now, &Content::Absent, nofollow::remove_folder).await,
            Content::Link { .. } => self.change(path, now, &Content::Absent, nofollow::unlink).await,
            _ => {
                let remove =
                    Remove { path: path.clone(), expect: expect.clone(), escalate: escalation(path) };
                Ok(self.host.call(remove).await?)
            }
        }
    }

    async fn put(&self, step: &Step) -> Result<()> {
        let Step { path, wanted, .. } = step;
        let now = if step.must_clear() { &Content::Absent } else { &step.now };
        ensure!(*wanted == Content::Absent || !is_behind_link(path), "it is behind a link");
        match wanted {
            Content::Absent | Content::Unknown { .. } => return Ok(()),
            Content::Link { target } => {
                return self.change(path, now, wanted, |path| nofollow::make_link(path, target)).await;
            }
            Content::Folder { .. } if *now == Content::Absent => {
                self.change(path, now, &Content::Folder { mode: None }, nofollow::make_folder).await?;
            }
            Content::Present { sha256, .. } if now.copy() != Some(sha256) => {
                if let Some(mode) = now.mode().filter(|mode| mode & WRITABLE == 0) {
                    self.set_mode(path, now, mode | WRITABLE).await?;
                }
                let data = Data(self.copy(sha256).await?);
                let expect = step.expect.clone();
                let expect_absent = *now == Content::Absent;
                self.host
                    .call(Write {
                        path: path.clone(),
                        data,
                        expect,
                        expect_absent,
                        escalate: escalation(path),
                    })
                    .await?;
            }
            _ => {}
        }
        let made = wanted.with_mode(stat(path).and_then(|stat| stat.mode));
        match wanted.mode() {
            Some(mode) if made.mode() != Some(mode) => self.set_mode(path, &made, mode).await,
            _ => Ok(()),
        }
    }

    async fn set_mode(&self, path: &Path, now: &Content, mode: u32) -> Result<()> {
        self.change(path, now, &now.with_mode(Some(mode)), |path| nofollow::set_mode(path, mode)).await
    }

    /// Makes a change that `files` cannot, under the same policy and with the same events.
    async fn change(
        &self,
        path: &Path,
        from: &Content,
        to: &Content,
        work: impl FnOnce(&Path) -> io::Result<()>,
    ) -> Result<()> {
        ensure!(in_workspace(path).is_some(), "links, folders and modes are put back only in the workspace");
        match self.host.call(CheckWrite { path: path.to_owned() }).await {
            Err(fault) if fault.code == Fault::UNAVAILABLE => {}
            checked => checked?,
        }
        let before = Before {
            path: path.to_owned(),
            content: from.clone(),
            intended: Some(to.clone()),
            changed_at: None,
        };
        log::append(&self.host, &before).await?;
        work(path)?;
        let content = to.with_mode(stat(path).and_then(|stat| stat.mode));
        log::append(&self.host, &After { path: path.to_owned(), content }).await.map(drop)
    }
}

fn escalation(path: &Path) -> Option<String> {
    if in_workspace(path).is_none() { Some("/rewind puts back what this file was".to_owned()) } else { None }
}
