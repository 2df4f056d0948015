//! Landlock: the kernel refuses each read and change that no rule allows.
//!
//! No rule can take anything away. So a path is hidden by giving no rule to the folders above it, and
//! one to each of their other entries.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use tempfile::TempDir;

use super::kept::Plan;
use crate::caches;
use crate::disk::{Inode, entries, number_of};
use crate::fence::Fence;
use crate::guard::Enforced;
use crate::hidden::is_root;
use crate::runner::{Program, Setup, Spares};

const SHARED_MEMORY: &str = "/dev/shm";
/// Limit: Files that a command under Landlock can create beside a hidden path and read at once. Further ones can be
/// read from the next command on.
const SPARE_FILES: usize = 200;
/// Limit: Folders that it can create there and use at once, likewise.
const SPARE_FOLDERS: usize = 50;

pub fn plan(fence: &Fence, setup: Setup) -> Result<Plan> {
    ensure!(setup.landlock > 0, "Landlock is turned off, or Linux is older than 6.2");
    if let Some(own) = fence.own.iter().find(|own| fence.encloses(own)) {
        bail!("Landlock cannot protect dsh's own {} in a writable folder", own.display());
    }
    let mut writable: Vec<_> = fence.writable.iter().chain(&fence.private).cloned().collect();
    if opens_shared_memory(fence) {
        writable.push(SHARED_MEMORY.into());
    }
    let mut split = folders_above(fence, fence.hidden.paths());
    // Root could read any file from the disk's device.
    if is_root() {
        split.extend(["/", "/dev"].map(Path::new));
    }
    let readable = readable(fence, &split);
    Ok(Plan {
        launch: Program::launch(),
        setup: Setup {
            readable: Some(readable.keys().map(Into::into).collect()),
            writable: Some(writable.iter().map(Into::into).collect()),
            offline: !fence.network,
            ..setup
        },
        anchors: writable,
        readable,
        without_rule: split.into_iter().filter(|folder| fence.encloses(folder)).map(Path::to_owned).collect(),
        enforced: Enforced::default(),
        private_tmp: None,
    })
}

/// Process pools need it, so tests would fail without it. All sandboxes share it, even sealed ones.
fn opens_shared_memory(fence: &Fence) -> bool {
    let holds_own = fence.own.iter().any(|own| own.starts_with(SHARED_MEMORY));
    let holds_original = fence.touches_original(Path::new(SHARED_MEMORY));
    !fence.writable.is_empty() && !holds_own && !holds_original
}

/// The folders that can have no rule, since one of these `hidden` paths is below them.
pub fn folders_above<'a>(fence: &Fence, hidden: impl Iterator<Item = &'a PathBuf>) -> BTreeSet<&'a Path> {
    let above = hidden.flat_map(|path| path.ancestors().skip(1));
    above.filter(|folder| !fence.hidden.covers(folder)).collect()
}

/// Makes [spares](Spares) in `parent` for the folders `without_rule`, and gives each spare its rule.
pub fn add_spares(setup: &mut Setup, without_rule: &[PathBuf], parent: &Path) -> io::Result<TempDir> {
    let store = tempfile::tempdir_in(caches::make(parent)?)?;
    for number in 0..SPARE_FILES + SPARE_FOLDERS {
        let spare = store.path().join(number.to_string());
        if number < SPARE_FILES { fs::write(&spare, "") } else { fs::create_dir(&spare) }?;
        setup.readable.get_or_insert_default().push(spare.into());
    }
    setup.spares = Some(Spares {
        store: store.path().into(),
        without_rule: without_rule.iter().map(Into::into).collect(),
    });
    Ok(store)
}

/// The fewest paths that cover all that is not hidden, with their inodes' numbers.
pub fn readable(fence: &Fence, split: &BTreeSet<&Path>) -> BTreeMap<PathBuf, u64> {
    let is_whole = |path: &Path| !split.contains(path) && !fence.hidden.covers(path);

    let mut readable = BTreeMap::new();
    for entry in split.iter().flat_map(|folder| entries(folder)) {
        let path = entry.path();
        // A rule for a link would count for its target, which has its own.
        if entry
            .file_type()
            .is_ok_and(|kind| !kind.is_symlink() && !kind.is_block_device() && !kind.is_socket())
            && is_whole(&path)
        {
            readable.insert(path, number_of(&entry));
        }
    }
    // A folder above one of these may be hidden, or one that cannot be listed.
    let exceptions = fence.hidden.marks().map(|(path, _)| path.as_path());
    let known = fence.writable.iter().chain([&fence.workspace]).chain(&fence.home).map(PathBuf::as_path);
    for path in exceptions.chain(known).chain([Path::new("/")]).filter(|path| is_whole(path)) {
        readable.extend(Inode::at(path).map(|inode| (path.to_owned(), inode.number)));
    }
    readable
}
