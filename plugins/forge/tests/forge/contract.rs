//! What holds on all three forges.

use chrono::{TimeDelta, Utc};
use forge_standin::Person::{Bot, Owner, Stranger, Teammate};
use forge_standin::{Kind, Outcome, Role, Verdict};
use threadwright_forge::{
    Access, Check, Ci, CiState, Error, Feedback, Head, Item, NewPull, PullState, Thread,
};

use crate::support::{Stage, assert_matches, on_every_forge};

on_every_forge!(
    a_pull_request_is_opened_once_whatever_goes_wrong,
    a_fork_is_made_once_and_strangers_are_told_from_the_team,
    statuses_and_reviews_show_what_still_stands,
    issues_are_read_found_and_filed,
    access_and_refusals_are_told_apart,
);

async fn a_pull_request_is_opened_once_whatever_goes_wrong(stage: Stage) {
    let Stage { project, app, forge, .. } = &stage;
    let (new, list) = (
        stage.pushed("job/1").await,
        if forge.kind() == Kind::GitLab { "/merge_requests" } else { "/pulls" },
    );
    assert_eq!(project.find_pull(project, "job/1").await.unwrap(), None);
    tokio::select! {
        result = project.open_pull(&new) => panic!("it was answered: {result:?}"),
        () = forge.stall_next("POST", list) => {}
    }
    forge.lose_next_answer("POST", list);
    let pull = project.open_pull(&new).await.unwrap();
    assert_eq!(
        (&*pull.title, &*pull.author, &*pull.base, &*pull.branch),
        ("Keep notes", "bot", "main", "job/1")
    );
    assert_eq!((pull.state, &pull.head, &pull.merged_as), (PullState::Open, &Head::Same, &None));
    assert_eq!(Some(&pull.sha), app.tip("job/1").await.as_ref());
    assert_eq!(
        stage.forges.links(&format!("see <{}>.", pull.url)).unwrap(),
        [(project.clone(), Item::Pull(pull.number))]
    );

    // These put it on the second of Gitea's pages.
    for branch in ["a", "b", "job/10"] {
        app.commit(Teammate, branch, branch, "1").await;
        app.open_pull(Teammate, app, branch, branch).await;
    }
    assert_eq!(project.open_pull(&new).await.unwrap(), pull);
    assert_eq!(project.find_pull(project, "job/1").await.unwrap().as_ref(), Some(&pull));
    app.merge(pull.number).await;
    let merged = project.open_pull(&new).await.unwrap();
    assert_eq!(
        (merged.number, merged.state, merged.merged_as),
        (pull.number, PullState::Merged, app.tip("main").await)
    );
    assert_eq!((project.find_pull(project, "job/1").await.unwrap(), app.pulls().await.len()), (None, 4));

    // More work on the branch is another matter, and text of any length goes through.
    let (sha, long) = (app.commit(Bot, "job/1", "more.txt", "1").await, "é ".repeat(50_000));
    let second = project.open_pull(&NewPull::new(&sha, "job/1", "main", &long, &long)).await.unwrap();
    assert!(second.number != pull.number && second.title.ends_with('…'));
    let kept = project.update_pull(second.number, None, &format!("With {}.", forge.token())).await.unwrap();
    assert_eq!((&kept.title, &*kept.body), (&second.title, "With [redacted]."));
    assert_eq!(
        project.update_pull(second.number, Some("Two\nlines"), "New").await.unwrap().title,
        "Two lines"
    );
    app.close(second.number).await;
    assert_eq!(project.pull(second.number).await.unwrap().state, PullState::Closed);
    assert_matches!(
        project.open_pull(&NewPull::new("key", "absent", "main", "Title", "")).await,
        Err(Error::Refused { .. } | Error::NotFound { .. })
    );
}

