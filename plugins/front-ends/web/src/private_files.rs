//! Writing files that only the user may read.

use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

/// Makes or replaces a file, and the folders above it. A reader gets the old content or the new, also after a crash.
pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    dsh_lock::private_folder(folder)?;
    let mut new = NamedTempFile::new_in(folder)?;
    new.write_all(bytes)?;
    new.as_file().sync_all()?;
    new.persist(path)?;
    Ok(())
}
