//! One server: its state, and its life from each start to each end.

mod calls;
mod entries;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use dsh_sdk::{Host, context};
use dsh_text::WarnOnce;
use tokio::sync::watch;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, timeout};

use self::entries::Entries;
use crate::catalog::{self, List};
use crate::connection::{Attempt, Connection};
use crate::prompts::Prompt;
use crate::spec::{Source, Spec};
use crate::{failure, tools};

/// Limit: Starts of a server that keeps ending, within the period below. Past it, its calls fail; `/mcp restart`
/// still starts it.
const MAX_STARTS: usize = 4;
/// Limit: The period in which those starts are counted.
const PERIOD: Duration = Duration::from_secs(300);
/// The least time between two listings, however often a server announces changes.
const MIN_LIST_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub enum State {
    Starting,
    Ready(Rc<Connection>),
    /// With the reason.
    Down(String),
}

/// Who has asked for a server, and so who sees its entries.
#[derive(Clone)]
pub struct Origin {
    pub source: Source,
    pub session: Option<String>,
    /// Keeps the order of tools, and so a request's start, free of which server was up first.
    pub priority: i32,
}

pub struct Server {
    host: Host,
    pub name: String,
    pub origin: Origin,
    /// Or what is wrong with its settings.
    pub spec: Result<Spec, String>,
    state: watch::Sender<State>,
    task: RefCell<Option<AbortHandle>>,
    starts: RefCell<Vec<Instant>>,
    /// How many of the connection's announced changes the entries reflect.
    listed: watch::Sender<u64>,
    /// When its tools must be listed again, if it would not announce a change.
    expiry: Cell<Option<Instant>>,
    entries: RefCell<Entries>,
    has_resources: Cell<bool>,
    /// A call or a restart that is under way must not bring it back.
    retired: Cell<bool>,
    warnings: WarnOnce,
}

impl Server {
    pub fn start(host: &Host, name: &str, origin: Origin, spec: Result<Spec, String>) -> Rc<Self> {
        let server = Rc::new(Self {
            host: host.clone(),
            name: name.to_owned(),
            origin,
            spec,
            state: watch::Sender::new(State::Starting),
            task: RefCell::default(),
            starts: RefCell::default(),
            listed: watch::Sender::default(),
            expiry: Cell::default(),
            entries: RefCell::default(),
            has_resources: Cell::default(),
            retired: Cell::default(),
            warnings: WarnOnce::default(),
        });
        server.launch();
        server
    }

    pub fn state(&self) -> State {
        self.state.borrow().clone()
    }

    pub fn has_resources(&self) -> bool {
        self.has_resources.get()
    }

    /// Whether signing in is the cure for a failure with this reason.
    pub fn needs_sign_in(&self, reason: &str) -> bool {
        reason.ends_with(failure::UNAUTHORIZED)
            && self.spec.as_ref().is_ok_and(|spec| spec.sign_in().is_some())
    }

    /// The reason for a failure, with what the user can do about it.
    pub fn with_advice(&self, reason: &str) -> String {
        if !self.needs_sign_in(reason) {
            return reason.to_owned();
        }
        let name = self.name.escape_debug();
        format!("it needs the user to sign in, with `/mcp login {name}` or `dsh mcp login {name}`")
    }

    /// Waits while it is starting, which its time-out bounds.
    pub async fn settled(&self) -> State {
        let _ = self.state.subscribe().wait_for(|state| !matches!(state, State::Starting)).await;
        self.state()
    }

    /// Begins to list its tools again, if the last list has expired.
    pub fn refresh(&self) {
        if let State::Ready(connection) = self.state()
            && self.expiry.get().is_some_and(|expiry| expiry <= Instant::now())
        {
            connection.invalidate_lists();
        }
    }

    /// The user has asked for it, so `MAX_STARTS` does not apply.
    pub async fn restart(self: &Rc<Self>) {
        self.halt(State::Down("it is being restarted".to_owned())).await;
        self.starts.take();
        self.launch();
        self.settled().await;
    }

    /// Takes its entries away at once, and then ends it.
    pub fn retire(self: Rc<Self>) -> impl Future<Output = ()> {
        self.entries.take().clear();
        self.has_resources.set(false);
        self.retired.set(true);
        self.halt(State::Down("it has been removed".to_owned()))
    }

    fn halt(&self, next: State) -> impl Future<Output = ()> + use<> {
        if let Some(task) = self.task.take() {
            task.abort();
        }
        let old = self.state.send_replace(next);
        async move {
            if let State::Ready(connection) = old {
                connection.close().await;
            }
        }
    }

