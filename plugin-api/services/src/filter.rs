//! Filters: a hook, a prompt section or a tool says in its meta when it has nothing to do.
//!
//! It is not called then. That saves a call at each step, and lets a [dormant](dsh_sdk::Plugin::dormant)
//! row sleep on. A filter only spares calls: the handler must still answer rightly if it is called anyway.
//!
//! ```
//! # use dsh_services::filter::{Filter, Only};
//! # use dsh_services::llm::{Advice, AfterModel, Attempt};
//! # fn start(host: dsh_sdk::Host) {
//! host.entry::<AfterModel>("alarm", ())
//!     .only(Filter::default().after_failure())
//!     .on(async |_: &(), _: Attempt| Ok(Advice::default()))
//!     .add();
//! # }
//! ```
//!
//! The entries of a required row stay listed while it is down, and their filters may be out of date. So such
//! an entry is always called, unless it is a guard that [confirms](crate::tools::ConfirmFilter) its filter.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;
use dsh_sdk::control::{HOST_SERVICE, List, Listed};
use dsh_sdk::{Client, Fault, Method, NewEntry, Point};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::events::EventData;
use crate::lineage::Lineage;
use crate::llm::{AfterModel, BeforeModel};
use crate::log::Latest;
use crate::prompt::Sections;
use crate::tools::{AfterTool, BeforeTool, Call, ConfirmFilter, Guards, Registry};
use crate::turn::{AfterTurn, BeforeTurn};
use crate::{CallContext, subagents};

/// When an entry applies: only if all that is set here holds. It is the field `only` of the entry's meta.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Filter {
    /// The session's log has an event of each of these types.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<String>,
    /// The running turn has no event of this type yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn_lacks: Option<String>,
    /// The session is nested less deep than this. At 1 it is nested in no other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub depth_below: Option<usize>,
    /// The session has these entries.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub entries: Vec<NeededEntries>,
    /// The model makes the call, and not a program.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub outside_programs: bool,
    /// For `llm.after`, `tool.after` and `turn.after`: the attempt or the call has failed, or the turn is not done.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub after_failure: bool,
    /// For the hooks around a tool: the tool is not read-only.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub not_read_only: bool,
    /// For the hooks around a tool: the tool is not confined.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub not_confined: bool,
    /// For the hooks around a tool: the arguments, as JSON, contain this text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments_contain: Option<String>,
}

/// Entries that a [`Filter`] asks for. One counts only if its own filter holds, apart from its `entries`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NeededEntries {
    /// Their point.
    pub point: String,
    /// Their name; by default, any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// How many there must be, if more than one.
    pub at_least: usize,
}

/// What a hook is about to be shown, as far as filters look at it.
#[derive(Clone, Copy, Default)]
pub struct Occasion<'a> {
    /// Whether the attempt, the call or the turn has failed.
    pub failed: bool,
    /// The call, for the hooks around a tool.
    pub call: Option<&'a Call>,
}

impl Filter {
    /// Only in a session whose log has a `T`, even one that has been rewound.
    pub fn with_event<T: EventData>(mut self) -> Self {
        self.events.push(T::TYPE.to_owned());
        self
    }

    /// Only until the running turn has a `T`.
    pub fn turn_lacks<T: EventData>(mut self) -> Self {
        self.turn_lacks = Some(T::TYPE.to_owned());
        self
    }

    /// Only in a session whose [depth](Lineage::depth) is less than this.
    pub fn depth_below(mut self, depth: usize) -> Self {
        self.depth_below = Some(depth);
        self
    }

    /// Only in a session that is nested in no other, and in its branches.
    pub fn top_level(self) -> Self {
        self.depth_below(1)
    }

    /// Only if the point `P` has at least so many entries.
    pub fn with_entries<P: Point>(mut self, at_least: usize) -> Self {
        self.entries.push(NeededEntries { point: P::NAME.to_owned(), name: None, at_least });
        self
    }

    /// Only if the point `P` has an entry of this name.
    pub fn with_entry<P: Point>(mut self, name: &str) -> Self {
        let name = Some(name.to_owned());
        self.entries.push(NeededEntries { point: P::NAME.to_owned(), name, at_least: 1 });
        self
    }

    /// Only for the model, and not for a [program](CallContext::program).
    pub fn outside_programs(mut self) -> Self {
        self.outside_programs = true;
        self
    }

    /// Only after an attempt or a call that has failed, or a turn that is not done.
    pub fn after_failure(mut self) -> Self {
        self.after_failure = true;
        self
    }

    /// Only for calls of tools that are not read-only.
    pub fn not_read_only(mut self) -> Self {
        self.not_read_only = true;
        self
    }

    /// Only for calls of tools that are not confined.
    pub fn not_confined(mut self) -> Self {
        self.not_confined = true;
        self
    }

