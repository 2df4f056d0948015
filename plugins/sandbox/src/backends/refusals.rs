//! Telling from a command's output whether the sandbox refused it something. No back end reports that.

use std::path::Path;

use dsh_services::processes::Exit;

use super::Backend;
use crate::fence::{Fence, Way};
use crate::gate::HOW_TO_ASK;

/// How much of the output's end is read.
const TAIL_BYTES: usize = 16 << 10;
/// Some programs name the path this many lines before the cause.
const LINES_BEFORE: usize = 4;
const READ_ONLY: &str = "read-only file system";
/// npm gives another cause than the real one.
const CANNOT_WRITE: &str = "error writing to";
const OFFLINE: [&str; 9] = [
    "network is unreachable",
    "could not resolve",
    "couldn't resolve",
    "failure in name resolution",
    "eai_again",
    "connection refused",
    "failed to connect",
    "connect: permission denied",
    "connect: operation not permitted",
];

/// The end of a command's output.
#[derive(Default)]
pub struct Tail(String);

impl Tail {
    pub fn push(&mut self, piece: &str) {
        self.0 += piece;
        self.0.drain(..self.0.ceil_char_boundary(self.0.len().saturating_sub(TAIL_BYTES)));
    }

    /// What to tell the model, if anything.
    pub fn note(&self, backend: &Backend, fence: &Fence, cwd: &Path, exit: &Exit) -> Option<String> {
        let (lower, failed) = (self.0.to_ascii_lowercase(), exit.code != Some(0));
        let advice = match &fence.frozen {
            Some(frozen) => format!("There is no way past that: {frozen}"),
            None => HOW_TO_ASK.to_owned(),
        };
        if failed && !fence.network && OFFLINE.iter().any(|sign| lower.contains(sign)) {
            return Some(format!("The sandbox has no network. {advice}"));
        }
        let signs: &[_] = match backend {
            Backend::Bubblewrap(_) => &[READ_ONLY, "resource busy"],
            // The shell's code for a file that cannot be run, which Landlock never causes.
            Backend::Landlock(_) if exit.code == Some(126) => &[],
            Backend::Landlock(_) => &["permission denied"],
            Backend::Seatbelt => &["operation not permitted"],
        };
        let lines: Vec<_> = self.0.lines().collect();
        let suspects = lower
            .lines()
            .enumerate()
            .filter(|(_, line)| signs.iter().chain([&CANNOT_WRITE]).any(|sign| line.contains(sign)));
        for (at, line) in suspects.take(50) {
            let mut near =
                lines[at.saturating_sub(LINES_BEFORE)..=at].iter().rev().map(|line| paths_in(line));
            let named = near.find(|paths| !paths.is_empty()).unwrap_or_default();
            let refused = |path: &&str| {
                let real = Way::of(&cwd.join(path)).ok()?.real;
                let why = fence.objection(&real).filter(|_| could_change(&real))?;
                Some(format!("The sandbox seems to have refused a change of {}: {why}", real.display()))
            };
            let sure = line.contains(READ_ONLY) || fence.writable.is_empty() && !line.contains("(publickey");
            let vague = || (failed && sure).then(|| "The sandbox seems to have refused a change".to_owned());
            if let Some(refusal) = if named.is_empty() { vague() } else { named.iter().find_map(refused) } {
                return Some(format!("{refusal}. {advice}"));
            }
        }
        None
    }
}

/// The words with a `/`, but for the program's own name at the start.
fn paths_in(line: &str) -> Vec<&str> {
    let words = line.split(|c: char| c.is_whitespace() || "'\"`‘’".contains(c)).skip(1);
    words
        .map(|word| word.trim_end_matches([':', ',', ')']))
        .filter(|word| word.contains('/') && !word.contains("://"))
        .collect()
}

/// Whether it could be changed without the sandbox. If not, going past that would not help.
fn could_change(real: &Path) -> bool {
    let nearest = real.ancestors().find(|path| path.exists());
    #[cfg(unix)]
    return nearest.is_some_and(|path| rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok());
    #[cfg(not(unix))]
    nearest.is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seatbelts_refusal_of_a_connection_is_not_taken_for_one_of_a_change() {
        let tail = Tail("bash: connect: Operation not permitted".to_owned());
        let exit = Exit { code: Some(1), ..Exit::default() };
        let note = tail.note(&Backend::Seatbelt, &Fence::default(), Path::new("/"), &exit).unwrap();
        assert!(note.starts_with("The sandbox has no network"), "{note}");
    }
}
