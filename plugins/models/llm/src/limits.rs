//! `llm-limits`: ends the work on a prompt once it has used too many tokens, or too much money or time.
//!
//! A prompt has one budget. It is shared by the prompt's turn, the turns that follow it up, and the turns
//! of all sessions that are nested in them.

use std::cell::RefCell;
use std::num::{NonZeroU32, NonZeroU64};
use std::rc::Rc;
use std::time::Duration;

use dsh_sdk::{Host, Result};
use dsh_services::agents::{Halt, OpenSessions, RunningSessions};
use dsh_services::cost::{Bill, REPLAY_ADAPTER, Spending, dollars};
use dsh_services::events::{ModelRequest, Parent, Side, UserMessage};
use dsh_services::limits::{Charge, CheckBudget, Meters, WhenOutOfTime};
use dsh_services::llm::{Advice, AfterModel, Attempt, BeforeModel, Pending, Resolve, Verdict};
use dsh_services::order;
use dsh_services::turn::{BeforeTurn, Begin};
use dsh_services::{CallContext, SessionMap, log};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::task::AbortHandle;
use tokio::time::Instant;

/// The sources of messages that report on delegated work. The turn that one starts is no new prompt.
const REPORT_SOURCES: [&str; 2] = ["subagents", "team"];

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// The input and output tokens that one prompt may use, with its subagents, goal rounds and searches. Cached
    /// input counts. Past it, the turn ends before its next request.
    #[schemars(extend("x-restricts" = true))]
    max_tokens: Option<NonZeroU64>,
    /// The dollars that one prompt may cost, counted likewise. A model whose price is unknown is then refused.
    #[schemars(range(min = 0.000001), extend("x-restricts" = true))]
    max_cost: Option<f64>,
    /// The seconds after which all work on a prompt is ended, whatever it is doing.
    #[schemars(extend("x-restricts" = true))]
    max_seconds: Option<NonZeroU32>,
}

/// What one prompt has used.
struct Budget {
    started: Instant,
    spent: RefCell<Spending>,
}

/// A session's latest turn.
struct Turn {
    number: u64,
    /// The id of the session's entry among the running ones. A turn and its sequels have the same.
    run: Option<u64>,
    budget: Rc<Budget>,
    timer: Option<AbortHandle>,
}

impl Drop for Turn {
    fn drop(&mut self) {
        if let Some(timer) = &self.timer {
            timer.abort();
        }
    }
}

struct Limits {
    host: Host,
    config: Config,
    turns: SessionMap<Turn>,
}

pub async fn start(host: Host, config: Config) -> Result<()> {
    let counts_requests = config.max_tokens.is_some() || config.max_cost.is_some();
    if !counts_requests && config.max_seconds.is_none() {
        return Ok(());
    }
    let limits = Rc::new(Limits { host: host.clone(), config, turns: SessionMap::new(&host) });
    host.entry::<BeforeTurn>("limits", ())
        .priority(order::LIMIT)
        .state(Rc::clone(&limits))
        .on(async |limits: &Limits, _: Begin| limits.budget().await.map(drop))
        .add();
    host.entry::<BeforeModel>("limits", ())
        .priority(order::LIMIT)
        .state(Rc::clone(&limits))
        .on(Limits::before_request)
        .add();
    if limits.config.max_cost.is_some() {
        // Last, since any other hook may change the model.
        host.entry::<BeforeModel>("limits-price", ())
            .priority(order::LAST)
            .state(Rc::clone(&limits))
            .on(Limits::check_price)
            .add();
    }
    if counts_requests {
        host.entry::<AfterModel>("limits", ()).state(Rc::clone(&limits)).on(Limits::after_request).add();
    }
    host.entry::<Meters>("limits", ())
        .state(limits)
        .on(Limits::check)
        .on(Limits::charge)
        .on(Limits::when_out_of_time)
        .add();
    Ok(())
}

impl Limits {
    async fn before_request(&self, _: Pending) -> Result<Verdict> {
        self.halt_for(self.reached().await?).await
    }

