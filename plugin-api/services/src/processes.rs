//! `processes`: how tools run programs, so that one plugin can enforce a policy on all of them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

dsh_sdk::contract! {
    /// Runs programs.
    service Processes = "processes" {
        "run": Run => Exit, streams String;
        "lease": Lease => (), streams String;
    }
}

/// The fault for a program that is not installed.
pub const NOT_FOUND: &str = "not_found";
/// The fault for a [`Lease`] that has ended.
pub const NO_LEASE: &str = "no_lease";
/// The fault for a program that the sandbox or the user has refused. Its message is for the model.
pub const DENIED: &str = "denied";

/// Runs a program and streams what it writes to stdout and stderr, as text, in the order written.
/// The first text is empty, and says that the program has been allowed and has started.
///
/// It gets no stdin, no terminal and none of dsh's secrets. The call ends when the program does, and
/// the children that it leaves are ended then, unless it has a lease. A time-out or a cancelled call
/// always ends them all: first with TERM, then with KILL.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    /// The program, looked up on the PATH. On Windows, `bash` means Git Bash.
    pub program: String,
    /// Its arguments.
    pub args: Vec<String>,
    /// Its folder, relative to the session's.
    pub cwd: Option<PathBuf>,
    /// Variables to set for it.
    pub variables: BTreeMap<String, String>,
    /// How long it may run, whether or not the caller takes its output.
    pub timeout_ms: Option<u64>,
    /// The id of a [`Lease`], for as long as which the program's children may outlive this call.
    pub lease: Option<String>,
    /// Asks to go past the sandbox, for this reason. The user decides.
    pub escalate: Option<String>,
    /// Asks for just this folder to be writable, or this Unix socket reachable, for the rest of the
    /// session. The user decides. The program stays confined, and `escalate` is only the reason.
    pub grant: Option<PathBuf>,
    /// Hidden files that the program may read, such as its own login. Never take these from a model.
    pub readable: Vec<PathBuf>,
    /// Whether it keeps the network while the session is frozen. Never take this from a model.
    pub needs_network: bool,
    /// The shell command that the user is asked about, if `args` wrap it in a script of the caller's.
    /// It does not count for going past the sandbox.
    pub shown: Option<String>,
}

/// Streams one id, and stays open. When the caller drops the call or stops, every process that was
/// started with that id is ended.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Lease {}

/// How a program ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Exit {
    /// Its exit code, unless a signal ended it.
    pub code: Option<i32>,
    /// The signal that ended it.
    pub signal: Option<i32>,
    /// Whether it ran out of time.
    pub timed_out: bool,
    /// For the model: what the sandbox has undone or seems to have refused it, and how to ask for that.
    pub note: Option<String>,
}
