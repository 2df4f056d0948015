//! One open log.
//!
//! An event enters memory first and the store second, and is neither acted on nor shown before it is
//! there. So a write that is cancelled or fails leaves nothing to undo: the next one catches up, in
//! whichever store is mounted then.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use dsh_sdk::{Client, Fault, Items, Next, Result};
use dsh_services::agents::Opened;
use dsh_services::events::{
    Event, EventData, FORMAT, ModelFailure, ModelReply, ModelRequest, Outcome, Parent, SessionStart, Setup,
    ToolResult, ToolStart, TurnEnd, TurnStart, UserMessage, now,
};
use dsh_services::llm::Delta;
use dsh_services::log::{Append, MessageChanges, TURN_OVER, Update};
use dsh_services::sessions::{self, CONFLICT, NOT_OPEN, RawEvent, batch};
use dsh_services::turn::TurnResult;
use serde_json::value::{RawValue, to_raw_value};
use tokio::sync::{Mutex, watch};

use crate::ledger::Ledger;
use crate::transcript::Transcript;

/// About how many bytes of events go into one call or item.
const BATCH_BYTES: usize = 1 << 20;
/// The types that only this plugin writes.
const RESERVED: [&str; 3] = [SessionStart::TYPE, TurnStart::TYPE, TurnEnd::TYPE];
/// The types that a turn may add only while it lasts.
const CONVERSATION: [&str; 7] = [
    UserMessage::TYPE,
    Setup::TYPE,
    ModelRequest::TYPE,
    ModelReply::TYPE,
    ModelFailure::TYPE,
    ToolStart::TYPE,
    ToolResult::TYPE,
];

pub struct OpenLog {
    pub id: String,
    pub cwd: PathBuf,
    client: Client,
    /// Subscribers watch this.
    state: watch::Sender<State>,
    derived: RefCell<Derived>,
    /// How many events the store has; none until it has opened the session. Held while writing.
    stored: Mutex<Option<usize>>,
}

#[derive(Default)]
struct State {
    /// As they were given, so that a copy into another store loses nothing.
    events: Vec<RawEvent>,
    /// How many of them have been in a store.
    shown: usize,
    /// The request that is being answered, and its deltas so far.
    streaming: Option<(u64, Vec<Delta>)>,
    closed: bool,
}

#[derive(Default)]
struct Derived {
    ledger: Ledger,
    transcript: Transcript,
    /// The last event of each type.
    latest: HashMap<String, u64>,
}

impl OpenLog {
    fn new(client: &Client, id: String, cwd: PathBuf) -> Self {
        let (state, derived, stored) = Default::default();
        Self { id, cwd, client: client.clone(), state, derived, stored }
    }

    pub async fn create(client: &Client, cwd: PathBuf, parent: Option<Parent>) -> Result<Self> {
        let id = format!("{:011x}-{:08x}", now(), fastrand::u32(..));
        let log = Self::new(client, id.clone(), cwd.clone());
        log.push(&SessionStart { format: FORMAT, id, cwd, parent })?;
        log.flush(false).await?;
        Ok(log)
    }

    pub async fn load(client: &Client, session: String) -> Result<Self> {
        client.call(sessions::Open { session: session.clone(), create: false }).await?;
        let mut log = Self::new(client, session.clone(), PathBuf::new());
        if let Err(error) = log.read_store().await {
            client.call(sessions::Close { session: session.clone() }).await?;
            return Err(error.context(format!("cannot open session {session}")));
        }
        log.end_turn(&TurnResult::ended(Outcome::Failed, "the process ended"))?;
        log.flush(false).await?;
        Ok(log)
    }

    async fn read_store(&mut self) -> Result<()> {
        let mut batches = self.client.stream(sessions::Read { session: self.id.clone() });
        while let Next::Item(batch) = batches.next().await? {
            for raw in batch {
                let (seq, event) = (self.len(), parse(&raw));
                let event = event.with_context(|| format!("event {seq} is malformed"))?;
                ensure!(event.seq == seq, "event {} stands where event {seq} should", event.seq);
                if seq == 0 {
                    let SessionStart { format, cwd, .. } =
                        event.read().context("it does not begin as a session does")?;
                    ensure!(
                        format <= FORMAT,
                        "it has format {format}, from a later dsh; this one reads up to {FORMAT}"
                    );
                    self.cwd = cwd;
                }
                self.take(&event, raw);
            }
        }
        ensure!(self.len() > 0, "it is empty");
        Ok(())
    }

