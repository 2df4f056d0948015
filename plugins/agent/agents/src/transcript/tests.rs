use std::cell::Cell;

use serde_json::{Value, json};

use super::*;

/// Events in any order, with repeated ids, broken arguments and results that answer nothing.
fn random_event(seq: u64, random: &mut fastrand::Rng) -> Event {
    let id = |random: &mut fastrand::Rng| ["", "a", "b", "call_3_0"][random.usize(..4)];
    let call = |random: &mut fastrand::Rng| {
        let arguments = ["", "{}", "{\"x\":", "[1]", " {\"x\":1}"][random.usize(..5)];
        json!({ "type": "tool_call", "id": id(random), "name": "t", "arguments": arguments })
    };
    let earlier = |random: &mut fastrand::Rng| (0..8).map(|_| random.u64(..=seq)).collect::<Vec<_>>();
    let text = json!([{ "type": "text", "text": format!("{seq}{}", "水".repeat(random.usize(..99))) }]);
    let (kind, data) = match random.u8(..19) {
        0 | 1 => ("user.message", json!({ "content": text })),
        2..=4 => (
            "model.reply",
            json!({ "content": (0..random.u8(..4)).map(|_| call(random)).collect::<Value>() }),
        ),
        5..=7 => ("tool.result", json!({ "id": id(random), "content": text })),
        8 => ("turn.end", json!({})),
        9 => ("context.setup", json!({ "system": seq.to_string() })),
        10 if random.u8(..4) == 0 => ("context.clear", json!({})),
        11 => ("context.prune", json!({ "messages": earlier(random), "keep_bytes": random.u8(..9) })),
        12 => {
            let summary = json!({ "through": random.u64(..=seq), "kept": earlier(random), "content": text });
            ("context.summary", summary)
        }
        13 if random.bool() => ("context.rewind", json!({ "before": random.u64(..seq + 3) })),
        15..=18 => {
            let messages = [
                json!({ "role": "user", "content": text }),
                json!({ "role": "assistant", "content": [call(random)], "adapter": "", "model": "" }),
                json!({ "role": "tool", "id": id(random), "name": "t", "content": text, "is_error": false }),
            ];
            ("context.message", json!({ "session": "other", "message": messages[random.usize(..3)] }))
        }
        _ => ("someone.else", json!(null)),
    };
    event(seq, kind, seq.checked_sub(random.u64(1..4)), data)
}

fn event(seq: u64, kind: &str, parent: Option<u64>, data: Value) -> Event {
    let event = json!({ "seq": seq, "time": 0, "type": kind, "parent": parent, "data": data });
    serde_json::from_str(&event.to_string()).unwrap()
}

fn replay(events: &[Event]) -> Transcript {
    Transcript::replay(events.len() as u64, |seq| Ok(events[seq as usize].clone())).unwrap()
}

fn assert_strict(messages: &[Message]) {
    let mut owed = Vec::new();
    let mut seen = HashSet::new();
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
        let mut transcript = Transcript::default();
        let mut copy = Vec::new();
        let mut setup = None;
        let mut cursor = None;
        let mut events = vec![event(0, "session.start", None, json!({}))];
        // The messages as they were just before each event.
        let mut past = vec![Vec::new(); 2];
        for seq in 1..40 {
            events.push(random_event(seq, &mut random));
            transcript.apply(&events[seq as usize]);
            if transcript.is_stale() {
                transcript = replay(&events);
            }
            let whole = transcript.page_since(None, usize::MAX);
            assert_strict(&whole.messages);
            let sum: u64 = transcript.outline().iter().map(|part| size::of_message(&part.message)).sum();
            assert_eq!(transcript.size().messages, sum, "seed {seed}");
            if let Some(Rewound { before, .. }) = events[seq as usize].read() {
                assert_eq!(whole.messages, past[before.min(seq) as usize], "seed {seed}");
            }
            if random.bool() {
                let changes = transcript.page_since(cursor.as_deref(), usize::MAX);
                copy.truncate(changes.keep);
                copy.extend(changes.messages);
                setup = changes.setup.or(setup);
                cursor = Some(changes.cursor);
                assert_eq!((&copy, &setup), (&whole.messages, &whole.setup), "seed {seed}");
            }
            past.push(whole.messages);
        }
        let [live, reopened] = [transcript, replay(&events)].map(|each| each.page_since(None, usize::MAX));
        assert_eq!((live.messages, live.cursor), (reopened.messages, reopened.cursor), "seed {seed}");
    }
}

#[test]
fn a_replay_reads_each_event_at_most_twice_however_many_rewinds_there_are() {
    let reads = Cell::new(0);
    let transcript = Transcript::replay(3000, |seq| {
        reads.set(reads.get() + 1);
        Ok(match seq % 3 {
            2 => event(seq, "context.rewind", None, json!({ "before": seq - 1 })),
            _ => event(seq, "user.message", None, json!({})),
        })
    });
    assert_eq!((transcript.unwrap().outline().len(), reads.get()), (1000, 5000));
}

#[test]
fn the_providers_count_is_carried_through_later_changes() {
    let text = |bytes| json!({ "content": [{ "type": "text", "text": "x".repeat(bytes) }] });
    let events = [
        ("user.message", text(368)),
        ("model.reply", json!({ "usage": { "input": 290, "output": 10 } })),
        ("user.message", text(184)),
        ("context.summary", json!({ "through": 1 })),
    ];
    let events: Vec<_> = (0..).zip(events).map(|(seq, (kind, data))| event(seq, kind, None, data)).collect();
    let sizes =
        [1, 2, 3, 4].map(|count| replay(&events[..count]).size()).map(|size| (size.tokens, size.counted));
    assert_eq!(sizes, [(96, false), (300, true), (350, true), (162, true)]);
}
