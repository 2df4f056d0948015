//! Fetches a plugin or an index.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use dsh_http::{Clients, Trust, proxy_for, transfer};
use dsh_sdk::Environment;
use reqwest::header::LOCATION;
use reqwest::{Error, Url};
use tokio::time::timeout;

use crate::files::size;

/// Limit: Redirects in a download. Past it, the download fails.
const MAX_REDIRECTS: usize = 10;
/// Limit: Silence during a download. Past it, the download fails.
const READ_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Rules {
    pub max_bytes: u64,
    pub time_limit: Duration,
}

/// An address for messages, without the credentials and the query that it may have.
pub fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// Whether nobody on the way can change what comes from there.
fn is_protected(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let is_loopback =
        host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    url.scheme() == "https" || is_loopback
}

/// Gives the content, and whether every step of the way was protected.
pub async fn download(url: &Url, rules: &Rules, environment: &Environment) -> Result<(Vec<u8>, bool)> {
    let fetched = timeout(rules.time_limit, fetch(url.clone(), rules.max_bytes, environment)).await;
    let seconds = rules.time_limit.as_secs();
    let fetched = fetched.ok().with_context(|| format!("it took more than {seconds} s; see --timeout"));
    fetched.flatten().with_context(|| format!("cannot download {}", shown(url)))
}

async fn fetch(mut url: Url, max_bytes: u64, environment: &Environment) -> Result<(Vec<u8>, bool)> {
    let mut protected = true;
    let clients = Clients::default();
    let trust = Trust::new(environment, None);
    for _ in 0..=MAX_REDIRECTS {
        ensure!(matches!(url.scheme(), "http" | "https"), "only http and https are supported");
        protected &= is_protected(&url);
        let proxy = proxy_for(&url, environment).map_err(anyhow::Error::msg)?;
        let client = clients.client(&url, proxy.as_ref(), &trust)?;
        let mut response = with_read_timeout(client.get(url.clone()).send()).await?;
        let status = response.status();
        if status.is_redirection()
            && let Some(next) = response.headers().get(LOCATION)
        {
            url = url.join(&String::from_utf8_lossy(next.as_bytes())).context("a redirect leads nowhere")?;
            continue;
        }
        ensure!(status.is_success(), "the server answered {status}");
        let announced = response.content_length().unwrap_or_default();
        let mut bytes = Vec::new();
        while announced.max(bytes.len() as u64) <= max_bytes {
            let Some(chunk) = with_read_timeout(response.chunk()).await? else {
                return Ok((bytes, protected));
            };
            bytes.extend_from_slice(&chunk);
        }
        bail!("it is larger than {}", size(max_bytes));
    }
    bail!("it is redirected more than {MAX_REDIRECTS} times")
}

async fn with_read_timeout<T>(step: impl Future<Output = Result<T, Error>>) -> Result<T> {
    let done = timeout(READ_TIMEOUT, step).await.ok();
    let done = done.with_context(|| format!("the server was silent for {} s", READ_TIMEOUT.as_secs()))?;
    done.map_err(|error| anyhow!(transfer::cause(error)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_protected_only_on_this_machine() {
        let protected = |url: &str| is_protected(&Url::parse(url).unwrap());
        assert!(
            ["https://a.test/", "http://localhost/", "http://127.0.0.1:1/", "http://[::1]/"]
                .into_iter()
                .all(protected)
        );
        assert!(
            !["http://a.test/", "http://localhost.a.test/", "http://192.0.2.1/"].into_iter().any(protected)
        );
    }
}
