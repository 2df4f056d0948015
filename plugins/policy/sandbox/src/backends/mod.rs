//! The ways to confine a command, and the choice among them.

#[cfg(target_os = "linux")]
mod bubblewrap;
#[cfg(target_os = "linux")]
mod kept;
#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod private_tmp;
pub mod refusals;
mod report;
pub mod seatbelt;

use std::cell::RefCell;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use dsh_sdk::Environment;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fence::Fence;
use crate::gate::Gate;
use crate::guard::Enforced;
use crate::processes::{Ends, Group, Launch};

pub const REMEDY: &str = if cfg!(target_os = "linux") {
    "Install bubblewrap and let it make namespaces; or, where all is disposable, pass `--sandbox full-access`."
} else {
    "Approve each command; or, where all is disposable, pass `--sandbox full-access`."
};
/// How long a back end that has failed is passed over, while a later one works.
const RETRY_AFTER: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    /// The first that works: bubblewrap and then Landlock on Linux, Seatbelt on macOS.
    #[default]
    Auto,
    Bubblewrap,
    Landlock,
    Seatbelt,
    /// Each command needs approval.
    None,
}

impl Choice {
    /// The back ends to try, the best first.
    pub fn candidates(self) -> Vec<Backend> {
        match self {
            Self::Auto if cfg!(target_os = "linux") => vec![Backend::Bubblewrap, Backend::Landlock],
            Self::Auto if cfg!(target_os = "macos") => vec![Backend::Seatbelt],
            Self::Auto | Self::None => Vec::new(),
            Self::Bubblewrap => vec![Backend::Bubblewrap],
            Self::Landlock => vec![Backend::Landlock],
            Self::Seatbelt => vec![Backend::Seatbelt],
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Backend {
    Bubblewrap,
    Landlock,
    Seatbelt,
}

impl Backend {
    pub fn name(self) -> &'static str {
        match self {
            Self::Bubblewrap => "bubblewrap",
            Self::Landlock => "Landlock",
            Self::Seatbelt => "Seatbelt",
        }
    }
}

/// A back end that is ready to hold a command to a fence.
pub struct Confinement {
    pub backend: Backend,
    pub fence: Arc<Fence>,
    pub enforced: Enforced,
    /// Whether the session has processes in an earlier sandbox, which its commands cannot reach.
    pub has_unreachable_processes: bool,
    /// None for Seatbelt, which makes a sandbox for each command.
    #[cfg(target_os = "linux")]
    sandbox: Option<std::rc::Rc<kept::Sandbox>>,
}

impl Confinement {
    /// Whether `/tmp/NAME` lies in the enclosure's temp folder.
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    pub fn is_private_in_tmp(&self, name: &std::ffi::OsStr) -> bool {
        #[cfg(target_os = "linux")]
        if let Some(sandbox) = &self.sandbox {
            return sandbox.shown_in_tmp.as_ref().is_some_and(|shown| !shown.contains(name));
        }
        false
    }

    pub async fn spawn(&self, launch: &Launch) -> io::Result<(Group, Ends)> {
        #[cfg(target_os = "linux")]
        if let Some(sandbox) = &self.sandbox {
            let (command, ends) = sandbox.runner.spawn(launch).await?;
            return Ok((Group::Kept(command), ends));
        }
        Group::spawn(&seatbelt::wrap(launch, &self.fence).map_err(io::Error::other)?)
    }
}

struct Failure {
    backend: Backend,
    reason: String,
    at: Instant,
}

/// Finds a back end that works when a command needs one.
pub struct Backends {
    candidates: Vec<Backend>,
    /// The best that has worked. No lesser one is tried after that, whatever a command does to it.
    proven: RefCell<Option<Backend>>,
    failures: RefCell<Vec<Failure>>,
    #[cfg(target_os = "linux")]
    kept: kept::Sandboxes,
}

impl Backends {
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    pub fn new(environment: &Environment, choice: Choice) -> Self {
        Self {
            candidates: choice.candidates(),
            proven: RefCell::default(),
            failures: RefCell::default(),
            #[cfg(target_os = "linux")]
            kept: kept::Sandboxes::new(environment),
        }
    }

    /// A back end for `fence`, or why no command can be held to it.
    pub async fn confine(&self, gate: &Gate, fence: &Arc<Fence>) -> Result<Confinement, String> {
        if self.candidates.is_empty() {
            return Err("there is no sandbox back end".to_owned());
        }
        if let Some(link) = &fence.replaceable_link {
            return Err(format!("a command could replace the link {} to dsh's own files", link.display()));
        }
        let proven = *self.proven.borrow();
        for &backend in &self.candidates {
            let is_proven = proven == Some(backend);
            if proven.is_some() && !is_proven && !self.is_due(backend) {
                continue;
            }
            let outcome = self.try_backend(backend, gate, fence).await;
            self.failures.borrow_mut().retain(|failure| failure.backend != backend);
            match outcome {
                Ok(confinement) => {
                    self.proven.replace(Some(backend));
                    return Ok(confinement);
                }
                Err(error) => {
                    let failure = Failure { backend, reason: format!("{error:#}"), at: Instant::now() };
                    self.failures.borrow_mut().push(failure);
                }
            }
            if is_proven {
                break;
            }
        }
        Err(format!("no sandbox back end works: {}", self.failures().join("; ")))
    }

    /// Whether to try a back end again. A change of back end would part a command from earlier servers.
    fn is_due(&self, backend: Backend) -> bool {
        #[cfg(target_os = "linux")]
        if self.kept.is_busy() {
            return false;
        }
        let failures = self.failures.borrow();
        !failures.iter().any(|failure| failure.backend == backend && failure.at.elapsed() < RETRY_AFTER)
    }

    /// Why each back end that was tried is not used.
    pub fn failures(&self) -> Vec<String> {
        self.failures.borrow().iter().map(|failure| failure.reason.clone()).collect()
    }

    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    async fn try_backend(&self, backend: Backend, gate: &Gate, fence: &Arc<Fence>) -> Result<Confinement> {
        #[cfg(target_os = "linux")]
        if backend != Backend::Seatbelt {
            return self.kept.confine(backend, gate, fence).await;
        }
        ensure!(backend == Backend::Seatbelt, "{} needs Linux", backend.name());
        let confinement = Confinement {
            backend,
            fence: Arc::clone(fence),
            has_unreachable_processes: false,
            enforced: Enforced { read_only: fence.read_only().cloned().collect(), pins_hidden: true },
            #[cfg(target_os = "linux")]
            sandbox: None,
        };
        if self.proven.borrow().is_none() {
            seatbelt::try_out(&confinement).await.context("Seatbelt fails")?;
        }
        Ok(confinement)
    }

    /// Ends a session's kept sandboxes.
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    pub async fn release(&self, session: &str) {
        #[cfg(target_os = "linux")]
        self.kept.release(session).await;
    }

    /// Ends the kept sandboxes, and waits for that.
    pub async fn close(&self) {
        #[cfg(target_os = "linux")]
        self.kept.close().await;
    }
}

/// A path as an argument. One that was mangled would name another place.
fn text(path: &Path) -> Result<String> {
    path.to_str().map(str::to_owned).with_context(|| format!("the path {} is not UTF-8", path.display()))
}
