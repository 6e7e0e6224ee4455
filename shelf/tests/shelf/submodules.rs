//! Where a submodule's untrusted URL leads, and its mirror.

use threadwright_shelf::{Repo, Result, Sha, Shelf, SubmoduleSource};

use crate::server::Forge;
use crate::support::{Remote, World};

/// Publishes a commit with these submodules, all at `commit`, and locates each.
async fn locate(
    shelf: &Shelf,
    repo: &Repo,
    remote: &Remote,
    commit: Sha,
    urls: &[String],
) -> Vec<Result<SubmoduleSource>> {
    let mut file = "\u{feff}# As saved on Windows\r\n".to_owned();
    for (number, url) in (10..).zip(urls) {
        file += &format!("[submodule \"m{number}\"]\r\n\tpath = m{number}\r\n\turl = {url}\r\n");
        remote.author.git(&format!("update-index --add --cacheinfo 160000,{commit},m{number}"));
    }
    remote.author.write(".gitmodules", file);
    remote.author.git("add .gitmodules");
    remote.author.git("commit -m Link");
    remote.author.git("push origin HEAD");
    let submodules = repo.submodules(repo.fetch().await.unwrap().tip.unwrap()).await.unwrap();
    assert_eq!(submodules.len(), urls.len());
    let mut found = Vec::new();
    for submodule in &submodules {
        found.push(shelf.locate_submodule(repo, None, submodule).await);
    }
    found
}

/// Each case is a URL, and the start of what becomes of it. `~` stands for the world's folder.
async fn check(world: &World, shelf: &Shelf, app: &Remote, commit: Sha, cases: &[(&str, &str)]) {
    let root = world.root.to_str().unwrap();
    let urls: Vec<_> = cases.iter().map(|(url, _)| url.replace('~', root)).collect();
    let found = locate(shelf, &shelf.get("acme/app").unwrap(), app, commit, &urls).await;
    for ((url, expected), found) in cases.iter().zip(found) {
        let said = match found {
            Ok(source) => format!("{} {}", if source.is_own { "own" } else { "ask" }, source.address),
            Err(error) => format!("refused: {error}"),
        };
        assert!(said.replace(root, "~").starts_with(expected), "{url}: {said}");
    }
}

#[tokio::test]
async fn a_remote_repository_reaches_only_its_owners_without_asking() {
    let world = World::new();
    let app = world.remote("acme/app");
    // Nothing is contacted: this is the only address that git is asked to fetch.
    world.configure(&format!("url.{}.insteadOf", app.bare.text()), "https://forge.test/acme/app");
    let shelf = world.shelf().await;
    world.add(&shelf, "https://forge.test/acme/app").await.unwrap();
    let cases = [
        ("../lib.git", "own https://forge.test/acme/lib.git"),
        ("../../acme/lib", "own https://forge.test/acme/lib"),
        ("https://FORGE.test/Acme/lib", "own https://forge.test/acme/lib"),
        ("git@forge.test:acme/lib.git", "own https://forge.test/acme/lib.git"),
        ("ssh://git@forge.test:2222/acme/group/lib", "own https://forge.test/acme/group/lib"),
        ("git://forge.test/acme/lib", "own https://forge.test/acme/lib"),
        ("https://ada:secret@forge.test/acme/lib", "own https://forge.test/acme/lib"),
        ("../../other/lib", "ask https://forge.test/other/lib"),
        ("https://forge.test/acme-evil/lib", "ask"),
        ("https://forge.test/acme/%2e%2e/other/lib", "ask https://forge.test/other/lib"),
        ("https://forge.test/acme/..%2fother/lib", "ask"),
        ("https://forge.test:8443/acme/lib", "ask"),
        ("https://forge.test.evil.test/acme/lib", "ask"),
        ("https://forge.test@evil.test/acme/lib", "ask https://evil.test/acme/lib"),
        ("git@forge.test:acme/../other/lib", "refused"),
        ("../../../evil.test/acme/lib", "refused"),
        ("~/forge/acme/app.git", "refused: Its URL is a folder on this machine"),
        ("file://~/forge/acme/app.git", "refused: Its URL is a folder on this machine"),
        ("ext::true", "refused"),
        ("--upload-pack=true", "refused"),
        ("ssh://-oProxyCommand=true/acme/lib", "refused"),
    ];
    check(&world, &shelf, &app, app.bare.sha("main"), &cases).await;
}

#[tokio::test]
async fn a_local_repository_finds_local_copies_that_have_the_commit() {
    let world = World::new();
    let app = world.remote("acme/app");
    let commit = world.remote("acme/lib").bare.sha("main");
    world.remote("acme/renamed");
    world.remote("other/shelved");
    world.empty_remote("acme/namesake", "main");
    world.configure(
        &format!("url.{}/forge/acme/.insteadOf", world.root.display()),
        "https://moved.test/team/",
    );
    let shelf = world.shelf().await;
    for name in ["acme/app", "other/shelved"] {
        world.add(&shelf, name).await.unwrap();
    }
    let cases = [
        ("../lib", "own ~/forge/acme/lib.git"),
        ("~/forge/acme/lib.git", "own ~/forge/acme/lib.git"),
        ("https://forge.test/acme/lib", "own ~/forge/acme/lib.git"),
        ("https://moved.test/team/renamed", "own https://moved.test/team/renamed"),
        ("https://forge.test/other/shelved.git", "ask ~/forge/other/shelved.git"),
        ("../../other/shelved.git", "ask ~/forge/other/shelved.git"),
        ("https://forge.test/acme/namesake", "ask https://forge.test/acme/namesake"),
        ("../absent", "refused: There is no folder"),
    ];
    check(&world, &shelf, &app, commit, &cases).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_private_submodule_is_mirrored_with_the_token_and_so_is_a_commit_on_no_branch() {
    let world = World::new();
    let app = world.remote("acme/app");
    let lib = world.remote("acme/lib");
    let unlisted = lib.author.commit("fix", "1");
    lib.author.git("push origin HEAD:refs/pull/1/head");
    lib.bare.git("config uploadpack.allowAnySHA1InWant true");
    let forge = Forge::start(&world).await;
    forge.state().needs_login = true;
    let shelf = world.shelf().await;
    crate::tokens::lend(&shelf, &forge);
    let repo = world.add(&shelf, &forge.app()).await.unwrap();

    let source = locate(&shelf, &repo, &app, unlisted, &["../lib.git".into()]).await.remove(0).unwrap();
    assert!(source.is_own && repo.submodule_mirror(&source).is_none());
    let mirror = repo.mirror_submodule(&source).await.unwrap();
    assert!(!mirror.has_commit(unlisted).await.unwrap());
    mirror.fetch_commit(unlisted).await.unwrap();
    let reopened = world.shelf().await.get("acme/app").unwrap().submodule_mirror(&source).unwrap();
    assert!(reopened.has_commit(unlisted).await.unwrap());
    let files = world.folder(repo.submodules_dir()).fingerprint();
    assert!(files.iter().all(|(_, bytes, _)| !String::from_utf8_lossy(bytes).contains("s3cret")));
}
