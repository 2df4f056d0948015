//! `schedule_create`, `schedule_list` and `schedule_delete`.

use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use dsh_services::events::UserMessage;
use dsh_services::filter::Filter;
use dsh_services::lineage::Lineage;
use dsh_services::tools::{Output, Tool};
use dsh_services::{CallContext, log};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::book::{Schedule, VERSION};
use crate::rule::{self, MAX_SECONDS, MAX_TEXT_BYTES, Rule, show};
use crate::{Config, Scheduler, clock};

#[derive(Deserialize, JsonSchema)]
struct Create {
    /// What to do then. It must make sense by itself.
    prompt: String,
    after_seconds: Option<u64>,
    every_seconds: Option<u64>,
    /// RFC 3339, or a local time such as 2031-05-04T09:30.
    at: Option<String>,
    /// Five fields.
    cron: Option<String>,
    /// IANA name, for at and cron. Default: the user's.
    time_zone: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct List {}

#[derive(Deserialize, JsonSchema)]
struct Delete {
    id: u64,
}

pub fn add(scheduler: &Rc<Scheduler>) {
    let host = &scheduler.host;
    // A subagent's session closes with its task, so nothing would ever fire in it.
    let tool = |name, description| Tool::new(name, description).only(Filter::default().top_level());
    // Neither change is read-only or confined, so that plan mode and approval see it.
    let this = Rc::clone(scheduler);
    tool(
        "schedule_create",
        "Runs a prompt later in this session. Give one of after_seconds or at (once), every_seconds or cron (repeating).",
    )
    .add(host, async move |args: Create| {
        ensure_no_branch(&this).await?;
        this.run_to_end(async move |this| create(this, args).await).await
    });
    let this = Rc::clone(scheduler);
    tool("schedule_list", "Lists this session's schedules, and tells the present time.").read_only().add(
        host,
        async move |_: List| {
            ensure_no_branch(&this).await?;
            list(&this).await
        },
    );
    let this = Rc::clone(scheduler);
    tool("schedule_delete", "Deletes a schedule.").add(host, async move |Delete { id }| {
        ensure_no_branch(&this).await?;
        this.run_to_end(async move |this| {
            this.state(&CallContext::session()?).edit().await?.delete(id).await
        })
        .await?;
        Ok(format!("Deleted schedule {id}."))
    });
}

/// A branch has its parent's tools, but it closes as a subagent does, and may be discarded.
async fn ensure_no_branch(scheduler: &Scheduler) -> Result<()> {
    let is_nested = Lineage::current(&scheduler.host).await?.is_nested();
    ensure!(!is_nested, "this is a branch of the conversation, and a branch cannot use schedules");
    Ok(())
}

async fn create(scheduler: &Scheduler, args: Create) -> Result<Output> {
    let Config { min_interval_seconds: least, max_schedules, max_prompt_bytes, .. } = scheduler.config;
    let prompt = args.prompt.trim().to_owned();
    ensure!(!prompt.is_empty(), "the prompt is empty");
    ensure!(prompt.len() <= max_prompt_bytes, "the prompt is longer than {max_prompt_bytes} bytes");
    let zone = given("time_zone", &args.time_zone)?.map_or_else(|| Ok(scheduler.zone()), rule::zone_named)?;
    let now = clock::now()?;
    let (rule, due) = timing(&args, now, &zone)?;
    if let Some(gap) = rule.least_gap(due, &zone)? {
        ensure!(gap >= least, "runs would be {gap} s apart, and the least interval is {least} s");
    }

    let session = CallContext::session()?;
    let state = scheduler.state(&session);
    // Otherwise runs that each schedule the next, perhaps by way of a subagent's report, would get round
    // the least interval.
    let latest = log::latest::<UserMessage>(&scheduler.host).await?;
    let is_asked_for = !state.running.get() && latest.is_none_or(|(message, _)| message.source.is_none());
    ensure!(
        is_asked_for || now.duration_until(due).as_secs().unsigned_abs() >= least,
        "what a scheduled run sets up must be at least {least} s away, as must all that the user has not just asked for"
    );
    let caveat = caveat(scheduler, &session).await?;
    let mut book = state.edit().await?;
    ensure!(
        book.schedules.len() < max_schedules,
        "a session has at most {max_schedules} schedules; delete one first"
    );
    let id = book.new_id()?;
    let time_zone = zone.iana_name().map(str::to_owned);
    let text = format!(
        "Created schedule {id} ({rule}), due at {}. It is now {}. {caveat}",
        show(due, &zone),
        show(now, &zone)
    );
    book.create(&Schedule { version: VERSION, id, prompt, rule, time_zone, due }).await?;
    Ok(Output { data: Some(json!({ "id": id, "due": due })), ..text.into() })
}

/// Models fill the fields that they do not mean with blanks.
fn given<'a>(field: &str, text: &'a Option<String>) -> Result<Option<&'a str>> {
    let text = text.as_deref().map(str::trim).filter(|text| !text.is_empty());
    ensure!(text.map_or(0, str::len) <= MAX_TEXT_BYTES, "{field} is longer than {MAX_TEXT_BYTES} bytes");
    Ok(text)
}

