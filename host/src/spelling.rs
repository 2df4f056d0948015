//! The likely spelling of a name that is not known.

/// A clause such as "; did you mean `x`?", or nothing if no candidate is close.
pub(crate) fn suggestion<'a>(typed: &str, candidates: impl Iterator<Item = &'a str>) -> String {
    let typed: String = typed.chars().take(100).flat_map(char::to_lowercase).collect();
    // Jaro-Winkler forgives a missing ending, but not two swapped letters in a short word.
    let score = |name: &str| {
        strsim::jaro_winkler(&typed, name).max(if strsim::osa_distance(&typed, name) == 1 {
            0.9
        } else {
            0.0
        })
    };
    let scored = candidates.map(|candidate| (score(candidate), candidate));
    let best = scored.filter(|(score, _)| *score > 0.84).max_by(|a, b| a.0.total_cmp(&b.0));
    best.map(|(_, name)| format!("; did you mean `{name}`?")).unwrap_or_default()
}
