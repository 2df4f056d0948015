//! Tells failures apart by their remedy, and puts them in the provider's words.

mod complaint;
mod overflow;
mod wait;
mod words;

use std::time::SystemTime;

use dsh_services::llm::{ErrorKind, ModelError};
use reqwest::header::HeaderMap;
use serde_json::Value;

pub use self::complaint::Complaint;
pub use self::overflow::by_size;
use self::words::words;
use crate::endpoint::Endpoint;

/// Limit: What is shown of a provider's error.
const MAX_MESSAGE_CHARS: usize = 2000;

/// Limit: Characters that a key needs to be masked in an error. A shorter one is taken for a placeholder, such as
/// `ollama`.
const MIN_MASKED_KEY: usize = 8;

/// The words for a limit that counts anew each minute. DashScope gives it the code of a spent account.
const PER_MINUTE_MARKS: [&str; 7] =
    ["per minute", "per min", "perminute", "per-minute", "(tpm)", "(rpm)", "#token-limit"];
const MINUTE_MS: u64 = 60_000;

/// The codes and words for an account that has no credit left, or has reached a cap on its spending.
const SPENT_MARKS: [&str; 8] = [
    "insufficient_quota",
    "insufficient balance",
    "credit balance",
    "credit_balance_exhausted",
    "billing_error",
    "_spend_limit_",
    "organization_usage_limit_exceeded",
    "api usage limits",
];

/// Inside a stream, these say that the same request would be refused again.
const REFUSING_CODES: [&str; 4] =
    ["invalid_prompt", "bio_policy", "data_residency_mismatch", "content_filter"];

pub fn transient(message: impl Into<String>) -> ModelError {
    ModelError { kind: ErrorKind::Transient, message: message.into(), ..ModelError::default() }
}

pub fn permanent(message: impl Into<String>) -> ModelError {
    ModelError { kind: ErrorKind::Permanent, message: message.into(), ..ModelError::default() }
}

pub fn overflow(message: impl Into<String>) -> ModelError {
    ModelError { kind: ErrorKind::Overflow, message: message.into(), ..ModelError::default() }
}

pub fn too_large(what: &str, limit: usize) -> ModelError {
    permanent(format!("{what} is past the limit of {} MiB", limit >> 20))
}

/// The failure for a request past `limit`. It is the one that a server would give, so it has the same remedy.
pub fn of_body(bytes: usize, limit: usize) -> Option<ModelError> {
    if bytes <= limit {
        return None;
    }
    Some(ModelError { status: Some(413), ..overflow(too_large("the request", limit).message) })
}

/// The failure for a response with an error status.
pub fn refusal(status: u16, headers: &HeaderMap, body: &str) -> ModelError {
    let text = Complaint::new(body);
    let retry_after_ms = wait::in_headers(headers, SystemTime::now()).max(wait::in_body(&text));
    let kind = match status {
        429 if is_spent(&text, retry_after_ms.is_some()) => ErrorKind::Spent,
        402 => ErrorKind::Spent,
        400 | 403 if text.has(&SPENT_MARKS) => ErrorKind::Spent,
        429 => ErrorKind::Transient,
        413 => ErrorKind::Overflow,
        _ if overflow::is_stated(&text) => ErrorKind::Overflow,
        // Groq refuses the request when the model has written a broken call.
        400 if text.has(&["tool_use_failed"]) => ErrorKind::Transient,
        501 | 505 => ErrorKind::Permanent,
        408 | 409 | 425 | 500.. => ErrorKind::Transient,
        _ => ErrorKind::Permanent,
    };
    let json = serde_json::from_str(body).unwrap_or_default();
    let message = match words(&json).as_deref().unwrap_or(body).trim() {
        "" => "the server gave no reason".to_owned(),
        message => message.to_owned(),
    };
    let period_ms = period_ms(&text).filter(|_| status == 429 && retry_after_ms.is_none());
    ModelError { kind, message, status: Some(status), retry_after_ms, period_ms }
}

fn period_ms(text: &Complaint) -> Option<u64> {
    text.has(&PER_MINUTE_MARKS).then_some(MINUTE_MS)
}

/// The failure for an error object that came after HTTP 200.
pub fn in_stream(error: &Value) -> ModelError {
    let whole = error.to_string();
    let code = error["code"].as_str().or(error["error"]["code"].as_str()).unwrap_or_default();
    // Responses has many codes for an image that it will not take, which others refuse with a 400.
    let status = if code.contains("image") { Some(400) } else { None };
    let text = Complaint::new(&whole);
    let retry_after_ms = wait::in_body(&text);
    let kind = if overflow::is_stated(&text) {
        ErrorKind::Overflow
    } else if is_spent(&text, retry_after_ms.is_some()) {
        ErrorKind::Spent
    } else if status.is_some() || REFUSING_CODES.contains(&code) {
        ErrorKind::Permanent
    } else {
        ErrorKind::Transient
    };
    let period_ms = period_ms(&text).filter(|_| retry_after_ms.is_none());
    ModelError { kind, message: words(error).unwrap_or(whole), status, retry_after_ms, period_ms }
}

