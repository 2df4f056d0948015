//! A model's window, and how much of it the messages may take.

use dsh_services::log::Size;

/// Limit: Tokens that are reserved for the reply where a route has no `max_tokens`, but at most a quarter of the
/// window.
const DEFAULT_OUTPUT: u64 = 32_000;
/// A smaller number in an error is about something else.
const MIN_WINDOW: u64 = 512;
/// What providers write just before the size of the window.
const MARKS: [&str; 12] = [
    "context length is only",
    "context length is",
    "context length of",
    "context size",
    "context window is",
    "context window of",
    "context length (",
    "input length of",
    "input length should be [1,",
    "token limit:",
    "limit of",
    " >",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    pub tokens: u64,
    /// The part that is kept free for the reply.
    pub reserve: u64,
    /// Past this many tokens of input, the conversation is compacted.
    pub threshold: u64,
}

impl Window {
    pub fn new(tokens: u64, max_output: Option<u64>, percent: u64) -> Self {
        let reserve = max_output.unwrap_or(DEFAULT_OUTPUT).min(tokens / 4);
        Self { tokens, reserve, threshold: (tokens - reserve).saturating_mul(percent) / 100 }
    }

    /// What is left for messages. `tokens` is the true size of the request that `size` estimates.
    pub fn room(&self, size: &Size, tokens: u64) -> Room {
        let left = |limit: u64| {
            (limit.saturating_mul(estimate(size)) / tokens.max(1)).saturating_sub(size.system + size.tools)
        };
        let most = left(self.tokens - self.reserve);
        Room { wanted: left(self.threshold).max(most / 2), most }
    }
}

/// Limits on the messages, in the log's estimated tokens.
#[derive(Clone, Copy)]
pub struct Room {
    /// Up to the threshold.
    pub wanted: u64,
    /// Up to the reserve.
    pub most: u64,
}

pub fn estimate(size: &Size) -> u64 {
    size.system + size.tools + size.messages
}

/// The window that an overflow error names.
pub fn stated(message: &str) -> Option<u64> {
    let message = message.to_lowercase();
    let after = |mark: &&str| {
        let rest = message.split_once(mark)?.1.trim_start_matches([' ', '(', ':']);
        let (number, unit) =
            rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != ',').unwrap_or(rest.len()));
        let is_tokens =
            !["byte", "char", "kb", "mb"].iter().any(|other| unit.trim_start().starts_with(other));
        number.replace(',', "").parse().ok().filter(|tokens| is_tokens && *tokens >= MIN_WINDOW)
    };
    MARKS.iter().find_map(after)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_is_read_from_each_providers_words() {
        assert_eq!(
            stated("the reply filled the context window of 32768 tokens (`context_window`)"),
            Some(32768)
        );
        for (message, window) in [
            (
                "This model's maximum context length is 131072 tokens. However, you requested 140000",
                Some(131_072),
            ),
            ("request (8425 tokens) exceeds the available context size (2048 tokens), try", Some(2048)),
            ("prompt is too long: 210000 tokens > 200000 maximum", Some(200_000)),
            ("Input tokens exceed the configured limit of 272,000 tokens.", Some(272_000)),
            ("the body is past the limit of 1048576 bytes", None),
            ("Your input exceeds the context window of this model.", None),
        ] {
            assert_eq!(stated(message), window, "{message}");
        }
    }

    #[test]
    fn the_reserve_is_at_most_a_quarter() {
        let threshold = |window, output| Window::new(window, output, 80).threshold;
        assert_eq!(threshold(1_000_000, Some(250_000)), 600_000);
        assert_eq!(threshold(4000, Some(250_000)), 2400);
        assert_eq!(threshold(200_000, Some(8000)), 153_600);
    }
}
