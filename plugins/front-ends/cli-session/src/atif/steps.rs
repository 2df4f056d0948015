//! The list of steps, and which of them the model sees.
//!
//! ATIF only appends. When the conversation becomes another, a system step marks a boundary that replaces all before
//! it, and copies of the steps that the model still sees follow.

use std::collections::{HashMap, HashSet};

use dsh_services::content::{Block, calls_of};
use dsh_services::events::{Event, Pruned, Rewound, Summary};
use dsh_services::live::Liveness;
use serde_json::json;

use super::format::{Extra, Source, Step, ToolCall, timestamp};

/// One of a step's tool calls.
#[derive(Clone)]
pub struct Call {
    pub step: usize,
    /// Its id in the trajectory.
    pub id: String,
}

/// A step is named by its index here, which is one less than its id.
#[derive(Default)]
pub struct Steps {
    steps: Vec<Step>,
    /// For each step, the `seq` of its event.
    events: Vec<u64>,
    /// The step that has each message, by the `seq` of the message's event.
    by_event: HashMap<u64, usize>,
    system_prompt: Option<usize>,
    /// The steps of the conversation as it stands.
    context: Vec<usize>,
    /// For each boundary, its `seq` and the conversation just before it.
    earlier_contexts: Vec<(u64, Vec<usize>)>,
    /// The id in the trajectory of each call, by its step and its id in the log.
    call_ids: HashMap<(usize, String), String>,
    used_call_ids: HashSet<String>,
}

impl Steps {
    pub fn len(&self) -> usize {
        self.steps.len()
    }

    pub fn get_mut(&mut self, index: usize) -> &mut Step {
        &mut self.steps[index]
    }

    /// Adds a step that is no message of the conversation.
    pub fn add(&mut self, event: &Event, mut step: Step) -> usize {
        step.step_id = self.steps.len() + 1;
        step.timestamp = timestamp(event.time);
        step.extra.set("event", event.seq);
        step.extra.set("turn", event.turn);
        self.steps.push(step);
        self.events.push(event.seq);
        self.steps.len() - 1
    }

    pub fn add_system_prompt(&mut self, event: &Event, text: &str) -> usize {
        let index = self.add(event, Step::new(Source::System, text));
        self.system_prompt = Some(index);
        index
    }

    pub fn add_message(&mut self, event: &Event, step: Step) -> usize {
        let index = self.add(event, step);
        self.by_event.insert(event.seq, index);
        self.context.push(index);
        index
    }

    /// Adds a model's message, with the calls that its `content` has.
    pub fn add_reply(&mut self, event: &Event, mut step: Step, content: &[Block]) -> usize {
        for call in calls_of(content) {
            // Some servers number the calls of each reply anew.
            let mut id = call.id.clone();
            while !self.used_call_ids.insert(id.clone()) {
                id = format!("{id}-{}", event.seq);
            }
            self.call_ids.insert((self.steps.len(), call.id.clone()), id.clone());
            let mut extra = Extra::default();
            let arguments = serde_json::from_str(&call.arguments);
            if arguments.is_err() {
                extra.set("raw_arguments", &call.arguments);
            }
            let arguments = arguments.unwrap_or_default();
            step.tool_calls.push(ToolCall {
                tool_call_id: id,
                function_name: call.name.clone(),
                arguments,
                extra,
            });
        }
        self.add_message(event, step)
    }

    /// The call with this id in the log, of the reply that is the event `reply`.
    pub fn call(&self, reply: u64, id: &str) -> Option<Call> {
        let step = *self.by_event.get(&reply)?;
        Some(Call { step, id: self.call_ids.get(&(step, id.to_owned()))?.clone() })
    }

    /// Gives a call its result, and gives the place for what else is known of that.
    pub fn add_result(&mut self, event: &Event, call: &Call, content: &[Block]) -> &mut Extra {
        self.by_event.insert(event.seq, call.step);
        let result = self.steps[call.step].result_of(Some(&call.id));
        result.content = Some(content.into());
        result.extra.set("event", event.seq);
        &mut result.extra
    }

    pub fn clear(&mut self, event: &Event) {
        self.begin_context(event, "clear", "The conversation was cleared.");
    }

    pub fn rewind(&mut self, event: &Event, Rewound { before, notice }: Rewound) {
        self.begin_context(event, "rewind", notice.as_deref().unwrap_or("The conversation was rewound."));
        // Between two boundaries the conversation only grows.
        let Some((_, context)) = self.earlier_contexts.iter().find(|(seq, _)| *seq >= before) else { return };
        let restored: Vec<_> = context.iter().copied().filter(|step| self.events[*step] < before).collect();
        self.carry_over(&restored);
    }

    pub fn compact(&mut self, event: &Event, Summary { through, kept, content, notice }: Summary) {
        let last = self.by_event.get(&through);
        let Some(position) = self.context.iter().position(|step| Some(step) == last) else { return };
        let mut replaced = self.context.clone();
        let recent = replaced.split_off(position + 1);
        replaced
            .retain(|step| self.steps[*step].source == Source::User && kept.contains(&self.events[*step]));

        self.begin_context(
            event,
            "compaction",
            notice.as_deref().unwrap_or("The conversation was compacted."),
        );
        self.carry_over(&replaced);
        let mut summary = Step::new(Source::User, content.as_slice());
        summary.extra.set("source", &event.kind);
        self.add_message(event, summary);
        self.carry_over(&recent);
    }

    pub fn prune(&mut self, event: &Event, Pruned { messages, keep_bytes, notice }: Pruned) {
        let mut step =
            Step::new(Source::System, notice.as_deref().unwrap_or("Earlier messages were shortened."));
        step.extra.set("context_management", json!({ "type": "pruning", "boundary": "truncate" }));
        step.extra.set("shortened_events", messages);
        step.extra.set("keep_bytes", keep_bytes);
        self.add(event, step);
    }

    /// Adds a boundary, after which the model has only its system prompt.
    fn begin_context(&mut self, event: &Event, kind: &str, notice: &str) {
        self.earlier_contexts.push((event.seq, std::mem::take(&mut self.context)));
        let mut step = Step::new(Source::System, notice);
        step.extra.set("context_management", json!({ "type": kind, "boundary": "replace" }));
        self.add(event, step);
        if let Some(system_prompt) = self.system_prompt {
            self.add_copy(system_prompt);
        }
    }

    fn carry_over(&mut self, steps: &[usize]) {
        for step in steps {
            self.add_copy(*step);
            self.context.push(*step);
        }
    }

    fn add_copy(&mut self, original: usize) {
        let copy = Step { step_id: self.steps.len() + 1, ..self.steps[original].clone().into_copy() };
        self.steps.push(copy);
        self.events.push(self.events[original]);
    }

    pub fn finish(mut self, liveness: &Liveness) -> Vec<Step> {
        for (step, seq) in self.steps.iter_mut().zip(self.events) {
            if step.source != Source::System && liveness.is_rewound(seq) {
                step.extra.set("rewound", true);
            }
        }
        self.steps
    }
}
