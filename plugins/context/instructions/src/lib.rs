//! `instructions`: the prompt section with the user's and the project's `AGENTS.md` and `CLAUDE.md`.

mod imports;
mod rules;
mod search;
mod subfolders;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use dsh_sdk::cache::{self, Topic};
use dsh_sdk::control::Secrets;
use dsh_sdk::{Host, Plugin, Result};
use dsh_services::log::Log;
use dsh_services::prompt::{Render, Section, Sections};
use dsh_services::sandbox::Sandbox;
use dsh_services::{CallContext, SessionMap};
use dsh_text::WarnOnce;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::search::{Found, InstructionFile, Owner, Search};
use crate::subfolders::Given;

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        Plugin::new("instructions", start)
            .description("Gives the model AGENTS.md and CLAUDE.md")
            .uses::<Sandbox>()
            .uses::<Log>()
            .without_io()
            .unmappable(),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

const HEADING: &str = "Follow these instruction files. A later one outranks an earlier one, and the user's messages outrank all.";

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Config {
    /// The names that are looked for in each folder, in order. One that ends in `/` is a folder of rules.
    names: Vec<String>,
    /// The most bytes of instructions in the prompt, or in one result. Past it, the largest files are cut, with a
    /// warning.
    #[schemars(range(min = 1, max = 16_000_000))]
    max_bytes: usize,
}

impl Default for Config {
    fn default() -> Self {
        let names = [
            "AGENTS.md",
            "CLAUDE.md",
            ".claude/CLAUDE.md",
            ".claude/rules/",
            "AGENTS.local.md",
            "CLAUDE.local.md",
        ];
        Self { names: names.map(str::to_owned).into(), max_bytes: 65_536 }
    }
}

struct Instructions {
    host: Host,
    config: Config,
    texts: SessionMap<TurnText>,
    given: SessionMap<Given>,
    warnings: WarnOnce,
}

/// The section for one turn. It holds for all its steps, so that they touch no file and keep their cached prefix.
struct TurnText {
    turn: u64,
    loaded: Rc<Loaded>,
    /// What the cached reply depends on, so that it goes with this.
    topic: Topic,
}

/// The section for a folder, and what it was made of.
struct Loaded {
    cwd: PathBuf,
    root: PathBuf,
    found: Found,
    section: String,
}

async fn start(host: Host, config: Config) -> Result<()> {
    let plugin = Rc::new(Instructions {
        host: host.clone(),
        config,
        texts: SessionMap::new(&host),
        given: SessionMap::new(&host),
        warnings: WarnOnce::default(),
    });
    subfolders::add_hooks(&plugin);
    host.entry::<Sections>("instructions", Section::default())
        .state(plugin)
        .on_cached(&["session", "cwd", "turn"], Instructions::render)
        .add();
    Ok(())
}

impl Instructions {
    async fn render(&self, _: Render) -> Result<String> {
        let context = CallContext::try_current()?;
        let cwd = context.cwd.as_ref().unwrap_or(&self.host.environment().cwd);
        let CallContext { session: Some(session), turn: Some(turn), .. } = &context else {
            cache::skip();
            return Ok(self.load(cwd).await?.section);
        };
        if self.texts.read(session, |known| known.turn) != Some(*turn) {
            let loaded = Rc::new(self.load(cwd).await?);
            self.texts.insert(session, TurnText { turn: *turn, loaded, topic: Topic::new(&self.host) });
        }
        let text = self.texts.read(session, |known| {
            known.topic.read();
            known.loaded.section.clone()
        });
        Ok(text.unwrap_or_default())
    }

    /// The user's own files first, and then the project's, from its root down to `cwd`.
    async fn load(&self, cwd: &Path) -> Result<Loaded> {
        let cwd = dunce::canonicalize(cwd).unwrap_or_else(|_| cwd.to_owned());
        let root = dsh_project::root(&cwd, self.host.environment()).to_owned();
        let project: Vec<_> = cwd.ancestors().take_while(|folder| folder.starts_with(&root)).collect();
        let mut search = Search::new(self, &root);
        search.look_in_users_folders().await;
        for folder in project.into_iter().rev() {
            search.look_in(folder, Owner::Project).await;
        }
        let found = search.found;
        let texts = self.for_model(found.files.clone()).await?;
        let section =
            if texts.is_empty() { String::new() } else { format!("{HEADING}\n\n{}", texts.join("\n\n")) };
        Ok(Loaded { cwd, root, found, section })
    }

    /// Each file as the model gets it.
    async fn for_model(&self, mut files: Vec<InstructionFile>) -> Result<Vec<String>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let secrets = self.host.call(Secrets {}).await?;
        for file in &mut files {
            file.text = secrets.hide(std::mem::take(&mut file.text));
        }
        self.cut_to_fit(&mut files);
        Ok(files.iter().map(|file| format!("<file path={:?}>\n{}\n</file>", file.path, file.text)).collect())
    }

    fn home(&self) -> Option<&Path> {
        dsh_project::home(self.host.environment())
    }

    /// Cuts the largest files to equal shares of what the others leave.
    fn cut_to_fit(&self, files: &mut [InstructionFile]) {
        let max_bytes = self.config.max_bytes;
        let sizes = files.iter().map(|file| file.text.len() as u64).collect();
        let share = dsh_text::fair_share(sizes, max_bytes as u64) as usize;
        for InstructionFile { path, text } in files.iter_mut().filter(|file| file.text.len() > share) {
            text.truncate(text.floor_char_boundary(share));
            text.push_str("…\n[The rest is left out. Read the file for it.]");
            self.warnings.warn(format!(
                "the model gets only the first {share} bytes of {}: instruction files may have {max_bytes} in all \
                 (instructions.max_bytes)",
                path.display()
            ));
        }
    }

    fn warn_left_out(&self, path: &Path, why: impl Display) {
        self.warnings.warn(format!("{} is left out: {why}", path.display()));
    }
}
