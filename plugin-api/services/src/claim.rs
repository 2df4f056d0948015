//! For stores in files: one writer for each session, and files that only the user can read.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::sessions::{check_id, locked};

/// The right to write a session: the system's lock on a file that names this process. It ends when it
/// is dropped, or with the process.
pub struct Claim {
    path: PathBuf,
    file: File,
}

impl Claim {
    /// Locks `SESSION.lock` in `folder`, or fails as [`LOCKED`](crate::sessions::LOCKED).
    pub fn take(folder: &Path, session: &str) -> Result<Self> {
        check_id(session)?;
        let path = folder.join(format!("{session}.lock"));
        loop {
            let mut file = private_file(&path).with_context(|| format!("cannot write {}", path.display()))?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => return Err(locked(session, &holder(&path)).into()),
                other => other.with_context(|| format!("cannot lock {}", path.display()))?,
            }
            // The last holder may have removed the file between the opening and the lock.
            if is_at(&file, &path) {
                // On a full disk the holder goes unnamed, and sessions can still be deleted.
                let _ = file.set_len(0).and_then(|()| write!(file, "{}", std::process::id()));
                return Ok(Self { path, file });
            }
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if cfg!(unix) {
            let _ = fs::remove_file(&self.path);
        }
        // A child between its fork and its exec shares the descriptor, and would keep the lock.
        let _ = self.file.unlock();
    }
}

/// Windows lets nobody else read a locked file.
fn holder(path: &Path) -> String {
    match fs::read_to_string(path).ok().and_then(|text| text.parse::<u32>().ok()) {
        Some(pid) if pid == std::process::id() => "this process".to_owned(),
        Some(pid) => format!("process {pid}"),
        None => "another process".to_owned(),
    }
}

#[cfg(unix)]
fn is_at(file: &File, path: &Path) -> bool {
    let inode = |found: fs::Metadata| std::os::unix::fs::MetadataExt::ino(&found);
    file.metadata().map(inode).ok() == fs::metadata(path).map(inode).ok()
}

#[cfg(not(unix))]
fn is_at(_: &File, _: &Path) -> bool {
    true
}

/// Opens a file to read and write. If it or its folders are missing, they are made for the user alone.
pub fn private_file(path: &Path) -> io::Result<File> {
    let (mut folder, mut options) = (DirBuilder::new(), OpenOptions::new());
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    folder.recursive(true).create(path.parent().unwrap_or(path))?;
    options.read(true).write(true).create(true).truncate(false).open(path)
}
