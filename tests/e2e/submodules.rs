//! Submodules are checked out by the host, from mirrors that it makes.

use crate::support::*;

const CHECKS: &str = "[coding.repos.\"acme/app\"]\nchecks = [\"test -e lib/deep/deep.txt\"]";

/// Pushes a link to `target`'s tip.
fn link(from: &Remote, path: &str, url: &str, target: &Remote) {
    for (key, value) in [("path", path), ("url", url)] {
        git(&from.clone, &["config", "-f", ".gitmodules", &format!("submodule.{path}.{key}"), value]);
    }
    std::fs::create_dir_all(from.clone.join(path)).unwrap();
    git(&from.clone, &["update-index", "--add", "--cacheinfo", &format!("160000,{},{path}", target.tip())]);
    from.commit("Link", &[]);
    git(&from.clone, &["push", "-q"]);
}

fn library(world: &World, name: &str, file: &str) -> Remote {
    let remote = world.remote(name, "main");
    remote.push("Begin", &[(file, "one\n")]);
    remote
}

#[tokio::test]
async fn nested_submodules_are_there_for_work_and_checks_and_follow_an_update() {
    let (world, mut chat) = World::with_app(CHECKS).await;
    let lib = library(&world, "acme/lib", "lib.txt");
    link(&lib, "deep", "../deep.git", &library(&world, "acme/deep", "deep.txt"));
    link(&world.app, "lib", "../lib", &lib);
    let look = "git submodule update --init --recursive && git status -s && cat lib/lib.txt lib/deep/deep.txt > seen";
    let report = chat.reported(look).await;
    assert!(
        report.assert_has("1 file").assert_has("Checks passed").file("job-1.diff").contains("+one\n+one")
    );

    lib.push("Go on", &[("lib.txt", "two\n")]);
    let bump = chat.reported("git submodule update --remote lib").await;
    chat.ship(bump.assert_has("Adds or moves a submodule: `lib`").assert_has("Checks passed")).await;
    chat.ok("job_update", json!({ "job": 1 })).await;
    let updated = chat.ended(1).await;
    chat.ship(updated.assert_has("1 file")).await;
    assert_eq!(world.app.git(&["rev-parse", "HEAD:lib"]), lib.tip());

    let inside = "touch kept lib/deep/new; cd lib; echo three > lib.txt; git commit -qm Inner lib.txt; \
        cd ..; git commit -qam Link";
    let report = chat.reported(inside).await;
    report.assert_has("1 commit, 1 file").assert_has(
        "Not in the commits: `lib/` (it has commits of its own that exist nowhere else), \
         `lib/deep/new` (in a submodule or another checkout).",
    );

    for path in ["lib", "undeclared"] {
        let nowhere =
            format!("mkdir -p {path}; git update-index --add --cacheinfo 160000,{},{path}", "1".repeat(40));
        let report = chat.reported(&nowhere).await;
        report.assert_has(&format!("no submodule's upstream has, so it cannot be pushed: `{path}`"));
        let push = chat.begin_push(&report).await;
        assert_eq!(chat.result(push).await["ok"], false);
    }
}

#[tokio::test]
async fn a_submodule_of_another_owner_or_of_the_jobs_own_naming_needs_an_owners_yes() {
    let (world, mut chat) = World::with_app(&CHECKS.replace("lib/deep/deep.txt", "payroll/pay.txt")).await;
    link(&world.app, "vendor", "../../other/tool.git", &library(&world, "other/tool", "tool.txt"));
    let job = chat.start_command("ls vendor").await;
    let card = chat.card("submodule").await;
    assert_snapshot!(stable(card.text()), @"
    acme/app: Fetch this submodule?
    The submodule `vendor` comes from `<world>/forge/other/tool.git`, which is outside the repository's owner. The bot would fetch it with its own credentials, and every job of this repository could then read it. If you decline, the work goes on without it.
    Card 1, open until <date>
    ");
    assert_eq!(chat.as_user("300").answer(&card, "approve").await["event"], "error");
    chat.as_user("200").answer(&card, "decline").await;
    let ended = chat.ended(job).await;
    ended
        .assert_state("done")
        .assert_has("⚠ The submodule `vendor` is not checked out. No owner has allowed");
    assert!(!ended.text().contains("tool.txt"));

    let job = chat.start_command("ls vendor").await;
    let card = chat.card("submodule").await;
    chat.answer(&card, "approve").await;
    chat.ended(job).await.assert_has("tool.txt");

    let payroll = library(&world, "acme/payroll", "pay.txt");
    let add = format!(
        "printf '[submodule \"p\"]\\npath = payroll\\nurl = ../payroll.git\\n' >> .gitmodules; mkdir payroll; \
         git update-index --add --cacheinfo 160000,{},payroll",
        payroll.tip()
    );
    let job = chat.start_command(&add).await;
    let card = chat.card("submodule").await;
    chat.answer(card.assert_has("which upstream does not name"), "decline").await;
    chat.ended(job).await.assert_has("Checks failed");
    chat.report(job).await.assert_has("Points a submodule at a commit that cannot be verified: `payroll`");
}

#[tokio::test]
async fn an_environments_card_names_the_submodule_that_its_proof_lacked() {
    let world = World::new("").await;
    world.app.push("Add a test", &[("Makefile", "test:\n\tcat cases/first.txt\n")]);
    link(&world.app, "cases", "../gone.git", &library(&world, "acme/cases", "first.txt"));
    let mut chat = world.chat_with_app().await;
    let card = chat.card("environment").await;
    card.assert_has("Not proven.").assert_has("⚠ The submodule `cases` is not checked out.");
}
