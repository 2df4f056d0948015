//! Adding entries, and the handlers that answer their calls.

use std::borrow::Cow;
use std::collections::HashMap;
use std::marker::PhantomData;
use std::rc::Rc;

use anyhow::Result;
use dsh_abi::Kind;
use dsh_abi::wire::{self, Fault};
use futures_util::future::LocalBoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Semaphore;

use crate::call::{decode, delivered, encode};
use crate::ffi::{Outgoing, Sender};
use crate::{Host, Method};

pub(crate) type Handler = Rc<dyn Fn(Vec<u8>, Outlet) -> LocalBoxFuture<'static, Result<Vec<u8>>>>;
pub(crate) type Methods = HashMap<Cow<'static, str>, Handler>;

/// An entry that is being described. `C` is its service or point, and `S` the state that its
/// handlers share. Nothing is registered until [`add`](Self::add).
#[must_use = "call `add` to register the entry"]
pub struct NewEntry<C, S> {
    host: Host,
    entry: wire::NewEntry,
    state: Rc<S>,
    methods: Methods,
    contract: PhantomData<C>,
}

impl<C, S: 'static> NewEntry<C, S> {
    pub(crate) fn new(host: &Host, entry: wire::NewEntry, state: Rc<S>) -> Self {
        Self { host: host.clone(), entry, state, methods: Methods::new(), contract: PhantomData }
    }

    /// Gives the handlers that follow a state. They are often methods of that state.
    pub fn state<T>(self, state: Rc<T>) -> NewEntry<C, T> {
        NewEntry { host: self.host, entry: self.entry, state, methods: self.methods, contract: PhantomData }
    }

    /// Puts the entry before those of lower priority. The default is 0.
    pub fn priority(mut self, priority: i32) -> Self {
        self.entry.priority = priority;
        self
    }

    /// Shows the entry only to listings with this scope.
    pub fn scope(mut self, scope: &str) -> Self {
        self.entry.scope = Some(scope.to_owned());
        self
    }

    /// Answers one method. Calls run concurrently, and a cancelled one is dropped at an `await`.
    /// An error that holds a [`Fault`] keeps its code.
    pub fn on<M: Method<Of = C>>(self, handler: impl AsyncFn(&S, M) -> Result<M::Reply> + 'static) -> Self {
        self.on_stream(async move |state: &S, request: M, _| handler(state, request).await)
    }

    /// Answers one method, with items before the reply.
    pub fn on_stream<M: Method<Of = C>>(
        self,
        handler: impl AsyncFn(&S, M, Items<M::Item>) -> Result<M::Reply> + 'static,
    ) -> Self {
        self.handle(M::NAME.into(), handler)
    }

    /// Answers a method that has no typed contract.
    pub fn on_untyped(
        self,
        method: &str,
        handler: impl AsyncFn(&S, Value, Items<Value>) -> Result<Value> + 'static,
    ) -> Self {
        self.handle(method.to_owned().into(), handler)
    }

    fn handle<Request: DeserializeOwned, Item, Reply: Serialize>(
        mut self,
        method: Cow<'static, str>,
        handler: impl AsyncFn(&S, Request, Items<Item>) -> Result<Reply> + 'static,
    ) -> Self {
        let shared = Rc::new((handler, Rc::clone(&self.state)));
        let erased: Handler = Rc::new(move |payload, outlet| {
            let shared = Rc::clone(&shared);
            Box::pin(async move {
                let (handler, state) = &*shared;
                let request = decode(&payload)?;
                drop(payload);
                let reply = handler(state, request, Items { outlet, item: PhantomData }).await?;
                Ok(encode(&reply)?)
            })
        });
        self.methods.insert(method, erased);
        self
    }

    /// Registers the entry. It stays until it is removed or the plugin stops.
    pub fn add(self) -> Registration {
        let number = self.host.keep_methods(self.methods);
        let payload = &encode(&self.entry).unwrap_or_default();
        self.host.sender().send(Outgoing { kind: Kind::ADD, entry: number, payload, ..Outgoing::default() });
        Registration { host: self.host, number }
    }
}

/// An entry that was added. Dropping this leaves the entry in place.
pub struct Registration {
    host: Host,
    number: u64,
}

impl Registration {
    /// Removes the entry now. Calls that it is already answering go on.
    pub fn remove(self) {
        self.host.sender().send(Outgoing { kind: Kind::REMOVE, entry: self.number, ..Outgoing::default() });
        self.host.drop_methods(self.number);
    }
}

/// Where the items of one call go.
#[derive(Clone)]
pub(crate) struct Outlet {
    pub sender: Sender,
    pub call: u64,
    pub credits: Rc<Semaphore>,
}

/// Streams items to the caller.
pub struct Items<T> {
    outlet: Outlet,
    item: PhantomData<T>,
}

impl<T: Serialize> Items<T> {
    /// Sends an item, once the caller has room for it.
    pub async fn send(&self, item: T) -> Result<(), Fault> {
        let Outlet { sender, call, credits } = &self.outlet;
        let payload = &encode(&item)?;
        let credit = credits.acquire().await.map_err(|_| Fault::new(Fault::GONE, "the call is over"))?;
        delivered(sender.send(Outgoing { kind: Kind::ITEM, call: *call, payload, ..Outgoing::default() }))?;
        credit.forget();
        Ok(())
    }
}
