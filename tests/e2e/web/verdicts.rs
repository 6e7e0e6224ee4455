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
    let mut reports = Vec::new();
    for command in jobs {
        reports.push(chat.command(command).await);
    }
    let browser = Browser::at(&link_to(&mut chat, 2).await).await;
    assert!(browser.text("#checks .log").await.ends_with("test login ... FAILED"));
    browser.inspect("failing").await;
    let mut seen = Vec::new();
    for job in 1..=7 {
        seen.push(verdict(&browser, &mut chat, job).await);
    }

    for (report, on_page) in reports[..5].iter().zip(&seen) {
        let in_chat = report.data("verdict").as_str().unwrap();
        assert!(on_page.contains(&format!(": {in_chat}. ")), "{on_page} is not {in_chat}");
    }

    chat.ship(&reports[0]).await;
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
    1 good: Checks passed, nothing flagged. Push lands it on main.
    2 bad: This job breaks a check. Pushing it to main anyway takes a card of its own.
    3 attention: Checks passed, with 1 flag. Read what is flagged before you push it to main.
    4 bad: Read the flags before you push. Pushing it to main anyway takes a card of its own.
    5 bad: The job failed, with work saved. This is what it had when it broke off. Resume goes on from there.
    6 bad: The job failed. There is nothing to push.
    7 neutral: Nothing to push. The job changed nothing.
    1 good: Pushed. This work has landed.
    3 attention: Needs an update first. The remote tip of main has moved since job 3 began, so the push would not be a fast-forward. job_update rebases it.
    5 neutral: Discarded. job_resume brings it back.
    8 attention: Checks fail, as they do on the base. Pushing it to main anyway takes a card of its own.
    8 bad: Cannot be pushed. Its checks failed. require_checks lets only a commit with passing checks land.
    8 attention: Nothing has checked this. Run the checks before you push.
    8 attention: Nothing has checked this. Read the diff before you push it to main.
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
    Read the diff before you push it to main.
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
    Reported <short>
    The work ended. Checks passed, but a step was refused
    ");
}

#[tokio::test]
async fn the_page_has_the_reports_flags_and_knows_an_outdated_stack() {
    let (_world, mut chat) = World::with_app(WEB).await;
    let report =
        chat.reported("touch Makefile; git add -A; git commit -qm Add --author 'Bo <bo@example.test>'").await;
    let (_, page) = get(&link_in(report.text())).await;
    assert!(page.contains("claims another author") && page.contains("Unchecked, with 2 flags"), "{page}");

    chat.command("touch two").await;
    chat.ok("repo_stack", json!({ "repo": APP, "jobs": "1 2" })).await;
    let stack = link_in(chat.ended(3).await.text());
    assert!(get(&stack).await.1.contains("Read what is flagged before you push"));
    chat.ok("job_discard", json!({ "job": 2 })).await;
    assert!(get(&stack).await.1.contains("Job 2 was changed or discarded since it was stacked"));
}

#[tokio::test]
async fn a_flag_gives_its_reason_and_leads_to_its_files() {
    let (_world, mut chat) = World::with_app(WEB).await;
    // The binary file is only in the history, and the manifest is on the diff's second page.
    let change = "head -c 9 /dev/zero > blob; git add -A; git commit -qm Add; git rm -q blob
        seq 2000 > long.txt; mkdir web; echo {} > web/package.json; echo all: > Makefile; git add -A; \
        git commit -qm More";
    chat.command(change).await;
    let browser = Browser::at(&link_to(&mut chat, 1).await).await;
    browser.inspect("flags").await;
    assert_snapshot!(browser.text(".ruling h2, #flags li").await, @"
    Unchecked, with 3 flags
    Changes a build script or hook: Makefile.
    It runs on the machine of whoever builds or commits.
    Makefile
    +1
    Changes a dependency manifest: web/package.json.
    It can bring in code that nobody here has read.
    web/package.json
    +1
    Has binary files: blob.
    A diff cannot show what is in them.
    ");
    browser.click("#flags li:nth-child(2) a").await;
    browser.wait_for(".file:target", "web/package.json").await;
    assert!(browser.is_in_sight(".file:target .plus").await);
}

#[tokio::test]
async fn a_failed_check_that_printed_nothing_says_so() {
    let repo = "[coding.repos.\"acme/app\"]\nchecks = [\"true\", \"test ! -e broken\"]\n";
    let (_world, mut chat) = World::with_app(&format!("{repo}{WEB}")).await;
    chat.command("touch broken").await;
    let browser = Browser::at(&link_to(&mut chat, 1).await).await;
    browser.inspect("silent-check").await;
    assert_snapshot!(stable(browser.text("#checks li").await), @"
    true
    Passed · exit code 0 · <time>
    test ! -e broken
    This job broke it · exit code 1 · <time> · it printed nothing
    ");
}

#[tokio::test]
async fn the_timeline_of_a_broken_job_has_no_green_tick() {
    let repo = "[coding.repos.\"acme/app\"]\nchecks = [\"test ! -e broken\"]\n";
    let (_world, mut chat) = World::with_app(&format!("{repo}{WEB}")).await;
    chat.command("touch broken").await;
    let browser = Browser::at(&format!("{}?view=timeline", link_to(&mut chat, 1).await)).await;
    browser.inspect("broken-timeline").await;
    let described = "firstChild.classList[1] + ': ' + it.querySelector('p').innerText";
    assert_snapshot!(stable(browser.each(".timeline li", described).await.join("\n")), @"
    neutral: local started the job
    bad: Checks failed on <short>
    neutral: Reported <short>
    neutral: The work ended. This job breaks a check
    ");
}
