//! `rewind`: takes the conversation, the files, or both, back to just before a turn, and shows what has changed.

mod activity;
mod changes;
mod checkpoint;
mod cleanup;
mod copies;
mod effects;
mod history;
mod record;
mod record_many;
mod report;
mod restore;
mod review;
mod timeline;
mod undo;

use std::cell::Cell;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use dsh_sdk::{Host, Plugin, Result};
use dsh_services::changes::Changes;
use dsh_services::content::Block;
use dsh_services::events::{Rewound, UserMessage};
use dsh_services::files::{FileHooks, Files};
use dsh_services::log::{self, Log};
use dsh_services::sandbox::Sandbox;
use dsh_services::sessions::Sessions;
use dsh_services::slash::{self, Effect, Slash, SlashMeta};
use dsh_services::subagents::Subagents;
use dsh_services::user::Choice;
use dsh_services::{CallContext, SessionMap};
use dsh_text::{count, one_line};
use schemars::JsonSchema;
use serde::Deserialize;

use self::checkpoint::SessionState;
use self::copies::Copies;
use self::history::Turn;
use self::report::{Report, indented, section};
use self::restore::{OnConflict, RestorePlan, Restored};

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        Plugin::new("rewind", start)
            .description(
                "Takes the conversation and the files back to an earlier turn; /rewind, /diff and /review",
            )
            .provides::<Changes>()
            .follows::<Files>()
            .follows::<Sessions>()
            .uses::<Log>()
            .uses::<Sandbox>()
            .uses::<Subagents>()
            .starts("git")
            .writes("copies of the workspace's files, in `checkpoints` in the data folder")
            .writes("copies of the files that the agent changes, in `rewind` in the data folder")
            .writes("the files that you have it restore, through the `files` service")
            .without_io()
            .unmappable()
            .dormant(),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

const USAGE: &str = "[TURN [conversation|files|both|preview] | undo [N]] [skip|force]";
const SCOPES: [(&str, Scope, &str); 3] = [
    ("both", Scope::Both, "The conversation and the files"),
    ("conversation", Scope::Conversation, "Leave the files as they are"),
    ("files", Scope::Files, "Leave the conversation as it is"),
];
const LINE_CHARS: usize = 70;
const TURN_RUNNING: &str = "a turn is running; cancel it first";

/// What a rewind takes back.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Both,
    Conversation,
    Files,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Config {
    /// Whether the workspace is recorded before a turn's first change, so that commands can be undone. Without that,
    /// only the file tools' edits are.
    checkpoints: bool,
    /// A workspace with more files, apart from ignored ones, has no checkpoints.
    max_workspace_files: usize,
    /// A workspace with more bytes to copy has no checkpoints.
    max_workspace_bytes: u64,
    /// The size of the largest file that is kept, in bytes. A change of a larger one cannot be undone.
    max_file_bytes: usize,
    /// How many bytes of copies are kept, for all sessions together. The oldest go first.
    max_total_bytes: u64,
    /// How many days a copy is kept after it was last made.
    #[schemars(range(min = 1))]
    keep_days: u32,
    /// More tools that change nothing but files, through `files`, and do not say so by their kind.
    file_tools: Vec<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            checkpoints: true,
            max_workspace_files: 100_000,
            max_workspace_bytes: 500_000_000,
            max_file_bytes: 16_000_000,
            max_total_bytes: 1_000_000_000,
            keep_days: 30,
            file_tools: Vec::new(),
        }
    }
}

struct Rewind {
    host: Host,
    config: Config,
    copies: Copies,
    /// The folder of the workspaces' checkpoint stores.
    stores: PathBuf,
    sessions: SessionMap<SessionState>,
    /// The bytes copied since the last sweep. It starts full, so that the first copy brings one.
    unswept: Cell<u64>,
}

async fn start(host: Host, config: Config) -> Result<()> {
    let copies = Copies {
        folder: host.environment().folders.data.join("rewind"),
        max_age: Duration::from_secs(u64::from(config.keep_days) * 86_400),
        max_bytes: config.max_total_bytes,
    };
    let stores = host.environment().folders.data.join("checkpoints");
    cleanup::add_cleaner(&host, cleanup::Folders { copies: copies.folder.clone(), stores: stores.clone() });
    let sessions = SessionMap::new(&host);
    let state = Rc::new(Rewind {
        host: host.clone(),
        config,
        copies,
        stores,
        sessions,
        unswept: Cell::new(u64::MAX),
    });
    if state.config.checkpoints {
        checkpoint::add_hooks(&state);
    }
    changes::add(&state);
    review::add(&state);
    host.entry::<FileHooks>("rewind", ())
        .state(Rc::clone(&state))
        .on(Rewind::changing)
        .on(Rewind::changed)
        .on(Rewind::changing_many)
        .on(Rewind::changed_many)
        .add();
    host.entry::<Slash>("rewind", SlashMeta::listing(USAGE, "List the turns, or go back to just before one"))
        .state(state)
        .on(Rewind::command)
        .on(Rewind::complete)
        .add();
    Ok(())
}