    fn len(&self) -> u64 {
        self.state.borrow().events.len() as u64
    }

    pub fn opened(&self) -> Opened {
        Opened { session: self.id.clone(), cwd: self.cwd.clone(), events: self.state.borrow().shown as u64 }
    }

    /// Adds one of this plugin's own events to memory.
    pub fn push<T: EventData>(&self, data: &T) -> Result<u64> {
        self.push_raw(T::TYPE, None, to_raw_value(data)?)
    }

    fn push_raw(&self, kind: &str, parent: Option<u64>, data: Box<RawValue>) -> Result<u64> {
        let ledger_turn = {
            let ledger = &self.derived.borrow().ledger;
            if kind == TurnStart::TYPE { Some(ledger.turns + 1) } else { ledger.open_turn() }
        };
        let event = Event {
            seq: self.len(),
            time: now(),
            kind: kind.to_owned(),
            turn: ledger_turn,
            parent,
            must_understand: false,
            data,
        };
        self.take(&event, to_raw_value(&event)?);
        Ok(event.seq)
    }

    fn take(&self, event: &Event, raw: RawEvent) {
        let Derived { ledger, transcript, latest } = &mut *self.derived.borrow_mut();
        ledger.apply(event);
        transcript.apply(event);
        latest.insert(event.kind.clone(), event.seq);
        self.state.send_if_modified(|state| {
            state.events.push(raw);
            match event.kind.as_str() {
                ModelRequest::TYPE => state.streaming = Some((event.seq, Vec::new())),
                ModelReply::TYPE | ModelFailure::TYPE | TurnEnd::TYPE => state.streaming = None,
                _ => {}
            }
            false
        });
    }

    /// Adds another plugin's event, and stores it.
    pub async fn append(&self, Append { turn, parent, kind, data, if_changed, .. }: Append) -> Result<u64> {
        ensure!(
            !kind.is_empty() && !RESERVED.contains(&kind.as_str()),
            "a plugin cannot append the type {kind:?}"
        );
        if CONVERSATION.contains(&kind.as_str()) {
            self.ensure_turn(turn)?;
        }
        let latest = self.derived.borrow().latest.get(&kind).copied().filter(|_| if_changed);
        let same = |seq: &u64| {
            parse(&self.state.borrow().events[*seq as usize]).is_ok_and(|old| old.data.get() == data.get())
        };
        let seq = match latest.filter(same) {
            Some(seq) => seq,
            None => self.push_raw(&kind, parent, data)?,
        };
        self.flush(false).await?;
        Ok(seq)
    }

    /// A cancellation takes a moment to reach all that a turn has started.
    pub fn ensure_turn(&self, turn: Option<u64>) -> Result<(), Fault> {
        match turn.filter(|turn| Some(*turn) != self.derived.borrow().ledger.open_turn()) {
            Some(turn) => Err(Fault::new(TURN_OVER, format!("turn {turn} has ended"))),
            None => Ok(()),
        }
    }

    pub fn start_turn(&self) -> Result<u64> {
        self.push(&TurnStart {})?;
        Ok(self.derived.borrow().ledger.turns)
    }

    /// Ends the open turn, if there is one, after giving each of its calls a result.
    pub fn end_turn(&self, TurnResult { outcome, reason, .. }: &TurnResult) -> Result<()> {
        let Some(began) = self.derived.borrow().ledger.turn_began else { return Ok(()) };
        let missing =
            self.derived.borrow().ledger.missing_results(reason.as_deref().unwrap_or("the turn ended"));
        for (parent, result) in missing {
            self.push_raw(ToolResult::TYPE, parent, to_raw_value(&result)?)?;
        }
        self.push(&TurnEnd {
            outcome: *outcome,
            reason: reason.clone(),
            duration_ms: now().saturating_sub(began),
        })
        .map(drop)
    }

