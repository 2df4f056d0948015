//! What a repository knows of the workspace's files, so that they need not be copied. Nothing here writes to it.
//!
//! git runs outside the sandbox, and so only for `cat-file` and `check-attr`, which start no other program.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use dsh_fs::{Link, open_regular};
use dsh_project::git;

use crate::{SECOND, Stat};

const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_INDEX_BYTES: u64 = 256 << 20;
const MAX_POINTER_BYTES: u64 = 4096;

/// git's name for a content.
pub type ObjectId = [u8; 20];

/// A checkout.
pub struct Repository {
    /// The folder that has its `.git`.
    pub top: PathBuf,
    /// The folder that has its HEAD and its index.
    pub git_folder: PathBuf,
    /// The user's, for git's global settings.
    home: Option<PathBuf>,
}

/// A file in git's index.
pub struct Tracked {
    /// From the workspace.
    pub path: String,
    /// Its content.
    pub id: ObjectId,
    /// How the file was when it had that content. None if a later write could have gone unseen.
    stamp: Option<Stamp>,
}

/// As much of a [`Stat`] as the index has.
#[derive(PartialEq)]
struct Stamp {
    changed: i64,
    modified: i64,
    inode: u32,
    size: u32,
}

impl Tracked {
    /// Whether a file with this `stat` surely has that content.
    pub fn describes(&self, stat: &Stat) -> bool {
        let Stat { changed, modified, inode, size, .. } = *stat;
        self.stamp == Some(Stamp { changed, modified, inode: inode as u32, size: size as u32 })
    }
}

/// The start of a regular file.
pub fn read_file(path: &Path, max_bytes: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    open_regular(path, Link::Follow).ok()?.take(max_bytes).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// The path that a file such as `.git` or `commondir` names.
fn read_pointer(file: &Path) -> Option<PathBuf> {
    let text = String::from_utf8(read_file(file, MAX_POINTER_BYTES)?).ok()?;
    Some(file.parent()?.join(text.trim_start_matches("gitdir: ").trim_end()))
}

impl Repository {
    /// The one whose `.git` is in `top`.
    pub fn at(top: &Path) -> Option<Self> {
        let dot_git = top.join(".git");
        let git_folder = if dot_git.is_dir() { dot_git } else { read_pointer(&dot_git)? };
        Some(Self { top: top.to_owned(), git_folder, home: None })
    }

    /// The one that `folder` is in.
    pub fn around(folder: &Path, home: Option<&Path>) -> Option<Self> {
        let found = Self::at(git::top(folder, home, Path::exists)?)?;
        Some(Self { home: home.map(Path::to_owned), ..found })
    }

    /// For a linked worktree, the folder with the objects, refs and config that it shares.
    pub fn common_folder(&self) -> Option<PathBuf> {
        read_pointer(&self.git_folder.join("commondir"))
    }

    pub(crate) fn exclude_file(&self) -> PathBuf {
        self.common_folder().as_ref().unwrap_or(&self.git_folder).join("info/exclude")
    }

    /// The files of the index that lie in `workspace`, by path. An index of an unknown form has none.
    pub fn tracked(&self, workspace: &Path) -> Vec<Tracked> {
        let read = || {
            let index = open_regular(&self.git_folder.join("index"), Link::Follow).ok()?;
            let written = Stat::of(&index.metadata().ok()?).modified;
            let mut bytes = Vec::new();
            index.take(MAX_INDEX_BYTES).read_to_end(&mut bytes).ok()?;
            let below = workspace.strip_prefix(&self.top).ok()?.iter();
            let prefix: String = below.map(|name| name.to_string_lossy().into_owned() + "/").collect();
            parse_index(&bytes, &prefix, written)
        };
        let mut tracked = read().unwrap_or_default();
        tracked.sort_by(|a, b| a.path.cmp(&b.path));
        tracked
    }

    /// The paths of those `files`, each given with its size, that git can give back byte for byte.
    pub fn verbatim<'a>(&self, workspace: &Path, files: &[(&'a Tracked, u64)]) -> Option<HashSet<&'a str>> {
        // A change of line ends shows in the size. What these two do may not.
        let paths: String = files.iter().flat_map(|(file, _)| [file.path.as_str(), "\0"]).collect();
        let ask = ["check-attr", "-z", "--stdin", "filter", "working-tree-encoding"];
        let attributes = std::io::read_to_string(self.output(workspace, &ask, &paths)?).ok()?;
        let fields: Vec<_> = attributes.split('\0').collect();
        let converted = fields.chunks_exact(3).filter(|found| !["unspecified", "unset"].contains(&found[2]));
        let converted: HashSet<_> = converted.map(|found| found[0]).collect();

        let ids = id_lines(files.iter().map(|(file, _)| &file.id));
        let sizes = self.output(workspace, &["cat-file", "--buffer", "--batch-check=%(objectsize)"], &ids)?;
        let sizes = std::io::read_to_string(sizes).ok()?;
        let same_size = files.iter().zip(sizes.lines()).filter(|((_, size), line)| line.parse() == Ok(*size));
        Some(
            same_size
                .map(|((file, _), _)| file.path.as_str())
                .filter(|path| !converted.contains(path))
                .collect(),
        )
    }

    /// Gives `each` the content of those objects that git still has.
    pub fn read_objects(
        &self,
        ids: &[ObjectId],
        mut each: impl FnMut(ObjectId, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let ask = ["cat-file", "--buffer", "--batch=%(objectsize)"];
        let Some(output) = self.output(&self.top, &ask, &id_lines(ids.iter())) else { return Ok(()) };
        let mut output = BufReader::new(output);
        for id in ids {
            let mut header = String::new();
            output.read_line(&mut header)?;
            let Ok(size) = header.trim_end().parse::<usize>() else { continue };
            // A line break follows the content.
            let mut content = vec![0; size + 1];
            output.read_exact(&mut content)?;
            each(*id, &content[..size])?;
        }
        Ok(())
    }

    /// What git prints, if it is installed and succeeds.
    fn output(&self, folder: &Path, args: &[&str], input: &str) -> Option<File> {
        let mut command = git::command(&git::installed()?, args);
        command.current_dir(folder).env("GIT_DIR", &self.git_folder).env("GIT_WORK_TREE", &self.top);
        command.env("GIT_FLUSH", "0").envs(self.home.iter().map(|home| ("HOME", home)));
        git::run(command, input.as_bytes(), TIMEOUT)
    }
}

