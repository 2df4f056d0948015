//! The `subagent` tool.

use std::rc::Rc;

use anyhow::Result;
use dsh_sdk::Registration;
use dsh_services::events::Outcome;
use dsh_services::filter::{Filter, Only};
use dsh_services::subagents::{Delegate, Providers, Report, Task};
use dsh_services::tools::{Output, Tool, ToolKind};
use dsh_services::turn::{BeforeTurn, Begin, TurnResult};
use dsh_services::{CallContext, SessionMap};
use dsh_text::one_line;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::background::Background;

const DESCRIPTION: &str = "Hands a task to another agent with a fresh context, and gives its answer. Use it for \
    wide searches and independent pieces of work. Calls in one reply run at once, in the same folder.";
const MAX_DESCRIPTION_CHARS: usize = 80;

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// A few words for the user.
    description: String,
    /// The whole task. The agent sees nothing of this conversation, unless `history` is set.
    prompt: String,
    /// Give it a copy of this conversation.
    history: Option<bool>,
    /// Return at once; the answer comes as a message.
    run_in_background: Option<bool>,
    /// Work in a new git worktree of HEAD.
    worktree: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct ArgsWithProvider {
    #[serde(flatten)]
    args: Args,
    provider: Option<String>,
}

/// The tool. A session that has a choice of providers gets one of its own, whose description names them.
struct SubagentTool {
    background: Rc<Background>,
    choices: SessionMap<Choices>,
}

/// The providers that a session's tool names, and its entries, which are removed when this is dropped.
struct Choices {
    named: String,
    entries: Vec<Registration>,
}

impl Drop for Choices {
    fn drop(&mut self) {
        self.entries.drain(..).for_each(Registration::remove);
    }
}

pub fn add(background: Rc<Background>) {
    let choices = SessionMap::new(background.host());
    let tool = Rc::new(SubagentTool { background: Rc::clone(&background), choices });
    let host = tool.background.host();
    tool.described(DESCRIPTION).add(host, async move |args| run(&background, args, None).await);
    // It is a hook, since a watch on the providers could lose the race with the turn's first request.
    let hook = host.entry::<BeforeTurn>("subagent-providers", ());
    let hook = hook.only(Filter::default().with_entries::<Providers>(2));
    hook.shared_state(Rc::clone(&tool)).on(SubagentTool::refresh).add();
}

impl SubagentTool {
    fn described(&self, description: &str) -> Tool {
        let tool = Tool::new("subagent", description).kind(ToolKind::Delegate).confined().concurrent();
        tool.only(Filter::default().depth_below(self.background.delegator.max_depth))
    }

    async fn refresh(self: &Rc<Self>, _: Begin) -> Result<()> {
        let host = self.background.host();
        let session = CallContext::session()?;
        let providers = host.list::<Providers>(Some(&session)).await?;
        let named: Vec<_> =
            providers.iter().map(|it| format!("`{}` ({})", it.name, it.meta.description)).collect();
        let named = named.join(", ");
        if self.choices.read(&session, |choices| choices.named == named) == Some(true) {
            return Ok(());
        }
        self.choices.remove(&session);
        if providers.len() < 2 {
            return Ok(());
        }
        let background = Rc::clone(&self.background);
        let run = async move |ArgsWithProvider { args, provider }| run(&background, args, provider).await;
        let tool = self.described(&format!("{DESCRIPTION} Providers, the default first: {named}."));
        // The other hook is not called once only one provider is left.
        let hook = host.entry::<BeforeTurn>("subagent-choices", ()).scope(&session);
        let entries = vec![
            tool.for_session(&session).add(host, run),
            hook.shared_state(Rc::clone(self)).on(Self::refresh).add(),
        ];
        self.choices.insert(&session, Choices { named, entries });
        Ok(())
    }
}

async fn run(background: &Rc<Background>, args: Args, provider: Option<String>) -> Result<Output> {
    let description = one_line(&args.description, MAX_DESCRIPTION_CHARS);
    let task =
        Task { description, prompt: args.prompt, history: args.history == Some(true), ..Task::default() };
    let request = Delegate { provider, task, worktree: args.worktree == Some(true) };
    if args.run_in_background == Some(true) {
        let id = background.start(request).await?;
        let text = format!("Started subagent {id}. Its answer comes as a message; do other work meanwhile.");
        return Ok(Output { data: Some(json!({ "id": id })), ..text.into() });
    }
    let Report { result, session } = background.delegator.delegate(request, || ()).await?;
    let data = Some(json!({ "session": session, "outcome": result.outcome }));
    Ok(Output { is_error: result.outcome != Outcome::Done, data, ..account(&result).into() })
}

/// What the parent's model reads of how a subagent ended.
pub fn account(TurnResult { outcome, answer, reason }: &TurnResult) -> String {
    let answer = answer.trim();
    let reason = reason.as_deref().unwrap_or("it gave no reason");
    match (outcome, answer) {
        (Outcome::Done, "") => "The subagent ended without an answer.".to_owned(),
        (Outcome::Done, _) => answer.to_owned(),
        (_, "") => format!("The subagent did not finish: {reason}"),
        _ => format!("The subagent did not finish: {reason}\nIts last words:\n{answer}"),
    }
}
