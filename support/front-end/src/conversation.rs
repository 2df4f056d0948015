//! One session, as a front end drives it: through `agents` and the log, never the loop.

use std::cell::Cell;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::{Arg, ArgAction, ArgMatches};
use dsh_sdk::{Fault, Host, Next, Result};
use dsh_services::agents::{Cancel, Close, Create, Opened, Prepare, Prepared, Resume, Run};
use dsh_services::content::Block;
use dsh_services::events::{Outcome, UserMessage};
use dsh_services::input::Origin;
use dsh_services::llm::{self, UNCONFIGURED};
use dsh_services::log::{Subscribe, Update};
use dsh_services::project::OTHER_CONFIG;
use dsh_services::turn::TurnResult;
use dsh_services::{CallContext, archive, sessions};

use crate::status::StatusFeed;
use crate::{FAILED, FrontEnd, INTERRUPTED, model_flags, moved, picker, progress, terminal, trust};

/// The flags that choose a session.
pub fn session_args() -> [Arg; 4] {
    [
        Arg::new("resume")
            .short('r')
            .long("resume")
            .value_name("ID")
            .num_args(0..=1)
            .help("Go on with this session; without an id, choose one"),
        Arg::new("continue")
            .short('c')
            .long("continue")
            .action(ArgAction::SetTrue)
            .conflicts_with("resume")
            .help("Go on with this workspace's latest session"),
        Arg::new("here")
            .long("here")
            .action(ArgAction::SetTrue)
            .requires("resume")
            .help("With --resume: its project has moved to the present folder"),
        Arg::new("worktree")
            .long("worktree")
            .action(ArgAction::SetTrue)
            .conflicts_with_all(["resume", "continue"])
            .help("Work in a new git worktree, which is removed unless it has work in it"),
    ]
}

/// A session and how much of it has been shown.
pub struct Conversation<'a> {
    front: &'a FrontEnd,
    /// None until the first turn of a new session, so that leaving at once stores nothing.
    pub session: Option<String>,
    /// Whether the session begins in this run.
    pub is_new: bool,
    cwd: Option<PathBuf>,
    /// The first event that has not been shown.
    next: u64,
    /// What goes with the next turn's text, such as images.
    pub attached: Vec<Block>,
    /// Where the next turn's text comes from.
    pub origin: Origin,
    /// Piped text that follows the next turn's own.
    pub piped: String,
    /// The status items, which are shown on stderr during turns. None before the first turn.
    status: Option<StatusFeed>,
    /// Whether the next turn says which session it is in.
    pub announce: bool,
    /// Whether the user pressed Ctrl+C during the last turn, however that ended.
    pub interrupted: Cell<bool>,
}

impl<'a> Conversation<'a> {
    /// A new session, in `cwd` or the workspace.
    pub fn new(front: &'a FrontEnd, cwd: Option<PathBuf>) -> Self {
        Self {
            front,
            session: None,
            is_new: true,
            cwd,
            next: 0,
            attached: Vec::new(),
            origin: Origin::default(),
            piped: String::new(),
            status: None,
            announce: false,
            interrupted: Cell::new(false),
        }
    }

    /// Fails at once, with the way to mend it, if there is no model or no such session.
    pub async fn chosen_by(front: &'a FrontEnd, flags: &ArgMatches) -> Result<Self> {
        let host = &front.host;
        let mut session = flags.get_one::<String>("resume").cloned();
        if flags.get_flag("continue") {
            session = Some(latest_session(host).await?);
        } else if session.is_none() && flags.contains_id("resume") {
            session = Some(picker::pick(host).await?);
        }
        let mut conversation = Self::new(front, None);
        if let Some(id) = session {
            let opened = resume_or_follow_move(host, &id, flags.get_flag("here")).await?;
            ensure_folder_exists(&opened)?;
            if opened.cwd != host.environment().cwd {
                let folder = opened.cwd.display();
                terminal::note(&format!("dsh: this session works in {folder}, not in the present folder"));
            }
            conversation.is_new = false;
            conversation.adopt(&opened);
        }
        conversation.check_model().await?;
        if flags.get_flag("worktree") {
            conversation.cwd = Some(front.enter_worktree().await?);
        }
        Ok(conversation)
    }

