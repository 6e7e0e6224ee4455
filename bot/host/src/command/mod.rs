//! A command, declared once. Slash commands, terminal commands, completion and help all derive from it.

mod args;
mod call;
mod catalogue;

pub use args::{Arg, ArgKind, Args, Suggestion};
pub(crate) use call::MATERIAL_PIN;
pub use call::{Call, Reply};
pub(crate) use catalogue::LateCommands;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use serde_json::{Map, Value, json};

use crate::guard::{Guard, Patience};
use crate::plugin::{Hook, hook};
use crate::{Audience, Caller, Result, Tier};

/// Who may make one particular call, where that depends on its arguments.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Access {
    /// Those with the command's tier.
    Tier,
    /// Those with the command's tier, and these people.
    Also(Audience),
    /// These people, whatever their tier, and nobody else.
    Only(Audience),
    /// Nobody, from where the call is made. This says where to make it, to those whom the inner rule lets.
    Elsewhere(Box<Access>, String),
}

type CallTest = Arc<dyn Fn(&Call) -> bool + Send + Sync>;

/// Something that people can ask the bot to do.
#[derive(Clone)]
pub struct Command {
    name: String,
    description: String,
    pub(crate) details: Option<String>,
    pub(crate) plugin: String,
    topic: Option<String>,
    pub(crate) step: Option<(u8, String)>,
    args: Vec<Arg>,
    pub(crate) tier: Tier,
    pub(crate) hold: Option<String>,
    pub(crate) private: bool,
    pub(crate) urgent: bool,
    pub(crate) needs_disk: bool,
    lookup: bool,
    routine: Option<CallTest>,
    reads_files: bool,
    message_label: Option<String>,
    pub(crate) access: Option<Hook<Call, Access>>,
    pub(crate) prepare: Option<Hook<Call, Call>>,
    pub(crate) run: Hook<Call, Reply>,
    pub(crate) recover: Option<Hook<Call, Reply>>,
}

