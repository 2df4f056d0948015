//! `llm-limits`: ends a turn that has used too many tokens or too much time.

use std::cell::RefCell;
use std::collections::HashMap;
use std::num::{NonZeroU32, NonZeroU64};
use std::rc::Rc;
use std::time::Duration;

use dsh_sdk::{Host, Result};
use dsh_services::agents::Halt;
use dsh_services::events::{TurnStart, now};
use dsh_services::llm::{Advice, AfterModel, Attempt, BeforeModel, Pending, Verdict};
use dsh_services::{CallContext, log};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::task::AbortHandle;

/// Before other hooks, which may spend tokens themselves.
const PRIORITY: i32 = 1000;

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// The tokens, input and output of all its requests together, after which a turn makes no more.
    max_tokens: Option<NonZeroU64>,
    /// The seconds after which a turn is ended, whatever it is doing.
    max_seconds: Option<NonZeroU32>,
}

struct Limits {
    host: Host,
    config: Config,
    /// By session, its latest turn.
    turns: RefCell<HashMap<String, Meter>>,
}

struct Meter {
    turn: u64,
    tokens: u64,
    timer: Option<AbortHandle>,
}

pub async fn start(host: Host, config: Config) -> Result<()> {
    let (counts, times) = (config.max_tokens.is_some(), config.max_seconds.is_some());
    let limits = Rc::new(Limits { host: host.clone(), config, turns: RefCell::default() });
    if counts || times {
        host.entry::<BeforeModel>("limits", ())
            .priority(PRIORITY)
            .state(Rc::clone(&limits))
            .on(Limits::before)
            .add();
    }
    if counts {
        host.entry::<AfterModel>("limits", ()).state(limits).on(Limits::after).add();
    }
    Ok(())
}

impl Limits {
    async fn before(&self, _: Pending) -> Result<Verdict> {
        let CallContext { session: Some(session), turn: Some(turn), .. } = CallContext::try_current()? else {
            return Ok(Verdict::default());
        };
        let used =
            self.turns.borrow().get(&session).filter(|meter| meter.turn == turn).map(|meter| meter.tokens);
        let Some(used) = used else {
            let meter = Meter { turn, tokens: 0, timer: self.timer(session.clone(), turn).await? };
            let earlier = self.turns.borrow_mut().insert(session, meter);
            earlier.and_then(|meter| meter.timer).inspect(|timer| timer.abort());
            return Ok(Verdict::default());
        };
        let Some(most) = self.config.max_tokens.filter(|most| used >= most.get()) else {
            return Ok(Verdict::default());
        };
        let reason = format!("the turn reached its limit of {most} tokens (max_tokens), with {used}");
        self.host.call(Halt { session, turn, reason: reason.clone() }).await?;
        // The turn's end takes a moment to arrive, in which the request must not leave.
        Ok(Verdict { deny: Some(reason), ..Verdict::default() })
    }

    async fn after(&self, Attempt { usage, .. }: Attempt) -> Result<Advice> {
        let CallContext { session, turn, .. } = CallContext::try_current()?;
        if let Some((meter, usage)) = self.turns.borrow_mut().get_mut(&session.unwrap_or_default()).zip(usage)
            && Some(meter.turn) == turn
        {
            meter.tokens = meter.tokens.saturating_add(usage.input).saturating_add(usage.output);
        }
        Ok(Advice::default())
    }

    async fn timer(&self, session: String, turn: u64) -> Result<Option<AbortHandle>> {
        let Some(seconds) = self.config.max_seconds else { return Ok(None) };
        let began = log::latest::<TurnStart>(&self.host).await?.map_or_else(now, |(_, time)| time);
        let left = Duration::from_millis((began + u64::from(seconds.get()) * 1000).saturating_sub(now()));
        let (host, reason) =
            (self.host.clone(), format!("the turn reached its limit of {seconds} s (max_seconds)"));
        Ok(Some(self.host.spawn(async move {
            tokio::time::sleep(left).await;
            if let Err(fault) = host.call(Halt { session, turn, reason }).await {
                tracing::debug!("there is no turn to end: {fault}");
            }
        })))
    }
}
