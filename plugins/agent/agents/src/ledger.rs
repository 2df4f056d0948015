//! What a log has begun and not ended: its turn, and the tool calls without a result.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use dsh_services::branches::BranchEnd;
use dsh_services::content::{Block, calls_of, text_of};
use dsh_services::events::{
    Denial, Ended, Event, EventData, ModelReply, ToolResult, ToolStart, TurnEnd, TurnStart, Wait,
};
use dsh_services::subagents::SubagentStart;
use dsh_services::tools::Partial;
use dsh_text::clip;

/// Limit: Denied calls that a `turn.end` event lists. Later ones are left out.
///
/// A program can make any number of calls, and a turn's end must stay small.
const MAX_DENIALS: usize = 1000;
const REASON_CHARS: usize = 500;

struct PendingCall {
    parent: Option<u64>,
    id: String,
    name: String,
    /// None until it has begun.
    started: Option<Started>,
}

/// A call's `tool.call` event.
#[derive(Clone, Copy)]
struct Started {
    seq: u64,
    time: u64,
}

/// How a turn's end cuts its calls short.
pub struct Interruption<'a> {
    /// For the model.
    pub why: &'a str,
    /// None if the turn has failed.
    pub ended: Option<Ended>,
    /// Up to when the calls are timed.
    pub time: u64,
    pub partials: &'a [Partial],
}

impl PendingCall {
    /// The error result that is logged for it when its turn ends before it does.
    fn substitute_result(&self, interruption: &Interruption) -> ToolResult {
        let Interruption { why, ended, time, partials } = *interruption;
        let partial = partials.iter().find(|partial| self.is_call_of(partial));
        let Partial { mut content, waits, .. } = partial.cloned().unwrap_or_default();
        let mut duration_ms = 0;
        if let Some(started) = self.started {
            let note = format!("Outcome unknown: the call had begun, and may have had effects, when {why}.");
            content.push(Block::text(note));
            let waited_ms = Wait::total_ms(waits.iter().filter(|wait| wait.time >= started.time));
            duration_ms = time.saturating_sub(started.time).saturating_sub(waited_ms);
        } else {
            content.push(Block::text(format!("Not run: {why}.")));
        }
        let result = ToolResult {
            id: self.id.clone(),
            name: self.name.clone(),
            content,
            is_error: true,
            ended,
            duration_ms,
            ..ToolResult::default()
        };
        result.with_waits(waits)
    }

    fn is_call_of(&self, partial: &Partial) -> bool {
        match self.started {
            Some(started) => partial.call == started.seq,
            None => partial.parent == self.parent && partial.id == self.id,
        }
    }
}

#[derive(Default)]
pub struct Ledger {
    /// How many turns have begun.
    pub turns: u64,
    /// When the open turn began, if there is one.
    pub turn_began: Option<u64>,
    /// The calls that have been denied in the latest turn.
    pub denied: Vec<Denial>,
    pending: Vec<PendingCall>,
    /// The subagents that the open turn's calls have opened.
    subagents: Vec<Subagent>,
    /// A hash of the text of each reply of the open turn.
    replies: HashSet<u64>,
    /// The branches that have no end yet.
    branches: Vec<OpenBranch>,
}

#[derive(Clone)]
pub struct OpenBranch {
    pub session: String,
    pub description: String,
    /// The turn that it ends with, if it was opened in one.
    turn: Option<u64>,
}

pub struct Subagent {
    pub session: String,
    /// The `seq` of the `tool.call` that opened it.
    pub call: u64,
}

impl Ledger {
    pub fn open_turn(&self) -> Option<u64> {
        if self.turn_began.is_some() { Some(self.turns) } else { None }
    }

    pub fn has_pending_calls(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Whether a reply of the open turn has this text.
    pub fn has_reply(&self, text: &str) -> bool {
        self.replies.contains(&hash_of(text))
    }

    /// The subagents whose calls are still running.
    pub fn awaited_subagents(&self) -> impl Iterator<Item = &Subagent> {
        let is_running = |call| self.pending.iter().any(|it| it.started.is_some_and(|it| it.seq == call));
        self.subagents.iter().filter(move |subagent| is_running(subagent.call))
    }

    /// The open branches: those of one turn, or all.
    pub fn branches_of(&self, turn: Option<u64>) -> Vec<OpenBranch> {
        let chosen = self.branches.iter().filter(|branch| turn.is_none() || branch.turn == turn);
        chosen.cloned().collect()
    }

    /// Gives the denial, if the event is the result of a call that was denied.
    pub fn apply(&mut self, event: &Event) -> Option<Denial> {
        let same = |pending: &PendingCall, id: &str| pending.parent == event.parent && pending.id == id;
        if event.kind == TurnStart::TYPE {
            self.turns += 1;
            self.turn_began = Some(event.time);
            self.denied.clear();
        } else if event.kind == TurnEnd::TYPE {
            self.turn_began = None;
            self.pending.clear();
            self.subagents.clear();
            self.replies.clear();
        } else if let Some(reply) = event.read::<ModelReply>() {
            self.replies.insert(hash_of(&text_of(&reply.content)));
            let parent = Some(event.seq);
            let calls = calls_of(&reply.content);
            self.pending.extend(calls.map(|call| PendingCall {
                parent,
                id: call.id.clone(),
                name: call.name.clone(),
                started: None,
            }));
        } else if let Some(ToolStart { id, name, .. }) = event.read() {
            let started = Some(Started { seq: event.seq, time: event.time });
            match self.pending.iter_mut().find(|pending| same(pending, &id)) {
                Some(pending) => pending.started = started,
                None => self.pending.push(PendingCall { parent: event.parent, id, name, started }),
            }
        } else if let Some(ToolResult { id, name, content, denied, .. }) = event.read() {
            if let Some(at) = self.pending.iter().position(|pending| same(pending, &id)) {
                self.pending.remove(at);
            }
            if denied {
                let reason = clip(&text_of(&content), REASON_CHARS);
                let denial = Denial { id, name, reason, session: None };
                self.note_denial(denial.clone());
                return Some(denial);
            }
        } else if let Some(nested) = event.read() {
            self.note_denial(nested);
        } else if let Some(SubagentStart { session, description, branch }) = event.read() {
            if branch {
                self.branches.push(OpenBranch { session: session.clone(), description, turn: event.turn });
            }
            self.subagents.extend(event.parent.map(|call| Subagent { session, call }));
        } else if let Some(BranchEnd { session, .. }) = event.read() {
            self.branches.retain(|branch| branch.session != session);
        }
        None
    }

    fn note_denial(&mut self, denial: Denial) {
        if self.denied.len() < MAX_DENIALS {
            self.denied.push(denial);
        }
    }

    /// A result, and its parent, for each call that has none: inner calls first, then in order.
    pub fn missing_results(&self, interruption: &Interruption) -> Vec<(Option<u64>, ToolResult)> {
        let result = |call: &PendingCall| (call.parent, call.substitute_result(interruption));
        let mut results: Vec<_> = self.pending.iter().map(result).collect();
        results.sort_by_key(|(parent, _)| Reverse(*parent));
        results
    }
}

fn hash_of(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    text.trim().hash(&mut hasher);
    hasher.finish()
}
