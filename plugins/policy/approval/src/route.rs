//! The saved rules as a route of the web app: `/api/x/saved-rules`.

use anyhow::{Context, Result};
use dsh_sdk::Fault;
use dsh_services::http::{Request, Response};
use dsh_services::sessions::NOT_FOUND;
use serde::Serialize;

use super::Approver;
use super::rules::Rule;

#[derive(Serialize)]
struct Listed {
    id: String,
    #[serde(flatten)]
    rule: Rule,
}

/// `GET` lists the rules, and `DELETE ID` drops one and lists the rest.
pub async fn handle(approver: &Approver, request: Request) -> Result<Response> {
    let rules = &approver.rules;
    match (request.method.as_str(), request.path.as_str()) {
        ("GET", "") => {}
        ("DELETE", id) => {
            let rule = rules.all().into_iter().find(|rule| rule.id() == id);
            let rule = rule.ok_or_else(|| Fault::new(NOT_FOUND, "there is no such rule"))?;
            rules.remove(&rule).context("cannot drop the rule")?;
        }
        _ => return Err(Fault::new(NOT_FOUND, "there is no such route").into()),
    }
    let listed: Vec<_> = rules.all().into_iter().map(|rule| Listed { id: rule.id(), rule }).collect();
    Ok(Response { body: serde_json::to_string(&listed)?, ..Response::default() })
}
