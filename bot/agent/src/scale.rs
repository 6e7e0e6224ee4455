//! Makes a large PNG or JPEG small enough for every provider.

use std::ops::Range;

use jpeg_encoder::{ColorType, Encoder};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;
use zune_png::PngDecoder;

/// Anthropic refuses a longer side once a conversation has over 20 pictures.
const LONGEST_SIDE: usize = 2000;
/// A small file can claim any size, and unpacking takes several bytes for each pixel.
const MOST_PIXELS: usize = 64_000_000;
/// Small text stays sharp at this quality.
const QUALITY: u8 = 90;

struct Pixels {
    width: usize,
    height: usize,
    /// Row by row: grey or red, green and blue, and then perhaps alpha.
    samples: Vec<u8>,
    /// It says which way up a photo is.
    exif: Option<Vec<u8>>,
}

/// A JPEG of at most `most_bytes`. `None` if the picture is small already, or cannot be read.
pub(crate) fn scale_down(bytes: &[u8], most_bytes: usize) -> Option<Vec<u8>> {
    let is_wanted = |width: usize, height: usize| {
        let is_large = width.max(height) > LONGEST_SIDE || bytes.len() > most_bytes;
        is_large && (1..=MOST_PIXELS).contains(&width.saturating_mul(height))
    };
    let pixels = read_png(bytes, is_wanted).or_else(|| read_jpeg(bytes, is_wanted))?;
    let sides = [LONGEST_SIDE, LONGEST_SIDE / 2];
    sides.into_iter().filter_map(|side| pixels.as_jpeg(side)).find(|jpeg| jpeg.len() <= most_bytes)
}

/// A screenshot of a whole page can be taller than the decoders take by default.
fn options() -> DecoderOptions {
    DecoderOptions::default().set_max_width(1 << 16).set_max_height(1 << 16)
}

fn read_png(bytes: &[u8], is_wanted: impl Fn(usize, usize) -> bool) -> Option<Pixels> {
    let mut decoder =
        PngDecoder::new_with_options(ZCursor::new(bytes), options().png_set_strip_to_8bit(true));
    decoder.decode_headers().ok()?;
    let (width, height) = decoder.dimensions().filter(|&(width, height)| is_wanted(width, height))?;
    Some(Pixels { width, height, samples: decoder.decode_raw().ok()?, exif: None })
}

fn read_jpeg(bytes: &[u8], is_wanted: impl Fn(usize, usize) -> bool) -> Option<Pixels> {
    let options = options().jpeg_set_out_colorspace(ColorSpace::RGB);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), options);
    decoder.decode_headers().ok()?;
    let (width, height) = decoder.dimensions().filter(|&(width, height)| is_wanted(width, height))?;
    Some(Pixels { width, height, samples: decoder.decode().ok()?, exif: decoder.exif().cloned() })
}

impl Pixels {
    fn as_jpeg(&self, longest_side: usize) -> Option<Vec<u8>> {
        let longest = self.width.max(self.height);
        let scaled = |side: usize| (side * longest_side.min(longest) / longest).max(1);
        let width = scaled(self.width);
        let height = scaled(self.height);
        let mut rgb = Vec::with_capacity(width * height * 3);
        for y in 0..height {
            let rows = y * self.height / height..(y + 1) * self.height / height;
            for x in 0..width {
                rgb.extend(self.mean(rows.clone(), x * self.width / width..(x + 1) * self.width / width)?);
            }
        }
        let mut jpeg = Vec::new();
        let mut encoder = Encoder::new(&mut jpeg, QUALITY);
        if let Some(exif) = &self.exif {
            encoder.add_exif_metadata(exif).ok()?;
        }
        encoder.encode(&rgb, width.try_into().ok()?, height.try_into().ok()?, ColorType::Rgb).ok()?;
        Some(jpeg)
    }

    /// The colour of an area, on a white ground.
    fn mean(&self, rows: Range<usize>, columns: Range<usize>) -> Option<[u8; 3]> {
        let channels = self.samples.len() / (self.width * self.height);
        let count = rows.len() * columns.len();
        let mut sums = [0; 3];
        for row in rows {
            for column in columns.clone() {
                let start = (row * self.width + column) * channels;
                let (colour, alpha) = match self.samples[start..start + channels] {
                    [grey] => ([grey; 3], 255),
                    [grey, alpha] => ([grey; 3], alpha),
                    [red, green, blue] => ([red, green, blue], 255),
                    [red, green, blue, alpha] => ([red, green, blue], alpha),
                    _ => return None,
                };
                for (sum, value) in sums.iter_mut().zip(colour) {
                    *sum += 255 - usize::from(255 - value) * usize::from(alpha) / 255;
                }
            }
        }
        Some(sums.map(|sum| (sum / count) as u8))
    }
}

#[cfg(test)]
mod tests {
    use zune_png::zune_core::bit_depth::BitDepth;
    use zune_png::zune_core::options::EncoderOptions;

    use super::*;

    /// Its left half has one colour, and its right half another.
    fn png(width: usize, height: usize, kind: ColorSpace, halves: [&[u8]; 2]) -> Vec<u8> {
        let samples = halves.map(|colour| colour.repeat(width / 2)).concat().repeat(height);
        let options = EncoderOptions::new(width, height, kind, BitDepth::Eight);
        let mut file = Vec::new();
        zune_png::PngEncoder::new(&samples, options).encode(&mut file).unwrap();
        file
    }

    fn assert_looks(jpeg: &[u8], size: (usize, usize), halves: [[u8; 3]; 2]) {
        let pixels = read_jpeg(jpeg, |_, _| true).unwrap();
        assert_eq!((pixels.width, pixels.height), size);
        let corners = [&pixels.samples[..3], &pixels.samples[pixels.samples.len() - 3..]].concat();
        assert!(corners.iter().zip(halves.concat()).all(|(a, b)| a.abs_diff(b) < 5), "{corners:?}");
    }

    #[test]
    fn a_large_png_keeps_its_shape_and_colours_and_a_small_one_is_left() {
        let clear_and_red = png(4000, 20, ColorSpace::RGBA, [&[0; 4], &[255, 0, 0, 255]]);
        assert_looks(&scale_down(&clear_and_red, 1 << 20).unwrap(), (2000, 10), [[255; 3], [255, 0, 0]]);
        let tall = png(2, 9000, ColorSpace::Luma, [&[0], &[200]]);
        assert_looks(&scale_down(&tall, 1 << 20).unwrap(), (1, 2000), [[100; 3]; 2]);
        assert_eq!(scale_down(&png(2000, 2, ColorSpace::RGB, [&[0; 3]; 2]), 1 << 20), None);
        assert_eq!(scale_down(&clear_and_red[..100], 1 << 20), None);
    }

    #[test]
    fn a_large_photo_stays_the_same_way_up() {
        let exif = b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
        let mut photo = Vec::new();
        let mut encoder = Encoder::new(&mut photo, 80);
        encoder.add_exif_metadata(exif).unwrap();
        encoder.encode(&[90; 3000 * 30], 3000, 30, ColorType::Luma).unwrap();
        let scaled = scale_down(&photo, 1 << 20).unwrap();
        assert_looks(&scaled, (2000, 20), [[90; 3]; 2]);
        assert_eq!(read_jpeg(&scaled, |_, _| true).unwrap().exif.unwrap(), exif);
    }
}
