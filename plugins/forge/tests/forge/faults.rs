//! Rate limits, conditional requests, redirects and broken answers.

use chrono::{TimeDelta, Utc};
use forge_standin::{Forge, Kind, Outcome, Person, Reply};
use insta::assert_snapshot;
use serde_json::json;
use threadwright_forge::{CiState, Error};

use crate::support::{Stage, assert_matches};

#[tokio::test]
async fn a_spent_quota_stops_requests_until_it_resets() {
    for kind in [Kind::GitHub, Kind::GitLab] {
        // The bot either spends the last request itself, or finds that someone else has.
        for (remaining, statuses) in [(1, [200]), (0, [if kind == Kind::GitHub { 403 } else { 429 }])] {
            let stage = Stage::new(kind).await;
            let (project, sha) = (&stage.project, "a".repeat(40));
            stage.forge.set_quota(remaining, 1800);
            assert_eq!(project.account().await.is_ok(), remaining == 1);
            let again = stage.forges.project(&stage.app.url()).unwrap().unwrap();
            assert_matches!(again.ci(&sha).await, Err(Error::RateLimited { until, .. }) if until > Utc::now() + TimeDelta::minutes(20));
            assert_eq!((stage.statuses(), project.quota().unwrap().remaining), (statuses.to_vec(), 0));
        }
    }
}

#[tokio::test]
async fn a_short_limit_is_waited_out_and_a_secondary_one_is_respected() {
    let stage = Stage::new(Kind::GitHub).await;
    stage.forge.answer_next("POST", "/issues", Reply::new(429, "").with("retry-after", 1));
    assert_eq!(stage.project.file_issue("Title", "").await.unwrap().number, 1);
    assert_eq!(stage.statuses(), [429, 201]);

    // Searches have a quota of their own, here on a server whose clock is years behind.
    let spent =
        Reply::json(403, json!({ "message": "API rate limit exceeded" })).with("x-ratelimit-remaining", 0);
    stage.forge.answer_next(
        "GET",
        "/search",
        spent.with("x-ratelimit-reset", 1_700_000_900).with("date", "Tue, 14 Nov 2023 22:13:20 GMT"),
    );
    assert_matches!(stage.project.search_issues("a", 1).await, Err(Error::RateLimited { until, .. }) if until > Utc::now() + TimeDelta::minutes(10));
    assert!(stage.project.issue(1).await.is_ok());

    stage.forge.requests();
    stage.forge.answer_next(
        "GET",
        "",
        Reply::json(403, json!({ "message": "You have exceeded a secondary rate limit." })),
    );
    for _ in 0..2 {
        assert_matches!(stage.project.issue(1).await, Err(error @ Error::RateLimited { .. }) if error.is_passing());
    }
    assert_eq!(stage.statuses(), [403]);
}

#[tokio::test]
async fn polling_what_has_not_changed_costs_no_quota_and_misses_no_new_page() {
    let stage = Stage::new(Kind::GitHub).await;
    let (project, pull) = (&stage.project, stage.opened().await);
    let poll = async || (project.pull(pull.number).await.unwrap(), project.pull_ci(&pull).await.unwrap());
    let (first, quota) = (poll().await, project.quota().unwrap().remaining);
    stage.forge.requests();
    assert_eq!((poll().await, project.quota().unwrap().remaining), (first, quota));
    assert_eq!(stage.statuses(), [304; 4]);

    for n in 0..100 {
        stage.app.status(&pull.sha, &format!("check {n}"), Outcome::Passed, "").await;
        stage.app.comment_on_pull(pull.number, Person::Owner, "Hm.").await;
    }
    assert_eq!(
        (poll().await.1.state(), project.pull_comments(pull.number).await.unwrap().len()),
        (CiState::Passed, 100)
    );
    stage.app.status(&pull.sha, "last", Outcome::Failed, "").await;
    stage.app.comment_on_pull(pull.number, Person::Owner, "Hm.").await;
    assert_eq!(
        (poll().await.1.state(), project.pull_comments(pull.number).await.unwrap().len()),
        (CiState::Failed, 101)
    );
}

