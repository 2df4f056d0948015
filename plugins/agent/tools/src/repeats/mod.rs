//! `repeats`: tells the model that its calls go round in a circle, and ends the turn if they go on.
//!
//! `tools` does the counting, since it alone sees refused calls too, and needs no call for that. This plugin
//! sleeps until a session has logged a [`Repeated`].

mod counter;

use std::collections::BTreeSet;
use std::rc::Rc;

use dsh_sdk::{Host, Result};
use dsh_services::agents::Halt;
use dsh_services::content::Block;
use dsh_services::events::{EventData, UserMessage};
use dsh_services::filter::{Filter, Only};
use dsh_services::llm::{BeforeModel, Pending, Verdict};
use dsh_services::{CallContext, SessionMap, log, order};
use dsh_text::one_line;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use counter::Counter;

const MAX_NAMES_CHARS: usize = 200;

/// `tools.repeated`: each call of a step has had the same result twice before, with nothing new in between.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Repeated {
    /// The `seq` of the last reply whose calls brought something new.
    since: u64,
    /// How many such steps there have been since then.
    steps: u32,
    /// Their tools.
    tools: BTreeSet<String>,
}

impl EventData for Repeated {
    const TYPE: &'static str = "tools.repeated";
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Config {
    /// After how many repeated steps the model is told. A step counts from the third time that it is made.
    #[schemars(range(min = 1))]
    tell_after: u32,
    /// After how many more repeated steps the turn ends, with the outcome `limit`.
    #[schemars(range(min = 1))]
    stop_after: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self { tell_after: 6, stop_after: 6 }
    }
}

/// The last time that a session's model was told.
#[derive(Clone, Copy)]
struct Notice {
    /// The `seq` of the message.
    seq: u64,
    since: u64,
    steps: u32,
}

struct Repeats {
    host: Host,
    config: Config,
    notices: SessionMap<Notice>,
}

pub async fn start(host: Host, config: Config) -> Result<()> {
    host.entry::<BeforeModel>("repeats", ())
        .only(Filter::default().with_event::<Repeated>())
        .priority(order::LIMIT)
        .state(Rc::new(Repeats { host: host.clone(), config, notices: SessionMap::new(&host) }))
        .on(Repeats::before_request)
        .add();
    Ok(())
}

impl Repeats {
    async fn before_request(&self, pending: Pending) -> Result<Verdict> {
        let CallContext { session: Some(session), turn: Some(turn), .. } = CallContext::try_current()? else {
            return Ok(Verdict::default());
        };
        let latest = log::latest_event::<Repeated>(&self.host).await?;
        let repeated =
            latest.filter(|event| event.turn == Some(turn)).and_then(|event| event.read::<Repeated>());
        let Some(repeated) = repeated else { return Ok(Verdict::default()) };
        if pending.view.is_some() || repeated.steps < self.config.tell_after {
            return Ok(Verdict::default());
        }
        if let Some(notice) = self.notices.get(&session).filter(|notice| notice.since == repeated.since) {
            if repeated.steps < notice.steps.saturating_add(self.config.stop_after) {
                return Ok(Verdict::default());
            }
            if !self.has_user_spoken_since(notice.seq).await? {
                return self.halt(session, turn, &repeated).await;
            }
        }
        let seq = self.tell(&repeated).await?;
        self.notices.insert(&session, Notice { seq, since: repeated.since, steps: repeated.steps });
        Ok(Verdict::default())
    }

    /// The user may have asked for just these calls.
    async fn has_user_spoken_since(&self, seq: u64) -> Result<bool> {
        let latest = log::latest_event::<UserMessage>(&self.host).await?;
        let message = latest.filter(|event| event.seq > seq).and_then(|event| event.read::<UserMessage>());
        Ok(message.is_some_and(|message| message.source.is_none()))
    }

    async fn tell(&self, repeated: &Repeated) -> Result<u64> {
        let text = format!(
            "You are repeating the same calls ({}) and getting the same results. Try another way, or stop and say \
             what blocks you. To wait for something, start a background job that ends when it is ready, and give \
             job_output a wait_ms. If you go on like this, the turn will be ended.",
            repeated.names()
        );
        let message =
            UserMessage { content: vec![Block::text(text)], source: Some(self.host.row().to_owned()) };
        log::append_unnested(&self.host, &message).await
    }

    async fn halt(&self, session: String, turn: u64, repeated: &Repeated) -> Result<Verdict> {
        let reason = format!(
            "the model kept repeating the same calls ({}) with the same results, although it was told (repeats.stop_after)",
            repeated.names()
        );
        self.host.call(Halt { session, turn, reason: reason.clone() }).await?;
        // The turn's end takes a moment to arrive, in which the request must not leave.
        Ok(Verdict { deny: Some(reason), ..Verdict::default() })
    }
}

impl Repeated {
    fn names(&self) -> String {
        let names: Vec<_> = self.tools.iter().map(String::as_str).collect();
        one_line(&names.join(", "), MAX_NAMES_CHARS)
    }
}
