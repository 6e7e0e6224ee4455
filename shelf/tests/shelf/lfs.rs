//! LFS content, down to the mirror and up to the remote.

use std::fs;
use std::path::PathBuf;

use insta::assert_snapshot;
use threadwright_shelf::{Error, PushError, PushRequest, Repo};

use crate::server::{Forge, oid};
use crate::support::{Job, NO_LIMIT, Remote, World, assert_matches, names_in, on_new_branch};

const ATTRIBUTES: &str = "*.bin filter=lfs diff=lfs merge=lfs -text\n";
pub const OLD: &[u8] = b"content that upstream has";
pub const NEW: &[u8] = b"content that the job made";

fn pointer(content: &[u8]) -> String {
    format!(
        "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize {}\n",
        oid(content),
        content.len()
    )
}

pub fn object_path(content: &[u8]) -> PathBuf {
    let oid = oid(content);
    [&oid[..2], &oid[2..4], &oid].iter().collect()
}

/// A remote whose old.bin is in LFS, both in its own folder and on a forge.
pub async fn upstream(world: &World) -> (Remote, Forge) {
    let (remote, forge) = (world.remote("acme/app"), Forge::start(world).await);
    remote.author.git("lfs version");
    remote.author.write(".gitattributes", ATTRIBUTES);
    remote.publish("old.bin", pointer(OLD));
    remote.bare.write(PathBuf::from("lfs/objects").join(object_path(OLD)), OLD);
    forge.state().lfs.insert(oid(OLD), OLD.to_vec());
    (remote, forge)
}

/// Commits new.bin through git-lfs, and stores its content as the host does.
pub async fn commit_content(job: &Job) -> PushRequest {
    job.work.git("lfs install --local --skip-smudge");
    job.work.commit("new.bin", NEW);
    let request = job.request().await;
    let pointers = job.host.changes(job.base, request.sha, NO_LIMIT).await.unwrap().lfs_pointers;
    let [pointer] = pointers.as_slice() else { panic!("{pointers:?}") };
    assert!(pointer.path == "new.bin" && !job.host.has_lfs_object(pointer));
    let file = job.work.path.join(".git/lfs/objects").join(pointer.object_path());
    job.host.store_lfs_object(&pointer.oid, pointer.size, &file).await.unwrap();
    assert!(job.host.has_lfs_object(pointer));
    request
}

pub async fn fetch_lfs(repo: &Repo) -> Result<bool, Error> {
    repo.fetch_lfs(repo.fetch().await?.tip.unwrap()).await
}

#[tokio::test]
async fn content_comes_down_once_and_goes_up_before_its_commit() {
    let world = World::new();
    let (remote, forge) = upstream(&world).await;
    forge.require_login(&world);
    world.configure("lfs.fetchexclude", "*.bin");
    let repo = world.mirror(&forge.app()).await;
    assert!(fetch_lfs(&repo).await.unwrap() && fetch_lfs(&repo).await.unwrap());
    assert_eq!(fs::read(repo.lfs_objects_dir().join(object_path(OLD))).unwrap(), OLD);

    let job = world.job(&repo, "1").await;
    let request = commit_content(&job).await;
    job.host.push(&request).await.unwrap();
    assert_eq!(forge.state().events, ["download", "upload", "push"]);
    assert_eq!((&*forge.state().lfs[&oid(NEW)], remote.bare.sha("main")), (NEW, request.sha));
    assert!(
        !repo.lfs_objects_dir().join(object_path(NEW)).exists(),
        "other jobs can read the mirror's store"
    );
}

#[tokio::test]
async fn a_remote_in_a_folder_works_both_ways() {
    let world = World::new();
    let (remote, _forge) = upstream(&world).await;
    let repo = world.mirror("acme/app").await;
    assert!(fetch_lfs(&repo).await.unwrap());
    assert_eq!(fs::read(repo.lfs_objects_dir().join(object_path(OLD))).unwrap(), OLD);

    let job = world.job(&repo, "1").await;
    job.host.push(&commit_content(&job).await).await.unwrap();
    let reader = world.clone_of(&remote, "reader");
    reader.git("lfs install --local");
    reader.git("lfs pull");
    assert_eq!(fs::read(reader.path.join("new.bin")).unwrap(), NEW);
}

#[tokio::test]
async fn content_goes_where_the_commit_goes() {
    for is_folder in [false, true] {
        let world = World::new();
        let (remote, forge) = upstream(&world).await;
        let (from, to) = (remote.bare.text().to_owned(), forge.app());
        let (from, to) = if is_folder { (to, from) } else { (from, to) };
        let job = world.job(&world.mirror(&from).await, "1").await;
        world.configure(&format!("url.{to}.pushInsteadOf"), &from);
        job.host.push(&commit_content(&job).await).await.unwrap();
        let in_folder = remote.bare.path.join("lfs/objects").join(object_path(NEW)).exists();
        assert_eq!((in_folder, forge.state().lfs.contains_key(&oid(NEW))), (is_folder, !is_folder));
    }
}

