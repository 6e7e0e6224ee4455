//! A command's arguments as people type them: in order or by name, with long text left exactly as it is.

use serde_json::{Map, Value};

use crate::{Arg, ArgKind, Caller, Command, Host};

/// Arguments by name, as [`Host::admit`](crate::Host::admit) takes them.
pub type Given = Map<String, Value>;

/// A line's first word, without the slash that people put before a command, and the rest.
pub fn split(line: &str) -> (&str, &str) {
    bare(line.trim().trim_start_matches('/'))
}

/// Reads what follows a command's name. The error says how to mend it.
pub fn read(command: &Command, line: &str) -> Result<Given, String> {
    let mut given = Given::new();
    let mut rest = line.trim();
    while !rest.is_empty() {
        let next = unfilled(command, &given).next();
        let (arg, value, after) = match (named(command, rest), flag(command, rest, next), next) {
            (Some((arg, value)), ..) if !given.contains_key(arg.name()) => value_of(command, arg, value)?,
            (Some((arg, _)), ..) if !next.is_some_and(is_long) => {
                return Err(format!("`{}` is given twice. Leave one out.", arg.name()));
            }
            (_, Some((arg, after)), _) => (arg, "yes".to_owned(), after),
            (.., Some(arg)) if !arg.is_required() && unfilled(command, &given).any(is_long) => {
                let name = arg.name();
                return Err(format!(
                    "Name each value, as in {name}=\"…\". The command is `{}`.",
                    command.usage()
                ));
            }
            (.., Some(arg)) => match leading_number(command, &given, arg, rest) {
                Some(number) => value_of(command, number, rest)?,
                None => value_of(command, arg, rest)?,
            },
            (.., None) => {
                return Err(format!(
                    "There are more words than `{}` takes. Put quotes around a value that has spaces.",
                    command.usage()
                ));
            }
        };
        given.insert(arg.name().to_owned(), value.into());
        rest = after.trim_start();
    }
    Ok(given)
}

/// What follows a command's name, with its first argument put in, if the caller's place implies that and they left
/// it out.
pub async fn with_implied(host: &Host, caller: &Caller, command: &Command, line: &str) -> Option<String> {
    let arg = command.args().first().filter(|arg| arg.is_required())?;
    let value = arg.implied_for(caller)?;
    let names_it = |word| named(command, word).is_some_and(|(named, _)| named.name() == arg.name());
    let first = unquoted(bare(line.trim()).0);
    let known = host.complete(caller, command.name(), arg.name(), &first, &Value::Null).await;
    if first == value || known.iter().any(|it| it.value == first) || line.split_whitespace().any(names_it) {
        return None;
    }
    Some(format!("{}={} {}", arg.name(), quote(&value), line.trim()))
}

/// The arguments that have no value yet, in order.
pub fn unfilled<'a>(command: &'a Command, given: &Given) -> impl Iterator<Item = &'a Arg> {
    command.args().iter().filter(|arg| !given.contains_key(arg.name()))
}

/// The argument that the text starts by naming, as in `base=` or `--base=`, and all that follows.
pub fn named<'a, 'b>(command: &'a Command, text: &'b str) -> Option<(&'a Arg, &'b str)> {
    let (name, value) = text.strip_prefix("--").unwrap_or(text).split_once('=')?;
    Some((command.args().iter().find(|arg| arg.name() == name)?, value))
}

/// The text without its quotes, if it is one quoted value.
pub fn unquoted(text: &str) -> String {
    quoted(text).filter(|(_, after)| after.is_empty()).map_or_else(|| text.to_owned(), |(value, _)| value)
}

/// A value in the form that [`read`] takes back as one word.
pub fn quote(value: &str) -> String {
    if value.contains(char::is_whitespace) || value.starts_with(['"', '\'']) {
        format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\""))
    } else {
        value.to_owned()
    }
}

