//! Stories of one job, and where each must leave it.

use chrono::TimeDelta;

use super::*;

const FINISHED: &str = "begin start done commits saved conclude";

fn event(word: &str, job: &Job) -> Event {
    match word {
        "begin" => ask(Request::Begin(Purpose::Worker), Some("task")),
        "resume" => ask(Request::Resume, None),
        "update" => ask(Request::Update, None),
        "check" => ask(Request::Check, None),
        "message" => ask(Request::Message, Some("note")),
        "retry" => Event::Retry,
        "stop" => Event::Stop(person("2")),
        "discard" => Event::Discard { by: person("2"), turn: job.turn.number },
        "discard-late" => Event::Discard { by: person("2"), turn: job.turn.number - 1 },
        "start" => Event::Start,
        "pause" => pause(),
        "import" => ask(Request::Import(sha(50)), None),
        "propose" => Event::PlanProposed(Plan { summary: "Mend".into(), paths: Vec::new(), tests: None }),
        "approve" => Event::PlanApproved(person("2")),
        "decline" => Event::PlanDropped,
        "done" => Event::WorkEnded(Outcome::Done),
        "failed" => Event::WorkEnded(failed()),
        "break" => Event::Fail(Failure::new("It was not saved.")),
        "commits" => Event::CommitsSaved(Some(span(job.turn.number))),
        "nothing" => Event::CommitsSaved(None),
        "saved" => Event::SavingEnded,
        "send-back" => Event::SendBack,
        "conclude" => Event::Conclude { has_unheard: false },
        "conclude-unheard" => Event::Conclude { has_unheard: true },
        "follow-up" => Event::FollowUp,
        "push" => Event::PushBegan { call: 7, tip: sha(1) },
        "push-failed" => Event::PushFailed { call: 7 },
        "other-push-failed" => Event::PushFailed { call: 8 },
        "landed" => landed(span(1)),
        "forget" => Event::TranscriptRemoved,
        "remove" => Event::RepoRemoved,
        _ => panic!("`{word}` is no event"),
    }
}

/// The job after a story, and what its last event gave. `write` stands for a worker that changes files.
fn play(owner: Owner, story: &str) -> (Job, Result<Vec<Effect>, Refusal>) {
    let mut job = new_job(owner);
    job.planning.is_required = story.contains("propose");
    let mut last = Ok(Vec::new());
    let story = story.replace("SHIPPED", "FINISHED push landed").replace("FINISHED", FINISHED);
    for word in story.split(' ') {
        assert!(last.is_ok(), "{story}: {last:?} before `{word}`");
        if word == "write" {
            job.workspace = Workspace { exists: true, checked_out: true, unsaved: true, ..job.workspace };
            continue;
        }
        last = job.apply(event(word, &job), DateTime::UNIX_EPOCH);
    }
    (job, last)
}

#[test]
fn stories_end_where_they_should() {
    let stories = [
        ("begin", "queued"),
        ("begin start", "running"),
        ("begin start pause", "paused"),
        ("begin start pause stop start nothing saved conclude", "stopped"),
        ("begin stop start saved conclude", "stopped"),
        ("begin start done nothing saved conclude", "done, no changes"),
        ("begin start failed commits saved conclude", "failed, unshipped"),
        ("begin start failed stop commits saved conclude", "failed, unshipped"),
        ("begin start stop done commits saved conclude", "stopped, unshipped"),
        ("begin start done commits saved stop conclude", "stopped, unshipped"),
        ("begin start done commits saved send-back done commits saved conclude", "done, unshipped"),
        ("begin start write done break conclude", "failed"),
        ("FINISHED push push-failed", "done, unshipped"),
        ("FINISHED discard", "discarded"),
        ("FINISHED discard resume start done saved conclude", "done, unshipped"),
        ("FINISHED remove", "repository removed"),
        ("FINISHED update start landed done commits saved conclude", "done, unshipped"),
        ("FINISHED push message stop landed start saved conclude", "shipped, then stopped"),
        ("SHIPPED", "shipped"),
        ("SHIPPED message start done nothing saved conclude", "shipped"),
        ("SHIPPED message start done commits saved conclude", "done, unshipped"),
        ("SHIPPED message start failed nothing saved conclude", "shipped, then failed"),
        ("SHIPPED message start failed nothing saved conclude discard", "shipped"),
    ];
    for (story, standing) in stories {
        let (job, last) = play(Owner::People, story);
        assert_eq!((job.standing(), last.err()), (standing, None), "{story}");
    }
}

