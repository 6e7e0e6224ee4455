//! `audit`: the record, as a table or JSON lines.

use std::io::{self, Write};
use std::path::Path;

use chrono::{DateTime, NaiveDate, NaiveTime, Utc};
use serde_json::{Value, json};
use threadwright_host::audit::{self, Entry};
use threadwright_host::{Result, reveal_hidden};

const DECISIONS: [&str; 3] = ["button.approved", "card.answered", "push.landed"];

#[derive(clap::Args)]
pub(crate) struct AuditOptions {
    /// Write JSON lines
    #[arg(long)]
    json: bool,
    /// Only who approved or declined what, and what landed, in words
    #[arg(long)]
    decisions: bool,
    /// Only this job's entries
    #[arg(long, value_name = "N")]
    job: Option<i64>,
    /// Only what this person did
    #[arg(long, value_name = "ID")]
    user: Option<String>,
    /// Only from this day (2026-12-01, in UTC) or this long ago (7d)
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<DateTime<Utc>>,
}

fn moment(text: &str) -> Result<DateTime<Utc>, &'static str> {
    let day = text.parse::<NaiveDate>().ok().map(|day| day.and_time(NaiveTime::MIN).and_utc());
    let ago = || {
        Utc::now()
            .checked_sub_signed(chrono::TimeDelta::from_std(humantime::parse_duration(text).ok()?).ok()?)
    };
    day.or_else(ago).ok_or("give a day, such as 2026-12-01, or a length of time, such as 7d")
}

impl AuditOptions {
    fn wants(&self, entry: &Entry) -> bool {
        (!self.decisions || DECISIONS.contains(&entry.action.as_str()))
            && self.job.is_none_or(|job| job_of(&entry.detail) == Some(job))
            && (self.user.is_none() || self.user == entry.user)
            && self.since.is_none_or(|since| entry.at >= since)
    }
}

fn job_of(detail: &Value) -> Option<i64> {
    [detail, &detail["about"], &detail["args"]].into_iter().find_map(|part| part["job"].as_i64())
}

pub(crate) fn run(data_dir: &Path, options: &AuditOptions) -> Result<()> {
    let mut out = io::stdout().lock();
    audit::read(data_dir, |entry| match options.wants(&entry) {
        false => Ok(()),
        true if options.json => writeln!(out, "{}", json!(entry)),
        true => {
            let who = match (&entry.user, &entry.name) {
                (Some(id), Some(name)) if id != name => format!("{name} ({id})"),
                (id, _) => id.clone().unwrap_or_else(|| "-".to_owned()),
            };
            let what = if options.decisions {
                decision(&entry)
            } else {
                format!("{:<16}  {}", entry.action, entry.detail)
            };
            let line = format!("{}  {who:<12}  {what}", entry.at.format("%Y-%m-%d %H:%M:%S"));
            writeln!(out, "{}", reveal_hidden(&line).replace('\n', "\\n"))
        }
    })
}

fn decision(Entry { action, detail, .. }: &Entry) -> String {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let about = &detail["about"];
    let word = |key: &str| text(&detail[key]).unwrap_or_default();
    let (did, what) = if action == "push.landed" {
        let approver = text(&detail["approved_by"]).unwrap_or_else(|| "the owner policy".into());
        let what = format!("{} on {} {}, approved by {approver}", word("sha"), word("repo"), word("branch"));
        ("landed".to_owned(), what)
    } else {
        let subject = ["sha", "call", "command", "host", "secret", "question"]
            .into_iter()
            .find_map(|key| text(&about[key]));
        let what = format!("{}: {}", word("kind"), subject.unwrap_or_else(|| word("title")));
        (text(&detail["choice"]).unwrap_or_else(|| "approve".into()), what)
    };
    let job = job_of(detail).map_or("-".to_owned(), |job| format!("job {job}"));
    format!("{job:<8}  {did:<9}  {what}")
}
