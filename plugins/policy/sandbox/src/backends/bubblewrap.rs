//! bubblewrap: a read-only view of the machine with writable folders in it, and no other processes.

use std::collections::BTreeMap;
use std::env::split_paths;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use dsh_sdk::Environment;
use memchr::memmem;

use super::kept::Plan;
use super::private_tmp::PrivateTmp;
use super::{landlock, text};
use crate::disk::{self, files_below, read_small};
use crate::fence::Fence;
use crate::git::checkout_above;
use crate::guard::Enforced;
use crate::hidden::is_root;
use crate::observations;
use crate::paths::SHARED_TEMP;
use crate::processes::Launch;
use crate::runner::{Program, Setup};

/// Limit: Paths that bubblewrap can hide or guard. Past it, commands need approval.
///
/// bubblewrap takes 9,000 arguments, and each mount needs three.
const MAX_MOUNTS: usize = 2500;
const MAX_INDEX_BYTES: u64 = 256 << 20;

#[derive(Clone, Copy, PartialEq)]
enum Mount {
    Writable,
    ReadOnly,
    EmptyFolder,
    /// A device that cannot be opened, in the place of a file.
    Masked,
}

/// The `bwrap` on the PATH. It runs unconfined, so one that a tool could have put there is passed over.
pub fn locate(environment: &Environment, fence: &Fence) -> Result<PathBuf> {
    let folders = split_paths(
        environment.variables.get("PATH").map_or(dsh_child::programs::USUAL_PATH, String::as_str),
    );
    let is_trusted = |path: &Path| path.starts_with("/usr/bin") || !fence.encloses(path);
    let mut found = folders
        .filter(|folder| folder.is_absolute() && is_trusted(folder))
        .filter_map(|folder| folder.join("bwrap").canonicalize().ok());
    found.find(|program| is_trusted(program)).context("bubblewrap's `bwrap` is not on the PATH")
}

pub fn plan(bwrap: &Path, fence: &Fence, mut setup: Setup) -> Result<Plan> {
    // Only what exists can be mounted over, and a command could make what does not.
    for hooks in fence.git_files.iter().filter(|path| path.ends_with("hooks") && fence.encloses(path)) {
        if !disk::exists(hooks) && disk::is_dir(&hooks.with_file_name("objects")) {
            let _ = fs::create_dir(hooks);
            observations::skip();
        }
    }
    let mut mounts = mounts(bwrap, fence);
    let private_tmp = PrivateTmp::folder_for(fence);
    // A mount over a file is lost when another program saves that file by a rename, and a Landlock rule
    // is not. In a writable folder such rules would keep commands from reading their own new files.
    let mut readable = BTreeMap::new();
    if setup.landlock > 0 {
        // `/etc` would need a rule for each of its many entries, and its secrets seldom change.
        let is_system = |path: &Path| path.starts_with("/dev") || path.starts_with("/etc");
        // The rule of a private `/tmp` holds for all that is mounted in it.
        let is_in_tmp = |path: &Path| private_tmp.is_some() && path.starts_with(SHARED_TEMP);
        let is_for_landlock = |path: &PathBuf| !fence.encloses(path) && !is_system(path) && !is_in_tmp(path);
        let split = landlock::folders_above(fence, fence.hidden.paths().filter(|path| is_for_landlock(path)));
        readable = landlock::readable(fence, &split);
        setup.readable = Some(readable.keys().map(Into::into).collect());
        let has_rule = |path: &Path| path.ancestors().any(|above| readable.contains_key(above));
        mounts.retain(|path, mount| *mount != Mount::Masked || has_rule(path));
    }
    let pinned = fence.pinned();
    ensure!(
        mounts.len() + pinned.len() <= MAX_MOUNTS,
        "bubblewrap cannot hide more than {MAX_MOUNTS} files. Let `sandbox.hidden` name folders that git does \
         not track, or set `sandbox.backend` to `landlock`"
    );

    let mut args = Arguments::default();
    args.words("--unshare-pid --as-pid-1 --unshare-ipc --cap-drop ALL");
    if is_root() {
        // In a container, root often works in a folder of another user's. These lift no read-only mount.
        args.words("--cap-add CAP_DAC_OVERRIDE --cap-add CAP_FOWNER --cap-add CAP_CHOWN");
    }
    if !fence.network {
        args.words("--unshare-net");
    }
    args.mount(Path::new("/"), Mount::ReadOnly)?;
    // A mount point cannot be renamed, even when the next mounts cover it. So no writable mount is
    // made of a path that a running command could turn into a link.
    for folder in &pinned {
        args.mount(folder, Mount::ReadOnly)?;
    }
    let private_tmp = private_tmp.map(|temp| PrivateTmp {
        temp: temp.to_owned(),
        position: args.0.len(),
        mounted: mounts.keys().cloned().collect(),
    });
    let (in_dev, others): (Vec<_>, Vec<_>) = mounts.iter().partition(|(path, _)| path.starts_with("/dev"));
    others.into_iter().try_for_each(|(path, mount)| args.mount(path, *mount))?;
    args.words("--dev /dev --proc /proc --ro-bind-try /proc/sys /proc/sys");
    args.words("--ro-bind-try /proc/sysrq-trigger /proc/sysrq-trigger");
    in_dev.into_iter().try_for_each(|(path, mount)| args.mount(path, *mount))?;
    for (link, target) in &fence.hidden.links {
        if link.ancestors().find_map(|folder| mounts.get(folder)) == Some(&Mount::EmptyFolder) {
            args.paths("--symlink", &[target, link])?;
        }
    }
    for (folder, _) in mounts.iter().filter(|(_, mount)| **mount == Mount::EmptyFolder) {
        args.paths("--remount-ro", &[folder])?;
    }
    let runner = Program::launch();
    args.paths("--", &[&runner.program])?;
    args.0.extend(runner.args);

    let read_only = mounts.iter().filter(|(path, mount)| **mount != Mount::Writable && fence.encloses(path));
    Ok(Plan {
        launch: Launch { program: bwrap.to_owned(), args: args.0, ..runner },
        setup,
        enforced: Enforced {
            read_only: read_only.map(|(path, _)| path.clone()).collect(),
            pins_hidden: true,
        },
        anchors: mounts.into_keys().chain(pinned.into_iter().map(Path::to_owned)).collect(),
        readable,
        without_rule: Vec::new(),
        private_tmp,
    })
}

