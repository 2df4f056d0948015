//! Making calls.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use dsh_abi::control::{List, Listed, Watch};
use dsh_abi::wire::Fault;
use dsh_abi::{Kind, MAX_FRAME_BYTES, Status};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tokio::sync::mpsc;

use crate::ffi::{Incoming, Outgoing, Sender};
use crate::{Method, Point, Service, context};

/// How many items a callee may be ahead of its caller.
const WINDOW: u32 = 32;

/// Makes calls for one instance. Unlike a [`Host`](crate::Host), it may go to other threads.
#[derive(Clone)]
pub struct Client(Arc<Calls>);

struct Calls {
    sender: Sender,
    last: AtomicU64,
    open: Mutex<HashMap<u64, mpsc::UnboundedSender<Incoming>>>,
    /// The last listing of each point. Points are listed far more often than they change.
    listings: Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>,
}

/// The host's reply to a `list`, and the entries that were read from it.
struct Listing<Meta> {
    reply: Vec<u8>,
    entries: Vec<Arc<Listed<Meta>>>,
}

impl<Meta: DeserializeOwned> Listing<Meta> {
    fn read(reply: Vec<u8>) -> Result<Self, Fault> {
        let mut entries = Vec::new();
        for Listed { id, point, name, meta, scope, row, required } in
            decode::<Vec<Listed<Box<RawValue>>>>(&reply)?
        {
            match across_versions(meta.get() == "null", serde_json::from_str(meta.get())) {
                Ok(meta) => entries.push(Arc::new(Listed { id, point, name, meta, scope, row, required })),
                Err(error) => {
                    let message = format!("the {point} `{name}` of row `{row}` is malformed: {error}");
                    if required {
                        return Err(Fault::new(Fault::INVALID, message));
                    }
                    tracing::warn!("{message}");
                }
            }
        }
        Ok(Self { reply, entries })
    }
}

impl Client {
    pub(crate) fn new(sender: Sender) -> Self {
        Self(Arc::new(Calls {
            sender,
            last: AtomicU64::new(0),
            open: Mutex::default(),
            listings: Mutex::default(),
        }))
    }

    /// Calls a service and waits for the reply. Dropping the future cancels the call.
    ///
    /// A service that the manifest does not name can be called too. That makes no dependency, and
    /// fails at once as [`Fault::UNAVAILABLE`] when nobody provides it.
    pub async fn call<M: Method<Of: Service>>(&self, request: M) -> Result<M::Reply, Fault> {
        self.stream(request).reply().await
    }

    /// Calls a service and gives its items as they come.
    pub fn stream<M: Method<Of: Service>>(&self, request: M) -> Stream<M::Item, M::Reply> {
        self.send(<M::Of as Service>::NAME, 0, M::NAME, &request)
    }

    /// The entries of a point, in order: the unscoped ones, and those of `scope`. One whose
    /// metadata does not fit is left out with a warning, or fails the listing if it is required.
    pub async fn list<P: Point>(&self, scope: Option<&str>) -> Result<Vec<Entry<P>>, Fault> {
        let request = List { point: P::NAME.to_owned(), scope: scope.map(str::to_owned) };
        let reply = self.stream(request).raw_reply().await?;
        let last = self.0.listings.lock().get(&TypeId::of::<P>()).cloned();
        let last = last.and_then(|last| last.downcast::<Listing<P::Meta>>().ok());
        let listing = match last.filter(|last| last.reply == reply) {
            Some(same) => same,
            None => {
                let new = Arc::new(Listing::read(reply)?);
                self.0.listings.lock().insert(TypeId::of::<P>(), Arc::clone(&new) as _);
                new
            }
        };
        let entry = |listed| Entry { listed: Arc::clone(listed), client: self.clone() };
        Ok(listing.entries.iter().map(entry).collect())
    }

    /// Gives an item now, and another whenever the point has changed since the last.
    pub fn watch<P: Point>(&self) -> Stream<(), ()> {
        self.stream(Watch { point: P::NAME.to_owned() })
    }

    /// Starts a call without a typed contract: to `service`, or to `entry` if that is not 0.
    pub fn send<I, R>(
        &self,
        service: &str,
        entry: u64,
        method: &str,
        request: &impl Serialize,
    ) -> Stream<I, R> {
        let call = self.0.last.fetch_add(1, Ordering::Relaxed) + 1;
        let (deliver, frames) = mpsc::unbounded_channel();
        self.0.open.lock().insert(call, deliver);
        let sent = encode(request).and_then(|payload| {
            let (context, payload) = (&context::current(), &payload);
            let frame = Outgoing {
                kind: Kind::CALL,
                credits: WINDOW,
                call,
                entry,
                service,
                method,
                context,
                payload,
            };
            delivered(self.sender().send(frame))
        });
        Stream { client: self.clone(), call, frames, refusal: sent.err(), taken: 0, types: PhantomData }
    }

    pub(crate) fn sender(&self) -> Sender {
        self.0.sender
    }

    /// Hands an `ITEM`, `DONE` or `FAIL` to the call that it belongs to.
    pub(crate) fn receive(&self, frame: Incoming) {
        let mut open = self.0.open.lock();
        let receiver =
            if frame.kind == Kind::ITEM { open.get(&frame.call).cloned() } else { open.remove(&frame.call) };
        drop(open);
        if let Some(receiver) = receiver {
            let _ = receiver.send(frame);
        }
    }

    /// Fails every open call, because no more frames will come.
    pub(crate) fn close(&self) {
        drop(std::mem::take(&mut *self.0.open.lock()));
    }
}

