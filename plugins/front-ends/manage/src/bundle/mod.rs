//! The bundle: a tar.gz of `bundle.toml`, an optional `layer.toml`, and `lib/PLATFORM/FILE`. Format 2 adds
//! `plugin/PLATFORM/…` and `skills/NAME/…`.
//!
//! The formats are frozen. They grow by keys and files that readers pass over, or by a new `format`.

mod archive;
pub mod platform;
pub mod tree;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use self::archive::Entry;
use self::tree::{Node, Tree};
use crate::config::decode;

const DESCRIPTION: &str = "bundle.toml";
const LAYER: &str = "layer.toml";

/// The platform of a plugin's folder that fits them all.
pub const ANY_PLATFORM: &str = "any";

/// Limit: A download, a bundle as it is shipped, and each file of a plugin. A larger one is refused.
pub const MAX_FILE_BYTES: u64 = 256 << 20;
/// Limit: A bundle's `bundle.toml` or `layer.toml`. A larger one is refused.
pub const MAX_TEXT_BYTES: u64 = 64 << 10;
/// Limit: An unpacked bundle, or a plugin's folder. A larger one is refused.
const MAX_UNPACKED_BYTES: u64 = 1 << 30;
/// Limit: Entries in a bundle, or in a plugin's folder. One with more is refused.
const MAX_ENTRIES: usize = 100_000;
/// Limit: Entries in a bundle of format 1. One with more is refused.
const MAX_ENTRIES_OF_FORMAT_1: usize = 256;

/// What `bundle.toml` says, and an index repeats.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct About {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The versions of dsh that it works with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dsh: Option<String>,
}

#[derive(Default)]
pub struct Bundle {
    pub about: About,
    /// The bytes of its layer.
    pub layer: Option<Vec<u8>>,
    /// By platform and file name.
    pub libraries: BTreeMap<(String, String), Vec<u8>>,
    /// A program's or a script's folder, by platform.
    pub folders: BTreeMap<String, Tree>,
    pub skills: Tree,
}

pub fn is_bundle(bytes: &[u8]) -> bool {
    bytes.starts_with(&[0x1f, 0x8b])
}

/// Names become file names and row ids.
pub fn check_name(name: &str) -> Result<()> {
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    ensure!(
        plain && (1..=64).contains(&name.len()) && !name.starts_with('-'),
        "the name {name:?} must be 1 to 64 ASCII letters, digits, `-` and `_`, and not begin with `-`"
    );
    Ok(())
}

/// The rows of a layer. Their fields are the host's to check.
pub fn rows_of(layer: &[u8], shown: &str) -> Result<Table> {
    let mut root = decode(layer, shown)?.root().clone();
    let rows = root.remove("plugins").unwrap_or_else(|| Table::new().into());
    if let Some(key) = root.keys().next() {
        bail!("{shown} has `{key}`, but a bundle's layer has only rows under `plugins`");
    }
    let Value::Table(rows) = rows else { bail!("{shown}: `plugins` must be a table") };
    for (id, row) in &rows {
        ensure!(row.is_table(), "{shown}: row `{id}` must be a table");
        let named = row.get("use").map_or(Ok(()), |name| check_name(name.as_str().unwrap_or_default()));
        named.with_context(|| {
            format!("{shown}: row `{id}` must `use` a plugin's name, which fits every platform")
        })?;
    }
    Ok(rows)
}

impl Bundle {
    /// Reads an archive, and gives all the platforms that it has code for. Only the code that fits this one is
    /// kept. Nothing is written by an entry's path.
    pub fn read(bytes: &[u8]) -> Result<(Self, BTreeSet<String>)> {
        let mut reader = Reader::default();
        archive::read(bytes, |entry| reader.take(entry))?;
        reader.finish()
    }

    /// The oldest format whose readers miss nothing of it.
    fn format(&self) -> i64 {
        let is_plain = self.folders.is_empty() && self.skills.0.is_empty() && self.about.dsh.is_none();
        if is_plain && self.libraries.len() + 2 <= MAX_ENTRIES_OF_FORMAT_1 && self.has_short_paths() {
            1
        } else {
            2
        }
    }

    fn has_short_paths(&self) -> bool {
        self.libraries.keys().all(|(_, file)| file.len() <= 100)
    }

