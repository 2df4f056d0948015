//! The replies that one instance has cached.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use dsh_abi::Kind;
use dsh_abi::wire::Cacheable;

use crate::answers::Payload;
use crate::cache::Source;
use crate::context;
use crate::ffi::{Outgoing, Sender};

/// Limit: A request whose reply can be cached. A larger one is always sent, so that it need not be copied.
const MAX_REQUEST_BYTES: usize = 1024;
/// Limit: Cached replies that one plugin keeps. Past it, the oldest are dropped.
const MAX_REPLIES: usize = 2048;
/// Limit: The cached replies of one plugin together. Past it, the oldest are dropped.
const MAX_BYTES: usize = 4 << 20;

/// A method of a service or of an entry.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Address {
    service: String,
    entry: u64,
    method: String,
}

/// A call, as far as it decides the reply.
pub(crate) struct Request {
    address: Address,
    context: Arc<[u8]>,
    payload: Vec<u8>,
}

impl Request {
    /// None if it is too large to be cached.
    pub fn new(service: &str, entry: u64, method: &str, context: &Arc<[u8]>, payload: &[u8]) -> Option<Self> {
        if payload.len() > MAX_REQUEST_BYTES {
            return None;
        }
        let address = Address { service: service.to_owned(), entry, method: method.to_owned() };
        Some(Self { address, context: Arc::clone(context), payload: payload.to_vec() })
    }

    /// None if the context is malformed.
    fn key(&self, vary: &[String]) -> Option<Key> {
        let values = context::values(&self.context, vary).ok()?;
        let context = vary.iter().cloned().zip(values).collect();
        Some(Key { address: self.address.clone(), context, payload: self.payload.clone() })
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    address: Address,
    /// The keys of the context that the reply varies with, and their values as JSON.
    context: Vec<(String, Option<String>)>,
    payload: Vec<u8>,
}

#[derive(Clone)]
pub(crate) struct Cached {
    pub reply: Payload,
    pub source: Arc<Source>,
}

pub(crate) struct Replies {
    sender: Sender,
    /// For each method that has cached replies, the keys of the context that its latest one varies with.
    vary: HashMap<Address, Vec<String>>,
    replies: HashMap<Key, Cached>,
    /// By the number of the call, and so with the oldest first.
    keys: BTreeMap<u64, Key>,
    bytes: usize,
}

impl Replies {
    pub fn new(sender: Sender) -> Self {
        Self { sender, vary: HashMap::new(), replies: HashMap::new(), keys: BTreeMap::new(), bytes: 0 }
    }

    pub fn get(&self, request: &Request) -> Option<Cached> {
        let vary = self.vary.get(&request.address)?;
        self.replies.get(&request.key(vary)?).cloned()
    }

    /// Keeps a reply if `terms`, the context of its `DONE`, allow that. Gives its source then.
    pub fn insert(
        &mut self,
        call: u64,
        request: Option<Request>,
        terms: &[u8],
        reply: &Payload,
    ) -> Option<Arc<Source>> {
        if terms.is_empty() {
            return None;
        }
        let vary = serde_json::from_slice::<Cacheable>(terms).ok()?.cache.vary;
        let Some(key) = request.and_then(|request| request.key(&vary)) else {
            self.release(call);
            return None;
        };
        // Two calls with one request were under way at once.
        if let Some(earlier) = self.replies.get(&key) {
            let source = Arc::clone(&earlier.source);
            self.release(call);
            return Some(source);
        }
        let source = Source::of_call(call);
        self.bytes += reply.len();
        self.vary.insert(key.address.clone(), vary);
        self.keys.insert(call, key.clone());
        self.replies.insert(key, Cached { reply: Arc::clone(reply), source: Arc::clone(&source) });
        self.trim();
        Some(source)
    }

    pub fn invalidate(&mut self, call: u64) {
        let Some(cached) = self.keys.remove(&call).and_then(|key| self.replies.remove(&key)) else { return };
        self.bytes -= cached.reply.len();
        cached.source.expire();
    }

    pub fn clear(&mut self) {
        while let Some(&call) = self.keys.keys().next() {
            self.invalidate(call);
        }
    }

    fn trim(&mut self) {
        while (self.replies.len() > MAX_REPLIES || self.bytes > MAX_BYTES)
            && let Some(&oldest) = self.keys.keys().next()
        {
            self.invalidate(oldest);
            self.release(oldest);
        }
        // Entries come and go, and each leaves an address here.
        if self.vary.len() > 2 * MAX_REPLIES {
            self.vary.retain(|address, _| self.replies.keys().any(|key| key.address == *address));
        }
    }

    /// Tells the host that it need not invalidate this call's reply.
    fn release(&self, call: u64) {
        self.sender.send(Outgoing { kind: Kind::CANCEL, call, ..Outgoing::default() });
    }
}