/// An entry that was listed. If it has been removed since, calls fail as [`Fault::UNAVAILABLE`].
pub struct Entry<P: Point> {
    listed: Arc<Listed<P::Meta>>,
    client: Client,
}

impl<P: Point> Entry<P> {
    /// Calls the entry and waits for the reply. Dropping the future cancels the call.
    pub async fn call<M: Method<Of = P>>(&self, request: M) -> Result<M::Reply, Fault> {
        self.stream(request).reply().await
    }

    /// Calls the entry and gives its items as they come.
    pub fn stream<M: Method<Of = P>>(&self, request: M) -> Stream<M::Item, M::Reply> {
        self.client.send("", self.listed.id, M::NAME, &request)
    }
}

impl<P: Point> Deref for Entry<P> {
    type Target = Listed<P::Meta>;

    fn deref(&self) -> &Self::Target {
        &self.listed
    }
}

/// What a [`Stream`] gives.
#[derive(Debug)]
pub enum Next<I, R> {
    /// An item. More follows.
    Item(I),
    /// The reply. The call is over.
    Done(R),
}

/// A call under way. Dropping it cancels the call.
#[must_use]
pub struct Stream<I, R> {
    client: Client,
    call: u64,
    frames: mpsc::UnboundedReceiver<Incoming>,
    refusal: Option<Fault>,
    taken: u32,
    types: PhantomData<fn() -> (I, R)>,
}

impl<I: DeserializeOwned, R: DeserializeOwned> Stream<I, R> {
    /// Waits for an item or the reply. It loses nothing when it is dropped in a `select!`.
    pub async fn next(&mut self) -> Result<Next<I, R>, Fault> {
        match self.frame().await? {
            Next::Item(payload) => decode(&payload).map(Next::Item),
            Next::Done(payload) => decode(&payload).map(Next::Done),
        }
    }

    /// Waits for the reply, and skips the items before it.
    pub async fn reply(self) -> Result<R, Fault> {
        decode(&self.raw_reply().await?)
    }

    async fn raw_reply(mut self) -> Result<Vec<u8>, Fault> {
        loop {
            if let Next::Done(payload) = self.frame().await? {
                return Ok(payload);
            }
        }
    }

    async fn frame(&mut self) -> Result<Next<Vec<u8>, Vec<u8>>, Fault> {
        if let Some(refusal) = &self.refusal {
            return Err(refusal.clone());
        }
        let frame = self.frames.recv().await.ok_or_else(|| Fault::new(Fault::GONE, "the call is over"))?;
        match frame.kind {
            Kind::ITEM => {
                self.taken += 1;
                if self.taken == WINDOW / 2 {
                    let credits = std::mem::take(&mut self.taken);
                    let credit =
                        Outgoing { kind: Kind::CREDIT, call: self.call, credits, ..Outgoing::default() };
                    self.client.sender().send(credit);
                }
                Ok(Next::Item(frame.payload))
            }
            Kind::DONE => Ok(Next::Done(frame.payload)),
            _ => Err(decode(&frame.payload)?),
        }
    }
}

impl<I, R> Drop for Stream<I, R> {
    fn drop(&mut self) {
        let open = self.client.0.open.lock().remove(&self.call);
        if open.is_some() {
            self.client.sender().send(Outgoing {
                kind: Kind::CANCEL,
                call: self.call,
                ..Outgoing::default()
            });
        }
    }
}

pub(crate) fn encode(value: &impl Serialize) -> Result<Vec<u8>, Fault> {
    serde_json::to_vec(value)
        .map_err(|error| Fault::new(Fault::INVALID, format!("cannot encode a message: {error}")))
}

pub(crate) fn decode<T: DeserializeOwned>(payload: &[u8]) -> Result<T, Fault> {
    // An empty payload reads as null, which spares C plugins from spelling it.
    let payload: &[u8] = if payload.is_empty() { b"null" } else { payload };
    across_versions(payload == b"null", serde_json::from_slice(payload))
        .map_err(|error| Fault::new(Fault::INVALID, format!("a message does not fit its contract: {error}")))
}

/// Lets a contract's `()` grow into a struct of optional fields: an old reader of `()` takes
/// anything, and a new reader takes null as the empty struct.
fn across_versions<T: DeserializeOwned>(null: bool, read: serde_json::Result<T>) -> serde_json::Result<T> {
    read.or_else(|error| match (null, size_of::<T>()) {
        (true, _) => serde_json::from_str("{}").or(Err(error)),
        (false, 0) => serde_json::from_str("null").or(Err(error)),
        _ => Err(error),
    })
}

pub(crate) fn delivered(status: Status) -> Result<(), Fault> {
    match status {
        Status::OK => Ok(()),
        Status::TOO_LARGE => Err(Fault::new(
            Fault::TOO_LARGE,
            format!("a message is past the limit of {} MiB", MAX_FRAME_BYTES >> 20),
        )),
        _ => Err(Fault::new(Fault::UNAVAILABLE, "this plugin has stopped")),
    }
}

#[cfg(test)]
mod tests {
    use super::decode;

    #[derive(Debug, PartialEq, serde::Deserialize)]
    struct Grown {
        added: Option<u32>,
    }

    #[test]
    fn a_unit_can_grow_into_a_struct() {
        assert_eq!(decode::<()>(br#"{"added": 1}"#), Ok(()));
        assert_eq!(decode::<Grown>(b"null"), Ok(Grown { added: None }));
        assert_eq!(decode::<u32>(b"null").unwrap_err().code, "invalid");
    }
}
