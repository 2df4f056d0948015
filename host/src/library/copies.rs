//! Private copies of libraries, named by their content, each with its manifests.
//!
//! Overwriting a mapped file crashes the process, and the system gives back the old image for a path
//! that it has open. A copy whose path is its hash avoids both.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::supply::Supply;
use super::{Description, probe};
use crate::files::{create_private_dir, digest, digest_file, read_json, write_json};
use crate::isolation::Jailer;
use crate::watch::stamp;

/// A file this young could change again without its times showing it.
const SETTLED: Duration = Duration::from_secs(2);
/// In each copy's folder. Every process that uses the copy holds a shared lock on it.
const LEASE: &str = "lease";

/// Spares reading a file that has not changed.
#[derive(Serialize, Deserialize)]
struct Record {
    source: PathBuf,
    stamp: Option<String>,
    /// The name of the copy's folder.
    hash: String,
}

/// A library whose file will not change.
#[derive(Clone)]
pub(crate) struct Copy {
    pub file: PathBuf,
    pub manifests: Vec<Arc<Description>>,
    /// Keeps it from being removed.
    pub lease: Option<Arc<File>>,
    pub supply: Arc<Supply>,
}

#[derive(Clone)]
pub(crate) struct Copies {
    pub folder: PathBuf,
    /// The `dsh` that reads manifests.
    pub program: PathBuf,
}

impl Copies {
    /// With a `jailer`, the library's manifests are read inside a sandbox.
    pub fn get(&self, source: &Path, jailer: Option<&Jailer>) -> Result<Copy> {
        let metadata = fs::metadata(source).context("cannot read it")?;
        ensure!(metadata.is_file(), "it is not a file");
        let name = source.file_name().context("it is not a file")?;
        let stamp = if is_settled(&metadata) { Some(stamp(&metadata)) } else { None };

        let record_file =
            self.folder.join(digest(source.as_os_str().as_encoded_bytes())).with_extension("json");
        let known =
            read_json::<Record>(&record_file).ok().filter(|record| stamp.is_some() && record.stamp == stamp);
        let leased = known
            .map(|record| self.folder.join(record.hash))
            .and_then(|folder| Some((lease(&folder).ok()?, folder.join(name))));
        let (lease, file) = match leased.filter(|(_, file)| has_size(file, metadata.len())) {
            Some(leased) => leased,
            None => {
                create_private_dir(&self.folder)?;
                let draft = tempfile::NamedTempFile::new_in(&self.folder)?.into_temp_path();
                fs::copy(source, &draft).context("cannot copy it")?;
                let hash = digest_file(&draft)?;
                let lease = lease(&self.folder.join(&hash))?;
                let file = self.folder.join(&hash).join(name);
                let new = !has_size(&file, draft.metadata()?.len());
                // Losing a race is fine: the winner's bytes are the same, and may be mapped already.
                if new {
                    draft.persist(&file).or_else(|error| if file.exists() { Ok(()) } else { Err(error) })?;
                }
                write_json(&record_file, &Record { source: source.to_owned(), stamp, hash })?;
                if new {
                    self.prune();
                }
                (lease, file)
            }
        };
        let index = file.with_file_name("manifests.json");
        let manifests = read_json(&index).or_else(|_| {
            let manifests = probe::manifests(&self.program, &file, jailer)?;
            write_json(&index, &manifests).map(|()| manifests)
        })?;
        Ok(Copy {
            file,
            manifests,
            lease: Some(lease),
            supply: Arc::new(Supply::Original(source.to_owned())),
        })
    }

    /// Removes the unused copies of files that have changed or gone. A failure only costs space.
    fn prune(&self) {
        let paths = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let (copies, mut records): (Vec<_>, Vec<_>) = paths.partition(|path| path.is_dir());
        records.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
        let mut current = HashSet::new();
        for (path, record) in records.iter().filter_map(|path| Some((path, read_json::<Record>(path).ok()?)))
        {
            if record.source.exists() {
                current.insert(self.folder.join(record.hash));
            } else {
                let _ = fs::remove_file(path);
            }
        }
        copies.iter().filter(|copy| !current.contains(*copy)).for_each(|copy| remove_unleased(copy));
    }
}

/// Whether a further change of the file would show in its stamp.
pub(super) fn is_settled(metadata: &fs::Metadata) -> bool {
    metadata.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > SETTLED))
}

/// A crash of the machine or a cleaning program can leave a file of the cache cut or missing.
pub(super) fn has_size(file: &Path, size: u64) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.len() == size)
}

pub(super) fn remove_unleased(folder: &Path) {
    let alone = File::open(folder.join(LEASE)).ok().filter(|lease| lease.try_lock().is_ok());
    // Moved away first, so that whoever waits for the lease finds the whole folder gone.
    if let Some(Ok(bin)) = alone.as_ref().and(folder.parent()).map(tempfile::tempdir_in) {
        // Windows moves no folder with an open file in it, which is as good as the lock.
        let _locked = if cfg!(windows) {
            drop(alone);
            None
        } else {
            alone
        };
        let _ = fs::rename(folder, bin.path().join("old"));
    }
}

/// Keeps a folder from being removed, and makes it if need be. It tries again if another process was removing it just then.
pub(super) fn lease(folder: &Path) -> Result<Arc<File>> {
    static HELD: Mutex<BTreeMap<PathBuf, Weak<File>>> = Mutex::new(BTreeMap::new());
    let mut held = HELD.lock();
    held.retain(|_, lease| lease.strong_count() > 0);
    if let Some(lease) = held.get(folder).and_then(Weak::upgrade)
        && folder.exists()
    {
        return Ok(lease);
    }
    let path = folder.join(LEASE);
    let take = || -> Result<File> {
        create_private_dir(folder)?;
        let file = File::options().read(true).append(true).create(true).open(&path)?;
        file.lock_shared()?;
        ensure!(stamp(&file.metadata()?) == stamp(&path.metadata()?), "{} was removed", folder.display());
        Ok(file)
    };
    let lease = Arc::new(take().or_else(|_| take())?);
    held.insert(folder.to_owned(), Arc::downgrade(&lease));
    Ok(lease)
}
