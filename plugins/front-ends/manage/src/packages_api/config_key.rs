//! `dsh config set` and `unset` as a route, through which the Models view saves its choices.

use dsh_sdk::{Host, Result};
use dsh_services::http::Request;
use serde::Deserialize;
use serde_json::Value;

use super::{body, no_route};
use crate::config::edit::{self, Target};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Edit {
    key: String,
    /// None unsets the key.
    value: Option<String>,
}

pub async fn edit(host: &Host, request: &Request) -> Result<Value> {
    if request.method != "POST" || !request.path.is_empty() {
        return Err(no_route());
    }
    let Edit { key, value } = body(request)?;
    Ok(serde_json::to_value(edit::edit(host, &Target::User, &key, value.as_deref()).await?)?)
}
