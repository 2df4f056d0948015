//! Reading and copying single files. A command may swap any of them for a link, so none is followed.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::Path;

use dsh_snapshot::{Content, Stat, nofollow};
use sha2::{Digest, Sha256};

const CACHE_TAG: &[u8] = b"Signature: 8a477f597d28d172789f06886806bc55";

/// What is at a path that has this `metadata`.
pub fn content(path: &Path, metadata: &Metadata) -> io::Result<Content> {
    let mode = Stat::of(metadata).mode;
    Ok(if metadata.is_dir() {
        Content::Folder { mode }
    } else if metadata.is_symlink() {
        Content::Link { target: fs::read_link(path)? }
    } else if metadata.is_file() {
        Content::Present { sha256: hash(nofollow::open(path)?)?, mode }
    } else {
        Content::Unknown { why: "it is a pipe, a socket or a device".to_owned() }
    })
}

pub fn hash(mut bytes: impl Read) -> io::Result<String> {
    let mut hasher = Sha256::new();
    io::copy(&mut bytes, &mut hasher)?;
    Ok(format!("{:x}", hasher.finalize()))
}

/// The bytes of a file. None if it has more than `max_bytes`.
pub fn read(path: &Path, max_bytes: u64) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    nofollow::open(path)?.take(max_bytes + 1).read_to_end(&mut bytes)?;
    Ok(if bytes.len() as u64 > max_bytes { None } else { Some(bytes) })
}

/// Makes a new file in a folder of dsh's own. The two share their blocks where the file system can do that.
pub fn clone_to(source: &mut File, destination: &Path) -> io::Result<File> {
    #[cfg(target_os = "macos")]
    if rustix::fs::fclonefileat(&*source, rustix::fs::CWD, destination, rustix::fs::CloneFlags::empty())
        .is_ok()
    {
        return File::open(destination);
    }
    let mut copy = File::create_new(destination)?;
    // On Linux this is `copy_file_range`, which makes a reflink.
    io::copy(source, &mut copy)?;
    Ok(copy)
}

#[cfg_attr(not(unix), expect(unused_variables))]
pub fn set_mode(file: &File, mode: Option<u32>) -> io::Result<()> {
    #[cfg(unix)]
    if let Some(mode) = mode {
        file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(mode))?;
    }
    Ok(())
}

/// Whether a tool has made the folder, and makes it again when it is gone.
pub fn is_cache(folder: &Path) -> bool {
    let mut start = [0; CACHE_TAG.len()];
    let tag = folder.join("CACHEDIR.TAG");
    let is_tagged = tag.exists()
        && nofollow::open(&tag).and_then(|mut tag| tag.read_exact(&mut start)).is_ok()
        && start == CACHE_TAG;
    // Python's virtual environments have the tag too, and tests need them.
    is_tagged && !is_virtual_environment(folder) || folder.ends_with("__pycache__")
}

pub fn is_virtual_environment(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").exists()
}
