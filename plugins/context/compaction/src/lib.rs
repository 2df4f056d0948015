//! `compaction`: the hooks that keep a request within the model's window, and their commands.

mod plan;
mod report;
mod shrink;
mod summary;
mod window;

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Context;
use dsh_sdk::{Host, Plugin, Result};
use dsh_services::agents::RunningSessions;
use dsh_services::events::ModelRequest;
use dsh_services::filter::{Filter, Only};
use dsh_services::llm::{
    Advice, AfterModel, Attempt, BeforeModel, ErrorKind, Llm, ModelError, Overrides, Pending, Resolve, Route,
    Verdict,
};
use dsh_services::log::{self, Log, Size};
use dsh_services::order;
use dsh_services::prompt::{Prepare, Prompt};
use dsh_services::slash::{self, Effect, Slash, SlashMeta};
use dsh_services::{CallContext, SessionMap};
use dsh_text::count;
use schemars::JsonSchema;
use serde::Deserialize;

use self::report::{grouped, report};
use self::shrink::{Shrinker, Summarise, measure, tell};
use self::window::{Room, Window, estimate};

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        Plugin::new("compaction", start)
            .description("Keeps a conversation within the model's window; /compact and /context")
            .follows::<Llm>()
            .uses::<Log>()
            .uses::<Prompt>()
            .without_io()
            .unmappable(),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

/// Past this attempt an overflow is final, whatever might still be gained.
const MAX_ATTEMPTS: u32 = 16;
/// The room where the window is unknown: no limit, and safe to multiply.
const UNLIMITED: Room = Room { wanted: u32::MAX as u64, most: u32::MAX as u64 };

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Config {
    /// How full the window, less the reserve for the reply, may get before anything is compacted.
    #[schemars(range(min = 10, max = 100))]
    threshold_percent: u64,
    /// How much of the room for messages the recent ones, which stay as they are, may take. The last one is always
    /// recent, unless it is a reply too large to keep.
    #[schemars(range(max = 50))]
    recent_percent: u64,
    /// The system prompt of a request for a summary.
    prompt: String,
}

impl Default for Config {
    fn default() -> Self {
        Self { threshold_percent: 80, recent_percent: 25, prompt: summary::PROMPT.to_owned() }
    }
}

/// What failures have taught about one session on one model. It is not stored, since a server's window
/// can be raised.
#[derive(Clone, Copy, Default)]
struct Learned {
    /// The window that the provider has named.
    stated: Option<u64>,
    /// The size of a request that overflowed, if it named none.
    refused: Option<u64>,
    /// The size at which a summary failed.
    failed_at: Option<u64>,
}

/// A model on one route.
#[derive(PartialEq, Eq, Hash)]
struct Model {
    route: String,
    name: Option<String>,
}

impl Model {
    fn of(route: &Route) -> Self {
        Self { route: route.name.clone(), name: route.model.clone() }
    }
}

struct Compaction {
    host: Host,
    config: Config,
    learned: SessionMap<HashMap<Model, Learned>>,
}

/// The next request as it stands.
struct NextRequest {
    size: Size,
    route: Route,
    overrides: Overrides,
    learned: Learned,
}

impl NextRequest {
    fn window(&self, config: &Config) -> Option<Window> {
        let known = [self.route.context_window, self.learned.stated, self.learned.refused];
        Some(Window::new(known.into_iter().flatten().min()?, self.route.max_tokens, config.threshold_percent))
    }

    /// Providers count the output that is asked for toward the window, so it may have to be less. A
    /// window that was only guessed says nothing about that.
    fn output_cap(&self) -> Option<u64> {
        let window = [self.route.context_window, self.learned.stated].into_iter().flatten().min()?;
        let output = self.route.max_tokens?;
        let at_worst = self.size.tokens.max(estimate(&self.size)).saturating_mul(5) / 4;
        let may_overflow = output > window / 4 && at_worst.saturating_add(output) > window;
        if may_overflow { Some((window / 4).max(1)) } else { None }
    }

    fn capped_overrides(&self) -> Overrides {
        Overrides { max_tokens: self.output_cap().or(self.overrides.max_tokens), ..self.overrides.clone() }
    }
}

async fn start(host: Host, config: Config) -> Result<()> {
    let state = Rc::new(Compaction { host: host.clone(), config, learned: SessionMap::new(&host) });
    // Late, so that it sees the route that other hooks have chosen, and none of them denies after it.
    host.entry::<BeforeModel>("compaction", ())
        .priority(order::REWRITE)
        .state(Rc::clone(&state))
        .on(Compaction::before)
        .add();
    host.entry::<AfterModel>("compaction", ())
        .only(Filter::default().after_failure())
        .state(Rc::clone(&state))
        .on(Compaction::after)
        .add();
    let compact = SlashMeta::new("[WHAT TO KEEP]", "Replace the earlier messages with a summary");
    host.entry::<Slash>("compact", compact).state(Rc::clone(&state)).on(Compaction::compact).add();
    let context = SlashMeta::looking("", "Show what fills the model's window");
    host.entry::<Slash>("context", context).state(state).on(Compaction::context).add();
    Ok(())
}

impl Compaction {
    async fn next_request(&self, overrides: Overrides) -> Result<NextRequest> {
        let resolve = async { Ok(self.host.call(Resolve { overrides: overrides.clone() }).await?) };
        let (size, route) = tokio::try_join!(measure(&self.host), resolve)?;
        let learned = self.learned.read(&CallContext::session()?, |all| all.get(&Model::of(&route)).copied());
        let learned = learned.flatten().unwrap_or_default();
        Ok(NextRequest { size, route, overrides, learned })
    }

