//! Showing a command's output while it runs.

use std::future::pending;
use std::time::Duration;

use dsh_preview::preview;
use dsh_screen::Screen;
use dsh_sdk::Result;
use dsh_services::CallContext;
use dsh_services::log::{LiveOutput, Publish};
use dsh_services::tools::Call;
use tokio::time::Instant;

use crate::Runner;

/// Limit: A running command's lines are shown at most this often. One that ends sooner shows only its result.
const DELAY: Duration = Duration::from_millis(250);
/// Limit: The output of a running command that is shown at a time, and its longest line. Older lines give way to `…`.
const MAX_BYTES: usize = 8 << 10;
/// A carriage return ends one state of a progress bar.
const LINE_ENDS: [char; 2] = ['\n', '\r'];
const GAP: &str = "…\n";

/// The output that has not been shown. It gives out only whole lines, so that no secret is cut in two.
#[derive(Default)]
pub(crate) struct Unshown {
    lines: String,
    /// Whether lines before those have been left out.
    has_gap: bool,
    unfinished: String,
    /// Whether the unfinished line is too long, and is left out up to its end.
    is_skipping: bool,
    /// Whether the last line that was given ended in a carriage return, so that the next is drawn over it.
    is_on_last_line: bool,
    due: Option<Instant>,
}

impl Unshown {
    pub fn push(&mut self, mut piece: &str) {
        if self.is_skipping {
            let Some((_, rest)) = piece.split_once(LINE_ENDS) else { return };
            piece = rest;
            self.is_skipping = false;
        }
        if let Some(end) = piece.rfind(LINE_ENDS) {
            self.lines += &std::mem::take(&mut self.unfinished);
            self.lines += &piece[..=end];
            piece = &piece[end + 1..];
            self.drop_oldest();
            self.due.get_or_insert_with(|| Instant::now() + DELAY);
        }
        if self.unfinished.len() + piece.len() > MAX_BYTES {
            self.unfinished.clear();
            self.is_skipping = true;
            self.has_gap = true;
        } else {
            self.unfinished += piece;
        }
    }

    fn drop_oldest(&mut self) {
        let Some(excess @ 1..) = self.lines.len().checked_sub(MAX_BYTES) else { return };
        let from = self.lines.floor_char_boundary(excess);
        let end = self.lines[from..].find(LINE_ENDS).map_or(self.lines.len(), |at| from + at + 1);
        self.lines.drain(..end);
        self.has_gap = true;
    }

    /// Waits until lines are due, and gives the last state of each. It loses nothing when it is dropped.
    ///
    /// A carriage return at the start says that the first line replaces the last one that was given.
    pub async fn next(&mut self) -> String {
        match self.due {
            Some(due) if due <= Instant::now() => {}
            Some(due) => tokio::time::sleep_until(due).await,
            None => pending().await,
        }
        self.take()
    }

    fn take(&mut self) -> String {
        self.due = None;
        let lines = std::mem::take(&mut self.lines);
        let has_gap = std::mem::take(&mut self.has_gap);
        let mut lines = lines.as_str();
        if self.is_on_last_line
            && let Some(rest) = lines.trim_start_matches('\r').strip_prefix('\n')
        {
            lines = rest;
            self.is_on_last_line = false;
        }
        let mut screen = Screen::of_terminal();
        let mut text = screen.push(lines) + &screen.flush();
        if text.is_empty() && !has_gap {
            return text;
        }
        let start = match (has_gap, self.is_on_last_line) {
            (true, _) => GAP,
            (false, true) => "\r",
            (false, false) => "",
        };
        self.is_on_last_line = !text.is_empty() && !text.ends_with('\n');
        if self.is_on_last_line {
            text.push('\n');
        }
        format!("{start}{text}")
    }
}

impl Runner {
    /// Shows subscribers what the hooks leave of these lines. `seq` is that of the call's `tool.call`.
    pub(crate) async fn show_live(&self, call: &Call, seq: u64, text: String) -> Result<()> {
        let session = CallContext::session()?;
        let text = preview(&self.host, &self.after, call, text).await?;
        if !text.is_empty() {
            let outputs = vec![LiveOutput { call: seq, text }];
            self.host.call(Publish { session, deltas: Vec::new(), outputs }).await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_lines_are_given_and_a_flood_keeps_its_end() {
        let mut unshown = Unshown::default();
        unshown.push("one\r\n10%\r20%\nsec");
        assert_eq!(unshown.take(), "one\n20%\n");
        unshown.push("ret\n");
        assert_eq!(unshown.take(), "secret\n");

        for (piece, given) in [("\r", ""), ("1%\r", "1%\n"), ("2%\r", "\r2%\n"), ("\nend\n", "end\n")] {
            unshown.push(piece);
            assert_eq!(unshown.take(), given);
        }

        unshown.push(&"水".repeat(MAX_BYTES));
        unshown.push("the long line's end\nshort\n");
        assert_eq!(unshown.take(), "…\nshort\n");

        unshown.push(&("水水水\n".repeat(MAX_BYTES) + "last\n"));
        let text = unshown.take();
        assert!(text.starts_with("…\n水水水\n") && text.ends_with("last\n"));
        assert!(text.len() <= MAX_BYTES + GAP.len());
    }
}