    /// Goes on with this session, from its present end.
    pub fn adopt(&mut self, opened: &Opened) {
        self.session = Some(opened.session.clone());
        self.next = opened.events;
    }

    /// Gives a resumed session the model that the flags name. Fails if there is no model, and says which it is if
    /// nobody has chosen one.
    async fn check_model(&self) -> Result<()> {
        let context = CallContext { session: self.session.clone(), ..CallContext::default() };
        let host = &self.front.host;
        let resolve = async || {
            if let Some(session) = &self.session {
                model_flags::apply(host, session).await?;
            }
            context.clone().scope(host.call(llm::Resolve::default())).await
        };
        let mut route = resolve().await;
        if let Err(fault) = &route
            && fault.code == UNCONFIGURED
            && trust::offer(self.front, fault).await?
        {
            route = resolve().await;
        }
        match route {
            // A loop need not use `llm` at all, so only this one fault counts.
            Err(fault) if fault.code == UNCONFIGURED => return Err(fault.into()),
            Ok(llm::Route { automatic: true, name, model: Some(model), .. }) => {
                terminal::note(&format!("dsh: using {name} ({model}); --adapter chooses another"));
            }
            _ => {}
        }
        Ok(())
    }

    /// Opens the session, or creates it. Call it before each turn: a reload of `agents` closes every session.
    pub async fn open(&self) -> Result<Opened, Fault> {
        let host = &self.front.host;
        match &self.session {
            Some(session) => resume(host, session).await,
            None => retry_if_gone(|| host.call(Create { cwd: self.cwd.clone(), ..Create::default() })).await,
        }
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
        self.interrupted.set(false);
        let opened = self.open().await?;
        let session = || opened.session.clone();
        self.session = Some(session());
        if std::mem::take(&mut self.announce) {
            terminal::note(&format!("To go on with this session later, pass --resume {}", opened.session));
        }
        let mut updates = host.stream(Subscribe { session: session(), from: self.next });
        let content = self.attached.drain(..).chain([Block::text(text)]).collect();
        let message = UserMessage { content, source: None };
        let piped = std::mem::take(&mut self.piped);
        let request =
            Prepare { session: session(), message, origin: self.origin, piped, ..Prepare::default() };
        let Prepared { message, notice } = host.call(request).await?;
        let Some(message) = message else { return Ok(TurnResult::done(notice)) };
        let status = self.status.get_or_insert_with(|| StatusFeed::new(host, None));
        status.switch(Some(session()));
        let running = host.stream(Run { session: session(), message, prepared: true });
        let interrupt = self.front.next_interrupt();

        let interrupted = &self.interrupted;
        let next = &mut self.next;
        // Gives the turn's result, and how many events must be shown before it.
        let mut finishing = std::pin::pin!(async {
            let cancel = async {
                if interrupt.await.is_ok() {
                    interrupted.set(true);
                    let _ = host.call(Cancel { session: session() }).await;
                }
                std::future::pending().await
            };
            let result = tokio::select! { result = running.reply() => result?, never = cancel => never };
            // The result stands even if the last events cannot be shown.
            let events = host.call(Resume { session: session() }).await.map_or(0, |opened| opened.events);
            anyhow::Ok((result, events))
        });
        let mut finished = None;
        loop {
            if let Some((result, _)) = finished.take_if(|(_, events)| *next >= *events) {
                return Ok(result);
            }
            tokio::select! {
                outcome = &mut finishing, if finished.is_none() => finished = Some(outcome?),
                news = status.changed() => {
                    for item in news {
                        terminal::note(&format!("dsh: status: {}", item.text));
                    }
                }
                update = updates.next() => {
                    let Ok(Next::Item(mut update)) = update else {
                        // The log cannot be followed any more, so only the result is left to wait for.
                        let (result, _) = match finished {
                            Some(finished) => finished,
                            None => finishing.await?,
                        };
                        return Ok(result);
                    };
                    *next += update.events.len() as u64;
                    let outputs = std::mem::take(&mut update.outputs);
                    show(update)?;
                    outputs.iter().for_each(progress::show_output);
                }
            }
        }
    }
}

