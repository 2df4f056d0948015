//! Claude Code's events, each at the point that is its counterpart.

use dsh_sdk::Result;
use dsh_services::CallContext;
use dsh_services::agents::{Halt, Inject};
use dsh_services::approval::Decide;
use dsh_services::content::{Block, text_of};
use dsh_services::events::{Cleared, Outcome, SessionStart, Summary, UserMessage};
use dsh_services::input::{self, Input};
use dsh_services::tools::{After, Before, Call, Output, Verdict};
use dsh_services::turn::{Ending, Sequel};
use dsh_services::user::{Detail, DetailKind};
use dsh_services::{log, plan};
use serde_json::{Value, json};

use super::run::Answer;
use super::settings::Event;
use super::{ClaudeHooks, call};

/// Limit: Turns in a row that Claude Code's `Stop` hooks may start. Then the work ends.
const MAX_STOP_BLOCKS: u32 = 8;

impl ClaudeHooks {
    /// Runs `SessionStart` at a session's first turn in this process, and at the first after a clear or a summary.
    pub(super) async fn start_session(&self) -> Result<()> {
        let session = CallContext::session()?;
        let cleared = log::latest_event::<Cleared>(&self.host).await?.map(|event| event.seq);
        let summarised = log::latest_event::<Summary>(&self.host).await?.map(|event| event.seq);
        let cut = cleared.max(summarised);
        let source = match self.started.insert(&session, cut) {
            None if CallContext::try_current()?.turn == Some(1) => "startup",
            None => "resume",
            Some(earlier) if earlier == cut => return Ok(()),
            Some(_) if cut == cleared => "clear",
            Some(_) => "compact",
        };
        let answer = match (self.is_nested().await?, source) {
            (false, _) => self.ask(Event::SessionStart, &[source], json!({ "source": source })).await?,
            (true, "startup") => self.ask(Event::SubagentStart, &[], json!({ "agent_id": session })).await?,
            (true, _) => return Ok(()),
        };
        if let Some(text) = answer.block {
            tracing::warn!("a hook says: {text}");
        }
        if let Some(text) = answer.context {
            log::append(&self.host, &self.message(text)).await?;
        }
        self.halt_if_asked(answer.halt).await
    }

    pub(super) async fn submit_prompt(&self, Input { text, piped, .. }: Input) -> Result<input::Verdict> {
        let prompt = [text, piped].join("\n\n");
        let answer = self.ask(Event::UserPromptSubmit, &[], json!({ "prompt": prompt.trim() })).await?;
        let attach = answer.context.into_iter().map(Block::text).collect();
        Ok(input::Verdict { deny: answer.halt.or(answer.block), attach, ..input::Verdict::default() })
    }

    pub(super) async fn before_tool(&self, Before { call }: Before) -> Result<Verdict> {
        let denial = |reason| Ok(Verdict { deny: Some(reason), arguments: None });
        let answer = match self.ask_about(Event::PreToolUse, &call, json!({})).await {
            Ok(answer) => answer,
            Err(error) => return denial(format!("the project's hooks could not check this call: {error:#}")),
        };
        self.halt_if_asked(answer.halt.clone()).await?;
        if let Some(reason) = answer.halt.or(answer.block) {
            return denial(reason);
        }
        let arguments = answer.updated_input.map(|input| call::updated(&call, input));
        if let Some(reason) = answer.ask {
            let shown = format!("{} {:#}", call.name, arguments.as_ref().unwrap_or(&call.arguments));
            let details = [format!("A hook of the project asks: {reason}"), shown];
            let request = Decide {
                action: "call".to_owned(),
                subject: call.name,
                details: details.map(|text| Detail { kind: DetailKind::Text, text }).into(),
                sensitive: true,
                ..Decide::default()
            };
            match self.host.call(request).await {
                Ok(decision) if decision.allowed => {}
                Ok(decision) => return denial(format!("{reason}\n{}", decision.message)),
                Err(fault) => return denial(format!("{reason}\n{fault}")),
            }
        }
        if let Some(text) = answer.context {
            self.inject(text).await?;
        }
        Ok(Verdict { deny: None, arguments })
    }

