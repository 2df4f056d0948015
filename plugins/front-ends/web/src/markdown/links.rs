//! Which addresses may become links, and where those in running text begin and end.

use std::ops::Range;

use linkify::{LinkFinder, LinkKind};

const SCHEMES: [&str; 3] = ["https://", "http://", "mailto:"];

/// Whether it leads to the web or to mail. Any other address could run a script, or lead into the page itself.
pub fn is_allowed(address: &str) -> bool {
    let has =
        |scheme: &&str| address.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme));
    SCHEMES.iter().any(has)
}

/// The web addresses in running text.
pub fn bare_urls(text: &str) -> Vec<Range<usize>> {
    if !text.contains("://") {
        return Vec::new();
    }
    let mut finder = LinkFinder::new();
    finder.kinds(&[LinkKind::Url]);
    let mut urls = Vec::new();
    let mut start = 0;
    for end in boundaries(text).chain([text.len()]) {
        let found = finder.links(&text[start..end]).filter(|link| is_allowed(link.as_str()));
        urls.extend(found.map(|link| start + link.start()..start + link.end()));
        start = end;
    }
    urls
}

/// The places that no address goes past. Chinese and Japanese put no space after one, and linkify would take
/// the rest of the sentence. Their letters still count where a part of the address begins, as in `/wiki/水`.
fn boundaries(text: &str) -> impl Iterator<Item = usize> {
    let pairs = text.chars().zip(text.char_indices().skip(1));
    pairs.filter_map(|(before, (at, next))| {
        let ends_a_part = before.is_ascii() && !"/=#_-+&(".contains(before);
        let is_boundary = is_wide_punctuation(next) || (is_cjk_letter(next) && ends_a_part);
        is_boundary.then_some(at)
    })
}

fn is_wide_punctuation(c: char) -> bool {
    matches!(c, '\u{2014}'..='\u{2026}' | '\u{3000}'..='\u{303f}' | '\u{ff00}'..='\u{ff65}')
        && !c.is_alphanumeric()
}

/// Whether it is a Chinese, Japanese or Korean letter.
pub fn is_cjk_letter(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}')
}
