//! Replacing a file's content in place.
//!
//! Renaming a new file over the old one would cut its hard links and drop its owner and extended
//! attributes. So the file is overwritten, in an order that a full disk cannot turn into a loss.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use dsh_sdk::Fault;
use dsh_services::files::{CHANGED, Version, Written};
use sha2::{Digest, Sha256};

use super::place::Place;
use super::{regular, version};

/// How long to wait for another process's lock. Another dsh holds it for one write.
const LOCK_PATIENCE: Duration = Duration::from_secs(5);

/// `path` is a real one, as for [`remove`].
pub fn write(path: &Path, content: &[u8], expect: Option<&Version>) -> Result<Written> {
    let created = !path.try_exists()?;
    if !created {
        regular::check(&regular::metadata(path)?)?;
    } else if expect.is_some() {
        bail!(changed());
    }
    let place = Place::reach(path, created).context("cannot open or make its folder")?;
    let mut file = place.open(created)?;
    regular::check(&file.metadata()?)?;
    lock(&file)?;
    ensure_version(&mut file, expect)?;
    let replaced = replace(&mut file, content);
    if replaced.is_err() && created {
        let _ = place.remove();
    }
    replaced.map(|()| Written { created })
}

pub fn remove(path: &Path, expect: Option<&Version>) -> Result<()> {
    let mut file = regular::open(path)?;
    lock(&file)?;
    ensure_version(&mut file, expect)?;
    Ok(Place::reach(path, false)?.remove()?)
}

fn changed() -> Fault {
    Fault::new(CHANGED, "it has changed since it was read")
}

fn ensure_version(file: &mut File, expect: Option<&Version>) -> Result<()> {
    let Some(expected) = expect else { return Ok(()) };
    let mut present = Sha256::new();
    io::copy(file, &mut present)?;
    if version(present) == *expected { Ok(()) } else { Err(changed().into()) }
}

/// Keeps other dsh processes out from the check of the version to the end of the write.
fn lock(file: &File) -> Result<()> {
    let deadline = Instant::now() + LOCK_PATIENCE;
    // Any other error is from a file system without locks, which must stay writable.
    while let Err(TryLockError::WouldBlock) = file.try_lock() {
        if Instant::now() > deadline {
            bail!("another program holds a lock on it; try again when that has finished");
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    Ok(())
}

/// What [`replace`] needs of a file. Tests supply one on a disk that fills up.
trait Storage: Read + Write + Seek {
    fn truncate(&mut self, length: u64) -> io::Result<()>;

    /// Network file systems report a lack of space only here.
    fn sync(&mut self) -> io::Result<()>;

    fn put(&mut self, at: usize, bytes: &[u8]) -> io::Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        self.seek(SeekFrom::Start(at as u64))?;
        self.write_all(bytes)?;
        self.sync()
    }
}

impl Storage for File {
    fn truncate(&mut self, length: u64) -> io::Result<()> {
        self.set_len(length)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.sync_data()
    }
}

fn replace(file: &mut impl Storage, new: &[u8]) -> Result<()> {
    const INTACT: &str = "the write failed, and nothing was changed";
    let old_length = file.seek(SeekFrom::End(0))?;
    file.rewind()?;
    let mut old = Vec::new();
    Read::by_ref(file).take(new.len() as u64).read_to_end(&mut old)?;
    let (overlap, growth) = new.split_at(old.len());

    // The new space is claimed first, while every old byte is still in place.
    if let Err(error) = file.put(old.len(), growth) {
        file.truncate(old_length)?;
        return Err(error).context(INTACT);
    }
    // On a copy-on-write file system, overwriting takes space too.
    let same = old.iter().zip(overlap).take_while(|(old, new)| old == new).count();
    if let Err(error) = file.put(same, &overlap[same..]) {
        let outcome = match file.truncate(old_length).and_then(|()| file.put(same, &old[same..])) {
            Ok(()) => INTACT.to_owned(),
            Err(_) => match rescue(file, &old, old_length) {
                Ok(copy) => format!("the write failed halfway; the old content is in {}", copy.display()),
                Err(error) => format!("the write failed halfway, and no copy could be saved ({error})"),
            },
        };
        return Err(error).context(outcome);
    }
    Ok(file.truncate(new.len() as u64)?)
}

/// Saves the old content elsewhere: its `start` from memory, and the untouched rest from the file.
fn rescue(file: &mut impl Storage, start: &[u8], length: u64) -> io::Result<PathBuf> {
    let mut copy = tempfile::Builder::new().prefix("dsh-rescued-").tempfile()?;
    file.seek(SeekFrom::Start(start.len() as u64))?;
    io::copy(&mut start.chain(file).take(length), &mut copy)?;
    Ok(copy.keep()?.1)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Cursor;

    use super::*;

    /// A file that cannot grow past `capacity`, and takes only `budget` more bytes anywhere.
    struct Cramped {
        bytes: Cursor<Vec<u8>>,
        capacity: u64,
        budget: usize,
    }

    impl Read for Cramped {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.bytes.read(buffer)
        }
    }

    impl Seek for Cramped {
        fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
            self.bytes.seek(to)
        }
    }

    impl Write for Cramped {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            if self.budget == 0 || self.bytes.position() >= self.capacity {
                return Err(io::ErrorKind::StorageFull.into());
            }
            self.budget -= 1;
            self.bytes.write(&bytes[..1])
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    impl Storage for Cramped {
        fn truncate(&mut self, length: u64) -> io::Result<()> {
            self.bytes.get_mut().truncate(length as usize);
            Ok(())
        }

        fn sync(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    #[test]
    fn a_full_disk_leaves_the_old_content() {
        let mut file = Cramped { bytes: Cursor::new(b"old".to_vec()), capacity: 5, budget: usize::MAX };
        let error = replace(&mut file, b"much longer").unwrap_err();
        assert_eq!(error.to_string(), "the write failed, and nothing was changed");
        assert_eq!(file.bytes.get_ref(), b"old");
        replace(&mut file, b"fits!").unwrap();
        assert_eq!(file.bytes.get_ref(), b"fits!");
    }

    #[test]
    fn a_disk_that_refuses_overwrites_leaves_a_copy() {
        let mut file = Cramped { bytes: Cursor::new(b"the old content".to_vec()), capacity: 99, budget: 2 };
        let error = replace(&mut file, b"the new").unwrap_err().to_string();
        let (_, copy) = error.split_once("the old content is in ").unwrap();
        let saved = fs::read(copy).unwrap();
        fs::remove_file(copy).unwrap();
        assert_eq!(saved, b"the old content");
    }

    #[test]
    fn of_writers_that_expect_one_version_one_wins() {
        let folder = tempfile::tempdir().unwrap();
        let path = &folder.path().canonicalize().unwrap().join("new/file");
        assert!(write(path, b"first", None).unwrap().created);
        let first = &version(Sha256::new_with_prefix(b"first"));
        let results = std::thread::scope(|scope| {
            let writers = ["a", "bb", "third", "a longer one"]
                .map(|text| scope.spawn(move || write(path, text.as_bytes(), Some(first)).map(|_| text)));
            writers.map(|writer| writer.join().unwrap())
        });
        let winners: Vec<_> = results.iter().flatten().copied().collect();
        assert_eq!(winners, [fs::read_to_string(path).unwrap()]);
        for error in results.into_iter().filter_map(Result::err) {
            assert_eq!(error.downcast::<Fault>().unwrap().code, CHANGED);
        }
    }
}
