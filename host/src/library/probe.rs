//! Reads a library's manifests in a child process, so that a look-up runs no plugin code here.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use dsh_abi::manifest::Manifest;

use super::Image;

/// Makes `dsh` the child: `dsh FLAG LIBRARY REPORT`.
pub(crate) const PROBE_FLAG: &str = "--describe-library";

const TIMEOUT: Duration = Duration::from_secs(10);

type Report = Result<Vec<Manifest>, String>;

/// The child's work. The report goes to a file, since the library may print what it likes.
pub(crate) fn describe(library: &Path, report: &Path) -> Result<()> {
    let found: Report = Image::open(library).and_then(|image| {
        serde_json::from_slice(&image.manifests())
            .map_err(|error| format!("its manifests are malformed: {error}"))
    });
    Ok(fs::write(report, serde_json::to_vec(&found)?)?)
}

/// Has `program`, which is a `dsh`, describe a library.
pub(super) fn manifests(program: &Path, library: &Path) -> Result<Vec<Manifest>> {
    let report = tempfile::NamedTempFile::new_in(library.parent().unwrap_or(library))?;
    let mut command = Command::new(program);
    command.arg(PROBE_FLAG).args([library, report.path()]);
    let child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    let mut child = child.with_context(|| format!("cannot start {} to check it", program.display()))?;
    let deadline = Instant::now() + TIMEOUT;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if Instant::now() > deadline {
            child.kill().and_then(|()| child.wait())?;
            bail!("it did not finish loading within {} s", TIMEOUT.as_secs());
        }
        std::thread::sleep(Duration::from_millis(1));
    };
    let Ok(found) = serde_json::from_slice::<Report>(&fs::read(&report)?) else {
        bail!("it crashed while it was being loaded ({status})");
    };
    let manifests = found.map_err(anyhow::Error::msg)?;
    if manifests.is_empty() || manifests.iter().any(|manifest| manifest.name.is_empty()) {
        bail!("it has no plugin, or one without a name");
    }
    Ok(manifests)
}
