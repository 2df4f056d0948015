//! Adopting a branch: the parent's policy, its hooks and its log around the change of its files.

use std::cell::Cell;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use dsh_sdk::{Fault, Registration, blocking, context};
use dsh_services::agents::{Act, Merge};
use dsh_services::branches::{Adopt, Adopted, BranchEnd, CONFLICT};
use dsh_services::content::Block;
use dsh_services::events::{TurnEnd, UserMessage};
use dsh_services::files::{Changed, ChangedMany, Changing, ChangingMany};
use dsh_services::sandbox::CheckWrites;
use dsh_services::turn::{Actions, Perform, TurnResult};
use dsh_services::{CallContext, log};
use dsh_snapshot::Content;
use tokio::sync::OwnedRwLockWriteGuard;

use crate::branch::Branch;
use crate::copy::{Plan, PrivateCopy, Step};
use crate::hooks::PATHS_AT_ONCE;
use crate::{Service, progress};

/// How often an adoption that keeps both sides of a conflict is planned anew, if the workspace changes under it.
const MAX_REPLANS: usize = 2;

struct Adoption {
    branch: Rc<Branch>,
    reason: String,
    keep_both: bool,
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
    pub(crate) async fn adopt(
        self: &Rc<Self>,
        Adopt { branch, reason, keep_both }: Adopt,
    ) -> Result<Adopted> {
        let branch = self.find(&branch)?;
        let adoption = Rc::new(Adoption { reason, keep_both, _alone: branch.take_alone()?, branch });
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
            let mut replans = if adoption.keep_both { MAX_REPLANS } else { 0 };
            loop {
                // The user may be asked, and a cancel of the turn must take the question back.
                let plan = tokio::select! {
                    plan = this.check(&adoption) => plan?,
                    _ = ended.wait_for(|has_ended| *has_ended) => bail!("the branch has been discarded"),
                };
                match this.commit(&adoption, Arc::new(plan)).await {
                    Err(error) if replans > 0 && is_conflict(&error) => replans -= 1,
                    adopted => return adopted,
                }
            }
        };
        self.to_the_end(adopting, async |_| {}).await
    }

    /// Gives a plan that has no conflict, and that the sandbox allows.
    async fn check(&self, adoption: &Adoption) -> Result<Plan> {
        let copy = adoption.branch.copy()?;
        let hidden = self.hidden().await?;
        let planned = Arc::clone(&copy);
        let aside = adoption.keep_both.then(|| format!(".dsh-conflicts-{}", adoption.branch.id()));
        let plan = blocking(move || {
            let plan = planned.plan(&hidden)?;
            match aside {
                Some(folder) => planned.set_conflicts_aside(plan, &folder),
                None => Ok(plan),
            }
        })
        .await?;
        plan.ensure_no_conflict()?;
        // What lies behind a link that is about to go is covered by the check of that link.
        let checked = plan.steps.iter().filter(|step| !step.is_behind_link);
        let paths: Vec<_> = checked.map(|step| named(&copy, step)).collect();
        for batch in paths.chunks(PATHS_AT_ONCE) {
            match self.host.call(CheckWrites { paths: batch.to_vec() }).await {
                Err(fault) if fault.code == Fault::UNAVAILABLE => break,
                checked => checked.context("nothing was adopted")?,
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
        let changing: Vec<_> = plan.steps.iter().map(changing).collect();
        self.tell_file_hooks(&changing, |paths| ChangingMany { paths }).await?;
        let brought = self.bring(adoption, Arc::clone(&plan)).await;
        let changed: Vec<_> = changing.into_iter().map(|Changing { path, .. }| Changed { path }).collect();
        if let Err(error) = self.tell_file_hooks(&changed, |paths| ChangedMany { paths }).await {
            tracing::warn!("{error:#}");
        }
        brought.context("nothing was adopted")?;

        let mut reason = reason.clone();
        let conflicts = plan.set_aside.clone();
        let remarks =
            conflicts.clone().into_iter().chain(plan.left_behind.note()).reduce(|a, b| format!("{a}\n{b}"));
        if let Err(error) = self.tell_model(branch, remarks.clone()).await {
            tracing::warn!("branch {} is adopted, but not all of that is logged: {error:#}", branch.id());
        }
        if let Some(remarks) = remarks {
            reason = format!("{reason}\n{remarks}").trim_start().to_owned();
        }
        let files: Vec<_> = plan.file_steps().map(|step| copy.shown(&step.path)).collect();
        // The end throws the copy away only if it is its last holder.
        drop(copy);
        self.end(branch, BranchEnd { adopted: true, reason, files: files.len(), ..BranchEnd::default() })
            .await;
        Ok(Adopted { files, result, conflicts })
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
}

fn is_conflict(error: &anyhow::Error) -> bool {
    error.downcast_ref::<Fault>().is_some_and(|fault| fault.code == CONFLICT)
}

/// The absolute path of a step, as far as JSON can hold it.
fn named(copy: &PrivateCopy, step: &Step) -> PathBuf {
    copy.original.join(&step.path).to_string_lossy().into_owned().into()
}
