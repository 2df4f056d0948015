//! Removing copies in the background. A large one can take a minute, which is more than a row has for its stop. So
//! `rm` does the work, and can finish it after dsh has exited.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use dsh_lock::LockFile;
use dsh_sdk::blocking;
use dsh_snapshot::nofollow;
use parking_lot::Mutex;

const POLL: Duration = Duration::from_millis(5);

/// The removals that are under way.
#[derive(Clone, Default)]
pub struct Trash(Arc<Mutex<Vec<Removal>>>);

struct Removal {
    folder: PathBuf,
    /// None on a system without that program.
    rm: Option<Child>,
    /// Keeps sweeps away meanwhile.
    _lock: LockFile,
}

impl Trash {
    pub(super) fn add(&self, folder: PathBuf, lock: LockFile) {
        // By its full path, since commands may be able to write to a folder of `PATH`.
        let mut rm = Command::new("/bin/rm");
        rm.arg("-rf").arg(&folder).env_clear().current_dir("/");
        rm.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        // So that a Ctrl-C for dsh does not reach it.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut rm, 0);
        self.0.lock().push(Removal { folder, rm: rm.spawn().ok(), _lock: lock });
    }

    /// Waits for each `rm`, and removes what it has left, such as read-only folders.
    pub async fn empty(&self) {
        loop {
            let ended: Vec<_> = self.0.lock().extract_if(.., Removal::has_ended).collect();
            for removal in ended {
                let _ = blocking(move || {
                    removal.finish();
                    Ok(())
                })
                .await;
            }
            if self.0.lock().is_empty() {
                return;
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

impl Removal {
    fn has_ended(&mut self) -> bool {
        self.rm.as_mut().is_none_or(|rm| !matches!(rm.try_wait(), Ok(None)))
    }

    fn finish(self) {
        if let Err(error) = remove_tree(&self.folder) {
            tracing::warn!(
                "cannot remove {}, which the next branch tries again: {error}",
                self.folder.display()
            );
        }
    }
}

/// Removes a folder if it is there, also one with read-only folders in it.
pub fn remove_tree(root: &Path) -> io::Result<()> {
    match fs::remove_dir_all(root) {
        Err(error) if error.kind() != ErrorKind::NotFound => {}
        _ => return Ok(()),
    }
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        // A folder that cannot be read cannot be opened either, and has to be changed by its path.
        #[cfg(unix)]
        if nofollow::set_mode(&folder, 0o700).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
        {
            fs::set_permissions(&folder, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        }
        #[cfg(not(unix))]
        nofollow::set_mode(&folder, 0o700)?;
        for entry in fs::read_dir(&folder)?.flatten() {
            if entry.file_type()?.is_dir() {
                folders.push(entry.path());
            }
        }
    }
    fs::remove_dir_all(root)
}
