//! The handle of one session.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use dsh_sdk::{Fault, Method, Service};
use dsh_services::agents::{
    Cancel, ChooseLoop, Clear, Close, Inject, ListLoops, Opened, Resume, Run, Steer, WhenIdle,
};
use dsh_services::content::Block;
use dsh_services::cost::Costs;
use dsh_services::events::UserMessage;
use dsh_services::llm::{self, Overrides, Route};
use dsh_services::log::Spent;
use dsh_services::sessions::NOT_OPEN;
use dsh_services::turn::TurnResult;
use dsh_services::{CallContext, approval, branches, modes, plan};

use crate::bus::Bus;
use crate::{Branch, Call, Events};

/// One session. Clones are the same session, so one thread can steer or cancel what another runs.
///
/// Dropping it leaves the session open until dsh shuts down; [`close`](Self::close) frees it sooner.
#[derive(Clone)]
pub struct Agent(Arc<Session>);

pub(crate) struct Session {
    pub bus: Arc<Bus>,
    pub id: String,
    cwd: PathBuf,
    closed: AtomicBool,
}

impl Agent {
    pub(crate) fn new(bus: Arc<Bus>, Opened { session, cwd, .. }: Opened) -> Self {
        Self(Arc::new(Session { bus, id: session, cwd, closed: AtomicBool::new(false) }))
    }

    /// The session's id, which [`Dsh::resume`](crate::Dsh::resume) and `dsh --resume` take.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// The session's folder.
    pub fn cwd(&self) -> &Path {
        &self.0.cwd
    }

    /// Runs a turn, after those that are queued. One that fails or is cancelled is a result with that
    /// [outcome](TurnResult::outcome), not an error. Dropping the call cancels the turn.
    pub fn run(&self, message: impl Into<Message>) -> Call<TurnResult> {
        self.call(Run { session: self.0.id.clone(), message: message.into().0, prepared: false })
    }

    /// Gives the model a message at its next step, and starts a turn if none takes it.
    pub fn steer(&self, message: impl Into<Message>) -> Call<()> {
        self.call(Steer { session: self.0.id.clone(), message: message.into().0, prepared: false })
    }

    /// Gives the model a message at its next step, whenever that is. It starts and prolongs no turn.
    pub fn inject(&self, message: impl Into<Message>) -> Call<()> {
        self.call(Inject { session: self.0.id.clone(), message: message.into().0, prepared: false })
    }

    /// Cancels the running turn and the queued ones, and ends once the log shows it.
    pub fn cancel(&self) -> Call<()> {
        self.call(Cancel { session: self.0.id.clone() })
    }

    /// Ends when no turn is running or queued.
    pub fn when_idle(&self) -> Call<()> {
        self.call(WhenIdle { session: self.0.id.clone() })
    }

    /// What the session has spent, with its subagents.
    pub fn cost(&self) -> Call<Costs> {
        self.call(Spent { session: self.0.id.clone() })
    }

    /// Cancels, then makes the model forget the conversation. The log keeps it.
    pub fn clear(&self) -> Call<()> {
        self.call(Clear { session: self.0.id.clone() })
    }

    /// Cancels, then closes the session, which ends its [`Events`]. It stays in the store.
    pub fn close(&self) -> Call<()> {
        self.spawn(async |session: Arc<Session>| {
            session.closed.store(true, Ordering::SeqCst);
            match session.call(&Close { session: session.id.clone() }).await {
                Err(fault) if fault.code == NOT_OPEN => Ok(()),
                closed => closed,
            }
        })
    }

    /// Opens a branch: a copy of the conversation and of the files. Its loop is the session's, unless one is named.
    pub fn branch(&self, description: &str, loop_name: Option<&str>) -> Call<Branch> {
        let open =
            branches::Open { description: description.to_owned(), loop_name: loop_name.map(str::to_owned) };
        self.spawn(|session: Arc<Session>| async move {
            let opened = session.call(&open).await?;
            Ok(Branch::new(Self(session), opened))
        })
    }

    /// Subscribes to what happens from now on.
    pub fn events(&self) -> Call<Events> {
        self.spawn(async |session: Arc<Session>| {
            let from = session.open().await?.events;
            Ok(Events::new(session, from))
        })
    }

    /// Subscribes from the event with this `seq` on. From 0, the whole history comes first.
    pub fn events_from(&self, seq: u64) -> Events {
        Events::new(Arc::clone(&self.0), seq)
    }

