//! What a branch has made of its copy.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use dsh_snapshot::{Content, Stat, is_history, real};
use dsh_text::one_line;
use walkdir::WalkDir;

use super::inventory::Tally;
use super::relocate::Relocation;
use super::{PrivateCopy, files, git};

/// How many paths a message names.
const MAX_NAMED: usize = 10;
const MAX_NAME_CHARS: usize = 200;

/// Why something of a branch is not adopted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Why {
    History,
    Outside,
    Special,
    Cache,
}

/// What a branch has made and an adoption does not bring, by paths as they are shown.
#[derive(Default)]
pub struct LeftBehind(BTreeMap<Why, BTreeSet<PathBuf>>);

impl LeftBehind {
    /// What the user and the model are told; none if there is nothing.
    pub fn note(&self) -> Option<String> {
        let describe = |(why, paths): (&Why, &BTreeSet<PathBuf>)| {
            let what = match why {
                Why::History => {
                    "commits, stashes and other changes of a repository itself, so its files arrive uncommitted"
                }
                Why::Outside => "changes outside the workspace",
                Why::Special => "pipes and sockets",
                Why::Cache => "build caches",
            };
            format!("{what} ({})", name_some(paths))
        };
        let parts: Vec<_> = self.0.iter().map(describe).collect();
        if parts.is_empty() {
            None
        } else {
            Some(format!("Not brought from the branch: {}.", parts.join("; ")))
        }
    }
}

/// Names the first paths, and counts the others.
pub fn name_some(paths: &BTreeSet<PathBuf>) -> String {
    let first = paths.iter().take(MAX_NAMED).map(|path| one_line(&path.to_string_lossy(), MAX_NAME_CHARS));
    let names = first.collect::<Vec<_>>().join(", ");
    if paths.len() > MAX_NAMED { format!("{names} and {} more", paths.len() - MAX_NAMED) } else { names }
}

#[derive(Default)]
pub struct Scan {
    /// What each path that has changed is to be in the original.
    pub changes: BTreeMap<PathBuf, Content>,
    pub left_behind: LeftBehind,
}

impl PrivateCopy {
    pub(super) fn scan(&self) -> Result<Scan> {
        let cwd = self.cwd();
        ensure!(cwd.is_dir() && real(&cwd) == cwd, "the branch has removed or replaced its own folder");
        let mut scan = Scan::default();
        let mut tally = Tally::new(self.limits, "the branch".to_owned());
        let mut found = HashSet::new();
        let mut entries = WalkDir::new(&self.top).min_depth(1).into_iter();
        while let Some(entry) = entries.next() {
            let entry = entry.context("the branch's files cannot be listed")?;
            let path = entry.path().strip_prefix(&self.top)?;
            let base = self.base.get(path);
            let was_folder = base.is_some_and(|base| matches!(base.in_copy, Content::Folder { .. }));
            if entry.file_type().is_dir()
                && !was_folder
                && let Some(why) = why_not_brought(entry.path())
            {
                // Python's are made at every run, and are not worth a word.
                if !path.ends_with("__pycache__") {
                    self.leave_behind(&mut scan, why, path);
                }
                entries.skip_current_dir();
                continue;
            }
            found.insert(path.to_owned());
            let metadata = entry.metadata().context("the branch's files cannot be listed")?;
            tally.add(&metadata)?;
            if base.is_some_and(|base| base.stat == Some(Stat::of(&metadata))) || git::is_bookkeeping(path) {
                continue;
            }
            let content = files::content(entry.path(), &metadata)
                .with_context(|| format!("cannot read the branch's {}", self.shown(path).display()))?;
            if base.is_none_or(|base| base.in_copy != content) {
                self.note_change(&mut scan, path, content);
            }
        }
        for path in self.base.keys().filter(|path| !found.contains(*path)) {
            if !path.as_os_str().is_empty() && !git::is_bookkeeping(path) {
                self.note_change(&mut scan, path, Content::Absent);
            }
        }
        Ok(scan)
    }

    fn note_change(&self, scan: &mut Scan, path: &Path, content: Content) {
        let history = path.ancestors().filter(|above| is_named_history(above)).last();
        match content {
            Content::Folder { .. } if history.is_some() => {}
            _ if let Some(history) = history => self.leave_behind(scan, Why::History, history),
            _ if !path.starts_with(&self.workspace) => self.leave_behind(scan, Why::Outside, path),
            Content::Unknown { .. } => self.leave_behind(scan, Why::Special, path),
            Content::Link { target } => {
                let target = Relocation { from: &self.top, to: &self.original }.target_in_original(&target);
                scan.changes.insert(path.to_owned(), Content::Link { target });
            }
            content => drop(scan.changes.insert(path.to_owned(), content)),
        }
    }

    fn leave_behind(&self, scan: &mut Scan, why: Why, path: &Path) {
        scan.left_behind.0.entry(why).or_default().insert(self.shown(path));
    }
}

fn is_named_history(path: &Path) -> bool {
    path.file_name().is_some_and(|name| is_history(&name.to_string_lossy()))
}

/// Why a new folder stays behind as a whole. A repository's config and hooks could run programs in the original.
fn why_not_brought(folder: &Path) -> Option<Why> {
    if is_named_history(folder) || git::is_git_folder(folder) {
        Some(Why::History)
    } else if files::is_cache(folder) {
        Some(Why::Cache)
    } else {
        None
    }
}
