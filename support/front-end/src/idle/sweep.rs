//! Finds the idle sessions that are past a limit, and closes them.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use dsh_sdk::Fault;
use dsh_services::agents::{HeldSessions, OpenSessions, RunningSessions};
use dsh_services::sessions::Describe;
use dsh_services::slash::Slash;
use tokio::time::{Instant, sleep, sleep_until};

use super::{Purpose, SessionPool, State};
use crate::heap;

/// Limit: A session that you have only looked at is closed this long after you leave it.
const VIEW_TIMEOUT: Duration = Duration::from_secs(5);
/// How long plugins get to drop what they kept for a closed session.
const TRIM_DELAY: Duration = Duration::from_millis(500);

/// The open sessions, each with the one that it is nested in.
type Parents = HashMap<String, Option<String>>;

impl SessionPool {
    pub(super) async fn keep_sweeping(self: Arc<Self>) {
        let mut running = self.client.watch::<RunningSessions>();
        let mut held = self.client.watch::<HeldSessions>();
        let mut next_expiry = None;
        loop {
            let watched = tokio::select! {
                change = running.next() => change.map(drop),
                change = held.next() => change.map(drop),
                () = self.changed.notified() => Ok(()),
                () = sleep_until(next_expiry.unwrap_or_else(Instant::now)), if next_expiry.is_some() => Ok(()),
            };
            if watched.is_err() {
                return;
            }
            let _sweeping = self.sweeping.lock().await;
            next_expiry = self.close_expired().await;
        }
    }

    pub(super) async fn keep_trimming(self: Arc<Self>) {
        loop {
            self.closed.notified().await;
            sleep(TRIM_DELAY).await;
            heap::trim();
        }
    }

    /// Waits for a sweep that is under way.
    pub(super) async fn wait_for_sweep(&self) {
        drop(self.sweeping.lock().await);
    }

    /// Gives the time at which the next session expires.
    async fn close_expired(&self) -> Option<Instant> {
        loop {
            // The host refuses a listing only while this plugin stops.
            self.survey().await.ok()?;
            let (session, expiry) = self.next_to_close()?;
            if expiry > Instant::now() {
                return Some(expiry);
            }
            // Only an open session gets from such a store into the next one.
            if self.client.call(Describe {}).await.is_ok_and(|store| store.volatile) {
                return None;
            }
            self.suspend(&session).await;
        }
    }

    /// Brings the records up to date with what is open and what is busy.
    async fn survey(&self) -> Result<(), Fault> {
        let began = Instant::now();
        // A turn may leave a hold behind, and a hold may end by starting a turn. Looking for turns on
        // both sides of the holds misses neither.
        let mut active = Vec::new();
        active.extend(self.client.list::<RunningSessions>(None).await?.iter().map(|it| it.name.clone()));
        active.extend(self.client.list::<HeldSessions>(None).await?.iter().map(|it| it.name.clone()));
        let open = self.client.list::<OpenSessions>(None).await?;
        active.extend(self.client.list::<RunningSessions>(None).await?.iter().map(|it| it.name.clone()));
        let parents: Parents = open
            .iter()
            .map(|it| (it.name.clone(), it.meta.parent.clone().map(|parent| parent.session)))
            .collect();
        let busy = with_ancestors(active, &parents);

        self.records.lock().retain(|session, record| {
            let is_busy = busy.contains(session);
            let is_open = parents.contains_key(session);
            // The listings may be older than a use that has only just ended.
            let is_settled = record.users == 0 && record.last_used < began;
            if is_busy || record.was_busy {
                record.last_used = Instant::now();
            }
            record.was_busy = is_busy;
            match record.state {
                State::Open(_) if is_busy => record.state = State::Open(Purpose::Work),
                State::Suspended { .. } if is_open && is_settled => record.state = State::Open(Purpose::Work),
                // It could not be opened, or its plugin has closed it.
                State::Open(Purpose::View) if !is_open && is_settled => return false,
                State::Unmanaged => return record.users > 0,
                _ => {}
            }
            // Such a use may have started a turn. It has asked for another sweep, which will tell.
            record.is_idle = is_settled && !is_busy;
            true
        });
        Ok(())
    }

    /// The idle session that expires first, and when.
    fn next_to_close(&self) -> Option<(String, Instant)> {
        let records = self.records.lock();
        let mut idle = Vec::new();
        for (session, record) in records.iter().filter(|(_, record)| record.is_idle) {
            if let State::Open(purpose) = record.state {
                idle.push((session, record.last_used, purpose));
            }
        }
        idle.sort_by_key(|(_, last_used, _)| Reverse(*last_used));
        let timeout = Duration::from_secs(self.limits.idle_seconds.into());
        let expiries = idle.into_iter().enumerate().map(|(rank, (session, last_used, purpose))| {
            let timeout = match purpose {
                _ if rank >= self.limits.max_idle_sessions => Duration::ZERO,
                Purpose::View => timeout.min(VIEW_TIMEOUT),
                Purpose::Work => timeout,
            };
            (session, last_used + timeout)
        });
        expiries.min_by_key(|(_, expiry)| *expiry).map(|(session, expiry)| (session.clone(), expiry))
    }

    async fn suspend(&self, session: &str) {
        let purpose = {
            let mut records = self.records.lock();
            let Some(record) = records.get_mut(session).filter(|record| record.is_idle) else { return };
            let State::Open(purpose) = record.state else { return };
            record.state = State::Closing;
            purpose
        };
        let listed = self.client.list::<Slash>(Some(session)).await.unwrap_or_default();
        let commands: BTreeSet<_> =
            listed.iter().filter(|command| command.scope.is_some()).map(|it| it.name.clone()).collect();
        if let Err(fault) = self.close_in_agents(session).await
            && !fault.is_absence()
        {
            tracing::warn!("cannot close the idle session {session}: {fault}");
        }
        let state = match purpose {
            Purpose::Work => State::Suspended { commands },
            Purpose::View => State::Unmanaged,
        };
        self.set_state(session, state);
    }
}

/// These sessions, and all that they are nested in.
fn with_ancestors(mut sessions: Vec<String>, parents: &Parents) -> HashSet<String> {
    let mut all = HashSet::new();
    while let Some(session) = sessions.pop() {
        let parent = parents.get(&session).cloned().flatten();
        if all.insert(session) {
            sessions.extend(parent);
        }
    }
    all
}