#[tokio::test]
async fn a_pointer_without_content_is_refused() {
    for over_http in [true, false] {
        let world = World::new();
        let (remote, forge) = upstream(&world).await;
        let source = if over_http { forge.app() } else { "acme/app".to_owned() };
        let job = world.job(&world.mirror(&source).await, "1").await;
        job.work.commit("new.bin", pointer(NEW));
        let error = job.host.push(&job.request().await).await.unwrap_err();
        insta::allow_duplicates! {
            assert_snapshot!(error, @"Neither the bot nor the remote has the LFS content of new.bin. Nothing was pushed. Commit the real files.");
        }
        assert_eq!(Some(remote.bare.sha("main")), job.base);

        // Control: a plain push succeeds, and the next pull fails.
        job.work.run(&["push", remote.bare.text(), "HEAD:main"]);
        let reader = world.clone_of(&remote, "reader");
        reader.git("lfs install --local");
        assert!(!reader.succeeds("lfs pull"));
    }
}

#[tokio::test]
async fn a_failed_upload_stops_the_commit() {
    let world = World::new();
    let (remote, forge) = upstream(&world).await;
    world.configure("lfs.allowincompletepush", "true");
    world.configure("lfs.transfer.maxretries", "1");
    let job = world.job(&world.mirror(&forge.app()).await, "1").await;
    let request = commit_content(&job).await;
    // After a 422, git-lfs reports success.
    for status in [400, 403, 413, 422, 500, 507] {
        forge.state().upload_status = Some(status);
        assert_matches!(job.host.push(&request).await, Err(PushError::Failed(_)));
        assert_eq!(Some(remote.bare.sha("main")), job.base, "{status}");
    }

    forge.state().upload_status = None;
    job.host.push(&request).await.unwrap();
    assert_eq!(forge.state().events, ["upload", "push"]);
}

#[tokio::test]
async fn content_that_does_not_match_its_hash_is_never_stored() {
    let world = World::new();
    let (remote, forge) = upstream(&world).await;
    world.configure("lfs.transfer.maxretries", "1");
    let forged = OLD.to_ascii_uppercase();
    forge.state().lfs.insert(oid(OLD), forged.clone());
    remote.bare.write(PathBuf::from("lfs/objects").join(object_path(OLD)), &forged);
    let shelf = world.shelf().await;
    for source in [&forge.app(), remote.bare.text()] {
        let repo = world.add(&shelf, source).await.unwrap();
        assert_matches!(fetch_lfs(&repo).await, Err(Error::Git { detail, .. }) if detail.contains(&oid(&forged)));
        assert!(!repo.lfs_objects_dir().join(object_path(OLD)).exists());
    }

    let job = world.job(&shelf.list()[0], "1").await;
    let (good, bad) = (job.work.write("good", OLD), job.work.write("bad", forged));
    let size = OLD.len() as u64;
    for (oid, size, file) in [
        (oid(OLD), size, &bad),
        (oid(OLD), size - 1, &good),
        (oid(OLD), size + 1, &good),
        ("../x".into(), size, &good),
    ] {
        assert_matches!(job.host.store_lfs_object(&oid, size, file).await, Err(Error::LfsMismatch(_)));
    }
    let link = world.root.join("link");
    std::os::unix::fs::symlink(good, &link).unwrap();
    assert_matches!(job.host.store_lfs_object(&oid(OLD), size, &link).await, Err(Error::Io { .. }));
    assert_eq!(names_in(&job.host.lfs_objects_dir()), [""; 0]);
}

#[tokio::test]
async fn a_moved_pointer_is_not_new_and_a_restored_one_is_found_on_the_remote() {
    let world = World::new();
    let (remote, forge) = upstream(&world).await;
    forge.state().lfs.insert(oid(NEW), NEW.to_vec());
    let job = world.job(&world.mirror(&forge.app()).await, "1").await;
    job.work.git("mv old.bin moved.bin");
    job.work.commit("restored.bin", pointer(NEW));
    job.work.git("rm restored.bin");
    job.work.commit_all("Remove it again");

    let request = job.request().await;
    let pointers = job.host.changes(job.base, request.sha, NO_LIMIT).await.unwrap().lfs_pointers;
    assert_eq!(pointers.iter().map(|pointer| &*pointer.path).collect::<Vec<_>>(), ["restored.bin"]);
    job.host.push(&request).await.unwrap();
    assert_eq!(remote.bare.sha("main"), request.sha);
}

