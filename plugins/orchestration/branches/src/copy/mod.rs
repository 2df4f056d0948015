//! A branch's private copy of the workspace. All that is here blocks.
//!
//! In a repository the whole checkout is copied, so that git and paths such as `../common` work in it.

mod apply;
mod describe;
mod files;
mod folder;
mod git;
mod hidden;
mod inventory;
mod make;
mod plan;
mod relocate;
mod scan;
mod trash;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use dsh_snapshot::{Content, Stat};

use self::folder::BranchFolder;
pub use self::hidden::Hidden;
pub use self::inventory::Limits;
pub use self::make::Source;
pub use self::plan::{Plan, Step};
pub use self::trash::Trash;

/// Its files go to the [`Trash`] when it is dropped.
pub struct PrivateCopy {
    folder: BranchFolder,
    /// The real path of what was copied: the workspace, or the top of its repository.
    pub original: PathBuf,
    /// The copy of that. Relative paths start at either of the two.
    pub top: PathBuf,
    /// The workspace, as a relative path.
    workspace: PathBuf,
    limits: Limits,
    /// All that was copied, by relative path.
    base: BTreeMap<PathBuf, Base>,
}

/// A file, a link or a folder as it was when the branch was opened.
struct Base {
    in_original: Content,
    /// It differs from that only if it has been [relocated](relocate).
    in_copy: Content,
    /// While a file of the copy has this, it need not be read. None if a write could leave it the same.
    stat: Option<Stat>,
}

impl PrivateCopy {
    /// The folder of the branch's session.
    pub fn cwd(&self) -> PathBuf {
        self.top.join(&self.workspace).components().collect()
    }

    pub fn temp(&self) -> PathBuf {
        self.folder.path.join("temp")
    }

    /// A relative path as the user knows it: from the workspace, and in Unicode.
    pub fn shown(&self, path: &Path) -> PathBuf {
        let shared = self.workspace.iter().zip(path).take_while(|(a, b)| a == b).count();
        let way_up = self.workspace.iter().skip(shared).map(|_| "..".into());
        let way_down = path.iter().skip(shared).map(|name| name.to_string_lossy().into_owned());
        way_up.chain(way_down).collect()
    }
}
