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
    let report = chat.ended(1).await;
    browser.wait_for(".verdict", "Nothing has checked this").await;
    assert_eq!(browser.text(".toasts").await, "");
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

#[tokio::test]
async fn a_live_transcript_goes_on_past_a_full_page() {
    let (world, mut chat) = World::with_app(WEB).await;
    let gates = [Gate::new(), Gate::new(), Gate::new()];
    let reads = |count| (0..count).map(|_| scripted_model::Call::new("read", json!({ "path": "README.md" })));
    let script = world.model.script("Read").parallel(reads(57)).bash("echo early");
    let script = script.wait(&gates[0]).parallel(reads(5));
    script.wait(&gates[1]).bash("echo latest").wait(&gates[2]).say("Read.");
    chat.start_task("Read").await;
    let link = format!("{}?view=transcript", link_to(&mut chat, 1).await);
    let browser = Browser::at(&link).await;
    browser.wait_for(".call", "echo early").await;
    browser.eval("scrollTo(0, 1000)").await;
    gates[0].release();
    browser.wait_for(".pager", "1 of 2").await;
    browser.inspect("full-page").await;
    browser.wait_for(".later", "4 later steps").await;
    gates[1].release();
    browser.wait_for(".later", "5 later steps").await;
    assert!(browser.text(".call").await.contains("echo early"), "the page must not turn by itself");
    browser.tap(".later").await;
    browser.wait_for(".call", "echo latest").await;

    browser.open(&link).await;
    assert!(browser.text(".call").await.contains("echo latest"), "a running job opens on its last page");
    gates[2].release();
    browser.wait_for(".said", "Read.").await;
    chat.ended(1).await;
    browser.open(&link).await;
    assert!(browser.text(".call").await.contains("echo early"), "a job at rest opens on its first page");
}

#[tokio::test]
async fn the_header_counts_the_time_of_every_turn() {
    let (world, mut chat) = World::with_app(WEB).await;
    let gate = Gate::new();
    world.model.script("Wait").bash("sleep 5; touch one").say("Waited.").wait(&gate).say("Nothing more.");
    chat.task("Wait").await;
    let browser = Browser::at(&link_to(&mut chat, 1).await).await;
    let seconds = async || {
        let header = browser.text(".top .muted").await;
        let time = header.split(" · ").find_map(|part| part.strip_suffix(" s"));
        time.unwrap_or_else(|| panic!("no time in {header}")).parse::<u64>().unwrap()
    };
    let first_turn = seconds().await;
    assert!(first_turn >= 5, "{first_turn}");

    chat.ok("job_amend", json!({ "job": 1, "note": "Anything else?" })).await;
    browser.wait_for(".pill", "Running").await;
    assert!(seconds().await >= first_turn);
    gate.release();
    browser.wait_for(".pill", "Not pushed").await;
    assert!(seconds().await >= first_turn);
    browser.inspect("two-turns").await;
}
