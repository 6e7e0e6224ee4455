//! Taking out of a job's commits what must not land.

use threadwright_shelf::Rewrite;

use crate::support::{Job, World};

/// Each commit that is left, as its subject and the files that it changes.
async fn tidied(world: &World, job: &Job) -> String {
    let how = Rewrite::new("Host", "host@example.test");
    let tip = job.import().await;
    let aside = [".notes/inbox".to_owned()];
    let result = job.host.tidy(job.base, tip, None, &aside, &how).await.unwrap();
    assert_eq!(job.host.tidy(job.base, tip, None, &aside, &how).await.unwrap(), result);
    assert_eq!(job.host.tidy(job.base, tip, Some(tip), &aside, &how).await.unwrap(), Some(tip));
    let range = format!("{}..{}", job.base.unwrap(), result.unwrap());
    let log = world.folder("jobs/1").git(&format!("log --reverse --format=%s: --name-only {range}"));
    log.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn paths_aside_and_dead_links_leave_every_commit() {
    let world = World::new();
    let (_remote, _repo, job) = world.started().await;
    job.work.commit(".notes/inbox/idea", "1");
    assert_eq!(tidied(&world, &job).await, "");

    job.work.write(".notes/inbox/idea", "2");
    job.work.write(".notes/kept", "1");
    job.work.commit_all("Both");
    job.work.commit_all("Empty");
    job.work.git(&format!("update-index --add --cacheinfo 160000,{},web", "1".repeat(40)));
    job.work.git("commit -m Scaffold");
    job.work.git("rm --cached web");
    job.work.write("web/index.js", "hi");
    job.work.commit_all("Leftovers");
    assert_eq!(tidied(&world, &job).await, "Both: .notes/kept Empty: Scaffold: web/index.js");
}
