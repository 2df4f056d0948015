//! Reads layer files, each after the bundles that it includes.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::layer::Layer;
use super::node::{Node, Source};
use super::texts::Texts;
use crate::files::resolve_path;
use crate::spelling::suggestion;

/// Limit: Files in a profile with its layers, counting each time that one is included. Past it, dsh exits with 2.
const MAX_FILES: usize = 256;
/// Limit: All the files of a profile and its layers together. Past it, dsh exits with 2.
const MAX_BYTES: usize = 4 << 20;

/// Stands for the bundled profiles' folder in origins, since its path differs from one machine to the next.
const BUNDLED: &str = "<bundled>";

/// The first file that a salvage had to leave out.
pub(super) struct Gap {
    /// The index of the layer that follows it.
    pub before: usize,
    pub reason: String,
}

/// What could be read of a profile that may be broken.
pub(super) struct Salvaged {
    pub layers: Vec<Layer>,
    pub gap: Option<Gap>,
}

/// The layers that have been read, earliest first.
pub(super) struct Stack<'a> {
    pub layers: Vec<Layer>,
    pub files: Vec<PathBuf>,
    /// Where names are looked up: the user's folder, if any, and last the bundled one.
    folders: &'a [PathBuf],
    home: Option<&'a Path>,
    texts: &'a Texts,
    /// The files whose includes are being read.
    open: Vec<PathBuf>,
    bytes: usize,
    /// Whether what is wrong is left out, and is no error.
    salvages: bool,
    gap: Option<Gap>,
}

impl<'a> Stack<'a> {
    pub fn new(folders: &'a [PathBuf], home: Option<&'a Path>, texts: &'a Texts) -> Self {
        Self {
            layers: Vec::new(),
            files: Vec::new(),
            folders,
            home,
            texts,
            open: Vec::new(),
            bytes: 0,
            salvages: false,
            gap: None,
        }
    }

    /// Reads what is sound in `files` and in their includes.
    pub fn salvage(mut self, files: Vec<Result<Source>>) -> Salvaged {
        self.salvages = true;
        for file in files {
            if let Err(error) = file.and_then(|file| self.push_file(file)) {
                self.note_gap(&error, 0);
            }
        }
        Salvaged { layers: self.layers, gap: self.gap }
    }

    /// Goes on after a file that could not be read. `depth` files were open before it.
    fn note_gap(&mut self, error: &anyhow::Error, depth: usize) {
        self.open.truncate(depth);
        self.gap.get_or_insert_with(|| Gap { before: self.layers.len(), reason: format!("{error:#}") });
    }

    pub fn push_file(&mut self, source: Source) -> Result<()> {
        let shown = &source.shown;
        ensure!(!self.open.contains(&source.path), "{shown} includes itself");
        ensure!(self.files.len() < MAX_FILES, "with {shown}, the profile has more than {MAX_FILES} files");
        let text = source
            .locate(&source.path)
            .and_then(|file| self.texts.get(&file)?.context("there is no such file"));
        let text = text.with_context(|| format!("cannot read {shown}"))?;
        self.bytes += text.len();
        ensure!(self.bytes <= MAX_BYTES, "with {shown}, the profile is larger than {} MiB", MAX_BYTES >> 20);
        self.files.push(source.path.clone());
        self.open.push(source.path.clone());
        let source = Arc::new(source);
        let read = if self.salvages { Layer::salvage } else { Layer::parse };
        let layer = read(&text, Arc::clone(&source))?;
        let depth = self.open.len();
        for include in layer.includes() {
            match self.include(include, &source) {
                Err(error) if self.salvages => self.note_gap(&error, depth),
                included => included?,
            }
        }
        self.open.pop();
        self.layers.push(layer);
        Ok(())
    }

    fn include(&mut self, include: &Node, from: &Source) -> Result<()> {
        let written = include.as_str().unwrap_or_default();
        let origin = &include.origin;
        let source = if is_path(written) {
            let path = resolve_path(written, origin.folder().unwrap_or(&from.path), self.home);
            let beside = Path::new(&from.shown).with_file_name(written.trim_start_matches("./"));
            let shown = if written.starts_with('~') { &path } else { &beside }.display().to_string();
            Source { shown, path, snapshot: from.snapshot.clone() }
        } else {
            self.named(written).with_context(|| origin.to_string())?
        };
        ensure!(
            !self.open.contains(&source.path),
            "{origin}: including {} would go round in a circle",
            source.shown
        );
        let exists = self.texts.has(&source.locate(&source.path).with_context(|| origin.to_string())?);
        ensure!(exists, "{origin}: there is no file {}", source.shown);
        self.push_file(source)
    }

    /// The user's file of that name comes first, but not for itself, so that it can build on the
    /// bundled one; and not for a bundled file, which means its own siblings.
    pub fn named(&self, name: &str) -> Result<Source> {
        let from_bundled =
            self.open.last().is_some_and(|file| file.parent() == self.folders.last().map(PathBuf::as_path));
        let folders = &self.folders[if from_bundled { self.folders.len() - 1 } else { 0 }..];
        let mut files: Vec<_> = folders.iter().map(|folder| folder.join(format!("{name}.toml"))).collect();
        files.retain(|file| self.texts.has(file));
        let Some(path) = files.iter().find(|file| !self.open.contains(file)).or(files.first()).cloned()
        else {
            let entries = folders.iter().flat_map(fs::read_dir).flatten().flatten();
            let names: Vec<_> = entries
                .filter_map(|entry| Some(entry.file_name().to_str()?.strip_suffix(".toml")?.to_owned()))
                .collect();
            bail!(
                "there is no profile or bundle `{name}`{}",
                suggestion(name, names.iter().map(String::as_str))
            );
        };
        if self.folders.last().is_some_and(|bundled| path.parent() == Some(bundled)) {
            return Ok(Source { shown: format!("{BUNDLED}/{name}.toml"), ..Source::plain(path) });
        }
        Ok(Source::plain(path))
    }
}

impl Source {
    pub(super) fn plain(path: PathBuf) -> Self {
        Self { shown: path.display().to_string(), path, snapshot: None }
    }

    /// The file to read for `path`, which is this source or something that it names.
    pub(super) fn locate(&self, path: &Path) -> Result<PathBuf> {
        self.snapshot.as_ref().map_or_else(|| Ok(path.to_owned()), |snapshot| snapshot.locate(path))
    }
}

/// Whether a profile or an include is given by its path, not its name.
pub(super) fn is_path(written: &str) -> bool {
    written.contains(std::path::is_separator) || written.ends_with(".toml")
}

/// Splits a `use` into a library's path and the plugin chosen there, unless it is a plugin's name.
pub(super) fn library_of(written: &str) -> Option<(&str, Option<&str>)> {
    let is_library = |path: &str| [".so", ".dylib", ".dll"].iter().any(|ending| path.ends_with(ending));
    match written.rsplit_once('#') {
        Some((path, name)) if is_library(path) && !name.contains(std::path::is_separator) => {
            Some((path, Some(name)))
        }
        _ if is_library(written) || written.contains(std::path::is_separator) => Some((written, None)),
        _ => None,
    }
}
