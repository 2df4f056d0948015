//! `llm`: model requests, the adapters that speak to providers, and the hooks around them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::content::{Block, Usage};
use crate::events::ModelReply;
use crate::price::Price;

dsh_sdk::contract! {
    /// Chooses a route, runs the hooks, calls the adapter, and logs each attempt.
    service Llm = "llm" {
        "generate": Generate => Generated;
        "resolve": Resolve => Route;
        "list": List => Vec<Offer>;
        "choose": Choose => Route;
        "recall": Recall => String;
        "models": Models => Vec<ModelInfo>;
    }
}

/// The fault when no route can be used. Its message tells the user how to set one up.
pub const UNCONFIGURED: &str = "unconfigured";
/// The fault when a hook has denied the request.
pub const DENIED: &str = "denied";
/// The fault when the last attempt has failed. Its message has the provider's words.
pub const MODEL_FAILED: &str = "model_failed";
/// The fault instead of that one when the request does not fit the model's window.
pub const OVERFLOW: &str = "overflow";

/// Has the model reply to the log of the call's session. Deltas go to the log's subscribers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Generate {
    /// Changes for this request.
    pub overrides: Overrides,
    /// Makes it a side request: the `seq` of the event, such as a [`View`](crate::events::View), that
    /// says what the model sees. Hooks run as usual, but the reply streams to nobody and stays out of
    /// the conversation.
    pub view: Option<u64>,
}

/// A reply that is in the log.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Generated {
    /// The `seq` of its event.
    pub seq: u64,
    /// The reply.
    pub reply: ModelReply,
}

/// Asks which route a request of the call's session, or of a new one, would take. Nobody is
/// contacted, but for one [`Probe`] where that is the only way to tell.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Resolve {
    /// Changes to the session's or the profile's choice.
    pub overrides: Overrides,
}

/// Asks for all that can be chosen: the profile's routes, and then the adapters. Nobody is contacted.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct List {}

/// A route or an adapter that can be chosen.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Offer {
    /// The route, as far as it is known.
    pub route: Route,
    /// What it still needs, such as a key or a model.
    pub lacks: Option<String>,
}

/// Asks which models a route or an adapter has.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Models {
    /// Its name.
    pub route: String,
    /// Whether its server is asked. Otherwise nobody is contacted, and the list is what dsh knows.
    pub ask: bool,
}

/// A model, as far as it is known.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelInfo {
    /// What `--model` takes.
    pub name: String,
    /// The most tokens that it takes.
    pub context_window: Option<u64>,
    /// The most tokens in one reply.
    pub max_output: Option<u64>,
    /// Whether it takes images.
    pub images: Option<bool>,
    /// The efforts that it takes, the lowest first. One that does not think has none.
    pub efforts: Option<Vec<String>>,
    /// What it costs.
    pub price: Option<Price>,
}

impl ModelInfo {
    /// Its window and its price in a few words, as far as they are known.
    pub fn summary(&self) -> String {
        let window = self.context_window.map(|tokens| format!("{tokens} tokens"));
        let price = self.price.as_ref().map(|price| format!("${} in, ${} out", price.input, price.output));
        window.into_iter().chain(price).collect::<Vec<_>>().join(", ")
    }
}

/// Gives the call's session a route or a model, from its next request on. It fails as
/// [`UNCONFIGURED`], and changes nothing, if that cannot be used.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Choose {
    /// The choice. Without a route it is for the present one; an empty one goes back to the profile's.
    pub overrides: Overrides,
}

/// Asks for the body of an earlier request of the call's session, as its adapter writes it from the
/// log. It is the body that was sent if it has that one's [`Checksum`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Recall {
    /// The `seq` of its `model.request` or `side.request`.
    pub event: u64,
}

/// Settings for one request, over those of the profile.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Overrides {
    /// The name of a route or an adapter.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub route: Option<String>,
    /// The model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The most tokens of output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u64>,
    /// How hard the model thinks, in its provider's words, or `off`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    /// How freely the model picks its tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    /// The share of the likeliest tokens that it picks from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top_p: Option<f64>,
    /// The seed of its sampling.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<i64>,
    /// Fields that are merged into the request's body, over those that are there.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub extra_body: Map<String, Value>,
}

impl Overrides {
    /// These, with what they leave open taken from `other`.
    pub fn or(self, other: Self) -> Self {
        let mut extra_body = other.extra_body;
        merge_fields(&mut extra_body, &self.extra_body);
        Self {
            route: self.route.or(other.route),
            model: self.model.or(other.model),
            max_tokens: self.max_tokens.or(other.max_tokens),
            effort: self.effort.or(other.effort),
            temperature: self.temperature.or(other.temperature),
            top_p: self.top_p.or(other.top_p),
            seed: self.seed.or(other.seed),
            extra_body,
        }
    }
}

