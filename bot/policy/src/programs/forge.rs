//! Forge clients, and version control other than git.

use super::table::{Tool, effect, tool};
use crate::Risk::{Destructive, External, Push};
use crate::args::Args;
use crate::scan::Scan;

#[rustfmt::skip]
pub(super) const TOOLS: &[Tool] = &[
    tool("gh glab tea", "--dry-run", &[
        (External, "pr|mr|pulls|issue|issues create|new|merge|close|reopen|edit|update|comment|note|review|approve"),
        (External, "pr|mr|issue ready|delete|lock|unlock|transfer|pin|unpin|develop|update-branch|revert|rebase"),
        (External, "repo create|new|delete|edit|fork|rename|archive|unarchive|transfer"),
        (Push, "repo sync *"),
        (External, "repo deploy-key|autolink add|create|delete"),
        (External, "release|gist|label|cache|codespace create|new|delete*|edit|upload|rename"),
        (External, "workflow|run|ci run|rerun|retry|cancel|delete|enable|disable"),
        (External, "secret|variable|ssh-key|gpg-key set|add|delete|remove"),
        (External, "project create|delete|edit|close|copy|link|item-add|item-create|item-edit|item-delete|item-archive"),
    ]),
    tool("hub", "--dry-run", &[(Push, "push"), (External, "pull-request|create|fork|delete")]),
    tool("jj", "--dry-run", &[(Push, "git push")]),
    tool("hg sl", "", &[(Push, "push"), (Destructive, "purge|strip")]),
    tool("gt", "--dry-run", &[(Push, "submit|ss")]),
    tool("svn", "", &[(External, "commit|ci|import")]),
];

/// `gh api` writes when its method says so, when fields make it a POST, or with a GraphQL mutation.
pub(super) fn api(scan: &mut Scan<'_>, name: &str, words: &[String]) {
    const FIELDS: &str = "-f -F --field --raw-field --input";
    let valued =
        format!("{FIELDS} -X --method -H --header -q --jq -t --template -p --hostname --cache -R --repo");
    let args = Args::new(words, &valued);
    if args.operand(0) != "api" || args.has("--help") {
        return;
    }
    let implied = if args.has(FIELDS) { "POST" } else { "GET" };
    let method = args.value("-X --method").unwrap_or(implied).to_ascii_uppercase();
    let endpoint = args.operand(1).trim_start_matches('/');
    let writes = if endpoint == "graphql" {
        let fields = args.values(FIELDS);
        let query = fields.iter().find_map(|field| field.strip_prefix("query="));
        !query.is_some_and(super::network::is_graphql_read) && args.has(FIELDS)
    } else {
        !matches!(method.as_str(), "GET" | "HEAD")
    };
    if writes {
        scan.flag(External, &format!("{name} api {method} {}", without_ids(endpoint)), effect(External));
    }
}

/// So that one grant covers the replies to each comment of a review.
fn without_ids(endpoint: &str) -> String {
    let parts = endpoint.split('/').map(|part| if part.parse::<u64>().is_ok() { "N" } else { part });
    parts.collect::<Vec<_>>().join("/")
}
