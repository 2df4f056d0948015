//! The subagents that are defined in `.dsh/agents` and `.claude/agents`. Each is a provider for the sessions of
//! its folder, which hands its tasks to the provider `dsh` with a role.
//!
//! They are read here, with the skills, so that the `subagents` row can sleep where there are none.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, ensure};
use dsh_sdk::control::Secrets;
use dsh_sdk::{Host, Registration, Result};
use dsh_services::sandbox::check_read;
use dsh_services::subagents::{Provider, Providers, Report, Role, Task};
use dsh_services::turn::{BeforeTurn, Begin};
use dsh_services::{CallContext, SessionMap, order};
use dsh_text::{WarnOnce, clip};

use crate::catalog::{locate, project_of};
use crate::document::{self, one_line};
use crate::layout::{self, Candidate, Layout};
use crate::skill::{self, plain_name};

const IN_A_PROJECT: [&str; 2] = [".dsh/agents", ".claude/agents"];
/// The provider that runs them.
const NESTED: &str = "dsh";
const MAX_NAME_CHARS: usize = 64;
/// Limit: Subagents that files define. Further ones are left out with a warning.
const MAX_AGENTS: usize = 200;
/// Limit: The descriptions of all defined subagents, which are in every request. The longest are cut.
const MAX_LIST_BYTES: u64 = 8_000;

#[derive(PartialEq)]
struct Definition {
    name: String,
    description: String,
    role: Role,
}

/// A session's providers, which are removed when this is dropped.
struct Offered {
    definitions: Vec<Definition>,
    entries: Vec<Registration>,
}

impl Drop for Offered {
    fn drop(&mut self) {
        self.entries.drain(..).for_each(Registration::remove);
    }
}

struct Agents {
    host: Host,
    users_roots: Vec<PathBuf>,
    offered: SessionMap<Offered>,
    warnings: WarnOnce,
}

pub fn start(host: &Host, home: Option<&Path>) {
    let mut users_roots = vec![host.environment().folders.config.join("agents")];
    users_roots.extend(home.map(|home| home.join(".claude/agents")));
    let agents = Agents {
        host: host.clone(),
        users_roots,
        offered: SessionMap::new(host),
        warnings: WarnOnce::default(),
    };
    // Ahead of the hook that names the providers to the model.
    let hook = host.entry::<BeforeTurn>("defined-agents", ()).priority(order::SESSION_STATE);
    hook.state(Rc::new(agents)).on(Agents::refresh).add();
}

impl Agents {
    async fn refresh(&self, _: Begin) -> Result<()> {
        let CallContext { session: Some(session), cwd: Some(cwd), .. } = CallContext::try_current()? else {
            return Ok(());
        };
        let mut definitions = self.scan(&cwd).await;
        if definitions.is_empty() {
            self.offered.remove(&session);
            return Ok(());
        }
        // A project must not take the place of a provider that the user has set up.
        for provider in self.host.list::<Providers>(None).await? {
            for Definition { name, .. } in definitions.extract_if(.., |it| it.name == provider.name) {
                self.warnings.warn(format!("the subagent `{name}` is left out: a provider has that name"));
            }
        }
        let secrets = self.host.call(Secrets {}).await?;
        let sizes = definitions.iter().map(|it| it.description.len() as u64).collect();
        let share = dsh_text::fair_share(sizes, MAX_LIST_BYTES) as usize;
        for Definition { description, role, .. } in &mut definitions {
            *description = clip(&secrets.hide(std::mem::take(description)), share);
            role.prompt = secrets.hide(std::mem::take(&mut role.prompt));
        }
        if self.offered.read(&session, |offered| offered.definitions == definitions) != Some(true) {
            self.offered.remove(&session);
            let entries = definitions.iter().map(|definition| self.offer(&session, definition)).collect();
            self.offered.insert(&session, Offered { definitions, entries });
        }
        Ok(())
    }

    fn offer(&self, session: &str, Definition { name, description, role }: &Definition) -> Registration {
        let role = role.clone();
        let entry = self.host.entry::<Providers>(name, Provider { description: description.clone() });
        let entry = entry.scope(session).priority(order::LAST).state(Rc::new(self.host.clone()));
        entry
            .on(async move |host: &Host, task: Task| {
                run(host, Task { role: Some(role.clone()), ..task }).await
            })
            .add()
    }

    /// The project's, from `cwd` upwards, and then the user's. The first of a name wins.
    async fn scan(&self, cwd: &Path) -> Vec<Definition> {
        let (cwd, project) = project_of(cwd, self.host.environment());
        let folders = cwd.ancestors().take_while(|folder| folder.starts_with(&project));
        let roots = folders.flat_map(|folder| IN_A_PROJECT.map(|name| folder.join(name)));
        let roots = roots.filter(|root| !self.users_roots.contains(root)).map(|root| (root, Some(&*project)));
        let mut definitions = Vec::<Definition>::new();
        let mut warnings = Vec::new();
        for (root, project) in roots.chain(self.users_roots.iter().map(|root| (root.clone(), None))) {
            for candidate in layout::candidates(&root, Layout::Files, &mut warnings) {
                match self.read(&candidate, project).await {
                    Ok(new) if definitions.iter().any(|earlier| earlier.name == new.name) => {}
                    Ok(new) => definitions.push(new),
                    Err(error) => {
                        warnings
                            .push(format!("the subagent {} is left out: {error}", candidate.path.display()));
                    }
                }
            }
        }
        if definitions.len() > MAX_AGENTS {
            definitions.truncate(MAX_AGENTS);
            warnings.push(format!("only the first {MAX_AGENTS} defined subagents count"));
        }
        warnings.iter().for_each(|warning| self.warnings.warn(one_line(warning)));
        definitions
    }

    async fn read(&self, candidate: &Candidate, project: Option<&Path>) -> Result<Definition> {
        let source = locate(&candidate.path, false, project)?;
        // The agent could have made a link, to have a hidden file read out to it.
        if project.is_some() && source.real != source.path {
            check_read(&self.host, &source.real).await?;
        }
        let text = skill::read(&source.real)?;
        let (header, body) = document::parse(&text)?;
        let name = plain_name(if header.name.is_empty() { &candidate.name } else { &header.name });
        ensure!(
            (1..=MAX_NAME_CHARS).contains(&name.chars().count()),
            "it needs a name of 1 to {MAX_NAME_CHARS} letters or digits"
        );
        // A pattern such as `Bash(git *)` cannot be kept to, so it gives nothing, or denies the whole tool.
        let mut tools = header.tools;
        for tool in tools.iter_mut().flat_map(|tools| tools.extract_if(.., |tool| tool.contains('('))) {
            let tool = one_line(&tool);
            self.warnings.warn(format!("the subagent `{name}` does not get `{tool}`: name a whole tool"));
        }
        let whole = |tool: &String| tool.split('(').next().unwrap_or_default().to_owned();
        let role = Role {
            prompt: body.to_owned(),
            tools,
            denied_tools: header.denied_tools.iter().map(whole).collect(),
            model: Some(header.model).filter(|model| !model.is_empty()),
        };
        Ok(Definition { name, description: header.description, role })
    }
}

async fn run(host: &Host, task: Task) -> Result<Report> {
    let providers = host.list::<Providers>(None).await?;
    let nested = providers.iter().find(|provider| provider.name == NESTED);
    Ok(nested.with_context(|| format!("there is no provider `{NESTED}` to run it"))?.call(task).await?)
}
