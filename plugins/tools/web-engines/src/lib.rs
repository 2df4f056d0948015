//! `web-engines`: a `web.search` entry for each search engine that is set up.

mod dialects;

use std::num::NonZeroU32;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use dsh_http::transfer::{self, is_web};
use dsh_http::{Clients, Trust, proxy_for};
use dsh_sdk::config::{Address, Secret};
use dsh_sdk::{Class, Host, Plugin, Result};
use dsh_services::limits::{self, ExternalUsage};
use dsh_services::llm::{self, Adapters, Overrides};
use dsh_services::price::Price;
use dsh_services::web::{Engines, Found, Search};
use dsh_text::one_line;
use reqwest::{StatusCode, Url};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use self::dialects::Dialect;

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![plugin()]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

const DEEPSEEK_KEY: &str = "DEEPSEEK_API_KEY";
const DEEPSEEK_URL: &str = "https://api.deepseek.com";
const EXA_KEY: &str = "EXA_API_KEY";

fn plugin() -> Plugin {
    Plugin::new("web-engines", start)
        .description("The DeepSeek, Exa and SearXNG back ends of web_search")
        .variable("deepseek_api_key", DEEPSEEK_KEY, Class::Secret)
        .variable("deepseek_base_url", "DEEPSEEK_BASE_URL", Class::Sensitive)
        .variable("deepseek_search_base_url", "DEEPSEEK_SEARCH_BASE_URL", Class::Sensitive)
        .variable("exa_api_key", EXA_KEY, Class::Secret)
        .variable("exa_base_url", "EXA_BASE_URL", Class::Sensitive)
        .variable("searxng_base_url", "SEARXNG_BASE_URL", Class::Sensitive)
        .contacts("api.deepseek.com or api.exa.ai, or the addresses that you give it")
        // Where there is such a file, the row starts even with no engine, to warn of a key that is not trusted.
        .trusts(".env")
        .dormant()
        .unmappable()
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Config {
    /// DeepSeek's key.
    deepseek_api_key: Option<Secret>,
    /// DeepSeek's address. Searches go to `/anthropic` under it.
    deepseek_base_url: Address,
    /// The address of another Messages API for DeepSeek's searches, which then gets DeepSeek's key.
    deepseek_search_base_url: Option<Address>,
    /// The model that searches for DeepSeek.
    deepseek_model: String,
    /// Exa's key.
    exa_api_key: Option<Secret>,
    /// Exa's address.
    exa_base_url: Address,
    /// The address of a SearXNG instance that has the JSON format on.
    searxng_base_url: Option<Address>,
    /// How long one query may take, in milliseconds.
    timeout_ms: NonZeroU32,
    /// The largest answer to one query.
    max_bytes: NonZeroU32,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            deepseek_api_key: None,
            deepseek_base_url: Address(DEEPSEEK_URL.to_owned()),
            deepseek_search_base_url: None,
            deepseek_model: "deepseek-flash".to_owned(),
            exa_api_key: None,
            exa_base_url: Address("https://api.exa.ai".to_owned()),
            searxng_base_url: None,
            timeout_ms: const { NonZeroU32::new(60_000).unwrap() },
            max_bytes: const { NonZeroU32::new(5_000_000).unwrap() },
        }
    }
}

struct Engine {
    host: Host,
    config: Rc<Config>,
    clients: Clients,
    dialect: Dialect,
    base: String,
    /// Empty for an engine that takes none.
    key: String,
    variable: &'static str,
}

async fn start(host: Host, config: Config) -> Result<()> {
    let config = Rc::new(config);
    let add = |dialect: Dialect, base: &Address, key: &str, variable: &'static str, priority| {
        let entry = host.entry::<Engines>(dialect.name(), ());
        let engine = Engine {
            host: host.clone(),
            config: Rc::clone(&config),
            clients: Clients::default(),
            dialect,
            base: base.0.clone(),
            key: key.to_owned(),
            variable,
        };
        entry.priority(priority).state(Rc::new(engine)).on(Engine::search).add();
    };
    // One that was set up for searching comes before DeepSeek, whose key is there for the model. All
    // come after an engine that the user has mounted.
    if let Some(base) = config.searxng_base_url.as_ref().filter(|base| !base.trim().is_empty()) {
        add(Dialect::Searxng, base, "", "", -1);
    }
    if let Some(key) = given(&config.exa_api_key) {
        add(Dialect::Exa, &config.exa_base_url, key, EXA_KEY, -2);
    }
    if let Some(key) = given(&config.deepseek_api_key) {
        let own = config.deepseek_search_base_url.as_ref();
        let dialect = Dialect::DeepSeek { model: config.deepseek_model.clone(), derived: own.is_none() };
        add(dialect, own.unwrap_or(&config.deepseek_base_url), key, DEEPSEEK_KEY, -3);
    } else if config.searxng_base_url.is_none() && host.environment().ignored_secrets.contains(EXA_KEY) {
        tracing::warn!(
            "web search has no key; if the {EXA_KEY} in this workspace's .env is yours, run `dsh trust`"
        );
    }
    Ok(())
}

fn given(key: &Option<Secret>) -> Option<&str> {
    key.as_ref().map(|key| key.trim()).filter(|key| !key.is_empty())
}

