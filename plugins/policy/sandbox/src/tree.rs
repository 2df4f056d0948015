//! Knowing which paths below a folder are of some kind, without walking it for each command.
//!
//! A folder is listed again only when it has changed. In a small tree, each folder's time of change
//! tells that. In a large one, Linux is asked to report changes.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use crate::disk::{Inode, number_of};
use crate::watcher::Watcher;

/// Limit: Folders that a `**` in `hidden`, and the guard of git's hooks, can cover; those that appear later all
/// count. Past it, such a glob has calls refused or needing approval, and the deepest folders are not guarded.
pub const MAX_FOLDERS: usize = 100_000;
/// Watches are slow to set up and to drop, so they begin only past both of these.
const WATCH_FROM_FOLDERS: usize = 100;
const WATCH_FROM_REFRESHES: usize = 4;

/// What a tree looks for. Each function gets a folder, and the name of an entry in it.
pub trait Filter: Send {
    fn wants(&self, folder: &Path, name: &OsStr) -> bool;
    fn enters(&self, folder: &Path, name: &OsStr) -> bool;
    /// Called for a folder that has changed and cannot be listed, before it is tried once more.
    fn unlock(&self, _folder: &Path) {}
}

struct Folder {
    /// None if it was listed so soon after a change that another could have had the same time.
    inode: Option<Inode>,
    /// The folders in it, with their inodes' numbers.
    children: HashMap<OsString, u64>,
}

pub struct Tree<F> {
    root: PathBuf,
    filter: F,
    folders: BTreeMap<PathBuf, Folder>,
    /// The wanted names, by the folder that has them.
    found: BTreeMap<PathBuf, Vec<OsString>>,
    watcher: Option<Watcher>,
    unwatched: BTreeSet<PathBuf>,
    refreshes: usize,
    /// Whether the first walk has left folders out.
    pub is_partial: bool,
}

