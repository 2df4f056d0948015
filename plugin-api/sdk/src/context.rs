//! The small JSON object that travels with a call, and on into the calls that its handler makes.
//!
//! Contracts decide what its keys mean. Keys that a plugin does not know pass through it unchanged.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

tokio::task_local! {
    static CONTEXT: Arc<[u8]>;
}

/// The context of the running handler or task, read as `T`; the default if it does not fit.
pub fn get<T: DeserializeOwned + Default>() -> T {
    serde_json::from_slice(&current()).unwrap_or_default()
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