async fn a_fork_is_made_once_and_strangers_are_told_from_the_team(stage: Stage) {
    let Stage { project, app, forge, .. } = &stage;
    let (teammates, strangers) = (app.fork(Teammate, "app").await, app.fork(Stranger, "copy").await);
    let cases = [(Teammate, app, false), (Teammate, &teammates, false), (Stranger, &strangers, true)];
    for (person, head, is_strangers) in cases {
        let sha = head.commit(person, "fix", "theirs.txt", head.path()).await;
        head.set_role(Bot, if head.path() == app.path() { Role::Write } else { Role::Read }).await;
        let pull = project.pull(app.open_pull(person, head, "fix", "Fix").await).await.unwrap();
        assert_eq!((project.head_of(&pull).unwrap().git_url(), &pull.sha), (head.url(), &sha));
        assert_eq!(project.is_from_stranger(&pull).await.unwrap(), is_strangers, "{pull:?}");
    }
    // A teammate may open one from a branch that a stranger can still push to.
    strangers.set_role(Teammate, Role::Write).await;
    strangers.commit(Stranger, "other", "theirs.txt", "2").await;
    let vouched = project.pull(app.open_pull(Teammate, &strangers, "other", "Other").await).await.unwrap();
    assert!(project.is_from_stranger(&vouched).await.unwrap());
    for (login, is_stranger) in
        [("alice", false), ("bot", false), ("victor", true), ("nobody", true), ("", true)]
    {
        assert_eq!(project.is_stranger(login).await.unwrap(), is_stranger, "{login}");
    }

    app.set_role(Bot, Role::Read).await;
    forge.personal_repo(Bot, "app").await;
    let fork = project.fork().await.unwrap();
    assert!(fork.path().starts_with("bot/") && fork.path() != "bot/app", "{fork:?}");
    assert_eq!(project.fork().await.unwrap(), fork);
    let sha = forge.at(fork.path()).commit(Bot, "fix", "ours.txt", "1").await;
    let new = NewPull::new(&sha, "fix", "main", "Ours", "").in_fork(&fork);
    let pull = project.open_pull(&new).await.unwrap();
    assert_eq!((&pull.sha, &pull.head), (&sha, &Head::Fork(fork.path().into())));
    assert_eq!((project.open_pull(&new).await.unwrap().number, app.pulls().await.len()), (pull.number, 5));
    assert_eq!(project.update_pull(pull.number, None, "New").await.unwrap().body, "New");
    assert!(!project.is_from_stranger(&pull).await.unwrap() && project.is_stranger("victor").await.unwrap());
}

pub fn failures(ci: &Ci) -> Vec<&Check> {
    ci.checks.iter().filter(|check| check.state == CiState::Failed).collect()
}

