//! A file that holds some room on the disk. SQLite needs room even to list or delete sessions, which is
//! just what a user with a full disk wants to do.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use dsh_services::claim::private_file;
use rusqlite::ErrorCode;

/// Limit: The disk space that is held beside the database, and given up to list and delete sessions on a full disk. A
/// session with a larger event may need more.
const BYTES: usize = 1 << 20;

fn path(database: &Path) -> PathBuf {
    let mut path = database.as_os_str().to_owned();
    path.push("-reserve");
    path.into()
}

/// Makes the file if it is missing and there is room.
pub fn keep(database: &Path) {
    let path = path(database);
    if path.exists() {
        return;
    }
    // Written, since a file of holes would hold nothing.
    if private_file(&path).and_then(|mut file| file.write_all(&vec![0; BYTES])).is_err() {
        let _ = fs::remove_file(&path);
    }
}

/// Gives the room up if `error` may be for the lack of it, and tells whether it may be.
pub fn release_for(database: &Path, error: &anyhow::Error) -> bool {
    let code = error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
    let may_be_full = matches!(code, Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure));
    if may_be_full {
        let _ = fs::remove_file(path(database));
    }
    may_be_full
}
