//! What must not be read for a session.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use dsh_sdk::Folders;
use dsh_services::{sandbox, worktrees};
use dsh_snapshot::real;

/// All its paths are real.
pub struct Hidden {
    /// Whether the sandbox hides a path, or makes an exception of it. The nearest one above a path decides.
    marks: HashMap<PathBuf, bool>,
    /// dsh's own folders.
    own: [PathBuf; 3],
}

impl Hidden {
    pub fn new(sandbox::Hidden { paths, exceptions }: sandbox::Hidden, folders: &Folders) -> Self {
        let mut marks: HashMap<_, _> = paths.into_iter().map(|path| (path, true)).collect();
        marks.extend(exceptions.into_iter().map(|path| (path, false)));
        Self { marks, own: [&folders.config, &folders.data, &folders.cache].map(|folder| real(folder)) }
    }

    /// Whether a walk must leave out a path that it has come to. A hidden folder is entered for its exceptions.
    pub fn skips(&self, path: &Path) -> bool {
        if self.own.iter().any(|own| own == path) || path.ends_with(worktrees::FOLDER) {
            return true;
        }
        let is_hidden = path.ancestors().find_map(|above| self.marks.get(above)) == Some(&true);
        is_hidden && !self.marks.iter().any(|(marked, is_hidden)| !is_hidden && marked.starts_with(path))
    }

    /// Whether it lies in one of dsh's own folders, as the copy of another branch does.
    pub fn is_in_own_folder(&self, path: &Path) -> bool {
        self.own.iter().any(|own| path.starts_with(own))
    }
}
