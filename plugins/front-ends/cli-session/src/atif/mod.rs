//! A session in the Agent Trajectory Interchange Format (ATIF), which Harbor reads.
//!
//! This is version 1.8. The export holds the whole session in memory.
//!
//! - Version and rows: `agent.version` (`unknown` for older logs), `agent.extra.rows`, and later ones in
//!   `agent.extra.changes`.
//! - Turns and failed requests: `extra.turns`, each with its `outcome`, which is `unfinished` after a crash.
//! - Subagents, branches and side requests: `subagent_trajectories`, up to 32 deep, named in the observation that began
//!   them. `--no-subagents` leaves out the first two.
//! - Messages from a parent, a branch or a fork's original: steps with `is_copied_context`, and no metrics.
//! - A compaction, clear or rewind: a system step whose `extra.context_management.boundary` is `replace`, then copies
//!   of what the model still sees. Undone steps have `extra.rewound`.
//! - Shortened results: they stay whole, and a `pruning` step names them.
//! - Images: `data:` URLs. The agent for Harbor saves them in `images/` instead.
//! - Tokens and cost: left out where unknown. The totals cover nested trajectories; `final_metrics.extra` counts the
//!   requests that they lack.

mod format;
mod metrics;
mod session;
mod steps;

use std::collections::HashSet;

use dsh_sdk::{Client, Fault, Result};
use dsh_services::archive::{Events, list};
use dsh_services::events::Event;
use dsh_services::sessions::{DAMAGED, Summary};
use dsh_services::subagents::SubagentStart;

use self::format::Trajectory;
use self::session::Converter;

/// Readers of JSON limit its depth.
const MAX_NESTING: usize = 32;

/// The trajectory, and why it is incomplete if a log is damaged.
pub async fn export(
    client: &Client,
    session: &str,
    with_subagents: bool,
) -> Result<(Trajectory, Option<Fault>)> {
    let mut stored = if with_subagents { list(client).await? } else { Vec::new() };
    stored.sort_by_key(|summary| summary.created);
    let mut reader = Reader { client, stored, seen: HashSet::from([session.to_owned()]), damage: None };
    let trajectory = reader.read(session, 0).await?.finish();
    Ok((trajectory, reader.damage))
}

/// Reads a session and those that are nested in it.
struct Reader<'a> {
    client: &'a Client,
    stored: Vec<Summary>,
    /// Imported logs can be each other's parents.
    seen: HashSet<String>,
    damage: Option<Fault>,
}

impl Reader<'_> {
    async fn read(&mut self, session: &str, depth: usize) -> Result<Converter> {
        let mut events = Vec::new();
        let keep = |event, _| {
            events.push(event);
            Ok(())
        };
        let damage = Events::of(self.client, session).await?.visit(keep).await?;
        self.damage = self.damage.take().or(damage);

        let mut nested = Vec::new();
        let mut unanswered = 0;
        for child in self.children(session, &events) {
            if depth == MAX_NESTING {
                self.leave_out(&child, &format!("it is nested more than {MAX_NESTING} deep"));
                continue;
            }
            match Box::pin(self.read(&child, depth + 1)).await {
                Ok(converted) => {
                    unanswered += converted.totals.unanswered();
                    nested.push(converted.finish());
                }
                Err(error) => self.leave_out(&child, &format!("{error:#}")),
            }
        }
        let mut converted = Converter::convert(session, &events, nested);
        converted.totals.add_nested_unanswered(unanswered);
        Ok(converted)
    }

    /// The stored sessions that are nested in this one, and are not yet part of the export.
    fn children(&mut self, session: &str, events: &[Event]) -> Vec<String> {
        // The subagents of a fork's first turns are nested in the original.
        let started: HashSet<_> =
            events.iter().filter_map(Event::read).map(|start: SubagentStart| start.session).collect();
        let mut children = Vec::new();
        for Summary { id, parent, problem, .. } in &self.stored {
            let may_be_nested = parent.is_some() || problem.is_some();
            let is_child = parent.as_deref() == Some(session) || (may_be_nested && started.contains(id));
            if is_child && self.seen.insert(id.clone()) {
                children.push(id.clone());
            }
        }
        children
    }

    fn leave_out(&mut self, session: &str, why: &str) {
        self.damage.get_or_insert(Fault::new(DAMAGED, format!("subagent {session} is left out: {why}")));
    }
}
