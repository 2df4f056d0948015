//! `session-tools`: the `session_search` tool, `/resume`, `/fork` and `/rename`.

use std::rc::Rc;

use anyhow::Context;
use dsh_sdk::{Host, NoConfig, Result};
use dsh_services::sessions::{Hit, List, Read, Search};
use dsh_services::slash::{Complete, Effect, Run, Slash, SlashMeta};
use dsh_services::tools::Tool;
use dsh_services::user::Choice;
use dsh_services::{CallContext, archive};
use schemars::JsonSchema;
use serde::Deserialize;

/// How many sessions `/resume` offers.
const RECENT: usize = 20;
const HITS: u32 = 30;
const HITS_PER_SESSION: u32 = 5;

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// Words that must all occur in one message.
    query: String,
    /// Also search other workspaces' sessions.
    #[serde(default)]
    all_workspaces: bool,
}

pub async fn start(host: Host, _: NoConfig) -> Result<()> {
    let shared = Rc::new(host.clone());
    let resume_meta = SlashMeta::new("[ID]", "Show this workspace's recent sessions, or go on with one");
    host.entry::<Slash>("resume", resume_meta)
        .state(Rc::clone(&shared))
        .on(resume)
        .on(async |host: &Host, Complete { args }| recent(host, args.trim()).await)
        .add();
    let fork_meta = SlashMeta::new("[TURN]", "Go on in a copy of this session, or of its first turns");
    host.entry::<Slash>("fork", fork_meta).state(Rc::clone(&shared)).on(fork).add();
    let rename = async |host: &Host, Run { args }| {
        archive::rename(host, &args).await?;
        Ok(format!("This session is now called {args}").into())
    };
    host.entry::<Slash>("rename", SlashMeta::new("NAME", "Name this session"))
        .state(Rc::clone(&shared))
        .on(rename)
        .add();
    Tool::new("session_search", "Search what was said in this and earlier sessions, newest session first.")
        .read_only()
        .add(&host, async move |args: Args| search(&shared, args).await);
    Ok(())
}

async fn search(host: &Host, Args { query, all_workspaces }: Args) -> Result<String> {
    let CallContext { session, cwd, parent, .. } = CallContext::try_current()?;
    let cwd = (!all_workspaces).then(|| cwd.unwrap_or_else(|| host.environment().cwd.clone()));
    let search = Search { text: query, cwd, limit: Some(HITS), per_session: Some(HITS_PER_SESSION) };
    let mut hits = archive::search(host, search).await?;
    let is_here = |hit: &Hit| Some(&hit.session) == session.as_ref();
    // This very call has the words too.
    hits.retain(|hit| !(is_here(hit) && Some(hit.event) == parent));
    let line = |hit: &Hit| {
        let session = if is_here(hit) { "this session" } else { &hit.session };
        format!("{session}, event {}, {}: {}\n", hit.event, hit.kind, hit.snippet)
    };
    Ok(if hits.is_empty() { "No matches.".to_owned() } else { hits.iter().map(line).collect() })
}

/// The workspace's other sessions whose ids begin with `prefix`.
async fn recent(host: &Host, prefix: &str) -> Result<Vec<Choice>> {
    let CallContext { session, cwd, .. } = CallContext::try_current()?;
    let cwd = cwd.as_ref().unwrap_or(&host.environment().cwd);
    let mut stored = host.call(List {}).await?;
    stored.retain(|it| it.cwd == *cwd && it.parent.is_none() && Some(&it.id) != session.as_ref());
    let offered = stored.iter().filter(|it| it.id.starts_with(prefix)).take(RECENT);
    let about = |age: String, title: &Option<String>| format!("{age:12}  {}", title.as_deref().unwrap_or(""));
    Ok(offered.map(|it| Choice::new(&it.id, about(it.age(), &it.title).trim_end())).collect())
}

async fn resume(host: &Host, Run { args }: Run) -> Result<Effect> {
    if args.is_empty() {
        let choices = recent(host, "").await?;
        let lines: String = choices.iter().map(|it| format!("{}  {}\n", it.value, it.description)).collect();
        return Ok(match lines.is_empty() {
            true => "This workspace has no other session.".to_owned().into(),
            false => (lines + "Go on with one: /resume ID").into(),
        });
    }
    let session = archive::resolve(host, &args).await?;
    // The user keeps the present session if there is no such one.
    host.stream(Read { session: session.clone() }).next().await?;
    Ok(Effect { session: Some(session), ..Effect::default() })
}

async fn fork(host: &Host, Run { args }: Run) -> Result<Effect> {
    let turn = (!args.is_empty()).then(|| args.parse()).transpose().ok();
    let turn =
        turn.context("give the number of the last turn to keep, as in /fork 2, or nothing to keep all")?;
    let original = CallContext::session()?;
    let fork = archive::fork(host, &original, turn).await?;
    let text =
        format!("Forked after turn {}, as {}. To go back: /resume {original}", fork.turns, fork.session);
    Ok(Effect { text, session: Some(fork.session), ..Effect::default() })
}
