//! Decides where each toolchain comes from.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use threadwright_environment::Requirement;
use threadwright_sandbox::{Backend, Sandboxes};

use crate::catalog::{RECIPES, Recipe, Source, names};
use crate::install::{Installer, find_micromamba};
use crate::own::{Own, Probes};
use crate::provided::{Found, Origin, Provided};
use crate::store::{Store, Writer};
use crate::{certificates, version};

/// How long a registry's list of versions is believed.
const LISTED_FOR: Duration = Duration::from_hours(1);
const LOCK_TICK: Duration = Duration::from_millis(100);

/// The versions that will do, by the toolchain's name.
pub type Needs = BTreeMap<String, Requirement>;

/// Hears a line, such as "Installing node 22.22.3 from conda-forge", before each slow step.
pub type Progress<'a> = &'a (dyn Fn(&str) + Send + Sync);

/// What [`Toolchains::look`] says of one need.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// Whether the operator has something to mend.
    pub is_problem: bool,
    /// A whole sentence.
    pub text: String,
}

/// The store, and what is known of the machine. Cheap to clone.
#[derive(Clone)]
pub struct Toolchains {
    store: Store,
    sandboxes: Sandboxes,
    probes: Arc<Probes>,
    listings: Arc<Mutex<HashMap<String, Listing>>>,
}

#[derive(Clone)]
struct Listing {
    read_at: Instant,
    versions: Vec<String>,
}

/// One toolchain to find, after those that are `provided` already.
struct Search<'a> {
    recipe: &'static Recipe,
    own: Option<&'a Own>,
    provided: &'a Provided,
}

impl Toolchains {
    /// `folder` is made when the first toolchain is installed. No sandbox may be able to write it.
    pub fn new(folder: impl Into<PathBuf>, sandboxes: Sandboxes) -> Self {
        let store = Store::new(folder.into(), sandboxes.backend() != Backend::None);
        Self { store, sandboxes, probes: Arc::default(), listings: Arc::default() }
    }

    /// Finds each toolchain, and installs those that are missing. Dropping the future leaves nothing half done
    /// that would be used. With all installed, it needs no network.
    pub async fn provide(&self, needs: &Needs, progress: Progress<'_>) -> Provided {
        Box::pin(self.provide_all(needs, progress)).await
    }

    async fn provide_all(&self, needs: &Needs, progress: Progress<'_>) -> Provided {
        let mut provided = Provided { problems: unknown(needs), ..Provided::default() };
        let wanted = with_runtimes(needs);
        let own = match self.own(&wanted).await {
            Ok(own) => own,
            Err(problem) => return Provided { problems: vec![problem], ..provided },
        };
        for (recipe, wanted) in wanted {
            let search = Search { recipe, own: own.get(recipe.name), provided: &provided };
            let (found, problem) = self.find(&search, &wanted, progress).await;
            provided.problems.extend(problem);
            if let Some(found) = found {
                refresh(recipe, &found);
                provided.add(recipe, found);
            }
        }
        provided
    }

    /// Says where each toolchain would come from. It installs nothing, and asks no registry.
    pub async fn look(&self, needs: &Needs) -> Vec<Finding> {
        let problem = |text| Finding { is_problem: true, text };
        let mut findings: Vec<_> = unknown(needs).into_iter().map(problem).collect();
        let wanted = with_runtimes(needs);
        let own = match Box::pin(self.own(&wanted)).await {
            Ok(own) => own,
            Err(why) => return vec![problem(why)],
        };
        let mut provided = Provided::default();
        for (recipe, wanted) in wanted {
            let search = Search { recipe, own: own.get(recipe.name), provided: &provided };
            let text = match self.at_hand(&search, &wanted) {
                Some(found) => {
                    let tool = found.tool(recipe);
                    provided.add(recipe, found);
                    match tool.origin {
                        Origin::Machine => format!("{tool} is this machine's own."),
                        Origin::Store => format!("{tool} is installed."),
                    }
                }
                None => self.what_is_to_come(recipe, &wanted),
            };
            findings.push(Finding { is_problem: false, text });
        }
        findings
    }

    fn what_is_to_come(&self, recipe: &Recipe, wanted: &Requirement) -> String {
        let is_conda = matches!(recipe.source, Source::Runtime { .. } | Source::Conda(_));
        let first = match is_conda && find_micromamba(&self.store.folder).is_none() {
            true => ", after micromamba has been fetched from GitHub",
            false => "",
        };
        let registry = recipe.source.registry();
        format!("{} is not installed. The next job asks {registry} for it{first}.", named(recipe, wanted))
    }

