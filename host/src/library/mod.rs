//! From a row's `use` to a checked file and its manifest, and from that file to running code.

mod bundled;
mod catalog;
mod copies;
mod description;
mod digests;
mod image;
mod lookup;
mod marker;
mod probe;
mod program;
mod supply;
#[cfg(any(embedded, test))]
mod unpack;

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use dsh_abi::manifest::Manifest;

pub(crate) use self::catalog::Catalog;
pub(crate) use self::description::{Description, Summary};
pub(crate) use self::digests::Digests;
pub(crate) use self::image::{HELPER_FLAG, Image, Link, run_helper};
pub(crate) use self::lookup::{LIST_FLAG, list_bundled};
pub(crate) use self::probe::{PROBE_FLAG, describe, end_with_parent, wait_for_child};
pub(crate) use self::program::{MANIFEST_FILE, Program, sources as program_sources};

/// One plugin of a library that has been checked, or a program.
#[derive(Clone, Debug, Default)]
pub(crate) struct Plugin {
    /// As one row has it: a row's config can name further services.
    pub summary: Arc<Summary>,
    pub description: Arc<Description>,
    /// The file to open. Its path names its content, so it never changes.
    pub file: PathBuf,
    /// The library as the user knows it.
    pub shown: String,
    /// The file that `file` is a copy of.
    pub source: PathBuf,
    pub bundled: bool,
    /// Set if it is a program. `file` is then its folder.
    pub program: Option<Arc<Program>>,
    /// Whether its rows are sandboxed unless they say otherwise.
    pub prefers_sandbox: bool,
    /// Keeps `file` from being removed.
    pub _lease: Option<Arc<File>>,
    /// Where `file` can be had again.
    pub supply: Option<Arc<supply::Supply>>,
}

impl Plugin {
    /// The whole manifest, as the library has it. The first use parses it.
    pub fn manifest(&self) -> &Manifest {
        self.description.manifest()
    }

    /// Call this before opening its file, which may have been deleted with the cache.
    pub fn restore_file(&self) -> Result<(), String> {
        let Some(supply) = &self.supply else { return Ok(()) };
        supply.restore(&self.file).map_err(|error| format!("{error:#}"))
    }
}

/// Fails unless this dsh is among the `versions` that a manifest names.
pub(crate) fn check_dsh_version(versions: Option<&str>) -> Result<(), String> {
    let Some(versions) = versions else { return Ok(()) };
    let own = env!("CARGO_PKG_VERSION");
    let wanted = semver::VersionReq::parse(versions)
        .map_err(|error| format!("has `dsh = {versions:?}`, which is no version requirement: {error}"))?;
    if own.parse().is_ok_and(|own| wanted.matches(&own)) {
        return Ok(());
    }
    Err(format!("needs dsh {versions}, and this is dsh {own}"))
}

impl PartialEq for Plugin {
    fn eq(&self, other: &Self) -> bool {
        self.file == other.file && self.program == other.program && self.summary.name == other.summary.name
    }
}