    pub(super) async fn after_tool(&self, After { call, mut output, .. }: After) -> Result<Option<Output>> {
        let text = text_of(&output.content);
        let answer = if output.is_error {
            self.ask_about(Event::PostToolUseFailure, &call, json!({ "error": text })).await?
        } else {
            let file = call::input(&call, &self.cwd()?).remove("file_path");
            let response = json!({ "success": true, "stdout": text, "stderr": "", "filePath": file });
            self.ask_about(Event::PostToolUse, &call, json!({ "tool_response": response })).await?
        };
        self.halt_if_asked(answer.halt).await?;
        let notes: Vec<_> = [answer.block, answer.context].into_iter().flatten().collect();
        if notes.is_empty() {
            return Ok(None);
        }
        let note = format!("A hook of the project says:\n{}", notes.join("\n"));
        if CallContext::try_current()?.program {
            // A program computes with the result, and the model may never see it.
            return self.inject(note).await.map(|()| None);
        }
        output.content.push(Block::text(note));
        Ok(Some(output))
    }

    pub(super) async fn stop(&self, Ending { result, round, continues }: Ending) -> Result<Sequel> {
        let session = CallContext::session()?;
        let blocks = self.stop_blocks.remove(&session).filter(|_| round > 0).unwrap_or(0);
        if result.outcome != Outcome::Done || continues {
            return Ok(Sequel::default());
        }
        let event = if self.is_nested().await? { Event::SubagentStop } else { Event::Stop };
        let input = json!({ "stop_hook_active": blocks > 0, "last_assistant_message": result.answer });
        let Answer { block: Some(reason), halt: None, .. } = self.ask(event, &[], input).await? else {
            return Ok(Sequel::default());
        };
        // In plan mode the agent could not mend what the hook objects to.
        if self.is_planning().await {
            return Ok(Sequel::default());
        }
        if blocks >= MAX_STOP_BLOCKS {
            let reason = format!("a {event:?} hook still objects after {blocks} more turns: {reason}");
            return self.halt_if_asked(Some(reason)).await.map(|()| Sequel::default());
        }
        self.stop_blocks.insert(&session, blocks + 1);
        let text = format!("A hook of the project does not let you finish yet:\n{reason}");
        Ok(Sequel { message: Some(self.message(text)) })
    }

    async fn ask_about(&self, event: Event, call: &Call, mut input: Value) -> Result<Answer> {
        let names = call::names(call);
        input["tool_name"] = json!(names[0]);
        input["tool_input"] = call::input(call, &self.cwd()?).into();
        input["tool_use_id"] = json!(call.id);
        self.ask(event, &names, input).await
    }

    async fn is_nested(&self) -> Result<bool> {
        Ok(log::latest::<SessionStart>(&self.host).await?.is_some_and(|(start, _)| start.parent.is_some()))
    }

    pub(super) async fn is_planning(&self) -> bool {
        self.host.call(plan::Current {}).await.is_ok_and(|plan| plan.on)
    }

    fn message(&self, text: String) -> UserMessage {
        UserMessage { content: vec![Block::text(text)], source: Some(self.host.row().to_owned()) }
    }

    async fn inject(&self, text: String) -> Result<()> {
        let session = CallContext::session()?;
        Ok(self.host.call(Inject { session, message: self.message(text), prepared: true }).await?)
    }

    async fn halt_if_asked(&self, reason: Option<String>) -> Result<()> {
        let Some(reason) = reason else { return Ok(()) };
        let turn = CallContext::try_current()?.turn.unwrap_or_default();
        Ok(self.host.call(Halt { session: CallContext::session()?, turn, reason }).await?)
    }
}
