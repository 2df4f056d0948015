//! Copying the first turns of a session into a new one.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use dsh_sdk::Client;
use dsh_services::archive::{Events, Fork, Store, Stores, locate};
use dsh_services::events::{Event, EventData, Parent, SessionStart, TurnEnd, TurnStart, folder_id, now};
use dsh_services::sessions::{DAMAGED, new_id};
use serde_json::json;
use serde_json::value::to_raw_value;

use crate::Draft;
use dsh_services::archive::amend;

/// Where a fork leaves its original.
#[derive(Default)]
struct Cut {
    /// How many events are copied.
    events: u64,
    /// Whether that is the end of the turn that was asked for.
    is_at_turn: bool,
    /// The settings that were chosen later.
    settings: Vec<Event>,
    /// How many turns the original has.
    turns: u64,
    is_damaged: bool,
}

impl Cut {
    async fn find(mut original: Events, turn: Option<u64>) -> Result<Self> {
        let mut cut = Self::default();
        loop {
            let event = match original.next().await {
                Ok(Some((event, _))) => event,
                Ok(None) => return Ok(cut),
                Err(fault) if fault.code == DAMAGED && cut.events > 0 => {
                    return Ok(Self { is_damaged: true, ..cut });
                }
                Err(fault) => return Err(fault.into()),
            };
            if event.kind == TurnStart::TYPE {
                cut.turns += 1;
                cut.is_at_turn |= turn.is_some() && event.turn > turn;
            }
            if !cut.is_at_turn {
                cut.events += 1;
                cut.is_at_turn = turn.is_some() && event.kind == TurnEnd::TYPE && event.turn == turn;
            } else if event.kind.ends_with(".choice") {
                cut.settings.push(event);
            }
        }
    }
}

/// Copies a session up to the end of `turn`, or all that can be read, into a new one that is nested in none.
/// Later events whose type ends in `.choice` come along: they are settings, such as the permissions.
pub async fn fork(client: &Client, session: &str, turn: Option<u64>) -> Result<Fork> {
    fork_into(client, session, turn, None).await
}

/// As [`fork`], with the `folder` that the session's own has been moved to.
pub async fn fork_into(
    client: &Client,
    session: &str,
    turn: Option<u64>,
    folder: Option<&Path>,
) -> Result<Fork> {
    let source = locate(client, session).await?;
    let cut = Cut::find(Events::in_store(client, &source, session), turn).await?;
    ensure!(cut.events > 0, "session {session} is empty");
    if let Some(turn) = turn {
        let readable = if cut.is_damaged { " before it is damaged" } else { "" };
        ensure!(turn <= cut.turns, "there is no turn {turn}: session {session} has {}{readable}", cut.turns);
    }
    let fork = Fork {
        session: new_id(),
        turns: turn.unwrap_or(cut.turns),
        events: cut.events + cut.settings.len() as u64,
        salvaged: cut.is_damaged && !cut.is_at_turn,
    };

    let mut original = Events::in_store(client, &source, session);
    let mut draft = Draft::new(client, store_for_fork(client, source).await?, &fork.session).await?;
    let copy = async {
        for seq in 0..cut.events {
            let (event, mut raw) = original.next().await?.context("the session was replaced meanwhile")?;
            if seq == 0 {
                let origin = Parent { session: session.to_owned(), event: Some(cut.events - 1) };
                let start: SessionStart = event.read().unwrap_or_default();
                let imported = start.imported_events.map(|imported| imported.min(cut.events));
                let mut fields = json!({
                    "id": fork.session, "parent": null, "branch": null,
                "forked_from": origin, "imported_events": imported,
                });
                if let Some(folder) = folder {
                    fields["cwd"] = serde_json::to_value(folder)?;
                    fields["folder_id"] = folder_id(folder).into();
                    fields["moved_from"] =
                        serde_json::to_value([start.moved_from, vec![start.cwd]].concat())?;
                }
                raw = amend(&raw, Some(now()), fields)?;
            }
            draft.push(raw).await?;
        }
        for (setting, seq) in cut.settings.into_iter().zip(cut.events..) {
            draft.push(to_raw_value(&Event { seq, turn: None, parent: None, ..setting })?).await?;
        }
        Ok(())
    };
    let pushed = copy.await;
    draft.conclude(pushed).await?;
    Ok(fork)
}

/// The present store, unless that would show others a conversation that has not been brought there.
async fn store_for_fork(client: &Client, source: Store) -> Result<Store> {
    if !source.earlier {
        return Ok(source);
    }
    let present = client.call(Stores {}).await?.into_iter().find(|store| !store.earlier);
    Ok(present.filter(|present| !present.shared).unwrap_or(source))
}
