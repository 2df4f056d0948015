//! `plan`: plan mode. The sandbox refuses changes of files and by commands, and a guard all others.

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;

use anyhow::{bail, ensure};
use dsh_sdk::{Host, Plugin, Result};
use dsh_services::CallContext;
use dsh_services::content::Block;
use dsh_services::events::{ModelRequest, UserMessage};
use dsh_services::filter::{Filter, Only};
use dsh_services::lineage::{End, Lineage};
use dsh_services::log::{self, Log};
use dsh_services::order;
use dsh_services::plan::{Choose, Current, Plan, Planning};
use dsh_services::prompt::{Render, Section, Sections};
use dsh_services::sandbox::{Freezes, Frozen};
use dsh_services::settings::SessionSetting;
use dsh_services::slash::{self, Effect, Slash, SlashMeta};
use dsh_services::tools::{Guard, Guards, Ruling, Tool, ToolKind, Tools};
use dsh_services::turn::{BeforeTurn, Begin};
use dsh_services::user::{self, Answer, Ask, Choice, Detail, DetailKind, NO, ONCE};
use schemars::JsonSchema;
use serde::Deserialize;

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        Plugin::new("plan", start)
            .description("Plan mode: refuses every change until you accept a plan")
            .provides::<Plan>()
            .uses::<Log>()
            .uses::<Tools>()
            .flag("at_start", "plan")
            .without_io()
            .unmappable(),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

/// Limit: A plan. A longer one is refused.
const MAX_PLAN_BYTES: usize = 100_000;

const REASON: &str = "plan mode is on, so nothing may be changed until the user accepts a plan";
const OWN_SECTION: &str = "Plan mode is on: every change is refused, with `escalate` too. Read, search and run commands \
    that change nothing, and ask the user about decisions that are theirs. Then give exit_plan_mode a concrete \
    plan: what you will change, where, and how you will check it. If the user only asked a question, answer it.";
