//! Changing a file at exactly the real path that was allowed.
//!
//! A running command can turn a folder into a link between the check and the change. So the path is
//! opened one name at a time, and no link is followed.

use std::fs::File;
use std::io;
use std::path::Path;

#[cfg(unix)]
pub use unix::Place;

/// Here no command is confined, so none has anything to gain from that race.
#[cfg(not(unix))]
pub struct Place<'a>(&'a Path);

#[cfg(not(unix))]
impl<'a> Place<'a> {
    pub fn reach(real: &'a Path, make_folders: bool) -> io::Result<Self> {
        real.parent().filter(|_| make_folders).map(std::fs::create_dir_all).transpose()?;
        Ok(Self(real))
    }

    pub fn open(&self, create: bool) -> io::Result<File> {
        File::options().read(true).write(true).create(create).open(self.0)
    }

    pub fn remove(&self) -> io::Result<()> {
        std::fs::remove_file(self.0)
    }
}

#[cfg(unix)]
mod unix {
    use std::ffi::OsStr;
    use std::os::fd::OwnedFd;

    use rustix::fs::{AtFlags, Mode, OFlags, mkdirat, open, openat, unlinkat};
    use rustix::io::Errno;

    use super::{File, Path, io};

    /// On Linux a folder can be passed without the right to list it.
    #[cfg(target_os = "linux")]
    const PASS: OFlags = OFlags::PATH;
    #[cfg(not(target_os = "linux"))]
    const PASS: OFlags = OFlags::RDONLY;
    const EXACTLY: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);

    /// A name in an open folder.
    pub struct Place<'a>(OwnedFd, &'a OsStr);

    impl<'a> Place<'a> {
        pub fn reach(real: &'a Path, make_folders: bool) -> io::Result<Self> {
            let (above, name) = real.parent().zip(real.file_name()).ok_or(io::ErrorKind::IsADirectory)?;
            let flags = PASS | EXACTLY | OFlags::DIRECTORY;
            let mut folder = open("/", flags, Mode::empty())?;
            for name in above.iter().skip(1) {
                folder = match openat(&folder, name, flags, Mode::empty()) {
                    Err(Errno::NOENT) if make_folders => match mkdirat(&folder, name, Mode::from(0o777)) {
                        Ok(()) | Err(Errno::EXIST) => openat(&folder, name, flags, Mode::empty())?,
                        Err(error) => return Err(error.into()),
                    },
                    next => next?,
                };
            }
            Ok(Self(folder, name))
        }

        pub fn open(&self, create: bool) -> io::Result<File> {
            let mut flags = EXACTLY | OFlags::RDWR | OFlags::NONBLOCK | OFlags::NOCTTY;
            flags.set(OFlags::CREATE, create);
            Ok(openat(&self.0, self.1, flags, Mode::from(0o666))?.into())
        }

        pub fn remove(&self) -> io::Result<()> {
            Ok(unlinkat(&self.0, self.1, AtFlags::empty())?)
        }
    }

    #[cfg(test)]
    mod tests {
        use super::Place;

        #[test]
        fn a_link_that_has_appeared_since_the_check_is_not_followed() {
            let scratch = tempfile::tempdir().unwrap();
            let root = scratch.path().canonicalize().unwrap();
            std::os::unix::fs::symlink(&root, root.join("folder")).unwrap();
            std::os::unix::fs::symlink(root.join("target"), root.join("file")).unwrap();
            let write = |path: &str| Place::reach(&root.join(path), true)?.open(true);
            assert!(write("folder/target").is_err() && write("file").is_err());
            assert!(write("new/file").is_ok() && !root.join("target").exists());
        }
    }
}
