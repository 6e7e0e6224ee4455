//! What a plugin is, and everything that it can contribute.

use std::any::{Any, TypeId, type_name};
use std::collections::{BTreeMap, HashMap};
use std::marker::PhantomData;
use std::path::PathBuf;
use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::Value;

use crate::backup::Stager;
use crate::config::{SectionParser, SectionSchema, schema_of};
use crate::events::Subscription;
use crate::guard::{Guard, Patience, in_turn};
use crate::{
    Audience, Backup, Call, Card, Command, Config, ConfigError, Error, Finding, Heard, Hearing, Hold, Host,
    Reading, Result, Settings,
};

pub(crate) type Hook<In, Out> = Arc<dyn Fn(In) -> BoxFuture<'static, Result<Out>> + Send + Sync>;
type FileLister = Box<dyn Fn(&Config) -> Result<Vec<PathBuf>, ConfigError> + Send + Sync>;
type AudienceResolver = Box<dyn Fn(&str) -> Audience + Send + Sync>;

/// `run` is called only once the future is polled, so that containing the future contains all of its panics.
pub(crate) fn hook<In, Out, F>(run: impl Fn(In) -> F + Send + Sync + 'static) -> Hook<In, Out>
where
    In: Send + 'static,
    F: Future<Output = Result<Out>> + Send + 'static,
{
    let run = Arc::new(run);
    Arc::new(move |input| {
        let run = Arc::clone(&run);
        Box::pin(async move { run(input).await })
    })
}

/// A part of the bot.
pub trait Plugin: Send + Sync {
    /// A lasting name, under which its migrations and event cursors are stored.
    fn name(&self) -> &str;

    /// Declares what it contributes. This also runs for `config check`, so it must change nothing and cannot
    /// use the store: leave that to [`Registry::on_start`].
    fn register(&self, registry: &mut Registry) -> Result<()>;
}

#[derive(Default)]
pub(crate) struct Contributions {
    pub commands: BTreeMap<String, Arc<Command>>,
    pub hold_rules: BTreeMap<String, Hook<Call, Option<Hold>>>,
    pub card_handlers: BTreeMap<String, Hook<Card, ()>>,
    pub audiences: BTreeMap<String, AudienceResolver>,
    pub sections: BTreeMap<String, SectionParser>,
    pub section_schemas: Vec<(String, SectionSchema)>,
    pub migrations: Vec<(String, &'static [&'static str])>,
    pub listeners: Vec<Hook<Heard, Hearing>>,
    pub subscriptions: Vec<Subscription>,
    pub starts: Vec<Hook<(), ()>>,
    pub tasks: Vec<(String, Hook<(), ()>)>,
    pub busy_checks: Vec<Hook<(), bool>>,
    pub read_once: Vec<String>,
    pub reloads: Vec<Hook<(), ()>>,
    pub readings: Vec<Hook<(), Vec<Reading>>>,
    pub checkups: Vec<Hook<(), Vec<Finding>>>,
    pub backups: Vec<(&'static [&'static str], Stager)>,
    pub stored_folders: Vec<&'static str>,
    pub secret_files: Vec<FileLister>,
    pub services: HashMap<TypeId, Box<dyn Any + Send + Sync>>,
}

/// Where plugins declare what they contribute. Two contributions of one kind with one name refuse the start.
pub struct Registry {
    host: Host,
    plugin: String,
    all: Contributions,
    claims: HashMap<String, String>,
    required: Vec<(TypeId, &'static str, String)>,
    problems: Vec<String>,
}

impl Registry {
    pub(crate) fn collect(host: &Host, plugins: &[&dyn Plugin]) -> Result<Contributions> {
        let mut registry = Self {
            host: host.clone(),
            plugin: String::new(),
            all: Contributions::default(),
            claims: HashMap::new(),
            required: Vec::new(),
            problems: Vec::new(),
        };
        for plugin in plugins {
            registry.plugin = plugin.name().to_owned();
            registry.claim("plugin name", plugin.name());
            plugin.register(&mut registry)?;
        }
        let Self { mut all, required, mut problems, .. } = registry;
        all.listeners = vec![in_turn(all.listeners)];
        for (_, service, plugin) in required.iter().filter(|(id, ..)| !all.services.contains_key(id)) {
            problems
                .push(format!("`{plugin}` needs the service `{service}`. Add the plugin that provides it."));
        }
        if problems.is_empty() { Ok(all) } else { Err(Error::Start(problems.join("\n"))) }
    }

