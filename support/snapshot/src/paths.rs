//! What paths stand for.

use std::path::{Path, PathBuf};

/// How many links that lead to nothing are followed. They may form a circle.
const MAX_LINKS: u32 = 4;

/// The folders in which version control keeps a history.
const HISTORIES: [&str; 4] = [".git", ".hg", ".jj", ".svn"];

/// Whether a folder of this name is one in which version control keeps a history.
pub fn is_history(name: &str) -> bool {
    HISTORIES.iter().any(|history| name.eq_ignore_ascii_case(history))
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
