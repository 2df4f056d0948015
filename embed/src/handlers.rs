//! The embedder's own entries: its tools, and its answers to questions.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use anyhow::{Context, Result, ensure};
use dsh::Frame;
use dsh_abi::Kind;
use dsh_abi::wire::NewEntry;
use dsh_sdk::{Fault, Method, Point};
use dsh_services::CallContext;
use dsh_services::tools::{Invoke, Output, Registry, ToolMeta};
use dsh_services::user::{self, Answer, Ask, Users};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::bus::{Bus, decode, encode};

type Callback<R, T> = Arc<dyn Fn(&R, &Caller) -> T + Send + Sync>;

/// On whose behalf your tool or your answer is wanted.
#[derive(Debug)]
pub struct Caller {
    context: CallContext,
    cancelled: Arc<AtomicBool>,
}

impl Caller {
    /// The session's id. It may be a subagent's.
    pub fn session(&self) -> Option<&str> {
        self.context.session.as_deref()
    }

    /// The session's folder.
    pub fn cwd(&self) -> Option<&Path> {
        self.context.cwd.as_deref()
    }

    /// Whether nobody waits for the result any more. Nothing else stops a function that has begun.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::SeqCst)
    }
}

/// A function of your program that the model can call. No sandbox confines it.
#[must_use = "give it to `Builder::tool`"]
pub struct Tool {
    name: String,
    meta: ToolMeta,
    run: Callback<Invoke, Result<Output>>,
}

impl Tool {
    /// `parameters` is a JSON Schema, which the arguments are checked against. Each call has a thread of
    /// its own. An error or a panic becomes a result that the model reads.
    pub fn new<A: DeserializeOwned, O: Into<Output>>(
        name: &str,
        description: &str,
        parameters: Value,
        run: impl Fn(A, &Caller) -> Result<O> + Send + Sync + 'static,
    ) -> Self {
        let run = move |Invoke { arguments }: &Invoke, caller: &Caller| {
            run(A::deserialize(arguments).context("the arguments do not fit")?, caller).map(Into::into)
        };
        let meta = ToolMeta { description: description.to_owned(), parameters, ..ToolMeta::default() };
        Self { name: name.to_owned(), meta, run: Arc::new(run) }
    }

    /// Says that it changes nothing, so that it needs no approval and can run beside other such tools.
    pub fn read_only(mut self) -> Self {
        self.meta.read_only = true;
        self
    }
}

#[derive(Default)]
pub(crate) struct Handlers {
    pub tools: Vec<Tool>,
    pub approval: Option<Callback<Ask, bool>>,
    pub question: Option<Callback<Ask, Answer>>,
}

impl Handlers {
    /// Refuses the tools that would be left out with no more than a warning.
    pub fn check(&self) -> Result<()> {
        for (at, Tool { name, meta, .. }) in self.tools.iter().enumerate() {
            let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
            ensure!(
                plain && (1..=64).contains(&name.len()),
                "the tool {name:?} needs a name of 1 to 64 ASCII letters, digits, `_` or `-`"
            );
            ensure!(self.tools[..at].iter().all(|tool| tool.name != *name), "two tools are named `{name}`");
            ensure!(
                meta.parameters["type"] == "object",
                "the parameters of the tool `{name}` must be a JSON Schema whose type is `object`"
            );
        }
        Ok(())
    }
}

/// An entry's one method, from the bytes of a request to those of a reply.
type Handler = (&'static str, Callback<Vec<u8>, Result<Vec<u8>>>);

/// Answers the calls of the entries.
pub(crate) struct Server {
    bus: Arc<Bus>,
    /// By their numbers.
    handlers: HashMap<u64, Handler>,
    /// For each call that is being answered, whether it is cancelled.
    calls: HashMap<u64, Weak<AtomicBool>>,
}

impl Server {
    pub fn new(bus: Arc<Bus>, Handlers { tools, approval, question }: Handlers) -> Result<Self> {
        let mut server = Self { bus, handlers: HashMap::new(), calls: HashMap::new() };
        for Tool { name, meta, run } in tools {
            server.add::<Registry, Invoke>(name, meta, move |invoke, caller| run(invoke, caller))?;
        }
        if approval.is_some() || question.is_some() {
            server.add::<Users, Ask>("embedder".to_owned(), (), move |ask, caller| {
                if !ask.approval {
                    return Ok(question.as_ref().map(|answer| answer(ask, caller)).unwrap_or_default());
                }
                let allowed = approval.as_ref().is_some_and(|decide| decide(ask, caller));
                Ok(Answer {
                    chosen: vec![if allowed { user::ONCE } else { user::NO }.to_owned()],
                    text: None,
                })
            })?;
        }
        Ok(server)
    }

    fn add<P: Point, M: Method<Of = P>>(
        &mut self,
        name: String,
        meta: P::Meta,
        handler: impl Fn(&M, &Caller) -> Result<M::Reply> + Send + Sync + 'static,
    ) -> Result<()> {
        let erased =
            move |request: &Vec<u8>, caller: &Caller| Ok(encode(&handler(&decode(request)?, caller)?)?);
        let entry = self.handlers.len() as u64 + 1;
        self.handlers.insert(entry, (M::NAME, Arc::new(erased)));
        let meta = serde_json::to_value(meta)?;
        let new = NewEntry { point: P::NAME.to_owned(), name, meta, ..NewEntry::default() };
        Ok(self.bus.send(Frame { entry, ..Frame::new(Kind::ADD, 0, encode(&new)?) })?)
    }

    /// Runs the handler on a thread of its own, where it may block, or wait for calls of its own.
    pub fn answer(&mut self, Frame { call, entry, method, context, payload, .. }: Frame) {
        let Some((_, handler)) = self.handlers.get(&entry).filter(|(name, _)| *name == method).cloned()
        else {
            let fault = Fault::new(Fault::UNKNOWN_METHOD, format!("the embedder has no method `{method}`"));
            return end(&self.bus, call, Err(fault));
        };
        let caller = Caller { context: decode(&context).unwrap_or_default(), cancelled: Arc::default() };
        self.calls.retain(|_, cancelled| cancelled.strong_count() > 0);
        self.calls.insert(call, Arc::downgrade(&caller.cancelled));
        let bus = Arc::clone(&self.bus);
        let work = move || {
            let result = match catch_unwind(AssertUnwindSafe(|| handler(&payload, &caller))) {
                Ok(result) => result.map_err(|error| Fault::new(Fault::FAILED, format!("{error:#}"))),
                Err(_) => Err(Fault::new(Fault::PANIC, "the embedder's function panicked")),
            };
            end(&bus, call, result);
        };
        if let Err(error) = std::thread::Builder::new().name("dsh-handler".into()).spawn(work) {
            end(&self.bus, call, Err(Fault::new(Fault::FAILED, format!("cannot start a thread: {error}"))));
        }
    }

    pub fn cancel(&self, call: u64) {
        if let Some(cancelled) = self.calls.get(&call).and_then(Weak::upgrade) {
            cancelled.store(true, Ordering::SeqCst);
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.calls.keys().for_each(|call| self.cancel(*call));
    }
}

fn end(bus: &Bus, call: u64, result: Result<Vec<u8>, Fault>) {
    if let Err(fault) = bus.send(Frame::end(call, result)) {
        let _ = bus.send(Frame::end(call, Err(fault)));
    }
}
