//! SHA-256 digests.

use std::io::{self, Read, Write};

use ring::digest::{Context, SHA256};

pub type Digest = [u8; 32];

pub fn digest_of(bytes: &[u8]) -> Digest {
    let mut context = Context::new(&SHA256);
    context.update(bytes);
    finish(context)
}

/// Copies all of `source`, and returns its digest.
pub fn copy_and_digest(source: &mut dyn Read, sink: &mut dyn Write) -> io::Result<Digest> {
    let mut context = Context::new(&SHA256);
    let mut buffer = vec![0; 32 << 10];
    loop {
        let length = source.read(&mut buffer)?;
        if length == 0 {
            return Ok(finish(context));
        }
        context.update(&buffer[..length]);
        sink.write_all(&buffer[..length])?;
    }
}

fn finish(context: Context) -> Digest {
    let mut digest = Digest::default();
    digest.copy_from_slice(context.finish().as_ref());
    digest
}
