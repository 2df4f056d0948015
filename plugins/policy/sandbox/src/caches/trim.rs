//! Keeps the workspaces' caches within their bound.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::seed::MARK;
use super::{TEMP, WORKSPACES};
use crate::disk::{entries, files_below};
use crate::files::walk::Cancel;
use crate::guard::UNDONE_FOLDER;
use crate::nofollow;

/// Limit: A workspace's unused package caches, and the copies in `undone/`. After this long they are removed.
const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 3600);
const LOCK_EXTENSION: &str = "lock";
/// A file takes at least a block, however short it is.
const BLOCK_BYTES: u64 = 4096;

/// Commands hold this shared while they run. Its time says when the folder was last used.
pub fn open_lock(folder: &Path) -> io::Result<File> {
    File::options().append(true).create(true).open(folder.with_extension(LOCK_EXTENSION))
}

/// Removes whole caches, the largest first, until the rest fit. Half a cache could break its tool.
pub fn to_size(folder: &Path, max_bytes: u64, cancel: &Cancel) -> io::Result<()> {
    let mut caches: Vec<_> = entries(folder).map(|entry| (size(&entry, cancel), entry.path())).collect();
    let mut total: u64 = caches.iter().map(|(size, _)| size).sum();
    if total <= max_bytes || cancel.is_set() {
        return Ok(());
    }
    let lock = open_lock(folder)?;
    if lock.try_lock().is_err() {
        return Ok(());
    }
    let _ = fs::remove_file(folder.join(MARK));
    caches.sort();
    while total > max_bytes
        && let Some((size, path)) = caches.pop()
    {
        remove_all(&path)?;
        total -= size;
    }
    Ok(())
}

fn size(entry: &fs::DirEntry, cancel: &Cancel) -> u64 {
    let own = |entry: &fs::DirEntry| entry.metadata().map_or(0, |metadata| metadata.len().max(BLOCK_BYTES));
    if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
        return own(entry);
    }
    files_below(&entry.path()).take_while(|_| !cancel.is_set()).map(|file| own(&file)).sum()
}

/// Removes the caches of forgotten workspaces, the temp folders of a killed dsh, and old undone files.
pub fn remove_expired(root: &Path, cancel: &Cancel) {
    let expired = |name: &str| -> Vec<PathBuf> {
        let age = |entry: &fs::DirEntry| entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        let old = entries(&root.join(name)).filter(|entry| age(entry).is_some_and(|age| age > MAX_AGE));
        old.map(|entry| entry.path()).collect()
    };
    let locks =
        expired(WORKSPACES).into_iter().filter(|path| path.extension() == Some(LOCK_EXTENSION.as_ref()));
    for lock in locks.take_while(|_| !cancel.is_set()) {
        let folder = lock.with_extension("");
        if let Ok(held) = open_lock(&folder)
            && held.try_lock().is_ok()
        {
            let _ = remove_all(&folder).and_then(|()| fs::remove_file(lock));
        }
    }
    for path in [TEMP, UNDONE_FOLDER].into_iter().flat_map(expired) {
        let _ = remove_all(&path);
    }
}

/// Removes a file or a folder. Go makes its cache read-only, which is undone first.
pub fn remove_all(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Err(_) => Ok(()),
        Ok(metadata) if !metadata.is_dir() => fs::remove_file(path),
        Ok(_) => fs::remove_dir_all(path).or_else(|_| {
            let mut folders = vec![path.canonicalize()?];
            while let Some(folder) = folders.pop() {
                let _ = nofollow::allow_owner(&folder, 0o700);
                let inner =
                    entries(&folder).filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
                folders.extend(inner.map(|entry| entry.path()));
            }
            fs::remove_dir_all(path)
        }),
    }
}
