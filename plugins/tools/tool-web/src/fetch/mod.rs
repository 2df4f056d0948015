//! `web_fetch`: follows an address, hop by hop, to its content.
//!
//! A user and a password in the address go to its origin alone. A redirect to another origin is approved anew.

mod content;
mod guard;

use std::net::SocketAddr;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use dsh_http::transfer::{self, anonymous, is_web, origin};
use dsh_sdk::{Host, blocking};
use dsh_services::content::Block;
use dsh_services::tools::{Output, Tool, ToolKind};
use reqwest::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE, HeaderName, LOCATION};
use reqwest::{Response, Url};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use self::content::{Content, Label};
use self::guard::Guard;
use crate::html::{Limits, Waiter};
use crate::permit::permit;
use crate::{Config, one_line, untrusted};

const SIZE_SETTING: &str = "tool-web.max_bytes";
/// Limit: An address for `web_fetch`. A longer one is refused.
const MAX_URL_BYTES: usize = 8192;
const MAX_ERROR_CHARS: usize = 2000;

#[derive(Deserialize, JsonSchema)]
struct Args {
    url: String,
}

struct Fetcher {
    host: Host,
    config: Rc<Config>,
    guard: Guard,
}

pub fn add(host: &Host, config: Rc<Config>) -> Result<()> {
    let fetcher =
        Fetcher { host: host.clone(), guard: Guard::new(&config.allow, config.trust_proxy)?, config };
    Tool::new("web_fetch", "Gets an http(s) URL: a page as Markdown, or text, JSON or an image.")
        .kind(ToolKind::Fetch)
        .read_only()
        .add(host, async move |Args { url }| fetcher.fetch(&url).await);
    Ok(())
}

impl Fetcher {
    async fn fetch(&self, address: &str) -> Result<Output> {
        let mut url = target(None, address)?;
        let mut left = Duration::from_millis(self.config.timeout_ms.get().into());
        let mut permitted = Vec::new();
        for redirects in 0..=self.config.max_redirects {
            if !permitted.contains(&url.origin()) {
                permit(&self.host, "fetch", &origin(&url), url.to_string()).await?;
                permitted.push(url.origin());
            }
            let response = self.timed(&mut left, self.get(&url)).await;
            let response = match redirects {
                0 => response?,
                _ => response.with_context(|| format!("it redirects to {}", anonymous(&url)))?,
            };
            let moved = matches!(response.status().as_u16(), 301..=303 | 307 | 308);
            match header(&response, LOCATION) {
                Some(location) if moved => {
                    url = target(Some(&url), &location).context("it has a bad redirect")?
                }
                _ => return self.timed(&mut left, self.read(anonymous(&url), response)).await,
            }
        }
        bail!("there are more than {} redirects (tool-web.max_redirects)", self.config.max_redirects)
    }

    /// Takes the time of `work` from `left`. A user's time to approve is so left out.
    async fn timed<T>(&self, left: &mut Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
        let start = Instant::now();
        let outcome = tokio::time::timeout(*left, work).await;
        *left = left.saturating_sub(start.elapsed());
        outcome.map_err(|_| anyhow!("timed out after {} ms (tool-web.timeout_ms)", self.config.timeout_ms))?
    }

    async fn get(&self, url: &Url) -> Result<Response> {
        let proxy = dsh_http::proxy_for(url, self.host.environment()).map_err(anyhow::Error::msg)?;
        let look_up = async |name: &str| {
            Ok(tokio::net::lookup_host((name, 0)).await?.map(|address| address.ip()).collect())
        };
        let checked = self.guard.addresses(url, proxy.is_some(), look_up).await?;
        // Port 0 stands for the address's own.
        let checked: Vec<_> = checked.into_iter().map(|ip| SocketAddr::new(ip, 0)).collect();
        // A client for each hop, which knows no address but those that were checked for it.
        let to = url.clone();
        let through = proxy.clone();
        let trust = dsh_http::Trust::new(self.host.environment(), None);
        let client = blocking(move || dsh_http::pinned(&to, through.as_ref(), &trust, &checked)).await?;
        let request = client
            .get(url.clone())
            .header(ACCEPT, "text/markdown, text/html;q=0.9, */*;q=0.8")
            .header(ACCEPT_ENCODING, "gzip");
        transfer::send(request, url, proxy.as_ref()).await
    }

    async fn read(&self, url: Url, response: Response) -> Result<Output> {
        let status = response.status();
        let label = Label::new(header(&response, CONTENT_TYPE), header(&response, CONTENT_ENCODING));
        let mut data = json!({ "url": url.as_str(), "status": status.as_u16(), "content_type": label.kind });
        let mut head = untrusted(url.as_str());
        let content = self.content(url, label, response).await;
        if !status.is_success() {
            // The status matters more than a body that cannot be read.
            let words = match content {
                Ok(Content::Text { text, .. }) if !text.trim().is_empty() => {
                    format!("\n{head}\n{}", one_line(&text, MAX_ERROR_CHARS))
                }
                _ => String::new(),
            };
            return Ok(Output { data: Some(data), ..Output::error(format!("HTTP {status}{words}")) });
        }
        let content = match content? {
            Content::Image(image) => vec![Block::text(head), image],
            Content::Text { title, text } => {
                if let Some(title) = title {
                    head += &format!("\nTitle: {title}");
                    data["title"] = title.into();
                }
                let text = if text.trim().is_empty() { "(no text; scripts are not run)" } else { &text };
                vec![Block::text(format!("{head}\n\n{text}"))]
            }
        };
        Ok(Output { content, data: Some(data), ..Output::default() })
    }

    async fn content(&self, url: Url, label: Label, response: Response) -> Result<Content> {
        label.check()?;
        let max_bytes = self.config.max_bytes.get() as usize;
        let bytes = transfer::body(response, max_bytes, SIZE_SETTING).await?;
        // It goes with this future, and so ends the conversion at a time-out or a cancel.
        let waiter = Waiter::default();
        let limits = Limits::new(self.config.max_depth.get().into(), &waiter);
        blocking(move || label.decode(bytes, max_bytes, &url, &limits)).await
    }
}

fn header(response: &Response, name: HeaderName) -> Option<String> {
    response.headers().get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
}

/// The address that the model names, or that a redirect from `from` does.
fn target(from: Option<&Url>, text: &str) -> Result<Url> {
    ensure!(text.len() <= MAX_URL_BYTES, "the address is past the limit of {MAX_URL_BYTES} bytes");
    let parsed = Url::options().base_url(from).parse(text);
    let url = parsed.ok().filter(is_web).context("the address must be a whole http:// or https:// URL")?;
    Ok(if from.is_some_and(|from| from.origin() != url.origin()) { anonymous(&url) } else { url })
}
