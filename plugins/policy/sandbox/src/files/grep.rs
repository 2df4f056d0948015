//! Finding lines by a regular expression.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use dsh_services::files::{Grep, Line, Matches};
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use parking_lot::Mutex;

use super::walk::{Cancel, Pattern, walk};
use super::{near_miss, regular};
use crate::hidden::Hidden;
use crate::paths::Base;

/// Limit: A line that `grep` can search. A file with a longer one is reported as skipped.
const BUFFER_BYTES: usize = 32 << 20;

pub fn grep(base: &Base, request: &Grep, hidden: &Hidden, cancel: &Cancel) -> Result<Matches> {
    let matcher = RegexMatcherBuilder::new()
        .case_insensitive(request.ignore_case)
        .multi_line(true)
        .crlf(true)
        .line_terminator(Some(b'\n'))
        .build(&request.pattern)
        .map_err(|error| {
            anyhow!("the pattern is not valid: {error}\nIt is matched within one line. Put \\ before a literal ( [ {{ * + ?")
        })?;
    let search = Search { base, request, matcher, hidden, cancel };
    let root = base.resolve_or_cwd(request.path.as_deref())?;
    let failure = || format!("cannot search {}", root.display());
    let first = Mutex::new(FirstMatches { files: BTreeMap::new(), matches: 0, limit: request.limit });

    let mut skipped = None;
    let metadata = regular::metadata(&root).map_err(|error| near_miss::explain(error, &root, base, hidden));
    if metadata.with_context(failure)?.is_dir() {
        let include = request.include.as_deref().filter(|include| !include.is_empty()).unwrap_or("*");
        let (pattern, wanted) = include.strip_prefix('!').map_or((include, true), |pattern| (pattern, false));
        let pattern = Pattern::new(pattern)?;
        // Callers write a pattern from the folder that they search, or from the session's.
        let included =
            |path: &Path| (pattern.matches(&root, path) || pattern.matches(&base.cwd, path)) == wanted;
        skipped = walk(base, &root, hidden, cancel, || {
            let search = &search;
            let first = &first;
            let mut searcher = search.searcher();
            move |path: &Path| {
                if included(path)
                    && first.lock().has_room_for(path)
                    && let Some(lines) = search.file(&mut searcher, path)?
                {
                    first.lock().add(path, lines);
                }
                Ok(())
            }
        })?;
    } else {
        let lines = search.file(&mut search.searcher(), &root).with_context(failure)?;
        ensure!(lines.is_some(), "{}: it is a binary file", failure());
        first.lock().add(&root, lines.unwrap_or_default());
    }
    let (lines, more) = first.into_inner().finish(request.context);
    Ok(Matches { lines, more, skipped: if more { None } else { skipped } })
}

/// The files that hold the first matches in path order: one match more than the limit, to tell
/// whether there are more.
struct FirstMatches {
    files: BTreeMap<PathBuf, Vec<Line>>,
    matches: usize,
    limit: usize,
}

impl FirstMatches {
    fn has_room_for(&self, path: &Path) -> bool {
        self.matches <= self.limit || self.files.last_key_value().is_some_and(|(last, _)| path < last)
    }

    fn add(&mut self, path: &Path, lines: Vec<Line>) {
        let matches_in = |lines: &[Line]| lines.iter().filter(|line| line.matched).count();
        if lines.is_empty() {
            return;
        }
        self.matches += matches_in(&lines);
        self.files.insert(path.to_owned(), lines);
        while let Some(last) = self.files.last_entry()
            && self.matches - matches_in(last.get()) > self.limit
        {
            self.matches -= matches_in(&last.remove());
        }
    }

    fn finish(self, context: usize) -> (Vec<Line>, bool) {
        let mut lines: Vec<Line> = self.files.into_values().flatten().collect();
        let matches: Vec<usize> = (0..lines.len()).filter(|&at| lines[at].matched).collect();
        let Some(&surplus) = matches.get(self.limit) else { return (lines, false) };
        // The context before the first match that is left out goes with it.
        let end = matches[..self.limit].last().map_or(0, |&last| {
            let after = lines[last..surplus].iter().take_while(|line| line.path == lines[last].path);
            last + after.take(context.saturating_add(1)).count()
        });
        lines.truncate(end);
        (lines, true)
    }
}

/// What the threads of one search share.
struct Search<'a> {
    base: &'a Base,
    request: &'a Grep,
    matcher: RegexMatcher,
    hidden: &'a Hidden,
    cancel: &'a Cancel,
}

impl Search<'_> {
    fn searcher(&self) -> Searcher {
        SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .before_context(self.request.context)
            .after_context(self.request.context)
            .heap_limit(Some(BUFFER_BYTES))
            .build()
    }

    /// The lines that one file gives, or none if it is binary.
    fn file(&self, searcher: &mut Searcher, path: &Path) -> Result<Option<Vec<Line>>> {
        let file = Cancellable { reader: self.hidden.open(path)?, cancel: self.cancel };
        let mut sink = Collector { search: self, path, lines: Vec::new(), matches: 0, binary: false };
        searcher.search_reader(&self.matcher, file, &mut sink)?;
        Ok(if sink.binary { None } else { Some(sink.lines) })
    }

    /// A line as text. Of a long one, the part that is kept holds the first match.
    fn excerpt(&self, line: &[u8]) -> String {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let text = String::from_utf8_lossy(line);
        let most = self.request.max_line_chars;
        if text.chars().nth(most).is_none() {
            return text.into_owned();
        }
        let found = self.matcher.find(line).ok().flatten().map_or(0, |found| found.start());
        let column = String::from_utf8_lossy(&line[..found]).chars().count();
        let skip = if column < most / 2 { 0 } else { column - most / 4 };
        let mut rest = text.chars().skip(skip);
        let kept: String = rest.by_ref().take(most).collect();
        let mark = |cut| if cut { "…" } else { "" };
        format!("{}{kept}{}", mark(skip > 0), mark(rest.next().is_some()))
    }
}

/// Takes the lines of one file from the searcher.
struct Collector<'a> {
    search: &'a Search<'a>,
    path: &'a Path,
    lines: Vec<Line>,
    matches: usize,
    binary: bool,
}

impl Collector<'_> {
    fn push(&mut self, number: Option<u64>, bytes: &[u8], matched: bool) {
        let path = self.search.base.show(self.path);
        let text = self.search.excerpt(bytes);
        self.lines.push(Line { path, number: number.unwrap_or_default(), text, matched });
    }
}

impl Sink for Collector<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch<'_>) -> io::Result<bool> {
        self.push(line.line_number(), line.bytes(), true);
        self.matches += 1;
        Ok(self.matches <= self.search.request.limit)
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext<'_>) -> io::Result<bool> {
        self.push(line.line_number(), line.bytes(), false);
        Ok(true)
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.binary = true;
        Ok(false)
    }
}

/// Lets a cancel stop the search in the middle of a huge file.
struct Cancellable<'a, R> {
    reader: R,
    cancel: &'a Cancel,
}

impl<R: Read> Read for Cancellable<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.cancel.is_set() { Err(io::Error::other("cancelled")) } else { self.reader.read(buffer) }
    }
}
