//! What tools may not read.

mod patterns;
mod secrets;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, bail};
use dsh_permission::Enclosed;
use dsh_sdk::{Environment, Fault};
use dsh_services::files::DENIED;
use parking_lot::Mutex;

use self::patterns::{Matches, Pattern};
use self::secrets::KnownPaths;
#[cfg(target_os = "linux")]
pub use self::secrets::is_root;
use crate::disk::{self, entries, names_of};
use crate::fence::Fence;
use crate::files::regular;
use crate::git::Repository;
use crate::observations;
use crate::resolve::{lies_in_any, real};
use crate::tree::MAX_FOLDERS;

/// The globs' matches are kept up to date for so many workspaces.
const MAX_WORKSPACES: usize = 16;
const REFUSAL: &str =
    "the sandbox hides it, as it may hold secrets. The user can allow it with `sandbox.readable`";

/// Real paths that exist, each hidden or an exception. The nearest one above a path decides.
#[derive(Clone, Debug, Default)]
pub struct Hidden {
    marks: BTreeMap<PathBuf, bool>,
    /// Harmless links within hidden folders, and their targets, for a back end that hides names too.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    pub links: Vec<(PathBuf, PathBuf)>,
}

impl Hidden {
    /// Drops each mark that changes nothing. Where a path has both, the exception counts.
    pub fn new(hidden: Vec<PathBuf>, exceptions: Vec<PathBuf>) -> Self {
        let mut marks: BTreeMap<_, _> = hidden.into_iter().map(|path| (path, true)).collect();
        marks.extend(exceptions.into_iter().map(|path| (path, false)));
        let mut needed = Self::default();
        for (path, is_hidden) in marks {
            if needed.covers(&path) != is_hidden {
                needed.marks.insert(path, is_hidden);
            }
        }
        needed
    }

    pub fn covers(&self, real: &Path) -> bool {
        real.ancestors().find_map(|path| self.marks.get(path)) == Some(&true)
    }

    /// Each path and whether it is hidden, folders before what is in them.
    pub fn marks(&self) -> impl Iterator<Item = (&PathBuf, bool)> {
        self.marks.iter().map(|(path, is_hidden)| (path, *is_hidden))
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.marks().filter(|(_, is_hidden)| *is_hidden).map(|(path, _)| path)
    }

    /// Whether a folder is hidden with no exception in it.
    pub fn covers_all_in(&self, real: &Path) -> bool {
        self.covers(real) && !self.marks().any(|(path, is_hidden)| !is_hidden && path.starts_with(real))
    }

    /// Fails as denied if dsh must not read `real` for a tool.
    pub fn check(&self, real: &Path) -> Result<(), Fault> {
        // dsh can read its own memory and variables there, which no command can.
        let process = real.strip_prefix("/proc").ok().and_then(|rest| rest.iter().next()?.to_str());
        let is_process = process.is_some_and(|name| name.parse::<u32>().is_ok());
        if !self.marks.is_empty() && (is_process || self.covers(real)) {
            return Err(Fault::new(DENIED, REFUSAL));
        }
        Ok(())
    }

    /// Opens a regular file for a tool. The open file is checked, so no link can be swapped in after that.
    pub fn open(&self, path: &Path) -> Result<File> {
        // Asking for an open file's path would make a search half as slow again.
        if let Some(file) = regular::open_if_real(path) {
            self.check(path)?;
            return Ok(file);
        }
        match regular::open(path) {
            Ok(file) => {
                self.check(&path_of(&file, path)?)?;
                Ok(file)
            }
            Err(error) => {
                self.check(&real(path))?;
                Err(error)
            }
        }
    }
}

/// The real path of an open file.
#[cfg_attr(target_os = "macos", expect(unused_variables))]
fn path_of(file: &File, opened_as: &Path) -> std::io::Result<PathBuf> {
    #[cfg(target_os = "linux")]
    return fs::read_link(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file)))
        .or_else(|_| fs::canonicalize(opened_as));
    #[cfg(target_os = "macos")]
    return Ok(<std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(
        rustix::fs::getpath(file)?.into_bytes(),
    )
    .into());
    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    {
        let _ = file;
        fs::canonicalize(opened_as)
    }
}

/// Works out what is hidden, from the usual places and the settings.
pub struct Finder {
    /// Listed at the first use, which a run without tools never comes to.
    known: LazyLock<KnownPaths, Box<dyn FnOnce() -> KnownPaths + Send>>,
    /// dsh's config folder.
    config: PathBuf,
    /// The skills and workflows in dsh's own folders.
    users_own: [PathBuf; 3],
    /// The workspace of dsh itself, which a session need not have.
    own_workspace: PathBuf,
    hidden: Vec<Pattern>,
    readable: Vec<Pattern>,
    /// The matches of those two.
    workspaces: Mutex<HashMap<PathBuf, [Matches; 2]>>,
    /// Set once a hidden file has turned out to have several names.
    has_hard_links: AtomicBool,
}

