//! Agent handles, their open logs, and the archive of stored ones.

mod agent;
mod archive;
mod hooks;
mod images;
mod input;
mod ledger;
mod log;
mod loops;
mod nesting;
mod provenance;
mod relocation;
mod transcript;

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::rc::{Rc, Weak};

use anyhow::{Context, bail, ensure};
use dsh_jobs::JobQueue;
use dsh_sdk::control::Services;
use dsh_sdk::{Fault, Host, Items, Next, Plugin, Result};
use dsh_services::agents::{
    Act, Admit, Admitted, Agents, Cancel, ChooseLoop, Clear, Close, Create, Halt, Inject, ListLoops, Loops,
    Merge, Opened, Prepare, Prepared, Resume, Run, Steer, WhenCancelled, WhenIdle, Withdraw,
};
use dsh_services::cost::Costs;
use dsh_services::events::{Event, Outcome, UserMessage};
use dsh_services::images::Images;
use dsh_services::input::{Delivery as InputDelivery, Origin};
use dsh_services::log::{
    Append, Appended, Latest, Log, Measure, MessageChanges, Messages, Outline, Part, Parts, Publish, Read,
    Size, Spent, Subscribe, Update,
};
use dsh_services::sessions::{NOT_OPEN, Sessions};
use dsh_services::tools::Tools;
use dsh_services::turn::{Actions, Loop, TurnResult};
use dsh_services::{CallContext, project};
use schemars::JsonSchema;
use serde::Deserialize;

use self::agent::{Agent, Delivery, Work};
use self::archive::Archive;
use self::hooks::Hooks;
use self::input::InputHooks;
use self::log::OpenLog;
use self::loops::LoopChooser;
use self::nesting::OpenAgents;
use self::provenance::ProvenanceWriter;

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        Plugin::new("agents", start)
            .description("Holds the open sessions, and runs their turns")
            .provides::<Agents>()
            .provides::<Log>()
            .provides::<dsh_services::archive::Archive>()
            .writes("notes of the stores that have had sessions, in `stores` in the data folder")
            .follows::<Loop>()
            .follows::<Sessions>()
            .uses::<Tools>()
            .uses::<Images>()
            .flag("loop", "loop")
            .without_io()
            .unmappable(),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Config {
    /// The size of a conversation, which is held in memory. Past it, turns fail until `/compact` or `/clear`.
    max_session_bytes: usize,
    /// The loop; by default, the one that a session last had, or the profile's.
    #[serde(rename = "loop")]
    loop_name: Option<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_session_bytes: 1_000_000_000, loop_name: None }
    }
}

struct Handles {
    host: Host,
    config: Config,
    this: Weak<Self>,
    hooks: Rc<Hooks>,
    loops: Rc<LoopChooser>,
    provenance: Rc<ProvenanceWriter>,
    input_hooks: InputHooks,
    archive: Rc<Archive>,
    /// The store that the open sessions were last known to be in.
    store: RefCell<Option<String>>,
    /// The open sessions of which a swap may have left a copy in the earlier store.
    swapped: RefCell<HashSet<String>>,
    open: Rc<OpenAgents>,
    /// By session, the resumes and closes that are under way.
    queues: RefCell<HashMap<String, JobQueue>>,
}

async fn start(host: Host, config: Config) -> Result<()> {
    let loops = Rc::new(LoopChooser::new(&host, config.loop_name.clone()).await?);
    let handles = Rc::new_cyclic(|this| Handles {
        host: host.clone(),
        config,
        this: this.clone(),
        hooks: Rc::new(Hooks::new(&host)),
        loops,
        provenance: Rc::new(ProvenanceWriter::new(&host)),
        input_hooks: InputHooks::new(&host),
        archive: Archive::start(&host),
        store: RefCell::default(),
        swapped: RefCell::default(),
        open: Rc::default(),
        queues: RefCell::default(),
    });
    host.provide::<Agents>()
        .state(Rc::clone(&handles))
        .on(Handles::create)
        .on(Handles::resume)
        .on_stream(Handles::prepare)
        .on(Handles::run)
        .on(Handles::steer)
        .on(Handles::inject)
        .on(Handles::withdraw)
        .on(Handles::cancel)
        .on(Handles::halt)
        .on(Handles::when_idle)
        .on(Handles::when_cancelled)
        .on(Handles::clear)
        .on(Handles::close)
        .on(Handles::admit)
        .on(Handles::act)
        .on(Handles::merge)
        .on(Handles::loops)
        .on(Handles::choose_loop)
        .add();
    host.provide::<Log>()
        .state(Rc::clone(&handles))
        .on(Handles::append)
        .on(Handles::messages)
        .on(Handles::measure)
        .on(Handles::spent)
        .on(Handles::outline)
        .on_stream(Handles::parts)
        .on_cached(&[], Handles::latest)
        .on_stream(Handles::read)
        .on(Handles::publish)
        .on_stream(Handles::subscribe)
        .add();
    host.spawn(Rc::clone(&handles).follow_store());
    host.on_stop(async move {
        // The innermost first, so that each can still tell those around it of a request that is cut off.
        let mut agents: Vec<_> = handles.open.borrow().values().cloned().collect();
        agents.sort_by_key(|agent| Reverse(agent.ancestors.len()));
        for agent in agents {
            handles.open.borrow_mut().remove(&agent.log.id);
            // The same edit may have replaced the store.
            let copied = handles.copy_to_store(&agent.log).await;
            if let Err(error) = agent.shut().await.and(copied) {
                tracing::warn!("session {}: {error:#}", agent.log.id);
            }
        }
    });
    Ok(())
}

