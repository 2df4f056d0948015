//! The file hook: logs what each file was before a change, and what the change left.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Result;
use dsh_sdk::{Next, blocking, context};
use dsh_services::CallContext;
use dsh_services::events::EventData;
use dsh_services::files::{self, Changed, Changing, Data, NOT_FOUND, Version};
use dsh_services::lineage::Lineage;
use dsh_services::log;
use dsh_snapshot::{Content, Stat, real};
use serde::{Deserialize, Serialize};

use super::Rewind;
use super::copies::hash;

/// Why a file past `max_file_bytes` has no copy.
pub const TOO_LARGE: &str = "it was too large to keep";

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

impl Before {
    pub fn of(Changing { path, sha256, removal }: Changing, content: Content) -> Self {
        let intended = if removal {
            Some(Content::Absent)
        } else {
            sha256.map(|sha256| Content::Present { sha256, mode: None })
        };
        let changed_at = stat(&path).and_then(|stat| stat.changed_at());
        Self { path, content, intended, changed_at }
    }
}

/// What is logged of a file if no copy of it could be made.
pub fn without_copy(path: &Path, error: &anyhow::Error) -> Content {
    tracing::warn!("/rewind will not restore {}: no copy could be kept: {error:#}", path.display());
    Content::Unknown { why: format!("no copy could be kept: {error:#}") }
}

impl Rewind {
    /// Gives a test of whether the running handler's change of a real path is recorded.
    pub(super) async fn recorded_paths(&self) -> Result<impl Fn(&Path) -> bool + use<>> {
        let is_recorded = is_recorded()?;
        let mut own_folders = Vec::new();
        // A branch's own files count only once they are adopted, and then as its parent's.
        if is_recorded
            && let Some(branch) =
                dsh_nesting::branch_around(&self.host, &Lineage::current(&self.host).await?).await?
        {
            own_folders = vec![branch.folder, branch.temp];
        }
        Ok(move |path: &Path| is_recorded && !own_folders.iter().any(|folder| path.starts_with(folder)))
    }

    /// The file that a hook is told of, as it is now. None if its change is not recorded.
    async fn observe(&self, path: &Path) -> Result<Option<(PathBuf, Snapshot)>> {
        // As spelled, `new/../old` is not there until the write has made `new`.
        let path = real(path);
        if !self.recorded_paths().await?(&path) {
            return Ok(None);
        }
        let snapshot = self.snapshot(&path).await;
        Ok(Some((path, snapshot)))
    }

    pub(super) async fn changing(&self, changing: Changing) -> Result<()> {
        let Some((path, Snapshot { mut content, bytes, .. })) = self.observe(&changing.path).await? else {
            return Ok(());
        };
        if let Content::Present { sha256, .. } = &content
            && let Err(error) = self.keep(sha256.clone(), bytes).await
        {
            content = without_copy(&path, &error);
        }
        log::append(&self.host, &Before::of(Changing { path, ..changing }, content)).await.map(drop)
    }

    pub(super) async fn changed(&self, Changed { path }: Changed) -> Result<()> {
        let Some((path, Snapshot { content, .. })) = self.observe(&path).await? else { return Ok(()) };
        log::append(&self.host, &After { path, content }).await.map(drop)
    }

    pub(super) async fn keep(&self, name: String, bytes: Vec<u8>) -> Result<()> {
        let must_sweep = self.count_kept(bytes.len() as u64);
        let copies = self.copies.clone();
        blocking(move || {
            copies.keep(&name, &bytes)?;
            if must_sweep { copies.sweep() } else { Ok(()) }
        })
        .await
    }

    /// Gives whether the copies have grown enough for a sweep.
    pub(super) fn count_kept(&self, bytes: u64) -> bool {
        let unswept = self.unswept.get().saturating_add(bytes);
        let must_sweep = unswept > self.copies.max_bytes / 16;
        self.unswept.set(if must_sweep { 0 } else { unswept });
        must_sweep
    }

    /// What is at the path itself, be it a file, a link or a folder.
    pub(super) async fn look_at(&self, path: &Path) -> Snapshot {
        match unless_file(path, is_behind_link(path)) {
            Some(content) => Snapshot { content, version: None, bytes: Vec::new() },
            None => self.snapshot(path).await,
        }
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

/// What is at the path itself, if that can be told without reading a file.
pub fn unless_file(path: &Path, is_behind_link: bool) -> Option<Content> {
    Some(match path.symlink_metadata() {
        _ if is_behind_link => Content::Absent,
        Err(error) if error.kind() == ErrorKind::NotADirectory => Content::Absent,
        Ok(found) if found.is_dir() => Content::Folder { mode: Stat::of(&found).mode },
        Ok(_) if let Ok(target) = path.read_link() => Content::Link { target },
        _ => return None,
    })
}

pub fn stat(path: &Path) -> Option<Stat> {
    path.symlink_metadata().ok().map(|metadata| Stat::of(&metadata))
}

/// Whether one of the folders on a path that was real has become a link.
pub fn is_behind_link(path: &Path) -> bool {
    path.parent().is_some_and(|folder| real(folder) != folder)
}
