//! The database file: making it, checking its version, and syncing it.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use dsh_services::claim::private_file;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

/// The schema that this version reads and writes.
const VERSION: i32 = 1;
/// Tells this database from another program's: "dsh" in ASCII.
const APPLICATION: i32 = 0x64_73_68;
/// Limit: The wait for another process's write to SQLite. Past it, the turn fails.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

pub fn connect(path: &Path) -> Result<Connection> {
    // Only if it is missing: closing a descriptor would release this process's locks on the file.
    if !path.exists() {
        private_file(path)?;
    }
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut db = Connection::open_with_flags(path, flags)?;
    db.busy_timeout(BUSY_TIMEOUT)?;
    let is_new = is_empty(&db)?;
    use_write_ahead_log(&db)?;
    db.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")?;
    if is_new {
        let change = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if is_empty(&change)? {
            change.execute_batch(include_str!("schema.sql"))?;
            change.pragma_update(None, "application_id", APPLICATION)?;
            change.pragma_update(None, "user_version", VERSION)?;
        }
        change.commit()?;
    }
    Ok(db)
}

/// Fails for a database that this version must not touch.
fn is_empty(db: &Connection) -> Result<bool> {
    let (tables, application, version): (i64, i32, i32) = db.query_row(
        "SELECT (SELECT count(*) FROM sqlite_schema), application_id, user_version
         FROM pragma_application_id, pragma_user_version",
        [],
        |row| row.try_into(),
    )?;
    ensure!(tables == 0 || application == APPLICATION, "it is another program's database");
    ensure!(version <= VERSION, "it has schema {version}, from a later dsh; this one reads up to {VERSION}");
    Ok(tables == 0)
}

/// SQLite does not wait for others who are making this change at the same moment.
fn use_write_ahead_log(db: &Connection) -> rusqlite::Result<()> {
    let began = Instant::now();
    loop {
        match db.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && began.elapsed() < BUSY_TIMEOUT =>
            {
                std::thread::sleep(Duration::from_millis(5))
            }
            changed => return changed,
        }
    }
}

/// A commit reaches the write-ahead log and no further, so this makes all so far survive the machine.
/// SQLite holds no lock on that file, and removes it only when the last connection closes.
pub fn sync(db: &Connection) -> Result<()> {
    Ok(File::options().write(true).open(format!("{}-wal", db.path().unwrap_or_default()))?.sync_data()?)
}
