//! Tool calls: pending once the model has made them, then in progress, then completed or failed.

use std::path::{Path, PathBuf};

use agent_client_protocol::v1::schema::{
    self, SessionUpdate, ToolCallContent, ToolCallId, ToolCallLocation, ToolCallStatus, ToolCallUpdate,
    ToolCallUpdateFields,
};
use dsh_front_end::progress::OutputTail;
use dsh_front_end::tools::title;
use dsh_services::content::{Block, ToolCall};
use dsh_services::events::{Event, ToolResult, ToolStart};
use dsh_services::log::LiveOutput;
use dsh_services::tools::ToolKind;
use dsh_services::user::Ask;
use dsh_services::view::ToolView;
use dsh_text::one_line;
use serde_json::Value;

use super::View;
use super::content::{block, diffs, verbatim};
use super::parts;

/// How much of its argument a title has. A command is never cut.
const TITLE_CHARS: usize = 200;

pub struct Call {
    id: ToolCallId,
    name: String,
    kind: ToolKind,
    arguments: Value,
    view: Option<ToolView>,
    parent: Option<u64>,
    /// The `seq` of its `tool.call`, once it has begun.
    start: Option<u64>,
    /// What it has written so far.
    output: OutputTail,
}

/// Where a call's paths start. The protocol takes only absolute ones.
#[derive(Default)]
pub struct Folders {
    pub cwd: PathBuf,
    pub home: Option<PathBuf>,
}

impl Folders {
    pub(super) fn resolve(&self, path: &Path) -> PathBuf {
        match (path.strip_prefix("~"), &self.home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.cwd.join(path),
        }
    }
}

/// A model's own ids may repeat from reply to reply.
fn id_of(parent: Option<u64>, id: &str) -> ToolCallId {
    ToolCallId::new(format!("{}-{id}", parent.unwrap_or_default()))
}

impl View {
    pub(super) fn announce_call(&mut self, reply: &Event, ToolCall { id, name, arguments }: &ToolCall) {
        let parent = Some(reply.seq);
        let kind = self.tool_kinds.by_name(name);
        let arguments = serde_json::from_str(arguments).unwrap_or_default();
        self.add_call(Call {
            id: id_of(parent, id),
            name: name.clone(),
            kind,
            arguments,
            view: None,
            parent,
            start: None,
            output: OutputTail::default(),
        });
    }

    pub(super) fn start_call(&mut self, event: &Event, start: ToolStart) {
        let kind = self.tool_kinds.of_call(&start);
        let ToolStart { id, name, arguments, view, .. } = start;
        let id = id_of(event.parent, &id);
        let call = Call {
            id: id.clone(),
            name,
            kind,
            arguments,
            view,
            parent: event.parent,
            start: Some(event.seq),
            output: OutputTail::default(),
        };
        match self.calls.iter_mut().find(|known| known.id == id) {
            Some(known) => {
                *known = call;
                self.restore_call(&id);
            }
            None => self.add_call(call),
        }
    }

