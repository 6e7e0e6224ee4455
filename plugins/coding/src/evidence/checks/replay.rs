//! Tries the job's tests on the base's code, and the base's tests on the job's code. Each is a commit of its own
//! that nothing refers to, and is checked like any other.

use std::collections::BTreeMap;

use threadwright_environment::{ChangedFile, Findings, Graft, Parting, Run, names_tests, only_lints};
use threadwright_shelf::{JobRepo, Sha};

use super::record::{CheckRun, Outcome};
use super::running::{Checker, Purpose};
use crate::assignment::Interrupt;
use crate::model::{CommitRange, Failure};

/// A longer Rust file is not parted.
const LONGEST_PARTED: usize = 1 << 20;

impl Checker<'_> {
    pub async fn parting(&self) -> Result<Parting, Failure> {
        let Some(base) = self.span.base else { return Ok(Parting::default()) };
        let commits = self.runner.core.commits_of(&self.job).await?;
        let mut files = Vec::new();
        for changed in commits.changed_paths(base, self.span.tip).await? {
            let before = text_at(&commits, base, &changed.path).await?;
            let after = text_at(&commits, self.span.tip, &changed.path).await?;
            files.push(ChangedFile { path: changed.path, before, after });
        }
        Ok(Parting::of(files))
    }

    /// The checks about which further runs could tell something.
    pub async fn worth_replaying(&self, run: &CheckRun, parting: &Parting) -> Result<Vec<String>, Failure> {
        let changes_tests = parting.test_files().next().is_some();
        // Where no check gives results, any but a linter may be what runs the tests.
        let has_results = run.tests().passed.is_some();
        let may_run_tests = |command| names_tests(command) || !(has_results || only_lints(command));
        let mut wanted = Vec::new();
        for outcome in run.outcomes.iter().filter(|it| !it.is_setup && self.span.base.is_some()) {
            let Outcome { command, exit_ok, .. } = outcome;
            let may_have_tests = outcome.unread.is_some()
                || (changes_tests && may_run_tests(command))
                || self.may_give_results(command).await?;
            if outcome.tests.passed.is_some() || (*exit_ok && may_have_tests) {
                wanted.push(command.clone());
            }
        }
        Ok(wanted)
    }

    /// Fills in what the base and the two replays say.
    pub async fn replay(&self, run: &mut CheckRun, mut on_base: super::Known) -> Result<(), Interrupt> {
        let Some(base) = self.span.base else { return Ok(()) };
        let tip = self.span.tip;
        let parting = self.parting().await?;
        let wanted = self.worth_replaying(run, &parting).await?;
        self.complete_base(&mut on_base, &wanted, false).await?;
        let on_tip = self.results_on_tip(run, &wanted).await?;
        let on_base: BTreeMap<_, _> =
            on_base.into_iter().map(|(command, kept)| (command, kept.run)).collect();

        let mut found = BTreeMap::new();
        for command in &wanted {
            found.insert(command, Findings::compare(&on_tip[command], on_base.get(command)));
        }
        let lacks_tests =
            found.values().any(|it| !it.removed.is_empty() || !it.skipped.is_empty() || it.lost_results);
        let changes_tests = parting.test_files().next().is_some();
        let (before, after) = match (changes_tests, parting.changes_code) {
            (false, _) => (on_base.clone(), on_tip.clone()),
            (true, false) => (on_tip.clone(), on_base.clone()),
            (true, true) => {
                self.runner.live.phase("Running its tests on the base's code");
                let before =
                    self.run_graft([base, tip], &parting.onto_base, &wanted, Purpose::TestsOnBase).await?;
                let mut after = BTreeMap::new();
                if parting.may_alter_tests || lacks_tests {
                    self.runner.live.phase("Running the base's tests on its code");
                    after = self
                        .run_graft([tip, base], &parting.onto_tip, &wanted, Purpose::BaseTestsOnJob)
                        .await?;
                    run.is_replay_incomplete = wanted.iter().any(|command| !after.contains_key(command));
                }
                (before, after)
            }
        };

        for outcome in run.outcomes.iter_mut().filter(|it| !it.is_setup) {
            let command = &outcome.command;
            let (Some(mut tests), Some(base)) = (found.remove(command), on_base.get(command)) else {
                continue;
            };
            tests.note_tests_on_base(&on_tip[command], base, before.get(command), &parting);
            tests.note_base_tests(&on_tip[command], base, after.get(command), &parting);
            outcome.tests = tests;
        }
        let tests = run.tests();
        run.lacks_a_test = parting.changes_source
            && tests.passed.is_some()
            && tests.new_untried.is_empty()
            && !tests.has_a_test_that_failed_before();
        Ok(())
    }

    /// Kept results may have made way for newer ones while the bot was down.
    async fn results_on_tip(
        &self,
        run: &CheckRun,
        wanted: &[String],
    ) -> Result<BTreeMap<String, Run>, Interrupt> {
        let mut kept = self.kept_for(Some(self.span.tip)).await?;
        let has_results = |command: &String| {
            run.outcomes.iter().any(|it| it.command == *command && it.tests.passed.is_some())
        };
        if wanted.iter().any(|command| has_results(command) && !kept.contains_key(command)) {
            let series = self.run(Some(self.span), &self.leading_to(wanted), Purpose::Base).await?;
            kept.extend(series.checks.iter().map(|ran| (ran.command.clone(), ran.into())));
        }
        let of = |command: &String| match kept.remove(command).filter(|_| has_results(command)) {
            Some(kept) => (command.clone(), kept.run),
            None => (command.clone(), Run { exit_ok: true, results: None }),
        };
        Ok(wanted.iter().map(of).collect())
    }

    /// Runs `wanted` on the first commit with the second's tests. A check that does not get to its end is left out.
    async fn run_graft(
        &self,
        [onto, donor]: [Sha; 2],
        grafts: &[Graft],
        wanted: &[String],
        purpose: Purpose<'_>,
    ) -> Result<BTreeMap<String, Run>, Interrupt> {
        let commits = self.runner.core.commits_of(&self.job).await?;
        // On the job's tip, so that the checkout gets all that the job brought.
        let tip = commits.graft(self.span.tip, onto, donor, grafts.to_vec()).await.map_err(Failure::from)?;
        let series =
            self.run(Some(CommitRange { tip, ..self.span }), &self.leading_to(wanted), purpose).await?;
        let ended = series.checks.iter().filter(|ran| ran.step.has_exited);
        Ok(ended.map(|ran| (ran.command.clone(), ran.run())).collect())
    }
}

/// Only a Rust file is read. Any other that exists is given as empty.
async fn text_at(commits: &JobRepo, commit: Sha, path: &str) -> Result<Option<String>, Failure> {
    let limit = if path.ends_with(".rs") { LONGEST_PARTED } else { 0 };
    if limit == 0 && !threadwright_environment::is_test_file(path) {
        return Ok(None);
    }
    let file = commits.read_file(commit, path, limit).await?;
    let is_whole = |bytes: &Vec<u8>| bytes.len() < limit;
    Ok(file.map(|it| {
        Some(it.bytes).filter(is_whole).and_then(|it| String::from_utf8(it).ok()).unwrap_or_default()
    }))
}
