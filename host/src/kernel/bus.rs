//! The instances as the router sees them: their mailboxes and their entries.
//!
//! All of this sits under one lock. It only ever queues frames, so no plugin code runs under it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use dsh_abi::Kind;
use dsh_abi::control::{ROW_POINT, SecretList};
use dsh_abi::needs::Needs;
use dsh_abi::wire::SERVICE_POINT;

use super::PeerId;
use super::cached::{CachedReplies, Source};
use super::calls::Call;
use super::frame::Frame;
use super::in_force::InForce;
use super::mailbox::Mailbox;
use super::registry::{Holder, Owner, RawEntry, Registry};

/// What the bus needs to know of a row.
#[derive(Default)]
pub(super) struct Identity {
    pub row: String,
    pub plugin: String,
    pub data_of: Option<String>,
    pub required: bool,
    pub provides: Vec<String>,
    pub follows: Vec<String>,
    pub entry_prefix: String,
    /// Set if it is sandboxed.
    pub grants: Option<Arc<Needs>>,
}

impl Identity {
    /// Puts the row's prefix before a service's name, or before any other entry's point.
    fn prefixed(&self, mut entry: RawEntry) -> RawEntry {
        let name = if entry.point == SERVICE_POINT { &mut entry.name } else { &mut entry.point };
        name.insert_str(0, &self.entry_prefix);
        entry
    }
}

pub(super) struct Peer {
    pub identity: Identity,
    /// The calls that it has made, from its numbers to the host's.
    pub outgoing: BTreeMap<u64, u64>,
    /// Whether it has said that it caches replies.
    pub caches: bool,
    /// For an owner that waits for something else than the mailbox.
    pub on_frame: Option<Box<dyn Fn() + Send>>,
    mailbox: Arc<Mailbox>,
    phase: Phase,
}

enum Phase {
    /// With the entries that will appear when it is ready.
    Starting(Vec<(u64, RawEntry)>),
    Active,
    Stopping,
}

#[derive(Default)]
pub(super) struct Bus {
    pub registry: Registry,
    pub peers: BTreeMap<PeerId, Peer>,
    pub calls: BTreeMap<u64, Call>,
    pub last_call: u64,
    pub cached: CachedReplies,
    /// How long a call waits for a successor.
    pub successor_wait: Duration,
    /// The services for which any call waits: those of lazy rows, and those under a prefix, which no manifest can follow.
    pub awaited_services: BTreeSet<String>,
    /// Those of them that have been called in their absence.
    pub called_lazy: BTreeSet<String>,
    /// The dormant instances that have been called.
    pub called_dormant: BTreeSet<PeerId>,
    secrets: SecretList,
    /// The required rows that have never been active.
    missing: Vec<String>,
    in_force: Arc<InForce>,
}

impl Bus {
    pub fn attach(&mut self, peer: PeerId, identity: Identity) -> Arc<Mailbox> {
        let mailbox = Arc::new(Mailbox::default());
        let receiving_end = Arc::clone(&mailbox);
        let phase = Phase::Starting(Vec::new());
        self.peers.insert(
            peer,
            Peer { identity, outgoing: BTreeMap::new(), caches: false, on_frame: None, mailbox, phase },
        );
        receiving_end
    }

    pub fn post(&self, peer: PeerId, frame: Frame) -> bool {
        let Some(peer) = self.peers.get(&peer) else { return false };
        peer.mailbox.push(frame);
        if let Some(wake) = &peer.on_frame {
            wake();
        }
        true
    }

    pub fn add(&mut self, peer: PeerId, number: u64, new: RawEntry) -> Result<(), String> {
        let Some(Peer { identity, phase, .. }) = self.peers.get_mut(&peer) else { return Ok(()) };
        let new = identity.prefixed(new);
        let is_service = new.point == SERVICE_POINT;
        if is_service && !identity.provides.contains(&new.name) {
            return Err(format!("it added the service `{}`, which its manifest does not declare", new.name));
        }
        match phase {
            Phase::Starting(staged) => staged.push((number, new)),
            Phase::Active if is_service => return Err(format!("it added the service `{}` twice", new.name)),
            Phase::Active => {
                self.registry.add(new, identity, Holder::Live(Owner { peer, number }));
                self.announce();
            }
            Phase::Stopping => {}
        }
        Ok(())
    }

    /// How many entries an instance has, or will have once it is ready.
    pub fn count_entries(&self, peer: PeerId) -> usize {
        match self.peers.get(&peer) {
            Some(Peer { phase: Phase::Starting(staged), .. }) => staged.len(),
            _ => self.registry.count(peer),
        }
    }

    /// Lists the entries of an instance that has not been started. A call of one asks for its start.
    pub fn add_dormant(&mut self, peer: PeerId, entries: &[RawEntry]) {
        let Some(Peer { identity, .. }) = self.peers.get(&peer) else { return };
        for entry in entries {
            self.registry.add(identity.prefixed(entry.clone()), identity, Holder::Dormant(peer));
        }
        self.registry.drop_placeholders(&identity.row);
        self.announce();
    }

