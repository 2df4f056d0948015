//! A folder of rules, such as `.claude/rules`. A rule with `paths` in its front matter is for some files only.

use std::fs;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

/// Limit: Entries in a folder of rules, with its subfolders. Further ones are not looked at.
pub const MAX_ENTRIES: usize = 1_000;
/// How many patterns the braces of one may stand for.
const MAX_EXPANSIONS: usize = 64;

/// The Markdown files at any depth, by name. None if there are too many entries.
pub fn files_in(root: &Path) -> Option<Vec<PathBuf>> {
    let mut files = Vec::new();
    let mut folders = vec![root.to_owned()];
    let mut visits = 0;
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            visits += 1;
            if visits > MAX_ENTRIES {
                return None;
            }
            let path = entry.path();
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md")) {
                files.push(path);
            }
        }
    }
    files.sort();
    Some(files)
}

/// The patterns of a rule's `paths`, and its text without the front matter.
pub fn parse(text: &str) -> (Vec<String>, &str) {
    let opened = text.split_once('\n').filter(|(first, _)| first.trim_end() == "---");
    let Some((front, body)) = opened.and_then(|(_, rest)| rest.split_once("\n---")) else {
        return (Vec::new(), text);
    };
    let mut lines = front.lines().skip_while(|line| !line.starts_with("paths:"));
    let inline = lines.next().map_or("", |line| line["paths:".len()..].trim());
    let items = lines.take_while(|line| !line.starts_with(char::is_alphabetic));
    let mut patterns = Vec::new();
    for line in [inline].into_iter().chain(items) {
        let line = line.split(" #").next().unwrap_or_default().trim();
        let line = line.strip_prefix("- ").unwrap_or(line).trim_start_matches('[').trim_end_matches(']');
        let mut depth = 0;
        let is_separator = |c: char| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            c == ',' && depth == 0
        };
        patterns.extend(line.split(is_separator).map(|it| it.trim().trim_matches(['"', '\'']).to_owned()));
    }
    patterns.retain(|pattern| !pattern.is_empty() && !pattern.starts_with('#'));
    (patterns, body.trim_start_matches('-').trim())
}

/// Whether a pattern fits a relative path, or a folder that it lies in. As in `.gitignore`, one without a `/`
/// fits at any depth.
pub fn fits(pattern: &str, path: &Path) -> bool {
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    let pattern = pattern.trim_end_matches('/');
    let anywhere = if pattern.contains('/') { "" } else { "**/" };
    let pattern = format!("{anywhere}{}", pattern.trim_start_matches("./").trim_start_matches('/'));
    let mut patterns = expand_braces(pattern).into_iter().filter_map(|pattern| Pattern::new(&pattern).ok());
    patterns.any(|pattern| path.ancestors().any(|path| pattern.matches_path_with(path, options)))
}

/// `*.{ts,tsx}` is `*.ts` and `*.tsx`.
fn expand_braces(pattern: String) -> Vec<String> {
    let mut expanded = Vec::new();
    let mut pending = vec![pattern];
    while expanded.len() < MAX_EXPANSIONS
        && let Some(pattern) = pending.pop()
    {
        let braces = pattern.rsplit_once('{').and_then(|(start, rest)| Some((start, rest.split_once('}')?)));
        match braces {
            Some((start, (choices, end))) => {
                pending.extend(choices.split(',').map(|choice| format!("{start}{choice}{end}")));
            }
            None => expanded.push(pattern),
        }
    }
    expanded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_read_as_a_list_or_a_line() {
        for paths in ["\n  - \"src/**/*.{ts,tsx}\" # code\n  - '*.sql'", " src/**/*.{ts,tsx}, *.sql"] {
            let text = format!("---\npaths:{paths}\nother: x\n---\n\nRule.");
            let (patterns, body) = parse(&text);
            assert_eq!(body, "Rule.");
            let applies = |path: &str| patterns.iter().any(|pattern| fits(pattern, Path::new(path)));
            assert_eq!(["src/a.tsx", "db/a.sql", "lib/a.ts", "x"].map(applies), [true, true, false, false]);
        }
    }
}
