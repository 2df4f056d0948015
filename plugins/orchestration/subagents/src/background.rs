//! Subagents that run on after their call, and how their answers reach the model.
//!
//! One that ends steers its parent, unless the model or a turn's end is waiting for it. What is still
//! untold after that, such as a stop by the user, is told at the start of the next turn.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use anyhow::{Result, ensure};
use dsh_sdk::{Host, Next};
use dsh_services::agents::{Admit, SessionHold, Steer, WhenCancelled};
use dsh_services::content::Block;
use dsh_services::events::{Cleared, EventData, Outcome, Rewound, UserMessage};
use dsh_services::filter::{Filter, Only};
use dsh_services::jobs::ShownJob;
use dsh_services::lineage::Lineage;
use dsh_services::log::{self, Append, Latest, Subscribe};
use dsh_services::order;
use dsh_services::subagents::Delegate;
use dsh_services::turn::{AfterTurn, BeforeTurn, Begin, Ending, Sequel, TurnResult};
use dsh_services::{CallContext, user};
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, watch};

use crate::control;
use crate::delegate::Delegator;
use crate::tool::account;

/// Limit: A background subagent's answer in a message. The rest is cut, and `subagent_control` gives the whole.
const MAX_MESSAGE_BYTES: usize = 50_000;
/// Limit: Turns in a row that subagents' reports start. Then none runs in the background until your next prompt.
const MAX_ROUNDS: u32 = 100;

/// The subagents whose reports the model is waiting for, so that a later run can say that none will come.
#[derive(Default, Serialize, Deserialize)]
struct Awaited {
    descriptions: Vec<String>,
}

impl EventData for Awaited {
    const TYPE: &'static str = "subagent.awaited";
}

pub struct Job {
    pub id: usize,
    pub description: String,
    /// The `seq` of the call that started it.
    pub call: Option<u64>,
    /// Whether it has got past the limit on running subagents.
    pub begun: Cell<bool>,
    /// Its result, once it has ended. While this has a subscriber, that one reports it, and the job does not steer.
    pub result: watch::Sender<Option<TurnResult>>,
    /// Whether the model has had its report, or needs none.
    pub told: Cell<bool>,
    /// Whether it was cut off with its parent, which the user may not know.
    was_cut_off: Cell<bool>,
    stop: Notify,
}

pub struct Background {
    pub delegator: Rc<Delegator>,
    /// A job's id is its place in its session's list, from 1. The list outlasts a close, after which a server
    /// may open the session again.
    sessions: RefCell<HashMap<String, Vec<Rc<Job>>>>,
    /// For each of those sessions, how many turns in a row reports have started.
    rounds: RefCell<HashMap<String, u32>>,
    /// Those of them that are open, and have their tool and hook.
    with_entries: RefCell<HashSet<String>>,
}

impl Background {
    pub fn new(delegator: Rc<Delegator>) -> Rc<Self> {
        let this = Rc::new(Self {
            delegator,
            sessions: RefCell::default(),
            rounds: RefCell::default(),
            with_entries: RefCell::default(),
        });
        // Each background subagent leaves such an event, so the turns of other sessions do not wake this row.
        let has_had_jobs = Filter::default().with_event::<Awaited>();
        // First, while the turn's own message is the last one.
        this.host()
            .entry::<BeforeTurn>("subagents", ())
            .priority(order::DELIVER)
            .only(has_had_jobs.clone())
            .state(Rc::clone(&this))
            .on(Self::count_rounds)
            .add();
        this.host()
            .entry::<BeforeTurn>("reports", ())
            .only(has_had_jobs)
            .shared_state(Rc::clone(&this))
            .on(Self::before)
            .add();
        let stopping = Rc::clone(&this);
        this.host().on_stop(async move { stopping.warn_of_unfinished() });
        this
    }

    pub fn host(&self) -> &Host {
        &self.delegator.host
    }

    /// Those of the running handler's session.
    pub fn jobs(&self) -> Vec<Rc<Job>> {
        let session = CallContext::current().session.unwrap_or_default();
        self.sessions.borrow().get(&session).cloned().unwrap_or_default()
    }

