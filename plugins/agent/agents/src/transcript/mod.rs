//! Derives what the model sees from events, one event at a time.
//!
//! Any prefix of any log gives messages that a strict provider accepts: each call has a unique id,
//! arguments that are a JSON object, and one result right after its message.

mod copies;
mod pages;
mod shrink;
mod size;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use dsh_services::content::{Block, Message, ToolCall, calls_of};
use dsh_services::events::{
    Cleared, CopiedMessage, Event, EventData, ModelReply, Rewound, Setup, ToolResult, TurnEnd, UserMessage,
};
use dsh_services::live::Liveness;
use dsh_services::log::{Part, Size};
use serde::de::IgnoredAny;

pub use self::pages::first_page;
use self::size::Gauge;

#[derive(Default)]
pub struct Transcript {
    /// The last event that changed anything.
    pub last_change: u64,
    setup: Setup,
    /// The event that gave `setup`.
    setup_seq: u64,
    /// The event since which `settled` has only grown.
    epoch: u64,
    /// The messages whose order is final: all but the results of an open round, and what waits behind those.
    settled: Vec<Part>,
    /// Where in `settled` each event's message is.
    positions: HashMap<u64, usize>,
    round: Option<Round>,
    /// Every id that a call in the conversation has had, so that none is used twice.
    call_ids: HashSet<String>,
    gauge: Gauge,
    /// The size of `settled`.
    bytes: usize,
    stale: bool,
}

/// The calls of the latest reply, while some lack their result.
#[derive(Clone, Default)]
struct Round {
    reply: u64,
    turn: Option<u64>,
    slots: Vec<Slot>,
    /// Messages that must wait until after the results.
    deferred: Vec<Part>,
    /// Whether the reply is one of another session's.
    is_copy: bool,
    /// The copied messages that come after all that. They may have rounds of their own.
    deferred_copies: Vec<Event>,
}

#[derive(Clone)]
struct Slot {
    logged_id: String,
    call: ToolCall,
    result: Option<(u64, ToolResult)>,
}

impl Round {
    fn into_parts(self) -> impl Iterator<Item = Part> {
        let results =
            self.slots.into_iter().map(move |Slot { call: ToolCall { id, name, .. }, result, .. }| {
                let (event, content, is_error) = match result {
                    Some((event, result)) => (event, result.content, result.is_error),
                    None => (self.reply, vec![Block::text("No result was recorded.")], true),
                };
                part(event, self.turn, None, Message::Tool { id, name, content, is_error })
            });
        results.chain(self.deferred)
    }
}

fn part(event: u64, turn: Option<u64>, source: Option<String>, message: Message) -> Part {
    Part { event, turn, source, tokens: size::of_message(&message), message }
}

impl Transcript {
    /// What the first `count` events derive. It passes over those that were rewound, but for the setup.
    pub fn replay(count: u64, event: impl Fn(u64) -> Result<Event>) -> Result<Self> {
        let mut liveness = Liveness::default();
        let mut setups = Vec::new();
        for seq in 0..count {
            let event = event(seq)?;
            liveness.apply(&event);
            if event.kind == Setup::TYPE {
                setups.push(seq);
            }
        }
        let mut transcript = Self::default();
        for seq in (0..count).filter(|seq| !liveness.is_rewound(*seq) || setups.binary_search(seq).is_ok()) {
            transcript.apply(&event(seq)?);
            transcript.stale = false;
        }
        Ok(transcript)
    }

    /// Has callers drop the messages that they have cached, since the event `seq` has changed.
    pub fn begin_epoch(&mut self, seq: u64) {
        self.epoch = seq;
    }

    /// Whether it has met a rewind, which only a [replay](Self::replay) can follow.
    pub fn is_stale(&self) -> bool {
        self.stale
    }

