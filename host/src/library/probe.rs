//! Reads a library's manifests in a child process, so that a look-up runs no plugin code here.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use dsh_abi::manifest::Manifest;
use dsh_abi::needs::Jail;

use super::{Description, Image};
use crate::isolation::Jailer;

/// Makes `dsh` the child: `dsh FLAG LIBRARY REPORT`.
pub(crate) const PROBE_FLAG: &str = "--describe-library";

/// Limit: Loading a library to read its manifests. Past it, the library is refused.
const TIMEOUT: Duration = Duration::from_secs(10);

type Report = Result<Vec<Manifest>, String>;

/// The child's work. The report goes to a file, since the library may print what it likes.
pub(crate) fn describe(library: &Path, report: &Path) -> Result<()> {
    end_with_parent()?;
    let found: Report = Image::open(library).and_then(|image| {
        serde_json::from_slice(&image.manifests())
            .map_err(|error| format!("its manifests are malformed: {error}"))
    });
    Ok(fs::write(report, serde_json::to_vec(&found)?)?)
}

/// For a child of [`wait_for_child`], whose stdin ends when its parent does.
pub(crate) fn end_with_parent() -> Result<()> {
    // A thread's start needs the loader's lock, which a library that hangs may hold.
    static STARTED: Barrier = Barrier::new(2);
    std::thread::Builder::new().spawn(|| {
        let mut parent = std::io::stdin().lock();
        STARTED.wait();
        let _ = std::io::copy(&mut parent, &mut std::io::sink());
        // So does a plain exit.
        #[cfg(unix)]
        signal_hook::low_level::exit(1);
        #[cfg(not(unix))]
        std::process::abort();
    })?;
    STARTED.wait();
    Ok(())
}

/// Has `program`, which is a `dsh`, describe a library.
pub(super) fn manifests(
    program: &Path,
    library: &Path,
    jailer: Option<&Jailer>,
) -> Result<Vec<Arc<Description>>> {
    let report = tempfile::NamedTempFile::new_in(library.parent().unwrap_or(library))?;
    let command = match jailer {
        Some(jailer) => {
            jailer.working_backend().context("it may be loaded only inside a sandbox")?;
            let (read, write) = (vec![library.to_owned()], vec![report.path().to_owned()]);
            jailer.command(Jail { read, write, cwd: "/".into(), ..Jail::default() }, program)?
        }
        None => Command::new(program),
    };
    let Some(status) = wait_for_child(command, PROBE_FLAG, library, report.path(), TIMEOUT)? else {
        bail!("it did not finish loading within {} s", TIMEOUT.as_secs());
    };
    let Ok(found) = serde_json::from_slice::<Report>(&fs::read(&report)?) else {
        bail!("it crashed while it was being loaded ({status})");
    };
    let manifests = found.map_err(anyhow::Error::msg)?;
    if manifests.is_empty() || manifests.iter().any(|manifest| manifest.name.is_empty()) {
        bail!("it has no plugin, or one without a name");
    }
    manifests.iter().map(|manifest| Ok(Arc::new(Description::of(manifest)?))).collect()
}

/// Runs a `dsh` with the arguments `FLAG LIBRARY FILE`. Gives no status if it had to be killed.
pub(crate) fn wait_for_child(
    mut command: Command,
    flag: &str,
    library: &Path,
    file: &Path,
    timeout: Duration,
) -> Result<Option<ExitStatus>> {
    let program = PathBuf::from(command.get_program());
    command.arg(flag).args([library, file]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child =
        command.spawn().with_context(|| format!("cannot start {} to check it", program.display()))?;
    let deadline = Instant::now() + timeout;
    while Instant::now() < deadline {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(child.kill().and_then(|()| child.wait()).map(|_| None)?)
}
