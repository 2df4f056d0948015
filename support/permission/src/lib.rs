//! A permission that each session has its own value of: the sandbox's level, or the approval policy.
//!
//! Anyone can write a log and import it. So what the user chooses is kept in memory, and what a log
//! says can only take permission away.

mod enclosure;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use dsh_sdk::Host;
use dsh_sdk::cache::Topic;
use dsh_services::CallContext;
use dsh_services::events::{EventData, now};
use dsh_services::lineage::{End, Lineage, Member};
use dsh_services::log;
use dsh_services::sandbox::Level;
use dsh_services::settings::SessionSetting;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::enclosure::{Enclosed, SEALED, SessionEnclosures};

/// The values of one permission.
pub trait Permission: Copy + Serialize + DeserializeOwned + 'static {
    /// The type of the event that records a choice.
    const EVENT: &str;
    /// The value if neither the config nor the user gives one.
    const DEFAULT: Self;
    /// The values that together allow the least.
    const STRICTEST: &[Self];

    /// Whether, beside full access, this value only says that there is nothing left to ask about.
    fn goes_with_full_access(self) -> bool {
        false
    }
}

impl Permission for Level {
    const EVENT: &str = "sandbox.choice";
    const DEFAULT: Self = Self::WorkspaceWrite;
    const STRICTEST: &[Self] = &[Self::ReadOnly];
}

/// A value as settings spell it.
pub fn name(value: impl Permission) -> String {
    let json = serde_json::to_value(value).unwrap_or_default();
    json.as_str().unwrap_or_default().to_owned()
}

#[derive(Serialize, Deserialize)]
struct Logged<T> {
    value: T,
}

impl<T: Permission> EventData for Logged<T> {
    const TYPE: &'static str = T::EVENT;
}

/// What the user has chosen for a session since this row started.
#[derive(Clone, Copy)]
struct Choice<T> {
    value: T,
    /// Whether no parent was open then, so that the choice was meant to hold without a parent's limits.
    stands_alone: bool,
}

/// What applies to a session.
pub struct InForce<T> {
    /// Its own values and its ancestors'. Each binds it, so the strictest counts. There is at least one.
    pub bounds: Vec<T>,
    /// Its outermost open ancestor, or itself.
    pub root: Option<String>,
    /// That session's folder.
    pub folder: PathBuf,
}

/// One permission, for all sessions.
pub struct SessionPermission<T> {
    host: Host,
    /// The config's value, or the default.
    base: T,
    logged: SessionSetting<Logged<T>>,
    /// These outlast a session's close, since a server closes an idle session and opens it again unseen.
    choices: RefCell<HashMap<String, Choice<T>>>,
    choices_topic: Topic,
}

impl<T: Permission> SessionPermission<T> {
    /// Call it at the plugin's start, with the value that the config gives, if any.
    pub fn new(host: &Host, configured: Option<T>) -> Self {
        Self {
            host: host.clone(),
            base: configured.unwrap_or(T::DEFAULT),
            logged: SessionSetting::for_permission(host, configured.is_some()),
            choices: RefCell::default(),
            choices_topic: Topic::new(host),
        }
    }

    /// What applies to the running handler's session. A cached handler may call this. Of the context it
    /// reads `session`, and for the folder also `cwd`.
    pub async fn current(&self) -> Result<InForce<T>> {
        let CallContext { session, cwd, .. } = CallContext::try_current()?;
        let mut folder = cwd.unwrap_or_else(|| self.host.environment().cwd.clone());
        let Some(session) = session else {
            return Ok(InForce { bounds: vec![self.base], root: None, folder });
        };
        let lineage = self.lineage(&session).await?;
        let mut bounds = Vec::new();
        for member in &lineage.sessions {
            bounds.extend(self.own_bounds(member).await?);
        }
        let mut root = session;
        if let [_, .., outermost] = &lineage.sessions[..] {
            root.clone_from(&outermost.id);
            folder.clone_from(&outermost.start.cwd);
        }
        // Nobody can tell what a parent that is not open was allowed.
        if lineage.end != End::TopLevel && !self.choice(&root).is_some_and(|choice| choice.stands_alone) {
            bounds.extend(T::STRICTEST);
        }
        Ok(InForce { bounds, root: Some(root), folder })
    }

    /// Sets the value of the running handler's session. Call it only when the user has said so.
    pub async fn choose(&self, value: T) -> Result<()> {
        let session = CallContext::session()?;
        let stands_alone = self.lineage(&session).await?.sessions.len() == 1;
        self.logged.set(&Logged { value }).await?;
        self.choices.borrow_mut().insert(session, Choice { value, stands_alone });
        self.choices_topic.changed();
        Ok(())
    }

    async fn lineage(&self, session: &str) -> Result<Lineage> {
        let lineage = Lineage::of(&self.host, session).await?;
        ensure!(!lineage.sessions.is_empty(), "the session is not open");
        Ok(lineage)
    }

    fn choice(&self, session: &str) -> Option<Choice<T>> {
        self.choices_topic.read();
        self.choices.borrow().get(session).copied()
    }

    /// What binds a session, apart from its parent.
    async fn own_bounds(&self, member: &Member) -> Result<Vec<T>> {
        if let Some(choice) = self.choice(&member.id) {
            return Ok(vec![choice.value]);
        }
        let mut bounds = Vec::new();
        // A session that this run has nested in another takes after that one, wider than the config or not.
        let inherits = member.start.parent.is_some()
            && (self.host.environment().started_at..=now()).contains(&member.created);
        if !inherits {
            bounds.push(self.base);
        }
        bounds.extend(self.restored(member).await?);
        Ok(bounds)
    }

    /// The choice in the session's log, unless it no longer counts.
    async fn restored(&self, member: &Member) -> Result<Option<T>> {
        let Some(logged) = self.logged.choice_of(&member.id).await? else { return Ok(None) };
        if !logged.applies {
            return Ok(None);
        }
        let Logged { value } = logged.value;
        // A log never restores full access, and so neither what was chosen to go with it.
        if value.goes_with_full_access() {
            let level = member.context().scope(log::latest::<Logged<Level>>(&self.host)).await?;
            if level.is_some_and(|(level, _)| level.value == Level::FullAccess) {
                return Ok(None);
            }
        }
        Ok(Some(value))
    }
}