/// In `job_amend 3 do more`, the number is meant for the argument after the long text.
fn leading_number<'a>(command: &'a Command, given: &Given, next: &Arg, text: &str) -> Option<&'a Arg> {
    let (word, after) = bare(text);
    let fits = is_long(next) && word.parse::<i64>().is_ok() && !after.is_empty();
    unfilled(command, given).find(|arg| fits && arg.kind() == ArgKind::Integer)
}

fn is_long(arg: &Arg) -> bool {
    arg.kind() == ArgKind::LongText
}

/// A flag's bare name turns it on, except where it could be the first word of long text.
fn flag<'a, 'b>(command: &'a Command, text: &'b str, next: Option<&Arg>) -> Option<(&'a Arg, &'b str)> {
    let (word, after) = bare(text);
    let name = word.strip_prefix("--").or((!next.is_some_and(is_long)).then_some(word))?;
    Some((command.args().iter().find(|arg| arg.kind() == ArgKind::Flag && arg.name() == name)?, after))
}

fn value_of<'a, 'b>(
    command: &Command,
    arg: &'a Arg,
    text: &'b str,
) -> Result<(&'a Arg, String, &'b str), String> {
    // A list of numbers needs no quotes there.
    let is_last =
        arg.kind() == ArgKind::Text && command.args().last().is_some_and(|last| last.name() == arg.name());
    let (value, after) = match quoted(text) {
        Some((value, after)) if !is_long(arg) || only_named(command, after) => (value, after),
        _ if is_long(arg) => {
            let (value, after) =
                list(text).filter(|(_, after)| only_named(command, after)).unwrap_or((text, ""));
            (value.to_owned(), after)
        }
        _ if arg.kind() == ArgKind::Json && text.starts_with(['{', '[']) => {
            let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
            if let Some(Err(error)) = values.next() {
                return Err(format!("`{}` is not JSON: {error}.", arg.name()));
            }
            let (value, after) = text.split_at(values.byte_offset());
            (value.to_owned(), after)
        }
        _ if text.starts_with(['"', '\'']) => {
            return Err(format!("The quote that opens `{}` is not closed at the end of a word.", arg.name()));
        }
        _ if is_last && text.split_whitespace().all(|word| word.parse::<u64>().is_ok()) => {
            (text.to_owned(), "")
        }
        _ => (bare(text).0.to_owned(), bare(text).1),
    };
    Ok((arg, value, after))
}

/// A JSON list of texts, and what follows.
fn list(text: &str) -> Option<(&str, &str)> {
    let mut lists = serde_json::Deserializer::from_str(text).into_iter::<Vec<String>>();
    lists.next()?.ok()?;
    Some(text.split_at(lists.byte_offset()))
}

fn only_named(command: &Command, mut text: &str) -> bool {
    while let Some((_, value)) = named(command, text.trim_start()) {
        text = quoted(value).map_or(bare(value).1, |(_, after)| after);
    }
    text.trim().is_empty()
}

fn bare(text: &str) -> (&str, &str) {
    text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()))
}

