//! One session's events as a trajectory.

use std::collections::{HashMap, HashSet};

use dsh_services::branches::BranchEnd;
use dsh_services::content::{Block, Message};
use dsh_services::events::{
    Cleared, CopiedMessage, Event, EventData, ModelFailure, ModelReply, ModelRequest, Provenance,
    SessionStart, Setup, Side, Titled, ToolResult, ToolStart, TurnEnd, TurnStart, UserMessage, View,
};
use dsh_services::live::Liveness;
use dsh_services::llm::ModelError;
use dsh_services::subagents::SubagentStart;
use dsh_services::turn::LoopChoice;
use serde_json::{Value, json};

use super::format::{
    Agent, Extra, SCHEMA_VERSION, Source, Step, Trajectory, TrajectoryRef, timestamp, tool_definition,
};
use super::metrics::{self, Totals};
use super::steps::{Call, Steps};

const NOTES: &str = "The totals cover nested trajectories too, and billed requests that have no step, such as failed \
                     ones. They leave out what is unknown; see final_metrics.extra. Messages that a pruning step has \
                     shortened are given whole.";

/// Takes a session's events in order.
#[derive(Default)]
pub struct Converter {
    pub totals: Totals,
    id: String,
    agent: Agent,
    extra: Extra,
    steps: Steps,
    liveness: Liveness,
    /// The nested trajectories: sessions, and side requests.
    nested: Vec<Trajectory>,
    nested_ids: HashSet<String>,
    setup: Setup,
    has_provenance: bool,
    /// The model's call that each event is nested in, at any depth, by `seq`.
    calls: HashMap<u64, Call>,
    /// The requests that have no reply yet, by `seq`, each with its side request's place in `nested`.
    requests: HashMap<u64, (ModelRequest, Option<usize>)>,
    /// The place in `nested` of each side request, by the `seq` of its view.
    views: HashMap<u64, usize>,
    /// The `seq` of the latest copy of a model's message, which copied results belong to.
    copied_reply: u64,
    turns: Vec<Extra>,
    /// Why the turn's latest request failed, if it did.
    error: Option<ModelError>,
}

impl Converter {
    /// `nested` has the trajectories of the sessions that are nested in this one.
    pub fn convert(id: &str, events: &[Event], nested: Vec<Trajectory>) -> Self {
        let nested_ids = nested.iter().map(|trajectory| trajectory.trajectory_id.clone()).collect();
        let agent = Agent { name: "dsh".to_owned(), version: "unknown".to_owned(), ..Agent::default() };
        let mut this = Self { id: id.to_owned(), agent, nested, nested_ids, ..Self::default() };
        // The log has the system prompt after the first message, but the model reads it first.
        let first_setup = events.iter().find_map(|event| Some((event, event.read::<Setup>()?)));
        if let Some((event, setup)) = first_setup {
            let step = this.steps.add_system_prompt(event, &setup.system);
            this.steps.get_mut(step).timestamp = timestamp(events[0].time);
            this.agent.tool_definitions = setup.tools.iter().map(tool_definition).collect();
            this.setup = setup;
        }
        for event in events {
            this.totals.apply(event);
            this.liveness.apply(event);
            if let Some(call) = event.parent.and_then(|parent| this.calls.get(&parent)) {
                this.calls.insert(event.seq, call.clone());
            }
            this.take_message(event);
            this.take_context_change(event);
            this.take_request(event);
            this.take_nested(event);
            this.take_fact(event);
        }
        if let (0, Some(start)) = (this.steps.len(), events.first()) {
            // A trajectory must have a step.
            this.steps.add(start, Step::new(Source::System, "The session has no messages."));
        }
        this
    }

    pub fn finish(mut self) -> Trajectory {
        let steps = self.steps.finish(&self.liveness);
        self.extra.set("turns", self.turns);
        let own = steps.iter().filter(|step| !step.is_copied_context);
        self.agent.model_name =
            own.chain(&steps).find_map(|step| step.model_name.clone()).or(self.agent.model_name);
        Trajectory {
            schema_version: SCHEMA_VERSION,
            session_id: self.id.clone(),
            trajectory_id: self.id,
            agent: self.agent,
            notes: Some(NOTES),
            final_metrics: self.totals.finish(steps.len()),
            steps,
            extra: self.extra,
            subagent_trajectories: self.nested,
        }
    }