impl Command {
    /// A command for people of at least this tier, unless config names another. Above the tier of members, an
    /// agent's call of it waits for a card, unless it is declared [routine](Self::routine) or a [lookup](Self::lookup).
    pub fn new<F>(
        name: &str,
        description: &str,
        tier: Tier,
        run: impl Fn(Call) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Reply>> + Send + 'static,
    {
        Self {
            name: name.to_owned(),
            description: description.to_owned(),
            details: None,
            plugin: String::new(),
            topic: None,
            step: None,
            args: Vec::new(),
            tier,
            hold: None,
            private: false,
            urgent: false,
            needs_disk: false,
            lookup: false,
            routine: None,
            reads_files: false,
            message_label: None,
            access: None,
            prepare: None,
            run: hook(run),
            recover: None,
        }
    }

    /// Adds an argument. Required ones come first.
    #[must_use]
    pub fn arg(mut self, arg: Arg) -> Self {
        self.args.push(arg);
        self
    }

    /// Says more than its description has room for, to agents and in `help`.
    #[must_use]
    pub fn details(self, details: &str) -> Self {
        Self { details: Some(details.to_owned()), ..self }
    }

    /// Lists it under this topic in `help`, rather than under its plugin's name.
    #[must_use]
    pub fn under(self, topic: &str) -> Self {
        Self { topic: Some(topic.to_owned()), ..self }
    }

    /// Makes it one of the first steps that `help` begins with. `does` follows its name, as in "adds a repository".
    #[must_use]
    pub fn first_step(self, number: u8, does: &str) -> Self {
        Self { step: Some((number, does.to_owned())), ..self }
    }

    /// Holds every call for an owner's card, which gives this reason.
    #[must_use]
    pub fn hold(self, reason: &str) -> Self {
        Self { hold: Some(reason.to_owned()), ..self }
    }

    /// Says that it destroys no work and loosens no safeguard, so an agent may call it with no card.
    #[must_use]
    pub fn routine(self) -> Self {
        self.routine_if(|_| true)
    }

    /// Like [`Self::routine`], for only those calls that pass this test. It sees what `prepare` has pinned.
    #[must_use]
    pub fn routine_if(self, test: impl Fn(&Call) -> bool + Send + Sync + 'static) -> Self {
        Self { routine: Some(Arc::new(test)), ..self }
    }

    /// Shows the result to the caller alone, where the surface can.
    #[must_use]
    pub fn private(self) -> Self {
        Self { private: true, ..self }
    }

    /// Lets it pass commands that a surface is running in order, as Stop must.
    #[must_use]
    pub fn urgent(self) -> Self {
        Self { urgent: true, ..self }
    }

    /// Says that its result is an answer for whoever asked. When an agent asks, people are not shown it as well.
    /// It counts as [routine](Self::routine), unless [`Self::routine_if`] says otherwise.
    #[must_use]
    pub fn lookup(self) -> Self {
        Self { lookup: true, ..self }
    }

    /// Also offers it on any message, under this label of up to 32 characters. The message, or the whole thread
    /// that it starts, is then the call's [material](Call::material).
    #[must_use]
    pub fn on_messages(self, label: &str) -> Self {
        Self { message_label: Some(label.to_owned()), ..self.with_files() }
    }

    /// Says that it uses the files in a call's [material](Call::material), so an agent passes on those that
    /// it was sent.
    #[must_use]
    pub fn with_files(self) -> Self {
        Self { reads_files: true, ..self }
    }

    /// Refuses it while the disk is nearly full.
    #[must_use]
    pub fn needs_disk(self) -> Self {
        Self { needs_disk: true, ..self }
    }

    /// Decides who may call it from the arguments, any of which may be missing. It must be quick.
    #[must_use]
    pub fn access<F>(self, decide: impl Fn(Call) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Access>> + Send + 'static,
    {
        Self { access: Some(hook(decide)), ..self }
    }

    /// Runs before the hold rules, with no side effects, to refuse early or to [pin](Call::pin) the exact
    /// thing that a card will approve.
    #[must_use]
    pub fn prepare<F>(self, prepare: impl Fn(Call) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Call>> + Send + 'static,
    {
        Self { prepare: Some(hook(prepare)), ..self }
    }

    /// Gives the result of a call that was running when the host died. Without this, it is reported as
    /// interrupted and is not run again.
    #[must_use]
    pub fn recover<F>(self, recover: impl Fn(Call) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Reply>> + Send + 'static,
    {
        Self { recover: Some(hook(recover)), ..self }
    }

    /// Says that an interrupted call can simply run again: it changes nothing, or does all of it in
    /// [`Call::commit`].
    #[must_use]
    pub fn repeatable(self) -> Self {
        Self { recover: Some(self.run.clone()), ..self }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it does, in a line.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The lowest tier that may use it, unless config names another.
    pub fn tier(&self) -> Tier {
        self.tier
    }

    /// The name of the plugin that registered it. It is empty for one that was added later.
    pub fn plugin(&self) -> &str {
        &self.plugin
    }

    /// What `help` lists it under.
    pub fn topic(&self) -> &str {
        let topic = self.topic.as_deref().unwrap_or(&self.plugin);
        if topic.is_empty() { "tools" } else { topic }
    }

    /// Its arguments, required ones first.
    pub fn args(&self) -> &[Arg] {
        &self.args
    }

    /// Whether it passes commands that are waiting their turn.
    pub fn is_urgent(&self) -> bool {
        self.urgent
    }

    /// Whether its result is for the caller alone.
    pub fn is_private(&self) -> bool {
        self.private
    }

    /// Whether it is a [lookup](Self::lookup).
    pub fn is_lookup(&self) -> bool {
        self.lookup
    }

    /// A test that panics says no.
    pub(crate) fn is_routine(&self, call: &Call) -> bool {
        match &self.routine {
            Some(test) => catch_unwind(AssertUnwindSafe(|| test(call))).unwrap_or(false),
            None => self.lookup || self.tier == Tier::Member,
        }
    }

    /// Whether it is called [with files](Self::with_files).
    pub fn reads_files(&self) -> bool {
        self.reads_files
    }

    /// Its label [on messages](Self::on_messages), if it is offered there.
    pub fn message_label(&self) -> Option<&str> {
        self.message_label.as_deref()
    }

    /// The JSON Schema of its arguments, for this caller.
    pub fn schema(&self, caller: &Caller) -> Value {
        let properties: Map<_, _> =
            self.args.iter().map(|arg| (arg.name().to_owned(), arg.schema())).collect();
        let needed = self.args.iter().filter(|arg| arg.is_required() && arg.implied_for(caller).is_none());
        let required: Vec<_> = needed.map(Arg::name).collect();
        let mut schema = json!({ "type": "object", "properties": properties, "required": required });
        if let Some(details) = &self.details {
            schema["description"] = json!(details);
        }
        schema
    }

    /// How it is typed, such as `repo_report [repo] [job]`.
    pub fn usage(&self) -> String {
        let args = self.args.iter().map(|arg| match arg.is_required() {
            true => format!(" <{}>", arg.name()),
            false => format!(" [{}]", arg.name()),
        });
        format!("{}{}", self.name, args.collect::<String>())
    }

    pub(crate) fn guarded(mut self, guard: &Guard<'_>) -> Self {
        let command = format!("the command `{}`", self.name);
        let step = |step: &str| format!("the `{step}` step in {command}");
        self.access = self.access.map(|access| guard.timed(&step("access"), Patience::Short, access));
        self.prepare = self.prepare.map(|prepare| guard.timed(&step("prepare"), Patience::Short, prepare));
        for arg in &mut self.args {
            arg.suggest =
                arg.suggest.take().map(|suggest| guard.timed(&step("suggest"), Patience::Short, suggest));
        }
        self.run = guard.contained(&command, self.run);
        self.recover = self.recover.map(|recover| guard.contained(&command, recover));
        self
    }

    /// The rules that every surface can show.
    pub(crate) fn validate(&self) -> Result<(), String> {
        let own = (self.name.as_str(), self.description.as_str());
        for (name, description) in self.args.iter().map(|arg| (arg.name(), arg.description())).chain([own]) {
            let plain = name.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == b'_');
            if !plain || !(1..=32).contains(&name.len()) {
                return Err(format!("the name `{name}` must be 1 to 32 lower-case letters, digits or `_`"));
            }
            if !(1..=100).contains(&description.chars().count()) {
                return Err(format!("the description of `{name}` must be 1 to 100 characters"));
            }
        }
        if self.message_label().is_some_and(|label| !(1..=32).contains(&label.chars().count())) {
            return Err("its label on messages must be 1 to 32 characters".into());
        }
        let repeated =
            |(n, arg): (usize, &Arg)| self.args[..n].iter().any(|other| other.name() == arg.name());
        if self.args.iter().enumerate().any(repeated) {
            return Err("two arguments have one name".into());
        }
        if self.args.len() > 25 || !self.args.is_sorted_by_key(|arg| !arg.is_required()) {
            return Err("it may have 25 arguments, with the required ones first".into());
        }
        Ok(())
    }
}
