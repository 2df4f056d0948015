//! What front ends do with stored sessions, on any store: find, read, search, fork and import them.

use anyhow::{Context, Result, bail, ensure};
use dsh_sdk::{Client, Fault, Next};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::events::{Event, EventData, FORMAT, Parent, SessionStart, Titled, TurnEnd, TurnStart, now};
use crate::search::Query;
use crate::sessions::{Append, Close, Delete, Hit, List, Open, RawEvent, Read, Search};
use crate::sessions::{DAMAGED, NOT_FOUND, check_id, damaged, new_id};

/// Reads what should be event `seq` of a session. It fails as [`DAMAGED`], unless a later dsh wrote it.
pub fn verify(session: &str, seq: u64, raw: &RawValue) -> Result<Event, Fault> {
    examine(seq, raw).map_err(|flaw| match flaw.code == DAMAGED {
        true => damaged(session, seq, &flaw.message),
        false => flaw,
    })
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
    let mut ids: Vec<_> = client.call(List {}).await?.into_iter().map(|summary| summary.id).collect();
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

/// Reads a session, whether or not it is in use.
pub async fn load(client: &Client, session: &str) -> Result<Loaded> {
    let (mut batches, mut events) = (client.stream(Read { session: session.to_owned() }), Vec::new());
    let read = async {
        while let Next::Item(batch) = batches.next().await? {
            for raw in batch {
                events.push((verify(session, events.len() as u64, &raw)?, raw));
            }
        }
        Ok::<_, Fault>(())
    };
    match read.await.err() {
        Some(fault) if fault.code != DAMAGED || events.is_empty() => Err(fault.into()),
        None if events.is_empty() => bail!("session {session} is empty"),
        damage => Ok(Loaded { events, damage }),
    }
}

/// Asks the store or, if that has no search of its own, reads its sessions until there are enough hits.
pub async fn search(client: &Client, search: Search) -> Result<Vec<Hit>> {
    match client.call(search.clone()).await {
        Err(fault) if fault.code == Fault::UNKNOWN_METHOD => {}
        hits => return Ok(hits?),
    }
    let (query, mut hits) = (Query::new(&search), Vec::new());
    let mut summaries = client.call(List {}).await?;
    summaries.retain(|summary| search.cwd.as_ref().is_none_or(|cwd| summary.cwd == *cwd));
    for summary in summaries {
        let most = query.limit.min(hits.len().saturating_add(query.per_session));
        if hits.len() == most {
            break;
        }
        let mut batches = client.stream(Read { session: summary.id.clone() });
        while hits.len() < most {
            let batch = match batches.next().await {
                Ok(Next::Item(batch)) => batch,
                Err(fault) if ![DAMAGED, NOT_FOUND].contains(&&*fault.code) => return Err(fault.into()),
                _ => break,
            };
            hits.extend(
                batch.iter().filter_map(|raw| query.hit(&summary.id, raw.get())).take(most - hits.len()),
            );
        }
    }
    Ok(hits)
}

/// Names the running handler's session, which must be open.
pub async fn rename(client: &Client, title: &str) -> Result<()> {
    let title = crate::text::one_line(title.trim(), 200);
    ensure!(!title.is_empty(), "a session's name cannot be empty");
    crate::log::append(client, &Titled { title }).await.map(drop)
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

/// Copies a session up to the end of `turn`, or all that can be read, into a new one that is nested in none.
/// Later events whose type ends in `.choice` come along: they are settings, such as the permissions.
pub async fn fork(client: &Client, session: &str, turn: Option<u64>) -> Result<Fork> {
    let Loaded { mut events, mut damage } = load(client, session).await?;
    let turns = events.iter().filter(|(event, _)| event.kind == TurnStart::TYPE).count() as u64;
    let mut last = events.len() as u64 - 1;
    if let Some(turn) = turn {
        let readable = if damage.is_some() { " before it is damaged" } else { "" };
        ensure!(turn <= turns, "there is no turn {turn}: session {session} has {turns}{readable}");
        let end = events.iter().find_map(|(event, _)| match event.kind.as_str() {
            TurnEnd::TYPE if event.turn == Some(turn) => Some(event.seq + 1),
            TurnStart::TYPE if event.turn > Some(turn) => Some(event.seq),
            _ => None,
        });
        if let Some(end) = end {
            let cut = events.split_off(end as usize).into_iter().map(|(event, _)| event);
            for (setting, seq) in cut.filter(|event| event.kind.ends_with(".choice")).zip(end..) {
                let setting = Event { seq, turn: None, parent: None, ..setting };
                let raw = to_raw_value(&setting)?;
                events.push((setting, raw));
            }
            (damage, last) = (None, end - 1);
        }
    }
    let (id, count) = (new_id(), events.len() as u64);
    let mut events: Vec<_> = events.into_iter().map(|(_, raw)| raw).collect();
    let origin = Parent { session: session.to_owned(), event: Some(last) };
    events[0] = amend(&events[0], Some(now()), json!({ "id": id, "parent": null, "forked_from": origin }))?;
    store(client, &id, events).await?;
    Ok(Fork { session: id, turns: turn.unwrap_or(turns), events: count, salvaged: damage.is_some() })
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
    ensure!(
        check_id(&id).is_ok(),
        "{id:?} is no session id, which has 1 to 128 ASCII letters, digits, - or _"
    );
    // Opening a session would mend it, and closing it would take it from its writer in this process.
    match client.stream(Read { session: id.clone() }).next().await {
        Ok(Next::Item(_)) => bail!(exists(&id)),
        Err(fault) if fault.code == DAMAGED => bail!(exists(&id)),
        Err(fault) if fault.code != NOT_FOUND => bail!(fault),
        _ => store(client, &id, events).await.map(|()| id),
    }
}

fn exists(session: &str) -> Fault {
    Fault::new(crate::sessions::CONFLICT, format!("this store has a session {session} already"))
}

/// One append, which a store makes whole or not at all.
async fn store(client: &Client, id: &str, events: Vec<RawEvent>) -> Result<()> {
    let session = || id.to_owned();
    let is_new = client.call(Open { session: session(), create: true }).await?.events == 0;
    let append = Append { session: session(), from: 0, events, sync: true };
    let written = if is_new { client.call(append).await } else { Err(exists(id)) };
    let closed = client.call(Close { session: session() }).await;
    if is_new && written.is_err() {
        let _ = client.call(Delete { session: session() }).await;
    }
    match written.and(closed) {
        Err(fault) if fault.code == Fault::TOO_LARGE => {
            Err(fault).context("the session is too large to copy")
        }
        done => Ok(done?),
    }
}
