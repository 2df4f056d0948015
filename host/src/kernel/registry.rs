//! The one list of everything that plugins have registered.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use dsh_abi::control::Listed;
use dsh_abi::wire::{NewEntry, SERVICE_POINT};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::PeerId;

/// The instance that answers for an entry, and its own number for it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Owner {
    pub peer: PeerId,
    pub number: u64,
}

struct Entry {
    new: NewEntry,
    /// `new.meta`, encoded once for all listings.
    encoded: Box<RawValue>,
    row: String,
    required: bool,
    /// None for a placeholder, which a required row leaves behind while it is down.
    owner: Option<Owner>,
}

impl Entry {
    fn listed<Meta>(&self, id: u64, meta: Meta) -> Listed<Meta> {
        let NewEntry { point, name, scope, .. } = &self.new;
        let (point, name, scope, row) = (point.clone(), name.clone(), scope.clone(), self.row.clone());
        Listed { id, point, name, meta, scope, row, required: self.required }
    }
}

/// What a call finds.
pub(super) enum Found {
    Owner(Owner),
    Placeholder { row: String },
    Nothing,
}

#[derive(Default)]
pub(super) struct Registry {
    last_id: u64,
    entries: BTreeMap<u64, Entry>,
    services: HashMap<String, u64>,
    row_order: HashMap<String, usize>,
    changed_points: BTreeSet<String>,
}

impl Registry {
    pub fn order_rows(&mut self, rows: impl Iterator<Item = String>) {
        self.row_order = rows.zip(0..).collect();
    }

    /// Adds an entry. It takes the place and the id of its row's like placeholder, if there is one.
    pub fn add(&mut self, new: NewEntry, row: &str, required: bool, owner: Owner) {
        let placeholder = self.entries.iter().find(|(_, old)| {
            let Entry { new: NewEntry { point, name, scope, .. }, .. } = old;
            old.owner.is_none()
                && old.row == row
                && (point, name, scope) == (&new.point, &new.name, &new.scope)
        });
        let id = placeholder.map_or(self.last_id + 1, |(id, _)| *id);
        self.last_id = self.last_id.max(id);
        if new.point == SERVICE_POINT {
            self.services.insert(new.name.clone(), id);
        }
        self.changed_points.insert(new.point.clone());
        let encoded = to_raw_value(&new.meta).unwrap_or_default();
        self.entries.insert(id, Entry { new, encoded, row: row.to_owned(), required, owner: Some(owner) });
    }

    pub fn remove(&mut self, owner: Owner) {
        self.remove_where(|entry| entry.owner == Some(owner));
    }

    /// Takes away an instance's entries. Those of a required row stay as placeholders.
    pub fn hide(&mut self, peer: PeerId) {
        let owned = |entry: &Entry| entry.owner.is_some_and(|owner| owner.peer == peer);
        self.remove_where(|entry| owned(entry) && !entry.required);
        for entry in self.entries.values_mut().filter(|entry| owned(entry)) {
            entry.owner = None;
            self.changed_points.insert(entry.new.point.clone());
        }
    }

    pub fn drop_placeholders(&mut self, row: &str) {
        self.remove_where(|entry| entry.owner.is_none() && entry.row == row);
    }

    fn remove_where(&mut self, doomed: impl Fn(&Entry) -> bool) {
        for (id, entry) in self.entries.extract_if(.., |_, entry| doomed(entry)) {
            if self.services.get(&entry.new.name) == Some(&id) {
                self.services.remove(&entry.new.name);
            }
            self.changed_points.insert(entry.new.point);
        }
    }

    /// Finds an entry by its id or, if that is 0, a service by its name.
    pub fn find(&self, id: u64, service: &str) -> Found {
        let id = if id == 0 { self.services.get(service) } else { Some(&id) };
        match id.and_then(|id| self.entries.get(id)) {
            Some(Entry { owner: Some(owner), .. }) => Found::Owner(*owner),
            Some(Entry { row, .. }) => Found::Placeholder { row: row.clone() },
            None => Found::Nothing,
        }
    }

    pub fn list(&self, point: &str, scope: Option<&str>) -> Vec<Listed<&RawValue>> {
        let seen =
            |new: &NewEntry| new.point == point && new.scope.as_deref().is_none_or(|own| Some(own) == scope);
        let mut entries: Vec<_> = self.entries.iter().filter(|(_, entry)| seen(&entry.new)).collect();
        entries.sort_by_key(|(_, entry)| (Reverse(entry.new.priority), self.row_order.get(&entry.row)));
        entries.into_iter().map(|(id, entry)| entry.listed(*id, &*entry.encoded)).collect()
    }

    pub fn all(&self) -> Vec<Listed<Value>> {
        self.entries.iter().map(|(id, entry)| entry.listed(*id, entry.new.meta.clone())).collect()
    }

    /// The points that have changed since this was last asked.
    pub fn take_changes(&mut self) -> BTreeSet<String> {
        std::mem::take(&mut self.changed_points)
    }
}
