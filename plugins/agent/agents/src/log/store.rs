//! Between an open log and whichever store is mounted.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use dsh_sdk::{Fault, Host, Result};
use dsh_services::archive::{Events, Store};
use dsh_services::events::{EventData, FORKED_IN_TURN, Outcome, SessionStart, TurnStart};
use dsh_services::project;
use dsh_services::sessions::{
    Append, CONFLICT, Close, Describe, NOT_FOUND, NOT_OPEN, Open, Opened, RawEvent,
};
use dsh_services::turn::TurnResult;
use serde_json::Value;

use super::{BATCH_BYTES, OpenLog};

/// How many times one write goes on in another store.
const MAX_SWAPS: usize = 3;

const DIVERGED: &str = "another process has continued it in this store, so there are two histories. \
    Go back to the earlier store to keep this one, or resume the session in a new dsh to take the other";

/// How far past its limit a conversation may be and still be opened, in order to be compacted. The limit stops
/// a conversation only at its next request, so one that ran may have all the results of one reply more.
const OVERSHOOT_BYTES: usize = 1 << 30;

impl OpenLog {
    pub async fn load(host: &Host, session: String, max_bytes: usize) -> Result<Self> {
        host.call(Open { session: session.clone(), create: false }).await?;
        let mut log = Self::new(host, session.clone(), PathBuf::new(), max_bytes);
        let read = async {
            let interruption = log.read_store().await?;
            project::check(host, &host.environment().cwd, &log.cwd).await?;
            anyhow::Ok(interruption)
        };
        let interruption = match read.await {
            Ok(interruption) => interruption,
            Err(error) => {
                host.call(Close { session: session.clone() }).await?;
                return Err(error.context(format!("cannot open session {session}")));
            }
        };
        // A crash may be found days later, so its turn is timed up to the last event.
        let crashed_at = log.event(log.len() - 1)?.time;
        log.note_crashed_subagents(crashed_at)?;
        log.end_turn(&interruption, &[], 0, crashed_at)?;
        log.end_branches(None, "it did not outlast its session")?;
        log.flush(false).await?;
        Ok(log)
    }

    /// Gives the result for the last turn, should that have no end.
    async fn read_store(&mut self) -> Result<TurnResult> {
        let mut last_copied = None;
        let mut is_turn_copied = false;
        let most = self.max_bytes.saturating_add(OVERSHOOT_BYTES);
        let mut events = Events::in_store(&self.client, &Store::default(), &self.id);
        while let Some((event, raw)) = events.next().await? {
            if event.seq == 0
                && let Some(SessionStart { cwd, forked_from, .. }) = event.read()
            {
                self.cwd = cwd;
                last_copied = forked_from.and_then(|original| original.event);
            }
            if event.kind == TurnStart::TYPE {
                is_turn_copied = last_copied.is_some_and(|last| event.seq <= last);
            }
            self.apply(&event, raw);
            if self.derived.borrow().transcript.bytes() > most {
                self.ensure_room()?;
            }
        }
        ensure!(self.len() > 0, "it is empty");
        Ok(if is_turn_copied {
            TurnResult::ended(Outcome::Cancelled, FORKED_IN_TURN)
        } else {
            TurnResult::ended(Outcome::Failed, "the process ended")
        })
    }

    /// Brings the store up to date. One that was swapped in, even during the call, gets all it lacks.
    pub async fn flush(&self, sync: bool) -> Result<()> {
        let mut stored = self.stored.lock().await;
        let mut swaps = 0;
        loop {
            match self.write(&mut stored, sync).await {
                Err(fault) if is_sign_of_swap(&fault) && swaps < MAX_SWAPS => {
                    swaps += 1;
                    *stored = None;
                }
                written => break written.context("cannot store the session")?,
            }
        }
        self.free_memory_if_grown().await;
        Ok(())
    }

    /// Moves the events out of memory, unless the user has chosen a store that leaves nothing on the disk.
    async fn free_memory_if_grown(&self) {
        if self.change_silently(|state| state.events.has_grown())
            && self.client.call(Describe {}).await.is_ok_and(|store| !store.volatile)
        {
            self.change_silently(|state| state.events.free_memory());
        }
    }

    async fn write(&self, stored: &mut Option<usize>, sync: bool) -> Result<(), Fault> {
        let wanted = self.len() as usize;
        if self.state.borrow().closed {
            return Err(Fault::new(Fault::FAILED, "it has been closed"));
        }
        let mut from = match *stored {
            Some(count) => count,
            None => self.open_in_store().await?,
        };
        let mut unsynced = sync;
        while from < wanted || unsynced {
            let events = self.state.borrow().events.batch(from..wanted, BATCH_BYTES);
            let events = events.map_err(|error| Fault::new(Fault::FAILED, format!("{error:#}")))?;
            let end = from + events.len();
            let sync = sync && end == wanted;
            let append = Append { session: self.id.clone(), from: from as u64, events, sync, updated: None };
            self.client.call(append).await?;
            from = end;
            if sync {
                unsynced = false;
            }
        }
        *stored = Some(from);
        self.state.send_if_modified(|state| std::mem::replace(&mut state.shown, from) != from);
        Ok(())
    }

    /// Gives how many of this log's events the store has, if it has no others. The last one tells,
    /// since each event holds its place and its time.
    async fn open_in_store(&self) -> Result<usize, Fault> {
        let known = self.len();
        let Opened { events, last, .. } =
            self.client.call(Open { session: self.id.clone(), create: true }).await?;
        self.restore_stored_messages(events as usize).await?;
        let is_ours = |last: RawEvent| {
            let ours = self.state.borrow().events.get(events as usize - 1);
            ours.is_ok_and(|ours| is_same_event(&last, &ours))
        };
        if events == 0 || events <= known && last.is_some_and(is_ours) {
            return Ok(events as usize);
        }
        self.client.call(Close { session: self.id.clone() }).await?;
        Err(Fault::new(Fault::FAILED, DIVERGED))
    }

    /// What the store has of this session, if anything. This process is then its writer there.
    pub async fn find_in_store(&self) -> Result<Option<Opened>> {
        let mut stored = self.stored.lock().await;
        ensure!(!self.state.borrow().closed, Fault::new(Fault::GONE, "it has been closed"));
        // It may have another history, which the next write must look for.
        let count = stored.take();
        match self.client.call(Open { session: self.id.clone(), create: false }).await {
            Err(fault) if fault.code == NOT_FOUND => {
                *stored = count;
                Ok(None)
            }
            opened => opened.map(Some).context("cannot store the session"),
        }
    }

    /// Asks the store what it has, in case it is another one now.
    pub async fn reopen(&self) -> Result<()> {
        *self.stored.lock().await = None;
        self.flush(false).await
    }

    pub async fn close(&self) -> Result<()> {
        let _writing = self.stored.lock().await;
        self.state.send_modify(|state| state.closed = true);
        Ok(self.client.call(Close { session: self.id.clone() }).await?)
    }
}

/// Whether the store that answered may not be the one that opened the session.
fn is_sign_of_swap(fault: &Fault) -> bool {
    [NOT_OPEN, CONFLICT, Fault::GONE].contains(&fault.code.as_str())
}

/// Compares them as JSON, since a store may have changed the white space.
pub fn is_same_event(a: &RawEvent, b: &RawEvent) -> bool {
    let value = |event: &RawEvent| serde_json::from_str::<Value>(event.get()).ok();
    a.get() == b.get() || value(a).is_some_and(|a| Some(a) == value(b))
}
