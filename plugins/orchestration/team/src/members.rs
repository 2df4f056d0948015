//! A teammate's life: it joins, works when it gets a message, reports when it goes idle, and leaves.

use anyhow::{Context, Result, ensure};
use dsh_sdk::Client;
use dsh_services::CallContext;
use dsh_services::agents::{Cancel, Close, Create, Resume, SessionHold, WhenIdle};
use dsh_services::content::{calls_of, text_of};
use dsh_services::events::{EventData, ModelReply, Outcome, Parent, SessionStart, TurnEnd};
use dsh_services::llm::{self, Overrides, Resolve, Route};
use dsh_services::log::{self, Latest};
use dsh_services::modes::{self, Mode};
use dsh_services::subagents::SubagentStart;
use futures_util::future::join_all;

use crate::mail::ALL;
use crate::record::{Change, LEAD, has_failed};
use crate::team::{TeamState, read};

/// Limit: A teammate's name, of ASCII letters, digits, `-` and `_`. A longer one is refused.
const MAX_NAME_BYTES: usize = 32;

/// The session that `session` is nested in.
pub async fn parent_of(client: &Client, session: &str) -> Result<Option<String>> {
    let first = client.call(Latest { session: session.to_owned(), kind: SessionStart::TYPE.into() }).await?;
    let first: SessionStart = first.and_then(|first| first.read()).context("the session has no start")?;
    Ok(first.parent.map(|parent| parent.session))
}

fn within(session: &str) -> CallContext {
    CallContext { session: Some(session.to_owned()), ..CallContext::default() }
}

impl TeamState {
    /// `call` is the context of the lead's tool call.
    pub async fn spawn(&mut self, name: String, prompt: String, call: CallContext) -> Result<String> {
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        ensure!(
            is_plain && (1..=MAX_NAME_BYTES).contains(&name.len()),
            "a name has 1 to {MAX_NAME_BYTES} ASCII letters, digits, `-` or `_`"
        );
        ensure!(!self.record.has(&name) && name != ALL, "the name {name:?} is taken");
        let most = self.config.max_teammates;
        ensure!(self.record.members.len() < most, "the team is full at {most} (max_teammates); dismiss one");
        self.admit(&prompt)?;
        let parent = Some(Parent { session: self.lead.clone(), event: call.parent });
        let session =
            self.host.call(Create { cwd: call.cwd.clone(), parent, ..Create::default() }).await?.session;
        self.activity.open.borrow_mut().insert(session.clone(), name.clone());
        let start = SubagentStart { session: session.clone(), description: name.clone(), branch: false };
        call.scope(log::append(&self.host, &start)).await?;
        self.log(Change::Join { name: name.clone(), session, lead: self.lead.clone() }).await?;
        self.send(LEAD, &name, prompt).await?;
        Ok(format!("{name} is working. Its answer will come as a message."))
    }

    pub async fn dismiss(&mut self, name: String) -> Result<String> {
        let session = self.record.member(&name)?.session.clone();
        // Before the cancel, which moves waiting messages into its log though no model will read them.
        let returned = self.return_unread(&name).await;
        if self.working.contains(&name) {
            self.host.call(Cancel { session: session.clone() }).await?;
            self.report(&name).await?;
        }
        let forfeits = self.record.board.forfeits(&name).unwrap_or_default();
        self.log(Change::Leave { name: name.clone() }).await?;
        self.mailboxes.remove(&name);
        if self.activity.open.borrow_mut().remove(&session).is_some() {
            self.host.call(Close { session }).await?;
        }
        self.tell_lead().await?;
        Ok(format!("{name} is dismissed. {forfeits}").trim_end().to_owned() + &returned)
    }

    /// Opens a teammate that is idle, and gives it the route and the mode that the lead has now.
    pub async fn make_ready(&mut self, name: &str) -> Result<()> {
        if self.working.contains(name) {
            return Ok(());
        }
        let own = within(&self.open(name).await?);
        let lead = within(&self.lead);
        let host = &self.host;
        let settings = |Route { name, model, max_tokens, effort, .. }| Overrides {
            route: Some(name),
            model,
            max_tokens,
            effort,
            ..Overrides::default()
        };
        let present = async || (host.call(Resolve::default()).await.map(settings), Mode::current(host).await);
        let (overrides, mode) = lead.scope(present()).await;
        let overrides = overrides?;
        let mode = mode?;
        own.scope(async {
            let (own_overrides, own_mode) = present().await;
            if own_overrides.ok().as_ref() != Some(&overrides) {
                host.call(llm::Choose { overrides }).await?;
            }
            if own_mode?.name != mode.name {
                host.call(modes::Choose { name: mode.name }).await?;
            }
            Ok(())
        })
        .await
    }

