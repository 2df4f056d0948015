//! `hook-command`: runs a user's command before or after a tool call, or at a turn's end.

mod claude;
mod command;

use std::cell::Cell;
use std::rc::Rc;

use anyhow::{Context, anyhow, ensure};
use dsh_sdk::config::InputFile;
use dsh_sdk::control::Secrets;
use dsh_sdk::{Host, Plugin, Result};
use dsh_services::agents::Halt;
use dsh_services::content::{Block, text_of};
use dsh_services::events::{Outcome, SessionStart, UserMessage};
use dsh_services::log::{self, Log};
use dsh_services::order;
use dsh_services::tools::{
    After, AfterTool, Before, BeforeTool, Call, Guard, Guards, Output, Registry, Ruling, Verdict,
};
use dsh_services::turn::{AfterTurn, Ending, Sequel};
use dsh_services::{CallContext, SessionMap, plan};
use glob::{MatchOptions, Pattern};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::command::Answer;

/// Limit: Each text of a command hook that the model gets. The rest is cut.
const MAX_TEXT_BYTES: usize = 50_000;

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        Plugin::new("hook-command", start)
            .description("Runs a command before or after a tool call, or at a turn's end")
            .uses::<Log>()
            .starts("the row's command, outside the sandbox")
            .unmappable(),
        claude::plugin(),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

#[derive(Deserialize, JsonSchema)]
struct Config {
    /// When it runs.
    #[schemars(extend("x-restricts" = ["tool.guard", "tool.before"]))]
    on: Trigger,
    /// A shell command. It gets JSON on stdin, and may print JSON. It runs outside the sandbox, with `/bin/sh` (`cmd`
    /// on Windows) in your config folder, and nothing is substituted into it.
    command: String,
    /// A script for the command to run, which gets its path in `DSH_HOOK_FILE`. In a workspace's config, that is the
    /// copy that you trusted.
    file: Option<InputFile>,
    /// Whether it runs in the session's folder, where the agent can leave code for it to load.
    #[serde(default)]
    in_workspace: bool,
    /// The tools that it is for, with `*` as a wildcard; by default, all. Case makes no difference, and a name that
    /// fits no tool gives a warning.
    #[serde(default)]
    tools: Vec<String>,
    /// Whether it runs for subagents too; by default, for their tool calls and not for their turns.
    subagents: Option<bool>,
    /// How long it may run. Then it is killed, and has failed.
    #[serde(default = "default_timeout")]
    #[schemars(range(min = 1, max = 86_400_000))]
    timeout_ms: u64,
    /// How often in a row it may refuse to let a turn end. One more ends the turn at a limit.
    #[serde(default = "default_denials")]
    max_denials: u32,
    /// The only secret variables that it gets, from the environment or a trusted `.env`.
    #[serde(default)]
    keep_variables: Vec<String>,
}

fn default_timeout() -> u64 {
    60_000
}

