//! Private copies of libraries, named by their content, each with its manifests.
//!
//! Overwriting a mapped file crashes the process, and the system gives back the old image for a path
//! that it has open. A copy whose path is its hash avoids both.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use dsh_abi::manifest::Manifest;
use serde::{Deserialize, Serialize};

use super::probe;
use crate::files::{create_private_dir, digest, digest_file, read_json, write_json};

/// A file this young could change again without its times showing it.
const SETTLED: Duration = Duration::from_secs(2);
/// How long a copy outlives its source, for processes that still use it.
const GRACE: Duration = Duration::from_secs(7 * 24 * 3600);

/// Spares reading a file that has not changed.
#[derive(Serialize, Deserialize)]
struct Stamp {
    source: PathBuf,
    seen: Option<String>,
    hash: String,
}

pub(super) struct Copies {
    pub folder: PathBuf,
    /// The `dsh` that reads manifests.
    pub program: PathBuf,
}

impl Copies {
    /// The copy of `source`, and its manifests.
    pub fn get(&self, source: &Path) -> Result<(PathBuf, Vec<Manifest>)> {
        let metadata = fs::metadata(source).context("cannot read it")?;
        ensure!(metadata.is_file(), "it is not a file");
        let name = source.file_name().context("it is not a file")?;
        let stamp_file =
            self.folder.join(digest(source.as_os_str().as_encoded_bytes())).with_extension("json");
        let seen = identity(&metadata);
        let known = read_json::<Stamp>(&stamp_file).ok().filter(|stamp| seen.is_some() && stamp.seen == seen);
        let copy =
            match known.map(|stamp| self.folder.join(stamp.hash).join(name)).filter(|copy| copy.exists()) {
                Some(copy) => copy,
                None => {
                    create_private_dir(&self.folder)?;
                    let draft = tempfile::NamedTempFile::new_in(&self.folder)?.into_temp_path();
                    fs::copy(source, &draft).context("cannot copy it")?;
                    let hash = digest_file(&draft)?;
                    let copy = self.folder.join(&hash).join(name);
                    create_private_dir(&self.folder.join(&hash))?;
                    // Losing a race is fine: the winner's bytes are the same, and may be mapped already.
                    draft
                        .persist_noclobber(&copy)
                        .or_else(|error| if copy.exists() { Ok(()) } else { Err(error) })?;
                    write_json(&stamp_file, &Stamp { source: source.to_owned(), seen, hash })?;
                    static PRUNE: Once = Once::new();
                    PRUNE.call_once(|| self.prune());
                    copy
                }
            };
        let index = copy.with_file_name("manifests.json");
        let manifests = read_json(&index).or_else(|_| {
            let manifests = probe::manifests(&self.program, &copy)?;
            write_json(&index, &manifests).map(|()| manifests)
        })?;
        Ok((copy, manifests))
    }

    /// Removes old copies of files that have changed or gone. What cannot be removed only costs space.
    fn prune(&self) {
        let paths = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let (copies, stamps): (Vec<_>, Vec<_>) = paths.partition(|path| path.is_dir());
        let mut current = HashSet::new();
        for (path, stamp) in stamps.iter().filter_map(|path| Some((path, read_json::<Stamp>(path).ok()?))) {
            if stamp.source.exists() {
                current.insert(self.folder.join(stamp.hash));
            } else {
                let _ = fs::remove_file(path);
            }
        }
        for copy in copies.iter().filter(|copy| !current.contains(*copy)) {
            if fs::metadata(copy).is_ok_and(|metadata| age(&metadata) > GRACE) {
                let _ = fs::remove_dir_all(copy);
            }
        }
    }
}

/// What changes when a file does. None while that cannot be relied on.
fn identity(metadata: &Metadata) -> Option<String> {
    #[cfg(unix)]
    let inode = {
        use std::os::unix::fs::MetadataExt;
        (metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
    };
    #[cfg(not(unix))]
    let inode = metadata.created().ok();
    (age(metadata) > SETTLED).then(|| format!("{} {:?} {inode:?}", metadata.len(), metadata.modified().ok()))
}

fn age(metadata: &Metadata) -> Duration {
    metadata.modified().ok().and_then(|time| SystemTime::now().duration_since(time).ok()).unwrap_or_default()
}
