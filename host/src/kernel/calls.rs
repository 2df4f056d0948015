//! Routing calls. Payloads and contexts pass through unread.

use std::collections::BTreeSet;
use std::time::Instant;

use dsh_abi::Kind;
use dsh_abi::control::{self, CallStatus};
use dsh_abi::wire::{Cacheable, Dependencies, Fault};

use super::PeerId;
use super::bus::Bus;
use super::cached::Source;
use super::frame::{Frame, json};
use super::registry::{Holder, Owner};

/// A call that has not ended. Its key in the bus is the number that its callee sees.
pub(super) struct Call {
    caller: PeerId,
    /// The caller's number for it.
    number: u64,
    method: String,
    credits: u32,
    location: Location,
}

/// Where a call is.
enum Location {
    With(Owner),
    WithHost,
    /// Held back until a successor appears, or until a dormant instance has started.
    Waiting {
        frame: Frame,
        until: Instant,
        /// That instance. The time limit of its start applies then, and not `until`.
        dormant: Option<PeerId>,
    },
    Watching {
        point: String,
        /// Whether there has been a change that the caller has had no room to hear of.
        owed: bool,
    },
}

impl Bus {
    /// Records a call, which is with the host until it is routed. None if the caller has exited.
    pub fn open(&mut self, caller: PeerId, frame: &Frame) -> Option<u64> {
        if let Some(&same_number) = self.peers.get(&caller)?.outgoing.get(&frame.call) {
            self.cancel(same_number);
        }
        self.last_call += 1;
        let id = self.last_call;
        self.peers.get_mut(&caller)?.outgoing.insert(frame.call, id);
        let call = Call {
            caller,
            number: frame.call,
            method: frame.method.clone(),
            credits: frame.credits,
            location: Location::WithHost,
        };
        self.calls.insert(id, call);
        Some(id)
    }

    /// Delivers, fails or holds a call. Gives whether it is held.
    pub fn route(&mut self, id: u64, frame: Frame, until: Instant) -> bool {
        let Some(call) = self.calls.get_mut(&id) else { return false };
        let service = &frame.service;
        let follows =
            || self.peers.get(&call.caller).is_some_and(|peer| peer.identity.follows.contains(service));
        let (may_wait, absence) = match self.registry.find(frame.entry, service) {
            Some((Holder::Live(owner), _)) => {
                call.location = Location::With(owner);
                let frame = Frame { call: id, entry: owner.number, credits: call.credits, ..frame };
                self.post(owner.peer, frame);
                return false;
            }
            Some((Holder::Dormant(peer), _)) => {
                call.location = Location::Waiting { frame, until, dormant: Some(peer) };
                self.called_dormant.insert(peer);
                return true;
            }
            Some((Holder::Placeholder, row)) => (true, format!("the required row `{row}` is down")),
            None if frame.entry != 0 => (false, "the entry has been removed".to_owned()),
            None if self.awaited_services.contains(service) => {
                self.called_lazy.insert(service.clone());
                (true, format!("the service `{service}` did not start in time"))
            }
            None => (follows(), format!("the service `{service}` is not available")),
        };
        if may_wait && Instant::now() < until {
            call.location = Location::Waiting { frame, until, dormant: None };
            return true;
        }
        self.finish(id, Err(Fault::new(Fault::UNAVAILABLE, absence)));
        false
    }

    /// Routes the held calls again, oldest first.
    pub fn retry_waiting(&mut self) {
        let mut held = Vec::new();
        for (id, call) in &mut self.calls {
            if let Location::Waiting { frame, until, .. } = &mut call.location {
                held.push((*id, std::mem::take(frame), *until));
            }
        }
        let latest = Instant::now() + self.successor_wait;
        for (id, frame, until) in held {
            self.route(id, frame, until.min(latest));
        }
    }

    /// When the first of the held calls has waited long enough.
    pub fn earliest_deadline(&self) -> Option<Instant> {
        let deadline = |call: &Call| match call.location {
            Location::Waiting { until, dormant: None, .. } => Some(until),
            _ => None,
        };
        self.calls.values().filter_map(deadline).min()
    }

    /// Passes on an `ITEM`, `DONE` or `FAIL`. One for a call that has ended is dropped.
    pub fn answer(&mut self, callee: PeerId, frame: Frame) {
        let id = frame.call;
        let Some(call) = self.calls.get_mut(&id) else { return };
        let Location::With(owner) = call.location else { return };
        if owner.peer != callee {
            return;
        }
        let caller = call.caller;
        let number = call.number;
        if frame.kind != Kind::ITEM {
            if let Some((sources, vary)) = self.terms_of(owner, &frame) {
                return self.finish_cacheable(id, frame.payload, sources, vary);
            }
            self.close(id);
        } else if call.credits > 0 {
            call.credits -= 1;
        } else {
            self.post(callee, Frame::new(Kind::CANCEL, id, Vec::new()));
            let fault = Fault::new(Fault::INVALID, "the callee sent an item without a credit");
            return self.finish(id, Err(fault));
        }
        self.post(caller, Frame::new(frame.kind, number, frame.payload));
    }

    /// If a callee's reply can be cached: its sources, and the keys of the context that it varies with.
    fn terms_of(&self, callee: Owner, frame: &Frame) -> Option<(Vec<Source>, Vec<String>)> {
        if frame.kind != Kind::DONE || frame.context.is_empty() {
            return None;
        }
        let Cacheable { cache } = serde_json::from_slice(&frame.context).ok()?;
        if !self.registry.has(callee) {
            return None;
        }
        Some((self.cached.sources(callee, &cache)?, cache.vary))
    }

