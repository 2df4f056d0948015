//! The colours of code and diffs, from the highlighter that the terminal uses.

use dsh_highlight::{Class, Highlighter};
use serde::Serialize;

/// Where a coloured piece of a line starts and ends, and its class. The page counts in UTF-16 units.
#[derive(Debug, PartialEq, Serialize)]
pub struct Color(pub usize, pub usize, pub &'static str);

/// The colours of each line. `language` is a name or an extension.
pub fn color_code(text: &str, language: &str) -> Vec<Vec<Color>> {
    let mut highlighter = Highlighter::for_language(language);
    text.split('\n').map(|line| color_line(&mut highlighter, line, 0)).collect()
}

/// The colours of each line of a unified diff. `file` is a path or a language; if it is empty, the headers tell.
pub fn color_diff(text: &str, file: &str) -> Vec<Vec<Color>> {
    // Each side has a highlighter, or a comment that a removed line opens would colour the added ones.
    let mut old = Highlighter::for_path(file);
    let mut new = Highlighter::for_path(file);
    let mut colors = Vec::new();
    let mut lines = text.split('\n').peekable();
    while let Some(line) = lines.next() {
        let precedes_hunk = lines.peek().is_some_and(|next| next.starts_with("@@"));
        if let Some(path) = line.strip_prefix("+++ ").filter(|_| precedes_hunk && file.is_empty()) {
            let path = path.split('\t').next().unwrap_or_default().trim_end_matches('"');
            old = Highlighter::for_path(path);
            new = Highlighter::for_path(path);
            colors.push(Vec::new());
            continue;
        }
        colors.push(match line.split_at_checked(1).unwrap_or((" ", "")) {
            ("+", code) => color_line(&mut new, code, 1),
            ("-", code) => color_line(&mut old, code, 1),
            (" ", code) => {
                old.line(code);
                color_line(&mut new, code, 1)
            }
            ("\\", _) => Vec::new(),
            _ => {
                old.restart();
                new.restart();
                Vec::new()
            }
        });
    }
    colors
}

fn color_line(highlighter: &mut Highlighter, line: &str, mut start: usize) -> Vec<Color> {
    let mut colors = Vec::new();
    for span in highlighter.line(line) {
        let end = start + span.text.encode_utf16().count();
        if let Some(name) = name_of(span.class) {
            colors.push(Color(start, end, name));
        }
        start = end;
    }
    colors
}

fn name_of(class: Class) -> Option<&'static str> {
    match class {
        Class::Plain => None,
        Class::Comment => Some("comment"),
        Class::Keyword => Some("keyword"),
        Class::String => Some("string"),
        Class::Constant => Some("constant"),
        Class::Function => Some("function"),
        Class::Type => Some("type"),
    }
}
