//! Listing a task's folders once, and copying them for each run.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

/// What becomes of a symbolic link in a copy.
#[derive(Clone, Copy, PartialEq)]
pub enum Links {
    Keep,
    /// The copy has what it leads to.
    Follow,
}

/// A folder's content, as it was when it was listed.
#[derive(Default)]
pub struct Tree {
    root: PathBuf,
    /// By their paths from the root, each folder before what is in it.
    entries: Vec<(PathBuf, Entry)>,
    /// The real paths of the links that were followed.
    pub followed: Vec<PathBuf>,
}

enum Entry {
    Folder,
    File(Stamp),
    Link(PathBuf),
}

/// What shows cheaply that a file has changed.
#[derive(PartialEq)]
struct Stamp {
    bytes: u64,
    modified: Option<SystemTime>,
    is_executable: bool,
}

impl Stamp {
    fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let is_executable = std::os::unix::fs::MetadataExt::mode(metadata) & 0o100 != 0;
        #[cfg(not(unix))]
        let is_executable = false;
        Self { bytes: metadata.len(), modified: metadata.modified().ok(), is_executable }
    }
}

impl Tree {
    pub fn list(root: &Path, links: Links) -> Result<Self> {
        ensure!(root.is_dir(), "{} is not a folder", root.display());
        let mut tree = Self { root: root.to_owned(), ..Self::default() };
        for found in WalkDir::new(root).min_depth(1).follow_links(links == Links::Follow).sort_by_file_name()
        {
            let found = found?;
            let path = found.path();
            let relative = path.strip_prefix(root)?;
            let entry = if found.file_type().is_dir() {
                Entry::Folder
            } else if found.file_type().is_file() {
                Entry::File(Stamp::of(&found.metadata()?))
            } else if found.file_type().is_symlink() {
                let target = fs::read_link(path)?;
                ensure!(
                    !leads_out(relative, &target),
                    "the link {} leads out of its folder, and so would be broken in a copy",
                    path.display()
                );
                Entry::Link(target)
            } else {
                bail!("{} is a pipe, a socket or a device, which cannot be copied", path.display());
            };
            if links == Links::Follow && found.path_is_symlink() {
                tree.followed.push(dunce::canonicalize(path)?);
            }
            tree.entries.push((relative.to_owned(), entry));
        }
        Ok(tree)
    }

    /// Stands for the names and the contents, alike on every machine.
    pub fn digest(&self) -> Result<String> {
        let mut hasher = Sha256::new();
        for (relative, entry) in &self.entries {
            let content = match entry {
                // git carries no empty folders to another machine, and the others show in their files' names.
                Entry::Folder => continue,
                Entry::File(stamp) => format!("file {} {}", stamp.is_executable, self.digest_file(relative)?),
                Entry::Link(target) => format!("link {}", target.display()),
            };
            let names: Vec<_> = relative.iter().map(|name| name.to_string_lossy()).collect();
            hasher.update(format!("{}\0{content}\0", names.join("/")));
        }
        Ok(format!("{:x}", hasher.finalize()))
    }

    fn digest_file(&self, relative: &Path) -> Result<String> {
        let path = self.root.join(relative);
        let mut hasher = Sha256::new();
        let read = File::open(&path).and_then(|mut file| io::copy(&mut file, &mut hasher));
        read.with_context(|| format!("cannot read {}", path.display()))?;
        Ok(format!("{:x}", hasher.finalize()))
    }

    /// Makes the folder `copy`, which must not exist. It fails if a file has changed since it was listed.
    pub fn copy_to(&self, copy: &Path) -> Result<()> {
        fs::create_dir(copy).with_context(|| format!("cannot create {}", copy.display()))?;
        for (relative, entry) in &self.entries {
            let from = self.root.join(relative);
            let to = copy.join(relative);
            let copied = match entry {
                Entry::Folder => fs::create_dir(&to),
                Entry::File(stamp) => copy_file(&from, &to, stamp),
                Entry::Link(target) => make_link(target, &to),
            };
            copied.with_context(|| format!("cannot copy {}", from.display()))?;
        }
        Ok(())
    }
}

/// Whether a relative link at `place` climbs above the folder where `place` starts.
fn leads_out(place: &Path, target: &Path) -> bool {
    let mut depth = place.components().count() - 1;
    for step in target.components() {
        match step {
            Component::Prefix(_) | Component::RootDir => return false,
            Component::ParentDir if depth == 0 => return true,
            Component::ParentDir => depth -= 1,
            Component::Normal(_) => depth += 1,
            Component::CurDir => {}
        }
    }
    false
}

/// The copy can be written, even if the tasks are kept read-only. It has the original's time, which `make` goes by.
fn copy_file(from: &Path, to: &Path, stamp: &Stamp) -> io::Result<()> {
    let mut original = File::open(from)?;
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, if stamp.is_executable { 0o755 } else { 0o644 });
    let mut copy = options.write(true).create_new(true).open(to)?;
    io::copy(&mut original, &mut copy)?;
    if Stamp::of(&original.metadata()?) != *stamp {
        return Err(io::Error::other("it has changed since the evaluation began"));
    }
    stamp.modified.map_or(Ok(()), |time| copy.set_modified(time))
}

#[cfg(unix)]
fn make_link(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

#[cfg(windows)]
fn make_link(target: &Path, link: &Path) -> io::Result<()> {
    std::os::windows::fs::symlink_file(target, link)
}

/// Removes whatever is at `path`, also from folders that forbid it. It follows no link.
pub fn remove(path: &Path) -> Result<()> {
    let removed = match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            unlock_all(path);
            fs::remove_dir_all(path)
        }),
        _ => fs::remove_file(path),
    };
    removed.with_context(|| format!("cannot remove {}", path.display()))
}

fn unlock_all(root: &Path) {
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        unlock(&folder);
        let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        folders.extend(inner.map(|entry| entry.path()));
    }
}

/// Gives the owner back all rights to a folder. If that fails, so does the next step, which says why.
#[cfg_attr(not(unix), expect(unused_variables))]
pub fn unlock(folder: &Path) {
    #[cfg(unix)]
    let _ = fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o755));
}
