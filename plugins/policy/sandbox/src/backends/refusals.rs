//! Telling from a failed command's output what the sandbox refused it. No back end reports that.
//!
//! An error message only suggests a path. The note is given if the fence does forbid that path.

use std::path::{Path, PathBuf};

use dsh_services::processes::Exit;

use super::{Backend, Confinement};
use crate::disk::is_socket;
use crate::fence::Objection;
use crate::processes::Launch;
use crate::resolve::{contains_home, lies_in_any, real};

/// How much of the output's end is read.
const TAIL_BYTES: usize = 16 << 10;
/// Some programs name the path this many lines before the cause.
const LINES_BEFORE: usize = 4;
const MAX_SUSPECT_LINES: usize = 50;
const READ_ONLY: &str = "read-only file system";
const DENIED: [&str; 3] = ["permission denied", "operation not permitted", "eacces"];
/// npm gives another cause than the real one.
const CANNOT_WRITE: [&str; 3] = [READ_ONLY, "resource busy", "error writing to"];
/// Under bubblewrap, a hidden folder is empty.
const MISSING: [&str; 2] = ["no such file", "enoent"];
const CANNOT_CONNECT: [&str; 3] = ["connection refused", "cannot connect", "can't connect"];
/// What git says of a tracked file that is hidden.
const CANNOT_ADD: [&str; 4] =
    ["unsupported file type", "can only add regular files", "unable to index file", "cannot hash"];
/// The shell's code for a file that is not executable, which is never the sandbox's doing.
const CANNOT_RUN_CODE: i32 = 126;
const NO_SSH_KEY: [&str; 2] = ["permission denied (publickey", "error connecting to agent"];
const OFFLINE: [&str; 10] = [
    "network is unreachable",
    "could not resolve",
    "couldn't resolve",
    "failure in name resolution",
    "eai_again",
    "connection refused",
    "failed to connect",
    "socket: permission denied",
    "connect: permission denied",
    "connect: operation not permitted",
];

/// The end of a command's output.
#[derive(Default)]
pub struct Tail(String);

impl Tail {
    pub fn text(&self) -> &str {
        &self.0
    }

    pub fn push(&mut self, piece: &str) {
        self.0 += piece;
        self.0.drain(..self.0.ceil_char_boundary(self.0.len().saturating_sub(TAIL_BYTES)));
    }
}

/// A command that has ended.
pub struct Attempt<'a> {
    pub confinement: &'a Confinement,
    pub launch: &'a Launch,
}

