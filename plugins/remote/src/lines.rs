//! Reading requests, and writing answers.

use std::io::{self, BufRead, Read, Write};

use dsh_sdk::Fault;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

/// As much as a frame holds.
const MAX_LINE_BYTES: usize = 256 << 20;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Request {
    pub id: u64,
    pub service: String,
    pub entry: u64,
    pub method: String,
    /// Unparsed, so that it arrives as it was written.
    pub payload: Option<Box<RawValue>>,
    pub context: Option<Map<String, Value>>,
    pub stall: bool,
    pub cancel: bool,
}

/// Why a line is no request, and its id if that can be told.
#[derive(Debug)]
pub struct Refusal {
    pub id: Option<u64>,
    pub fault: Fault,
}

/// The requests of an input. It ends at the input's end, or when that cannot be read.
pub struct Lines<R> {
    input: R,
    limit: usize,
}

impl<R> Lines<R> {
    pub fn new(input: R) -> Self {
        Self { input, limit: MAX_LINE_BYTES }
    }
}

impl<R: BufRead> Iterator for Lines<R> {
    type Item = Result<Request, Refusal>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let mut line = Vec::new();
            let mut bounded = self.input.by_ref().take(self.limit as u64 + 1);
            bounded.read_until(b'\n', &mut line).ok().filter(|read| *read > 0)?;
            if line.len() > self.limit && !line.ends_with(b"\n") {
                self.input.skip_until(b'\n').ok()?;
                let message = format!("a line is past the limit of {} MiB", self.limit >> 20);
                return Some(Err(Refusal { id: None, fault: Fault::new(Fault::TOO_LARGE, message) }));
            }
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
            if !line.is_empty() {
                return Some(parse(line));
            }
        }
    }
}

fn parse(line: &[u8]) -> Result<Request, Refusal> {
    #[derive(Deserialize)]
    struct Numbered {
        id: u64,
    }
    // serde would take an array for a struct too.
    let is_object = line.starts_with(b"{");
    let flaw = match serde_json::from_slice::<Request>(line) {
        _ if !is_object => "it is not a JSON object".to_owned(),
        Err(error) => error.to_string(),
        Ok(Request { id: 0, .. }) => "it needs an `id` of 1 or more".to_owned(),
        Ok(request) if request.cancel => return Ok(request),
        Ok(request) if request.service.is_empty() == (request.entry == 0) => {
            "it needs either a `service` or an `entry`".to_owned()
        }
        Ok(request) if request.method.is_empty() => "it needs a `method`".to_owned(),
        Ok(request) => return Ok(request),
    };
    let id = serde_json::from_slice(line).ok().map(|Numbered { id }| id).filter(|id| is_object && *id > 0);
    Err(Refusal { id, fault: Fault::new(Fault::INVALID, format!("a line is not a request: {flaw}")) })
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Item(Box<RawValue>),
    Done(Box<RawValue>),
    Fault(Fault),
}

impl Answer {
    pub fn write(self, id: Option<u64>) {
        #[derive(Serialize)]
        struct Line {
            id: Option<u64>,
            #[serde(flatten)]
            answer: Answer,
        }
        let json = serde_json::to_string(&Line { id, answer: self }).expect("an answer is JSON");
        // A callee may have laid its JSON out on several lines.
        write(json.replace(['\n', '\r'], " "));
    }
}

/// Tells the client that boot has settled.
pub fn greet() {
    write(r#"{"id":0,"done":{"protocol":1}}"#.to_owned());
}

/// A client that no longer reads is no error; the end of stdin is what ends the command.
fn write(line: String) {
    let _ = io::stdout().write_all((line + "\n").as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_past_the_limit_is_refused_whole_and_one_at_the_limit_is_read() {
        let request = r#"{"id":7,"cancel":true}"#;
        let input = format!("{request} \n{request}{request}{request}\n{request}\n{request}");
        let lines = Lines { input: input.as_bytes(), limit: request.len() };
        let read =
            lines.map(|line| line.map_or_else(|refusal| refusal.fault.code, |line| line.id.to_string()));
        assert_eq!(read.collect::<Vec<_>>(), ["too_large", "too_large", "7", "7"]);
    }
}
