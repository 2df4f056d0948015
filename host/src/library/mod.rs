//! From a row's `use` to a checked file and its manifest, and from that file to running code.

mod bundled;
mod catalog;
mod copies;
mod image;
mod lending;
mod probe;
#[cfg(any(embedded, test))]
mod unpack;

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use dsh_abi::manifest::Manifest;

pub(crate) use self::catalog::Catalog;
pub(crate) use self::copies::Copy;
pub(crate) use self::image::{Image, Link};
pub(crate) use self::lending::{LEND_FLAG, lend};
pub(crate) use self::probe::{PROBE_FLAG, describe, end_with_parent, wait_for_child};

/// One plugin of a library that has been checked.
#[derive(Clone, Debug, Default)]
pub(crate) struct Plugin {
    pub manifest: Arc<Manifest>,
    /// The file to open. Its path names its content, so it never changes.
    pub file: PathBuf,
    /// The library as the user knows it.
    pub shown: String,
    /// The file that `file` is a copy of.
    pub source: PathBuf,
    pub bundled: bool,
    /// Keeps `file` from being removed.
    pub _lease: Option<Arc<File>>,
}

impl PartialEq for Plugin {
    fn eq(&self, other: &Self) -> bool {
        self.file == other.file && self.manifest.name == other.manifest.name
    }
}