    pub fn apply(&mut self, event: &Event) {
        if self.stale {
            return;
        }
        if let Some(setup) = event.read() {
            self.gauge.set_up(&setup);
            self.setup = setup;
            self.setup_seq = event.seq;
        } else if let Some(UserMessage { content, source }) = event.read() {
            let message = part(event.seq, event.turn, source, Message::User { content });
            match &mut self.round {
                Some(round) => round.deferred.push(message),
                None => self.settle(message),
            }
        } else if let Some(reply) = event.read() {
            self.end_round();
            self.reply(event, reply);
        } else if let Some(result) = event.read() {
            self.result(event, result);
        } else if let Some(copy) = event.read() {
            self.add_copy(event.clone(), copy);
        } else if event.kind == TurnEnd::TYPE {
            self.end_round();
        } else if event.kind == Cleared::TYPE {
            self.round = None;
            self.call_ids.clear();
            self.restart(event.seq, []);
        } else if let Some(pruned) = event.read() {
            self.prune(event.seq, pruned);
        } else if let Some(summary) = event.read() {
            self.summarise(event, summary);
        } else if event.kind == Rewound::TYPE {
            self.end_round();
            self.epoch = event.seq;
            self.stale = true;
        } else {
            return;
        }
        self.last_change = event.seq;
    }

    fn settle(&mut self, part: Part) {
        self.gauge.messages += part.tokens;
        self.bytes += size::bytes_of(&part.message);
        self.positions.entry(part.event).or_insert(self.settled.len());
        self.settled.push(part);
    }

    fn restart(&mut self, epoch: u64, parts: impl IntoIterator<Item = Part>) {
        self.settled = Vec::new();
        self.positions.clear();
        self.gauge.messages = 0;
        self.bytes = 0;
        self.epoch = epoch;
        parts.into_iter().for_each(|part| self.settle(part));
    }

    fn reply(&mut self, event: &Event, ModelReply { mut content, adapter, model, usage, .. }: ModelReply) {
        let Event { seq, turn, .. } = *event;
        let logged_ids: Vec<_> = calls_of(&content).map(|call| call.id.clone()).collect();
        for (at, block) in content.iter_mut().enumerate() {
            if let Block::ToolCall(call) = block {
                self.mend(call, seq, at);
            }
        }
        let slot = |(logged_id, call): (String, &ToolCall)| Slot {
            logged_id,
            call: ToolCall { arguments: String::new(), ..call.clone() },
            result: None,
        };
        let slots: Vec<_> = logged_ids.into_iter().zip(calls_of(&content)).map(slot).collect();
        if !slots.is_empty() {
            let is_copy = event.kind == CopiedMessage::TYPE;
            self.round = Some(Round { reply: seq, turn, slots, is_copy, ..Round::default() });
        }
        self.settle(part(seq, turn, None, Message::Assistant { content, adapter, model }));
        self.gauge.count(usage);
    }

    /// Gives the call in block `at` of reply `seq` a unique id, and arguments that are a JSON object.
    fn mend(&mut self, call: &mut ToolCall, seq: u64, at: usize) {
        if call.id.is_empty() || self.call_ids.contains(&call.id) {
            call.id = format!("call_{seq}_{at}");
        }
        while !self.call_ids.insert(call.id.clone()) {
            call.id.push('_');
        }
        let is_object = call.arguments.trim_start().starts_with('{')
            && serde_json::from_str::<IgnoredAny>(&call.arguments).is_ok();
        if !is_object {
            call.arguments = "{}".to_owned();
        }
    }

    /// The result of a nested call has another parent, and is not the model's to see.
    fn result(&mut self, event: &Event, result: ToolResult) {
        let Some(round) = self.round.as_mut().filter(|round| Some(round.reply) == event.parent) else {
            return;
        };
        if let Some(slot) =
            round.slots.iter_mut().find(|slot| slot.result.is_none() && slot.logged_id == result.id)
        {
            slot.result = Some((event.seq, result));
        }
        if round.slots.iter().all(|slot| slot.result.is_some()) {
            self.settle_round();
        }
    }

    /// Ends the open round, and any that the copies behind it leave open.
    fn end_round(&mut self) {
        while self.round.is_some() {
            self.settle_round();
        }
    }

    /// The messages that would be added if `round` ended now.
    fn parts_if_ended(&self, round: Round) -> Vec<Part> {
        let mut scratch = Self { round: Some(round), call_ids: self.call_ids.clone(), ..Self::default() };
        scratch.end_round();
        scratch.settled
    }

    fn settle_round(&mut self) {
        let Some(mut round) = self.round.take() else { return };
        let copies = std::mem::take(&mut round.deferred_copies);
        for part in round.into_parts() {
            self.settle(part);
        }
        for event in copies {
            if let Some(copy) = event.read() {
                self.add_copy(event, copy);
            }
        }
    }

    pub fn size(&self) -> Size {
        self.gauge.size()
    }

    /// About how much memory the messages take.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn outline(&self) -> &[Part] {
        &self.settled
    }
}