/// A value in quotes that ends a word, and what follows. In double quotes, `\"` and `\\` are escapes.
fn quoted(text: &str) -> Option<(String, &str)> {
    let mut chars = text.chars();
    let mark = chars.next().filter(|mark| matches!(mark, '"' | '\''))?;
    let mut value = String::new();
    loop {
        match chars.next()? {
            '\\' if mark == '"' && chars.as_str().starts_with(['"', '\\']) => value.extend(chars.next()),
            c if c == mark => return bare(chars.as_str()).0.is_empty().then_some((value, chars.as_str())),
            c => value.push(c),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{Message, Reply, Tier};

    fn command(args: impl IntoIterator<Item = Arg>) -> Command {
        let command = Command::new("try", "Try", Tier::Owner, async |_| Ok(Reply::new(Message::default())));
        args.into_iter().fold(command, Command::arg)
    }

    #[test]
    fn long_text_takes_the_rest_of_the_line() {
        let repo = Arg::text("repo", "-");
        let task = Arg::long_text("task", "-");
        let command = command([repo, task, Arg::text("base", "-").optional(), Arg::flag("force", "-")]);
        let cases = [
            (r#"a/b fix the "x"  bug"#, json!({ "task": r#"fix the "x"  bug"# })),
            (r"a/b sed -i 's/a/b/' f \; it's", json!({ "task": r"sed -i 's/a/b/' f \; it's" })),
            (r#"a/b "x" is "wrong""#, json!({ "task": r#""x" is "wrong""# })),
            (r#"a/b "open"#, json!({ "task": r#""open"# })),
            ("a/b CC=gcc make base=x", json!({ "task": "CC=gcc make base=x" })),
            ("a/b repo=x make", json!({ "task": "repo=x make" })),
            ("a/b force it", json!({ "task": "force it" })),
            ("a/b one\n  two", json!({ "task": "one\n  two" })),
            ("a/b base=dev --force fix it", json!({ "base": "dev", "force": "yes", "task": "fix it" })),
            (r#"a/b "say \"hi\"" base='a b'"#, json!({ "base": "a b", "task": r#"say "hi""# })),
            ("--base=dev repo=a/b task=fix it", json!({ "base": "dev", "task": "fix it" })),
            ("task='fix it' repo=a/b", json!({ "task": "fix it" })),
        ];
        for (line, mut expected) in cases {
            expected["repo"] = json!("a/b");
            assert_eq!(read(&command, line).map(Value::from), Ok(expected), "{line}");
        }
    }

    #[test]
    fn numbers_go_where_they_are_meant_and_unclear_words_are_refused() {
        let amend = command([Arg::long_text("note", "-"), Arg::integer("job", "-").optional()]);
        let stack = command([Arg::text("repo", "-"), Arg::text("jobs", "-").optional()]);
        let checks = command([Arg::text("setup", "-").optional(), Arg::long_text("checks", "-").optional()]);
        let cases = [
            (&amend, "3 do more", Some(json!({ "job": "3", "note": "do more" }))),
            (&amend, "job=3 4 more", Some(json!({ "job": "3", "note": "4 more" }))),
            (&stack, "a/b 1 2", Some(json!({ "repo": "a/b", "jobs": "1 2" }))),
            (&checks, "cargo fetch", None),
            (&checks, "setup='a b' checks=c d", Some(json!({ "setup": "a b", "checks": "c d" }))),
            (
                &checks,
                r#"checks=["c", "d"] setup=a"#,
                Some(json!({ "setup": "a", "checks": r#"["c", "d"]"# })),
            ),
        ];
        for (command, line, expected) in cases {
            assert_eq!(read(command, line).ok().map(Value::from), expected, "{line}");
        }
    }

    #[test]
    fn words_fill_arguments_in_order() {
        let command = command([Arg::text("source", "-"), Arg::text("name", "-"), Arg::flag("fetch", "-")]);
        let cases = [
            ("", Ok(json!({}))),
            ("name=n https://h/x?a=b", Ok(json!({ "source": "https://h/x?a=b", "name": "n" }))),
            (r"'/my dir' it's\ fetch", Ok(json!({ "source": "/my dir", "name": r"it's\", "fetch": "yes" }))),
            ("name= 日本語", Ok(json!({ "source": "日本語", "name": "" }))),
            ("a source=b", Err("given twice")),
            ("'a b", Err("not closed")),
            ("a b no d", Err("more words")),
        ];
        for (line, expected) in cases {
            match expected {
                Ok(given) => assert_eq!(read(&command, line).map(Value::from), Ok(given), "{line}"),
                Err(words) => assert!(read(&command, line).unwrap_err().contains(words), "{line}"),
            }
        }
        for value in ["plain", "a b", r#"a "b" \"#, "'a", r"a\b"] {
            assert_eq!(read(&command, &quote(value)).unwrap()["source"], value);
        }
    }
}
