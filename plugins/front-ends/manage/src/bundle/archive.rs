//! The tar.gz around a bundle, with the limits that hold for any format.

use std::io::{self, Read};

use anyhow::{Context, Result, bail, ensure};
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use tar::{Archive, Builder, EntryType, Header, PaxExtensions};

use super::tree::Node;
use super::{MAX_ENTRIES, MAX_FILE_BYTES, MAX_TEXT_BYTES, MAX_UNPACKED_BYTES};
use crate::files::size;

/// Limit: A path in a bundle. A longer one is refused.
const MAX_PATH_BYTES: usize = 1024;

/// An entry whose content has not been read.
pub struct Entry<'a> {
    /// Relative, and without `.` or `..`.
    pub path: String,
    pub kind: EntryType,
    executable: bool,
    target: String,
    size: u64,
    content: &'a mut dyn Read,
}

impl Entry<'_> {
    pub fn bytes(&mut self, limit: u64) -> Result<Vec<u8>> {
        ensure!(self.size <= limit, "its entry {:?} is larger than {}", self.path, size(limit));
        let mut bytes = Vec::new();
        self.content.read_to_end(&mut bytes).map_err(damaged)?;
        Ok(bytes)
    }

    pub fn node(&mut self) -> Result<Node> {
        Ok(match self.kind {
            EntryType::Directory => Node::Folder,
            EntryType::Symlink => Node::Link(self.target.clone()),
            _ => Node::File { bytes: self.bytes(MAX_FILE_BYTES)?, executable: self.executable },
        })
    }
}

fn damaged(error: io::Error) -> anyhow::Error {
    anyhow::anyhow!("it is not a whole tar.gz archive ({error})")
}

/// Visits each file, folder and symbolic link.
pub fn read(bytes: &[u8], mut visit: impl FnMut(Entry) -> Result<()>) -> Result<()> {
    let mut archive = Archive::new(MultiGzDecoder::new(bytes));
    let mut unpacked = 0_u64;
    // What extension headers have said of the next entry.
    let mut long_path = None;
    let mut long_target = None;
    // Raw, or the crate would read long names and extensions of any size into memory.
    for (count, entry) in archive.entries().map_err(damaged)?.raw(true).enumerate() {
        let mut entry = entry.map_err(damaged)?;
        // An entry may have two extension headers.
        ensure!(count < 3 * MAX_ENTRIES, "it has more than {MAX_ENTRIES} entries");
        let length = entry.size();
        unpacked = unpacked.saturating_add(length);
        ensure!(unpacked <= MAX_UNPACKED_BYTES, "unpacked, it is larger than {}", size(MAX_UNPACKED_BYTES));
        let kind = entry.header().entry_type();
        match kind {
            EntryType::XGlobalHeader => continue,
            EntryType::GNULongName => long_path = Some(text(&extension(&mut entry)?)),
            EntryType::GNULongLink => long_target = Some(text(&extension(&mut entry)?)),
            EntryType::XHeader => {
                for field in PaxExtensions::new(&extension(&mut entry)?).map_while(Result::ok) {
                    match field.key_bytes() {
                        b"path" => long_path = Some(text(field.value_bytes())),
                        b"linkpath" => long_target = Some(text(field.value_bytes())),
                        _ => {}
                    }
                }
            }
            _ => {
                let header = entry.header();
                let path = long_path.take().unwrap_or_else(|| text(&header.path_bytes()));
                let target = long_target.take().or_else(|| Some(text(&header.link_name_bytes()?)));
                if !matches!(kind, EntryType::Regular | EntryType::Directory | EntryType::Symlink) {
                    bail!("its entry {path:?} is a link, or something else than a plain file");
                }
                let executable = header.mode().is_ok_and(|mode| mode & 0o100 != 0);
                let path = relative(&path)?;
                let target = target.unwrap_or_default();
                visit(Entry { path, kind, executable, target, size: length, content: &mut entry })?;
            }
        }
    }
    // The checksum of gzip comes after the archive's padding.
    io::copy(&mut archive.into_inner().take(1 << 20), &mut io::sink()).map_err(damaged)?;
    Ok(())
}

fn extension(entry: &mut impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    entry.take(MAX_TEXT_BYTES).read_to_end(&mut bytes).map_err(damaged)?;
    Ok(bytes)
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\0').to_owned()
}

fn relative(path: &str) -> Result<String> {
    ensure!(path.len() <= MAX_PATH_BYTES, "a path in it is longer than {MAX_PATH_BYTES} bytes");
    let parts: Vec<_> = path.split('/').filter(|part| !["", "."].contains(part)).collect();
    let escapes = path.starts_with('/') || path.contains(['\\', ':']) || parts.contains(&"..");
    ensure!(!escapes, "its entry {path:?} leads out of the bundle on some systems");
    Ok(parts.join("/"))
}

/// The same entries give the same bytes.
pub fn write(entries: &[(String, &Node)]) -> Result<Vec<u8>> {
    let length = |node: &Node| if let Node::File { bytes, .. } = node { bytes.len() as u64 } else { 0 };
    let unpacked: u64 = entries.iter().map(|(_, node)| length(node)).sum();
    ensure!(
        entries.len() <= MAX_ENTRIES && unpacked <= MAX_UNPACKED_BYTES,
        "a bundle holds at most {MAX_ENTRIES} files and {}",
        size(MAX_UNPACKED_BYTES)
    );
    let mut archive = Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    for (path, node) in entries {
        relative(path)?;
        let mut header = Header::new_ustar();
        header.set_size(length(node));
        header.set_mode(if matches!(node, Node::File { executable: false, .. }) { 0o644 } else { 0o755 });
        let appended = match node {
            Node::File { bytes, .. } => archive.append_data(&mut header, path, &bytes[..]),
            Node::Folder => {
                header.set_entry_type(EntryType::Directory);
                archive.append_data(&mut header, path, io::empty())
            }
            Node::Link(target) => {
                header.set_entry_type(EntryType::Symlink);
                archive.append_link(&mut header, path, target)
            }
        };
        appended.with_context(|| format!("{path} cannot be a path in a bundle"))?;
    }
    let bytes = archive.into_inner()?.finish()?;
    ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "the bundle would be larger than {}", size(MAX_FILE_BYTES));
    Ok(bytes)
}