    /// Removes the toolchains that nothing has used for so long, and returns their folders' names.
    pub async fn collect(&self, unused_for: Duration) -> io::Result<Vec<String>> {
        if !self.store.folder.exists() {
            return Ok(Vec::new());
        }
        let Some(writer) = self.store.try_write()? else { return Ok(Vec::new()) };
        tokio::task::spawn_blocking(move || writer.collect(unused_for)).await?
    }

    /// A cluster's nodes may differ from this machine and from each other, so there all comes from the store.
    async fn own(
        &self,
        wanted: &[(&'static Recipe, Requirement)],
    ) -> Result<HashMap<&'static str, Own>, String> {
        if self.sandboxes.is_remote() {
            return Ok(HashMap::new());
        }
        let recipes: Vec<_> = wanted.iter().map(|(recipe, _)| *recipe).collect();
        let own = self.probes.find(&self.sandboxes, &recipes).await;
        own.map_err(|error| format!("This machine's toolchains could not be tried. {error}"))
    }

    /// The toolchain or a stand-in from its series, and what a person should be told.
    async fn find(
        &self,
        search: &Search<'_>,
        wanted: &Requirement,
        progress: Progress<'_>,
    ) -> (Option<Found>, Option<String>) {
        let recipe = search.recipe;
        let asked = named(recipe, wanted);
        let registry = recipe.source.registry();
        let problem = match self.obtain(search, wanted, progress).await {
            Ok(Some(found)) => return (Some(found), None),
            Ok(None) => format!("{asked} cannot be installed: {registry} has no such version."),
            Err(why) => {
                let why = why.to_string();
                format!("{asked} could not be installed from {registry}: {}.", why.trim_end_matches('.'))
            }
        };
        let stand_in = match version::series(recipe, wanted) {
            Some(series) => self.obtain(search, &series, progress).await.unwrap_or_default(),
            None => None,
        };
        let instead =
            match stand_in.as_ref().map(|found| &found.version).or(search.own.map(|own| &own.version)) {
                Some(version) => format!("{} {version} is used instead.", recipe.name),
                None => {
                    "Install it on this machine, or name another version under `toolchains` in the config."
                        .into()
                }
            };
        (stand_in, Some(format!("{problem} {instead}")))
    }

    /// Of those in the store, the earliest is taken, so that a workspace keeps the one that it was set up with.
    fn at_hand(&self, search: &Search<'_>, wanted: &Requirement) -> Option<Found> {
        if let Some(own) = search.own.filter(|own| wanted.fits(&own.version) && search.can_use_own()) {
            return Some(Found {
                version: own.version.clone(),
                programs: own.programs.clone(),
                origin: Origin::Machine,
                entry: None,
            });
        }
        let bundled = search.provided.bundled_npm.clone().filter(|_| search.recipe.name == "npm");
        if let Some(version) = bundled.filter(|version| wanted.fits(version)) {
            return Some(Found { version, programs: None, origin: Origin::Store, entry: None });
        }
        let installed = self.store.installed(search.recipe.name, &search.tied_to());
        let mut fitting = installed.iter().filter(|record| wanted.fits(&record.version));
        let entry = fitting.find_map(|record| self.store.open(record))?;
        Some(Found::stored(search.recipe, entry))
    }

    /// `None` if the registry has no version that fits.
    async fn obtain(
        &self,
        search: &Search<'_>,
        wanted: &Requirement,
        progress: Progress<'_>,
    ) -> io::Result<Option<Found>> {
        let recipe = search.recipe;
        if let Some(found) = self.at_hand(search, wanted) {
            return Ok(Some(found));
        }
        if let Some(runtime) = recipe.runs_on.filter(|name| search.runtime(name).is_none()) {
            return Err(io::Error::other(format!("it needs {runtime}")));
        }
        let listed = self.listing(search);
        if listed.is_some_and(|versions| version::choose(&versions, wanted, recipe.usual).is_none()) {
            return Ok(None);
        }
        let writer = Arc::new(self.wait_to_write(progress).await?);
        // Another may have installed it meanwhile.
        if let Some(found) = self.at_hand(search, wanted) {
            return Ok(Some(found));
        }
        aside(&writer, Writer::tidy).await?;
        let outcome = self.install(&writer, search, wanted, progress).await;
        let tidied = aside(&writer, Writer::tidy).await;
        outcome.and_then(|found| tidied.map(|()| found))
    }

    async fn install(
        &self,
        writer: &Arc<Writer>,
        search: &Search<'_>,
        wanted: &Requirement,
        progress: Progress<'_>,
    ) -> io::Result<Option<Found>> {
        let recipe = search.recipe;
        let registry = recipe.source.registry();
        let search_path = search.provided.set.host_search_path();
        let installer = Installer { writer, network: self.sandboxes.network_config(), search_path };
        let versions = match self.listing(search) {
            Some(versions) => versions,
            None => {
                progress(&format!("Looking for {} on {registry}", named(recipe, wanted)));
                let versions = installer.offered(recipe).await?;
                let listing = Listing { read_at: Instant::now(), versions: versions.clone() };
                self.listings.lock().insert(search.listing_key(), listing);
                versions
            }
        };
        let Some(version) = version::choose(&versions, wanted, recipe.usual) else { return Ok(None) };
        progress(&format!("Installing {} {version} from {registry}", recipe.name));
        let record = self.store.record(recipe.name, version, &search.tied_to());
        writer.forget(&record)?;
        aside(writer, Writer::tidy).await?;
        installer.install(recipe, &record).await?;
        let whole = record.clone();
        aside(writer, move |writer| writer.commit(&whole)).await?;
        let entry = self.store.open(&record).ok_or_else(|| io::Error::other("the installer left nothing"))?;
        Ok(Some(Found::stored(recipe, entry)))
    }

    fn listing(&self, search: &Search<'_>) -> Option<Vec<String>> {
        let listing = self.listings.lock().get(&search.listing_key()).cloned()?;
        (listing.read_at.elapsed() < LISTED_FOR).then_some(listing.versions)
    }

    async fn wait_to_write(&self, progress: Progress<'_>) -> io::Result<Writer> {
        let mut has_said = false;
        loop {
            if let Some(writer) = self.store.try_write()? {
                return Ok(writer);
            }
            if !std::mem::replace(&mut has_said, true) {
                progress("Waiting for another toolchain's install");
            }
            tokio::time::sleep(LOCK_TICK).await;
        }
    }
}

impl Search<'_> {
    fn runtime(&self, name: &str) -> Option<&crate::Tool> {
        self.provided.tools.iter().find(|tool| tool.name == name)
    }

