//! Images whose paths are in a message, as typed or as a terminal pastes a dropped file.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use dsh_front_end::attachments::image_file;
use dsh_sdk::{Host, Result};
use dsh_services::content::Block;
use url::Url;

const EXTENSIONS: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];
/// Limit: Images that one message in the terminal names. A message with more is refused.
const MAX_IMAGES: usize = 8;
/// The most words that a path may have.
const MAX_WORDS: usize = 24;
/// Limit: A message in which the paths of images count. A longer one is a pasted document, whose paths are only text.
const MAX_TEXT_BYTES: usize = 4096;

/// A name that is no file is only a word. A file that cannot be sent is an error.
pub fn named_in(host: &Host, cwd: &Path, text: &str) -> Result<Vec<Block>> {
    if text.len() > MAX_TEXT_BYTES {
        return Ok(Vec::new());
    }
    let mut paths: Vec<PathBuf> = Vec::new();
    let home = host.environment().variable("HOME");
    let find = |spelled: &str| readings(spelled).iter().find_map(|name| existing(&resolve(name, cwd, home)));
    for line in text.lines() {
        let mut from = 0;
        for end in ends_of_names(line) {
            // The longest name comes first, so that `my shot.png` is not taken for `shot.png`.
            let starts = starts_of_names(line, from, end);
            let Some(path) = starts.iter().find_map(|start| find(&line[*start..end])) else { continue };
            from = end;
            if !paths.contains(&path) {
                paths.push(path);
            }
        }
    }
    let advice = "in backticks, a path is only text";
    ensure!(paths.len() <= MAX_IMAGES, "a message takes at most {MAX_IMAGES} images; {advice}");
    let attach = |path: &PathBuf| {
        image_file(path).with_context(|| format!("cannot attach {} ({advice})", path.display()))
    };
    paths.iter().map(attach).collect()
}

/// The places after each image's extension that ends a word, outside backticks.
fn ends_of_names(line: &str) -> Vec<usize> {
    let ends_word = |rest: &str| {
        let rest = rest.strip_prefix('.').unwrap_or(rest);
        !rest.starts_with(|c: char| c.is_ascii_alphanumeric() || "/_-".contains(c))
    };
    let end = |(dot, _): (usize, &str)| {
        let rest = &line[dot + 1..];
        let is_next = |known: &&str| rest.get(..known.len()).is_some_and(|it| it.eq_ignore_ascii_case(known));
        let length = EXTENSIONS.into_iter().find(is_next)?.len();
        let is_quoted = line[..dot].matches('`').count() % 2 == 1;
        (ends_word(&rest[length..]) && !is_quoted).then_some(dot + 1 + length)
    };
    line.match_indices('.').filter_map(end).collect()
}

/// The last few places between `from` and `end` at which a path may begin, in order.
fn starts_of_names(line: &str, from: usize, end: usize) -> Vec<usize> {
    let may_begin = |at: &usize| {
        let (before, rest) = line.split_at(*at);
        let follows_gap =
            before.ends_with(|c: char| c.is_whitespace() || "('\"<".contains(c) || !c.is_ascii());
        *at == from || follows_gap || rest.starts_with("file:/")
    };
    let places = line[from..end].char_indices().map(|(at, _)| from + at);
    // Outside ASCII a word needs no space before it, but only an absolute path is told from the word before it.
    let is_apart = |at: &usize| {
        let is_in_word = line[..*at].ends_with(|c: char| !c.is_ascii() && !c.is_whitespace());
        !is_in_word || line[*at..].starts_with('/') || line[*at..].starts_with("file:/")
    };
    let mut starts: Vec<_> = places.filter(may_begin).filter(is_apart).collect();
    starts.split_off(starts.len().saturating_sub(MAX_WORDS))
}

/// What a spelling may stand for: a `file:` address, the name itself, or the name as a shell would read it.
fn readings(spelled: &str) -> Vec<String> {
    if spelled.starts_with("file:/") {
        let Ok(mut address) = Url::parse(spelled) else { return Vec::new() };
        // Some terminals name this machine.
        if cfg!(unix) {
            let _ = address.set_host(Some("localhost"));
        }
        return Vec::from_iter(address.to_file_path().map(|path| path.to_string_lossy().into_owned()));
    }
    let unquoted = spelled.replace(r"'\''", "'").replace(r#"'"'"'"#, "'");
    let unescaped = unquoted.split(r"\\").map(|part| part.replace('\\', "")).collect::<Vec<_>>().join(r"\");
    let mut readings = vec![spelled.to_owned(), unquoted, unescaped];
    readings.dedup();
    readings
}

fn resolve(name: &str, cwd: &Path, home: Option<&str>) -> PathBuf {
    match name.strip_prefix("~/").zip(home) {
        Some((rest, home)) => Path::new(home).join(rest),
        None => cwd.join(name),
    }
}

/// The file, or else the screenshot that has macOS's narrow space where the path has a plain one.
fn existing(path: &Path) -> Option<PathBuf> {
    if path.is_file() {
        return Some(path.to_owned());
    }
    let name = path.file_name()?.to_str()?;
    let narrow = path.with_file_name(name.replace(" AM", "\u{202f}AM").replace(" PM", "\u{202f}PM"));
    narrow.is_file().then_some(narrow)
}
