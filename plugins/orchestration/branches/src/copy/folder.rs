//! The folders of branches: `branches/ID` in the cache folder, each with a lock `ID.lock` that its process holds.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use dsh_lock::{LockFile, private_folder};
use dsh_services::sessions::new_id;
use dsh_snapshot::real;

use super::Trash;

/// It goes to the trash when it is dropped.
pub struct BranchFolder {
    /// Its real path.
    pub path: PathBuf,
    lock: Option<LockFile>,
    trash: Trash,
}

impl BranchFolder {
    /// Makes a new one, and throws away those that killed processes have left.
    pub fn create(cache: &Path, trash: &Trash) -> Result<Self> {
        let all = real(&cache.join("branches"));
        for entry in fs::read_dir(&all).into_iter().flatten().flatten() {
            drop(Self::claim(entry.path().with_extension(""), trash));
        }
        loop {
            // Another sweep may hold the new lock for a moment.
            if let Some(folder) = Self::claim(all.join(new_id()), trash)? {
                private_folder(&folder.path)
                    .with_context(|| format!("cannot make {}", folder.path.display()))?;
                return Ok(folder);
            }
        }
    }

    /// None if it is in use.
    fn claim(path: PathBuf, trash: &Trash) -> Result<Option<Self>> {
        let lock = LockFile::try_lock(&path.with_extension("lock"))?;
        Ok(lock.map(|lock| Self { path, lock: Some(lock), trash: trash.clone() }))
    }
}

impl Drop for BranchFolder {
    fn drop(&mut self) {
        // In a sweep, it may have that name already.
        let old = self.path.with_extension("old");
        let _ = fs::rename(&self.path, &old);
        if let Some(found) = [&self.path, &old].into_iter().find(|folder| folder.exists())
            && let Some(lock) = self.lock.take()
        {
            self.trash.add(found.clone(), lock);
        }
    }
}
