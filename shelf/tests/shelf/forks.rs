//! Job branches on the upstream and on forks, and commits that the mirror does not follow.

use std::fs;

use threadwright_shelf::{Error, JobRepo, PushError, PushOutcome, PushRequest, Sha, SourceError};

use crate::lfs::{NEW, commit_content, object_path, upstream};
use crate::server::{Forge, oid};
use crate::support::{Job, Remote, World, assert_matches, names_in};

/// The fork bot/app, on a forge of its own.
async fn fork_of(world: &World, remote: &Remote, job: &Job) -> (Remote, Forge, JobRepo) {
    let (fork, forge) = (world.empty_remote("bot/app", "trunk"), Forge::start(world).await);
    fork.author.run(&["pull", remote.bare.text(), "main"]);
    fork.author.git("push origin trunk");
    let host = job.host.at_fork(&format!("{}/bot/app.git", forge.url)).unwrap();
    (fork, forge, host)
}

async fn to_branch(host: &JobRepo, sha: Sha, expected_tip: Option<Sha>) -> PushRequest {
    PushRequest::new(sha, "job/1", host.destination().await.unwrap(), expected_tip, "main")
}

#[tokio::test]
async fn a_published_branch_only_moves_forward_and_keeps_teammates_commits() {
    for is_fork in [false, true] {
        let world = World::new();
        let (remote, _, job) = world.started().await;
        let (fork, _forge, at_fork) = fork_of(&world, &remote, &job).await;
        let (host, there, elsewhere) =
            if is_fork { (&at_fork, &fork, &remote) } else { (&job.host, &remote, &fork) };
        let first = job.change().await.sha;
        remote.publish("moved.txt", "a moved base is no obstacle");
        assert!(!host.landed("job/1", first).await.unwrap());
        for outcome in [PushOutcome::Pushed, PushOutcome::AlreadyThere] {
            assert_eq!(host.push(&to_branch(host, first, None).await).await.unwrap(), outcome);
        }

        job.work.git("commit --amend -m Rewritten");
        let rewritten = to_branch(host, job.import().await, Some(first)).await;
        assert_matches!(host.push(&rewritten).await, Err(PushError::NotFastForward { .. }));

        there.author.git("fetch origin");
        there.author.git("checkout job/1");
        let theirs = there.publish("theirs.txt", "1");
        job.work.git(&format!("reset --hard {first}"));
        job.work.commit("second.txt", "2");
        let stale = to_branch(host, job.import().await, Some(first)).await;
        assert_matches!(host.push(&stale).await, Err(PushError::TipChanged { found, .. }) if found == Some(theirs));

        assert_eq!(host.fetch_ref("refs/heads/job/1").await.unwrap(), Some(theirs));
        let bundle = world.root.join("in.bundle");
        assert!(host.export_bundle(job.base, theirs, &bundle).await.unwrap());
        job.work.run(&["pull", "--no-rebase", bundle.to_str().unwrap(), "refs/threadwright/job"]);
        let merged = to_branch(host, job.import().await, Some(theirs)).await;
        assert_eq!(host.push(&merged).await.unwrap(), PushOutcome::Pushed);
        assert!(host.landed("job/1", theirs).await.unwrap());
        assert_eq!(there.bare.sha("job/1"), merged.sha);
        assert!(!elsewhere.bare.refs().contains("job/1"));
    }
}

#[tokio::test]
async fn a_push_to_a_fork_is_guarded_to_the_last_moment() {
    let world = World::new();
    let (remote, _, job) = world.started().await;
    let (fork, forge, host) = fork_of(&world, &remote, &job).await;
    let request = to_branch(&host, job.change().await.sha, None).await;
    assert_matches!(job.host.push(&request).await, Err(PushError::DestinationChanged { .. }));

    world.before_push(&format!("\"$git\" -C '{}' branch job/1 trunk", fork.bare.text()));
    assert_matches!(host.push(&request).await, Err(PushError::TipChanged { found, .. }) if found == job.base);
    assert_eq!(Some(fork.bare.sha("job/1")), job.base);

    world.configure(&format!("url.{}/acme/.pushInsteadOf", forge.url), format!("{}/bot/", forge.url));
    assert_matches!(host.push(&request).await, Err(PushError::DestinationChanged { found, .. }) if found == forge.app());
}

