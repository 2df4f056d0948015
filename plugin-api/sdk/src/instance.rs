//! One instance, from `START` to `EXIT`.
//!
//! It has two threads. The host's thread polls the handlers and sleeps in `next`, so a call wakes
//! one thread and no more; whatever else wakes a handler does so with a `WAKE` frame. The second
//! thread turns tokio's timers and I/O. Every thread is joined before `run` returns.

use std::cell::Cell;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{self, Poll, Wake, Waker};

use anyhow::{Context, Result, anyhow};
use dsh_abi::Kind;
use dsh_abi::wire::Start;
use serde_json::Value;
use tokio::runtime::{Builder, Handle};
use tokio::sync::{mpsc, oneshot};
use tokio::task::LocalSet;
use tracing::Dispatch;
use tracing::level_filters::LevelFilter;

use crate::call::{decode, encode};
use crate::ffi::{Incoming, Link, Outgoing, Sender};
use crate::logging::{Forwarder, LEVEL_VARIABLE, START_PANIC};
use crate::server::{Server, caught, to_fault};
use crate::{Client, Host, Plugin};

pub(crate) fn run(link: Link, plugins: Vec<Plugin>) {
    let sender = link.sender();
    let fault = run_threads(link, plugins).err().map(to_fault);
    let payload = &fault.and_then(|fault| encode(&fault).ok()).unwrap_or_default();
    sender.send(Outgoing { kind: Kind::EXIT, payload, ..Outgoing::default() });
}

fn run_threads(mut link: Link, plugins: Vec<Plugin>) -> Result<()> {
    let start: Start = decode(&link.next().context("the host sent no start")?.payload)?;
    let plugin = plugins.into_iter().find(|plugin| plugin.manifest.name == start.plugin);
    let plugin = plugin.with_context(|| format!("the library has no plugin `{}`", start.plugin))?;

    let level = start.environment.variable(LEVEL_VARIABLE).and_then(|level| level.parse().ok());
    let log = Dispatch::new(Forwarder { sender: link.sender(), level: level.unwrap_or(LevelFilter::WARN) });
    let _logging = tracing::dispatcher::set_default(&log);
    // The guard is forgotten so that the setting lasts as long as the thread.
    let begin_logging = move || std::mem::forget(tracing::dispatcher::set_default(&log));
    let mut builder = Builder::new_current_thread();
    builder.on_thread_start(begin_logging.clone());
    let runtime = if plugin.io { builder.enable_all() } else { builder.enable_time() }.build()?;

    let handle = runtime.handle().clone();
    let (alive, ended) = oneshot::channel::<()>();
    let driver = std::thread::Builder::new().spawn(move || {
        begin_logging();
        let _ = runtime.block_on(ended);
    })?;
    let _driver = Driver { alive: Some(alive), thread: Some(driver) };

    let _entered = handle.enter();
    let client = Client::new(link.sender());
    let (deliver, frames) = mpsc::unbounded_channel();
    let host = Host::new(client.clone(), start.row, start.environment);
    let outcome =
        drive(link, &client, deliver, LocalSet::new().run_until(live(host, plugin, start.config, frames)));
    client.close();
    outcome
}

/// Ends and joins the runtime's thread when it is dropped, in a panic too.
struct Driver {
    alive: Option<oneshot::Sender<()>>,
    thread: Option<std::thread::JoinHandle<()>>,
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.alive = None;
        let _ = self.thread.take().map(|thread| thread.join());
    }
}

async fn live(
    host: Host,
    plugin: Plugin,
    config: Value,
    frames: mpsc::UnboundedReceiver<Incoming>,
) -> Result<()> {
    let server = Server::new(host.clone());
    let starting = async {
        let start = async {
            caught((plugin.start)(host.clone(), config)).await.map_err(|error| {
                match START_PANIC.with(Cell::take) {
                    Some(place) => anyhow!("{error:#} (at {place})"),
                    None => error,
                }
            })
        };
        START_PANIC.scope(Cell::default(), start).await?;
        host.sender().send(Outgoing { kind: Kind::READY, ..Outgoing::default() });
        Err(host.failure().await)
    };
    let outcome = tokio::select! {
        biased;
        () = server.serve(frames) => Ok(()),
        failure = starting => failure,
    };
    host.dispose().await;
    outcome
}

/// Polls `future` to its end, and hands out frames in between.
fn drive<T>(
    mut link: Link,
    client: &Client,
    deliver: mpsc::UnboundedSender<Incoming>,
    future: impl Future<Output = T>,
) -> T {
    let alarm = Arc::new(Alarm { sender: link.sender(), rung: AtomicBool::new(false) });
    let (waker, mut future) = (Waker::from(Arc::clone(&alarm)), pin!(future));
    alarm.wake_by_ref();
    while let Some(frame) = link.next() {
        match frame.kind {
            Kind::ITEM | Kind::DONE | Kind::FAIL => client.receive(frame),
            Kind::WAKE => {
                alarm.rung.store(false, Ordering::SeqCst);
                if let Poll::Ready(output) = future.as_mut().poll(&mut task::Context::from_waker(&waker)) {
                    return output;
                }
            }
            _ => drop(deliver.send(frame)),
        }
    }
    // The host has given up on this instance, which still cleans up as far as it can.
    drop(deliver);
    client.close();
    Handle::current().block_on(future)
}

/// Keeps at most one `WAKE` in the queue. It queues behind frames, so busy handlers starve none.
struct Alarm {
    sender: Sender,
    rung: AtomicBool,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.rung.swap(true, Ordering::SeqCst) {
            self.sender.send(Outgoing { kind: Kind::WAKE, ..Outgoing::default() });
        }
    }
}
