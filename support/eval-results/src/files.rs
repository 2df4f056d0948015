//! Files below a result's folder. A result may come from another machine, so no link in it is followed.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use dsh_fs::{Link, open_regular};
use serde::Serialize;
use tempfile::NamedTempFile;

/// The largest plan, run or note that is read.
const MOST_BYTES: u64 = 256 << 20;

/// `root` joined with `relative`, if that exists. It fails if a link is on the way.
pub fn existing(root: &Path, relative: &Path) -> Result<Option<PathBuf>> {
    let mut path = root.to_owned();
    for name in relative {
        path.push(name);
        match fs::symlink_metadata(&path) {
            Ok(found) if found.is_symlink() => {
                bail!("{} is a link, which a result may not have", path.display())
            }
            Ok(_) => {}
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(error).with_context(|| cannot_read(&path)),
        }
    }
    Ok(Some(path))
}

/// Opens a regular file, if it exists.
pub fn open(root: &Path, relative: &Path) -> Result<Option<File>> {
    let Some(path) = existing(root, relative)? else { return Ok(None) };
    match open_regular(&path, Link::Refuse) {
        Ok(file) => Ok(Some(file)),
        // A run that is begun again loses its files.
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).with_context(|| cannot_read(&path)),
    }
}

/// The text of a file, if it exists, without the byte order mark that an editor may have added.
pub fn read(root: &Path, relative: &Path) -> Result<Option<String>> {
    let Some(file) = open(root, relative)? else { return Ok(None) };
    let path = root.join(relative);
    ensure!(
        file.metadata()?.len() <= MOST_BYTES,
        "{} is larger than {} MiB",
        path.display(),
        MOST_BYTES >> 20
    );
    let text = io::read_to_string(file.take(MOST_BYTES)).with_context(|| cannot_read(&path))?;
    Ok(Some(text.trim_start_matches('\u{feff}').to_owned()))
}

/// Makes a folder and those above it, and returns its path.
pub fn make_folder(root: &Path, relative: &Path) -> Result<PathBuf> {
    let path = root.join(relative);
    if existing(root, relative)?.is_none() {
        let mut builder = fs::DirBuilder::new();
        // Logs hold whatever the agent has read, so they are as private as any session's.
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&path).with_context(|| format!("cannot create {}", path.display()))?;
    }
    Ok(path)
}

/// Writes a file as JSON, whole or not at all.
pub fn write_json(folder: &Path, name: &str, value: &impl Serialize) -> Result<()> {
    let path = folder.join(name);
    let write = || -> Result<()> {
        let mut text = serde_json::to_string_pretty(value)?;
        text.push('\n');
        let mut draft = NamedTempFile::new_in(folder)?;
        draft.write_all(text.as_bytes())?;
        // Otherwise a power cut could leave the name with an empty file.
        draft.as_file().sync_data()?;
        draft.persist(&path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

pub fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}
