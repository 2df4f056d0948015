//! The provider `dsh`: a subagent is a session, nested in the one that asks.

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;

use anyhow::Result;
use dsh_nesting::Inheritance;
use dsh_sdk::Host;
use dsh_services::agents::{Create, Opened, Run};
use dsh_services::content::Block;
use dsh_services::events::{Outcome, Parent, UserMessage};
use dsh_services::llm::{self, Overrides};
use dsh_services::modes::Mode;
use dsh_services::prompt::{Section, Sections};
use dsh_services::subagents::{Provider, Providers, Report, SubagentStart, Task};
use dsh_services::turn::TurnResult;
use dsh_services::{CallContext, log};
use tokio::sync::oneshot;

use crate::role;

/// What every subagent is told of its part.
pub const BRIEF: &str = "You are a subagent: another agent has given you a task, and you cannot see its \
    conversation. It reads only your last message, so put the whole result there, with the paths and facts \
    that it needs.";

/// The same for one that has its parent's conversation.
const BRIEF_WITH_HISTORY: &str = "You are a subagent. The conversation so far is that of the agent which has given you \
    the task in the last user message. Do that task alone. That agent reads only your last message, so put the whole \
    result there.";

struct Nested {
    host: Host,
    configured: Overrides,
    without_tools: Vec<String>,
    /// The sessions that it has opened and not yet closed.
    open: RefCell<HashSet<String>>,
}

pub fn add(host: &Host, configured: Overrides, without_tools: Vec<String>) {
    let nested = Rc::new(Nested { host: host.clone(), configured, without_tools, open: RefCell::default() });
    let this = Rc::clone(&nested);
    host.entry::<Providers>("dsh", Provider { description: "an agent like you".to_owned() })
        .on(async move |_: &(), task: Task| Rc::clone(&this).run(task).await)
        .add();
    host.on_stop(async move {
        for session in nested.open.take() {
            nested.close(session).await;
        }
    });
}

impl Nested {
    /// The work is a task of its own, so that the session is closed even if the caller has gone.
    async fn run(self: Rc<Self>, task: Task) -> Result<Report> {
        let choice = self.choose_route(&task).await?;
        let CallContext { cwd, parent: event, .. } = CallContext::try_current()?;
        let parent = Some(Parent { session: CallContext::session()?, event });
        let create = Create { cwd, parent, history: task.history, branch: None };
        let (mut reply, report) = oneshot::channel();
        self.host.clone().spawn(async move {
            let child = match self.host.call(create).await {
                Ok(child) => child,
                Err(fault) => return drop(reply.send(Err(fault))),
            };
            self.open.borrow_mut().insert(child.session.clone());
            let brief = if task.history { BRIEF_WITH_HISTORY } else { BRIEF };
            let section = Section { text: Some(brief.to_owned()), ..Section::default() };
            let section = self.host.entry::<Sections>("subagent", section).scope(&child.session).add();
            let result = tokio::select! {
                result = self.work(&child, task, choice) => result,
                () = reply.closed() => Ok(TurnResult::default()),
            };
            self.close(child.session.clone()).await;
            section.remove();
            let result =
                result.unwrap_or_else(|error| TurnResult::ended(Outcome::Failed, format!("{error:#}")));
            let _ = reply.send(Ok(Report { result, session: Some(child.session) }));
        });
        Ok(report.await??)
    }

    /// The task's choice, else its role's, else the config's, else the parent's. None if there is no `llm` to ask.
    async fn choose_route(&self, task: &Task) -> Result<Option<Overrides>> {
        let mut overrides = task.overrides.clone();
        if overrides.route.is_none() {
            overrides.route = self.configured.route.clone();
            overrides.model = overrides.model.or_else(|| self.configured.model.clone());
        }
        if task.overrides.model.is_none()
            && let Some(wanted) = task.role.as_ref().and_then(|role| role.model.as_ref())
            && let Ok(route) = self.host.call(llm::Resolve { overrides: overrides.clone() }).await
        {
            overrides.model = role::model(&self.host, &route, wanted).await.or(overrides.model);
        }
        dsh_nesting::route(&self.host, overrides).await
    }

    async fn work(&self, child: &Opened, task: Task, choice: Option<Overrides>) -> Result<TurnResult> {
        let host = &self.host;
        let session = child.session.clone();
        let start = SubagentStart { session: session.clone(), description: task.description, branch: false };
        log::append(host, &start).await?;
        let mode = Mode::current(host).await?;
        let name = mode.name.clone();
        let has_role = task.role.is_some();
        let adapt = role::adaptation(host, mode, task.role.unwrap_or_default(), &self.without_tools).await?;
        let inheritance = Inheritance { route: choice, mode: name, adapt, must_adapt: has_role };
        dsh_nesting::within(child, async {
            inheritance.apply(host).await?;
            // It has no source: to this session it is the user's own message, which compaction keeps.
            let message = UserMessage { content: vec![Block::text(task.prompt)], source: None };
            Ok(host.call(Run { session, message, prepared: false }).await?)
        })
        .await
    }

    async fn close(&self, session: String) {
        dsh_nesting::close(&self.host, &session).await;
        self.open.borrow_mut().remove(&session);
    }
}
