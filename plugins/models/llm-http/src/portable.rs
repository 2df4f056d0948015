//! Makes a message from any model's conversation fit for any other's.
//!
//! What is signed or encrypted goes back untouched, and only to the model and the address that it came from. Plain
//! reasoning goes back only to its model, unless the provider's models share theirs.

use std::hash::{DefaultHasher, Hasher};

use dsh_services::content::{Block, Message, text_of};

use crate::dialect::{CallIds, Target};

/// OpenAI's limit, which is the lowest.
const MAX_ID_BYTES: usize = 40;
const MAX_NAME_CHARS: usize = 64;

const NO_IMAGE: &str = "[An image was left out: only text can be sent to this model.]";
const REFUSED_IMAGE: &str = "[An image was left out: the provider refused it.]";

/// Gives the message with no empty text, no image that the target cannot take, and ids and names that
/// it accepts. A model's message with neither text nor calls is left out.
pub fn adapt(mut message: Message, target: &Target) -> Option<Message> {
    match &mut message {
        Message::User { content } => input(content, target, "(empty message)"),
        Message::Tool { id, name, content, .. } => {
            mend_call(id, name, target);
            input(content, target, "(no output)");
        }
        Message::Assistant { content, .. } => {
            content.retain_mut(|block| match block {
                Block::Text { text } => !text.trim().is_empty(),
                Block::ToolCall(call) => {
                    mend_call(&mut call.id, &mut call.name, target);
                    true
                }
                other => matches!(other, Block::Reasoning { .. }),
            });
            if content.iter().all(|block| matches!(block, Block::Reasoning { .. })) {
                return None;
            }
        }
        _ => return None,
    }
    Some(message)
}

/// The images of `content`, each as its media type and its data.
pub fn images_of(content: &[Block]) -> impl Iterator<Item = (&str, &str)> {
    content.iter().filter_map(|block| match block {
        Block::Image { media_type, data } => Some((media_type.as_str(), data.as_str())),
        _ => None,
    })
}

/// The text of a result whose images go in an [`attachment`].
pub fn result_text(content: &[Block]) -> String {
    let text = text_of(content);
    if text.is_empty() { "(an image, which follows)".to_owned() } else { text }
}

/// The user's message that carries a result's images, where a result itself can hold only text.
pub fn attachment(id: &str, content: &[Block]) -> Option<Vec<Block>> {
    images_of(content).next()?;
    let images = content.iter().filter(|block| matches!(block, Block::Image { .. })).cloned();
    Some(
        [Block::text(format!("This comes with the result of the call {id}:"))]
            .into_iter()
            .chain(images)
            .collect(),
    )
}

pub fn data_url(media_type: &str, data: &str) -> String {
    format!("data:{media_type};base64,{data}")
}

fn input(content: &mut Vec<Block>, target: &Target, instead_of_nothing: &str) {
    content.retain_mut(|block| match block {
        Block::Text { text } => !text.trim().is_empty(),
        Block::Image { data, .. } => {
            if !target.images {
                *block = Block::text(NO_IMAGE);
            } else if !target.refused_images.is_empty() && target.refused_images.contains(&image_digest(data))
            {
                *block = Block::text(REFUSED_IMAGE);
            }
            true
        }
        _ => false,
    });
    if content.is_empty() {
        content.push(Block::text(instead_of_nothing));
    }
}

/// The new id depends on the old one alone, so that a call and its result agree in every request.
fn mend_call(id: &mut String, name: &mut String, target: &Target) {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    match target.call_ids {
        CallIds::Exactly(length) if id.len() == length && id.chars().all(|c| c.is_ascii_alphanumeric()) => {}
        CallIds::Exactly(length) => *id = in_base_36(digest(id), length),
        CallIds::Plain if id.len() <= MAX_ID_BYTES && id.chars().all(is_plain) => {}
        CallIds::Any if id.len() <= MAX_ID_BYTES => {}
        CallIds::Plain | CallIds::Any => *id = format!("call_{:016x}", digest(id)),
    }
    // A model may have made the name up.
    *name = name.chars().take(MAX_NAME_CHARS).map(|c| if is_plain(c) { c } else { '_' }).collect();
    if name.is_empty() {
        name.push('_');
    }
}

fn in_base_36(mut number: u64, length: usize) -> String {
    let mut next_digit = || {
        let digit = number % 36;
        number /= 36;
        char::from_digit(digit as u32, 36).unwrap_or('0')
    };
    (0..length).map(|_| next_digit()).collect()
}

/// FNV-1a, which is the same in every version of dsh.
pub fn digest(text: &str) -> u64 {
    text.bytes()
        .fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

/// This one is quicker on megabytes, and is never stored.
pub fn image_digest(data: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(data.as_bytes());
    hasher.finish()
}
