//! Copying sessions, a batch at a time: forks and imports.

use anyhow::{Context, Result, bail, ensure};
use dsh_sdk::{Client, Fault, Next};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::archive::{Events, Remember, Stage, Store, Stores, examine, locate, read};
use crate::events::{Event, EventData, Parent, SessionStart, TurnEnd, TurnStart, now};
use crate::sessions::{Append, Close, Delete, Open, RawEvent};
use crate::sessions::{CONFLICT, DAMAGED, NOT_FOUND, check_id, new_id};

/// About how many bytes of events one append has.
const BATCH_BYTES: usize = 8 << 20;

/// Stores a new session. Whatever happens to the process, it appears whole or not at all.
pub struct Draft<'a> {
    client: &'a Client,
    store: Store,
    session: String,
    written: u64,
    pending: Vec<RawEvent>,
    pending_bytes: usize,
    is_staged: bool,
    /// The time to give as its last write, instead of the present.
    pub updated: Option<u64>,
}

impl<'a> Draft<'a> {
    /// Begins the session. It fails as [`CONFLICT`] if `store` has one with this id.
    pub async fn new(client: &'a Client, store: Store, session: &str) -> Result<Self> {
        let session = session.to_owned();
        let opened = store.call(client, Open { session: session.clone(), create: true }).await?;
        if opened.events > 0 {
            store.call(client, Close { session: session.clone() }).await?;
            bail!(exists(&session));
        }
        Ok(Self {
            client,
            store,
            session,
            written: 0,
            pending: Vec::new(),
            pending_bytes: 0,
            is_staged: false,
            updated: None,
        })
    }

    /// Adds the next event.
    pub async fn push(&mut self, event: RawEvent) -> Result<()> {
        // A store makes only the first append whole or not at all.
        if self.pending_bytes >= BATCH_BYTES {
            self.hide().await?;
            self.write(false).await?;
        }
        self.pending_bytes += event.get().len();
        self.pending.push(event);
        Ok(())
    }

    /// Keeps the session out of sight until it is [published](Self::publish), so that several can appear together.
    pub async fn hide(&mut self) -> Result<()> {
        if !self.is_staged {
            self.stage(false).await?;
            self.is_staged = true;
        }
        Ok(())
    }

    /// Writes the last events, and gives up the session's lock.
    pub async fn finish(&mut self) -> Result<()> {
        self.write(true).await?;
        // The session is stored whether or not a row keeps notes of stores.
        let _ = self.client.call(Remember {}).await;
        Ok(self.store.call(self.client, Close { session: self.session.clone() }).await?)
    }

    /// Shows a finished session.
    pub async fn publish(&self) -> Result<()> {
        if self.is_staged { self.stage(true).await } else { Ok(()) }
    }

    /// Finishes and publishes the session if `pushed` is a success, and otherwise removes it.
    pub async fn conclude(mut self, pushed: Result<()>) -> Result<()> {
        let stored = async {
            pushed?;
            self.finish().await?;
            self.publish().await
        };
        let outcome = stored.await;
        if outcome.is_err() {
            self.abandon().await;
        }
        outcome
    }

    /// Removes what has been written. If the store refuses that too, a hidden session stays hidden.
    pub async fn abandon(self) {
        let _ = self.store.call(self.client, Close { session: self.session.clone() }).await;
        match self.store.call(self.client, Delete { session: self.session.clone() }).await {
            Err(fault) if fault.code != NOT_FOUND => {}
            _ => drop(self.publish().await),
        }
    }

    async fn write(&mut self, sync: bool) -> Result<()> {
        let events = std::mem::take(&mut self.pending);
        let count = events.len() as u64;
        let session = self.session.clone();
        let append = Append { session, from: self.written, events, sync, updated: self.updated };
        self.store.call(self.client, append).await?;
        self.written += count;
        self.pending_bytes = 0;
        Ok(())
    }

    async fn stage(&self, done: bool) -> Result<()> {
        let stage = Stage { session: self.session.clone(), service: self.store.service.clone(), done };
        match self.client.call(stage).await {
            Err(fault) if fault.code != Fault::UNAVAILABLE => Err(fault.into()),
            _ => Ok(()),
        }
    }
}

/// A new session that [`fork`] made.
pub struct Fork {
    /// Its id.
    pub session: String,
    /// How many turns it has.
    pub turns: u64,
    /// How many events it has.
    pub events: u64,
    /// Whether it ends early, where the original is damaged.
    pub salvaged: bool,
}

/// Where a fork leaves its original.
#[derive(Default)]
struct Cut {
    /// How many events are copied.
    events: u64,
    /// Whether that is the end of the turn that was asked for.
    is_at_turn: bool,
    /// The settings that were chosen later.
    settings: Vec<Event>,
    /// How many turns the original has.
    turns: u64,
    is_damaged: bool,
}