    /// The same input gives the same bytes.
    pub fn write(&self) -> Result<Vec<u8>> {
        let description = format!("format = {}\n{}", self.format(), toml::to_string(&self.about)?);
        let mut files = vec![(DESCRIPTION.to_owned(), Node::file(description.into_bytes()))];
        files.extend(self.layer.clone().map(|layer| (LAYER.to_owned(), Node::file(layer))));
        for ((platform, file), bytes) in &self.libraries {
            files.push((format!("lib/{platform}/{file}"), Node::file(bytes.clone())));
        }
        let mut entries: Vec<_> = files.iter().map(|(path, node)| (path.clone(), node)).collect();
        for (platform, tree) in &self.folders {
            entries.extend(tree.0.iter().map(|(path, node)| (format!("plugin/{platform}/{path}"), node)));
        }
        entries.extend(self.skills.0.iter().map(|(path, node)| (format!("skills/{path}"), node)));
        archive::write(&entries)
    }
}

/// `bundle.toml` may come last, so what depends on the format is decided at the end.
#[derive(Default)]
struct Reader {
    bundle: Bundle,
    format: Option<i64>,
    entries: usize,
    seen: BTreeSet<String>,
    library_platforms: BTreeSet<String>,
    folder_platforms: BTreeSet<String>,
}

impl Reader {
    fn take(&mut self, mut entry: Entry) -> Result<()> {
        self.entries += 1;
        self.check_count()?;
        let path = entry.path.clone();
        let is_folder = entry.kind.is_dir();
        ensure!(self.seen.insert(path.clone()) || is_folder, "its entry {path:?} is there twice");
        let parts: Vec<_> = path.split('/').collect();
        match parts[..] {
            // Archivers on macOS add a `._FILE` for each file.
            [.., file] if file.starts_with("._") => {}
            ["plugin", own, _, ..] => {
                self.folder_platforms.insert(own.to_owned());
                if own == ANY_PLATFORM || own == platform::current() {
                    let tree = self.bundle.folders.entry(own.to_owned()).or_default();
                    tree.0.insert(parts[2..].join("/"), entry.node()?);
                }
            }
            _ if is_folder => {}
            _ if entry.kind.is_symlink() => {
                bail!("its entry {path:?} is a link, which only a plugin's folder may have")
            }
            ["skills", _, _, ..] => {
                self.bundle.skills.0.insert(parts[1..].join("/"), entry.node()?);
            }
            [DESCRIPTION] => self.describe(&entry.bytes(MAX_TEXT_BYTES)?)?,
            [LAYER] => self.bundle.layer = Some(entry.bytes(MAX_TEXT_BYTES)?),
            ["lib", own, file] if !file.starts_with('.') => {
                self.library_platforms.insert(own.to_owned());
                if own == platform::current() {
                    self.bundle
                        .libraries
                        .insert((own.to_owned(), file.to_owned()), entry.bytes(MAX_FILE_BYTES)?);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn check_count(&self) -> Result<()> {
        let most = if self.format == Some(1) { MAX_ENTRIES_OF_FORMAT_1 } else { MAX_ENTRIES };
        ensure!(self.entries <= most, "it has more than {most} entries");
        Ok(())
    }

    fn describe(&mut self, description: &[u8]) -> Result<()> {
        let text = decode(description, DESCRIPTION)?;
        let format = text.get(&["format"]).and_then(Value::as_integer);
        let format = format.with_context(|| format!("{DESCRIPTION} has no `format`"))?;
        ensure!(
            (1..=2).contains(&format),
            "it is a bundle of format {format}, and this dsh reads formats 1 and 2; get a newer dsh"
        );
        self.format = Some(format);
        let field = |key: &str| text.get(&[key]).and_then(Value::as_str).map(str::to_owned);
        self.bundle.about = About {
            name: field("name").unwrap_or_default(),
            version: field("version"),
            description: field("description"),
            dsh: field("dsh"),
        };
        check_name(&self.bundle.about.name)
    }

    fn finish(mut self) -> Result<(Bundle, BTreeSet<String>)> {
        let format = self.format.with_context(|| format!("it is not a bundle: it has no {DESCRIPTION}"))?;
        self.check_count()?;
        if format == 1 {
            self.bundle.folders.clear();
            self.bundle.skills = Tree::default();
            self.folder_platforms.clear();
        }
        let Self { bundle, mut library_platforms, folder_platforms, .. } = self;
        ensure!(
            library_platforms.is_empty() || folder_platforms.is_empty(),
            "it has both libraries and a plugin's folder"
        );
        library_platforms.extend(folder_platforms);
        ensure!(
            bundle.layer.is_some() || !library_platforms.is_empty() || !bundle.skills.0.is_empty(),
            "it has neither a layer nor a library, nor anything else to install"
        );
        bundle.folders.values().chain([&bundle.skills]).try_for_each(Tree::check)?;
        Ok((bundle, library_platforms))
    }
}
