//! The lifecycle alone, with no store, sandbox or clock.

mod random;
mod table;

use std::time::Duration;

use chrono::DateTime;
use threadwright_host::Person;
use threadwright_shelf::Sha;

use super::*;

fn person(id: &str) -> Person {
    Person::new(id, id, Vec::new())
}

fn sha(number: u32) -> Sha {
    format!("{number:040x}").parse().unwrap()
}

fn span(tip: u32) -> CommitRange {
    CommitRange { base: Some(sha(1000)), tip: sha(tip) }
}

fn new_job(owner: Owner) -> Job {
    let work = Work::Task { text: "Fix it".to_owned() };
    let job = Job::new("acme/app".parse().unwrap(), work, person("1"), DateTime::UNIX_EPOCH);
    Job { id: 1, owner, ..job }
}

fn caller(writes: bool) -> Owner {
    Owner::Caller(Box::new(Terms { writes, ..Terms::default() }))
}

fn ask(request: Request, ticket: Option<&str>) -> Event {
    Event::Ask { by: person("1"), ticket: ticket.map(str::to_owned), request }
}

fn pause() -> Event {
    Event::Pause { why: "The login has expired.".to_owned(), wait: Duration::from_mins(1), is_certain: false }
}

fn failed() -> Outcome {
    Outcome::Failed(Failure::new("It broke."))
}

fn landed(span: CommitRange) -> Event {
    Event::Landed { branch: "main".to_owned(), span, how: Landing::Direct }
}
