//! The ways to confine a command, and the choice among them.

mod bubblewrap;
#[cfg(target_os = "linux")]
pub mod landlock;
pub mod refusals;
mod seatbelt;

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use crate::fence::Fence;
use crate::gate::Gate;
use crate::processes::{Job, Launch};

pub const REMEDY: &str = if cfg!(target_os = "linux") {
    "Install bubblewrap and let it make namespaces; or, where all is disposable, pass `--sandbox full-access`."
} else {
    "Approve each command; or, where all is disposable, pass `--sandbox full-access`."
};
const PROBE_PATIENCE: Duration = Duration::from_secs(8);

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

pub enum Backend {
    Bubblewrap(PathBuf),
    /// With the version of the kernel's interface.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    Landlock(u8),
    Seatbelt,
}

impl Backend {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Bubblewrap(_) => "bubblewrap",
            Self::Landlock(_) => "Landlock",
            Self::Seatbelt => "Seatbelt",
        }
    }

    /// The command that runs `launch` within `fence`.
    pub fn confine(&self, launch: Launch, fence: &Fence) -> Result<Launch> {
        match self {
            Self::Bubblewrap(program) => bubblewrap::wrap(program, launch, fence),
            Self::Landlock(_) => Ok(Launch { landlock: Some(fence.clone()), ..launch }),
            Self::Seatbelt => seatbelt::wrap(launch, fence),
        }
    }

    /// Why it cannot keep the promises of `fence`.
    fn shortfall(&self, fence: &Fence) -> Option<String> {
        if let Some(link) = &fence.loose_link {
            return Some(format!("a command could replace the link {} to dsh's own files", link.display()));
        }
        let Self::Landlock(version) = self else { return None };
        match fence.own.iter().find(|own| fence.encloses(own)) {
            Some(own) => {
                Some(format!("Landlock cannot protect dsh's own {} in a writable folder", own.display()))
            }
            None => (!fence.network && *version < 4)
                .then(|| "Landlock limits the network only from Linux 6.7 on".into()),
        }
    }

    /// What it enforces on commands, and what it does not.
    pub fn enforces(&self, network: bool) -> (String, String) {
        let (landlock, bubblewrap) = (matches!(self, Self::Landlock(_)), matches!(self, Self::Bubblewrap(_)));
        let has = |least| if let Self::Landlock(version) = self { *version >= least } else { true };
        let all = [
            (true, "a ban on writes elsewhere"),
            (true, "read-only folders of dsh's own"),
            (!landlock, "read-only .git/hooks and .git/config"),
            (!landlock, "a ban on changing modes, owners and times elsewhere"),
            (bubblewrap, "hiding of other processes"),
            (has(6), "a ban on signals to other processes"),
            (!network, "a ban on ordinary TCP"),
            (!network && has(10), "a ban on UDP"),
            (!network && !landlock, "a ban on Multipath TCP and other network protocols"),
            (false, "limits on reading files, and on Unix sockets such as Docker's"),
        ];
        let list =
            |held| all.iter().filter(|each| each.0 == held).map(|each| each.1).collect::<Vec<_>>().join("; ");
        (list(true), list(false))
    }
}

/// What the probes found.
pub struct Probed {
    backend: Option<Backend>,
    /// Why the ones before it are not used.
    pub failures: Vec<String>,
}

impl Probed {
    /// The back end, or why no command can be held to `fence`.
    pub fn for_fence(&self, fence: &Fence) -> Result<&Backend, String> {
        match &self.backend {
            Some(backend) => backend.shortfall(fence).map_or(Ok(backend), Err),
            None if self.failures.is_empty() => Err("there is no sandbox back end".to_owned()),
            None => Err(format!("no sandbox back end works: {}", self.failures.join("; "))),
        }
    }
}

/// Probes once, when the first command needs it.
pub struct Finder {
    choice: Choice,
    probed: OnceCell<Probed>,
}

impl Finder {
    pub fn new(choice: Choice) -> Self {
        Self { choice, probed: OnceCell::new() }
    }

    pub async fn find(&self, gate: &Gate) -> Result<&Probed> {
        self.probed.get_or_try_init(|| self.probe(gate)).await
    }

    async fn probe(&self, gate: &Gate) -> Result<Probed> {
        let candidates: &[_] = match self.choice {
            Choice::Auto if cfg!(target_os = "linux") => &[Choice::Bubblewrap, Choice::Landlock],
            Choice::Auto if cfg!(target_os = "macos") => &[Choice::Seatbelt],
            Choice::Auto | Choice::None => &[],
            _ => &[self.choice],
        };
        let widest = gate.widest_fence(&gate.level().await?.1)?;
        let (fence, mut failures) = (gate.fence().await?.unwrap_or_default(), Vec::new());
        for candidate in candidates {
            let backend = match candidate {
                Choice::Bubblewrap => {
                    bubblewrap::locate(gate.host.environment(), &widest).map(Backend::Bubblewrap)
                }
                #[cfg(target_os = "linux")]
                Choice::Landlock => landlock::version().map(Backend::Landlock),
                #[cfg(not(target_os = "linux"))]
                Choice::Landlock => Err(anyhow::anyhow!("Landlock is a part of Linux")),
                _ => Ok(Backend::Seatbelt),
            };
            let tried = async {
                let backend = backend?;
                try_out(&backend, &fence).await.with_context(|| format!("{} fails", backend.name()))?;
                anyhow::Ok(backend)
            };
            match tried.await {
                Ok(backend) => return Ok(Probed { backend: Some(backend), failures }),
                Err(error) => failures.push(format!("{error:#}")),
            }
        }
        Ok(Probed { backend: None, failures })
    }
}

/// Runs an empty command just as a real one would be run.
async fn try_out(backend: &Backend, fence: &Fence) -> Result<()> {
    let args = vec!["-c".to_owned(), ":".to_owned()];
    let launch = Launch { program: "/bin/sh".into(), args, cwd: "/".into(), ..Launch::default() };
    let (job, child) = Job::start(&backend.confine(launch, fence)?, Duration::ZERO)?;
    let said = RefCell::new(String::new());
    let keep = async |piece: String| {
        said.borrow_mut().extend(piece.chars().take(300));
        Ok(())
    };
    let exit = job.run(child, Some(PROBE_PATIENCE), keep).await?;
    ensure!(exit.code == Some(0), "{}", said.take().lines().next().unwrap_or("it gave no reason"));
    Ok(())
}

/// A path as an argument. One that was mangled would name another place.
fn text(path: &Path) -> Result<String> {
    path.to_str().map(str::to_owned).with_context(|| format!("the path {} is not UTF-8", path.display()))
}
