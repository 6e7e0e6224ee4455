//! Keeps a token out of the answers to requests that carried it.

use std::io;

use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use memchr::memmem;

/// Writes stars over each spelling. The length stays, so that `Content-Length` holds.
pub fn mask(text: &mut [u8], spellings: &[Vec<u8>]) {
    for spelling in spellings {
        let starts: Vec<_> = memmem::find_iter(text, spelling).collect();
        for start in starts {
            text[start..start + spelling.len()].fill(b'*');
        }
    }
}

/// Masks a body, holding back the end of each piece until the next shows whether a spelling begins there.
pub fn mask_body(
    body: BoxStream<'static, io::Result<Bytes>>,
    spellings: Vec<Vec<u8>>,
) -> BoxStream<'static, io::Result<Bytes>> {
    let longest = spellings.iter().map(Vec::len).max().unwrap_or(0);
    let mut held = Vec::new();
    let pieces_then_end = body.map_ok(Some).chain(stream::iter([Ok(None)]));
    let masked = pieces_then_end.map_ok(move |piece| {
        let Some(piece) = piece else { return Bytes::from(std::mem::take(&mut held)) };
        held.extend_from_slice(&piece);
        mask(&mut held, &spellings);
        let rest = held.split_off(held.len().saturating_sub(longest));
        Bytes::from(std::mem::replace(&mut held, rest))
    });
    masked.boxed()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_token_is_masked_wherever_the_body_is_cut() {
        let text = b"secret, a secret and another secret";
        for size in 1..=text.len() {
            let pieces = stream::iter(text.chunks(size).map(|piece| Ok(Bytes::from_static(piece))));
            let masked: Vec<_> =
                mask_body(pieces.boxed(), vec![b"secret".into()]).try_collect().await.unwrap();
            assert_eq!(masked.concat(), b"******, a ****** and another ******", "{size}");
        }
    }
}
