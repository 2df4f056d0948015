//! git's rules for what is ignored.

use std::path::Path;
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};

use crate::git::{Repository, read_file};

const MAX_BYTES: u64 = 1 << 20;

/// The ignore files that apply in one folder, the nearest last.
#[derive(Clone, Default)]
pub struct Ignores {
    files: Vec<Arc<Gitignore>>,
    /// Whether the folder is in a repository.
    pub in_repository: bool,
}

impl Ignores {
    /// Those of a repository's top, without its `.gitignore`. Nothing from above a repository counts in it.
    pub fn of(repository: &Repository) -> Self {
        let mut ignores = Self { files: Vec::new(), in_repository: true };
        for file in gitconfig_excludes_path().into_iter().chain([repository.exclude_file()]) {
            ignores.add(&repository.top, &file);
        }
        ignores
    }

    /// Adds the `.gitignore` of a folder. Like git, it does not follow a link.
    pub fn enter(&mut self, folder: &Path) {
        let file = folder.join(".gitignore");
        if !file.is_symlink() {
            self.add(folder, &file);
        }
    }

    fn add(&mut self, folder: &Path, file: &Path) {
        let Some(bytes) = read_file(file, MAX_BYTES) else { return };
        let mut builder = GitignoreBuilder::new(folder);
        for line in String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines() {
            // A malformed line ignores nothing.
            let _ = builder.add_line(None, line);
        }
        self.files.extend(builder.build().ok().filter(|rules| !rules.is_empty()).map(Arc::new));
    }

    /// Whether something that lies right in the folder is ignored.
    pub fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        let mut matches = self.files.iter().rev().map(|rules| rules.matched(path, is_folder));
        match matches.find(|found| !found.is_none()) {
            Some(found) => found.is_ignore(),
            None => is_folder && !self.in_repository && is_generated(path),
        }
    }
}

/// Without a repository, nobody has had a reason to list these folders.
fn is_generated(folder: &Path) -> bool {
    ["node_modules", "__pycache__"].iter().any(|name| folder.ends_with(name))
        || ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|name| folder.join(name).exists())
}