/// Whether the server has refused a request for its images: the model takes none, or not these.
pub fn blames_images(error: &ModelError) -> bool {
    matches!(error.status, Some(400 | 404 | 415 | 422 | 500))
        && error.kind != ErrorKind::Overflow
        && Complaint::new(&error.message).has(&["image", "multimodal", "multi-modal", " vision"])
}

/// Makes an error fit for the log and the terminal: one short line without the key.
pub fn presentable(error: ModelError, endpoint: &Endpoint) -> ModelError {
    let secrets = endpoint.secrets().filter(|secret| secret.len() >= MIN_MASKED_KEY);
    let masked = secrets.fold(error.message, |message, secret| message.replace(secret, "[key]"));
    let words = masked.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut message = words.collect::<Vec<_>>().join(" ");
    if let Some((end, _)) = message.char_indices().nth(MAX_MESSAGE_CHARS) {
        message.replace_range(end.., "…");
    }
    ModelError { message, ..error }
}

/// Whether the account has run out, which no wait mends. Some call a rate limit a quota too.
fn is_spent(text: &Complaint, names_a_wait: bool) -> bool {
    // Gemini names a short wait for a day's quota too.
    if text.has(&["perday"]) {
        return true;
    }
    let passes = names_a_wait || text.has(&["rate limit", "per second", "retry in"]);
    !text.has(&PER_MINUTE_MARKS) && (text.has(&SPENT_MARKS) || text.has(&["quota"]) && !passes)
}

#[cfg(test)]
mod tests {
    use dsh_services::llm::ErrorKind::{Overflow, Permanent, Spent, Transient};
    use serde_json::json;

    use super::*;

    fn headers(fields: &[(&'static str, &str)]) -> HeaderMap {
        fields.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    }

    #[test]
    fn refusals_are_sorted_by_remedy() {
        for (status, body, kind) in [
            (401, "bad key", Permanent),
            (402, "Insufficient Balance", Spent),
            (400, "Your credit balance is too low", Spent),
            (400, "You have reached your specified workspace API usage limits.", Spent),
            (
                429,
                r#"{"error": {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}}}"#,
                Spent,
            ),
            (429, r#"{"error": {"code": "project_spend_limit_exceeded"}}"#, Spent),
            (429, r#"{"error": {"code": "credit_balance_exhausted"}}"#, Spent),
            (429, r#"{"error": {"code": "insufficient_quota", "message": "see #token-limit"}}"#, Transient),
            (429, r#"{"quotaId": "GenerateRequestsPerDayPerProject", "retryDelay": "9s"}"#, Spent),
            (400, r#"{"error": {"code": "tool_use_failed"}}"#, Transient),
            (408, "", Transient),
            (429, "Rate limit reached", Transient),
            (429, "Quota exceeded for requests per minute", Transient),
            (429, "You exceeded your current quota", Spent),
            (429, r#"{"error": {"message": "rate limit", "code": "insufficient_quota"}}"#, Spent),
            (400, "This model's maximum context length is 9 tokens", Overflow),
            (400, include_str!("../../../../../tests/data/streams/llama-chat-overflow.txt"), Overflow),
            (400, include_str!("../../../../../tests/data/streams/ollama-native-overflow.txt"), Overflow),
            (400, "prompt is too long: 9 tokens > 8 maximum", Overflow),
            (400, "input length and `max_tokens` exceed context limit: 7 + 2 > 8", Overflow),
            (400, "Your input exceeds the context window of this model", Overflow),
            (501, "", Permanent),
            (503, "overloaded", Transient),
        ] {
            assert_eq!(refusal(status, &HeaderMap::new(), body).kind, kind, "{status} {body}");
        }
        assert_eq!(refusal(429, &headers(&[("retry-after", "1")]), "over quota").kind, Transient);
        assert_eq!(in_stream(&json!({ "message": "x", "code": "context_length_exceeded" })).kind, Overflow);
    }

    #[test]
    fn a_message_is_one_short_line_without_the_key() {
        let mut endpoint = Endpoint::at("https://a.test");
        endpoint.key = Some("sk-12345678".to_owned());
        let shown = |message: &str| presentable(permanent(message), &endpoint).message;
        assert_eq!(shown("bad\n\x1b key sk-12345678."), "bad key [key].");
        let start = "水".repeat(MAX_MESSAGE_CHARS - 4);
        assert_eq!(shown(&format!("{start}sk-12345678")), format!("{start}[key…"));
    }

    #[test]
    fn a_body_past_the_limit_fails_as_if_the_server_had_refused_it() {
        assert_eq!(of_body(1 << 20, 1 << 20), None);
        let refused = refusal(413, &HeaderMap::new(), "the request is past the limit of 1 MiB");
        assert_eq!(of_body((1 << 20) + 1, 1 << 20), Some(refused));
    }
}
