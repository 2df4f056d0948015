//! `tools`: what the model can call, and the checks and hooks around each call.
//!
//! A call's arguments are checked against the tool's schema; then come the [`BeforeTool`] hooks, the
//! check again, the [`Guards`], the tool, the cap on its output, and the [`AfterTool`] hooks.

use std::pin::Pin;
use std::rc::Rc;

use anyhow::{Context, Result};
use dsh_sdk::config::schema_of;
use dsh_sdk::{Client, Fault, Host, Items, NewEntry, Registration, context};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::content::{Block, ToolCall, ToolSpec};
use crate::events::Wait;
use crate::filter::{Filter, Occasion, Only};
use crate::view::ToolView;

dsh_sdk::contract! {
    /// Lists and runs the tools of the call's session.
    service Tools = "tools" {
        "list": List => Vec<ToolSpec>;
        "list_for": ListFor => Vec<ToolSpec>;
        "run": Run => Vec<Output>;
        "salvage": Salvage => Vec<Partial>;
        "waiting": Waiting => ();
        "fit": Fit => Value;
        "validate": Validate => Option<String>;
    }
}

/// Asks for the tools of the session's mode. Of two with one name, a scoped one wins, then an opt-in
/// one, and then the earlier.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct List {}

/// The same as [`List`], with a reply that is cached. Call [`list`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ListFor {
    /// The whole context to list them in. It is here because a tool's condition may read any key of it.
    pub context: Value,
}

/// The tools of the running handler's session. It makes no call while nothing has changed.
pub async fn list(client: &Client) -> Result<Vec<ToolSpec>, Fault> {
    match client.call(ListFor { context: context::try_get()? }).await {
        Err(fault) if fault.code == Fault::UNKNOWN_METHOD => client.call(List {}).await,
        tools => tools,
    }
}

/// Runs calls and logs one result for each, in their order. A failed call is a result, not a fault.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    /// The `seq` of the reply that made the calls. A tool that calls tools leaves this out.
    pub reply: Option<u64>,
    /// The calls.
    pub calls: Vec<ToolCall>,
    /// How many neighbouring calls may run at once: read-only ones, or those of one
    /// [concurrent](ToolMeta::concurrent) tool. Others always run alone.
    pub max_parallel: usize,
}

/// For `agents`, as it ends the call's turn: asks what the calls that were cut short had streamed, and when they
/// had waited.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Salvage {}

/// Says that the caller waits for the user, until it cancels this call. That time is not counted as the work of
/// the tool calls on whose behalf it asks. [`user::ask`](crate::user::ask) does this.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Waiting {}

/// Checks a value as a call's arguments are checked, and gives it with the conversions that lose nothing.
/// The fault names the field.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Fit {
    /// A JSON Schema. Types, fields, choices, ranges, lengths and local references count; `pattern` and
    /// `format` do not.
    pub schema: Value,
    /// The value.
    pub value: Value,
}

/// Asks for a value's first flaw, in words for a model. Unlike [`Fit`] it converts nothing, and fails if any part of
/// the schema cannot be applied.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Validate {
    /// A JSON Schema that refers to no other document. It is read as draft 2020-12.
    pub schema: Value,
    /// The value.
    pub value: Value,
}

/// The output of a call that has no result, after the cap and the [`AfterTool`] hooks.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Partial {
    /// The `seq` of its `tool.call`; 0 if it had not begun.
    pub call: u64,
    /// The event that the call is nested under.
    pub parent: Option<u64>,
    /// The call's id.
    pub id: String,
    /// What the model may read.
    pub content: Vec<Block>,
    /// When it waited for the user.
    pub waits: Vec<Wait>,
}

dsh_sdk::contract! {
    /// The tools. [`Tool`] adds one.
    point Registry<ToolMeta> = "tool" {
        "invoke": Invoke => Output, streams String;
        "offered": Offered => bool;
    }
}

