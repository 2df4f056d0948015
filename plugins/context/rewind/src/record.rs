//! The file hook: logs what each file was before a change, and what the change left.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Result;
use dsh_sdk::{Next, blocking, context};
use dsh_services::CallContext;
use dsh_services::events::EventData;
use dsh_services::files::{self, Changed, Changing, Data, NOT_FOUND, Version};
use dsh_services::log;
use serde::{Deserialize, Serialize};

use super::Rewind;
use super::checkpoint::store::Stat;
use super::copies::hash;

/// How many links that lead to nothing are followed. They may form a circle.
const MAX_LINKS: u32 = 4;

/// Why a file past `max_file_bytes` has no copy.
pub const TOO_LARGE: &str = "it was too large to keep";

/// What is at a path. A mode is the permission bits, where they are known.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Content {
    Absent,
    Present {
        sha256: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        mode: Option<u32>,
    },
    Link {
        target: PathBuf,
    },
    Folder {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        mode: Option<u32>,
    },
    Unknown {
        why: String,
    },
}

/// A mode that is not known equals any other.
impl PartialEq for Content {
    fn eq(&self, other: &Self) -> bool {
        let is_same = match (self, other) {
            (Self::Absent, Self::Absent) | (Self::Folder { .. }, Self::Folder { .. }) => true,
            (Self::Present { sha256: a, .. }, Self::Present { sha256: b, .. }) => a == b,
            (Self::Link { target: a }, Self::Link { target: b }) => a.as_os_str() == b.as_os_str(),
            (Self::Unknown { why: a }, Self::Unknown { why: b }) => a == b,
            _ => false,
        };
        is_same && self.mode().zip(other.mode()).is_none_or(|(a, b)| a == b)
    }
}

impl Content {
    /// The name of a file's copy.
    pub fn copy(&self) -> Option<&String> {
        if let Self::Present { sha256, .. } = self { Some(sha256) } else { None }
    }

    pub fn mode(&self) -> Option<u32> {
        if let Self::Present { mode, .. } | Self::Folder { mode } = self { *mode } else { None }
    }

    /// A link has no mode of its own to know.
    pub fn knows_mode(&self) -> bool {
        self.mode().is_some() || matches!(self, Self::Link { .. })
    }

    pub fn with_mode(&self, new: Option<u32>) -> Self {
        let mut content = self.clone();
        if let Self::Present { mode, .. } | Self::Folder { mode } = &mut content {
            *mode = new;
        }
        content
    }

    /// Whether a change between the two concerns only a folder, which no list shows.
    pub fn are_folders(a: &Self, b: &Self) -> bool {
        let is_no_file = |content: &Self| matches!(content, Self::Absent | Self::Folder { .. });
        is_no_file(a) && is_no_file(b) && (*a != Self::Absent || *b != Self::Absent)
    }
}

/// A file is about to change. If it is present, there is a copy.
#[derive(Serialize, Deserialize)]
pub struct Before {
    pub path: PathBuf,
    pub content: Content,
    /// What the change is to leave, if the provider of `files` has said so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub intended: Option<Content>,
    /// When the file last changed before this, in milliseconds since 1970.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed_at: Option<u64>,
}

impl EventData for Before {
    const TYPE: &'static str = "rewind.before";
}

/// A file has changed.
#[derive(Serialize, Deserialize)]
pub struct After {
    pub path: PathBuf,
    pub content: Content,
}

impl EventData for After {
    const TYPE: &'static str = "rewind.after";
}

/// A file at one moment.
pub struct Snapshot {
    pub content: Content,
    pub version: Option<Version>,
    pub bytes: Vec<u8>,
}

/// The key in a call's context that marks a rewind's own changes.
#[derive(Serialize, Deserialize)]
pub struct Rewinding {
    #[serde(default)]
    pub rewinding: bool,
}

/// Whether the change is the agent's or a rewind's. What another command writes, such as `/export`, is the user's.
fn is_recorded() -> Result<bool> {
    let CallContext { session, turn, parent, .. } = CallContext::try_current()?;
    let is_the_agents = turn.is_some() || parent.is_some();
    Ok(session.is_some() && (is_the_agents || context::try_get::<Rewinding>()?.rewinding))
}

