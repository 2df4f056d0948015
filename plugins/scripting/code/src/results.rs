//! What a program gets of each tool's output, and what the model gets of the program.

use std::cell::{Cell, RefCell};

use anyhow::Result;
use dsh_services::content::{Block, text_of};
use dsh_services::tools::Output;
use serde_json::{Map, Value};

/// Limit: Images that one program can show the model. Later ones are not kept.
const MAX_IMAGES: usize = 16;

#[derive(Default)]
pub struct Results {
    /// The images that tools have given, each with whether the program has printed its token.
    images: RefCell<Vec<(Block, bool)>>,
    printed: Cell<usize>,
    /// What subagents have said. It cost too much to be lost with a program that fails.
    answers: RefCell<String>,
}

/// What stands for an image in a result's text.
fn token(at: usize) -> String {
    format!("[image {}: print this to see it]", at + 1)
}

impl Results {
    /// The value for the program, and the message of its error if the call failed.
    pub fn answer(&self, Output { content, is_error, data, .. }: Output) -> (Value, Option<String>) {
        let mut text = text_of(&content);
        let mut images = self.images.borrow_mut();
        for image in content.into_iter().filter(|block| matches!(block, Block::Image { .. })) {
            if images.len() < MAX_IMAGES {
                text += &format!("\n{}", token(images.len()));
                images.push((image, false));
            } else {
                text += &format!("\n[An image is left out: one program gets {MAX_IMAGES}.]");
            }
        }
        let error = if is_error { Some(text.trim_start_matches("Error: ").to_owned()) } else { None };
        let mut fields = Map::from_iter([("text".to_owned(), text.into())]);
        match data {
            Some(Value::Object(data)) => fields.extend(data),
            other => fields.extend(other.map(|data| ("data".to_owned(), data))),
        }
        (fields.into(), error)
    }

    pub fn keep_answer(&self, task: &str, output: &Output) {
        if !output.is_error {
            *self.answers.borrow_mut() +=
                &format!("\n\nThe subagent {task:?} said:\n{}", text_of(&output.content));
        }
    }

    /// Notes a line that the model will read, and gives how many bytes that makes.
    pub fn print(&self, line: &str) -> usize {
        for (at, (_, shown)) in self.images.borrow_mut().iter_mut().enumerate() {
            *shown |= line.contains(&token(at));
        }
        self.printed.update(|bytes| bytes + line.len() + 1);
        self.printed.get()
    }

    /// What follows the printed lines.
    pub fn finish(&self, outcome: Result<Value>, calls: usize) -> Output {
        let is_error = outcome.is_err();
        let text = match outcome {
            Ok(Value::Null) if self.printed.get() == 0 => {
                format!("[It ran to its end, and printed and returned nothing. Tool calls made: {calls}.]")
            }
            Ok(Value::Null) => String::new(),
            Ok(Value::String(text)) => text,
            Ok(value) => value.to_string(),
            Err(error) if calls == 0 => format!("{error:#}"),
            Err(error) => {
                let answers = self.answers.take();
                format!("{error:#}\n[Tool calls made: {calls}. What they changed stays changed.]{answers}")
            }
        };
        self.print(&text);
        let images = self.images.take().into_iter().filter(|(_, shown)| *shown).map(|(image, _)| image);
        let content = [Block::text(text)].into_iter().chain(images).collect();
        Output { content, is_error, data: Some(serde_json::json!({ "calls": calls })), view: None }
    }
}