/// Merges `more` into `fields`, as an `extra_body` is. Objects are merged key by key, and other values replaced.
pub fn merge_fields(fields: &mut Map<String, Value>, more: &Map<String, Value>) {
    for (key, value) in more {
        match (fields.get_mut(key), value) {
            (Some(Value::Object(inner)), Value::Object(more)) => merge_fields(inner, more),
            _ => drop(fields.insert(key.clone(), value.clone())),
        }
    }
}

/// The usual efforts, the lowest first. A model that has no levels takes `on` instead.
pub const EFFORTS: [&str; 7] = ["off", "minimal", "low", "medium", "high", "xhigh", "max"];

/// An endpoint. What it leaves open, its adapter's own config decides.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Route {
    /// Its name in the profile, or its adapter's.
    pub name: String,
    /// The adapter.
    pub adapter: String,
    /// The model.
    pub model: Option<String>,
    /// The address.
    pub base_url: Option<String>,
    /// The variable that holds the key.
    pub key_variable: Option<String>,
    /// The most tokens of output.
    pub max_tokens: Option<u64>,
    /// How hard the model thinks.
    pub effort: Option<String>,
    /// The efforts that the model takes, if they are known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub efforts: Option<Vec<String>>,
    /// How freely the model picks its tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    /// The share of the likeliest tokens that it picks from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top_p: Option<f64>,
    /// The seed of its sampling.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<i64>,
    /// Fields that are merged into the request's body, over those that are there.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub extra_body: Map<String, Value>,
    /// The most tokens that the model takes, input and output together, if that is known.
    pub context_window: Option<u64>,
    /// Whether the model takes images, if that is known. One that does not gets a note for each.
    pub images: Option<bool>,
    /// What the model costs, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub price: Option<Price>,
    /// Whether `llm` picked it because nobody chose one, which a front end should say.
    pub automatic: bool,
}

/// How a route's server is reached. It holds secrets, so only the adapter gets it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Access {
    /// Headers for each request, over the adapter's own.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// A program and its arguments, which prints the key.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub key_command: Vec<String>,
    /// A PEM file of authorities to trust, beside the system's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_file: Option<PathBuf>,
}

dsh_sdk::contract! {
    /// The adapters. An entry's name is what `--adapter` takes.
    point Adapters<Adapter> = "llm.adapter" {
        "check": Check => Route;
        "probe": Probe => Route;
        "complete": Complete => Completion, streams Vec<Delta>;
        "render": Render => String;
        "models": ListModels => Vec<ModelInfo>;
    }
}

/// What an adapter says about itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Adapter {
    /// Whether the user has set it up. With no adapter chosen, the first such one is used.
    pub configured: bool,
    /// One line on how to set it up, for a user who has no model yet.
    pub hint: Option<String>,
    /// Whether it has [`Probe`]. With no adapter chosen, it is probed if none before it is set up.
    pub probes: bool,
    /// The scheme, host and port that its key is for, so that no other plugin sends that key elsewhere.
    pub origin: Option<String>,
    /// Whether it has [`Probe`] for when it is chosen without a model, though it is never probed unasked.
    pub finds_model: bool,
    /// The variable that its key is best put in.
    pub key_variable: Option<String>,
    /// The variable for its address.
    pub url_variable: Option<String>,
    /// Its address unless that is set.
    pub default_url: Option<String>,
}

/// Has an adapter ask its server, briefly, for a model that it has: the route's, if that names one.
/// It gives the route as [`Check`] does, or fails as [`UNCONFIGURED`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Probe {
    /// The route.
    pub route: Route,
    /// How its server is reached.
    pub access: Access,
}

/// Has an adapter fill in a route's model and limits, or fail as [`UNCONFIGURED`]. It contacts nobody.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Check {
    /// The route.
    pub route: Route,
    /// Whether its [`Access`] has a command or headers, so that it may need no other key.
    pub has_credentials: bool,
}

/// Asks an adapter for a route's models. It need not have this method.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ListModels {
    /// The route.
    pub route: Route,
    /// How its server is reached.
    pub access: Access,
    /// As in [`Models`].
    pub ask: bool,
}

