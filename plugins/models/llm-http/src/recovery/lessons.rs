//! What a server's refusals have taught about one model, and where that is kept.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io};

use dsh_sdk::Environment;
use dsh_services::content::ToolSpec;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::dialect::Protocol;
use crate::portable::digest;

/// Limit: What dsh has learnt from a server's refusals. Then the server is tried afresh, since it may have been
/// updated.
const LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lessons {
    pub protocol: Option<Protocol>,
    /// The value that it has refused for each field, or null if it refuses all.
    pub dropped: BTreeMap<String, Value>,
    pub max_tokens: Option<u64>,
    /// Its name for the limit on output.
    pub output_field: Option<String>,
    pub needs_reasoning_field: bool,
    /// By name.
    tools: BTreeMap<String, RefusedTool>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct RefusedTool {
    /// Of its schema, so that a mended one is tried anew.
    digest: u64,
    /// Whether it was refused with a loose schema too.
    is_left_out: bool,
}

impl Lessons {
    pub fn loosens(&self, tool: &ToolSpec) -> bool {
        self.refused(tool).is_some()
    }

    pub fn leaves_out(&self, tool: &ToolSpec) -> bool {
        self.refused(tool).is_some_and(|refused| refused.is_left_out)
    }

    /// The first refusal of a tool loosens its schema, and the second leaves it out.
    pub fn refuse(&mut self, tool: &ToolSpec) {
        let refused = RefusedTool { digest: digest_of(tool), is_left_out: self.loosens(tool) };
        self.tools.insert(tool.name.clone(), refused);
    }

    fn refused(&self, tool: &ToolSpec) -> Option<&RefusedTool> {
        self.tools.get(&tool.name).filter(|refused| refused.digest == digest_of(tool))
    }
}

fn digest_of(tool: &ToolSpec) -> u64 {
    digest(&format!("{}{}", tool.description, tool.parameters))
}

/// The lessons of each address and model, each in a file of its own.
pub struct Memory {
    folder: PathBuf,
    read: RefCell<HashMap<String, Lessons>>,
}

impl Memory {
    pub fn new(environment: &Environment) -> Self {
        Self { folder: environment.folders.data.join("model-quirks"), read: RefCell::default() }
    }

    pub fn recall(&self, address: &str, model: &str) -> Lessons {
        let name = file_name(address, model);
        let path = self.folder.join(&name);
        let load = || {
            let age = fs::metadata(&path).ok()?.modified().ok()?.elapsed().unwrap_or_default();
            if age < LIFETIME { serde_json::from_slice(&fs::read(&path).ok()?).ok() } else { None }
        };
        self.read.borrow_mut().entry(name).or_insert_with(|| load().unwrap_or_default()).clone()
    }

    pub fn keep(&self, address: &str, model: &str, lessons: &Lessons) {
        let known = self.recall(address, model);
        let max_tokens = lessons.max_tokens.filter(|limit| is_round(*limit)).or(known.max_tokens);
        let lessons = Lessons { max_tokens, ..lessons.clone() };
        if lessons == known {
            return;
        }
        let name = file_name(address, model);
        // A file that is torn or missing costs only another refused request.
        let write = || -> io::Result<()> {
            dsh_lock::private_folder(&self.folder)?;
            fs::write(self.folder.join(&name), serde_json::to_vec(&lessons)?)
        };
        if let Err(error) = write() {
            tracing::debug!("cannot store what the server has refused: {error}");
        }
        self.read.borrow_mut().insert(name, lessons);
    }
}

/// A model's limit is round, give or take one. Another number is the room that one request had left, or an
/// error's code, and would cut later replies short.
fn is_round(limit: u64) -> bool {
    [limit.saturating_sub(1), limit, limit.saturating_add(1)]
        .into_iter()
        .any(|near| near.is_multiple_of(512) || near.is_multiple_of(500))
}

fn file_name(address: &str, model: &str) -> String {
    format!("{:016x}.json", digest(&format!("{address} {model}")))
}
