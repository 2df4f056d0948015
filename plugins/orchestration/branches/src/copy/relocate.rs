//! Changing what names one tree by its absolute path, so that it names the other.

use std::path::{Component, Path, PathBuf};

use dsh_snapshot::real;

use super::files;

/// A larger file of a virtual environment is a program, and no script.
const MAX_SCRIPT_BYTES: u64 = 1 << 20;

/// The tops of the two trees.
#[derive(Clone, Copy)]
pub struct Relocation<'a> {
    pub from: &'a Path,
    pub to: &'a Path,
}

impl Relocation<'_> {
    /// The target for the copy of a link that lies at `source`, and whose copy has the relative path `link`.
    pub fn target_in_copy(self, source: &Path, link: &Path, target: &Path) -> PathBuf {
        if stays_within(link, target) {
            return target.to_owned();
        }
        let destination = real(&source.with_file_name(target));
        match destination.strip_prefix(self.from) {
            Ok(within) => self.to.join(within),
            Err(_) if target.is_relative() => destination,
            Err(_) => target.to_owned(),
        }
    }

    /// The target for a link that the branch has made. Nothing is looked up, so no link is followed.
    pub fn target_in_original(self, target: &Path) -> PathBuf {
        target.strip_prefix(self.from).map_or_else(|_| target.to_owned(), |within| self.to.join(within))
    }

    /// The new bytes of the file at a relative path, if it needs any.
    ///
    /// A Python virtual environment names itself and the project's sources by absolute paths. Left as they are, tests
    /// in the copy would run the original's code.
    pub fn script(self, file: &Path) -> Option<Vec<u8>> {
        let name = file.file_name()?.to_str()?;
        let is_script = file.parent()?.ends_with("bin");
        let is_search_path =
            name.ends_with(".pth") || name.ends_with(".egg-link") || name.starts_with("__editable__");
        if !is_script && !is_search_path {
            return None;
        }
        let mut folders = file.ancestors().skip(1);
        folders.find(|folder| files::is_virtual_environment(&self.from.join(folder)))?;
        let text = String::from_utf8(files::read(&self.from.join(file), MAX_SCRIPT_BYTES).ok()??).ok()?;
        let relocated = dsh_nesting::relocate(&text, self.from.to_str()?, self.to.to_str()?);
        if relocated == text { None } else { Some(relocated.into_bytes()) }
    }
}

/// Whether the target is relative, and never climbs out of the tree that has the link at the relative path `link`.
fn stays_within(link: &Path, target: &Path) -> bool {
    let mut depth = link.components().count().saturating_sub(1);
    for part in target.components() {
        match part {
            Component::Normal(_) => depth += 1,
            Component::CurDir => {}
            Component::ParentDir if depth > 0 => depth -= 1,
            _ => return false,
        }
    }
    true
}
