//! Listing and calling a point's entries while their rows are being reloaded.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::marker::PhantomData;
use std::time::{Duration, Instant};

use dsh_sdk::control::{Inspect, Missing, State};
use dsh_sdk::{Client, Entry, Fault, Method, Point};

use crate::CallContext;

/// How long a row may be away before it counts as gone.
const PATIENCE: Duration = Duration::from_secs(5);
/// How often the host is asked about it meanwhile. No point changes when a row fails to come back.
const CHECK: Duration = Duration::from_millis(10);
/// How many successors one call is put to. An entry may be crashing on that very call.
const SUCCESSORS: usize = 2;

/// The entries of the point `P` for the running handler's session.
///
/// It remembers which rows had entries, and waits for one that is on its way back. So a reload skips
/// no hook, moves no conversation to the next adapter, and changes no request's cached prefix.
pub struct Roster<P> {
    client: Client,
    /// The rows with unscoped entries at the last listing.
    rows: RefCell<Option<BTreeSet<String>>>,
    is_policy: bool,
    point: PhantomData<P>,
}

impl<P: Point> Roster<P> {
    /// One that knows no row yet.
    pub fn new(client: &Client) -> Self {
        Self { client: client.clone(), rows: RefCell::default(), is_policy: false, point: PhantomData }
    }

    /// One for a point of policy. Its listing fails rather than go on without a row that is still on its
    /// way back, or without a required row that has never started.
    pub fn of_policy(client: &Client) -> Self {
        Self { is_policy: true, ..Self::new(client) }
    }

    /// Learns the rows, unless it has listed before. Call it well ahead of the first real listing.
    pub async fn prime(&self) -> Result<(), Fault> {
        if self.rows.borrow().is_none() { self.list().await.map(drop) } else { Ok(()) }
    }

    /// The entries, in order. It costs one listing unless a row is missing.
    pub async fn list(&self) -> Result<Vec<Entry<P>>, Fault> {
        let (session, began) = (CallContext::try_current()?.session, Instant::now());
        let mut awaited = self.rows.borrow().clone().unwrap_or_default();
        loop {
            // Asked first, so that a row that starts in between is in the listing.
            let missing = if self.is_policy { self.client.call(Missing {}).await? } else { Vec::new() };
            let entries = self.client.list::<P>(session.as_deref()).await?;
            let unscoped = entries.iter().filter(|entry| entry.scope.is_none());
            let present: BTreeSet<_> = unscoped.map(|entry| entry.row.clone()).collect();
            let late = began.elapsed() > PATIENCE;
            match missing.first().or_else(|| awaited.difference(&present).next()) {
                Some(row) if late && self.is_policy => {
                    return Err(Fault::new(
                        Fault::UNAVAILABLE,
                        format!("the row `{row}` holds policy, and is down"),
                    ));
                }
                Some(_) if !late => {}
                _ => {
                    self.rows.replace(Some(present));
                    return Ok(entries);
                }
            }
            let mut moving = self.client.call(Inspect {}).await?.rows;
            moving.retain(|row| matches!(row.state, State::Pending | State::Starting | State::Stopping));
            awaited.retain(|id| present.contains(id) || moving.iter().any(|row| row.id == *id));
            tokio::time::sleep(CHECK).await;
        }
    }

    /// The entry that stands in `entry`'s place now, which may be the same one.
    pub async fn successor(&self, entry: &Entry<P>) -> Result<Option<Entry<P>>, Fault> {
        let like =
            |new: &Entry<P>| (&new.row, &new.name, &new.scope) == (&entry.row, &entry.name, &entry.scope);
        Ok(self.list().await?.into_iter().find(like))
    }

    /// Calls an entry and, if that goes away, its successor. So the request may arrive twice.
    pub async fn call<M: Method<Of = P> + Clone>(
        &self,
        entry: &Entry<P>,
        request: M,
    ) -> Result<M::Reply, Fault> {
        let (mut id, mut reply) = (entry.id, entry.call(request.clone()).await);
        for _ in 0..SUCCESSORS {
            let Some(fault) = reply.as_ref().err().filter(|fault| fault.is_absence()) else { break };
            // A required row's entry keeps its id, and the host has waited before it says `unavailable`.
            let fresh = |next: &Entry<P>| next.id != id || next.required && fault.code == Fault::GONE;
            let Some(next) = self.successor(entry).await?.filter(fresh) else { break };
            (id, reply) = (next.id, next.call(request.clone()).await);
        }
        reply
    }
}
