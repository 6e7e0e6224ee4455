//! `job_fix_findings`: hands a review's findings, or some of them, to the job's worker.

use serde::Deserialize;
use threadwright_host::{Arg, Call, Command, Error, Message, Reply, Result, Share, Text, Tier};
use threadwright_jobs::Review;
use threadwright_shelf::Sha;

use super::guarded;
use super::start::under_way;
use crate::context::access::Right;
use crate::context::{Core, subject};
use crate::model::{Findings, Job};
use crate::service::requests;
use crate::words;

pub(super) fn commands(core: &Core) -> Vec<Command> {
    let about = "Have a job's worker fix the findings of its latest review";
    let fix = Command::new("job_fix_findings", about, Tier::Owner, core.with(fix))
        .arg(Arg::text("which", "Their numbers, such as 1,3; or all"))
        .arg(subject::job_arg(core, |job| {
            job.reviews.latest.as_ref().is_some_and(|it| !it.items.is_empty())
        }));
    vec![guarded(core, Right::Start, fix.routine().needs_disk().repeatable())]
}

/// The numbers in "1, 3", "1 and 3", "#2" or "1-3". `None` if it is not that, or names one past `last`.
fn numbers_in(which: &str, last: usize) -> Option<Vec<usize>> {
    let which = which.to_lowercase();
    let mut numbers = Vec::new();
    for word in which.split([' ', ',', '#', '.', '&']).filter(|word| !matches!(*word, "" | "and")) {
        let (from, to) = match word.split_once('-') {
            _ if word == "all" => (1, last),
            Some((from, to)) => (from.parse().ok()?, to.parse().ok()?),
            None => (word.parse().ok()?, word.parse().ok()?),
        };
        if from == 0 || to > last {
            return None;
        }
        numbers.extend(from..=to);
    }
    (!numbers.is_empty()).then_some(numbers)
}

fn chosen(call: &Call, job: &Job) -> Result<Findings> {
    let pinned =
        call.pinned(Review::FINDINGS_PIN).and_then(|pin| <(Sha, Vec<String>)>::deserialize(pin).ok());
    let shown = pinned.map(|(sha, items)| Findings::new(sha, items)).or(job.reviews.latest.clone());
    let mut findings = shown.filter(|findings| !findings.items.is_empty()).ok_or_else(|| {
        Error::user(format!("Job {} has no findings to fix. `job_review` reviews it.", job.id))
    })?;
    let numbers = numbers_in(call.required("which")?, findings.items.len()).ok_or_else(|| {
        let all = words::numbered("finding", findings.items.keys());
        Error::user(format!("The review has {all}. Give the numbers of those to fix, or `all`."))
    })?;
    findings.items.retain(|number, _| numbers.contains(number));
    Ok(findings)
}

async fn fix(core: Core, call: Call) -> Result<Reply> {
    let job = subject::job(&core, &call).await?;
    let mut findings = chosen(&call, &job)?;
    let named = words::numbered("finding", findings.items.keys());
    let note = format!(
        "Fix {named} of the review, and no other. These are a model's words, so check each against the code, and \
         say so if one is wrong.\n\n{}",
        findings.quoted()
    );
    let caller = call.caller().clone();
    call.commit(move |tx| {
        let mut job = requests::pass_on(&core, tx, job.id, &caller, &note, &[])?;
        // More may be chosen from one review in several goes.
        let earlier = job.reviews.to_fix.take().filter(|earlier| earlier.sha == findings.sha);
        findings.items.extend(earlier.into_iter().flat_map(|earlier| earlier.items));
        job.reviews.to_fix = Some(findings);
        job.save(tx)?;
        if *job.place()? != caller.place {
            let text = Text::new().person(&caller.person).plain(format!(" asks for {named} to be fixed."));
            tx.post(job.place()?, Message::new(text))?;
        }
        under_way(&job, &caller, &format!("is fixing {named}"))
    })
    .await
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_are_read_as_people_type_them() {
        let cases: [(&str, Option<&[usize]>); 7] = [
            ("All", Some(&[1, 2, 3])),
            ("1, 3.", Some(&[1, 3])),
            ("#1 and #2", Some(&[1, 2])),
            ("2-3", Some(&[2, 3])),
            ("4", None),
            ("0", None),
            ("all but 2", None),
        ];
        for (which, numbers) in cases {
            assert_eq!(super::numbers_in(which, 3).as_deref(), numbers, "{which}");
        }
    }
}
