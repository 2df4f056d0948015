//! Giving out the messages in pieces that each fit in a frame.

use dsh_services::content::{Block, Message};
use dsh_services::log::{MessageChanges, Part};

use super::Transcript;
use super::size::bytes_of;

/// About how many bytes one batch of an outline has.
const BATCH_BYTES: usize = 1 << 20;

/// The first of `messages`, up to about `bytes` but at least one.
pub fn first_page<'a>(messages: impl IntoIterator<Item = &'a Message>, bytes: usize) -> Vec<Message> {
    let mut page = Vec::new();
    let mut taken = 0;
    for message in messages {
        page.push(message.clone());
        taken += bytes_of(message);
        if taken >= bytes {
            break;
        }
    }
    page
}

impl Transcript {
    /// A cursor is the epoch, the setup's event and the number of settled messages. All three follow
    /// from the log alone, so a cursor stays good when the session is opened again.
    pub fn page_since(&self, cursor: Option<&str>, bytes: usize) -> MessageChanges {
        let parts: Vec<u64> =
            cursor.unwrap_or_default().split(':').filter_map(|part| part.parse().ok()).collect();
        let (keep, has_setup) = match parts[..] {
            [epoch, setup, count] => {
                (if epoch == self.epoch { count as usize } else { 0 }, setup == self.setup_seq)
            }
            _ => (0, false),
        };
        let keep = keep.min(self.settled.len());
        let mut messages = first_page(self.settled[keep..].iter().map(|part| &part.message), bytes);
        let end = keep + messages.len();
        let more = end < self.settled.len();
        if !more {
            let unsettled = self.round.clone().into_iter().flat_map(|round| self.parts_if_ended(round));
            messages.extend(unsettled.map(|part| part.message));
        }
        MessageChanges {
            setup: if has_setup { None } else { Some(self.setup.clone()) },
            keep,
            messages,
            cursor: format!("{}:{}:{end}", self.epoch, self.setup_seq),
            more,
        }
    }

    /// The settled messages, with the data of their images left out.
    pub fn outline_in_batches(&self) -> Vec<Vec<Part>> {
        let mut batches = Vec::new();
        let mut batch = Vec::new();
        let mut taken = 0;
        for part in &self.settled {
            let part = without_image_data(part.clone());
            taken += bytes_of(&part.message);
            batch.push(part);
            if taken >= BATCH_BYTES {
                batches.push(std::mem::take(&mut batch));
                taken = 0;
            }
        }
        batches.push(batch);
        batches
    }
}

fn without_image_data(mut part: Part) -> Part {
    if let Message::User { content } | Message::Tool { content, .. } = &mut part.message {
        for block in content {
            if let Block::Image { data, .. } = block {
                *data = String::new();
            }
        }
    }
    part
}
