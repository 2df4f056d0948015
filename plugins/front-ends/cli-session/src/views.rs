//! Sessions as people read them.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use dsh_archive::Copies;
use dsh_front_end::branches;
use dsh_front_end::progress::activity;
use dsh_services::branches::BranchEnd;
use dsh_services::content::{text_of, words_of};
use dsh_services::cost::{self, Costs, Tally};
use dsh_services::events::{
    Cleared, Denial, Event, EventData, ModelReply, Outcome, Parent, SessionStart, Side, ToolStart, TurnEnd,
    TurnStart, UserMessage,
};
use dsh_services::sessions::{Hit, Summary};
use dsh_text::one_line;
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::provenance::History;

const PROMPT_CHARS: usize = 80;

/// A line for each session. Subagents follow their parent, indented.
pub fn listed(stored: &[Summary]) -> Vec<String> {
    let ids: HashSet<_> = stored.iter().map(|summary| &summary.id).collect();
    let mut children: HashMap<&String, Vec<&Summary>> = HashMap::new();
    let mut roots = Vec::new();
    for summary in stored {
        match summary.parent.as_ref().filter(|parent| ids.contains(parent)) {
            Some(parent) => children.entry(parent).or_default().push(summary),
            None => roots.push(summary),
        }
    }
    let mut lines = Vec::new();
    let mut stack: Vec<_> = roots.into_iter().rev().map(|root| (root, 0)).collect();
    while let Some((summary, depth)) = stack.pop() {
        lines.push(line(summary, depth));
        let nested = children.remove(&summary.id).unwrap_or_default();
        stack.extend(nested.into_iter().rev().map(|child| (child, depth + 1)));
    }
    // Imported logs can be each other's parents.
    lines.extend(children.into_values().flatten().map(|summary| line(summary, 0)));
    lines
}

fn line(summary: &Summary, depth: usize) -> String {
    let indent = "  ".repeat(depth);
    let earlier = if summary.store.is_some() { '*' } else { ' ' };
    let folder = summary.cwd.to_string_lossy().replace('\n', "␊");
    let kind = if summary.parent.is_some() { "[subagent] " } else { "" };
    let title = summary.title.as_deref().unwrap_or_default();
    let line = format!("{indent}{} {earlier} {:12}  {folder}  {kind}{title}", summary.id, summary.age());
    line.trim_end().to_owned()
}

pub fn found(Hit { session, turn, kind, snippet, .. }: &Hit) -> String {
    let turn = turn.map_or_else(String::new, |turn| format!("turn {turn}"));
    format!("{session}  {turn:8} {:5}  {snippet}", kind.split('.').next().unwrap_or_default())
}

/// What a conversation showed for this event.
pub fn replayed(event: &Event) -> Option<String> {
    if let Some(UserMessage { content, source: None }) = event.read() {
        Some(format!("\n> {}\n", words_of(&content).trim().replace('\n', "\n> ")))
    } else if let Some(ModelReply { content, .. }) = event.read() {
        Some(text_of(&content).trim().to_owned()).filter(|text| !text.is_empty())
    } else if let Some(end) = event.read::<TurnEnd>() {
        let answer = end.new_answer().map(|answer| answer.trim().to_owned());
        let reason = end.reason.map(|reason| format!("dsh: {reason}"));
        answer.into_iter().chain(reason).reduce(|answer, reason| format!("{answer}\n{reason}"))
    } else if event.kind == Cleared::TYPE {
        Some("\ndsh: the conversation was cleared".to_owned())
    } else {
        activity(event)
    }
}

#[derive(Default, Serialize)]
pub struct Outline {
    id: String,
    cwd: PathBuf,
    created: u64,
    parent: Option<Parent>,
    forked_from: Option<Parent>,
    events: u64,
    models: Vec<String>,
    input_tokens: u64,
    output_tokens: u64,
    #[serde(rename = "cost", serialize_with = "costs_of")]
    tally: Tally,
    turns: Vec<Turn>,
    provenance: History,
    /// Those that have ended.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    branches: Vec<BranchEnd>,
    #[serde(skip)]
    copies: Copies,
}

#[derive(Default, Serialize)]
struct Turn {
    turn: usize,
    prompt: Option<String>,
    tool_calls: u64,
    /// None while it runs, or after a crash.
    outcome: Option<Outcome>,
    /// None in a log from before answers were kept, too.
    answer: Option<String>,
    /// Whether no reply has that answer.
    #[serde(skip)]
    answer_is_new: bool,
    cost_usd: Option<f64>,
    /// The part of the cost that is known.
    priced_usd: f64,
    denied: Vec<Denial>,
}

