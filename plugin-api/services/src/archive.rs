//! `archive`: all stored sessions, in the present store and in those that were used before. `agents` provides it.
//!
//! Front ends use this module's functions to list, find, read, search, fork, import and delete sessions. Where no
//! row provides the service, they keep to the present store, and cannot search, fork or import.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use dsh_sdk::{Client, Fault, Method, Next, Service, Stream};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use crate::events::{Event, FORMAT, SessionStart, Titled};
use crate::sessions::{DAMAGED, check_id, damaged};
use crate::sessions::{Delete, Hit, List, RawEvent, Read, Search, Sessions, Summary};

dsh_sdk::contract! {
    /// The sessions of every store that this user has had.
    service Archive = "archive" {
        "list": ListAll => Vec<Summary>;
        "stores": Stores => Vec<Store>;
        "locate": Locate => Store;
        "discard": Discard => Vec<String>;
        "migrate": Migrate => (), streams Migrated;
        "remember": Remember => ();
        "forget": Forget => ();
        "stage": Stage => ();
        "search": SearchAll => Vec<Hit>;
        "fork": ForkSession => Fork;
        "import": Import => String;
    }
}

/// Lists the sessions of all stores, each once, the one most recently written first. An earlier store that
/// cannot be opened is named in a warning.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ListAll {}

/// Asks for the present store and then the earlier ones, which it opens.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stores {}

/// A store. The default value stands for the present one.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Store {
    /// What [`Forget`] knows it by.
    pub id: String,
    /// Its plugin and its place, for people.
    pub name: String,
    /// The name under which it answers as [`Sessions`] does.
    pub service: String,
    /// Whether new sessions go elsewhere now.
    pub earlier: bool,
    /// Whether other people may read it.
    pub shared: bool,
    /// Why it cannot be opened, and what to do about that.
    pub problem: Option<String>,
}

impl Default for Store {
    fn default() -> Self {
        Self {
            id: String::new(),
            name: String::new(),
            service: Sessions::NAME.to_owned(),
            earlier: false,
            shared: false,
            problem: None,
        }
    }
}

impl Store {
    /// Calls the store and waits for the reply.
    pub async fn call<M: Method<Of = Sessions>>(
        &self,
        client: &Client,
        request: M,
    ) -> Result<M::Reply, Fault> {
        self.stream(client, request).reply().await
    }

    /// Calls the store and gives its items as they come.
    pub fn stream<M: Method<Of = Sessions>>(&self, client: &Client, request: M) -> Stream<M::Item, M::Reply> {
        client.send(&self.service, 0, M::NAME, &request)
    }
}

/// Asks which store has the most of a session. It moves nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Locate {
    /// The session's id.
    pub session: String,
}

/// Deletes a closed session from every store, with its subagents and what [plugins](crate::cleanup) have kept
/// for them. What a fork still needs stays. The reply has the ids of all deleted sessions.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Discard {
    /// The sessions' ids. If one is absent or in use, nothing is deleted.
    pub sessions: Vec<String>,
}

/// Moves the sessions of the earlier stores into the present one. Call it only if the user has asked for that.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Migrate {
    /// Whether to take from a shared store even the sessions whose folders are not on this machine.
    pub all: bool,
}

/// What became of one session in a [`Migrate`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Migrated {
    /// Its id.
    pub session: String,
    /// Why it stays where it was.
    pub problem: Option<String>,
}

/// Takes note of the present store if it has sessions, so that they are found after a swap. Storing a
/// session does this too.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Remember {}

/// Stops looking in an earlier store. Its sessions are left as they are.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Forget {
    /// The store's id.
    pub store: String,
}

/// Hides a session while it is being copied in. If the process ends first, a later one deletes it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Stage {
    /// The session's id.
    pub session: String,
    /// The service of its store.
    pub service: String,
    /// Whether the writing has ended.
    pub done: bool,
}

/// Searches every store that can be opened. The hits are in the order of a [`ListAll`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SearchAll {
    /// What to look for.
    pub search: Search,
}

/// Copies a session into a new one that is nested in none. Events after the cut whose type ends in `.choice`
/// come along: they are settings, such as the permissions.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ForkSession {
    /// The original's id.
    pub session: String,
    /// The last turn to copy; by default, all that can be read is copied.
    pub turn: Option<u64>,
    /// Where the session's folder is now, if it has been moved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<PathBuf>,
}

