//! `claude-hooks`: runs the hooks in a trusted project's Claude Code settings.

mod call;
mod events;
mod run;
mod settings;

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::anyhow;
use dsh_project::ProjectFile;
use dsh_sdk::control::Secrets;
use dsh_sdk::{Host, NoConfig, Plugin, Registration, Result};
use dsh_services::input::{BeforeInput, InputHook};
use dsh_services::log::Log;
use dsh_services::processes::Processes;
use dsh_services::slash::{self, Effect, Slash, SlashMeta};
use dsh_services::tools::{AfterTool, BeforeTool};
use dsh_services::turn::{AfterTurn, BeforeTurn, Begin};
use dsh_services::{CallContext, SessionMap, order};
use dsh_text::{WarnOnce, clip, one_line};
use futures_util::future::join_all;
use serde_json::{Value, json};

use self::run::Answer;
use self::settings::{Event, Hook, Settings};

const FILES: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];
/// Limit: A text from one of Claude Code's hooks. The rest is cut.
const MAX_TEXT_CHARS: usize = 16_000;
const MAX_WARNING_CHARS: usize = 500;

pub fn plugin() -> Plugin {
    Plugin::new("claude-hooks", start)
        .description("Runs a trusted project's Claude Code hooks")
        .uses::<Log>()
        .uses::<Processes>()
        .trusts(FILES[0])
        .trusts(FILES[1])
        .without_io()
        .dormant()
        .unmappable()
}

struct ClaudeHooks {
    host: Host,
    loaded: RefCell<Loaded>,
    /// For each session that has started, its last clear or summary at that time.
    started: SessionMap<Option<u64>>,
    /// For each session, how many ends of a turn have been refused in a row.
    stop_blocks: SessionMap<u32>,
    warnings: WarnOnce,
}

#[derive(Default)]
struct Loaded {
    /// What the settings were read from. A trusted copy never changes.
    files: Vec<ProjectFile>,
    settings: Rc<Settings>,
    entries: Vec<Registration>,
}

async fn start(host: Host, _: NoConfig) -> Result<()> {
    let cwd = &host.environment().cwd;
    // A dormant row has no files, so its turns need no hook. Its entries are those of a start with no workspace.
    let has_workspace = cwd.is_absolute();
    let hooks = Rc::new(ClaudeHooks {
        host: host.clone(),
        loaded: RefCell::default(),
        started: SessionMap::new(&host),
        stop_blocks: SessionMap::new(&host),
        warnings: WarnOnce::default(),
    });
    let meta = SlashMeta::looking("", "List the project's Claude Code hooks");
    host.entry::<Slash>("hooks", meta).shared_state(Rc::clone(&hooks)).on(ClaudeHooks::list).add();
    if has_workspace {
        let submit = async |hooks: &Rc<ClaudeHooks>, input| {
            hooks.refresh().await?;
            hooks.submit_prompt(input).await
        };
        let begin = async |hooks: &Rc<ClaudeHooks>, _: Begin| {
            hooks.refresh().await?;
            hooks.start_session().await
        };
        let name = host.row();
        host.entry::<BeforeInput>(name, InputHook::default())
            .shared_state(Rc::clone(&hooks))
            .on(submit)
            .add();
        host.entry::<BeforeTurn>(name, ()).shared_state(hooks).on(begin).add();
    }
    Ok(())
}

impl ClaudeHooks {
    /// Follows the latest `dsh trust`. Only the points that have a hook get an entry.
    async fn refresh(self: &Rc<Self>) -> Result<()> {
        let files = dsh_project::files(&self.host, &FILES).await?;
        let mut loaded = self.loaded.borrow_mut();
        if loaded.files == files {
            return Ok(());
        }
        let settings = self.read(&files);
        let has = |events: &[Event]| settings.hooks.iter().any(|hook| events.contains(&hook.event));
        let host = &self.host;
        let name = host.row();
        loaded.entries.drain(..).for_each(Registration::remove);
        if has(&[Event::PreToolUse]) {
            loaded
                .entries
                .push(host.entry::<BeforeTool>(name, ()).state(Rc::clone(self)).on(Self::before_tool).add());
        }
        if has(&[Event::PostToolUse, Event::PostToolUseFailure]) {
            loaded
                .entries
                .push(host.entry::<AfterTool>(name, ()).state(Rc::clone(self)).on(Self::after_tool).add());
        }
        if has(&[Event::Stop, Event::SubagentStop]) {
            let entry = host.entry::<AfterTurn>(name, ()).priority(order::JUDGE);
            loaded.entries.push(entry.state(Rc::clone(self)).on(Self::stop).add());
        }
        loaded.files = files;
        loaded.settings = Rc::new(settings);
        Ok(())
    }

