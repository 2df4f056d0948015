//! Who may use the server. It runs commands, so neither another site nor another local program may.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CACHE_CONTROL, CONTENT_SECURITY_POLICY, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use parking_lot::Mutex;
use subtle::ConstantTimeEq;

use crate::api::Error;

const LOOPBACK: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];
/// Limit: The ticket with which the browser is opened. It works once, and only for this long.
///
/// A browser that never comes for its ticket must not leave it valid on a command line.
const TICKET_LIFETIME: Duration = Duration::from_secs(120);
const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; connect-src 'self'; \
         manifest-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

pub struct Guard {
    /// Without ports, so that a forwarded one works.
    hosts: Vec<String>,
    token: String,
    /// Each with the time when it was made.
    tickets: Mutex<Vec<(String, Instant)>>,
}

/// Whether a token that the user chose is hard to guess, and goes into an address as it is.
pub fn is_valid_token(token: &str) -> bool {
    token.len() >= 16 && token.chars().all(|c| c.is_ascii_alphanumeric() || "-_.~".contains(c))
}

/// A secret that goes into an address as it is.
fn random() -> Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("the system gives no random numbers: {error}"))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}

fn name_in(authority: &str) -> Option<String> {
    if authority.contains('@') {
        return None;
    }
    let parsed = authority.parse::<Authority>().ok()?;
    Some(parsed.host().to_ascii_lowercase())
}

fn bearer(headers: &HeaderMap) -> &[u8] {
    let given = headers.get(AUTHORIZATION).and_then(|value| value.as_bytes().split_at_checked(7));
    given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"bearer ")).map_or(&[], |(_, token)| token)
}

impl Guard {
    pub fn new(hosts: impl Iterator<Item = String>, token: Option<String>) -> Result<Self> {
        let name = |host: String| {
            name_in(host.trim())
                .with_context(|| format!("{host:?} is no host; write one as `desk.lan` or `192.168.1.5`"))
        };
        let hosts = hosts.chain(LOOPBACK.map(str::to_owned)).map(name).collect::<Result<_>>()?;
        Ok(Self { hosts, token: token.map_or_else(random, Ok)?, tickets: Mutex::default() })
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    /// Whether a header's value has the token as one of its words.
    pub fn is_in(&self, value: &str) -> bool {
        value.split([' ', ',', '=']).any(|word| self.token.as_bytes().ct_eq(word.as_bytes()).into())
    }

    /// Makes a ticket: a secret that counts as the token for one request.
    pub fn ticket(&self) -> Result<String> {
        let ticket = random()?;
        self.tickets.lock().push((ticket.clone(), Instant::now()));
        Ok(ticket)
    }

    fn admits(&self, given: &[u8]) -> bool {
        let is = |secret: &str| bool::from(secret.as_bytes().ct_eq(given));
        let mut tickets = self.tickets.lock();
        tickets.retain(|(_, made)| made.elapsed() < TICKET_LIFETIME);
        let spent = tickets.extract_if(.., |(ticket, _)| is(ticket)).count();
        is(&self.token) || spent > 0
    }

    /// Why a request is refused, if it is. An unlisted host name may be a stranger's that resolves to this machine.
    fn objection(&self, headers: &HeaderMap) -> Option<&'static str> {
        let host = headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
        if !name_in(host).is_some_and(|name| self.hosts.contains(&name)) {
            return Some("this server does not answer to that name; --allow-host adds one");
        }
        let is_own = |origin: &HeaderValue| {
            let origin = origin.to_str().unwrap_or_default();
            let authority = origin.strip_prefix("http://").or(origin.strip_prefix("https://"));
            authority.is_some_and(|authority| authority.eq_ignore_ascii_case(host))
        };
        if headers.get_all(ORIGIN).iter().all(is_own) {
            None
        } else {
            Some("another site may not use this server")
        }
    }
}

/// For every route.
pub async fn check_origin(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response = match guard.objection(request.headers()) {
        Some(objection) => Error::new(StatusCode::FORBIDDEN, "forbidden", objection).into_response(),
        None => next.run(request).await,
    };
    let own_policy = response.headers_mut().remove(CONTENT_SECURITY_POLICY);
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    // A browser enforces both policies, so the second can only tighten the first.
    if let Some(policy) = own_policy {
        response.headers_mut().append(CONTENT_SECURITY_POLICY, policy);
    }
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

/// For the API. There is no cookie, which a browser would also send to every other port.
pub async fn check_token(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    if guard.admits(bearer(request.headers())) {
        return next.run(request).await;
    }
    let message =
        "this needs the token from the address that dsh has printed, as `Authorization: Bearer TOKEN`";
    Error::new(StatusCode::UNAUTHORIZED, "unauthorized", message).into_response()
}
