//! Reading a request, and writing a response.

use anyhow::{Error, Result};
use dsh_sdk::Fault;
use dsh_services::files::NOT_FOUND;
use dsh_services::http::{Request, Response};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The query's fields, each of which is a string.
pub fn query<T: DeserializeOwned>(request: &Request) -> Result<T> {
    serde_json::from_value(serde_json::to_value(&request.query)?).map_err(invalid)
}

pub fn body<T: DeserializeOwned>(request: &Request) -> Result<T> {
    serde_json::from_str(&request.body).map_err(invalid)
}

pub fn json(value: impl Serialize) -> Result<Response> {
    Ok(Response { body: serde_json::to_string(&value)?, ..Response::default() })
}

pub fn invalid(why: impl ToString) -> Error {
    Fault::new(Fault::INVALID, why.to_string()).into()
}

pub fn missing(what: &str) -> Error {
    Fault::new(NOT_FOUND, format!("there is no such {what}")).into()
}