/// Has an adapter make one attempt. It gets the messages from [`log::Messages`](crate::log::Messages).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Complete {
    /// The route, as [`Check`] gave it.
    pub route: Route,
    /// The session.
    pub session: String,
    /// The last event that the request is derived from. Pass it on, and the log gives the right
    /// messages for any kind of request.
    pub last_event: u64,
    /// Whether it is a side request. Only a cache need care: its messages are not worth keeping.
    pub side: bool,
    /// How the route's server is reached.
    pub access: Access,
}

/// Asks an adapter what it would send for an attempt. It contacts nobody, and need not have this method.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Render {
    /// The attempt.
    pub attempt: Complete,
}

/// A piece of a reply. Adapters send all that they have at hand as one item.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Delta {
    /// More of the answer.
    Text {
        /// The piece.
        text: String,
    },
    /// More of the thinking.
    Reasoning {
        /// The piece.
        text: String,
    },
    /// The model has begun a tool call.
    ToolCall {
        /// The tool.
        name: String,
    },
    /// A kind from a later version. Skip it.
    #[serde(other)]
    Unknown,
}

/// The end of an attempt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Completion {
    /// Why it failed. If this is set, only the usage, the cost and the checksum are read.
    pub error: Option<ModelError>,
    /// The whole reply. Call ids may be empty or repeated; `llm` mends them.
    pub content: Vec<Block>,
    /// Why the model stopped.
    pub stop: Stop,
    /// The tokens, if the provider told them.
    pub usage: Option<Usage>,
    /// The dollars, if the provider told them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
    /// Of the body that was sent, or of the last one if there were several. It counts for a failure too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sent: Option<Checksum>,
}

/// What tells whether a body that is written again is the one that was sent. It shows a change, and is no
/// defence against forgery.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Checksum {
    /// The body's length.
    pub bytes: u64,
    /// Its CRC-32, as zlib computes it.
    pub crc32: u32,
}

/// Why a model stopped. It says nothing of tool calls: a loop goes on exactly when calls exist.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// It reached the limit on output.
    Length,
    /// The turn ended first. The reply is the text that had come by then. No adapter gives this.
    Interrupted,
    /// It had finished. A reason from a later version reads as this.
    #[default]
    #[serde(other)]
    End,
}

/// Why an attempt failed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelError {
    /// What can be done about it.
    pub kind: ErrorKind,
    /// The provider's words, where it gave any.
    pub message: String,
    /// The HTTP status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// How long the provider asked to be left alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after_ms: Option<u64>,
    /// For a rate limit that names no wait: the period that it counts over, which the retries should outlast.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub period_ms: Option<u64>,
}

/// The kinds of failure that call for different remedies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// The same request may work later: a rate limit, an overload, a cut or silent stream.
    Transient,
    /// The request does not fit the model's window.
    Overflow,
    /// The account's quota or balance is spent. Another provider may help, but no wait will.
    Spent,
    /// Trying again will not help. A kind from a later version reads as this.
    #[default]
    #[serde(other)]
    Permanent,
}

dsh_sdk::contract! {
    /// Hooks before each attempt. One that fails is skipped, but denies if its row is required.
    ///
    /// A hook changes what the model sees by appending events.
    point BeforeModel<()> = "llm.before" {
        "before": Pending => Verdict;
    }
}

/// An attempt that is about to be made, in the call's session.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pending {
    /// 1, and more for retries. It starts again on a fallback route.
    pub attempt: u32,
    /// The overrides so far.
    pub overrides: Overrides,
    /// The view of a side request. A hook that makes such requests is shown its own too.
    pub view: Option<u64>,
}

/// A hook's answer. The default changes nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Verdict {
    /// Denies the request, with this reason. No later hook is asked.
    pub deny: Option<String>,
    /// Replaces the overrides.
    pub overrides: Option<Overrides>,
}

dsh_sdk::contract! {
    /// Hooks after each attempt. One that fails is skipped.
    point AfterModel<()> = "llm.after" {
        "after": Attempt => Advice;
    }
}

/// An attempt that has ended, in the call's session.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Attempt {
    /// 1, and more for retries.
    pub attempt: u32,
    /// The `seq` of its `model.request` or `side.request`.
    pub request: u64,
    /// The view of a side request.
    pub view: Option<u64>,
    /// Why it failed, if it did.
    pub error: Option<ModelError>,
    /// The tokens, if the provider told them.
    pub usage: Option<Usage>,
    /// What it cost, in dollars, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
    /// How long it took.
    pub duration_ms: u64,
}

/// A hook's answer. The default changes nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Advice {
    /// After a failure: try again after this wait. The first hook to say so decides.
    pub retry_in_ms: Option<u64>,
}