    fn read(&self, files: &[ProjectFile]) -> Settings {
        let mut settings = Settings::default();
        for file in files {
            let ignored = format!("the hooks in {} are ignored", file.shown());
            let Some(copy) = &file.copy else {
                let mut untrusted = Settings::default();
                if untrusted.read(&file.folder.join(file.name), &file.folder).is_ok()
                    && !untrusted.hooks.is_empty()
                {
                    let command = file.trust_command();
                    self.warn(&format!(
                        "{ignored}, because it is not trusted; read it, then run `{command}`"
                    ));
                }
                continue;
            };
            if let Err(error) = settings.read(copy, &file.folder) {
                self.warn(&format!("{ignored}: {error:#}"));
            }
        }
        if settings.is_disabled {
            return Settings::default();
        }
        if !settings.unsupported.is_empty() {
            let names = Vec::from_iter(settings.unsupported.iter().map(String::as_str)).join(", ");
            self.warn(&format!("these Claude Code hooks are not supported, and do not run: {names}"));
        }
        settings
    }

    /// Runs the hooks of `event` that fit one of `names`, side by side. It fails if one cannot be run at all.
    async fn ask(&self, event: Event, names: &[&str], mut input: Value) -> Result<Answer> {
        let settings = Rc::clone(&self.loaded.borrow().settings);
        let hooks = settings.matching(event, names);
        let mut all = Answer::default();
        if hooks.is_empty() {
            return Ok(all);
        }
        input["hook_event_name"] = json!(event);
        input["session_id"] = json!(CallContext::session()?);
        let cwd = self.cwd()?;
        input["cwd"] = json!(cwd);
        input["transcript_path"] = json!("");
        input["permission_mode"] = json!(if self.is_planning().await { "plan" } else { "default" });
        let secrets = self.host.call(Secrets {}).await?;
        let runs = join_all(
            hooks.iter().map(|hook| run::execute(&self.host, hook, self.folder_for(hook, &cwd), &input)),
        )
        .await;
        for (hook, ended) in hooks.iter().zip(runs) {
            let label = format!("the {event:?} hook `{}`", one_line(&hook.command, 80));
            let ended =
                ended.map_err(|error| anyhow!(secrets.hide(format!("{label} could not run: {error:#}"))))?;
            match ended.answer(event) {
                Ok(_) if hook.is_async => {}
                Ok((answer, message)) => {
                    all.add(answer);
                    if let Some(message) = message {
                        tracing::warn!("{}", one_line(&secrets.hide(message), MAX_WARNING_CHARS));
                    }
                }
                Err(error) => self.warn(&secrets.hide(format!("{label}, in the sandbox, failed: {error:#}"))),
            }
        }
        // These go to the model after the cap and the redaction of a tool's own output.
        for text in all.texts().into_iter().flatten() {
            *text = clip(&secrets.hide(std::mem::take(text)), MAX_TEXT_CHARS);
        }
        Ok(all)
    }

    async fn list(self: &Rc<Self>, _: slash::Run) -> Result<Effect> {
        self.refresh().await?;
        let settings = Rc::clone(&self.loaded.borrow().settings);
        let running = settings.hooks.iter().map(|hook| format!("{:?}: {}", hook.event, hook.command));
        let others = settings.unsupported.iter().map(|name| format!("Not supported: {name}"));
        let lines: Vec<_> = running.chain(others).map(|line| one_line(&line, 200)).collect();
        if lines.is_empty() {
            return Ok(format!("No hooks run. Those in {} count after `dsh trust`.", FILES[0]).into());
        }
        Ok(lines.join("\n").into())
    }

    fn cwd(&self) -> Result<PathBuf> {
        Ok(CallContext::try_current()?.cwd.unwrap_or_else(|| self.host.environment().cwd.clone()))
    }

    /// Where a hook runs for a session in `cwd`. The relative paths of the root's hooks start at the root, which
    /// for a session in a worktree is that worktree's.
    fn folder_for(&self, hook: &Hook, cwd: &Path) -> PathBuf {
        let environment = self.host.environment();
        let folder = if hook.project == environment.cwd { cwd } else { dsh_project::root(cwd, environment) };
        folder.to_owned()
    }

    fn warn(&self, text: &str) {
        self.warnings.warn(one_line(text, MAX_WARNING_CHARS));
    }
}
