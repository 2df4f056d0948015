//! The branches of the client's sessions.

use anyhow::{bail, ensure};
use dsh_front_end::attachments::message_content;
use dsh_front_end::context_of;
use dsh_front_end::conversation::resume;
use dsh_sdk::{Fault, Method, Result};
use dsh_services::CallContext;
use dsh_services::agents::{OpenSessions, WhenIdle};
use dsh_services::branches::{Adopt, Branches, Diff, Discard, Exec, NOT_FOUND, Open, Run};
use dsh_services::events::{CopiedMessage, EventData, Outcome, SessionStart, TurnEnd, UserMessage};
use dsh_services::log::{Latest, Subscribe};
use dsh_services::turn::TurnResult;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::rpc::CANCELLED;
use crate::{Request, Server};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OpenParams {
    session: String,
    #[serde(default)]
    description: String,
    #[serde(rename = "loop")]
    loop_name: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RunParams {
    session: String,
    branch: String,
    #[serde(default)]
    text: String,
    #[serde(default)]
    images: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExecParams {
    session: String,
    branch: String,
    command: String,
    timeout_seconds: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DiffParams {
    session: String,
    branch: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EndParams {
    session: String,
    branch: String,
    #[serde(default)]
    reason: String,
}

impl Server {
    pub(crate) async fn open_branch(&self, params: OpenParams) -> Result<Value> {
        let OpenParams { session, description, loop_name } = params;
        let _locked = self.lock_open_session(&session).await?;
        let branch = self.call_branches(&session, Open { description, loop_name }).await?;
        Ok(json!({ "branch": branch.session, "cwd": branch.cwd }))
    }

    pub(crate) async fn run_branch(&self, request: &Request, params: RunParams) -> Result<TurnResult> {
        let RunParams { session, branch, text, images } = params;
        let is_empty = text.trim().is_empty() && images.is_empty();
        let message = if is_empty {
            None
        } else {
            Some(UserMessage { content: message_content(&text, &images)?, source: None })
        };
        let (parent, request_guard) = self.lock_open_session(&session).await?;
        let mut cancels = parent.cancels.subscribe();
        let context = self.context_of(&session).await?;
        self.ensure_nested(&session, &branch).await?;
        let (state, _) = self.lock_session(&branch).await;
        drop(request_guard);

        let mut stopped = std::pin::pin!(async {
            tokio::select! { _ = cancels.changed() => {}, () = request.withdrawn.notified() => {} }
        });
        let cancelled = || TurnResult::ended(Outcome::Cancelled, "the turn was cancelled");
        let _turn_guard = tokio::select! {
            biased;
            () = &mut stopped => return Ok(cancelled()),
            turn_guard = state.turn_lock.lock() => turn_guard,
        };
        let next_seq = watch::Sender::new(self.end_of_conversation(&branch).await?);
        let updates = self.host.stream(Subscribe { session: branch.clone(), from: *next_seq.borrow() });
        let turn = async {
            let running =
                context.scope(async { self.host.call(Run { branch: branch.clone(), message }).await });
            tokio::select! {
                result = running => return result,
                () = stopped => {}
            }
            // The branch may have ended, and then it is idle too.
            let _ = self.host.call(WhenIdle { session: branch.clone() }).await;
            Ok(cancelled())
        };
        let end = self.end_of_conversation(&branch);
        self.with_updates(request, &branch, updates, &next_seq, turn, end).await
    }

    pub(crate) async fn exec_in_branch(&self, request: &Request, params: ExecParams) -> Result<Value> {
        let ExecParams { session, branch, command, timeout_seconds } = params;
        let mut cancels = self.lock_open_session(&session).await?.0.cancels.subscribe();
        let running =
            request.unless_withdrawn(self.call_branches(&session, Exec { branch, command, timeout_seconds }));
        tokio::select! {
            executed = running => Ok(json!(executed?)),
            _ = cancels.changed() => bail!(Fault::new(CANCELLED, "the command was cancelled")),
        }
    }

    pub(crate) async fn diff_branch(&self, DiffParams { session, branch }: DiffParams) -> Result<Value> {
        self.lock_open_session(&session).await?;
        Ok(json!(self.call_branches(&session, Diff { branch }).await?))
    }

    /// An adoption is a turn of the session, and so waits for the earlier ones. Only that wait can be withdrawn.
    pub(crate) async fn adopt_branch(&self, request: &Request, params: EndParams) -> Result<Value> {
        let EndParams { session, branch, reason } = params;
        let (state, request_guard) = self.lock_open_session(&session).await?;
        drop(request_guard);
        let _turn_guard = request.unless_withdrawn(async { Ok(state.turn_lock.lock().await) }).await?;
        self.lock_open_session(&session).await?;
        Ok(json!(self.call_branches(&session, Adopt { branch, reason, ..Adopt::default() }).await?))
    }

    pub(crate) async fn discard_branch(&self, params: EndParams) -> Result<()> {
        let EndParams { session, branch, reason } = params;
        let _locked = self.lock_open_session(&session).await?;
        self.call_branches(&session, Discard { branch, reason }).await
    }

    async fn context_of(&self, session: &str) -> Result<CallContext, Fault> {
        Ok(context_of(&resume(&self.host, session).await?))
    }

    async fn call_branches<M: Method<Of = Branches>>(&self, session: &str, request: M) -> Result<M::Reply> {
        let context = self.context_of(session).await?;
        Ok(context.scope(async { self.host.call(request).await }).await?)
    }

    async fn ensure_nested(&self, session: &str, branch: &str) -> Result<()> {
        let open = self.host.list::<OpenSessions>(None).await?;
        let parent = open.iter().find(|open| open.name == branch).and_then(|open| open.meta.parent.as_ref());
        ensure!(
            parent.is_some_and(|parent| parent.session == session),
            Fault::new(NOT_FOUND, format!("this session has no open branch {branch:?}"))
        );
        Ok(())
    }

    /// The `seq` that follows a branch's last turn, or else the history that it has inherited.
    async fn end_of_conversation(&self, branch: &str) -> Result<u64, Fault> {
        let mut end = 0;
        for kind in [SessionStart::TYPE, CopiedMessage::TYPE, TurnEnd::TYPE] {
            let latest = Latest { session: branch.to_owned(), kind: kind.to_owned() };
            if let Some(event) = self.host.call(latest).await? {
                end = end.max(event.seq + 1);
            }
        }
        Ok(end)
    }
}
