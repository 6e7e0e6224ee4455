//! A picture for a model.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

/// A picture for a model. It is stored in the transcript, whole.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Image {
    /// Such as `image/png`.
    pub media_type: String,
    /// The file, in base 64.
    pub data: String,
}

impl Image {
    /// The largest file that is worth reading as a picture.
    pub const LARGEST: u64 = 16 << 20;
    /// The largest file that every provider takes.
    pub const LARGEST_SENT: usize = 3_750_000;

    /// The picture in a PNG, JPEG, GIF or WebP file, if it can be sent. A large PNG or JPEG is scaled down.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Self::media_type_of(bytes)?;
        let scaled = crate::scale::scale_down(bytes, Self::LARGEST_SENT);
        let bytes = scaled.as_deref().unwrap_or(bytes);
        let media_type = Self::media_type_of(bytes).filter(|_| bytes.len() <= Self::LARGEST_SENT)?;
        Some(Self { media_type: media_type.to_owned(), data: BASE64_STANDARD.encode(bytes) })
    }

    /// Which of those four kinds a file begins as, whatever its size.
    pub fn media_type_of(bytes: &[u8]) -> Option<&'static str> {
        match bytes {
            [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
            [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
            [b'G', b'I', b'F', b'8', ..] => Some("image/gif"),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
            _ => None,
        }
    }
}
