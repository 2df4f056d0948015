//! `images`: scales images to what models take.

mod decode;
mod encode;
mod orientation;
mod pixels;

use std::rc::Rc;

use anyhow::Context;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use dsh_sdk::{Host, NoConfig, Plugin, Result, blocking};
use dsh_services::content::{MAX_IMAGE_BYTES, image_type};
use dsh_services::images::{Images, Scale, Scaled};
use tokio::sync::Mutex;

use self::decode::Decoded;

/// Limit: Pixels on an image's longer side, since Anthropic refuses more in a request with many images. A larger one
/// is scaled.
const MAX_SIDE: usize = 2000;

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        Plugin::new("images", start)
            .description("Scales images to what models take")
            .provides::<Images>()
            .without_io()
            .unmappable()
            .dormant(),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

#[derive(Default)]
struct Scaler {
    /// Held while an image is decoded, which can take hundreds of megabytes.
    busy: Mutex<()>,
}

async fn start(host: Host, _: NoConfig) -> Result<()> {
    host.provide::<Images>().state(Rc::new(Scaler::default())).on(Scaler::scale).add();
    Ok(())
}

impl Scaler {
    async fn scale(&self, Scale { media_type: stated_type, data }: Scale) -> Result<Option<Scaled>> {
        let file = BASE64_STANDARD.decode(&data).ok().context("it is not Base64")?;
        let media_type = image_type(&file).context("it is not a PNG, JPEG, GIF or WebP image")?;
        if !fits(&file) {
            let _busy = self.busy.lock().await;
            return blocking(move || smaller_copy(media_type, &file)).await.map(Some);
        }
        if media_type == stated_type {
            return Ok(None);
        }
        // Providers refuse an image whose stated type is wrong.
        Ok(Some(Scaled { media_type: media_type.to_owned(), data, note: None }))
    }
}

/// This reads only the header. If that states no size, the provider is left to judge the file.
fn fits(file: &[u8]) -> bool {
    let is_too_large = imagesize::blob_size(file).is_ok_and(|size| size.width.max(size.height) > MAX_SIDE);
    file.len() <= MAX_IMAGE_BYTES && !is_too_large
}

fn smaller_copy(media_type: &str, file: &[u8]) -> Result<Scaled> {
    let Decoded { pixels, orientation, is_animated } = decode::decode(media_type, file)?;
    let original = orientation.size_of(&pixels);
    let pixels = orientation.apply(pixels.shrink_to(MAX_SIDE));
    // What was a JPEG has no sharpness left for a PNG to keep.
    let png = if media_type == "image/jpeg" { None } else { encode::png(&pixels, MAX_IMAGE_BYTES)? };
    let (media_type, copy) = match png {
        Some(png) => ("image/png", png),
        None => ("image/jpeg", encode::jpeg(&pixels, MAX_IMAGE_BYTES)?),
    };

    let (width, height) = original;
    let mut note = if original == (pixels.width, pixels.height) {
        format!("was compressed, and still has its {width}x{height} pixels")
    } else {
        format!("was scaled from {width}x{height} to {}x{} pixels", pixels.width, pixels.height)
    };
    if is_animated {
        note += "; only its first frame is shown";
    }
    Ok(Scaled { media_type: media_type.to_owned(), data: BASE64_STANDARD.encode(copy), note: Some(note) })
}
