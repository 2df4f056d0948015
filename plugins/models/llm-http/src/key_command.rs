//! Keys that a command prints, such as a password manager or a cloud's login tool.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use dsh_child::{Child, Pipes};
use dsh_sdk::Host;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::Mutex;
use tokio::time::timeout;

use crate::endpoint::{is_key_text, unconfigured};

/// Limit: A key from a `key_command`. After this long, or after a 401, the command runs again.
const LIFETIME: Duration = Duration::from_secs(300);
/// Limit: A `key_command`, which may have to unlock a password manager. Past it, the request fails.
const TIMEOUT: Duration = Duration::from_secs(120);
const MAX_OUTPUT_BYTES: u64 = 64 << 10;
/// How long the pipes are read after the exit. An agent that the command has started may hold them for good.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(250);

/// The keys by their command. The lock is held while one runs, so that the user is asked to unlock only once.
#[derive(Default)]
pub struct Keys(Mutex<HashMap<Vec<String>, (String, Instant)>>);

impl Keys {
    pub async fn get(&self, host: &Host, command: &[String]) -> Result<String> {
        let mut keys = self.0.lock().await;
        if let Some((key, _)) = keys.get(command).filter(|(_, made)| made.elapsed() < LIFETIME) {
            return Ok(key.clone());
        }
        let too_slow = |_| Err(anyhow!("it ran for more than {} s", TIMEOUT.as_secs()));
        let outcome = timeout(TIMEOUT, run(host, command)).await.unwrap_or_else(too_slow);
        let key = outcome.map_err(|error| unconfigured(format!("`key_command` gave no key: {error:#}")))?;
        keys.insert(command.to_vec(), (key.clone(), Instant::now()));
        Ok(key)
    }

    /// For a key that the server has refused, and which may have expired.
    pub async fn forget(&self, command: &[String]) {
        self.0.lock().await.remove(command);
    }
}

async fn run(host: &Host, words: &[String]) -> Result<String> {
    let (program, arguments) = words.split_first().context("it is empty")?;
    let mut command = dsh_child::command(host, program, &[]).await?;
    // Such a tool needs its own secrets, as `VAULT_TOKEN` or `OP_SESSION`.
    command.args(arguments).envs(&host.environment().variables);
    let (mut child, Pipes { stdin, stdout, stderr }) =
        Child::spawn(command).with_context(|| format!("`{program}` cannot start"))?;
    drop(stdin);

    let mut out = Vec::new();
    let mut err = Vec::new();
    let status = {
        let mut reading =
            std::pin::pin!(async { tokio::join!(read(stdout, &mut out), read(stderr, &mut err)) });
        tokio::select! {
            _ = &mut reading => child.wait().await?,
            status = child.wait() => {
                let _ = timeout(DRAIN_TIMEOUT, reading).await;
                status?
            }
        }
    };
    ensure!((out.len() as u64) < MAX_OUTPUT_BYTES, "it printed more than {} KiB", MAX_OUTPUT_BYTES >> 10);
    let complaint = dsh_text::one_line(&String::from_utf8_lossy(&err), 300);
    ensure!(status.success(), "it ended with {status}. {complaint}");
    // As with `pass show`, notes may follow the first line.
    let text = String::from_utf8_lossy(&out);
    let key = text.lines().map(str::trim).find(|line| !line.is_empty()).context("it printed nothing")?;
    ensure!(is_key_text(key), "it printed a character that no key has");
    Ok(key.to_owned())
}

async fn read(pipe: impl AsyncRead + Unpin, bytes: &mut Vec<u8>) {
    // What has come before an error is still of use.
    let _ = pipe.take(MAX_OUTPUT_BYTES).read_to_end(bytes).await;
}
