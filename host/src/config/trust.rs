//! Workspace trust.
//!
//! A workspace's config can load native code, and whatever runs in the workspace can write to it. So
//! only a snapshot counts, which the user takes with `dsh trust`. In a subfolder of a repository, the
//! snapshot of the repository's root counts too.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use dsh_abi::wire::Folders;
use serde::{Deserialize, Serialize};

use super::node::Source;
use super::stack::{Stack, library_of};
use super::texts::Texts;
use super::{Located, Options, Profile, trusted_folder};
use crate::files::{
    create_private_dir, digest, digest_file, lies_in, read_json, resolve_path, write_json, write_whole,
};
use crate::library::{Catalog, MANIFEST_FILE};
use crate::watch::Watch;

pub(super) const CONFIG: &str = ".dsh/config.toml";
pub(super) const DOTENV: &str = ".env";
const FORMAT: u32 = 1;
/// Limit: A file that `dsh trust` copies. Past it, dsh names the file and exits with 2.
///
/// The largest file of a snapshot, which may be a debug build of a library.
const MAX_FILE_BYTES: u64 = 512 << 20;
const INDEX: &str = "index.json";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    format: u32,
    pub(super) workspace: PathBuf,
    /// The files that are trusted for their names, whether or not they were there.
    #[serde(default)]
    roots: Vec<PathBuf>,
    /// Each file or program's folder, and the hash of its content.
    pub(super) files: BTreeMap<PathBuf, String>,
    #[serde(skip)]
    folder: PathBuf,
    /// The command that takes it again.
    #[serde(skip)]
    command: String,
    #[serde(skip)]
    stage: Stage,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Stage {
    /// A draft that the user has yet to read. It reads the original files.
    Unapproved,
    /// A draft whose code the user has agreed to.
    Approved,
    /// It reads its own copies.
    #[default]
    Kept,
}

/// The snapshots that count in a workspace: its own, and then that of its repository's root.
#[derive(Clone, Default)]
pub(super) struct Snapshots(Vec<Arc<Snapshot>>);

impl Snapshots {
    pub fn load(folders: &Folders, workspace: &Path, root: Option<&Path>, watch: &Watch) -> Result<Self> {
        let mut snapshots = Vec::new();
        for folder in [workspace].into_iter().chain(root) {
            let snapshot = Snapshot::load(folders, folder, trust_command(folder, workspace), watch)?;
            snapshots.extend(snapshot.map(Arc::new));
        }
        Ok(Self(snapshots))
    }

    /// The same with a draft in the place of the workspace's own.
    pub fn with_draft(folders: &Folders, draft: &Arc<Snapshot>, root: Option<&Path>) -> Result<Self> {
        let mut snapshots = vec![Arc::clone(draft)];
        if let Some(root) = root {
            let command = trust_command(root, &draft.workspace);
            snapshots.extend(Snapshot::load(folders, root, command, &Watch::default())?.map(Arc::new));
        }
        Ok(Self(snapshots))
    }

    /// Each trusted file with the hash of its content.
    pub fn hashes(&self) -> BTreeSet<(&PathBuf, &String)> {
        self.0.iter().flat_map(|snapshot| &snapshot.files).collect()
    }

    /// None unless `folder` is trusted.
    pub fn of(&self, folder: &Path) -> Option<&Arc<Snapshot>> {
        self.0.iter().find(|snapshot| snapshot.workspace == folder)
    }

    /// The files whose change calls for a warning.
    pub fn originals(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.iter().flat_map(|snapshot| snapshot.originals())
    }

    /// The nearest trusted copy of `file`. A relative path starts at each snapshot's own folder.
    pub fn copy(&self, file: &Path) -> Option<PathBuf> {
        self.0.iter().find_map(|snapshot| {
            let (path, hash) = snapshot.files.get_key_value(&snapshot.workspace.join(file))?;
            Some(snapshot.copy_of(path, hash))
        })
    }
}

/// The root of the repository that `workspace` is a subfolder of. The nearest `.git` decides, so a nested
/// repository, a submodule and a worktree each have a root of their own.
///
/// A repository of the whole home folder, such as one of dotfiles, is not that of each project in it.
/// Plugins have the same rule in `dsh_project`.
pub(super) fn enclosing_root(workspace: &Path, home: Option<&Path>) -> Option<PathBuf> {
    let root = workspace.ancestors().find(|folder| folder.join(".git").exists())?;
    if root == workspace || root.parent().is_none() {
        return None;
    }
    let home = home.and_then(|home| dunce::canonicalize(home).ok());
    let contains_home = home.is_some_and(|home| home.starts_with(root));
    if contains_home { None } else { Some(root.to_owned()) }
}

