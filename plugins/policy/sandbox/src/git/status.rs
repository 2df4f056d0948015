//! A checkout's branch and uncommitted files, found without running anything that a config names.
//!
//! `git status` runs the config's fsmonitor and filters. So git gets a common folder of dsh's own, which links
//! to the repository's objects and refs, and has a config with only the settings that are listed here.
//!
//! Since no filter runs, a touched file that has one, such as Git LFS, may be listed although it is unchanged.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use tempfile::TempDir;

use super::config::{self, Setting};
use super::{pointer_target, program};
use crate::disk::read_small;

/// Limit: The wait for git's list of uncommitted files, before the first request. Past it, the prompt goes without
/// the list.
const TIMEOUT: Duration = Duration::from_secs(1);
const MAX_HEAD_BYTES: u64 = 4096;
const SHORT_ID_CHARS: usize = 12;
/// What `HEAD` names when the refs are in a table.
const REFTABLE_BRANCH: &str = ".invalid";
const LINKED: [&str; 5] = ["objects", "refs", "packed-refs", "reftable", "info"];
/// The settings that decide how the repository is read, and what counts as a change.
const COPIED: [&str; 15] = [
    "core.repositoryformatversion",
    "core.filemode",
    "core.ignorecase",
    "core.precomposeunicode",
    "core.symlinks",
    "core.autocrlf",
    "core.eol",
    "core.trustctime",
    "core.excludesfile",
    "core.sparsecheckout",
    "core.sparsecheckoutcone",
    "index.sparse",
    "status.showuntrackedfiles",
    "extensions.objectformat",
    "extensions.refstorage",
];
/// The status of a submodule's files would be asked of another git, under the submodule's own config.
const STATUS: [&str; 5] = ["status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=dirty"];

pub struct Checkout {
    pub top: PathBuf,
    /// The git folder that all worktrees share.
    pub common: PathBuf,
    pub home: Option<PathBuf>,
    /// A folder that no confined command can write to.
    pub private: PathBuf,
}

pub enum Head {
    Branch(String),
    Detached(String),
}

/// A file that differs from the last commit.
pub struct Change {
    /// As in `git status --short`, such as `M` or `??`.
    pub state: String,
    /// From the top.
    pub path: String,
}

impl Checkout {
    pub fn head(&self) -> Option<Head> {
        let git_folder = pointer_target(&self.top.join(".git"))?;
        let head = read_small(&git_folder.join("HEAD"), MAX_HEAD_BYTES)?;
        let head = String::from_utf8_lossy(&head);
        match head.trim().strip_prefix("ref: refs/heads/") {
            Some(REFTABLE_BRANCH) => {
                let name = self.ask(&["symbolic-ref", "--short", "HEAD"])?;
                Some(Head::Branch(name.trim().to_owned()))
            }
            Some(name) => Some(Head::Branch(name.to_owned())),
            None => {
                let id =
                    head.get(..SHORT_ID_CHARS).filter(|id| id.bytes().all(|it| it.is_ascii_hexdigit()))?;
                Some(Head::Detached(id.to_owned()))
            }
        }
    }

    /// None if git fails, is missing or takes too long.
    pub fn changes(&self) -> Option<Vec<Change>> {
        let change = |entry: &str| {
            let (state, path) = entry.split_at_checked(3)?;
            Some(Change { state: state.trim().to_owned(), path: path.to_owned() })
        };
        Some(self.ask(&STATUS)?.split_terminator('\0').filter_map(change).collect())
    }

    fn ask(&self, args: &[&str]) -> Option<String> {
        let common = self.make_common_folder().ok()?;
        let mut git = program::command(Some(&pointer_target(&self.top.join(".git"))?), args)?;
        git.current_dir(&self.top).env("GIT_WORK_TREE", &self.top).env("GIT_COMMON_DIR", common.path());
        // Without optional locks, git does not write the index back.
        git.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_OPTIONAL_LOCKS", "0");
        Some(String::from_utf8_lossy(&program::run(git, b"", TIMEOUT)?).into_owned())
    }

    fn make_common_folder(&self) -> io::Result<TempDir> {
        let folder = tempfile::Builder::new().prefix("git-status-").tempdir_in(&self.private)?;
        for name in LINKED {
            link(&self.common.join(name), &folder.path().join(name))?;
        }
        let text: String = self.settings().iter().map(Setting::to_text).collect();
        fs::write(folder.path().join("config"), text)?;
        Ok(folder)
    }

    /// A later one outranks an earlier one.
    fn settings(&self) -> Vec<Setting> {
        let mut settings = Vec::new();
        if let Some(home) = &self.home {
            let value = Some("~/.config/git/ignore".to_owned());
            settings.push(Setting { key: "core.excludesfile".to_owned(), value });
            for file in config::users_files(home).iter().rev() {
                settings.extend(config::settings_if_it_mentions(file, &["excludesfile", "autocrlf"]));
            }
        }
        let own = read_small(&self.common.join("config"), config::MAX_BYTES);
        settings.extend(own.and_then(|content| config::parse(&content)).unwrap_or_default());
        settings.retain(|setting| COPIED.contains(&setting.key.as_str()));
        // This git has no HOME, so that it does not read the user's config.
        for value in settings.iter_mut().filter_map(|setting| setting.value.as_mut()) {
            if let Some((home, below)) = self.home.as_ref().zip(value.strip_prefix("~/")) {
                *value = home.join(below).to_string_lossy().into_owned();
            }
        }
        settings
    }
}

#[cfg(unix)]
fn link(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

#[cfg(not(unix))]
fn link(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