    /// Only for calls whose arguments, as JSON, contain `text`.
    pub fn arguments_contain(mut self, text: &str) -> Self {
        self.arguments_contain = Some(text.to_owned());
        self
    }

    /// Whether it holds in the running handler's session. If that cannot be told, it does.
    pub async fn holds(&self, client: &Client, occasion: Occasion<'_>) -> bool {
        if !self.holds_for(occasion) {
            return false;
        }
        self.holds_in_session(client).await.unwrap_or(true) && self.has_entries(client).await.unwrap_or(true)
    }

    fn holds_for(&self, occasion: Occasion<'_>) -> bool {
        if self.after_failure && !occasion.failed {
            return false;
        }
        let Some(call) = occasion.call else { return true };
        if self.not_read_only && call.read_only || self.not_confined && call.confined {
            return false;
        }
        self.arguments_contain.as_ref().is_none_or(|text| call.arguments.to_string().contains(text))
    }

    async fn holds_in_session(&self, client: &Client) -> Result<bool> {
        let context = CallContext::try_current()?;
        if self.outside_programs && context.program {
            return Ok(false);
        }
        for kind in &self.events {
            let Some(session) = context.session.clone() else { return Ok(false) };
            if client.call(Latest { session, kind: kind.clone() }).await?.is_none() {
                return Ok(false);
            }
        }
        if let (Some(kind), Some(session), Some(turn)) = (&self.turn_lacks, context.session, context.turn) {
            let latest = client.call(Latest { session, kind: kind.clone() }).await?;
            if latest.is_some_and(|event| event.turn == Some(turn)) {
                return Ok(false);
            }
        }
        match self.depth_below {
            Some(limit) => Ok(Lineage::current(client).await?.depth() < limit),
            None => Ok(true),
        }
    }

    async fn has_entries(&self, client: &Client) -> Result<bool> {
        for needed in &self.entries {
            let session = CallContext::try_current()?.session;
            let mut count = 0;
            for entry in list(client, &needed.point, session).await? {
                if needed.name.as_ref().is_some_and(|name| *name != entry.name) {
                    continue;
                }
                if filter_of(&entry).unwrap_or_default().holds_in_session(client).await? {
                    count += 1;
                }
            }
            if count < needed.at_least.max(1) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Gives an entry a [`Filter`]. A tool gets one with [`Tool::only`](crate::tools::Tool::only).
pub trait Only {
    /// Asks not to be called unless `filter` holds.
    fn only(self, filter: Filter) -> Self;
}

impl<P: Filterable, S: 'static> Only for NewEntry<P, S> {
    fn only(self, filter: Filter) -> Self {
        P::add_confirmation(self.meta_field("only", &filter), filter)
    }
}

/// A point whose entries may have a [`Filter`].
pub trait Filterable: Point + Sized {
    /// Adds the method by which an entry of a required row confirms its filter, if the point has one.
    fn add_confirmation<S: 'static>(entry: NewEntry<Self, S>, _filter: Filter) -> NewEntry<Self, S> {
        entry
    }
}

impl Filterable for Guards {
    fn add_confirmation<S: 'static>(entry: NewEntry<Self, S>, filter: Filter) -> NewEntry<Self, S> {
        entry.on_cached(&[], async move |_: &S, _: ConfirmFilter| Ok(filter.clone()))
    }
}

impl Filterable for AfterModel {}
impl Filterable for AfterTool {}
impl Filterable for AfterTurn {}
impl Filterable for BeforeModel {}
impl Filterable for BeforeTool {}
impl Filterable for BeforeTurn {}
impl Filterable for Registry {}
impl Filterable for Sections {}
/// A provider's filter decides only whether it counts among another filter's [`NeededEntries`].
impl Filterable for subagents::Providers {}

/// All that is read here of an entry's meta.
#[derive(Deserialize)]
struct Meta {
    only: Option<Value>,
}

async fn list(
    client: &Client,
    point: &str,
    scope: Option<String>,
) -> Result<Vec<Listed<Option<Meta>>>, Fault> {
    let request = List { point: point.to_owned(), scope };
    client.send::<(), _>(HOST_SERVICE, 0, List::NAME, &request).reply().await
}

/// A malformed filter counts as none, so that its entry is called.
fn filter_of(entry: &Listed<Option<Meta>>) -> Option<Filter> {
    Filter::deserialize(entry.meta.as_ref()?.only.as_ref()?).ok()
}

/// The filters of a point, by the id of their entry.
pub(crate) type Filters = Rc<HashMap<u64, Filter>>;

pub(crate) async fn filters_of(
    client: &Client,
    point: &str,
    scope: Option<String>,
) -> Result<Filters, Fault> {
    let entries = list(client, point, scope).await?;
    Ok(Rc::new(entries.iter().filter_map(|entry| Some((entry.id, filter_of(entry)?))).collect()))
}
