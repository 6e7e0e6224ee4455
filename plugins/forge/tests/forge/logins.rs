//! Logging in at GitHub as an App, and with a token for each owner.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use forge_standin::{Forge, Kind, Outcome, Person};
use insta::assert_snapshot;
use threadwright_forge::{Access, CiState, Error, Gap, Item};

use crate::support::{assert_matches, service};

#[tokio::test]
async fn an_app_gets_a_narrow_token_for_each_repository_and_renews_it() {
    let forge = Forge::start(Kind::GitHub).await;
    let app = forge.repo("app").await;
    let carols = forge.personal_repo(Person::Teammate, "tool").await;
    let victors = forge.personal_repo(Person::Stranger, "toy").await;
    let forges = service(&forge.install_app(&["acme", "carol"])).unwrap();
    let project = |url: String| forges.project(&url).unwrap().unwrap();
    let git_token = async || forges.git_login(&app.url().parse().unwrap()).await.unwrap().unwrap().token;

    assert_eq!(project(app.url()).access("main").await.unwrap(), Access::Direct);
    assert_eq!(project(carols.url()).file_issue("Hello", "").await.unwrap().author, "wright[bot]");
    let first = git_token().await;
    assert_snapshot!(forge.app_tokens().join("\n"), @r#"
    acme Some(["app"]) {"actions": "read", "checks": "read", "contents": "write", "issues": "write", "metadata": "read", "pull_requests": "write", "statuses": "read", "workflows": "write"}
    carol Some(["tool"]) {"actions": "read", "checks": "read", "contents": "write", "issues": "write", "metadata": "read", "pull_requests": "write", "statuses": "read", "workflows": "write"}
    "#);
    assert_snapshot!(project(victors.url()).issue(1).await.unwrap_err(), @"The App of the forge `test` is not installed on victor/toy. Install it there, or give that owner a token under `owners`.");
    assert_matches!(project(app.url()).fork().await, Err(Error::Unusable(why)) if why.contains("no account"));
    assert_eq!(forges.identity().await.unwrap().unwrap().email, "5+wright[bot]@users.noreply.127.0.0.1");

    // One that ends early is replaced when it is refused, and one that is half spent before it is used.
    forge.expire_app_tokens(4);
    let issue = project(app.url()).file_issue("Once", "").await.unwrap();
    assert_eq!(issue.number, 1);
    let second = git_token().await;
    tokio::time::sleep(std::time::Duration::from_millis(2600)).await;
    assert!(first != second && second != git_token().await);
    forge.expire_app_tokens(3600);
    for text in ["Working.", "Done."] {
        project(app.url()).keep_comment(Item::Issue(1), "status", text).await.unwrap();
    }
    assert_eq!(app.issue(1).await.comments, ["wright[bot]: Done.\n\n<!-- threadwright status -->"]);

    assert_eq!(project(app.url()).may_change_workflows().await.unwrap(), Some(true));
    forge.withhold(&["workflows", "contents"]);
    assert_eq!(project(app.url()).may_change_workflows().await.unwrap(), Some(false));
    assert_eq!(project(app.url()).access("main").await.unwrap(), Access::ReadOnly);
}

#[tokio::test]
async fn an_apps_key_works_as_people_save_it_and_no_other_does() {
    let (forge, other) = (Forge::start(Kind::GitHub).await, Forge::start(Kind::GitHub).await);
    let forges = service(&forge.install_app(&["acme"])).unwrap();
    other.install_app(&[]);
    let file = forge.app_key_file();
    let pem = std::fs::read_to_string(&file).unwrap();
    std::fs::set_permissions(&file, std::fs::Permissions::from_mode(0o600)).unwrap();
    let convert = ["-q", "-p", "-N", "", "-m", "PKCS8", "-f"];
    assert!(Command::new("ssh-keygen").args(convert).arg(&file).output().unwrap().status.success());
    let pkcs8 = std::fs::read_to_string(&file).unwrap();
    assert!(pem.contains("BEGIN RSA PRIVATE") && pkcs8.contains("BEGIN PRIVATE"));

    let with = async |text: &str| {
        std::fs::write(&file, text).unwrap();
        forges.identity().await
    };
    for saved in [format!("\u{feff}{}", pem.replace('\n', "\r\n")), pem.replace('\n', "\\n"), pkcs8] {
        assert_eq!(with(&saved).await.unwrap().unwrap().login, "wright[bot]");
    }
    assert_matches!(with(&pem[..500]).await, Err(Error::Unusable(why)) if why.contains("the whole `.pem` file"));
    assert_matches!(
        with(&std::fs::read_to_string(other.app_key_file()).unwrap()).await,
        Err(Error::AppKey { .. })
    );
}

#[tokio::test]
async fn each_owner_has_its_own_token_which_sees_only_part_of_ci() {
    let forge = Forge::start(Kind::GitHub).await;
    let app = forge.repo("app").await;
    let own = forge.personal_repo(Person::Bot, "tool").await;
    let (acme, bot) = (forge.owner_token("acme"), forge.owner_token("bot"));
    let owners = format!("owners = {{ Acme.token_file = {acme:?}, bot.token_file = {bot:?} }}");
    let forges =
        service(&format!("[forges.test]\nkind = 'github'\nurl = '{}'\n{owners}", forge.url())).unwrap();
    let project = |url: String| forges.project(&url).unwrap().unwrap();
    for repo in [&app, &own] {
        assert_eq!(project(repo.url()).access("main").await.unwrap(), Access::Direct);
    }
    let login = forges.git_login(&own.url().parse().unwrap()).await.unwrap().unwrap();
    assert!(login.token.ends_with("for-bot") && !format!("{login:?}").contains("for-bot"));
    let elsewhere = project(format!("{}/carol/tool", forge.url())).issue(1).await;
    assert_snapshot!(elsewhere.unwrap_err(), @"The forge `test` has no token for carol/tool. Give its owner one under `owners` in the config.");

    let owners = format!("owners.acme.token_file = {acme:?}");
    let partial =
        service(&format!("[forges.test]\nkind = 'github'\nurl = '{}'\n{owners}", forge.url())).unwrap();
    let upstream = partial.project(&app.url()).unwrap().unwrap();
    assert_matches!(upstream.fork().await, Err(Error::Unusable(why)) if why.contains("`owners.bot`"));

    let (project, sha) = (project(app.url()), "a".repeat(40));
    assert_eq!(project.may_change_workflows().await.unwrap(), None);
    app.finish_job(&sha, true, "ok").await;
    app.finish_job(&sha, false, "1 test failed").await;
    let ci = project.ci(&sha).await.unwrap();
    assert_eq!((ci.state(), ci.checks.len(), &ci.gaps[..]), (CiState::Failed, 1, &[Gap::CheckRuns][..]));
    assert!(project.log(&ci.checks[0], 100).await.unwrap().starts_with("1 test failed"));

    app.status(&sha, "lint", Outcome::Passed, "").await;
    forge.withhold(&["statuses", "actions"]);
    assert_eq!(project.ci(&sha).await.unwrap().gaps, [Gap::Statuses, Gap::Workflows, Gap::CheckRuns]);
}
