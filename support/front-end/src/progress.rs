//! Shows on stderr what the agent is doing.

use dsh_services::content::{calls_of, text_of};
use dsh_services::cost::Spending;
use dsh_services::events::{Event, ModelFailure, ModelReply, ToolResult, ToolStart, UserMessage};
use dsh_services::log::{LiveOutput, Update};
use dsh_text::clip;
use serde_json::Value;

use crate::branches;
use crate::terminal::note;
use crate::tools::{subject, title};

const RESULT_LINES: usize = 4;
const LINE_CHARS: usize = 160;

/// For a front end that prints only the final answer itself.
pub fn show(update: Update) -> std::io::Result<()> {
    for event in &update.events {
        if let Some(text) = commentary(event).or_else(|| activity(event)) {
            note(&text);
        }
    }
    Ok(())
}

/// Shows more lines of a running command.
pub fn show_output(output: &LiveOutput) {
    note(&excerpt(output.text.trim_start_matches('\r'), usize::MAX, "  ┊ "));
}

/// The end of a running command's output, for a front end that redraws it.
#[derive(Clone, Default)]
pub struct OutputTail(String);

impl OutputTail {
    const MAX_BYTES: usize = 16 << 10;

    /// Adds lines, and forgets the oldest. After a carriage return, the first replaces the last that it has.
    pub fn push(&mut self, lines: &str) {
        if lines.starts_with('\r') {
            self.0.pop();
            self.0.truncate(self.0.rfind('\n').map_or(0, |at| at + 1));
        }
        self.0 += lines.trim_start_matches('\r');
        if let Some(excess @ 1..) = self.0.len().checked_sub(Self::MAX_BYTES) {
            let from = self.0.floor_char_boundary(excess);
            let end = self.0[from..].find('\n').map_or(from, |at| from + at + 1);
            self.0.drain(..end);
        }
    }

    /// The lines that it has.
    pub fn text(&self) -> &str {
        &self.0
    }
}

/// What the model says beside its tool calls. A reply without calls is the answer.
fn commentary(event: &Event) -> Option<String> {
    let ModelReply { content, .. } = event.read()?;
    let has_calls = calls_of(&content).next().is_some();
    let text = text_of(&content).trim().to_owned();
    if has_calls && !text.is_empty() { Some(text) } else { None }
}

/// A short text for any event but the model's and the user's own messages.
pub fn activity(event: &Event) -> Option<String> {
    if let Some(ToolStart { name, arguments, kind, view, .. }) = event.read() {
        let about = title(view.as_ref()).unwrap_or_else(|| subject(kind, &arguments));
        Some(format!("● {name} {}", excerpt(&about, 1, "")))
    } else if let Some(result) = event.read::<ToolResult>() {
        let name = &result.name;
        let mut text = text_of(&result.content);
        if let Some(ended) = result.ending() {
            text = format!("{name} was {}: {text}", ended.word());
        } else if result.is_error && text.lines().count() <= 1 {
            text = format!("{name} failed: {text}");
        }
        Some(excerpt(if text.trim().is_empty() { "(no output)" } else { &text }, RESULT_LINES, "  │ "))
    } else if let Some(failure) = event.read() {
        retry_notice(&failure).map(|notice| format!("dsh: {notice}"))
    } else if let Some(UserMessage { source: Some(source), content }) = event.read() {
        Some(format!("● {source}: {}", excerpt(&text_of(&content), 1, "")))
    } else if let Some(line) = branches::activity(event) {
        Some(format!("● {line}"))
    } else {
        notice(event).map(|notice| format!("dsh: {notice}"))
    }
}

/// Says why a request is made again, and when. None if it is not.
pub fn retry_notice(failure: &ModelFailure) -> Option<String> {
    let seconds = failure.retry_in_ms? as f64 / 1000.0;
    Some(format!("{}; trying again in {seconds:.1} s", failure.error.message.trim_end_matches('.')))
}

/// The line with which a front end ends. None if no request was billed.
pub fn cost_line(spent: &Spending) -> Option<String> {
    if spent.requests == 0 {
        return None;
    }
    Some(format!("Cost: {spent}; {} tokens in, {} out", spent.usage.input, spent.usage.output))
}

/// The `notice` that any plugin's event may have for the user.
pub fn notice(event: &Event) -> Option<String> {
    // Most events have none, and some are large, so look before parsing.
    if !event.data.get().contains("\"notice\"") {
        return None;
    }
    let data: Value = serde_json::from_str(event.data.get()).ok()?;
    data["notice"].as_str().map(str::to_owned)
}

fn excerpt(text: &str, most_lines: usize, indent: &str) -> String {
    let short = |line: &str| format!("{indent}{}", clip(line, LINE_CHARS));
    let shown = text.lines().take(most_lines).map(short).collect::<Vec<_>>().join("\n");
    match text.lines().skip(most_lines).count() {
        0 => shown,
        more => format!("{shown} … (+{more} lines)"),
    }
}
