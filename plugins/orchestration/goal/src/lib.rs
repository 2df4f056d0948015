//! `goal`: follows each turn with another, until the model ends the goal or the rounds are spent.
//!
//! A fork has the goal as it is now, not as it was at the fork's turn. In plan mode a goal waits, and spends no round.

use std::rc::Rc;

use anyhow::{Context, ensure};
use dsh_nesting::branch_around;
use dsh_sdk::{Host, Plugin, Result};
use dsh_services::agents::{Agents, Halt, OpenSessions, RunningSessions};
use dsh_services::content::{Block, text_of};
use dsh_services::events::{Outcome, SessionStart, UserMessage};
use dsh_services::filter::{Filter, Only};
use dsh_services::lineage::Lineage;
use dsh_services::log::{self, Log};
use dsh_services::plan::{self, Goal, GoalStatus, Plan};
use dsh_services::prompt::{Render, Section, Sections};
use dsh_services::settings::SessionSetting;
use dsh_services::slash::{self, Effect, Slash, SlashMeta};
use dsh_services::tools::{self, Tool, ToolKind, Tools};
use dsh_services::turn::{AfterTurn, BeforeTurn, Begin, Ending, Sequel};
use dsh_services::user::{self, Choice};
use dsh_services::{CallContext, live, order};
use schemars::JsonSchema;
use serde::Deserialize;

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        Plugin::new("goal", start)
            .description("Keeps the agent going, turn after turn, until a goal is reached")
            .flag("at_start", "goal")
            .uses::<Agents>()
            .uses::<Log>()
            .uses::<Plan>()
            .uses::<Tools>()
            .dormant()
            .without_io()
            .unmappable(),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

const TOOL: &str = "end_goal";
/// Limit: A goal's objective. `/goal` refuses a longer one; with `--goal`, the task is sent whole and the objective
/// is its start.
///
/// The objective is in every request, and no compaction can shorten it.
const MAX_OBJECTIVE_BYTES: usize = 8000;
const MAX_REASON_BYTES: usize = 2000;
const NO_GOAL: &str = "there is no goal; set one with /goal OBJECTIVE";
const ACTIONS: [(&str, &str); 2] = [("clear", "Drop the goal"), ("resume", "Go on with the goal")];

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Config {
    /// Make the task a goal: go on, turn after turn, until it is complete or blocked.
    at_start: bool,
    /// The most turns that go to one goal.
    #[schemars(range(min = 1))]
    max_rounds: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self { at_start: false, max_rounds: 20 }
    }
}

#[derive(Deserialize, JsonSchema)]
struct Report {
    status: EndStatus,
    /// In a sentence or two: how you checked it, or what you need from the user.
    reason: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum EndStatus {
    Complete,
    Blocked,
}

struct Goals {
    host: Host,
    config: Config,
    setting: SessionSetting<Goal>,
}

async fn start(host: Host, config: Config) -> Result<()> {
    let has_goal = Filter::default().with_event::<Goal>();
    let may_have_goal = if config.at_start { Filter::default() } else { has_goal.clone() };
    let configured = if config.at_start { Some("at_start") } else { None };
    let setting = SessionSetting::new(&host, configured);
    let state = Rc::new(Goals { host: host.clone(), config, setting });
    // First, while the turn's own message is the last one.
    host.entry::<BeforeTurn>("goal", ())
        .only(may_have_goal)
        .priority(order::SESSION_STATE)
        .state(Rc::clone(&state))
        .on(Goals::before_turn)
        .add();
    // Last, since no hook is asked after a halt.
    host.entry::<AfterTurn>("goal", ())
        .only(has_goal.clone())
        .priority(order::JUDGE)
        .state(Rc::clone(&state))
        .on(Goals::after_turn)
        .add();
    host.entry::<Sections>("goal", Section::default())
        .only(has_goal.clone())
        .state(Rc::clone(&state))
        .on_cached(&["session"], Goals::render)
        .add();
    let meta = SlashMeta::listing("[OBJECTIVE]", "Work until a goal is reached; or show, clear or resume it");
    let actions = || ACTIONS.map(|(action, meaning)| Choice::new(action, meaning)).into();
    host.entry::<Slash>("goal", meta)
        .state(Rc::clone(&state))
        .on(Goals::command)
        .on(async move |_: &Goals, _: slash::Complete| Ok(actions()))
        .add();
    let asked = Rc::clone(&state);
    Tool::new(TOOL, "Ends the goal: as complete once you have checked all of it, or as blocked.")
        .kind(ToolKind::Progress)
        .confined()
        .only(has_goal)
        .offered_if_cached(async move || Ok(asked.active().await?.is_some()))
        .add(&host, async move |report: Report| state.end(report).await);
    Ok(())
}

impl Goals {
    /// For use within a turn, whose start has dropped a goal that is not [current](Self::current).
    async fn active(&self) -> Result<Option<Goal>> {
        if CallContext::try_current()?.session.is_none() {
            return Ok(None);
        }
        let goal = log::latest::<Goal>(&self.host).await?;
        Ok(goal.map(|(goal, _)| goal).filter(|goal| goal.status == GoalStatus::Active))
    }

