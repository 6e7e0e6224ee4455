//! What a job sees of its repository's mirror, and what becomes of a damaged one.

use std::fs;

use crate::support::*;

#[tokio::test]
async fn origin_is_the_mirror_under_upstreams_url() {
    let world = World::new("").await;
    let rewrite = format!("[url {:?}]\ninsteadOf = https://forge.test/\n", world.path("forge/"));
    world.write("home/.gitconfig", &rewrite);
    let lib = world.remote("acme/lib", "main");
    lib.push("Begin", &[]);
    git(&world.app.clone, &["submodule", "add", "-q", lib.bare.to_str().unwrap(), "lib"]);
    git(&world.app.clone, &["config", "-f", ".gitmodules", "submodule.lib.url", lib.bare.to_str().unwrap()]);
    world.app.commit("Link to a folder", &[]);
    git(&world.app.clone, &["push", "-q"]);
    let mut chat = world.chat().await;
    chat.ok("repo_add", json!({ "source": "https://forge.test/acme/app.git" })).await;

    let look = "git config remote.origin.url; git log -1 --format=%s origin/HEAD";
    let wait =
        "until git fetch -q origin && git rev-parse -q --verify origin/side >/dev/null; do sleep 0.1; done";
    let job = chat.start_command(&format!("{look}; {wait}; {look}")).await;
    chat.progress(job, "$ git config").await;
    until("the checkout is made", || world.path("data/jobs/1/sandbox-0/workspace/.git/FETCH_HEAD").exists())
        .await;
    world.app.push("Move on", &[]);
    world.app.git(&["branch", "side"]);
    chat.ok("repo_list", json!({ "fetch": true })).await;
    assert_snapshot!(chat.ended(job).await, @"
    Job 1 done · acme/app
    Nothing changed, so there is nothing to ship.
    ⚠ The submodule `lib` is not checked out. Its URL is a folder on this machine, which a remote repository may not name.
    The command printed
        https://forge.test/acme/app.git
        Link to a folder
        https://forge.test/acme/app.git
        Move on
    ");
}

#[tokio::test]
async fn a_secret_that_upstream_purged_is_read_by_no_later_job_and_earlier_work_still_lands() {
    let (world, mut chat) = World::with_app("").await;
    world.app.push("Leak", &[("password.txt", "hunter-two")]);
    let search = "git cat-file --batch-all-objects --batch | grep -ac 'hunter[-]two'; ls; true";
    chat.command(&format!("touch one; {search}")).await.assert_has("    1\n");
    chat.command("touch two").await;
    git(&world.app.clone, &["reset", "-q", "--hard", "HEAD~"]);
    world.app.commit("Purge", &[]);
    git(&world.app.clone, &["push", "-qf"]);
    let later = chat.command(search).await;
    assert!(!later.assert_has("    0\n").text().contains("password.txt"));

    chat.ok("job_update", json!({ "job": 1 })).await;
    let report = chat.ended(1).await;
    chat.ship(&report).await;
    assert_eq!(world.app.subjects()[1..], ["Purge", "Begin"]);
    chat.command("touch three").await;
    let stack = chat.ok("repo_stack", json!({ "repo": APP, "jobs": "2 4" })).await.job();
    let report = chat.ended(stack).await;
    chat.ship(&report).await;
    assert_eq!(
        world.app.git(&["ls-tree", "--name-only", "HEAD"]),
        "README.md\ngreeting.txt\none\nthree\ntwo"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_damaged_mirror_fails_doctor_and_backup_and_is_mended() {
    let (world, mut chat) = World::with_app("[coding.repos.\"acme/app\"]\nsnapshots = false").await;
    let report = chat.reported("touch one").await;
    // The last object of a pack is a file's content, which no fetch reads.
    let damage = || {
        let files = fs::read_dir(world.path("data/shelf/acme+app.git/objects/pack")).unwrap();
        let pack =
            files.map(|file| file.unwrap().path()).find(|path| path.extension().unwrap() == "pack").unwrap();
        let mut bytes = fs::read(&pack).unwrap();
        *bytes.iter_mut().nth_back(26).unwrap() ^= 0xff;
        fs::remove_file(&pack).unwrap();
        fs::write(pack, bytes).unwrap();
    };
    damage();
    chat.command("cat README.md greeting.txt").await.assert_has("A small app.").assert_has("Helo");

    damage();
    for command in [&["doctor"][..], &["backup", "backup.tar.gz"]] {
        let printed = world.printed(command, "");
        assert!(
            printed.contains("The mirror of acme/app is damaged. Run `repo_list fetch=true`"),
            "{printed}"
        );
        assert!(printed.contains("exit status"), "{printed}");
    }
    chat.ok("repo_list", json!({ "fetch": true })).await;
    assert!(world.run(&["backup", "backup.tar.gz"], "").status.success());
    chat.ship(&report).await;
}
