//! The commands that a worker runs itself: the tests, and the one that tries the sandbox.

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use dsh_sdk::control::Services;
use dsh_sdk::{Host, Next, Service};
use dsh_services::processes::{Exit, Processes, Run};
use dsh_services::sandbox::Level;

use super::session::Session;
use crate::protocol::{Role, Site, Tested};
use crate::tasks::SCRIPT;

/// Limit: What `dsh eval` keeps of the output of a run's tests. Past it, the start is left out.
const MAX_OUTPUT_BYTES: usize = 64 << 10;
/// Succeeds if the file that is its argument cannot be read.
const PROBE: &str = r#"! read -r -n 1 < "$1""#;
const PROBE_SECONDS: u32 = 60;

/// Says why commands are not confined, if they are not. `file` is one that the site hides.
pub async fn probe(host: &Host, role: Role, site: Site, file: &Path) -> Result<Option<String>> {
    let runs_commands =
        host.list::<Services>(None).await?.iter().any(|service| service.name == Processes::NAME);
    if !runs_commands {
        ensure!(role == Role::Agent, "the profile has no row that runs commands");
        return Ok(None);
    }
    let session = Session::open(host, site).await?;
    let confined = async {
        session.choose_level(role).await?;
        ensure!(session.level().await != Some(Level::FullAccess), "it has full access");
        let args = ["-c", PROBE, "probe", &file.to_string_lossy()];
        let (exit, _) = bash(host, &session, &args, PROBE_SECONDS).await?;
        ensure!(exit.code == Some(0), "its sandbox does not hide {}", file.display());
        Ok(())
    };
    let flaw = confined.await.err().map(|error| format!("{error:#}"));
    session.discard().await?;
    Ok(flaw)
}

pub async fn test(host: &Host, site: Site, seconds: u32) -> Result<Tested> {
    let session = Session::open(host, site).await?;
    session.choose_level(Role::Grader).await?;
    let started = Instant::now();
    let (exit, output) = bash(host, &session, &[SCRIPT], seconds).await?;
    let duration_ms = started.elapsed().as_millis() as u64;
    session.discard().await?;
    let failure = match exit.code {
        _ if exit.timed_out => Some(format!("the tests reached their limit of {seconds} s (test_seconds)")),
        Some(0) => None,
        Some(code) => Some(format!("the tests exited with {code}")),
        None => Some(format!("the tests were ended by signal {}", exit.signal.unwrap_or_default())),
    };
    Ok(Tested { failure, output, duration_ms })
}

/// Runs bash in the session's sandbox, and gives the end of its output. Its children end with it.
async fn bash(host: &Host, session: &Session, args: &[&str], seconds: u32) -> Result<(Exit, String)> {
    let request = Run {
        program: "bash".to_owned(),
        args: args.iter().map(|arg| (*arg).to_owned()).collect(),
        timeout_ms: Some(u64::from(seconds) * 1000),
        ..Run::default()
    };
    let running = async {
        let mut pieces = host.stream(request);
        let mut output = String::new();
        loop {
            match pieces.next().await? {
                Next::Item(piece) => output += &piece,
                Next::Done(exit) => return Ok((exit, output)),
            }
            output.drain(..output.ceil_char_boundary(output.len().saturating_sub(MAX_OUTPUT_BYTES)));
        }
    };
    session.context.clone().scope(running).await
}
