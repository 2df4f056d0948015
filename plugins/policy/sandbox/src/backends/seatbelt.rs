//! Seatbelt, through macOS's `sandbox-exec`.

use std::cell::RefCell;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::{Confinement, text};
use crate::fence::Fence;
use crate::processes::{Job, Launch, Piece};

pub const PROGRAM: &str = "/usr/bin/sandbox-exec";
const PROBE_TIMEOUT: Duration = Duration::from_secs(8);
/// The last rule that fits decides.
const START: &str = r#"(version 1)
(allow default)
(deny signal)
(allow signal (target same-sandbox))
(deny file-write*)
(allow file-write-data (literal "/dev/null" "/dev/zero" "/dev/tty" "/dev/ptmx" "/dev/dtracehelper"))
(allow file-write-data (subpath "/dev/fd") (regex #"^/dev/ttys[0-9]+$"))
"#;
/// Names are looked up through a socket.
const ONLINE: &str = r#"(deny network-outbound (remote unix-socket))
(allow network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))
"#;
const OFFLINE: &str = "(deny network*)\n(allow network-bind network-inbound (local unix-socket))\n";

/// A profile. Paths go in as parameters, so that none can be read as a rule.
pub struct Profile {
    rules: String,
    parameters: Vec<String>,
}

impl Profile {
    pub fn new(rules: String) -> Self {
        Self { rules, parameters: Vec::new() }
    }

    /// The arguments of [`PROGRAM`] that come before the command.
    pub fn into_arguments(self) -> Vec<String> {
        [self.parameters, vec!["-p".to_owned(), self.rules, "--".to_owned()]].concat()
    }

    /// Adds `rule`, with the path in the place of its `PATH`.
    pub fn add(&mut self, rule: &str, path: &Path) -> Result<()> {
        let name = format!("P{}", self.parameters.len());
        self.rules += &format!("({})\n", rule.replace("PATH", &format!("(param \"{name}\")")));
        self.parameters.push(format!("-D{name}={}", text(path)?));
        Ok(())
    }
}

pub fn wrap(launch: &Launch, fence: &Fence) -> Result<Launch> {
    let network = if fence.network { ONLINE } else { OFFLINE };
    let mut profile = Profile::new([START, network].concat());
    for folder in &fence.writable {
        profile.add("allow file-write* (subpath PATH)", folder)?;
    }
    for (path, is_hidden) in fence.hidden.marks() {
        if is_hidden {
            profile.add("deny file-read-data file-write* file-link (subpath PATH)", path)?;
        } else if fence.objection(path).is_none() {
            profile.add("allow file-read-data file-write* file-link (subpath PATH)", path)?;
        } else {
            profile.add("allow file-read-data (subpath PATH)", path)?;
        }
    }
    for path in fence.read_only() {
        profile.add("deny file-write* (subpath PATH)", path)?;
    }
    for folder in fence.private.iter() {
        profile.add("allow file-write* file-link (subpath PATH)", folder)?;
    }
    for folder in
        fence.pinned().into_iter().chain(fence.writable.iter().chain(&fence.private).map(AsRef::as_ref))
    {
        profile.add("deny file-write-unlink (literal PATH)", folder)?;
    }
    // Seatbelt cannot tell who has made a socket, so those in the command's own folders count as its own.
    let own_folder = fence.enclosure.as_ref().map(|enclosure| &enclosure.temp).or(fence.private.as_ref());
    for path in fence.projects.iter().chain(own_folder).chain(&fence.sockets) {
        profile.add("allow network-outbound (remote unix-socket (subpath PATH))", path)?;
    }
    let mut args = profile.into_arguments();
    args.push(text(&launch.program)?);
    args.extend_from_slice(&launch.args);
    Ok(Launch {
        program: PROGRAM.into(),
        args,
        cwd: launch.cwd.clone(),
        variables: launch.variables.clone(),
        streams: launch.streams,
    })
}

/// Runs an empty command just as a real one would be run.
pub async fn try_out(confinement: &Confinement) -> Result<()> {
    let args = vec!["-c".to_owned(), ":".to_owned()];
    let launch = Launch { program: "/bin/sh".into(), args, cwd: "/".into(), ..Launch::default() };
    let job = Job::start(&launch, Some(confinement), Duration::ZERO).await?;
    let said = RefCell::new(String::new());
    let keep = async |piece: Piece| {
        said.borrow_mut().extend(piece.text().chars().take(300));
        Ok(())
    };
    let exit = job.run(Some(PROBE_TIMEOUT), keep).await?;
    ensure!(exit.code == Some(0), "{}", said.take().lines().next().unwrap_or("it gave no reason"));
    Ok(())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::hidden::Hidden;

    #[test]
    fn the_profile_allows_then_excepts_and_holds_no_path() {
        let scratch = tempfile::Builder::new().prefix("a\") (allow").tempdir().unwrap();
        let root = scratch.path();
        let own = root.join(".config/dsh");
        std::fs::create_dir_all(&own).unwrap();
        let fence = Fence {
            writable: vec![root.into()],
            own: vec![own.clone(), "/else".into()],
            hidden: Hidden::new(vec![own.clone()], vec![own.join("skills")]),
            sockets: vec![root.join("socket")],
            ..Fence::default()
        };
        let launch = Launch { program: "/bin/ls".into(), args: vec!["-p".into()], ..Launch::default() };
        let rules = r#"(allow file-write* (subpath (param "P0")))
(deny file-read-data file-write* file-link (subpath (param "P1")))
(allow file-read-data (subpath (param "P2")))
(deny file-write* (subpath (param "P3")))
(deny file-write-unlink (literal (param "P4")))
(deny file-write-unlink (literal (param "P5")))
(allow network-outbound (remote unix-socket (subpath (param "P6"))))
"#;
        let paths = ["", "/.config/dsh", "/.config/dsh/skills", "/.config/dsh", "/.config", "", "/socket"];
        let mut expected: Vec<_> =
            paths.iter().enumerate().map(|(at, rest)| format!("-DP{at}={}{rest}", root.display())).collect();
        expected.extend(["-p", &[START, OFFLINE, rules].concat(), "--", "/bin/ls", "-p"].map(str::to_owned));
        assert_eq!(wrap(&launch, &fence).unwrap().args, expected);
    }
}
