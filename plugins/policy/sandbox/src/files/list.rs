//! `files.list`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use dsh_sdk::blocking;
use dsh_services::files::{Folder, FolderEntry, ListFolder};

use super::{Service, regular};
use crate::hidden::Hidden;
use crate::resolve::real;

impl Service {
    pub(super) async fn list(&self, ListFolder { path, limit }: ListFolder) -> Result<Folder> {
        let path = self.locate_start(path).await?;
        let folder = self.base()?.resolve_or_cwd(path.as_deref())?;
        let failure = format!("cannot list {}", folder.display());
        let fence = self.gate.fence_for_reading().await?;
        blocking(move || list(&real(&folder), limit, &fence.hidden)).await.context(failure)
    }
}

/// `folder` is a real path.
fn list(folder: &Path, limit: usize, hidden: &Hidden) -> Result<Folder> {
    check(folder, hidden)?;
    ensure!(regular::metadata(folder)?.is_dir(), "it is not a folder");
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        // A file may go while its folder is read.
        let Ok(kind) = entry.file_type() else { continue };
        let path = entry.path();
        let target = if kind.is_symlink() { real(&path) } else { path.clone() };
        if check(&path, hidden).is_err() || check(&target, hidden).is_err() {
            continue;
        }
        let is_folder = kind.is_dir() || kind.is_symlink() && target.is_dir();
        entries.push(FolderEntry { name: entry.file_name().to_string_lossy().into_owned(), is_folder });
    }
    entries.sort_by_cached_key(|entry| (!entry.is_folder, entry.name.to_lowercase(), entry.name.clone()));
    let total = entries.len();
    entries.truncate(limit);
    Ok(Folder { entries, total })
}

/// A hidden folder passes if it is the way to something readable.
fn check(real: &Path, hidden: &Hidden) -> Result<()> {
    let leads_to_exception = hidden.covers(real) && !hidden.covers_all_in(real);
    if !leads_to_exception {
        hidden.check(real)?;
    }
    Ok(())
}