    /// Gives the goal, but drops one that a clear or a rewind has taken out of the conversation.
    async fn current(&self) -> Result<Option<Goal>> {
        let Some((goal, _)) = log::latest::<Goal>(&self.host).await? else { return Ok(None) };
        if goal.status == GoalStatus::Dropped {
            return Ok(None);
        }
        if live::latest::<Goal>(&self.host).await?.is_some_and(|live| live.objective == goal.objective) {
            return Ok(Some(Goal { notice: None, ..goal }));
        }
        let notice = match goal.status {
            GoalStatus::Active => {
                Some("The goal is dropped, since the conversation no longer has it.".to_owned())
            }
            _ => None,
        };
        self.setting.set(&Goal { status: GoalStatus::Dropped, notice, ..goal }).await?;
        Ok(None)
    }

    async fn activate(&self, objective: String, rounds: u32) -> Result<()> {
        let max_rounds = self.config.max_rounds;
        let notice = Some(format!("The goal is active. Rounds left: {}.", max_rounds - rounds));
        self.setting.set(&Goal { objective, status: GoalStatus::Active, rounds, max_rounds, notice }).await
    }

    /// Without the tool, as in a mode that leaves it out, every round would be spent.
    async fn can_end(&self) -> Result<bool> {
        Ok(tools::list(&self.host).await?.iter().any(|tool| tool.name == TOOL))
    }

    async fn is_planning(&self) -> Result<bool> {
        match self.host.call(plan::Current {}).await {
            Err(fault) if fault.is_absence() => Ok(false),
            planning => Ok(planning?.on),
        }
    }

    /// Whether a nested session is at work. Its report starts the next round, and none is spent waiting.
    /// With nobody there, the hooks of subagents and teams have waited already.
    async fn awaits_report(&self) -> Result<bool> {
        let session = CallContext::session()?;
        let open = self.host.list::<OpenSessions>(None).await?;
        let running = self.host.list::<RunningSessions>(None).await?;
        let mut children =
            open.iter().filter(|it| it.meta.parent.as_ref().is_some_and(|parent| parent.session == session));
        let is_at_work = children.any(|child| running.iter().any(|it| it.name == child.name));
        Ok(is_at_work && user::find(&self.host).await?.is_some())
    }

    /// Counts the turn as a round.
    async fn before_turn(&self, _: Begin) -> Result<()> {
        if self.config.at_start {
            self.adopt_task().await?;
        }
        if let Some(goal) = self.current().await?
            && goal.status == GoalStatus::Active
            && goal.rounds < goal.max_rounds
            && !self.is_planning().await?
        {
            self.setting.set(&Goal { rounds: goal.rounds + 1, ..goal }).await?;
        }
        Ok(())
    }

    /// Makes a goal of the first thing that the user says in this run.
    async fn adopt_task(&self) -> Result<()> {
        let host = &self.host;
        let has_goal_of_this_run = self.setting.get().await?.is_some();
        if !has_goal_of_this_run
            && let Some((SessionStart { parent: None, .. }, _)) = log::latest(host).await?
            && let Some((UserMessage { content, source: None }, _)) = log::latest(host).await?
        {
            self.activate(shortened(&text_of(&content), MAX_OBJECTIVE_BYTES), 0).await?;
        }
        Ok(())
    }