    /// Starts one, and gives its id.
    pub async fn start(self: &Rc<Self>, request: Delegate) -> Result<usize> {
        let session = CallContext::session()?;
        ensure!(
            self.rounds.borrow().get(&session).is_none_or(|rounds| *rounds < MAX_ROUNDS),
            "reports have started {MAX_ROUNDS} turns in a row, so no more run in the background until the next prompt"
        );
        let cancelled = self.host().stream(WhenCancelled { session: session.clone() });
        // A refusal belongs in this call's result.
        self.delegator.provider_for(&request).await?;
        let job = Rc::new(Job {
            id: self.jobs().len() + 1,
            description: request.task.description.clone(),
            call: CallContext::current().parent,
            begun: Cell::new(false),
            result: watch::Sender::new(None),
            told: Cell::new(false),
            was_cut_off: Cell::new(false),
            stop: Notify::new(),
        });
        let id = job.id;
        let this = Rc::clone(self);
        self.sessions.borrow_mut().entry(session.clone()).or_default().push(Rc::clone(&job));
        self.add_session_entries(session.clone());
        let hold = SessionHold::new(self.host(), &session);
        let stopped = Rc::clone(&job);
        let stop = move || stopped.stop.notify_one();
        let shown = ShownJob::new(self.host(), &session, &format!("subagent {id}"), &job.description, stop);
        self.host().spawn(async move {
            let _hold = hold;
            let stopped = |why| (TurnResult::ended(Outcome::Cancelled, why), false);
            let (result, wakes) = tokio::select! {
                biased;
                _ = cancelled.reply() => {
                    job.was_cut_off.set(true);
                    stopped("it was cancelled with its parent")
                }
                () = job.stop.notified() => stopped("it was stopped"),
                report = this.delegator.delegate(request, || job.begun.set(true)) => match report {
                    Ok(report) => (report.result, true),
                    Err(error) => (TurnResult::ended(Outcome::Failed, format!("{error:#}")), true),
                },
            };
            drop(shown);
            job.result.send_replace(Some(result));
            if wakes
                && job.result.receiver_count() == 0
                && let Some(message) = this.tell(&[job])
            {
                // The session may have been closed, and then nobody needs to know.
                let _ = this.host().call(Steer { session, message, prepared: false }).await;
            }
        });
        self.note_awaited().await?;
        Ok(id)
    }

    async fn note_awaited(&self) -> Result<()> {
        let jobs = self.jobs().into_iter().filter(|job| !job.told.get());
        let awaited = Awaited { descriptions: jobs.map(|job| job.description.clone()).collect() };
        self.host().call(Append { parent: None, if_changed: true, ..Append::of(&awaited)? }).await?;
        Ok(())
    }

    /// Gives a session the tool and the hook at a turn's end until it is closed. Other sessions pay nothing for them.
    fn add_session_entries(self: &Rc<Self>, session: String) {
        if !self.with_entries.borrow_mut().insert(session.clone()) {
            return;
        }
        let from = self.jobs().first().and_then(|job| job.call);
        let host = self.host();
        let this = Rc::clone(self);
        let entries = [
            control::add_tool(self, &session),
            host.entry::<AfterTurn>("subagents", ())
                .scope(&session)
                .state(Rc::clone(self))
                .on(Self::after)
                .add(),
        ];
        host.spawn(async move {
            let mut updates =
                this.host().stream(Subscribe { session: session.clone(), from: from.unwrap_or(u64::MAX) });
            while let Ok(Next::Item(update)) = updates.next().await {
                for event in &update.events {
                    if let Some(Rewound { before, .. }) = event.read() {
                        this.stop_rewound(before..event.seq);
                    }
                }
            }
            this.rounds.borrow_mut().remove(&session);
            this.with_entries.borrow_mut().remove(&session);
            for job in this.jobs().iter().filter(|job| job.is_running()) {
                job.was_cut_off.set(true);
                job.stop.notify_one();
            }
            entries.into_iter().for_each(dsh_sdk::Registration::remove);
        });
    }

    /// Stops the subagents whose calls are among the events that a rewind has taken back. None of them reports.
    fn stop_rewound(&self, events: std::ops::Range<u64>) {
        for job in self.jobs() {
            if job.call.is_some_and(|call| events.contains(&call)) {
                job.told.set(true);
                job.stop.notify_one();
            }
        }
    }

    /// Names the subagents whose work ends unfinished with dsh, or with this row.
    fn warn_of_unfinished(&self) {
        for (session, jobs) in self.sessions.borrow().iter() {
            let unfinished =
                jobs.iter().filter(|job| job.is_running() || job.was_cut_off.get() && !job.told.get());
            let descriptions: Vec<_> = unfinished.map(|job| job.description.as_str()).collect();
            if !descriptions.is_empty() {
                tracing::warn!(
                    "these background subagents of session {session} were stopped before they finished, and a \
                     resume does not restart them: {}",
                    descriptions.join("; ")
                );
            }
        }
    }