    /// Ends a call with a reply that its caller may cache until one of `sources` changes.
    pub fn finish_cacheable(&mut self, id: u64, reply: Vec<u8>, sources: Vec<Source>, vary: Vec<String>) {
        let Some(call) = self.close(id) else { return };
        let mut done = Frame::new(Kind::DONE, call.number, reply);
        if self.peers.get(&call.caller).is_some_and(|caller| caller.caches) {
            done.context = json(&Cacheable { cache: Dependencies { vary, ..Dependencies::default() } });
            self.cached.insert((call.caller, call.number), sources);
        }
        self.post(call.caller, done);
    }

    /// Takes a caller's `CREDIT` or `CANCEL`.
    pub fn steer(&mut self, caller: PeerId, frame: &Frame) {
        let Some(&id) = self.peers.get(&caller).and_then(|peer| peer.outgoing.get(&frame.call)) else {
            if frame.kind == Kind::CANCEL {
                self.cached.remove((caller, frame.call));
            }
            return;
        };
        if frame.kind == Kind::CANCEL {
            return self.cancel(id);
        }
        let Some(call) = self.calls.get_mut(&id) else { return };
        call.credits = call.credits.saturating_add(frame.credits);
        match call.location {
            Location::With(callee) => {
                let credit = Frame { credits: frame.credits, ..Frame::new(Kind::CREDIT, id, Vec::new()) };
                self.post(callee.peer, credit);
            }
            Location::Watching { .. } => self.tell_watchers(&BTreeSet::new()),
            _ => {}
        }
    }

    pub fn cancel(&mut self, id: u64) {
        if let Some(Call { location: Location::With(callee), .. }) = self.close(id) {
            self.post(callee.peer, Frame::new(Kind::CANCEL, id, Vec::new()));
        }
    }

    /// Ends a call in the host's name.
    pub fn finish(&mut self, id: u64, result: Result<Vec<u8>, Fault>) {
        if let Some(call) = self.close(id) {
            self.post(call.caller, Frame::end(call.number, result));
        }
    }

    /// Fails the calls that an instance is answering. If it has failed, so do those that wait for its start.
    pub fn fail_calls_to(&mut self, callee: PeerId, row: &str, failure: Option<&str>) {
        let fault_of = |call: &Call| match (&call.location, failure) {
            (Location::With(owner), _) if owner.peer == callee => {
                let cause = failure.map(|failure| format!(": {failure}")).unwrap_or_default();
                Some(Fault::new(Fault::GONE, format!("row `{row}` stopped during the call{cause}")))
            }
            (Location::Waiting { dormant, .. }, Some(failure)) if *dormant == Some(callee) => {
                Some(Fault::new(Fault::UNAVAILABLE, format!("row `{row}` cannot start: {failure}")))
            }
            _ => None,
        };
        let failed: Vec<_> =
            self.calls.iter().filter_map(|(id, call)| Some((*id, fault_of(call)?))).collect();
        for (id, fault) in failed {
            self.finish(id, Err(fault));
        }
    }

    pub fn watch(&mut self, id: u64, point: String) {
        if let Some(call) = self.calls.get_mut(&id) {
            call.location = Location::Watching { point, owed: true };
            self.tell_watchers(&BTreeSet::new());
        }
    }

    /// Sends an item to each watcher of `changed`, and to each that was owed one, if it has room.
    pub fn tell_watchers(&mut self, changed: &BTreeSet<String>) {
        let mut told = Vec::new();
        for call in self.calls.values_mut() {
            let Location::Watching { point, owed } = &mut call.location else { continue };
            *owed |= changed.contains(point);
            if *owed && call.credits > 0 {
                *owed = false;
                call.credits -= 1;
                told.push((call.caller, call.number));
            }
        }
        for (caller, number) in told {
            self.post(caller, Frame::new(Kind::ITEM, number, b"null".to_vec()));
        }
    }

    /// Who has made the call `id`, if the maker of the call `question` is the one who answers it.
    pub fn caller_of(&self, id: u64, question: u64) -> Option<control::Identity> {
        let asker = self.calls.get(&question)?.caller;
        let call = self.calls.get(&id)?;
        if !matches!(call.location, Location::With(callee) if callee.peer == asker) {
            return None;
        }
        let caller = &self.peers.get(&call.caller)?.identity;
        Some(control::Identity {
            row: caller.row.clone(),
            plugin: caller.plugin.clone(),
            data_of: caller.data_of.clone(),
        })
    }

    pub fn call_statuses(&self) -> Vec<CallStatus> {
        let row = |peer: &PeerId| self.peers.get(peer).map(|peer| peer.identity.row.clone());
        let status = |call: &Call| CallStatus {
            caller: row(&call.caller).unwrap_or_default(),
            callee: match &call.location {
                Location::With(callee) => row(&callee.peer),
                Location::WithHost | Location::Watching { .. } => {
                    Some(dsh_abi::control::HOST_SERVICE.to_owned())
                }
                Location::Waiting { .. } => None,
            },
            method: call.method.clone(),
        };
        self.calls.values().map(status).collect()
    }

    fn close(&mut self, id: u64) -> Option<Call> {
        let call = self.calls.remove(&id)?;
        if let Some(caller) = self.peers.get_mut(&call.caller) {
            caller.outgoing.remove(&call.number);
        }
        Some(call)
    }
}
