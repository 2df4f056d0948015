//! `dsh sdk`: sessions for another program, over JSON-RPC 2.0 on stdio. `docs/sdk.md` defines the
//! protocol, which is frozen.

mod branches;
mod commands;
mod interface;
mod offers;
mod peer;
mod rpc;
mod sessions;
mod turns;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use dsh_front_end::{FrontEnd, agent_command, stdin};
use dsh_sdk::{Fault, Host, NoConfig, Plugin, Result};
use dsh_services::input::Delivery;
use dsh_services::turn::BeforeTurn;
use dsh_services::{archive, order};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{Notify, Semaphore, watch};

use crate::peer::Peer;
use crate::rpc::{Incoming, Payload};
use crate::sessions::ClientSession;

/// The plugins of this crate. They are not unmappable: a thread that waits for stdin cannot be joined.
pub fn plugins() -> Vec<Plugin> {
    vec![agent_command("sdk", main).description("Serve a program with JSON-RPC on stdio").without_io()]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NoParams {}

/// The latest version of the protocol.
const PROTOCOL: u64 = 1;
/// Limit: Open requests to `dsh sdk`. A further one fails as `busy`.
const MAX_OPEN_REQUESTS: u32 = 1024;
/// How long the last responses may take after the end of stdin, since the client may not be reading.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);

struct Server {
    host: Host,
    peer: Rc<Peer>,
    initialized: Cell<bool>,
    /// One permit for each request that may yet be opened.
    request_permits: Arc<Semaphore>,
    /// What withdraws each open request, by its id as JSON.
    open: RefCell<HashMap<String, Rc<Notify>>>,
    sessions: RefCell<HashMap<String, Rc<ClientSession>>>,
    /// Whether stdin has ended.
    is_finishing: watch::Sender<bool>,
}

/// A request of the client's that is being answered.
struct Request {
    id: Option<Value>,
    withdrawn: Rc<Notify>,
}

impl Request {
    /// For work that may be dropped at any point.
    async fn unless_withdrawn<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            outcome = work => outcome,
            () = self.withdrawn.notified() => bail!(Fault::new(rpc::CANCELLED, "the request was cancelled")),
        }
    }
}

async fn main(front: &FrontEnd, _: &NoConfig, args: Vec<String>) -> Result<u8> {
    clap::Command::new("dsh sdk")
        .no_binary_name(true)
        .about("Serve a program with JSON-RPC 2.0, one message on each line of stdin and stdout.")
        .after_help(concat!(
            "Begin with:\n  ",
            r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocol":1}}"#,
            "\n\nThe end of stdin cancels the turns and ends dsh. `dsh --help` lists more options."
        ))
        .try_get_matches_from(args)?;
    let server = Rc::new(Server {
        host: front.host.clone(),
        peer: Rc::new(Peer::on_stdout()?),
        initialized: Cell::new(false),
        request_permits: Arc::new(Semaphore::new(MAX_OPEN_REQUESTS as usize)),
        open: RefCell::default(),
        sessions: RefCell::default(),
        is_finishing: watch::Sender::new(false),
    });
    let hook = front.host.entry::<BeforeTurn>("sdk", ()).priority(order::FIRST);
    hook.state(Rc::clone(&server)).on(Server::offer_tools_in_branch).add();
    let mut input = stdin::line_channel()?;
    while let Some(line) = input.recv().await {
        let too_large = |fault| Incoming::Invalid { id: Value::Null, fault };
        match line.map_or_else(too_large, |line| Incoming::parse(&line)) {
            Incoming::Request { id, method, params } => server.accept(id, method, params).await,
            Incoming::Response { id, outcome } => server.peer.resolve(id, outcome),
            Incoming::Invalid { id, fault } => server.refuse(id, fault).await,
        }
    }
    let _ = tokio::time::timeout(SHUTDOWN_TIMEOUT, server.finish()).await;
    Ok(0)
}

impl Server {
    /// Answers a request at once, or starts a task that will.
    async fn accept(self: &Rc<Self>, id: Option<Value>, method: String, params: Payload) {
        let key = id.as_ref().map(Value::to_string);
        if let Some(key) = key.as_ref().filter(|key| self.open.borrow().contains_key(*key)) {
            let fault = Fault::new(rpc::INVALID_REQUEST, format!("request {key} is still open"));
            return self.refuse(Value::Null, fault).await;
        }
        let outcome = match (method.as_str(), Arc::clone(&self.request_permits).try_acquire_owned()) {
            ("initialize", _) => self.initialize(&params),
            _ if !self.initialized.get() => Err(Fault::new(rpc::NOT_INITIALIZED, "call `initialize` first")),
            (rpc::WITHDRAW, _) => self.withdraw(&params),
            (_, Err(_)) => {
                Err(Fault::new(rpc::BUSY, format!("{MAX_OPEN_REQUESTS} requests are open already")))
            }
            (_, Ok(permit)) => {
                let request = Request { id, withdrawn: Rc::default() };
                if let Some(key) = key {
                    self.open.borrow_mut().insert(key, Rc::clone(&request.withdrawn));
                }
                let server = Rc::clone(self);
                self.host.spawn(async move {
                    server.answer(request, &method, params).await;
                    drop(permit);
                });
                // Lets the task queue for its session's lock before the next line is read, to keep their order.
                return tokio::task::yield_now().await;
            }
        };
        if let Some(id) = id {
            self.peer.respond(&id, outcome).await;
        }
    }