/// What a tool says about itself. Its entry's name has 1 to 64 ASCII letters, digits, `_` or `-`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolMeta {
    /// What it does, for the model.
    pub description: String,
    /// What it does for a [program](crate::CallContext::program), if that differs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program_description: Option<String>,
    /// A JSON Schema of its arguments.
    pub parameters: Value,
    /// A JSON Schema of the [`data`](Output::data) that a [program](crate::CallContext::program) gets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub returns: Option<Value>,
    /// Whether it changes nothing.
    pub read_only: bool,
    /// Whether only a [mode](crate::modes) that names it offers it.
    pub opt_in: bool,
    /// Whether all its changes go through `files` and `processes`, whose provider asks about them.
    pub confined: bool,
    /// Whether neighbouring calls of it may run at once, although it is not read-only.
    pub concurrent: bool,
    /// Whether it is asked, before each request and call, if it is [`Offered`].
    pub conditional: bool,
    /// Whether its [filter](crate::filter) is its only condition, so that a caller who checks that need not ask.
    pub filter_decides: bool,
    /// Whether it may be left for the model to find by search, when there are many such tools.
    pub searchable: bool,
    /// What sort of thing it does.
    pub kind: ToolKind,
    /// How to show a call. In each text, `{NAME}` stands for the argument of that name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub view: Option<ToolView>,
}

/// What sort of thing a tool does. Front ends choose by this how to show a call, and never by its name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolKind {
    /// Gives the content of a file or the like.
    Read,
    /// Finds files or text.
    Search,
    /// Changes files, and only through the `files` service.
    Edit,
    /// Runs a program of the system. A shell's line is in the argument `command`.
    Command,
    /// Runs code that calls other tools.
    Program,
    /// Gets something from the web.
    Fetch,
    /// Asks the user.
    Question,
    /// Puts a plan before the user. Its text is in the argument `plan`.
    Plan,
    /// Only records progress, in an event that front ends show in the place of the call.
    Progress,
    /// Hands a task to another agent. Its title is in the argument `description`.
    Delegate,
    /// Anything else, or a kind from a later version.
    #[default]
    #[serde(other)]
    Other,
}

/// Asks a [conditional](ToolMeta::conditional) tool whether the call's session has it. A fault is a no.
/// A change of the answer costs the provider's cache.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Offered {}

/// Runs a tool. The text that it streams becomes the start of its result, and is capped as it comes.
///
/// A tool that shortens a line marks the cut with `…`, by which hooks know a secret that was split.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Invoke {
    /// The checked arguments.
    pub arguments: Value,
}

/// What a tool gives back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Output {
    /// What the model reads.
    pub content: Vec<Block>,
    /// Whether the call failed.
    pub is_error: bool,
    /// A few facts for programs and front ends. They are logged, and the model does not read them.
    pub data: Option<Value>,
    /// What front ends show in the place of the text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub view: Option<ToolView>,
}

impl Output {
    /// A failure that the model can read.
    pub fn error(text: impl Into<String>) -> Self {
        Self { is_error: true, ..text.into().into() }
    }
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self { content: vec![Block::text(text)], ..Self::default() }
    }
}