/// An id or a hash in hexadecimal.
pub fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

fn id_lines<'a>(ids: impl Iterator<Item = &'a ObjectId>) -> String {
    ids.map(|id| hex(id) + "\n").collect()
}

/// Reads versions 2 to 4 of gitformat-index(5), with SHA-1 ids. `written` is when the index was.
fn parse_index(bytes: &[u8], prefix: &str, written: i64) -> Option<Vec<Tracked>> {
    const FIXED_BYTES: usize = 62;
    const HAS_MORE_FLAGS: u8 = 0x40;

    let number = |at: usize| Some(u32::from_be_bytes(bytes.get(at..at + 4)?.try_into().ok()?));
    let time = |at: usize| Some(i64::from(number(at)?) * SECOND + i64::from(number(at + 4)?));
    let version = number(4).filter(|version| bytes.starts_with(b"DIRC") && (2..=4).contains(version))?;
    let mut tracked = Vec::new();
    let mut name = Vec::new();
    let mut start = 12;
    for _ in 0..number(8)? {
        let stamp = Stamp {
            changed: time(start)?,
            modified: time(start + 8)?,
            inode: number(start + 20)?,
            size: number(start + 36)?,
        };
        let id = bytes.get(start + 40..start + 60)?.try_into().ok()?;
        let mut at = start + FIXED_BYTES + if bytes.get(start + 60)? & HAS_MORE_FLAGS == 0 { 0 } else { 2 };
        // Version 4 says how much to drop from the end of the last name.
        let dropped = if version == 4 { read_varint(bytes, &mut at)? } else { name.len() };
        name.truncate(name.len().checked_sub(dropped)?);
        let end = at + bytes.get(at..)?.iter().position(|byte| *byte == 0)?;
        name.extend_from_slice(&bytes[at..end]);
        start = if version == 4 { end + 1 } else { start + (end + 1 - start).next_multiple_of(8) };

        if let Some(path) = str::from_utf8(&name).ok().and_then(|name| name.strip_prefix(prefix)) {
            let stamp = Some(stamp).filter(|stamp| stamp.changed.max(stamp.modified) < written);
            tracked.push(Tracked { path: path.to_owned(), id, stamp });
        }
    }
    Some(tracked)
}

fn read_varint(bytes: &[u8], at: &mut usize) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let byte = *bytes.get(*at)?;
        *at += 1;
        value |= usize::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(0x80)?;
    }
}
