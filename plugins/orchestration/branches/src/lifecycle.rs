//! Opening and ending branches.
//!
//! `agents` logs the end of a branch that is still open when its turn ends or its parent closes, since no plugin can
//! append to a closed log. So each branch follows its parent's log, and is released when its end is there.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use dsh_nesting::Inheritance;
use dsh_sdk::{Fault, Next, blocking, context};
use dsh_services::agents::{ChooseLoop, Create, SessionHold};
use dsh_services::branches::{self, BranchEnd, Discard, Open};
use dsh_services::events::{Event, Parent, TurnEnd, TurnStart};
use dsh_services::lineage::Lineage;
use dsh_services::llm::Overrides;
use dsh_services::log::{self, Append, Subscribe};
use dsh_services::modes::{Adapt, Mode};
use dsh_services::sandbox::{Enclosure, Enclosures};
use dsh_services::subagents::{SubagentStart, TOO_DEEP};
use dsh_services::turn::{AfterTurn, Ending, Sequel};
use dsh_services::{CallContext, order};
use futures_util::future::join_all;
use tokio::sync::{Mutex, Semaphore};

use crate::branch::{Branch, Family, Resources};
use crate::copy::{Limits, PrivateCopy, Source};
use crate::{Service, progress};

/// Limit: How long dsh's exit waits for the removal of branches' files. Past it, that goes on in the background.
const REMOVAL_AT_STOP: Duration = Duration::from_secs(2);

impl Service {
    pub(crate) async fn open(self: &Rc<Self>, request: Open) -> Result<branches::Branch> {
        let this = Rc::clone(self);
        let opening = async move { this.create(request).await };
        let this = Rc::clone(self);
        let give_up = async move |branch: Rc<Branch>| this.drop_branch(&branch, "it was given up").await;
        let branch = self.to_the_end(opening, give_up).await?;
        Ok(branches::Branch { session: branch.id().to_owned(), cwd: branch.session.cwd.clone() })
    }

    async fn create(self: &Rc<Self>, request: Open) -> Result<Rc<Branch>> {
        let host = &self.host;
        let turn = self.running_turn().await?;
        let lineage = Lineage::current(host).await?;
        let parent = lineage.sessions.first().context("only an open session can have branches")?;
        let depth = self.depth_within(&lineage)?;
        let family = self.family_of(&lineage.root().unwrap_or(parent).id);
        let room = Arc::clone(&family.room).try_acquire_owned().ok().with_context(|| {
            format!("at most {} branches can be open at once (`branches.max_open`)", self.config.max_open)
        })?;

        let source = Source {
            workspace: parent.start.cwd.clone(),
            environment: host.environment().clone(),
            hidden: self.hidden().await?,
            limits: Limits { max_files: self.config.max_files, max_bytes: self.config.max_bytes },
            trash: self.trash.clone(),
        };
        let made = blocking(move || PrivateCopy::make(&source)).await;
        // It now has what the sweep has found, and a copy that has failed.
        self.empty_trash_soon();
        let copy = Arc::new(made?);
        let event = CallContext::try_current()?.parent;
        let nested_in = Some(Parent { session: parent.id.clone(), event });
        let description = request.description.clone();
        let create = Create {
            cwd: Some(copy.cwd()),
            parent: nested_in,
            history: true,
            branch: Some(description.clone()),
        };
        let session = host.call(create).await?;

        let enclosure = Enclosure { folder: copy.top.clone(), temp: copy.temp(), ..Enclosure::default() };
        let enclosure = host.entry::<Enclosures>(&session.session, enclosure).add();
        let hold = SessionHold::new(host, &session.session);
        let branch = Rc::new(Branch {
            session,
            description,
            parent: parent.id.clone(),
            turn,
            depth,
            family,
            resources: RefCell::new(Some(Resources { copy, enclosure, _hold: hold, _room: room })),
            // It needs none until its start is in the log.
            has_end: Cell::new(true),
            ended: Default::default(),
            access: Arc::default(),
        });
        self.branches.borrow_mut().insert(branch.id().to_owned(), Rc::clone(&branch));
        if let Err(error) = self.set_up(&branch, request).await {
            self.drop_branch(&branch, &format!("{error:#}")).await;
            return Err(error);
        }
        Ok(branch)
    }

    /// Hands on the parent's settings, and logs the branch's start.
    async fn set_up(self: &Rc<Self>, branch: &Rc<Branch>, request: Open) -> Result<()> {
        let turn = branch.turn;
        let host = &self.host;
        let Open { description, loop_name } = request;
        let Mode { name, tools, program_tools, persona, .. } = Mode::current(host).await?;
        let inheritance = Inheritance {
            route: dsh_nesting::route(host, Overrides::default()).await?,
            mode: name,
            adapt: Adapt { tools: Some(tools), program_tools, persona },
            must_adapt: false,
        };
        dsh_nesting::within(&branch.session, inheritance.apply(host)).await?;
        if let Some(name) = loop_name {
            dsh_nesting::within(&branch.session, async { host.call(ChooseLoop { name }).await }).await?;
        }
        progress::hand_down(host, &branch.session).await?;

        let start = SubagentStart { session: branch.id().to_owned(), description, branch: true };
        let started = host.call(Append { turn, ..Append::of(&start)? }).await?;
        branch.has_end.set(false);
        self.add_turn_hook();
        host.spawn(context::detached(Rc::clone(self).follow_parent(Rc::clone(branch), started.seq)));
        ensure!(self.running_turn().await? == turn, "the turn ended while its branch was opened");
        Ok(())
    }