    fn take_message(&mut self, event: &Event) {
        if let Some(UserMessage { content, source }) = event.read() {
            let mut step = Step::new(Source::User, content.as_slice());
            step.extra.set("source", source);
            self.steps.add_message(event, self.copy_if_inherited(event, step));
        } else if let Some(reply) = event.read::<ModelReply>() {
            let (step, _) = self.reply_step(event, &reply);
            self.steps.add_reply(event, step, &reply.content);
        } else if let Some(copied) = event.read() {
            self.take_copy(event, copied);
        } else if let Some(ToolStart { id, name, arguments, .. }) = event.read() {
            if let Some(outer) = self.calls.get(&event.seq) {
                let result = self.steps.get_mut(outer.step).result_of(Some(&outer.id));
                result.extra.push("nested_calls", json!({ "function_name": name, "arguments": arguments }));
            } else if let Some(call) = event.parent.and_then(|reply| self.steps.call(reply, &id)) {
                self.calls.insert(event.seq, call);
            }
        } else if let Some(result) = event.read::<ToolResult>()
            && let Some(call) = event.parent.and_then(|reply| self.steps.call(reply, &result.id))
        {
            let extra = self.steps.add_result(event, &call, &result.content);
            extra.set("is_error", result.is_error);
            extra.set("ended", result.ending());
            extra.set("duration_ms", result.duration_ms);
        }
    }

    fn take_copy(&mut self, event: &Event, CopiedMessage { session, source, message }: CopiedMessage) {
        let as_copy = |mut step: Step| {
            step.extra.set("copied_from", &session);
            step.extra.set("source", &source);
            step.into_copy()
        };
        match message {
            Message::User { content } => {
                self.steps.add_message(event, as_copy(Step::new(Source::User, content.as_slice())));
            }
            Message::Assistant { content, model, .. } => {
                self.steps.add_reply(event, as_copy(agent_step(&content, &model)), &content);
                self.copied_reply = event.seq;
            }
            Message::Tool { id, content, is_error, .. } => {
                if let Some(call) = self.steps.call(self.copied_reply, &id) {
                    self.steps.add_result(event, &call, &content).set("is_error", is_error);
                }
            }
            Message::Unknown => {}
        }
    }

    fn take_context_change(&mut self, event: &Event) {
        if event.kind == Cleared::TYPE {
            self.steps.clear(event);
        } else if let Some(rewound) = event.read() {
            self.steps.rewind(event, rewound);
        } else if let Some(summary) = event.read() {
            self.steps.compact(event, summary);
        } else if let Some(pruned) = event.read() {
            self.steps.prune(event, pruned);
        } else if let Some(setup) = event.read::<Setup>().filter(|setup| *setup != self.setup) {
            let step = self.steps.add_system_prompt(event, &setup.system);
            if setup.tools != self.setup.tools {
                let tools: Vec<_> = setup.tools.iter().map(tool_definition).collect();
                self.steps.get_mut(step).extra.set("tool_definitions", tools);
            }
            self.setup = setup;
        }
    }

    fn take_request(&mut self, event: &Event) {
        if let Some(request) = event.read::<ModelRequest>() {
            self.agent.model_name.get_or_insert_with(|| request.model.clone());
            self.requests.insert(event.seq, (request, None));
        } else if let Some(Side(request)) = event.read::<Side<ModelRequest>>() {
            let side = event.parent.and_then(|view| self.views.get(&view)).copied();
            self.requests.insert(event.seq, (request, side));
        } else if let Some(Side(reply)) = event.read::<Side<ModelReply>>() {
            if let (step, Some(side)) = self.reply_step(event, &reply) {
                let side = &mut self.nested[side];
                let step_id = side.steps.len() + 1;
                side.final_metrics = metrics::of_one_request(step.metrics.clone(), step_id);
                side.agent.model_name = step.model_name.clone();
                side.steps.push(Step { step_id, timestamp: timestamp(event.time), ..step });
            }
        } else if let Some(ModelFailure { error, .. }) =
            event.read().or_else(|| event.read().map(|Side::<ModelFailure>(failure)| failure))
        {
            if let Some(turn) = self.turns.last_mut() {
                turn.push("failed_requests", &error);
            }
            self.error = Some(error);
        }
    }

    /// The step for a reply, and the place in `nested` of the side request that it answers.
    fn reply_step(&mut self, event: &Event, reply: &ModelReply) -> (Step, Option<usize>) {
        self.error = None;
        let (request, side) = event.parent.and_then(|seq| self.requests.remove(&seq)).unwrap_or_default();
        let mut step = agent_step(&reply.content, &reply.model);
        step.reasoning_effort = request.effort;
        step.metrics = metrics::of_reply(reply);
        step.llm_call_count = Some(1);
        step.extra.set("stop", reply.stop);
        step.extra.set("duration_ms", reply.duration_ms);
        (self.copy_if_inherited(event, step), side)
    }

    fn copy_if_inherited(&self, event: &Event, step: Step) -> Step {
        if self.totals.is_inherited(event) { step.into_copy() } else { step }
    }

