//! One open log.
//!
//! An event enters memory first and the store second, and is neither acted on nor shown before it is
//! there. So a write that is cancelled or fails leaves nothing to undo: the next one catches up, in
//! whichever store is mounted then. Only the user's own messages are [taken back](unstored).

mod copies;
mod events;
mod feed;
mod messages;
mod store;
mod unstored;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::ensure;
use dsh_sdk::cache::Topic;
use dsh_sdk::{Client, Fault, Host, Items, Result};
use dsh_services::agents::Opened;
use dsh_services::branches::BranchEnd;
use dsh_services::content::Block;
use dsh_services::cost::{Bill, Costs, NestedUsage, Tally};
use dsh_services::events::{
    CopiedMessage, Denial, Ended, Event, EventData, FORMAT, ModelFailure, ModelReply, ModelRequest, Outcome,
    Parent, Provenance, Pruned, Rewound, SessionStart, Setup, Side, Summary, ToolResult, ToolStart, TurnEnd,
    TurnStart, UserMessage, folder_id, now,
};
use dsh_services::llm::{Delta, Stop};
use dsh_services::log::{Append, TURN_OVER};
use dsh_services::sessions::{RawEvent, new_id};
use dsh_services::tools::Partial;
use dsh_services::turn::TurnResult;
use serde_json::value::{RawValue, to_raw_value};
use tokio::sync::{Mutex, watch};

use self::events::EventList;
use self::feed::RecentOutputs;
pub use self::store::is_same_event;
use crate::ledger::{Interruption, Ledger, OpenBranch};
use crate::nesting::Notice;
use crate::transcript::Transcript;

/// About how many bytes of events go into one call or item.
const BATCH_BYTES: usize = 1 << 20;
/// The types that only this plugin writes.
const RESERVED: [&str; 7] = [
    SessionStart::TYPE,
    CopiedMessage::TYPE,
    TurnStart::TYPE,
    TurnEnd::TYPE,
    Provenance::TYPE,
    NestedUsage::TYPE,
    Denial::TYPE,
];
/// The types that a turn may add only while it lasts.
const CONVERSATION: [&str; 9] = [
    UserMessage::TYPE,
    Setup::TYPE,
    Pruned::TYPE,
    Summary::TYPE,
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
    max_bytes: usize,
    /// Subscribers watch this.
    state: watch::Sender<State>,
    derived: RefCell<Derived>,
    /// For each type whose last event somebody has asked for, what their cached reply depends on.
    topics: RefCell<HashMap<String, Topic>>,
    /// How many events the store has; none until it has opened the session. Held while writing.
    stored: Mutex<Option<usize>>,
    /// The latest messages that are taken back if the store refuses them, by `seq`.
    returnable: RefCell<Vec<usize>>,
    /// Is told of each new bill and denial of the session's own.
    listener: OnceCell<Box<dyn Fn(Notice)>>,
}

#[derive(Default)]
struct State {
    events: EventList,
    /// How many of them have been in a store.
    shown: usize,
    streaming: Option<PartialReply>,
    outputs: RecentOutputs,
    closed: bool,
}

/// The reply that is being streamed.
#[derive(Clone)]
struct PartialReply {
    /// The `seq` of its request.
    request: u64,
    deltas: Vec<Delta>,
}

#[derive(Default)]
struct Derived {
    ledger: Ledger,
    tally: Tally,
    transcript: Transcript,
    /// The last event of each type.
    latest: HashMap<String, u64>,
}

impl OpenLog {
    fn new(host: &Host, id: String, cwd: PathBuf, max_bytes: usize) -> Self {
        let events = EventList::new(host.environment().folders.data.clone());
        Self {
            id,
            cwd,
            client: Client::clone(host),
            max_bytes,
            state: watch::Sender::new(State { events, ..State::default() }),
            derived: RefCell::default(),
            topics: RefCell::default(),
            stored: Mutex::default(),
            returnable: RefCell::default(),
            listener: OnceCell::new(),
        }
    }

