//! Turns a session's events and deltas into rows. Each thing that it shows begins with an empty row.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Instant;

use dsh_front_end::branches;
use dsh_front_end::progress::{OutputTail, notice, retry_notice};
use dsh_front_end::tools::{ToolKinds, title};
use dsh_services::content::{Block, Usage, calls_of, text_of, words_of};
use dsh_services::events::{
    Cleared, Event, EventData, ModelReply, ModelRequest, Outcome, ToolResult, ToolStart, TurnEnd, TurnStart,
    UserMessage,
};
use dsh_services::llm::Delta;
use dsh_services::log::LiveOutput;
use dsh_services::plan::Todos;
use dsh_services::tools::ToolKind;
use dsh_services::view::ViewPart;

use crate::clean::strip;
use crate::markdown::Markdown;
use crate::pager::Section;
use crate::planning::checklist;
use crate::text::{
    BOLD, CYAN, DIM, GREEN, Line, PLAIN, RED, Style, YELLOW, clip, hang, indent, shorten, styled, wrap,
};
use crate::tools;

const MESSAGE_ROWS: usize = 20;
/// Limit: The latest results that Ctrl+O shows whole.
const KEPT_RESULTS: usize = 100;
/// A turn that took longer says so.
const LONG_TURN_MS: u64 = 10_000;

#[derive(Default)]
pub struct Transcript {
    /// How wide a row may be.
    pub columns: usize,
    color: bool,
    /// Whether there are rows that can be redrawn, where a call shows until it has its result.
    pub live: bool,
    /// Final rows that have not been printed.
    pub rows: Vec<Line>,
    /// When the running turn began.
    pub turn: Option<Instant>,
    /// How many turns have ended.
    pub ended_turns: u64,
    /// What the turn is doing, for the spinner.
    pub activity: String,
    pub model: Option<String>,
    /// Of the last reply.
    pub usage: Option<Usage>,
    /// Whether the user has had a question since the last reply.
    pub answered: bool,
    pub tool_kinds: ToolKinds,
    /// The text of the last reply that had one. `/copy` shares it.
    pub last_answer: Rc<RefCell<String>>,
    /// The last results, whole.
    results: VecDeque<Vec<Section>>,
    /// The text that is streaming.
    stream: Option<(Markdown, Channel)>,
    /// How much of the present reply has been shown.
    streamed: ByteCounts,
    /// The calls without a result.
    calls: Vec<Call>,
}

/// The two kinds of text in a reply.
#[derive(Clone, Copy, PartialEq)]
enum Channel {
    Text,
    Reasoning,
}

#[derive(Clone, Copy, Default)]
struct ByteCounts {
    text: usize,
    reasoning: usize,
}

impl ByteCounts {
    fn of(&mut self, channel: Channel) -> &mut usize {
        match channel {
            Channel::Text => &mut self.text,
            Channel::Reasoning => &mut self.reasoning,
        }
    }
}

#[derive(Default)]
struct Call {
    /// The `seq` of the reply or of the call that made it.
    parent: Option<u64>,
    /// Unique under its parent.
    id: String,
    name: String,
    kind: ToolKind,
    about: String,
    /// The file that it is about, if any.
    file: String,
    /// What it has written so far.
    output: OutputTail,
    /// What the tool's view of the call has below its title.
    details: Vec<Line>,
    /// The `seq` of its `tool.call`, once it runs.
    began: Option<u64>,
    /// Whether its own rows have been printed, since calls of its own follow them.
    printed: bool,
}

impl Transcript {
    pub fn new(live: bool, color: bool) -> Self {
        Self { live, color, ..Self::default() }
    }

    /// Shows rows of any origin. A reply that is streaming goes on below them.
    pub fn block(&mut self, rows: Vec<Line>) {
        self.rows.push(Line::new());
        self.rows.extend(rows);
    }