    fn take_nested(&mut self, event: &Event) {
        if let Some(start) = event.read::<SubagentStart>() {
            let kind = if start.branch { "branch" } else { "subagent" };
            let message = format!("A {kind} began: {}", start.description);
            self.refer(
                event,
                &start.session,
                &message,
                json!({ "kind": kind, "description": start.description }),
            );
        } else if let Some(BranchEnd { session, adopted, reason, files, .. }) = event.read() {
            let message = format!("A branch was {}: {reason}", if adopted { "adopted" } else { "discarded" });
            let facts = json!({ "kind": "branch", "adopted": adopted, "reason": reason, "files": files });
            self.refer(event, &session, &message, facts);
        } else if let Some(view) = event.read::<View>() {
            let side = self.side_trajectory(event, &view);
            let id = side.trajectory_id.clone();
            self.views.insert(event.seq, self.nested.len());
            self.nested_ids.insert(id.clone());
            self.nested.push(side);
            let message = format!("{} asked a model on the side.", view.source);
            self.refer(event, &id, &message, json!({ "kind": "side_request" }));
        }
    }

    /// A side request is no part of the conversation, so it gets a trajectory of its own.
    fn side_trajectory(&self, event: &Event, view: &View) -> Trajectory {
        let system = Step { step_id: 1, ..Step::new(Source::System, view.system.as_str()) };
        let question = Step { step_id: 2, ..Step::new(Source::User, view.content.as_slice()) };
        let mut extra = Extra::default();
        extra.set("history_messages", view.history);
        Trajectory {
            schema_version: SCHEMA_VERSION,
            session_id: self.id.clone(),
            trajectory_id: format!("{}.side-{}", self.id, event.seq),
            agent: Agent {
                name: format!("dsh/{}", view.source),
                version: self.agent.version.clone(),
                ..Agent::default()
            },
            steps: vec![system, question],
            notes: Some(
                "The first extra.history_messages messages of the conversation came before the question.",
            ),
            final_metrics: metrics::of_one_request(None, 2),
            extra,
            subagent_trajectories: Vec::new(),
        }
    }

    /// Names a nested trajectory in the result of the call that the event is in, or else in a system step.
    fn refer(&mut self, event: &Event, id: &str, message: &str, facts: Value) {
        let result = match self.calls.get(&event.seq) {
            Some(call) => self.steps.get_mut(call.step).result_of(Some(&call.id)),
            None => {
                let step = self.steps.add(event, Step::new(Source::System, message));
                self.steps.get_mut(step).result_of(None)
            }
        };
        let reference = TrajectoryRef { trajectory_id: id.to_owned(), extra: facts };
        if self.nested_ids.contains(id) {
            result.subagent_trajectory_ref.push(reference);
        } else {
            // A true reference must lead somewhere.
            result.extra.push("absent_trajectories", reference);
        }
    }

    /// What is known of the session and its turns.
    fn take_fact(&mut self, event: &Event) {
        if let Some(SessionStart { cwd, forked_from, .. }) = event.read() {
            self.extra.set("cwd", cwd);
            self.extra.set("forked_from", forked_from);
        } else if let Some(Titled { title }) = event.read() {
            self.extra.set("title", title);
        } else if let Some(LoopChoice { name, .. }) = event.read() {
            self.agent.extra.push("changes", json!({ "after_step": self.steps.len(), "loop": name }));
        } else if let Some(Provenance { version, rows }) = event.read() {
            if std::mem::replace(&mut self.has_provenance, true) {
                let change = json!({ "after_step": self.steps.len(), "version": version, "rows": rows });
                self.agent.extra.push("changes", change);
            } else {
                self.agent.version = version;
                self.agent.extra.set("rows", rows);
            }
        } else if event.kind == TurnStart::TYPE {
            self.error = None;
            let mut turn = Extra::default();
            turn.set("turn", event.turn);
            turn.set("outcome", "unfinished");
            self.turns.push(turn);
        } else if let Some(end) = event.read::<TurnEnd>() {
            if let Some(answer) = end.new_answer() {
                let step = Step { llm_call_count: Some(0), ..Step::new(Source::Agent, answer) };
                self.steps.add(event, self.copy_if_inherited(event, step));
            }
            if let Some(turn) = self.turns.last_mut() {
                turn.set("outcome", end.outcome);
                turn.set("reason", end.reason);
                turn.set("error", self.error.take());
            }
        }
    }
}

/// A model's message, without its calls.
fn agent_step(content: &[Block], model: &str) -> Step {
    let thoughts = content.iter().filter_map(|block| match block {
        Block::Reasoning { text, .. } if !text.is_empty() => Some(text.as_str()),
        _ => None,
    });
    Step {
        model_name: if model.is_empty() { None } else { Some(model.to_owned()) },
        reasoning_content: thoughts.collect::<Vec<_>>().join("\n"),
        ..Step::new(Source::Agent, content)
    }
}
