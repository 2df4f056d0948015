//! Where a team meets a conversation: the start and the end of the lead's turns, a teammate's prompt,
//! and `/team`.
//!
//! While the lead waits for its team, a message that steers it waits too. A cancel acts at once.

use std::rc::Rc;

use anyhow::{Result, bail};
use dsh_sdk::Host;
use dsh_services::events::{Outcome, UserMessage};
use dsh_services::log::{self, Latest};
use dsh_services::order;
use dsh_services::prompt::{Render, Section, Sections};
use dsh_services::slash::{self, Effect, Slash, SlashMeta};
use dsh_services::turn::{AfterTurn, BeforeTurn, Begin, Ending, Sequel};
use dsh_services::user::Choice;
use dsh_services::{CallContext, user};

use crate::mail::message;
use crate::record::{JOIN, LEAD};
use crate::registry::TeamRegistry;
use crate::team::Wakes;

pub fn add(host: &Host, teams: &Rc<TeamRegistry>) {
    // First, so that the latest message is still the one that began the turn.
    host.entry::<BeforeTurn>("team", ())
        .priority(order::SESSION_STATE)
        .shared_state(Rc::clone(teams))
        .on(before)
        .add();
    // Late, to know whether the lead goes on anyway; but before a goal, which would spend rounds waiting.
    host.entry::<AfterTurn>("team", ())
        .priority(order::AWAIT_TEAMMATES)
        .shared_state(Rc::clone(teams))
        .on(after)
        .add();
    host.entry::<Sections>("team", Section::default()).shared_state(Rc::clone(teams)).on(section).add();
    let stop = Choice::new("stop", "Cancel what the teammates are doing");
    host.entry::<Slash>(
        "team",
        SlashMeta::listing("[stop]", "Show the teammates and their board, or stop them"),
    )
    .shared_state(Rc::clone(teams))
    .on(command)
    .on(async move |_: &Rc<TeamRegistry>, _: slash::Complete| Ok(vec![stop.clone()]))
    .add();
}

async fn before(teams: &Rc<TeamRegistry>, _: Begin) -> Result<()> {
    let session = CallContext::session()?;
    let turn = CallContext::try_current()?.turn;
    if teams.led_by(&session).is_none()
        && teams.host.call(Latest { session, kind: JOIN.to_owned() }).await?.is_none()
    {
        return Ok(());
    }
    let opener = log::latest::<UserMessage>(&teams.host).await?;
    let is_prompt =
        opener.is_some_and(|(message, _)| matches!(message.source.as_deref(), None | Some("schedule")));
    let (team, _) = teams.membership().await?;
    team.with(async move |state| {
        state.activity.wakes.set(Wakes::Anybody);
        if is_prompt {
            state.sent = 0;
        }
        state.brief_lead(turn).await
    })
    .await
}

/// Without a user, dsh may exit after this turn, so the lead waits here for its teammates. Each sequel takes a message or a report on
/// one, so `max_messages` bounds them.
async fn after(teams: &Rc<TeamRegistry>, Ending { result, continues, .. }: Ending) -> Result<Sequel> {
    let Some(team) = teams.led_by(&CallContext::session()?) else { return Ok(Sequel::default()) };
    if continues || user::find(&teams.host).await?.is_some() {
        return Ok(Sequel::default());
    }
    // A sequel would hide the failure, or get round the limit.
    let goes_on = result.outcome == Outcome::Done;
    if !goes_on {
        team.activity.wakes.set(Wakes::TeammatesOnly);
    }
    let _waiting = team.activity.wait_as(LEAD);
    let has_news = team.until(async move |state| {
        let has_news = goes_on && state.has_news(LEAD).await?;
        Ok(if has_news || state.working.is_empty() { Some(has_news) } else { None })
    });
    if !has_news.await? {
        return Ok(Sequel::default());
    }
    let prompt = "Go on with this news from your team. Only your last answer is shown, so make it whole.";
    Ok(Sequel { message: Some(message(prompt.to_owned())) })
}

async fn section(teams: &Rc<TeamRegistry>, _: Render) -> Result<String> {
    let membership = CallContext::try_current()?.session.and_then(|session| teams.joined_by(&session));
    Ok(membership.map_or_else(String::new, |(_, name)| {
        format!(
            "You are {name}, a teammate of the agent `{LEAD}`. Messages come from the team, not from the \
             user. You all share one folder, so keep to your own part. Claim a task with team_task before \
             you work on it, and mark it done after. Your final answer goes to the lead, and then you are \
             idle until the next message. Do not send messages only to acknowledge."
        )
    }))
}

async fn command(teams: &Rc<TeamRegistry>, slash::Run { args }: slash::Run) -> Result<Effect> {
    let (team, _) = teams.membership().await?;
    match args.as_str() {
        "" => {}
        "stop" => team.stop().await?,
        _ => bail!("the command is /team or /team stop"),
    }
    team.with(async |state| Ok(format!("{}\n\n{}", state.roster(), state.record.board.list()).into())).await
}