/// A new session that [`ForkSession`] made.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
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

/// Stores a whole session under the id in its first event, or nothing of it. It overwrites none. The reply is the id.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Import {
    /// The session's events.
    pub events: Vec<RawEvent>,
}

/// Calls [`SearchAll`].
pub async fn search(client: &Client, search: Search) -> Result<Vec<Hit>> {
    Ok(client.call(SearchAll { search }).await?)
}

/// Calls [`ForkSession`].
pub async fn fork(client: &Client, session: &str, turn: Option<u64>) -> Result<Fork> {
    Ok(client.call(ForkSession { session: session.to_owned(), turn, cwd: None }).await?)
}

/// Calls [`Import`].
pub async fn import(client: &Client, events: Vec<RawEvent>) -> Result<String> {
    Ok(client.call(Import { events }).await?)
}

/// A session's first event with these fields of its data replaced, or removed if they are null.
pub fn amend(first: &RawValue, time: Option<u64>, fields: Value) -> Result<RawEvent> {
    let mut event: Value = serde_json::from_str(first.get())?;
    let data = event.get_mut("data").and_then(Value::as_object_mut).context("the first event has no data")?;
    for (name, value) in fields.as_object().into_iter().flatten() {
        if value.is_null() {
            data.shift_remove(name);
        } else {
            data.insert(name.clone(), value.clone());
        }
    }
    if let Some(time) = time {
        event["time"] = time.into();
    }
    Ok(to_raw_value(&event)?)
}

/// Every stored session, the one most recently written first.
pub async fn list(client: &Client) -> Result<Vec<Summary>, Fault> {
    match client.call(ListAll {}).await {
        Err(fault) if fault.code == Fault::UNAVAILABLE => client.call(List {}).await,
        listed => listed,
    }
}

/// The same, for people: without branches and what is nested in them. Those are reached through their parents.
pub async fn list_without_branches(client: &Client) -> Result<Vec<Summary>, Fault> {
    let mut stored = list(client).await?;
    let mut hidden = HashSet::new();
    loop {
        let known = hidden.len();
        stored.retain(|summary| {
            let is_hidden =
                summary.branch || summary.parent.as_ref().is_some_and(|parent| hidden.contains(parent));
            if is_hidden {
                hidden.insert(summary.id.clone());
            }
            !is_hidden
        });
        if hidden.len() == known {
            return Ok(stored);
        }
    }
}

/// The present store, and then the earlier ones.
pub async fn stores(client: &Client) -> Result<Vec<Store>, Fault> {
    match client.call(Stores {}).await {
        Err(fault) if fault.code == Fault::UNAVAILABLE => Ok(vec![Store::default()]),
        stores => stores,
    }
}

/// The store to read a session from.
pub async fn locate(client: &Client, session: &str) -> Result<Store, Fault> {
    match client.call(Locate { session: session.to_owned() }).await {
        Err(fault) if fault.code == Fault::UNAVAILABLE => Ok(Store::default()),
        store => store,
    }
}

/// Streams a session's events as [`Read`] does, from whichever store has them.
pub async fn read(client: &Client, session: &str) -> Result<Stream<Vec<RawEvent>, ()>, Fault> {
    Ok(locate(client, session).await?.stream(client, Read { session: session.to_owned() }))
}

/// Deletes closed sessions as [`Discard`] does, and gives the ids of all that went.
pub async fn delete(client: &Client, sessions: Vec<String>) -> Result<Vec<String>, Fault> {
    match client.call(Discard { sessions: sessions.clone() }).await {
        Err(fault) if fault.code == Fault::UNAVAILABLE => {}
        deleted => return deleted,
    }
    for session in &sessions {
        client.call(Delete { session: session.clone() }).await?;
    }
    Ok(sessions)
}

/// Reads what should be event `seq` of a session. It fails as [`DAMAGED`], unless a later dsh wrote it.
pub fn verify(session: &str, seq: u64, raw: &RawValue) -> Result<Event, Fault> {
    examine(seq, raw)
        .map_err(|flaw| if flaw.code == DAMAGED { damaged(session, seq, &flaw.message) } else { flaw })
}

