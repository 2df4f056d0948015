//! A page of the manual, read as GitHub reads it.

use std::collections::HashMap;
use std::fs;

use dsh_tests::repository;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::generated::read;

pub const GENERATED: [&str; 2] = ["docs/contracts.md", "docs/reference.md"];

pub struct Page {
    /// From the root of the checkout.
    pub path: String,
    pub text: String,
}

/// A block of code.
#[derive(Default)]
pub struct Block {
    pub line: usize,
    /// The first word after the fence.
    pub language: String,
    /// The further words there, each `NAME` or `NAME=VALUE`.
    pub markers: HashMap<String, String>,
    pub code: String,
}

impl Page {
    pub fn read(path: &str) -> Self {
        let text = read(path);
        assert!(!text.is_empty(), "there is no page {path}");
        Self { path: path.to_owned(), text }
    }

    pub fn hand_written() -> Vec<Self> {
        let mut paths = vec!["README.md".to_owned(), "python/README.md".to_owned()];
        paths.extend(files_in("docs"));
        paths.retain(|path| path.ends_with(".md") && !GENERATED.contains(&path.as_str()));
        paths.iter().map(|path| Self::read(path)).collect()
    }

    /// Each with the number of the line on which it begins.
    fn events(&self) -> impl Iterator<Item = (usize, Event<'_>)> {
        let line_ends = Vec::from_iter(self.text.match_indices('\n').map(|(at, _)| at));
        let events = Parser::new_ext(&self.text, Options::ENABLE_TABLES).into_offset_iter();
        events.map(move |(event, range)| (line_ends.partition_point(|end| *end < range.start) + 1, event))
    }

    /// The line and the target of each link and image.
    pub fn links(&self) -> Vec<(usize, String)> {
        let link = |(line, event)| match event {
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                Some((line, dest_url.to_string()))
            }
            _ => None,
        };
        self.events().filter_map(link).collect()
    }

    /// The anchors of its headings. One that repeats gets `-1`, `-2` and so on.
    pub fn anchors(&self) -> Vec<String> {
        let mut anchors = Vec::new();
        let mut seen: HashMap<String, usize> = HashMap::new();
        let mut heading = String::new();
        for (_, event) in self.events() {
            match event {
                Event::Start(Tag::Heading { .. }) => heading.clear(),
                Event::Text(text) | Event::Code(text) => heading.push_str(&text),
                Event::End(TagEnd::Heading(_)) => {
                    let anchor = anchor(&heading);
                    let earlier = seen.entry(anchor.clone()).or_default();
                    anchors.push(if *earlier == 0 { anchor } else { format!("{anchor}-{earlier}") });
                    *earlier += 1;
                }
                _ => {}
            }
        }
        anchors
    }

    pub fn blocks(&self) -> Vec<Block> {
        let mut blocks = Vec::new();
        let mut open: Option<Block> = None;
        for (line, event) in self.events() {
            match (event, &mut open) {
                (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))), _) => {
                    open = Some(Block::new(line, &info));
                }
                (Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)), _) => {
                    open = Some(Block::new(line, ""))
                }
                (Event::Text(text), Some(block)) => block.code.push_str(&text),
                (Event::End(TagEnd::CodeBlock), _) => blocks.extend(open.take()),
                _ => {}
            }
        }
        blocks
    }
}

impl Block {
    fn new(line: usize, info: &str) -> Self {
        let mut words = info.split_whitespace();
        let language = words.next().unwrap_or_default().to_owned();
        let marker = |word: &str| {
            let (name, value) = word.split_once('=').unwrap_or((word, ""));
            (name.to_owned(), value.to_owned())
        };
        Self { line, language, markers: words.map(marker).collect(), ..Self::default() }
    }
}

/// The anchor that GitHub gives a heading.
pub fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

/// The files in and below a folder of the checkout, in order, as paths from its root.
pub fn files_in(folder: &str) -> Vec<String> {
    let mut files = Vec::new();
    for entry in fs::read_dir(repository().join(folder)).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if !entry.file_type().unwrap().is_dir() {
            files.push(format!("{folder}/{name}"));
        } else if !["target", "node_modules"].contains(&name.as_str()) {
            files.extend(files_in(&format!("{folder}/{name}")));
        }
    }
    files.sort();
    files
}
