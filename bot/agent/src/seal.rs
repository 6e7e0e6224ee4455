//! Keeps the true arguments of a call whose stored ones are redacted, so that it can run after a restart.
//!
//! They are encrypted with the model's key, which is in neither the store nor a backup.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::hmac;
use ring::rand::{SecureRandom, SystemRandom};
use serde_json::Value;

use crate::{Entry, Model, history};

/// Local servers are given keys such as "ollama", which would protect nothing.
const SHORTEST_KEY: usize = 16;

fn cipher(model: &Model) -> Option<LessSafeKey> {
    let key = model.first.key.as_ref().filter(|key| key.len() >= SHORTEST_KEY)?;
    let derived = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()), b"threadwright sealed call");
    UnboundKey::new(&CHACHA20_POLY1305, derived.as_ref()).ok().map(LessSafeKey::new)
}

/// `None` if the model has no key.
pub(crate) fn seal(model: &Model, arguments: &Value) -> Option<String> {
    let mut nonce = [0; NONCE_LEN];
    SystemRandom::new().fill(&mut nonce).ok()?;
    let mut bytes = arguments.to_string().into_bytes();
    cipher(model)?
        .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut bytes)
        .ok()?;
    Some(BASE64_STANDARD.encode([&nonce[..], &bytes].concat()))
}

fn open(model: &Model, sealed: &str) -> Option<Value> {
    let mut bytes = BASE64_STANDARD.decode(sealed).ok()?;
    let (nonce, rest) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
    let plain =
        cipher(model)?.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), rest).ok()?;
    serde_json::from_slice(plain).ok()
}

/// The arguments of each stored call that has no result, as the model wrote them, where those can be had.
pub(crate) fn written_arguments(model: &Model, entries: &[Entry]) -> HashMap<u64, Value> {
    // An answer with no prefix was stored with no note of what redaction had changed.
    let is_unmarked =
        entries.iter().rev().find_map(Entry::answer).is_some_and(|answer| answer.prefix.is_none());
    let written = history::open_calls(entries).into_iter().filter_map(|(call, _)| {
        let is_changed = call.is_redacted || is_unmarked && call.arguments.to_string().contains("[redacted]");
        let arguments = if is_changed { open(model, call.sealed.as_ref()?)? } else { call.arguments };
        Some((call.key, arguments))
    });
    written.collect()
}
