//! Knowledge and memory in chat. Each has the same commands, on different entries.

mod markdown;
mod reading;
mod transfer;
mod writing;

use serde_json::{Value, json};
use threadwright_host::{
    Arg, Call, Caller, Command, Error, Registry, Reply, Result, Share, Suggestion, Text, Tier,
};

pub(crate) use markdown::after_marker;

use crate::core::{Core, needs_speaker, one_line};
use crate::entries::{self, Entry, Kind, Provenance, Scope, select};

const GLOBAL: &str = "global";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Book {
    Knowledge,
    Memory,
}

pub(crate) fn register(core: &Core, registry: &mut Registry) {
    for book in [Book::Knowledge, Book::Memory] {
        let commands = [reading::commands, writing::commands, transfer::commands];
        commands.into_iter().flat_map(|commands| commands(core, book)).for_each(|it| registry.command(it));
    }
    registry.hold_rule("knowledge.import", core.with(transfer::hold_agents));
}

impl Book {
    fn name(self) -> &'static str {
        self.either("knowledge", "memory")
    }

    fn either<T>(self, knowledge: T, memory: T) -> T {
        if self == Self::Knowledge { knowledge } else { memory }
    }

    fn command<F>(self, core: &Core, verb: &str, about: [&str; 2], run: fn(Core, Self, Call) -> F) -> Command
    where
        F: Future<Output = Result<Reply>> + Send + 'static,
    {
        let name = format!("{}_{verb}", self.name());
        let tier = self.either(Tier::Owner, Tier::Member);
        let run = core.with(move |core, call| run(core, self, call));
        // Several of these delete, so none is routine unless it says so.
        Command::new(&name, self.either(about[0], about[1]), tier, run).repeatable().routine_if(|_| false)
    }

    /// Finishes a command that reads, in the scope that it may be given.
    fn reader(self, core: &Core, command: Command) -> Command {
        match self {
            Self::Knowledge => command
                .arg(core.repo_arg("Only this repository's, or only `global`", Some(GLOBAL)).optional())
                .access(core.with(Core::watchers))
                .lookup()
                .routine(),
            Self::Memory => command.lookup().routine(),
        }
    }

    /// Begins a command that adds entries to the scope that it must be given.
    fn adder(self, core: &Core, command: Command) -> Command {
        let bound = core.clone();
        let repo = core.repo_arg("The repository, or `global` for all", Some(GLOBAL));
        let repo = repo.implied(move |caller| bound.jobs().ok()?.bound_repo(caller));
        self.either(command.clone().arg(repo), command).prepare(needs_speaker)
    }

    /// Its scopes that have entries, and that the caller may read from where they are.
    pub async fn readable(self, core: &Core, caller: &Caller) -> Result<Vec<Scope>> {
        let mut readable = Vec::new();
        for scope in core.host.read(entries::scopes).await? {
            if self.holds(&scope) && core.may_read(caller, &scope).await {
                readable.push(scope);
            }
        }
        Ok(readable)
    }

    fn holds(self, scope: &Scope) -> bool {
        self.either(matches!(scope, Scope::Global | Scope::Repo(_)), matches!(scope, Scope::Memory { .. }))
    }

    /// The one scope that a call writes to.
    async fn scope(self, core: &Core, call: &Call) -> Result<Scope> {
        if self == Self::Memory {
            return Ok(Scope::Memory { person: call.caller().person.id.clone(), about: None });
        }
        match call.required("repo")? {
            name if name.eq_ignore_ascii_case(GLOBAL) => Ok(Scope::Global),
            name => Ok(Scope::Repo(core.visible_repo(call.caller(), name).await?)),
        }
    }

    /// The scopes that a call reads.
    async fn scopes(self, core: &Core, call: &Call) -> Result<Vec<Scope>> {
        match call.args().text("repo") {
            Some(_) => Ok(vec![self.scope(core, call).await?]),
            None => self.readable(core, call.caller()).await,
        }
    }

    fn entry_arg(self, core: &Core) -> Arg {
        let core = core.clone();
        Arg::integer("entry", "The entry's number").suggest(move |call, typed| {
            let core = core.clone();
            async move {
                let scopes = self.readable(&core, call.caller()).await?;
                let found = core.host.read(move |sql| match typed.parse() {
                    Ok(id) => Ok(entries::find(sql, id)?
                        .into_iter()
                        .filter(|it| scopes.contains(&it.scope))
                        .collect()),
                    Err(_) if typed.is_empty() => entries::list(sql, &scopes, None, 0, 25),
                    Err(_) => select::search(sql, &scopes, &typed, 25),
                });
                let label = |entry: &Entry| format!("{} · {}", entry.id, one_line(&entry.text, 90));
                Ok(found
                    .await?
                    .iter()
                    .map(|entry| Suggestion::new(entry.id.to_string(), label(entry)))
                    .collect())
            }
        })
    }

    /// The entry that a call names. One that the caller may not read does not exist for them.
    async fn entry(self, core: &Core, call: &Call) -> Result<Entry> {
        let id = call.args().integer("entry").unwrap_or_default();
        match core.host.read(move |sql| entries::find(sql, id)).await? {
            Some(entry) if self.holds(&entry.scope) && core.may_read(call.caller(), &entry.scope).await => {
                Ok(entry)
            }
            _ => Err(Error::user(format!("There is no entry {id} here. `{}_list` shows them.", self.name()))),
        }
    }

    fn with_kind(self, command: Command, description: &str) -> Command {
        let kinds =
            async |_, _| Ok(Kind::SHARED.map(|kind| Suggestion::new(kind.name(), kind.name())).into());
        self.either(command.clone().arg(Arg::text("kind", description).optional().suggest(kinds)), command)
    }
}

fn kind_of(call: &Call) -> Result<Option<Kind>> {
    let wrong = || Error::user("`kind` is `knowledge`, `standard` or `decision`.");
    call.args().text("kind").map(|word| Kind::named(word).ok_or_else(wrong)).transpose()
}

fn scope_name(scope: &Scope) -> Option<&str> {
    match scope {
        Scope::Repo(repo) | Scope::Memory { about: Some(repo), .. } => Some(&repo.name),
        Scope::Global => Some(GLOBAL),
        _ => None,
    }
}

pub(crate) fn provenance(of: &Provenance) -> Text {
    let text = match of.job {
        Some(job) => Text::from(format!("from job {job}, accepted by ")),
        None => Text::from("added by "),
    };
    match &of.edited_by {
        Some(editor) => text.person(&of.accepted_by).plain(", edited by ").person(editor),
        None => text.person(&of.accepted_by),
    }
}

fn shown(entry: &Entry) -> Text {
    let place = scope_name(&entry.scope).map(|name| format!(" · {name}")).unwrap_or_default();
    let head =
        Text::new().strong(format!("{}. {}", entry.id, entry.kind.name())).plain(format!("{place} · "));
    head.then(provenance(&entry.provenance)).block("", &entry.text)
}

fn data(entry: &Entry) -> Value {
    let Entry { id, scope, kind, text, provenance } = entry;
    json!({
        "entry": id, "repo": scope_name(scope), "kind": kind, "text": text, "source_job": provenance.job,
        "accepted_by": provenance.accepted_by.id, "accepted_at": provenance.accepted_at,
    })
}
