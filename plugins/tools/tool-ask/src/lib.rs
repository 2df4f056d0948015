//! `tool-ask`: the `ask_user_question` tool.

use anyhow::ensure;
use dsh_sdk::{Entry, Host, NoConfig, Plugin, Result};
use dsh_services::lineage::Lineage;
use dsh_services::log::Log;
use dsh_services::tools::{Output, Tool, ToolKind, Tools};
use dsh_services::user::{self, Answer, Ask, Choice, Users};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        Plugin::new("tool-ask", start)
            .description("The ask_user_question tool")
            .uses::<Log>()
            .uses::<Tools>()
            .without_io()
            .unmappable()
            .dormant(),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

/// Limit: Questions in one `ask_user_question`. A call with more fails.
const MAX_QUESTIONS: usize = 8;
/// Limit: Options of one question. A call with more fails.
const MAX_OPTIONS: usize = 12;

#[derive(Deserialize, JsonSchema)]
struct Args {
    questions: Vec<Question>,
}

#[derive(Deserialize, JsonSchema)]
struct Question {
    question: String,
    /// The user can always answer in their own words too.
    options: Option<Vec<AnswerOption>>,
    multi_select: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct AnswerOption {
    label: String,
    description: Option<String>,
}

async fn start(host: Host, _: NoConfig) -> Result<()> {
    let caller = host.clone();
    // Not read-only, so that the calls after it wait for the answer.
    Tool::new(
        "ask_user_question",
        "Asks the user, for a decision that is theirs or a fact that you cannot look up.",
    )
    .kind(ToolKind::Question)
    .confined()
    .add(&host, async move |Args { questions }| ask(&caller, questions).await);
    Ok(())
}

/// A front end may know only the session that its user started, and not the subagents in it.
async fn nearest_user(host: &Host) -> Result<Option<Entry<Users>>> {
    if let own @ Some(_) = user::find(host).await? {
        return Ok(own);
    }
    let lineage = Lineage::current(host).await?;
    let Some(root) = lineage.root() else { return Ok(None) };
    Ok(root.context().scope(user::find(host)).await?)
}

async fn ask(host: &Host, questions: Vec<Question>) -> Result<Output> {
    let fits =
        |question: &Question| question.options.as_ref().is_none_or(|options| options.len() <= MAX_OPTIONS);
    ensure!(
        (1..=MAX_QUESTIONS).contains(&questions.len()) && questions.iter().all(fits),
        "ask 1 to {MAX_QUESTIONS} questions, with at most {MAX_OPTIONS} options each"
    );
    let Some(user) = nearest_user(host).await? else {
        return Ok(Output::error(
            "Nobody is there to answer. Decide yourself, and say in your answer what you assumed.",
        ));
    };
    let mut lines = Vec::new();
    let mut answers = Vec::new();
    for Question { question, options, multi_select } in questions {
        let choice =
            |AnswerOption { label, description }| Choice::new(label, description.unwrap_or_default());
        let choices = options.into_iter().flatten().map(choice).collect();
        let multiple = multi_select == Some(true);
        let ask = Ask { title: question.clone(), choices, multiple, free_text: true, ..Ask::default() };
        let answer = user::ask(host, &user, ask).await?;
        let Answer { chosen, text } = answer.clone();
        let said: Vec<_> = chosen.into_iter().chain(text).collect();
        let said = if said.is_empty() { "(no answer)".to_owned() } else { said.join("; ") };
        lines.push(format!("{question}\n→ {said}"));
        answers.push(answer);
    }
    Ok(Output { data: Some(json!({ "answers": answers })), ..lines.join("\n").into() })
}
