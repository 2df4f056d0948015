//! Changing the original by a plan, all or none.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use dsh_lock::private_folder;
use dsh_services::sessions::new_id;
use dsh_snapshot::{Content, nofollow};

use super::plan::{Original, conflict};
use super::relocate::Relocation;
use super::trash::remove_tree;
use super::{Plan, PrivateCopy, Step, files};

/// The bits of a mode that let the owner change what is in a folder.
const OPEN_TO_OWNER: u32 = 0o700;

/// A plan that has been carried out. It is undone when this is dropped, unless it is kept.
pub struct Applied {
    copy: Arc<PrivateCopy>,
    /// None once it is kept or undone.
    plan: Option<Arc<Plan>>,
}

impl Applied {
    pub fn keep(mut self) {
        self.plan = None;
    }

    pub fn undo(mut self) -> Result<()> {
        self.plan.take().map_or(Ok(()), |plan| self.copy.roll_back(&plan))
    }
}

impl Drop for Applied {
    fn drop(&mut self) {
        if let Some(plan) = self.plan.take()
            && let Err(error) = self.copy.roll_back(&plan)
        {
            tracing::warn!("{error:#}");
        }
    }
}

/// Where the new bytes of a file come from.
#[derive(Clone, Copy)]
enum Origin {
    Branch,
    Backup,
}

impl PrivateCopy {
    pub fn apply(self: Arc<Self>, plan: Arc<Plan>) -> Result<Applied> {
        self.back_up(&plan.steps)?;
        let taken = self.take_steps(&plan.steps, Origin::Branch);
        let applied = Applied { copy: self, plan: Some(plan) };
        match taken {
            Ok(()) => Ok(applied),
            Err(error) => Err(applied.undo().err().unwrap_or(error)),
        }
    }

    fn backups(&self) -> PathBuf {
        self.folder.path.join("backup")
    }

    /// Also checks the original once more, since an approval may have taken long.
    fn back_up(&self, steps: &[Step]) -> Result<()> {
        remove_tree(&self.backups())?;
        let mut original = Original::new(&self.original);
        for Step { path, from, .. } in steps {
            let now = original.content(path)?;
            ensure!(now == *from, conflict(&BTreeSet::from([self.shown(path)])));
            if from.copy().is_some() {
                let backup = self.backups().join(path);
                private_folder(backup.parent().unwrap_or(&backup))?;
                files::clone_to(&mut nofollow::open(&self.original.join(path))?, &backup)?;
            }
        }
        Ok(())
    }

    fn roll_back(&self, plan: &Plan) -> Result<()> {
        let mut original = Original::new(&self.original);
        let mut steps = Vec::new();
        for Step { path, from, is_behind_link, .. } in &plan.steps {
            let now = original.content(path)?;
            if now != *from {
                steps.push(Step {
                    path: path.clone(),
                    from: now,
                    to: from.clone(),
                    is_behind_link: *is_behind_link,
                    source: None,
                });
            }
        }
        self.take_steps(&steps, Origin::Backup)
            .context("part of the branch stays in the workspace, until a /rewind")
    }

    /// Things go from the inside out, and come from the outside in. Folders are writable in between.
    fn take_steps(&self, steps: &[Step], origin: Origin) -> Result<()> {
        let take = |step: &Step, work: &dyn Fn(&Step, &Path) -> io::Result<()>| {
            let done = work(step, &self.original.join(&step.path));
            done.with_context(|| format!("cannot change {}", self.shown(&step.path).display()))
        };
        steps.iter().try_for_each(|step| take(step, &unlock_folder))?;
        steps.iter().rev().try_for_each(|step| take(step, &clear))?;
        steps.iter().try_for_each(|step| take(step, &|step, path| self.put(step, path, origin)))?;
        steps.iter().rev().try_for_each(|step| take(step, &set_folder_mode))
    }

    fn put(&self, step: &Step, path: &Path, origin: Origin) -> io::Result<()> {
        match (&step.from, &step.to) {
            (Content::Folder { .. }, Content::Folder { .. })
            | (_, Content::Absent | Content::Unknown { .. }) => Ok(()),
            (_, Content::Folder { .. }) => nofollow::make_folder(path),
            (_, Content::Link { target }) => nofollow::make_link(path, target),
            (_, Content::Present { .. }) => {
                // Nobody sees half a file, and a hard link to the old one, as into a package store, keeps its bytes.
                let staged = path.with_file_name(format!(".dsh-{}", new_id()));
                let put = self.stage(step, &staged, origin).and_then(|()| nofollow::rename(&staged, path));
                if put.is_err() {
                    let _ = nofollow::unlink(&staged);
                }
                put
            }
        }
    }

    fn stage(&self, Step { path, to, source, .. }: &Step, staged: &Path, origin: Origin) -> io::Result<()> {
        let source = source.as_ref().unwrap_or(path);
        let mut file = nofollow::create(staged)?;
        let (tree, relocated) = match origin {
            Origin::Branch => {
                (self.top.clone(), Relocation { from: &self.top, to: &self.original }.script(source))
            }
            Origin::Backup => (self.backups(), None),
        };
        match relocated {
            Some(bytes) => file.write_all(&bytes)?,
            None => drop(io::copy(&mut nofollow::open(&tree.join(source))?, &mut file)?),
        }
        // Only root can keep another user's file theirs.
        #[cfg(unix)]
        if let Ok(old) = self.original.join(path).symlink_metadata() {
            use std::os::unix::fs::{MetadataExt, fchown};
            let _ = fchown(&file, Some(old.uid()), Some(old.gid()));
        }
        files::set_mode(&file, to.mode())
    }
}

fn unlock_folder(step: &Step, path: &Path) -> io::Result<()> {
    match step.from {
        Content::Folder { mode: Some(mode) } if mode & OPEN_TO_OWNER != OPEN_TO_OWNER => {
            nofollow::set_mode(path, mode | OPEN_TO_OWNER)
        }
        _ => Ok(()),
    }
}

/// Removes what is there, unless the new thing can take its place as it is.
fn clear(step: &Step, path: &Path) -> io::Result<()> {
    match (&step.from, &step.to) {
        (Content::Absent, _) | (Content::Folder { .. }, Content::Folder { .. }) => Ok(()),
        (Content::Present { .. }, Content::Present { .. }) => Ok(()),
        (Content::Folder { .. }, _) => nofollow::remove_folder(path),
        _ => nofollow::unlink(path),
    }
}

fn set_folder_mode(step: &Step, path: &Path) -> io::Result<()> {
    match step.to {
        Content::Folder { mode: Some(mode) } => nofollow::set_mode(path, mode),
        _ => Ok(()),
    }
}
