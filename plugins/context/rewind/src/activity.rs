//! When the agent's tools were running. A file that changed at another time was changed by somebody else.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use dsh_services::branches::BranchEnd;
use dsh_services::events::{
    Event, EventData, ModelReply, ModelRequest, Outcome, ToolResult, ToolStart, TurnEnd,
};
use dsh_services::subagents::SubagentStart;
use dsh_services::tools::ToolKind;

use super::record::Before;

/// An approval has been given or refused.
const DECISION: &str = "approval.decision";
/// The types of event that [`Activity::observe`] looks at.
pub const TYPES: [&str; 9] = [
    ToolStart::TYPE,
    ToolResult::TYPE,
    ModelRequest::TYPE,
    ModelReply::TYPE,
    TurnEnd::TYPE,
    SubagentStart::TYPE,
    BranchEnd::TYPE,
    Before::TYPE,
    DECISION,
];
/// The reason of a turn that a resume has ended. Its last results bear the time of that resume.
const CRASHED: &str = "the process ended";
/// How far a file system's clock lags behind, in milliseconds: most of them, and those that count in seconds.
const LAG: u64 = 12;
const COARSE_LAG: u64 = 2000;

struct Call {
    id: String,
    kind: ToolKind,
    /// From when it can have changed files. An edit has not, until it writes.
    since: Option<u64>,
}

/// What one session's log says. Times are milliseconds since 1970.
#[derive(Default)]
pub struct Activity {
    spans: Vec<RangeInclusive<u64>>,
    /// By the `seq` of their start.
    running: HashMap<u64, Call>,
    /// When the model was last asked or replied, and how many spans there were then.
    last_exchange: Option<(u64, usize)>,
    /// When a change began that no tool makes, such as the adoption of a branch.
    changing_since: Option<u64>,
}

impl Activity {
    pub fn observe(&mut self, event: &Event) {
        let time = event.time;
        if let Some(ToolStart { id, kind, .. }) = event.read() {
            use ToolKind::{Edit, Fetch, Plan, Progress, Question, Read, Search};
            let is_passive = matches!(kind, Edit | Fetch | Plan | Progress | Question | Read | Search);
            self.running
                .insert(event.seq, Call { id, kind, since: if is_passive { None } else { Some(time) } });
        } else if let Some(ToolResult { id, .. }) = event.read() {
            let ended = self.running.extract_if(|_, call| call.id == id);
            self.spans.extend(ended.filter_map(|(_, call)| Some(call.since?..=time)));
        } else if [ModelRequest::TYPE, ModelReply::TYPE].contains(&event.kind.as_str()) {
            self.last_exchange = Some((time, self.spans.len()));
        } else if event.kind == Before::TYPE && event.turn.is_some() && event.parent.is_none() {
            self.changing_since.get_or_insert(time);
        } else if let Some(BranchEnd { adopted: true, .. }) = event.read() {
            self.spans.extend(self.changing_since.take().map(|since| since..=time));
        } else if let Some(TurnEnd { outcome, reason, .. }) = event.read() {
            self.changing_since = None;
            let Some((replied, spans)) = self.last_exchange.take() else { return };
            if outcome == Outcome::Done {
                // The hooks after the last reply may have run a formatter.
                self.spans.push(replied..=time);
            } else if matches!(reason.as_deref(), Some(CRASHED | dsh_services::events::FORKED_IN_TURN)) {
                self.spans.truncate(spans);
            }
        } else if let Some(call) = event.parent.and_then(|parent| self.running.get_mut(&parent)) {
            match (event.kind.as_str(), call.kind) {
                // Its own log says when it worked.
                (SubagentStart::TYPE, ToolKind::Delegate) => call.since = None,
                (Before::TYPE, _) => call.since = call.since.or(Some(time)),
                (DECISION, ToolKind::Command) => call.since = Some(time),
                _ => {}
            }
        }
    }

    pub fn include(&mut self, other: &Self) {
        self.spans.extend_from_slice(&other.spans);
    }

    /// Whether a tool may have made a change that a file system has stamped with this time.
    pub fn covers(&self, time: u64) -> bool {
        let lag = if time.is_multiple_of(1000) { COARSE_LAG } else { LAG };
        self.spans.iter().any(|span| *span.start() <= time + lag && time <= *span.end())
    }
}