/// Opens a stored session, unless it is open.
pub async fn resume(host: &Host, session: &str) -> Result<Opened, Fault> {
    retry_if_gone(|| host.call(Resume { session: session.to_owned() })).await
}

/// The first try may reach an `agents` that is being replaced. The second waits for its successor.
async fn retry_if_gone<F: Future<Output = Result<Opened, Fault>>>(
    open: impl Fn() -> F,
) -> Result<Opened, Fault> {
    match open().await {
        Err(fault) if fault.code == Fault::GONE => open().await,
        opened => opened,
    }
}

/// Opens the session that has this id, or else the only one whose id begins so.
async fn resume_by_prefix(host: &Host, id: &str) -> Result<Opened> {
    match resume(host, id).await {
        Err(fault) if fault.code == sessions::NOT_FOUND => {
            Ok(resume(host, &archive::resolve(host, id).await?).await?)
        }
        opened => Ok(opened?),
    }
}

/// Opens a session, or its successor if its project has moved to the present folder.
async fn resume_or_follow_move(host: &Host, id: &str, is_told: bool) -> Result<Opened> {
    let refusal = match resume_by_prefix(host, id).await {
        Ok(opened) => return follow_move(host, opened, is_told).await,
        Err(error) => error,
    };
    // Trust goes by a folder's path, so the old place of a project may have another config than the new one.
    if refusal.downcast_ref::<Fault>().is_some_and(|fault| fault.code == OTHER_CONFIG)
        && let Some(successor) = moved::successor(host, &archive::resolve(host, id).await?, is_told).await?
    {
        return Ok(resume(host, &successor).await?);
    }
    Err(refusal)
}

/// The session that goes on in the present folder if the project has moved there, or else `opened` itself.
async fn follow_move(host: &Host, opened: Opened, is_told: bool) -> Result<Opened> {
    let here = &host.environment().cwd;
    if opened.cwd == *here || opened.cwd.canonicalize().is_ok_and(|real| real == *here) {
        return Ok(opened);
    }
    let Some(successor) = moved::successor(host, &opened.session, is_told).await? else { return Ok(opened) };
    host.call(Close { session: opened.session }).await?;
    Ok(resume(host, &successor).await?)
}

/// Fails if the session's folder has been removed.
pub fn ensure_folder_exists(Opened { session, cwd, .. }: &Opened) -> Result<()> {
    ensure!(
        cwd.is_dir(),
        "session {session} works in {}, which is no longer a folder. To go on in another, run this there: \
         dsh --resume {session} --here",
        cwd.display()
    );
    Ok(())
}

/// The workspace's latest session. It fails if a later log cannot be read, since that may be the one meant.
async fn latest_session(host: &Host) -> Result<String> {
    let cwd = &host.environment().cwd;
    let stored = archive::list(host).await?;
    let latest = match stored.iter().find(|stored| stored.may_be_in(cwd) && stored.parent.is_none()) {
        Some(latest) => Some(latest.clone()),
        None => moved::latest(host, stored).await,
    };
    let sessions::Summary { id, problem, .. } = latest.with_context(|| {
        format!(
            "there is no session to continue in {}. If the project has moved, find its session with \
             `dsh session list --all`, and pass --resume ID --here",
            cwd.display()
        )
    })?;
    if let Some(problem) = problem {
        anyhow::bail!(
            "the latest session may be {id}, which cannot be read: {problem}. Choose another with --resume, \
             or remove it with `dsh session delete {id}`"
        );
    }
    Ok(id)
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