    /// Shows plain text. A line in columns wraps under its last column, if there is room.
    pub fn note(&mut self, text: &str, style: Style) {
        let too_wide = text.lines().any(|line| line.chars().count() > self.columns);
        let wrapped = |text: &str| {
            let line = styled(text, style);
            let gap = line
                .windows(3)
                .rposition(|three| three[0].0 == ' ' && three[1].0 == ' ' && three[2].0 != ' ');
            match gap.map(|at| line.split_at(at + 2)) {
                Some((start, end)) if start.len() < self.columns / 2 => {
                    hang(start, [end.to_vec()], self.columns)
                }
                Some((start, end)) if too_wide => {
                    [wrap(start, self.columns), hang(&styled("    ", PLAIN), [end.to_vec()], self.columns)]
                        .concat()
                }
                _ => wrap(&line, self.columns),
            }
        };
        self.block(strip(text).trim_end().lines().flat_map(wrapped).collect());
    }

    /// Shows what the user has said.
    pub fn said(&mut self, text: &str) {
        let text = strip(text);
        let rows =
            hang(&styled("> ", BOLD | CYAN), text.lines().map(|line| styled(line, BOLD)), self.columns);
        self.block(shorten(rows, MESSAGE_ROWS));
    }

    /// The rows that may still change.
    pub fn preview(&self) -> Vec<Line> {
        let mut rows =
            self.stream.clone().map(|(markdown, _)| markdown.finish(self.columns)).unwrap_or_default();
        for call in self.calls.iter().filter(|call| call.began.is_some() && !call.printed) {
            if self.is_call(call.parent) {
                rows.push(tools::nested(&call.name, &call.about, DIM, self.columns));
            } else {
                rows.push(Line::new());
                rows.extend(tools::call(&call.name, &call.about, DIM, self.columns));
                rows.extend(call.details.clone());
            }
            rows.extend(tools::live(call.output.text(), self.columns));
        }
        rows
    }

    pub fn output(&mut self, LiveOutput { call, text }: &LiveOutput) {
        let Some(call) = self.calls.iter_mut().find(|known| known.began == Some(*call)) else { return };
        if call.printed {
            self.rows.extend(strip(text).lines().map(|line| styled(&format!("  ┊ {line}"), DIM)));
        } else {
            call.output.push(text);
        }
    }

    /// The kept results and the running commands' output, each as its sections.
    pub fn whole_results(&self) -> Vec<Vec<Section>> {
        let running = self.calls.iter().filter(|call| !call.output.text().is_empty()).map(|call| {
            let heading = format!("● {} {} (running)", call.name, call.about);
            Section::all(heading, vec![tools::verbatim(call.output.text())])
        });
        self.results.iter().cloned().chain(running).collect()
    }

    fn keep(&mut self, heading: String, parts: Vec<ViewPart>) {
        if self.results.len() == KEPT_RESULTS {
            self.results.pop_front();
        }
        self.results.push_back(Section::all(heading, parts));
    }

    /// Shows what a hook has answered to a line, such as a command's output. It keeps its columns.
    pub fn consumed(&mut self, line: &str, answer: &str) {
        let part = tools::verbatim(answer.trim_end());
        let mut rows = crate::view::part(&part, self.columns, 0);
        if self.live && rows.len() > 2 * MESSAGE_ROWS + 1 {
            let hidden = MESSAGE_ROWS..rows.len() - MESSAGE_ROWS;
            let gap = styled(&format!("… +{} lines (Ctrl+O)", hidden.len()), DIM);
            rows.splice(hidden, [gap]);
        }
        self.block(rows);
        self.keep(format!("> {line}"), vec![part]);
    }

    pub fn delta(&mut self, delta: &Delta) {
        match delta {
            Delta::Text { text } => self.push_text(text, Channel::Text),
            Delta::Reasoning { text } => self.push_text(text, Channel::Reasoning),
            Delta::ToolCall { name } => self.activity = format!("Calling {}", strip(name)),
            _ => {}
        }
    }

    fn push_text(&mut self, text: &str, channel: Channel) {
        if text.is_empty() {
            return;
        }
        if self.stream.as_ref().is_some_and(|(_, streaming)| *streaming != channel) {
            self.end_stream();
        }
        let style = if channel == Channel::Reasoning { DIM } else { PLAIN };
        let (markdown, _) = self.stream.get_or_insert_with(|| (Markdown::new(style, self.color), channel));
        self.rows.extend(markdown.push(text, self.columns));
        *self.streamed.of(channel) += text.len();
        self.activity = if channel == Channel::Reasoning { "Thinking" } else { "Writing" }.to_owned();
    }

    fn end_stream(&mut self) {
        if let Some((markdown, _)) = self.stream.take() {
            self.rows.extend(markdown.finish(self.columns));
        }
    }

