//! From pixels to a file of limited size.
//!
//! A PNG, GIF or WebP becomes a PNG, so that text stays sharp. If that has too many bytes it becomes a JPEG, with white
//! behind what was transparent.

use anyhow::{Result, bail};
use png::{ColorType, Compression};

use crate::pixels::Pixels;

/// Tried in this order. From 90 on, the encoder keeps colours at full resolution, which small text needs.
const JPEG_QUALITIES: [u8; 4] = [90, 75, 50, 25];

/// A PNG file, unless that would have more than `max_bytes`.
pub fn png(pixels: &Pixels, max_bytes: usize) -> Result<Option<Vec<u8>>> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, pixels.width.try_into()?, pixels.height.try_into()?);
    encoder.set_color(match pixels.channels {
        1 => ColorType::Grayscale,
        2 => ColorType::GrayscaleAlpha,
        3 => ColorType::Rgb,
        _ => ColorType::Rgba,
    });
    encoder.set_compression(Compression::Balanced);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels.samples)?;
    writer.finish()?;
    Ok(if file.len() <= max_bytes { Some(file) } else { None })
}

/// The best JPEG file of at most `max_bytes`.
pub fn jpeg(pixels: &Pixels, max_bytes: usize) -> Result<Vec<u8>> {
    let rgb = pixels.rgb_on_white();
    for quality in JPEG_QUALITIES {
        let mut file = Vec::new();
        let encoder = jpeg_encoder::Encoder::new(&mut file, quality);
        encoder.encode(
            &rgb,
            pixels.width.try_into()?,
            pixels.height.try_into()?,
            jpeg_encoder::ColorType::Rgb,
        )?;
        if file.len() <= max_bytes {
            return Ok(file);
        }
    }
    bail!("it cannot be compressed to {max_bytes} bytes")
}
