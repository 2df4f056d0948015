//! What `dsh plugin` does, as routes below `/api/x/packages`.

mod changes;
mod listings;

use dsh_sdk::{Fault, Host, Result};
use dsh_services::http::{Request, Response};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{body, no_route};

pub async fn handle(host: &Host, request: Request) -> Result<Response> {
    let reply = match (request.method.as_str(), request.path.as_str()) {
        ("GET", "") => listings::installed(host).await?,
        ("GET", "search") => listings::search(host, query(&request)?).await?,
        ("GET", "updates") => listings::updates(host).await?,
        ("POST", "install") => changes::install(host, body(&request)?).await?,
        ("POST", "update") => changes::update(host, body(&request)?).await?,
        ("POST", "remove") => changes::remove(host, body(&request)?).await?,
        _ => return Err(no_route()),
    };
    Ok(Response { body: reply.to_string(), ..Response::default() })
}

fn query<T: DeserializeOwned>(request: &Request) -> Result<T, Fault> {
    serde_json::from_value(json!(request.query))
        .map_err(|error| Fault::new(Fault::INVALID, error.to_string()))
}
