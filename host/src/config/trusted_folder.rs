//! The trusted copy of a program's folder.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::files::{create_private_dir, digest, digest_file};
use crate::library::program_sources;
use crate::watch::Watch;

/// Limit: Files in a program's folder that `dsh trust` copies. Past it, the command fails.
const MAX_ENTRIES: usize = 200_000;
/// Limit: A program's folder that `dsh trust` copies. Past it, the command fails.
const MAX_BYTES: u64 = 2 << 30;

/// The hash of a program's source files. Its packages are left out, since each launch reads all that is in.
pub(super) fn digest_sources(folder: &Path) -> Result<String> {
    let mut listing = String::new();
    for file in program_sources(folder, &Watch::default())? {
        let path = folder.join(&file);
        // Reading a pipe could take for ever.
        let hash = if path.is_file() { digest_file(&path)? } else { String::new() };
        listing += &format!("{file:?} {hash}\n");
    }
    Ok(digest(listing.as_bytes()))
}

/// Copies `folder` with its packages to `to`, in the place of what is there.
pub(super) fn copy(folder: &Path, to: &Path, workspace: &Path) -> Result<()> {
    let parent = to.parent().context("the copy has no folder")?;
    create_private_dir(parent)?;
    let scratch = tempfile::tempdir_in(parent)?;
    let draft = scratch.path().join("new");
    let root = dunce::canonicalize(folder)?;
    Copier { root: &root, workspace, entries: 0, bytes: 0 }.copy_folder(&root, &draft)?;
    if to.exists() {
        fs::rename(to, scratch.path().join("old"))?;
    }
    Ok(fs::rename(draft, to)?)
}

struct Copier<'a> {
    root: &'a Path,
    workspace: &'a Path,
    entries: usize,
    bytes: u64,
}

impl Copier<'_> {
    fn copy_folder(&mut self, from: &Path, to: &Path) -> Result<()> {
        fs::create_dir(to)?;
        for entry in fs::read_dir(from)? {
            let entry = entry?;
            let metadata = entry.metadata()?;
            self.entries += 1;
            self.bytes += metadata.len();
            ensure!(
                self.entries <= MAX_ENTRIES && self.bytes <= MAX_BYTES,
                "it has more than {MAX_ENTRIES} files or {} GiB",
                MAX_BYTES >> 30
            );
            let target = to.join(entry.file_name());
            if metadata.is_symlink() {
                self.copy_link(&entry.path(), &target)?;
            } else if metadata.is_dir() && entry.file_name() != ".git" {
                self.copy_folder(&entry.path(), &target)?;
            } else if metadata.is_file() {
                fs::copy(entry.path(), target)?;
            }
        }
        Ok(())
    }

    /// The copy must not lead back to files that can still be changed.
    fn copy_link(&self, link: &Path, to: &Path) -> Result<()> {
        let Ok(real) = dunce::canonicalize(link) else { return Ok(()) };
        let target = match real.strip_prefix(self.root) {
            Ok(inner) => {
                let depth = link.strip_prefix(self.root)?.components().count() - 1;
                Path::new(&format!("./{}", "../".repeat(depth))).join(inner)
            }
            Err(_) => {
                ensure!(
                    !real.starts_with(self.workspace),
                    "its link {} leads elsewhere in the workspace",
                    link.display()
                );
                real
            }
        };
        #[cfg(unix)]
        return Ok(std::os::unix::fs::symlink(target, to)?);
        #[cfg(not(unix))]
        anyhow::bail!("its link to {} cannot be copied to {}", target.display(), to.display());
    }
}
