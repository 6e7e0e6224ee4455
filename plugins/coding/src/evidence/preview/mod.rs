//! Pictures of a repository's web app, taken by the host at a job's base and at its exact commit.

pub(crate) mod app;
pub(crate) mod browser;
mod record;
mod tool;

use std::collections::BTreeSet;

use serde_json::json;
use sha2::{Digest, Sha256};
use threadwright_environment::{Preview, is_test_file};
use threadwright_host::Tx;
use threadwright_worker::sandbox::Sandbox;

pub(crate) use record::Comparison;
pub(crate) use tool::ShowPages;

use self::browser::{Browser, Screen};
use self::record::{Page, View};
use crate::assignment::{Interrupt, Runner};
use crate::evidence::clean::CleanCheckout;
use crate::model::{CommitRange, Failure, Job, Purpose};
use crate::store::pictures;
use crate::words;
use crate::workspace::recipe::RepoEnvironment;

const SCREENS: [Screen; 2] = [Screen::Phone, Screen::Desktop];
const NO_BROWSER: &str = "No browser was found. Install Chromium on the bot's machine.";

/// One page at one commit.
#[derive(Clone, Default)]
struct Look {
    /// For each of [`SCREENS`].
    pictures: Vec<Vec<u8>>,
    errors: BTreeSet<String>,
}

/// Takes the pictures that this commit has not had, if the repository has an app, and posts those that differ.
pub(crate) async fn compare(runner: &Runner<'_>, job: &Job, span: CommitRange) -> Result<(), Interrupt> {
    let core = runner.core;
    let recipe = RepoEnvironment::of(core, &job.repo).await?;
    let Some(preview) = recipe.preview.as_ref().filter(|_| core.repo_config(&job.repo).pictures) else {
        return Ok(());
    };
    let id = job.id;
    let stored =
        core.host.read(move |sql| Ok((pictures::pages(sql, id)?, Comparison::inputs(sql, id, span.tip)?)));
    let (named, known) = stored.await?;
    let mut paths = if preview.paths.is_empty() { vec!["/".to_owned()] } else { preview.paths.clone() };
    paths.extend(named.into_iter().filter(|path| !paths.contains(path)).collect::<Vec<_>>());
    let inputs = hex::encode(Sha256::digest(json!([recipe, span.base, paths]).to_string()));
    let is_taken = known.as_ref() == Some(&inputs) && job.turn.purpose != Purpose::Checks;
    if is_taken || changes_only_tests(runner, job, span).await? {
        return Ok(());
    }

    runner.unless_cut(Box::pin(runner.bring_toolchains(job))).await?;
    let job = job.based_on(span.base);
    runner.live.phase("Taking pictures");
    let after = look(runner, &job, Some(span), &recipe, preview, &paths).await?;
    let before = match span.base {
        Some(_) => Some(look(runner, &job, None, &recipe, preview, &paths).await?),
        None => None,
    };
    let core = core.clone();
    let store = move |tx: &Tx<'_>| {
        pictures::remove_hosts(tx, id)?;
        let comparison = weigh(tx, id, &paths, before, after)?;
        comparison.store(tx, id, span.tip, &inputs)?;
        tx.audit(None, "job.pictured", json!({ "job": id, "sha": span.tip, "preview": comparison.data() }))?;
        let job = Job::change(tx, id, |job| job.turn.starts = 0)?;
        let Some(thread) = job.own_thread() else { return Ok(()) };
        comparison.messages(tx, &job, span)?.into_iter().try_for_each(|message| tx.post(thread, message))
    };
    Ok(core.host.write_retrying(store).await?)
}

async fn changes_only_tests(runner: &Runner<'_>, job: &Job, span: CommitRange) -> Result<bool, Failure> {
    let Some(base) = span.base else { return Ok(false) };
    let changed = runner.core.commits_of(job).await?.changed_paths(base, span.tip).await?;
    Ok(changed.iter().all(|it| is_test_file(&it.path)))
}

/// Looks at each page at a span's tip, or with none at the base. An app that fails does not fail the job.
async fn look(
    runner: &Runner<'_>,
    job: &Job,
    span: Option<CommitRange>,
    recipe: &RepoEnvironment,
    preview: &Preview,
    paths: &[String],
) -> Result<Result<Vec<Look>, Failure>, Interrupt> {
    let clean = match CleanCheckout::start_quiet(runner.core, job, span, recipe, runner.clean_folder()).await
    {
        Ok(clean) => clean,
        Err(failure) => return Ok(Err(failure)),
    };
    let sandbox = &clean.checkout.sandbox;
    let steps = async {
        let program = browser::find(sandbox).await.ok_or_else(|| Failure::new(NO_BROWSER))?;
        let _app = app::set_up_and_serve(runner.core, &clean, recipe, preview).await?;
        visit(runner, sandbox, &program, preview.port, paths).await
    };
    let looks = runner.unless_cut(Box::pin(async { Ok(steps.await) })).await;
    clean.remove().await;
    looks
}

async fn visit(
    runner: &Runner<'_>,
    sandbox: &Sandbox,
    program: &str,
    port: u16,
    paths: &[String],
) -> Result<Vec<Look>, Failure> {
    let origin = format!("http://localhost:{port}");
    let mut browser = Browser::start(sandbox, program).await?;
    // A development server's first page is slow, and may load itself again.
    browser.open(&format!("{origin}{}", paths[0]), Screen::Desktop).await?;
    let mut looks = Vec::new();
    for path in paths {
        runner.live.step(format!("picture: {}", words::first_line(path, 90)));
        let mut look = Look::default();
        for screen in SCREENS {
            browser.open(&format!("{origin}{path}"), screen).await?;
            look.pictures.push(browser.picture(screen).await?);
            let tidy =
                |error: String| words::first_line(&runner.core.redact(&error.replace(&origin, "")), 200);
            look.errors.extend(browser.take_errors().into_iter().map(tidy));
        }
        looks.push(look);
    }
    Ok(looks)
}

/// Stores the pictures that differ, and says how the two commits compare.
fn weigh(
    tx: &Tx<'_>,
    job: i64,
    paths: &[String],
    before: Option<Result<Vec<Look>, Failure>>,
    after: Result<Vec<Look>, Failure>,
) -> threadwright_host::Result<Comparison> {
    let (before, failure_on_base) = match before {
        Some(Ok(looks)) => (looks, None),
        Some(Err(failure)) => (Vec::new(), Some(failure)),
        None => (Vec::new(), None),
    };
    let mut comparison =
        Comparison { failure_on_base, works_on_base: !before.is_empty(), ..Comparison::default() };
    let after = match after {
        Ok(after) => after,
        Err(failure) => return Ok(Comparison { failure: Some(failure), ..comparison }),
    };
    for (place, (path, after)) in paths.iter().zip(after).enumerate() {
        let before = before.get(place);
        let is_new = |error: &&String| before.is_none_or(|before| !before.errors.contains(*error));
        let new_errors = after.errors.iter().filter(is_new).cloned().collect();
        let mut page = Page { path: path.clone(), views: Vec::new(), new_errors };
        for (number, screen) in SCREENS.into_iter().enumerate() {
            let old = before.map(|before| &before.pictures[number]);
            let new = &after.pictures[number];
            if old != Some(new) {
                let before = old.map(|old| pictures::add(tx, job, None, old)).transpose()?;
                page.views.push(View { screen, before, after: pictures::add(tx, job, None, new)? });
            }
        }
        comparison.pages.push(page);
    }
    Ok(comparison)
}
