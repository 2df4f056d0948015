//! Slash commands, and completions.
//!
//! - `POST /completions` takes `text`, up to the cursor, and a `session` or a new chat's `cwd`. It gives the end of the
//!   text that a choice `replaces`, and the `choices`, as `completion::Completion`s.
//! - `GET /commands?session=` gives each command's `name`, `usage` and `description`, and whether it `only_looks`, or
//!   `looks_without_args`.
//! - `GET /commands/NAME?args=&session=` gives completions, as `user::Choice`s.

use std::path::PathBuf;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use dsh_front_end::completion::{self, Offers};
use dsh_front_end::idle::{InUse, Purpose};
use dsh_front_end::slash;
use dsh_sdk::{Entry, Fault};
use dsh_services::CallContext;
use dsh_services::agents::RunningSessions;
use dsh_services::completion::Completion;
use dsh_services::slash::{Complete, Effect, Run, Slash};
use dsh_services::user::Choice;
use serde::Deserialize;
use serde_json::{Value, json};

use super::folders::new_chats_folder;
use super::{Error, Reply, Routes, Shared};
use crate::app::App;

/// The command that completes and starts a folder's skills and custom commands. Each of those is also a command of
/// its own, but only from shortly after a session has opened there.
const SKILLS: &str = "skills";

pub fn routes() -> Routes {
    Routes::new()
        .route("/commands", get(list))
        .route("/commands/{name}", get(complete).post(run))
        .route("/completions", post(offers))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CommandParams {
    session: Option<String>,
    args: String,
}

pub async fn list(
    State(app): Shared,
    Query(CommandParams { session, .. }): Query<CommandParams>,
) -> Reply<Json<Value>> {
    let _in_use = wake(&app, session.as_deref()).await;
    let cwd = usable_folder_of(&app, session.as_deref()).await?;
    let session = session.filter(|_| cwd.is_some());
    let commands = slash::list(&app.client, session.as_deref()).await?;
    let mut listed = Vec::new();
    for command in &commands {
        let mut described = slash::describe(command);
        described["only_looks"] = command.meta.looks_only.into();
        described["looks_without_args"] = command.meta.looks_without_args.into();
        listed.push(described);
    }
    let context = CallContext { session, cwd, ..CallContext::default() };
    for Choice { value, description, .. } in unlisted_skills(&commands, context).await {
        listed.push(json!({ "name": value, "usage": "", "description": description }));
    }
    Ok(Json(listed.into()))
}

/// The skills of the context's folder that are not among the `commands`.
async fn unlisted_skills(commands: &[Entry<Slash>], context: CallContext) -> Vec<Choice> {
    let Some(skills) = commands.iter().find(|command| command.name == SKILLS && context.cwd.is_some()) else {
        return Vec::new();
    };
    let mut choices = context.scope(skills.call(Complete::default())).await.unwrap_or_default();
    choices.retain(|choice| commands.iter().all(|command| command.name != choice.value));
    choices
}

/// An open session's folder, unless that has got another config than this server's meanwhile.
async fn usable_folder_of(app: &App, session: Option<&str>) -> Result<Option<PathBuf>, Fault> {
    let Some(session) = session else { return Ok(None) };
    let Some(folder) = app.folder_of(session).await? else { return Ok(None) };
    Ok(app.sessions.check_config(&folder).await.is_ok().then_some(folder))
}

/// A session has its own commands only while it is open.
async fn wake(app: &App, session: Option<&str>) -> Option<InUse> {
    Some(super::sessions::wake(app, session?).await)
}

async fn find(app: &App, name: &str, session: Option<&str>) -> Reply<Entry<Slash>> {
    let found = slash::list(&app.client, session).await?.into_iter().find(|command| command.name == name);
    found.ok_or_else(|| Error::missing("command; /help lists them"))
}

pub async fn complete(
    State(app): Shared,
    Path(name): Path<String>,
    Query(line): Query<CommandParams>,
) -> Reply<Json<Vec<Choice>>> {
    let _in_use = wake(&app, line.session.as_deref()).await;
    let cwd = usable_folder_of(&app, line.session.as_deref()).await?;
    let command = find(&app, &name, line.session.as_deref()).await?;
    let open_session = if cwd.is_some() { line.session } else { None };
    let context = CallContext { session: open_session, cwd, ..CallContext::default() };
    match context.scope(command.call(Complete { args: line.args })).await {
        Err(fault) if fault.code == Fault::UNKNOWN_METHOD => Ok(Json(Vec::new())),
        choices => Ok(Json(choices?)),
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CompletionParams {
    /// The input up to the cursor.
    text: String,
    session: Option<String>,
    /// The folder of a chat that has no session yet.
    cwd: Option<PathBuf>,
}

pub async fn offers(State(app): Shared, Json(input): Json<CompletionParams>) -> Reply<Json<Offers>> {
    let CompletionParams { text, session, cwd } = input;
    let _in_use = wake(&app, session.as_deref()).await;
    let folder = match &session {
        Some(session) => app.folder_of(session).await?,
        None => None,
    };
    let session = if folder.is_some() { session } else { None };
    let cwd = match folder {
        Some(folder) => app.sessions.check_config(&folder).await.map(|()| folder),
        None => new_chats_folder(&app, cwd.unwrap_or_default()).await,
    };
    // No message can be sent in such a folder either, and that is where the user learns why.
    let Ok(cwd) = cwd else { return Ok(Json(Offers::default())) };
    let context = CallContext { session, cwd: Some(cwd), ..CallContext::default() };
    let mut offers = context.clone().scope(completion::offers(&app.client, &text)).await;
    if context.session.is_none()
        && let Some(start) = text.strip_prefix('/').filter(|start| !start.contains(char::is_whitespace))
    {
        let commands = slash::list(&app.client, None).await?;
        for Choice { value, description, .. } in unlisted_skills(&commands, context).await {
            if value.starts_with(start) {
                offers.replaces.clone_from(&text);
                offers.choices.push(Completion {
                    value: format!("/{value}"),
                    description,
                    ..Completion::default()
                });
            }
        }
    }
    Ok(Json(offers))
}

pub async fn run(
    State(app): Shared,
    Path(name): Path<String>,
    Json(mut line): Json<CommandParams>,
) -> Reply<Json<Effect>> {
    let mut context = CallContext::default();
    let mut turn_guard = None;
    let _in_use;
    if let Some(session) = &line.session {
        (context, _in_use) = app.open(session, Purpose::Work).await?;
    }
    let command = match find(&app, &name, line.session.as_deref()).await {
        Ok(command) => command,
        Err(missing) => {
            let commands = slash::list(&app.client, line.session.as_deref()).await?;
            if unlisted_skills(&commands, context.clone()).await.iter().all(|skill| skill.value != name) {
                return Err(missing);
            }
            line.args = format!("{name} {}", line.args);
            find(&app, SKILLS, line.session.as_deref()).await?
        }
    };
    if let Some(session) = &line.session
        && !command.meta.runs_during_turn(&line.args)
    {
        turn_guard = app.turn_lock(session).try_lock_owned().ok();
        if turn_guard.is_none()
            || app.client.list::<RunningSessions>(None).await?.iter().any(|it| it.name == *session)
        {
            return Err(Error::new(
                StatusCode::CONFLICT,
                "busy",
                "a command cannot run during a turn; wait, or stop it",
            ));
        }
    }
    let effect = context.scope(command.call(Run { args: line.args.trim().to_owned() })).await;
    drop(turn_guard);
    app.bump_revision();
    Ok(Json(effect?))
}
