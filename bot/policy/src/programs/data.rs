//! Database clients.

use super::network::is_local;
use super::table::{Tool, effect, tool};
use crate::Risk::{Destructive, External};
use crate::args::{Args, listed};
use crate::paths::Place;
use crate::scan::Scan;

#[rustfmt::skip]
pub(super) const TOOLS: &[Tool] = &[
    tool("dropdb dropuser", "", &[(Destructive, "*")]),
    tool("mysqladmin", "", &[(Destructive, "~drop")]),
    tool("redis-cli valkey-cli", "", &[(Destructive, "~flushall|flushdb|FLUSHALL|FLUSHDB")]),
    tool("prisma", "", &[(Destructive, "migrate reset"), (Destructive, "db push --force-reset|--accept-data-loss")]),
    tool("rails rake", "", &[(Destructive, "~db:drop*|db:reset|db:purge")]),
    tool("sqlx diesel", "", &[(Destructive, "database|db drop|reset")]),
];

const DISCARDS: [&str; 7] =
    ["drop database", "drop schema", "drop table", "truncate ", "delete from", ".dropdatabase(", ".drop("];
const CHANGES: [&str; 5] = ["insert into", "update ", "alter ", "create ", "grant "];

pub(super) fn judge(scan: &mut Scan<'_>, name: &str, words: &[String], input: Option<&str>) {
    if !listed("psql mysql mariadb mongosh mongo sqlite3 clickhouse-client", name) {
        return;
    }
    let args = Args::new(words, "-c --command -e --execute --eval -q --query -h --host");
    // A database file in the workspace is the job's own scratch data.
    if name == "sqlite3" && scan.place(&scan.resolve(args.operand(0))) != Place::Outside {
        return;
    }
    let given = args.values("-c --command -e --execute --eval -q --query");
    let texts = given.iter().chain(&args.operands).copied().chain(input);
    let statements: Vec<String> = (texts.flat_map(|text| text.split(';')))
        .map(|statement| statement.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase())
        .collect();
    let first_of = |verbs: &[&'static str]| {
        let is_used = |verb: &&str| {
            statements.iter().any(|s| s.starts_with(verb) || (verb.starts_with('.') && s.contains(verb)))
        };
        verbs.iter().copied().find(is_used)
    };
    let host =
        args.value("-h --host").or(args.operands.iter().copied().find(|operand| operand.contains("://")));
    let remote =
        host.filter(|host| !host.starts_with('/')).map(super::network::host).filter(|host| !is_local(host));
    if let Some(verb) = first_of(&DISCARDS) {
        let place = remote.map(|host| format!(" on {host}")).unwrap_or_default();
        scan.flag(
            Destructive,
            &format!("{name} {}{place}", verb.trim_matches([' ', '.', '('])),
            effect(Destructive),
        );
    } else if let (Some(host), Some(_)) = (remote, first_of(&CHANGES)) {
        scan.flag(External, &format!("{name} {host}"), effect(External));
    }
}