#[tokio::test]
async fn lfs_content_goes_to_a_fork_and_comes_from_it() {
    let world = World::new();
    let (remote, forge) = upstream(&world).await;
    let repo = world.mirror(&forge.app()).await;
    let job = world.job(&repo, "1").await;
    let (_fork, fork_forge, host) = fork_of(&world, &remote, &job).await;
    let sha = commit_content(&job).await.sha;
    host.push(&to_branch(&host, sha, None).await).await.unwrap();
    assert_eq!(fork_forge.state().events, ["upload", "push"]);
    assert!(!forge.state().lfs.contains_key(&oid(NEW)));

    repo.fetch_lfs(job.base.unwrap()).await.unwrap();
    let next = world.job(&repo, "2").await.host.at_fork(&host.destination().await.unwrap()).unwrap();
    assert_eq!(next.fetch_ref("refs/heads/job/1").await.unwrap(), Some(sha));
    assert!(next.fetch_lfs(sha).await.unwrap());
    assert_eq!(fs::read(next.lfs_objects_dir().join(object_path(NEW))).unwrap(), NEW);
    assert!(!repo.lfs_objects_dir().join(object_path(NEW)).exists());
}

#[tokio::test]
async fn a_pull_requests_head_reaches_one_job_and_not_the_mirror() {
    let world = World::new();
    let (remote, repo, job) = world.started().await;
    for content in ["first", "forced over the first"] {
        remote.author.git("reset --hard origin/main");
        let head = remote.author.commit("theirs.txt", content);
        remote.author.git("push --force origin HEAD:refs/pull/7/head");
        assert_eq!(job.host.fetch_ref("refs/pull/7/head").await.unwrap(), Some(head));
        assert_eq!(
            job.host.read_file(head, "theirs.txt", 99).await.unwrap().unwrap().bytes,
            content.as_bytes()
        );
        assert_matches!(repo.resolve(&head.to_string()).await, Err(Error::UnknownRevision(_)));
    }
    assert_eq!(job.host.tip().await.unwrap(), None);
    assert_eq!(job.host.fetch_ref("refs/pull/8/head").await.unwrap(), None);
    for name in ["main", "refs/heads/*", "+refs/heads/main", "refs/heads/a:refs/heads/b", "--all"] {
        assert_matches!(job.host.fetch_ref(name).await, Err(Error::BadRefName(_)));
    }
}

#[tokio::test]
async fn a_malformed_head_is_refused_and_leaves_nothing() {
    let world = World::new();
    let (remote, _, job) = world.started().await;
    let blob = remote.bare.feed("hash-object -w --stdin", "1");
    let tree = remote.bare.feed("mktree", format!("100644 blob {blob}\t.git\n"));
    let commit = remote.bare.git(&format!("commit-tree -p main -m Odd {tree}"));
    remote.bare.git(&format!("update-ref refs/pull/7/head {commit}"));
    let result = job.host.fetch_ref("refs/pull/7/head").await;
    assert_matches!(result, Err(Error::Git { detail, .. }) if detail.contains("hasDotgit"));
    assert_eq!(names_in(&world.root.join("jobs/1/objects/pack")), [""; 0]);
}

#[tokio::test]
async fn a_fork_is_a_plain_network_address() {
    let world = World::new();
    let (remote, _, job) = world.started().await;
    for url in [remote.bare.text(), &format!("file://{}", remote.bare.text()), "no/such/folder"] {
        assert_matches!(job.host.at_fork(url), Err(Error::LocalFork));
    }
    assert_matches!(job.host.at_fork("ext::true"), Err(Error::Source(SourceError::Transport)));
    assert_matches!(
        job.host.at_fork("https://a:b@forge.test/a/b"),
        Err(Error::Source(SourceError::Credentials))
    );
}