impl Attempt<'_> {
    /// What to tell the model, if the command has failed on something that the sandbox forbids.
    pub fn refusal(&self, exit: &Exit, Tail(output): &Tail) -> Option<String> {
        if exit.code == Some(0) || exit.timed_out {
            return None;
        }
        let lines: Vec<_> = output.lines().collect();
        let phrases = [&DENIED[..], &CANNOT_WRITE, &MISSING, &CANNOT_CONNECT, &CANNOT_ADD];
        let suspects =
            lines.iter().enumerate().filter(|(_, line)| phrases.iter().any(|phrases| has(line, phrases)));
        for (at, line) in suspects.take(MAX_SUSPECT_LINES) {
            let earlier = lines[at.saturating_sub(LINES_BEFORE)..at].iter().rev();
            let near = [line].into_iter().chain(earlier.filter(|line| has(line, &["error", "failed"])));
            let named = near.map(|line| paths_in(line)).find(|paths| !paths.is_empty()).unwrap_or_default();
            let mut meant = named.iter().flat_map(|path| self.candidates(path));
            if let Some(note) = meant.find_map(|real| self.explain(line, &real, exit)) {
                return Some(note);
            }
        }
        self.without_a_path(output)
    }

    /// A process id from an earlier sandbox means nothing in this one, or another process.
    pub fn about_unreachable_processes(&self) -> Option<String> {
        let is_killing = self.words().any(|word| ["kill", "pkill", "killall", "fuser"].contains(&word));
        if !self.confinement.has_unreachable_processes || !is_killing {
            return None;
        }
        let note = "The sandbox has changed since some of this session's processes were started, and commands \
                    cannot reach those. `job_kill` ends a background job";
        Some(note.to_owned())
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.launch
            .args
            .iter()
            .flat_map(|argument| argument.split(is_separator))
            .filter(|word| !word.is_empty())
    }

    /// What a path in a message may mean. A command may have changed its folder, and git names files from
    /// the top of the repository.
    fn candidates(&self, path: &str) -> Vec<PathBuf> {
        let mut candidates = vec![self.resolve(path)];
        if Path::new(path).is_relative() && !path.starts_with('~') && could_change(&candidates[0]) {
            let entered = self.words().zip(self.words().skip(1)).filter(|(command, _)| *command == "cd");
            let folders = entered.map(|(_, folder)| self.resolve(folder)).filter(|folder| folder.is_dir());
            let runs_git = self.words().any(|word| word == "git");
            let top = if runs_git { self.confinement.fence.repository.clone() } else { None };
            candidates
                .extend(folders.chain(top).take(MAX_SUSPECT_LINES).map(|folder| real(&folder.join(path))));
        }
        candidates
    }

    /// For errors that do not say what they are about.
    fn without_a_path(&self, output: &str) -> Option<String> {
        let fence = &self.confinement.fence;
        if has(output, &DENIED) || has(output, &CANNOT_CONNECT) {
            let mut paths = self.words().filter(|word| word.contains('/')).take(MAX_SUSPECT_LINES);
            if let Some(note) = paths.find_map(|path| self.explain_socket(&self.resolve(path))) {
                return Some(note);
            }
        }
        if !fence.network && has(output, &OFFLINE) {
            let setting = if fence.frozen.is_some() { "" } else { " (`sandbox.network`)" };
            return Some(format!("The sandbox has no network{setting}. {}", self.advice(None)));
        }
        if has(output, &NO_SSH_KEY) {
            let agent = self.launch.variables.get("SSH_AUTH_SOCK").map(|path| real(Path::new(path)));
            let keys = fence.home.as_ref().map(|home| real(&home.join(".ssh")));
            return agent
                .and_then(|agent| self.explain_socket(&agent))
                .or_else(|| self.explain_hidden(&keys?));
        }
        None
    }

    fn resolve(&self, path: &str) -> PathBuf {
        match (path.strip_prefix("~/"), &self.confinement.fence.home) {
            (Some(below), Some(home)) => real(&home.join(below)),
            _ => real(&self.launch.cwd.join(path.strip_prefix("unix://").unwrap_or(path))),
        }
    }

    /// The note for the error in `line`, if it is about `real` and the sandbox's doing.
    fn explain(&self, line: &str, real: &Path, exit: &Exit) -> Option<String> {
        let fence = &self.confinement.fence;
        if is_socket(real) {
            return self.explain_socket(real);
        }
        if let Some(note) = self.explain_hidden(real) {
            let for_git = "git cannot add it, so name the other files, or leave it out with ':!PATH'. ";
            return Some(if has(line, &CANNOT_ADD) { format!("{for_git}{note}") } else { note });
        }
        if has(line, &["resource busy"]) && fence.pinned().contains(&real) {
            let why = "it holds a file that the sandbox hides or keeps read-only";
            return Some(format!(
                "The sandbox refused to move {}: {why}. {}",
                real.display(),
                self.advice(None)
            ));
        }
        #[cfg(target_os = "linux")]
        if let Some(sandbox) = &self.confinement.sandbox
            && has(line, &DENIED)
            && real.is_file()
            && !sandbox.can_read(real)
        {
            sandbox.outdate();
            return Some(format!(
                "The sandbox refused to read {}, since it is new and lies beside a path that is hidden \
                 (`sandbox.hidden`). The next command can read it, so run that part again",
                real.display()
            ));
        }
        let could_not_run = exit.code == Some(CANNOT_RUN_CODE);
        let is_denied =
            self.confinement.backend != Backend::Bubblewrap && has(line, &DENIED) && !could_not_run;
        let is_refused_write = is_denied || has(line, &CANNOT_WRITE);
        let is_private = fence.private.as_ref().is_some_and(|private| real.starts_with(private));
        // bash reports a failed connection as one of a path in `/dev`.
        if !is_refused_write || is_private || real.starts_with("/dev") || !could_change(real) {
            return None;
        }
        let objection = fence.objection(real)?;
        // What a command may write and the guard then undoes has not been refused.
        let is_enforced = !fence.encloses(real) || lies_in_any(real, &self.confinement.enforced.read_only);
        if !is_enforced {
            return None;
        }
        let folder = if objection == Objection::Outside { self.folder_to_grant(real) } else { None };
        let why = if fence.frozen.is_some() {
            "the session is read-only".to_owned()
        } else {
            fence.reason(objection)
        };
        Some(format!("The sandbox refused a change of {}: {why}. {}", real.display(), self.advice(folder)))
    }

    fn explain_socket(&self, real: &Path) -> Option<String> {
        if !is_socket(real) || lies_in_any(real, &self.confinement.fence.sockets) || !could_change(real) {
            return None;
        }
        let advice = self.advice(Some(real));
        Some(format!(
            "The sandbox refused the socket {}, which `sandbox.sockets` does not list. {advice}",
            real.display()
        ))
    }

    fn explain_hidden(&self, real: &Path) -> Option<String> {
        if !self.confinement.fence.hidden.covers(real) || !real.exists() {
            return None;
        }
        let advice = self.advice(None);
        Some(format!("The sandbox hides {}; `sandbox.readable` makes exceptions. {advice}", real.display()))
    }

    /// The folder of `real`, or the first that is missing on the way to it. Never all of the user's files.
    fn folder_to_grant<'a>(&self, real: &'a Path) -> Option<&'a Path> {
        let home = self.confinement.fence.home.as_deref();
        let existing = real.ancestors().find(|path| path.is_dir())?;
        if !contains_home(existing, home) {
            return Some(existing);
        }
        real.ancestors().skip(1).find(|folder| folder.parent() == Some(existing))
    }

    fn advice(&self, grant: Option<&Path>) -> String {
        let fence = &self.confinement.fence;
        match (&fence.frozen, grant) {
            (Some(frozen), _) => format!("There is no way past that: {frozen}"),
            (None, Some(path)) if !fence.is_sealed() => {
                format!(
                    "If it is needed, repeat the call with `grant` set to {}, to ask for approval",
                    path.display()
                )
            }
            (None, _) => fence.how_to_ask().to_owned(),
        }
    }
}