impl Engine {
    async fn search(&self, search: Search) -> Result<Vec<Found>> {
        let limit = self.config.timeout_ms.get();
        let answer = tokio::time::timeout(Duration::from_millis(limit.into()), self.ask(&search)).await;
        let answer = answer.unwrap_or_else(|_| bail!("timed out after {limit} ms (web-engines.timeout_ms)"));
        let mut pages = answer.map_err(|error| anyhow!("{}: {error:#}", self.dialect.name()))?;
        pages.truncate(search.limit);
        Ok(pages)
    }

    /// The key in DeepSeek's variable may be a gateway's, which the profile tells only the model's adapter.
    async fn check_key_is_for(&self, url: &Url) -> Result<()> {
        let has_shared_key = self.host.environment().variable(DEEPSEEK_KEY).map(str::trim) == Some(&self.key);
        if !has_shared_key || !matches!(self.dialect, Dialect::DeepSeek { derived: true, .. }) {
            return Ok(());
        }
        let adapters = self.host.list::<Adapters>(None).await?;
        let adapter = adapters.iter().find(|it| it.name == "deepseek").and_then(|it| it.meta.origin.clone());
        let routes =
            self.host.call(llm::List {}).await.unwrap_or_default().into_iter().map(|offer| offer.route);
        let routes = routes.filter(|route| route.key_variable.as_deref() == Some(DEEPSEEK_KEY));
        let mut addresses = adapter.into_iter().chain(routes.filter_map(|route| route.base_url));
        ensure!(
            addresses.all(|address| Url::parse(&address).is_ok_and(|other| other.origin() == url.origin())),
            "the profile sends {DEEPSEEK_KEY} to another server, so it is not used for searches. \
             The user can set DEEPSEEK_SEARCH_BASE_URL, or another engine"
        );
        Ok(())
    }

    /// The price of the model that searches, as the route `deepseek` has it. A limit on cost refuses a search without one.
    async fn price(&self) -> Result<Option<Price>> {
        let Dialect::DeepSeek { model, .. } = &self.dialect else { return Ok(None) };
        let overrides = Overrides {
            route: Some("deepseek".to_owned()),
            model: Some(model.clone()),
            ..Overrides::default()
        };
        let price = self.host.call(llm::Resolve { overrides }).await.ok().and_then(|route| route.price);
        if price.is_none() {
            limits::ensure_unpriced_is_allowed(&self.host, "the `price` of a route named `deepseek`").await?;
        }
        Ok(price)
    }

    async fn ask(&self, search: &Search) -> Result<Vec<Found>> {
        let Self { dialect, key, variable, .. } = self;
        let base = Url::parse(&self.base).ok().filter(is_web);
        let url = dialect.url(base.context("its base URL does not begin with http:// or https://")?, search);
        self.check_key_is_for(&url).await?;
        let typed = key.bytes().all(|byte| matches!(byte, b' '..=b'~'));
        ensure!(typed, "{variable} has a character that no key has: copy it again");
        let price = self.price().await?;
        let proxy = proxy_for(&url, self.host.environment()).map_err(anyhow::Error::msg)?;
        let client = self.clients.client(&url, proxy.as_ref(), &Trust::new(self.host.environment(), None))?;
        let request = dialect.request(&client, url.clone(), key, search);
        let response = transfer::send(request, &url, proxy.as_ref()).await?;
        let status = response.status();
        let limit = self.config.max_bytes.get() as usize;
        let body = transfer::body(response, limit, "web-engines.max_bytes").await?;
        let text = String::from_utf8_lossy(&body);
        let answer: Value = serde_json::from_str(&text).unwrap_or_default();
        // A search that finds nothing is billed too.
        if let Some((model, usage)) = dialect.usage(&answer) {
            let source = self.host.row().to_owned();
            let cost_usd = price.map(|price| price.cost(&usage));
            limits::record(
                &self.host,
                ExternalUsage { source, model: Some(model.to_owned()), usage, cost_usd },
            )
            .await?;
        }
        let said = [&answer["error"]["message"], &answer["error"], &answer["message"]];
        let words = || self.quote(said.into_iter().find_map(Value::as_str).unwrap_or(&text));
        ensure!(status.is_success(), "HTTP {status}: {}{}", words(), self.advice(status));
        dialect.pages(&answer)?.with_context(|| format!("the answer has no search results: {}", words()))
    }

    /// A provider's words, which may repeat the key.
    fn quote(&self, words: &str) -> String {
        if self.key.is_empty() {
            one_line(words, 500)
        } else {
            one_line(&words.replace(&self.key, "***"), 500)
        }
    }

    fn advice(&self, status: StatusCode) -> String {
        match (status.as_u16(), &self.dialect) {
            (300..=399, _) => " (redirects are not followed: set the final address)".to_owned(),
            (403, Dialect::Searxng) => " (the instance must list `json` in `search.formats`)".to_owned(),
            (401 | 403, _) if !self.key.is_empty() => format!(" (check the key in {})", self.variable),
            (404, Dialect::DeepSeek { derived: true, .. }) => {
                " (if this server has no search, set DEEPSEEK_SEARCH_BASE_URL or another engine)".to_owned()
            }
            _ => String::new(),
        }
    }
}
