//! `branches`: tries work on private copies of a session and its workspace, and adopts one.

mod adopt;
mod branch;
mod copy;
mod exec;
mod hooks;
mod lifecycle;
mod progress;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Context;
use dsh_sdk::{Fault, Host, Plugin, Result, blocking};
use dsh_services::agents::{self, Agents};
use dsh_services::branches::{Branches, Diff, Difference, NOT_FOUND, Run};
use dsh_services::files::FileHooks;
use dsh_services::log::Log;
use dsh_services::processes::Processes;
use dsh_services::sandbox::{ListHidden, Sandbox};
use dsh_services::tools::AfterTool;
use dsh_services::turn::TurnResult;
use dsh_services::{CallContext, Roster, SessionMap};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::oneshot;

use self::branch::{Branch, Family};
use self::copy::{Hidden, Trash};

/// Stands where text is left out. By it, the part of a secret that lies beside a cut is found.
const CUT: &str = "…";

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        Plugin::new("branches", start)
            .description("Tries work on private copies of a session and its workspace, and adopts one")
            .provides::<Branches>()
            .injects::<Agents>()
            .uses::<Log>()
            .uses::<Processes>()
            .uses::<Sandbox>()
            .starts("rm")
            .writes("a copy of the workspace for each open branch, in `branches` in the cache folder")
            .writes("the files of the branch that is adopted, in the workspace")
            .without_io()
            .unmappable()
            .dormant(),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Config {
    /// The most files, links and folders in a branch's copy of the workspace.
    max_files: usize,
    /// The most bytes in it.
    max_bytes: u64,
    /// How many branches of one conversation are open at once.
    #[schemars(range(min = 1, max = 1000))]
    max_open: usize,
    /// How deep branches nest. At 1, a branch has none of its own.
    #[schemars(range(min = 1))]
    max_depth: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_files: 200_000, max_bytes: 5_000_000_000, max_open: 16, max_depth: 2 }
    }
}

struct Service {
    host: Host,
    config: Config,
    /// The open branches, by session.
    branches: RefCell<HashMap<String, Rc<Branch>>>,
    /// By outermost session.
    families: SessionMap<Rc<Family>>,
    file_hooks: Roster<FileHooks>,
    tool_hooks: Roster<AfterTool>,
    has_turn_hook: Cell<bool>,
    trash: Trash,
}

async fn start(host: Host, config: Config) -> Result<()> {
    let service = Rc::new(Service {
        host: host.clone(),
        config,
        branches: RefCell::default(),
        families: SessionMap::new(&host),
        file_hooks: Roster::new(&host),
        tool_hooks: Roster::of_hooks(&host),
        has_turn_hook: Cell::new(false),
        trash: Trash::default(),
    });
    host.provide::<Branches>()
        .shared_state(Rc::clone(&service))
        .on(Service::open)
        .on(Service::run)
        .on(Service::exec)
        .on(Service::diff)
        .on(Service::adopt)
        .on(Service::discard)
        .add();
    host.on_stop(async move { service.discard_all().await });
    Ok(())
}

impl Service {
    /// A branch of the running handler's session.
    fn find(&self, name: &str) -> Result<Rc<Branch>> {
        let parent = CallContext::session()?;
        let found = self.branches.borrow().get(name).filter(|branch| branch.parent == parent).cloned();
        Ok(found.ok_or_else(|| Fault::new(NOT_FOUND, format!("this session has no open branch {name:?}")))?)
    }

    async fn run(self: &Rc<Self>, Run { branch, message }: Run) -> Result<TurnResult> {
        let branch = self.find(&branch)?;
        let _in_use = branch.share()?;
        let prepared = message.is_none();
        let run =
            agents::Run { session: branch.id().to_owned(), message: message.unwrap_or_default(), prepared };
        Ok(self.host.call(run).await?)
    }

    async fn diff(self: &Rc<Self>, Diff { branch }: Diff) -> Result<Difference> {
        let branch = self.find(&branch)?;
        let _in_use = branch.share()?;
        let copy = branch.copy()?;
        let hidden = self.hidden().await?;
        let Difference { files, text } = blocking(move || Ok(copy.describe(&copy.plan(&hidden)?))).await?;
        Ok(Difference { files, text: self.redact("diff", json!({}), text).await })
    }

    /// What the running handler's session must not read.
    async fn hidden(&self) -> Result<Hidden> {
        let by_sandbox = match self.host.call(ListHidden {}).await {
            Err(fault) if fault.code == Fault::UNAVAILABLE => Default::default(),
            hidden => hidden.context("the sandbox does not say what it hides")?,
        };
        Ok(Hidden::new(by_sandbox, &self.host.environment().folders))
    }

    /// Runs `work` to its end even if the caller goes, and then gives `unclaimed` what the caller would have got.
    async fn to_the_end<T: 'static>(
        &self,
        work: impl Future<Output = Result<T>> + 'static,
        unclaimed: impl AsyncFnOnce(T) + 'static,
    ) -> Result<T> {
        let (reply, result) = oneshot::channel();
        self.host.spawn(async move {
            if let Err(Ok(output)) = reply.send(work.await) {
                unclaimed(output).await;
            }
        });
        result.await?
    }
}
