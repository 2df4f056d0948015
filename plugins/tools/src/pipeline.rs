//! The way of one call: checks, hooks, guards, the tool, the cap, and hooks again.

use std::time::Instant;

use dsh_sdk::{Entry, Fault, Next, Point, Result};
use dsh_services::CallContext;
use dsh_services::content::{Block, ToolCall, text_of};
use dsh_services::events::ToolStart;
use dsh_services::log;
use dsh_services::tools::{
    After, AfterTool, Before, BeforeTool, Call, Guard, Guards, Invoke, Output, Registry, Verdict,
};

use crate::cap::Cap;
use crate::{Runner, arguments};

impl Runner {
    /// Gives the output and how long the tool ran. It fails only if the log does.
    pub(crate) async fn execute(&self, tools: &[Entry<Registry>], made: &ToolCall) -> Result<(Output, u64)> {
        let Some(tool) = tools.iter().find(|tool| tool.name == made.name) else {
            let names: Vec<_> = tools.iter().map(|tool| tool.name.as_str()).collect();
            return Ok((
                Output::error(format!(
                    "There is no tool {:?}. The tools are: {}.",
                    made.name,
                    names.join(", ")
                )),
                0,
            ));
        };
        let call = match self.admit(tool, made).await {
            Ok(call) => call,
            Err(refusal) => return Ok((Output::error(refusal), 0)),
        };
        let start =
            ToolStart { id: call.id.clone(), name: call.name.clone(), arguments: call.arguments.clone() };
        let seq = log::append(&self.host, &start).await?;
        let inside = async {
            let began = Instant::now();
            let output = self.invoke(tool, &call, seq).await;
            let duration_ms = began.elapsed().as_millis() as u64;
            (self.review(call, output, duration_ms).await.unwrap_or_else(Output::error), duration_ms)
        };
        Ok(CallContext { parent: Some(seq), ..CallContext::default() }.scope(inside).await)
    }

    /// Gives the call as it may run, or what to tell the model instead.
    async fn admit(&self, tool: &Entry<Registry>, made: &ToolCall) -> Result<Call, String> {
        let check = |arguments| {
            arguments::check(&tool.meta.parameters, arguments).map_err(|flaw| format!("Not run: {flaw}."))
        };
        let arguments =
            check(arguments::parse(&made.arguments).map_err(|flaw| format!("Not run: {flaw}."))?)?;
        let mut call =
            Call { id: made.id.clone(), name: made.name.clone(), arguments, read_only: tool.meta.read_only };
        let denied = |reason: String| format!("Denied: {reason}");
        for hook in self.hooks::<BeforeTool>().await.map_err(denied)? {
            match answer(&hook, hook.required, hook.call(Before { call: call.clone() }).await)
                .map_err(denied)?
            {
                Verdict { deny: Some(reason), .. } => return Err(denied(reason)),
                Verdict { arguments: Some(arguments), .. } => call.arguments = check(arguments)?,
                _ => {}
            }
        }
        for guard in self.hooks::<Guards>().await.map_err(denied)? {
            let ruling =
                answer(&guard, true, guard.call(Guard { call: call.clone() }).await).map_err(denied)?;
            ruling.deny.map_or(Ok(()), |reason| Err(denied(reason)))?;
        }
        Ok(call)
    }

    async fn invoke(&self, tool: &Entry<Registry>, call: &Call, seq: u64) -> Output {
        let session = CallContext::current().session.unwrap_or_default();
        let spill =
            self.host.environment().folders.data.join("spill").join(session).join(format!("{seq}.txt"));
        let mut text = Cap::new(self.config.max_result_bytes, self.config.max_spill_bytes, spill);
        let mut running = tool.stream(Invoke { arguments: call.arguments.clone() });
        let mut output = loop {
            match running.next().await {
                Ok(Next::Item(piece)) => text.push(&piece),
                Ok(Next::Done(output)) => break output,
                Err(fault) => {
                    break Output::error(format!(
                        "{}Error: {fault}",
                        if text.is_empty() { "" } else { "\n" }
                    ));
                }
            }
        };
        text.push(&text_of(&output.content));
        output.content.retain(|block| matches!(block, Block::Image { .. }));
        if !text.is_empty() {
            output.content.insert(0, Block::text(text.finish()));
        }
        output
    }

    async fn review(&self, call: Call, mut output: Output, duration_ms: u64) -> Result<Output, String> {
        let withheld = |reason: String| format!("The tool ran, but its result is withheld: {reason}");
        for hook in self.hooks::<AfterTool>().await.map_err(withheld)? {
            let after = After { call: call.clone(), output: output.clone(), duration_ms };
            output =
                answer(&hook, hook.required, hook.call(after).await).map_err(withheld)?.unwrap_or(output);
        }
        Ok(output)
    }

    async fn hooks<P: Point>(&self) -> Result<Vec<Entry<P>>, String> {
        self.host.list(CallContext::current().session.as_deref()).await.map_err(|fault| fault.message)
    }
}

/// A hook's failure counts as no answer, unless the hook is policy.
fn answer<P: Point, T: Default>(hook: &Entry<P>, policy: bool, reply: Result<T, Fault>) -> Result<T, String> {
    reply.or_else(|fault| {
        let failure = format!("the hook `{}` of row `{}` failed: {fault}", hook.name, hook.row);
        if policy {
            return Err(failure);
        }
        tracing::warn!("{failure}");
        Ok(T::default())
    })
}