    pub(crate) fn claim(&mut self, what: &str, name: &str) -> String {
        if let Some(other) = self.claims.insert(format!("{what} {name}"), self.plugin.clone()) {
            let plugin = &self.plugin;
            self.problems.push(format!(
                "`{other}` and `{plugin}` both have the {what} `{name}`. Rename or remove one."
            ));
        }
        name.to_owned()
    }

    fn guard(&self) -> Guard<'_> {
        Guard { host: &self.host, plugin: &self.plugin }
    }

    /// The host, to keep for later.
    pub fn host(&self) -> &Host {
        &self.host
    }

    /// Claims a top-level section of the config. `parse` runs now and at each reload; it will usually call
    /// [`Config::section`] and then check the values.
    pub fn settings<T: Send + Sync + 'static>(
        &mut self,
        section: &str,
        parse: impl Fn(&Config) -> Result<T, ConfigError> + Send + Sync + 'static,
    ) -> Result<Settings<T>> {
        let first = Arc::new(parse(&self.host.config())?);
        let name = self.claim("config section", section);
        self.all.sections.insert(name.clone(), Box::new(move |config| Ok(Arc::new(parse(config)?))));
        Ok(Settings { host: self.host.clone(), name, first })
    }

    /// Like [`Self::settings`], for a section that is used only as it stood at the start. A reload checks it, and
    /// says that a change needs a restart.
    pub fn settings_at_start<T: Send + Sync + 'static>(
        &mut self,
        section: &str,
        parse: impl Fn(&Config) -> Result<T, ConfigError> + Send + Sync + 'static,
    ) -> Result<Arc<T>> {
        self.all.read_once.push(section.to_owned());
        Ok(self.settings(section, parse)?.first)
    }

    /// Adds a section to what `threadwright schema` prints, so that editors know its keys. This is optional.
    pub fn describe_settings<T: schemars::JsonSchema>(&mut self, section: &str) {
        self.all.section_schemas.push((section.to_owned(), schema_of::<T>));
    }

    /// Lists the files with secrets that the plugin's config names. No sandbox sees them, and no backup has them.
    pub fn secret_files(
        &mut self,
        list: impl Fn(&Config) -> Result<Vec<PathBuf>, ConfigError> + Send + Sync + 'static,
    ) {
        self.all.secret_files.push(Box::new(list));
    }

    /// Runs after each reload of the config, in plugin order, for what [`Settings`] alone does not bring up to date.
    pub fn on_reload<F>(&mut self, apply: impl Fn() -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.all.reloads.push(self.guard().timed("the reload", Patience::Short, hook(move |()| apply())));
    }

    /// Adds figures to `status` and the metrics. They are asked for often, so they must be cheap.
    pub fn readings<F>(&mut self, read: impl Fn() -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<Vec<Reading>>> + Send + 'static,
    {
        self.all.readings.push(self.guard().timed("the readings", Patience::Short, hook(move |()| read())));
    }

    /// Adds to what `threadwright doctor` tries. The host is not started then, and another may be running.
    pub fn checkup<F>(&mut self, check: impl Fn() -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<Vec<Finding>>> + Send + 'static,
    {
        self.all.checkups.push(self.guard().timed("the check-up", Patience::Long, hook(move |()| check())));
    }

    /// Takes charge of these folders of the data folder in a backup, which otherwise holds them whole. `stage` adds
    /// what is worth keeping, while the bot may be running in another process.
    pub fn on_backup(
        &mut self,
        folders: &'static [&'static str],
        stage: impl Fn(&Backup) -> Result<()> + Send + Sync + 'static,
    ) {
        self.all.backups.push((folders, Box::new(stage)));
    }

    /// Names folders of the data folder whose content belongs with the store. While one has any, the host does not
    /// start without its store.
    pub fn stores_in(&mut self, folders: &[&'static str]) {
        self.all.stored_folders.extend(folders);
    }

    /// The plugin's SQL migrations, oldest first. Released steps are never changed, only added to.
    pub fn migrations(&mut self, steps: &'static [&'static str]) {
        let plugin = self.claim("migrations of", &self.plugin.clone());
        self.all.migrations.push((plugin, steps));
    }

    /// Adds a command.
    pub fn command(&mut self, mut command: Command) {
        command.plugin.clone_from(&self.plugin);
        if let Err(problem) = command.validate() {
            self.problems.push(format!(
                "The command `{}` of `{}` is wrong: {problem}.",
                command.name(),
                self.plugin
            ));
        }
        let name = self.claim("command", command.name());
        // The host's own commands ask every other, and must outwait one that hangs.
        let command =
            if self.plugin == crate::builtin::NAME { command } else { command.guarded(&self.guard()) };
        self.all.commands.insert(name, Arc::new(command));
    }

    /// Adds a rule that sees every call of every command, and may hold or deny it. It runs again after each
    /// card, and can never lift another rule's hold.
    pub fn hold_rule<F>(&mut self, name: &str, rule: impl Fn(Call) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<Option<Hold>>> + Send + 'static,
    {
        let name = self.claim("hold rule", name);
        let rule = self.guard().timed(&format!("the hold rule `{name}`"), Patience::Short, hook(rule));
        self.all.hold_rules.insert(name, rule);
    }

    /// Handles settled action cards, whatever their state. After a crash it may see a card twice, so it checks
    /// its preconditions again.
    pub fn card_handler<F>(&mut self, name: &str, handle: impl Fn(Card) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let name = self.claim("card handler", name);
        let handle = self.guard().contained(&format!("the card handler `{name}`"), hook(handle));
        self.all.card_handlers.insert(name, handle);
    }

    /// Names a group for [`Approvers::named`](crate::Approvers::named), such as who may ship a repository.
    pub fn audience(&mut self, name: &str, resolve: impl Fn(&str) -> Audience + Send + Sync + 'static) {
        let name = self.claim("audience", name);
        self.all.audiences.insert(name, Box::new(resolve));
    }

    /// Listens to what people write outside commands. The listener checks their authority itself.
    pub fn listener<F>(&mut self, listen: impl Fn(Heard) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<Hearing>> + Send + 'static,
    {
        self.all.listeners.push(self.guard().timed("the listener", Patience::Short, hook(listen)));
    }

    /// Handles each event of a topic, in order and at least once. An error has it tried again.
    pub fn subscribe<F>(&mut self, topic: &str, handle: impl Fn(Value) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let name = self.claim("subscription", &format!("{}/{topic}", self.plugin));
        let handle = self.guard().timed(&format!("the `{topic}` subscriber"), Patience::Long, hook(handle));
        self.all.subscriptions.push(Subscription::new(name, topic, handle));
    }

    /// Runs once the store is open and before any command, in plugin order. An error refuses the start.
    pub fn on_start<F>(&mut self, start: impl Fn() -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.all.starts.push(self.guard().timed("the start", Patience::Long, hook(move |()| start())));
    }

    /// Runs in the background, and again after an error or a panic. It is dropped when the host shuts down;
    /// work that must wind down belongs in [`Host::spawn`].
    pub fn task<F>(&mut self, name: &str, run: impl Fn() -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let name = self.claim("task", name);
        let run = self.guard().contained(&format!("the task `{name}`"), hook(move |()| run()));
        self.all.tasks.push((name, run));
    }

    /// Says whether the plugin has work under way that needs no person; see [`Host::idle`].
    pub fn busy_while<F>(&mut self, is_busy: impl Fn() -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<bool>> + Send + 'static,
    {
        self.all.busy_checks.push(self.guard().timed(
            "the busy check",
            Patience::Short,
            hook(move |()| is_busy()),
        ));
    }

    /// Offers a service to other plugins, under its type.
    pub fn provide<T: ?Sized + Send + Sync + 'static>(&mut self, service: Arc<T>) {
        self.claim("service", type_name::<T>());
        self.all.services.insert(TypeId::of::<T>(), Box::new(service));
    }

    /// Asks for another plugin's service. If none provides it, the host does not start.
    pub fn require<T: ?Sized + Send + Sync + 'static>(&mut self) -> Service<T> {
        self.required.push((TypeId::of::<T>(), type_name::<T>(), self.plugin.clone()));
        Service { host: self.host.clone(), service: PhantomData }
    }
}

/// A service that a plugin has [required](Registry::require).
pub struct Service<T: ?Sized> {
    host: Host,
    service: PhantomData<Arc<T>>,
}

impl<T: ?Sized + Send + Sync + 'static> Service<T> {
    /// The service. This fails only while plugins are still registering.
    pub fn get(&self) -> Result<Arc<T>> {
        self.host
            .service()
            .ok_or_else(|| Error::fault(format!("`{}` was used before the start", type_name::<T>())))
    }
}
