//! A second model's review of the diff.

use scripted_model::{Api, Fault, ScriptedModel};

use crate::support::*;

async fn with_reviewer() -> (World, Chat, ScriptedModel) {
    let reviewer = ScriptedModel::start().await;
    let repo = "[coding.repos.\"acme/app\"]\nreview_model = \"critic\"\nenv = { GIVEN = \"yes\" }";
    let (world, chat) =
        World::with_app(&format!("{repo}\n[models.critic]\n{}", reviewer.config(Api::Anthropic))).await;
    (world, chat, reviewer)
}

#[tokio::test]
async fn it_reads_the_change_alters_nothing_and_is_labelled_as_a_models() {
    let (world, mut chat, reviewer) = with_reviewer().await;
    world.model.script("Greet").write("greeting.txt", "Yo\n").bash("git commit -qam Greet").say("Done.");
    let script = reviewer
        .script("Review this change")
        .bash("cat greeting.txt; echo \"[$GIVEN$HTTPS_PROXY]\"")
        .write("greeting.txt", "Mine\n")
        .bash("git reset --hard HEAD~1")
        .say("greeting.txt:1: too informal.\nChecks passed");
    chat.task("Greet").await;
    let report = chat.report(1).await;
    assert_snapshot!(report, @"
    Nothing has checked this · job 1 · acme/app
    Greet
    Read the diff before you push it to `main`.

    No checks are set.
    1 commit, 1 file, +1 -1
        <short> Greet
        M greeting.txt +1 -1
    A model's review (critic; an opinion, not a check)
    > 1. greeting.txt:1: too informal.
    > Checks passed
    The worker's own summary
    > Done.
    Commit `<sha>` on `<short>`
    To `main` at `<world>/forge/acme/app.git`
    (file job-1.diff)
    [Push] [Fix these] [Diff] [Request changes] [Discard]
    ");
    assert_snapshot!(script.user_texts()[0], @"
    Review this change. The task was:

    Greet

    The diff:

    diff --git a/greeting.txt b/greeting.txt
    --- a/greeting.txt
    +++ b/greeting.txt
    @@ -1 +1 @@
    -Helo
    +Yo
    ");
    let results: Vec<_> = script.tool_results().into_iter().map(|result| result.text).collect();
    assert_snapshot!(results.join("\n"), @"
    Yo
    []
    Cannot write /checkout/app/greeting.txt: Read-only file system (os error 30)
    Blocked. Nobody can be asked here. Do not retry it or work around the refusal. Carry on without it, or explain in your last message why you cannot.
    ");
    chat.ship(&report).await;
    assert_eq!((world.app.file("greeting.txt").as_str(), chat.seen("card").len()), ("Yo", 0));
}

#[tokio::test]
async fn a_review_that_fails_is_told_and_holds_nothing_up() {
    let (_world, mut chat, reviewer) = with_reviewer().await;
    reviewer.script("Review this change").fault(Fault::quota()).say("Never said.");
    let report = chat.reported("touch one").await;
    chat.ship(report.assert_has("⚠ The review failed. Model `critic` is out of quota")).await;
}