    /// The session's settings as they stand.
    pub fn settings(&self) -> Call<Settings> {
        self.spawn(async |session: Arc<Session>| {
            session.open().await?;
            let presets = session.optional(&approval::Presets {}).await?.unwrap_or_default();
            Ok(Settings {
                mode: session.optional(&modes::Current {}).await?.map(|mode| mode.name),
                loop_name: session.call(&ListLoops {}).await?.current,
                plan: session.optional(&plan::Current {}).await?.is_some_and(|planning| planning.on),
                route: session.optional(&llm::Resolve::default()).await?,
                permissions: presets.into_iter().find(|preset| preset.current).map(|preset| preset.name),
            })
        })
    }

    /// Puts the session in a mode, such as `minimal`.
    pub fn set_mode(&self, name: &str) -> Call<()> {
        self.call(modes::Choose { name: name.to_owned() })
    }

    /// Chooses the loop of its next turns, such as `loop-reflect`.
    pub fn set_loop(&self, name: &str) -> Call<()> {
        self.call(ChooseLoop { name: name.to_owned() })
    }

    /// Enters or leaves plan mode.
    pub fn set_plan(&self, on: bool) -> Call<()> {
        self.call(plan::Choose { on })
    }

    /// Chooses a route or an adapter, a model, or both. With neither, the profile's choice is back.
    pub fn set_model(&self, route: Option<&str>, model: Option<&str>) -> Call<Route> {
        let [route, model] = [route, model].map(|name| name.map(str::to_owned));
        self.call(llm::Choose { overrides: Overrides { route, model, ..Overrides::default() } })
    }

    /// Puts a preset of permissions in force, such as `read-only`.
    pub fn set_permissions(&self, preset: &str) -> Call<()> {
        self.call(approval::Choose { name: preset.to_owned() })
    }

    /// Makes any request of a [service](crate::services), on behalf of this session.
    pub fn call<M: Method<Of: Service, Reply: Send> + Send + Sync>(&self, request: M) -> Call<M::Reply> {
        let session = Arc::clone(&self.0);
        self.0.bus.spawn(async move { session.call(&request).await })
    }

    fn spawn<T: Send + 'static, F>(&self, work: impl FnOnce(Arc<Session>) -> F) -> Call<T>
    where
        F: Future<Output = Result<T, Fault>> + Send + 'static,
    {
        self.0.bus.spawn(work(Arc::clone(&self.0)))
    }
}

impl fmt::Debug for Agent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Agent").field(&self.id()).finish()
    }
}

impl Session {
    pub fn is_closed(&self) -> bool {
        self.closed.load(Ordering::SeqCst)
    }

    /// A reload of `agents` closes every session, so a handle opens its own again when it must.
    pub async fn open(&self) -> Result<Opened, Fault> {
        if self.is_closed() {
            return Err(Fault::new(NOT_OPEN, format!("session {} has been closed", self.id)));
        }
        self.bus.call(&CallContext::default(), &Resume { session: self.id.clone() }).await
    }

    async fn call<M: Method<Of: Service>>(&self, request: &M) -> Result<M::Reply, Fault> {
        let context = CallContext {
            session: Some(self.id.clone()),
            cwd: Some(self.cwd.clone()),
            ..CallContext::default()
        };
        match self.bus.call(&context, request).await {
            Err(fault) if fault.code == NOT_OPEN => {}
            reply => return reply,
        }
        self.open().await?;
        self.bus.call(&context, request).await
    }

    /// Gives none if the profile has no such service, or no model to name.
    async fn optional<M: Method<Of: Service>>(&self, request: &M) -> Result<Option<M::Reply>, Fault> {
        match self.call(request).await {
            Err(fault) if [Fault::UNAVAILABLE, llm::UNCONFIGURED].contains(&fault.code.as_str()) => Ok(None),
            reply => reply.map(Some),
        }
    }
}

/// A session's settings. What the profile has no plugin for is absent.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// Its mode.
    pub mode: Option<String>,
    /// The name of its loop.
    pub loop_name: String,
    /// Whether it is in plan mode.
    pub plan: bool,
    /// Its route, with the model.
    pub route: Option<Route>,
    /// The preset that its permissions amount to, if any does.
    pub permissions: Option<String>,
}

/// What the model is told: text, or [blocks](Block) of text and images.
#[derive(Clone, Debug)]
pub struct Message(pub(crate) UserMessage);

impl From<Vec<Block>> for Message {
    fn from(content: Vec<Block>) -> Self {
        Self(UserMessage { content, source: None })
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        vec![Block::text(text)].into()
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}
