//! From a file to its pixels. Each decoder's own idea of the size is checked before memory is taken for it.

use std::fmt::Display;
use std::io::Cursor;

use anyhow::{Error, Result, anyhow, ensure};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use crate::orientation::Orientation;
use crate::pixels::Pixels;

/// Limit: Pixels in an image. A larger one is left out with a note, without being decoded.
///
/// More than a 64-megapixel camera makes. A small file can claim any size.
const MAX_PIXELS: usize = 80_000_000;

/// An image, or the first frame of an animation.
pub struct Decoded {
    pub pixels: Pixels,
    pub orientation: Orientation,
    pub is_animated: bool,
}

pub fn decode(media_type: &str, file: &[u8]) -> Result<Decoded> {
    if let Ok(size) = imagesize::blob_size(file) {
        check_size(size.width, size.height)?;
    }
    match media_type {
        "image/png" => png(file),
        "image/jpeg" => jpeg(file),
        "image/gif" => gif(file),
        _ => webp(file),
    }
}

fn check_size(width: usize, height: usize) -> Result<()> {
    ensure!(width > 0 && height > 0, damaged("it has no pixels"));
    ensure!(
        width.saturating_mul(height) <= MAX_PIXELS,
        "its {width}x{height} pixels are past the limit of {MAX_PIXELS}; make a smaller copy"
    );
    Ok(())
}

fn blank(width: usize, height: usize, channels: usize) -> Result<Pixels> {
    check_size(width, height)?;
    Ok(Pixels { width, height, channels, samples: vec![0; width * height * channels] })
}

fn damaged(reason: impl Display) -> Error {
    anyhow!("the file is damaged ({})", reason.to_string().trim().trim_end_matches('.'))
}

fn png(file: &[u8]) -> Result<Decoded> {
    let mut decoder = png::Decoder::new(Cursor::new(file));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let mut reader = decoder.read_info().map_err(damaged)?;
    let (width, height) = reader.info().size();
    let mut pixels = blank(width as usize, height as usize, reader.output_color_type().0.samples())?;
    reader.next_frame(&mut pixels.samples).map_err(damaged)?;
    let info = reader.info();
    let orientation = Orientation::from_exif(info.exif_metadata.as_deref());
    Ok(Decoded { pixels, orientation, is_animated: info.is_animated() })
}

fn jpeg(file: &[u8]) -> Result<Decoded> {
    let options = DecoderOptions::default()
        .set_max_width(u16::MAX.into())
        .set_max_height(u16::MAX.into())
        .jpeg_set_out_colorspace(ColorSpace::RGB);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(file), options);
    decoder.decode_headers().map_err(damaged)?;
    let (width, height) = decoder.dimensions().unwrap_or_default();
    let mut pixels = blank(width, height, 3)?;
    decoder.decode_into(&mut pixels.samples).map_err(damaged)?;
    let orientation = Orientation::from_exif(decoder.exif().map(Vec::as_slice));
    Ok(Decoded { pixels, orientation, is_animated: false })
}

fn gif(file: &[u8]) -> Result<Decoded> {
    let mut options = gif::DecodeOptions::new();
    options.set_color_output(gif::ColorOutput::RGBA);
    let mut decoder = options.read_info(file).map_err(damaged)?;
    let screen = (usize::from(decoder.width()), usize::from(decoder.height()));
    let frame = decoder.next_frame_info().map_err(damaged)?.ok_or_else(|| damaged("it has no frame"))?;
    let [left, top, width, height] = [frame.left, frame.top, frame.width, frame.height].map(usize::from);
    // A frame may cover only a part of the screen, or reach past it.
    let mut pixels = blank(screen.0.max(left + width), screen.1.max(top + height), 4)?;
    let mut frame = blank(width, height, 4)?;
    decoder.read_into_buffer(&mut frame.samples).map_err(damaged)?;
    for (y, row) in frame.samples.chunks_exact(width * 4).enumerate() {
        let start = ((top + y) * pixels.width + left) * 4;
        pixels.samples[start..start + row.len()].copy_from_slice(row);
    }
    let is_animated = matches!(decoder.next_frame_info(), Ok(Some(_)));
    Ok(Decoded { pixels, orientation: Orientation::default(), is_animated })
}

fn webp(file: &[u8]) -> Result<Decoded> {
    let mut decoder = image_webp::WebPDecoder::new(Cursor::new(file)).map_err(damaged)?;
    // This bounds the EXIF data, whose stated length could be anything.
    decoder.set_memory_limit(file.len());
    let (width, height) = decoder.dimensions();
    let mut pixels = blank(width as usize, height as usize, if decoder.has_alpha() { 4 } else { 3 })?;
    decoder.read_image(&mut pixels.samples).map_err(damaged)?;
    let orientation = Orientation::from_exif(decoder.exif_metadata().unwrap_or_default().as_deref());
    Ok(Decoded { pixels, orientation, is_animated: decoder.is_animated() })
}