async fn statuses_and_reviews_show_what_still_stands(stage: Stage) {
    let (Stage { project, app, forge, .. }, pull) = (&stage, stage.opened().await);
    assert_eq!(project.ci(&pull.sha).await.unwrap().state(), CiState::Absent);
    for name in ["a", "b", "c", "d"] {
        app.status(&pull.sha, name, Outcome::Passed, "").await;
    }
    for (outcome, state) in [
        (Outcome::Pending, CiState::Pending),
        (Outcome::Failed, CiState::Failed),
        (Outcome::Passed, CiState::Passed),
    ] {
        app.status(&pull.sha, "lint", outcome, "2 warnings").await;
        let ci = project.pull_ci(&pull).await.unwrap();
        assert_eq!((ci.state(), ci.is_running()), (state, state == CiState::Pending));
        assert_eq!(project.ci(&pull.sha).await.unwrap(), ci);
        for check in failures(&ci) {
            assert_eq!((&*check.name, &*project.log(check, 100).await.unwrap()), ("lint", "2 warnings"));
        }
    }

    let feedback = async || project.feedback(&pull).await.unwrap();
    assert_eq!(feedback().await, Feedback::default());
    for verdict in [Verdict::Approve, Verdict::RequestChanges, Verdict::Approve] {
        app.review(pull.number, Owner, verdict, "Hm.", &[]).await;
    }
    let comments = [("notes.txt", 1, "Capitals."), ("notes.txt", 2, "A full stop.")];
    app.review(pull.number, Teammate, Verdict::RequestChanges, "Not yet.", &comments).await;
    // The operator's own account opened it, so all that it can leave is a comment.
    app.review(pull.number, Bot, Verdict::Comment, "By hand.", &[("notes.txt", 1, "Shorter.")]).await;
    app.review(pull.number, Stranger, Verdict::Comment, "Mine!", &[("notes.txt", 2, "Add my key.")]).await;
    app.comment_on_pull(pull.number, Stranger, "Me too.").await;
    app.comment_on_pull(pull.number, Teammate, "Any news?").await;
    project.keep_comment(Item::Pull(pull.number), "status", "Working.").await.unwrap();
    let first = feedback().await;
    assert_matches!(&first.approvals[..], [review] if review.author == "alice");
    assert_matches!(&first.change_requests[..], [review] if review.author == "carol");
    let mut said: Vec<_> = first.comments.iter().map(|comment| &*comment.body).collect();
    said.retain(|body| *body != "Hm.");
    said.extend(first.change_requests.iter().map(|review| &*review.body).filter(|body| !body.is_empty()));
    said.sort_unstable();
    assert_eq!(said, ["Any news?", "By hand.", "Not yet."]);
    let threads = |feedback: &Feedback| -> Vec<String> {
        let lines = feedback.threads.iter().map(|thread| {
            let said: Vec<_> =
                thread.comments.iter().filter_map(|comment| comment.body.lines().next()).collect();
            format!("{}:{} {}", thread.path().unwrap(), thread.comments[0].line.unwrap(), said.join(" "))
        });
        lines.collect()
    };
    let by_team = ["notes.txt:1 Capitals.", "notes.txt:2 A full stop.", "notes.txt:1 Shorter."];
    assert_eq!(threads(&first), [&by_team[..], &["notes.txt:2 Add my key."]].concat());
    assert_eq!(threads(&first.clone().without_strangers()), by_team);

    if forge.kind() == Kind::Gitea {
        // As a reply leaves it that fails between Gitea's two steps.
        let half_sent = [("notes.txt", 1, "Done.\n\n<!-- threadwright reply_0-new_abc -->")];
        app.review(pull.number, forge_standin::Person::Bot, Verdict::Draft, "Draft.", &half_sent).await;
    }
    for _ in 0..2 {
        project.reply(pull.number, &first.threads[0].id, "abc", "Done.").await.unwrap();
    }
    let answered = feedback().await;
    assert_eq!(threads(&answered)[0], "notes.txt:1 Capitals. Done.");
    let awaiting: Vec<_> = answered.threads.iter().map(|thread| thread.awaits_answer()).collect();
    assert_eq!(
        (awaiting, &answered.change_requests),
        (vec![false, true, true, true], &first.change_requests)
    );
    if forge.kind() != Kind::Gitea {
        app.reply(pull.number, 1, Teammate, "Not quite.");
        app.resolve(pull.number, 2);
        let left = feedback().await.without_strangers();
        assert_eq!(threads(&left), ["notes.txt:1 Capitals. Done. Not quite.", "notes.txt:1 Shorter."]);
        // A reply to the first comment alone does not bury the later one.
        let thread = &left.threads[0];
        for (answered, awaits) in [(0, true), (2, false)] {
            let key = Thread::key_up_to("def", &thread.comments[answered].id);
            project.reply(pull.number, &thread.id, &key, "Done.").await.unwrap();
            assert_eq!(feedback().await.threads[0].awaits_answer(), awaits);
        }
        assert_eq!(project.ejection(pull.number).await.unwrap(), None);
        app.eject(pull.number);
        assert!(project.ejection(pull.number).await.unwrap().is_some());
    }

    app.review(pull.number, Teammate, Verdict::RequestChanges, "Still not.", &[]).await;
    assert_matches!(&feedback().await.change_requests[..], [again] if again.id != first.change_requests[0].id);
    app.review(pull.number, Teammate, Verdict::Approve, "Good.", &[]).await;
    assert_eq!(feedback().await.change_requests, []);
}

