//! The small JSON object that travels with a call, and on into the calls that its handler makes.
//!
//! Contracts decide what its keys mean. Keys that a plugin does not know pass through it unchanged.

use std::sync::Arc;

use dsh_abi::wire::Fault;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

tokio::task_local! {
    static CONTEXT: Arc<[u8]>;
}

/// The context of the running handler or task, read as `T`; the default if it does not fit.
/// Policy must not mistake that for an empty context, and uses [`try_get`].
pub fn get<T: DeserializeOwned + Default>() -> T {
    try_get().unwrap_or_default()
}

/// The context read as `T`, or [`Fault::INVALID`] if it does not fit. No context reads as `{}`.
pub fn try_get<T: DeserializeOwned>() -> Result<T, Fault> {
    let context = current();
    serde_json::from_slice(if context.is_empty() { b"{}" } else { &context })
        .map_err(|error| Fault::new(Fault::INVALID, format!("the call's context does not fit: {error}")))
}

/// Runs `future` with an empty context, for work that is not on the caller's behalf.
pub async fn detached<F: Future>(future: F) -> F::Output {
    scope(Arc::default(), future).await
}

/// Runs `future` with the fields of `patch` laid over the context. A null field removes its key.
pub async fn with<F: Future>(patch: impl Serialize, future: F) -> F::Output {
    let mut fields: Map<String, Value> = get();
    if let Ok(Value::Object(patch)) = serde_json::to_value(patch) {
        fields.extend(patch);
        fields.retain(|_, value| !value.is_null());
    }
    scope(Value::Object(fields).to_string().into_bytes().into(), future).await
}

pub(crate) fn current() -> Arc<[u8]> {
    CONTEXT.try_with(Arc::clone).unwrap_or_default()
}

pub(crate) fn scope<F: Future>(context: Arc<[u8]>, future: F) -> impl Future<Output = F::Output> {
    CONTEXT.scope(context, future)
}
