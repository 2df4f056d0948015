//! Running a command in a branch.

use std::rc::Rc;

use anyhow::{Result, bail};
use dsh_child::shell::Shell;
use dsh_sdk::Next;
use dsh_services::CallContext;
use dsh_services::branches::{Exec, Executed};
use dsh_services::processes::Run;
use serde_json::json;

use crate::{CUT, Service};

const DEFAULT_TIMEOUT_SECONDS: u64 = 600;
/// Limit: The output of a command in a branch. Its end is kept.
const MAX_OUTPUT_BYTES: usize = 16_000;

impl Service {
    pub(crate) async fn exec(self: &Rc<Self>, request: Exec) -> Result<Executed> {
        let Exec { branch, command, timeout_seconds } = request;
        let branch = self.find(&branch)?;
        let _in_use = branch.share()?;
        let arguments = json!({ "command": command });
        let shell = Shell::find(&self.host.environment().variables);
        let run = Run {
            program: shell.program().to_owned(),
            args: shell.args(&command)?,
            timeout_ms: Some(timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS).saturating_mul(1000)),
            ..Run::default()
        };
        // Within a tool call the command may be the model's, and needs the approval that the model's commands need.
        // The sandbox tells that from an event to nest under, and the branch's log has only its start for that.
        let parent = CallContext::try_current()?.parent.map(|_| 0);
        let running = CallContext { parent, ..CallContext::default() }.scope(self.run_command(run));
        let mut ended = branch.ended.subscribe();
        let Executed { code, output } = tokio::select! {
            executed = dsh_nesting::within(&branch.session, running) => executed?,
            _ = ended.wait_for(|has_ended| *has_ended) => bail!("the branch has been discarded"),
        };
        Ok(Executed { code, output: self.redact("bash", arguments, output).await })
    }

    async fn run_command(&self, run: Run) -> Result<Executed> {
        let mut texts = self.host.stream(run);
        let mut output = String::new();
        loop {
            match texts.next().await? {
                Next::Item(text) => {
                    output += &text;
                    if output.len() > MAX_OUTPUT_BYTES {
                        let excess = output.ceil_char_boundary(output.len() - MAX_OUTPUT_BYTES + CUT.len());
                        output.replace_range(..excess, CUT);
                    }
                }
                Next::Done(exit) => {
                    let code = if exit.timed_out { None } else { exit.code };
                    return Ok(Executed { code, output });
                }
            }
        }
    }
}
