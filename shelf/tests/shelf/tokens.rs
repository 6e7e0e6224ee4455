//! A token opens its own origin, and is seen nowhere.

use insta::assert_snapshot;
use threadwright_shelf::{Error, PushError, PushOutcome, Shelf, Token};

use crate::lfs::{commit_content, fetch_lfs, upstream};
use crate::server::Forge;
use crate::support::{World, assert_matches};

const SECRET: &str = "s3cret";

/// Offers the forge's token whatever URL is asked about.
pub fn lend(shelf: &Shelf, forge: &Forge) {
    let token = Token::new(&forge.url, "bot", SECRET).unwrap();
    shelf.borrow_tokens(move |_| std::future::ready(Ok(Some(token.clone()))));
}

fn files_with_secret(world: &World) -> Vec<String> {
    let files = world.folder("").fingerprint().into_iter();
    let files = files.filter(|(_, bytes, _)| String::from_utf8_lossy(bytes).contains(SECRET));
    files.map(|(path, ..)| path.strip_prefix(&world.root).unwrap().display().to_string()).collect()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_token_serves_clone_fetch_lfs_and_push_and_reaches_no_argument_or_file() {
    let world = World::new();
    let (remote, forge) = upstream(&world).await;
    forge.state().needs_login = true;
    world.configure("credential.helper", "store");
    // Git traces the arguments of every process that it starts, too.
    world.configure("trace2.normalTarget", world.root.join("trace.log"));
    let (log, shelf) = (world.log_git(), world.shelf().await);
    assert_matches!(world.add(&shelf, &forge.app()).await, Err(Error::Auth(_)));

    lend(&shelf, &forge);
    let repo = world.add(&shelf, &forge.app()).await.unwrap();
    remote.publish("later.txt", "1");
    assert!(fetch_lfs(&repo).await.unwrap());
    let job = world.job(&repo, "1").await;
    let request = commit_content(&job).await;
    assert_eq!(job.host.push(&request).await.unwrap(), PushOutcome::Pushed);
    assert_eq!(job.host.fetch_ref("refs/heads/main").await.unwrap(), Some(request.sha));
    assert_eq!(forge.state().events, ["download", "upload", "push"]);

    assert!(log().iter().any(|line| line.contains("THREADWRIGHT_LOGIN_SECRET")));
    assert_eq!(files_with_secret(&world), [""; 0]);
    assert!(!format!("{shelf:?}").contains(SECRET));

    shelf.borrow_tokens(async |_| Err("The lender has none.".to_owned()));
    assert_matches!(repo.fetch().await, Err(Error::Auth(words)) if words.ends_with("The lender has none."));
    world.folder("home").run(&["ls-remote", &format!("{}/acme/app.git", forge.url_with_login())]);
    assert_eq!(files_with_secret(&world), ["home/.git-credentials", "git.log"], "plain git shows a login");
}

#[tokio::test]
async fn a_token_follows_no_rewrite_redirect_or_fork_to_another_origin() {
    let world = World::new();
    let ((_remote, forge), other) = (upstream(&world).await, Forge::start(&world).await);
    (forge.state().needs_login, other.state().needs_login) = (true, true);
    let shelf = world.shelf().await;
    lend(&shelf, &forge);
    let repo = world.add(&shelf, &forge.app()).await.unwrap();
    let (job, tip) = (world.job(&repo, "1").await, repo.resolve("main").await.unwrap());

    let fork = job.host.at_fork(&other.app()).unwrap();
    assert_matches!(fork.fetch_ref("refs/heads/main").await, Err(Error::Auth(_)));
    forge.state().moved_to = Some(other.url.clone());
    assert_matches!(repo.fetch().await, Err(Error::Auth(_)));
    assert!(repo.fetch_lfs(tip).await.is_err());
    world.configure(&format!("url.{}.insteadOf", other.url), &forge.url);
    assert_matches!(repo.fetch().await, Err(Error::Auth(_)));
    assert!(forge.state().saw_login && !other.state().saw_login);
}

#[tokio::test]
async fn a_server_that_repeats_the_token_is_not_quoted() {
    let world = World::new();
    let (remote, forge) = (world.remote("acme/app"), Forge::start(&world).await);
    remote.bare.script("hooks/pre-receive", &format!("echo '{SECRET} may not push'; exit 1"));
    let shelf = world.shelf().await;
    lend(&shelf, &forge);
    let job = world.job(&world.add(&shelf, &forge.app()).await.unwrap(), "1").await;
    let result = job.host.push(&job.change().await).await;
    assert_matches!(result, Err(PushError::Rejected(words)) if words.contains("[hidden] may not push"));
}

#[test]
fn tokens_that_would_not_be_safe_are_refused() {
    let refusals = [
        ("http://forge.test", SECRET),
        ("https://*.forge.test", SECRET),
        ("ssh://forge.test", SECRET),
        ("https://forge.test", "s3cret\nhost=other.test"),
    ];
    let refusals = refusals.map(|(url, secret)| Token::new(url, "bot", secret).unwrap_err().to_string());
    assert_snapshot!(refusals.join("\n"), @r"
    Plain http is not encrypted, so it is allowed only on loopback. Use https or ssh.
    That is not a repository address. Give owner/name, an https or ssh URL, or a local path.
    Only https, ssh and local paths are allowed: other transports run programs or lack encryption. Give the repository's https or ssh URL.
    A token and its user name are each one word of printable ASCII. Check for stray characters.
    ");
}
