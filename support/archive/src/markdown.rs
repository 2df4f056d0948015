//! A session as a Markdown document, for people to read.

use anyhow::Result;
use dsh_sdk::{Client, Fault};
use dsh_services::archive::Events;
use dsh_services::branches::BranchEnd;
use dsh_services::content::{Block, text_of};
use dsh_services::events::{
    Cleared, Event, EventData, ModelReply, ToolResult, ToolStart, TurnEnd, UserMessage,
};
use dsh_services::live::Liveness;
use dsh_text::{clip, one_line};

use crate::Copies;

/// Limit: A call's arguments, a result or an attachment in a Markdown export. The rest is cut.
const DETAIL_CHARS: usize = 4000;
const NAME_CHARS: usize = 100;

/// The document, and why it ends early if the log is damaged. Turns that were rewound are left out.
pub async fn markdown(client: &Client, session: &str) -> Result<(String, Option<Fault>)> {
    let mut liveness = Liveness::default();
    let mut copies = Copies::default();
    let mut sections = Vec::new();
    let collect = |event: Event, _| {
        liveness.apply(&event);
        for event in copies.unfold(event) {
            sections.extend(section(&event).filter(|text| !text.is_empty()).map(|text| (event.seq, text)));
        }
        Ok(())
    };
    let damage = Events::of(client, session).await?.visit(collect).await?;
    let mut document = format!("# Session {session}\n");
    for (seq, text) in sections {
        if !liveness.is_rewound(seq) {
            document.extend(["\n", &text, "\n"]);
        }
    }
    // It may be printed on a terminal.
    document.retain(|c| !c.is_control() || c == '\n' || c == '\t');
    Ok((document, damage))
}

fn section(event: &Event) -> Option<String> {
    if let Some(UserMessage { content, source }) = event.read() {
        Some(match source {
            None => format!("## User\n\n{}", message(&content)),
            Some(source) => format!("From {}:\n\n{}", name(&source), detail("", &text_of(&content))),
        })
    } else if let Some(ModelReply { content, .. }) = event.read() {
        Some(answer(&text_of(&content)))
    } else if let Some(ToolStart { name: tool, arguments, .. }) = event.read() {
        Some(format!("Call of {}:\n\n{}", name(&tool), detail("json", &format!("{arguments:#}"))))
    } else if let Some(result) = event.read::<ToolResult>() {
        let tool = name(&result.name);
        let heading = match result.ending() {
            Some(ended) => format!("The call of {tool} was {}", ended.word()),
            None if result.is_error => format!("Error of {tool}"),
            None => format!("Result of {tool}"),
        };
        Some(format!("{heading}:\n\n{}", detail("", &text_of(&result.content))))
    } else if let Some(end) = event.read::<TurnEnd>() {
        let reason =
            end.reason.as_ref().map(|reason| format!("The turn ended early:\n\n{}", detail("", reason)));
        Some(end.new_answer().map(answer).into_iter().chain(reason).collect::<Vec<_>>().join("\n\n"))
    } else if let Some(BranchEnd { description, adopted, reason, .. }) = event.read() {
        let branch = if description.is_empty() {
            "A branch".to_owned()
        } else {
            format!("The branch {}", name(&description))
        };
        let fate = if adopted { "adopted" } else { "discarded" };
        let why = if reason.is_empty() { ".".to_owned() } else { format!(":\n\n{}", detail("", &reason)) };
        Some(format!("{branch} was {fate}{why}"))
    } else if event.kind == Cleared::TYPE {
        Some("*The conversation was cleared.*".to_owned())
    } else {
        None
    }
}

fn message(content: &[Block]) -> String {
    let part = |block: &Block| match block {
        Block::Text { text } if block.is_attachment() => Some(detail("", text)),
        Block::Text { text } => Some(prose(text)),
        Block::Image { .. } => Some("*An image.*".to_owned()),
        _ => None,
    };
    content.iter().filter_map(part).collect::<Vec<_>>().join("\n\n")
}

fn answer(text: &str) -> String {
    if text.trim().is_empty() { String::new() } else { format!("## Assistant\n\n{}", prose(text)) }
}

/// Markdown as it was written. A code block that is left open, as in a reply that was cut, is closed.
fn prose(text: &str) -> String {
    let mut open_fence = None;
    for line in text.lines().map(str::trim) {
        let ticks = line.len() - line.trim_start_matches('`').len();
        match open_fence {
            None if ticks >= 3 && !line[ticks..].contains('`') => open_fence = Some(ticks),
            Some(open) if ticks >= open && ticks == line.len() => open_fence = None,
            _ => {}
        }
    }
    let closing = open_fence.map(|ticks| format!("\n{}", "`".repeat(ticks))).unwrap_or_default();
    format!("{}{closing}", text.trim())
}

fn name(name: &str) -> String {
    format!("`{}`", one_line(name, NAME_CHARS).replace('`', "'"))
}

/// A code block whose fence is longer than any in it.
fn detail(language: &str, text: &str) -> String {
    let text = clip(text.trim_end(), DETAIL_CHARS);
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{text}\n{fence}")
}
