//! `images`: brings an image to a size that models take.
//!
//! `agents` and `tools` call it for each image of a message or a result, before that is logged. So a front end
//! or a tool only needs [`block`].

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use dsh_sdk::Client;
use serde::{Deserialize, Serialize};

use crate::content::{Block, MAX_IMAGE_BYTES, image_type};

dsh_sdk::contract! {
    /// Scales images. Without it, one past 3,750,000 bytes is left out, and the others stay as they are.
    service Images = "images" {
        "scale": Scale => Option<Scaled>;
    }
}

/// Limit: An image file. A larger one is refused.
pub const MAX_SOURCE_BYTES: usize = 50_000_000;

/// Asks for a copy that models take. The reply is null if they take the image as it is. After a fault the
/// image is left out, and the model is told the fault's message.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Scale {
    /// The type that the image's sender has stated.
    pub media_type: String,
    /// The file, in Base64.
    pub data: String,
}

/// What replaces an image.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Scaled {
    /// Such as `image/png`.
    pub media_type: String,
    /// The file, in Base64.
    pub data: String,
    /// For the model, words that follow "Image 1", such as "was scaled from 4000x3000 to 2000x1500 pixels".
    pub note: Option<String>,
}

/// Like [`Block::image`], but for a file of up to [`MAX_SOURCE_BYTES`], which is scaled later.
pub fn block(bytes: &[u8]) -> Result<Block> {
    let media_type = image_type(bytes).context("it is not a PNG, JPEG, GIF or WebP image")?;
    ensure!(bytes.len() <= MAX_SOURCE_BYTES, past_the_limit(MAX_SOURCE_BYTES));
    Ok(Block::Image { media_type: media_type.to_owned(), data: BASE64_STANDARD.encode(bytes) })
}

/// Whether one of the blocks is an image.
pub fn any_in(content: &[Block]) -> bool {
    content.iter().any(|block| matches!(block, Block::Image { .. }))
}

/// Scales the images of `content`, and removes those that cannot be used. If it has changed any, it gives a
/// text that tells the model so. The caller must [use](dsh_sdk::Plugin::uses) [`Images`].
pub async fn scale_all(client: &Client, content: &mut Vec<Block>) -> Option<Block> {
    if !any_in(content) {
        return None;
    }
    let mut notes = Vec::new();
    let mut number = 0;
    for block in std::mem::take(content) {
        let Block::Image { media_type, data } = block else {
            content.push(block);
            continue;
        };
        number += 1;
        match scale(client, Scale { media_type, data }).await {
            Ok(Scaled { media_type, data, note }) => {
                content.push(Block::Image { media_type, data });
                notes.extend(note.map(|note| format!("[Image {number} {note}.]")));
            }
            Err(reason) => notes.push(format!("[Image {number} is left out: {reason}.]")),
        }
    }
    if notes.is_empty() { None } else { Some(Block::text(notes.join("\n"))) }
}

async fn scale(client: &Client, image: Scale) -> Result<Scaled, String> {
    let is_within = |limit: usize| image.data.len() <= limit.div_ceil(3) * 4;
    if !is_within(MAX_SOURCE_BYTES) {
        return Err(past_the_limit(MAX_SOURCE_BYTES));
    }
    match client.call(image.clone()).await {
        Ok(Some(scaled)) => Ok(scaled),
        Err(fault) if !fault.is_absence() => Err(fault.message),
        Err(_) if !is_within(MAX_IMAGE_BYTES) => Err(past_the_limit(MAX_IMAGE_BYTES)),
        Ok(None) | Err(_) => Ok(Scaled { media_type: image.media_type, data: image.data, note: None }),
    }
}

fn past_the_limit(limit: usize) -> String {
    format!("the image is past the limit of {limit} bytes; make a smaller copy")
}