impl Cut {
    async fn find(mut original: Events, turn: Option<u64>) -> Result<Self> {
        let mut cut = Self::default();
        loop {
            let event = match original.next().await {
                Ok(Some((event, _))) => event,
                Ok(None) => return Ok(cut),
                Err(fault) if fault.code == DAMAGED && cut.events > 0 => {
                    return Ok(Self { is_damaged: true, ..cut });
                }
                Err(fault) => return Err(fault.into()),
            };
            if event.kind == TurnStart::TYPE {
                cut.turns += 1;
                cut.is_at_turn |= turn.is_some() && event.turn > turn;
            }
            if !cut.is_at_turn {
                cut.events += 1;
                cut.is_at_turn = turn.is_some() && event.kind == TurnEnd::TYPE && event.turn == turn;
            } else if event.kind.ends_with(".choice") {
                cut.settings.push(event);
            }
        }
    }
}

/// Copies a session up to the end of `turn`, or all that can be read, into a new one that is nested in none.
/// Later events whose type ends in `.choice` come along: they are settings, such as the permissions.
pub async fn fork(client: &Client, session: &str, turn: Option<u64>) -> Result<Fork> {
    let source = locate(client, session).await?;
    let cut = Cut::find(Events::in_store(client, &source, session), turn).await?;
    ensure!(cut.events > 0, "session {session} is empty");
    if let Some(turn) = turn {
        let readable = if cut.is_damaged { " before it is damaged" } else { "" };
        ensure!(turn <= cut.turns, "there is no turn {turn}: session {session} has {}{readable}", cut.turns);
    }
    let fork = Fork {
        session: new_id(),
        turns: turn.unwrap_or(cut.turns),
        events: cut.events + cut.settings.len() as u64,
        salvaged: cut.is_damaged && !cut.is_at_turn,
    };

    let mut original = Events::in_store(client, &source, session);
    let mut draft = Draft::new(client, store_for_fork(client, source).await?, &fork.session).await?;
    let copy = async {
        for seq in 0..cut.events {
            let (event, mut raw) = original.next().await?.context("the session was replaced meanwhile")?;
            if seq == 0 {
                let origin = Parent { session: session.to_owned(), event: Some(cut.events - 1) };
                let imported = event.read().and_then(|start: SessionStart| start.imported_events);
                let imported = imported.map(|imported| imported.min(cut.events));
                let fields = json!({
                    "id": fork.session, "parent": null, "forked_from": origin, "imported_events": imported,
                });
                raw = amend(&raw, Some(now()), fields)?;
            }
            draft.push(raw).await?;
        }
        for (setting, seq) in cut.settings.into_iter().zip(cut.events..) {
            draft.push(to_raw_value(&Event { seq, turn: None, parent: None, ..setting })?).await?;
        }
        Ok(())
    };
    let pushed = copy.await;
    draft.conclude(pushed).await?;
    Ok(fork)
}

/// The present store, unless that would show others a conversation that has not been brought there.
async fn store_for_fork(client: &Client, source: Store) -> Result<Store> {
    if !source.earlier {
        return Ok(source);
    }
    let present = client.call(Stores {}).await?.into_iter().find(|store| !store.earlier);
    Ok(present.filter(|present| !present.shared).unwrap_or(source))
}

/// A session's first event with these fields of its data replaced, or removed if they are null.
pub fn amend(first: &RawValue, time: Option<u64>, fields: Value) -> Result<RawEvent> {
    let mut event: Value = serde_json::from_str(first.get())?;
    let data = event.get_mut("data").and_then(Value::as_object_mut).context("the first event has no data")?;
    for (name, value) in fields.as_object().into_iter().flatten() {
        if value.is_null() {
            data.shift_remove(name)
        } else {
            data.insert(name.clone(), value.clone())
        };
    }
    if let Some(time) = time {
        event["time"] = time.into();
    }
    Ok(to_raw_value(&event)?)
}

/// Stores a whole session under the id in its first event, or nothing of it. It overwrites none.
pub async fn import(client: &Client, events: Vec<RawEvent>) -> Result<String> {
    let first = examine(0, events.first().context("there are no events")?)?;
    for (seq, raw) in events.iter().enumerate().skip(1) {
        examine(seq as u64, raw)?;
    }
    let SessionStart { id, .. } = first.read().unwrap_or_default();
    ensure_free(client, &id).await?;
    let mut draft = Draft::new(client, Store::default(), &id).await?;
    let copy = async {
        for event in events {
            draft.push(event).await?;
        }
        Ok(())
    };
    let pushed = copy.await;
    draft.conclude(pushed).await?;
    Ok(id)
}

/// Fails unless `id` can be that of a new session. It fails as [`CONFLICT`] if any store has it.
pub async fn ensure_free(client: &Client, id: &str) -> Result<()> {
    ensure!(
        check_id(id).is_ok(),
        "{id:?} is no session id, which has 1 to 128 ASCII letters, digits, - or _"
    );
    // Opening a session would mend it, and closing it would take it from its writer in this process.
    let first = async { read(client, id).await?.next().await };
    match first.await {
        Ok(Next::Item(_)) => bail!(exists(id)),
        Err(fault) if fault.code == DAMAGED => bail!(exists(id)),
        Err(fault) if fault.code != NOT_FOUND => bail!(fault),
        _ => Ok(()),
    }
}

fn exists(session: &str) -> Fault {
    Fault::new(CONFLICT, format!("this store has a session {session} already"))
}
