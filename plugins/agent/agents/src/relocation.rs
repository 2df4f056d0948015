//! Making a message that was written in one folder speak of another.
//!
//! A model repeats the absolute paths that it has seen. In a copy of the workspace they would lead to the original.

use std::path::Path;

use dsh_services::content::{Block, Message};
use serde_json::Value;

pub struct Relocation {
    from: String,
    to: String,
}

impl Relocation {
    pub fn new(from: &Path, to: &Path) -> Self {
        // Every path begins with the root, so that one cannot be told from other text.
        let from = if from.parent().is_some() { from } else { to };
        Self { from: from.display().to_string(), to: to.display().to_string() }
    }

    /// Reasoning stays as it is, since providers check its signature.
    pub fn apply(&self, message: &mut Message) {
        let (Message::User { content } | Message::Assistant { content, .. } | Message::Tool { content, .. }) =
            message
        else {
            return;
        };
        for block in content {
            match block {
                Block::Text { text } => *text = self.in_text(text),
                Block::ToolCall(call) => self.in_arguments(&mut call.arguments),
                _ => {}
            }
        }
    }

    /// Arguments without such a path keep the model's own spelling.
    fn in_arguments(&self, arguments: &mut String) {
        let Ok(original) = serde_json::from_str::<Value>(arguments) else { return };
        let mut relocated = original.clone();
        self.in_value(&mut relocated);
        if relocated != original {
            *arguments = relocated.to_string();
        }
    }

    fn in_value(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.in_text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.in_value(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.in_value(field)),
            _ => {}
        }
    }

    fn in_text(&self, text: &str) -> String {
        dsh_nesting::relocate(text, &self.from, &self.to)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_folder_itself_and_paths_in_it_are_changed() {
        let relocation = Relocation::new(Path::new("/app"), Path::new("/copy"));
        assert_eq!(
            relocation.in_text("cd /app && cat '/app/a' file:///app/b. It is in /app."),
            "cd /copy && cat '/copy/a' file:///copy/b. It is in /copy."
        );
        let others = "/app2 /app.old /app-x/a /srv/app ./app ~/app https://example.com/app";
        assert_eq!(relocation.in_text(others), others);
        assert_eq!(Relocation::new(Path::new("/"), Path::new("/copy")).in_text("1 / 2"), "1 / 2");
    }
}
