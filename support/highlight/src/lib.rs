//! Syntax highlighting, a line at a time. It gives classed spans, and leaves the colours to the front end.
//!
//! A language's rules are compiled when it is first used. They are regular expressions that run in linear time, and
//! text past the limits stays plain, so no input makes it slow.

use synoptic::TokOpt;

/// Limit: A line of code that gets syntax colours. A longer one stays plain.
pub const MAX_LINE_BYTES: usize = 500;
/// Limit: The start of a text that gets syntax colours. The rest stays plain.
pub const MAX_TEXT_BYTES: usize = 64 << 10;

/// What a piece of code is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// None of the others.
    Plain,
    /// A comment.
    Comment,
    /// A keyword, a tag or a heading.
    Keyword,
    /// A string or a character.
    String,
    /// A number or a truth value.
    Constant,
    /// The name of a function or a macro, or a key.
    Function,
    /// The name of a type, an attribute or a table.
    Type,
}

impl Class {
    fn of(token: &str) -> Self {
        match token {
            "comment" | "quote" => Self::Comment,
            "keyword" | "kw" | "tag" | "heading" | "header" => Self::Keyword,
            "string" | "character" | "block" => Self::String,
            "digit" | "boolean" | "math" => Self::Constant,
            "function" | "macro" | "key" | "link" => Self::Function,
            "struct" | "type" | "attribute" | "table" => Self::Type,
            _ => Self::Plain,
        }
    }
}

/// A piece of a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span<'a> {
    /// Its text.
    pub text: &'a str,
    /// What it is.
    pub class: Class,
}

/// Follows one text from line to line, since a comment or a string may span several. The default leaves all plain.
#[derive(Default)]
pub struct Highlighter {
    /// None if the language is unknown.
    rules: Option<synoptic::Highlighter>,
    bytes: usize,
}

impl Highlighter {
    /// For a language's name or file extension, as it stands after a Markdown fence.
    pub fn for_language(language: &str) -> Self {
        let name = language.trim().split([' ', ',', ':', '{']).next().unwrap_or_default().to_lowercase();
        let rules = synoptic::from_extension(extension_of(&name), 1);
        Self { rules: rules.filter(|rules| !rules.atom_def.is_empty()), bytes: 0 }
    }

    /// For the language of this file.
    pub fn for_path(path: &str) -> Self {
        Self::for_language(path.rsplit(['.', '/', '\\']).next().unwrap_or_default())
    }

    /// Forgets any open comment or string, for a text that goes on elsewhere, as a diff does at each hunk.
    pub fn restart(&mut self) {
        if let Some(rules) = &mut self.rules {
            rules.run(&[]);
        }
    }

    /// Takes the next line, without its line end. The spans' texts add up to it.
    pub fn line<'a>(&mut self, line: &'a str) -> Vec<Span<'a>> {
        self.bytes = self.bytes.saturating_add(line.len().min(MAX_LINE_BYTES) + 1);
        let is_within_limits = line.len() <= MAX_LINE_BYTES && self.bytes <= MAX_TEXT_BYTES;
        let Some(rules) = self.rules.as_mut().filter(|_| is_within_limits) else {
            return vec![Span { text: line, class: Class::Plain }];
        };
        // Each character becomes one byte, so that the rules count columns and bytes alike.
        let simple: String = line.chars().map(simplified).collect();
        rules.append(&simple);
        let mut spans = Vec::new();
        let mut rest = line;
        for token in rules.line(rules.atoms.len() - 1, &simple) {
            let (length, class) = match token {
                TokOpt::Some(text, name) => (text.len(), Class::of(&name)),
                TokOpt::None(text) => (text.len(), Class::Plain),
            };
            let end = rest.char_indices().nth(length).map_or(rest.len(), |(at, _)| at);
            spans.push(Span { text: &rest[..end], class });
            rest = &rest[end..];
        }
        spans
    }
}

fn simplified(c: char) -> char {
    match c {
        _ if c.is_ascii_graphic() => c,
        _ if c.is_alphanumeric() => 'x',
        _ => ' ',
    }
}

/// The extension by which the rules know a language.
fn extension_of(name: &str) -> &str {
    match name {
        "rust" => "rs",
        "python" | "python3" | "pyi" => "py",
        "javascript" | "jsx" | "mjs" | "cjs" | "node" => "js",
        "typescript" | "mts" | "cts" => "ts",
        "shell" | "zsh" | "console" | "dockerfile" | "makefile" => "sh",
        "golang" => "go",
        "csharp" | "c#" => "cs",
        "kotlin" | "kts" => "kt",
        "haskell" => "hs",
        "perl" | "pl" => "pm",
        "jsonc" | "jsonl" | "json5" => "json",
        "scss" | "less" => "css",
        "vue" | "svelte" => "html",
        "svg" => "xml",
        "latex" => "tex",
        "ini" => "toml",
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn class_of(highlighter: &mut Highlighter, line: &str, text: &str) -> Class {
        highlighter.line(line).iter().find(|span| span.text.contains(text)).unwrap().class
    }

    #[test]
    fn a_comment_spans_lines_until_a_restart() {
        let mut rust = Highlighter::for_path("src/main.rs");
        assert_eq!(class_of(&mut rust, "\tlet 水 = \"é\"; /* open", "é"), Class::String);
        assert_eq!(class_of(&mut rust, "let x", "let"), Class::Comment);
        rust.restart();
        assert_eq!(class_of(&mut rust, "let x", "let"), Class::Keyword);
    }

    #[test]
    fn an_unknown_language_and_text_past_the_limits_stay_plain() {
        assert_eq!(class_of(&mut Highlighter::for_language("walrus"), "1", "1"), Class::Plain);
        let mut json = Highlighter::for_language("JSON");
        assert_eq!(class_of(&mut json, "1", "1"), Class::Constant);
        let long = "1".repeat(MAX_LINE_BYTES + 1);
        for _ in 0..MAX_TEXT_BYTES / MAX_LINE_BYTES {
            assert_eq!(class_of(&mut json, &long, "1"), Class::Plain);
        }
        assert_eq!(class_of(&mut json, "1", "1"), Class::Plain);
    }

    #[test]
    fn fuzz_the_spans_add_up_to_the_line() {
        let samples =
            ["f\"a{b}\n{\"c\"}}\" # 水\n'a'\n\t\\\"", "`a${b}\n${`c`}}` /* d\n*/ \"$(e)\" <a b=\"c\">"];
        dsh_fuzz::check((dsh_fuzz::text_like(&samples), 0..4_usize), |(text, language)| {
            let mut highlighter = Highlighter::for_language(["py", "js", "sh", "html"][language]);
            for line in text.lines().take(20) {
                assert_eq!(highlighter.line(line).iter().map(|span| span.text).collect::<String>(), line);
            }
        });
    }
}
