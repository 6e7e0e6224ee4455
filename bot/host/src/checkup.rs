//! What `threadwright doctor` finds, and the host's own part in that.

use std::fmt::Display;

use bytesize::ByteSize;
use rusqlite::{Connection, OpenFlags};
use serde::Serialize;

use crate::{Audience, Host, Result, Tier};

/// One project's build folders can take this much.
const ROOM_FOR_BUILDS: ByteSize = ByteSize::gib(5);

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Severity {
    /// It works.
    Ok,
    /// The bot can run, but something will be missing.
    Warning,
    /// It must be fixed.
    Failure,
}

/// The outcome of trying one thing.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    /// What was tried, in a word or two.
    pub subject: String,
    /// What was seen, and the fix if one is needed.
    pub text: String,
}

impl Finding {
    /// It works.
    pub fn ok(subject: impl Display, text: impl Display) -> Self {
        Self { severity: Severity::Ok, subject: subject.to_string(), text: text.to_string() }
    }

    /// Something will be missing. `text` gives the fix.
    pub fn warning(subject: impl Display, text: impl Display) -> Self {
        Self { severity: Severity::Warning, ..Self::ok(subject, text) }
    }

    /// It must be fixed. `text` says how.
    pub fn failure(subject: impl Display, text: impl Display) -> Self {
        Self { severity: Severity::Failure, ..Self::ok(subject, text) }
    }

    /// Ok or a failure, as something turned out.
    pub fn of(subject: impl Display, outcome: Result<impl Display, impl Display>) -> Self {
        match outcome {
            Ok(text) => Self::ok(subject, text),
            Err(text) => Self::failure(subject, text),
        }
    }
}

impl Host {
    /// Tries the disk, the store and whatever plugins add. The host need not be started.
    pub async fn checkup(&self) -> Vec<Finding> {
        let mut findings = vec![self.examine_disk()];
        findings.extend(self.examine_store());
        for checked in futures::future::join_all(self.plugins().checkups.iter().map(|check| check(()))).await
        {
            findings.extend(checked.unwrap_or_else(|error| vec![Finding::failure("Plugin", error)]));
        }
        findings
    }

    /// Reads the store for a plugin's checkup, which has no started host. `None` if there is no store yet.
    pub fn read_stored<T>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<Option<T>> {
        let path = self.data_dir().join(crate::store::FILE_NAME);
        if !path.exists() {
            return Ok(None);
        }
        query(&Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?).map(Some)
    }

    /// Whether the config names any owner.
    pub fn has_owner(&self) -> bool {
        !self.snapshot().host.tiers.mentions(&Audience::tier(Tier::Owner)).is_empty()
    }

    fn examine_disk(&self) -> Finding {
        let data = self.data_dir();
        let nearest = data.ancestors().find(|folder| folder.exists()).unwrap_or(data);
        if let Err(error) = tempfile::tempfile_in(nearest) {
            let fix = "Set `data_dir` to a folder that the bot's user can write.";
            return Finding::failure(
                "Disk",
                format!("{} cannot be written ({}). {fix}", data.display(), error.kind()),
            );
        }
        match self.check_disk().and_then(|()| self.free_disk()) {
            Ok(free) if free < ROOM_FOR_BUILDS => Finding::warning(
                "Disk",
                format!(
                    "only {free} is free at {}, which one build can fill. Free some, or move `data_dir`.",
                    data.display()
                ),
            ),
            free => Finding::of("Disk", free.map(|free| format!("{free} free at {}", data.display()))),
        }
    }

    fn examine_store(&self) -> Option<Finding> {
        let is_there = self.data_dir().join(crate::store::FILE_NAME).exists();
        match self.find_damage() {
            Some(damage) => Some(Finding::failure("Store", damage)),
            None => is_there.then(|| Finding::ok("Store", "it is sound")),
        }
    }
}
