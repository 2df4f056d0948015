//! A folder's files in memory, on their way into a bundle or into the user's `plugins` folder.
//!
//! A Python environment keeps its link to the interpreter, so it works only where that is at the same path. Its own
//! scripts name its old path, so a plugin's `command` must use `.venv/bin/python -m NAME` in their place.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Component, Path};

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};

use super::{MAX_ENTRIES, MAX_FILE_BYTES, MAX_UNPACKED_BYTES};
use crate::files::{read_limited, size};

/// These hold secrets, history or a path of this machine, or are made again.
const LEFT_OUT: [&str; 11] = [
    ".env",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".dsh-path",
    ".git",
    ".DS_Store",
    "__pycache__",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
];
const MAX_DEPTH: usize = 64;

#[derive(Clone)]
pub enum Node {
    File {
        bytes: Vec<u8>,
        executable: bool,
    },
    /// A symbolic link, with its target.
    Link(String),
    Folder,
}

impl Node {
    pub fn file(bytes: Vec<u8>) -> Self {
        Self::File { bytes, executable: false }
    }
}

/// By path, with `/` between the parts.
#[derive(Clone, Default)]
pub struct Tree(pub BTreeMap<String, Node>);

impl Tree {
    /// Reads a folder, but for the names in it that are `skipped`. It is measured before any file is read.
    pub fn read(folder: &Path, skipped: &dyn Fn(&str) -> bool) -> Result<Self> {
        let root =
            dunce::canonicalize(folder).with_context(|| format!("cannot read {}", folder.display()))?;
        let mut tree = Self::default();
        for (path, metadata) in walk(&root, skipped)? {
            let node = if metadata.is_symlink() {
                Node::Link(portable_target(&root, &path)?)
            } else if metadata.is_dir() {
                Node::Folder
            } else {
                let bytes = read_limited(&root.join(&path), MAX_FILE_BYTES)?;
                Node::File { bytes, executable: is_executable(&metadata) }
            };
            tree.0.insert(path, node);
        }
        tree.check().map(|()| tree)
    }

    /// Fails if a link could lead out of the tree, or an entry lies below something that is no folder.
    pub fn check(&self) -> Result<()> {
        for (path, node) in &self.0 {
            for (at, _) in path.match_indices('/') {
                let is_folder = matches!(self.0.get(&path[..at]), None | Some(Node::Folder));
                ensure!(is_folder, "{path:?} lies below a file or a link");
            }
            if let Node::Link(target) = node {
                ensure!(
                    stays_inside(path, target) || self.is_interpreter(path, target),
                    "{path:?} is a link that leads out of the folder, to {target:?}; put a copy in its place"
                );
            }
        }
        Ok(())
    }

    /// A Python environment links to the interpreter that made it.
    fn is_interpreter(&self, path: &str, target: &str) -> bool {
        let Some((folder, _)) = path.rsplit_once('/') else { return false };
        let Some(environment) = folder.strip_suffix("bin") else { return false };
        let program = target.rsplit('/').next().unwrap_or_default();
        let is_python = program.starts_with("python") || program.starts_with("pypy");
        is_python && target.starts_with('/') && self.0.contains_key(&format!("{environment}pyvenv.cfg"))
    }

    /// Writes it as a new folder.
    pub fn write(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder).with_context(|| format!("cannot write {}", folder.display()))?;
        // Every folder is made before any link, so nothing is written through one, even where case is ignored.
        self.write_each(folder, |path, node| match node {
            Node::Folder => fs::create_dir_all(path),
            _ => fs::create_dir_all(path.parent().unwrap_or(path)),
        })?;
        self.write_each(folder, |path, node| match node {
            Node::File { bytes, executable } => write_file(path, bytes, *executable),
            Node::Link(target) => link(Path::new(target), path),
            Node::Folder => Ok(()),
        })
    }

    fn write_each(&self, folder: &Path, write: impl Fn(&Path, &Node) -> io::Result<()>) -> Result<()> {
        for (path, node) in &self.0 {
            write(&folder.join(path), node).with_context(|| format!("cannot write {path:?}"))?;
        }
        Ok(())
    }

    pub fn file(&self, path: &str) -> Option<&[u8]> {
        match self.0.get(path)? {
            Node::File { bytes, .. } => Some(bytes),
            _ => None,
        }
    }

    /// Adds another tree as the folder `name`.
    pub fn graft(&mut self, name: &str, other: Self) {
        self.0.extend(other.0.into_iter().map(|(path, node)| (format!("{name}/{path}"), node)));
    }

    /// The names at its top, each once.
    pub fn top_names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.0.keys().filter_map(|path| path.split('/').next()).collect();
        names.sort_unstable();
        names.dedup();
        names.into_iter().map(str::to_owned).collect()
    }

    /// A checksum of its files and links. Empty folders do not count, since git does not keep them.
    pub fn sha256(&self) -> String {
        let mut digest = Sha256::new();
        for (path, node) in &self.0 {
            let (kind, content) = match node {
                Node::File { bytes, executable } => {
                    (if *executable { "program" } else { "file" }, &bytes[..])
                }
                Node::Link(target) => ("link", target.as_bytes()),
                Node::Folder => continue,
            };
            digest.update(format!("{kind} {} {path}\0", content.len()));
            digest.update(content);
        }
        format!("{:x}", digest.finalize())
    }
}

