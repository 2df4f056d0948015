//! One instance, from `START` to `EXIT`.
//!
//! It has two threads. The host's thread runs the tokio runtime; a second one, the pump, blocks in
//! `next` and hands frames over. Every thread is joined before `run` returns.

use std::any::Any;
use std::cell::RefCell;
use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::rc::Rc;

use anyhow::{Context, Result};
use dsh_abi::Kind;
use dsh_abi::wire::{Fault, Start};
use futures_util::FutureExt;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::{AbortHandle, LocalSet};
use tracing::Dispatch;
use tracing::level_filters::LevelFilter;

use crate::call::{decode, delivered, encode};
use crate::entry::Outlet;
use crate::ffi::{Incoming, Link, Outgoing, Sender};
use crate::logging::{Forwarder, LEVEL_VARIABLE};
use crate::{Client, Host, Plugin, context};

pub(crate) fn run(mut link: Link, plugins: Vec<Plugin>) {
    let Some(first) = link.next() else { return };
    let client = Client::new(link.sender());
    let (deliver, frames) = mpsc::unbounded_channel();
    let mut exit = Exit { sender: link.sender(), fault: None };
    std::thread::scope(|scope| {
        let client = &client;
        let pump = std::thread::Builder::new().spawn_scoped(scope, move || {
            while let Some(frame) = link.next() {
                match frame.kind {
                    Kind::ITEM | Kind::DONE | Kind::FAIL => client.receive(frame),
                    _ => drop(deliver.send(frame)),
                }
            }
            client.close();
        });
        exit.fault = match &pump {
            Ok(_) => live(client, &first, plugins, frames).err().map(to_fault),
            Err(error) => Some(Fault::new(Fault::FAILED, format!("cannot start a thread: {error}"))),
        };
        drop(exit);
        // The scope alone would not wait for the thread's thread-local destructors.
        let _ = pump.map(|pump| pump.join());
    });
}

/// Sends `EXIT` when dropped, in a panic too, because that is what ends the pump.
struct Exit {
    sender: Sender,
    fault: Option<Fault>,
}

impl Drop for Exit {
    fn drop(&mut self) {
        let payload = &self.fault.as_ref().and_then(|fault| encode(fault).ok()).unwrap_or_default();
        self.sender.send(Outgoing { kind: Kind::EXIT, payload, ..Outgoing::default() });
    }
}

fn live(
    client: &Client,
    first: &Incoming,
    plugins: Vec<Plugin>,
    mut frames: mpsc::UnboundedReceiver<Incoming>,
) -> Result<()> {
    let start: Start = decode(&first.payload)?;
    let plugin = plugins
        .into_iter()
        .find(|plugin| plugin.manifest.name == start.plugin)
        .with_context(|| format!("the library has no plugin `{}`", start.plugin))?;

    let level = start.environment.variable(LEVEL_VARIABLE).and_then(|level| level.parse().ok());
    let log = Dispatch::new(Forwarder { sender: client.sender(), level: level.unwrap_or(LevelFilter::WARN) });
    let _logging = tracing::dispatcher::set_default(&log);
    let mut builder = tokio::runtime::Builder::new_current_thread();
    // The guard is forgotten so that the setting lasts as long as the thread.
    builder.on_thread_start(move || std::mem::forget(tracing::dispatcher::set_default(&log)));
    let runtime = if plugin.io { builder.enable_all() } else { builder.enable_time() }.build()?;

    let host = Host::new(client.clone(), start.row, start.environment);
    LocalSet::new().block_on(&runtime, async {
        let server = Server { host: host.clone(), calls: Rc::default() };
        let starting = async {
            caught((plugin.start)(host.clone(), start.config)).await?;
            host.sender().send(Outgoing { kind: Kind::READY, ..Outgoing::default() });
            std::future::pending().await
        };
        let outcome = tokio::select! {
            biased;
            () = server.serve(&mut frames) => Ok(()),
            failure = starting => failure,
        };
        host.dispose().await;
        outcome
    })
}

/// Answers the calls that the host delivers.
struct Server {
    host: Host,
    calls: Rc<RefCell<HashMap<u64, Answering>>>,
}

/// A handler's task, and the credits that it has left.
type Answering = (AbortHandle, Rc<Semaphore>);

impl Server {
    async fn serve(&self, frames: &mut mpsc::UnboundedReceiver<Incoming>) {
        while let Some(frame) = frames.recv().await {
            match frame.kind {
                Kind::STOP => return,
                Kind::CALL => self.answer(frame),
                Kind::CANCEL => {
                    if let Some((task, credits)) = self.calls.borrow_mut().remove(&frame.call) {
                        credits.close();
                        task.abort();
                    }
                }
                Kind::CREDIT => {
                    if let Some((_, credits)) = self.calls.borrow().get(&frame.call) {
                        credits.add_permits(frame.credits as usize);
                    }
                }
                _ => {}
            }
        }
    }

    fn answer(&self, frame: Incoming) {
        let Incoming { call, entry, method, context, payload, .. } = frame;
        let (sender, row) = (self.host.sender(), self.host.row());
        let handler = match self.host.handler(entry, &method) {
            Some(Some(handler)) => handler,
            Some(None) => {
                let message = format!("row `{row}` has no method `{method}`");
                return end(sender, call, Err(Fault::new(Fault::UNKNOWN_METHOD, message)));
            }
            None => {
                let message = format!("row `{row}` has removed that entry");
                return end(sender, call, Err(Fault::new(Fault::UNAVAILABLE, message)));
            }
        };
        let credits = Rc::new(Semaphore::new(frame.credits as usize));
        let handling = handler(payload, Outlet { sender, call, credits: Rc::clone(&credits) });
        let calls = Rc::clone(&self.calls);
        let task = self.host.spawn(context::scope(context, async move {
            let result = caught(handling).await;
            if let Some((_, credits)) = calls.borrow_mut().remove(&call) {
                credits.close();
            }
            end(sender, call, result.map_err(to_fault));
        }));
        self.calls.borrow_mut().insert(call, (task, credits));
    }
}

fn end(sender: Sender, call: u64, result: Result<Vec<u8>, Fault>) {
    let send =
        |kind: Kind, payload: &[u8]| sender.send(Outgoing { kind, call, payload, ..Outgoing::default() });
    if let Err(fault) = result.and_then(|reply| delivered(send(Kind::DONE, &reply))) {
        send(Kind::FAIL, &encode(&fault).unwrap_or_default());
    }
}

async fn caught<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    AssertUnwindSafe(future).catch_unwind().await.unwrap_or_else(|panic| Err(panicked(&*panic).into()))
}

fn panicked(panic: &(dyn Any + Send)) -> Fault {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    Fault::new(Fault::PANIC, format!("the plugin panicked: {}", text.unwrap_or("no message")))
}

fn to_fault(error: anyhow::Error) -> Fault {
    let code = error.downcast_ref::<Fault>().map_or(Fault::FAILED, |fault| &fault.code);
    Fault::new(code, format!("{error:#}"))
}