/// Adds a typed tool. Its schema comes from its arguments' type, doc comments included.
///
/// ```
/// # use dsh_services::tools::Tool;
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Args {
///     /// The text to measure.
///     text: String,
/// }
///
/// # fn start(host: dsh_sdk::Host) {
/// Tool::new("length", "Counts characters.")
///     .read_only()
///     .add(&host, async |args: Args| Ok(args.text.chars().count().to_string()));
/// # }
/// ```
#[must_use = "call `add` to register the tool"]
pub struct Tool {
    name: String,
    meta: ToolMeta,
    scope: Option<String>,
    filter: Option<Filter>,
    condition: Option<Condition>,
}

/// What decides whether a tool is offered, beside its filter.
struct Condition {
    check: Box<dyn Fn() -> Answer>,
    is_cached: bool,
}

type Answer = Pin<Box<dyn Future<Output = Result<bool>>>>;

impl Condition {
    fn new(check: impl AsyncFn() -> Result<bool> + 'static, is_cached: bool) -> Self {
        let check = Rc::new(check);
        let check = move || -> Answer {
            let check = Rc::clone(&check);
            Box::pin(async move { check().await })
        };
        Self { check: Box::new(check), is_cached }
    }
}

impl Tool {
    /// A tool with this name and this description.
    pub fn new(name: &str, description: &str) -> Self {
        let meta = ToolMeta { description: description.to_owned(), ..ToolMeta::default() };
        Self { name: name.to_owned(), meta, scope: None, filter: None, condition: None }
    }

    /// Says what sort of thing it does, so that front ends can show its calls well.
    pub fn kind(mut self, kind: ToolKind) -> Self {
        self.meta.kind = kind;
        self
    }

    /// Says how to [show its calls](ToolMeta::view).
    pub fn view(mut self, view: ToolView) -> Self {
        self.meta.view = Some(view);
        self
    }

    /// Says that it changes nothing, so that it can run beside other such tools.
    pub fn read_only(mut self) -> Self {
        self.meta.read_only = true;
        self
    }

    /// Offers it only in the modes that name it.
    pub fn opt_in(mut self) -> Self {
        self.meta.opt_in = true;
        self
    }

    /// Says that it changes things only through `files` and `processes`, so that the user is asked
    /// about the real command or diff there, and not about the call as well.
    pub fn confined(mut self) -> Self {
        self.meta.confined = true;
        self
    }

    /// Lets neighbouring calls of it run at once, although it is not read-only.
    pub fn concurrent(mut self) -> Self {
        self.meta.concurrent = true;
        self
    }

    /// Gives it another description where a program calls it.
    pub fn describe_for_programs(mut self, description: &str) -> Self {
        self.meta.program_description = Some(description.to_owned());
        self
    }

    /// Tells programs that its [`data`](Output::data) is a `T`.
    pub fn returns<T: JsonSchema>(mut self) -> Self {
        self.meta.returns = Some(schema_of::<T>());
        self
    }

    /// Offers it only while `condition` holds for the call's session. That is asked at every step.
    pub fn offered_if(mut self, condition: impl AsyncFn() -> Result<bool> + 'static) -> Self {
        self.condition = Some(Condition::new(condition, false));
        self
    }

    /// The same with an answer that is [cached](dsh_sdk::cache). So `condition` reads only the config, cached
    /// replies, topics, and the `session` and `program` of the context.
    pub fn offered_if_cached(mut self, condition: impl AsyncFn() -> Result<bool> + 'static) -> Self {
        self.condition = Some(Condition::new(condition, true));
        self
    }

    /// Offers it only while `filter` holds. Its plugin is not called for that, and so may stay dormant.
    pub fn only(mut self, filter: Filter) -> Self {
        self.filter = Some(filter);
        self
    }

    /// Offers it to one session only.
    pub fn for_session(mut self, session: &str) -> Self {
        self.scope = Some(session.to_owned());
        self
    }

    /// Registers it. An error from `run` becomes a result that the model reads.
    pub fn add<A, O>(self, host: &Host, run: impl AsyncFn(A) -> Result<O> + 'static) -> Registration
    where
        A: DeserializeOwned + JsonSchema,
        O: Into<Output>,
    {
        self.add_streaming(host, async move |arguments: A, _| run(arguments).await)
    }

    /// Registers a tool whose output may be too large to hold.
    pub fn add_streaming<A, O>(
        self,
        host: &Host,
        run: impl AsyncFn(A, Items<String>) -> Result<O> + 'static,
    ) -> Registration
    where
        A: DeserializeOwned + JsonSchema,
        O: Into<Output>,
    {
        let entry = self.entry(host, schema_of::<A>());
        let invoke = async move |_: &(), request: Invoke, text: Items<String>| {
            let arguments = serde_json::from_value(request.arguments).context("the arguments do not fit")?;
            run(arguments, text).await.map(Into::into)
        };
        entry.on_stream(invoke).add()
    }

    /// Its entry, with all but the handler that runs it.
    fn entry(self, host: &Host, mut parameters: Value) -> NewEntry<Registry, ()> {
        let Self { name, meta, scope, filter, condition } = self;
        simplify(&mut parameters);
        let conditional = filter.is_some() || condition.is_some();
        let filter_decides = filter.is_some() && condition.is_none();
        let mut entry =
            host.entry::<Registry>(&name, ToolMeta { parameters, conditional, filter_decides, ..meta });
        if let Some(scope) = &scope {
            entry = entry.scope(scope);
        }
        if let Some(filter) = &filter {
            entry = entry.only(filter.clone());
        }
        if !conditional {
            return entry;
        }
        let is_cached = condition.as_ref().is_none_or(|condition| condition.is_cached);
        let client = Client::clone(host);
        let offered = async move |_: &(), _: Offered| {
            if let Some(filter) = &filter
                && !filter.holds(&client, Occasion::default()).await
            {
                return Ok(false);
            }
            match &condition {
                Some(condition) => (condition.check)().await,
                None => Ok(true),
            }
        };
        if is_cached { entry.on_cached(&["session", "program"], offered) } else { entry.on(offered) }
    }
}

/// Takes out of a generated schema what costs tokens, or what some providers refuse: the null of an
/// optional field, and the widths of numbers.
fn simplify(schema: &mut Value) {
    let Some(fields) = schema.as_object_mut() else { return };
    if let Some(Value::Array(types)) = fields.get("type")
        && let [only] = types.iter().filter(|kind| *kind != "null").collect::<Vec<_>>()[..]
    {
        fields.insert("type".to_owned(), only.clone());
    }
    let kind = fields.get("type").cloned().unwrap_or_default();
    fields.retain(|key, value| !(key == "default" && value.is_null() || key == "format" && kind != "string"));
    if kind == "object" {
        fields.entry("properties").or_insert_with(|| Value::Object(Default::default()));
    }
    for (key, value) in fields {
        match (key.as_str(), value) {
            ("enum", Value::Array(choices)) => choices.retain(|choice| !choice.is_null()),
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(simplify),
            ("items", items) => simplify(items),
            _ => {}
        }
    }
}

/// A call that has not run yet.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Call {
    /// Its id.
    pub id: String,
    /// The tool.
    pub name: String,
    /// The arguments as they stand.
    pub arguments: Value,
    /// Whether the tool says that it changes nothing.
    pub read_only: bool,
    /// Whether it says that it is [confined](ToolMeta::confined).
    pub confined: bool,
}

dsh_sdk::contract! {
    /// Hooks that may rewrite or deny a call. One that fails is skipped, but denies if its row is
    /// required. An answer with an unknown field or a wrong type denies.
    point BeforeTool<()> = "tool.before" {
        "before": Before => Verdict;
    }
}

/// Shows a hook a call.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Before {
    /// The call.
    pub call: Call,
}

