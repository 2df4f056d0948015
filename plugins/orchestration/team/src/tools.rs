//! `teammate`, `team_message` and `team_task`.

use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use dsh_sdk::Host;
use dsh_services::CallContext;
use dsh_services::tools::Tool;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::board::Edit;
use crate::record::{Change, LEAD};
use crate::registry::TeamRegistry;
use crate::team::Team;

/// Limit: The wait of `team_message`. A longer one is shortened.
const MAX_WAIT_SECONDS: u64 = 3600;

#[derive(Deserialize, JsonSchema)]
struct TeammateArgs {
    action: TeammateAction,
    name: Option<String>,
    /// For spawn: its role and first job. It sees nothing of your conversation.
    prompt: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum TeammateAction {
    Spawn,
    Dismiss,
    List,
}

#[derive(Deserialize, JsonSchema)]
struct MessageArgs {
    /// A teammate's name, `lead` or `all`.
    to: Option<String>,
    text: Option<String>,
    /// Then wait up to this long for a message to you. May be given alone.
    wait_seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
struct TaskArgs {
    action: TaskAction,
    /// Without it, claim takes the first ready task. With it, list shows that task's details.
    id: Option<u32>,
    title: Option<String>,
    details: Option<String>,
    /// The ids of the tasks that must be done first.
    depends_on: Option<Vec<u32>>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum TaskAction {
    List,
    Add,
    Edit,
    Claim,
    Done,
    Release,
    Remove,
}

pub fn add(host: &Host, teams: &Rc<TeamRegistry>) {
    let about = "Starts, dismisses or lists teammates: named agents that work beside you in this folder and \
        keep their context between messages. Each of their answers comes to you as a message.";
    offer(host, teams, Tool::new("teammate", about), false, teammate);
    let about = "Sends a message within the team, which wakes an idle receiver, or waits for one.";
    offer(host, teams, Tool::new("team_message", about), true, message);
    let about = "The team's shared task board. A task can be claimed by one agent only, once those that it \
        depends on are done.";
    offer(host, teams, Tool::new("team_task", about), true, task);
}

fn offer<A: DeserializeOwned + JsonSchema>(
    host: &Host,
    teams: &Rc<TeamRegistry>,
    tool: Tool,
    to_teammates: bool,
    run: impl AsyncFn(Rc<Team>, String, A) -> Result<String> + 'static,
) {
    let asked = Rc::clone(teams);
    let called = Rc::clone(teams);
    let offered = async move || match CallContext::try_current()?.session {
        Some(session) if asked.joined_by(&session).is_some() => Ok(to_teammates),
        Some(session) => asked.may_lead(&session).await,
        None => Ok(true),
    };
    tool.confined().offered_if(offered).add(host, async move |arguments: A| {
        let (team, me) = called.membership().await?;
        ensure!(to_teammates || me == LEAD, "only the lead can do that");
        run(team, me, arguments).await
    });
}

/// Models write `Ada` and `@ada` for `ada`.
fn plain(name: String) -> String {
    name.trim().trim_start_matches('@').to_ascii_lowercase()
}

async fn teammate(team: Rc<Team>, _: String, args: TeammateArgs) -> Result<String> {
    let name = args.name.map(plain).context("give a `name`");
    let call = CallContext::try_current()?;
    team.with(async move |state| match args.action {
        TeammateAction::Spawn => state.spawn(name?, args.prompt.context("give a `prompt`")?, call).await,
        TeammateAction::Dismiss => state.dismiss(name?).await,
        TeammateAction::List => Ok(state.roster()),
    })
    .await
}

async fn message(team: Rc<Team>, me: String, args: MessageArgs) -> Result<String> {
    let seconds = args.wait_seconds.filter(|seconds| *seconds > 0).map(|it| it.min(MAX_WAIT_SECONDS));
    let text = args.text.filter(|text| !text.is_empty());
    ensure!(text.is_some() || seconds.is_some(), "give `to` and `text`, or `wait_seconds`");
    let mut lines = Vec::new();
    if let Some(text) = text {
        let from = me.clone();
        let to = plain(args.to.context("give `to`")?);
        lines.push(team.with(async move |state| state.send(&from, &to, text).await).await?);
    }
    if let Some(seconds) = seconds {
        let _waiting = team.activity.wait_as(&me);
        let news = team.until(async move |state| {
            Ok(if state.has_news(&me).await? {
                Some("New messages follow.")
            } else if me != LEAD && state.is_deadlocked().await? {
                Some("Everybody is waiting, so no message will come. Give your answer.")
            } else if me == LEAD && state.working.is_empty() {
                Some("No teammate is working.")
            } else {
                None
            })
        });
        lines.push(match tokio::time::timeout(Duration::from_secs(seconds), news).await {
            Ok(news) => news?.to_owned(),
            Err(_) => format!("No message came in {seconds} s."),
        });
    }
    Ok(lines.join(" "))
}

async fn task(team: Rc<Team>, me: String, args: TaskArgs) -> Result<String> {
    let TaskArgs { action, id, title, details, depends_on } = args;
    let edit = Edit { title, details, depends_on };
    team.with(async move |state| {
        let board = &state.record.board;
        let given = id.context("give the task's `id`");
        let task = match action {
            TaskAction::List => {
                return id.map_or_else(|| Ok(board.list()), |id| Ok(board.in_full(board.get(id)?)));
            }
            TaskAction::Add => board.add(edit),
            TaskAction::Edit => board.edit(given?, edit),
            TaskAction::Claim => board.claim(id, &me),
            TaskAction::Done => board.finish(given?, &me),
            TaskAction::Release => board.release(given?, &me),
            TaskAction::Remove => board.remove(given?),
        }?;
        state.log(Change::Task(task.clone())).await?;
        let board = &state.record.board;
        Ok(match (action, board.ready_ids()) {
            (TaskAction::Claim, _) => board.in_full(&task),
            (TaskAction::Done, Some(ready)) => format!("{}\nReady: {ready}", board.line(&task)),
            _ => board.line(&task),
        })
    })
    .await
}
