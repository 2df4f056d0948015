//! Processes on Windows, and the system calls for them. A command's descendants are a job object.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{self, Command, Stdio};
use std::ptr::{null, null_mut};
use std::time::Duration;

use dsh_sdk::blocking;
use dsh_services::processes::{Exit, TerminalSize};
use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOBOBJECT_BASIC_ACCOUNTING_INFORMATION,
    JobObjectBasicAccountingInformation, QueryInformationJobObject, TerminateJobObject,
};
use windows_sys::Win32::System::Pipes::{CreatePipe, PeekNamedPipe};
use windows_sys::Win32::System::Threading::{CREATE_NO_WINDOW, CREATE_SUSPENDED};

use super::launch::Launch;
use super::streams::{Ends, Streams};

/// An anonymous pipe has no event to wait on, so it is polled, and is large enough for the pauses.
const PIPE_BYTES: u32 = 1 << 20;
const PIPE_CHECK: Duration = Duration::from_millis(10);

#[link(name = "ntdll")]
unsafe extern "system" {
    /// `ResumeThread` would need the first thread's handle, which `std::process` does not give.
    fn NtResumeProcess(process: HANDLE) -> i32;
}

/// Starts a command in a job and a hidden console of its own.
pub fn spawn(launch: &Launch) -> io::Result<(Child, ProcessTree, Ends)> {
    let Streams::Pipes(pipes) = launch.streams else { return Err(no_terminal()) };
    let tree = ProcessTree::new()?;
    let (stdout, writer) = Pipe::new()?;
    let mut ends = Ends { stdin: None, stdout, stderr: None };
    let mut command = Command::new(&launch.program);
    dsh_child::programs::add_args(&mut command, &launch.args);
    command.current_dir(&launch.cwd).env_clear().envs(&launch.variables);
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    if pipes.stdin {
        let (reader, writer) = io::pipe()?;
        command.stdin(reader);
        ends.stdin = Some(InputPipe(writer));
    }
    if pipes.stderr {
        let (reader, writer) = Pipe::new()?;
        command.stderr(writer);
        ends.stderr = Some(reader);
    }
    // Suspended, so that it starts no child before it is in the job.
    let mut child = command.creation_flags(CREATE_NO_WINDOW | CREATE_SUSPENDED).spawn()?;
    if let Err(error) = tree.adopt_and_resume(&child) {
        let _ = child.kill();
        return Err(error);
    }
    Ok((Child(child), tree, ends))
}

fn no_terminal() -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, "a command cannot have a terminal on Windows; use a pipe")
}

/// A command's first process.
pub struct Child(process::Child);

impl Child {
    /// Blocks until it exits.
    pub fn wait(mut self) -> io::Result<Exit> {
        Ok(Exit { code: self.0.wait()?.code(), ..Exit::default() })
    }
}

/// The processes of one command.
pub struct ProcessTree(OwnedHandle);

impl ProcessTree {
    fn new() -> io::Result<Self> {
        // SAFETY: both arguments may be null.
        let job = unsafe { CreateJobObjectW(null(), null()) };
        check((!job.is_null()).into())?;
        // SAFETY: the handle is open, and nothing else owns it.
        Ok(Self(unsafe { OwnedHandle::from_raw_handle(job) }))
    }

    fn adopt_and_resume(&self, child: &process::Child) -> io::Result<()> {
        // SAFETY: both handles are open for the length of the call.
        check(unsafe { AssignProcessToJobObject(self.0.as_raw_handle(), child.as_raw_handle()) })?;
        // SAFETY: the handle is open for the length of the call.
        match unsafe { NtResumeProcess(child.as_raw_handle()) } {
            0.. => Ok(()),
            status => Err(io::Error::other(format!("it could not be resumed (status {status:#x})"))),
        }
    }

    /// Ends them all: Windows has no TERM to ask with.
    pub fn terminate(&self) {
        self.kill();
    }

    /// Ends them all.
    pub fn kill(&self) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.0.as_raw_handle(), 1) };
    }

    /// Whether the job is still worth keeping.
    pub fn exists(&self) -> bool {
        self.is_running()
    }

    /// Whether any has not exited.
    pub fn is_running(&self) -> bool {
        let mut counts = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        let class = JobObjectBasicAccountingInformation;
        let size = size_of_val(&counts) as u32;
        // SAFETY: the handle is open, and `counts` has the type and the size that the class asks for.
        let known = unsafe {
            QueryInformationJobObject(
                self.0.as_raw_handle(),
                class,
                (&raw mut counts).cast(),
                size,
                null_mut(),
            )
        };
        known != 0 && counts.ActiveProcesses > 0
    }
}

/// The reading end of a command's output.
pub struct Pipe(File);

impl Pipe {
    fn new() -> io::Result<(Self, OwnedHandle)> {
        let mut reader = null_mut();
        let mut writer = null_mut();
        // SAFETY: the first two arguments are ours to write, and the third may be null.
        check(unsafe { CreatePipe(&mut reader, &mut writer, null(), PIPE_BYTES) })?;
        // SAFETY: both handles are open, and nothing else owns them.
        Ok(unsafe { (Self(File::from_raw_handle(reader)), OwnedHandle::from_raw_handle(writer)) })
    }

    /// Waits for some bytes. It gives 0 once every writer has gone, and loses nothing if dropped.
    pub async fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.peek()? {
                None => return Ok(0),
                Some(0) => tokio::time::sleep(PIPE_CHECK).await,
                Some(_) => return (&self.0).read(buffer),
            }
        }
    }

    /// Reads what is there, and gives 0 if nothing is.
    pub fn read_waiting(&self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.most_waiting()? == 0 { Ok(0) } else { (&self.0).read(buffer) }
    }

    /// How many bytes can be read without waiting.
    pub fn most_waiting(&self) -> io::Result<usize> {
        Ok(self.peek()?.unwrap_or(0))
    }

    /// The same, or none at the end.
    fn peek(&self) -> io::Result<Option<usize>> {
        let mut waiting = 0;
        // SAFETY: the handle is open, `waiting` is ours to write, and the other pointers may be null.
        let peeked = unsafe {
            PeekNamedPipe(self.0.as_raw_handle(), null_mut(), 0, null_mut(), &mut waiting, null_mut())
        };
        match check(peeked) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(None),
            result => result.map(|()| Some(waiting as usize)),
        }
    }
}

/// The writing end of a command's input.
pub struct InputPipe(io::PipeWriter);

impl InputPipe {
    /// Gives how many of the bytes it has written. A thread waits for room, at most until the command ends.
    pub async fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        let mut writer = self.0.try_clone()?;
        let bytes = bytes.to_vec();
        blocking(move || Ok(writer.write(&bytes)?)).await.map_err(io::Error::other)
    }

    pub fn is_terminal(&self) -> bool {
        false
    }

    pub fn resize(&self, _: TerminalSize) -> io::Result<()> {
        Err(no_terminal())
    }
}

fn check(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
