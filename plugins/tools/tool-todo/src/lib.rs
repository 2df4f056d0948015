//! `tool-todo`: the model's to-do list.

mod progress;

use std::rc::Rc;

use anyhow::ensure;
use dsh_sdk::{Host, NoConfig, Plugin, Result};
use dsh_services::content::Block;
use dsh_services::events::{ModelRequest, Summary, UserMessage};
use dsh_services::filter::{Filter, Only};
use dsh_services::llm::{BeforeModel, Pending, Verdict};
use dsh_services::log::{self, Log};
use dsh_services::plan::{Todo, TodoStatus, Todos};
use dsh_services::slash::{Effect, Run, Slash, SlashMeta};
use dsh_services::tools::{Tool, ToolKind};
use dsh_services::turn::BeforeTurn;
use dsh_services::{live, order};
use schemars::JsonSchema;
use serde::Deserialize;

use self::progress::Progress;

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        Plugin::new("tool-todo", start)
            .description("The todo_write tool and /todos")
            .uses::<Log>()
            .dormant()
            .without_io()
            .unmappable(),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

/// Limit: Items in the to-do list. A longer list is refused.
const MAX_ITEMS: usize = 100;
/// Limit: An item of the to-do list. A longer one is refused.
const MAX_ITEM_CHARS: usize = 500;

#[derive(Deserialize, JsonSchema)]
struct Args {
    todos: Vec<Item>,
}

#[derive(Deserialize, JsonSchema)]
struct Item {
    content: String,
    status: Status,
}

// The contract's own type would read a misspelt status as pending, and its schema is long.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Status {
    Pending,
    InProgress,
    Completed,
}

async fn start(host: Host, _: NoConfig) -> Result<()> {
    let caller = host.clone();
    let state = Rc::new(host.clone());
    let progress = Progress::new(&host);
    host.entry::<BeforeTurn>("todos", ())
        .only(Filter::default().with_event::<Todos>())
        .state(Rc::new(progress.clone()))
        .on(Progress::begin_turn)
        .add();
    Tool::new(
        "todo_write",
        "Replaces your to-do list, which the user sees. Use it for work of several steps, and update it as \
         each begins and ends.",
    )
    .kind(ToolKind::Progress)
    .confined()
    .add(&host, async move |Args { todos }| write(&caller, &progress, todos).await);
    host.entry::<Slash>("todos", SlashMeta::looking("", "Show the model's to-do list"))
        .state(Rc::clone(&state))
        .on(show)
        .add();
    // After compaction's hook, so that the first request with a summary has the list too.
    host.entry::<BeforeModel>("todos", ())
        .only(Filter::default().with_event::<Todos>().with_event::<Summary>())
        .priority(order::RESTORE)
        .state(state)
        .on(remind)
        .add();
    Ok(())
}

async fn write(host: &Host, progress: &Progress, items: Vec<Item>) -> Result<String> {
    ensure!(items.len() <= MAX_ITEMS, "the list may have {MAX_ITEMS} items, and this has {}", items.len());
    let mut todos = Vec::new();
    for (Item { content, status }, number) in items.into_iter().zip(1..) {
        let content = content.split_whitespace().collect::<Vec<_>>().join(" ");
        ensure!(
            (1..=MAX_ITEM_CHARS).contains(&content.chars().count()),
            "the content of item {number} must have 1 to {MAX_ITEM_CHARS} characters"
        );
        let status = match status {
            Status::Pending => TodoStatus::Pending,
            Status::InProgress => TodoStatus::InProgress,
            Status::Completed => TodoStatus::Completed,
        };
        todos.push(Todo { content, status });
    }
    let reply = format!("Saved: {} of {} done.", done(&todos), todos.len());
    let list = Todos { todos };
    log::append(host, &list).await?;
    progress.show(&list.todos)?;
    Ok(reply)
}

async fn show(host: &Host, _: Run) -> Result<Effect> {
    let Todos { todos } = live::latest(host).await?.unwrap_or_default();
    Ok(if todos.is_empty() { "There is no to-do list.".to_owned() } else { checklist(&todos) }.into())
}

/// Says an unfinished list again, once after each summary, which may have replaced the call that wrote it.
async fn remind(host: &Host, Pending { view, .. }: Pending) -> Result<Verdict> {
    if view.is_none()
        && has_new_summary(host).await?
        && let Some(Todos { todos }) = live::latest(host).await?
        && done(&todos) < todos.len()
    {
        let text = format!("Your to-do list, where [>] is in progress:\n{}", checklist(&todos));
        let reminder = UserMessage { content: vec![Block::text(text)], source: Some(host.row().to_owned()) };
        log::append_unnested(host, &reminder).await?;
    }
    Ok(Verdict::default())
}

/// Whether there is a summary that no request has had yet.
async fn has_new_summary(host: &Host) -> Result<bool> {
    let Some(summary) = log::latest_event::<Summary>(host).await? else { return Ok(false) };
    let request = log::latest_event::<ModelRequest>(host).await?;
    Ok(request.is_none_or(|request| request.seq < summary.seq))
}

fn done(todos: &[Todo]) -> usize {
    todos.iter().filter(|todo| todo.status == TodoStatus::Completed).count()
}

fn checklist(todos: &[Todo]) -> String {
    let line = |Todo { content, status }: &Todo| match status {
        TodoStatus::Completed => format!("[x] {content}"),
        TodoStatus::InProgress => format!("[>] {content}"),
        TodoStatus::Pending => format!("[ ] {content}"),
    };
    todos.iter().map(line).collect::<Vec<_>>().join("\n")
}