/// What a user in `workspace` types to trust `folder`, which is that or above it.
pub(super) fn trust_command(folder: &Path, workspace: &Path) -> String {
    match workspace.components().count() - folder.components().count() {
        0 => "dsh trust".to_owned(),
        depth => format!("dsh trust --cwd {}", vec![".."; depth].join("/")),
    }
}

impl Snapshot {
    /// None unless the workspace is trusted.
    fn load(folders: &Folders, workspace: &Path, command: String, watch: &Watch) -> Result<Option<Self>> {
        let folder = folder_of(folders, workspace);
        let index = folder.join(INDEX);
        watch.note(&index);
        if !index.exists() {
            return Ok(None);
        }
        let snapshot: Self = read_json(&index)
            .with_context(|| format!("cannot read {}; run `{command}` again", index.display()))?;
        anyhow::ensure!(
            snapshot.format <= FORMAT,
            "{} is from a later dsh; run `{command}` again",
            index.display()
        );
        Ok(Some(Self { folder, command, ..snapshot }))
    }

    /// The files that it has a copy of.
    pub(super) fn originals(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.keys()
    }

    pub(super) fn has(&self, path: &Path) -> bool {
        self.files.contains_key(path)
    }

    /// The trusted copy of a file of the workspace. Any other file stands for itself.
    pub(super) fn locate(&self, path: &Path) -> Result<PathBuf> {
        match self.files.get(path) {
            Some(hash) => Ok(self.copy_of(path, hash)),
            None if lies_in(path, &self.workspace) => {
                anyhow::bail!(
                    "{} was not there when this workspace was trusted; run `{}` again",
                    path.display(),
                    self.command
                )
            }
            None => Ok(path.to_owned()),
        }
    }

    /// The files that are not as they were trusted, new ones included.
    pub(super) fn changed(&self) -> Vec<String> {
        let new = self.roots.iter().filter(|path| path.is_file() && !self.has(path)).cloned();
        let differs = |(path, hash): &(&PathBuf, &String)| {
            if path.is_dir() {
                return trusted_folder::digest_sources(path).ok().as_ref() != Some(hash);
            }
            !path.is_file() || digest_file(path).ok().as_ref() != Some(hash)
        };
        let edited = self.files.iter().filter(differs).map(|(path, _)| path.clone());
        edited.chain(new).map(|path| shown(&path, &self.workspace)).collect()
    }

    /// Notes those of `paths` that are files or programs of the workspace, as they are now.
    fn add(&mut self, paths: Vec<PathBuf>) -> Result<()> {
        for path in paths.into_iter().filter(|path| lies_in(path, &self.workspace)) {
            let hash = if path.join(MANIFEST_FILE).is_file() {
                trusted_folder::digest_sources(&path)?
            } else if path.is_file() {
                ensure!(
                    path.metadata()?.len() <= MAX_FILE_BYTES,
                    "cannot keep a copy of {}: it is larger than {} MiB",
                    path.display(),
                    MAX_FILE_BYTES >> 20
                );
                digest_file(&path).with_context(|| format!("cannot read {}", path.display()))?
            } else {
                continue;
            };
            self.files.insert(path, hash);
        }
        Ok(())
    }

    /// Copies a draft's files, and puts it in force in the place of any earlier snapshot.
    pub(super) fn keep(mut self) -> Result<Self> {
        self.stage = Stage::Kept;
        create_private_dir(&self.folder)?;
        for (path, hash) in &self.files {
            let copy = self.copy_of(path, hash);
            let has_changed = || format!("{} changed while it was being trusted", path.display());
            if path.is_dir() {
                ensure!(trusted_folder::digest_sources(path)? == *hash, has_changed());
                trusted_folder::copy(path, &copy, &self.workspace)
                    .with_context(|| format!("cannot keep a copy of {}", path.display()))?;
                ensure!(trusted_folder::digest_sources(path)? == *hash, has_changed());
                continue;
            }
            let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
            ensure!(digest(&bytes) == *hash, has_changed());
            create_private_dir(&self.folder.join(hash))?;
            write_whole(&copy, &bytes)?;
        }
        write_json(&self.folder.join(INDEX), &self)?;
        for entry in fs::read_dir(&self.folder)?.flatten().filter(|entry| entry.path().is_dir()) {
            if !self.files.values().any(|hash| entry.file_name() == hash.as_str()) {
                fs::remove_dir_all(entry.path())?;
            }
        }
        Ok(self)
    }

    fn copy_of(&self, path: &Path, hash: &str) -> PathBuf {
        match self.stage {
            Stage::Kept => self.folder.join(hash).join(path.file_name().unwrap_or_default()),
            Stage::Approved | Stage::Unapproved => path.to_owned(),
        }
    }

