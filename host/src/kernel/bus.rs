//! The instances as the router sees them: their mailboxes and their entries.
//!
//! All of this sits under one lock. It only ever queues frames, so no plugin code runs under it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::mpsc;
use std::time::Duration;

use dsh_abi::Kind;
use dsh_abi::wire::{Fault, NewEntry, SERVICE_POINT};

use super::PeerId;
use super::calls::Call;
use super::frame::Frame;
use super::registry::{Owner, Registry};

/// What the bus needs to know of a row.
#[derive(Default)]
pub(super) struct Identity {
    pub row: String,
    pub required: bool,
    pub provides: Vec<String>,
    pub follows: Vec<String>,
    pub entry_prefix: String,
}

pub(super) struct Peer {
    pub identity: Identity,
    /// The calls that it has made, from its numbers to the host's.
    pub outgoing: HashMap<u64, u64>,
    mailbox: mpsc::Sender<Frame>,
    phase: Phase,
}

enum Phase {
    /// With the entries that will appear when it is ready.
    Starting(Vec<(u64, NewEntry)>),
    Active,
    Stopping,
}

#[derive(Default)]
pub(super) struct Bus {
    pub registry: Registry,
    pub peers: HashMap<PeerId, Peer>,
    pub calls: BTreeMap<u64, Call>,
    pub last_call: u64,
    /// How long a call waits for a successor.
    pub patience: Duration,
    /// The services of lazy rows, for which any call waits.
    pub on_demand: HashSet<String>,
    /// Those of them that have been called in their absence.
    pub demanded: HashSet<String>,
}

impl Bus {
    pub fn attach(&mut self, peer: PeerId, identity: Identity) -> mpsc::Receiver<Frame> {
        let (mailbox, frames) = mpsc::channel();
        let phase = Phase::Starting(Vec::new());
        self.peers.insert(peer, Peer { identity, outgoing: HashMap::new(), mailbox, phase });
        frames
    }

    pub fn post(&self, peer: PeerId, frame: Frame) -> bool {
        self.peers.get(&peer).is_some_and(|peer| peer.mailbox.send(frame).is_ok())
    }

    pub fn add(&mut self, peer: PeerId, number: u64, mut new: NewEntry) -> Result<(), String> {
        let Some(Peer { identity, phase, .. }) = self.peers.get_mut(&peer) else { return Ok(()) };
        let is_service = new.point == SERVICE_POINT;
        let prefixed = if is_service { &mut new.name } else { &mut new.point };
        prefixed.insert_str(0, &identity.entry_prefix);
        match phase {
            _ if is_service && !identity.provides.contains(&new.name) => {
                return Err(format!(
                    "it added the service `{}`, which its manifest does not declare",
                    new.name
                ));
            }
            Phase::Starting(staged) => staged.push((number, new)),
            Phase::Active if is_service => return Err(format!("it added the service `{}` twice", new.name)),
            Phase::Active => {
                self.registry.add(new, &identity.row, identity.required, Owner { peer, number });
                self.announce();
            }
            Phase::Stopping => {}
        }
        Ok(())
    }

    pub fn remove(&mut self, peer: PeerId, number: u64) {
        if let Some(Peer { phase: Phase::Starting(staged), .. }) = self.peers.get_mut(&peer) {
            staged.retain(|(own, _)| *own != number);
        }
        self.registry.remove(Owner { peer, number });
        self.announce();
    }

    /// Makes all of a started instance's entries appear at once.
    pub fn activate(&mut self, peer: PeerId) -> Result<(), String> {
        let Some(Peer { identity, phase, .. }) = self.peers.get_mut(&peer) else { return Ok(()) };
        let Phase::Starting(staged) = phase else { return Ok(()) };
        let added =
            |name: &&String| staged.iter().any(|(_, new)| new.point == SERVICE_POINT && new.name == **name);
        if let Some(name) = identity.provides.iter().find(|name| !added(name)) {
            return Err(format!("it did not add the service `{name}`, which its manifest declares"));
        }
        for (number, new) in staged.drain(..) {
            self.registry.add(new, &identity.row, identity.required, Owner { peer, number });
        }
        *phase = Phase::Active;
        self.registry.drop_placeholders(&identity.row);
        self.announce();
        Ok(())
    }

    /// Hides an instance's entries, fails the calls that it is answering, and tells it to stop.
    pub fn retire(&mut self, id: PeerId, failure: Option<&str>) {
        let Some(peer) = self.peers.get_mut(&id) else { return };
        if matches!(std::mem::replace(&mut peer.phase, Phase::Stopping), Phase::Stopping) {
            return;
        }
        let cause = failure.map(|failure| format!(": {failure}")).unwrap_or_default();
        let fault =
            Fault::new(Fault::GONE, format!("row `{}` stopped during the call{cause}", peer.identity.row));
        self.registry.hide(id);
        self.fail_calls_to(id, &fault);
        self.post(id, Frame::new(Kind::STOP, 0, Vec::new()));
        self.announce();
    }

    /// Removes all that is left of an instance.
    pub fn detach(&mut self, id: PeerId) {
        self.retire(id, None);
        let Some(peer) = self.peers.remove(&id) else { return };
        peer.outgoing.into_values().for_each(|call| self.cancel(call));
    }

    pub fn drop_placeholders(&mut self, row: &str) {
        self.registry.drop_placeholders(row);
        self.announce();
    }

    fn announce(&mut self) {
        let points = self.registry.take_changes();
        if !points.is_empty() {
            self.tell_watchers(&points);
            self.retry_waiting();
        }
    }
}
