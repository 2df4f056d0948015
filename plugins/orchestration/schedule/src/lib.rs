//! Prompts that run later, once or again and again.
//!
//! A schedule is a few events in its session's log, and fires while that session is open.

mod book;
mod clock;
mod closed;
mod index;
mod rule;
mod runs;
mod slash;
mod tools;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::ensure;
use dsh_jobs::JobQueue;
use dsh_sdk::control::{Inspect, State};
use dsh_sdk::{Host, Plugin, Result};
use dsh_services::agents::Agents;
use dsh_services::log::Log;
use dsh_services::sessions::Sessions;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use self::runs::SessionState;

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        Plugin::new("schedule", start)
            .description("Runs prompts later, once or again and again")
            .injects::<Agents>()
            .injects::<Log>()
            .follows::<Sessions>()
            .writes("schedules/ in the data folder")
            .unmappable(),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Config {
    /// The IANA zone of times that name none; by default, the system's.
    time_zone: Option<String>,
    /// The least time between two runs of a schedule. It is also the least delay of what a scheduled run sets up.
    min_interval_seconds: u64,
    /// The most schedules of a session.
    max_schedules: usize,
    /// The largest prompt.
    max_prompt_bytes: usize,
    /// The commands that open, as they start, every session that has schedules. Plain `dsh` is `""`.
    reopen_in: Vec<String>,
    /// The commands in which nothing fires, because their exit would cut a run short.
    hold_in: Vec<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            time_zone: None,
            min_interval_seconds: 60,
            max_schedules: 20,
            max_prompt_bytes: 8000,
            reopen_in: Vec::new(),
            hold_in: vec!["run".to_owned()],
        }
    }
}

struct Scheduler {
    host: Host,
    config: Config,
    /// One for each open session.
    sessions: RefCell<HashMap<String, Rc<SessionState>>>,
    command: OnceCell<Option<String>>,
    changes: JobQueue,
}

async fn start(host: Host, config: Config) -> Result<()> {
    if let Some(name) = &config.time_zone {
        rule::zone_named(name)?;
    }
    ensure!(config.min_interval_seconds > 0, "min_interval_seconds must be 1 or more");
    let scheduler = Rc::new(Scheduler {
        host: host.clone(),
        config,
        sessions: RefCell::default(),
        command: OnceCell::new(),
        changes: JobQueue::new(&host, ()),
    });
    tools::add(&scheduler);
    slash::add(&scheduler);
    index::add_cleaner(&host);
    host.spawn(runs::follow_sessions(Rc::clone(&scheduler)));
    host.spawn(closed::reopen_or_announce(scheduler));
    Ok(())
}

impl Scheduler {
    fn state(&self, session: &str) -> Rc<SessionState> {
        let mut sessions = self.sessions.borrow_mut();
        Rc::clone(
            sessions
                .entry(session.to_owned())
                .or_insert_with(|| Rc::new(SessionState::new(&self.host, session))),
        )
    }

    /// The zone of times that name none.
    fn zone(&self) -> TimeZone {
        let system =
            || TimeZone::try_system_with_tz_env(self.host.environment().variable("TZ").map(str::as_bytes));
        self.config.time_zone.as_deref().map_or_else(system, TimeZone::get).unwrap_or(TimeZone::UTC)
    }

    /// Whether the command that this process runs is one of these.
    async fn runs_in(&self, commands: &[String]) -> Result<bool> {
        if commands.is_empty() {
            return Ok(false);
        }
        let find = async || {
            let rows = self.host.call(Inspect {}).await?.rows;
            anyhow::Ok(rows.into_iter().filter(|row| row.state != State::Stopped).find_map(|row| row.command))
        };
        let command = self.command.get_or_try_init(find).await?;
        Ok(command.as_ref().is_some_and(|command| commands.contains(command)))
    }

    /// Runs a change to its end even if its caller goes, so that the log, the index and the timer agree.
    async fn run_to_end<T: 'static>(
        self: &Rc<Self>,
        change: impl AsyncFnOnce(&Self) -> Result<T> + 'static,
    ) -> Result<T> {
        let this = Rc::clone(self);
        self.changes.run(async move |_| change(&this).await).await?
    }
}
