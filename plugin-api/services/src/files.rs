//! `files`: how tools reach files, so that one plugin can enforce a policy on all of them.
//!
//! A relative path starts at the folder in the call's [context](crate::CallContext), or else at the
//! workspace. A leading `~` is the user's home folder.

use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

dsh_sdk::contract! {
    /// Reads, writes and searches files.
    service Files = "files" {
        "read": Read => Version, streams Data;
        "stat": Stat => Status;
        "write": Write => Written;
        "remove": Remove => ();
        "glob": Glob => Found;
        "grep": Grep => Matches;
        "list": ListFolder => Folder;
    }
}

/// The fault for a path that does not exist.
pub const NOT_FOUND: &str = "not_found";
/// The fault for a write whose file is no longer the version that was read.
pub const CHANGED: &str = "changed";
/// The fault for a change that the sandbox or the user has refused. Its message is for the model.
pub const DENIED: &str = "denied";

/// Bytes. In JSON they are a Base64 string.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Data(pub Vec<u8>);

impl Serialize for Data {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Data {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map(Self).map_err(D::Error::custom)
    }
}

/// Streams a regular file in chunks. Drop the call when you have enough.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Read {
    /// The file.
    pub path: PathBuf,
}

/// Stands for the content that was read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Version {
    /// A token that means something only to the service that gave it.
    pub token: String,
}

/// Asks where a path leads and when the file there last changed, without reading it. The file need
/// not exist. A provider may lack this method.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Stat {
    /// The file.
    pub path: PathBuf,
}

/// What [`Stat`] found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    /// The absolute path without links, which is the same for every way to spell it.
    pub real_path: PathBuf,
    /// The file's size in bytes, if it exists.
    pub size: Option<u64>,
    /// When its content last changed, in microseconds since 1970, if it exists.
    pub modified_us: Option<u64>,
}

/// Replaces a file's content, or creates it and its folders. Its links, owner, mode and extended
/// attributes stay. The write is all or nothing, also across a kill or a power cut.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Write {
    /// The file.
    pub path: PathBuf,
    /// Its new content.
    pub data: Data,
    /// Fails as [`CHANGED`] unless the file is still this version.
    #[serde(default)]
    pub expect: Option<Version>,
    /// Fails as [`CHANGED`] if the file exists.
    #[serde(default)]
    pub expect_absent: bool,
    /// Asks to go past the sandbox, for this reason. The user decides.
    #[serde(default)]
    pub escalate: Option<String>,
}

/// Removes a regular file, under the same policy as a [`Write`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Remove {
    /// The file.
    pub path: PathBuf,
    /// Fails as [`CHANGED`] unless the file is still this version.
    pub expect: Option<Version>,
    /// Asks to go past the sandbox, for this reason. The user decides.
    pub escalate: Option<String>,
}

dsh_sdk::contract! {
    /// Hooks that the provider of `files` calls around each write and removal that it allows, in the
    /// caller's context. One that fails is skipped, but stops the change if its row is required.
    point FileHooks<()> = "file.hook" {
        "changing": Changing => ();
        "changed": Changed => ();
        "changing_many": ChangingMany => ();
        "changed_many": ChangedMany => ();
    }
}

/// A file is about to be written or removed, which may yet fail. It need not exist.
///
/// When a branch is adopted, the call's context has `literal_path`: the path may then be a link or a folder, and
/// means that itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Changing {
    /// Its absolute path.
    pub path: PathBuf,
    /// For a write, the SHA-256 of the new content, in hexadecimal. After a crash, it tells whether
    /// the write took place.
    pub sha256: Option<String>,
    /// Whether the file is to be removed.
    pub removal: bool,
}

/// A file has been written or removed. This is left out if the call is cancelled first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Changed {
    /// Its absolute path.
    pub path: PathBuf,
}

/// Paths on this machine are about to change together, as in the adoption of a branch. Each means itself, and may be
/// a link or a folder. A hook without this method gets a [`Changing`] for each.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ChangingMany {
    /// The changes.
    pub paths: Vec<Changing>,
}

/// Those paths have changed. A hook without this method gets a [`Changed`] for each.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ChangedMany {
    /// The changes.
    pub paths: Vec<Changed>,
}

/// What a write did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Written {
    /// Whether the file is new.
    pub created: bool,
}

/// Lists one folder, with what ignore files name, and without what the sandbox hides. A provider may lack this method.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct ListFolder {
    /// The folder; by default, the session's.
    pub path: Option<PathBuf>,
    /// The most entries to give; by default, 1,000.
    pub limit: usize,
}

impl Default for ListFolder {
    fn default() -> Self {
        Self { path: None, limit: 1000 }
    }
}

/// What is in a folder.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Folder {
    /// Its folders and then its files, each by name.
    pub entries: Vec<FolderEntry>,
    /// How many there are in all.
    pub total: usize,
}

/// A file or a folder within a [`Folder`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FolderEntry {
    /// Its name. Bytes that are not UTF-8 become U+FFFD.
    pub name: String,
    /// Whether it is a folder, or a link to one.
    pub is_folder: bool,
}

/// Finds files by name, leaving out what ignore files name.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Glob {
    /// The pattern. One without a `/` is matched against file names, at any depth.
    pub pattern: String,
    /// The folder to search; by default, the session's.
    pub path: Option<PathBuf>,
    /// The most paths to give; by default, 1,000.
    pub limit: usize,
}

impl Default for Glob {
    fn default() -> Self {
        Self { pattern: String::new(), path: None, limit: 1000 }
    }
}

/// The files that were found.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Found {
    /// Their paths, in order, relative to the session's folder where they lie in it.
    pub paths: Vec<String>,
    /// How many there are in all.
    pub total: usize,
    /// What could not be searched.
    pub skipped: Option<Skipped>,
}

/// The files and folders that a search should have covered and could not.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Skipped {
    /// How many there are.
    pub count: usize,
    /// One of them, and why.
    pub example: String,
}

/// Finds lines by a regular expression, leaving out binary files and what ignore files name.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Grep {
    /// The expression, in the syntax of Rust's `regex`.
    pub pattern: String,
    /// The file or folder to search; by default, the session's folder.
    pub path: Option<PathBuf>,
    /// A pattern, as in [`Glob`], that files must match; after a `!`, one that they must not.
    pub include: Option<String>,
    /// Whether case is ignored.
    pub ignore_case: bool,
    /// How many lines to give before and after each match.
    pub context: usize,
    /// The most matching lines to give; by default, 1,000.
    pub limit: usize,
    /// The most characters to give of each line; by default, 2,000.
    pub max_line_chars: usize,
}

impl Default for Grep {
    fn default() -> Self {
        Self {
            pattern: String::new(),
            path: None,
            include: None,
            ignore_case: false,
            context: 0,
            limit: 1000,
            max_line_chars: 2000,
        }
    }
}

/// The lines that were found, by path and then by number.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Matches {
    /// The lines.
    pub lines: Vec<Line>,
    /// Whether there are matches past the limit.
    pub more: bool,
    /// What could not be searched. It is given only if there are no `more`.
    pub skipped: Option<Skipped>,
}

/// One line of a file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Line {
    /// The file, relative to the session's folder if it lies in it.
    pub path: String,
    /// The line's number, from 1.
    pub number: u64,
    /// Its text, without the line break. A `…` marks where a long one was cut.
    pub text: String,
    /// False for a line of context.
    pub matched: bool,
}