    /// Asks for the next round, or halts the turn if the goal cannot go on.
    async fn after_turn(&self, Ending { result, continues, .. }: Ending) -> Result<Sequel> {
        // A branch works towards its parent's goal for one turn. The rounds are the parent's.
        let branch = branch_around(&self.host, &Lineage::current(&self.host).await?).await?;
        if result.outcome != Outcome::Done || branch.is_some() {
            return Ok(Sequel::default());
        }
        let Some(event) = log::latest_event::<Goal>(&self.host).await? else { return Ok(Sequel::default()) };
        let Some(goal) = event.read::<Goal>() else { return Ok(Sequel::default()) };
        let Goal { status, rounds, max_rounds, .. } = goal;
        if status == GoalStatus::Blocked && event.turn == CallContext::try_current()?.turn {
            return self.halt("the goal is blocked; /goal resume goes on with it").await;
        }
        if status != GoalStatus::Active || self.is_planning().await? || self.awaits_report().await? {
            return Ok(Sequel::default());
        }
        if rounds >= max_rounds {
            let notice = Some(format!("The goal is out of rounds, after {rounds} (goal.max_rounds)."));
            self.setting.set(&Goal { status: GoalStatus::OutOfRounds, notice, ..goal }).await?;
            return self.halt("the goal is not reached; /goal resume gives it more rounds").await;
        }
        if !self.can_end().await? {
            return self.halt(&format!("the goal cannot go on in a mode without the tool {TOOL}")).await;
        }
        if continues {
            return Ok(Sequel::default());
        }
        let text = format!(
            "Round {} of {max_rounds}. Go on with the goal, or call {TOOL} if it is complete or blocked.",
            rounds + 1
        );
        let message =
            UserMessage { content: vec![Block::text(text)], source: Some(self.host.row().to_owned()) };
        Ok(Sequel { message: Some(message) })
    }

    /// Ends the turn as at a limit, so that `dsh run` does not exit as if the work were done.
    async fn halt(&self, reason: &str) -> Result<Sequel> {
        let session = CallContext::session()?;
        let turn = CallContext::try_current()?.turn.context("no turn is running")?;
        self.host.call(Halt { session, turn, reason: reason.to_owned() }).await?;
        Ok(Sequel::default())
    }

    /// In the prompt, the objective outlasts every compaction.
    async fn render(&self, _: Render) -> Result<String> {
        let text = |Goal { objective, .. }| {
            format!(
                "The user has set a goal. Each of your turns is followed by another until you call {TOOL}. It is \
                 blocked only if you cannot get further without the user.\n<goal>\n{objective}\n</goal>"
            )
        };
        Ok(self.active().await?.map(text).unwrap_or_default())
    }

    async fn end(&self, Report { status, reason }: Report) -> Result<String> {
        let goal = self.active().await?.context("there is no active goal")?;
        let reason = shortened(&reason, MAX_REASON_BYTES);
        ensure!(!reason.is_empty(), "give a reason");
        let status = match status {
            EndStatus::Complete => GoalStatus::Complete,
            EndStatus::Blocked => GoalStatus::Blocked,
        };
        let notice = Some(format!("The goal is {}: {reason}", name(status)));
        self.setting.set(&Goal { status, notice, ..goal }).await?;
        Ok(format!("The goal is {}. Give the user your answer.", name(status)))
    }

    async fn command(&self, slash::Run { args }: slash::Run) -> Result<Effect> {
        let prompt = match (&*args.to_lowercase(), self.current().await?) {
            ("" | "clear", None) => {
                return Ok("There is no goal. Set one with /goal OBJECTIVE.".to_owned().into());
            }
            ("", Some(Goal { objective, status, rounds, max_rounds, .. })) => {
                let status = name(status);
                return Ok(format!(
                    "The goal is {status}; rounds used: {rounds} of {max_rounds}.\n{objective}"
                )
                .into());
            }
            ("clear", Some(goal)) => {
                self.setting.set(&Goal { status: GoalStatus::Dropped, ..goal }).await?;
                return Ok("The goal is dropped.".to_owned().into());
            }
            ("resume", goal) => {
                let Goal { objective, status, rounds, .. } = goal.context(NO_GOAL)?;
                ensure!(
                    status != GoalStatus::Complete,
                    "the goal is complete; set another with /goal OBJECTIVE"
                );
                let spent = status == GoalStatus::OutOfRounds || rounds >= self.config.max_rounds;
                self.activate(objective, if spent { 0 } else { rounds }).await?;
                "Go on with the goal.".to_owned()
            }
            _ => {
                ensure!(
                    args.len() <= MAX_OBJECTIVE_BYTES,
                    "an objective may have {MAX_OBJECTIVE_BYTES} bytes; put the details in a file, and name that"
                );
                self.activate(args.clone(), 0).await?;
                args
            }
        };
        Ok(Effect { prompt: Some(prompt), ..Effect::default() })
    }
}

fn name(status: GoalStatus) -> &'static str {
    match status {
        GoalStatus::Active => "active",
        GoalStatus::Complete => "complete",
        GoalStatus::Blocked => "blocked",
        GoalStatus::OutOfRounds => "out of rounds",
        GoalStatus::Dropped => "dropped",
    }
}

fn shortened(text: &str, max_bytes: usize) -> String {
    let text = text.trim();
    let (start, rest) = text.split_at(text.floor_char_boundary(max_bytes));
    format!("{start}{}", if rest.is_empty() { "" } else { "…" })
}
