//! The handle that a plugin gets at its start.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ops::Deref;
use std::panic::AssertUnwindSafe;
use std::rc::Rc;

use anyhow::Result;
use dsh_abi::wire::{self, Environment, SERVICE_POINT};
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use tokio::sync::Notify;
use tokio::task::{AbortHandle, JoinSet};

use crate::entry::{Handler, Methods};
use crate::{Client, NewEntry, Point, Service, context};

/// One instance's way to the host. It is cheap to clone, and makes calls as a [`Client`] does.
#[derive(Clone)]
pub struct Host(Rc<Owned>);

/// All that the instance has registered or started.
struct Owned {
    client: Client,
    row: String,
    environment: Environment,
    last_entry: Cell<u64>,
    entries: RefCell<HashMap<u64, Methods>>,
    tasks: RefCell<JoinSet<()>>,
    disposers: RefCell<Vec<LocalBoxFuture<'static, ()>>>,
    failure: RefCell<Option<anyhow::Error>>,
    failed: Notify,
}

impl Host {
    pub(crate) fn new(client: Client, row: String, environment: Environment) -> Self {
        Self(Rc::new(Owned {
            client,
            row,
            environment,
            last_entry: Cell::new(0),
            entries: RefCell::default(),
            tasks: RefCell::default(),
            disposers: RefCell::default(),
            failure: RefCell::default(),
            failed: Notify::new(),
        }))
    }

    /// The id of the row that mounted this instance.
    pub fn row(&self) -> &str {
        &self.0.row
    }

    /// The workspace, the user's folders and the variables. Use these instead of `std::env`.
    pub fn environment(&self) -> &Environment {
        &self.0.environment
    }

    /// Begins to describe a service that the manifest [declares](crate::Plugin::provides).
    pub fn provide<C: Service>(&self) -> NewEntry<C, ()> {
        let entry =
            wire::NewEntry { point: SERVICE_POINT.into(), name: C::NAME.into(), ..Default::default() };
        NewEntry::new(self, entry, Rc::new(()))
    }

    /// Begins to describe an entry of the point `P`.
    ///
    /// # Panics
    ///
    /// If `meta` cannot be written as JSON, which is a mistake in the contract.
    pub fn entry<P: Point>(&self, name: &str, meta: P::Meta) -> NewEntry<P, ()> {
        let meta = serde_json::to_value(meta).expect("an entry's metadata is JSON");
        let entry = wire::NewEntry { point: P::NAME.into(), name: name.into(), meta, ..Default::default() };
        NewEntry::new(self, entry, Rc::new(()))
    }

    /// Begins to describe an entry of a point, or a service, that has no typed contract.
    pub fn untyped_entry(&self, point: &str, name: &str, meta: serde_json::Value) -> NewEntry<(), ()> {
        let entry = wire::NewEntry { point: point.into(), name: name.into(), meta, ..Default::default() };
        NewEntry::new(self, entry, Rc::new(()))
    }

    /// Stops the plugin as failed, for a reason that the user is told. Only the first one counts.
    pub fn fail(&self, reason: anyhow::Error) {
        self.0.failure.borrow_mut().get_or_insert(reason);
        self.0.failed.notify_one();
    }

    /// Waits for a call of [`fail`](Self::fail).
    pub(crate) async fn failure(&self) -> anyhow::Error {
        loop {
            self.0.failed.notified().await;
            if let Some(reason) = self.0.failure.take() {
                return reason;
            }
        }
    }

    /// Runs a task, in the present [context], until it ends or the plugin stops.
    pub fn spawn(&self, task: impl Future<Output = ()> + 'static) -> AbortHandle {
        let mut tasks = self.0.tasks.borrow_mut();
        while tasks.try_join_next().is_some() {}
        tasks.spawn_local(context::scope(context::current(), task))
    }

    /// Runs `disposer` when the plugin stops or fails to start: after its tasks and handlers are
    /// cancelled, and before older disposers. The services that it injects still answer then.
    pub fn on_stop(&self, disposer: impl Future<Output = ()> + 'static) {
        self.0.disposers.borrow_mut().push(Box::pin(disposer));
    }

    pub(crate) fn keep_methods(&self, methods: Methods) -> u64 {
        let number = self.0.last_entry.get() + 1;
        self.0.last_entry.set(number);
        self.0.entries.borrow_mut().insert(number, methods);
        number
    }

    pub(crate) fn drop_methods(&self, entry: u64) {
        let methods = self.0.entries.borrow_mut().remove(&entry);
        drop(methods);
    }

    /// The outer `None` means that the entry has been removed.
    pub(crate) fn handler(&self, entry: u64, method: &str) -> Option<Option<Handler>> {
        self.0.entries.borrow().get(&entry).map(|methods| methods.get(method).cloned())
    }

    /// Cancels the tasks, runs the disposers and drops the handlers. Each of these may add more of
    /// the others, and handlers hold clones of `self`, so nothing is freed without this.
    pub(crate) async fn dispose(&self) {
        loop {
            let mut tasks = self.0.tasks.take();
            if !tasks.is_empty() {
                tasks.shutdown().await;
                continue;
            }
            let disposer = self.0.disposers.borrow_mut().pop();
            if let Some(disposer) = disposer {
                let _ = AssertUnwindSafe(disposer).catch_unwind().await;
            } else if self.0.entries.take().is_empty() {
                return;
            }
        }
    }
}

impl Deref for Host {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.0.client
    }
}

/// Runs blocking work on another thread of this instance. Once begun, it cannot be cancelled, and
/// the plugin's stop waits for it.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}