    /// A new log, which begins with the conversation of `history`.
    pub async fn create(
        host: &Host,
        cwd: PathBuf,
        parent: Option<Parent>,
        branch: Option<String>,
        history: Option<&Self>,
        max_bytes: usize,
    ) -> Result<Self> {
        let id = new_id();
        let log = Self::new(host, id.clone(), cwd.clone(), max_bytes);
        let folder_id = folder_id(&cwd);
        log.push(&SessionStart {
            format: FORMAT,
            id,
            cwd,
            parent,
            branch,
            folder_id,
            ..SessionStart::default()
        })?;
        if let Some(history) = history {
            log.inherit(history)?;
        }
        if let Err(error) = log.flush(false).await {
            // Or the store would keep its lock, and an empty log.
            let _ = log.close().await;
            return Err(error);
        }
        Ok(log)
    }

    fn len(&self) -> u64 {
        self.state.borrow().events.len() as u64
    }

    /// Fails if the conversation is past its limit. Only a new turn or request is checked, so that each call still
    /// gets its result and each turn its end.
    fn ensure_room(&self) -> Result<()> {
        let message = || {
            format!(
                "the conversation is past the limit of {} bytes; use /compact or /clear, or raise \
                 `agents.max_session_bytes`",
                self.max_bytes
            )
        };
        ensure!(self.transcript()?.bytes() <= self.max_bytes, Fault::new(Fault::TOO_LARGE, message()));
        Ok(())
    }

    pub fn opened(&self) -> Opened {
        Opened { session: self.id.clone(), cwd: self.cwd.clone(), events: self.state.borrow().shown as u64 }
    }

    pub fn costs(&self) -> Costs {
        self.derived.borrow().tally.costs.clone()
    }

    pub fn unanswered_requests(&self) -> usize {
        self.derived.borrow().tally.unanswered_requests()
    }

    /// The sessions that the running calls have opened.
    pub fn awaited_subagents(&self) -> Vec<String> {
        let ledger = &self.derived.borrow().ledger;
        let called = ledger.awaited_subagents().map(|subagent| subagent.session.clone());
        let branches = ledger.branches_of(ledger.open_turn());
        called.chain(branches.into_iter().map(|branch| branch.session)).collect()
    }

    /// Sets the one listener. It hears nothing of earlier events.
    pub fn listen(&self, listener: impl Fn(Notice) + 'static) {
        self.listener.get_or_init(|| Box::new(listener));
    }

    /// Adds one of this plugin's own events to memory.
    pub fn push<T: EventData>(&self, data: &T) -> Result<u64> {
        self.push_under(None, data)
    }

    fn push_under<T: EventData>(&self, parent: Option<u64>, data: &T) -> Result<u64> {
        self.push_event(&self.next_event(T::TYPE.to_owned(), parent, to_raw_value(data)?))
    }

    fn next_event(&self, kind: String, parent: Option<u64>, data: Box<RawValue>) -> Event {
        let ledger = &self.derived.borrow().ledger;
        let turn = if kind == TurnStart::TYPE { Some(ledger.turns + 1) } else { ledger.open_turn() };
        Event { seq: self.len(), time: now(), kind, turn, parent, must_understand: false, data }
    }

    fn push_event(&self, event: &Event) -> Result<u64> {
        let notices = self.apply(event, to_raw_value(event)?);
        if let Some(listener) = self.listener.get() {
            notices.into_iter().for_each(listener);
        }
        Ok(event.seq)
    }

    fn event(&self, seq: u64) -> Result<Event> {
        parse(&self.state.borrow().events.get(seq as usize)?)
    }

    fn parsed_batch(&self, range: std::ops::Range<usize>) -> Result<Vec<Event>> {
        self.state.borrow().events.batch(range, BATCH_BYTES)?.iter().map(|raw| parse(raw)).collect()
    }

    pub fn latest(&self, kind: &str) -> Result<Option<Event>> {
        self.topics.borrow_mut().entry(kind.to_owned()).or_insert_with(|| Topic::new(&self.client)).read();
        self.derived.borrow().latest.get(kind).map(|seq| self.event(*seq)).transpose()
    }

    /// Has all callers drop what they have cached of this log.
    pub fn invalidate_replies(&self) {
        self.topics.borrow_mut().clear();
    }

