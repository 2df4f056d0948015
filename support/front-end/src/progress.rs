//! Shows on stderr what the agent is doing.

use dsh_services::content::{calls_of, text_of};
use dsh_services::events::{Event, ModelFailure, ModelReply, ToolResult, ToolStart, UserMessage};
use dsh_services::log::Update;
use serde_json::Value;

use crate::terminal::note;

const RESULT_LINES: usize = 4;
const LINE_CHARS: usize = 160;

/// For a front end that prints only the final answer itself.
pub fn show(update: Update) -> std::io::Result<()> {
    for event in &update.events {
        match event.read::<ModelReply>().filter(|reply| calls_of(&reply.content).next().is_some()) {
            Some(reply) => Some(text_of(&reply.content))
                .filter(|text| !text.trim().is_empty())
                .iter()
                .for_each(|text| note(text.trim())),
            None => show_activity(event),
        }
    }
    Ok(())
}

/// Shows an event's [`activity`].
fn show_activity(event: &Event) {
    activity(event).iter().for_each(|text| note(text));
}

/// Everything but the model's and the user's own words.
pub fn activity(event: &Event) -> Option<String> {
    if let Some(ToolStart { name, arguments, .. }) = event.read() {
        Some(format!("● {name} {}", excerpt(&subject(&arguments), 1, "")))
    } else if let Some(ToolResult { name, content, is_error, .. }) = event.read() {
        let text = text_of(&content);
        let text =
            if is_error && text.lines().count() <= 1 { format!("{name} failed: {text}") } else { text };
        Some(excerpt(if text.trim().is_empty() { "(no output)" } else { &text }, RESULT_LINES, "  │ "))
    } else if let Some(ModelFailure { error, retry_in_ms: Some(wait), .. }) = event.read() {
        Some(format!(
            "dsh: {}; trying again in {:.1} s",
            error.message.trim_end_matches('.'),
            wait as f64 / 1000.0
        ))
    } else if let Some(UserMessage { source: Some(source), content }) = event.read() {
        Some(format!("● {source}: {}", excerpt(&text_of(&content), 1, "")))
    } else if event.data.get().contains("\"notice\"")
        && let Ok(data) = serde_json::from_str::<Value>(event.data.get())
        && let Some(notice) = data["notice"].as_str()
    {
        Some(format!("dsh: {notice}"))
    } else {
        None
    }
}

/// The argument that says most about a call.
pub fn subject(arguments: &Value) -> String {
    let telling = ["command", "pattern", "file_path"].iter().find_map(|key| arguments[key].as_str());
    let program = arguments["code"].as_str().map(str::trim);
    let plugin = arguments["name"].as_str().filter(|_| arguments["source"].is_string());
    let task = arguments["description"].as_str().filter(|_| arguments["prompt"].is_string());
    telling.or(program).or(plugin).or(task).map_or_else(|| arguments.to_string(), str::to_owned)
}

fn excerpt(text: &str, most_lines: usize, indent: &str) -> String {
    let short = |line: &str| match line.char_indices().nth(LINE_CHARS) {
        Some((at, _)) => format!("{indent}{}…", &line[..at]),
        None => format!("{indent}{line}"),
    };
    let shown = text.lines().take(most_lines).map(short).collect::<Vec<_>>().join("\n");
    match text.lines().skip(most_lines).count() {
        0 => shown,
        more => format!("{shown} … (+{more} lines)"),
    }
}