/// A hook's answer. The default changes nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Verdict {
    /// Denies the call, with a reason for the model. No later hook is asked.
    pub deny: Option<String>,
    /// Replaces the arguments.
    pub arguments: Option<Value>,
}

dsh_sdk::contract! {
    /// Policy, such as approval. Guards see the final arguments and can only deny. One that fails
    /// denies, and so does an answer with an unknown field or a wrong type.
    point Guards<()> = "tool.guard" {
        "guard": Guard => Ruling;
        "confirm_filter": ConfirmFilter => Filter;
    }
}

/// Asks a required row's guard for its [filter](crate::filter), so that none is skipped while its row is down or
/// on its way back with another policy. Without this method, it is shown every call.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ConfirmFilter {}

/// Shows a guard a call.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Guard {
    /// The call.
    pub call: Call,
}

/// A guard's answer. The default lets the call pass.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ruling {
    /// Denies the call, with a reason for the model.
    pub deny: Option<String>,
}

dsh_sdk::contract! {
    /// Hooks that see a tool's output before it is logged, and may give another. One that fails is
    /// skipped, but withholds the output if its row is required.
    point AfterTool<()> = "tool.after" {
        "after": After => Option<Output>;
    }
}

dsh_sdk::contract! {
    /// Hooks that see a running command's output before front ends do, and give what may be shown of it. If one
    /// fails, those lines are not shown. A required row whose `tool.after` hook applies to the call must have
    /// an entry here too, or nothing is shown before the result.
    point PreviewTool<()> = "tool.preview" {
        "preview": Preview => String;
    }
}

/// Shows a hook more of a running call's output.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Preview {
    /// The call.
    pub call: Call,
    /// Whole lines, as the earlier hooks left them.
    pub text: String,
}

/// Shows a hook what a tool gave.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct After {
    /// The call.
    pub call: Call,
    /// The output as it stands.
    pub output: Output,
    /// How long the tool ran, without the waits for the user.
    pub duration_ms: u64,
}