    pub async fn open(&self, name: &str) -> Result<String> {
        let session = self.record.member(name)?.session.clone();
        let resumed = self.host.call(Resume { session: session.clone() }).await;
        resumed.with_context(|| format!("the session of {name} cannot be opened"))?;
        // Its permissions follow this link, and an imported log may name any session.
        let parent = parent_of(&self.host, &session).await?;
        ensure!(parent.as_ref() == Some(&self.lead), "the session of {name} is not nested in this one");
        self.activity.open.borrow_mut().insert(session.clone(), name.to_owned());
        Ok(session)
    }

    /// Hands a teammate its messages, and has it report when it is next idle.
    pub async fn wake(&mut self, name: &str) -> Result<()> {
        let steered = self.steer(name).await;
        self.working.insert(name.to_owned());
        self.watch(name.to_owned())?;
        steered
    }

    fn watch(&mut self, name: String) -> Result<()> {
        let idle = self.host.stream(WhenIdle { session: self.record.member(&name)?.session.clone() });
        let team = self.team.upgrade().context("the team is gone")?;
        let delivered = self.mailbox(&name).delivered;
        let hold = SessionHold::new(&self.host, &self.lead);
        self.host.spawn(async move {
            let _hold = hold;
            // If its session is gone, the report says so.
            let _ = idle.reply().await;
            let reported = team.with(async move |state| {
                // A later message has a watcher of its own.
                if state.working.contains(&name) && state.mailbox(&name).delivered == delivered {
                    state.report(&name).await?;
                    state.tell_lead().await?;
                }
                Ok(())
            });
            match reported.await {
                Err(error) if !team.activity.is_stopped() => tracing::warn!("a teammate's report: {error:#}"),
                _ => {}
            }
        });
        Ok(())
    }

    /// Reports on those whose work the last run left unreported.
    pub async fn recover(&mut self) -> Result<()> {
        let owing = self.record.members.iter().filter(|(_, member)| member.owes_report);
        for name in owing.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.report(&name).await?;
        }
        Ok(())
    }

    /// Logs, for the lead, what an idle teammate has answered since its last report. That is read from
    /// its log, which has it even after a halt or a crash.
    async fn report(&mut self, name: &str) -> Result<()> {
        self.working.remove(name);
        self.activity.changes.send_replace(());
        let mut events = self.record.member(name)?.reported;
        let mut end = TurnEnd { reason: Some("it was cut off before it began".into()), ..TurnEnd::default() };
        let mut parts = Vec::new();
        let types = [ModelReply::TYPE, TurnEnd::TYPE];
        let news = async { read(&self.host, &self.open(name).await?, events, &types).await }.await;
        let news = news.unwrap_or_else(|error| {
            end.reason = Some(format!("{error:#}"));
            Vec::new()
        });
        for event in news {
            if let Some(ModelReply { content, .. }) = event.read() {
                let text = text_of(&content);
                if calls_of(&content).next().is_none() && !text.trim().is_empty() {
                    parts.push(text);
                }
            }
            if let Some(ended) = event.read::<TurnEnd>() {
                let answer = ended.answer.trim();
                if !answer.is_empty() && parts.iter().all(|part| part.trim() != answer) {
                    parts.push(ended.answer.clone());
                }
                end = ended;
            }
            events = event.seq + 1;
        }
        let TurnEnd { outcome, reason, .. } = end;
        parts.push(match outcome {
            Outcome::Done => format!("({name} is idle.)"),
            Outcome::Cancelled => format!("({name} was stopped before it finished.)"),
            _ => format!("({name} has failed: {}.)", reason.unwrap_or_default().trim_end_matches('.')),
        });
        if has_failed(outcome) {
            parts.extend(self.record.board.forfeits(name));
        }
        self.log(Change::Report { name: name.to_owned(), outcome, events, text: parts.join("\n") }).await
    }

    pub async fn stop(&mut self) -> Result<()> {
        let open: Vec<_> = self.activity.open.borrow().keys().cloned().collect();
        // One that cannot be cancelled is closed already.
        join_all(open.into_iter().map(|session| self.host.call(Cancel { session }))).await;
        for name in self.working.clone() {
            self.report(&name).await?;
        }
        Ok(())
    }

    pub async fn close(&mut self) {
        self.working.clear();
        let closing = self.activity.open.take().into_keys().map(|session| self.host.call(Close { session }));
        for fault in join_all(closing).await.into_iter().filter_map(Result::err) {
            tracing::warn!("cannot close a teammate: {fault}");
        }
    }

    pub fn roster(&self) -> String {
        let width = self.record.members.keys().map(String::len).max().unwrap_or(0);
        let lines = self.record.members.iter().map(|(name, member)| {
            let status = match member.outcome {
                _ if self.working.contains(name) => "working",
                Outcome::Done => "idle",
                Outcome::Cancelled => "stopped",
                _ => "failed",
            };
            format!("{name:width$}  {status:7}  session {}", member.session)
        });
        lines.reduce(|all, line| format!("{all}\n{line}")).unwrap_or("There are no teammates.".to_owned())
    }
}
