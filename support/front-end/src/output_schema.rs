//! `--output-schema`: an answer that is JSON of a given form.

use std::fs::File;
use std::io::Read;

use anyhow::{anyhow, bail, ensure};
use dsh_sdk::{Host, Result};
use dsh_services::tools::Validate;
use serde_json::Value;

/// Limit: The file of `--output-schema`. A larger one is refused.
const MAX_SCHEMA_BYTES: u64 = 1 << 20;

pub struct OutputSchema(Value);

/// What a check makes of an answer.
pub enum Checked {
    /// Its JSON, as the model wrote it.
    Fits(String),
    /// What is wrong with it.
    Flawed(String),
}

impl OutputSchema {
    /// `given` is the schema itself, or its file. One that cannot be applied in full is refused.
    pub async fn load(host: &Host, given: &str) -> Result<Self> {
        let text = if given.trim_start().starts_with('{') {
            given.to_owned()
        } else {
            // A plain message, since an I/O error would get the exit code of a failed write.
            read(given).map_err(|error| anyhow!("cannot read the schema {given}: {error}"))?
        };
        let schema: Value =
            serde_json::from_str(&text).map_err(|error| anyhow!("the schema is not JSON: {error}"))?;
        ensure!(schema.is_object(), "the schema must be a JSON object");
        if let Err(fault) = host.call(Validate { schema: schema.clone(), value: Value::Null }).await {
            bail!("the schema cannot be used: {}", fault.message);
        }
        Ok(Self(schema))
    }

    /// What follows the task.
    pub fn instruction(&self) -> String {
        format!(
            "Your last message must be one JSON value and nothing else. It must fit this JSON Schema:\n{}",
            self.0
        )
    }

    /// What the model is told after an answer with this flaw.
    pub fn correction(&self, flaw: &str) -> String {
        format!("That answer cannot be used: {flaw}. {}", self.instruction())
    }

    pub async fn check(&self, host: &Host, answer: &str) -> Result<Checked> {
        let json = json_in(answer);
        let value = match serde_json::from_str(json) {
            Ok(value) => value,
            Err(error) => return Ok(Checked::Flawed(format!("it is not JSON ({error})"))),
        };
        Ok(match host.call(Validate { schema: self.0.clone(), value }).await {
            Ok(None) => Checked::Fits(json.to_owned()),
            Ok(Some(flaw)) => Checked::Flawed(flaw),
            Err(fault) => Checked::Flawed(format!("it cannot be checked ({})", fault.message)),
        })
    }
}

fn read(path: &str) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_SCHEMA_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_SCHEMA_BYTES, "it is larger than {} MiB", MAX_SCHEMA_BYTES >> 20);
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// The answer, or what is in its code block: models add one however they are asked.
fn json_in(answer: &str) -> &str {
    let answer = answer.trim();
    if serde_json::from_str::<Value>(answer).is_ok() {
        return answer;
    }
    let block = || answer.split_once("```")?.1.split_once('\n')?.1.rsplit_once("```");
    block().map_or(answer, |(json, _)| json.trim())
}