/// `.env.local` and its like hold secrets as `.env` does.
fn is_left_out(name: &str) -> bool {
    LEFT_OUT.contains(&name) || name.starts_with(".env.") && name != ".env.example"
}

/// All that lies below `root`, without following links.
fn walk(root: &Path, skipped: &dyn Fn(&str) -> bool) -> Result<Vec<(String, Metadata)>> {
    let mut found = Vec::new();
    let mut bytes = 0_u64;
    let mut folders = vec![String::new()];
    while let Some(prefix) = folders.pop() {
        ensure!(prefix.matches('/').count() < MAX_DEPTH, "its folders are nested more than {MAX_DEPTH} deep");
        let folder = root.join(&prefix);
        for entry in fs::read_dir(&folder).with_context(|| format!("cannot read {}", folder.display()))? {
            let entry = entry?;
            let Ok(name) = entry.file_name().into_string() else {
                bail!("the name of {} is not UTF-8", entry.path().display());
            };
            if is_left_out(&name) || prefix.is_empty() && skipped(&name) {
                continue;
            }
            let path = format!("{prefix}{name}");
            let metadata = entry.metadata().with_context(|| format!("cannot read {path:?}"))?;
            if metadata.is_dir() {
                folders.push(format!("{path}/"));
            } else {
                bytes = bytes.saturating_add(metadata.len());
            }
            found.push((path, metadata));
            ensure!(found.len() <= MAX_ENTRIES, "it has more than {MAX_ENTRIES} files");
            ensure!(bytes <= MAX_UNPACKED_BYTES, "it is larger than {}", size(MAX_UNPACKED_BYTES));
        }
    }
    Ok(found)
}

/// A link's target, made relative if it leads into the folder by another way, so that it holds in a copy.
fn portable_target(root: &Path, path: &str) -> Result<String> {
    let link = root.join(path);
    let target = fs::read_link(&link).with_context(|| format!("cannot read {path:?}"))?;
    let target = target.to_str().with_context(|| format!("the link {path:?} is not UTF-8"))?.to_owned();
    if stays_inside(path, &target) {
        return Ok(target);
    }
    let real = dunce::canonicalize(&link).unwrap_or_default();
    let Ok(inner) = real.strip_prefix(root) else { return Ok(target) };
    let up = "../".repeat(path.matches('/').count());
    Ok(format!("{up}./{}", inner.display()))
}

/// A `..` after a name could climb out by way of another link, so they must all come first.
fn stays_inside(path: &str, target: &str) -> bool {
    let parts: Vec<_> = Path::new(target).components().filter(|part| *part != Component::CurDir).collect();
    let ups = parts.iter().take_while(|part| **part == Component::ParentDir).count();
    let then_down = parts[ups..].iter().all(|part| matches!(part, Component::Normal(_)));
    !target.is_empty() && then_down && ups <= path.matches('/').count()
}

#[cfg(unix)]
fn is_executable(metadata: &Metadata) -> bool {
    std::os::unix::fs::PermissionsExt::mode(&metadata.permissions()) & 0o100 != 0
}

#[cfg(not(unix))]
fn is_executable(_: &Metadata) -> bool {
    false
}

#[cfg_attr(not(unix), expect(unused_variables))]
fn write_file(path: &Path, bytes: &[u8], executable: bool) -> io::Result<()> {
    let mut options = fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, if executable { 0o755 } else { 0o644 });
    io::Write::write_all(&mut options.write(true).create_new(true).open(path)?, bytes)
}

#[cfg(unix)]
pub fn link(target: &Path, path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

#[cfg(not(unix))]
pub fn link(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::Error::other("a plugin cannot have links on this system"))
}
