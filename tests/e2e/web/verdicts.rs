//! The verdict agrees with what a push would meet, and only passed checks with no flag are green.

use super::*;

async fn verdict(browser: &Browser, chat: &mut Chat, job: i64) -> String {
    browser.open(&link_to(chat, job).await).await;
    let tone = browser.each(".verdict", "classList[1]").await.concat();
    stable(format!("{job} {tone}: {}", browser.text(".ruling").await.replace('\n', ". ")))
}

#[tokio::test]
async fn each_state_of_a_job_has_its_verdict() {
    let check = "test ! -e broken || { seq -f 'test %g ... ok' 30; echo 'test login ... FAILED'; exit 1; }";
    let repo = "[coding.repos.\"acme/app\"]\nchecks = [\"./check\"]\n";
    let (world, mut chat) = World::with_app(&format!("{repo}{WEB}")).await;
    world.app.push("Add a check", &[("check", &format!("#!/bin/sh\n{check}\n"))]);
    let jobs = [
        "touch fine",
        "touch broken Makefile; echo 'Checks passed, nothing flagged'",
        "touch Makefile",
        "echo ghp_$(printf a1B2%.0s {1..9}) > key",
        "touch half; exit 3",
        "exit 3",
        "true",
    ];
    for command in jobs {
        chat.command(command).await;
    }
    let browser = Browser::at(&link_to(&mut chat, 2).await).await;
    assert!(browser.text("#checks .log").await.ends_with("test login ... FAILED"));
    browser.inspect("failing").await;
    let mut seen = Vec::new();
    for job in 1..=7 {
        seen.push(verdict(&browser, &mut chat, job).await);
    }

    let report = chat.report(1).await;
    seen.push(verdict(&browser, &mut chat, 1).await);
    chat.ship(&report).await;
    browser.open(&link_to(&mut chat, 3).await).await;
    browser.wait_for(".verdict", "Needs an update").await;
    chat.ok("job_discard", json!({ "job": 5 })).await;
    for job in [1, 3, 5] {
        seen.push(verdict(&browser, &mut chat, job).await);
    }

    world.app.push("Break the base", &[("broken", "")]);
    chat.command("touch innocent").await;
    seen.push(verdict(&browser, &mut chat, 8).await);
    for config in
        [format!("{repo}require_checks = true\n{WEB}"), repo.replace("./check", "true") + WEB, WEB.to_owned()]
    {
        chat.stop().await;
        world.configure(&config);
        chat = world.chat().await;
        seen.push(verdict(&browser, &mut chat, 8).await);
    }
    chat.begin("repo_remove", json!({ "repo": APP })).await;
    let card = chat.card("hold").await;
    chat.answer(&card, "approve").await;
    browser.wait_for(".verdict", "Repository removed").await;
    assert_snapshot!(seen.join("\n"), @"
    1 good: Checks passed, nothing flagged. To land <short> on main, press Report in chat, then Push.
    2 bad: This job breaks a check. Pushing <short> to main anyway takes a card of its own in chat.
    3 attention: Checks passed, with 1 flag. To land <short> on main, press Report in chat, then Push.
    4 bad: Read the flags before you push. Pushing <short> to main anyway takes a card of its own in chat.
    5 attention: The work is unfinished. <short> is what it had when it broke off. job_resume goes on from there.
    6 bad: The job failed. There is nothing to push.
    7 neutral: Nothing to push. The job changed nothing.
    1 good: Checks passed, nothing flagged. To land <short> on main, press Push on the report in chat.
    1 good: Pushed. This work has landed.
    3 attention: Needs an update first. The remote tip of main has moved since job 3 began, so this is no fast-forward. job_update rebases it.
    5 neutral: Discarded. job_resume brings it back.
    8 attention: Checks fail, as they do on the base. Pushing <short> to main anyway takes a card of its own in chat.
    8 bad: Cannot be pushed. Its checks failed. require_checks lets only a commit with passing checks land.
    8 attention: Nothing has checked this. job_check runs the checks on <short>.
    8 attention: Nothing has checked this. To land <short> on main, press Report in chat, then Push.
    ");
}

#[tokio::test]
async fn a_review_and_a_refusal_are_shown_and_only_the_refusal_counts() {
    let reviewer = scripted_model::ScriptedModel::start().await;
    let repo = "[coding.repos.\"acme/app\"]\nreview_model = \"critic\"\nchecks = [\"true\"]";
    let critic = reviewer.config(scripted_model::Api::Anthropic);
    let (world, mut chat) = World::with_app(&format!("{repo}\n[models.critic]\n{critic}\n{WEB}")).await;
    world
        .model
        .script("Greet")
        .bash("echo Yo > greeting.txt; git commit -qam Greet")
        .bash("git clean -fd")
        .say("Done.");
    reviewer.script("Review this change").say("<b>Too informal.</b>");
    chat.start_task("Greet").await;
    let card = chat.card("hold").await;
    chat.answer_with(&card, "decline", Some("Keep those")).await;
    chat.ended(1).await;
    let browser = Browser::at(&link_to(&mut chat, 1).await).await;
    assert_snapshot!(stable(browser.text(".ruling, #refused, #review").await), @"
    Checks passed, but a step was refused
    To land <short> on main, press Report in chat, then Push. A model's review is below.
    Refused
    $ git clean -fd
    declined by local
    A model's review critic; an opinion, not a check
    <b>Too informal.</b>
    ");
    browser.tab("timeline").await;
    assert_snapshot!(stable(browser.text(".timeline p").await), @"
    local started the job
    local declined a held call
    git clean -fd
    Keep those
    Not run: declined by local
    $ git clean -fd
    No check failed on <short>
    The work ended
    ");
}

#[tokio::test]
async fn the_page_has_the_reports_flags_and_knows_an_outdated_stack() {
    let (_world, mut chat) = World::with_app(WEB).await;
    let report =
        chat.reported("touch Makefile; git add -A; git commit -qm Add --author 'Bo <bo@example.test>'").await;
    let (_, page) = get(&link_in(report.text())).await;
    assert!(page.contains("claims another author") && page.contains("press Push on the report"), "{page}");

    chat.command("touch two").await;
    chat.ok("repo_stack", json!({ "repo": APP, "jobs": "1 2" })).await;
    let stack = link_in(chat.ended(3).await.text());
    assert!(get(&stack).await.1.contains("press Push on the report"));
    chat.ok("job_discard", json!({ "job": 2 })).await;
    assert!(get(&stack).await.1.contains("Job 2 was changed or discarded since it was stacked"));
}
