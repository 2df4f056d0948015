//! Opening, changing and closing the client's sessions.

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use dsh_front_end::context_of;
use dsh_front_end::conversation::resume;
use dsh_front_end::model_flags;
use dsh_front_end::settings::Settings;
use dsh_sdk::{Fault, Result};
use dsh_services::agents::{Close, Create, Opened};
use dsh_services::sessions::{Delete, NOT_OPEN, not_open};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{Mutex, OwnedMutexGuard, watch};

use crate::Server;
use crate::offers::{self, AnswerKind, Offers, ToolDefinition};

/// A session that the client has open, or has a request about.
#[derive(Default)]
pub struct ClientSession {
    is_open: Cell<bool>,
    /// Keeps the requests in order. Each holds it until it has had its effect, or has joined a queue.
    request_lock: Arc<Mutex<()>>,
    /// Held by a run or a command. Runs wait here and not in `agents`, so that each has its own events.
    pub turn_lock: Mutex<()>,
    /// Each send cancels the runs and the command that exist then.
    pub cancels: watch::Sender<()>,
    pub offers: RefCell<Offers>,
}

pub type RequestGuard = OwnedMutexGuard<()>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SessionParams {
    pub session: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CreateParams {
    cwd: Option<PathBuf>,
    settings: Option<Settings>,
    tools: Option<Vec<ToolDefinition>>,
    answers: Option<Vec<AnswerKind>>,
}

/// What is absent stays as it is.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConfigureParams {
    session: String,
    settings: Option<Settings>,
    tools: Option<Vec<ToolDefinition>>,
    answers: Option<Vec<AnswerKind>>,
}

impl Server {
    /// Waits for the earlier requests about a session.
    pub(crate) async fn lock_session(&self, session: &str) -> (Rc<ClientSession>, RequestGuard) {
        let state = Rc::clone(self.sessions.borrow_mut().entry(session.to_owned()).or_default());
        let request_guard = Arc::clone(&state.request_lock).lock_owned().await;
        (state, request_guard)
    }

    /// The same, for a session that the client must have open.
    pub(crate) async fn lock_open_session(
        &self,
        session: &str,
    ) -> Result<(Rc<ClientSession>, RequestGuard), Fault> {
        let (state, request_guard) = self.lock_session(session).await;
        if state.is_open.get() { Ok((state, request_guard)) } else { Err(not_open(session)) }
    }

    /// Drops the records of the sessions that are neither open nor in a request.
    pub(crate) fn prune_sessions(&self) {
        self.sessions.borrow_mut().retain(|_, state| state.is_open.get() || Rc::strong_count(state) > 1);
    }

    pub(crate) async fn create(
        &self,
        CreateParams { cwd, settings, tools, answers }: CreateParams,
    ) -> Result<Value> {
        let session = self.host.call(Create { cwd, ..Create::default() }).await?.session;
        let described =
            self.resume(ConfigureParams { session: session.clone(), settings, tools, answers }).await;
        if described.is_err() {
            let _ = self.host.call(Delete { session }).await;
        }
        described
    }

    pub(crate) async fn resume(&self, change: ConfigureParams) -> Result<Value> {
        let (state, _request_guard) = self.lock_session(&change.session).await;
        let opened = resume(&self.host, &change.session).await?;
        let was_open = state.is_open.replace(true);
        let names_model = change.settings.as_ref().is_some_and(|it| it.route.is_some() || it.model.is_some());
        let described = async {
            // A session that has only its first event is new, and gets the flags' model anyway.
            if !was_open && !names_model && opened.events > 1 {
                model_flags::apply(&self.host, &opened.session).await?;
            }
            self.apply(&state, &opened, change).await
        }
        .await;
        if described.is_err() && !was_open {
            // Or it would be left open with other permissions than were asked for.
            let _ = self.close_session(&state, opened.session).await;
        }
        described
    }

    pub(crate) async fn configure(&self, change: ConfigureParams) -> Result<Value> {
        let (state, _request_guard) = self.lock_open_session(&change.session).await?;
        self.apply(&state, &resume(&self.host, &change.session).await?, change).await
    }

    async fn apply(&self, state: &ClientSession, opened: &Opened, change: ConfigureParams) -> Result<Value> {
        let ConfigureParams { session, settings, tools, answers } = change;
        offers::check(tools.as_deref().unwrap_or_default())?;
        context_of(opened).scope(settings.unwrap_or_default().apply(&self.host)).await?;
        if let Some(tools) = tools {
            state.offers.borrow_mut().set_tools(self, &session, tools);
        }
        if let Some(kinds) = answers {
            state.offers.borrow_mut().set_answers(self, &session, kinds);
        }
        let settings = context_of(opened).scope(Settings::current(&self.host)).await;
        let Opened { cwd, events, .. } = resume(&self.host, &session).await?;
        Ok(json!({ "session": session, "cwd": cwd, "events": events, "settings": settings }))
    }

    pub(crate) async fn close(&self, SessionParams { session }: SessionParams) -> Result<()> {
        let (state, _request_guard) = self.lock_open_session(&session).await?;
        self.close_session(&state, session).await
    }

    async fn close_session(&self, state: &ClientSession, session: String) -> Result<()> {
        state.is_open.set(false);
        state.cancels.send_replace(());
        let closed = self.host.call(Close { session }).await;
        drop(state.offers.take());
        match closed {
            Err(fault) if fault.code != NOT_OPEN => Err(fault.into()),
            _ => Ok(()),
        }
    }
}