/// The rule, and the first run.
fn timing(args: &Create, now: Timestamp, zone: &TimeZone) -> Result<(Rule, Timestamp)> {
    let [after, every] = [args.after_seconds, args.every_seconds].map(|seconds| seconds.filter(|s| *s > 0));
    let (rule, due) = match (after, every, given("at", &args.at)?, given("cron", &args.cron)?) {
        (Some(seconds), None, None, None) => (Rule::Once, rule::after(now, seconds).ok()),
        (None, Some(seconds), None, None) => (Rule::Every { seconds }, rule::after(now, seconds).ok()),
        (None, None, Some(at), None) => (Rule::Once, Some(rule::parse_time(at, zone)?)),
        (None, None, None, Some(pattern)) => {
            let rule = Rule::Cron { pattern: pattern.split_whitespace().collect::<Vec<_>>().join(" ") };
            let due = rule.next(now, now, zone)?.with_context(|| format!("{pattern:?} matches no date"))?;
            (rule, Some(due))
        }
        _ => bail!("give exactly one of after_seconds, every_seconds (each 1 or more), at and cron"),
    };
    let furthest = rule::after(now, MAX_SECONDS)?;
    let due = due.filter(|due| *due <= furthest).context("the first run must be within ten years")?;
    ensure!(due > now, "{} has passed: it is now {}", show(due, zone), show(now, zone));
    Ok((rule, due))
}

async fn caveat(scheduler: &Scheduler, session: &str) -> Result<String> {
    Ok(if scheduler.runs_in(&scheduler.config.hold_in).await? {
        format!(
            "This dsh exits after its task, so nothing will fire until the user opens the session again \
             with `dsh --resume {session}`."
        )
    } else {
        "Schedules fire while this session is open, and a missed one when it is opened again.".to_owned()
    })
}

/// The schedules of the call's session.
pub async fn list(scheduler: &Scheduler) -> Result<String> {
    let session = CallContext::session()?;
    let default = scheduler.zone();
    let state = scheduler.state(&session);
    let book = state.book().await?;
    let mut lines = vec![format!("It is now {}.", show(clock::now()?, &default))];
    for schedule in book.schedules.values() {
        let state = match book.pause_reason(schedule) {
            Some(why) => format!("paused: {why}"),
            None => format!("due at {}", show(schedule.due, &schedule.zone(&default)?)),
        };
        let prompt = schedule.prompt.replace('\n', "\n   ");
        lines.push(format!("{}. {}, {state}\n   {prompt}", schedule.id, schedule.rule));
    }
    lines.push(if book.schedules.is_empty() {
        "This session has no schedules.".to_owned()
    } else {
        caveat(scheduler, &session).await?
    });
    Ok(lines.join("\n"))
}
