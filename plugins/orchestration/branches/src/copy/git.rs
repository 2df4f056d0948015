//! A repository of the copy's own for each checkout in it: the top, linked worktrees and submodules alike.
//!
//! It has copies of the refs, the index and the config. It reads the original's objects through git's alternates, and
//! writes new ones to a folder of its own.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use anyhow::Result;
use dsh_snapshot::git::Repository;
use dsh_snapshot::real;

use super::files;
use super::inventory::{Inventory, Item};

/// What a linked worktree shares with the main one, but for the objects.
const SHARED: [&str; 8] = ["config", "hooks", "info", "logs", "packed-refs", "refs", "reftable", "shallow"];
/// What is large, or ties a git folder to others.
const LEFT_OUT: [&str; 7] = ["commondir", "gitdir", "lfs", "locked", "modules", "objects", "worktrees"];
const CONFIG_FILES: [&str; 2] = ["config", "config.worktree"];
/// The settings that would have git work in another folder than the one around `.git`, or in none.
const PLACE_SETTINGS: [&str; 2] = ["bare", "worktree"];
const MAX_CONFIG_BYTES: u64 = 16 << 20;
/// What git changes without adding to the history.
const BOOKKEEPING: [&str; 7] =
    ["COMMIT_EDITMSG", "FETCH_HEAD", "ORIG_HEAD", "index", "lfs", "logs", "objects"];

impl Inventory<'_> {
    /// Adds a git folder as `destination`, for the `.git` at `source`. One that leads nowhere is left out.
    pub(super) fn add_repository(&mut self, source: &Path, destination: &Path) -> Result<()> {
        let Some(repository) = source.parent().and_then(Repository::at) else { return Ok(()) };
        let own = real(&repository.git_folder);
        let common = repository.common_folder().map_or_else(|| own.clone(), |common| real(&common));
        let objects = real(&common.join("objects"));
        if !own.join("HEAD").is_file()
            || !objects.is_dir()
            || [&own, &objects].iter().any(|it| self.hidden.skips(it))
        {
            return Ok(());
        }
        let folder =
            || Ok::<_, std::io::Error>(Item::Copied { source: own.clone(), metadata: own.metadata()? });
        self.items.insert(destination.to_owned(), folder()?);

        if common != own {
            for name in SHARED {
                self.add_git_file(&common, name.as_ref(), destination)?;
            }
        }
        for entry in fs::read_dir(&own)? {
            let name = entry?.file_name();
            let is_lock = Path::new(&name).extension().is_some_and(|extension| extension == "lock");
            if !is_lock && !LEFT_OUT.iter().any(|left_out| name == *left_out) {
                self.add_git_file(&own, &name, destination)?;
            }
        }

        // The sandbox hides another branch's objects. They are few, and name the first original's as their alternate.
        if self.hidden.is_in_own_folder(&objects) {
            return self.add_tree(&objects, &destination.join("objects"));
        }
        self.items.insert(destination.join("objects"), folder()?);
        self.items.insert(destination.join("objects/info"), folder()?);
        let alternates = [objects.as_os_str().as_encoded_bytes(), b"\n"].concat();
        self.items.insert(destination.join("objects/info/alternates"), Item::Written(alternates));
        Ok(())
    }

    /// A link there is followed, or git would write through it to the original.
    fn add_git_file(&mut self, git_folder: &Path, name: &OsStr, destination: &Path) -> Result<()> {
        let source = real(&git_folder.join(name));
        if !CONFIG_FILES.iter().any(|config| name == *config) {
            return self.add_tree(&source, &destination.join(name));
        }
        if !self.hidden.skips(&source)
            && let Ok(Some(config)) = files::read(&source, MAX_CONFIG_BYTES)
        {
            self.items.insert(destination.join(name), Item::Written(without_place(&config)));
        }
        Ok(())
    }
}

fn without_place(config: &[u8]) -> Vec<u8> {
    let is_kept = |line: &&[u8]| {
        let key = line.split(|byte| *byte == b'=').next().unwrap_or_default().trim_ascii();
        !PLACE_SETTINGS.iter().any(|setting| key.eq_ignore_ascii_case(setting.as_bytes()))
    };
    config.split_inclusive(|byte| *byte == b'\n').filter(is_kept).flatten().copied().collect()
}

/// Whether a change of this path is one that even `git status` may make.
pub fn is_bookkeeping(path: &Path) -> bool {
    let mut within = path.iter().skip_while(|name| *name != ".git").skip(1);
    within.next().is_some_and(|name| BOOKKEEPING.iter().any(|known| name == *known))
}

/// Whether git would take the folder for a repository, whatever it is called.
pub fn is_git_folder(folder: &Path) -> bool {
    let has = |name: &str| folder.join(name).symlink_metadata().is_ok();
    has("HEAD") && (has("objects") || has("commondir"))
}
