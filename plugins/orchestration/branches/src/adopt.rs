//! Adopting a branch: the parent's policy, its hooks and its log around the change of its files.

use std::cell::Cell;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use dsh_sdk::{Fault, Method, Registration, blocking, context};
use dsh_services::agents::{Act, Merge};
use dsh_services::branches::{Adopt, Adopted, BranchEnd};
use dsh_services::content::Block;
use dsh_services::events::{TurnEnd, UserMessage};
use dsh_services::files::{Changed, Changing, FileHooks};
use dsh_services::sandbox::CheckWrite;
use dsh_services::turn::{Actions, Perform, TurnResult};
use dsh_services::{CallContext, log};
use dsh_snapshot::{Content, Literal};
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::OwnedRwLockWriteGuard;

use crate::branch::Branch;
use crate::copy::{Plan, PrivateCopy, Step};
use crate::{Service, progress};

/// A hook mostly waits for other threads. More at once would hold too many large files in memory.
const HOOKS_AT_ONCE: usize = 8;

struct Adoption {
    branch: Rc<Branch>,
    reason: String,
    _alone: OwnedRwLockWriteGuard<()>,
}

/// Removes an entry when it is dropped.
struct Temporary(Option<Registration>);

impl Drop for Temporary {
    fn drop(&mut self) {
        if let Some(entry) = self.0.take() {
            entry.remove();
        }
    }
}

impl Service {
    pub(crate) async fn adopt(self: &Rc<Self>, Adopt { branch, reason }: Adopt) -> Result<Adopted> {
        let branch = self.find(&branch)?;
        let adoption = Rc::new(Adoption { reason, _alone: branch.take_alone()?, branch });
        if self.running_turn().await?.is_some() {
            self.adopt_in_turn(adoption).await
        } else {
            self.adopt_in_own_turn(adoption).await
        }
    }

    async fn adopt_in_own_turn(self: &Rc<Self>, adoption: Rc<Adoption>) -> Result<Adopted> {
        // A refusal that can be foreseen leaves no failed turn. Outside a turn and a call, this asks nobody.
        let parent = CallContext { session: Some(adoption.branch.parent.clone()), ..Default::default() };
        context::detached(parent.scope(self.check(&adoption))).await?;

        let act = Act {
            session: adoption.branch.parent.clone(),
            action: format!("adopt-{}", adoption.branch.id()),
        };
        let outcome = Rc::new(Cell::new(None));
        let this = Rc::clone(self);
        let reported = Rc::clone(&outcome);
        let perform = async move |_: &(), _: Perform| {
            let adopted = this.adopt_in_turn(Rc::clone(&adoption)).await;
            let result = match &adopted {
                Ok(adopted) => Ok(TurnResult::done(adopted.result.answer.clone())),
                Err(error) => Err(anyhow::anyhow!("{error:#}")),
            };
            reported.set(Some(adopted));
            result
        };
        let action = self.host.entry::<Actions>(&act.action, ()).scope(&act.session).on(perform).add();
        let _action = Temporary(Some(action));
        let TurnResult { reason, .. } = self.host.call(act).await?;
        outcome.take().with_context(|| reason.unwrap_or_default())?
    }

    async fn adopt_in_turn(self: &Rc<Self>, adoption: Rc<Adoption>) -> Result<Adopted> {
        let this = Rc::clone(self);
        let adopting = async move {
            let _one_at_a_time = adoption.branch.family.adopting.lock().await;
            let mut ended = adoption.branch.ended.subscribe();
            // The user may be asked, and a cancel of the turn must take the question back.
            let plan = tokio::select! {
                plan = this.check(&adoption) => plan?,
                _ = ended.wait_for(|has_ended| *has_ended) => bail!("the branch has been discarded"),
            };
            this.commit(&adoption, Arc::new(plan)).await
        };
        self.to_the_end(adopting, async |_| {}).await
    }