/// As [`verify`], for an event that is in no store, and so without the advice.
pub fn examine(seq: u64, raw: &RawValue) -> Result<Event, Fault> {
    let damage = |what: String| Fault::new(DAMAGED, what);
    let event: Event = serde_json::from_str(raw.get())
        .map_err(|error| damage(format!("event {seq} is malformed: {error}")))?;
    if event.seq != seq {
        return Err(damage(format!("event {} stands where event {seq} should", event.seq)));
    }
    if seq == 0 {
        let SessionStart { format, .. } =
            event.read().ok_or_else(|| damage("it does not begin as a session does".to_owned()))?;
        if format > FORMAT {
            let later = format!("it has format {format}, from a later dsh; this one reads up to {FORMAT}");
            return Err(Fault::new(Fault::FAILED, later));
        }
    }
    let code = if event.must_understand { Fault::FAILED } else { DAMAGED };
    event.check().map_err(|error| Fault::new(code, format!("event {seq}: {error:#}")))?;
    Ok(event)
}

/// The id of the one session that begins with `prefix`. One that is not listed is taken as it is,
/// since a store may be unable to list a damaged session.
pub async fn resolve(client: &Client, prefix: &str) -> Result<String> {
    check_id(prefix)?;
    let mut ids: Vec<_> = list(client).await?.into_iter().map(|summary| summary.id).collect();
    ids.retain(|id| id.starts_with(prefix));
    match &ids[..] {
        [id] => Ok(id.clone()),
        [one, other, ..] if !ids.iter().any(|id| id == prefix) => {
            bail!(
                "{} sessions begin with {prefix}, such as {one} and {other}; type more of the id",
                ids.len()
            )
        }
        _ => Ok(prefix.to_owned()),
    }
}

/// As much of a stored session as can be read.
pub struct Loaded {
    /// Its events, each with its JSON as stored. There is at least one.
    pub events: Vec<(Event, RawEvent)>,
    /// Why those are not all.
    pub damage: Option<Fault>,
}

/// A stored session's events, checked and one at a time, whether or not it is in use.
pub struct Events {
    session: String,
    batches: Stream<Vec<RawEvent>, ()>,
    batch: std::vec::IntoIter<RawEvent>,
    seq: u64,
}

impl Events {
    /// Reads from whichever store has the session.
    pub async fn of(client: &Client, session: &str) -> Result<Self, Fault> {
        Ok(Self::in_store(client, &locate(client, session).await?, session))
    }

    /// Reads from this store.
    pub fn in_store(client: &Client, store: &Store, session: &str) -> Self {
        let batches = store.stream(client, Read { session: session.to_owned() });
        Self { session: session.to_owned(), batches, batch: Vec::new().into_iter(), seq: 0 }
    }

    /// The next event, with its JSON as stored; none at the end. It fails as [`verify`] does.
    pub async fn next(&mut self) -> Result<Option<(Event, RawEvent)>, Fault> {
        loop {
            if let Some(raw) = self.batch.next() {
                let event = verify(&self.session, self.seq, &raw)?;
                self.seq += 1;
                return Ok(Some((event, raw)));
            }
            match self.batches.next().await? {
                Next::Item(batch) => self.batch = batch.into_iter(),
                Next::Done(()) => return Ok(None),
            }
        }
    }

    /// Gives `each` all that can be read, and then tells of the damage that ended it, if any.
    pub async fn visit(
        mut self,
        mut each: impl FnMut(Event, RawEvent) -> Result<()>,
    ) -> Result<Option<Fault>> {
        loop {
            match self.next().await {
                Ok(Some((event, raw))) => each(event, raw)?,
                Ok(None) if self.seq == 0 => bail!("session {} is empty", self.session),
                Ok(None) => return Ok(None),
                Err(fault) if fault.code == DAMAGED && self.seq > 0 => return Ok(Some(fault)),
                Err(fault) => return Err(fault.into()),
            }
        }
    }
}

/// Reads a whole session into memory. [`Events`] needs less.
pub async fn load(client: &Client, session: &str) -> Result<Loaded> {
    let mut events = Vec::new();
    let keep = |event, raw| {
        events.push((event, raw));
        Ok(())
    };
    let damage = Events::of(client, session).await?.visit(keep).await?;
    Ok(Loaded { events, damage })
}

/// Names the running handler's session, which must be open.
pub async fn rename(client: &Client, title: &str) -> Result<()> {
    let title = dsh_text::one_line(title.trim(), crate::search::NAME_CHARS);
    ensure!(!title.is_empty(), "a session's name cannot be empty");
    crate::log::append(client, &Titled { title }).await.map(drop)
}
