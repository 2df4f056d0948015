//! Under bubblewrap, an enclosed session's `/tmp` is its own temp folder.
//!
//! People keep programs and workspaces in the real `/tmp`. So an entry of that is mounted into the private one,
//! read-only, if it holds the original workspace, dsh's own folders, a configured path, or a path that a variable
//! such as `PATH` or `HOME` names.

use std::collections::BTreeSet;
use std::env::split_paths;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::text;
use crate::disk::{Entry, entries};
use crate::fence::Fence;
use crate::gate::Gate;
use crate::git::Repository;
use crate::paths::SHARED_TEMP;
use crate::runner::Identity;

/// The part of a plan that is worked out only when the sandbox starts. The real `/tmp` changes all the time, and
/// that must not part a command from an earlier one's server.
pub struct PrivateTmp {
    pub temp: PathBuf,
    /// The place among bubblewrap's arguments.
    pub position: usize,
    /// The paths of the plan's later mounts.
    pub mounted: Vec<PathBuf>,
}

/// Mounts, and what the runner must find at each.
pub struct Mounts {
    pub args: Vec<String>,
    pub expected: Vec<Identity>,
    /// The entries of the real `/tmp` that are seen in the private one.
    pub shown: BTreeSet<OsString>,
}

impl PrivateTmp {
    /// The folder that would be the `/tmp` of commands within this fence.
    pub fn folder_for(fence: &Fence) -> Option<&Path> {
        let shared = Path::new(SHARED_TEMP);
        let temp = &fence.enclosure.as_ref()?.temp;
        let is_possible = fence.encloses(temp) && !fence.encloses(shared) && !fence.hidden.covers(shared);
        if is_possible { Some(temp) } else { None }
    }

    /// None if something that is needed could not be seen in a private `/tmp`.
    pub fn mounts(&self, gate: &Gate, fence: &Fence) -> Result<Option<Mounts>> {
        let shared = Path::new(SHARED_TEMP);
        let environment = gate.host.environment();
        let search_path = environment.variables.get("PATH").map_or("", String::as_str);
        if shared.is_symlink() || split_paths(search_path).any(|folder| folder == shared) {
            return Ok(None);
        }
        let mut needed = self.mounted.clone();
        needed.extend(environment.variables.values().flat_map(split_paths));
        needed.extend(split_paths(search_path).flat_map(fs::canonicalize));
        needed.extend(fence.sockets.iter().chain(&gate.writable).chain([&environment.cwd]).cloned());
        if let Some(origin) = fence.enclosure.as_ref().and_then(|enclosure| enclosure.origin.as_ref()) {
            // A copy's git may read the original's objects, and those of a linked worktree lie elsewhere.
            needed
                .extend(Repository::around(origin, fence.home.as_deref()).and_then(|found| found.git_folder));
            needed.push(origin.clone());
        }
        let needed: BTreeSet<_> = needed.iter().filter_map(|path| name_in_shared(path)).collect();

        let args = vec!["--bind".to_owned(), text(&self.temp)?, SHARED_TEMP.to_owned()];
        let mut mounts = Mounts { args, expected: Vec::new(), shown: BTreeSet::new() };
        for name in needed {
            let path = shared.join(&name);
            let Ok(entry) = Entry::read(&path) else { continue };
            if entry.kind.is_symlink() || !self.has_room_for(&name, &entry) {
                return Ok(None);
            }
            mounts.shown.insert(name);
            if !self.mounted.contains(&path) {
                mounts.args.extend(["--ro-bind".to_owned(), text(&path)?, text(&path)?]);
                let inode = entry.inode;
                mounts.expected.push(Identity {
                    path: path.into(),
                    device: inode.device,
                    inode: inode.number,
                });
            }
        }
        Ok(Some(mounts))
    }

    /// Whether a mount of this name would cover nothing but an earlier sandbox's mount point.
    fn has_room_for(&self, name: &OsString, mounted: &Entry) -> bool {
        let place = self.temp.join(name);
        match fs::symlink_metadata(&place) {
            Err(_) => true,
            Ok(found) if mounted.kind.is_dir() => found.is_dir() && entries(&place).next().is_none(),
            Ok(found) => found.is_file() && found.len() == 0,
        }
    }
}

/// The entry of the real `/tmp` that `path` is, or lies in.
fn name_in_shared(path: &Path) -> Option<OsString> {
    let first = path.strip_prefix(SHARED_TEMP).ok()?.iter().next()?;
    if first == ".." { None } else { Some(first.to_owned()) }
}
