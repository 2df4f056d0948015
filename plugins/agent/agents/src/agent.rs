//! One session's turns: their queue, their cancellation, and the messages that wait for a step.

use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::rc::{Rc, Weak};
use std::time::Duration;

use anyhow::ensure;
use dsh_jobs::JobQueue;
use dsh_sdk::{Entry, Host, Registration, Result, context};
use dsh_services::CallContext;
use dsh_services::agents::{OpenSession, OpenSessions, RunningSessions, SessionHold};
use dsh_services::events::{Cleared, EventData, Outcome, SessionStart, UserMessage, now};
use dsh_services::images::any_in;
use dsh_services::tools::Salvage;
use dsh_services::turn::{Actions, Perform, TurnResult};
use tokio::sync::{MutexGuard, oneshot, watch};

use crate::hooks::Hooks;
use crate::images;
use crate::log::OpenLog;
use crate::loops::{Chosen, LoopChooser};
use crate::nesting::{self, OpenAgents};
use crate::provenance::ProvenanceWriter;

/// How long a turn's end waits for the output of the calls that it cuts short.
const SALVAGE_TIMEOUT: Duration = Duration::from_secs(2);
/// The events that nested sessions pass on are written no more often than this.
const FLUSH_INTERVAL: Duration = Duration::from_millis(250);

pub struct Agent {
    pub log: OpenLog,
    /// The sessions that it is nested in, from its parent outwards.
    pub ancestors: Vec<String>,
    open: Weak<OpenAgents>,
    flushing: Cell<Flushing>,
    host: Host,
    hooks: Rc<Hooks>,
    loops: Rc<LoopChooser>,
    provenance: Rc<ProvenanceWriter>,
    /// Its entry among the open sessions.
    listing: Cell<Option<Registration>>,
    /// Its turns, and the other jobs that must come between turns.
    queue: JobQueue,
    /// How many jobs are running or queued.
    jobs: watch::Sender<usize>,
    /// Each send cancels the jobs that exist then.
    cancels: watch::Sender<()>,
    /// Sent at each cancel, also at one of a single turn by its caller. `when_cancelled` waits for it.
    stops: watch::Sender<()>,
    /// Messages for the next step.
    inbox: RefCell<Vec<Waiting>>,
    /// That of the latest turn.
    halt: RefCell<Option<HaltSwitch>>,
}

/// What a turn is for.
pub enum Work {
    /// The loop answers these messages, and those that wait.
    Answer(Vec<UserMessage>),
    /// A plugin acts in the loop's place.
    Act(Entry<Actions>),
}

/// The state of the task that writes what nested sessions have passed on.
#[derive(Clone, Copy, PartialEq)]
enum Flushing {
    Idle,
    /// There are events for its next write.
    Due,
    /// It has begun a write, and nothing has come since.
    Resting,
}

/// What a message that waits for a step does if no step comes.
#[derive(Clone, Copy, PartialEq)]
pub enum Delivery {
    /// It starts or prolongs a turn.
    Steer,
    /// It is only logged.
    Inject,
}

struct Waiting {
    message: UserMessage,
    delivery: Delivery,
    /// Whether it has images that have not been scaled yet.
    needs_scaling: bool,
}

/// Ends one turn at a limit.
struct HaltSwitch {
    turn: u64,
    reason: oneshot::Sender<String>,
}

/// How a turn has ended, and what follows.
struct Ended {
    result: TurnResult,
    /// The messages that start a sequel, if there is to be one.
    sequel: Vec<UserMessage>,
}

impl From<TurnResult> for Ended {
    fn from(result: TurnResult) -> Self {
        Self { result, sequel: Vec::new() }
    }
}