/// In the order of their paths, so that each comes after those above it.
fn mounts(bwrap: &Path, fence: &Fence) -> BTreeMap<PathBuf, Mount> {
    let mut mounts: BTreeMap<_, _> =
        fence.writable.iter().map(|folder| (folder.clone(), Mount::Writable)).collect();
    let program = Some(bwrap).filter(|bwrap| fence.encloses(bwrap));
    for path in fence.read_only().map(PathBuf::as_path).chain(program) {
        // A link among the start-up files cannot be mounted over, and the guard watches it.
        if disk::lstat(path).is_some_and(|entry| !entry.kind.is_symlink()) && !fence.hidden.covers(path) {
            mounts.insert(path.to_owned(), Mount::ReadOnly);
        }
    }
    for (path, is_hidden) in fence.hidden.marks() {
        if !is_hidden {
            let is_writable = fence.objection(path).is_none();
            mounts.insert(path.clone(), if is_writable { Mount::Writable } else { Mount::ReadOnly });
        } else if !disk::is_dir(path) {
            mounts.insert(path.clone(), Mount::Masked);
        } else if let Some(files) = files_to_mask(path, fence) {
            mounts.insert(path.clone(), Mount::ReadOnly);
            mounts.extend(files.into_iter().map(|file| (file, Mount::Masked)));
        } else {
            mounts.insert(path.clone(), Mount::EmptyFolder);
        }
    }
    mounts.extend(fence.private.iter().map(|folder| (folder.clone(), Mount::Writable)));
    mounts
}

/// The files of a hidden folder that git tracks. They are masked one by one, since git would take an empty
/// folder for their deletion. None if the folder can be shown empty.
fn files_to_mask(folder: &Path, fence: &Fence) -> Option<Vec<PathBuf>> {
    let is_in_repository = fence.repository.as_ref().is_some_and(|top| folder.starts_with(top));
    if fence.is_own(folder) || !(fence.encloses(folder) || is_in_repository) {
        return None;
    }
    let (top, git_folder) = checkout_above(folder)?;
    // Up to version 3, git's index spells each path whole.
    let index = read_small(&git_folder.join("index"), MAX_INDEX_BYTES).unwrap_or_default();
    let prefix = folder.strip_prefix(top).ok()?.join("");
    if index.get(7) != Some(&4) && memmem::find(&index, prefix.as_os_str().as_encoded_bytes()).is_none() {
        return None;
    }
    let files = files_below(folder).filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
    Some(
        files
            .map(|entry| entry.path())
            .filter(|file| fence.hidden.covers(file))
            .take(MAX_MOUNTS + 1)
            .collect(),
    )
}

#[derive(Default)]
struct Arguments(Vec<String>);

impl Arguments {
    fn words(&mut self, words: &str) {
        self.0.extend(words.split(' ').map(str::to_owned));
    }

    fn paths(&mut self, option: &str, paths: &[&Path]) -> Result<()> {
        self.0.push(option.to_owned());
        paths.iter().try_for_each(|path| text(path).map(|path| self.0.push(path)))
    }

    fn mount(&mut self, path: &Path, mount: Mount) -> Result<()> {
        match mount {
            Mount::Writable => self.paths("--bind", &[path, path]),
            Mount::ReadOnly => self.paths("--ro-bind", &[path, path]),
            Mount::EmptyFolder => self.paths("--tmpfs", &[path]),
            Mount::Masked => self.paths("--ro-bind", &[Path::new("/dev/null"), path]),
        }
    }
}
