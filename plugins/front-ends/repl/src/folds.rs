//! Long pastes, for each of which the input has a short label.

/// Limit: Lines in a paste that the input shows. A longer one is folded, and sent whole.
const MAX_LINES: usize = 10;
/// Limit: A paste that the input shows. A longer one is folded, and sent whole.
const MAX_BYTES: usize = 1000;
const LABEL_START: &str = "[Pasted text #";

/// They last as long as the conversation, since undo and yank can bring a label back.
#[derive(Default)]
pub struct Folds(Vec<Fold>);

struct Fold {
    label: String,
    text: String,
}

impl Folds {
    pub fn is_long(text: &str) -> bool {
        text.len() > MAX_BYTES || text.lines().count() > MAX_LINES
    }

    /// Gives the label.
    pub fn fold(&mut self, text: String) -> String {
        let size = match text.lines().count() {
            1 => format!("{} characters", text.chars().count()),
            lines => format!("{lines} lines"),
        };
        let label = format!("{LABEL_START}{}, {size}]", self.0.len() + 1);
        self.0.push(Fold { label: label.clone(), text });
        label
    }

    /// The label with which this text ends.
    pub fn last_label(&self, text: &str) -> Option<&str> {
        self.0.iter().map(|fold| fold.label.as_str()).find(|label| text.ends_with(label))
    }

    /// Puts each paste in its label's place. A label inside a paste is only text.
    pub fn unfold(&self, mut rest: &str) -> String {
        let mut whole = String::new();
        while let Some(at) = rest.find(LABEL_START) {
            whole += &rest[..at];
            rest = &rest[at..];
            let fold = self.0.iter().find(|fold| rest.starts_with(&fold.label));
            whole += fold.map_or(LABEL_START, |fold| &fold.text);
            rest = &rest[fold.map_or(LABEL_START.len(), |fold| fold.label.len())..];
        }
        whole + rest
    }
}
