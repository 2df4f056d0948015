//! Undoes the changes that a back end cannot refuse.
//!
//! git must be able to write its config, and a command can make a repository anywhere. So the files that
//! git runs or obeys are noted before a command, and compared with that afterwards.
//!
//! The temp folder is not watched over. A checkout may bring the hooks that were committed before the first command.

mod audit;
mod moves;
mod undo;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use dsh_sdk::blocking;
use parking_lot::{Mutex, MutexGuard};

use self::audit::{Audit, Scope, Snapshot};
use self::moves::HiddenFile;
pub use self::undo::FOLDER as UNDONE_FOLDER;
use self::undo::Undo;
use crate::fence::Fence;
use crate::git::is_dot_git;
use crate::hidden::Finder;
use crate::nofollow;
use crate::tree::{Filter, Tree};

/// What is known of so many sets of folders is kept while no command runs there.
const MAX_IDLE_GUARDS: usize = 8;

/// A check of at most so many files takes less time than handing it to another thread.
const MAX_QUICK_FILES: usize = 64;

type Shared = Arc<Mutex<Guard>>;

/// The guards of one plugin instance.
pub struct Guards {
    /// dsh's cache folder.
    cache: PathBuf,
    finder: Arc<Finder>,
    all: RefCell<HashMap<Key, Shared>>,
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    /// The folders that a guard watches over.
    projects: Vec<PathBuf>,
    /// The folder of the enclosure that it lasts as long as.
    enclosure: Option<PathBuf>,
}

/// What a back end does by itself.
#[derive(Clone, Default)]
pub struct Enforced {
    /// No command can have changed these, so a change there is the user's.
    pub read_only: Vec<PathBuf>,
    /// Whether hidden files cannot be renamed.
    pub pins_hidden: bool,
}

impl Guards {
    pub fn new(cache: PathBuf, finder: Arc<Finder>) -> Self {
        Self { cache, finder, all: RefCell::default() }
    }

    /// Begins to watch over a command that is about to start.
    pub async fn watch(&self, fence: Arc<Fence>, enforced: Enforced) -> Result<Watch> {
        let guard = self.guard_for(&fence);
        // Noting the hidden files means walking the hidden folders.
        let must_note_hidden = !enforced.pins_hidden && fence.hidden_within().next().is_some();
        if !must_note_hidden && let Some(mut unchanged) = lock_if_unchanged(&guard) {
            let id = unchanged.begin(fence, enforced);
            return Ok(Watch { guard: Arc::clone(&guard), id });
        }
        blocking(move || {
            let mut locked = guard.lock();
            // With no command running, whatever has changed was changed by the user.
            let mode = if locked.running.is_empty() { Mode::Accept } else { Mode::Undo };
            locked.inspect(&mode);
            let id = locked.begin(fence, enforced);
            Ok(Watch { guard: Arc::clone(&guard), id })
        })
        .await
    }

    /// Undoes what running commands have done so far. Call it before a command that the user has approved.
    pub async fn check_all(&self) -> Result<()> {
        self.inspect_busy(Mode::Undo).await
    }

    /// Takes the files as they are now for the user's. Call it after such a command.
    pub async fn accept_all(&self) -> Result<()> {
        self.inspect_busy(Mode::Accept).await
    }

    /// The same for one file, after a tool has been allowed to change it.
    pub async fn accept(&self, real: &Path) -> Result<()> {
        self.inspect_busy(Mode::AcceptOnly(real.to_owned())).await
    }

    async fn inspect_busy(&self, mode: Mode) -> Result<()> {
        let is_busy = |guard: &&Shared| Arc::strong_count(guard) > 1;
        let busy: Vec<_> = self.all.borrow().values().filter(is_busy).cloned().collect();
        if busy.is_empty() {
            return Ok(());
        }
        blocking(move || {
            busy.iter().for_each(|guard| guard.lock().inspect(&mode));
            Ok(())
        })
        .await
    }

    fn guard_for(&self, fence: &Arc<Fence>) -> Shared {
        let mut all = self.all.borrow_mut();
        let enclosure = fence.enclosure.as_ref().map(|enclosure| enclosure.folder.clone());
        let key = Key { projects: fence.projects.clone(), enclosure };
        if let Some(guard) = all.get(&key) {
            return Arc::clone(guard);
        }
        let is_ordinary = |key: &Key| key.enclosure.is_none();
        if is_ordinary(&key) && all.keys().filter(|key| is_ordinary(key)).count() >= MAX_IDLE_GUARDS {
            all.retain(|key, guard| !is_ordinary(key) || Arc::strong_count(guard) > 1);
        }
        let guard = Arc::new(Mutex::new(Guard::new(fence, &self.cache, &self.finder)));
        all.insert(key, Arc::clone(&guard));
        guard
    }

    /// Drops the guards of the enclosure that has this folder.
    pub fn release(&self, folder: &Path) {
        self.all.borrow_mut().retain(|key, _| key.enclosure.as_deref() != Some(folder));
    }
}

/// The guard, if it is free and a quick check finds nothing for an inspection to do.
fn lock_if_unchanged(guard: &Shared) -> Option<MutexGuard<'_, Guard>> {
    let mut guard = guard.try_lock()?;
    if guard.is_unchanged() { Some(guard) } else { None }
}