impl Rewind {
    pub(super) async fn changing(&self, Changing { path, sha256, removal }: Changing) -> Result<()> {
        if !is_recorded()? {
            return Ok(());
        }
        // As spelled, `new/../old` is not there until the write has made `new`.
        let path = real(&path);
        let Snapshot { mut content, bytes, .. } = self.snapshot(&path).await;
        if let Content::Present { sha256, .. } = &content
            && let Err(error) = self.keep(sha256.clone(), bytes).await
        {
            tracing::warn!("/rewind will not restore {}: no copy could be kept: {error:#}", path.display());
            content = Content::Unknown { why: format!("no copy could be kept: {error:#}") };
        }
        let intended = if removal {
            Some(Content::Absent)
        } else {
            sha256.map(|sha256| Content::Present { sha256, mode: None })
        };
        let changed_at = stat(&path).and_then(|stat| stat.changed_at());
        log::append(&self.host, &Before { path, content, intended, changed_at }).await.map(drop)
    }

    pub(super) async fn changed(&self, Changed { path }: Changed) -> Result<()> {
        if !is_recorded()? {
            return Ok(());
        }
        let path = real(&path);
        let content = self.snapshot(&path).await.content;
        log::append(&self.host, &After { path, content }).await.map(drop)
    }

    pub(super) async fn keep(&self, name: String, bytes: Vec<u8>) -> Result<()> {
        let unswept = self.unswept.get().saturating_add(bytes.len() as u64);
        let must_sweep = unswept > self.copies.max_bytes / 16;
        self.unswept.set(if must_sweep { 0 } else { unswept });
        let copies = self.copies.clone();
        blocking(move || {
            copies.keep(&name, &bytes)?;
            if must_sweep { copies.sweep() } else { Ok(()) }
        })
        .await
    }

    /// What is at the path itself, be it a file, a link or a folder.
    pub(super) async fn look_at(&self, path: &Path) -> Snapshot {
        let content = match path.symlink_metadata() {
            _ if is_behind_link(path) => Content::Absent,
            Err(error) if error.kind() == ErrorKind::NotADirectory => Content::Absent,
            Ok(found) if found.is_dir() => Content::Folder { mode: Stat::of(&found).mode },
            Ok(_) if let Ok(target) = path.read_link() => Content::Link { target },
            _ => return self.snapshot(path).await,
        };
        Snapshot { content, version: None, bytes: Vec::new() }
    }

    pub(super) async fn snapshot(&self, path: &Path) -> Snapshot {
        let mut chunks = self.host.stream(files::Read { path: path.to_owned() });
        let mut bytes = Vec::new();
        let content = loop {
            match chunks.next().await {
                Ok(Next::Item(Data(chunk))) if bytes.len() + chunk.len() <= self.config.max_file_bytes => {
                    bytes.extend(chunk)
                }
                Ok(Next::Item(_)) => break Content::Unknown { why: TOO_LARGE.to_owned() },
                Ok(Next::Done(version)) => {
                    return Snapshot {
                        content: Content::Present {
                            sha256: hash(&bytes),
                            mode: stat(path).and_then(|stat| stat.mode),
                        },
                        version: Some(version),
                        bytes,
                    };
                }
                Err(fault) if fault.code == NOT_FOUND => break Content::Absent,
                Err(fault) => break Content::Unknown { why: fault.message },
            }
        };
        Snapshot { content, version: None, bytes: Vec::new() }
    }
}

pub fn stat(path: &Path) -> Option<Stat> {
    path.symlink_metadata().ok().map(|metadata| Stat::of(&metadata))
}

/// Whether one of the folders on a path that was real has become a link.
pub fn is_behind_link(path: &Path) -> bool {
    path.parent().is_some_and(|folder| real(folder) != folder)
}

/// One name for all the ways to spell a file, which need not exist.
pub fn real(path: &Path) -> PathBuf {
    fn follow(path: &Path, links: u32) -> PathBuf {
        dunce::canonicalize(path).unwrap_or_else(|_| {
            let Some(folder) = path.parent().map(|folder| follow(folder, links)) else {
                return path.to_owned();
            };
            match (path.read_link(), path.file_name()) {
                (Ok(target), _) if links > 0 => follow(&folder.join(target), links - 1),
                (_, Some(name)) => folder.join(name),
                (_, None) => folder.parent().unwrap_or(&folder).to_owned(),
            }
        })
    }
    follow(path, MAX_LINKS)
}