impl Agent {
    pub fn new(
        host: Host,
        hooks: Rc<Hooks>,
        loops: Rc<LoopChooser>,
        provenance: Rc<ProvenanceWriter>,
        open: &Rc<OpenAgents>,
        log: OpenLog,
    ) -> Self {
        let start =
            log.latest(SessionStart::TYPE).ok().flatten().and_then(|start| start.read::<SessionStart>());
        let meta = OpenSession { cwd: log.cwd.clone(), parent: start.and_then(|start| start.parent) };
        let parent = meta.parent.as_ref().map(|parent| parent.session.clone());
        let ancestors = nesting::ancestors(open, &log.id, parent);
        if !ancestors.is_empty() {
            let open = Rc::downgrade(open);
            let session = log.id.clone();
            let ancestors = ancestors.clone();
            log.listen(move |notice| {
                if let Some(open) = open.upgrade() {
                    nesting::pass_on(&open, &session, &ancestors, notice);
                }
            });
        }
        let listing = Some(host.entry::<OpenSessions>(&log.id, meta).add()).into();
        Self {
            log,
            ancestors,
            open: Rc::downgrade(open),
            flushing: Cell::new(Flushing::Idle),
            queue: JobQueue::new(&host, ()),
            host,
            hooks,
            loops,
            provenance,
            listing,
            jobs: watch::Sender::default(),
            cancels: watch::Sender::default(),
            stops: watch::Sender::default(),
            inbox: RefCell::default(),
            halt: RefCell::default(),
        }
    }

    /// The open sessions that it is nested in, from its parent outwards.
    pub fn open_ancestors(&self) -> Vec<Rc<Self>> {
        let Some(open) = self.open.upgrade() else { return Vec::new() };
        self.ancestors.iter().map_while(|id| open.borrow().get(id).cloned()).collect()
    }

    pub async fn run(self: Rc<Self>, work: Work) -> Result<TurnResult> {
        let (mut reply, result) = oneshot::channel();
        self.enqueue(async move |agent, mut cancels| {
            let result = if reply.is_closed() || cancels.has_changed().unwrap_or(true) {
                cancelled()
            } else {
                let cancel = async {
                    tokio::select! { _ = cancels.changed() => {}, () = reply.closed() => {} }
                };
                agent.turns(work, cancel).await
            };
            let _ = reply.send(result);
        });
        Ok(result.await?)
    }

    /// Leaves a message for the running turn, and queues a job in case that turn does not take it.
    pub fn post(self: Rc<Self>, message: UserMessage, delivery: Delivery) {
        let needs_scaling = any_in(&message.content);
        self.inbox.borrow_mut().push(Waiting { message, delivery, needs_scaling });
        // The sender is answered before the job begins, and the session must not look idle in between.
        let hold = SessionHold::new(&self.host, &self.log.id);
        self.enqueue(async move |agent, mut cancels| {
            let _hold = hold;
            let steered = any_steers(&agent.inbox.borrow());
            if steered && !cancels.has_changed().unwrap_or(true) {
                agent.turns(Work::Answer(Vec::new()), async { drop(cancels.changed().await) }).await;
            } else if let Err(error) = agent.admit().await {
                tracing::warn!("session {}: {error:#}", agent.log.id);
            }
        });
    }

    /// Stores the log beside the caller's work, so that a nested session's step never waits for this one.
    pub fn flush_soon(self: Rc<Self>) {
        if self.flushing.replace(Flushing::Due) != Flushing::Idle {
            return;
        }
        self.host.clone().spawn(context::detached(async move {
            while self.flushing.replace(Flushing::Resting) == Flushing::Due {
                if let Err(error) = self.log.flush(false).await {
                    tracing::debug!("session {} is left for its next write: {error:#}", self.log.id);
                }
                tokio::time::sleep(FLUSH_INTERVAL).await;
            }
            self.flushing.set(Flushing::Idle);
        }));
    }

    /// Gives whether the message was still waiting.
    pub fn withdraw(&self, message: &UserMessage) -> bool {
        let mut inbox = self.inbox.borrow_mut();
        let Some(at) = inbox.iter().position(|waiting| waiting.message == *message) else { return false };
        inbox.remove(at);
        true
    }

    /// A message stays in the inbox meanwhile, so it can be withdrawn, and a cancel does not lose it.
    pub async fn scale_waiting_images(&self) {
        loop {
            let next = self.inbox.borrow().iter().find(|it| it.needs_scaling).map(|it| it.message.clone());
            let Some(original) = next else { return };
            let scaled = images::scaled(&self.host, original.clone()).await;
            let mut inbox = self.inbox.borrow_mut();
            if let Some(at) = inbox.iter().position(|it| it.needs_scaling && it.message == original) {
                let delivery = inbox[at].delivery;
                let ready = |message| Waiting { message, delivery, needs_scaling: false };
                inbox.splice(at..=at, scaled.into_iter().map(ready));
            }
        }
    }