fn default_denials() -> u32 {
    3
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
enum Trigger {
    #[serde(rename = "tool.before")]
    BeforeTool,
    #[serde(rename = "tool.guard")]
    Guard,
    #[serde(rename = "tool.after")]
    AfterTool,
    #[serde(rename = "turn.after")]
    AfterTurn,
}

struct Hook {
    host: Host,
    config: Config,
    tools: Vec<Pattern>,
    /// Whether those have been held against the tools that exist.
    has_checked: Cell<bool>,
    /// For each session, how many ends of a turn it has refused in a row.
    denials: SessionMap<u32>,
}

async fn start(host: Host, config: Config) -> Result<()> {
    ensure!(!config.command.trim().is_empty(), "its `command` is empty");
    ensure!(
        config.on != Trigger::AfterTurn || config.tools.is_empty(),
        "a hook on `turn.after` takes no `tools`"
    );
    let pattern =
        |text: &String| Pattern::new(text).with_context(|| format!("`tools` has a bad pattern, {text:?}"));
    let tools = config.tools.iter().map(pattern).collect::<Result<_>>()?;
    let on = config.on;
    let name = host.row();
    let hook = Rc::new(Hook {
        host: host.clone(),
        config,
        tools,
        has_checked: Cell::default(),
        denials: SessionMap::new(&host),
    });
    match on {
        Trigger::BeforeTool => host.entry::<BeforeTool>(name, ()).state(hook).on(Hook::before).add(),
        Trigger::Guard => host.entry::<Guards>(name, ()).state(hook).on(Hook::guard).add(),
        Trigger::AfterTool => host.entry::<AfterTool>(name, ()).state(hook).on(Hook::after).add(),
        // It comes after the hooks that go on with the work, so that it sees the work's real end.
        Trigger::AfterTurn => {
            host.entry::<AfterTurn>(name, ()).priority(order::JUDGE).state(hook).on(Hook::end).add()
        }
    };
    Ok(())
}

impl Hook {
    async fn before(&self, Before { call }: Before) -> Result<Verdict> {
        let Answer { deny, arguments, .. } = self.ask_about(&call, json!({}), &["arguments"]).await?;
        Ok(Verdict { deny, arguments })
    }

    async fn guard(&self, Guard { call }: Guard) -> Result<Ruling> {
        Ok(Ruling { deny: self.ask_about(&call, json!({}), &[]).await?.deny })
    }

    async fn after(&self, After { call, mut output, duration_ms }: After) -> Result<Option<Output>> {
        let text = text_of(&output.content);
        let input = json!({ "output": text, "is_error": output.is_error, "duration_ms": duration_ms });
        match self.ask_about(&call, input, &["output", "note"]).await? {
            Answer { deny: Some(reason), .. } => {
                Ok(Some(Output::error(format!("The tool ran, but its result is withheld: {reason}"))))
            }
            Answer { output: None, note: None, .. } => Ok(None),
            Answer { output: replacement, note, .. } => {
                if let Some(replacement) = replacement {
                    // The images and the data may hold what the hook has taken out.
                    output = Output { is_error: output.is_error, ..replacement.into() };
                }
                output.content.extend(note.map(Block::text));
                Ok(Some(output))
            }
        }
    }

    async fn end(&self, Ending { result, round, continues }: Ending) -> Result<Sequel> {
        let session = CallContext::session()?;
        let earlier_denials = self.denials.remove(&session).unwrap_or(0);
        let denials = if round == 0 { 0 } else { earlier_denials };
        let planning = self.host.call(plan::Current {}).await.is_ok_and(|plan| plan.on);
        let input = json!({
            "outcome": result.outcome, "answer": result.answer, "reason": result.reason,
            "continues": continues, "denials": denials, "planning": planning,
        });
        let Some(reason) = self.ask(input, &[]).await?.deny else { return Ok(Sequel::default()) };
        // In plan mode the agent could not mend what the command objects to.
        if result.outcome != Outcome::Done || planning {
            return Ok(Sequel::default());
        }
        let row = self.host.row();
        if denials >= self.config.max_denials && !continues {
            let reason =
                format!("the hook `{row}` still objects after {denials} more turns (max_denials): {reason}");
            let turn = CallContext::try_current()?.turn.unwrap_or_default();
            self.host.call(Halt { session, turn, reason }).await?;
            return Ok(Sequel::default());
        }
        // A turn that would follow anyway is bounded by the hook that has asked for it.
        self.denials.insert(&session, denials + u32::from(!continues));
        let content =
            vec![Block::text(format!("The user's check `{row}` does not let you finish yet:\n{reason}"))];
        Ok(Sequel { message: Some(UserMessage { content, source: Some(row.to_owned()) }) })
    }

    async fn ask_about(&self, call: &Call, mut input: Value, allowed: &[&str]) -> Result<Answer> {
        self.warn_of_unmatched_patterns().await?;
        if !self.tools.is_empty() && !self.tools.iter().any(|pattern| fits(pattern, &call.name)) {
            return Ok(Answer::default());
        }
        input["tool"] = json!(call.name);
        input["id"] = json!(call.id);
        input["arguments"] = call.arguments.clone();
        self.ask(input, allowed).await
    }

    /// A misspelt name would turn a guard off in silence.
    async fn warn_of_unmatched_patterns(&self) -> Result<()> {
        if !self.has_checked.replace(true) {
            let tools = self.host.list::<Registry>(Some(&CallContext::session()?)).await?;
            for unmatched in
                self.tools.iter().filter(|pattern| !tools.iter().any(|tool| fits(pattern, &tool.name)))
            {
                tracing::warn!("no tool fits {:?} of its `tools`", unmatched.as_str());
            }
        }
        Ok(())
    }

    /// `allowed` are the keys that the answer may have beside `deny`.
    async fn ask(&self, mut input: Value, allowed: &[&str]) -> Result<Answer> {
        let Config { on, subagents, .. } = self.config;
        let CallContext { session, cwd, turn, .. } = CallContext::try_current()?;
        let parent = log::latest::<SessionStart>(&self.host).await?.and_then(|(start, _)| start.parent);
        if parent.is_some() && !subagents.unwrap_or(on != Trigger::AfterTurn) {
            return Ok(Answer::default());
        }
        input["on"] = json!(on);
        input["session"] = json!(session);
        input["turn"] = json!(turn);
        input["cwd"] = json!(cwd);
        input["parent_session"] = json!(parent.map(|parent| parent.session));
        let secrets = self.host.call(Secrets {}).await?;
        let answer = command::run(&self.host, &self.config, &input, allowed).await;
        let mut answer = answer.map_err(|error| anyhow!(secrets.hide(format!("{error:#}"))))?;
        // These go to the model after the cap and the redaction of a tool's own output.
        for text in [&mut answer.deny, &mut answer.output, &mut answer.note].into_iter().flatten() {
            *text = secrets.hide(std::mem::take(text));
            if text.len() > MAX_TEXT_BYTES {
                text.replace_range(text.floor_char_boundary(MAX_TEXT_BYTES).., "… [the rest is left out]");
            }
        }
        Ok(answer)
    }
}

/// Other agents spell the same tools `Bash` and `Edit`.
fn fits(pattern: &Pattern, tool: &str) -> bool {
    pattern.matches_with(tool, MatchOptions { case_sensitive: false, ..MatchOptions::new() })
}