    /// The store's Node.js brings an npm that hides the operator's, and the operator's Python tools would give a
    /// project the operator's Python.
    fn can_use_own(&self) -> bool {
        let runtime = self.recipe.runs_on.and_then(|name| self.runtime(name));
        runtime.is_none_or(|runtime| runtime.origin == Origin::Machine)
    }

    /// A virtual environment works only with the Python that made it.
    fn tied_to(&self) -> String {
        let python = self.runtime("python").filter(|_| self.recipe.source == Source::PyPi);
        python.map(|python| format!("{python} {}", self.provided.python.display())).unwrap_or_default()
    }

    fn listing_key(&self) -> String {
        format!("{} {}", self.recipe.name, self.tied_to())
    }
}

/// The needs, and the runtimes that they imply, in the order in which they are to be found.
fn with_runtimes(needs: &Needs) -> Vec<(&'static Recipe, Requirement)> {
    let is_implied =
        |name| RECIPES.iter().any(|other| other.runs_on == Some(name) && needs.contains_key(other.name));
    let wanted = |recipe: &'static Recipe| {
        let implied = || is_implied(recipe.name).then(Requirement::any);
        Some((recipe, needs.get(recipe.name).cloned().or_else(implied)?))
    };
    RECIPES.iter().filter_map(wanted).collect()
}

fn unknown(needs: &Needs) -> Vec<String> {
    let known = names();
    let unknown = needs.keys().filter(|name| !known.contains(&name.as_str()));
    unknown.map(|name| format!("No toolchain is called {name:?}. There are: {}.", known.join(", "))).collect()
}

fn named(recipe: &Recipe, wanted: &Requirement) -> String {
    if wanted.is_any() { recipe.name.to_owned() } else { format!("{} {wanted}", recipe.name) }
}

fn refresh(recipe: &Recipe, found: &Found) {
    let Some(entry) = &found.entry else { return };
    entry.note_use();
    if matches!(recipe.source, Source::Runtime { .. })
        && let Err(error) = certificates::bring_up_to_date(&entry.host)
    {
        tracing::warn!(%error, recipe.name, "a toolchain keeps the certificates that it had");
    }
}

async fn aside(
    writer: &Arc<Writer>,
    work: impl FnOnce(&Writer) -> io::Result<()> + Send + 'static,
) -> io::Result<()> {
    let writer = writer.clone();
    tokio::task::spawn_blocking(move || work(&writer)).await?
}
