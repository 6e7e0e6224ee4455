//! In a place that implies a command's first argument, people leave it out, and their words are for the next.

use serde_json::Value;
use threadwright_host::Host;

use super::complete::split_place;
use super::typed::{find, first_word};
use crate::session::Origin;
use threadwright_host::typed as arguments;

/// The line with that argument put in, unless the line gives it.
pub(super) async fn spelt_out(host: &Host, line: &str) -> Option<String> {
    let (place, typed) = split_place(line);
    let (name, rest) = first_word(typed);
    let is_speech = line.trim_start().starts_with('#') && !name.starts_with('/');
    let command = find(host, name).filter(|_| !is_speech)?;
    let arg = command.args().first().filter(|arg| arg.is_required() && arg.may_be_implied())?;
    let caller = Origin::local(place).caller(host).await.ok()?;
    let value = arg.implied_for(&caller)?;

    let names_it =
        |word| arguments::named(command, word).is_some_and(|(named, _)| named.name() == arg.name());
    let first = arguments::unquoted(first_word(rest).0);
    let known = host.complete(&caller, command.name(), arg.name(), &first, &Value::Null).await;
    if first == value || known.iter().any(|it| it.value == first) || rest.split_whitespace().any(names_it) {
        return None;
    }
    Some(format!("#{place} /{} {}={} {rest}", command.name(), arg.name(), arguments::quote(&value)))
}