    pub fn remove(&mut self, peer: PeerId, number: u64) {
        if let Some(Peer { phase: Phase::Starting(staged), .. }) = self.peers.get_mut(&peer) {
            staged.retain(|(own, _)| *own != number);
        }
        let owner = Owner { peer, number };
        self.registry.remove(owner);
        self.invalidate(|source| *source == Source::Entry(owner));
        self.announce();
    }

    /// Makes all of a started instance's entries appear at once.
    pub fn activate(&mut self, peer: PeerId) -> Result<(), String> {
        let Some(Peer { identity, phase, .. }) = self.peers.get_mut(&peer) else { return Ok(()) };
        let Phase::Starting(staged) = phase else { return Ok(()) };
        let is_added =
            |name: &String| staged.iter().any(|(_, new)| new.point == SERVICE_POINT && new.name == *name);
        if let Some(name) = identity.provides.iter().find(|name| !is_added(name)) {
            return Err(format!("it did not add the service `{name}`, which its manifest declares"));
        }
        for (number, new) in staged.drain(..) {
            self.registry.add(new, identity, Holder::Live(Owner { peer, number }));
        }
        *phase = Phase::Active;
        self.registry.drop_dormant(peer);
        self.registry.drop_placeholders(&identity.row);
        self.announce();
        // A dormant instance's start changes no point, and still lets its calls through.
        self.retry_waiting();
        Ok(())
    }

    /// Hides an instance's entries, fails the calls that it is answering, and tells it to stop.
    pub fn retire(&mut self, id: PeerId, failure: Option<&str>) {
        let Some(peer) = self.peers.get_mut(&id) else { return };
        if matches!(peer.phase, Phase::Stopping) {
            return;
        }
        peer.phase = Phase::Stopping;
        let row = peer.identity.row.clone();
        self.registry.hide(id);
        // Before any call fails, so that a caller who then lists again does not get a cached listing.
        self.invalidate(|source| source.belongs_to(id));
        let points = self.invalidate_listings();
        self.fail_calls_to(id, &row, failure);
        self.post(id, Frame::new(Kind::STOP, 0, Vec::new()));
        self.tell_of(&points);
    }

    /// Removes all that is left of an instance.
    pub fn detach(&mut self, id: PeerId) {
        self.retire(id, None);
        let Some(peer) = self.peers.remove(&id) else { return };
        peer.mailbox.close();
        self.cached.remove_all_of(id);
        peer.outgoing.into_values().for_each(|call| self.cancel(call));
    }

    pub fn drop_placeholders(&mut self, row: &str) {
        self.registry.drop_placeholders(row);
        self.announce();
    }

    /// Sets the order of the rows, which is also that of their entries in a listing.
    pub fn order_rows(&mut self, rows: impl Iterator<Item = String>) {
        if self.registry.order_rows(rows) {
            self.invalidate(|source| matches!(source, Source::Point(_)));
        }
    }

    pub fn secrets(&self) -> &SecretList {
        &self.secrets
    }

    pub fn set_secrets(&mut self, secrets: SecretList) {
        if self.secrets != secrets {
            self.secrets = secrets;
            self.invalidate(|source| *source == Source::Secrets);
        }
    }

    pub fn missing(&self) -> &[String] {
        &self.missing
    }

    pub fn set_missing(&mut self, missing: Vec<String>) {
        if self.missing != missing {
            self.missing = missing;
            self.invalidate(|source| *source == Source::Missing);
        }
    }

    pub fn in_force(&self) -> &Arc<InForce> {
        &self.in_force
    }

    pub fn set_in_force(&mut self, in_force: InForce) {
        self.in_force = Arc::new(in_force);
        self.invalidate(|source| *source == Source::InForce);
    }

    pub fn announce_row_states(&mut self) {
        self.tell_watchers(&BTreeSet::from([ROW_POINT.to_owned()]));
    }

    /// Tells each caller of its cached replies that depend on something that has changed.
    pub fn invalidate(&mut self, has_changed: impl Fn(&Source) -> bool) {
        for (caller, number) in self.cached.take_outdated(has_changed) {
            self.post(caller, Frame::new(Kind::INVALIDATE, number, Vec::new()));
        }
    }

    /// Tells all concerned of the registry's changes.
    fn announce(&mut self) {
        let points = self.invalidate_listings();
        self.tell_of(&points);
    }

    /// Gives the points that have changed.
    fn invalidate_listings(&mut self) -> BTreeSet<String> {
        let points = self.registry.take_changes();
        if !points.is_empty() {
            self.invalidate(|source| matches!(source, Source::Point(point) if points.contains(point)));
        }
        points
    }

    fn tell_of(&mut self, changed_points: &BTreeSet<String>) {
        if !changed_points.is_empty() {
            self.tell_watchers(changed_points);
            self.retry_waiting();
        }
    }
}