impl Rewind {
    async fn complete(&self, slash::Complete { args }: slash::Complete) -> Result<Vec<Choice>> {
        if let Some((turn, _)) = args.trim_start().split_once(' ') {
            if turn == "undo" {
                return Ok(Vec::new());
            }
            let scopes = SCOPES.map(|(scope, _, meaning)| Choice::new(format!("{turn} {scope}"), meaning));
            let preview = Choice::new(format!("{turn} preview"), "Only show which files would change");
            return Ok(scopes.into_iter().chain([preview]).collect());
        }
        let in_session = CallContext::try_current()?.session.is_some();
        let turns = if in_session { history::turns(&self.host).await? } else { Vec::new() };
        Ok(turns.iter().rev().map(|turn| Choice::new(turn.number.to_string(), describe(turn))).collect())
    }

    async fn command(&self, slash::Run { args }: slash::Run) -> Result<Effect> {
        let turns = history::turns(&self.host).await?;
        let Some(last) = turns.last() else {
            return Ok("There is no turn to go back to yet.".to_owned().into());
        };
        let mut words: Vec<_> = args.split_whitespace().collect();
        let on_conflict = match words[..] {
            [_, .., "skip"] => OnConflict::Skip,
            [_, .., "force"] => OnConflict::Force,
            _ => OnConflict::Stop,
        };
        if on_conflict != OnConflict::Stop {
            words.pop();
        }
        let (number, scope_name) = match words[..] {
            [] => {
                let lines: String =
                    turns.iter().map(|turn| format!("{:>4}  {}\n", turn.number, describe(turn))).collect();
                let mut text =
                    format!("{lines}Go back to just before one with /rewind TURN [conversation|files|both].");
                text += "\nSee first which files would change with /rewind TURN preview.";
                if let Some(last) = self.last_restoring().await? {
                    text += &format!(
                        "\nGet back what a rewind replaced with /rewind undo N; the last is {last}."
                    );
                }
                return Ok(text.into());
            }
            ["undo"] | ["undo", _] => {
                ensure!(last.ended, TURN_RUNNING);
                return Ok(self.undo(words.get(1).copied(), on_conflict).await?.into());
            }
            [number, "preview"] => {
                ensure!(last.ended, TURN_RUNNING);
                let since = self.since(history::find(&turns, number)?).await?;
                let plan = self.plan(since.timeline.histories(&since.activity), on_conflict).await;
                return Ok(report::preview(&plan).into());
            }
            [number] => (number, "both"),
            [number, scope] => (number, scope),
            _ => bail!("the usage is /rewind {USAGE}"),
        };
        let known = SCOPES.into_iter().find(|(name, ..)| *name == scope_name);
        let (_, scope, _) = known.with_context(|| format!("the usage is /rewind {USAGE}"))?;
        let turn = history::find(&turns, number)?;
        ensure!(last.ended, TURN_RUNNING);
        let retry = format!("/rewind {} {scope_name}", turn.number);
        let text = self.rewind(turn, scope, on_conflict, &retry).await?;
        Ok(Effect { draft: turn.message.clone(), ..text.into() })
    }

    /// `retry` is the command that the user can repeat with `skip` or `force`.
    async fn rewind(
        &self,
        turn: &Turn,
        scope: Scope,
        on_conflict: OnConflict,
        retry: &str,
    ) -> Result<String> {
        let number = turn.number;
        let since = self.since(turn).await?;
        let files = since.timeline.histories(&since.activity);
        let not_undone = self.other_effects(&since, scope != Scope::Conversation).await?;
        let mut report = Report { not_undone, ..Report::default() };
        if scope == Scope::Conversation {
            report.left = self.still_changed(files).await;
        } else {
            let RestorePlan { steps, conflicts, foreign, impossible } = self.plan(files, on_conflict).await;
            let way_out = format!("To leave those files as they are and rewind the rest: {retry} skip");
            ensure!(
                on_conflict != OnConflict::Stop || conflicts.is_empty(),
                "nothing was rewound, because it would overwrite changes that are not the agent's:{}\n{way_out}\n\
                 To overwrite them: {retry} force",
                indented(&conflicts)
            );
            let Restored { done, failed, undo } = self.restore(steps).await?;
            report.undo = undo;
            report.restored = done;
            report.left = [conflicts, foreign].concat();
            report.not_undone = [impossible, failed.clone(), report.not_undone].concat();
            if on_conflict != OnConflict::Skip && !failed.is_empty() {
                if !report.restored.is_empty() {
                    self.tell_model(report.for_model_after_files(turn)).await?;
                }
                bail!(
                    "the conversation stays, because not every file could be put back:{}{}\n{way_out}",
                    indented(&failed),
                    section("These were:", &report.restored)
                );
            }
        }

        if scope == Scope::Files {
            self.tell_model(report.for_model_after_files(turn)).await?;
        } else {
            let notice = Some(format!("The conversation goes on from before turn {number}."));
            log::append(&self.host, &Rewound { before: turn.start, notice }).await?;
            self.tell_model(report.for_model_after_conversation()).await?;
        }
        Ok(report.for_user(turn, scope != Scope::Files))
    }

    async fn tell_model(&self, text: Option<String>) -> Result<()> {
        if let Some(text) = text {
            let source = Some(self.host.row().to_owned());
            log::append(&self.host, &UserMessage { content: vec![Block::text(text)], source }).await?;
        }
        Ok(())
    }
}

fn describe(turn: &Turn) -> String {
    let mut line = turn
        .message
        .as_deref()
        .map_or_else(|| "(begun by a plugin)".to_owned(), |message| one_line(message, LINE_CHARS));
    if !turn.files.is_empty() {
        line += &format!("  [{}]", count(turn.files.len(), "file"));
    }
    if turn.rewound { line + "  [rewound]" } else { line }
}
