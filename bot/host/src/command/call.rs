//! One use of a command, as its handler and the hold rules see it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Args, Command};
use crate::surface::Kind;
use crate::{Caller, Error, Host, Material, Message, Person, Result, Text, Tone, Tx};

pub(crate) const MATERIAL_PIN: &str = "host.material";

/// A command's result.
#[derive(Clone, Debug)]
pub struct Reply {
    pub(crate) message: Message,
    pub(crate) ok: bool,
    pub(crate) is_lasting: bool,
}

impl Reply {
    /// Success.
    pub fn new(message: Message) -> Self {
        Self { message, ok: true, is_lasting: false }
    }

    /// A failure that has more to show than an [`Error`] can.
    pub fn failure(message: Message) -> Self {
        Self { message: message.tone(Tone::Bad), ok: false, is_lasting: false }
    }

    /// Says that the call has started work that goes on. If its caller has a [ticket](Caller::ticket), that work
    /// must end with [`Tx::report_back`].
    #[must_use]
    pub fn lasting(self) -> Self {
        Self { is_lasting: true, ..self }
    }

    /// What it says.
    pub fn message(&self) -> &Message {
        &self.message
    }

    /// Whether the call succeeded.
    pub fn is_ok(&self) -> bool {
        self.ok
    }

    /// Whether the call has started [work that goes on](Self::lasting).
    pub fn is_lasting(&self) -> bool {
        self.is_lasting
    }
}

impl From<Error> for Reply {
    fn from(error: Error) -> Self {
        Self::failure(Message::new(Text::prose(&error.to_string())))
    }
}

/// A caller asking for a command with some arguments.
#[derive(Clone)]
pub struct Call {
    pub(crate) host: Host,
    pub(crate) command: Arc<Command>,
    pub(crate) caller: Caller,
    pub(crate) args: Args,
    pub(crate) pins: Map<String, Value>,
    pub(crate) approved: BTreeMap<String, Person>,
    /// Its row, once stored. Rows start at 1.
    pub(crate) id: i64,
    pub(crate) is_rehearsal: bool,
}

impl Call {
    pub(crate) fn new(host: &Host, command: &Arc<Command>, caller: &Caller, args: Args) -> Self {
        let host = host.clone();
        let command = Arc::clone(command);
        let caller = caller.clone();
        Self {
            host,
            command,
            caller,
            args,
            pins: Map::new(),
            approved: BTreeMap::new(),
            id: 0,
            is_rehearsal: false,
        }
    }

    /// The host.
    pub fn host(&self) -> &Host {
        &self.host
    }

    /// A number that names this call across restarts, once it has passed the gate.
    pub fn id(&self) -> i64 {
        self.id
    }

    /// Whether it is only being [rehearsed](crate::Admitted::rehearse), and so must not count against any limit.
    pub fn is_rehearsal(&self) -> bool {
        self.is_rehearsal
    }

    /// The command's name.
    pub fn command(&self) -> &str {
        self.command.name()
    }

    /// Who asks, from where, and how.
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// The arguments.
    pub fn args(&self) -> &Args {
        &self.args
    }

    /// A text argument that the command declares as required.
    pub fn required(&self, name: &str) -> Result<&str> {
        self.args.text(name).ok_or_else(|| Error::user(format!("`{}` needs `{name}`.", self.command())))
    }

    /// Stores a fact with the call, such as which report a push means. Nobody can type a pin, and it stays as
    /// it is while the call waits for a card.
    #[must_use]
    pub fn pin(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.pins.insert(name.to_owned(), value.into());
        self
    }

    /// A fact pinned by the command's `prepare` step or by the button that made the call.
    pub fn pinned(&self, name: &str) -> Option<&Value> {
        self.pins.get(name)
    }

    /// The quotes and files that came with it.
    pub fn material(&self) -> Material {
        self.pinned(MATERIAL_PIN).and_then(|pin| Material::deserialize(pin).ok()).unwrap_or_default()
    }

    /// Who approved this call under the hold rule of this name, if it asked.
    pub fn approver(&self, rule: &str) -> Option<&Person> {
        self.approved.get(rule)
    }

    /// Makes a change and stores the call's result in one transaction, so that no crash can part them. The
    /// handler should return what this does; a call never gets a second result.
    pub async fn commit(
        &self,
        change: impl FnOnce(&Tx<'_>) -> Result<Reply> + Send + 'static,
    ) -> Result<Reply> {
        let call = self.clone();
        self.host
            .write(move |tx| {
                let reply = change(tx)?;
                tx.finish_call(call.id, call.command.private, reply.clone())?;
                Ok(reply)
            })
            .await
    }

    /// Like [`Self::commit`], for an outcome that must not be lost: it is tried again until the store takes it.
    pub async fn commit_retrying(
        &self,
        change: impl FnOnce(&Tx<'_>) -> Result<Reply> + Clone + Send + 'static,
    ) -> Result<Reply> {
        crate::store::retrying(Box::new(move || Box::pin(self.commit(change.clone())))).await
    }
}

impl Tx<'_> {
    /// Queues a call's result, unless it has had one.
    pub(crate) fn finish_call(&self, id: i64, private: bool, reply: Reply) -> Result<()> {
        use rusqlite::OptionalExtension;
        let mut query = self
            .prepare_cached("DELETE FROM calls WHERE id = ? RETURNING request, command, caller, is_kept")?;
        let row = query.query_row([id], |row| <(String, _, _, bool)>::try_from(row)).optional()?;
        let Some((request, command, crate::Json::<Caller>(caller), is_kept)) = row else { return Ok(()) };
        if is_kept {
            return self.keep_result(&request, &caller, reply);
        }
        if !private {
            self.note_shown(&caller.place, Some(&caller.person), &reply.message)?;
        }
        self.enqueue(
            &caller.place,
            &Kind::Result { request, command, ok: reply.ok, private },
            None,
            reply.message,
        )
    }
}