    pub fn event(&mut self, event: &Event) {
        if event.kind == TurnStart::TYPE {
            self.turn = Some(Instant::now());
            self.activity = "Working".to_owned();
        } else if event.kind == Cleared::TYPE {
            self.usage = None;
        } else if let Some(end) = event.read() {
            self.end_turn(end);
        } else if let Some(UserMessage { content, source }) = event.read() {
            self.message(&content, source);
        } else if let Some(ModelRequest { model, .. }) = event.read() {
            self.model = Some(model);
            self.streamed = ByteCounts::default();
            self.activity = "Waiting".to_owned();
        } else if let Some(reply) = event.read() {
            self.reply(event.seq, reply);
        } else if let Some(failure) = event.read() {
            self.end_stream();
            if let Some(notice) = retry_notice(&failure) {
                self.note(&notice, YELLOW);
            }
        } else if let Some(start) = event.read() {
            self.start_call(event, start);
        } else if let Some(result) = event.read() {
            self.result(event.parent, result);
        } else if let Some(Todos { todos }) = event.read() {
            self.block(checklist(&todos, self.columns));
        } else if let Some(line) = branches::activity(event) {
            self.print_outer(event.parent);
            self.block(hang(&styled("● ", CYAN), [styled(&strip(&line), DIM)], self.columns));
        } else if let Some(notice) = notice(event) {
            self.print_outer(event.parent);
            self.note(&notice, YELLOW);
        }
    }

    fn message(&mut self, content: &[Block], source: Option<String>) {
        let images = content.iter().filter(|block| matches!(block, Block::Image { .. }));
        let marks = " [image]".repeat(images.count());
        let Some(source) = source else { return self.own_message(content, &marks) };
        let text = strip(&format!("{source}: {}{marks}", words_of(content)));
        self.block(shorten(
            hang(&styled("● ", CYAN), text.lines().map(|line| styled(line, DIM)), self.columns),
            3,
        ));
    }

    /// The first text is the user's. Any other was attached by a hook, and takes one row.
    fn own_message(&mut self, content: &[Block], marks: &str) {
        let mut texts = content.iter().filter_map(|block| match block {
            Block::Text { text } => Some(text.as_str()),
            _ => None,
        });
        self.said(&format!("{}{marks}", texts.next().unwrap_or_default()));
        for text in texts.map(str::trim) {
            let mut lines = text.lines();
            let first = styled(&format!("  + {}", strip(lines.next().unwrap_or_default())), DIM);
            let more = match lines.count() {
                0 => Line::new(),
                count => styled(&format!(" (+{count} lines)"), DIM),
            };
            self.rows.push([clip(&first, self.columns.saturating_sub(more.len())), more].concat());
            self.keep("+ attached".to_owned(), vec![tools::verbatim(text)]);
        }
    }

    /// Shows what the deltas have not: a subscriber may miss the last ones, and a stored reply has none.
    fn reply(&mut self, seq: u64, ModelReply { content, usage, .. }: ModelReply) {
        let mut streamed = self.streamed;
        self.answered = false;
        for block in &content {
            let (text, channel) = match block {
                Block::Text { text } => (text, Channel::Text),
                Block::Reasoning { text, .. } => (text, Channel::Reasoning),
                _ => continue,
            };
            let shown = streamed.of(channel);
            self.push_text(&text[text.floor_char_boundary(*shown)..], channel);
            *shown = shown.saturating_sub(text.len());
        }
        self.end_stream();
        let text = text_of(&content);
        if !text.trim().is_empty() {
            self.last_answer.replace(text);
        }
        self.usage = usage.or(self.usage);
        self.streamed = ByteCounts::default();
        self.activity = "Working".to_owned();
        // A call that is refused has no event of its own before its result, so its arguments are kept from here.
        for call in calls_of(&content) {
            let kind = self.tool_kinds.by_name(&call.name);
            let about = match serde_json::from_str(&call.arguments) {
                Ok(arguments) => tools::about(kind, &arguments),
                Err(_) => call.arguments.clone(),
            };
            self.calls.push(Call {
                parent: Some(seq),
                id: call.id.clone(),
                name: call.name.clone(),
                kind,
                about,
                ..Call::default()
            });
        }
    }