    fn remember(&self, NextRequest { route, learned, .. }: &NextRequest) -> Result<()> {
        self.learned.update(&CallContext::session()?, |all| all.insert(Model::of(route), *learned));
        Ok(())
    }

    fn shrinker(&self, next: &NextRequest, room: Room) -> Shrinker<'_> {
        Shrinker {
            host: &self.host,
            config: &self.config,
            overrides: next.capped_overrides(),
            max_tokens: next.route.max_tokens,
            room,
        }
    }

    /// Shrinks the conversation, and brings `next` up to date.
    async fn shrink(&self, next: &mut NextRequest, room: Room, summarise: Summarise) -> Result<()> {
        // With no room even for a short message, cutting the conversation would lose it for nothing.
        let failed = room.most > 0 && self.shrinker(next, room).shrink(summarise).await?;
        next.size = measure(&self.host).await?;
        if failed {
            next.learned.failed_at = Some(next.size.tokens);
        } else if summarise != Summarise::Never {
            next.learned.failed_at = None;
        }
        self.remember(next)
    }

    async fn before(&self, Pending { overrides, view, .. }: Pending) -> Result<Verdict> {
        if view.is_some() {
            return Ok(Verdict::default());
        }
        // If there is no route, the request itself is about to fail, with a better message.
        let Ok(mut next) = self.next_request(overrides).await else { return Ok(Verdict::default()) };
        let tokens = next.size.tokens;
        if let Some(window) = next.window(&self.config).filter(|window| tokens > window.threshold) {
            let has_just_failed =
                next.learned.failed_at.is_some_and(|at| tokens.abs_diff(at) < window.threshold / 8);
            let summarise = if has_just_failed { Summarise::Never } else { Summarise::IfWorthwhile };
            let room = window.room(&next.size, tokens);
            self.shrink(&mut next, room, summarise).await?;
        }
        Ok(Verdict { overrides: Some(next.capped_overrides()), ..Verdict::default() })
    }

    async fn after(&self, Attempt { attempt, view, error, .. }: Attempt) -> Result<Advice> {
        match error {
            Some(error) if error.kind == ErrorKind::Overflow && view.is_none() && attempt < MAX_ATTEMPTS => {
                self.recover(&error).await
            }
            _ => Ok(Advice::default()),
        }
    }

    /// After an overflow: makes the request smaller and asks for a retry, or tells the user that it cannot.
    async fn recover(&self, error: &ModelError) -> Result<Advice> {
        let (asked, _) =
            log::latest::<ModelRequest>(&self.host).await?.context("no request is in the log")?;
        let mut next = self.next_request(asked.overrides).await?;
        let earlier = next.learned;
        let size = next.size;
        // The count has proved too low, so the larger figure is the likelier.
        let tokens = size.tokens.max(estimate(&size));
        match window::stated(&error.message) {
            Some(stated) => next.learned.stated = Some(stated),
            None => next.learned.refused = Some(tokens),
        }
        let window = next.window(&self.config).context("the window is unknown")?;
        let retry = Advice { retry_in_ms: Some(0) };
        let asks_less = next.output_cap().is_some();
        if asks_less && tokens <= window.threshold {
            return self.remember(&next).map(|()| retry);
        }

        // The provider has refused it, so take it to be at least a tenth too large, whatever the figures say.
        let room = window.room(&size, tokens.max((window.tokens - window.reserve).saturating_mul(10) / 9));
        self.shrink(&mut next, room, Summarise::IfPossible).await?;
        let gained = next.size.messages < size.messages || asks_less;
        // A 413 is about bytes, and one picture can bring it. So it says little of the window.
        if !gained || error.status == Some(413) {
            next.learned.refused = earlier.refused;
            self.remember(&next)?;
        }
        if gained {
            return Ok(retry);
        }
        let fixed = size.system + size.tools;
        let advice = if fixed > size.messages {
            format!(
                "The system prompt and the tools alone take about {} tokens: try --mode minimal",
                grouped(fixed)
            )
        } else {
            "Try /rewind or /clear".to_owned()
        };
        let notice = format!(
            "The request is too long, and cannot be made smaller. {advice}, or a model with a larger window."
        );
        tell(&self.host, notice).await.map(|()| Advice::default())
    }

    async fn compact(&self, slash::Run { args }: slash::Run) -> Result<Effect> {
        let next = self.next_request(Overrides::default()).await?;
        let room =
            next.window(&self.config).map_or(UNLIMITED, |window| window.room(&next.size, next.size.tokens));
        let replaced = self.shrinker(&next, room).compact(&next.size, &args).await?;
        if replaced == 0 {
            return Ok("There is nothing to compact yet.".to_owned().into());
        }
        let before = grouped(next.size.tokens);
        let after = grouped(measure(&self.host).await?.tokens);
        let replaced = count(replaced, "earlier message");
        Ok(format!("Replaced {replaced} with a summary: from about {before} tokens to {after}.").into())
    }

    async fn context(&self, _: slash::Run) -> Result<Effect> {
        // Before the first turn the log has no prompt yet, and after a change of mode an old one.
        // A running turn logs its own.
        let session = CallContext::session()?;
        if !self.host.list::<RunningSessions>(None).await?.iter().any(|running| running.name == session) {
            self.host.call(Prepare {}).await?;
        }
        let next = self.next_request(Overrides::default()).await?;
        let parts = log::outline(&self.host).await?;
        Ok(report(&next.size, &parts, next.window(&self.config)).into())
    }
}