    /// A refusal never bears the id of an open request, since it would read as that request's end.
    async fn refuse(&self, id: Value, fault: Fault) {
        let is_open = self.open.borrow().contains_key(&id.to_string());
        self.peer.respond(if is_open { &Value::Null } else { &id }, Err(fault)).await;
    }

    /// It takes unknown fields, since a later client cannot know yet what this dsh speaks.
    fn initialize(&self, params: &Payload) -> Result<Value, Fault> {
        #[derive(Deserialize)]
        struct InitializeParams {
            protocol: std::num::NonZeroU64,
        }
        let protocol = params.read::<InitializeParams>()?.protocol.get().min(PROTOCOL);
        self.initialized.set(true);
        let cwd = self.host.environment().cwd.to_string_lossy();
        Ok(json!({ "protocol": protocol, "version": env!("CARGO_PKG_VERSION"), "cwd": cwd }))
    }

    /// A request that has ended meanwhile is no error.
    fn withdraw(&self, params: &Payload) -> Result<Value, Fault> {
        #[derive(Deserialize)]
        struct WithdrawParams {
            id: Value,
        }
        if let Some(withdrawn) = self.open.borrow().get(&params.read::<WithdrawParams>()?.id.to_string()) {
            withdrawn.notify_one();
        }
        Ok(json!({}))
    }

    async fn answer(&self, request: Request, method: &str, params: Payload) {
        let outcome = self.dispatch(&request, method, params).await.map_err(|error| {
            let code = error.downcast_ref::<Fault>().map_or(Fault::FAILED, |fault| &fault.code);
            Fault::new(code, format!("{error:#}"))
        });
        self.prune_sessions();
        if let Some(id) = &request.id {
            self.peer.respond(id, outcome).await;
            self.open.borrow_mut().remove(&id.to_string());
        }
    }

    async fn dispatch(&self, request: &Request, method: &str, params: Payload) -> Result<Value> {
        match method {
            "session.create" => return self.create(params.read()?).await,
            "session.resume" => return self.resume(params.read()?).await,
            "session.configure" => return self.configure(params.read()?).await,
            "session.list" => {
                let NoParams {} = params.read()?;
                return Ok(json!({ "sessions": archive::list_without_branches(&self.host).await? }));
            }
            "session.run" => return Ok(json!(self.run(request, params.read()?).await?)),
            "session.cost" => return Ok(json!(self.cost(params.read()?).await?)),
            "command.list" => return self.commands(params.read()?).await,
            "command.run" => return Ok(json!(self.command(request, params.read()?).await?)),
            "branch.open" => return self.open_branch(params.read()?).await,
            "branch.run" => return Ok(json!(self.run_branch(request, params.read()?).await?)),
            "branch.exec" => return self.exec_in_branch(request, params.read()?).await,
            "branch.diff" => return self.diff_branch(params.read()?).await,
            "branch.adopt" => return self.adopt_branch(request, params.read()?).await,
            "branch.discard" => self.discard_branch(params.read()?).await?,
            "session.close" => self.close(params.read()?).await?,
            "session.subscribe" => request.unless_withdrawn(self.subscribe(request, params.read()?)).await?,
            "session.when_idle" => request.unless_withdrawn(self.when_idle(params.read()?)).await?,
            "session.cancel" => self.cancel(params.read()?).await?,
            "session.clear" => self.clear(params.read()?).await?,
            "session.steer" => return self.post(request, params.read()?, Delivery::Steer).await,
            "session.inject" => return self.post(request, params.read()?, Delivery::Inject).await,
            "input.complete" => {
                return Ok(json!(request.unless_withdrawn(self.complete(params.read()?)).await?));
            }
            "status.subscribe" => {
                request.unless_withdrawn(self.follow_status(request, params.read()?)).await?
            }
            _ => bail!(Fault::new(Fault::UNKNOWN_METHOD, format!("there is no method {method:?}"))),
        }
        Ok(json!({}))
    }

    /// Closes the sessions, so that every open request gets its response.
    async fn finish(self: &Rc<Self>) {
        self.is_finishing.send_replace(true);
        for session in self.sessions.borrow().keys().cloned() {
            let server = Rc::clone(self);
            self.host.spawn(async move { drop(server.close(sessions::SessionParams { session }).await) });
        }
        let _ = self.request_permits.acquire_many(MAX_OPEN_REQUESTS).await;
        self.peer.flush().await;
    }
}