/// The watch over one command. It lasts until the command's last process has gone.
pub struct Watch {
    guard: Shared,
    id: u64,
}

impl Watch {
    /// Undoes what commands have planted so far.
    pub async fn check(&self) -> Result<()> {
        let guard = Arc::clone(&self.guard);
        blocking(move || {
            guard.lock().inspect(&Mode::Undo);
            Ok(())
        })
        .await
    }

    /// The same, and then what the model has not been told of yet.
    pub async fn report(&self) -> Result<Option<String>> {
        if let Some(mut unchanged) = lock_if_unchanged(&self.guard) {
            return Ok(unchanged.undo.take_report());
        }
        let guard = Arc::clone(&self.guard);
        blocking(move || {
            let mut guard = guard.lock();
            guard.inspect(&Mode::Undo);
            Ok(guard.undo.take_report())
        })
        .await
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.guard.lock().running.remove(&self.id);
    }
}

/// What an inspection does about the changes that it finds.
#[derive(PartialEq)]
enum Mode {
    /// They are the user's.
    Accept,
    /// That of this file is the user's, and the others are undone.
    AcceptOnly(PathBuf),
    Undo,
}

/// Watches over one set of writable folders.
struct Guard {
    /// That of the latest command.
    fence: Arc<Fence>,
    finder: Arc<Finder>,
    since: SystemTime,
    trees: Vec<Tree<GitFolders>>,
    snapshot: Snapshot,
    hidden: Vec<HiddenFile>,
    /// The commands that may still have a process.
    running: BTreeMap<u64, Enforced>,
    last_id: u64,
    undo: Undo,
}

impl Guard {
    fn new(fence: &Arc<Fence>, cache: &Path, finder: &Arc<Finder>) -> Self {
        let tree = |root: &PathBuf| Tree::new(root.clone(), GitFolders { own: fence.own.clone() });
        Self {
            fence: Arc::clone(fence),
            finder: Arc::clone(finder),
            since: SystemTime::now(),
            trees: fence.projects.iter().map(tree).collect(),
            snapshot: Snapshot::default(),
            hidden: Vec::new(),
            running: BTreeMap::new(),
            last_id: 0,
            undo: Undo::new(cache),
        }
    }

    /// False also if that cannot be told quickly. It reads the same files as an inspection, and changes none.
    fn is_unchanged(&mut self) -> bool {
        let found: Option<Vec<_>> = self.trees.iter().map(Tree::find_if_unchanged).collect();
        let Some(found) = found.map(|paths| paths.concat()) else { return false };
        let is_first = self.last_id == 0;
        if is_first || found.len() + self.hidden.len() + self.snapshot.file_count() > MAX_QUICK_FILES {
            return false;
        }
        let scope = Scope { fence: &self.fence, since: self.since, may_undo: &|_| false };
        self.hidden.iter().all(HiddenFile::is_in_place)
            && Audit::new(scope, &self.snapshot, &mut self.undo).run(&found).has_same_files(&self.snapshot)
    }

    /// Adds a running command. The snapshot must be up to date.
    fn begin(&mut self, fence: Arc<Fence>, enforced: Enforced) -> u64 {
        if !enforced.pins_hidden {
            self.hidden = moves::note(fence.hidden_within());
        }
        self.fence = fence;
        self.last_id += 1;
        self.running.insert(self.last_id, enforced);
        self.last_id
    }

    fn inspect(&mut self, mode: &Mode) {
        if *mode != Mode::Accept {
            let hidden_now = || self.finder.find(&self.fence, &[]).unwrap_or_default();
            moves::undo(&mut self.hidden, &self.fence.projects, hidden_now, &mut self.undo);
        } else {
            self.hidden.retain(HiddenFile::is_in_place);
        }
        let found: Vec<_> = self.trees.iter_mut().flat_map(Tree::find).collect();
        let is_refused = |path: &Path| {
            self.running
                .values()
                .all(|enforced| enforced.read_only.iter().any(|fixed| path.starts_with(fixed)))
        };
        let may_undo = |path: &Path| match mode {
            Mode::Accept => false,
            Mode::AcceptOnly(accepted) => path != accepted && !is_refused(path),
            Mode::Undo => !is_refused(path),
        };
        let scope = Scope { fence: &self.fence, since: self.since, may_undo: &may_undo };
        self.snapshot = Audit::new(scope, &self.snapshot, &mut self.undo).run(&found);
    }
}

/// Finds each `.git`, and each `HEAD`, which a bare repository has too.
struct GitFolders {
    own: Vec<PathBuf>,
}

impl Filter for GitFolders {
    fn wants(&self, _: &Path, name: &OsStr) -> bool {
        is_dot_git(name) || name.eq_ignore_ascii_case("HEAD")
    }

    fn enters(&self, folder: &Path, name: &OsStr) -> bool {
        let is_object_store = name == "objects" && folder.ends_with(".git");
        let is_own = self.own.iter().any(|own| own.file_name() == Some(name) && own.parent() == Some(folder));
        !is_object_store && !is_own
    }

    /// git can use a folder that can be entered but not listed, and a repository could hide in one.
    fn unlock(&self, folder: &Path) {
        if folder.join(".").exists() {
            let _ = nofollow::allow_owner(folder, 0o400);
        }
    }
}