impl Finder {
    pub fn new(
        environment: &Environment,
        home: Option<&Path>,
        hidden: &[String],
        readable: &[String],
    ) -> Result<Self> {
        let parse = |texts: &[String]| {
            texts.iter().map(|text| Pattern::parse(text, home)).collect::<Result<Vec<_>>>()
        };
        let folders = &environment.folders;
        let own_home = home.map(Path::to_owned);
        let variables = environment.variables.clone();
        Ok(Self {
            known: LazyLock::new(Box::new(move || KnownPaths::new(own_home.as_deref(), &variables))),
            config: folders.config.clone(),
            users_own: [
                folders.config.join("skills"),
                folders.config.join("workflows"),
                folders.data.join("plugins/skills"),
            ],
            own_workspace: environment.cwd.clone(),
            hidden: parse(hidden).context("in `hidden`")?,
            readable: parse(readable).context("in `readable`")?,
            workspaces: Mutex::default(),
            has_hard_links: AtomicBool::new(false),
        })
    }

    /// Whether [`find`](Self::find) may walk a whole tree, and so needs a thread of its own.
    pub fn may_be_slow(&self) -> bool {
        self.has_patterns() || self.has_hard_links.load(Ordering::Relaxed)
    }

    fn has_patterns(&self) -> bool {
        !self.hidden.is_empty() || !self.readable.is_empty()
    }

    /// What is hidden within `fence`. The `needed` paths are exceptions.
    pub fn find(&self, fence: &Fence, needed: &[PathBuf]) -> Result<Hidden> {
        let (mut hidden, mut readable) = self.configured(fence)?;
        // The user's folder that the session works in, or on a copy of.
        let mut workspace = Some(&fence.workspace);
        if let Some(enclosure) = &fence.enclosure {
            // No setting opens what an enclosure hides, nor the enclosures beside it.
            let withheld = existing(&enclosure.hidden);
            let is_inside = |path: &Path| path.starts_with(&enclosure.folder);
            let is_withheld = |path: &Path| {
                withheld.iter().any(|top| path.starts_with(top) && (is_inside(top) || !is_inside(path)))
            };
            readable.retain(|path| !is_withheld(path) && !fence.is_own(path));
            workspace =
                enclosure.origin.as_ref().filter(|origin| disk::is_dir(origin) && !is_withheld(origin));
            hidden.extend(withheld);
        }
        let secrets = existing(&self.known.secret);
        let (secret_files, public_keys) = self.known.files_in(&secrets);
        hidden.extend(existing(secret_files.iter().chain(&fence.own)));
        hidden.extend(secrets);
        hidden.extend(self.other_names(&hidden, &fence.workspace));

        // A link in one of these places opens nothing: confined code may have made it.
        let harmless = self.known.harmless.iter().chain(&public_keys).chain(&self.users_own);
        let (links, mut exceptions): (Vec<_>, Vec<_>) =
            harmless.filter_map(|path| in_real_folder(path)).partition(|path| disk::is_symlink(path));
        exceptions.extend(existing(needed));
        exceptions.extend(readable);
        // Other agents keep worktrees in their own folders.
        let enclosure = fence.enclosure_folders().filter(|folder| disk::is_dir(folder));
        let folders = fence.writable.iter().chain(workspace).chain(enclosure);
        exceptions
            .extend(folders.filter(|folder| !hidden.contains(folder) && !fence.is_own(folder)).cloned());
        let links = links.into_iter().map(|link| (link.clone(), real(&link))).collect();
        Ok(Hidden { links, ..Hidden::new(hidden, exceptions) })
    }

    /// The real paths that `hidden` and `readable` name. What they hide from dsh's own workspace is hidden in
    /// every session, or a session in a subfolder would be a way around them.
    fn configured(&self, fence: &Fence) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
        if !self.has_patterns() {
            return Ok((Vec::new(), Vec::new()));
        }
        // The trees of the globs keep track of changes by themselves.
        observations::skip();
        let mut others = BTreeSet::from([real(&self.own_workspace)]);
        if let Some(enclosure) = &fence.enclosure {
            others.extend(enclosure.origin.iter().chain(&enclosure.outer_workspaces).cloned());
        }
        others.remove(&fence.workspace);