fn costs_of<S: Serializer>(tally: &Tally, serializer: S) -> Result<S::Ok, S::Error> {
    tally.costs.serialize(serializer)
}

impl Turn {
    fn end(&mut self, end: TurnEnd) {
        self.outcome = Some(end.outcome);
        // An end without `usage` was written by a dsh that kept none of the rest.
        if end.usage.is_some() {
            self.answer = Some(end.answer);
            self.answer_is_new = end.answer_is_new;
            self.cost_usd = end.cost_usd;
            self.priced_usd = end.cost_usd.or(end.priced_usd).unwrap_or(0.0);
            self.denied = end.denied;
        }
    }

    fn text(&self) -> String {
        let Self { turn, tool_calls, .. } = self;
        let outcome = json!(self.outcome);
        let outcome = outcome.as_str().unwrap_or("open");
        let cost = cost::amount(self.cost_usd, self.priced_usd);
        let prompt = self.prompt.as_deref().unwrap_or_default();
        let line = format!("{turn:4}  {outcome:9}  {tool_calls:5}  {cost:16}  {prompt}");
        match &self.answer {
            Some(answer) if self.answer_is_new => {
                format!("{line}\n      Answer: {}", one_line(answer, PROMPT_CHARS))
            }
            _ => line,
        }
    }
}

impl Outline {
    pub fn new(id: &str) -> Self {
        Self { id: id.to_owned(), ..Self::default() }
    }

    pub fn apply(&mut self, event: Event) {
        self.events += 1;
        self.count_cost(&event);
        self.provenance.apply(&event, self.turns.len() as u64 + 1);
        for event in self.copies.unfold(event) {
            self.describe(&event);
        }
    }

    fn describe(&mut self, event: &Event) {
        if let Some(SessionStart { cwd, parent, forked_from, .. }) = event.read() {
            self.cwd = cwd;
            self.created = event.time;
            self.parent = parent;
            self.forked_from = forked_from;
        } else if let Some(end) = event.read() {
            self.branches.push(end);
        } else if event.kind == TurnStart::TYPE {
            self.turns.push(Turn { turn: self.turns.len() + 1, ..Turn::default() });
        } else if let Some(ModelReply { model, .. }) =
            event.read().or_else(|| event.read().map(|Side(it)| it))
        {
            if !model.is_empty() && !self.models.contains(&model) {
                self.models.push(model);
            }
        } else if let Some(turn) = self.turns.last_mut() {
            if event.kind == ToolStart::TYPE {
                turn.tool_calls += 1;
            } else if let Some(end) = event.read() {
                turn.end(end);
            } else if let Some(UserMessage { content, source: None }) = event.read() {
                turn.prompt.get_or_insert_with(|| one_line(&words_of(&content), PROMPT_CHARS));
            }
        }
    }

    fn count_cost(&mut self, event: &Event) {
        self.tally.apply(event);
        let Costs { total, inherited, .. } = &self.tally.costs;
        let mut usage = total.usage;
        if let Some(inherited) = inherited {
            usage.add(&inherited.usage);
        }
        self.input_tokens = usage.input;
        self.output_tokens = usage.output;
    }

    pub fn text(&self) -> String {
        let mut lines = vec![format!("Session  {}", self.id), format!("Folder   {}", self.cwd.display())];
        lines.extend(self.parent.iter().map(|parent| format!("Part of  {}", parent.session)));
        lines.extend(self.forked_from.iter().map(|origin| format!("Fork of  {}", origin.session)));
        lines.push(format!("Models   {}", self.models.join(", ")));
        lines.push(format!("Tokens   {} in, {} out", self.input_tokens, self.output_tokens));
        let Costs { total, inherited, .. } = &self.tally.costs;
        lines.push(match inherited {
            Some(inherited) => format!("Cost     {total}; before the fork, {inherited}"),
            None => format!("Cost     {total}"),
        });
        lines.push(format!("Events   {}\n\nTurn  Outcome    Calls  Cost              Prompt", self.events));
        lines.extend(self.turns.iter().map(Turn::text));
        if !self.branches.is_empty() {
            lines.push(String::new());
        }
        lines.extend(self.branches.iter().map(|end| format!("{}  {}", end.session, branches::ending(end))));
        lines.extend(self.provenance.lines());
        lines.join("\n")
    }
}
