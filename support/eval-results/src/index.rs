//! The results that this user has: the folders in [`FOLDER`], and those elsewhere that a note there points to.
//!
//! A note is a file `HASH.link`, which holds the folder's path as a JSON string.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use crate::format::FOLDER;
use crate::{Folder, check_name, files};

const NOTE_SUFFIX: &str = ".link";

/// The id and the folder of each result, in no order. `data` is dsh's data folder.
pub fn list(data: &Path) -> Result<Vec<(String, PathBuf)>> {
    let index = data.join(FOLDER);
    let entries = match fs::read_dir(&index) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.with_context(|| files::cannot_read(&index))?,
    };
    let ids = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    Ok(ids.filter_map(|id| find(data, &id).map(|path| (id, path))).collect())
}

/// The folder of the result with this id, unless that has been moved or deleted.
pub fn find(data: &Path, id: &str) -> Option<PathBuf> {
    check_name(id).ok()?;
    let index = data.join(FOLDER);
    let mut path = index.join(id);
    if id.ends_with(NOTE_SUFFIX) && path.is_file() {
        let note = files::read(&index, Path::new(id)).ok()??;
        path = serde_json::from_str(&note).ok()?;
    }
    Folder::exists(&path).then_some(path)
}

/// Notes the result in `path`, which is absolute and has no links.
pub(crate) fn note(data: &Path, path: &Path) -> Result<()> {
    let index = data.join(FOLDER);
    let made = fs::create_dir_all(&index).and_then(|()| dunce::canonicalize(&index));
    let index = made.with_context(|| format!("cannot create {}", index.display()))?;
    if path.parent() == Some(&index) {
        return Ok(());
    }
    let hash = Sha256::digest(path.as_os_str().as_encoded_bytes());
    files::write_json(&index, &format!("{hash:.16x}{NOTE_SUFFIX}"), &path)
}
