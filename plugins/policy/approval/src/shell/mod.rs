//! Finds the commands in a line of bash, as far as they can be known without running it.

mod limits;
mod word;
mod wrappers;

use std::collections::HashSet;
use std::sync::mpsc;

use rable::{Node, NodeKind};

use self::limits::{Budget, MAX_BYTES, TIMEOUT, stack_bytes};
pub use self::word::{Expansion, Word};
pub use self::wrappers::{has_short_option, may_take_value};

/// Limit: Levels of constructs, substitutions and wrapped scripts in a command line. A deeper one fits no `allow`,
/// and you are asked if there are `deny` or `ask` patterns.
const MAX_DEPTH: usize = 40;

/// A program and its arguments.
pub type Command = Vec<Word>;

/// What a line would do.
#[derive(Default)]
pub struct Line {
    /// The commands that the shell itself runs, those in substitutions and functions too.
    pub commands: Vec<Command>,
    /// The commands that those may run in turn, as `sudo`, `xargs` and `bash -c` do.
    pub wrapped: Vec<Command>,
    /// Whether the shell does more than run `commands`: it opens a file, sets a variable or defines a function.
    pub has_effects: bool,
    /// Whether it may run commands that are not listed.
    pub is_incomplete: bool,
}

impl Line {
    /// It blocks for as long as the parse takes.
    pub fn parse(text: &str) -> Self {
        let unknown = || Self { is_incomplete: true, ..Self::default() };
        if text.len() > MAX_BYTES {
            return unknown();
        }
        let thread = std::thread::Builder::new().stack_size(stack_bytes(text));
        let (sender, parsed) = mpsc::channel();
        let text = text.to_owned();
        // If the thread cannot start or panics, the sender is dropped.
        let _ = thread.spawn(move || {
            let mut reader = Reader::default();
            reader.script(&text);
            let _ = sender.send(reader.line);
        });
        parsed.recv_timeout(TIMEOUT).unwrap_or_else(|_| unknown())
    }

    /// Whether `commands` are all that it does.
    pub fn is_plain(&self) -> bool {
        !self.has_effects && !self.is_incomplete
    }
}

/// Walks the syntax tree, and fills in a [`Line`].
#[derive(Default)]
struct Reader {
    line: Line,
    depth: usize,
    budget: Budget,
    /// The lines that end in white space, without it.
    padded_lines: HashSet<String>,
    /// Whether the script at hand is one that a command of the line runs.
    is_wrapped: bool,
}

impl Reader {
    fn script(&mut self, text: &str) {
        match self.parse(text) {
            Some(nodes) => self.nodes(&nodes),
            None => self.line.is_incomplete = true,
        }
    }

    fn parse(&mut self, text: &str) -> Option<Vec<Node>> {
        if !self.budget.admits(text) {
            return None;
        }
        // The parser and bash may disagree on whether these separate words.
        self.line.has_effects |= text.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t'));
        // A backslash does not continue a comment, and the parser thinks that it does.
        self.line.is_incomplete |= text.lines().any(|line| line.ends_with('\\') && line.contains('#'));
        if text.contains("<<") {
            let joined = text.replace("\\\n", "");
            let lines = text.split('\n').chain(joined.split('\n'));
            let padded = lines.filter(|line| line.ends_with(char::is_whitespace));
            self.padded_lines.extend(padded.map(|line| line.trim().to_owned()));
        }
        rable::parse(text, false).ok()
    }

