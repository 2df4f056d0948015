//! The host's side of an isolated instance: it carries frames, and watches the child's health.

use std::io;
use std::net::Shutdown;
use std::process::{Child, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::Builder;
use std::time::Duration;

use dsh_abi::Kind;
use dsh_abi::needs::Jail;

use super::PING;
use super::channel::{self, Stream};
use super::stderr::Stderr;
use crate::kernel::{Frame, Port};
use crate::library::Link;

/// How many pings in a row go unanswered in a hang. They are counted, not timed, so that a host that
/// was suspended blames nobody.
const PINGS: u32 = 4;
/// Limit: The wait for a plugin's process to end after its `exit` frame. Then its process group is killed.
const EXIT_TIMEOUT: Duration = Duration::from_millis(500);

/// Waits for a frame. It gives none at the end of the connection, and an error for what is no frame.
type ReadFrame = Box<dyn FnMut() -> Result<Option<Frame>, String> + Send>;
type WriteFrame = Box<dyn FnMut(&Frame) -> io::Result<()> + Send>;

pub(super) struct Connection {
    pub read: ReadFrame,
    pub write: WriteFrame,
}

/// A child that has just been started.
pub(super) struct Process {
    pub child: Child,
    pub connection: Connection,
    /// What the connection goes over, unless it is the child's stdin and stdout.
    pub socket: Option<Arc<Stream>>,
    /// If not, it is taken for hung only once it has sent a ping of its own.
    pub answers_pings: bool,
}

/// Why the carrying of frames has ended.
enum End {
    /// The child has closed its end.
    Hangup,
    /// The child has exited. Its last frames may still be on their way.
    Exited,
    /// The instance has exited, or the kernel has given up on it.
    Detached,
    /// The child has broken the protocol.
    Misbehaved(String),
}

struct Pulse {
    is_expected: AtomicBool,
    was_heard: AtomicBool,
}

impl Process {
    /// Returns when the child and its process group are gone.
    pub fn supervise(self, port: &Arc<Port>, hang_timeout: Duration) {
        let Self { mut child, connection, socket, answers_pings } = self;
        let pulse = Arc::new(Pulse { is_expected: answers_pings.into(), was_heard: true.into() });
        let stderr = child.stderr.take().and_then(|pipe| Stderr::follow(port.row(), pipe).ok());
        let watched = match carry(connection, &child, port, &pulse) {
            Ok(ends) => watch(port, &ends, &pulse, hang_timeout),
            Err(error) => Err(format!("cannot start a thread: {error}")),
        };
        channel::kill_group(&child);
        let status = child.kill().and_then(|()| child.wait());
        if port.is_attached() {
            let tail = stderr.map(|stderr| stderr.tail()).unwrap_or_default();
            // This ends the writer.
            port.exit(Some(watched.err().unwrap_or_else(|| explain(status, &tail))));
        }
        if let Some(socket) = socket {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }
}

/// Starts the threads that move frames. They are not joined, since a pipe may outlive the child.
fn carry(
    Connection { read, mut write }: Connection,
    child: &Child,
    port: &Arc<Port>,
    pulse: &Arc<Pulse>,
) -> io::Result<mpsc::Receiver<End>> {
    let (tell, ends) = mpsc::channel();
    let reader = {
        let (tell, port, pulse) = (tell.clone(), Arc::clone(port), Arc::clone(pulse));
        move || tell.send(read_frames(read, &port, &pulse).map_or_else(End::Misbehaved, |()| End::Hangup))
    };
    let writer = {
        let (tell, port, pulse) = (tell.clone(), Arc::clone(port), Arc::clone(pulse));
        move || {
            while let Some(frame) = port.next() {
                if frame.kind != PING || pulse.is_expected.load(Ordering::SeqCst) {
                    // A failed write needs no word: the reader finds out why.
                    let _ = write(&frame);
                }
            }
            tell.send(End::Detached)
        }
    };
    Builder::new().spawn(reader)?;
    Builder::new().spawn(writer)?;
    // What the child has started may keep the connection open after the child's own end.
    channel::on_exit(child, move || drop(tell.send(End::Exited)))?;
    Ok(ends)
}

fn read_frames(mut read: ReadFrame, port: &Port, pulse: &Pulse) -> Result<(), String> {
    while let Some(frame) = read()? {
        match frame.kind {
            PING => {
                pulse.is_expected.store(true, Ordering::SeqCst);
                pulse.was_heard.store(true, Ordering::SeqCst);
            }
            Kind::WAKE => {}
            kind @ (Kind::ADD | Kind::CALL) => {
                port.send(frame);
                port.check_load(kind)?;
            }
            _ => drop(port.send(frame)),
        }
    }
    Ok(())
}

fn watch(
    port: &Port,
    ends: &mpsc::Receiver<End>,
    pulse: &Pulse,
    hang_timeout: Duration,
) -> Result<(), String> {
    let mut unanswered = 0;
    loop {
        match ends.recv_timeout(hang_timeout / PINGS) {
            Ok(End::Misbehaved(reason)) => return Err(reason),
            // Each of these is soon followed by another, if all goes well.
            Ok(End::Detached | End::Exited | End::Hangup) => {
                return match ends.recv_timeout(EXIT_TIMEOUT) {
                    Ok(End::Misbehaved(reason)) => Err(reason),
                    _ => Ok(()),
                };
            }
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
            Err(RecvTimeoutError::Timeout) => {}
        }
        let is_well =
            pulse.was_heard.swap(false, Ordering::SeqCst) || !pulse.is_expected.load(Ordering::SeqCst);
        unanswered = if is_well { 0 } else { unanswered + 1 };
        if unanswered == PINGS {
            return Err(format!("its process hung for {} ms, and was killed", hang_timeout.as_millis()));
        }
        // Also shows whether the kernel has given up, which a blocked writer would not.
        if !port.post(Frame { kind: PING, ..Frame::default() }) {
            return Ok(());
        }
    }
}

/// Why a child has ended without an `EXIT`.
fn explain(status: io::Result<ExitStatus>, stderr: &str) -> String {
    if status.as_ref().is_ok_and(|status| status.code() == Some(Jail::FAILED)) && !stderr.is_empty() {
        return format!("{stderr}; to run it with all your rights, set `isolation = \"process\"` in its row");
    }
    let status = status.map_or_else(|error| error.to_string(), |status| status.to_string());
    let separator = if stderr.is_empty() { "" } else { ": " };
    format!("its process crashed ({status}){separator}{stderr}")
}
