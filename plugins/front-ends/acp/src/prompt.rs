//! Prompts: turns and slash commands.
//!
//! A provider's content filter is an error in its words. The stop reason `refusal` would promise that the prompt is
//! forgotten.

use std::cell::Cell;
use std::rc::Rc;

use agent_client_protocol::v1::schema::{
    AvailableCommand, AvailableCommandInput, AvailableCommandsUpdate, ContentBlock, SessionUpdate,
    StopReason, UnstructuredCommandInput,
};
use anyhow::bail;
use dsh_sdk::{Entry, Next, Result};
use dsh_services::agents::{Prepare, Prepared, Run, WhenIdle};
use dsh_services::events::{Outcome, UserMessage};
use dsh_services::input::Origin;
use dsh_services::llm::{Resolve, UNCONFIGURED};
use dsh_services::slash::{self, Effect, Slash};
use dsh_services::turn::TurnResult;
use tokio::sync::watch;

use crate::input::Input;
use crate::session::Session;

impl Session {
    /// Every update that it causes has been sent when this returns.
    pub async fn prompt(
        self: &Rc<Self>,
        blocks: Vec<ContentBlock>,
        cancels: watch::Receiver<()>,
        has_begun: &Cell<bool>,
    ) -> Result<StopReason> {
        let input = Input::read(blocks)?;
        let _guard = self.prompt_lock.lock().await;
        has_begun.set(true);
        let mut waiting = cancels.clone();
        let prepared = tokio::select! {
            biased;
            _ = waiting.changed() => Ok(None),
            prepared = self.context().scope(self.prepare(input)) => prepared,
        };
        let result = match prepared {
            // The call is not dropped at a cancel, so that the turn has ended in the log by its reply.
            Ok(Some(message)) if !cancels.has_changed()? => self
                .host
                .call(Run { session: self.id.clone(), message, prepared: true })
                .await
                .map_err(Into::into),
            other => other.map(|_| TurnResult::done(String::new())),
        };
        // The result stands even if the last events cannot be shown.
        let _ = self.catch_up().await;
        if cancels.has_changed()? {
            return Ok(StopReason::Cancelled);
        }
        let TurnResult { outcome, reason, .. } = result?;
        match outcome {
            Outcome::Done => Ok(StopReason::EndTurn),
            Outcome::Cancelled => Ok(StopReason::Cancelled),
            Outcome::Limit if self.view.borrow().was_cut => Ok(StopReason::MaxTokens),
            Outcome::Limit => Ok(StopReason::MaxTurnRequests),
            Outcome::Failed => bail!(reason.unwrap_or_else(|| "the turn failed".to_owned())),
        }
    }

    /// Runs the input if it is a command. Gives the message for a turn, if one is to follow.
    async fn prepare(self: &Rc<Self>, mut input: Input) -> Result<Option<UserMessage>> {
        self.catch_up().await?;
        self.context().scope(self.servers.connect()).await?;
        self.show(|view| view.prompted());
        let mut origin = Origin::Typed;
        if let Some(line) = input.text.strip_prefix('/') {
            let (name, args) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
            if let Some(command) = self.commands().await.into_iter().find(|command| command.name == name) {
                let Some(text) = self.command(command, args.trim().to_owned()).await? else {
                    return Ok(None);
                };
                input.text = text;
                origin = Origin::Command;
            }
        }
        match self.host.call(Resolve::default()).await {
            // A loop need not use `llm` at all, so only this one fault counts.
            Err(fault) if fault.code == UNCONFIGURED => return Err(fault.into()),
            // An edit of the config changes the model without an event.
            _ => self.update_pickers().await,
        }
        let message = UserMessage { content: input.into_content(), source: None };
        let request = Prepare { session: self.id.clone(), message, origin, ..Prepare::default() };
        let Prepared { message, notice } = self.host.call(request).await?;
        self.show(|view| view.say(&notice));
        Ok(message)
    }

    async fn command(self: &Rc<Self>, command: Entry<Slash>, args: String) -> Result<Option<String>> {
        self.host.call(WhenIdle { session: self.id.clone() }).await?;
        let Effect { text, session, prompt, draft, .. } = command.call(slash::Run { args }).await?;
        self.catch_up().await?;
        // The protocol has no way to move the editor to another session, or to fill in its input.
        if let Some(other) = session.filter(|session| *session != self.id) {
            self.show(|view| {
                view.say(&format!("To go on in session {other}, open it from the editor's history."))
            });
            return Ok(None);
        }
        self.show(|view| {
            view.say(&text);
            if let Some(draft) = draft {
                view.say(&format!("To edit and send again:\n{draft}"));
            }
        });
        Ok(prompt)
    }

    async fn commands(&self) -> Vec<Entry<Slash>> {
        dsh_front_end::slash::list(&self.host, Some(&self.id)).await.unwrap_or_default()
    }

    /// Tells the editor the commands, and again when plugins or skills change them.
    pub async fn offer_commands(self: Rc<Self>) {
        let describe = |command: &Entry<Slash>| {
            let usage = Some(&command.meta.usage).filter(|usage| !usage.is_empty());
            let input = usage.map(UnstructuredCommandInput::new).map(AvailableCommandInput::Unstructured);
            AvailableCommand::new(&command.name, &command.meta.description).input(input)
        };
        let mut changes = self.host.watch::<Slash>();
        while let Ok(Next::Item(())) = changes.next().await {
            let commands: Vec<_> = self.commands().await.iter().map(describe).collect();
            // A session that is closed as idle lacks its own commands, but gets them back at its next use.
            if commands != *self.offered.borrow() && !self.pool.is_suspended(&self.id) {
                self.offered.replace(commands.clone());
                self.send(SessionUpdate::AvailableCommandsUpdate(AvailableCommandsUpdate::new(commands)));
            }
        }
    }
}
