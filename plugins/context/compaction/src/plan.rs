//! Decides which messages are old, which must stay, and which are too large.

use dsh_services::content::Message;
use dsh_services::events::{EventData, Summary};
use dsh_services::log::Part;

/// Limit: What compaction keeps of an old tool result, half from its start and half from its end.
pub const PRUNED_BYTES: usize = 200;
/// A smaller result is not worth pruning.
const MIN_PRUNED_TOKENS: u64 = 150;
/// No recent message is cut to less.
const MIN_CUT_TOKENS: u64 = 200;
/// No usual text takes fewer bytes for each token.
pub const TOKEN_BYTES: u64 = 3;

pub struct Plan {
    parts: Vec<Part>,
    /// The events of the messages that say what is being worked on.
    task: Vec<u64>,
    /// Where the recent messages begin. It is never at a result.
    recent: usize,
}

pub fn is_summary(part: &Part) -> bool {
    part.source.as_deref() == Some(Summary::TYPE)
}

pub fn tokens<'a>(parts: impl IntoIterator<Item = &'a Part>) -> u64 {
    parts.into_iter().map(|part| part.tokens).sum()
}

fn is_result(part: &Part) -> bool {
    matches!(part.message, Message::Tool { .. })
}

fn is_reply(part: &Part) -> bool {
    matches!(part.message, Message::Assistant { .. })
}

impl Plan {
    /// The last message with its results is recent, and so are those before it up to `recent_tokens`.
    /// But a reply cannot be cut, so one of more than `reply_tokens` is old even then.
    pub fn new(parts: Vec<Part>, recent_tokens: u64, reply_tokens: u64) -> Self {
        let task = task(&parts);
        let mut recent = parts.len();
        let mut sum = 0;
        for (at, part) in parts.iter().enumerate().rev() {
            sum += if task.contains(&part.event) { 0 } else { part.tokens };
            if is_result(part) {
                continue;
            }
            let is_last = recent == parts.len() && !(is_reply(part) && part.tokens > reply_tokens);
            if is_summary(part) || sum > recent_tokens && !is_last {
                break;
            }
            recent = at;
        }
        Self { parts, task, recent }
    }

    /// The last of the old messages.
    pub fn through(&self) -> Option<u64> {
        self.parts[..self.recent].last().map(|part| part.event)
    }

    pub fn old(&self) -> &[Part] {
        &self.parts[..self.recent]
    }

    pub fn is_task(&self, part: &Part) -> bool {
        self.task.contains(&part.event)
    }

    /// The messages that a summary would replace.
    pub fn replaceable(&self) -> impl Iterator<Item = &Part> {
        self.old().iter().filter(|part| !self.is_task(part))
    }

    /// The messages that it would leave.
    pub fn staying(&self) -> impl Iterator<Item = &Part> {
        self.old().iter().filter(|part| self.is_task(part)).chain(&self.parts[self.recent..])
    }

    pub fn prunable(&self) -> impl Iterator<Item = &Part> {
        self.old().iter().filter(|part| is_result(part) && part.tokens > MIN_PRUNED_TOKENS)
    }

    /// The largest staying messages, and the bytes to cut each to so that all fit into `total` tokens.
    pub fn oversized(&self, total: u64) -> (Vec<&Part>, usize) {
        let (replies, mut others): (Vec<_>, Vec<_>) = self.staying().partition(|part| is_reply(part));
        let sizes = others.iter().map(|part| part.tokens).collect();
        let share = dsh_text::fair_share(sizes, total.saturating_sub(tokens(replies))).max(MIN_CUT_TOKENS);
        others.retain(|part| part.tokens > share.saturating_add(MIN_PRUNED_TOKENS));
        (others, share.saturating_mul(TOKEN_BYTES) as usize)
    }
}

/// All that the user wrote in the last turn in which they wrote, and what began the latest turn.
fn task(parts: &[Part]) -> Vec<u64> {
    let asks =
        || parts.iter().filter(|part| matches!(part.message, Message::User { .. }) && !is_summary(part));
    let typed = || asks().filter(|part| part.source.is_none());
    let typed_in = typed().next_back().map(|part| part.turn);
    let latest = asks().next_back().map(|part| part.turn);
    let opening = asks().find(|part| Some(part.turn) == latest && latest != typed_in);
    typed().filter(|part| Some(part.turn) == typed_in).chain(opening).map(|part| part.event).collect()
}