    /// Gives a plan that has no conflict, and that the sandbox allows.
    async fn check(&self, adoption: &Adoption) -> Result<Plan> {
        let copy = adoption.branch.copy()?;
        let hidden = self.hidden().await?;
        let planned = Arc::clone(&copy);
        let plan = blocking(move || planned.plan(&hidden)).await?;
        plan.ensure_no_conflict()?;
        // What lies behind a link that is about to go is covered by the check of that link.
        for step in plan.steps.iter().filter(|step| !step.is_behind_link) {
            match self.host.call(CheckWrite { path: named(&copy, step) }).await {
                Err(fault) if fault.code == Fault::UNAVAILABLE => break,
                checked => checked.with_context(|| {
                    format!("nothing was adopted: cannot change {}", copy.shown(&step.path).display())
                })?,
            }
        }
        Ok(plan)
    }

    async fn commit(&self, adoption: &Adoption, plan: Arc<Plan>) -> Result<Adopted> {
        let Adoption { branch, reason, .. } = adoption;
        let copy = branch.copy()?;
        let result = self.last_result(branch).await?;
        let changing = |step: &Step| Changing {
            path: named(&copy, step),
            sha256: step.to.copy().cloned(),
            removal: step.to == Content::Absent,
        };
        self.tell_hooks(&plan.steps, changing).await?;
        let brought = self.bring(adoption, Arc::clone(&plan)).await;
        if let Err(error) = self.tell_hooks(&plan.steps, |step| Changed { path: named(&copy, step) }).await {
            tracing::warn!("{error:#}");
        }
        brought.context("nothing was adopted")?;

        let mut reason = reason.clone();
        let remarks = plan.left_behind.note();
        if let Err(error) = self.tell_model(branch, remarks.clone()).await {
            tracing::warn!("branch {} is adopted, but not all of that is logged: {error:#}", branch.id());
        }
        if let Some(remarks) = remarks {
            reason = format!("{reason}\n{remarks}").trim_start().to_owned();
        }
        let files: Vec<_> = plan.file_steps().map(|step| copy.shown(&step.path)).collect();
        // The last holder of the copy removes it, and the end does that on another thread.
        drop(copy);
        self.end(branch, BranchEnd { adopted: true, reason, files: files.len(), ..BranchEnd::default() })
            .await;
        Ok(Adopted { files, result })
    }

    /// Brings the files and the messages, or neither.
    async fn bring(&self, adoption: &Adoption, plan: Arc<Plan>) -> Result<()> {
        let copy = adoption.branch.copy()?;
        let applied = blocking(move || copy.apply(plan)).await?;
        if let Err(fault) = self.host.call(Merge { session: adoption.branch.id().to_owned() }).await {
            blocking(move || applied.undo()).await?;
            bail!(fault);
        }
        applied.keep();
        Ok(())
    }

    async fn tell_model(&self, branch: &Branch, remarks: Option<String>) -> Result<()> {
        progress::bring_back(&self.host, &branch.session).await?;
        if let Some(text) = remarks {
            let source = Some(self.host.row().to_owned());
            log::append_unnested(&self.host, &UserMessage { content: vec![Block::text(text)], source })
                .await?;
        }
        Ok(())
    }

    /// How the branch's last turn ended. One that has had none counts as done.
    async fn last_result(&self, branch: &Branch) -> Result<TurnResult> {
        Ok(match dsh_nesting::within(&branch.session, log::latest(&self.host)).await? {
            Some((TurnEnd { outcome, answer, reason, .. }, _)) => TurnResult { outcome, answer, reason },
            None => TurnResult::done(String::new()),
        })
    }

    /// Tells the `file.hook` entries of each step, as the provider of `files` does. That is how a rewind knows them.
    async fn tell_hooks<M>(&self, steps: &[Step], request: impl Fn(&Step) -> M) -> Result<()>
    where
        M: Method<Of = FileHooks, Reply = ()> + Clone,
    {
        for hook in self.file_hooks.list().await? {
            let calls = stream::iter(steps).map(|step| self.file_hooks.call(&hook, request(step)));
            let told = calls.buffer_unordered(HOOKS_AT_ONCE).try_collect::<()>();
            if let Err(fault) = context::with(Literal { literal_path: true }, told).await {
                let failure = format!("the file hook of `{}` failed: {fault}", hook.row);
                anyhow::ensure!(!hook.required, failure);
                tracing::warn!("{failure}");
            }
        }
        Ok(())
    }
}

/// The absolute path of a step, as far as JSON can hold it.
fn named(copy: &PrivateCopy, step: &Step) -> PathBuf {
    copy.original.join(&step.path).to_string_lossy().into_owned().into()
}