    /// Moves the waiting messages into the log. Gives whether one of them steers.
    pub async fn admit(&self) -> Result<bool> {
        self.scale_waiting_images().await;
        let inbox = self.inbox.take();
        for Waiting { message, delivery, .. } in &inbox {
            if *delivery == Delivery::Steer && message.source.is_none() {
                self.log.push_returnable(message)?;
            } else {
                self.log.push(message)?;
            }
        }
        self.log.flush_or_take_back(false).await?;
        self.check_config().await?;
        Ok(any_steers(&inbox))
    }

    /// Fails if the session's folder and this process no longer have the same project config. Trust can change at
    /// any time, so this comes before each message and each step.
    pub async fn check_config(&self) -> Result<()> {
        let environment = self.host.environment();
        // A folder in dsh's cache has no config that could change, and passed the check when the session opened.
        if self.log.cwd.starts_with(&environment.folders.cache) {
            return Ok(());
        }
        Ok(dsh_services::project::check(&self.host, &environment.cwd, &self.log.cwd).await?)
    }

    /// Cancels every job. No later one starts while the guard lives.
    pub async fn cancel(&self) -> MutexGuard<'_, ()> {
        self.cancels.send_replace(());
        self.stops.send_replace(());
        self.queue.lock().await
    }

    pub fn halt(&self, turn: u64, reason: String) {
        if let Some(switch) = self.halt.borrow_mut().take_if(|switch| switch.turn == turn) {
            let _ = switch.reason.send(reason);
        }
    }

    pub async fn when_idle(&self) -> Result<()> {
        self.jobs.subscribe().wait_for(|jobs| *jobs == 0).await?;
        Ok(())
    }

    pub async fn when_cancelled(&self) -> Result<()> {
        Ok(self.stops.subscribe().changed().await?)
    }

    pub async fn clear(&self) -> Result<()> {
        let _idle = self.cancel().await;
        self.log.push(&Cleared {})?;
        self.log.flush(true).await
    }

    /// Ends the turn that the plugin's stop has cut short, if there is one, and closes the log.
    pub async fn shut(&self) -> Result<()> {
        self.cancels.send_replace(());
        self.stops.send_replace(());
        self.log.invalidate_replies();
        if let Some(listing) = self.listing.take() {
            listing.remove();
        }
        self.end_turn(&TurnResult::ended(Outcome::Cancelled, "the agent was stopped")).await?;
        self.log.end_branches(None, "its session was closed")?;
        self.admit().await?;
        self.log.close().await
    }

    /// A job is a task of its own, so that a turn ends in the log even if its caller has gone. It takes
    /// nothing from that caller's context, which may be another session's.
    fn enqueue(self: Rc<Self>, job: impl AsyncFnOnce(&Self, watch::Receiver<()>) + 'static) {
        let cancels = self.cancels.subscribe();
        self.jobs.send_modify(|jobs| *jobs += 1);
        let agent = Rc::clone(&self);
        drop(self.queue.run(async move |_: &mut ()| {
            context::detached(job(&agent, cancels)).await;
            agent.jobs.send_modify(|jobs| *jobs -= 1);
        }));
    }

    fn context(&self, turn: u64) -> CallContext {
        let session = Some(self.log.id.clone());
        let cwd = Some(self.log.cwd.clone());
        CallContext { session, cwd, turn: Some(turn), ..CallContext::default() }
    }

    async fn end_turn(&self, result: &TurnResult) -> Result<()> {
        let mut partials = Vec::new();
        if let Some(turn) = self.log.turn_with_pending_calls() {
            let asking = self.context(turn).scope(self.host.call(Salvage {}));
            // `tools` may be what has gone. Each call gets a result all the same.
            if let Ok(Ok(salvaged)) = tokio::time::timeout(SALVAGE_TIMEOUT, asking).await {
                partials = salvaged;
            }
        }
        let subagents = self.log.awaited_subagents();
        let nested_requests =
            self.open.upgrade().map_or(0, |open| nesting::unanswered_requests(&open, &subagents));
        self.log.end_turn(result, &partials, nested_requests, now())
    }

    /// Runs a turn, and then each sequel that the hooks ask for.
    async fn turns(&self, mut work: Work, cancel: impl Future<Output = ()>) -> TurnResult {
        let mut cancel = pin!(cancel);
        let mut round = 0;
        let running = self.host.entry::<RunningSessions>(&self.log.id, ()).add();
        loop {
            let Ended { result, sequel } = self.turn(work, round, cancel.as_mut()).await;
            if result.outcome == Outcome::Cancelled {
                self.stops.send_replace(());
            }
            if sequel.is_empty() {
                running.remove();
                return result;
            }
            work = Work::Answer(sequel);
            round += 1;
        }
    }

    /// Runs one turn until it ends, is halted or is cancelled, and logs its end.
    async fn turn(&self, work: Work, round: u32, cancel: impl Future<Output = ()>) -> Ended {
        let (messages, action) = match work {
            Work::Answer(messages) => (messages, None),
            Work::Act(action) => (Vec::new(), Some(action)),
        };
        let earlier_messages = self.inbox.borrow().len();
        // A cancel waits for this, so that a turn which has begun always has its message.
        let mut scaled = Vec::new();
        for message in messages {
            scaled.extend(images::scaled(&self.host, message).await);
        }
        let chosen = self.loops.for_turn(&self.log, &self.open_ancestors()).await;
        self.provenance.before_turn(&self.log, chosen.as_ref().ok().and_then(Option::as_ref)).await;
        let (halt, halted) = oneshot::channel();
        let answer = Cell::new(String::new());
        let work = async {
            let turn = self.log.start_turn()?;
            self.halt.replace(Some(HaltSwitch { turn, reason: halt }));
            if let Some(action) = action {
                // Waiting messages stay for a turn that answers them, and no hook prolongs this one.
                self.log.flush(false).await?;
                return Ok(self.context(turn).scope(async { action.call(Perform {}).await }).await?.into());
            }
            let steering = |message| Waiting { message, delivery: Delivery::Steer, needs_scaling: false };
            // They go before those that have come while the turn was being prepared.
            let at = earlier_messages.min(self.inbox.borrow().len());
            self.inbox.borrow_mut().splice(at..at, scaled.into_iter().map(steering));
            self.admit().await?;
            ensure!(
                self.log.transcript()?.awaits_reply(),
                "there is nothing to answer: give the turn a message"
            );
            self.context(turn).scope(self.run_loop_and_hooks(chosen?, round, &answer)).await
        };
        let ended: Ended = tokio::select! {
            biased;
            Ok(reason) = halted => {
                TurnResult { answer: answer.take(), ..TurnResult::ended(Outcome::Limit, reason) }.into()
            }
            ended = work => ended.unwrap_or_else(|error| failed(error).into()),
            () = cancel => cancelled().into(),
        };
        let mut result = ended.result.clone();
        if result.outcome == Outcome::Cancelled && result.answer.is_empty() {
            // The loop may have answered before the cancel came. The log keeps that.
            result.answer = answer.take();
        }
        let logged = async {
            self.end_turn(&result).await?;
            self.log.flush_or_take_back(true).await
        };
        match logged.await {
            Ok(()) => ended,
            Err(_) if ended.result.outcome == Outcome::Failed => ended.result.into(),
            Err(error) => TurnResult { answer: ended.result.answer, ..failed(error) }.into(),
        }
    }

    /// It leaves the loop's answer in `answer` too, since a hook may halt the turn after that.
    async fn run_loop_and_hooks(
        &self,
        chosen: Option<Chosen>,
        round: u32,
        answer: &Cell<String>,
    ) -> Result<Ended> {
        self.hooks.begin().await?;
        let result = self.loops.run(chosen).await.unwrap_or_else(failed);
        answer.set(result.answer.clone());
        Ok(match self.hooks.end(&result, round).await {
            Ok(sequel) => Ended { result, sequel },
            Err(error) => TurnResult { answer: result.answer, ..failed(error) }.into(),
        })
    }
}

fn any_steers(inbox: &[Waiting]) -> bool {
    inbox.iter().any(|waiting| waiting.delivery == Delivery::Steer)
}

fn failed(error: anyhow::Error) -> TurnResult {
    TurnResult::ended(Outcome::Failed, format!("{error:#}"))
}

fn cancelled() -> TurnResult {
    TurnResult::ended(Outcome::Cancelled, "the turn was cancelled")
}
