//! The model providers, as the Models view shows and changes them.
//!
//! Keys and addresses go into the user's `.env`. Models, the default provider and the providers that the user adds go
//! into `config.toml`.

pub mod custom;
mod default;
mod edits;
pub mod overview;
mod restarts;
pub mod save;
mod setting;
pub mod verdicts;

use axum::http::StatusCode;

pub use self::edits::lock;
use crate::api::Error;

/// A refusal with a code of its own, so that the page can word it.
fn refusal(code: &str, message: impl Into<String>) -> Error {
    Error::new(StatusCode::UNPROCESSABLE_ENTITY, code, message)
}
