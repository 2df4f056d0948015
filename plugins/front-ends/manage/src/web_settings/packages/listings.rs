//! What is installed, and what the indexes have.

use std::time::Duration;

use dsh_sdk::control::Inspect;
use dsh_sdk::{Host, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::changes::reveal;
use crate::index::known;
use crate::list::{self, Package};
use crate::location::Fetcher;
use crate::search::{self, Hit, Results};
use crate::store::Store;
use crate::survey::problem;

/// Limit: Plugins that a search in the web app lists.
const MAX_HITS: usize = 200;
/// For each index.
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// Contacts nobody. The rows are those that run now.
pub async fn installed(host: &Host) -> Result<Value> {
    let environment = host.environment();
    let folder = Store::folder(environment);
    let all = host.call(Inspect {}).await?;
    let mut packages = Vec::new();
    for receipt in Store::receipts(&folder)? {
        let rows = all.rows.iter().filter(|row| receipt.runs_in(row, &folder));
        let rows = rows.map(
            |row| json!({ "id": row.id, "state": list::state(&all, row), "reason": problem(&all, row) }),
        );
        let mut package = serde_json::to_value(Package::new(&receipt, environment))?;
        reveal(&mut package["rights"]);
        package["rows"] = rows.collect();
        packages.push(package);
    }
    Ok(json!({ "packages": packages, "indexes": known::all(environment)? }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Search {
    #[serde(default)]
    text: String,
}

pub async fn search(host: &Host, Search { text }: Search) -> Result<Value> {
    let words: Vec<_> = text.split_whitespace().map(str::to_owned).collect();
    let Results { mut plugins, errors } = in_indexes(host, &words).await?;
    let total = plugins.len();
    plugins.truncate(MAX_HITS);
    Ok(json!({ "plugins": plugins, "total": total, "errors": errors }))
}

pub async fn updates(host: &Host) -> Result<Value> {
    let mut results = in_indexes(host, &[]).await?;
    results.plugins.retain(Hit::is_update);
    Ok(serde_json::to_value(results)?)
}

async fn in_indexes(host: &Host, words: &[String]) -> Result<Results> {
    let environment = host.environment();
    if known::all(environment)?.is_empty() {
        return Ok(Results::default());
    }
    search::search(Fetcher { environment, time_limit: TIME_LIMIT }, words).await
}