    /// A turn that ends in order discards its branches first, since dsh may exit right after it.
    /// The hook comes with the first branch, so that no other turn pays for it.
    fn add_turn_hook(self: &Rc<Self>) {
        if !self.has_turn_hook.replace(true) {
            let hook = self.host.entry::<AfterTurn>("branches", ()).priority(order::LAST);
            hook.shared_state(Rc::clone(self)).on(Self::after_turn).add();
        }
    }

    async fn after_turn(self: &Rc<Self>, _: Ending) -> Result<Sequel> {
        let session = CallContext::session()?;
        let turn = CallContext::try_current()?.turn;
        let mut ending: Vec<_> = self.branches.borrow().values().cloned().collect();
        ending.retain(|branch| branch.parent == session && branch.turn == turn && branch.share().is_ok());
        // An id begins with its time.
        ending.sort_by(|a, b| a.id().cmp(b.id()));
        let discards = ending.into_iter().map(|branch| self.discard_to_the_end(branch, "it was not adopted"));
        join_all(discards).await.into_iter().collect::<Result<()>>()?;
        Ok(Sequel::default())
    }

    /// The depth of a new branch of the lineage's session.
    fn depth_within(&self, lineage: &Lineage) -> Result<usize> {
        let branches = self.branches.borrow();
        let around = lineage.sessions.iter().find_map(|member| branches.get(&member.id));
        let depth = around.map_or(1, |branch| branch.depth + 1);
        let most = self.config.max_depth;
        let refusal = format!("branches nest at most {most} deep (`branches.max_depth`)");
        ensure!(depth <= most, Fault::new(TOO_DEEP, refusal));
        Ok(depth)
    }

    fn family_of(&self, root: &str) -> Rc<Family> {
        if let Some(family) = self.families.get(root) {
            return family;
        }
        let room = Arc::new(Semaphore::new(self.config.max_open));
        let family = Rc::new(Family { room, adopting: Mutex::new(()) });
        self.families.insert(root, Rc::clone(&family));
        family
    }

    /// The running handler's turn, unless that is over, as it may be for work in the background.
    pub(crate) async fn running_turn(&self) -> Result<Option<u64>> {
        let started = log::latest_event::<TurnStart>(&self.host).await?.and_then(|event| event.turn);
        let ended = log::latest_event::<TurnEnd>(&self.host).await?.and_then(|event| event.turn);
        let turn = CallContext::try_current()?.turn;
        Ok(if turn == started && turn != ended { turn } else { None })
    }

    /// Releases the branch once the parent's log has its end, or is closed.
    async fn follow_parent(self: Rc<Self>, branch: Rc<Branch>, from: u64) {
        let is_end = |event: &Event| event.read::<BranchEnd>().is_some_and(|end| end.session == branch.id());
        let mut updates = self.host.stream(Subscribe { session: branch.parent.clone(), from });
        while let Ok(Next::Item(update)) = updates.next().await {
            if update.events.iter().any(is_end) {
                break;
            }
        }
        // Whoever has logged the end through this plugin also waits for the release.
        if !branch.has_end.replace(true) {
            self.release(&branch).await;
        }
    }

    pub(crate) async fn discard(self: &Rc<Self>, Discard { branch, reason }: Discard) -> Result<()> {
        let branch = self.find(&branch)?;
        drop(branch.share()?);
        self.discard_to_the_end(branch, &reason).await
    }

    async fn discard_to_the_end(self: &Rc<Self>, branch: Rc<Branch>, reason: &str) -> Result<()> {
        let reason = reason.to_owned();
        let this = Rc::clone(self);
        let discarding = async move {
            this.drop_branch(&branch, &reason).await;
            Ok(())
        };
        self.to_the_end(discarding, async |()| {}).await
    }

    pub(crate) async fn discard_all(&self) {
        let mut branches: Vec<_> = self.branches.borrow().values().cloned().collect();
        branches.sort_by_key(|branch| std::cmp::Reverse(branch.depth));
        for branch in branches {
            self.drop_branch(&branch, "dsh or its row `branches` was stopped").await;
        }
        let _ = tokio::time::timeout(REMOVAL_AT_STOP, self.trash.empty()).await;
    }

    async fn drop_branch(&self, branch: &Branch, reason: &str) {
        self.end(branch, BranchEnd { reason: reason.to_owned(), ..BranchEnd::default() }).await;
    }

    /// Logs the branch's end, unless it has one, and releases it.
    pub(crate) async fn end(&self, branch: &Branch, end: BranchEnd) {
        if !branch.has_end.replace(true) {
            let end =
                BranchEnd { session: branch.id().to_owned(), description: branch.description.clone(), ..end };
            let parent = CallContext { session: Some(branch.parent.clone()), ..CallContext::default() };
            // A parent that has closed has logged the end by itself.
            if let Err(error) = parent.scope(log::append(&self.host, &end)).await {
                tracing::debug!("the end of branch {} is not logged: {error:#}", branch.id());
            }
        }
        self.release(branch).await;
    }

    /// Closes the branch's session, and removes its files.
    async fn release(&self, branch: &Branch) {
        branch.ended.send_replace(true);
        // It stays enclosed for as long as it can run anything.
        dsh_nesting::close(&self.host, branch.id()).await;
        self.branches.borrow_mut().remove(branch.id());
        let Some(Resources { copy, enclosure, .. }) = branch.resources.take() else { return };
        enclosure.remove();
        let removal = blocking(move || {
            drop(copy);
            Ok(())
        });
        if let Err(error) = removal.await {
            tracing::warn!("the files of branch {} may be left: {error:#}", branch.id());
        }
        self.empty_trash_soon();
    }

    fn empty_trash_soon(&self) {
        let trash = self.trash.clone();
        self.host.spawn(context::detached(async move { trash.empty().await }));
    }
}