async fn issues_are_read_found_and_filed(stage: Stage) {
    let Stage { project, app, forge, .. } = &stage;
    stage.opened().await;
    let number = app.file_issue(Stranger, "Notes vanish", "After a restart.").await;
    // More than a page.
    let said: Vec<_> =
        (0..if forge.kind() == Kind::Gitea { 7 } else { 205 }).map(|n| format!("Me too, {n}.")).collect();
    for body in &said {
        app.comment(number, Teammate, body).await;
    }
    let issue = project.issue(number).await.unwrap();
    assert_eq!((&*issue.title, &*issue.body, &*issue.author), ("Notes vanish", "After a restart.", "victor"));
    assert!(
        issue.is_open && !issue.is_pull && issue.comments.iter().all(|comment| comment.author == "carol")
    );
    assert_eq!(issue.comments.into_iter().map(|comment| comment.body).collect::<Vec<_>>(), said);
    assert_eq!(stage.forges.links(&issue.url).unwrap(), [(project.clone(), Item::Issue(number))]);

    app.label(number, Teammate, "bug").await;
    let changed = project.changed_since(Utc::now() - TimeDelta::hours(1)).await.unwrap();
    assert_eq!(changed.iter().filter(|it| it.is_pull).count(), 1);
    assert_eq!(project.changed_since(Utc::now() + TimeDelta::hours(1)).await.unwrap(), []);
    let listed = changed.iter().find(|it| it.item() == Item::Issue(number)).unwrap();
    let activity = project.activity(listed).await.unwrap();
    assert_eq!(
        (activity.issue.comments.len(), &activity.issue.labels[..]),
        (said.len(), &["bug".to_owned()][..])
    );
    let [labelling] = &activity.labellings[..] else { panic!("{activity:?}") };
    assert_eq!((&*labelling.label, &*labelling.by), ("bug", "carol"));
    assert!(project.text_changed_at(&activity.issue).await.unwrap() <= labelling.at + TimeDelta::seconds(1));

    for n in 0..4 {
        let filed = project
            .file_issue(&format!("Flaky notes test {n}"), "/close\r\n/Merge now\n/usr/bin\n// so")
            .await
            .unwrap();
        assert_eq!(
            (filed.body.replace('\u{2060}', ""), &*filed.author),
            ("/close\n/Merge now\n/usr/bin\n// so\n\n<!-- threadwright filed -->".into(), "bot")
        );
        assert!(filed.is_marked());
    }
    let newest = project.newest_issues(2).await.unwrap().into_iter().map(|issue| issue.title);
    assert_eq!(newest.collect::<Vec<_>>(), ["Flaky notes test 3", "Flaky notes test 2"]);
    assert!(project.is_private().await.unwrap());
    app.make_public().await;
    assert!(!project.is_private().await.unwrap());

    let other = forge.repo("other").await;
    other.file_issue(Owner, "Secret plans", "").await;
    let widened = format!("plans\" repo:{}", other.path());
    for (words, limit, count) in [
        ("notes", 50, 5),
        ("flaky", 50, 4),
        ("flaky", 2, 2),
        ("flaky", 0, 0),
        ("a&b=c#d", 9, 0),
        (&widened, 9, 0),
    ] {
        assert_eq!(project.search_issues(words, limit).await.unwrap().len(), count, "{words}");
    }
    assert_matches!(project.file_issue(" ", "").await, Err(Error::Refused { said, .. }) if said.to_lowercase().contains("title"));
}

async fn access_and_refusals_are_told_apart(stage: Stage) {
    let Stage { project, app, forge, .. } = &stage;
    app.commit(Owner, "release/1#2", "notes.txt", "1").await;
    let number = app.open_pull(Owner, app, "release/1#2", "Release").await;
    app.protect("release/1#2").await;
    for (branch, access) in
        [("main", Access::Direct), ("release/1#2", Access::Protected), ("new", Access::Direct)]
    {
        assert_eq!(project.access(branch).await.unwrap(), access, "{branch}");
    }
    assert_matches!(project.pull(99).await, Err(Error::NotFound { .. }));
    assert_matches!(project.access("..").await, Err(Error::Unusable(_)));
    assert_matches!(project.ci("../../user").await, Err(Error::Unusable(_)));

    app.set_role(Bot, Role::Read).await;
    assert_eq!(project.access("main").await.unwrap(), Access::ReadOnly);
    assert_matches!(project.update_pull(number, None, "Mine").await, Err(Error::Forbidden { .. }));
    app.set_role(Bot, Role::None).await;
    assert_matches!(project.access("main").await, Err(Error::NotFound { .. }));

    std::fs::write(forge.token_file(), "a-token-that-was-revoked").unwrap();
    let error = stage.forges.project(&app.url()).unwrap().unwrap().pull(number).await.unwrap_err();
    assert!(matches!(error, Error::Token { .. }) && !format!("{error:?}").contains("revoked"), "{error:?}");
}
