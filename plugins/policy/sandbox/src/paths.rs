//! From the paths that callers write to the paths that are opened, and back.

use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use dsh_sdk::Environment;
use dsh_services::CallContext;

/// The temp folder that programs use when they do not ask for `TMPDIR`.
pub const SHARED_TEMP: &str = "/tmp";

/// The folders that one call's paths start from.
pub struct Base {
    /// The session's folder.
    pub cwd: PathBuf,
    /// What `~` stands for.
    pub home: Option<PathBuf>,
}

impl Base {
    /// The base of the running handler.
    pub fn current(environment: &Environment) -> Result<Self> {
        Ok(Self {
            cwd: CallContext::try_current()?.cwd.unwrap_or_else(|| environment.cwd.clone()),
            home: home(environment),
        })
    }

    /// The absolute path that `path` means. `..` is left for the system, which knows about links.
    pub fn resolve(&self, path: &Path) -> Result<PathBuf> {
        ensure!(!path.as_os_str().is_empty(), "the path is empty");
        let joined = if let Ok(rest) = path.strip_prefix("~") {
            self.home
                .as_ref()
                .context("`~` has no meaning, as no home folder is set; give a full path")?
                .join(rest)
        } else if cfg!(windows)
            && let Some(native) = from_git_bash(path)
        {
            native
        } else {
            self.cwd.join(path)
        };
        Ok(path::absolute(joined)?)
    }

    /// As [`resolve`](Self::resolve), with the session's folder for no path or an empty one.
    pub fn resolve_or_cwd(&self, path: Option<&Path>) -> Result<PathBuf> {
        self.resolve(path.filter(|path| !path.as_os_str().is_empty()).unwrap_or(Path::new(".")))
    }

    /// How a result spells `path`: relative to the session's folder if it lies in it.
    pub fn show(&self, path: &Path) -> String {
        path.strip_prefix(&self.cwd).unwrap_or(path).to_string_lossy().replace(path::MAIN_SEPARATOR, "/")
    }
}

/// The user's home folder.
pub fn home(environment: &Environment) -> Option<PathBuf> {
    let home = environment.variables.get(if cfg!(windows) { "USERPROFILE" } else { "HOME" });
    home.filter(|home| !home.is_empty()).map(PathBuf::from)
}

/// Git Bash prints `C:\Users` as `/c/Users`, and a model passes on what it has read.
fn from_git_bash(path: &Path) -> Option<PathBuf> {
    let (drive, rest) = path.to_str()?.strip_prefix('/')?.split_once('/')?;
    match drive.as_bytes() {
        [letter] if letter.is_ascii_alphabetic() => Some(format!("{drive}:/{rest}").into()),
        _ => None,
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn paths_start_at_the_session_or_at_home() {
        let base = Base { cwd: "/work".into(), home: Some("/home/me".into()) };
        for (given, meant) in [
            ("a/./b", "/work/a/b"),
            ("link/../b", "/work/link/../b"),
            ("/c/etc", "/c/etc"),
            ("~/notes", "/home/me/notes"),
            ("~draft", "/work/~draft"),
        ] {
            assert_eq!(base.resolve(Path::new(given)).unwrap().to_str(), Some(meant));
        }
        assert_eq!(base.show(Path::new("/work/a/b")), "a/b");
        assert_eq!(base.show(Path::new("/workshop/a")), "/workshop/a");
    }

    #[test]
    fn git_bash_drives_are_recognised() {
        assert_eq!(from_git_bash(Path::new("/c/Users/me")), Some("c:/Users/me".into()));
        assert_eq!(from_git_bash(Path::new("/tmp/x")), None);
    }
}