    /// An update replaces a call's content, so each has all of the output's end.
    pub fn show_output(&mut self, output: &LiveOutput) {
        let Some(call) = self.calls.iter_mut().find(|call| call.start == Some(output.call)) else { return };
        call.output.push(&output.text);
        let mut content = call.content(&self.folders);
        content.push(verbatim(call.output.text()).into());
        let fields = ToolCallUpdateFields::new().content(content);
        self.updates.push(SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(call.id.clone(), fields)));
    }

    pub(super) fn end_call(&mut self, event: &Event, result: ToolResult) {
        let ending = result.ending();
        let ToolResult { id, name, content, is_error, data, view, .. } = result;
        let id = id_of(event.parent, &id);
        // A nested call that is refused has only a result.
        if !self.calls.iter().any(|call| call.id == id) {
            self.add_call(Call {
                id: id.clone(),
                kind: self.tool_kinds.by_name(&name),
                name,
                arguments: Value::Null,
                view: None,
                parent: event.parent,
                start: None,
                output: OutputTail::default(),
            });
        }
        let Some(call) = self.calls.extract_if(.., |call| call.id == id).next() else { return };
        let file = call.file(&self.folders);
        let facts = data.as_ref().unwrap_or(&Value::Null);
        let viewed = view.map(|view| parts::of_result(&view, &self.folders)).unwrap_or_default();
        let outcome = match (&file, facts["diff"].as_str()) {
            _ if !viewed.is_empty() => viewed,
            (Some(file), Some(diff)) if !diff.is_empty() => diffs(file, diff, facts["created"] == true),
            _ => content.into_iter().filter_map(output).collect(),
        };
        let mut content = [call.content(&self.folders), outcome].concat();
        // The protocol's only status for these is `failed`, so the content says what happened.
        if let Some(ended) = ending {
            let note = Block::text(format!("The call was {}.", ended.word()));
            content.extend(block(note).map(Into::into));
        }
        let locations =
            file.zip(line(&facts["line"])).map(|(file, line)| vec![ToolCallLocation::new(file).line(line)]);
        let status = if is_error { ToolCallStatus::Failed } else { ToolCallStatus::Completed };
        let fields =
            ToolCallUpdateFields::new().status(status).content(content).locations(locations).raw_output(data);
        self.updates.push(SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(id, fields)));
    }

    /// The call that a question under `event` is about. A tool asks under its `tool.call`, and a guard
    /// under the parent of calls that have not begun.
    pub fn asking_call(&self, event: u64, ask: &Ask) -> Option<ToolCallUpdate> {
        let waiting = self.calls.iter().filter(|call| call.parent == Some(event) && call.start.is_none());
        // Several may be before their guards at once, and only the question's text tells them apart.
        let shows = |part: &str| ask.details.iter().any(|detail| detail.text.contains(part));
        let likeliest =
            waiting.min_by_key(|call| (!shows(&call.name), !shows(&format!("{:#}", call.arguments))));
        let call = likeliest.or_else(|| self.calls.iter().find(|call| call.start == Some(event)))?;
        Some(ToolCallUpdate::new(call.id.clone(), call.fields(&self.folders)))
    }

    /// Shows a call as it is, unless it is over.
    pub fn restore_call(&mut self, id: &ToolCallId) {
        if let Some(call) = self.calls.iter().find(|call| call.id == *id) {
            let fields =
                call.fields(&self.folders).status(call.status()).content(call.content(&self.folders));
            self.updates.push(SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(id.clone(), fields)));
        }
    }

    fn add_call(&mut self, call: Call) {
        let mut shown = schema::ToolCall::new(call.id.clone(), "");
        shown.update(call.fields(&self.folders).status(call.status()).name(call.name.clone()));
        shown.content = call.content(&self.folders);
        self.updates.push(SessionUpdate::ToolCall(shown));
        self.calls.push(call);
        self.needs_gap = false;
    }
}

impl Call {
    fn status(&self) -> ToolCallStatus {
        if self.start.is_some() { ToolCallStatus::InProgress } else { ToolCallStatus::Pending }
    }

    fn fields(&self, folders: &Folders) -> ToolCallUpdateFields {
        let location =
            self.file(folders).map(|file| ToolCallLocation::new(file).line(line(&self.arguments["offset"])));
        ToolCallUpdateFields::new()
            .title(self.title())
            .kind(self.editor_kind())
            .locations(Vec::from_iter(location))
            .raw_input(self.arguments.clone())
    }

    fn content(&self, folders: &Folders) -> Vec<ToolCallContent> {
        self.view.as_ref().map(|view| parts::of_call(view, folders)).unwrap_or_default()
    }

    fn editor_kind(&self) -> schema::ToolKind {
        match self.kind {
            // An editor tool may also have an action that only shows the file.
            ToolKind::Edit if self.arguments["command"] == "view" => schema::ToolKind::Read,
            ToolKind::Edit => schema::ToolKind::Edit,
            ToolKind::Read => schema::ToolKind::Read,
            ToolKind::Search => schema::ToolKind::Search,
            ToolKind::Command | ToolKind::Program => schema::ToolKind::Execute,
            ToolKind::Fetch => schema::ToolKind::Fetch,
            ToolKind::Progress | ToolKind::Delegate => schema::ToolKind::Think,
            ToolKind::Plan => schema::ToolKind::SwitchMode,
            ToolKind::Question | ToolKind::Other => schema::ToolKind::Other,
        }
    }

    fn title(&self) -> String {
        let Self { name, arguments, .. } = self;
        if self.kind == ToolKind::Command
            && let Some(command) = arguments["command"].as_str()
        {
            return command.to_owned();
        }
        if let Some(title) = title(self.view.as_ref()) {
            return format!("{name} {}", one_line(&title, TITLE_CHARS));
        }
        let keys = ["pattern", "file_path", "path", "url", "query", "name", "description", "code"];
        match keys.iter().find_map(|key| arguments[key].as_str()).or(arguments["queries"][0].as_str()) {
            Some(subject) => format!("{name} {}", one_line(subject, TITLE_CHARS)),
            None => name.clone(),
        }
    }

    fn file(&self, folders: &Folders) -> Option<PathBuf> {
        if !matches!(self.kind, ToolKind::Read | ToolKind::Edit) {
            return None;
        }
        let path = self.arguments["file_path"].as_str().or(self.arguments["path"].as_str())?;
        Some(folders.resolve(Path::new(path)))
    }
}

fn line(number: &Value) -> Option<u32> {
    number.as_u64()?.try_into().ok()
}

fn output(part: Block) -> Option<ToolCallContent> {
    match part {
        Block::Text { text } if text.is_empty() => None,
        Block::Text { text } => Some(verbatim(&text).into()),
        other => block(other).map(Into::into),
    }
}
