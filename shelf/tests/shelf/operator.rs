//! The operator's git config and environment may open doors, but never change what is shipped.

use threadwright_shelf::{Error, PushOutcome};

use crate::support::{NO_LIMIT, World, assert_matches};

#[tokio::test]
async fn follow_tags_ships_no_tag() {
    let world = World::new();
    let remote = world.remote("acme/app");
    remote.bare.git("tag -a withdrawn -m Release main");
    let job = world.job(&world.mirror("acme/app").await, "1").await;
    remote.bare.git("tag -d withdrawn");
    world.configure("push.followTags", "true");
    job.host.push(&job.change().await).await.unwrap();
    assert_eq!(remote.bare.refs(), "refs/heads/main");

    // Control: a plain push from the same mirror brings the tag back.
    world.folder("shelf/acme+app.git").run(&["push", remote.bare.text(), "main:aside"]);
    assert!(remote.bare.refs().contains("refs/tags/withdrawn"));
}

#[tokio::test]
async fn the_destination_is_where_the_push_really_goes() {
    let world = World::new();
    let (remote, repo, job) = world.started().await;
    let (fork, third) = (world.remote("fork/app"), world.remote("third/app"));
    world.configure(&format!("url.{}.pushInsteadOf", fork.bare.text()), remote.bare.text());
    // Git rewrites an address once, so this one must play no part.
    world.configure(&format!("url.{}.insteadOf", third.bare.text()), fork.bare.text());
    assert_eq!(repo.destination().await.unwrap(), fork.bare.text());

    let request = job.change().await;
    job.host.push(&request).await.unwrap();
    assert!(job.host.landed("main", request.sha).await.unwrap());
    assert_eq!(
        [fork, remote, third].map(|r| Some(r.bare.sha("main"))),
        [Some(request.sha), job.base, job.base]
    );
}

#[tokio::test]
async fn two_push_urls_are_refused() {
    let world = World::new();
    let (remote, repo, _job) = world.started().await;
    world.configure("remote.threadwright.pushurl", remote.bare.text());
    world.configure("remote.threadwright.pushurl", world.root.join("other.git"));
    assert_matches!(repo.destination().await, Err(Error::SeveralDestinations));
}

#[tokio::test]
async fn a_rewrite_cannot_turn_an_address_into_a_program() {
    let world = World::new();
    let remote = world.remote("acme/app");
    let ran = world.root.join("ran");
    world.configure("protocol.ext.allow", "always");
    world.configure(&format!("url.ext::touch {}.insteadOf", ran.display()), remote.bare.text());
    let result = world.add(&world.shelf().await, "acme/app").await;
    assert_matches!(result, Err(Error::Git { detail, .. }) if detail.contains("transport 'ext' not allowed"));
    assert!(!ran.exists());

    assert!(!remote.author.succeeds("fetch origin") && ran.exists(), "plain git runs it");
}

#[tokio::test]
async fn the_operators_hooks_do_not_run_in_the_shelf() {
    let world = World::new();
    let remote = world.remote("acme/app");
    remote.bare.git("config core.hooksPath hooks");
    let (hooks, ran) = (world.folder("hooks"), world.root.join("ran"));
    let job = world.job(&world.mirror("acme/app").await, "1").await;
    let request = job.change().await;
    for hook in ["pre-push", "reference-transaction"] {
        hooks.script(hook, &format!("touch '{}'", ran.display()));
    }
    world.configure("core.hooksPath", &hooks.path);

    job.host.push(&request).await.unwrap();
    job.host.repo().fetch().await.unwrap();
    assert!(!ran.exists());
    remote.author.git("fetch origin");
    assert!(ran.exists(), "plain git runs them");
}

/// In a process of its own, since libgit2 reads the config and environment of the process.
#[tokio::test]
async fn unusual_settings_and_variables_change_nothing() {
    let world = World::new();
    let settings = "push.default=matching push.gpgSign=true push.pushOption=ci.skip push.negotiate=true \
        push.recurseSubmodules=on-demand remote.origin.mirror=true remote.pushDefault=elsewhere fetch.prune=true \
        fetch.pruneTags=true fetch.all=true protocol.version=0 color.ui=always init.defaultBranch=other \
        init.defaultObjectFormat=sha1 clone.defaultRemoteName=up diff.ignoreSubmodules=all diff.noprefix=true \
        diff.renames=copies diff.external=false core.ignoreCase=true core.abbrev=4 core.logAllRefUpdates=always";
    for (key, value) in settings.split_whitespace().filter_map(|setting| setting.split_once('=')) {
        world.configure(key, value);
    }
    if World::parent().is_none() {
        let mut child = world.own_process("operator::unusual_settings_and_variables_change_nothing");
        for name in "DIR WORK_TREE INDEX_FILE OBJECT_DIRECTORY NAMESPACE SHALLOW_FILE COMMON_DIR".split(' ') {
            child.env(format!("GIT_{name}"), world.root.join("elsewhere"));
        }
        child.envs([("GIT_TRACE", "1"), ("GIT_DEFAULT_HASH", "sha256"), ("LANGUAGE", "de")]);
        assert!(crate::support::succeeded(child.output().unwrap()).contains("1 passed"));
        return assert!(!world.root.join("elsewhere").exists());
    }

    let remote = world.empty_remote("acme/app", "trunk");
    let repo = world.mirror("acme/app").await;
    for (id, digit) in [("1", "1"), ("2", "2")] {
        let job = world.job(&repo, id).await;
        job.work.git(&format!("update-index --add --cacheinfo 160000,{},lib", digit.repeat(40)));
        job.work.git("commit --allow-empty -m Link");
        let request = job.request().await;
        let changes = job.host.changes(job.base, request.sha, NO_LIMIT).await.unwrap();
        assert_eq!((changes.files.len(), changes.gitlinks.len()), (1, 1));
        assert_eq!(job.host.push(&request).await.unwrap(), PushOutcome::Pushed);
        assert_eq!(
            (remote.bare.refs().as_str(), remote.bare.sha("trunk")),
            ("refs/heads/trunk", request.sha)
        );
    }
}

#[tokio::test]
async fn a_local_bare_source_works_where_git_is_told_to_find_none_by_itself() {
    let world = World::new();
    world.remote("acme/app");
    world.configure("safe.bareRepository", "explicit");
    let repo = world.mirror("acme/app").await;
    let job = world.job(&repo, "1").await;
    assert_eq!(job.host.push(&job.change().await).await.unwrap(), PushOutcome::Pushed);
    repo.verify().await.unwrap();
}
