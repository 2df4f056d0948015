//! Asks the entries of `input.complete` what fits the text before the cursor.

use std::time::Duration;

use dsh_sdk::Client;
use dsh_services::CallContext;
use dsh_services::completion::{Complete, Completer, Completers, Completion, Completions};
use serde::Serialize;
use tokio::time::{Instant, timeout_at};

/// Limit: The wait for plugins' completions, which are all asked at once. Later ones are not shown.
const TIMEOUT: Duration = Duration::from_secs(2);
/// Limit: Completions that are offered. Further ones are left out.
const MAX_CHOICES: usize = 200;
/// Limit: An input that is completed. A longer one is a pasted document, and gets no completions.
pub const MAX_TEXT_BYTES: usize = 64 << 10;

/// What a front end offers.
#[derive(Default, Serialize)]
pub struct Offers {
    /// The end of the text that a choice replaces.
    pub replaces: String,
    /// The choices, best first.
    pub choices: Vec<Completion>,
}

/// For the session and the folder of the present context. The first entry with choices says what they replace, and
/// the later ones that agree add theirs.
pub async fn offers(client: &Client, text: &str) -> Offers {
    let mut offers = Offers::default();
    if text.len() > MAX_TEXT_BYTES {
        return offers;
    }
    let entries = client.list::<Completers>(CallContext::current().session.as_deref()).await;
    let mut calls = Vec::new();
    for entry in entries.unwrap_or_default() {
        if let Some(word) = triggered_word(&entry.meta, text) {
            calls.push((word, entry.stream(Complete { text: text.to_owned(), word: word.to_owned() })));
        }
    }
    let deadline = Instant::now() + TIMEOUT;
    for (word, call) in calls {
        let Ok(Ok(Completions { replaces, choices })) = timeout_at(deadline, call.reply()).await else {
            continue;
        };
        let replaces = replaces.unwrap_or_else(|| word.to_owned());
        if !choices.is_empty()
            && text.ends_with(&replaces)
            && (offers.choices.is_empty() || offers.replaces == replaces)
        {
            offers.replaces = replaces;
            offers.choices.extend(choices);
        }
    }
    offers.choices.truncate(MAX_CHOICES);
    offers
}

fn triggered_word<'a>(completer: &Completer, text: &'a str) -> Option<&'a str> {
    let word = if completer.at_start { text } else { text.rsplit(char::is_whitespace).next()? };
    let first = word.chars().next()?;
    if !first.is_alphanumeric() && completer.triggers.contains(first) { Some(word) } else { None }
}
