//! Messages. One is in the lead's log before it is delivered, and counts as read once its number is
//! in the receiver's. So one that a crash caught between the two is delivered again.

use anyhow::{Result, ensure};
use dsh_services::agents::Steer;
use dsh_services::content::{Block, text_of};
use dsh_services::events::{EventData, UserMessage};
use dsh_services::log::Append;
use serde_json::value::to_raw_value;

use crate::record::{Change, LEAD, Mail};
use crate::team::{TeamState, Wakes, read};

/// The `source` of what this plugin tells a model.
pub const SOURCE: &str = "team";
pub const ALL: &str = "all";
/// Limit: A message within a team. A longer one is refused.
const MAX_MESSAGE_BYTES: usize = 50_000;
/// What comes before a message's number. It is read back from logs, so it must stay.
const HEADING: &str = "[Message ";

#[derive(Default)]
pub struct Mailbox {
    /// The first event of the receiver's log that has not been searched for mail.
    next: u64,
    /// The number of the last mail that it has been given.
    pub delivered: u64,
}

pub fn message(text: String) -> UserMessage {
    UserMessage { content: vec![Block::text(text)], source: Some(SOURCE.to_owned()) }
}

fn number_of(UserMessage { content, source }: UserMessage) -> Option<u64> {
    if source? != SOURCE {
        return None;
    }
    text_of(&content).strip_prefix(HEADING)?.split_once(' ')?.0.parse().ok()
}

impl TeamState {
    /// Fails unless `text` may be sent now.
    pub fn admit(&self, text: &str) -> Result<()> {
        let most = self.config.max_messages;
        ensure!(!text.trim().is_empty(), "the message is empty");
        ensure!(text.len() <= MAX_MESSAGE_BYTES, "it is past {MAX_MESSAGE_BYTES} bytes; put it in a file");
        ensure!(!self.activity.is_stopped(), "not sent: the team has been stopped");
        ensure!(
            self.sent < most,
            "not sent: the team has used its {most} messages (max_messages) until the user's next prompt. \
             Finish what you can, and give your answer"
        );
        Ok(())
    }

    /// Sends to a name or to all, and says who got it.
    pub async fn send(&mut self, from: &str, to: &str, text: String) -> Result<String> {
        self.admit(&text)?;
        ensure!(to != from, "you are {from}");
        let names: Vec<_> = match to {
            ALL => self.record.names().filter(|name| *name != from).map(str::to_owned).collect(),
            name => vec![name.to_owned()],
        };
        ensure!(!names.is_empty(), "you have no teammates");
        for name in names.iter().filter(|name| *name != LEAD) {
            self.make_ready(name).await?;
        }
        self.sent += 1;
        self.log(Change::Message { from: from.to_owned(), to: names.clone(), text }).await?;
        let mut delivered = Ok(());
        for name in &names {
            delivered =
                delivered.and(if name == LEAD { self.tell_lead().await } else { self.wake(name).await });
        }
        delivered.map(|()| format!("Sent to {}.", names.join(", ")))
    }

    pub async fn tell_lead(&mut self) -> Result<()> {
        if self.activity.wakes.get() == Wakes::Anybody { self.steer(LEAD).await } else { Ok(()) }
    }

    pub async fn steer(&mut self, name: &str) -> Result<()> {
        for (number, message) in self.undelivered(name).await? {
            self.host.call(Steer { session: self.session_of(name)?, message, prepared: false }).await?;
            self.mailbox(name).delivered = number;
        }
        Ok(())
    }

    /// At the start of the lead's turn, puts the news that was kept into its first request.
    pub async fn brief_lead(&mut self, turn: Option<u64>) -> Result<()> {
        for (number, message) in self.undelivered(LEAD).await? {
            let kind = UserMessage::TYPE.to_owned();
            let data = to_raw_value(&message)?;
            self.host
                .call(Append { session: self.lead.clone(), turn, kind, data, ..Append::default() })
                .await?;
            self.mailbox(LEAD).delivered = number;
        }
        Ok(())
    }

    /// Whether a message waits for the next step of `name`.
    pub async fn has_news(&mut self, name: &str) -> Result<bool> {
        if name == LEAD {
            self.tell_lead().await?;
        }
        Ok(!self.unread(name).await?.is_empty())
    }

    /// The messages that a teammate has not read, in words for the lead who dismisses it.
    pub async fn return_unread(&mut self, name: &str) -> String {
        // If its log cannot be read, all that are not known to be there count as unread.
        if self.open(name).await.is_ok() {
            let _ = self.unread(name).await;
        }
        let unread = self.record.mail.get(name).into_iter().flatten();
        unread
            .map(|Mail { from, text, .. }| format!("\n\n{name} had not read this, from {from}:\n{text}"))
            .collect()
    }

    pub fn mailbox(&mut self, name: &str) -> &mut Mailbox {
        self.mailboxes.entry(name.to_owned()).or_default()
    }

    async fn undelivered(&mut self, name: &str) -> Result<Vec<(u64, UserMessage)>> {
        let delivered = self.mailbox(name).delivered;
        let written = |Mail { number, from, text }: &Mail| {
            (*number, message(format!("{HEADING}{number} from {from}]\n{text}")))
        };
        Ok(self.unread(name).await?.iter().filter(|mail| mail.number > delivered).map(written).collect())
    }

    async fn unread(&mut self, name: &str) -> Result<&[Mail]> {
        if self.record.mail.get(name).is_none_or(Vec::is_empty) {
            return Ok(&[]);
        }
        let session = self.session_of(name)?;
        let mut next = self.mailbox(name).next;
        let mut last_read = None;
        for event in read(&self.host, &session, next, &[UserMessage::TYPE]).await? {
            next = event.seq + 1;
            last_read = last_read.max(event.read().and_then(number_of));
        }
        self.mailbox(name).next = next;
        let unread = self.record.mail.entry(name.to_owned()).or_default();
        unread.retain(|mail| Some(mail.number) > last_read);
        Ok(unread)
    }

    fn session_of(&self, name: &str) -> Result<String> {
        Ok(if name == LEAD { self.lead.clone() } else { self.record.member(name)?.session.clone() })
    }
}