        let (mut paths, mut exceptions) = self.matches_from(&fence.workspace, fence)?;
        for workspace in others {
            let (mut other_paths, mut other_exceptions) = self.matches_from(&workspace, fence)?;
            if let Some(enclosure) = &fence.enclosure {
                other_paths.extend(copies(&other_paths, enclosure));
                other_exceptions.extend(copies(&other_exceptions, enclosure));
            }
            let so_far = Hidden::new(paths.clone(), exceptions.clone());
            let from_other = Hidden::new(other_paths.clone(), other_exceptions.clone());
            // An exception from one folder opens nothing that is hidden from the other.
            exceptions.retain(|path| !from_other.covers(path));
            let still_applies = |path: &PathBuf| lies_in_any(path, &other_paths) && !so_far.covers(path);
            exceptions.extend(other_exceptions.into_iter().filter(still_applies));
            paths.extend(other_paths);
        }
        Ok((paths, exceptions))
    }

    /// Stops keeping track of the matches in a workspace.
    pub fn release(&self, workspace: &Path) {
        self.workspaces.lock().remove(workspace);
    }

    /// The hidden paths and the exceptions, if relative patterns start at `workspace`.
    fn matches_from(&self, workspace: &Path, fence: &Fence) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
        let repository = Repository::around(workspace, fence.home.as_deref());
        let top = match &fence.enclosure {
            Some(enclosure) if workspace == enclosure.workspace => &enclosure.folder,
            _ => repository.as_ref().map_or(workspace, |repository| &repository.top),
        };
        let mut workspaces = self.workspaces.lock();
        if workspaces.len() == MAX_WORKSPACES && !workspaces.contains_key(workspace) {
            workspaces.clear();
        }
        let [hidden, readable] = workspaces.entry(workspace.to_owned()).or_insert_with(|| {
            [&self.hidden, &self.readable].map(|patterns| Matches::new(patterns, workspace, top))
        });

        let mut exceptions = readable.found();
        exceptions.extend_from_slice(readable.plain());
        // Confined code could put a link to any secret where a pattern for the workspace matches.
        let resolve = |path: PathBuf| {
            let found = fs::canonicalize(&path).ok()?;
            if found == path || !path.starts_with(top) { Some(found) } else { None }
        };
        let exceptions: Vec<_> = exceptions.into_iter().filter_map(resolve).collect();

        let mut paths = existing(&hidden.found());
        // An editor may start dsh in a huge folder in which no session works, and that must not stop the others.
        if let Some(folder) = hidden.too_large().filter(|_| workspace == fence.workspace) {
            bail!(
                "a glob in `sandbox.hidden` cannot be applied: {} has more than {MAX_FOLDERS} folders. \
                 Start the pattern with the folder that it is meant for",
                folder.display()
            );
        }
        paths.retain(|path| !lies_in_any(path, &exceptions));
        paths.extend(existing(hidden.plain()));
        Ok((paths, exceptions))
    }

    /// The hard links in the workspace to hidden files, and to those at the top of dsh's config folder.
    fn other_names(&self, hidden: &[PathBuf], workspace: &Path) -> Vec<PathBuf> {
        let paths = hidden.iter().cloned().chain(entries(&self.config).map(|entry| entry.path()));
        let files = paths.filter_map(|path| disk::stat(&path)).filter(|entry| entry.kind.is_file());
        let linked: Vec<_> = files.map(|file| file.inode).filter(|inode| inode.links > 1).collect();
        self.has_hard_links.fetch_or(!linked.is_empty(), Ordering::Relaxed);
        names_of(&linked, &[workspace.to_owned()]).into_iter().map(|(_, name)| name).collect()
    }
}

/// The real paths of those that exist. Most do not, and one call tells that.
fn existing<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<PathBuf> {
    paths.into_iter().filter(|path| disk::exists(path)).filter_map(|path| disk::canonicalize(path)).collect()
}

/// What stands for these paths of the user's in an enclosure's folder, if it is there and has no link in it.
fn copies(originals: &[PathBuf], enclosure: &Enclosed) -> Vec<PathBuf> {
    let copies = originals.iter().filter_map(|path| enclosure.copy_of(path));
    copies.filter(|copy| disk::canonicalize(copy).as_ref() == Some(copy)).collect()
}

/// The path with its folder made real, if something is there.
fn in_real_folder(path: &Path) -> Option<PathBuf> {
    disk::lstat(path)?;
    Some(disk::canonicalize(path.parent()?)?.join(path.file_name()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_mark_decides() {
        let paths = |all: &[&str]| all.iter().map(PathBuf::from).collect();
        let hidden =
            Hidden::new(paths(&["/a/b", "/a/b/c", "/a/b/d/e", "/f"]), paths(&["/a", "/a/b/d", "/f"]));
        let covered = ["/a/x", "/a/bb", "/a/b/x", "/a/b/d/x", "/a/b/d/e/x", "/f"]
            .map(|path| hidden.covers(Path::new(path)));
        assert_eq!(covered, [false, false, true, false, true, false]);
        assert_eq!(hidden.marks().count(), 3);
    }
}
