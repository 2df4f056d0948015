//! Finds the `dsh` executable that the plugins come from, and that child hosts run.

use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use dsh::Options;

/// The `given` one, or that of `DSH_BIN`, or the first on the `PATH`.
///
/// Variable `DSH_BIN`: The `dsh` that an embedder, the Python package and the test kits run, in place of the one on
/// the `PATH`.
pub(crate) fn find(given: Option<&Path>, options: &Options) -> Result<PathBuf> {
    let variable = |name| options.variables.get(name).filter(|value| !value.is_empty());
    let own = std::env::current_exe().and_then(|own| own.canonicalize()).ok();
    let is_own = |file: &Path| own.is_some() && file.canonicalize().ok() == own;

    let chosen = given.map(|file| ("the given program", file));
    if let Some((what, file)) = chosen.or(variable("DSH_BIN").map(|file| ("DSH_BIN", Path::new(file)))) {
        let file = options.base.join(file);
        ensure!(file.is_file(), "{what} is {}, which is not a file", file.display());
        ensure!(!is_own(&file), "{what} is {}, which is this program and not dsh", file.display());
        return Ok(file);
    }
    // A relative folder would let the present one supply the program.
    let folders =
        variable("PATH").into_iter().flat_map(std::env::split_paths).filter(|path| path.is_absolute());
    folders
        .map(|folder| folder.join(format!("dsh{EXE_SUFFIX}")))
        .find(|file| file.is_file() && !is_own(file))
        .context("there is no `dsh` on the PATH; install it, or set DSH_BIN to its path")
}