    /// Whether the libraries and programs that its config names must not run, not even to be described.
    pub(super) fn is_unapproved(&self) -> bool {
        self.stage == Stage::Unapproved
    }

    /// The workspace's snapshot that is in force, if it has one that can be read.
    pub(super) fn in_force(options: &Options) -> Result<Option<Self>> {
        let loaded = Self::load(&options.folders()?, &options.workspace()?, String::new(), &Watch::default());
        Ok(loaded.unwrap_or_default())
    }

    /// The workspace's config as it is now, with nothing copied yet. `approves` gets the config with its includes
    /// and its code, and says whether that code may be loaded to learn which other files it needs.
    pub(super) fn draft(options: &Options, approves: impl Fn(&Self) -> bool) -> Result<Self> {
        let folders = options.folders()?;
        let workspace = options.workspace()?;
        let roots = Vec::from([CONFIG, DOTENV].map(|name| workspace.join(name)));
        let mut paths = roots.clone();
        if paths[0].is_file() {
            paths.extend(named_in_config(&paths[0], options, &folders)?);
        }
        let mut draft = Self {
            format: FORMAT,
            folder: folder_of(&folders, &workspace),
            command: trust_command(&workspace, &workspace),
            workspace,
            roots,
            files: BTreeMap::new(),
            stage: Stage::Unapproved,
        };
        draft.add(paths)?;
        if approves(&draft) {
            draft.stage = Stage::Approved;
        }
        // Only the plugins' manifests tell which other files matter.
        let options = Options { safe: false, ..options.clone() };
        if let Ok(mut profile) = Profile::load_with_draft(options, Arc::new(draft.clone())) {
            let rows = profile.locate().unwrap_or_default();
            let named = rows.iter().filter_map(Located::manifest).flat_map(|manifest| &manifest.trusts);
            let named: BTreeSet<_> = named.map(|name| draft.workspace.join(name)).collect();
            draft.roots.extend(named.iter().cloned());
            draft.add(named.into_iter().chain(profile.input_files()).collect())?;
        }
        Ok(draft)
    }
}

/// The includes, libraries and programs that a workspace's config names.
fn named_in_config(config: &Path, options: &Options, folders: &Folders) -> Result<Vec<PathBuf>> {
    let texts = Texts::default();
    let profiles =
        [folders.config.join("profiles"), Catalog::new(folders, options, Watch::default())?.profiles];
    let mut stack = Stack::new(&profiles, options.home(), &texts);
    stack.push_file(Source { shown: CONFIG.to_owned(), path: config.to_owned(), snapshot: None })?;
    let plugins = stack.layers.iter().flat_map(|layer| layer.rows()).filter_map(|(_, row)| row.get("use"));
    let code = plugins.filter_map(|plugin| {
        let (library, _) = library_of(plugin.as_str()?)?;
        Some(resolve_path(library, plugin.origin.folder()?, options.home()))
    });
    Ok(code.chain(stack.files.clone()).collect())
}

/// Takes a snapshot of the workspace's config, and gives the names of the files in it.
pub(crate) fn trust(options: &Options) -> Result<Vec<String>> {
    let snapshot = Snapshot::draft(options, |_| true)?.keep()?;
    Ok(snapshot.files.keys().map(|path| shown(path, &snapshot.workspace)).collect())
}

/// Removes the snapshot. Gives whether there was one.
pub(crate) fn revoke(options: &Options) -> Result<bool> {
    let folder = folder_of(&options.folders()?, &options.workspace()?);
    let trusted = folder.exists();
    if trusted {
        fs::remove_dir_all(&folder).with_context(|| format!("cannot remove {}", folder.display()))?;
    }
    Ok(trusted)
}

/// The root of the repository that the workspace is a subfolder of.
pub(crate) struct Root {
    pub folder: PathBuf,
    pub is_trusted: bool,
    /// The command that trusts it, from the workspace.
    pub command: String,
}

pub(crate) fn root(options: &Options) -> Result<Option<Root>> {
    let workspace = options.workspace()?;
    let Some(folder) = enclosing_root(&workspace, options.home()) else { return Ok(None) };
    let is_trusted = folder_of(&options.folders()?, &folder).join(INDEX).exists();
    Ok(Some(Root { command: trust_command(&folder, &workspace), folder, is_trusted }))
}

fn folder_of(folders: &Folders, workspace: &Path) -> PathBuf {
    folders.data.join("trust").join(digest(workspace.as_os_str().as_encoded_bytes()))
}

pub(super) fn shown(path: &Path, workspace: &Path) -> String {
    path.strip_prefix(workspace).unwrap_or(path).display().to_string()
}
