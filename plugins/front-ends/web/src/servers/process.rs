//! The two ends of the pipes between the first server and one that it starts.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use dsh_child::{Child, Pipes};
use dsh_front_end::{relaunch, terminal};
use dsh_sdk::control::Invocation;
use dsh_sdk::{Environment, Fault};
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, oneshot};

use super::link::{Answer, Incoming, Link, Request};
use crate::{PARENT_ADDRESS_FLAG, PARENT_FLAG, TOKEN_VARIABLE};

/// The fault for a folder's server that could not start, or has ended.
pub const SERVER_FAILED: &str = "server_failed";
const ANSWER_TIMEOUT: Duration = Duration::from_secs(120);
/// How long it has to end its turns in order.
const GRACE: Duration = Duration::from_secs(3);

/// A dsh that serves another folder. It is killed when this is dropped, or when this process is killed.
pub struct ChildServer {
    link: Arc<Link>,
    process: Mutex<Option<Child>>,
    /// The last line of its stderr, which says why it has ended.
    last_words: Arc<Mutex<String>>,
}

impl ChildServer {
    pub fn start(
        folder: &Path,
        invocation: Invocation,
        environment: &Environment,
        parent_address: SocketAddr,
        incoming: mpsc::UnboundedSender<Incoming>,
    ) -> io::Result<Self> {
        let mut command = relaunch::command(environment, invocation, folder);
        command.arg(format!("--{PARENT_FLAG}")).arg(&environment.cwd).env_remove(TOKEN_VARIABLE);
        command.arg(format!("--{PARENT_ADDRESS_FLAG}")).arg(parent_address.to_string());
        let (process, Pipes { mut stdin, stdout, stderr }) = Child::spawn(command)?;
        let (link, mut to_write) = Link::new(incoming);
        let last_words = Arc::<Mutex<String>>::default();
        let server = Self { link, process: Mutex::new(Some(process)), last_words };

        tokio::spawn(async move {
            while let Some(line) = to_write.recv().await
                && stdin.write_all(line.as_bytes()).await.is_ok()
            {}
        });
        let link = Arc::clone(&server.link);
        let last_words = Arc::clone(&server.last_words);
        let folder = folder.display().to_string();
        tokio::spawn(async move {
            let messages = async {
                let mut lines = BufReader::new(stdout).split(b'\n');
                while let Ok(Some(line)) = lines.next_segment().await {
                    link.receive(&String::from_utf8_lossy(&line));
                }
            };
            let warnings = async {
                let mut lines = BufReader::new(stderr).split(b'\n');
                while let Ok(Some(line)) = lines.next_segment().await {
                    let line = String::from_utf8_lossy(&line).into_owned();
                    terminal::note(&format!("[{folder}] {line}"));
                    *last_words.lock() = line;
                }
            };
            tokio::pin!(warnings);
            tokio::select! {
                // A program that it has left behind may keep its stderr open.
                () = messages => drop(tokio::time::timeout(GRACE, warnings.as_mut()).await),
                () = warnings.as_mut() => {}
            }
            link.close();
        });
        Ok(server)
    }

    pub async fn ask(&self, request: Request) -> Answer {
        let reason = match tokio::time::timeout(ANSWER_TIMEOUT, self.link.ask(request)).await {
            Ok(Some(answer)) => return answer,
            Ok(None) => format!("the dsh of that folder has ended. {}", self.last_words.lock()),
            Err(_) => "the dsh of that folder does not answer".to_owned(),
        };
        Err(Fault::new(SERVER_FAILED, reason))
    }

    pub fn has_ended(&self) -> bool {
        self.link.is_closed()
    }

    pub async fn end(&self) {
        let process = self.process.lock().take();
        if let Some(process) = process {
            process.end(GRACE).await;
        }
    }
}

/// Links this process to the server that has started it. The receiver tells when that has gone.
pub fn link_to_parent(
    incoming: mpsc::UnboundedSender<Incoming>,
) -> io::Result<(Arc<Link>, oneshot::Receiver<()>)> {
    let (link, mut to_write) = Link::new(incoming);
    let (gone, parent_gone) = oneshot::channel();
    std::thread::Builder::new().spawn(move || {
        while let Some(line) = to_write.blocking_recv()
            && io::stdout().write_all(line.as_bytes()).is_ok()
        {}
    })?;
    let reader = Arc::clone(&link);
    std::thread::Builder::new().spawn(move || {
        for line in io::stdin().lines().map_while(Result::ok) {
            reader.receive(&line);
        }
        reader.close();
        let _ = gone.send(());
    })?;
    Ok((link, parent_gone))
}
