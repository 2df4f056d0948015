//! One workspace's checkpoints on disk. All of it blocks, under a lock that other processes share.
//!
//! `latest` is the last manifest, which spares reading an unchanged file again. `open/` has one for each open
//! checkpoint, and `objects/` the copies that these need. What a comparison finds goes to the lasting [`Copies`].

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use dsh_lock::{private_file, private_folder};
use dsh_services::sessions::{check_id, new_id};
use dsh_snapshot::git::{ObjectId, Repository, Tracked, hex};
use dsh_snapshot::{Content, Stat, nanoseconds, nofollow, parallel};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::FileChange;
use super::manifest::{Entry, Kind, Manifest};
use super::walk::{Workspace, walk};
use crate::copies::{Copies, hash};
use crate::record::TOO_LARGE;

/// Limit: Unmodified files that a checkpoint copies although git has them. With more, none is copied, so deleting one
/// together with `.git` cannot be undone.
const MAX_NEEDLESS_COPIES: usize = 200;

/// Why a workspace has no checkpoints.
#[derive(Debug)]
pub struct TooLarge(pub String);

impl fmt::Display for TooLarge {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for TooLarge {}

/// What a scan is for.
#[derive(Clone, Copy)]
enum Purpose<'a> {
    Checkpoint,
    Comparison(&'a Manifest),
}

pub struct Store {
    folder: PathBuf,
}

/// The name of a workspace's store.
pub fn name_of(root: &Path) -> String {
    hash(root.as_os_str().as_encoded_bytes())[..32].to_owned()
}

fn is_older(path: &Path, age: Duration) -> bool {
    let modified = path.metadata().and_then(|metadata| metadata.modified());
    modified.is_ok_and(|time| time.elapsed().is_ok_and(|elapsed| elapsed > age))
}

fn paths_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn load(path: &Path) -> Option<Manifest> {
    postcard::from_bytes(&fs::read(path).ok()?).ok()
}

impl Store {
    /// The name comes from a log, which may be anybody's.
    pub fn new(stores: &Path, name: &str) -> Result<Self> {
        check_id(name)?;
        Ok(Self { folder: stores.join(name) })
    }

    /// Records the workspace, and gives the checkpoint's id. What has not been used for `max_age` is removed.
    pub fn checkpoint(&self, workspace: &Workspace, max_age: Duration) -> Result<String> {
        let _lock = self.lock()?;
        let stores = self.folder.parent().into_iter().flat_map(paths_in);
        for store in stores.filter(|store| *store != self.folder && is_older(&store.join("open"), max_age)) {
            // Another dsh may have been first.
            let _ = fs::remove_dir_all(store);
        }
        for abandoned in paths_in(&self.folder.join("open")).filter(|path| is_older(path, max_age)) {
            fs::remove_file(abandoned)?;
        }

        self.scan(workspace, Purpose::Checkpoint)?;
        let id = new_id();
        let latest = self.folder.join("latest");
        let open = self.open_manifest(&id)?;
        fs::hard_link(&latest, &open).or_else(|_| fs::copy(&latest, &open).map(drop))?;
        private_file(&open)?.set_modified(SystemTime::now())?;
        Ok(id)
    }

    /// How the workspace differs from a checkpoint. The `edited` files are listed even if they do not.
    pub fn compare(
        &self,
        id: &str,
        workspace: &Workspace,
        edited: &BTreeSet<String>,
        copies: &Copies,
    ) -> Result<Vec<FileChange>> {
        let _lock = self.lock()?;
        let then = load(&self.open_manifest(id)?).context("the checkpoint is no longer kept")?;
        let now = self.scan(workspace, Purpose::Comparison(&then))?;
        let mut pairs: Vec<_> = then.beside(&now).filter(|(_, old, new)| !is_same(*old, *new)).collect();
        let listed: HashSet<_> = pairs.iter().map(|(path, ..)| *path).collect();
        let unlisted = edited.iter().filter(|path| !listed.contains(path.as_str()));
        pairs.extend(unlisted.map(|path| (path.as_str(), then.get(path), now.get(path))));
        pairs.retain(|(path, ..)| !then.skips(path) && !now.skips(path));

        let entries = pairs.iter().flat_map(|(_, old, new)| [*old, *new]).flatten();
        let from_git = copy_from_git(entries, workspace, copies)?;
        let mut changes = Vec::new();
        for (path, old, new) in pairs {
            let before = content_of(old, &from_git);
            let after = content_of(new, &from_git);
            if before == after && !matches!(before, Content::Unknown { .. }) && !edited.contains(path) {
                continue;
            }
            for sha256 in [&before, &after].into_iter().filter_map(Content::copy) {
                let object = self.folder.join("objects").join(sha256);
                if object.exists() {
                    copies.keep(sha256, &fs::read(object)?)?;
                }
            }
            let changed_at = new.and_then(|new| new.stat.changed_at());
            changes.push(FileChange { path: path.to_owned(), before, after, changed_at });
        }
        Ok(changes)
    }