const INHERITED_SECTION: &str = "Plan mode is on in the session that you work for: every change is refused, with \
    `escalate` too. Investigate, and report what you find.";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Config {
    /// Begin in plan mode, in which nothing is changed until you accept a plan.
    #[schemars(extend("x-restricts" = true))]
    at_start: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Proposal {
    /// The whole plan, in Markdown.
    plan: String,
}

/// Whether a session is in plan mode, and why.
#[derive(Clone, Copy, PartialEq)]
enum PlanMode {
    Off,
    /// By its own choice.
    Own,
    /// By `at_start`, which its log does not say yet.
    Configured,
    /// Because a session that it is nested in is in plan mode.
    Inherited,
}

struct Planner {
    host: Host,
    at_start: bool,
    setting: SessionSetting<Planning>,
    /// The sessions that were last seen in plan mode. An id stays when its session closes, so that closing one
    /// frees none that is nested in it.
    last_seen_on: RefCell<HashSet<String>>,
}

async fn start(host: Host, Config { at_start }: Config) -> Result<()> {
    let configured = if at_start { Some(Planning { on: true }) } else { None };
    let setting = SessionSetting::new(&host, configured);
    let state = Rc::new(Planner { host: host.clone(), at_start, setting, last_seen_on: RefCell::default() });
    host.provide::<Plan>()
        .state(Rc::clone(&state))
        .on_cached(&["session"], async |state: &Planner, _: Current| {
            Ok(Planning { on: state.is_on().await? })
        })
        .on(async |state: &Planner, Choose { on }| state.choose(on).await)
        .add();
    host.entry::<Freezes>("plan", ()).state(Rc::clone(&state)).on_cached(&["session"], Planner::frozen).add();
    // Early, so that nobody is asked to approve a call that is then denied.
    host.entry::<Guards>("plan", ())
        .only(Filter::default().not_read_only().not_confined())
        .priority(order::SESSION_STATE)
        .state(Rc::clone(&state))
        .on(Planner::guard)
        .add();
    host.entry::<Sections>("plan", Section::default())
        .state(Rc::clone(&state))
        .on_cached(&["session"], Planner::render)
        .add();
    if at_start {
        host.entry::<BeforeTurn>("plan", ()).state(Rc::clone(&state)).on(Planner::begin).add();
    }
    host.entry::<Slash>("plan", SlashMeta::new("[TASK|off]", "Change nothing until you accept a plan"))
        .state(Rc::clone(&state))
        .on(Planner::command)
        .on(async |_: &Planner, _: slash::Complete| Ok(vec![Choice::new("off", "Leave plan mode")]))
        .add();
    let asked = Rc::clone(&state);
    Tool::new("exit_plan_mode", "Shows the user your plan. Plan mode ends if they accept it.")
        .kind(ToolKind::Plan)
        .confined()
        .offered_if_cached(async move || {
            Ok(matches!(asked.mode().await?, PlanMode::Own | PlanMode::Configured))
        })
        .add(&host, async move |Proposal { plan }| state.propose(plan).await);
    Ok(())
}

impl Planner {
    async fn mode(&self) -> Result<PlanMode> {
        let lineage = Lineage::current(&self.host).await?;
        let mut is_on = Vec::new();
        // `at_start` puts the outermost session in plan mode, unless that has chosen in this run.
        let mut is_configured = self.at_start;
        for session in &lineage.sessions {
            let choice = self.setting.choice_of(&session.id).await?;
            is_configured = self.at_start && !choice.as_ref().is_some_and(|choice| choice.applies);
            let on = choice.is_some_and(|choice| choice.value.on);
            self.remember(&session.id, on);
            is_on.push(on);
        }
        match &lineage.end {
            End::Cycle => bail!("the session is nested in itself"),
            End::NotOpen(id) if self.last_seen_on.borrow().contains(id) => return Ok(PlanMode::Inherited),
            End::NotOpen(_) | End::TopLevel => {}
        }
        Ok(match &is_on[..] {
            [_, outer @ ..] if outer.contains(&true) => PlanMode::Inherited,
            [_, _, ..] if is_configured => PlanMode::Inherited,
            [true, ..] => PlanMode::Own,
            _ if is_configured => PlanMode::Configured,
            _ => PlanMode::Off,
        })
    }

    fn remember(&self, session: &str, on: bool) {
        let mut last_seen_on = self.last_seen_on.borrow_mut();
        if on {
            last_seen_on.insert(session.to_owned());
        } else {
            last_seen_on.remove(session);
        }
    }

    async fn is_on(&self) -> Result<bool> {
        Ok(self.mode().await? != PlanMode::Off)
    }

    async fn set(&self, on: bool) -> Result<()> {
        self.setting.set(&Planning { on }).await?;
        self.remember(&CallContext::session()?, on);
        Ok(())
    }

    async fn choose(&self, on: bool) -> Result<()> {
        match (self.mode().await?, on) {
            (PlanMode::Off, false) | (PlanMode::Own, true) => Ok(()),
            (PlanMode::Inherited, false) => {
                bail!("plan mode is on in a session that this one is nested in, and only ends there")
            }
            // The conversation may be full of refusals, which the model would go on heeding.
            (PlanMode::Own, false) if log::latest_event::<ModelRequest>(&self.host).await?.is_some() => {
                self.set(false).await?;
                let content = vec![Block::text("The user has ended plan mode.")];
                let message = UserMessage { content, source: Some(self.host.row().to_owned()) };
                log::append_unnested(&self.host, &message).await.map(drop)
            }
            _ => self.set(on).await,
        }
    }

    /// Logs what `at_start` has decided, so that it holds after a resume without the flag.
    async fn begin(&self, _: Begin) -> Result<()> {
        if self.mode().await? == PlanMode::Configured { self.set(true).await } else { Ok(()) }
    }

    async fn guard(&self, Guard { call }: Guard) -> Result<Ruling> {
        if call.read_only || call.confined || !self.is_on().await? {
            return Ok(Ruling::default());
        }
        Ok(Ruling { deny: Some(format!("{} may make changes, and {REASON}.", call.name)) })
    }

    async fn frozen(&self, _: Frozen) -> Result<Option<String>> {
        Ok(if self.is_on().await? { Some(REASON.to_owned()) } else { None })
    }

    async fn render(&self, _: Render) -> Result<String> {
        let text = match self.mode().await? {
            PlanMode::Off => "",
            PlanMode::Own | PlanMode::Configured => OWN_SECTION,
            PlanMode::Inherited => INHERITED_SECTION,
        };
        Ok(text.to_owned())
    }

    async fn command(&self, slash::Run { args }: slash::Run) -> Result<Effect> {
        if args.eq_ignore_ascii_case("off") {
            self.choose(false).await?;
            return Ok("Plan mode is off.".to_owned().into());
        }
        self.choose(true).await?;
        let text = "Plan mode is on: nothing is changed until you accept a plan, or type /plan off.";
        let has_task = !args.is_empty() && !args.eq_ignore_ascii_case("on");
        let prompt = if has_task { Some(args) } else { None };
        Ok(Effect { prompt, ..text.to_owned().into() })
    }

    async fn propose(&self, plan: String) -> Result<String> {
        let plan = plan.trim();
        ensure!((1..=MAX_PLAN_BYTES).contains(&plan.len()), "a plan must have 1 to {MAX_PLAN_BYTES} bytes");
        let Some(user) = user::find(&self.host).await? else {
            let text =
                "Nobody is there to accept it, so plan mode stays on. Give the whole plan as your answer.";
            return Ok(text.to_owned());
        };
        let ask = Ask {
            title: "Carry out this plan?".to_owned(),
            details: vec![Detail { kind: DetailKind::Markdown, text: plan.to_owned() }],
            choices: vec![
                Choice::new(ONCE, "Yes, leave plan mode"),
                Choice::new(NO, "No, stay in plan mode"),
            ],
            free_text: true,
            approval: true,
            ..Ask::default()
        };
        let Answer { chosen, text } = user::ask(&self.host, &user, ask).await?;
        Ok(match text.filter(|words| !words.trim().is_empty()) {
            Some(words) => format!("Not accepted, so plan mode stays on. The user says: {words}"),
            None if chosen == [ONCE] => {
                self.set(false).await?;
                "Accepted, and plan mode is off. Carry out the plan.".to_owned()
            }
            None => "Not accepted, so plan mode stays on. Stop, and wait for the user.".to_owned(),
        })
    }
}
