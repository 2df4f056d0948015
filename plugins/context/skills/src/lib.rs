//! Skills: instructions that the model loads on demand. Commands and subagents are defined in the same way.

mod agents;
mod arguments;
mod catalog;
mod commands;
mod document;
mod layout;
mod listing;
mod skill;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, ensure};
use dsh_sdk::cache::{self, Topic};
use dsh_sdk::config::ConfigPath;
use dsh_sdk::control::Secrets;
use dsh_sdk::{Host, Plugin, Result, blocking};
use dsh_services::prompt::{Render, Section, Sections};
use dsh_services::sandbox::check_read;
use dsh_services::tools::{Tool, ToolKind};
use dsh_services::turn::{AfterTurn, Ending, Sequel};
use dsh_services::{CallContext, SessionMap};
use dsh_text::WarnOnce;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::catalog::{Catalog, Sources};
use crate::commands::Commands;
use crate::skill::Origin;

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        Plugin::new("skills", start)
            .description("Instructions that load on demand: the skill tool, /skills and /NAME")
            .without_io()
            .unmappable(),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Config {
    /// More folders of skills. They come after the project's and before yours.
    roots: Vec<ConfigPath>,
    /// The names of skills to leave out.
    exclude: Vec<String>,
    /// Whether the skills that come with dsh are there.
    bundled: bool,
    /// The most bytes of the list in the prompt. Past it, with a warning, long descriptions are cut, then all are
    /// dropped, and then the last names.
    #[schemars(range(min = 500, max = 1_000_000))]
    max_list_bytes: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { roots: Vec::new(), exclude: Vec::new(), bundled: true, max_list_bytes: 8_000 }
    }
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    name: String,
}

struct Skills {
    host: Host,
    sources: Sources,
    max_list_bytes: usize,
    /// What the last scan of each folder found.
    catalogs: RefCell<HashMap<PathBuf, Rc<Catalog>>>,
    sections: SessionMap<TurnSection>,
    commands: RefCell<Commands>,
    warnings: WarnOnce,
}

/// The prompt's section, as it was made for a session's latest turn.
struct TurnSection {
    turn: u64,
    text: String,
    /// Dropping it removes the cached reply.
    topic: Topic,
}

async fn start(host: Host, config: Config) -> Result<()> {
    let skills = Rc::new(Skills {
        host: host.clone(),
        sources: Sources::new(host.environment(), &config),
        max_list_bytes: config.max_list_bytes,
        catalogs: RefCell::default(),
        sections: SessionMap::new(&host),
        commands: RefCell::default(),
        warnings: WarnOnce::default(),
    });
    host.entry::<Sections>("skills", Section::default())
        .shared_state(Rc::clone(&skills))
        .on_cached(&["session", "cwd", "turn"], Skills::render)
        .add();
    // So that a skill which the turn has written is a command by the time the user can type.
    let rescan = async |skills: &Rc<Skills>, _: Ending| skills.current().map(|_| Sequel::default());
    host.entry::<AfterTurn>("skills", ()).shared_state(Rc::clone(&skills)).on(rescan).add();
    let loader = Rc::clone(&skills);
    Tool::new("skill", "Loads a skill's instructions.")
        .kind(ToolKind::Read)
        .read_only()
        .add(&host, async move |Args { name }| loader.load(&name).await);
    // This cannot wait: the first line of piped input may be a skill's command.
    skills.scan(host.environment().cwd.clone());
    commands::start(&skills);
    agents::start(&host, dsh_project::home(host.environment()));
    Ok(())
}

impl Skills {
    /// Looks at a folder's skills again. Only files that have changed are read.
    /// That is a few system calls as a rule, and so not worth another thread.
    fn scan(&self, cwd: PathBuf) -> Rc<Catalog> {
        let catalog = Rc::new(self.sources.scan(&cwd, self.host.environment(), self.known(&cwd).as_deref()));
        self.catalogs.borrow_mut().insert(cwd, Rc::clone(&catalog));
        catalog
    }

    fn known(&self, cwd: &Path) -> Option<Rc<Catalog>> {
        self.catalogs.borrow().get(cwd).cloned()
    }

    fn cwd(&self) -> Result<PathBuf> {
        Ok(CallContext::try_current()?.cwd.unwrap_or_else(|| self.host.environment().cwd.clone()))
    }

    /// The skills of the call's folder as they are now, with the commands brought up to date.
    fn current(self: &Rc<Self>) -> Result<Rc<Catalog>> {
        let catalog = self.scan(self.cwd()?);
        for warning in &catalog.warnings {
            self.warnings.warn(warning);
        }
        commands::update(self);
        Ok(catalog)
    }

    /// Those of the current skills that may reach the model. The agent could have made a link, to have a hidden
    /// file read out to it.
    async fn readable(self: &Rc<Self>) -> Result<Catalog> {
        let current = self.current()?;
        let mut readable = current.emptied();
        for skill in &current.skills {
            if let Origin::File(source) = &skill.origin
                && source.real != source.path
                && !self.sources.is_users(&source.path)
                && let Err(fault) = check_read(&self.host, &source.real).await
            {
                readable.warn(&source.path, &format!("is left out: {fault}"));
                continue;
            }
            readable.skills.push(skill.clone());
        }
        readable.warnings.iter().for_each(|warning| self.warnings.warn(warning));
        Ok(readable)
    }

    /// The list holds for a whole turn, so that its steps touch no file and keep their cached prefix.
    async fn render(self: &Rc<Self>, _: Render) -> Result<String> {
        let CallContext { session, turn, .. } = CallContext::try_current()?;
        let (Some(session), Some(turn)) = (session, turn) else {
            cache::skip();
            return self.section().await;
        };
        if self.sections.read(&session, |section| section.turn) != Some(turn) {
            let text = self.section().await?;
            self.sections.insert(&session, TurnSection { turn, text, topic: Topic::new(&self.host) });
        }
        let text = self.sections.read(&session, |section| {
            section.topic.read();
            section.text.clone()
        });
        text.context("the session has closed")
    }

    async fn section(self: &Rc<Self>) -> Result<String> {
        let catalog = self.readable().await?;
        let (text, whole) = listing::section(&catalog.for_model(), self.max_list_bytes);
        if !whole {
            let most = self.max_list_bytes;
            self.warnings
                .warn(format!("the model's list of skills is cut to {most} bytes (skills.max_list_bytes)"));
        }
        self.hide_secrets(text).await
    }

    async fn load(self: &Rc<Self>, name: &str) -> Result<String> {
        let catalog = self.readable().await?;
        if name.trim().is_empty() {
            return Ok(listing::section(&catalog.for_model(), usize::MAX).0);
        }
        let skill = catalog.find(name, |skill| skill.header.for_model)?.clone();
        ensure!(skill.header.for_model, "only the user can start the skill `{}`", skill.name);
        let session = CallContext::current().session;
        blocking(move || skill.load(None, session)).await
    }

    /// For text that reaches the model other than as a tool's result, which the `redact` row sees.
    async fn hide_secrets(&self, text: String) -> Result<String> {
        Ok(self.host.call(Secrets {}).await?.hide(text))
    }
}