    fn nodes<'a>(&mut self, nodes: impl IntoIterator<Item = &'a Node>) {
        nodes.into_iter().for_each(|node| self.node(node));
    }

    fn node(&mut self, node: &Node) {
        self.nested(|reader| reader.construct(node));
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self)) {
        if self.depth >= MAX_DEPTH {
            self.line.is_incomplete = true;
            return;
        }
        self.depth += 1;
        read(self);
        self.depth -= 1;
    }

    fn construct(&mut self, node: &Node) {
        match &node.kind {
            NodeKind::Empty | NodeKind::Comment { .. } => {}
            NodeKind::Word { .. } => drop(self.word_of(node)),
            NodeKind::Command { assignments, words, redirects } => {
                self.line.has_effects |= !assignments.is_empty();
                self.nodes(assignments.iter().chain(redirects));
                self.command(words);
            }
            NodeKind::Pipeline { commands, .. } => self.nodes(commands),
            NodeKind::List { items } => self.list(items),
            NodeKind::Negation { pipeline } | NodeKind::Time { pipeline, .. } => self.node(pipeline),
            NodeKind::Subshell { body, redirects } | NodeKind::BraceGroup { body, redirects } => {
                self.node(body);
                self.nodes(redirects);
            }
            NodeKind::If { condition, then_body, else_body, redirects } => {
                self.nodes(
                    [&**condition, then_body].into_iter().chain(else_body.as_deref()).chain(redirects),
                );
            }
            NodeKind::While { condition, body, redirects }
            | NodeKind::Until { condition, body, redirects } => {
                self.nodes([&**condition, body].into_iter().chain(redirects));
            }
            NodeKind::Case { word, patterns, redirects } => {
                self.node(word);
                self.nodes(
                    patterns.iter().flat_map(|arm| arm.patterns.iter().chain(&arm.body)).chain(redirects),
                );
            }
            NodeKind::Redirect { op, target, varfd, .. } => self.redirect(op, target, varfd.is_some()),
            NodeKind::HereDoc { delimiter, content, quoted, .. } => {
                self.line.is_incomplete |= !self.ends_as_in_bash(delimiter, content);
                if !quoted {
                    self.expanded_text(content);
                }
            }
            other => {
                self.line.has_effects = true;
                self.construct_with_effects(other);
            }
        }
    }

    /// These set variables or functions, or compute with variables, whose values can hold substitutions.
    fn construct_with_effects(&mut self, kind: &NodeKind) {
        match kind {
            NodeKind::For { words, body, redirects, .. }
            | NodeKind::Select { words, body, redirects, .. } => {
                self.nodes(words.iter().flatten().chain([&**body]).chain(redirects));
            }
            NodeKind::ForArith { init, cond, incr, body, redirects } => {
                [init, cond, incr].into_iter().for_each(|text| self.expanded_text(text));
                self.node(body);
                self.nodes(redirects);
            }
            NodeKind::ArithmeticCommand { raw_content, redirects, .. } => {
                self.expanded_text(raw_content);
                self.nodes(redirects);
            }
            NodeKind::ConditionalExpr { body, redirects } => {
                self.node(body);
                self.nodes(redirects);
            }
            NodeKind::Function { body: inner, .. }
            | NodeKind::Coproc { command: inner, .. }
            | NodeKind::UnaryTest { operand: inner, .. }
            | NodeKind::CondNot { operand: inner }
            | NodeKind::CondParen { inner } => self.node(inner),
            NodeKind::BinaryTest { left, right, .. }
            | NodeKind::CondAnd { left, right }
            | NodeKind::CondOr { left, right } => self.nodes([&**left, right]),
            NodeKind::CondTerm { value, .. } => self.expanded_text(value),
            NodeKind::Array { elements } => self.nodes(elements),
            _ => self.line.is_incomplete = true,
        }
    }

    /// The parser nests a long list to the left, which is no real nesting.
    fn list(&mut self, items: &[rable::ListItem]) {
        let mut pending: Vec<_> = items.iter().rev().collect();
        while let Some(item) = pending.pop() {
            match &item.command.kind {
                NodeKind::List { items } => pending.extend(items.iter().rev()),
                _ => self.node(&item.command),
            }
        }
    }

    fn command(&mut self, words: &[Node]) {
        let command: Command = words.iter().map(|node| self.word_of(node)).collect();
        if command.is_empty() {
            return;
        }
        self.unwrap(&command);
        if self.is_wrapped {
            self.line.wrapped.push(command);
        } else {
            self.line.commands.push(command);
        }
    }

    /// Whether the parser is sure to have ended a here-document where bash does. Unlike bash, it takes the
    /// delimiter with white space after it, and not with other text before a `)`. It leaves some documents empty.
    fn ends_as_in_bash(&self, delimiter: &str, content: &str) -> bool {
        let is_plain = delimiter.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
        let may_end_it = |line: &str| line.starts_with(delimiter) && line.contains(')');
        is_plain
            && !content.is_empty()
            && !self.padded_lines.contains(delimiter)
            && !content.lines().any(may_end_it)
    }

    /// Copying a descriptor, discarding output and passing a string touch no file.
    fn redirect(&mut self, operator: &str, target: &Node, sets_variable: bool) {
        let target = self.word_of(target);
        let is_harmless = match (operator, target.literal()) {
            ("<<<" | ">&-", _) | (_, Some("/dev/null")) => true,
            (">&" | "<&", Some(descriptor)) => descriptor.parse::<u8>().is_ok(),
            _ => false,
        };
        self.line.has_effects |= sets_variable || !is_harmless;
    }

    /// Reads text in which the shell expands substitutions, and which the parser leaves as text.
    fn expanded_text(&mut self, text: &str) {
        self.line.has_effects |=
            ["$(", "${", "$[", "`", "<(", ">(", "\\\n"].iter().any(|mark| text.contains(mark));
        for start in ["$(", "<(", ">("] {
            for (at, _) in text.match_indices(start).filter(|(at, _)| !is_escaped(&text[..*at])) {
                self.substitution(&text[at + start.len()..]);
            }
        }
        let ticks: Vec<_> =
            text.match_indices('`').map(|(at, _)| at).filter(|at| !is_escaped(&text[..*at])).collect();
        for pair in ticks.chunks_exact(2) {
            self.nested(|reader| reader.script(&text[pair[0] + 1..pair[1]]));
        }
        self.line.is_incomplete |= text.contains("@P}");
    }

    /// `text` follows a `$(`. The substitution ends at the first `)` that leaves a whole script before it.
    fn substitution(&mut self, text: &str) {
        // `$((` begins arithmetic, whose own substitutions are found apart.
        if text.starts_with('(') && text.contains("))") {
            return;
        }
        let mut scripts = text.match_indices(')').map(|(end, _)| &text[..end]).take(MAX_DEPTH);
        match scripts.find_map(|script| Some((script, self.parse(script)?))) {
            Some((script, nodes)) => {
                // That `)` may be part of a comment or a here-document.
                self.line.is_incomplete |= script.contains('#') || script.contains("<<");
                self.nodes(&nodes);
            }
            None => self.line.is_incomplete = true,
        }
    }
}

/// Whether `before` ends with a backslash that is not itself escaped.
fn is_escaped(before: &str) -> bool {
    before.bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1
}
