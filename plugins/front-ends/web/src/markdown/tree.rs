//! The parser's events as a tree of bounded depth and size.

use pulldown_cmark::{Alignment, CodeBlockKind, Event, LinkType, Parser, Tag};
use serde::Serialize;

use super::colors::{Color, color_code, color_diff};
use super::{links, repair};

/// Limit: Levels of Markdown in the page. What is nested deeper is flattened.
pub const MAX_DEPTH: usize = 32;
/// A text that would make more elements is shown as it is.
const MAX_ELEMENTS: usize = 300_000;
/// After so much code in one text, further blocks have no colours.
const MAX_COLORED_BYTES: usize = 256 << 10;

#[derive(Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Node {
    Text(String),
    Element(Element),
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Element {
    #[serde(flatten)]
    pub kind: Kind,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Node>,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Kind {
    Paragraph,
    /// A block that is shown as it was written, such as HTML.
    Verbatim,
    Heading {
        level: u8,
    },
    Quote,
    Rule,
    /// Its children are lines.
    CodeBlock {
        language: String,
    },
    Line {
        text: String,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        colors: Vec<Color>,
    },
    /// One with bullets has no start.
    List {
        start: Option<u64>,
    },
    /// Its children are blocks, also in a tight list.
    Item,
    Checkbox {
        checked: bool,
    },
    /// Its children are the rows below the head.
    Table {
        head: Vec<Node>,
    },
    Row,
    Cell {
        head: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        align: Option<&'static str>,
    },
    Emphasis,
    Strong,
    Strikethrough,
    Code {
        text: String,
    },
    Break,
    Link(Target),
    Image(Target),
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Target {
    pub address: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub title: String,
    /// Whether the page may link to it.
    pub allowed: bool,
}

impl Node {
    fn new(kind: Kind, children: Vec<Node>) -> Self {
        Self::Element(Element { kind, children })
    }

    pub fn verbatim(text: String) -> Self {
        Self::new(Kind::Verbatim, vec![Self::Text(text)])
    }

    fn is_block(&self) -> bool {
        use Kind::{CodeBlock, Heading, List, Paragraph, Quote, Rule, Table, Verbatim};
        let Self::Element(Element { kind, .. }) = self else { return false };
        matches!(
            kind,
            Paragraph
                | Verbatim
                | Heading { .. }
                | Quote
                | Rule
                | CodeBlock { .. }
                | List { .. }
                | Table { .. }
        )
    }
}

/// None if there would be too many elements.
pub fn build(parser: Parser, is_masked: bool) -> Option<Vec<Node>> {
    let mut builder = Builder { is_masked, ..Builder::default() };
    for event in parser {
        builder.take(event);
        if builder.elements > MAX_ELEMENTS {
            return None;
        }
    }
    Some(builder.blocks)
}

#[derive(Default)]
struct Builder {
    is_masked: bool,
    blocks: Vec<Node>,
    /// The elements that have begun, the innermost last.
    open: Vec<Element>,
    /// How many more have begun beyond [`MAX_DEPTH`].
    too_deep: usize,
    /// The text since the last element began or ended. The parser gives it in pieces.
    text: String,
    alignments: Vec<Alignment>,
    elements: usize,
    colored_bytes: usize,
}

impl Builder {
    fn take(&mut self, event: Event) {
        match event {
            Event::Start(_) if self.open.len() == MAX_DEPTH => self.too_deep += 1,
            Event::Start(tag) => {
                self.end_text();
                let kind = self.kind_of(tag);
                self.open.push(Element { kind, children: Vec::new() });
            }
            Event::End(_) if self.too_deep > 0 => {
                self.too_deep -= 1;
                if !self.text.ends_with(' ') {
                    self.text.push(' ');
                }
            }
            Event::End(_) => self.end_element(),
            // A table's cell has no other way to break a line.
            Event::InlineHtml(html) if self.is_in_cell() && ["<br>", "<br/>", "<br />"].contains(&&*html) => {
                self.add_leaf(Kind::Break);
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                self.text += &self.unmasked(&text)
            }
            Event::SoftBreak => self.text.push('\n'),
            Event::HardBreak => self.add_leaf(Kind::Break),
            Event::Code(text) => self.add_leaf(Kind::Code { text: self.unmasked(&text) }),
            Event::Rule => self.add_leaf(Kind::Rule),
            Event::TaskListMarker(checked) => self.add_leaf(Kind::Checkbox { checked }),
            // The rest belongs to extensions that are off.
            _ => {}
        }
    }

    fn kind_of(&mut self, tag: Tag) -> Kind {
        match tag {
            Tag::Paragraph => Kind::Paragraph,
            Tag::Heading { level, .. } => Kind::Heading { level: level as u8 },
            Tag::BlockQuote(_) => Kind::Quote,
            Tag::CodeBlock(CodeBlockKind::Indented) => Kind::CodeBlock { language: String::new() },
            Tag::CodeBlock(CodeBlockKind::Fenced(info)) => Kind::CodeBlock {
                language: self.unmasked(info.split_whitespace().next().unwrap_or_default()),
            },
            Tag::List(start) => Kind::List { start },
            Tag::Item => Kind::Item,
            Tag::Table(alignments) => {
                self.alignments = alignments;
                Kind::Table { head: Vec::new() }
            }
            Tag::TableHead | Tag::TableRow => Kind::Row,
            Tag::TableCell => self.next_cell(),
            Tag::Emphasis => Kind::Emphasis,
            Tag::Strong => Kind::Strong,
            Tag::Strikethrough => Kind::Strikethrough,
            Tag::Link { link_type: LinkType::Email, dest_url, .. } => {
                Kind::Link(self.target(&format!("mailto:{dest_url}"), ""))
            }
            Tag::Link { dest_url, title, .. } => Kind::Link(self.target(&dest_url, &title)),
            Tag::Image { dest_url, title, .. } => Kind::Image(self.target(&dest_url, &title)),
            _ => Kind::Verbatim,
        }
    }

    fn next_cell(&self) -> Kind {
        let [.., table, row] = &self.open[..] else { unreachable!("a cell is in a row of a table") };
        let align = match self.alignments.get(row.children.len()) {
            Some(Alignment::Center) => Some("center"),
            Some(Alignment::Right) => Some("right"),
            _ => None,
        };
        Kind::Cell { head: matches!(&table.kind, Kind::Table { head } if head.is_empty()), align }
    }

    fn target(&self, address: &str, title: &str) -> Target {
        let address = self.unmasked(address);
        let allowed = links::is_allowed(&address) && !self.is_in_link();
        Target { address, title: self.unmasked(title), allowed }
    }

    fn is_in_link(&self) -> bool {
        self.open.iter().any(|element| matches!(element.kind, Kind::Link(_) | Kind::Image(_)))
    }

    fn is_in_cell(&self) -> bool {
        self.open.iter().any(|element| matches!(element.kind, Kind::Cell { .. }))
    }

    fn unmasked(&self, text: &str) -> String {
        if self.is_masked { repair::unmask(text) } else { text.to_owned() }
    }

    fn add(&mut self, node: Node) {
        self.elements += usize::from(matches!(node, Node::Element(_)));
        self.open.last_mut().map_or(&mut self.blocks, |parent| &mut parent.children).push(node);
    }

    fn add_leaf(&mut self, kind: Kind) {
        self.end_text();
        self.add(Node::new(kind, Vec::new()));
    }

    fn end_element(&mut self) {
        self.end_text();
        let Some(mut element) = self.open.pop() else { return };
        if element.kind == Kind::Item {
            element.children = as_blocks(element.children);
        }
        match self.open.last_mut() {
            Some(Element { kind: Kind::Table { head }, .. }) if head.is_empty() => *head = element.children,
            _ => self.add(Node::Element(element)),
        }
    }

    fn end_text(&mut self) {
        let text = std::mem::take(&mut self.text);
        match self.open.last().map(|parent| &parent.kind) {
            _ if text.is_empty() => {}
            Some(Kind::CodeBlock { language }) => self.add_lines(&text, &language.clone()),
            Some(Kind::Verbatim) => self.add(Node::Text(text.trim_end().to_owned())),
            _ if self.is_in_link() => self.add(Node::Text(text)),
            _ => self.add_prose(&text),
        }
    }

    fn add_lines(&mut self, code: &str, language: &str) {
        let code = code.strip_suffix('\n').unwrap_or(code);
        let colors = match language {
            _ if self.colored_bytes > MAX_COLORED_BYTES => Vec::new(),
            "diff" | "patch" => color_diff(code, ""),
            _ => color_code(code, language),
        };
        // Setting a highlighter up costs as much as a few lines do.
        self.colored_bytes += code.len().max(256);
        let mut colors = colors.into_iter();
        for line in code.split('\n').take(MAX_ELEMENTS + 1) {
            let kind = Kind::Line { text: line.to_owned(), colors: colors.next().unwrap_or_default() };
            self.add(Node::new(kind, Vec::new()));
        }
    }

    fn add_prose(&mut self, text: &str) {
        let mut done = 0;
        for range in links::bare_urls(text) {
            if done < range.start {
                self.add(Node::Text(text[done..range.start].to_owned()));
            }
            done = range.end;
            let url = &text[range];
            self.add(Node::new(Kind::Link(self.target(url, "")), vec![Node::Text(url.to_owned())]));
        }
        if done < text.len() {
            self.add(Node::Text(text[done..].to_owned()));
        }
    }
}

/// Puts a tight item's words into paragraphs. So an item stays the same when a later one makes its list loose.
fn as_blocks(children: Vec<Node>) -> Vec<Node> {
    let mut blocks = Vec::new();
    let mut words = Vec::new();
    for child in children {
        if !child.is_block() {
            words.push(child);
            continue;
        }
        if !words.is_empty() {
            blocks.push(Node::new(Kind::Paragraph, std::mem::take(&mut words)));
        }
        blocks.push(child);
    }
    if !words.is_empty() {
        blocks.push(Node::new(Kind::Paragraph, words));
    }
    blocks
}