    /// Brings the store up to date. One that was swapped in, even during the call, gets all it lacks.
    pub async fn flush(&self, sync: bool) -> Result<()> {
        let mut stored = self.stored.lock().await;
        let mut swaps = 0..3;
        loop {
            match self.write(&mut stored, sync).await {
                Err(fault)
                    if [NOT_OPEN, CONFLICT, Fault::GONE].contains(&&*fault.code)
                        && swaps.next().is_some() =>
                {
                    *stored = None
                }
                written => return written.context("cannot store the session"),
            }
        }
    }

    async fn write(&self, stored: &mut Option<usize>, sync: bool) -> Result<(), Fault> {
        let (session, wanted) = (self.id.clone(), self.len() as usize);
        if self.state.borrow().closed {
            return Err(Fault::new(Fault::FAILED, "it has been closed"));
        }
        let mut from = match *stored {
            Some(count) => count,
            None => {
                self.client.call(sessions::Open { session: session.clone(), create: true }).await?.events
                    as usize
            }
        };
        if from > wanted {
            return Err(Fault::new(Fault::FAILED, "another process has added to it in this store"));
        }
        let mut unsynced = sync;
        while from < wanted || unsynced {
            let events = batch(&self.state.borrow().events[from..wanted], BATCH_BYTES).to_vec();
            let end = from + events.len();
            let sync = sync && end == wanted;
            self.client
                .call(sessions::Append { session: session.clone(), from: from as u64, events, sync })
                .await?;
            (from, unsynced) = (end, unsynced && !sync);
        }
        *stored = Some(from);
        self.state.send_if_modified(|state| std::mem::replace(&mut state.shown, from) != from);
        Ok(())
    }

    /// Asks the store what it has, in case it is another one now.
    pub async fn reopen(&self) -> Result<()> {
        *self.stored.lock().await = None;
        self.flush(false).await
    }

    pub async fn close(&self) -> Result<()> {
        let _writing = self.stored.lock().await;
        self.state.send_modify(|state| state.closed = true);
        Ok(self.client.call(sessions::Close { session: self.id.clone() }).await?)
    }

    pub fn messages(&self, last_event: Option<u64>, cursor: Option<&str>) -> Result<MessageChanges> {
        let transcript = &self.derived.borrow().transcript;
        let Some(last) = last_event.filter(|last| *last < transcript.last_change) else {
            return Ok(transcript.changes_since(cursor));
        };
        let mut earlier = Transcript::default();
        for raw in &self.state.borrow().events[..=last as usize] {
            earlier.apply(&parse(raw)?);
        }
        Ok(earlier.changes_since(cursor))
    }

    pub fn publish(&self, deltas: Vec<Delta>) {
        self.state
            .send_if_modified(|state| state.streaming.as_mut().map(|(_, all)| all.extend(deltas)).is_some());
    }

    /// Each subscriber reads at its own pace, by its own place in the log.
    pub async fn feed(&self, mut next: usize, updates: Items<Update>) -> Result<()> {
        let mut changes = self.state.subscribe();
        // The request whose deltas it is getting, and how many it has had.
        let mut had = (0, 0);
        loop {
            let (update, closed) = {
                let state = changes.borrow_and_update();
                let events = batch(state.events.get(next..state.shown).unwrap_or_default(), BATCH_BYTES);
                next += events.len();
                let mut deltas = Vec::new();
                if let Some((request, all)) =
                    state.streaming.as_ref().filter(|(request, _)| *request < next as u64)
                {
                    deltas = all[if had.0 == *request { had.1 } else { 0 }..].to_vec();
                    had = (*request, all.len());
                }
                (
                    Update { events: events.iter().map(|raw| parse(raw)).collect::<Result<_>>()?, deltas },
                    state.closed,
                )
            };
            if !update.events.is_empty() || !update.deltas.is_empty() {
                updates.send(update).await?;
            } else if closed {
                return Ok(());
            } else {
                changes.changed().await?;
            }
        }
    }
}

fn parse(raw: &RawValue) -> Result<Event> {
    Ok(serde_json::from_str(raw.get())?)
}
