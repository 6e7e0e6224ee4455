//! One pass of a run's script, from its first line. Requests that the journal has an end for get that again.

use std::collections::{HashMap, HashSet};

use chrono::Utc;
use futures::future::BoxFuture;
use futures::stream::{FuturesUnordered, StreamExt};
use serde_json::{Value, json};
use threadwright_host::rusqlite::params;
use threadwright_host::{Result, Tx};
use threadwright_support::backoff;

use super::agent::{self, News};
use super::{End, Live, Run, State, Step, Wait, journal};
use crate::config::WorkflowsConfig;
use crate::core::Core;
use crate::engine::{Engine, Failure, Request, Stretch};
use crate::view::{tree, words};

/// With the default pauses, this is most of a day.
const MOST_WAITS: u32 = 24;
/// A service manager signals the interpreter along with the host, and that is no failure of the run's.
const SHUTDOWN_NOTICE: std::time::Duration = std::time::Duration::from_millis(200);

struct Pass<'a> {
    core: &'a Core,
    run: &'a Run,
    live: &'a Live,
    /// How often each fingerprint has been asked for.
    repeats: HashMap<String, usize>,
    asked: HashSet<String>,
    /// The requests whose end the script has not heard, by key, with its id for each.
    open: HashMap<String, usize>,
    /// The errands that were started and have not ended, by key.
    started: HashMap<String, i64>,
    outcomes: FuturesUnordered<BoxFuture<'a, (String, Result<News>)>>,
    log_lines: u32,
    has_caught_up: bool,
}

pub(super) async fn play(core: &Core, run: &Run, live: &Live) -> Result<()> {
    let owner = run.clone();
    let script = core.host.read(move |sql| owner.script(sql)).await?;
    let mut engine = Engine::start(&script.source, Some(run.args.clone()), &core.settings.get()).await?;
    let mut pass = Pass {
        core,
        run,
        live,
        repeats: HashMap::new(),
        asked: HashSet::new(),
        open: HashMap::new(),
        started: HashMap::new(),
        outcomes: FuturesUnordered::new(),
        log_lines: 0,
        has_caught_up: false,
    };
    let end = loop {
        let mut stretch = engine.stretch().await?;
        let mut end = stretch.end.take();
        let unheard = stretch.requests.iter().filter(|(_, it)| matches!(it, Request::Agent { .. })).count();
        if matches!(end, Some(Ok(_))) && unheard > 0 {
            let agents = words::count(unheard, "agent");
            let why = format!("The script ended before {agents} could start. Put `await` before each.");
            end = Some(Err(Failure::new(why)));
        }
        pass.note(stretch, end.is_some()).await?;
        match end {
            Some(end) => break end,
            None => match pass.next_outcome().await? {
                Ok(outcome) => engine.tell(&outcome).await?,
                Err(failure) => break Err(failure),
            },
        }
    };
    match &end {
        Ok(_) => pass.catch_up().await?,
        Err(_) => tokio::time::sleep(SHUTDOWN_NOTICE).await,
    }
    pass.change_run(move |_, run| {
        run.leave(end.map_or_else(State::Failed, State::Done));
        Ok(())
    })
    .await
}