    async fn count_rounds(&self, _: Begin) -> Result<()> {
        if !self.jobs().is_empty() {
            let opener =
                log::latest::<UserMessage>(self.host()).await?.and_then(|(message, _)| message.source);
            let mut all = self.rounds.borrow_mut();
            let rounds = all.entry(CallContext::session()?).or_default();
            *rounds = if opener.as_deref() == Some(self.host().row()) { *rounds + 1 } else { 0 };
        }
        Ok(())
    }

    async fn before(self: &Rc<Self>, _: Begin) -> Result<()> {
        if self.jobs().is_empty() {
            let lost = log::latest::<Awaited>(self.host()).await?.unwrap_or_default().0.descriptions;
            if !lost.is_empty() {
                let text =
                    format!("These subagents no longer run, and no report will come: {}", lost.join("; "));
                log::append(self.host(), &self.message(text)).await?;
                self.note_awaited().await?;
            }
            return Ok(());
        }
        self.add_session_entries(CallContext::session()?);
        let latest = Latest { session: CallContext::session()?, kind: Cleared::TYPE.to_owned() };
        let cleared = self.host().call(latest).await?.map(|event| event.seq);
        let mut jobs = self.jobs();
        jobs.retain(|job| job.call > cleared);
        if let Some(message) = self.tell(&jobs) {
            log::append(self.host(), &message).await?;
        }
        self.note_awaited().await
    }

    /// Waits for the running subagents if no later turn could take their reports: when there is no user, dsh exits
    /// after this turn, and a nested session is closed after it.
    async fn after(&self, Ending { result, .. }: Ending) -> Result<Sequel> {
        if user::find(self.host()).await?.is_some() && !Lineage::current(self.host()).await?.is_nested() {
            return self.note_awaited().await.map(|()| Sequel::default());
        }
        let mut jobs = self.jobs();
        jobs.retain(|job| job.is_running());
        all_ended(&jobs).await;
        // One that ended just after the last step has steered, for a turn that would come too late.
        let steered = self.host().call(Admit {}).await?.steered;
        // Logged here, because a later hook may keep the sequel from running.
        let reports = self.tell(&jobs);
        if let Some(reports) = &reports {
            log::append(self.host(), reports).await?;
        }
        self.note_awaited().await?;
        let has_news = steered || reports.is_some();
        if result.outcome != Outcome::Done || !has_news {
            return Ok(Sequel::default());
        }
        Ok(Sequel { message: Some(self.message("Go on, in the light of the last report.".to_owned())) })
    }

    /// A message on those of `jobs` that have ended without the model's knowing.
    fn tell(&self, jobs: &[Rc<Job>]) -> Option<UserMessage> {
        let shorten = |(job, mut text): (&Rc<Job>, String)| {
            if text.len() > MAX_MESSAGE_BYTES {
                text.truncate(text.floor_char_boundary(MAX_MESSAGE_BYTES));
                text += &format!("…\n[Cut here. For all of it, wait for {} with subagent_control.]", job.id);
            }
            text
        };
        let untold = jobs.iter().filter(|job| !job.told.get()).filter_map(|job| Some((job, job.tell()?)));
        let texts: Vec<_> = untold.map(shorten).collect();
        if texts.is_empty() { None } else { Some(self.message(texts.join("\n\n"))) }
    }

    fn message(&self, text: String) -> UserMessage {
        UserMessage { content: vec![Block::text(text)], source: Some(self.host().row().to_owned()) }
    }
}

impl Job {
    pub fn is_running(&self) -> bool {
        self.result.borrow().is_none()
    }

    /// Its report in words for the model, if it has ended.
    pub fn tell(&self) -> Option<String> {
        let account = account(self.result.borrow().as_ref()?);
        self.told.set(true);
        Some(format!("Subagent {} ({}) has ended. Its report:\n{account}", self.id, self.description))
    }

    pub async fn stop(self: &Rc<Self>) {
        self.stop.notify_one();
        all_ended(std::slice::from_ref(self)).await;
    }
}

/// Waits for each of `jobs`, none of which steers meanwhile.
pub async fn all_ended(jobs: &[Rc<Job>]) {
    let mut results: Vec<_> = jobs.iter().map(|job| job.result.subscribe()).collect();
    for result in &mut results {
        let _ = result.wait_for(Option::is_some).await;
    }
}