    /// Forgets a checkpoint whose comparison is in the log.
    pub fn release(&self, id: &str, has_changes: bool) -> Result<()> {
        let _lock = self.lock()?;
        fs::remove_file(self.open_manifest(id)?)?;
        if has_changes { self.remove_unneeded() } else { Ok(()) }
    }

    /// Removes the whole store, unless a checkpoint has been opened or closed in it after `time`.
    pub fn remove_unless_used_since(&self, time: SystemTime) -> io::Result<()> {
        if self.folder.join("open").metadata()?.modified()? > time {
            return Ok(());
        }
        fs::remove_dir_all(&self.folder)
    }

    fn lock(&self) -> Result<File> {
        private_folder(&self.folder.join("open"))?;
        private_folder(&self.folder.join("objects"))?;
        let lock = private_file(&self.folder.join("lock"))?;
        lock.lock()?;
        Ok(lock)
    }

    fn open_manifest(&self, id: &str) -> Result<PathBuf> {
        check_id(id)?;
        Ok(self.folder.join("open").join(id))
    }

    /// Lists the workspace, sees to it that each file's content can be had again, and saves that as `latest`.
    fn scan(&self, workspace: &Workspace, purpose: Purpose) -> Result<Manifest> {
        let began = nanoseconds(SystemTime::now());
        let repository = Repository::around(&workspace.root, workspace.home.as_deref());
        let index = repository.as_ref().map(|found| found.tracked(&workspace.root)).unwrap_or_default();
        let tracked: Vec<_> = match purpose {
            Purpose::Checkpoint => index.iter().map(|file| file.path.as_str()).collect(),
            // A file that has come to be ignored is not gone.
            Purpose::Comparison(then) => then
                .0
                .iter()
                .filter(|entry| entry.kind != Kind::Skipped)
                .map(|entry| entry.path.as_str())
                .collect(),
        };
        let mut manifest = walk(workspace, repository.as_ref(), &tracked)?;
        let latest = load(&self.folder.join("latest"));
        if let Some(latest) = &latest {
            reuse(&mut manifest, latest, &index, purpose);
        }
        if let (Some(repository), Purpose::Checkpoint) = (&repository, purpose) {
            refer_to_git(&mut manifest, repository, &index, &workspace.root);
        }
        self.copy_unread(&mut manifest, workspace, purpose, began)?;

        if latest.as_ref() != Some(&manifest) {
            let mut file = NamedTempFile::new_in(self.folder.join("objects"))?;
            file.write_all(&postcard::to_allocvec(&manifest).map_err(|error| anyhow::anyhow!("{error}"))?)?;
            file.persist(self.folder.join("latest"))?;
            let needed: HashSet<_> = manifest.copies().collect();
            if latest.is_some_and(|latest| latest.copies().any(|copy| !needed.contains(&copy))) {
                self.remove_unneeded()?;
            }
        }
        Ok(manifest)
    }

    fn copy_unread(
        &self,
        manifest: &mut Manifest,
        workspace: &Workspace,
        purpose: Purpose,
        began: i64,
    ) -> Result<()> {
        let copied = manifest.0.iter().filter(|entry| matches!(entry.kind, Kind::Copied(_)));
        let mut bytes: u64 = copied.map(|entry| entry.stat.size).sum();
        let mut unread: Vec<_> =
            manifest.0.iter().enumerate().filter(|(_, entry)| entry.kind == Kind::Unread).collect();
        // If a turn has outgrown the limit, its smaller files can still be undone.
        unread.sort_by_key(|(_, entry)| entry.stat.size);
        unread.retain(|(_, entry)| {
            bytes += entry.stat.size;
            bytes <= workspace.max_bytes
        });
        let most = workspace.max_bytes;
        ensure!(
            bytes <= most || matches!(purpose, Purpose::Comparison(_)),
            TooLarge(format!(
                "the workspace has more than {most} bytes to copy (`rewind.max_workspace_bytes`)"
            ))
        );
        for (position, copy) in
            parallel::map(&unread, |(position, entry)| (*position, self.copy(workspace, entry)))
        {
            let Some(hash) = copy.context("no copy could be kept")? else { continue };
            let entry = &mut manifest.0[position];
            entry.kind = Kind::Copied(hash);
            entry.is_racy = entry.stat.is_racy(began);
        }
        Ok(())
    }

    /// None if the file cannot be read.
    fn copy(&self, workspace: &Workspace, entry: &Entry) -> io::Result<Option<[u8; 32]>> {
        let mut content = Vec::with_capacity(entry.stat.size as usize);
        let file = nofollow::open(&workspace.root.join(&entry.path));
        let read = file.and_then(|file| file.take(workspace.max_file_bytes + 1).read_to_end(&mut content));
        if !read.is_ok_and(|bytes| bytes as u64 <= workspace.max_file_bytes) {
            return Ok(None);
        }
        let hash: [u8; 32] = Sha256::digest(&content).into();
        let object = self.folder.join("objects").join(hex(&hash));
        // One that a kill has cut short is in no manifest, and has another length.
        if !object.metadata().is_ok_and(|object| object.len() == content.len() as u64) {
            private_file(&object)?.write_all(&content)?;
        }
        Ok(Some(hash))
    }