impl Pass<'_> {
    /// Changes the run, unless a person has paused, stopped or resumed it meanwhile.
    async fn change_run(
        &mut self,
        change: impl FnOnce(&Tx<'_>, &mut Run) -> Result<()> + Clone + Send + 'static,
    ) -> Result<()> {
        let id = self.run.id;
        let pass = self.run.pass;
        let store = move |tx: &Tx<'_>| match Run::load(tx, id)? {
            mut run if run.is_in_pass(pass) => change(tx, &mut run).and_then(|()| run.save(tx)),
            _ => Ok(()),
        };
        self.core.host.write_retrying(store).await
    }

    /// Stores what the script has asked and logged. What it asks as it ends is never started.
    async fn note(&mut self, Stretch { requests, log, .. }: Stretch, has_ended: bool) -> Result<()> {
        let id = self.run.id;
        let first_line = self.log_lines;
        let mut keyed = Vec::new();
        for (number, request) in requests.into_iter().filter(|_| !has_ended) {
            let fingerprint = journal::fingerprint(&request);
            let repeat = self.repeats.entry(fingerprint.clone()).or_default();
            let key = format!("workflows:{id}:{fingerprint}:{repeat}");
            *repeat += 1;
            self.asked.insert(key.clone());
            self.open.insert(key.clone(), number);
            keyed.push((key, request));
        }
        if keyed.is_empty() && log.is_empty() {
            return Ok(());
        }
        self.log_lines += log.len() as u32;
        self.change_run(move |tx, run| {
            for (_, request) in &keyed {
                if let Request::Agent { options, .. } = request {
                    run.repos.extend(options.repo.clone());
                }
            }
            for (line, text) in (first_line..).zip(log) {
                tx.execute("INSERT OR REPLACE INTO workflow_log VALUES (?, ?, ?)", params![id, line, text])?;
            }
            keyed.iter().try_for_each(|(key, request)| Step::ask(tx, id, key, request))
        })
        .await?;
        self.live.redraw.notify_one();
        Ok(())
    }

    /// Once the journal has no more to tell, stops what the script no longer asks for.
    async fn catch_up(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.has_caught_up, true) {
            return Ok(());
        }
        let id = self.run.id;
        let mut unasked = Vec::new();
        let mut unwanted = Vec::new();
        for step in self.core.host.read(move |sql| Step::all(sql, id)).await? {
            let is_asked = self.asked.contains(&step.key);
            unasked.extend((!is_asked).then(|| step.key.clone()));
            unwanted.extend((step.may_be_at_work() && (!is_asked || step.end.is_some())).then_some(step.key));
        }
        self.change_run(move |tx, _| {
            unasked.iter().try_for_each(|key| Step::change(tx, key, |it| it.is_dropped = true))
        })
        .await?;
        self.core.errands.get()?.dismiss(unwanted, &self.run.caller.person).await
    }

    /// Keeps agents at work until the script can be told how one of its requests ended.
    async fn next_outcome(&mut self) -> Result<Result<Value, Failure>> {
        let core = self.core;
        let id = self.run.id;
        let mut changed = self.live.changed.subscribe();
        loop {
            let (run, mut steps) =
                core.host.read(move |sql| Ok((Run::load(sql, id)?, Step::all(sql, id)?))).await?;
            if !run.is_in_pass(self.run.pass) {
                // The driver is about to drop this pass.
                return std::future::pending().await;
            }
            steps.retain(|step| self.open.contains_key(&step.key));
            if let Some(step) = steps.iter().filter(|step| step.end.is_some()).min_by_key(|step| step.order) {
                return self.outcome_of(step).await.map(Ok);
            }
            self.catch_up().await?;
            if steps.is_empty() {
                return Ok(Err(Failure::new("The script waits for a promise that nothing will settle.")));
            }
            let has_room = self.started.len() < core.settings.get().at_once && run.wait.is_none();
            let (key, news) =
                match steps.iter().find(|step| has_room && !self.started.contains_key(&step.key)) {
                    Some(step) => (step.key.clone(), agent::start(core, &run, step).await),
                    None => {
                        let left = run.wait.as_ref().map(|wait| wait.left(Utc::now()));
                        *self.live.blocked_on.lock() = Some(self.started.values().copied().collect());
                        let outcome = tokio::select! {
                            Some(outcome) = self.outcomes.next() => Some(outcome),
                            _ = changed.changed() => None,
                            () = tokio::time::sleep(left.unwrap_or_default()), if left.is_some() => None,
                        };
                        *self.live.blocked_on.lock() = None;
                        if run.wait.as_ref().is_some_and(|wait| wait.left(Utc::now()).is_zero()) {
                            self.change_run(|_, run| {
                                run.wait = None;
                                Ok(())
                            })
                            .await?;
                        }
                        let Some(outcome) = outcome else { continue };
                        outcome
                    }
                };
            let Some(step) = steps.iter().find(|step| step.key == key) else { continue };
            if let Some(failure) = self.hear(step, news?, &run).await? {
                return Ok(Err(failure));
            }
            self.live.redraw.notify_one();
        }
    }

    /// Stores the news of a request, and says why the run must fail, if it must.
    async fn hear(&mut self, step: &Step, news: News, run: &Run) -> Result<Option<Failure>> {
        let core = self.core;
        let key = step.key.clone();
        let writes = step.writes;
        let is_a_job = step.number.is_none();
        self.started.remove(&key);
        match news {
            News::Forbidden(why) => return Ok(Some(Failure::new(why))),
            News::Started(errand) => {
                self.started.insert(key.clone(), errand);
                let name = key.clone();
                self.outcomes
                    .push(Box::pin(async move { (name, agent::outcome(core, errand, writes).await) }));
                core.host
                    .write_retrying(move |tx| Step::change(tx, &key, |step| step.errand = Some(errand)))
                    .await?;
            }
            News::Ended(end, value) => {
                self.change_run(move |tx, run| {
                    if end == End::Done {
                        run.waits = 0;
                    }
                    // Whoever may see the run may see that job's diff in its result.
                    run.repos.extend(value["repo"].as_str().filter(|_| is_a_job).map(str::to_lowercase));
                    Step::finish(tx, run.id, &key, end, &value)
                })
                .await?;
            }
            News::Delayed(_) if run.wait.is_some() => {}
            News::Delayed(why) if run.waits >= MOST_WAITS => {
                return Ok(Some(Failure::new(format!("It gave up after {MOST_WAITS} pauses. {why}"))));
            }
            News::Delayed(why) => {
                let pause = backoff(core.settings.get().limit_wait, run.waits, WorkflowsConfig::LONGEST_WAIT);
                self.change_run(move |tx, run| {
                    let since = Utc::now();
                    run.wait = Some(Wait { since, until: since + pause, why });
                    run.waits += 1;
                    if run.waits == 1 { tx.post(&run.thread, tree::waiting_notice(run)) } else { Ok(()) }
                })
                .await?;
            }
        }
        Ok(None)
    }

    /// The line that tells the script how a request ended.
    async fn outcome_of(&mut self, step: &Step) -> Result<Value> {
        let id = self.open.remove(&step.key);
        let key = step.key.clone();
        self.started.remove(&key);
        Ok(match &step.end {
            Some(End::Failed(why)) if step.number.is_none() => json!({ "id": id, "error": why }),
            Some(End::Failed(why)) => json!({ "id": id, "error": format!("{} failed. {why}", step.name()) }),
            Some(End::Skipped) => {
                self.core.errands.get()?.dismiss(vec![key], &self.run.caller.person).await?;
                json!({ "id": id, "error": step.skip_notice(), "skipped": true })
            }
            _ => {
                json!({ "id": id, "value": self.core.host.read(move |sql| Step::contents(sql, &key)).await?.1 })
            }
        })
    }
}
