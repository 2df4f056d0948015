//! Finds the secrets that no schema has marked, in settings that are to be stored where others may read them.

use dsh_abi::control::SecretList;
use serde_json::Value;

use super::address;
use super::node::MASK;

/// What the name of a key, a variable, a flag or a header ends in if its value is likely a secret.
const SECRET_ENDINGS: [&str; 12] = [
    "key",
    "keys",
    "token",
    "secret",
    "secrets",
    "password",
    "passwd",
    "passphrase",
    "credentials",
    "authorization",
    "cookie",
    "headers",
];
/// Whole names of the same kind, which many harmless names end in.
const SECRET_NAMES: [&str; 4] = ["env", "auth", "pass", "pwd"];
const QUOTES: [char; 3] = ['"', '\'', '`'];

pub(super) struct Masker {
    /// The longest first, since one may contain another.
    known: Vec<String>,
}

impl Masker {
    /// It knows the rows' secrets, and the values of the `variables` that are named as secrets are.
    pub fn new<'a>(secrets: &SecretList, variables: impl Iterator<Item = (&'a String, &'a String)>) -> Self {
        let mut all = secrets.clone();
        all.values
            .extend(variables.filter(|(name, _)| has_secret_ending(name)).map(|(_, value)| value.clone()));
        Self { known: all.distinctive().into_iter().map(str::to_owned).collect() }
    }

    /// `text` without the secrets that are known.
    pub fn known(&self, text: &str) -> String {
        self.known.iter().fold(text.to_owned(), |text, secret| text.replace(secret, MASK))
    }

    /// The same, and without what stands where a command or a URL has a secret.
    pub fn text(&self, text: &str) -> String {
        let mut masked = String::new();
        let mut previous = "";
        let text = self.known(text);
        for piece in text.split_inclusive(char::is_whitespace) {
            let word = piece.trim_end();
            masked += &masked_word(previous, word);
            masked += &piece[word.len()..];
            if !word.is_empty() {
                previous = word;
            }
        }
        masked
    }

    /// Masks the items of a list that follow a flag such as `--token`.
    pub fn arguments(items: &mut [Value]) {
        for at in 1..items.len() {
            if items[at - 1].as_str().is_some_and(announces_secret) {
                items[at] = MASK.into();
            }
        }
    }
}

pub(super) fn is_secret_name(name: &str) -> bool {
    has_secret_ending(name) || SECRET_NAMES.iter().any(|secret| name.eq_ignore_ascii_case(secret))
}

fn has_secret_ending(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Whether the next word is a secret, as after `--token`, `X-Api-Key:` or `Bearer`.
fn announces_secret(word: &str) -> bool {
    let word = word.trim_matches(QUOTES);
    match word.strip_suffix(':') {
        Some(header) => header == "Authorization" || header.contains('-') && has_secret_ending(header),
        None if word.starts_with("--") => !word.contains('=') && is_secret_name(&word[2..]),
        None => matches!(word, "Bearer" | "Basic"),
    }
}

fn masked_word(previous: &str, word: &str) -> String {
    if !word.is_empty() && announces_secret(previous) && !announces_secret(word) {
        return MASK.to_owned();
    }
    match word.split_once('=') {
        Some((name, _)) if is_secret_name(name) && !name.contains("://") => format!("{name}={MASK}"),
        _ if word.contains("://") => address::masked(word, MASK),
        _ => word.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_found_by_value_and_by_place() {
        let secrets = SecretList { values: vec!["sk-known".into(), "none".into()], ..SecretList::default() };
        let variables = [("GH_TOKEN".to_owned(), "ghp_12345".to_owned())];
        let masker = Masker::new(&secrets, variables.iter().map(|(name, value)| (name, value)));
        for (text, shown) in [
            ("a sk-known,  ghp_12345\nnone", "a *,  *\nnone"),
            ("psql postgres://me:pw@db.test/x?sslmode=off", "psql postgres://*@db.test/x?sslmode=off"),
            (
                "API_KEY=1 run --token  2 --password=3 --max-tokens 4",
                "API_KEY=* run --token  * --password=* --max-tokens 4",
            ),
            (
                "curl -H 'Authorization: Bearer 1' -H 'X-Api-Key: 2' x",
                "curl -H 'Authorization: Bearer * -H 'X-Api-Key: * x",
            ),
            ("The key: be brief, 水.", "The key: be brief, 水."),
        ] {
            assert_eq!(masker.text(text).replace(MASK, "*"), shown);
        }
    }
}
