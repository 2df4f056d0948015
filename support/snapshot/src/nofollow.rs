//! Reading and changing files outside the sandbox. Paths are absolute, and no link on them is followed, so a
//! command that swaps a folder for a link cannot lead dsh elsewhere.

#[cfg(not(unix))]
pub use self::portable::*;
#[cfg(unix)]
pub use self::unix::*;

#[cfg(unix)]
mod unix {
    use std::ffi::OsStr;
    use std::fs::{File, Permissions};
    use std::io;
    use std::os::fd::OwnedFd;
    use std::os::unix::fs::PermissionsExt;
    use std::path::Path;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags, mkdirat, openat, renameat, symlinkat, unlinkat};

    const NO_LINK: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);
    /// A folder on the way need not be readable.
    #[cfg(target_os = "linux")]
    const ON_THE_WAY: OFlags = OFlags::PATH.union(OFlags::DIRECTORY);
    #[cfg(not(target_os = "linux"))]
    const ON_THE_WAY: OFlags = OFlags::DIRECTORY;

    /// The open folder of a path, and the last name.
    fn split(path: &Path) -> io::Result<(OwnedFd, &OsStr)> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        let mut folder = openat(CWD, "/", ON_THE_WAY | NO_LINK, Mode::empty())?;
        for step in parent.iter().skip(1) {
            folder = openat(&folder, step, ON_THE_WAY | NO_LINK, Mode::empty())?;
        }
        Ok((folder, name))
    }

    fn open_any(path: &Path) -> io::Result<File> {
        let (folder, name) = split(path)?;
        Ok(openat(folder, name, NO_LINK | OFlags::NONBLOCK | OFlags::NOCTTY, Mode::empty())?.into())
    }

    /// Opens a regular file for reading.
    pub fn open(path: &Path) -> io::Result<File> {
        let file = open_any(path)?;
        dsh_fs::ensure_regular(&file.metadata()?)?;
        Ok(file)
    }

    /// Makes a new file, and opens it for writing.
    pub fn create(path: &Path) -> io::Result<File> {
        let (folder, name) = split(path)?;
        let flags = NO_LINK | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        Ok(openat(folder, name, flags, Mode::RUSR | Mode::WUSR)?.into())
    }

    /// Replaces what is at `to`, unless that is a folder.
    pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
        let (old_folder, old_name) = split(from)?;
        let (new_folder, new_name) = split(to)?;
        Ok(renameat(old_folder, old_name, new_folder, new_name)?)
    }

    /// Sets the permission bits of a file or a folder.
    pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
        open_any(path)?.set_permissions(Permissions::from_mode(mode & 0o777))
    }

    /// Fails if something is there.
    pub fn make_folder(path: &Path) -> io::Result<()> {
        let (folder, name) = split(path)?;
        Ok(mkdirat(folder, name, Mode::RWXU | Mode::RWXG | Mode::RWXO)?)
    }

    /// Fails if something is there.
    pub fn make_link(path: &Path, target: &Path) -> io::Result<()> {
        let (folder, name) = split(path)?;
        Ok(symlinkat(target, folder, name)?)
    }

    /// Fails unless it is empty.
    pub fn remove_folder(path: &Path) -> io::Result<()> {
        let (folder, name) = split(path)?;
        Ok(unlinkat(folder, name, AtFlags::REMOVEDIR)?)
    }

    /// Removes anything but a folder.
    pub fn unlink(path: &Path) -> io::Result<()> {
        let (folder, name) = split(path)?;
        Ok(unlinkat(folder, name, AtFlags::empty())?)
    }
}

/// No sandbox confines commands here, so a link gains them nothing.
#[cfg(not(unix))]
mod portable {
    use std::fs::{self, File};
    use std::io;
    use std::path::Path;

    /// Opens a regular file for reading.
    pub fn open(path: &Path) -> io::Result<File> {
        dsh_fs::open_regular(path, dsh_fs::Link::Refuse)
    }

    /// Makes a new file, and opens it for writing.
    pub fn create(path: &Path) -> io::Result<File> {
        File::create_new(path)
    }

    /// Replaces what is at `to`, unless that is a folder.
    pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    /// Fails if something is there.
    pub fn make_folder(path: &Path) -> io::Result<()> {
        fs::create_dir(path)
    }

    /// Fails unless it is empty.
    pub fn remove_folder(path: &Path) -> io::Result<()> {
        fs::remove_dir(path)
    }

    /// Removes anything but a folder.
    pub fn unlink(path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    /// There are no modes to set.
    pub fn set_mode(_: &Path, _: u32) -> io::Result<()> {
        Ok(())
    }

    /// Fails if something is there.
    pub fn make_link(path: &Path, target: &Path) -> io::Result<()> {
        std::os::windows::fs::symlink_file(target, path)
    }
}
