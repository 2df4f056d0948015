//! What front ends say of a session's branches.

use dsh_sdk::Client;
use dsh_services::branches::BranchEnd;
use dsh_services::content::{Message, words_of};
use dsh_services::events::{CopiedMessage, Event};
use dsh_services::lineage::Lineage;
use dsh_services::subagents::SubagentStart;
use dsh_text::one_line;

const NAME_CHARS: usize = 60;
const TEXT_CHARS: usize = 160;

/// A branch, as a sentence begins with it.
pub fn label(description: &str) -> String {
    match one_line(description, NAME_CHARS) {
        name if name.is_empty() => "Branch".to_owned(),
        name => format!("Branch \"{name}\""),
    }
}

/// How a branch has ended, in one line.
pub fn ending(BranchEnd { description, adopted, reason, files, .. }: &BranchEnd) -> String {
    let fate = match files {
        _ if !adopted => "discarded".to_owned(),
        0 => "adopted".to_owned(),
        1 => "adopted, with 1 file".to_owned(),
        files => format!("adopted, with {files} files"),
    };
    let reason = one_line(reason, TEXT_CHARS);
    let separator = if reason.is_empty() { "" } else { ": " };
    format!("{} {fate}{separator}{reason}", label(description))
}

/// A line for a branch's start or end, or for what an adopted one was asked. Its answer comes with the turn's end.
pub fn activity(event: &Event) -> Option<String> {
    if let Some(SubagentStart { description, branch: true, .. }) = event.read() {
        return Some(format!("{} started", label(&description)));
    }
    if let Some(end) = event.read() {
        return Some(ending(&end));
    }
    match event.read() {
        Some(CopiedMessage { source: None, message: Message::User { content }, .. })
            if event.turn.is_some() =>
        {
            Some(format!("Asked in the branch: {}", one_line(&words_of(&content), TEXT_CHARS)))
        }
        _ => None,
    }
}

/// The description of the branch that the running handler's session is, or is nested in.
pub async fn current(client: &Client) -> Option<String> {
    let lineage = Lineage::current(client).await.ok()?;
    lineage.sessions.into_iter().find_map(|member| member.start.branch)
}
