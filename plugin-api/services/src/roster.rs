//! Listing and calling a point's entries while their rows are being reloaded.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::marker::PhantomData;
use std::time::{Duration, Instant};

use dsh_sdk::control::{Inspect, Missing, State};
use dsh_sdk::{Client, Entry, Fault, Method, Point, Untyped};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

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
    strictness: Strictness,
    point: PhantomData<P>,
}

/// What a listing does about a row that had entries, and has none now.
#[derive(Clone, Copy, PartialEq)]
enum Strictness {
    /// It waits for a row that is on its way back, and then goes on without it.
    Lenient,
    /// It waits for such a row, and then fails.
    Hooks,
    /// It also fails while the row has failed, or a required row has never started.
    Policy,
}

impl<P: Point> Roster<P> {
    /// One that knows no row yet.
    pub fn new(client: &Client) -> Self {
        let strictness = Strictness::Lenient;
        Self { client: client.clone(), rows: RefCell::default(), strictness, point: PhantomData }
    }

    /// One for hooks that can deny. Its listing fails rather than go on without a row that is still on its
    /// way back.
    pub fn of_hooks(client: &Client) -> Self {
        Self { strictness: Strictness::Hooks, ..Self::new(client) }
    }

    /// One for a point of policy. Its listing fails rather than go on without a row that is still on its
    /// way back or has failed, or without a required row that has never started.
    pub fn of_policy(client: &Client) -> Self {
        Self { strictness: Strictness::Policy, ..Self::new(client) }
    }

    /// Learns the rows, unless it has listed before. Call it well ahead of the first real listing.
    pub async fn prime(&self) -> Result<(), Fault> {
        if self.rows.borrow().is_none() { self.list().await.map(drop) } else { Ok(()) }
    }

    /// The entries, in order. It costs one listing unless a row is missing.
    pub async fn list(&self) -> Result<Vec<Entry<P>>, Fault> {
        let session = CallContext::try_current()?.session;
        let began = Instant::now();
        let is_policy = self.strictness == Strictness::Policy;
        let mut awaited = self.rows.borrow().clone().unwrap_or_default();
        loop {
            // Asked first, so that a row that starts in between is in the listing.
            let missing = if is_policy { self.client.call(Missing {}).await? } else { Vec::new() };
            let entries = self.client.list::<P>(session.as_deref()).await?;
            let unscoped = entries.iter().filter(|entry| entry.scope.is_none());
            let present: BTreeSet<_> = unscoped.map(|entry| entry.row.clone()).collect();
            let absent = missing.first().or_else(|| awaited.difference(&present).next());
            if absent.is_none() || began.elapsed() > PATIENCE {
                if let Some(row) = absent {
                    if self.strictness != Strictness::Lenient {
                        return Err(is_down(row));
                    }
                    tracing::warn!("row `{row}` is not back yet, so `{}` goes on without it", P::NAME);
                }
                self.rows.replace(Some(present));
                return Ok(entries);
            }
            let rows = self.client.call(Inspect {}).await?.rows;
            let state_of = |id: &str| rows.iter().find(|row| row.id == id).map(|row| row.state);
            let failed = awaited.difference(&present).find(|id| state_of(id) == Some(State::Failed));
            if is_policy && let Some(row) = failed {
                return Err(is_down(row));
            }
            let is_moving =
                |id: &str| matches!(state_of(id), Some(State::Pending | State::Starting | State::Stopping));
            awaited.retain(|id| present.contains(id) || is_moving(id));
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

    /// Like [`call`](Self::call), for a hook whose reply has a field `deny`. An answer with an unknown field
    /// or a wrong type may be a misspelt denial, and so comes back as a denial.
    pub async fn consult<M>(&self, entry: &Entry<P>, request: M) -> Result<M::Reply, Fault>
    where
        M: Method<Of = P, Reply: Default> + Clone,
    {
        let answer = self.call(entry, Untyped(request)).await?;
        read_strictly(answer).or_else(|flaw| {
            let reason = format!("the answer of row `{}` cannot be understood: {flaw}", entry.row);
            tracing::warn!("{reason}");
            serde_json::from_value(json!({ "deny": reason })).map_err(|_| Fault::new(Fault::INVALID, reason))
        })
    }
}

fn is_down(row: &str) -> Fault {
    Fault::new(Fault::UNAVAILABLE, format!("the row `{row}` holds policy, and is down"))
}

/// Takes null, or an object that has only the fields of `T`.
fn read_strictly<T: Default + Serialize + DeserializeOwned>(answer: Value) -> Result<T, String> {
    if answer.is_null() {
        return Ok(T::default());
    }
    let fields = answer.as_object().ok_or("it is not an object")?;
    let known = json!(T::default());
    if let Some(unknown) = fields.keys().find(|field| known.get(field).is_none()) {
        return Err(format!("it has the unknown field {unknown:?}; to deny, answer {{\"deny\": REASON}}"));
    }
    serde_json::from_value(answer).map_err(|error| error.to_string())
}
