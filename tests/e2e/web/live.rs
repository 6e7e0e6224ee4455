//! An open page follows its job, and is never reloaded.

use scripted_model::Gate;

use super::*;

#[tokio::test]
async fn the_summary_follows_a_job_through_a_card_and_a_crash_to_its_push() {
    let (world, mut chat) = World::with_app(&format!("[web]\nlisten = \"{}\"", fixed_listen(18_003))).await;
    let gate = Gate::new();
    let script = world.model.script("Fix").bash("echo Hello > greeting.txt; git commit -qam Fix");
    script.wait(&gate).bash("git clean -fd").say("Fixed.");
    chat.start_task("Fix the greeting").await;
    let link = link_in(chat.progress(1, "/job/1/").await.text());
    let browser = Browser::at(&link).await;
    browser.eval("window.untouched = true").await;
    browser.wait_for("#steps", "echo Hello").await;
    browser.inspect("running").await;
    gate.release();
    browser.wait_for(".verdict", "Waiting for an answer").await;
    browser.wait_for(".card", "git clean -fd").await;
    browser.inspect("waiting").await;

    chat.kill().await;
    browser.wait_for(".toasts", "The bot does not answer").await;
    let mut chat = world.chat().await;
    let card = chat.card("hold").await;
    chat.answer(&card, "approve").await;
    browser.wait_for(".verdict", "press Report").await;
    assert_eq!(browser.text(".toasts").await, "");
    let report = chat.report(1).await;
    browser.wait_for(".verdict", "press Push").await;
    let revision = browser.each("#page", "dataset.revision").await.concat();
    assert_eq!(get(&format!("{link}?since={revision}")).await, (204, String::new()));
    chat.ship(&report).await;
    browser.wait_for(".pill", "Pushed").await;

    chat.ok("web_revoke", json!({})).await;
    browser.wait_for(".toasts", "This link no longer works").await;
    assert_eq!(browser.eval("window.untouched").await, true);
}

#[tokio::test]
async fn a_transcript_grows_in_place_but_a_diff_is_never_swapped_unasked() {
    let (world, mut chat) = World::with_app(WEB).await;
    let gate = Gate::new();
    let script =
        world.model.script("Fix").bash("echo first > greeting.txt; git commit -qam One; echo printed");
    let script = script
        .wait(&gate)
        .parallel((0..70).map(|_| scripted_model::Call::new("read", json!({ "path": "README.md" }))));
    script.say("Fixed.").bash("echo second > greeting.txt; git commit -qam Two").say("Fixed again.");
    chat.start_task("Fix").await;
    let link = link_to(&mut chat, 1).await;
    let browser = Browser::at(&format!("{link}?view=transcript")).await;
    browser.wait_for(".call:has(.neutral)", "echo first").await;
    browser.click(".call summary").await;
    gate.release();
    chat.ended(1).await;
    browser.wait_for(".pill", "Not pushed").await;
    assert!(browser.text(".call[open] dd").await.ends_with("\nprinted"));
    browser.click("[aria-label=Last]").await;
    browser.wait_for(".said", "Fixed.").await;

    browser.tab("summary").await;
    let old_file = browser.each("#files a", "href").await.concat();
    browser.tab("diff").await;
    chat.ok("job_amend", json!({ "job": 1, "note": "Once more" })).await;
    browser.wait_for(".toasts", "commits have changed").await;
    assert_eq!(browser.text(".lines ins").await, "first");
    browser.click("#changed").await;
    browser.wait_for(".lines ins", "second").await;
    browser.open(&old_file).await;
    assert!(browser.text(".aside.attention").await.contains("have changed since the page you came from"));
}
