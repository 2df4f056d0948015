//! The file hook for many paths at once. It logs the same events as for single files, but reads the disk by itself.

use std::collections::HashMap;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::Result;
use dsh_sdk::blocking;
use dsh_services::events::EventData;
use dsh_services::files::{Changed, ChangedMany, ChangingMany};
use dsh_services::log;
use dsh_snapshot::{Content, Stat, nofollow};
use futures_util::future::try_join_all;

use super::Rewind;
use super::copies::hash;
use super::record::{After, Before, TOO_LARGE, is_behind_link, unless_file, without_copy};

impl Rewind {
    pub(super) async fn changing_many(&self, ChangingMany { mut paths }: ChangingMany) -> Result<()> {
        let is_recorded = self.recorded_paths().await?;
        paths.retain(|changing| is_recorded(&changing.path));
        let mut reader = Reader::new(self.config.max_file_bytes);
        let copies = self.copies.clone();
        let (events, kept_bytes) = blocking(move || {
            let mut events = Vec::new();
            let mut kept_bytes = 0;
            for changing in paths {
                let (mut content, bytes) = reader.read(&changing.path);
                if let Some(name) = content.copy()
                    && let Err(error) = copies.keep(name, &bytes)
                {
                    content = without_copy(&changing.path, &error);
                }
                kept_bytes += bytes.len() as u64;
                events.push(Before::of(changing, content));
            }
            Ok((events, kept_bytes))
        })
        .await?;
        self.append_all(&events).await?;
        if kept_bytes > 0 && self.count_kept(kept_bytes) {
            let copies = self.copies.clone();
            blocking(move || copies.sweep()).await?;
        }
        Ok(())
    }

    pub(super) async fn changed_many(&self, ChangedMany { mut paths }: ChangedMany) -> Result<()> {
        let is_recorded = self.recorded_paths().await?;
        paths.retain(|changed| is_recorded(&changed.path));
        let mut reader = Reader::new(self.config.max_file_bytes);
        let after = move |Changed { path }| After { content: reader.read(&path).0, path };
        let events: Vec<_> = blocking(move || Ok(paths.into_iter().map(after).collect())).await?;
        self.append_all(&events).await
    }

    /// Events that wait together are stored in one write.
    async fn append_all(&self, events: &[impl EventData]) -> Result<()> {
        try_join_all(events.iter().map(|event| log::append(&self.host, event))).await.map(drop)
    }
}

/// Reads what is at paths themselves.
struct Reader {
    max_bytes: usize,
    /// By folder, whether what is in it lies behind a link.
    behind_link: HashMap<PathBuf, bool>,
}

impl Reader {
    fn new(max_bytes: usize) -> Self {
        Self { max_bytes, behind_link: HashMap::new() }
    }

    /// Also gives the bytes of a file.
    fn read(&mut self, path: &Path) -> (Content, Vec<u8>) {
        let folder = path.parent().unwrap_or(path).to_owned();
        let is_behind_link = *self.behind_link.entry(folder).or_insert_with(|| is_behind_link(path));
        if let Some(content) = unless_file(path, is_behind_link) {
            return (content, Vec::new());
        }
        match self.read_file(path) {
            Ok(read) => read,
            Err(error) if error.kind() == ErrorKind::NotFound => (Content::Absent, Vec::new()),
            Err(error) => (Content::Unknown { why: error.to_string() }, Vec::new()),
        }
    }

    fn read_file(&self, path: &Path) -> io::Result<(Content, Vec<u8>)> {
        let file = nofollow::open(path)?;
        let mode = Stat::of(&file.metadata()?).mode;
        let mut bytes = Vec::new();
        file.take((self.max_bytes as u64).saturating_add(1)).read_to_end(&mut bytes)?;
        if bytes.len() > self.max_bytes {
            return Err(io::Error::other(TOO_LARGE));
        }
        Ok((Content::Present { sha256: hash(&bytes), mode }, bytes))
    }
}
