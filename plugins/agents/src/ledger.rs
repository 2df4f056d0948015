//! What a log has begun and not ended: its turn, and the tool calls without a result.

use std::cmp::Reverse;

use dsh_services::content::{Block, calls_of};
use dsh_services::events::{Event, EventData, ModelReply, ToolResult, ToolStart, TurnEnd, TurnStart};

struct Owed {
    parent: Option<u64>,
    id: String,
    name: String,
    started: bool,
}

#[derive(Default)]
pub struct Ledger {
    /// How many turns have begun.
    pub turns: u64,
    /// When the open turn began, if there is one.
    pub turn_began: Option<u64>,
    owed: Vec<Owed>,
}

impl Ledger {
    pub fn open_turn(&self) -> Option<u64> {
        self.turn_began.map(|_| self.turns)
    }

    pub fn apply(&mut self, event: &Event) {
        let same = |owed: &Owed, id: &str| owed.parent == event.parent && owed.id == id;
        if event.kind == TurnStart::TYPE {
            (self.turns, self.turn_began) = (self.turns + 1, Some(event.time));
        } else if event.kind == TurnEnd::TYPE {
            self.turn_began = None;
            self.owed.clear();
        } else if let Some(reply) = event.read::<ModelReply>() {
            let parent = Some(event.seq);
            let calls = calls_of(&reply.content);
            self.owed.extend(calls.map(|call| Owed {
                parent,
                id: call.id.clone(),
                name: call.name.clone(),
                started: false,
            }));
        } else if let Some(ToolStart { id, name, .. }) = event.read() {
            match self.owed.iter_mut().find(|owed| same(owed, &id)) {
                Some(owed) => owed.started = true,
                None => self.owed.push(Owed { parent: event.parent, id, name, started: true }),
            }
        } else if let Some(ToolResult { id, .. }) = event.read()
            && let Some(at) = self.owed.iter().position(|owed| same(owed, &id))
        {
            self.owed.remove(at);
        }
    }

    /// A result, and its parent, for each call that has none: inner calls first, then in order.
    pub fn missing_results(&self, why: &str) -> Vec<(Option<u64>, ToolResult)> {
        let result = |Owed { parent, id, name, started }: &Owed| {
            let text = match started {
                true => format!("Outcome unknown: the call had begun, and may have had effects, when {why}."),
                false => format!("Not run: {why}."),
            };
            let (id, name, content) = (id.clone(), name.clone(), vec![Block::text(text)]);
            (*parent, ToolResult { id, name, content, is_error: true, ..ToolResult::default() })
        };
        let mut results: Vec<_> = self.owed.iter().map(result).collect();
        results.sort_by_key(|(parent, _)| Reverse(*parent));
        results
    }
}
