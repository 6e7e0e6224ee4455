//! In a place that implies a command's first argument, people leave it out, and their words are for the next.

use threadwright_host::Host;
use threadwright_host::typed::with_implied;

use super::complete::split_place;
use super::typed::{find, first_word};
use crate::session::Origin;

/// The line with that argument put in, unless the line gives it.
pub(super) async fn spelt_out(host: &Host, line: &str) -> Option<String> {
    let (place, typed) = split_place(line);
    let (name, rest) = first_word(typed);
    let is_speech = line.trim_start().starts_with('#') && !name.starts_with('/');
    let command = find(host, name).filter(|_| !is_speech)?;
    let caller = Origin::local(place).caller(host).await.ok()?;
    Some(format!("#{place} /{} {}", command.name(), with_implied(host, &caller, command, rest).await?))
}
