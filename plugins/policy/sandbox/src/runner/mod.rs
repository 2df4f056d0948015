//! The program that lives in a Linux sandbox and starts commands there, so that they share it.
//!
//! dsh runs this library as a helper process. That makes two kinds of process:
//!
//! ```text
//! supervisor         kills all below it when dsh closes the connection, or dies
//! ├ first monitor    has given up its rights; runs one command after another, with no fork
//! │ └ a command
//! └ more monitors    one for each command that comes while the first is busy
//!   └ a command
//! ```
//!
//! A monitor reports how its command ends, and can end all that the command has started.
//!
//! None of them holds a secret. Only the supervisor has more rights than the command, which cannot trace it.

mod calls;
mod client;
mod descendants;
mod monitor;
mod protocol;
mod restrict;
pub mod seccomp;
mod sockets;
mod spares;
mod supervisor;
mod sys;

pub use client::{Command, Program, Runner};
pub use protocol::{Identity, Setup, SocketGuard, Spares};
pub use restrict::{SCOPES, landlock_version};
pub use sys::install_filter;