    /// Its connection. One that has ended is made again.
    async fn connection(self: &Rc<Self>) -> Result<Rc<Connection>> {
        if let State::Down(reason) = self.state() {
            self.starts.borrow_mut().retain(|start| start.elapsed() < PERIOD);
            if self.starts.borrow().len() >= MAX_STARTS {
                bail!(
                    "it keeps failing, so it is left alone for now; the user can run /mcp restart. Last, {reason}"
                );
            }
            self.launch();
        }
        loop {
            match self.settled().await {
                State::Ready(connection) => return Ok(connection),
                State::Down(reason) => bail!(reason),
                State::Starting => {}
            }
        }
    }

    fn launch(self: &Rc<Self>) {
        if self.retired.get() {
            return;
        }
        self.starts.borrow_mut().push(Instant::now());
        self.state.send_replace(State::Starting);
        let server = Rc::clone(self);
        let task = self.host.spawn(context::detached(async move {
            let reason = match &server.spec {
                Ok(spec) => spec.sanitize(&server.run(spec).await),
                Err(flaw) => flaw.clone(),
            };
            let what = if matches!(server.state(), State::Starting) { "did not start" } else { "is down" };
            tracing::warn!("the MCP server {:?} {what}: {}", server.name, server.with_advice(&reason));
            server.state.send_replace(State::Down(reason));
        }));
        if let Some(previous) = self.task.replace(Some(task)) {
            previous.abort();
        }
    }

    /// Gives the reason for its end.
    async fn run(self: &Rc<Self>, spec: &Spec) -> String {
        let attempt = Attempt::default();
        let starting = async {
            let connection = Connection::open(&self.host, spec, &attempt).await?;
            self.list(spec, &connection).await?;
            anyhow::Ok(Rc::new(connection))
        };
        let started = timeout(spec.start_timeout, starting).await;
        let connection = match (started, attempt.take()) {
            (Ok(Ok(connection)), _) => connection,
            (Ok(Err(error)), _) => return format!("{error:#}"),
            (Err(_), process) => {
                let timeout_message = format!(
                    "it was not ready within {} ms (`start_timeout_ms`)",
                    spec.start_timeout.as_millis()
                );
                return process
                    .map_or(timeout_message.clone(), |process| process.with_tail(&timeout_message));
            }
        };
        self.state.send_replace(State::Ready(Rc::clone(&connection)));
        tokio::select! {
            reason = connection.ended() => reason,
            never = connection.subscribe() => never,
            never = self.follow(spec, &connection) => never,
        }
    }

    /// Lists again after each change. If that fails, the last list stays.
    async fn follow(self: &Rc<Self>, spec: &Spec, connection: &Connection) -> ! {
        let mut changes = connection.changes();
        loop {
            let listed = *self.listed.borrow();
            let _ = changes.wait_for(|announced| *announced > listed).await;
            let listing = timeout(spec.start_timeout, self.list(spec, connection)).await;
            if let Err(error) = listing.context("it gave no new list in time").flatten() {
                self.listed.send_replace(*changes.borrow());
                self.warn_once(spec, format!("{error:#}"));
            }
            sleep(MIN_LIST_INTERVAL).await;
        }
    }

    async fn list(self: &Rc<Self>, spec: &Spec, connection: &Connection) -> Result<()> {
        let announced = *connection.changes().borrow();
        let (listing, prompts, has_resources) = tokio::join!(
            List::Tools.all(connection),
            List::Prompts.all(connection),
            catalog::has_resources(connection)
        );
        let listing = match listing {
            Ok(listing) => listing,
            Err(_) if connection.peer.is_transport_closed() => {
                connection.mark_broken();
                bail!(connection.ended().await)
            }
            Err(error) => return Err(error.context("cannot list its tools")),
        };
        let (offers, warnings) = tools::offers(&self.name, spec, &listing);
        warnings.into_iter().for_each(|warning| self.warn_once(spec, warning));
        self.publish(offers, connection.info.instructions.as_deref());
        match prompts {
            Ok(prompts) => {
                if let Some(why) = prompts.cut {
                    self.warn_once(spec, format!("its list of prompts is cut short: {why}"));
                }
                self.publish_prompts(
                    prompts.items.iter().filter_map(|item| Prompt::new(&self.name, item)).collect(),
                );
            }
            Err(error) => self.warn_once(spec, format!("cannot list its prompts: {error:#}")),
        }
        self.has_resources.set(has_resources);
        self.expiry.set(if connection.lists_expire() {
            Instant::now().checked_add(listing.lifetime)
        } else {
            None
        });
        self.listed.send_replace(announced);
        Ok(())
    }

    fn warn_once(&self, spec: &Spec, warning: String) {
        self.warnings.warn(format!("the MCP server {:?}: {}", self.name, spec.sanitize(&warning)));
    }
}
