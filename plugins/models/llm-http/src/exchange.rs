//! Sends one request, and reads its response as it streams.

use std::error::Error;
use std::io;
use std::time::Duration;

use dsh_services::llm::{Completion, ModelError};
use reqwest::header::{CONTENT_TYPE, HeaderName, LOCATION};
use reqwest::{RequestBuilder, Response};
use serde_json::Value;
use tokio::time::{Instant, timeout, timeout_at};

use crate::dialect::{Deltas, Reader};
use crate::endpoint::Endpoint;
use crate::failure;
use crate::markup::Sieve;
use crate::watchdog::{Watchdog, silent};

/// Limit: What is read of a provider's error.
const MAX_ERROR_BYTES: usize = 64 << 10;

/// The least time between two items, so that a burst of small reads costs few frames.
const ITEM_INTERVAL: Duration = Duration::from_millis(10);

/// How long to wait for a body's end after the stream's. Only then can the connection be reused.
const BODY_END_WAIT: Duration = Duration::from_millis(250);

/// Sends a request to `path`, and gives the response unless it is a refusal.
pub async fn send(
    request: RequestBuilder,
    endpoint: &Endpoint,
    path: &str,
    silence: Duration,
) -> Result<Response, ModelError> {
    let sent = timeout(silence, request.send()).await.map_err(|_| silent(silence))?;
    let response = sent.map_err(|error| unreachable(&endpoint.shown(path), &error))?;
    if response.status().is_success() {
        Ok(response)
    } else {
        Err(refused(response, endpoint, path, silence).await)
    }
}

pub async fn exchange(
    request: RequestBuilder,
    endpoint: &Endpoint,
    path: &str,
    silence: Duration,
    reader: &mut dyn Reader,
    sieve: &mut Sieve<'_>,
) -> Result<Completion, ModelError> {
    let mut response = send(request, endpoint, path, silence).await?;
    let mut deltas = Deltas::default();
    // The first bytes, for as long as they do not look like a stream.
    let mut beginning = Vec::new();
    let mut watchdog = Watchdog::new(silence);
    let mut next_item = Instant::now();
    let interruption = loop {
        let waiting = !deltas.0.is_empty();
        match timeout_at(if waiting { next_item } else { watchdog.deadline() }, response.chunk()).await {
            Ok(Ok(Some(bytes))) => {
                reader.feed(&bytes, &mut deltas)?;
                watchdog.heard(reader.progress());
                if !reader.has_begun() {
                    keep_some(&mut beginning, &bytes);
                }
                // In a flood of keep-alives no read waits, so none times out.
                if Instant::now() >= watchdog.deadline() {
                    break Some(watchdog.failure());
                }
            }
            Ok(Ok(None)) => break None,
            Ok(Err(error)) => {
                break Some(failure::transient(format!("the stream was cut: {}", cause(&error))));
            }
            Err(_) if waiting => {}
            Err(_) => break Some(watchdog.failure()),
        }
        if reader.has_ended() {
            let _ = timeout(BODY_END_WAIT, async { while let Ok(Some(_)) = response.chunk().await {} }).await;
            break None;
        }
        if !deltas.0.is_empty() && Instant::now() >= next_item {
            sieve.send(std::mem::take(&mut deltas.0)).await?;
            next_item = Instant::now() + ITEM_INTERVAL;
        }
    };

    let Some(completion) = reader.finish(&mut deltas)? else {
        if let Some(interruption) = interruption {
            return Err(interruption);
        }
        if !reader.has_begun()
            && let Some(error) = not_a_stream(&response, &endpoint.shown(path), &beginning)
        {
            return Err(error);
        }
        return Err(failure::transient("the stream ended before the reply did"));
    };
    sieve.send(deltas.0).await?;
    Ok(completion)
}

fn keep_some(body: &mut Vec<u8>, bytes: &[u8]) {
    body.extend_from_slice(&bytes[..bytes.len().min(MAX_ERROR_BYTES - body.len())]);
}

async fn refused(mut response: Response, endpoint: &Endpoint, path: &str, silence: Duration) -> ModelError {
    // If the body breaks off, the status and what has come still say enough.
    let deadline = Instant::now() + silence;
    let mut body = Vec::new();
    while body.len() < MAX_ERROR_BYTES
        && let Ok(Ok(Some(bytes))) = timeout_at(deadline, response.chunk()).await
    {
        keep_some(&mut body, &bytes);
    }
    let status = response.status().as_u16();
    let error = failure::refusal(status, response.headers(), &String::from_utf8_lossy(&body));
    let message = match status {
        300..=399 => {
            let location = header(&response, LOCATION).unwrap_or("another address");
            format!("the server redirects to {location}, which dsh does not follow; correct the base URL")
        }
        401 => format!("{} ({})", error.message, endpoint.key_advice),
        404 | 405 => format!("{} (check the model and the address, {})", error.message, endpoint.shown(path)),
        _ => error.message,
    };
    ModelError { message, ..error }
}

/// The failure for a successful status with an error object, or with a page, as its body.
fn not_a_stream(response: &Response, address: &str, body: &[u8]) -> Option<ModelError> {
    if let Some(error) = serde_json::from_slice::<Value>(body).unwrap_or_default().get("error")
        && !error.is_null()
    {
        return Some(failure::in_stream(error));
    }
    let kind =
        header(response, CONTENT_TYPE).filter(|kind| kind.contains("/html") || kind.contains("/json"))?;
    let text = String::from_utf8_lossy(body.trim_ascii());
    if text.is_empty() {
        return None;
    }
    let message = format!("{address} answered with {kind} instead of a stream; check the base URL: {text}");
    Some(failure::permanent(message))
}

fn header(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

fn unreachable(address: &str, error: &reqwest::Error) -> ModelError {
    // No wait mends a bad certificate, or a server that does not speak TLS.
    if error.is_connect()
        && let Some(problem) = dsh_http::tls_problem(error, "the setting `llm.ca_file` or SSL_CERT_FILE")
    {
        return failure::permanent(format!("cannot reach {address}: {problem}"));
    }
    let message = format!("cannot reach {address}: {}", cause(error));
    if error.is_builder() { failure::permanent(message) } else { failure::transient(message) }
}

/// The innermost error. The outer ones say little, and hold the whole URL.
fn cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    // An `io::Error` leaves the error that it wraps out of its sources.
    let wrapped = error.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
    wrapped.map(|inner| inner as _).or(error.source()).map_or(error, cause)
}
