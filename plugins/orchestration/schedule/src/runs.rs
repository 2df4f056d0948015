//! Fires the schedules of the open sessions. A session has one task, so its runs cannot pile up.
//!
//! A run is logged before it starts, so one that fails or is cancelled is not repeated. A reload of the row cancels a
//! run that is under way, and so does the end of piped input.

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use dsh_sdk::{Fault, Host, Next, Result};
use dsh_services::agents::{OpenSessions, Run, SessionHold, WhenIdle};
use dsh_services::content::Block;
use dsh_services::events::UserMessage;
use dsh_services::sessions::NOT_OPEN;
use tokio::sync::{Mutex, MutexGuard, Notify};
use tokio::task::AbortHandle;

use crate::book::{Book, Fired};
use crate::rule::show;
use crate::{Scheduler, clock, closed, index};

/// The wait after a failure of the store, the index or the clock.
const RETRY: Duration = Duration::from_secs(10);

/// What is kept for an open session.
pub struct SessionState {
    session: String,
    book: Mutex<Book>,
    changed: Notify,
    /// Whether a scheduled run is under way.
    pub running: Cell<bool>,
}

impl SessionState {
    pub fn new(host: &Host, session: &str) -> Self {
        let book = Mutex::new(Book::new(host, session));
        Self { session: session.to_owned(), book, changed: Notify::new(), running: Cell::new(false) }
    }

    pub async fn book(&self) -> Result<MutexGuard<'_, Book>> {
        let mut book = self.book.lock().await;
        book.refresh().await?;
        Ok(book)
    }

    /// The book, for a change. The session's task looks at it again once it is given back.
    pub async fn edit(&self) -> Result<MutexGuard<'_, Book>> {
        let book = self.book().await?;
        self.changed.notify_one();
        Ok(book)
    }
}

pub async fn follow_sessions(scheduler: Rc<Scheduler>) {
    let host = &scheduler.host;
    let mut tasks = HashMap::<u64, AbortHandle>::new();
    let mut changes = host.watch::<OpenSessions>();
    while let Ok(Next::Item(())) = changes.next().await
        && let Ok(mut open) = host.list::<OpenSessions>(None).await
    {
        open.retain(|session| session.meta.parent.is_none());
        for (_, task) in tasks.extract_if(|entry, _| open.iter().all(|session| session.id != *entry)) {
            task.abort();
        }
        let is_closed = |name: &String, _: &mut _| open.iter().all(|session| session.name != *name);
        for (session, _) in scheduler.sessions.borrow_mut().extract_if(is_closed) {
            host.spawn(closed::warn_of_closed(Rc::clone(&scheduler), session));
        }
        for session in &open {
            let serve = || host.spawn(serve(Rc::clone(&scheduler), scheduler.state(&session.name)));
            tasks.entry(session.id).or_insert_with(serve);
        }
    }
}

async fn serve(scheduler: Rc<Scheduler>, state: Rc<SessionState>) {
    state.running.set(false);
    if let Ok(book) = state.book().await {
        for schedule in book.schedules.values() {
            if let Some(why) = book.pause_reason(schedule) {
                tracing::warn!("schedule {} of session {} is paused: {why}", schedule.id, state.session);
            }
        }
    }
    let mut warned = None;
    let mut hold = None;
    loop {
        let Err(error) = step(&scheduler, &state, &mut hold).await else {
            warned = None;
            continue;
        };
        let closing =
            error.downcast_ref().is_some_and(|fault: &Fault| fault.is_absence() || fault.code == NOT_OPEN);
        let text = format!("{error:#}");
        if !closing && warned.as_ref() != Some(&text) {
            tracing::warn!("the schedules of session {} are held up: {text}", state.session);
            warned = Some(text);
        }
        let _ = tokio::time::timeout(RETRY, state.changed.notified()).await;
    }
}

/// Waits for the next run and sees it through, or ends early when the schedules change. The session
/// has a `hold` while a run is ahead.
async fn step(scheduler: &Scheduler, state: &SessionState, hold: &mut Option<SessionHold>) -> Result<()> {
    let host = &scheduler.host;
    let session = || state.session.clone();
    let earliest = state.book().await?.earliest();
    if earliest.is_none() {
        *hold = None;
    } else if hold.is_none() {
        *hold = Some(SessionHold::new(host, &state.session));
    }
    let ready = async {
        match earliest {
            Some(schedule) if !scheduler.runs_in(&scheduler.config.hold_in).await? => {
                clock::reach(schedule.due).await?;
            }
            _ => std::future::pending().await,
        }
        // Not `run`'s own queue: there a cancel or an exit would lose a run that is logged as fired, and
        // the running turn could no longer delete it.
        anyhow::Ok(host.call(WhenIdle { session: session() }).await?)
    };
    tokio::select! {
        () = state.changed.notified() => return Ok(()),
        ready = ready => ready?,
    }
    let Some(text) = fire(scheduler, state).await? else { return Ok(()) };
    let message = UserMessage { content: vec![Block::text(text)], source: Some("schedule".to_owned()) };
    state.running.set(true);
    let ended = host.call(Run { session: session(), message, prepared: false }).await;
    state.running.set(false);
    Ok(ended.map(drop)?)
}

/// Logs the run that is due, if one still is, and gives its message.
async fn fire(scheduler: &Scheduler, state: &SessionState) -> Result<Option<String>> {
    let _firing = index::lock(&scheduler.host, &state.session).await?;
    let mut book = state.book().await?;
    let now = clock::now()?;
    let Some(schedule) = book.earliest().filter(|schedule| schedule.due <= now) else { return Ok(None) };
    let id = schedule.id;
    let due = schedule.due;
    let rule = &schedule.rule;
    let zone = schedule.zone(&scheduler.zone())?;
    let next = rule.next(due, now, &zone)?;
    let missed = if rule.next(due, due, &zone)? == next {
        ""
    } else {
        " This run also stands for those missed since."
    };
    book.append(&Fired { id, due, next }).await?;
    // The run is owed now. The next step meets a failure of the index again, and reports it.
    let _ = book.refresh().await;
    let due = show(due, &zone);
    let now = show(now, &zone);
    let prompt = &schedule.prompt;
    Ok(Some(format!("Schedule {id} ({rule}) was due at {due}. It is now {now}.{missed}\n\n{prompt}")))
}