#[tokio::test]
async fn the_token_never_leaves_its_origin() {
    let (stage, other) = (Stage::new(Kind::GitHub).await, Forge::start(Kind::GitHub).await);
    let (Stage { project, forge, .. }, pull) = (&stage, stage.opened().await);
    let redirect = |to: &str, path: &str| Reply::new(302, "").with("location", format!("{to}{path}"));

    forge.answer_next("GET", "/pulls/9", redirect(forge.url(), "/api/v3/repos/acme/app/pulls/1"));
    assert_eq!(project.pull(9).await.unwrap(), pull);
    forge.answer_next("GET", "/pulls/1", redirect(other.url(), "/api/v3/user"));
    assert_matches!(project.pull(1).await, Err(Error::Elsewhere { origin, .. }) if origin == other.url());
    forge.answer_next(
        "GET",
        "/comments",
        Reply::json(200, json!([])).with("link", format!("<{}/api/v3/user>; rel=\"next\"", other.url())),
    );
    assert_matches!(project.pull_comments(1).await, Err(Error::Elsewhere { .. }));
    assert!(other.requests().is_empty());

    // A log may be stored anywhere. It is fetched without the token, even if the way leads back.
    stage.app.finish_job(&pull.sha, false, "unused").await;
    let check = project.pull_ci(&pull).await.unwrap().checks.remove(0);
    forge.answer_next("GET", "/logs", redirect(other.url(), "/blob?sig=signed"));
    other.answer_next("GET", "/blob", redirect(forge.url(), "/back"));
    forge.answer_next("GET", "/back", Reply::new(200, "50%\r100%\r\nthe end\n"));
    assert_eq!(project.log(&check, 100).await.unwrap(), "100%\nthe end");
    let logins = [other.requests().remove(0), forge.requests().pop().unwrap()].map(|seen| seen.has_login);
    assert_eq!(logins, [false; 2]);
}

#[tokio::test]
async fn each_failure_has_the_forges_words_and_the_fix() {
    let stage = Stage::new(Kind::GitLab).await;
    let replies = [
        Reply::json(401, json!({ "error": "invalid_token", "error_description": "Token is expired." })),
        Reply::json(403, json!({ "error": "insufficient_scope" })),
        Reply::json(404, json!({ "message": "404 Project Not Found" })),
        Reply::json(400, json!({ "message": { "title": ["can't be blank", "is odd"] } })),
        Reply::json(
            422,
            json!({ "message": "Validation Failed", "errors": [{ "field": "head", "code": "invalid" }] }),
        ),
        Reply::new(500, format!("no such\n\x1btoken {}", stage.forge.token())),
        Reply::new(502, "<html>Bad Gateway</html>"),
        Reply::new(200, "<html>Sign in</html>"),
        Reply::json(200, json!({ "id": 1 })),
        Reply::new(200, vec![b' '; 17 << 20]),
    ];
    let mut said = Vec::new();
    for reply in replies {
        stage.forge.answer_next("GET", "", reply);
        said.push(stage.shown(stage.project.issue(1).await));
    }
    for _ in 0..6 {
        stage.forge.answer_next("GET", "", Reply::new(302, "").with("location", "/api/v4/again"));
    }
    said.push(stage.shown(stage.project.issue(1).await));
    for _ in 0..50 {
        stage.forge.answer_next("GET", "", Reply::json(200, json!([])).with("x-next-page", 1));
    }
    said.push(stage.shown(stage.project.ci(&"a".repeat(40)).await));
    assert_snapshot!(said.join("\n"), @r#"
    The forge `test` does not accept the token. Put a new one in the file `token`. It said: invalid_token: Token is expired.
    The forge `test` does not allow `GET /api/v4/projects/acme%2Ftools%2Fapp/issues/1`. Check the account's role in the project, and that its token has the `api` scope. It said: insufficient_scope
    The forge `test` found nothing for `GET /api/v4/projects/acme%2Ftools%2Fapp/issues/1`. Check the address and, if the project is private, that the token's account can see it. It said: 404 Project Not Found
    The forge `test` refused `GET /api/v4/projects/acme%2Ftools%2Fapp/issues/1`. It said: title can't be blank, is odd
    The forge `test` refused `GET /api/v4/projects/acme%2Ftools%2Fapp/issues/1`. It said: Validation Failed: head is invalid
    The forge `test` is not answering properly (no such token [redacted]). Try again later; if it lasts, check its `url` and this machine's network.
    The forge `test` is not answering properly (502 Bad Gateway). Try again later; if it lasts, check its `url` and this machine's network.
    The answer of the forge `test` to `GET /api/v4/projects/acme%2Ftools%2Fapp/issues/1` cannot be used: it is not JSON. Check its `kind` and `url` in the config.
    The answer of the forge `test` to `GET /api/v4/projects/acme%2Ftools%2Fapp/issues/1` cannot be used: missing field `iid` at line 1 column 8. Check its `kind` and `url` in the config.
    The answer of the forge `test` to `GET /api/v4/projects/acme%2Ftools%2Fapp/issues/1` cannot be used: it is over 16 MiB. Check its `kind` and `url` in the config.
    The forge `test` is not answering properly (it keeps redirecting, or asking to wait). Try again later; if it lasts, check its `url` and this machine's network.
    The answer of the forge `test` to `GET /api/v4/projects/acme%2Ftools%2Fapp/pipelines` cannot be used: it has over 50 pages. Check its `kind` and `url` in the config.
    "#);
}

#[tokio::test]
async fn a_silent_forge_is_given_up_on() {
    let stage = Stage::new(Kind::GitHub).await;
    let arrived = stage.forge.stall_next("GET", "");
    let (result, ()) = tokio::join!(stage.project.pull(1), async {
        arrived.await;
        tokio::time::pause();
    });
    assert_matches!(result, Err(Error::Unavailable { cause, .. }) if cause == "it took too long");
}
