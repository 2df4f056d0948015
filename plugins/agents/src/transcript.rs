//! Derives what the model sees from events, one event at a time.
//!
//! Any prefix of any log gives messages that a strict provider accepts: each call has a unique id,
//! arguments that are a JSON object, and one result right after its message.

use std::collections::HashSet;

use dsh_services::content::{Block, Message, ToolCall, calls_of};
use dsh_services::events::{Cleared, Event, EventData, ModelReply, Setup, ToolResult, TurnEnd, UserMessage};
use dsh_services::log::MessageChanges;
use serde::de::IgnoredAny;

#[derive(Default)]
pub struct Transcript {
    /// The last event that changed anything.
    pub last_change: u64,
    setup: Setup,
    /// The event that gave `setup`.
    setup_seq: u64,
    /// The event since which `settled` has only grown.
    epoch: u64,
    settled: Vec<Message>,
    round: Option<Round>,
    call_ids: HashSet<String>,
}

/// The calls of the latest reply, while some lack their result.
struct Round {
    reply: u64,
    slots: Vec<Slot>,
    /// Messages that must wait until after the results.
    deferred: Vec<Message>,
}

struct Slot {
    logged_id: String,
    call: ToolCall,
    result: Option<ToolResult>,
}

impl Round {
    fn messages(&self) -> impl Iterator<Item = Message> {
        let results = self.slots.iter().map(|Slot { call, result, .. }| Message::Tool {
            id: call.id.clone(),
            name: call.name.clone(),
            content: result.as_ref().map_or_else(
                || vec![Block::text("No result was recorded.")],
                |result| result.content.clone(),
            ),
            is_error: result.as_ref().is_none_or(|result| result.is_error),
        });
        results.chain(self.deferred.iter().cloned())
    }
}

impl Transcript {
    pub fn apply(&mut self, event: &Event) {
        if let Some(setup) = event.read() {
            (self.setup, self.setup_seq) = (setup, event.seq);
        } else if let Some(UserMessage { content, .. }) = event.read() {
            self.round
                .as_mut()
                .map_or(&mut self.settled, |round| &mut round.deferred)
                .push(Message::User { content });
        } else if let Some(reply) = event.read() {
            self.end_round();
            self.reply(event.seq, reply);
        } else if let Some(result) = event.read() {
            self.result(event.parent, result);
        } else if event.kind == TurnEnd::TYPE {
            self.end_round();
        } else if event.kind == Cleared::TYPE {
            (self.settled, self.round, self.epoch) = (Vec::new(), None, event.seq);
            self.call_ids.clear();
        } else {
            return;
        }
        self.last_change = event.seq;
    }

    fn reply(&mut self, seq: u64, ModelReply { mut content, adapter, model, .. }: ModelReply) {
        let logged_ids: Vec<_> = calls_of(&content).map(|call| call.id.clone()).collect();
        for (at, block) in content.iter_mut().enumerate() {
            let Block::ToolCall(call) = block else { continue };
            if call.id.is_empty() || self.call_ids.contains(&call.id) {
                call.id = format!("call_{seq}_{at}");
            }
            while !self.call_ids.insert(call.id.clone()) {
                call.id.push('_');
            }
            if !call.arguments.trim_start().starts_with('{')
                || serde_json::from_str::<IgnoredAny>(&call.arguments).is_err()
            {
                call.arguments = "{}".to_owned();
            }
        }
        let slot = |(logged_id, call): (String, &ToolCall)| Slot {
            logged_id,
            call: ToolCall { arguments: String::new(), ..call.clone() },
            result: None,
        };
        let slots: Vec<_> = logged_ids.into_iter().zip(calls_of(&content)).map(slot).collect();
        self.round = (!slots.is_empty()).then_some(Round { reply: seq, slots, deferred: Vec::new() });
        self.settled.push(Message::Assistant { content, adapter, model });
    }

    /// The result of a nested call has another parent, and is not the model's to see.
    fn result(&mut self, parent: Option<u64>, result: ToolResult) {
        let Some(round) = self.round.as_mut().filter(|round| Some(round.reply) == parent) else { return };
        if let Some(slot) =
            round.slots.iter_mut().find(|slot| slot.result.is_none() && slot.logged_id == result.id)
        {
            slot.result = Some(result);
        }
        if round.slots.iter().all(|slot| slot.result.is_some()) {
            self.end_round();
        }
    }

