//! A text that is still growing. Its start is settled once, so that each request has only its end.
//!
//! The settled parts are a preview. What comes later, such as the definition of a link, can change their meaning,
//! so the page renders the whole text once more when it is complete.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Tag};
use serde::Serialize;

use super::tree::Node;
use super::{Source, render, with_line_feeds};

/// A longer block is settled in parts. A longer line no longer changes which kind of block it begins.
const LONG_BYTES: usize = 1024;
/// A paragraph is cut before one of these, where it is least likely to be in a link or in code.
const PAUSES: [&str; 4] = [". ", "。", ", ", "，"];

#[derive(Debug, Serialize)]
pub struct Partial {
    pub nodes: Vec<Node>,
    /// How many of the nodes are settled.
    pub settled_blocks: usize,
    /// How many children of the next node are settled too. The first block of `rest` has the others.
    pub settled_children: usize,
    /// What to send the next time, followed by the new text.
    pub rest: String,
}

pub fn render_partial(text: &str) -> Partial {
    let text = with_line_feeds(text);
    let cut = find_cut(&text);
    let mut nodes = render(&text[..cut.at]);
    let rest = format!("{}{}", cut.opening.unwrap_or_default(), &text[cut.at..]);
    let mut unsettled = render(&rest).into_iter();
    let mut settled_blocks = nodes.len();
    let mut settled_children = 0;
    if let (Some(_), Some(Node::Element(last))) = (cut.opening, nodes.last_mut()) {
        settled_blocks -= 1;
        settled_children = last.children.len();
        if let Some(Node::Element(more)) = unsettled.next() {
            last.children.extend(more.children);
        }
    }
    nodes.extend(unsettled);
    Partial { nodes, settled_blocks, settled_children, rest }
}

#[derive(Default)]
struct Cut<'a> {
    at: usize,
    /// For a cut within a block, what makes the rest a block of the same kind, such as a table's head.
    opening: Option<&'a str>,
}

fn find_cut(text: &str) -> Cut<'_> {
    // A line that has only begun may still turn out to belong to the block before it.
    let complete = text.rfind('\n').map_or(0, |at| at + 1);
    let known = if text.len() - complete > LONG_BYTES { text } else { &text[..complete] };
    let source = Source::new(known);
    let Some(block) = last_block(&source) else { return Cut::default() };

    // The repairs have moved the offsets, but not the lines.
    let line_start = |offset: usize, lines_later: usize| -> usize {
        let line = source.text.as_bytes()[..offset].iter().filter(|byte| **byte == b'\n').count();
        known.split_inclusive('\n').take(line + lines_later).map(str::len).sum()
    };
    let start = line_start(block.range.start, 0);
    let before_block = Cut { at: start, opening: None };
    if block.range.len() <= LONG_BYTES {
        return before_block;
    }
    let first_lines = |count| &text[start..line_start(block.range.start, count)];
    let (at, opening) = match block.tag {
        Some(Tag::List(_)) => (line_start(block.last_child, 0), ""),
        Some(Tag::Table(_)) => (line_start(block.last_child, 0), first_lines(2)),
        Some(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => {
            (line_start(block.range.end - 1, 0), first_lines(1))
        }
        Some(Tag::Paragraph) => {
            let paragraph = &text[start..line_start(block.range.end - 1, 1)];
            let pause =
                PAUSES.iter().find_map(|pause| paragraph.rfind(pause).filter(|at| *at > LONG_BYTES / 2));
            (start + pause.unwrap_or(0), "")
        }
        _ => return before_block,
    };
    if at > start + opening.len() { Cut { at, opening: Some(opening) } } else { before_block }
}

struct Block<'a> {
    /// None for a rule.
    tag: Option<Tag<'a>>,
    range: Range<usize>,
    /// Where its last item or row begins.
    last_child: usize,
}

fn last_block(source: &Source) -> Option<Block<'_>> {
    let mut last = None;
    let mut depth = 0;
    for (event, range) in source.parser().into_offset_iter() {
        match event {
            Event::Rule if depth == 0 => last = Some(Block { tag: None, last_child: range.start, range }),
            Event::Start(tag) => {
                if depth == 0 {
                    last = Some(Block { tag: Some(tag), last_child: range.start, range });
                } else if let (1, Some(block)) = (depth, &mut last) {
                    // An item's range can begin with the end of the line before it.
                    block.last_child = range.end - source.text[range].trim_ascii_start().len();
                }
                depth += 1;
            }
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    last
}