/// Having no store is no failure, since the next one's arrival starts another copy.
fn warn_of_failed_copy(session: &str, error: &anyhow::Error) {
    if !error.downcast_ref().is_some_and(Fault::is_absence) {
        tracing::warn!("session {session}: {error:#}");
    }
}

impl Handles {
    fn get(&self, session: &str) -> Result<Rc<Agent>, Fault> {
        let agent = self.open.borrow().get(session).cloned();
        agent.ok_or_else(|| Fault::new(NOT_OPEN, format!("session {session:?} is not open")))
    }

    fn add_open(&self, log: OpenLog) -> Opened {
        let opened = log.opened();
        let loops = Rc::clone(&self.loops);
        let provenance = Rc::clone(&self.provenance);
        let agent = Agent::new(self.host.clone(), Rc::clone(&self.hooks), loops, provenance, &self.open, log);
        self.open.borrow_mut().insert(opened.session.clone(), Rc::new(agent));
        opened
    }

    /// Runs `job` after the session's earlier resumes and closes, and to its end even if the caller
    /// goes. Two copies of one log, or half of one, would each write to the store.
    async fn exclusively<T: 'static>(
        &self,
        session: String,
        job: impl AsyncFnOnce(&Self, String) -> Result<T> + 'static,
    ) -> Result<T> {
        let this = self.this.upgrade().context("the agent has stopped")?;
        let result = {
            let mut queues = self.queues.borrow_mut();
            queues.retain(|_, queue| !queue.is_idle());
            let queue = queues.entry(session.clone()).or_insert_with(|| JobQueue::new(&self.host, ()));
            queue.run(async move |_: &mut ()| job(&this, session).await)
        };
        result.await?
    }

    /// Copies the open logs into a store that is swapped in, without waiting for their next event.
    async fn follow_store(self: Rc<Self>) {
        let mut changes = self.host.watch::<Services>();
        while let Ok(Next::Item(())) = changes.next().await {
            let agents: Vec<_> = self.open.borrow().values().cloned().collect();
            if !agents.is_empty() {
                self.note_store().await;
            }
            for agent in agents {
                match self.copy_to_store(&agent.log).await {
                    Ok(()) => self.remove_stale_copies(agent.log.id.clone()).await,
                    // It was copied as it closed.
                    Err(_) if self.get(&agent.log.id).is_err() => {}
                    Err(error) => warn_of_failed_copy(&agent.log.id, &error),
                }
            }
        }
    }

    /// Takes note of the present store, and of the open sessions if it is another one than the last time.
    async fn note_store(&self) {
        let Some(store) = self.archive.note_present().await else { return };
        let last = self.store.replace(Some(store.clone()));
        if last.is_some_and(|last| last != store) {
            self.swapped.borrow_mut().extend(self.open.borrow().keys().cloned());
        }
    }

    /// Brings the present store up to date. If other people can read that store and it lacks the session, it
    /// gets it only with the next event, so that a mere swap publishes nothing.
    async fn copy_to_store(&self, log: &OpenLog) -> Result<()> {
        if log.find_in_store().await?.is_none() {
            if self.archive.is_shared().await {
                return Ok(());
            }
            self.archive.note_present().await;
        }
        log.reopen().await
    }

    /// Removes what a swap has left of the session in earlier stores. If that fails, the next resume does it.
    async fn remove_stale_copies(&self, session: String) {
        if !self.swapped.borrow().contains(&session) {
            return;
        }
        let remove = async |this: &Self, session: String| {
            let agent = this.get(&session)?;
            if agent.log.find_in_store().await?.is_some() {
                this.swapped.borrow_mut().remove(&session);
                this.archive.remove_stale_copies(&agent.log).await?;
            }
            Ok(())
        };
        if let Err(error) = self.exclusively(session, remove).await {
            tracing::debug!("a copy may stay in an earlier store: {error:#}");
        }
    }

    async fn load(&self, session: String) -> Result<Opened> {
        self.archive.bring_over(&session).await?;
        let log = OpenLog::load(&self.host, session, self.config.max_session_bytes).await?;
        self.note_store().await;
        self.input_hooks.prime(&log).await;
        Ok(self.add_open(log))
    }

    async fn create(&self, Create { cwd, parent, history, branch }: Create) -> Result<Opened> {
        let workspace = &self.host.environment().cwd;
        let cwd = cwd.map_or_else(|| workspace.clone(), |cwd| workspace.join(cwd));
        ensure!(cwd.is_dir(), "{} is not a folder", cwd.display());
        project::check(&self.host, workspace, &cwd).await?;
        self.note_store().await;
        let source = match &parent {
            _ if !history => None,
            Some(parent) => Some(self.get(&parent.session)?),
            None => bail!(Fault::new(Fault::INVALID, "only a session with a parent can have its history")),
        };
        let history = source.as_ref().map(|source| &source.log);
        let log =
            OpenLog::create(&self.host, cwd, parent, branch, history, self.config.max_session_bytes).await?;
        let opened = self.add_open(log);
        self.input_hooks.prime(&self.get(&opened.session)?.log).await;
        Ok(opened)
    }

    async fn resume(&self, Resume { session }: Resume) -> Result<Opened> {
        let resume = async |this: &Self, session: String| match this.get(&session) {
            Ok(agent) => Ok(agent.log.opened()),
            Err(_) => this.load(session).await,
        };
        self.exclusively(session, resume).await
    }

    async fn prepare(&self, request: Prepare, call: Items<()>) -> Result<Prepared> {
        let agent = self.get(&request.session)?;
        agent.check_config().await?;
        self.input_hooks.prepare(&agent.log, request, Some(call.caller())).await
    }

    /// Shows the hooks a message that no front end has prepared.
    async fn prepare_unless(
        &self,
        is_prepared: bool,
        agent: &Agent,
        message: UserMessage,
        delivery: InputDelivery,
    ) -> Result<Prepared> {
        if is_prepared {
            return Ok(Prepared { message: Some(message), ..Prepared::default() });
        }
        agent.check_config().await?;
        let origin = if message.source.is_some() {
            Origin::Plugin
        } else if agent.ancestors.is_empty() {
            Origin::Program
        } else {
            Origin::Agent
        };
        self.input_hooks
            .prepare(&agent.log, Prepare { message, origin, delivery, ..Prepare::default() }, None)
            .await
    }

    async fn run(&self, Run { session, message, prepared }: Run) -> Result<TurnResult> {
        let agent = self.get(&session)?;
        let goes_on = prepared && message.content.is_empty();
        let Prepared { message, notice } = tokio::select! {
            biased;
            prepared = self.prepare_unless(prepared, &agent, message, InputDelivery::Run) => prepared?,
            _ = agent.when_cancelled() => return Ok(TurnResult::ended(Outcome::Cancelled, "the turn was cancelled")),
        };
        drop(agent);
        let Some(message) = message else { return Ok(TurnResult::done(notice)) };
        let messages = if goes_on { Vec::new() } else { vec![message] };
        let result = self.get(&session)?.run(Work::Answer(messages)).await;
        // A shared store has got the session only now.
        self.remove_stale_copies(session).await;
        result
    }

    async fn steer(&self, Steer { session, message, prepared }: Steer) -> Result<()> {
        let agent = self.get(&session)?;
        if let Some(message) =
            self.prepare_unless(prepared, &agent, message, InputDelivery::Steer).await?.message
        {
            // The session may have been closed while the hooks ran.
            self.get(&session)?.post(message, Delivery::Steer);
        }
        Ok(())
    }

    async fn inject(&self, Inject { session, message, prepared }: Inject) -> Result<()> {
        let agent = self.get(&session)?;
        if let Some(message) =
            self.prepare_unless(prepared, &agent, message, InputDelivery::Inject).await?.message
        {
            self.get(&session)?.post(message, Delivery::Inject);
        }
        Ok(())
    }

    async fn withdraw(&self, Withdraw { session, message }: Withdraw) -> Result<bool> {
        Ok(self.get(&session)?.withdraw(&message))
    }

    async fn cancel(&self, Cancel { session }: Cancel) -> Result<()> {
        let agent = self.get(&session)?;
        drop(agent.cancel().await);
        Ok(())
    }

    async fn halt(&self, Halt { session, turn, reason }: Halt) -> Result<()> {
        self.get(&session)?.halt(turn, reason);
        Ok(())
    }

    async fn when_idle(&self, WhenIdle { session }: WhenIdle) -> Result<()> {
        self.get(&session)?.when_idle().await
    }

    async fn when_cancelled(&self, WhenCancelled { session }: WhenCancelled) -> Result<()> {
        self.get(&session)?.when_cancelled().await
    }

    async fn clear(&self, Clear { session }: Clear) -> Result<()> {
        self.get(&session)?.clear().await
    }

    async fn close(&self, Close { session }: Close) -> Result<()> {
        self.remove_stale_copies(session.clone()).await;
        let close = async |this: &Self, session: String| {
            let agent = this.get(&session)?;
            let _idle = agent.cancel().await;
            // A store that has only just been swapped in may still lack it.
            if let Err(error) = this.copy_to_store(&agent.log).await {
                warn_of_failed_copy(&session, &error);
            }
            this.swapped.borrow_mut().remove(&session);
            this.open.borrow_mut().remove(&session);
            agent.shut().await
        };
        self.exclusively(session, close).await
    }

    async fn admit(&self, _: Admit) -> Result<Admitted> {
        let CallContext { session, turn, .. } = CallContext::try_current()?;
        let agent = self.get(&session.context("only a loop admits messages")?)?;
        // The turn may end while this waits.
        agent.scale_waiting_images().await;
        agent.log.ensure_turn(turn)?;
        Ok(Admitted { steered: agent.admit().await? })
    }

    async fn act(&self, Act { session, action }: Act) -> Result<TurnResult> {
        let actions = self.host.list::<Actions>(Some(&session)).await?;
        let found = actions.into_iter().find(|entry| entry.name == action);
        let found = found.with_context(|| format!("there is no action `{action}`"))?;
        self.get(&session)?.run(Work::Act(found)).await
    }

    async fn merge(&self, Merge { session }: Merge) -> Result<()> {
        let parent = self.get(&CallContext::session()?)?;
        let nested = self.get(&session)?;
        ensure!(
            nested.ancestors.first() == Some(&parent.log.id),
            "session {session} is not nested in this one"
        );
        ensure!(!nested.log.is_in_turn(), "session {session} is still in a turn");
        ensure!(parent.log.is_in_turn(), "messages can be merged only during a turn");
        parent.log.ensure_turn(CallContext::try_current()?.turn)?;
        parent.log.merge(&nested.log)?;
        parent.log.flush(false).await
    }

    async fn loops(&self, _: ListLoops) -> Result<Loops> {
        let Some(session) = CallContext::try_current()?.session else { return self.loops.list(&[]).await };
        let agent = self.get(&session)?;
        let mut lineage = agent.open_ancestors();
        lineage.insert(0, agent);
        self.loops.list(&lineage).await
    }

    async fn choose_loop(&self, ChooseLoop { name }: ChooseLoop) -> Result<()> {
        self.loops.choose(&self.get(&CallContext::session()?)?.log, name).await
    }

    async fn append(&self, request: Append) -> Result<Appended> {
        let agent = self.get(&request.session)?;
        self.provenance.before_event(&agent.log, &request.kind).await;
        Ok(Appended { seq: agent.log.append(request).await? })
    }

    async fn messages(&self, request: Messages) -> Result<MessageChanges> {
        self.get(&request.session)?.log.messages(&request)
    }

    async fn measure(&self, Measure { session }: Measure) -> Result<Size> {
        Ok(self.get(&session)?.log.transcript()?.size())
    }

    async fn spent(&self, Spent { session }: Spent) -> Result<Costs> {
        Ok(self.get(&session)?.log.costs())
    }

    async fn outline(&self, Outline { session }: Outline) -> Result<Vec<Part>> {
        Ok(self.get(&session)?.log.transcript()?.outline().to_vec())
    }

    async fn parts(&self, Parts { session }: Parts, batches: Items<Vec<Part>>) -> Result<()> {
        let all = self.get(&session)?.log.transcript()?.outline_in_batches();
        for batch in all {
            batches.send(batch).await?;
        }
        Ok(())
    }

    async fn latest(&self, Latest { session, kind }: Latest) -> Result<Option<Event>> {
        self.get(&session)?.log.latest(&kind)
    }

    async fn read(&self, Read { session, from, types }: Read, batches: Items<Vec<Event>>) -> Result<()> {
        self.get(&session)?.log.read(from as usize, &types, batches).await
    }

    async fn publish(&self, Publish { session, deltas, outputs }: Publish) -> Result<()> {
        let agent = self.get(&session)?;
        agent.log.ensure_turn(CallContext::try_current()?.turn)?;
        agent.log.publish(deltas);
        agent.log.publish_outputs(outputs);
        Ok(())
    }

    async fn subscribe(&self, Subscribe { session, from }: Subscribe, updates: Items<Update>) -> Result<()> {
        self.get(&session)?.log.feed(from as usize, updates).await
    }
}
