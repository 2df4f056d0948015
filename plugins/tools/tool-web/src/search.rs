//! `web_search`: asks one engine several queries at once.

use std::collections::HashSet;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use dsh_http::transfer::is_web;
use dsh_sdk::{Entry, Host};
use dsh_services::filter::Filter;
use dsh_services::tools::{Output, Tool, ToolKind};
use dsh_services::view::{ToolView, ViewPart};
use dsh_services::web::{Engines, Found, Search};
use dsh_services::{CallContext, limits};
use futures_util::future::join_all;
use reqwest::Url;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::permit::permit;
use crate::{Config, one_line, untrusted};

/// Limit: A query of `web_search`. A longer one is refused.
const MAX_QUERY_CHARS: usize = 1000;

#[derive(Deserialize, JsonSchema)]
struct Args {
    queries: Vec<String>,
}

struct Searcher {
    host: Host,
    config: Rc<Config>,
}

pub fn add(host: &Host, config: Rc<Config>) {
    let description = format!("Searches the web with 1 to {} queries at once.", config.max_queries);
    let searcher = Searcher { host: host.clone(), config };
    Tool::new("web_search", &description)
        .kind(ToolKind::Fetch)
        .view(ToolView::titled("{queries}"))
        .read_only()
        .only(Filter::default().with_entries::<Engines>(1))
        .add(host, async move |Args { queries }| searcher.search(queries).await);
}

impl Searcher {
    /// Another engine never stands in for the one that the user named.
    async fn engine(&self) -> Result<Entry<Engines>> {
        let engines = self.host.list::<Engines>(CallContext::current().session.as_deref()).await?;
        let Some(name) = &self.config.engine else {
            return engines.into_iter().next().context("no search engine is set up");
        };
        let names = engines.iter().map(|engine| &*engine.name).collect::<Vec<_>>().join(", ");
        let named = engines.into_iter().find(|engine| engine.name.eq_ignore_ascii_case(name));
        named.with_context(|| format!("tool-web.engine is `{name}`, which is not set up; these are: {names}"))
    }

    async fn search(&self, queries: Vec<String>) -> Result<Output> {
        let queries = self.tidy(queries)?;
        let engine = self.engine().await?;
        limits::ensure_budget(&self.host).await?;
        permit(&self.host, "search", &engine.name, format!("{}:\n{}", engine.name, queries.join("\n")))
            .await?;
        let limit = self.config.max_results.get().into();
        let calls = queries.iter().map(|query| engine.call(Search { query: query.clone(), limit }));
        let answers = join_all(calls).await;
        let is_error = answers.iter().all(Result::is_err);
        let mut text = untrusted("a web search");
        let mut seen = HashSet::new();
        let mut results = Vec::new();
        let mut errors = Vec::new();
        let mut rows = Vec::new();
        for (query, answer) in queries.iter().zip(answers) {
            text += &format!("\n\n## {query}");
            let pages: Vec<_> = match answer {
                Ok(pages) => pages.into_iter().filter_map(clean).collect(),
                Err(fault) => {
                    text += &format!("\nThe search failed: {fault}");
                    errors.push(json!({ "query": query, "message": fault.to_string() }));
                    continue;
                }
            };
            let note = if pages.is_empty() { "\nNo results." } else { "\nNo results but those above." };
            let earlier = results.len();
            for page in pages {
                if results.len() - earlier < limit && seen.insert(identity(&page)) {
                    text += &item(&page);
                    rows.push(vec![page.title.clone(), page.url.clone()]);
                    let mut result = json!(page);
                    result["query"] = json!(query);
                    results.push(result);
                }
            }
            if results.len() == earlier {
                text += note;
            }
        }
        // Only the text says why a query has failed.
        let view = if errors.is_empty() { Some(view_of(rows)) } else { None };
        let data = json!({ "engine": engine.name, "results": results, "errors": errors });
        Ok(Output { is_error, data: Some(data), view, ..text.into() })
    }

    fn tidy(&self, queries: Vec<String>) -> Result<Vec<String>> {
        let fits = |query: &String| query.chars().count() <= MAX_QUERY_CHARS;
        ensure!(queries.iter().all(fits), "a query may have at most {MAX_QUERY_CHARS} characters");
        let mut distinct = Vec::new();
        for query in queries.iter().map(|query| one_line(query, MAX_QUERY_CHARS)) {
            if !query.is_empty() && !distinct.contains(&query) {
                distinct.push(query);
            }
        }
        let most = self.config.max_queries.get().into();
        ensure!((1..=most).contains(&distinct.len()), "give 1 to {most} queries that are not empty");
        Ok(distinct)
    }
}

fn view_of(rows: Vec<Vec<String>>) -> ToolView {
    let mut view = ToolView::titled(dsh_text::count(rows.len(), "result"));
    if !rows.is_empty() {
        view.parts.push(ViewPart::Table { columns: vec!["Page".to_owned(), "Address".to_owned()], rows });
    }
    view
}

/// A page with a web address and short fields of one line each, whatever its engine gave.
fn clean(page: Found) -> Option<Found> {
    Some(Found {
        url: Url::parse(&page.url).ok().filter(is_web)?.into(),
        title: one_line(&page.title, 200),
        snippet: one_line(&page.snippet, 600),
        published: page.published.map(|date| one_line(&date, 40)).filter(|date| !date.is_empty()),
    })
}

/// What two addresses of one page have in common.
fn identity(page: &Found) -> String {
    let rest = page.url.split_once("://").map_or("", |(_, rest)| rest);
    rest.split('#').next().unwrap_or_default().trim_end_matches('/').to_owned()
}

fn item(Found { url, title, snippet, published }: &Found) -> String {
    let date = published.as_ref().map(|date| format!(" ({date})")).unwrap_or_default();
    let lines = [&format!("{title}{date}"), url, snippet].map(|line| line.trim().to_owned());
    format!("\n- {}", lines.into_iter().filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n  "))
}
