//! A server's lists. Their items stay JSON, so that one malformed item does not cost the rest.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use rmcp::model::{
    ClientRequest, ListPromptsRequest, ListResourceTemplatesRequest, ListResourcesRequest, ListToolsRequest,
    PaginatedRequestParams,
};
use serde_json::Value;

use crate::connection::Connection;
use crate::failure;

/// Limit: Pages of one of a server's lists. Further ones are not read.
const MAX_PAGES: usize = 100;
/// Limit: Items in one of a server's lists, such as its tools. Further ones are left out.
const MAX_ITEMS: usize = 1000;

#[derive(Clone, Copy)]
pub enum List {
    Tools,
    Resources,
    Templates,
    Prompts,
}

#[derive(Default)]
pub struct Listing {
    pub items: Vec<Value>,
    /// Why there may be more.
    pub cut: Option<String>,
    /// How long the server says that it stays true.
    pub lifetime: Duration,
}

#[derive(Default)]
struct Page {
    items: Vec<Value>,
    /// The cursor of the next. An empty one is like any other.
    next: Option<String>,
    lifetime: Duration,
}

impl List {
    pub async fn all(self, connection: &Connection) -> Result<Listing> {
        let mut items = Vec::new();
        let mut cursor = None;
        let mut seen = HashSet::new();
        let mut shortest = Duration::MAX;
        let cut = loop {
            let Page { items: page, next, lifetime } = self.page(connection, cursor).await?;
            shortest = shortest.min(lifetime);
            items.extend(page);
            match &next {
                _ if items.len() > MAX_ITEMS => break Some(format!("it has more than {MAX_ITEMS} items")),
                None => break None,
                Some(next) if !seen.insert(next.clone()) => break Some("a cursor repeats".to_owned()),
                Some(_) if seen.len() == MAX_PAGES => {
                    break Some(format!("it has more than {MAX_PAGES} pages"));
                }
                Some(_) => cursor = next,
            }
        };
        items.truncate(MAX_ITEMS);
        Ok(Listing { items, cut, lifetime: shortest })
    }

    async fn page(self, connection: &Connection, cursor: Option<String>) -> Result<Page> {
        let params = PaginatedRequestParams::default().with_cursor(cursor);
        let has = &connection.info.capabilities;
        let (key, request): (_, ClientRequest) = match self {
            Self::Tools if has.tools.is_some() => ("tools", ListToolsRequest::with_param(params).into()),
            Self::Resources if has.resources.is_some() => {
                ("resources", ListResourcesRequest::with_param(params).into())
            }
            Self::Templates if has.resources.is_some() => {
                ("resourceTemplates", ListResourceTemplatesRequest::with_param(params).into())
            }
            Self::Prompts if has.prompts.is_some() => {
                ("prompts", ListPromptsRequest::with_param(params).into())
            }
            _ => return Ok(Default::default()),
        };
        let answer = connection.peer.send_request(request).await;
        let mut page = serde_json::to_value(answer.map_err(|error| anyhow!(failure::of_request(&error)))?)?;
        let Some(Value::Array(items)) = page.get_mut(key).map(Value::take) else {
            bail!("its answer has no list of `{key}`");
        };
        let lifetime = Duration::from_millis(page["ttlMs"].as_u64().unwrap_or(0));
        Ok(Page { items, next: page["nextCursor"].as_str().map(str::to_owned), lifetime })
    }
}

/// A server that cannot list them has none: many declare resources and know only one of the lists.
pub async fn has_resources(connection: &Connection) -> bool {
    for list in [List::Resources, List::Templates] {
        if list.page(connection, None).await.is_ok_and(|page| !page.items.is_empty() || page.next.is_some()) {
            return true;
        }
    }
    false
}