    pub async fn read(&self, mut next: usize, types: &[String], batches: Items<Vec<Event>>) -> Result<()> {
        let end = self.state.borrow().shown;
        while next < end {
            let mut events = self.parsed_batch(next..end)?;
            next += events.len();
            events.retain(|event| types.is_empty() || types.contains(&event.kind));
            batches.send(events).await?;
        }
        Ok(())
    }

    /// Changes the state without waking the subscribers.
    fn change_silently<T: Default>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut output = T::default();
        self.state.send_if_modified(|state| {
            output = change(state);
            false
        });
        output
    }

    /// Takes the next event into memory. Subscribers get it once it is in the store.
    fn apply(&self, event: &Event, raw: RawEvent) -> Vec<Notice> {
        let Derived { ledger, tally, transcript, latest } = &mut *self.derived.borrow_mut();
        let denial = ledger.apply(event).map(Notice::Denial);
        let bills = tally.apply(event).into_iter().map(Notice::Bill);
        transcript.apply(event);
        latest.insert(event.kind.clone(), event.seq);
        if let Some(topic) = self.topics.borrow().get(&event.kind) {
            topic.changed();
        }
        self.change_silently(|state| {
            state.events.push(raw);
            state.outputs.apply(event);
            match event.kind.as_str() {
                ModelRequest::TYPE => {
                    state.streaming = Some(PartialReply { request: event.seq, deltas: Vec::new() })
                }
                ModelReply::TYPE | ModelFailure::TYPE | TurnEnd::TYPE => state.streaming = None,
                _ => {}
            }
        });
        bills.chain(denial).collect()
    }

    /// Adds another plugin's event, and stores it.
    pub async fn append(&self, request: Append) -> Result<u64> {
        let Append { turn, parent, kind, data, if_changed, .. } = request;
        ensure!(
            !kind.is_empty() && !RESERVED.contains(&kind.as_str()),
            "a plugin cannot append the type {kind:?}"
        );
        if CONVERSATION.contains(&kind.as_str()) {
            self.ensure_turn(turn)?;
        }
        if kind == ModelRequest::TYPE {
            self.ensure_room()?;
        }
        ensure!(
            !self.is_in_turn() || kind != Rewound::TYPE,
            "the conversation cannot be rewound while a turn is running"
        );
        let unchanged = if if_changed { self.latest_with_data(&kind, &data) } else { None };
        let seq = match unchanged {
            Some(seq) => seq,
            None => {
                let event = self.next_event(kind, parent, data);
                event.check().map_err(|error| Fault::new(Fault::INVALID, format!("{error:#}")))?;
                if event.kind == Side::<ModelRequest>::TYPE {
                    self.view_of(&event)?;
                }
                self.push_event(&event)?
            }
        };
        self.flush(false).await?;
        Ok(seq)
    }

    /// The `seq` of the last event of this type, if it has this data.
    fn latest_with_data(&self, kind: &str, data: &RawValue) -> Option<u64> {
        let seq = *self.derived.borrow().latest.get(kind)?;
        let event = self.event(seq).ok()?;
        if event.data.get() == data.get() { Some(seq) } else { None }
    }

    /// Fails if `turn` has ended. Calls still come from it then, since a cancellation takes a moment to reach all
    /// that a turn has started.
    pub fn ensure_turn(&self, turn: Option<u64>) -> Result<(), Fault> {
        let open_turn = self.derived.borrow().ledger.open_turn();
        match turn {
            Some(turn) if Some(turn) != open_turn => {
                Err(Fault::new(TURN_OVER, format!("turn {turn} has ended")))
            }
            _ => Ok(()),
        }
    }

    pub fn is_in_turn(&self) -> bool {
        self.derived.borrow().ledger.open_turn().is_some()
    }

    pub fn start_turn(&self) -> Result<u64> {
        self.ensure_room()?;
        self.push(&TurnStart {})?;
        Ok(self.derived.borrow().ledger.turns)
    }

    /// The open turn, if one of its calls has no result.
    pub fn turn_with_pending_calls(&self) -> Option<u64> {
        let ledger = &self.derived.borrow().ledger;
        if ledger.has_pending_calls() { ledger.open_turn() } else { None }
    }

    /// Ends the open turn, if there is one. First it keeps what there is of a reply, and gives each
    /// call a result, which begins with its output among `partials`. The turn's end also cuts off
    /// `nested_requests` of its subagents. It and its calls are timed up to `time`.
    pub fn end_turn(
        &self,
        result: &TurnResult,
        partials: &[Partial],
        nested_requests: usize,
        time: u64,
    ) -> Result<()> {
        let TurnResult { outcome, reason, .. } = result;
        let Some(began) = self.derived.borrow().ledger.turn_began else { return Ok(()) };
        self.keep_partial_reply()?;
        let why = reason.as_deref().unwrap_or("the turn ended");
        let ended = if *outcome == Outcome::Failed { None } else { Some(Ended::Stopped) };
        let missing =
            self.derived.borrow().ledger.missing_results(&Interruption { why, ended, time, partials });
        for (parent, result) in missing {
            self.push_under(parent, &result)?;
        }
        let turn = self.derived.borrow().ledger.open_turn();
        self.end_branches(turn, why)?;
        let duration_ms = time.saturating_sub(began);
        self.push(&TurnEnd { duration_ms, ..self.sum_up(result, nested_requests) }).map(drop)
    }

    /// Discards the branches of one turn, or all. Their plugin then removes their files.
    pub fn end_branches(&self, turn: Option<u64>, reason: &str) -> Result<()> {
        let branches = self.derived.borrow().ledger.branches_of(turn);
        for OpenBranch { session, description, .. } in branches {
            self.push(&BranchEnd {
                session,
                description,
                reason: reason.to_owned(),
                ..BranchEnd::default()
            })?;
        }
        Ok(())
    }

    fn sum_up(&self, TurnResult { outcome, answer, reason }: &TurnResult, nested_requests: usize) -> TurnEnd {
        let Derived { ledger, tally, .. } = &*self.derived.borrow();
        let mut spent = tally.turn.clone();
        for _ in 0..tally.unanswered_requests() + nested_requests {
            spent.add(&Bill::default());
        }
        let mut end = TurnEnd {
            outcome: *outcome,
            reason: reason.clone(),
            answer: answer.clone(),
            answer_is_new: !answer.trim().is_empty() && !ledger.has_reply(answer),
            usage: Some(spent.usage),
            cost_usd: spent.cost_usd,
            denied: ledger.denied.clone(),
            ..TurnEnd::default()
        };
        if spent.cost_usd.is_none() {
            end.unpriced_requests = Some(spent.unpriced_requests);
            end.priced_usd = Some(spent.priced_usd);
        }
        end
    }

    /// After a crash, nobody knows what the subagents that were running had last asked for.
    fn note_crashed_subagents(&self, time: u64) -> Result<()> {
        let sessions: Vec<_> = {
            let Derived { ledger, tally, .. } = &*self.derived.borrow();
            let own = ledger.awaited_subagents().filter(|subagent| !tally.is_inherited(subagent.call));
            own.map(|subagent| subagent.session.clone()).collect()
        };
        for session in sessions {
            let bill = Bill { model: "subagent".to_owned(), ..Bill::default() };
            let data = to_raw_value(&NestedUsage { session, bill })?;
            self.push_event(&Event { time, ..self.next_event(NestedUsage::TYPE.to_owned(), None, data) })?;
        }
        Ok(())
    }

    /// Only the text is kept: no provider takes back half a call, or reasoning without its signature.
    fn keep_partial_reply(&self) -> Result<()> {
        let Some(PartialReply { request, deltas }) = self.state.borrow().streaming.clone() else {
            return Ok(());
        };
        let text_of = |delta| if let Delta::Text { text } = delta { Some(text) } else { None };
        let text: String = deltas.into_iter().filter_map(text_of).collect();
        if text.trim().is_empty() {
            return Ok(());
        }
        let asked = self.event(request)?;
        let ModelRequest { adapter, model, .. } = asked.read().unwrap_or_default();
        let reply = ModelReply {
            content: vec![Block::text(text)],
            stop: Stop::Interrupted,
            adapter,
            model,
            duration_ms: now().saturating_sub(asked.time),
            ..ModelReply::default()
        };
        self.push_under(Some(request), &reply).map(drop)
    }
}

fn parse(raw: &RawValue) -> Result<Event> {
    Ok(serde_json::from_str(raw.get())?)
}
