//! The objects of ATIF. It allows no field of our own outside an `extra`.

use dsh_services::content::{Block, ToolSpec, text_of};
use serde::Serialize;
use serde_json::{Map, Value, json};

pub const SCHEMA_VERSION: &str = "ATIF-v1.8";
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// What dsh knows and ATIF has no field for.
#[derive(Clone, Default, Serialize)]
pub struct Extra(Map<String, Value>);

impl Extra {
    /// Sets a key, unless the value is null.
    pub fn set(&mut self, key: &str, value: impl Serialize) {
        let value = json!(value);
        if !value.is_null() {
            self.0.insert(key.to_owned(), value);
        }
    }

    /// Adds to the list that a key has.
    pub fn push(&mut self, key: &str, item: impl Serialize) {
        if let Value::Array(items) = self.0.entry(key).or_insert_with(|| json!([])) {
            items.push(json!(item));
        }
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[derive(Serialize)]
pub struct Trajectory {
    pub schema_version: &'static str,
    pub session_id: String,
    pub trajectory_id: String,
    pub agent: Agent,
    pub steps: Vec<Step>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notes: Option<&'static str>,
    pub final_metrics: FinalMetrics,
    #[serde(skip_serializing_if = "Extra::is_empty")]
    pub extra: Extra,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subagent_trajectories: Vec<Trajectory>,
}

#[derive(Default, Serialize)]
pub struct Agent {
    pub name: String,
    pub version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_name: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_definitions: Vec<Value>,
    #[serde(skip_serializing_if = "Extra::is_empty")]
    pub extra: Extra,
}

/// A tool in the form of OpenAI's function calling.
pub fn tool_definition(ToolSpec { name, description, parameters, .. }: &ToolSpec) -> Value {
    json!({ "type": "function", "function": { "name": name, "description": description, "parameters": parameters } })
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    #[default]
    System,
    User,
    Agent,
}

#[derive(Clone, Default, Serialize)]
pub struct Step {
    pub step_id: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<String>,
    pub source: Source,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_effort: Option<String>,
    pub message: Content,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reasoning_content: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    #[serde(skip_serializing_if = "Observation::is_empty")]
    pub observation: Observation,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metrics: Option<Metrics>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_copied_context: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub llm_call_count: Option<u32>,
    #[serde(skip_serializing_if = "Extra::is_empty")]
    pub extra: Extra,
}

impl Step {
    pub fn new(source: Source, message: impl Into<Content>) -> Self {
        Self { source, message: message.into(), ..Self::default() }
    }

    /// The step as context that came from elsewhere. It has no metrics, so that no request counts twice.
    pub fn into_copy(self) -> Self {
        Self { is_copied_context: true, metrics: None, llm_call_count: None, ..self }
    }

    /// The result of one of the step's calls or, without an id, that of the step itself. It is made if need be.
    pub fn result_of(&mut self, call_id: Option<&str>) -> &mut ObservationResult {
        let results = &mut self.observation.results;
        let found = results.iter().position(|result| result.source_call_id.as_deref() == call_id);
        let index = found.unwrap_or(results.len());
        if found.is_none() {
            results
                .push(ObservationResult { source_call_id: call_id.map(str::to_owned), ..Default::default() });
        }
        &mut results[index]
    }
}

#[derive(Clone, Serialize)]
pub struct ToolCall {
    pub tool_call_id: String,
    pub function_name: String,
    pub arguments: Map<String, Value>,
    #[serde(skip_serializing_if = "Extra::is_empty")]
    pub extra: Extra,
}

#[derive(Clone, Default, Serialize)]
pub struct Observation {
    pub results: Vec<ObservationResult>,
}

impl Observation {
    fn is_empty(&self) -> bool {
        self.results.is_empty()
    }
}

#[derive(Clone, Default, Serialize)]
pub struct ObservationResult {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_call_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<Content>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subagent_trajectory_ref: Vec<TrajectoryRef>,
    #[serde(skip_serializing_if = "Extra::is_empty")]
    pub extra: Extra,
}

/// It names one of the trajectory's `subagent_trajectories`.
#[derive(Clone, Serialize)]
pub struct TrajectoryRef {
    pub trajectory_id: String,
    pub extra: Value,
}

#[derive(Clone, Default, Serialize)]
pub struct Metrics {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completion_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cached_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
    #[serde(skip_serializing_if = "Extra::is_empty")]
    pub extra: Extra,
}

#[derive(Default, Serialize)]
pub struct FinalMetrics {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_prompt_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_completion_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_cached_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_cost_usd: Option<f64>,
    pub total_steps: usize,
    #[serde(skip_serializing_if = "Extra::is_empty")]
    pub extra: Extra,
}

/// Plain text, or parts if there is an image.
#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum Content {
    Text(String),
    Parts(Vec<Value>),
}

impl Default for Content {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<&[Block]> for Content {
    fn from(blocks: &[Block]) -> Self {
        if blocks.iter().any(|block| matches!(block, Block::Image { .. })) {
            Self::Parts(blocks.iter().filter_map(part).collect())
        } else {
            Self::Text(text_of(blocks))
        }
    }
}

fn part(block: &Block) -> Option<Value> {
    match block {
        Block::Text { text } => Some(json!({ "type": "text", "text": text })),
        Block::Image { media_type, data } if IMAGE_TYPES.contains(&media_type.as_str()) => {
            // A data URL keeps the export in one piece. Harbor takes a path without `://` for a file's, hence the
            // parameter, which readers of data URLs skip.
            let path = format!("data:{media_type};from=dsh://log;base64,{data}");
            Some(json!({ "type": "image", "source": { "media_type": media_type, "path": path } }))
        }
        Block::Image { media_type, .. } => Some(
            json!({ "type": "text", "text": format!("[An image of the type {media_type}, which ATIF lacks.]") }),
        ),
        _ => None,
    }
}

/// A time of the log in ISO 8601; none if no calendar has it.
pub fn timestamp(milliseconds: u64) -> Option<String> {
    let time = jiff::Timestamp::from_millisecond(milliseconds.try_into().ok()?).ok()?;
    Some(format!("{time:.3}"))
}
