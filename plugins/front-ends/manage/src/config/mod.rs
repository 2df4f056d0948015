//! The user's `config.toml`: reading and writing it as it was saved, and editing its rows.

pub mod edit;
pub mod rows;
mod text;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use dsh_sdk::Environment;
use encoding_rs::{Encoding, UTF_8, UTF_16BE};

pub use self::text::Text;
use crate::files::{read_limited, write_whole};

/// The host reads no larger file.
const MAX_BYTES: u64 = 1 << 20;

/// What stands in the place of a secret, as in the host's dumps.
pub const MASK: &str = "********";

/// The file as it was read.
pub struct ConfigFile {
    pub path: PathBuf,
    pub text: Text,
    bytes: Vec<u8>,
}

impl ConfigFile {
    pub fn path(environment: &Environment) -> PathBuf {
        environment.folders.config.join("config.toml")
    }

    /// An absent file reads as an empty one.
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = bytes_of(path)?;
        Ok(Self { path: path.to_owned(), text: decode(&bytes, &path.display().to_string())?, bytes })
    }

    pub fn write(&self, text: &Text) -> Result<()> {
        replace_text(&self.path, &self.bytes, text.to_string())
    }
}

/// Replaces a file in one step, in its own encoding, unless somebody else has changed it since it was `old`.
pub fn replace_text(path: &Path, old: &[u8], text: String) -> Result<()> {
    let shown = path.display();
    let bytes = match Encoding::for_bom(old) {
        None => text.into_bytes(),
        Some((encoding, _)) if encoding == UTF_8 => format!("\u{feff}{text}").into_bytes(),
        Some((encoding, _)) => {
            let order = if encoding == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
            format!("\u{feff}{text}").encode_utf16().flat_map(order).collect()
        }
    };
    if bytes == old {
        return Ok(());
    }
    ensure!(bytes.len() as u64 <= MAX_BYTES, "{shown} would be larger than {} MiB", MAX_BYTES >> 20);
    ensure!(bytes_of(path)? == old, "{shown} was edited just now; try again");
    let locked = fs::metadata(path).is_ok_and(|metadata| metadata.permissions().readonly());
    ensure!(!locked, "{shown} is read-only");
    write_whole(&behind_links(path), &bytes)
}

/// TOML as editors save it: UTF-8, or whatever its byte-order mark says.
pub fn decode(bytes: &[u8], shown: &str) -> Result<Text> {
    let (text, _, damaged) = UTF_8.decode(bytes);
    ensure!(!damaged, "{shown} is not UTF-8; save it as that");
    Text::new(&text).map_err(|error| {
        let start = error.span().unwrap_or_default().start;
        let line = 1 + text.bytes().take(start).filter(|byte| *byte == b'\n').count();
        // The parser's own rendering quotes the line, which may hold a secret.
        anyhow::anyhow!("{shown}:{line}: this is not valid TOML: {}", error.message())
    })
}

pub fn bytes_of(path: &Path) -> Result<Vec<u8>> {
    let exists = path.try_exists().with_context(|| format!("cannot read {}", path.display()))?;
    if exists { read_limited(path, MAX_BYTES) } else { Ok(Vec::new()) }
}

/// Unlike `canonicalize`, this also follows a link to a file that is not there yet.
pub fn behind_links(path: &Path) -> PathBuf {
    let next = |path: &PathBuf| fs::read_link(path).ok().map(|target| path.with_file_name("").join(target));
    std::iter::successors(Some(path.to_owned()), next).take(64).last().unwrap_or_default()
}
