//! Gives a job's saved commits their trailer, and squashes and signs them. It happens on the host, before checks
//! and the report, so that the key stays outside and the SHA that people see is the one that lands.

use std::time::Duration;

use threadwright_forge::Identity;
use threadwright_host::Person;
use threadwright_shelf::Rewrite;

use crate::assignment::Runner;
use crate::model::{Event, Failure, Job, Note, Work};
use crate::ship::pull;

const TIME_LIMIT: Duration = Duration::from_mins(2);
const TRAILER: &str = "Requested-by";

impl Runner<'_> {
    pub(super) async fn finalize_commits(&self) -> Result<(), Failure> {
        let job = self.job().await?;
        let unsealed =
            job.shippable().filter(|span| job.sealed().is_none_or(|sealed| sealed.tip != span.tip));
        let Some(span) = unsealed else { return Ok(()) };
        let co_authors = pull::access::co_authors(self.core, &job).await;
        let Some(how) = self.rewrite_for(&job, &co_authors) else { return Ok(()) };
        let commits = self.core.commits_of(&job).await?;
        let rewritten =
            match tokio::time::timeout(TIME_LIMIT, commits.rewrite(span.base, span.tip, &how)).await {
                Ok(outcome) => outcome.map_err(|error| error.to_string()),
                Err(_) => Err("It took too long. A signing key must work without a prompt.".to_owned()),
            };
        let tip = match rewritten {
            Ok(tip) => tip,
            Err(error) => {
                self.keep_notes(vec![Note::NotSealed]).await?;
                let why = "The commits are saved, but could not be signed or rewritten. Fix that, then use `job_update`.";
                return Err(Failure::with_output(why, error));
            }
        };
        self.send(Event::Sealed(tip)).await?;
        Ok(())
    }

    /// `None` if the commits stay as they are.
    fn rewrite_for(&self, job: &Job, co_authors: &[Identity]) -> Option<Rewrite> {
        let config = self.core.config();
        // A stack's commits have been sealed as their own jobs', and adopted ones are a person's.
        let is_own = !matches!(job.work, Work::Stack { .. } | Work::Adopted { .. });
        let squashes = is_own
            && job.goal.pull_branch.is_none()
            && !job.handover.has_begun()
            && config.repo(&job.repo).squash.unwrap_or(config.squash);
        let names_asker = is_own && config.trailer;
        let mut how = Rewrite::new(&config.author_name, &config.author_email).squash(squashes);
        if names_asker {
            how = how.trailer(TRAILER, &job.requesters().iter().map(named).collect::<Vec<_>>().join(", "));
        }
        let co_authors = if is_own { co_authors } else { &[] };
        how = co_authors.iter().fold(how, |how, it| how.co_author(&it.login, &it.email));
        match &config.signing_key {
            Some(key) => Some(how.sign(key.clone())),
            None => (squashes || names_asker || !co_authors.is_empty()).then_some(how),
        }
    }
}

/// A name can be changed at will, so the id goes with it.
fn named(person: &Person) -> String {
    if person.name == person.id { person.id.clone() } else { format!("{} ({})", person.name, person.id) }
}
