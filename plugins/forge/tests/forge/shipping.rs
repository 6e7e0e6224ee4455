//! The plugin and the shelf together, as a job uses them.

use std::path::Path;
use std::process::Command;

use forge_standin::Person::{Bot, Owner};
use forge_standin::{Kind, Role};
use threadwright_forge::{Access, CiState, NewPull, PullState};
use threadwright_shelf::{
    BUNDLE_REF, Error, JobRepo, Options, PushError, PushRequest, Sha, Shelf, Source, Token,
};

use crate::contract::failures;
use crate::support::{Stage, assert_matches, on_every_forge};

on_every_forge!(a_change_goes_from_a_refused_push_to_a_merge);

const NO_CONFIG: [(&str, &str); 3] =
    [("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1"), ("no_proxy", "*")];

/// Commits a file in the workspace, through LFS if it is for that, and hands the commit to the host.
async fn commit(host: &JobRepo, work: &Path, base: Sha, file: &str, content: &[u8]) -> Sha {
    std::fs::create_dir_all(work).unwrap();
    let script = format!(
        "[ -d .git ] || {{ git init && echo \"$0\" >.git/objects/info/alternates && git reset --hard {base} && git lfs install --local; }}
         cp ../content {file} && git add {file} && git -c user.name=Job -c user.email=job@example.test commit -m Work &&
         git update-ref {BUNDLE_REF} HEAD && git bundle create .git/out {BUNDLE_REF} ^{base}"
    );
    std::fs::write(work.join("../content"), content).unwrap();
    let output = Command::new("sh")
        .args(["-c", &script])
        .arg(host.repo().objects_dir())
        .current_dir(work)
        .envs(NO_CONFIG)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let sha = host.import_bundle(&work.join(".git/out")).await.unwrap();
    for pointer in host.changes(Some(base), sha, 1 << 20).await.unwrap().lfs_pointers {
        let file = work.join(".git/lfs/objects").join(pointer.object_path());
        host.store_lfs_object(&pointer.oid, pointer.size, &file).await.unwrap();
    }
    sha
}

async fn push(host: &JobRepo, sha: Sha, branch: &str, tip: Option<Sha>) -> Result<(), PushError> {
    host.push(&PushRequest::new(sha, branch, host.destination().await?, tip, "main")).await.map(drop)
}

async fn a_change_goes_from_a_refused_push_to_a_merge(stage: Stage) {
    let Stage { project, app, forge, .. } = &stage;
    app.commit(Owner, "main", ".gitattributes", "*.bin filter=lfs diff=lfs merge=lfs -text\n").await;
    app.commit(Owner, "main", "old.bin", "old content").await;
    app.enable_ci().await;
    app.protect("main").await;

    let folder = tempfile::tempdir().unwrap();
    let (root, work) = (folder.path(), folder.path().join("work"));
    let options = NO_CONFIG
        .into_iter()
        .fold(Options::default().env("HOME", root), |options, (name, value)| options.env(name, value));
    let (shelf, source) = (
        Shelf::open_with(root.join("shelf"), options).await.unwrap(),
        Source::parse(&app.url(), "", root).unwrap(),
    );
    assert_matches!(shelf.add(&source, None, |_| {}).await, Err(Error::Auth(_)));
    let forges = stage.forges.clone();
    shelf.borrow_tokens(move |url| {
        let forges = forges.clone();
        async move {
            let login = forges.git_login(&url).await.unwrap().unwrap();
            Ok(Token::new(url.as_str(), login.user, &login.token).ok())
        }
    });
    let repo = shelf.add(&source, None, |_| {}).await.unwrap();
    let (base, host) = (repo.resolve("main").await.unwrap(), repo.job(root.join("job")).await.unwrap());
    assert!(repo.fetch_lfs(base).await.unwrap());

    let large: Vec<u8> = (0..3_000_000_u32).map(|n| (n % 251) as u8).collect();
    let first = commit(&host, &work, base, "new.bin", &large).await;
    assert_eq!(project.access("main").await.unwrap(), Access::Protected);
    assert_matches!(push(&host, first, "main", Some(base)).await, Err(PushError::Rejected(words)) if words.to_lowercase().contains("protected branch"));
    push(&host, first, "job/1", None).await.unwrap();
    let pull = project
        .open_pull(&NewPull::new(&first.to_string(), "job/1", "main", "Add data", "The report."))
        .await
        .unwrap();

    let noise: String = (0..5000).map(|n| format!("test {n} ... \x1b[32mok\x1b[0m\n")).collect();
    app.finish_job(
        &pull.sha,
        false,
        &format!("{noise}using {}\n\x1b[31m1 test failed\x1b[0m", forge.token()),
    )
    .await;
    let ci = project.pull_ci(&pull).await.unwrap();
    let [failure] = failures(&ci)[..] else { panic!("{ci:?}") };
    let stored = serde_json::from_value(serde_json::to_value(failure).unwrap()).unwrap();
    if forge.kind() == Kind::Gitea {
        let withheld = project.log(&stored, 500).await.unwrap();
        assert!(withheld.ends_with("It said: user should be the owner of the repo"), "{withheld}");
        app.set_role(Bot, Role::Own).await;
    }
    let mark =
        if forge.kind() == Kind::GitHub { "\n##[error]Process completed with exit code 1." } else { "" };
    let end = format!("test 4999 ... ok\nusing [redacted]\n1 test failed{mark}");
    assert_eq!(project.log(&stored, end.len() + 10).await.unwrap(), end);

    let second = commit(&host, &work, base, "fix.txt", b"fixed").await;
    push(&host, second, "job/1", Some(first)).await.unwrap();
    app.wait_for_head(pull.number, &second.to_string()).await;
    let pull = project.update_pull(pull.number, None, "The second report.").await.unwrap();
    assert_matches!(project.pull_ci(&pull).await.unwrap().state(), CiState::Absent | CiState::Pending);
    app.finish_job(&pull.sha, true, "ok").await;
    assert_eq!(project.pull_ci(&pull).await.unwrap().state(), CiState::Passed);
    app.merge(pull.number).await;
    assert_eq!(project.pull(pull.number).await.unwrap().state, PullState::Merged);
    assert!(app.read("main", "new.bin").await == large);

    // The same through a fork, from which another job then takes the pull request up.
    let fork = project.fork().await.unwrap();
    let third = commit(&host, &work, base, "third.bin", b"third content").await;
    push(&host.at_fork(&fork.git_url()).unwrap(), third, "job/2", None).await.unwrap();
    let pull =
        project.open_pull(&NewPull::new("key", "job/2", "main", "More", "").in_fork(&fork)).await.unwrap();
    let next = repo.job(root.join("next")).await.unwrap();
    assert_eq!(next.fetch_ref(&project.pull_ref(pull.number)).await.unwrap(), Some(third));
    assert!(
        next.at_fork(&project.head_of(&pull).unwrap().git_url()).unwrap().fetch_lfs(third).await.unwrap()
    );

    let search = Command::new("grep")
        .args(["-rlF", &forge.token()])
        .args([root, &forge.token_file()])
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&search.stdout).trim(), forge.token_file().to_str().unwrap());
}
