//! Follows the status items that plugins show.

use std::future::pending;

use dsh_sdk::{Client, Entry, Next, Stream};
use dsh_services::status::{Level, StatusItems};
use dsh_text::one_line;
use serde::Serialize;

/// Limit: A status item. The rest is cut.
const MAX_TEXT_CHARS: usize = 80;
/// Limit: Status items that are shown. Further ones are left out.
const MAX_ITEMS: usize = 20;

/// A status item, fit to show.
#[derive(Clone, PartialEq, Serialize)]
pub struct Item {
    /// The row that shows it.
    pub row: String,
    /// Its name in that row.
    pub name: String,
    /// One line, without control characters.
    pub text: String,
    /// How much it should stand out.
    pub level: Level,
}

/// The items for all sessions, and those of one.
pub struct StatusFeed {
    client: Client,
    session: Option<String>,
    changes: Stream<(), ()>,
    /// Whether there has been a change since the last listing.
    is_stale: bool,
    items: Vec<Item>,
}

impl StatusFeed {
    /// It begins without items, so the present ones are its first change.
    pub fn new(client: &Client, session: Option<String>) -> Self {
        let changes = client.watch::<StatusItems>();
        Self { client: client.clone(), session, changes, is_stale: false, items: Vec::new() }
    }

    /// Goes on with another session.
    pub fn switch(&mut self, session: Option<String>) {
        self.is_stale |= self.session != session;
        self.session = session;
    }

    /// The items as they were at the last change.
    pub fn items(&self) -> &[Item] {
        &self.items
    }

    /// Waits until the items are others, and gives those that are new or say something new. It loses nothing when
    /// it is dropped.
    pub async fn changed(&mut self) -> Vec<Item> {
        loop {
            if !self.is_stale {
                let Ok(Next::Item(())) = self.changes.next().await else { return pending().await };
                self.is_stale = true;
            }
            let entries = self.client.list::<StatusItems>(self.session.as_deref()).await;
            self.is_stale = false;
            let items = items_of(&entries.unwrap_or_default());
            if items != self.items {
                let news = items.iter().filter(|item| !self.items.contains(item)).cloned().collect();
                self.items = items;
                return news;
            }
        }
    }
}

/// Sorted by row and name, so that an item keeps its place when it changes.
fn items_of(entries: &[Entry<StatusItems>]) -> Vec<Item> {
    let mut entries: Vec<_> = entries.iter().collect();
    entries
        .sort_by_key(|entry| (&entry.row, &entry.name, entry.scope.is_none(), std::cmp::Reverse(entry.id)));
    entries.dedup_by(|later, first| later.row == first.row && later.name == first.name);
    let item = |entry: &Entry<StatusItems>| Item {
        row: entry.row.clone(),
        name: entry.name.clone(),
        text: one_line(&entry.meta.text, MAX_TEXT_CHARS),
        level: entry.meta.level,
    };
    entries.into_iter().map(item).filter(|item| !item.text.is_empty()).take(MAX_ITEMS).collect()
}