    async fn check_price(&self, Pending { overrides, .. }: Pending) -> Result<Verdict> {
        // If there is no route, the request fails by itself, and says why.
        let Ok(route) = self.host.call(Resolve { overrides }).await else { return Ok(Verdict::default()) };
        if route.price.is_some() || route.adapter == REPLAY_ADAPTER {
            return Ok(Verdict::default());
        }
        let model = route.model.unwrap_or_default();
        let setting = format!("the `price` of `{model}` in `llm`, or in its route `{}`", route.name);
        self.halt_for(self.refuse_unpriced(&setting).await?).await
    }

    /// Ends the turn and denies its request, if there is a reason to.
    async fn halt_for(&self, reason: Option<String>) -> Result<Verdict> {
        let Some(reason) = reason else { return Ok(Verdict::default()) };
        let session = CallContext::session()?;
        let turn = CallContext::try_current()?.turn.unwrap_or_default();
        self.host.call(Halt { session, turn, reason: reason.clone() }).await?;
        // The turn's end takes a moment to arrive, in which the request must not leave.
        Ok(Verdict { deny: Some(reason), ..Verdict::default() })
    }

    async fn check(&self, CheckBudget { missing_price }: CheckBudget) -> Result<Option<String>> {
        match (self.reached().await?, missing_price) {
            (None, Some(setting)) => self.refuse_unpriced(&setting).await,
            (reached, _) => Ok(reached),
        }
    }

    /// Why work with an unknown price may not begin, if it may not.
    async fn refuse_unpriced(&self, setting: &str) -> Result<Option<String>> {
        if self.config.max_cost.is_none() || self.budget().await?.is_none() {
            return Ok(None);
        }
        Ok(Some(format!(
            "the limit on cost (max_cost) cannot be kept, because a price is unknown. Set {setting}, in dollars \
             for a million tokens, as in: price = {{ input = 2.0, output = 10.0 }}"
        )))
    }

    async fn after_request(&self, Attempt { usage, cost_usd, error, view, .. }: Attempt) -> Result<Advice> {
        let is_free = usage.is_none() && (error.is_some() || self.was_replayed(view.is_some()).await?);
        if !is_free {
            self.charge(Charge { usage: usage.unwrap_or_default(), cost_usd }).await?;
        }
        Ok(Advice::default())
    }

    /// Whether the session's latest request, or side request, went to a recording.
    async fn was_replayed(&self, is_side: bool) -> Result<bool> {
        let request = if is_side {
            log::latest::<Side<ModelRequest>>(&self.host).await?.map(|(Side(request), _)| request)
        } else {
            log::latest::<ModelRequest>(&self.host).await?.map(|(request, _)| request)
        };
        Ok(request.is_some_and(|request| request.adapter == REPLAY_ADAPTER))
    }

    async fn charge(&self, Charge { usage, cost_usd }: Charge) -> Result<()> {
        if let Some(budget) = self.budget().await? {
            budget.spent.borrow_mut().add(&Bill { usage, cost_usd, ..Bill::default() });
        }
        Ok(())
    }

    /// The limit that the running handler's turn has reached, in words.
    async fn reached(&self) -> Result<Option<String>> {
        let Some(budget) = self.budget().await? else { return Ok(None) };
        let spent = budget.spent.borrow();
        if let Some(reason) = self.config.max_cost.and_then(|most| over_cost(&spent, most)) {
            return Ok(Some(reason));
        }
        let used = spent.usage.input.saturating_add(spent.usage.output);
        if let Some(most) = self.config.max_tokens
            && used >= most.get()
        {
            return Ok(Some(format!(
                "the turn reached its limit of {most} tokens (max_tokens), with {used}"
            )));
        }
        let passed = self.deadline(&budget).filter(|(deadline, _)| *deadline <= Instant::now());
        Ok(passed.map(|(_, reason)| reason))
    }

