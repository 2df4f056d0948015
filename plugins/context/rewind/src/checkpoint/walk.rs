//! Lists a workspace, and reads no file's content. It follows no link.
//!
//! It leaves out what git ignores, what the sandbox hides, and `.git`. Outside a repository it obeys `.gitignore` too,
//! and leaves out `node_modules`, `__pycache__`, virtual environments and folders with a `CACHEDIR.TAG`. A nested
//! repository's files count, by its own ignore rules.

use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, ensure};
use dsh_snapshot::git::Repository;
use dsh_snapshot::ignores::Ignores;
use dsh_snapshot::{Stat, is_history, parallel};

use super::manifest::{Entry, Kind, Manifest};
use super::store::TooLarge;

/// A workspace and the limits of its checkpoints. Its paths are real.
pub struct Workspace {
    pub root: PathBuf,
    pub home: Option<PathBuf>,
    /// What must not be read.
    pub hidden: Vec<PathBuf>,
    pub max_files: usize,
    pub max_bytes: u64,
    pub max_file_bytes: u64,
}

/// A folder that is still to be listed.
struct Folder {
    /// Its path from the workspace with a last `/`, or nothing for the workspace itself.
    prefix: String,
    ignores: Ignores,
    /// Whether it is ignored, and is entered only for what is tracked in it.
    is_ignored: bool,
}

struct Walk<'a> {
    workspace: &'a Workspace,
    /// Those within the workspace.
    hidden: Vec<&'a Path>,
    /// The sorted paths that count even if they are ignored.
    tracked: &'a [&'a str],
    files: AtomicUsize,
}

/// Its files are [`Kind::Unread`] or [`Kind::Large`].
pub fn walk(workspace: &Workspace, repository: Option<&Repository>, tracked: &[&str]) -> Result<Manifest> {
    let root = &workspace.root;
    ensure!(root.is_dir(), "the workspace has been deleted or moved");
    let mut ignores = Ignores::default();
    if let Some(repository) = repository.filter(|repository| repository.top != *root) {
        ignores = Ignores::of(repository);
        let above: Vec<_> =
            root.ancestors().skip(1).take_while(|above| above.starts_with(&repository.top)).collect();
        above.into_iter().rev().for_each(|folder| ignores.enter(folder));
    }
    let hidden = workspace.hidden.iter().map(PathBuf::as_path).filter(|path| path.starts_with(root));
    let walk = Walk { workspace, hidden: hidden.collect(), tracked, files: AtomicUsize::new(0) };
    ensure!(!walk.hidden.contains(&root.as_path()), "the sandbox hides the workspace");

    let mut entries = Vec::new();
    let mut level = vec![Folder { prefix: String::new(), ignores, is_ignored: false }];
    while !level.is_empty() {
        let listings = parallel::map(&std::mem::take(&mut level), |folder| walk.list(folder));
        let most = workspace.max_files;
        ensure!(
            !walk.is_past_limit(),
            TooLarge(format!("the workspace has more than {most} files (`rewind.max_workspace_files`)"))
        );
        for (found, folders) in listings {
            entries.extend(found);
            level.extend(folders);
        }
    }
    // A folder that cannot be listed has a second entry, which says so and is the one that stays.
    // A real name beats a likeness that is spelled the same.
    let order = |entry: &Entry| (entry.kind != Kind::Skipped, entry.kind == Kind::Misnamed);
    entries
        .sort_unstable_by(|a: &Entry, b: &Entry| a.path.cmp(&b.path).then_with(|| order(a).cmp(&order(b))));
    entries.dedup_by(|a, b| a.path == b.path);
    ensure!(entries.first().is_none_or(|first| !first.path.is_empty()), "the workspace cannot be listed");
    Ok(Manifest(entries))
}

/// A byte that is not UTF-8 is written as in `%FF`.
fn name_of(child: &DirEntry) -> String {
    child.file_name().into_string().unwrap_or_else(|bytes| {
        let mut name = String::new();
        for chunk in bytes.as_encoded_bytes().utf8_chunks() {
            name.push_str(chunk.valid());
            name.extend(chunk.invalid().iter().map(|byte| format!("%{byte:02X}")));
        }
        name
    })
}

fn skipped(path: String) -> Entry {
    Entry { path, kind: Kind::Skipped, stat: Stat::default(), is_racy: false }
}

impl Walk<'_> {
    fn is_past_limit(&self) -> bool {
        self.files.load(Ordering::Relaxed) > self.workspace.max_files
    }

    /// A folder's entries, and those of them that are to be listed next.
    fn list(&self, folder: &Folder) -> (Vec<Entry>, Vec<Folder>) {
        if self.is_past_limit() {
            return Default::default();
        }
        let own_path = folder.prefix.trim_end_matches('/');
        let place: PathBuf = self.workspace.root.join(own_path).components().collect();
        let Ok(children) = fs::read_dir(&place).and_then(Iterator::collect::<Result<Vec<_>, _>>) else {
            return (vec![skipped(own_path.to_owned())], Vec::new());
        };
        let children: Vec<_> = children.into_iter().map(|child| (name_of(&child), child)).collect();
        let has = |wanted: &str| children.iter().any(|(name, _)| name == wanted);
        let repository = if has(".git") { Repository::at(&place) } else { None };
        let mut ignores = repository.as_ref().map_or_else(|| folder.ignores.clone(), Ignores::of);
        if has(".gitignore") {
            ignores.enter(&place);
        }

        let mut entries = Vec::with_capacity(children.len());
        let mut folders = Vec::new();
        for (name, child) in &children {
            let path = [folder.prefix.as_str(), name].concat();
            let place = child.path();
            let is_folder = child.file_type().is_ok_and(|kind| kind.is_dir());
            let is_ignored = folder.is_ignored || ignores.ignores(&place, is_folder);
            if is_history(name)
                || self.hidden.contains(&place.as_path())
                || is_ignored && !self.is_tracked(&path)
            {
                entries.push(skipped(path));
                continue;
            }
            let Some((kind, stat)) = self.describe(child) else {
                entries.push(skipped(path));
                continue;
            };
            if kind == Kind::Folder {
                folders.push(Folder { prefix: format!("{path}/"), ignores: ignores.clone(), is_ignored });
            } else if self.files.fetch_add(1, Ordering::Relaxed) >= self.workspace.max_files {
                break;
            }
            entries.push(Entry { path, kind, stat, is_racy: false });
        }
        (entries, folders)
    }

    fn describe(&self, child: &DirEntry) -> Option<(Kind, Stat)> {
        let metadata = child.metadata().ok()?;
        let stat = Stat::of(&metadata);
        if child.file_name().to_str().is_none() {
            Some((Kind::Misnamed, stat))
        } else if metadata.is_dir() {
            // Its times change with each file in it.
            Some((Kind::Folder, Stat { mode: stat.mode, ..Stat::default() }))
        } else if metadata.is_symlink() {
            let target = fs::read_link(child.path()).ok()?.into_os_string().into_string().ok()?;
            Some((Kind::Link(target), stat))
        } else if !metadata.is_file() {
            None
        } else if stat.size > self.workspace.max_file_bytes {
            Some((Kind::Large, stat))
        } else {
            Some((Kind::Unread, stat))
        }
    }

    /// Whether it, or something in it, is tracked.
    fn is_tracked(&self, path: &str) -> bool {
        let folder = format!("{path}/");
        let next = self.tracked.get(self.tracked.partition_point(|tracked| *tracked < folder.as_str()));
        self.tracked.binary_search(&path).is_ok() || next.is_some_and(|next| next.starts_with(&folder))
    }
}
