//! Counting what a run uses, with its nested sessions, and holding it to the task's limits and the budget.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::future::pending;
use std::rc::Rc;

use anyhow::{Context, Result};
use dsh_sdk::Host;
use dsh_services::agents::Halt;
use dsh_services::cost::{Bill, dollars};
use dsh_services::events::{EventData, TurnStart};
use dsh_services::limits::{Charge, CheckBudget, Meters, WhenOutOfTime};
use dsh_services::llm::{Advice, AfterModel, Attempt, BeforeModel, ErrorKind, Pending, Verdict};
use dsh_services::log::Latest;
use dsh_services::{CallContext, order};

use super::link::Link;
use super::logs::Logs;
use crate::ledger::Amount;
use crate::protocol::{Reply, Used};
use crate::tasks::Limits;

/// The run that is under way.
pub struct Metered {
    pub host: Host,
    pub link: Rc<Link>,
    pub logs: Logs,
    pub limits: Limits,
    pub has_budget: bool,
    /// Whether its replies come from a recording, and so cost nothing.
    pub is_replayed: bool,
    pub used: RefCell<Used>,
    /// For each session whose latest request has failed at the provider, the provider's words.
    pub failures: RefCell<BTreeMap<String, String>>,
}

/// The hooks. A worker has one run at a time, so each request is that run's.
#[derive(Default)]
pub struct Meter(pub RefCell<Option<Rc<Metered>>>);

impl Meter {
    pub fn add(host: &Host) -> Rc<Self> {
        let meter = Rc::new(Self::default());
        let before =
            async |meter: &Self, _: Pending| Ok(Verdict { deny: meter.refusal().await, overrides: None });
        host.entry::<BeforeModel>("eval", ())
            .priority(order::LIMIT)
            .state(Rc::clone(&meter))
            .on(before)
            .add();
        let after = async |meter: &Self, attempt| meter.run()?.count(attempt).map(|()| Advice::default());
        host.entry::<AfterModel>("eval", ()).priority(order::LIMIT).state(Rc::clone(&meter)).on(after).add();
        host.entry::<Meters>("eval", ())
            .state(Rc::clone(&meter))
            .on(async |meter: &Self, _: CheckBudget| Ok(meter.refusal().await))
            .on(async |meter: &Self, Charge { usage, cost_usd }| {
                meter.run()?.charge(&Bill { usage, cost_usd, ..Bill::default() })
            })
            // The run's time limit halts its turn.
            .on(async |_: &Self, _: WhenOutOfTime| pending().await)
            .add();
        meter
    }

    fn run(&self) -> Result<Rc<Metered>> {
        self.0.borrow().clone().context("the run is over")
    }

    /// Why nothing more may be spent. A hook that fails would be skipped, so a failure is a reason too.
    async fn refusal(&self) -> Option<String> {
        let checking = async { self.run()?.check().await };
        checking.await.unwrap_or_else(|error| Some(format!("{error:#}")))
    }
}

impl Metered {
    async fn check(&self) -> Result<Option<String>> {
        if let Some(session) = CallContext::current().session {
            self.logs.follow(&session)?;
        }
        if let Some(reason) = self.reached_limit() {
            self.halt(&reason).await?;
            return Ok(Some(reason));
        }
        if self.has_budget {
            self.link.ask_to_proceed().await?;
        }
        Ok(None)
    }

    fn reached_limit(&self) -> Option<String> {
        let Limits { max_steps, max_tokens, max_cost, .. } = self.limits;
        let used = self.used.borrow();
        let spent = Amount::new(&used.spending.usage, used.spending.priced_usd);
        let limit = if used.steps >= max_steps.get() {
            format!("{max_steps} steps (max_steps)")
        } else if let Some(most) = max_tokens.filter(|most| spent.tokens >= most.get()) {
            format!("{most} tokens (max_tokens)")
        } else if let Some(most) = max_cost.filter(|most| spent.usd >= *most) {
            format!("{} (max_cost)", dollars(most))
        } else if max_tokens.is_some() && used.lacks_tokens || max_cost.is_some() && used.lacks_cost {
            return Some(
                "the task's limit cannot be kept, because a reply's tokens or cost are unknown".to_owned(),
            );
        } else {
            return None;
        };
        Some(format!("the agent reached its limit of {limit}"))
    }

    /// Ends the turn of the run's own session, and so those that it waits for.
    pub async fn halt(&self, reason: &str) -> Result<()> {
        let session = self.used.borrow().session.clone();
        let start =
            self.host.call(Latest { session: session.clone(), kind: TurnStart::TYPE.to_owned() }).await?;
        let turn = start.and_then(|event| event.turn).unwrap_or_default();
        Ok(self.host.call(Halt { session, turn, reason: reason.to_owned() }).await?)
    }

    fn count(&self, Attempt { error, usage, cost_usd, .. }: Attempt) -> Result<()> {
        let session = CallContext::session()?;
        // A conversation that outgrows the window is the arm's own doing.
        match error.as_ref().filter(|error| error.kind != ErrorKind::Overflow) {
            Some(error) => self.failures.borrow_mut().insert(session, error.message.clone()),
            None => self.failures.borrow_mut().remove(&session),
        };
        if error.is_some() && usage.is_none() {
            return Ok(());
        }
        self.used.borrow_mut().steps += u64::from(error.is_none());
        if self.is_replayed {
            return self.report();
        }
        self.used.borrow_mut().lacks_tokens |= usage.is_none();
        self.charge(&Bill { usage: usage.unwrap_or_default(), cost_usd, ..Bill::default() })
    }

    fn charge(&self, bill: &Bill) -> Result<()> {
        self.used.borrow_mut().spending.add(bill);
        self.used.borrow_mut().lacks_cost |= bill.cost_usd.is_none();
        self.report()
    }

    pub fn report(&self) -> Result<()> {
        self.link.send(&Reply::Used(self.used.borrow().clone()))
    }
}
