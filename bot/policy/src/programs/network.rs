//! HTTP clients and remote shells.

use super::table::effect;
use crate::Risk::External;
use crate::args::{Args, UNKNOWN, listed};
use crate::scan::{Scan, Touch};

const CURL_BODY: &str =
    "-d --data --data-raw --data-binary --data-ascii --data-urlencode --json -F --form --form-string";
const CURL_VALUED: &str = "-X --request -T --upload-file -o --output --output-dir -H --header -u --user -A --user-agent \
    -w --write-out -m --max-time --connect-timeout --retry --retry-delay -b --cookie -c --cookie-jar -D --dump-header \
    -e --referer -x --proxy --url -K --config -r --range -E --cert --key --cacert --resolve --unix-socket -C --noproxy";
const WGET_BODY: &str = "--post-data --post-file --body-data --body-file";
const SSH_VALUED: &str = "-b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w";

pub(super) fn judge(scan: &mut Scan<'_>, name: &str, words: &[String]) {
    match name {
        "curl" => {
            let args = Args::new(words, &format!("{CURL_BODY} {CURL_VALUED}"));
            let implied = match (args.has("-T --upload-file"), args.has(CURL_BODY) && !args.has("-G --get")) {
                (true, _) => "PUT",
                (_, true) => "POST",
                _ => "GET",
            };
            let urls = [args.operands.clone(), args.values("--url")].concat();
            request(
                scan,
                name,
                args.value("-X --request").unwrap_or(implied),
                &urls,
                &args.values(CURL_BODY),
            );
            let mut files = args.values("-o --output --output-dir -c --cookie-jar -D --dump-header");
            files.extend(args.has("-O --remote-name").then_some("."));
            files.iter().filter(|file| **file != "-").for_each(|file| scan.touch(file, Touch::Write));
        }
        "wget" => {
            let outputs = "-O --output-document -P --directory-prefix -o --output-file";
            let args = Args::new(words, &format!("{WGET_BODY} {outputs} --method --header -U -T -t"));
            let implied = if args.has(WGET_BODY) { "POST" } else { "GET" };
            request(
                scan,
                name,
                args.value("--method").unwrap_or(implied),
                &args.operands,
                &args.values(WGET_BODY),
            );
            let file = args.value(outputs).unwrap_or(".");
            if file != "-" && !args.has("--spider") {
                scan.touch(file, Touch::Write);
            }
        }
        "http" | "https" | "xh" => {
            let args = Args::new(words, "-a --auth -o --output");
            let named =
                listed("GET HEAD OPTIONS POST PUT PATCH DELETE", &args.operand(0).to_ascii_uppercase());
            let sends = args.operands.iter().skip(1).any(|item| item.contains('=') && !item.contains("=="));
            let method = if named {
                args.operand(0)
            } else if sends {
                "POST"
            } else {
                "GET"
            };
            request(scan, name, method, &[args.operand(usize::from(named))], &[]);
        }
        "ssh" | "sftp" | "mosh" => {
            let (args, rest) = Args::leading(words, SSH_VALUED);
            let greets = rest.len() == 1 && args.has("-T");
            if let Some(target) = rest.first().filter(|_| !greets && !args.has("-G -V -N")) {
                scan.flag(External, &format!("{name} {}", host(target)), "runs commands on another machine");
            }
        }
        _ => {}
    }
}

fn request(scan: &mut Scan<'_>, name: &str, method: &str, urls: &[&str], bodies: &[&str]) {
    let method = method.to_ascii_uppercase();
    if listed("GET HEAD OPTIONS", &method) {
        return;
    }
    // The value of a flag that is not listed can pass for an operand, so full URLs go first.
    let any_full = urls.iter().any(|url| url.contains("://"));
    for url in urls.iter().filter(|url| !any_full || url.contains("://")) {
        let only_reads = url.ends_with("graphql") && bodies.iter().any(|body| is_graphql_read(body));
        if !is_local(host(url)) && !only_reads {
            scan.flag(External, &format!("{name} {method} {}", host(url)), effect(External));
        }
    }
}

pub(super) fn is_graphql_read(query: &str) -> bool {
    query.contains('{') && !query.trim_start().starts_with(['@', UNKNOWN]) && !query.contains("mutation")
}

/// The host of a URL or of `user@host:path`.
pub(super) fn host(url: &str) -> &str {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let address = authority.rsplit('@').next().unwrap_or_default();
    match address.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next().unwrap_or_default(),
        None => address.split(':').next().unwrap_or_default(),
    }
}

pub(super) fn is_local(host: &str) -> bool {
    let is_loopback = |address: std::net::IpAddr| address.is_loopback() || address.is_unspecified();
    matches!(host, "" | "localhost") || host.ends_with(".localhost") || host.parse().is_ok_and(is_loopback)
}
