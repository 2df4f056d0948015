//! `session.provenance`: what runs a session, logged whenever it differs from what the log last said.

use dsh_sdk::cache::Memo;
use dsh_sdk::control::{Composed, ComposedRow, Composition};
use dsh_sdk::{Host, Result};
use dsh_services::events::{EventData, ModelRequest, Provenance, Setup};

use crate::archive::EARLIER_STORE;
use crate::log::OpenLog;
use crate::loops::{Chosen, ON_DEMAND, OnDemand, Target};

pub struct ProvenanceWriter {
    host: Host,
    /// The sessions whose last provenance is known to hold, so that a step need not compare it.
    checked: Memo<String, ()>,
}

impl ProvenanceWriter {
    pub fn new(host: &Host) -> Self {
        // The reply is cached by the time that the first turn needs it.
        let client = host.clone();
        host.spawn(async move { drop(client.call(Composed {}).await) });
        Self { host: host.clone(), checked: Memo::default() }
    }

    /// A failure does not keep the turn from running.
    pub async fn before_turn(&self, log: &OpenLog, chosen: Option<&Chosen>) {
        let write = async {
            let composition = self.host.call(Composed {}).await?;
            let own_loop = match chosen.map(|chosen| &chosen.target) {
                Some(Target::Bundled(bundled)) => Some(row_of(bundled, &composition)),
                _ => None,
            };
            push_if_changed(log, last(log)?, composition, own_loop)
        };
        if let Err(error) = write.await {
            tracing::warn!("session {} does not record what runs it: {error:#}", log.id);
        }
    }

    /// Notes a change in mid-turn, if an event of this type begins a step.
    pub async fn before_event(&self, log: &OpenLog, kind: &str) {
        if ![Setup::TYPE, ModelRequest::TYPE].contains(&kind) {
            return;
        }
        let write = async {
            let composition = self.host.call(Composed {}).await?;
            let Some(last) = last(log)? else { return Ok(()) };
            // A turn keeps the loop that it began with.
            let own_loop = last.rows.iter().find(|row| row.id.starts_with(ON_DEMAND)).cloned();
            push_if_changed(log, Some(last), composition, own_loop)
        };
        if let Err(error) = self.checked.get(log.id.clone(), write).await {
            tracing::debug!("session {} is left for its next turn: {error:#}", log.id);
        }
    }
}

fn last(log: &OpenLog) -> Result<Option<Provenance>> {
    Ok(log.latest(Provenance::TYPE)?.and_then(|event| event.read()))
}

/// The rows that were mounted for other sessions, or to read earlier stores, have no part in this one.
fn push_if_changed(
    log: &OpenLog,
    last: Option<Provenance>,
    Composition { version, mut rows }: Composition,
    own_loop: Option<ComposedRow>,
) -> Result<()> {
    rows.retain(|row| !row.id.starts_with(ON_DEMAND) && !row.id.starts_with(EARLIER_STORE));
    rows.extend(own_loop);
    let provenance = Provenance { version, rows };
    if last.as_ref() != Some(&provenance) {
        log.push(&provenance)?;
    }
    Ok(())
}

/// The row of a loop that may not have been mounted yet. Its settings are taken from the composition, which has
/// them masked.
fn row_of(bundled: &OnDemand, composition: &Composition) -> ComposedRow {
    let source = composition.rows.iter().find(|row| Some(&row.id) == bundled.config_of.as_ref());
    let mut config = source.map(|row| row.config.clone()).unwrap_or_default();
    config.retain(|key, _| bundled.row.config.contains_key(key));
    ComposedRow {
        id: bundled.row.id.clone(),
        plugin: bundled.plugin.clone(),
        version: bundled.version.clone(),
        digest: None,
        config,
    }
}
