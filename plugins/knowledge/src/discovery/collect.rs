//! Takes discoveries in, from the tool, the workspace and the last message. Taking one twice stores it once.

use std::time::Duration;

use serde_json::Value;
use threadwright_host::rusqlite::{Connection, params};
use threadwright_host::{Error, Result, Text};
use threadwright_jobs::Task;
use threadwright_worker::sandbox::{Command, Sandbox};

use super::{Discovery, Finding, Route, Source, State, finding};
use crate::core::{Core, one_line};

pub(crate) const FOLDER: &str = ".planning/discoveries";
/// What one card has buttons for.
pub(super) const MOST_AT_ONCE: usize = 20;
const MOST_PROBLEMS: usize = 5;
const MOST_LINES: usize = 500;
const LARGEST_FILE: usize = 1 << 20;
const READ_LIMIT: Duration = Duration::from_secs(60);

/// Says whether there was room for it.
fn store(sql: &Connection, source: &Source, finding: Finding) -> Result<bool> {
    let mut earlier = Discovery::select(sql, "job = ?", [source.job])?;
    let is_same = |it: &Discovery| it.finding.summary.eq_ignore_ascii_case(&finding.summary);
    if earlier
        .iter()
        .any(|it| is_same(it) && (finding.detail.is_empty() || it.finding.detail == finding.detail))
    {
        return Ok(true);
    }
    earlier.retain(|it| it.state == State::New);
    let id = match earlier.iter().find(|it| is_same(it) && it.finding.detail.is_empty()) {
        Some(barer) => barer.id,
        None if earlier.len() >= MOST_AT_ONCE => return Ok(false),
        None => 0,
    };
    let discovery = Discovery {
        id,
        source: source.clone(),
        finding,
        state: State::New,
        suggested: Route::Discard,
        also_in: Vec::new(),
        card: None,
        decision: None,
        outcome: Text::new(),
    };
    discovery.save(sql).map(|()| true)
}

/// The worker's tool.
pub(crate) async fn record(core: &Core, source: &Source, fields: &Value) -> Result<String> {
    let finding = Finding::read(fields, &|text| core.clean(text));
    let finding = finding.map_err(|why| Error::user(format!("Not recorded: {why}.")))?;
    let source = source.clone();
    match core.host.write_retrying(move |tx| store(tx, &source, finding)).await? {
        true => Ok("Recorded. A person decides on it after the job.".to_owned()),
        false => Err(Error::user(format!("Not recorded: a turn can have {MOST_AT_ONCE} discoveries."))),
    }
}

pub(crate) async fn collect(core: &Core, task: &Task, sandbox: &Sandbox) -> Result<()> {
    let Some(source) = Source::of(core, task)? else { return Ok(()) };
    let mut read = in_workspace(core, task, sandbox).await;
    let in_account =
        finding::in_account(task.account.as_deref().unwrap_or_default(), &|text| core.clean(text));
    let numbered = in_account.into_iter().take(MOST_LINES).zip(1..);
    read.extend(numbered.map(|(it, n)| it.map_err(|why| format!("Item {n} in the last message: {why}."))));
    if read.is_empty() {
        return Ok(());
    }
    let keep = core.host.write_retrying(move |tx| {
        let mut problems = Vec::new();
        let mut surplus = 0;
        for item in read {
            match item {
                Ok(finding) => surplus += usize::from(!store(tx, &source, finding)?),
                Err(problem) => problems.push(problem),
            }
        }
        if problems.len() > MOST_PROBLEMS {
            let more = problems.split_off(MOST_PROBLEMS).len();
            problems.push(format!("{more} more could not be read."));
        }
        let full = format!("{surplus} more wait for the job's next turn, since a card holds {MOST_AT_ONCE}.");
        for problem in problems.into_iter().chain((surplus > 0).then_some(full)) {
            let insert = "INSERT OR IGNORE INTO discovery_problems (job, text, place) VALUES (?, ?, ?)";
            tx.execute(insert, params![source.job, problem, source.thread])?;
        }
        Ok(())
    });
    keep.await
}

/// Each line that upstream does not have, or what is wrong with it.
async fn in_workspace(core: &Core, task: &Task, sandbox: &Sandbox) -> Vec<Result<Finding, String>> {
    // A job that has merged the default branch has its lines too.
    let tip = async { core.jobs()?.default_tip(&task.repo).await }.await.unwrap_or_default();
    let script = Command::bash(include_str!("new_lines.sh"))
        .args([FOLDER.to_owned(), LARGEST_FILE.to_string()])
        .args(task.base.into_iter().chain(tip).map(|commit| commit.to_string()))
        .output_limit(2 * LARGEST_FILE)
        .timeout(READ_LIMIT);
    let printed = match sandbox.run(script).await {
        Ok(output) => output.stdout.text(),
        Err(error) => return vec![Err(core.clean(&format!("{FOLDER} could not be read. {error}")))],
    };
    let read = |record: &str| {
        let (file, rest) = record.split_once('\0')?;
        let (file, (number, line)) = (one_line(&core.clean(file), 60), rest.split_once(':')?);
        Some(match number {
            "link" => Err(format!("{file} was not read: it is a link, or no readable file.")),
            "large" => Err(format!("{file} was read only as far as its first MiB.")),
            _ if line.trim().is_empty() => return None,
            _ => {
                let number: u32 = number.parse().ok()?;
                Finding::from_line(line, &|text| core.clean(text))
                    .map_err(|why| format!("{file}, line {number}: {why}."))
            }
        })
    };
    let mut found: Vec<_> = printed.lines().filter_map(read).take(MOST_LINES + 1).collect();
    if found.len() > MOST_LINES {
        found.pop();
        found.insert(0, Err(format!("Only the first {MOST_LINES} new lines were read.")));
    }
    found
}
