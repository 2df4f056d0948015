//! `approval`: who decides about an action, and the record of each decision.
//!
//! A resumed session keeps `always` and `never`, unless `never` came with full access: it then has the default sandbox,
//! and asks again.

mod command;
mod judge;
mod lists;
mod pattern;
mod programs;
mod question;
mod review;
mod route;
mod rules;
mod shell;
mod spellings;

use std::rc::Rc;

use anyhow::Result;
use dsh_permission::{InForce, Permission, SessionEnclosures, SessionPermission};
use dsh_sdk::{Class, Entry, Fault, Host, Plugin};
use dsh_services::CallContext;
use dsh_services::approval::{Approval, Attended, Decide, Decision, Oversees};
use dsh_services::events::EventData;
use dsh_services::filter::{Filter, Only};
use dsh_services::http::Routes;
use dsh_services::log::{self, Log};
use dsh_services::order;
use dsh_services::sandbox::{self, Level, Sandbox};
use dsh_services::tools::{Guard, Guards, Ruling, Tools};
use dsh_services::user::{self, Detail, DetailKind, Users};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::judge::{Decider, Verdict};
use self::lists::Lists;
use self::rules::Rules;

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        Plugin::new("approval", start)
            .description("Asks you, your saved rules or a second model before an action")
            .provides::<Approval>()
            .uses::<Log>()
            .uses::<Sandbox>()
            .uses::<Tools>()
            .flag("policy", "approval")
            .variable("policy", "DSH_APPROVAL", Class::Sensitive)
            .writes("the rules folder")
            .without_io(),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Policy {
    Ask,
    Always,
    Never,
    Auto,
}

impl Permission for Policy {
    const EVENT: &str = "approval.choice";
    const DEFAULT: Self = Self::Ask;
    const STRICTEST: &[Self] = &[Self::Always, Self::Never];

    fn goes_with_full_access(self) -> bool {
        self == Self::Never
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Config {
    /// When you are asked: ask (the default: to go past the sandbox), always, never, or auto (a model reviews).
    #[schemars(extend("x-restricts" = ["always", "never"]))]
    policy: Option<Policy>,
    /// Commands, such as `git push *`, and tools' names that need no approval.
    allow: Vec<String>,
    /// Commands and tools that need your approval each time, also within the sandbox. This beats `allow` and saved
    /// rules.
    #[schemars(extend("x-restricts" = true))]
    ask: Vec<String>,
    /// Commands and tools that are always refused, also with full access. This beats `ask` and `allow`.
    #[schemars(extend("x-restricts" = true))]
    deny: Vec<String>,
    /// The route that reviews for `auto`; by default, the session's.
    review_route: Option<String>,
    /// Its model; by default, the route's.
    review_model: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Decided {
    action: String,
    subject: String,
    beyond: bool,
    reason: Option<String>,
    allowed: bool,
    by: Decider,
    message: String,
}

impl EventData for Decided {
    const TYPE: &'static str = "approval.decision";
}

struct Approver {
    host: Host,
    config: Config,
    policies: SessionPermission<Policy>,
    enclosures: SessionEnclosures,
    lists: Lists,
    rules: Rules,
}

async fn start(host: Host, config: Config) -> Result<()> {
    let approver = Rc::new(Approver {
        host: host.clone(),
        policies: SessionPermission::new(&host, config.policy),
        enclosures: SessionEnclosures::new(&host),
        lists: Lists::new(&config)?,
        rules: Rules::new(host.environment()),
        config,
    });
    host.provide::<Approval>()
        .state(Rc::clone(&approver))
        .on_cached(&["session"], Approver::oversees)
        .on_cached(&["session"], Approver::attended)
        .on(Approver::decide)
        .on(command::presets)
        .on(command::choose)
        .add();
    // The sandbox asks about what a confined tool does, so only a list of names can concern its calls.
    let mut filter = Filter::default();
    if !approver.lists.restricts_tools() {
        filter = filter.not_read_only().not_confined();
    }
    // Last, so that nobody is asked about a call that another guard denies.
    host.entry::<Guards>("approval", ())
        .priority(order::ASK_USER)
        .only(filter)
        .state(Rc::clone(&approver))
        .on(Approver::guard)
        .add();
    host.entry::<Routes>("saved-rules", ()).state(Rc::clone(&approver)).on(route::handle).add();
    command::add(approver);
    Ok(())
}

impl Approver {
    async fn oversees(&self, _: Oversees) -> Result<bool> {
        Ok(self.lists.restricts_commands() || self.asks_always().await?)
    }

    async fn asks_always(&self) -> Result<bool> {
        Ok(self.policies.current().await?.bounds.contains(&Policy::Always))
    }

    async fn attended(&self, _: Attended) -> Result<bool> {
        let InForce { bounds, root, .. } = self.policies.current().await?;
        if bounds.contains(&Policy::Never) {
            return Ok(false);
        }
        let is_reviewed = bounds.iter().all(|policy| *policy == Policy::Auto);
        Ok(is_reviewed || self.find_user(root).await?.is_some())
    }

    async fn find_user(&self, root: Option<String>) -> Result<Option<Entry<Users>>, Fault> {
        if let Some(user) = user::find(&self.host).await? {
            return Ok(Some(user));
        }
        // A front end may know only the session that its user started.
        let at_root = CallContext { session: root, ..CallContext::default() };
        at_root.scope(user::find(&self.host)).await
    }

    async fn level(&self) -> Result<Level, Fault> {
        match self.host.call(sandbox::Current {}).await {
            Err(fault) if fault.code == Fault::UNAVAILABLE => Ok(Level::FullAccess),
            limits => Ok(limits?.level),
        }
    }

    async fn guard(&self, Guard { call }: Guard) -> Result<Ruling> {
        let is_unconfined = !call.read_only && !call.confined;
        // Nothing holds such a tool to the sandbox, and a read-only session must change nothing unasked.
        let beyond = is_unconfined && self.level().await? == Level::ReadOnly;
        let is_listed = self.lists.objection_to_tool(&call.name).is_some();
        if !(beyond || is_listed || is_unconfined && self.asks_always().await?) {
            return Ok(Ruling::default());
        }
        let details =
            vec![Detail { kind: DetailKind::Text, text: format!("{} {:#}", call.name, call.arguments) }];
        let request =
            Decide { action: "call".to_owned(), subject: call.name, details, beyond, ..Decide::default() };
        let Decision { allowed, message } = self.decide(request).await?;
        Ok(Ruling { deny: if allowed { None } else { Some(message) } })
    }

    async fn decide(&self, request: Decide) -> Result<Decision> {
        let Some(Verdict { by, refusal }) = self.judge(&request).await? else {
            return Ok(Decision { allowed: true, ..Decision::default() });
        };
        let allowed = refusal.is_none();
        let message = refusal.unwrap_or_default();
        let Decide { action, subject, beyond, reason, .. } = request;
        if CallContext::try_current()?.session.is_some() {
            let decided = Decided { action, subject, beyond, reason, allowed, by, message: message.clone() };
            log::append(&self.host, &decided).await?;
        }
        Ok(Decision { allowed, message })
    }
}
