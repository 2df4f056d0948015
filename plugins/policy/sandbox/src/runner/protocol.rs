//! What dsh and the runner say to each other, as lines of JSON.
//!
//! On the runner's connection, dsh sends a [`Setup`] and gets a [`Ready`]. From then on it sends
//! descriptors for each command: a channel, the pipe for its stdout, and those for its stdin and stderr if it has
//! them. On that channel dsh sends the command and then [`TERMINATE`] or [`KILL`], and gets [`Report`]s.
//!
//! A terminal is made within the sandbox, so that it has a name there. In the place of the pipes dsh then sends
//! a socket, on which it gets the master side.

use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};
use serde::{Deserialize, Serialize};

/// Asks a monitor to send TERM to all of its processes.
pub const TERMINATE: u8 = b'T';
/// Asks a monitor to kill them.
pub const KILL: u8 = b'K';

/// The limits that the runner puts on itself. Paths are `OsString`s, since they need not be UTF-8.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Setup {
    /// The version of Landlock to use, or 0 for none.
    pub landlock: u8,
    /// All that may be read, and all that may be changed. None leaves that to the mounts.
    pub readable: Option<Vec<OsString>>,
    pub writable: Option<Vec<OsString>>,
    /// The Unix sockets from outside, or folders of them, that may be reached.
    pub sockets: Vec<OsString>,
    /// Whether every socket but a local one is refused.
    pub offline: bool,
    pub spares: Option<Spares>,
    /// Mounts whose source another sandbox could have swapped for a link while this one was starting.
    pub expected: Vec<Identity>,
}

/// A path, and the file that must be there.
#[derive(Clone, Serialize, Deserialize)]
pub struct Identity {
    pub path: OsString,
    pub device: u64,
    pub inode: u64,
}

/// What the [supervisor needs](super::spares) to make new files readable beside hidden ones.
#[derive(Clone, Serialize, Deserialize)]
pub struct Spares {
    /// The folder of the spare files and folders.
    pub store: OsString,
    /// The writable folders that have no rule for reading.
    pub without_rule: Vec<OsString>,
}

/// What keeps commands from the Unix sockets outside the sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum SocketGuard {
    /// Landlock refuses connections and datagrams.
    Landlock,
    /// The supervisor checks each connection. It does not see a datagram that is sent without one.
    Supervisor,
    None,
}

/// The answer to a [`Setup`].
pub type Ready = Result<SocketGuard, String>;

/// What a monitor says of its command.
#[derive(Serialize, Deserialize)]
pub enum Report {
    Started,
    /// With the system's error number.
    NotStarted(i32),
    /// The first process has ended, and with `was_last` nothing more will come.
    Exited {
        code: Option<i32>,
        signal: Option<i32>,
        was_last: bool,
    },
    /// All the others have ended too.
    Gone,
}

/// A message as it is sent.
pub fn line(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

/// Sends up to four descriptors.
pub fn send_descriptors(socket: impl AsFd, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(descriptors));
    retry_on_intr(|| sendmsg(&socket, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL))?;
    Ok(())
}

/// Waits for the descriptors of one [`send_descriptors`]. It gives none at the connection's end.
pub fn receive_descriptors(socket: impl AsFd) -> io::Result<Vec<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    retry_on_intr(|| {
        recvmsg(&socket, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC)
    })?;
    let mut descriptors = Vec::new();
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(received) = message {
            descriptors.extend(received);
        }
    }
    Ok(descriptors)
}