#[test]
fn guards_refuse_what_would_lose_or_repeat_work() {
    let stories = [
        ("begin begin", Refusal::OutOfPlace),
        ("begin resume", Refusal::Active),
        ("begin start discard", Refusal::Active),
        ("begin start remove", Refusal::Active),
        ("begin start conclude", Refusal::OutOfPlace),
        ("begin start commits", Refusal::OutOfPlace),
        ("begin start done commits saved stop send-back", Refusal::OutOfPlace),
        ("begin start stop pause", Refusal::OutOfPlace),
        ("begin start done nothing saved conclude check", Refusal::NothingToShip),
        ("begin start done nothing saved conclude push", Refusal::OtherCommits),
        ("FINISHED resume", Refusal::NothingToResume),
        ("FINISHED forget", Refusal::UnsavedWork),
        ("FINISHED message start write done break conclude update", Refusal::UnsavedWork),
        ("FINISHED message start done commits saved conclude push", Refusal::OtherCommits),
        ("FINISHED message start done commits saved conclude discard-late", Refusal::WentOn),
        ("FINISHED message push", Refusal::PushWhileActive),
        ("FINISHED push push", Refusal::PushWhilePushing),
        ("FINISHED push other-push-failed discard", Refusal::Pushing),
        ("FINISHED push message start", Refusal::Pushing),
        ("FINISHED discard push", Refusal::OtherCommits),
        ("FINISHED discard discard", Refusal::NothingToDiscard),
        ("FINISHED remove message", Refusal::RepoRemoved),
        ("begin start approve", Refusal::OutOfPlace),
        ("begin start stop propose", Refusal::OutOfPlace),
        ("begin start import", Refusal::Active),
        ("FINISHED message start write done break conclude import", Refusal::UnsavedWork),
        ("SHIPPED resume", Refusal::NothingToResume),
        ("SHIPPED forget message", Refusal::Forgotten),
    ];
    for (story, refusal) in stories {
        assert_eq!(play(Owner::People, story).1, Err(refusal), "{story}");
    }
}

#[test]
fn a_stop_cuts_the_worker_before_it_voids_the_cards() {
    let effects = vec![Effect::Interrupt(person("2")), Effect::VoidCards(Cause::Stopped)];
    assert_eq!(play(Owner::People, "begin start stop").1, Ok(effects));
}

#[test]
fn a_message_is_answered_by_the_turn_that_hears_it() {
    let during_checks = "begin start done commits saved message";
    let tickets = |rest: &str| play(Owner::People, &format!("{during_checks} {rest}")).0.turn.tickets;
    assert_eq!(tickets("conclude-unheard"), ["task"]);
    assert_eq!(tickets("conclude-unheard follow-up start done commits saved conclude"), ["note"]);
    assert_eq!(tickets("send-back done commits saved conclude"), ["task", "note"]);
    assert_eq!(tickets("stop conclude-unheard"), ["task", "note"]);
}

#[test]
fn unsaved_work_outlives_the_shipping_of_earlier_commits() {
    let story = "FINISHED message start write done break conclude push landed resume";
    let (job, last) = play(Owner::People, story);
    assert!(last.is_ok() && job.workspace.unsaved && job.workspace.checked_out);
}

#[test]
fn an_assignment_is_retried_by_its_caller_or_taken_over_by_a_person() {
    let failed = "begin start failed nothing saved conclude";
    assert_eq!(play(caller(true), "begin start pause").1, Err(Refusal::OutOfPlace));
    assert_eq!(play(caller(false), &format!("{failed} resume")).1, Err(Refusal::NotAJob));
    assert_eq!(play(Owner::People, &format!("{failed} retry")).1, Err(Refusal::NothingToResume));
    assert!(play(caller(true), &format!("{failed} resume")).0.terms().is_none());

    let effects = |rest: &str| play(caller(true), &format!("{failed} {rest}")).1;
    assert_eq!([effects("retry"), effects("forget retry")], [Ok(vec![]), Ok(vec![Effect::DropTranscript])]);
}

#[test]
fn only_an_approval_ends_planning_and_it_lasts_until_the_work_ships() {
    let approved = "begin start propose approve done commits saved conclude";
    let stories = [
        ("begin start propose", true),
        ("begin start propose message decline", true),
        ("begin start propose stop saved conclude resume", true),
        ("begin start propose approve", false),
        ("begin start propose approve propose decline", false),
        (&format!("{approved} message"), false),
        (&format!("{approved} push landed message"), true),
    ];
    for (story, is_planning) in stories {
        let (job, last) = play(Owner::People, story);
        assert_eq!((job.is_planning(), last.err()), (is_planning, None), "{story}");
    }
}

#[test]
fn an_import_that_failed_is_tried_again_by_resume_alone() {
    let failed = "FINISHED import start failed saved conclude";
    let import = |next: &str| play(Owner::People, &format!("{failed} {next}")).0.turn.import;
    assert_eq!([import("resume"), import("message")], [Some(sha(50)), None]);
}

#[test]
fn a_pause_grows_and_ends_on_time_or_when_the_clock_goes_back() {
    let (job, _) = play(Owner::People, "begin start pause start pause");
    let at = |minutes| DateTime::UNIX_EPOCH + TimeDelta::minutes(minutes);
    let until = [-60, 1, 2].map(|minutes| job.phase().paused_until(at(minutes)));
    assert_eq!(until, [None, Some(at(2)), None]);
}
