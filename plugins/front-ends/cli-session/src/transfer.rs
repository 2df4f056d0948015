//! Sessions out of the store, and from earlier stores into the present one.

use clap::ArgMatches;
use dsh_archive::Export;
use dsh_front_end::FAILED;
use dsh_sdk::{Host, Next, Result};
use dsh_services::archive::{self, Migrate, Migrated};

use super::{atif, print_json, print_line, report_damage};
use dsh_front_end::terminal::{note, out};

pub async fn export(host: &Host, session: &str, flags: &ArgMatches) -> Result<u8> {
    let with_subagents = !flags.get_flag("no-subagents");
    let damage = match flags.get_one::<String>("format").map(String::as_str) {
        Some("markdown") => {
            let (text, damage) = dsh_archive::markdown(host, session).await?;
            out(&text)?;
            damage
        }
        Some("atif") => {
            let (trajectory, damage) = atif::export(host, session, with_subagents).await?;
            out(&(serde_json::to_string_pretty(&trajectory)? + "\n"))?;
            damage
        }
        _ => {
            let mut export = Export::new(host, session, with_subagents).await?;
            while let Some(lines) = export.next().await? {
                out(&lines)?;
            }
            export.damage
        }
    };
    Ok(damage.map_or(0, |damage| report_damage(&damage.message)))
}

/// It fails if any session is still out of the present store, or may be.
pub async fn migrate(host: &Host, flags: &ArgMatches) -> Result<u8> {
    let stores = archive::stores(host).await?;
    let mut is_complete = stores.iter().all(|store| store.problem.is_none());
    let mut moved = 0;
    let mut reports = host.stream(Migrate { all: flags.get_flag("all") });
    while let Next::Item(Migrated { session, problem }) = reports.next().await? {
        match problem {
            None => moved += 1,
            Some(problem) => {
                note(&format!("dsh: session {session} stays where it is: {problem}"));
                is_complete = false;
            }
        }
    }
    let present = stores.first().map(|store| store.name.as_str()).unwrap_or_default();
    print_line(&format!("Moved {moved} {} to {present}.", if moved == 1 { "session" } else { "sessions" }))?;
    Ok(if is_complete { 0 } else { FAILED })
}

pub async fn stores(host: &Host, flags: &ArgMatches) -> Result<()> {
    let stores = archive::stores(host).await?;
    if flags.get_flag("json") {
        return print_json(&stores);
    }
    for store in stores {
        let state = match (store.earlier, &store.problem) {
            (false, _) => "present",
            (true, None) => "earlier",
            (true, Some(_)) => "cannot be opened",
        };
        print_line(&format!("{}  {state:16}  {}", store.id, store.name))?;
    }
    Ok(())
}
