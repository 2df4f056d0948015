//! `dsh session`: the stored sessions, in the present store and in earlier ones.

mod args;
mod atif;
mod export_file;
mod import;
mod provenance;
mod transfer;
mod views;

use anyhow::ensure;
use clap::ArgMatches;
use dsh_archive::Copies;
use dsh_front_end::terminal::{note, out, printable};
use dsh_front_end::{FAILED, FrontEnd, command};
use dsh_sdk::{Host, NoConfig, Plugin, Result};
use dsh_services::archive::{self, Events, Forget, Fork};
use dsh_services::sessions::{Search, Sessions};
use serde::Serialize;

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        command("cli-session", main)
            .description("List, search, fork, replay, export, import, migrate and delete sessions")
            .follows::<Sessions>()
            .without_io(),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

async fn main(front: &FrontEnd, _: &NoConfig, args: Vec<String>) -> Result<u8> {
    let host = &front.host;
    let matches = args::command().try_get_matches_from(args)?;
    let (action, flags) = matches.subcommand().expect("clap requires one");
    let id = async || archive::resolve(host, flags.get_one::<String>("id").expect("clap requires it")).await;
    match action {
        "list" => list(host, flags).await?,
        "search" => search(host, flags).await?,
        "fork" => fork(host, &id().await?, flags.get_one("turn").copied()).await?,
        "import" => import::import(host, flags).await?,
        "delete" => delete(host, flags).await?,
        "export" => return transfer::export(host, &id().await?, flags).await,
        "migrate" => return transfer::migrate(host, flags).await,
        "stores" => transfer::stores(host, flags).await?,
        "forget" => {
            let store = flags.get_one::<String>("store").expect("clap requires it").clone();
            host.call(Forget { store }).await?;
        }
        "replay" => return replay(host, &id().await?).await,
        _ => return show(host, &id().await?, flags).await,
    }
    Ok(0)
}

async fn replay(host: &Host, id: &str) -> Result<u8> {
    let mut copies = Copies::default();
    let print = |event, _| {
        copies.unfold(event).iter().filter_map(views::replayed).try_for_each(|text| print_line(&text))
    };
    let damage = Events::of(host, id).await?.visit(print).await?;
    Ok(damage.map_or(0, |damage| report_damage(&damage.message)))
}

async fn show(host: &Host, id: &str, flags: &ArgMatches) -> Result<u8> {
    let mut outline = views::Outline::new(id);
    let apply = |event, _| {
        outline.apply(event);
        Ok(())
    };
    let damage = Events::of(host, id).await?.visit(apply).await?;
    if flags.get_flag("json") {
        print_json(&outline)?;
    } else {
        print_line(&outline.text())?;
    }
    Ok(damage.map_or(0, |damage| report_damage(&damage.message)))
}

/// Prints a line for people, as text even on a pipe, which may end in a pager.
fn print_line(text: &str) -> Result<()> {
    Ok(out(&(printable(text) + "\n"))?)
}

fn print_json(value: &impl Serialize) -> Result<()> {
    Ok(out(&(serde_json::to_string(value)? + "\n"))?)
}

/// Says why only a part was printed, and gives the exit code.
fn report_damage(damage: &str) -> u8 {
    note(&format!("dsh: {damage}"));
    FAILED
}

async fn list(host: &Host, flags: &ArgMatches) -> Result<()> {
    let mut stored = archive::list_without_branches(host).await?;
    if flags.get_flag("here") {
        stored.retain(|summary| summary.may_be_in(&host.environment().cwd));
    }
    if flags.get_flag("json") {
        return print_json(&stored);
    }
    if stored.is_empty() {
        note("There are no sessions.");
    }
    if stored.iter().any(|summary| summary.store.is_some()) {
        note(
            "dsh: * marks a session in an earlier store. Resuming brings it over, and `dsh session migrate` all.",
        );
    }
    views::listed(&stored).iter().try_for_each(|line| print_line(line))
}

async fn search(host: &Host, flags: &ArgMatches) -> Result<()> {
    let text = flags.get_many::<String>("text").into_iter().flatten().cloned().collect::<Vec<_>>().join(" ");
    ensure!(!text.trim().is_empty(), "give words to look for, as in: dsh session search flaky test");
    let cwd = if flags.get_flag("here") { Some(host.environment().cwd.clone()) } else { None };
    let limit = flags.get_one::<u32>("limit").copied();
    let per_session = flags.get_one::<u32>("per-session").copied();
    let hits = dsh_archive::search(host, Search { text, cwd, limit, per_session }).await?;
    if limit == Some(hits.len() as u32) {
        note(&format!("dsh: there may be more than these {}; raise --limit to see them", hits.len()));
    }
    if flags.get_flag("json") {
        return print_json(&hits);
    }
    if hits.is_empty() {
        note("No matches.");
    }
    hits.iter().try_for_each(|hit| print_line(&views::found(hit)))
}

async fn fork(host: &Host, id: &str, turn: Option<u64>) -> Result<()> {
    let Fork { session, events, salvaged, .. } = dsh_archive::fork(host, id, turn).await?;
    if salvaged {
        note(&format!("dsh: session {id} is damaged, so the fork has only its events 0 to {}", events - 1));
    }
    print_line(&session)
}

/// An ambiguous prefix among the ids deletes nothing.
async fn delete(host: &Host, flags: &ArgMatches) -> Result<()> {
    let mut sessions = Vec::new();
    for prefix in flags.get_many::<String>("id").into_iter().flatten() {
        let session = archive::resolve(host, prefix).await?;
        if !sessions.contains(&session) {
            sessions.push(session);
        }
    }
    let stored = archive::list(host).await?;
    for session in archive::delete(host, sessions.clone()).await? {
        let kind = if sessions.contains(&session) {
            ""
        } else if stored.iter().any(|summary| summary.id == session && summary.branch) {
            "the branch "
        } else {
            "the subagent "
        };
        note(&format!("Deleted {kind}{session}."));
    }
    Ok(())
}
