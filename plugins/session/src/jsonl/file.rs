//! One session's file.
//!
//! A crash can leave the last line cut. Readers skip such a line, and the next writer removes it.

use std::cell::{Cell, RefCell};
use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, BufRead, BufReader, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail};
use dsh_sdk::{Fault, Result, blocking};
use dsh_services::sessions::{LOCKED, Opened, RawEvent};

pub struct Reader {
    path: PathBuf,
    lines: BufReader<File>,
    /// How many events have been read.
    events: u64,
    /// Where the last of them ends.
    end: u64,
    /// Whether the last of them lacks its line break.
    unterminated: bool,
}

impl Reader {
    pub fn open(path: PathBuf) -> Result<Option<Self>> {
        match File::open(&path) {
            Ok(file) => {
                Ok(Some(Self { path, lines: BufReader::new(file), events: 0, end: 0, unterminated: false }))
            }
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
        }
    }

    /// The next events, up to about `bytes`; none at the end.
    pub fn batch(&mut self, bytes: usize) -> Result<Vec<RawEvent>> {
        let (mut batch, start, mut line) = (Vec::new(), self.end, Vec::new());
        while self.end - start < bytes as u64 && !self.unterminated {
            line.clear();
            self.lines
                .read_until(b'\n', &mut line)
                .with_context(|| format!("cannot read {}", self.path.display()))?;
            self.unterminated = !line.ends_with(b"\n");
            match serde_json::from_slice(&line) {
                Ok(event) => batch.push(event),
                Err(_) if self.unterminated => break,
                Err(error) => {
                    bail!("{}:{}: the log is damaged here: {error}", self.path.display(), self.events + 1)
                }
            }
            self.events += 1;
            self.end += line.len() as u64;
        }
        Ok(batch)
    }
}

/// The one writer of a file, which holds the system's lock on it.
pub struct Writer {
    path: PathBuf,
    file: Arc<File>,
    events: Cell<u64>,
    last: RefCell<Option<RawEvent>>,
    /// Where the last whole event ends.
    end: Cell<u64>,
    /// How much is known to be on the disk.
    synced: Cell<u64>,
    /// Whether something was written since a sync last began.
    dirty: Cell<bool>,
}

impl Writer {
    pub async fn open(path: PathBuf) -> Result<Self> {
        blocking(move || {
            let mut file = create(&path).with_context(|| format!("cannot write {}", path.display()))?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    return Err(
                        Fault::new(LOCKED, format!("another process is writing {}", path.display())).into()
                    );
                }
                other => other.with_context(|| format!("cannot lock {}", path.display()))?,
            }
            let lines = BufReader::new(file.try_clone()?);
            let mut reader = Reader { path, lines, events: 0, end: 0, unterminated: false };
            let mut last = RefCell::new(None);
            while let Some(event) = reader.batch(crate::BATCH_BYTES)?.pop() {
                *last.get_mut() = Some(event);
            }
            let Reader { path, events, mut end, .. } = reader;
            cut(&file, end)?;
            if end > 0 && !ends_with_break(&file)? {
                file.write_all(b"\n")?;
                end += 1;
            }
            let (events, synced, end) = (Cell::new(events), Cell::new(end), Cell::new(end));
            Ok(Self { path, file: Arc::new(file), events, last, end, synced, dirty: Cell::new(false) })
        })
        .await
    }

    pub fn events(&self) -> u64 {
        self.events.get()
    }

    pub fn opened(&self) -> Opened {
        Opened { events: self.events(), last: self.last.borrow().clone() }
    }

    /// Writes all of `events` or none. Gives whether a sync is newly due.
    pub fn append(&self, mut events: Vec<RawEvent>) -> Result<bool> {
        let mut lines = String::new();
        for event in &events {
            // JSON can have a raw line break only as white space.
            lines.extend(event.get().split('\n'));
            lines.push('\n');
        }
        if let Err(error) = (&*self.file).write_all(lines.as_bytes()) {
            let _ = cut(&self.file, self.end.get());
            return Err(error).with_context(|| format!("cannot write {}", self.path.display()));
        }
        self.events.set(self.events() + events.len() as u64);
        self.end.set(self.end.get() + lines.len() as u64);
        let Some(last) = events.pop() else { return Ok(false) };
        self.last.replace(Some(last));
        Ok(!self.dirty.replace(true))
    }

    pub async fn sync(&self) -> Result<()> {
        let (end, synced) = (self.end.get(), self.synced.get());
        self.dirty.set(false);
        if synced == end {
            return Ok(());
        }
        // A new file's name is not safe until its folder is synced too.
        let folder = self.path.parent().filter(|_| synced == 0 && cfg!(unix)).map(Path::to_owned);
        let file = Arc::clone(&self.file);
        let sync = move || {
            file.sync_data()?;
            Ok(folder.map_or(Ok(()), |folder| File::open(folder)?.sync_all())?)
        };
        blocking(sync).await.with_context(|| format!("cannot sync {}", self.path.display()))?;
        self.synced.set(self.synced.get().max(end));
        Ok(())
    }
}

impl Drop for Writer {
    /// A child between its fork and its exec shares the descriptor, and would keep the lock.
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}

fn create(path: &Path) -> io::Result<File> {
    let (mut folder, mut options) = (DirBuilder::new(), OpenOptions::new());
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    folder.recursive(true).create(path.parent().unwrap_or(path))?;
    options.read(true).write(true).create(true).truncate(false).open(path)
}

/// Removes what follows `end`, and goes there.
fn cut(mut file: &File, end: u64) -> io::Result<()> {
    if file.metadata()?.len() != end {
        file.set_len(end)?;
    }
    file.seek(SeekFrom::Start(end)).map(drop)
}

fn ends_with_break(mut file: &File) -> io::Result<bool> {
    let mut last = [0];
    file.seek(SeekFrom::End(-1))?;
    io::Read::read_exact(&mut file, &mut last)?;
    Ok(last == *b"\n")
}