    fn remove_unneeded(&self) -> Result<()> {
        let manifests = paths_in(&self.folder.join("open")).chain([self.folder.join("latest")]);
        let mut needed = HashSet::new();
        for manifest in manifests.filter_map(|path| load(&path)) {
            needed.extend(manifest.copies().map(|copy| hex(&copy)));
        }
        for object in fs::read_dir(self.folder.join("objects"))?.flatten() {
            if !object.file_name().to_str().is_some_and(|name| needed.contains(name)) {
                fs::remove_file(object.path())?;
            }
        }
        Ok(())
    }
}

/// Takes over what `latest` knows of the files that have not changed since.
fn reuse(manifest: &mut Manifest, latest: &Manifest, index: &[Tracked], purpose: Purpose) {
    let mut known = latest.0.iter().peekable();
    let mut index = index.iter().peekable();
    for entry in manifest.0.iter_mut().filter(|entry| entry.kind == Kind::Unread) {
        while known.next_if(|known| known.path < entry.path).is_some() {}
        while index.next_if(|tracked| tracked.path < entry.path).is_some() {}
        let is_current =
            |known: &&Entry| known.path == entry.path && known.stat == entry.stat && !known.is_racy;
        let Some(known) = known.next_if(is_current) else { continue };
        let is_kept = match known.kind {
            Kind::Copied(_) => true,
            // git may prune an object that has left its index. A comparison only asks whether the file is the same.
            Kind::InGit(id) => {
                matches!(purpose, Purpose::Comparison(_))
                    || index.peek().is_some_and(|tracked| tracked.id == id)
            }
            _ => false,
        };
        if is_kept {
            entry.kind = known.kind.clone();
        }
    }
}

/// Marks the unread files whose content the repository has.
fn refer_to_git(manifest: &mut Manifest, repository: &Repository, index: &[Tracked], root: &Path) {
    let clean = |entry: &Entry| {
        let tracked = &index[index.binary_search_by(|tracked| tracked.path.cmp(&entry.path)).ok()?];
        if tracked.describes(&entry.stat) { Some(tracked) } else { None }
    };
    let unread = manifest.0.iter().filter(|entry| entry.kind == Kind::Unread);
    let files: Vec<_> = unread.filter_map(|entry| Some((clean(entry)?, entry.stat.size))).collect();
    if files.len() <= MAX_NEEDLESS_COPIES {
        return;
    }
    let Some(verbatim) = repository.verbatim(root, &files) else { return };
    for entry in manifest.0.iter_mut().filter(|entry| verbatim.contains(entry.path.as_str())) {
        if let Some(tracked) = clean(entry) {
            entry.kind = Kind::InGit(tracked.id);
        }
    }
}

/// Whether that can be told without reading a file.
fn is_same(old: Option<&Entry>, new: Option<&Entry>) -> bool {
    let Some((old, new)) = old.zip(new) else { return false };
    match old.kind {
        Kind::Unread | Kind::Large | Kind::Misnamed => old.stat == new.stat,
        _ => old.kind == new.kind && old.stat.mode == new.stat.mode,
    }
}

/// Copies the contents that only the repository has, and gives the name of each copy.
fn copy_from_git<'a>(
    entries: impl Iterator<Item = &'a Entry>,
    workspace: &Workspace,
    copies: &Copies,
) -> Result<HashMap<ObjectId, String>> {
    let ids: Vec<_> =
        entries.filter_map(|entry| if let Kind::InGit(id) = entry.kind { Some(id) } else { None }).collect();
    let mut names = HashMap::new();
    if !ids.is_empty()
        && let Some(repository) = Repository::around(&workspace.root, workspace.home.as_deref())
    {
        repository.read_objects(&ids, |id, content| {
            copies.keep(names.entry(id).or_insert(hash(content)), content)
        })?;
    }
    Ok(names)
}

fn content_of(entry: Option<&Entry>, from_git: &HashMap<ObjectId, String>) -> Content {
    let Some(Entry { kind, stat: Stat { mode, .. }, .. }) = entry else { return Content::Absent };
    let unknown = |why: &str| Content::Unknown { why: why.to_owned() };
    match kind {
        Kind::Folder => Content::Folder { mode: *mode },
        Kind::Link(target) => Content::Link { target: target.into() },
        Kind::Copied(hash) => Content::Present { sha256: hex(hash), mode: *mode },
        Kind::InGit(id) => match from_git.get(id) {
            Some(sha256) => Content::Present { sha256: sha256.clone(), mode: *mode },
            None => unknown("only the repository had its content, and has it no longer"),
        },
        Kind::Large => unknown(TOO_LARGE),
        Kind::Misnamed => unknown("its name is not UTF-8"),
        Kind::Unread | Kind::Skipped => unknown("no copy was kept"),
    }
}
