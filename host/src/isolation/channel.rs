//! Starting a child host with a connection of its own, and ending it with all that it started.
//!
//! The connection is not stdin or stdout, which a plugin may print to and a command needs.

pub(super) use self::system::{Stream, connect, kill_group, kill_own_group, spawn};

#[cfg(unix)]
#[allow(unsafe_code)]
mod system {
    use std::io;
    use std::os::fd::{AsRawFd, FromRawFd};
    pub use std::os::unix::net::UnixStream as Stream;
    use std::os::unix::process::CommandExt;
    use std::process::{Child, Command};

    use anyhow::{Context, Result};
    use rustix::io::{FdFlags, fcntl_setfd};
    use rustix::process::{Pid, Signal, getpgrp, getpid, kill_current_process_group, kill_process_group};

    /// Adds the connection's name as the last argument.
    pub fn spawn(mut command: Command, own_group: bool) -> io::Result<(Child, Stream)> {
        let (ours, theirs) = Stream::pair()?;
        command.arg(theirs.as_raw_fd().to_string());
        if own_group {
            command.process_group(0);
        }
        // SAFETY: between fork and exec this makes one system call, and neither allocates nor locks.
        // Clearing the flag here, not before, keeps the descriptor from other threads' children.
        unsafe { command.pre_exec(move || Ok(fcntl_setfd(&theirs, FdFlags::empty())?)) };
        Ok((command.spawn()?, ours))
    }

    pub fn connect(name: &str) -> Result<Stream> {
        let descriptor =
            name.parse().ok().filter(|descriptor| *descriptor > 2).context("that is no descriptor")?;
        // SAFETY: the parent left this descriptor open for this process, where nothing else owns it.
        let stream = unsafe { Stream::from_raw_fd(descriptor) };
        fcntl_setfd(&stream, FdFlags::CLOEXEC)?;
        Ok(stream)
    }

    /// Call it before waiting for the child, while its id cannot have passed to another process.
    pub fn kill_group(child: &Child) {
        let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
    }

    pub fn kill_own_group() {
        if getpgrp() == getpid() {
            let _ = kill_current_process_group(Signal::KILL);
        }
    }
}

/// Windows' standard library passes no handles but the standard three, so the child calls back on
/// loopback, and shows a token. What the child starts is not ended with it there.
#[cfg(windows)]
mod system {
    use std::hash::{BuildHasher, RandomState};
    use std::io::{self, ErrorKind, Read, Write};
    use std::net::TcpListener;
    pub use std::net::TcpStream as Stream;
    use std::os::windows::process::CommandExt;
    use std::process::{Child, Command};
    use std::time::Duration;

    use anyhow::Result;

    const TOKEN_VARIABLE: &str = "DSH_CHILD_TOKEN";
    const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;

    pub fn spawn(mut command: Command, own_group: bool) -> io::Result<(Child, Stream)> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        listener.set_nonblocking(true)?;
        let token = [0, 1].map(|half| format!("{:016x}", RandomState::new().hash_one(half))).concat();
        command.arg(listener.local_addr()?.to_string()).env(TOKEN_VARIABLE, &token);
        let mut child =
            command.creation_flags(if own_group { CREATE_NEW_PROCESS_GROUP } else { 0 }).spawn()?;
        while child.try_wait()?.is_none() {
            match listener.accept() {
                Ok((mut stream, _)) => {
                    let mut shown = vec![0; token.len()];
                    stream
                        .set_nonblocking(false)
                        .and(stream.set_read_timeout(Some(Duration::from_secs(1))))?;
                    if stream.read_exact(&mut shown).is_ok() && shown == token.as_bytes() {
                        stream.set_read_timeout(None).and(stream.set_nodelay(true))?;
                        return Ok((child, stream));
                    }
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    std::thread::sleep(Duration::from_millis(1))
                }
                Err(error) => return Err(error),
            }
        }
        Err(io::Error::other("it ended before it connected"))
    }

    pub fn connect(name: &str) -> Result<Stream> {
        let mut stream = Stream::connect(name)?;
        stream.set_nodelay(true)?;
        stream.write_all(std::env::var(TOKEN_VARIABLE)?.as_bytes())?;
        Ok(stream)
    }

    pub fn kill_group(_: &Child) {}

    pub fn kill_own_group() {}
}
