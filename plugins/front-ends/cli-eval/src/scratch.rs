//! The folder for the copies that runs work in. It lies in dsh's cache, which the sandbox hides.

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use dsh_front_end::terminal::note;
use dsh_lock::{LockFile, private_folder};
use dsh_sdk::Host;
use dsh_services::sessions::new_id;

use crate::tree;

/// In the cache, where a session has the config of the folder that dsh was started in.
const FOLDER: &str = "scratch";
const PREFIX: &str = "eval-";
const LOCK_ENDING: &str = "lock";

/// One evaluation's folder. Dropping this removes it. After a kill, the next evaluation does.
pub struct Scratch {
    path: PathBuf,
    name: String,
    /// Where the host puts each row's data folder.
    plugin_data: PathBuf,
    last_number: Cell<u64>,
    pub is_kept: bool,
    _lock: LockFile,
}

impl Scratch {
    pub fn create(host: &Host, is_kept: bool) -> Result<Self> {
        let parent = host.environment().folders.cache.join(FOLDER);
        private_folder(&parent).with_context(|| format!("cannot create {}", parent.display()))?;
        let parent = dunce::canonicalize(parent)?;
        let plugin_data = host.data_folder().parent().context("there is no data folder")?.to_owned();
        remove_abandoned(&parent, &plugin_data);

        let name = format!("{PREFIX}{}", new_id());
        let path = parent.join(&name);
        let lock =
            LockFile::try_lock(&path.with_extension(LOCK_ENDING))?.context("a new folder is in use")?;
        private_folder(&path).with_context(|| format!("cannot create {}", path.display()))?;
        Ok(Self { path, name, plugin_data, last_number: Cell::new(0), is_kept, _lock: lock })
    }

    /// A path in it that has not been used. It tells the model nothing of the task or the arm.
    pub fn new_path(&self) -> PathBuf {
        self.path.join(self.next_number().to_string())
    }

    /// A name for a row's `data_of`, whose folder is removed with this one.
    pub fn new_data_name(&self) -> String {
        format!("{}-{}", self.name, self.next_number())
    }

    /// The data folder that `plugin` has under such a name.
    pub fn data_folder(&self, name: &str, plugin: &str) -> PathBuf {
        self.plugin_data.join(format!("{name}.{plugin}"))
    }

    fn next_number(&self) -> u64 {
        self.last_number.update(|number| number + 1);
        self.last_number.get()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if !self.is_kept {
            remove(&self.path, &self.name, &self.plugin_data);
        }
    }
}

/// Removes the folders whose evaluations have ended.
fn remove_abandoned(parent: &Path, plugin_data: &Path) {
    for (name, path) in entries_starting_with(parent, PREFIX) {
        if path.is_dir()
            && let Ok(Some(_lock)) = LockFile::try_lock(&path.with_extension(LOCK_ENDING))
        {
            remove(&path, &name, plugin_data);
        }
    }
}

fn remove(path: &Path, name: &str, plugin_data: &Path) {
    let data = entries_starting_with(plugin_data, &format!("{name}-")).into_iter().map(|(_, path)| path);
    for folder in data.chain([path.to_owned()]) {
        if let Err(error) = tree::remove(&folder) {
            note(&format!("dsh: {error:#}"));
        }
    }
}

fn entries_starting_with(folder: &Path, prefix: &str) -> Vec<(String, PathBuf)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let named = entries.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path())));
    named.filter(|(name, _)| name.starts_with(prefix)).collect()
}
