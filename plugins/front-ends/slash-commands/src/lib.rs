//! `slash-commands`: the general commands, such as `/help` and `/status`, and the completion of every command.

mod aside;
mod completion;
mod cost;
mod export;
mod history;
mod init;
mod jobs;
mod loops;
mod status;

use std::rc::Rc;

use anyhow::{bail, ensure};
use dsh_sdk::control::{Inspect, Mount, Restart, Revert, RowStatus, State, Unmount, Wait};
use dsh_sdk::{Host, NoConfig, Plugin, Result};
use dsh_services::CallContext;
use dsh_services::agents::{Clear, Resume};
use dsh_services::slash::{Complete, Effect, Run, Slash, SlashMeta};
use dsh_services::user::Choice;

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        Plugin::new("slash-commands", start)
            .description("The general slash commands, such as /help and /status")
            .writes("the terminal's history, to remove a deleted session's prompts")
            .without_io()
            .dormant(),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

/// A longer cell does not widen its column.
const MAX_COLUMN_CHARS: usize = 24;

const ACTIONS: [(&str, &str); 5] = [
    ("reload", "Apply changed config and libraries"),
    ("restart", "Stop a row and start it again"),
    ("enable", "Start a row"),
    ("disable", "Stop a row until dsh ends"),
    ("revert", "Put a row back as your config has it"),
];

async fn start(host: Host, _: NoConfig) -> Result<()> {
    let state = Rc::new(host.clone());
    let command = |name, usage, description| {
        host.entry::<Slash>(name, SlashMeta::new(usage, description)).state(Rc::clone(&state))
    };
    let looking = |name, description| {
        host.entry::<Slash>(name, SlashMeta::looking("", description)).state(Rc::clone(&state))
    };
    looking("help", "List the commands").on(help).add();
    command("clear", "", "Make the model forget the conversation").on(clear).add();
    looking("cost", "Show what the session has cost, by model").on(cost::show).add();
    let meta = SlashMeta::listing("[ACTION]", "List, reload, restart, enable, disable or revert plugins");
    host.entry::<Slash>("plugins", meta).state(Rc::clone(&state)).on(show_plugins).on(complete).add();
    let meta = SlashMeta::listing("[NAME]", "Show the loops, or change to one");
    host.entry::<Slash>("loop", meta).state(Rc::clone(&state)).on(loops::run).on(loops::complete).add();
    command("init", "[WISHES]", "Have the agent write this project's AGENTS.md").on(init::init).add();
    command("export", "[FILE|-]", "Save the conversation as Markdown").on(export::export).add();
    let looking_command = |name, usage, description| {
        host.entry::<Slash>(name, SlashMeta::looking(usage, description)).state(Rc::clone(&state))
    };
    looking_command("btw", "QUESTION", "Ask aside, without adding to the conversation").on(aside::ask).add();
    // A job is stopped at once too, since the turn may be waiting for it.
    looking_command("jobs", jobs::USAGE, "List the background jobs and subagents, or stop them")
        .on(jobs::run)
        .on(jobs::complete)
        .add();
    looking_command("status", "", "Show the session, its model, limits and cost").on(status::status).add();
    crate::completion::add(&host);
    crate::history::add_cleaner(&host);
    Ok(())
}

async fn help(host: &Host, _: Run) -> Result<Effect> {
    let mut commands = host.list::<Slash>(CallContext::current().session.as_deref()).await?;
    commands.sort_by(|a, b| a.name.cmp(&b.name));
    commands.dedup_by(|a, b| a.name == b.name);
    let rows =
        commands.iter().map(|it| [format!("/{} {}", it.name, it.meta.usage), it.meta.description.clone()]);
    Ok(columns(rows.collect()).into())
}

async fn clear(host: &Host, _: Run) -> Result<Effect> {
    if let Some(session) = CallContext::current().session {
        host.call(Resume { session: session.clone() }).await?;
        host.call(Clear { session }).await?;
    }
    Ok("The conversation is cleared.".to_owned().into())
}

/// All rows but the commands, which run only when dsh is started with them.
async fn rows(host: &Host) -> Result<Vec<RowStatus>> {
    Ok(host.call(Inspect {}).await?.rows.into_iter().filter(|row| row.command.is_none()).collect())
}

fn state_of(row: &RowStatus) -> String {
    let state = format!("{:?}", row.state).to_lowercase();
    match (row.state, &row.reason) {
        (State::Idle, _) => format!("{state}: starts when it is first used"),
        (State::Stopped, None) => "disabled".to_owned(),
        (State::Active, _) | (_, None) => state,
        (_, Some(reason)) => format!("{state}: {}", reason.replace('\n', " ")),
    }
}

async fn show_plugins(host: &Host, Run { args }: Run) -> Result<Effect> {
    let (action, id) = match args.split_whitespace().collect::<Vec<_>>()[..] {
        [] | ["list"] => {
            let line = |row: &RowStatus| [row.id.clone(), row.manifest.name.clone(), state_of(row)];
            return Ok(columns(rows(host).await?.iter().map(line).collect()).into());
        }
        ["reload"] => {
            dsh_sdk::control::reload(host).await?;
            return Ok("The config and the libraries are reloaded.".to_owned().into());
        }
        [action @ ("restart" | "enable" | "disable" | "revert"), id] => (action, id.to_owned()),
        _ => bail!("/plugins takes `reload`, `restart ROW`, `enable ROW`, `disable ROW` or `revert ROW`"),
    };
    ensure!(rows(host).await?.iter().any(|row| row.id == id), "/plugins lists no row `{id}`");
    ensure!(id != host.row(), "row `{id}` is what runs this command");
    let queued = match action {
        "restart" => host.call(Restart { id: id.clone() }).await?,
        "enable" => host.call(Mount { id: id.clone(), ..Mount::default() }).await?,
        "revert" => host.call(Revert { id: id.clone() }).await?,
        _ => host.call(Unmount { id: id.clone() }).await?,
    };
    host.call(Wait { ticket: queued.ticket }).await?;
    let state = rows(host).await?.iter().find(|row| row.id == id).map_or("gone".to_owned(), state_of);
    Ok(format!("Row `{id}` is {state}.").into())
}

async fn complete(host: &Host, Complete { args }: Complete) -> Result<Vec<Choice>> {
    Ok(match args.split_once(' ') {
        None => ACTIONS.map(|(action, description)| Choice::new(action, description)).into(),
        Some(("reload", _)) => Vec::new(),
        Some(_) => rows(host).await?.iter().map(|row| Choice::new(&row.id, state_of(row))).collect(),
    })
}

/// Aligns the cells of a table.
fn columns<const N: usize>(rows: Vec<[String; N]>) -> String {
    let width = |at: usize| {
        rows.iter().map(|row| row[at].chars().count()).filter(|width| *width <= MAX_COLUMN_CHARS).max()
    };
    let widths: Vec<_> = (0..N).map(|at| width(at).unwrap_or(0)).collect();
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  "));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