#[tokio::test]
async fn a_new_branch_needs_no_old_content_when_upstream_has_moved_on() {
    let world = World::new();
    let (remote, forge) = upstream(&world).await;
    let job = world.job(&world.mirror(&forge.app()).await, "1").await;
    remote.publish("later.txt", "1");
    job.host.push(&on_new_branch(job.change().await, "bot/1")).await.unwrap();
    assert_eq!(forge.state().events, ["push"]);
}

#[tokio::test]
async fn a_server_named_in_the_repository_is_ignored() {
    let world = World::new();
    let ((remote, forge), other) = (upstream(&world).await, Forge::start(&world).await);
    other.state().lfs.insert(oid(OLD), OLD.to_vec());
    remote.publish(".lfsconfig", format!("[lfs]\nurl = {}/info/lfs\n", other.app()));
    let repo = world.mirror(&forge.app()).await;
    fetch_lfs(&repo).await.unwrap();
    let job = world.job(&repo, "1").await;
    job.host.push(&commit_content(&job).await).await.unwrap();
    assert_eq!(forge.state().events, ["download", "upload", "push"]);
    assert_eq!(other.state().events, [""; 0]);
}

#[tokio::test]
async fn git_lfs_is_needed_only_by_repositories_that_use_it() {
    let world = World::new();
    upstream(&world).await;
    world.remote("acme/plain");
    let shelf = world.shelf().await;
    world.before_git(r#"case "$*" in *' lfs '*) echo "git: 'lfs' is not a git command." >&2; exit 1;; esac"#);
    let plain = world.add(&shelf, "acme/plain").await.unwrap();
    assert!(!fetch_lfs(&plain).await.unwrap());
    let job = world.job(&plain, "1").await;
    job.host.push(&job.change().await).await.unwrap();
    assert_matches!(
        fetch_lfs(&world.add(&shelf, "acme/app").await.unwrap()).await,
        Err(Error::LfsNotInstalled)
    );
}

#[tokio::test]
async fn adopted_commits_bring_their_content() {
    let world = World::new();
    let (remote, _forge) = upstream(&world).await;
    let clone = world.clone_of(&remote, "app");
    clone.git("lfs install --local");
    clone.commit("new.bin", NEW);
    let before = clone.fingerprint();

    let repo = world.mirror("./app").await;
    let job = repo.job(world.root.join("jobs/1")).await.unwrap();
    let adopted = job.import_from_clone(&clone.path).await.unwrap().unwrap();
    job.push(&PushRequest::new(adopted.tip, "main", remote.bare.text(), adopted.base, "main")).await.unwrap();
    assert_eq!(fs::read(remote.bare.path.join("lfs/objects").join(object_path(NEW))).unwrap(), NEW);
    assert!(clone.fingerprint() == before);
}

#[tokio::test]
async fn the_operators_own_store_is_not_used() {
    let world = World::new();
    let (_remote, forge) = upstream(&world).await;
    let job = world.job(&world.mirror(&forge.app()).await, "1").await;
    let request = commit_content(&job).await;
    world.configure("lfs.storage", world.root.join("shared"));
    fetch_lfs(job.host.repo()).await.unwrap();
    job.host.push(&request).await.unwrap();
    assert_eq!(forge.state().events, ["download", "upload", "push"]);
    assert!(!world.root.join("shared").exists());
}

#[tokio::test]
async fn a_work_tree_and_an_empty_fork_get_the_content_they_lack() {
    let world = World::new();
    let (remote, _forge) = upstream(&world).await;
    let shelf = world.shelf().await;
    let clone = world.clone_of(&remote, "my app");
    clone.git("remote remove origin");
    let job = world.job(&world.add(&shelf, clone.text()).await.unwrap(), "1").await;
    job.host.push(&on_new_branch(commit_content(&job).await, "bot/1")).await.unwrap();
    assert_eq!(fs::read(clone.path.join(".git/lfs/objects").join(object_path(NEW))).unwrap(), NEW);

    let fork = world.empty_remote("fork/app", "main");
    remote.author.run(&["remote", "set-url", "--push", "origin", fork.bare.text()]);
    let repo = world.add(&shelf, remote.author.text()).await.unwrap();
    fetch_lfs(&repo).await.unwrap();
    let job = world.job(&repo, "2").await;
    job.host.push(&on_new_branch(commit_content(&job).await, "main")).await.unwrap();
    for content in [OLD, NEW] {
        assert_eq!(fs::read(fork.bare.path.join("lfs/objects").join(object_path(content))).unwrap(), content);
    }
}