impl<F: Filter> Tree<F> {
    pub fn new(root: PathBuf, filter: F) -> Self {
        Self {
            root,
            filter,
            folders: BTreeMap::new(),
            found: BTreeMap::new(),
            watcher: None,
            unwatched: BTreeSet::new(),
            refreshes: 0,
            is_partial: false,
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The wanted paths, as they are now.
    pub fn find(&mut self) -> Vec<PathBuf> {
        self.refresh();
        self.found_paths()
    }

    /// What [`find`](Self::find) would give, if a few calls can show that no folder has changed.
    pub fn find_if_unchanged(&self) -> Option<Vec<PathBuf>> {
        let is_unchanged = self.folders.contains_key(&self.root)
            && self.unwatched.len() <= WATCH_FROM_FOLDERS
            && !self.watcher.as_ref().is_some_and(Watcher::has_reports)
            && !self.unwatched.iter().any(|path| self.may_have_changed(path));
        if is_unchanged { Some(self.found_paths()) } else { None }
    }

    fn found_paths(&self) -> Vec<PathBuf> {
        self.found.iter().flat_map(|(folder, names)| names.iter().map(|name| folder.join(name))).collect()
    }

    fn may_have_changed(&self, folder: &Path) -> bool {
        let known = self.folders.get(folder).and_then(|folder| folder.inode);
        known.is_none() || known != Inode::at(folder)
    }

    /// Whether the folder is watched from now on.
    fn watch(&mut self, folder: &Path) -> bool {
        self.watcher.as_mut().is_some_and(|watcher| watcher.add(folder))
    }

    fn refresh(&mut self) {
        let is_first = self.refreshes == 0;
        self.refreshes += 1;
        let mut stale = self.changed();
        if !self.folders.contains_key(&self.root) {
            stale.push_back(self.root.clone());
        }
        while let Some(folder) = stale.pop_front() {
            if is_first && self.folders.len() == MAX_FOLDERS {
                self.is_partial = true;
                return;
            }
            stale.extend(self.list(folder, is_first));
        }
    }

    fn changed(&mut self) -> VecDeque<PathBuf> {
        let mut changed = BTreeSet::new();
        if let Some(watcher) = &mut self.watcher {
            match watcher.changed() {
                Some(reported) => changed = reported,
                None => self.unwatched = self.folders.keys().cloned().collect(),
            }
        } else if self.refreshes > WATCH_FROM_REFRESHES && self.folders.len() > WATCH_FROM_FOLDERS {
            self.watcher = Watcher::new();
        }
        for path in std::mem::take(&mut self.unwatched) {
            // The watch comes first, so that no change falls between the two.
            if !self.watch(&path) {
                self.unwatched.insert(path.clone());
            }
            if self.may_have_changed(&path) {
                changed.insert(path);
            }
        }
        changed.into_iter().filter(|path| self.folders.contains_key(path)).collect()
    }

    /// Reads one folder, and gives the folders in it that are new.
    fn list(&mut self, path: PathBuf, is_first: bool) -> Vec<PathBuf> {
        let Some(metadata) = fs::symlink_metadata(&path).ok().filter(fs::Metadata::is_dir) else {
            self.forget(&path);
            return Vec::new();
        };
        if !self.watch(&path) {
            self.unwatched.insert(path.clone());
        }
        let mut listing = fs::read_dir(&path);
        if listing.is_err() && !is_first {
            self.filter.unlock(&path);
            listing = fs::read_dir(&path);
        }
        // A folder that could not be listed, perhaps for want of descriptors, is tried again.
        let mut inode = Some(Inode::of(&metadata)).filter(Inode::has_settled);
        if listing.is_err() {
            inode = None;
            self.unwatched.insert(path.clone());
        }

        let mut children = HashMap::new();
        let mut found = Vec::new();
        for entry in listing.into_iter().flatten().flatten() {
            let name = entry.file_name();
            if self.filter.wants(&path, &name) {
                found.push(name.clone());
            }
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) && self.filter.enters(&path, &name) {
                children.insert(name, number_of(&entry));
            }
        }

        let before = self.folders.remove(&path).map(|folder| folder.children).unwrap_or_default();
        for (name, _) in before.iter().filter(|(name, number)| children.get(*name) != Some(number)) {
            self.forget(&path.join(name));
        }
        let new = children.iter().filter(|(name, number)| before.get(*name) != Some(number));
        let new = new.map(|(name, _)| path.join(name)).collect();
        if found.is_empty() {
            self.found.remove(&path);
        } else {
            self.found.insert(path.clone(), found);
        }
        self.folders.insert(path, Folder { inode, children });
        new
    }

    fn forget(&mut self, top: &Path) {
        let from_top = self.folders.range::<Path, _>((Bound::Included(top), Bound::Unbounded));
        let gone: Vec<_> =
            from_top.map(|(path, _)| path).take_while(|path| path.starts_with(top)).cloned().collect();
        for path in gone {
            self.folders.remove(&path);
            self.found.remove(&path);
            self.unwatched.remove(&path);
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::disk::files_below;

    struct Marks;

    impl Filter for Marks {
        fn wants(&self, _: &Path, name: &OsStr) -> bool {
            name == "mark"
        }

        fn enters(&self, _: &Path, _: &OsStr) -> bool {
            true
        }
    }

    /// With many folders the tree is watched, and with few it is not.
    #[test]
    fn it_agrees_with_a_whole_walk_after_any_changes() {
        for (seed, padding) in [(1, 0), (2, 0), (3, 150), (4, 150)] {
            let scratch = tempfile::tempdir().unwrap();
            let root = scratch.path();
            (0..padding).for_each(|name| fs::create_dir(root.join(name.to_string())).unwrap());
            let mut random = fastrand::Rng::with_seed(seed);
            let mut tree = Tree::new(root.to_owned(), Marks);
            for round in 0..300 {
                for _ in 0..random.usize(1..5) {
                    let [one, other] = [(); 2].map(|()| {
                        let names = (0..random.usize(1..4)).map(|_| random.char('a'..='c').to_string());
                        root.join(names.collect::<PathBuf>())
                    });
                    let _ = match random.u8(0..6) {
                        0 | 1 => fs::create_dir_all(&one).and_then(|()| fs::write(one.join("mark"), "")),
                        2 => fs::remove_file(one.join("mark")),
                        3 => fs::remove_dir_all(one),
                        _ => fs::rename(one, other),
                    };
                }
                let walked: BTreeSet<_> = files_below(root).map(|entry| entry.path()).collect();
                if let Some(found) = tree.find_if_unchanged() {
                    assert_eq!(BTreeSet::from_iter(found), walked, "seed {seed}, round {round}");
                }
                assert_eq!(BTreeSet::from_iter(tree.find()), walked, "seed {seed}, round {round}");
            }
        }
    }
}