    fn start_call(&mut self, event: &Event, start: ToolStart) {
        self.print_outer(event.parent);
        let kind = self.tool_kinds.of_call(&start);
        let ToolStart { id, name, arguments, view, .. } = start;
        let about = title(view.as_ref()).unwrap_or_else(|| tools::about(kind, &arguments));
        let details = view.map(|view| crate::view::of_call(&view, self.columns)).unwrap_or_default();
        // A dumb terminal has no live rows in which a running call could show.
        let printed = !self.live && kind != ToolKind::Progress && !self.is_call(event.parent);
        if printed {
            self.block(tools::call(&name, &about, PLAIN, self.columns));
            self.rows.extend(details.clone());
        }
        self.activity = "Running".to_owned();
        self.take_call(event.parent, &id);
        self.calls.push(Call {
            parent: event.parent,
            id,
            name,
            kind,
            about,
            file: tools::file(&arguments),
            output: OutputTail::default(),
            details,
            began: Some(event.seq),
            printed,
        });
    }

    fn take_call(&mut self, parent: Option<u64>, id: &str) -> Option<Call> {
        let at = self.calls.iter().position(|call| call.parent == parent && call.id == id)?;
        Some(self.calls.remove(at))
    }

    /// Whether `event` is a running call's, so that what is under it is nested.
    fn is_call(&self, event: Option<u64>) -> bool {
        event.is_some() && self.calls.iter().any(|call| call.began == event)
    }

    /// A call that makes calls is shown before them, and before any question about them.
    fn print_outer(&mut self, event: Option<u64>) {
        let is_due = |call: &&mut Call| event.is_some() && call.began == event && !call.printed;
        if let Some(outer) = self.calls.iter_mut().find(is_due) {
            outer.printed = true;
            let rows =
                [tools::call(&outer.name, &outer.about, PLAIN, self.columns), outer.details.clone()].concat();
            self.block(rows);
        }
    }

    fn result(&mut self, parent: Option<u64>, result: ToolResult) {
        let unannounced = Call { kind: self.tool_kinds.by_name(&result.name), ..Call::default() };
        let Call { kind, about, file, details, printed, .. } =
            self.take_call(parent, &result.id).unwrap_or(unannounced);
        let repeats_the_screen = kind == ToolKind::Progress || (kind == ToolKind::Question && self.answered);
        if repeats_the_screen && !result.is_error {
            return;
        }
        self.keep(format!("● {} {about}", result.name), tools::whole(&result, &file));
        let mark = tools::trouble_style(&result).unwrap_or(GREEN);
        if self.is_call(parent) {
            self.print_outer(parent);
            self.rows.push(tools::nested(&result.name, &about, mark, self.columns));
            // What it gave is for its caller, but the user wants to see a change or a failure.
            if !result.is_error && result.data.as_ref().is_none_or(|data| !data["diff"].is_string()) {
                return;
            }
            let inset = styled("  ", PLAIN);
            return self.rows.extend(indent(
                &inset,
                &inset,
                tools::result(kind, &result, &file, self.columns.saturating_sub(2)),
            ));
        }
        if !printed {
            self.block(tools::call(&result.name, &about, mark, self.columns));
            self.rows.extend(details);
        }
        self.rows.extend(tools::result(kind, &result, &file, self.columns));
    }

    pub fn end_turn(&mut self, end: TurnEnd) {
        self.end_stream();
        if let Some(answer) = end.new_answer() {
            self.last_answer.replace(answer.to_owned());
            self.push_text(answer, Channel::Text);
            self.end_stream();
            self.streamed = ByteCounts::default();
        }
        let TurnEnd { outcome, reason, duration_ms, .. } = end;
        self.calls.clear();
        self.turn = None;
        self.ended_turns += 1;
        match reason {
            Some(reason) => {
                self.note(&format!("dsh: {reason}"), if outcome == Outcome::Failed { RED } else { YELLOW });
            }
            None if duration_ms > LONG_TURN_MS => {
                self.note(&format!("Done in {}.", elapsed(duration_ms / 1000)), DIM);
            }
            None => {}
        }
    }
}

pub fn elapsed(seconds: u64) -> String {
    if seconds < 60 { format!("{seconds}s") } else { format!("{}m {:02}s", seconds / 60, seconds % 60) }
}
