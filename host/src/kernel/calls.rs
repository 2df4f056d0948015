//! Routing calls. Payloads and contexts pass through unread.

use std::collections::BTreeSet;
use std::time::Instant;

use dsh_abi::Kind;
use dsh_abi::control::CallStatus;
use dsh_abi::wire::Fault;

use super::PeerId;
use super::bus::Bus;
use super::frame::Frame;
use super::registry::Found;

/// A call that has not ended. Its key in the bus is the number that its callee sees.
pub(super) struct Call {
    caller: PeerId,
    /// The caller's number for it.
    number: u64,
    method: String,
    credits: u32,
    place: Place,
}

enum Place {
    With(PeerId),
    WithHost,
    /// Held back until a successor appears.
    Waiting {
        frame: Frame,
        until: Instant,
    },
    Watching {
        point: String,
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
        let (number, method, credits) = (frame.call, frame.method.clone(), frame.credits);
        self.calls.insert(id, Call { caller, number, method, credits, place: Place::WithHost });
        Some(id)
    }

    /// Delivers, fails or holds a call. Gives whether it is held.
    pub fn route(&mut self, id: u64, frame: Frame, until: Instant) -> bool {
        let Some(call) = self.calls.get_mut(&id) else { return false };
        let service = &frame.service;
        let follows =
            || self.peers.get(&call.caller).is_some_and(|peer| peer.identity.follows.contains(service));
        let (may_wait, absence) = match self.registry.find(frame.entry, service) {
            Found::Owner(owner) => {
                call.place = Place::With(owner.peer);
                let frame = Frame { call: id, entry: owner.number, credits: call.credits, ..frame };
                self.post(owner.peer, frame);
                return false;
            }
            Found::Placeholder { row } => (true, format!("the required row `{row}` is down")),
            Found::Nothing if frame.entry == 0 && self.on_demand.contains(service) => {
                self.demanded.insert(service.clone());
                (true, format!("the service `{service}` did not start in time"))
            }
            Found::Nothing if frame.entry == 0 => {
                (follows(), format!("the service `{service}` is not available"))
            }
            Found::Nothing => (false, "the entry has been removed".to_owned()),
        };
        if may_wait && Instant::now() < until {
            call.place = Place::Waiting { frame, until };
            return true;
        }
        self.finish(id, Err(Fault::new(Fault::UNAVAILABLE, absence)));
        false
    }

    /// Routes the held calls again, oldest first. Gives the earliest deadline of those still held.
    pub fn retry_waiting(&mut self) -> Option<Instant> {
        let mut held = Vec::new();
        for (id, call) in &mut self.calls {
            if let Place::Waiting { frame, until } = &mut call.place {
                held.push((*id, std::mem::take(frame), *until));
            }
        }
        let latest = Instant::now() + self.patience;
        held.into_iter()
            .filter_map(|(id, frame, until)| self.route(id, frame, until.min(latest)).then_some(until))
            .min()
    }

    /// Passes on an `ITEM`, `DONE` or `FAIL`. One for a call that has ended is dropped.
    pub fn answer(&mut self, callee: PeerId, frame: Frame) {
        let id = frame.call;
        let Some(call) = self.calls.get_mut(&id) else { return };
        if !matches!(call.place, Place::With(peer) if peer == callee) {
            return;
        }
        let (caller, number) = (call.caller, call.number);
        if frame.kind != Kind::ITEM {
            self.close(id);
        } else if let Some(left) = call.credits.checked_sub(1) {
            call.credits = left;
        } else {
            self.post(callee, Frame::new(Kind::CANCEL, id, Vec::new()));
            return self
                .finish(id, Err(Fault::new(Fault::INVALID, "the callee sent an item without a credit")));
        }
        self.post(caller, Frame::new(frame.kind, number, frame.payload));
    }

    /// Takes a caller's `CREDIT` or `CANCEL`.
    pub fn steer(&mut self, caller: PeerId, frame: &Frame) {
        let Some(&id) = self.peers.get(&caller).and_then(|peer| peer.outgoing.get(&frame.call)) else {
            return;
        };
        if frame.kind == Kind::CANCEL {
            return self.cancel(id);
        }
        let Some(call) = self.calls.get_mut(&id) else { return };
        call.credits = call.credits.saturating_add(frame.credits);
        match call.place {
            Place::With(callee) => {
                self.post(
                    callee,
                    Frame { credits: frame.credits, ..Frame::new(Kind::CREDIT, id, Vec::new()) },
                );
            }
            Place::Watching { .. } => self.tell_watchers(&BTreeSet::new()),
            _ => {}
        }
    }

    pub fn cancel(&mut self, id: u64) {
        if let Some(Call { place: Place::With(callee), .. }) = self.close(id) {
            self.post(callee, Frame::new(Kind::CANCEL, id, Vec::new()));
        }
    }

    /// Ends a call in the host's name.
    pub fn finish(&mut self, id: u64, result: Result<Vec<u8>, Fault>) {
        if let Some(call) = self.close(id) {
            self.post(call.caller, Frame::end(call.number, result));
        }
    }

    pub fn fail_calls_to(&mut self, callee: PeerId, fault: &Fault) {
        let theirs =
            self.calls.iter().filter(|(_, call)| matches!(call.place, Place::With(peer) if peer == callee));
        for id in theirs.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.finish(id, Err(fault.clone()));
        }
    }

    pub fn watch(&mut self, id: u64, point: String) {
        if let Some(call) = self.calls.get_mut(&id) {
            call.place = Place::Watching { point, owed: true };
            self.tell_watchers(&BTreeSet::new());
        }
    }

    /// Sends an item to each watcher of `changed`, and to each that was owed one, if it has room.
    pub fn tell_watchers(&mut self, changed: &BTreeSet<String>) {
        let mut told = Vec::new();
        for call in self.calls.values_mut() {
            let Place::Watching { point, owed } = &mut call.place else { continue };
            *owed |= changed.contains(point);
            if *owed && call.credits > 0 {
                (*owed, call.credits) = (false, call.credits - 1);
                told.push((call.caller, call.number));
            }
        }
        for (caller, number) in told {
            self.post(caller, Frame::new(Kind::ITEM, number, b"null".to_vec()));
        }
    }

    pub fn call_statuses(&self) -> Vec<CallStatus> {
        let row = |peer: &PeerId| self.peers.get(peer).map(|peer| peer.identity.row.clone());
        let status = |call: &Call| CallStatus {
            caller: row(&call.caller).unwrap_or_default(),
            callee: match &call.place {
                Place::With(callee) => row(callee),
                Place::WithHost | Place::Watching { .. } => Some(dsh_abi::control::HOST_SERVICE.to_owned()),
                Place::Waiting { .. } => None,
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