fn has(text: &str, phrases: &[&str]) -> bool {
    let lower = text.to_ascii_lowercase();
    phrases.iter().any(|sign| lower.contains(sign))
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || "'\"`‘’()=;&|".contains(c)
}

/// What an error message seems to name: text in quotes, words with a `/`, and the subject in
/// `program: subject: cause`. The program's own name does not count.
fn paths_in(line: &str) -> Vec<&str> {
    let quoted = line.split(['\'', '"', '`', '‘', '’']).skip(1).step_by(2).filter(|text| !text.is_empty());
    let words = line.split(is_separator).skip(1).map(|word| word.trim_end_matches([':', ',', '.']));
    let words =
        words.filter(|word| word.contains('/') && (!word.contains("://") || word.starts_with("unix://")));
    let parts: Vec<_> = line.split(": ").collect();
    let is_path =
        |text: &str| text.starts_with('/') || !text.contains(' ') && !["socket", "connect"].contains(&text);
    let subject = match parts[..] {
        [_, .., subject, _] if is_path(subject) => Some(subject),
        _ => None,
    };
    quoted.chain(subject).chain(words).collect()
}

/// Whether it could be changed without the sandbox. If not, going past that would not help.
fn could_change(real: &Path) -> bool {
    let nearest = real.ancestors().find(|path| path.exists());
    #[cfg(unix)]
    return nearest.is_some_and(|path| rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok());
    #[cfg(not(unix))]
    nearest.is_some()
}