    fn end_round(&mut self) {
        self.settled.extend(self.round.take().iter().flat_map(Round::messages));
    }

    /// A cursor is the epoch, the setup's event and the number of settled messages. All three follow
    /// from the log alone, so a cursor stays good when the session is opened again.
    pub fn changes_since(&self, cursor: Option<&str>) -> MessageChanges {
        let parts: Vec<u64> =
            cursor.unwrap_or_default().split(':').filter_map(|part| part.parse().ok()).collect();
        let (keep, has_setup) = match parts[..] {
            [epoch, setup, count] => {
                (if epoch == self.epoch { count as usize } else { 0 }, setup == self.setup_seq)
            }
            _ => (0, false),
        };
        let keep = keep.min(self.settled.len());
        MessageChanges {
            setup: (!has_setup).then(|| self.setup.clone()),
            keep,
            messages: self.settled[keep..]
                .iter()
                .cloned()
                .chain(self.round.iter().flat_map(Round::messages))
                .collect(),
            cursor: format!("{}:{}:{}", self.epoch, self.setup_seq, self.settled.len()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Events in any order, with repeated ids, broken arguments and results that answer nothing.
    fn random_event(seq: u64, random: &mut fastrand::Rng) -> Event {
        let id = |random: &mut fastrand::Rng| ["", "a", "b", "call_3_0"][random.usize(..4)];
        let call = |random: &mut fastrand::Rng| {
            let arguments = ["", "{}", "{\"x\":", "[1]", " {\"x\":1}"][random.usize(..5)];
            json!({ "type": "tool_call", "id": id(random), "name": "t", "arguments": arguments })
        };
        let (kind, data) = match random.u8(..12) {
            0 | 1 => ("user.message", json!({ "content": [{ "type": "text", "text": seq.to_string() }] })),
            2..=4 => (
                "model.reply",
                json!({ "content": (0..random.u8(..4)).map(|_| call(random)).collect::<Value>() }),
            ),
            5..=7 => ("tool.result", json!({ "id": id(random) })),
            8 => ("turn.end", json!({})),
            9 => ("context.setup", json!({ "system": seq.to_string() })),
            10 if random.u8(..4) == 0 => ("context.clear", json!({})),
            _ => ("someone.else", json!(null)),
        };
        let parent = seq.checked_sub(random.u64(1..4));
        serde_json::from_str(
            &json!({ "seq": seq, "time": 0, "type": kind, "parent": parent, "data": data }).to_string(),
        )
        .unwrap()
    }

    fn assert_strict(messages: &[Message]) {
        let (mut owed, mut seen) = (Vec::new(), HashSet::new());
        for message in messages {
            if let Message::Tool { id, .. } = message {
                assert_eq!(Some(id), owed.pop().as_ref());
                continue;
            }
            assert_eq!(owed, Vec::<String>::new());
            let Message::Assistant { content, .. } = message else { continue };
            for call in calls_of(content) {
                assert!(!call.id.is_empty() && seen.insert(&call.id), "{call:?}");
                assert!(serde_json::from_str::<Value>(&call.arguments).unwrap().is_object());
                owed.insert(0, call.id.clone());
            }
        }
        assert_eq!(owed, Vec::<String>::new());
    }

    #[test]
    fn every_prefix_is_strict_and_a_copy_kept_by_cursor_equals_it() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut transcript, mut copy, mut setup, mut cursor) =
                (Transcript::default(), Vec::new(), None, None);
            for seq in 1..40 {
                transcript.apply(&random_event(seq, &mut random));
                let whole = transcript.changes_since(None);
                assert_strict(&whole.messages);
                if random.bool() {
                    let changes = transcript.changes_since(cursor.as_deref());
                    copy.truncate(changes.keep);
                    copy.extend(changes.messages);
                    (setup, cursor) = (changes.setup.or(setup), Some(changes.cursor));
                    assert_eq!((&copy, &setup), (&whole.messages, &whole.setup), "seed {seed}");
                }
            }
        }
    }
}
