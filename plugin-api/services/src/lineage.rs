//! Which sessions a session is nested in, or was forked from.
//!
//! A log can name any session as its parent, itself included. The walks here end all the same.

use anyhow::{Context, Result};
use dsh_sdk::{Client, Next};

use crate::CallContext;
use crate::events::{Event, EventData, SessionStart};
use crate::log::Latest;
use crate::sessions::{NOT_OPEN, Read, check_id};

/// The most sessions that [`origins`] gives.
const MAX_ORIGINS: usize = 64;

/// A session and the open ones that it is nested in. It is made from [cached](dsh_sdk::cache) replies, and so
/// may be asked for at each step.
#[derive(Clone, Debug, Default)]
pub struct Lineage {
    /// The session itself, then its parent, and so on outwards, as far as they are open.
    pub sessions: Vec<Member>,
    /// Why the list ends there.
    pub end: End,
}

/// An open session of a [`Lineage`].
#[derive(Clone, Debug)]
pub struct Member {
    /// Its id.
    pub id: String,
    /// Its first event.
    pub start: SessionStart,
    /// The time of that event, in milliseconds since 1970.
    pub created: u64,
}

/// Why a [`Lineage`] ends. Policy that passes from parent to child knows all of it only at `TopLevel`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum End {
    /// The last session has no parent, or there is no session at all.
    #[default]
    TopLevel,
    /// The next session, which has this id, is not open.
    NotOpen(String),
    /// The last session's parent is in the list already.
    Cycle,
}

impl Lineage {
    /// That of the running handler's session; an empty one outside a session.
    pub async fn current(client: &Client) -> Result<Self> {
        match CallContext::try_current()?.session {
            Some(session) => Self::of(client, &session).await,
            None => Ok(Self::default()),
        }
    }

    /// That of `session`.
    pub async fn of(client: &Client, session: &str) -> Result<Self> {
        let mut sessions: Vec<Member> = Vec::new();
        let mut id = session.to_owned();
        let end = loop {
            if sessions.iter().any(|known| known.id == id) {
                break End::Cycle;
            }
            let Some(member) = Member::read(client, &id).await? else { break End::NotOpen(id) };
            let parent = member.start.parent.clone();
            sessions.push(member);
            match parent {
                Some(parent) => id = parent.session,
                None => break End::TopLevel,
            }
        };
        Ok(Self { sessions, end })
    }

    /// How many delegations deep the first session is known to be. A parent that is not open counts too. A branch
    /// stands in for its parent, and so has its depth.
    pub fn depth(&self) -> usize {
        let is_delegated = |member: &&Member| member.start.parent.is_some() && member.start.branch.is_none();
        self.sessions.iter().filter(is_delegated).count()
    }

    /// Whether the first session has a parent, as a subagent and a branch have.
    pub fn is_nested(&self) -> bool {
        self.sessions.first().is_some_and(|member| member.start.parent.is_some())
    }

    /// The outermost session that is open.
    pub fn root(&self) -> Option<&Member> {
        self.sessions.last()
    }
}

impl Member {
    /// None if the session is not open.
    async fn read(client: &Client, id: &str) -> Result<Option<Self>> {
        let request = Latest { session: id.to_owned(), kind: SessionStart::TYPE.to_owned() };
        let first = match client.call(request).await {
            Err(fault) if fault.code == NOT_OPEN => return Ok(None),
            first => first?.with_context(|| format!("session {id} has no first event"))?,
        };
        let start = first.read().with_context(|| format!("the first event of session {id} is malformed"))?;
        Ok(Some(Self { id: id.to_owned(), start, created: first.time }))
    }

    /// The context for a call on this session's behalf. Give it to [`CallContext::scope`].
    pub fn context(&self) -> CallContext {
        CallContext {
            session: Some(self.id.clone()),
            cwd: Some(self.start.cwd.clone()),
            ..CallContext::default()
        }
    }
}

/// The ids of `session` and of all that it is nested in or was forked from, open or stored. Each is a valid id,
/// and so can be part of a path. It may read the store, so keep the answer.
pub async fn origins(client: &Client, session: &str) -> Vec<String> {
    let mut found = Vec::new();
    let mut unvisited = vec![session.to_owned()];
    while found.len() < MAX_ORIGINS
        && let Some(id) = unvisited.pop()
    {
        if check_id(&id).is_err() || found.contains(&id) {
            continue;
        }
        if let Some(start) = start_of(client, &id).await {
            unvisited.extend(start.parent.map(|parent| parent.session));
            unvisited.extend(start.forked_from.map(|original| original.session));
        }
        found.push(id);
    }
    found
}

/// The first event of an open or a stored session.
async fn start_of(client: &Client, id: &str) -> Option<SessionStart> {
    if let Ok(Some(open)) = Member::read(client, id).await {
        return Some(open.start);
    }
    let Ok(Next::Item(events)) = client.stream(Read { session: id.to_owned() }).next().await else {
        return None;
    };
    serde_json::from_str::<Event>(events.first()?.get()).ok()?.read()
}
