//! The way of a message from the server to the log. One that does not get there goes back into the draft.

use std::pin::pin;
use std::sync::Arc;

use dsh_front_end::idle::{InUse, Purpose};
use dsh_sdk::{Fault, Next, Result};
use dsh_services::agents::{Run, Steer, WhenIdle};
use dsh_services::events::{Outcome, UserMessage};
use dsh_services::log::Subscribe;
use dsh_services::turn::TurnResult;

use crate::app::{App, Queued};
use crate::drafts::record::{Attachment, Expected, Logged, Notice, Pending, Record, digest};

/// A message that the server has taken.
#[derive(Clone)]
pub struct Ticket {
    pub app: Arc<App>,
    pub session: String,
    pub id: u64,
    /// Whether the session's record has it as pending. If not, its sender waits for the outcome.
    pub is_kept: bool,
}

impl Ticket {
    fn matcher(&self) -> impl Fn(&Pending) -> bool + Send + 'static {
        let id = self.id;
        let owner = self.app.drafts.owner.clone();
        move |pending| pending.id == id && pending.owner == owner
    }

    /// Forgets a message whose sender has been told what became of it. The `unused` files go back into the draft.
    pub async fn discard(&self, unused: Vec<Attachment>) -> Result<()> {
        if !self.is_kept {
            return Ok(());
        }
        let is_this = self.matcher();
        let discard = move |record: &mut Record| {
            record.pending.retain(|pending| !is_this(pending));
            record.draft.prepend("", unused);
        };
        self.app.drafts.update(&self.session, discard).await?;
        Ok(())
    }

    /// Puts the message back into the draft, unless it is among the `logged`. Gives whether it did.
    pub async fn give_back(&self, logged: Vec<Logged>, notice: Option<Notice>) -> bool {
        if !self.is_kept {
            return false;
        }
        let is_this = self.matcher();
        let give_back = move |record: &mut Record| {
            logged.iter().for_each(|message| record.mark_delivered(message));
            record.give_back(is_this, notice)
        };
        let updated = self.app.drafts.update(&self.session, give_back).await;
        updated.inspect_err(warn_of_delay).is_ok_and(|(was_pending, _)| was_pending)
    }

    /// Notes how the message will look in the log. Gives the first `seq` that it can have there.
    async fn expect(&self, message: &UserMessage) -> Result<u64> {
        // The session may have been closed meanwhile, or `agents` replaced.
        let (opened, _in_use) = self.app.sessions.open(&self.session, Purpose::Work).await?;
        if self.is_kept {
            let is_this = self.matcher();
            let expected = Expected { from: opened.events, digest: digest(&message.content) };
            let note = move |record: &mut Record| {
                if let Some(pending) = record.pending.iter_mut().find(|pending| is_this(pending)) {
                    pending.expected = Some(expected);
                }
            };
            self.app.drafts.update(&self.session, note).await?;
        }
        Ok(opened.events)
    }

    /// Follows the log until it has the message. It fails if the log ends first.
    async fn until_logged(&self, from: u64) -> Result<()> {
        let mut updates = self.app.client.stream(Subscribe { session: self.session.clone(), from });
        while let Next::Item(update) = updates.next().await? {
            let logged: Vec<_> = update.events.iter().filter_map(Logged::of).collect();
            if logged.is_empty() {
                continue;
            }
            let mark = move |record: &mut Record| logged.iter().for_each(|it| record.mark_delivered(it));
            let ((), record) = self.app.drafts.update(&self.session, mark).await?;
            if !record.pending.iter().any(self.matcher()) {
                return Ok(());
            }
        }
        anyhow::bail!("the session has been closed")
    }

    /// Gives the message back, unless the store has it. It is for when no turn can take it any more.
    async fn conclude(&self, failure: Option<String>) {
        let logged = self.app.drafts.stored_messages(&self.session).await;
        let notice = failure.clone().map(|reason| Notice::Failed { reason });
        if self.give_back(logged, notice).await
            && let Some(reason) = failure
        {
            self.report(reason);
        }
    }

    fn report(&self, failure: String) {
        self.app.state.send_modify(|state| drop(state.failures.insert(self.session.clone(), failure)));
    }

    fn listing(&self, preview: String) -> Queued {
        Queued { id: self.id, session: self.session.clone(), text: preview }
    }

    /// Gives the message to the running turn, and lists it until the log has it.
    pub async fn steer(self, message: UserMessage, preview: String, in_use: InUse) -> Result<()> {
        let from = self.expect(&message).await?;
        self.app.client.call(Steer { session: self.session.clone(), message, prepared: true }).await?;
        self.app.state.send_modify(|state| state.steering.push(self.listing(preview)));
        tokio::spawn(async move {
            let idle = self.app.client.call(WhenIdle { session: self.session.clone() });
            tokio::select! {
                biased;
                Ok(()) = self.until_logged(from) => {}
                _ = idle => self.conclude(Some("the session could not store it".to_owned())).await,
            }
            self.app.state.send_modify(|state| state.steering.retain(|it| it.id != self.id));
            drop(in_use);
        });
        Ok(())
    }

    /// The message waits here and not in `agents`, so that pages can show it and take it back. It has a task of its
    /// own, so that the turn goes on when the page is closed.
    pub fn enqueue(
        self,
        message: UserMessage,
        preview: String,
        in_use: InUse,
    ) -> tokio::task::JoinHandle<Result<TurnResult>> {
        self.app.state.send_modify(|state| {
            state.failures.remove(&self.session);
            state.queued.push(self.listing(preview));
        });
        tokio::spawn(self.take_turn(message, in_use))
    }

    async fn take_turn(self, message: UserMessage, _in_use: InUse) -> Result<TurnResult> {
        let Self { app, session, id, .. } = &self;
        let turn_lock = app.turn_lock(session);
        let ready = async {
            let turn_guard = turn_lock.lock().await;
            let _ = app.client.call(WhenIdle { session: session.clone() }).await;
            (turn_guard, self.expect(&message).await)
        };
        let mut changes = app.state.subscribe();
        let withdrawn =
            async { drop(changes.wait_for(|state| state.queued.iter().all(|it| it.id != *id)).await) };
        let taken_back = || Ok(TurnResult::ended(Outcome::Cancelled, "the message was taken back"));
        let (_turn_guard, expected) = tokio::select! {
            biased;
            () = withdrawn => return taken_back(),
            ready = ready => ready,
        };
        // Requests run on other tasks, so it may have been withdrawn just now.
        if unqueue(app, |queued| queued.id == *id).is_empty() {
            return taken_back();
        }
        let result = match expected {
            Ok(from) => self.run(message, from).await.map_err(Into::into),
            Err(error) => {
                self.give_back(Vec::new(), Some(Notice::Failed { reason: format!("{error:#}") })).await;
                Err(error)
            }
        };
        result.inspect_err(|error| self.report(format!("{error:#}")))
    }

    async fn run(&self, message: UserMessage, from: u64) -> Result<TurnResult, Fault> {
        let mut turn =
            pin!(self.app.client.call(Run { session: self.session.clone(), message, prepared: true }));
        if !self.is_kept {
            return turn.await;
        }
        let result = tokio::select! {
            biased;
            Ok(()) = self.until_logged(from) => return turn.await,
            result = &mut turn => result,
        };
        let failure = match &result {
            Ok(result) if result.outcome == Outcome::Cancelled => None,
            Ok(result) => Some(result.reason.clone().unwrap_or_default()),
            Err(fault) => Some(fault.message.clone()),
        };
        self.conclude(failure).await;
        result
    }
}

fn unqueue(app: &App, which: impl Fn(&Queued) -> bool) -> Vec<Queued> {
    let mut removed = Vec::new();
    app.state.send_if_modified(|state| {
        removed.extend(state.queued.extract_if(.., |queued| which(queued)));
        !removed.is_empty()
    });
    removed
}

/// Moves some of one session's queued messages back into its draft. Gives the task that stores that, if there
/// were any.
pub fn take_back(app: &App, which: impl Fn(&Queued) -> bool) -> Option<tokio::task::JoinHandle<()>> {
    let removed = unqueue(app, which);
    let session = removed.first()?.session.clone();
    let drafts = Arc::clone(&app.drafts);
    let owner = drafts.owner.clone();
    let is_removed =
        move |pending: &Pending| pending.owner == owner && removed.iter().any(|it| it.id == pending.id);
    Some(tokio::spawn(async move {
        if let Err(error) = drafts.update(&session, move |record| record.give_back(is_removed, None)).await {
            warn_of_delay(&error);
        }
    }))
}

/// The record still has the message as pending, so the next server finds it.
fn warn_of_delay(error: &anyhow::Error) {
    tracing::warn!("a message comes back into its draft only after a restart: {error:#}");
}
