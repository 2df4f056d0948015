//! The folders of branches: `branches/ID` in the cache folder, each with a lock `ID.lock` that its process holds.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use dsh_lock::{LockFile, private_folder};
use dsh_services::sessions::new_id;
use dsh_snapshot::{nofollow, real};

/// It is removed when it is dropped.
pub struct BranchFolder {
    /// Its real path.
    pub path: PathBuf,
    _lock: LockFile,
}

impl BranchFolder {
    /// Makes a new one, after it has removed those that killed processes have left.
    pub fn create(cache: &Path) -> Result<Self> {
        let all = real(&cache.join("branches"));
        for entry in fs::read_dir(&all).into_iter().flatten().flatten() {
            drop(Self::claim(entry.path().with_extension("")));
        }
        loop {
            // Another sweep may hold the new lock for a moment.
            if let Some(folder) = Self::claim(all.join(new_id()))? {
                private_folder(&folder.path)
                    .with_context(|| format!("cannot make {}", folder.path.display()))?;
                return Ok(folder);
            }
        }
    }

    /// None if it is in use.
    fn claim(path: PathBuf) -> Result<Option<Self>> {
        Ok(LockFile::try_lock(&path.with_extension("lock"))?.map(|lock| Self { path, _lock: lock }))
    }
}

impl Drop for BranchFolder {
    fn drop(&mut self) {
        if let Err(error) = remove_tree(&self.path) {
            tracing::warn!(
                "cannot remove {}, which the next branch tries again: {error}",
                self.path.display()
            );
        }
    }
}

/// Removes a folder if it is there, also one with read-only folders in it.
pub fn remove_tree(root: &Path) -> io::Result<()> {
    match fs::remove_dir_all(root) {
        Err(error) if error.kind() != ErrorKind::NotFound => {}
        _ => return Ok(()),
    }
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        // A folder that cannot be read cannot be opened either, and has to be changed by its path.
        #[cfg(unix)]
        if nofollow::set_mode(&folder, 0o700).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
        {
            fs::set_permissions(&folder, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        }
        #[cfg(not(unix))]
        nofollow::set_mode(&folder, 0o700)?;
        for entry in fs::read_dir(&folder)?.flatten() {
            if entry.file_type()?.is_dir() {
                folders.push(entry.path());
            }
        }
    }
    fs::remove_dir_all(root)
}
