//! What a session and its subagents have done since a turn, and what of that no rewind undoes.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::PathBuf;

use anyhow::Result;
use dsh_sdk::Next;
use dsh_services::CallContext;
use dsh_services::branches::BranchEnd;
use dsh_services::events::{Event, EventData, ToolStart};
use dsh_services::sessions;
use dsh_services::subagents::SubagentStart;
use dsh_services::tools::{Registry, ToolKind};
use dsh_text::{count, one_line};

use super::activity::{self, Activity};
use super::history::{self, Turn};
use super::record::{After, Before};
use super::restore::shown;
use super::timeline::{Record, Timeline};
use super::{LINE_CHARS, Rewind};

/// How many commands are named, of a session and of each subagent.
const MAX_COMMANDS: usize = 10;

/// What one subagent has done since some time.
#[derive(Default)]
struct Work {
    /// Each file, and whether a change of it is known to have taken place.
    files: BTreeMap<PathBuf, bool>,
    calls: Vec<ToolStart>,
    /// All that it has ever started.
    subagents: Vec<SubagentStart>,
    /// The branches among those that it has adopted.
    adopted: Vec<String>,
    activity: Activity,
    /// How a report names it.
    who: String,
    /// Why its log cannot be read to the end.
    damage: Option<String>,
}

/// Where a nested session has worked.
#[derive(Clone, Copy)]
enum Place {
    Workspace,
    AdoptedBranch,
    OtherBranch,
}

/// All that was done from a turn on.
pub struct Since {
    pub timeline: Timeline,
    /// The session's own, and its subagents'.
    pub activity: Activity,
    subagents: Vec<Work>,
}

impl Rewind {
    pub(super) async fn since(&self, turn: &Turn) -> Result<Since> {
        self.close_checkpoint().await?;
        let timeline = Timeline::read(&self.host, turn.start, None).await?;
        let mut since = Since { timeline, activity: Activity::default(), subagents: Vec::new() };
        for event in history::read(&self.host, turn.start, &activity::TYPES).await? {
            since.activity.observe(&event);
        }

        // From the log's start, because a subagent in the background may have begun in an earlier turn.
        let events = history::read(&self.host, 0, &[SubagentStart::TYPE, BranchEnd::TYPE]).await?;
        let starts = events.iter().filter_map(Event::read::<SubagentStart>);
        let mut subagents: VecDeque<_> = starts.map(|start| (start, Place::Workspace)).collect();
        let mut adopted: BTreeSet<_> = events.iter().filter_map(adopted_branch).collect();
        let mut visited = BTreeSet::new();
        while let Some((SubagentStart { session, description, branch }, outer)) = subagents.pop_front() {
            if !visited.insert(session.clone()) {
                continue;
            }
            let place = match outer {
                _ if !branch => outer,
                Place::Workspace | Place::AdoptedBranch if adopted.contains(&session) => Place::AdoptedBranch,
                _ => Place::OtherBranch,
            };
            let kind = if branch { "branch" } else { "subagent" };
            let who = format!("the {kind} {:?}", one_line(&description, LINE_CHARS));
            let mut work = Work { who, ..Work::default() };
            work.damage =
                self.read_work(session, turn.time, &mut work).await.err().map(|error| format!("{error:#}"));
            subagents.extend(work.subagents.drain(..).map(|start| (start, place)));
            adopted.extend(work.adopted.drain(..));
            // The files that a branch's log names lie outside its copy, so they stay in each case.
            match place {
                Place::Workspace => since.activity.include(&work.activity),
                Place::AdoptedBranch => {}
                Place::OtherBranch => work.calls.clear(),
            }
            since.subagents.push(work);
        }
        Ok(since)
    }

    /// A line for each thing that going back does not undo. `with_files` says whether the files go back.
    pub(super) async fn other_effects(&self, since: &Since, with_files: bool) -> Result<Vec<String>> {
        let Since { timeline, subagents, .. } = since;
        let tools = self.host.list::<Registry>(Some(&CallContext::session()?)).await?;
        // An old log has no kinds, so the tools that are there now are asked too.
        let listed = tools.iter().filter(|tool| tool.meta.read_only || is_undone(tool.meta.kind));
        let harmless: BTreeSet<_> = listed.map(|tool| &tool.name).chain(&self.config.file_tools).collect();
        let gap = timeline.gap(None);
        let rest = if with_files && gap.is_none() { ", beyond the workspace's files" } else { "" };

        let mut lines = Vec::from_iter(gap.map(|gap| format!("what commands did to files, since {gap}")));
        lines.extend(describe_calls(&timeline.calls, &harmless).into_iter().map(|call| call + rest));
        for Work { who, files, calls, damage, .. } in subagents {
            if let Some(damage) = damage {
                lines.push(format!("anything that {who} did, as its log cannot be read: {damage}"));
            }
            for (path, is_certain) in files {
                let path = timeline.folders.locate(path);
                let was_compared =
                    timeline.files.get(&path).is_some_and(|records| records.iter().any(Record::is_compared));
                if !was_compared {
                    let verb = if *is_certain { "changed" } else { "perhaps changed" };
                    lines.push(format!("{}: {verb} by {who}", shown(&path)));
                }
            }
            lines.extend(
                describe_calls(calls, &harmless).into_iter().map(|call| format!("{call}, by {who}{rest}")),
            );
        }
        Ok(lines)
    }

    /// If the log is damaged, `work` has what came before the damage.
    async fn read_work(&self, session: String, since: u64, work: &mut Work) -> Result<()> {
        let mut batches = self.host.stream(sessions::Read { session });
        while let Next::Item(batch) = batches.next().await? {
            for raw in batch {
                let event: Event = serde_json::from_str(raw.get())?;
                work.subagents.extend(event.read());
                work.adopted.extend(adopted_branch(&event));
                if event.time < since {
                    continue;
                }
                work.activity.observe(&event);
                work.calls.extend(event.read());
                if let Some(Before { path, .. }) = event.read() {
                    work.files.entry(path).or_insert(false);
                } else if let Some(After { path, .. }) = event.read() {
                    work.files.insert(path, true);
                }
            }
        }
        Ok(())
    }
}

fn adopted_branch(event: &Event) -> Option<String> {
    event.read::<BranchEnd>().filter(|end| end.adopted).map(|end| end.session)
}

/// Whether all that such a tool changes is in files or in the log, and so goes back with them.
fn is_undone(kind: ToolKind) -> bool {
    matches!(kind, ToolKind::Edit | ToolKind::Progress)
}

/// Names the first commands, and counts the other calls.
fn describe_calls(calls: &[ToolStart], harmless: &BTreeSet<&String>) -> Vec<String> {
    let mut lines = Vec::new();
    let mut others = BTreeMap::<_, usize>::new();
    for call in calls.iter().filter(|call| !is_undone(call.kind) && !harmless.contains(&call.name)) {
        let command = call.arguments["command"].as_str();
        match command.map(|command| format!("the command `{}`", one_line(command, LINE_CHARS))) {
            Some(line) if lines.contains(&line) => {}
            Some(line) if lines.len() < MAX_COMMANDS => lines.push(line),
            _ => *others.entry(&call.name).or_default() += 1,
        }
    }
    lines.extend(others.into_iter().map(|(name, calls)| format!("{} of {name}", count(calls, "other call"))));
    lines
}
