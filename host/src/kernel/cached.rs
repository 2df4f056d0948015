//! The replies that callers have cached, and what each of them depends on.

use std::collections::BTreeMap;

use dsh_abi::wire::Dependencies;

use super::PeerId;
use super::registry::Owner;

/// Something whose change puts a reply out of date.
#[derive(Clone, PartialEq)]
pub(super) enum Source {
    /// The entries of a point.
    Point(String),
    /// The entry that gave the reply.
    Entry(Owner),
    /// A part of an instance's state, by the instance's own number for it.
    Topic(PeerId, u64),
    Secrets,
    Missing,
    /// The rows that are in force.
    InForce,
}

impl Source {
    pub fn belongs_to(&self, peer: PeerId) -> bool {
        match self {
            Self::Entry(owner) => owner.peer == peer,
            Self::Topic(owner, _) => *owner == peer,
            _ => false,
        }
    }
}

/// A caller, and its number for the call whose reply it has cached.
pub(super) type ReplyId = (PeerId, u64);

#[derive(Default)]
pub(super) struct CachedReplies(BTreeMap<ReplyId, Vec<Source>>);

impl CachedReplies {
    pub fn insert(&mut self, reply: ReplyId, sources: Vec<Source>) {
        self.0.insert(reply, sources);
    }

    pub fn remove(&mut self, reply: ReplyId) {
        self.0.remove(&reply);
    }

    pub fn remove_all_of(&mut self, caller: PeerId) {
        self.0.retain(|(holder, _), _| *holder != caller);
    }

    /// The sources of a reply that `callee` gives. They include those of the cached replies that it has used,
    /// so one change reaches all callers at once. None if one of those is out of date already.
    pub fn sources(&self, callee: Owner, dependencies: &Dependencies) -> Option<Vec<Source>> {
        let mut sources = vec![Source::Entry(callee)];
        sources.extend(dependencies.topics.iter().map(|topic| Source::Topic(callee.peer, *topic)));
        for call in &dependencies.calls {
            for source in self.0.get(&(callee.peer, *call))? {
                if !sources.contains(source) {
                    sources.push(source.clone());
                }
            }
        }
        Some(sources)
    }

    /// Takes out the replies that depend on something that has changed.
    pub fn take_outdated(&mut self, has_changed: impl Fn(&Source) -> bool) -> Vec<ReplyId> {
        self.0.extract_if(.., |_, sources| sources.iter().any(&has_changed)).map(|(reply, _)| reply).collect()
    }
}
