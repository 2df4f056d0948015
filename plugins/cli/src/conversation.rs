//! One session, as a front end drives it: through `agents` and the log, never the loop.

use std::path::PathBuf;

use anyhow::Context;
use clap::{Arg, ArgAction, ArgMatches};
use dsh_sdk::{Next, Result};
use dsh_services::agents::{Cancel, Create, Resume, Run};
use dsh_services::content::Block;
use dsh_services::events::{Outcome, UserMessage};
use dsh_services::llm::{self, UNCONFIGURED};
use dsh_services::log::{Subscribe, Update};
use dsh_services::sessions;
use dsh_services::turn::TurnResult;
use tokio::sync::oneshot;

use crate::{FAILED, FrontEnd, INTERRUPTED, terminal};

/// The flags that choose a session.
pub fn session_args() -> [Arg; 2] {
    [
        Arg::new("resume").long("resume").value_name("ID").help("Go on with this session"),
        Arg::new("continue")
            .long("continue")
            .action(ArgAction::SetTrue)
            .conflicts_with("resume")
            .help("Go on with this workspace's latest session"),
    ]
}

pub struct Conversation<'a> {
    front: &'a FrontEnd,
    /// None until the first turn of a new session, so that leaving at once stores nothing.
    session: Option<String>,
    cwd: Option<PathBuf>,
    /// The first event that has not been shown.
    next: u64,
}

impl<'a> Conversation<'a> {
    pub fn new(front: &'a FrontEnd, cwd: Option<PathBuf>) -> Self {
        Self { front, session: None, cwd, next: 0 }
    }

    /// Fails at once, with the way to mend it, if there is no model or no such session.
    pub async fn chosen_by(front: &'a FrontEnd, flags: &ArgMatches) -> Result<Self> {
        let host = &front.host;
        // A loop need not use `llm` at all, so only this one fault counts.
        if let Some(fault) =
            host.call(llm::Resolve::default()).await.err().filter(|fault| fault.code == UNCONFIGURED)
        {
            return Err(fault.into());
        }
        let mut session = flags.get_one::<String>("resume").cloned();
        if flags.get_flag("continue") {
            let (cwd, stored) = (&host.environment().cwd, host.call(sessions::List {}).await?);
            let latest = stored.into_iter().find(|stored| stored.cwd == *cwd && stored.parent.is_none());
            session = Some(
                latest.with_context(|| format!("there is no session to continue in {}", cwd.display()))?.id,
            );
        }
        let next = match session.clone() {
            Some(session) => host.call(Resume { session }).await?.events,
            None => 0,
        };
        Ok(Self { front, session, cwd: None, next })
    }

    /// Runs a turn and has `show` show what happens. It fails only if `show` does.
    pub async fn turn(
        &mut self,
        text: String,
        show: &mut dyn FnMut(Update) -> std::io::Result<()>,
    ) -> Result<TurnResult> {
        match self.follow_turn(text, show).await {
            Err(error) if !error.is::<std::io::Error>() => {
                Ok(TurnResult::ended(Outcome::Failed, format!("{error:#}")))
            }
            result => result,
        }
    }

    async fn follow_turn(
        &mut self,
        text: String,
        show: &mut dyn FnMut(Update) -> std::io::Result<()>,
    ) -> Result<TurnResult> {
        let host = &self.front.host;
        // `agents` may have been replaced since the last turn.
        let opened = match self.session.clone() {
            Some(session) => host.call(Resume { session }).await?,
            None => host.call(Create { cwd: self.cwd.clone(), parent: None }).await?,
        };
        let session = || opened.session.clone();
        self.session = Some(session());
        let mut updates = host.stream(Subscribe { session: session(), from: self.next });
        let message = UserMessage { content: vec![Block::text(text)], source: None };
        let running = host.stream(Run { session: session(), message });
        let (interrupt, interrupted) = oneshot::channel();
        self.front.interrupt.replace(Some(interrupt));

        let mut finishing = std::pin::pin!(async {
            let cancel = async {
                if interrupted.await.is_ok() {
                    let _ = host.call(Cancel { session: session() }).await;
                }
                std::future::pending().await
            };
            let result = tokio::select! { result = running.reply() => result?, never = cancel => never };
            anyhow::Ok((result, host.call(Resume { session: session() }).await?.events))
        });
        let mut finished = None;
        loop {
            if let Some((result, _)) = finished.take_if(|(_, events)| self.next >= *events) {
                return Ok(result);
            }
            tokio::select! {
                outcome = &mut finishing, if finished.is_none() => finished = Some(outcome?),
                update = updates.next() => {
                    let Next::Item(update) = update? else { anyhow::bail!("the session was closed") };
                    self.next += update.events.len() as u64;
                    show(update)?;
                }
            }
        }
    }
}

/// Says why a turn ended, unless it is done, and gives the exit code that goes with it.
pub fn conclude(result: &TurnResult) -> u8 {
    if let Some(reason) = &result.reason {
        terminal::note(&format!("dsh: {reason}"));
    }
    match result.outcome {
        Outcome::Done => 0,
        Outcome::Cancelled => INTERRUPTED,
        _ => FAILED,
    }
}

/// Prints a turn's answer, if it has one, as whole lines.
pub fn print_answer(TurnResult { answer, .. }: &TurnResult) -> std::io::Result<()> {
    if answer.is_empty() { Ok(()) } else { terminal::out(&format!("{}\n", answer.trim_end_matches('\n'))) }
}
