//! What the parser is given, so that no line overflows its stack or keeps it busy for long.
//!
//! Quotes can hide how deep a text is nested until it is parsed. So these limits count characters.

use std::time::Duration;

/// How long a line is waited for, should it get past the other limits.
pub const TIMEOUT: Duration = Duration::from_secs(10);
/// Limit: A command line that is checked against patterns. A longer one fits no `allow`, and you are asked if there
/// are `deny` or `ask` patterns.
///
/// A longer command cannot be passed to a shell as one argument.
pub const MAX_BYTES: usize = 128 << 10;
/// How many scripts within a line are parsed, such as those of `bash -c`.
const MAX_SCRIPTS: usize = 200;
/// The most places of one kind where the parser may recurse with no limit of its own.
const MAX_RECURSIONS: usize = 1000;
/// How many bytes the parser may have to read for one line, in the worst case.
const MAX_WORK: usize = 50_000_000;

/// The parser recurses once for each byte of some arithmetic. Only the part that it uses takes memory.
pub fn stack_bytes(text: &str) -> usize {
    (64 << 20) + text.len() * (4 << 10)
}

/// What has been spent on one line.
#[derive(Default)]
pub struct Budget {
    scripts: usize,
    work: usize,
}

impl Budget {
    /// Whether `text` may be parsed too.
    pub fn admits(&mut self, text: &str) -> bool {
        self.scripts += 1;
        if self.scripts > MAX_SCRIPTS {
            return false;
        }
        let count = |marks: &[&str]| marks.iter().map(|mark| text.matches(mark).count()).sum::<usize>();
        let substitutions = count(&["$(", "<(", ">("]);
        let in_conditions = if text.contains("[[") { count(&["(", "!"]) } else { 0 };
        if substitutions + count(&["${", "$["]) > MAX_RECURSIONS || in_conditions > MAX_RECURSIONS {
            return false;
        }
        // A nested substitution is read again for each pair of those around it, and a brace looks for its end.
        let passes = substitutions * substitutions + count(&["{"]) / 8;
        // After a backtick it tries to parse, and goes back if that fails. Quotes let such tries nest.
        let after_ticks = text.split('`').skip(1);
        let tries =
            after_ticks.filter(|part| part.contains(['"', '\'', '(', '{', '[', '#', '<', '\\'])).count();
        let passes = (1 + passes).saturating_mul(1 << tries.min(30));
        self.work = self.work.saturating_add(passes.saturating_mul(text.len()));
        self.work <= MAX_WORK
    }
}
