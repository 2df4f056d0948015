//! Where the drafts' files lie: in the data folder, or in memory if the sessions are kept only there.
//!
//! Each chat has a folder, with `draft.json` and a file for each attachment, named by its id.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use dsh_lock::{LockFile, private_file};
use parking_lot::Mutex;

/// Limit: An uploaded file that no draft has is removed after this long. Until then, a message that names it may be
/// on its way.
const GRACE: Duration = Duration::from_secs(24 * 60 * 60);
/// No chat has this name, since ids have no dot.
const OWNERS: &str = ".owners";

/// Its methods block. Paths are relative to the drafts' folder.
pub enum Shelf {
    Disk(PathBuf),
    /// Each file with the time of its last use.
    Memory(Mutex<HashMap<PathBuf, (Vec<u8>, SystemTime)>>),
}

impl Shelf {
    pub fn in_data_folder(data: &Path) -> Self {
        Self::Disk(data.join("drafts"))
    }

    /// Keeps other processes from changing any draft, for as long as the result lives.
    pub fn lock(&self) -> io::Result<Option<File>> {
        let Self::Disk(root) = self else { return Ok(None) };
        let file = private_file(&root.join(".lock"))?;
        file.lock()?;
        Ok(Some(file))
    }

    pub fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        match self {
            Self::Disk(root) => unless_absent(fs::read(root.join(path))),
            Self::Memory(files) => Ok(files.lock().get(path).map(|(bytes, _)| bytes.clone())),
        }
    }

    /// A reader gets the old content or the new, also after a crash.
    pub fn write(&self, path: &Path, bytes: Vec<u8>) -> io::Result<()> {
        match self {
            Self::Disk(root) => crate::private_files::write(&root.join(path), &bytes),
            Self::Memory(files) => {
                files.lock().insert(path.to_owned(), (bytes, SystemTime::now()));
                Ok(())
            }
        }
    }

    /// Does nothing if there is no such file.
    pub fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        match self {
            Self::Disk(root) if root.join(from).exists() => {
                let to = root.join(to);
                to.parent().map_or(Ok(()), dsh_lock::private_folder)?;
                fs::rename(root.join(from), to)?;
            }
            Self::Disk(_) => {}
            Self::Memory(files) => {
                let mut files = files.lock();
                if let Some(file) = files.remove(from) {
                    files.insert(to.to_owned(), file);
                }
            }
        }
        Ok(())
    }

    pub fn remove_chat(&self, chat: &str) -> io::Result<()> {
        match self {
            Self::Disk(root) => unless_absent(fs::remove_dir_all(root.join(chat))).map(drop),
            Self::Memory(files) => {
                files.lock().retain(|path, _| !path.starts_with(chat));
                Ok(())
            }
        }
    }

    /// Notes that the attachments `used` are in use, and removes the chat's others that have not been for a while.
    pub fn sweep(&self, chat: &str, used: &[u64]) -> io::Result<()> {
        let now = SystemTime::now();
        let id_of = |path: &Path| path.file_name()?.to_str()?.parse::<u64>().ok();
        match self {
            Self::Disk(root) => {
                for entry in fs::read_dir(root.join(chat))? {
                    let path = entry?.path();
                    let Some(id) = id_of(&path) else { continue };
                    if used.contains(&id) {
                        private_file(&path)?.set_modified(now)?;
                    } else if fs::metadata(&path)?.modified()? + GRACE < now {
                        fs::remove_file(path)?;
                    }
                }
            }
            Self::Memory(files) => files.lock().retain(|path, (_, last_used)| {
                let Some(id) = id_of(path).filter(|_| path.starts_with(chat)) else { return true };
                if used.contains(&id) {
                    *last_used = now;
                }
                now <= *last_used + GRACE
            }),
        }
        Ok(())
    }

    /// Shows other processes that this server runs, for as long as the result lives. Call it under the lock.
    pub fn announce(&self, owner: &str) -> anyhow::Result<Option<LockFile>> {
        let Self::Disk(root) = self else { return Ok(None) };
        let owners = root.join(OWNERS);
        // Taking a lock and dropping it removes the file that a killed server has left.
        for entry in fs::read_dir(&owners).into_iter().flatten().flatten() {
            drop(LockFile::try_lock(&entry.path()));
        }
        LockFile::try_lock(&owners.join(owner))
    }

    /// Whether another server still runs. Call it under the lock.
    pub fn is_running(&self, owner: &str) -> bool {
        match self {
            Self::Disk(root) => matches!(LockFile::try_lock(&root.join(OWNERS).join(owner)), Ok(None)),
            Self::Memory(_) => false,
        }
    }
}

fn unless_absent<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
