//! `modes`: the profile's modes, and which of them each session is in.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::Context;
use dsh_sdk::{Host, Plugin, Result};
use dsh_services::CallContext;
use dsh_services::events::EventData;
use dsh_services::log::{self, Append, Log};
use dsh_services::modes::{Adapt, Choose, Current, List, Mode, Modes};
use dsh_services::settings::SessionSetting;
use dsh_services::slash::{self, Effect, Slash, SlashMeta};
use dsh_services::user::Choice;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        Plugin::new("modes", start)
            .description("Named choices of tools and prompt sections")
            .provides::<Modes>()
            .uses::<Log>()
            .flag("mode", "mode")
            .without_io()
            .unmappable(),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Config {
    /// The mode; by default, the one that a session was last in, or `standard`.
    mode: Option<String>,
    /// The modes, by name.
    modes: Table,
}

/// The bundled ones are fields, so that they stay when a layer adds another.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Table {
    /// The usual mode, with all but the opt-in tools.
    standard: Definition,
    /// A persistent shell and an editor, with no prompt sections.
    minimal: Definition,
    /// One tool, `run_code`, whose programs call the others.
    code: Definition,
    /// The usual tools, and those that write and try plugins.
    creator: Definition,
    #[serde(flatten)]
    others: BTreeMap<String, Definition>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Definition {
    /// What it is for.
    description: String,
    /// Patterns for its tools: `NAME`, `ROW/NAME`, `ROW/*` or `*`, or any of them after `!`.
    tools: Vec<String>,
    /// Patterns for the tools that its programs can call; by default, the same.
    program_tools: Option<Vec<String>>,
    /// Patterns for its prompt sections.
    sections: Vec<String>,
    /// Replaces the start of the system prompt.
    persona: Option<String>,
}

impl Default for Definition {
    fn default() -> Self {
        let Mode { description, tools, program_tools, sections, persona, .. } = Mode::default();
        Self { description, tools, program_tools, sections, persona }
    }
}

impl Default for Table {
    fn default() -> Self {
        let words = |patterns: &str| patterns.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
        let mode = |description: &str, tools, sections| Definition {
            description: description.to_owned(),
            tools: words(tools),
            sections: words(sections),
            ..Definition::default()
        };
        let code = mode("One tool, which runs a program that calls the others", "run_code", "* run_code");
        Self {
            standard: mode("Every tool", "*", "*"),
            minimal: mode("A persistent shell and an editor", "bash str_replace_editor", ""),
            code: Definition { program_tools: Some(words("*")), ..code },
            creator: mode("Also tools to write, try and install plugins", "* creator/*", "* creator/*"),
            others: BTreeMap::new(),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Chosen {
    name: String,
}

impl EventData for Chosen {
    const TYPE: &'static str = "mode.choice";
}

#[derive(Serialize, Deserialize)]
struct Adapted(Adapt);

impl EventData for Adapted {
    const TYPE: &'static str = "modes.adapted";
}

struct State {
    host: Host,
    /// The first is the default.
    modes: Vec<Mode>,
    configured: Option<String>,
    setting: SessionSetting<Chosen>,
}

async fn start(host: Host, Config { mode, modes }: Config) -> Result<()> {
    let Table { standard, minimal, code, creator, others } = modes;
    let bundled = [("standard", standard), ("minimal", minimal), ("code", code), ("creator", creator)];
    let named = bundled.into_iter().map(|(name, mode)| (name.to_owned(), mode)).chain(others);
    let modes = named.map(|(name, Definition { description, tools, program_tools, sections, persona })| {
        Mode { name, description, tools, program_tools, sections, persona }
    });
    let setting = SessionSetting::new(&host, mode.as_ref());
    let state = Rc::new(State { host: host.clone(), modes: modes.collect(), configured: mode, setting });
    if let Some(name) = &state.configured {
        state.named(name)?;
    }
    host.provide::<Modes>()
        .state(Rc::clone(&state))
        .on_cached(&["session"], async |state: &State, _: Current| state.adapted().await)
        .on_cached(&[], async |state: &State, _: List| Ok(state.modes.clone()))
        .on(async |state: &State, Choose { name }| state.choose(name).await)
        .on(async |state: &State, adapt| log::append_unnested(&state.host, &Adapted(adapt)).await.map(drop))
        .add();
    let choice = |mode: &Mode| Choice::new(&mode.name, &mode.description);
    host.entry::<Slash>("mode", SlashMeta::listing("[NAME]", "Show the modes, or change to one"))
        .state(state)
        .on(State::command)
        .on(async move |state: &State, _: slash::Complete| Ok(state.modes.iter().map(choice).collect()))
        .add();
    Ok(())
}

impl State {
    fn named(&self, name: &str) -> Result<&Mode> {
        self.modes.iter().find(|mode| mode.name == name).with_context(|| {
            let names: Vec<_> = self.modes.iter().map(|mode| mode.name.as_str()).collect();
            format!("there is no mode `{name}`; the modes are {}", names.join(", "))
        })
    }

    /// The session's choice if that applies, or else the config's mode, or else the default.
    async fn current(&self) -> Result<&Mode> {
        if let Some(Chosen { name }) = self.setting.get().await?
            && let Ok(mode) = self.named(&name)
        {
            return Ok(mode);
        }
        let Some(name) = &self.configured else { return Ok(&self.modes[0]) };
        if CallContext::try_current()?.session.is_some() {
            self.log_configured(name).await?;
        }
        self.named(name)
    }

    /// The current mode, with the parts that have been replaced for the session.
    async fn adapted(&self) -> Result<Mode> {
        let mut mode = self.current().await?.clone();
        if CallContext::try_current()?.session.is_some()
            && let Some((Adapted(adapt), _)) = log::latest(&self.host).await?
        {
            mode.tools = adapt.tools.unwrap_or(mode.tools);
            mode.program_tools = adapt.program_tools.or(mode.program_tools);
            mode.persona = adapt.persona.or(mode.persona);
        }
        Ok(mode)
    }

    /// Logs the config's mode as the session's, so that it holds after a resume without the flag.
    async fn log_configured(&self, name: &str) -> Result<()> {
        let logged = self.setting.choice_of(&CallContext::session()?).await?;
        if logged.is_none_or(|choice| choice.value.name != name) {
            // Several callers may get here at once.
            let choice = Append::of(&Chosen { name: name.to_owned() })?;
            self.host.call(Append { parent: None, if_changed: true, ..choice }).await?;
        }
        Ok(())
    }

    async fn choose(&self, name: String) -> Result<()> {
        self.named(&name)?;
        self.setting.set(&Chosen { name }).await
    }

    async fn command(&self, slash::Run { args }: slash::Run) -> Result<Effect> {
        if !args.is_empty() {
            self.choose(args.clone()).await?;
            return Ok(format!("The mode is now {args}.").into());
        }
        let current = self.current().await?;
        let width = self.modes.iter().map(|mode| mode.name.len()).max().unwrap_or(0);
        let line = |mode: &Mode| {
            format!("{} {:width$}  {}", if mode == current { "*" } else { " " }, mode.name, mode.description)
        };
        Ok(self.modes.iter().map(line).collect::<Vec<_>>().join("\n").into())
    }
}