    async fn when_out_of_time(&self, _: WhenOutOfTime) -> Result<String> {
        let deadline = self.budget().await?.and_then(|budget| self.deadline(&budget));
        let Some((deadline, reason)) = deadline else { return std::future::pending().await };
        tokio::time::sleep_until(deadline).await;
        Ok(reason)
    }

    /// When the budget's time is up, and what to say then.
    fn deadline(&self, budget: &Budget) -> Option<(Instant, String)> {
        let seconds = self.config.max_seconds?;
        let reason = format!("the turn reached its limit of {seconds} s (max_seconds)");
        Some((budget.started + Duration::from_secs(seconds.get().into()), reason))
    }

    /// The budget of the running handler's turn, which is chosen at the turn's first call. Background
    /// work that has outlasted its turn gets the session's latest. Work outside any turn has none.
    async fn budget(&self) -> Result<Option<Rc<Budget>>> {
        let CallContext { session: Some(session), turn: Some(number), .. } = CallContext::try_current()?
        else {
            return Ok(None);
        };
        if self.turns.read(&session, |turn| turn.number).is_some_and(|known| known >= number) {
            return Ok(self.latest_budget(&session));
        }
        let turn = self.begin(&session, number).await?;
        let budget = Rc::clone(&turn.budget);
        self.turns.insert(&session, turn);
        Ok(Some(budget))
    }

    async fn begin(&self, session: &str, number: u64) -> Result<Turn> {
        let open = self.host.list::<OpenSessions>(None).await?;
        let running = self.host.list::<RunningSessions>(None).await?;
        let run_of = |session: &str| running.iter().find(|entry| entry.name == session).map(|entry| entry.id);
        let run = run_of(session);

        let parent =
            open.iter().find(|entry| entry.name == session).and_then(|entry| entry.meta.parent.as_ref());
        let shared = match parent {
            // A session that a slash command opens between turns is no part of the last prompt.
            Some(Parent { session: parent, event }) if event.is_some() || run_of(parent).is_some() => {
                self.latest_budget(parent)
            }
            _ if self.follows_up(session, run).await? => self.latest_budget(session),
            _ => None,
        };
        let budget =
            shared.unwrap_or_else(|| Rc::new(Budget { started: Instant::now(), spent: RefCell::default() }));
        let timer = self.start_timer(session, number, &budget);
        Ok(Turn { number, run, budget, timer })
    }

    fn latest_budget(&self, session: &str) -> Option<Rc<Budget>> {
        self.turns.read(session, |turn| Rc::clone(&turn.budget))
    }

    /// Whether the turn that is beginning is a sequel, such as a goal's round, or takes a report.
    async fn follows_up(&self, session: &str, run: Option<u64>) -> Result<bool> {
        if run.is_some() && self.turns.read(session, |turn| turn.run) == Some(run) {
            return Ok(true);
        }
        let source = log::latest::<UserMessage>(&self.host).await?.and_then(|(message, _)| message.source);
        Ok(source.is_some_and(|source| REPORT_SOURCES.contains(&source.as_str())))
    }

    fn start_timer(&self, session: &str, turn: u64, budget: &Budget) -> Option<AbortHandle> {
        let (deadline, reason) = self.deadline(budget)?;
        let halt = Halt { session: session.to_owned(), turn, reason };
        let host = self.host.clone();
        Some(self.host.spawn(async move {
            tokio::time::sleep_until(deadline).await;
            if let Err(fault) = host.call(halt).await {
                tracing::debug!("there is no turn to end: {fault}");
            }
        }))
    }
}

/// Why no more may be spent, if that is so.
fn over_cost(spent: &Spending, max_usd: f64) -> Option<String> {
    let limit = dollars(max_usd);
    if spent.priced_usd >= max_usd {
        Some(format!("the turn reached its limit of {limit} (max_cost), with {}", spent.amount()))
    } else if spent.unpriced_requests > 0 {
        Some(format!(
            "the limit of {limit} (max_cost) cannot be kept, because the cost of a request is unknown: its tokens \
             were not reported, or it has no `price`"
        ))
    } else {
        None
    }
}
