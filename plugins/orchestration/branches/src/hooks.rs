//! What other plugins' hooks get to see of a branch.

use anyhow::{Result, ensure};
use dsh_sdk::{Fault, Method};
use dsh_services::files::FileHooks;
use dsh_services::tools::Call;
use futures_util::future::try_join_all;
use serde_json::Value;

use crate::Service;

/// How many paths go into one call. Other sessions' calls get their turn in between.
pub const PATHS_AT_ONCE: usize = 500;

impl Service {
    /// What may be shown of a text, were it the output of this tool. It may go on to a log and to a model.
    pub(crate) async fn redact(&self, tool: &str, arguments: Value, text: String) -> String {
        let call = Call { name: tool.to_owned(), arguments, ..Call::default() };
        let shown = dsh_preview::preview(&self.host, &self.tool_hooks, &call, text).await;
        shown.unwrap_or_else(|error| format!("[withheld: {error:#}]"))
    }

    /// Tells the `file.hook` entries of changes, as the provider of `files` does. That is how a rewind knows them.
    pub(crate) async fn tell_file_hooks<One, Many>(
        &self,
        changes: &[One],
        many: fn(Vec<One>) -> Many,
    ) -> Result<()>
    where
        One: Method<Of = FileHooks, Reply = ()> + Clone,
        Many: Method<Of = FileHooks, Reply = ()> + Clone,
    {
        for hook in self.file_hooks.list().await? {
            for batch in changes.chunks(PATHS_AT_ONCE) {
                let mut told = self.file_hooks.call(&hook, many(batch.to_vec())).await;
                if told.as_ref().is_err_and(|fault| fault.code == Fault::UNKNOWN_METHOD) {
                    let calls = batch.iter().map(|change| self.file_hooks.call(&hook, change.clone()));
                    told = try_join_all(calls).await.map(drop);
                }
                if let Err(fault) = told {
                    let failure = format!("the file hook of `{}` failed: {fault}", hook.row);
                    ensure!(!hook.required, failure);
                    tracing::warn!("{failure}");
                }
            }
        }
        Ok(())
    }
}
