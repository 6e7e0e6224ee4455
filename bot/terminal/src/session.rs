//! What both modes share: the surface, the host's life from start to shutdown, and the order of requests.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::BoxFuture;
use serde_json::Value;
use threadwright_host::surface::{Delivery, Failure, Surface, Thread};
use threadwright_host::{
    Attachment, Caller, CardId, Error, Hearing, Host, Material, Person, Press, Refusal, Result,
};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::letter::{letter, upload};
use crate::stdio::Output;

/// The place of whoever names none.
pub(crate) const MAIN: &str = "main";

/// How long the last refusals may take to print once the host is down.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// Turns the host's messages into what is printed.
pub(crate) trait View: Send + Sync + 'static {
    /// The lines for a post, or for an edit of the post with this receipt. Empty if there is nothing to say.
    fn show(&self, delivery: &Delivery, receipt: &str, is_edit: bool) -> String;
}

struct Terminal {
    view: Arc<dyn View>,
    output: Output,
    greeted: CancellationToken,
}

impl Terminal {
    async fn print(&self, delivery: &Delivery, receipt: &str, is_edit: bool) {
        self.greeted.cancelled().await;
        if self.output.print(self.view.show(delivery, receipt, is_edit)).await.is_err() {
            // The session is ending. Unanswered, the message stays first in line for the next start.
            std::future::pending().await
        }
    }
}

#[async_trait]
impl Surface for Terminal {
    fn name(&self) -> &'static str {
        "terminal"
    }

    fn is_stream(&self) -> bool {
        true
    }

    async fn open_thread(&self, thread: &Thread) -> Result<String, Failure> {
        Ok(thread.place.to_string())
    }

    async fn post(&self, delivery: &Delivery) -> Result<String, Failure> {
        self.print(delivery, &delivery.nonce, false).await;
        Ok(delivery.nonce.clone())
    }

    async fn edit(&self, receipt: &str, delivery: &Delivery) -> Result<(), Failure> {
        self.print(delivery, receipt, true).await;
        Ok(())
    }
}

/// Something that a person asks of the host.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Ask {
    Command { name: String, args: Value, files: Vec<PathBuf> },
    Press { button: String, note: Option<String> },
    Answer { card: CardId, choice: String, note: Option<String> },
    Say { text: String, files: Vec<PathBuf> },
}

/// Who asks, and where.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub person: Person,
    pub place: String,
    /// Comes back with a command's result, even after a restart.
    pub request: String,
}

/// Work in one lane runs in order; lanes run side by side.
#[derive(PartialEq, Eq, Hash)]
enum Lane {
    Turns { user: String, place: String },
    Complaints,
}

/// Whose host a session uses.
pub(crate) enum Tenure {
    /// The session starts it and shuts it down.
    Own,
    /// It is a running bot's. The person sits in this folder, which is not the bot's.
    Attached { folder: PathBuf },
}

/// A running host and the requests on their way to it.
pub(crate) struct Session {
    pub host: Host,
    pub output: Output,
    tenure: Tenure,
    attachment: Option<Attachment>,
    tasks: TaskTracker,
    last_in_lane: HashMap<Lane, JoinHandle<()>>,
}

impl Session {
    pub(crate) fn new(host: Host, output: Output, tenure: Tenure) -> Self {
        Self {
            host,
            output,
            tenure,
            attachment: None,
            tasks: TaskTracker::new(),
            last_in_lane: HashMap::new(),
        }
    }

    /// Starts the host or attaches to it, prints the greeting before anything else, and runs `converse` until
    /// it ends, `stop` is cancelled or the output closes. A host of its own is shut down in every case.
    pub(crate) async fn run(
        mut self,
        view: Arc<dyn View>,
        greeting: String,
        stop: CancellationToken,
        converse: impl FnOnce(&mut Self) -> BoxFuture<'_, Result<()>>,
    ) -> Result<()> {
        let greeted = CancellationToken::new();
        let closed = self.output.closed.clone();
        let surface = Arc::new(Terminal { view, output: self.output.clone(), greeted: greeted.clone() });
        let life = async {
            self.join(surface).await?;
            self.output.print(greeting);
            greeted.cancel();
            converse(&mut self).await
        };
        let outcome = tokio::select! {
            outcome = life => outcome,
            () = stop.cancelled() => Ok(()),
            () = closed.cancelled() => Ok(()),
        };
        // From here on the gate refuses, so commands that still wait their turn get that as their result.
        if matches!(self.tenure, Tenure::Own) {
            self.host.shutdown().await;
        }
        self.tasks.close();
        let last_words = async {
            self.tasks.wait().await;
            self.output.print(String::new()).await
        };
        let _stuck_or_closed = tokio::time::timeout(LAST_WORDS, last_words).await;
        outcome
    }

    async fn join(&mut self, surface: Arc<Terminal>) -> Result<()> {
        if matches!(self.tenure, Tenure::Own) {
            return self.host.start(surface).await;
        }
        let attachment = self.host.attach(surface).await?;
        self.host = attachment.host().clone();
        self.attachment = Some(attachment);
        Ok(())
    }

    /// Where a path that the person typed leads.
    pub(crate) fn locate(&self, path: &Path) -> PathBuf {
        match &self.tenure {
            Tenure::Own => path.to_owned(),
            Tenure::Attached { folder } => folder.join(path),
        }
    }

    /// Waits until every request so far has finished, or waits on a card.
    pub(crate) async fn caught_up(&self) {
        self.tasks.close();
        tokio::select! {
            biased;
            () = self.tasks.wait() => {}
            Ok(()) = self.host.stalled() => {}
        }
        self.tasks.reopen();
    }

    /// Waits until nothing more will happen without a person. A running bot's jobs go on, and are not waited for.
    pub(crate) async fn idle(&self) -> Result<()> {
        self.caught_up().await;
        match &self.attachment {
            Some(attachment) => attachment.caught_up().await,
            None => self.host.idle().await,
        }
    }

    /// Whether a command of this name passes those that wait their turn.
    pub(crate) fn is_urgent(&self, name: &str) -> bool {
        self.host.commands().any(|command| command.name() == name && command.is_urgent())
    }

    /// Takes a request without waiting for it. `refuse` words the line that is printed if it is refused.
    pub(crate) async fn submit(
        &mut self,
        origin: Origin,
        mut ask: Ask,
        refuse: impl FnOnce(Refusal) -> String + Send + 'static,
    ) {
        if let Ask::Say { files, .. } | Ask::Command { files, .. } = &mut ask {
            files.iter_mut().for_each(|file| *file = self.locate(file));
        }
        let is_urgent = match self.triage(&origin, &ask).await {
            Ok(Some(is_urgent)) => is_urgent,
            Ok(None) => return,
            Err(refusal) => return self.complain(refuse(refusal)),
        };
        let lane = (!is_urgent).then(|| Lane::of(&origin));
        let host = self.host.clone();
        let output = self.output.clone();
        self.queue(lane, async move {
            if let Err(refusal) = carry_out(&host, &origin, ask).await {
                print_in_order(&host, &output, refuse(refusal)).await;
            }
        });
    }

    /// Prints a line that the host had no part in, after all that the host has said so far.
    pub(crate) fn complain(&mut self, line: String) {
        self.print_in(Lane::Complaints, line);
    }

    /// Prints a line in the turn that a command from this origin would have had.
    pub(crate) fn refuse_in_turn(&mut self, origin: &Origin, line: String) {
        self.print_in(Lane::of(origin), line);
    }

    fn print_in(&mut self, lane: Lane, line: String) {
        let host = self.host.clone();
        let output = self.output.clone();
        self.queue(Some(lane), async move { print_in_order(&host, &output, line).await });
    }

    /// Answers cards on the spot, so that later lines see the answer. Of the rest, says whether it is urgent.
    async fn triage(&self, origin: &Origin, ask: &Ask) -> Result<Option<bool>, Refusal> {
        match ask {
            Ask::Command { name, .. } => return Ok(Some(self.is_urgent(name))),
            Ask::Say { .. } => return Ok(Some(false)),
            Ask::Press { button, note } => {
                let caller = origin.caller(&self.host).await?;
                if let Press::Command(admitted) = self.host.press(&caller, button, note.as_deref()).await? {
                    return Ok(Some(self.is_urgent(admitted.command())));
                }
            }
            Ask::Answer { .. } => {}
        }
        carry_out(&self.host, origin, ask.clone()).await.map(|()| None)
    }

    fn queue(&mut self, lane: Option<Lane>, work: impl Future<Output = ()> + Send + 'static) {
        self.last_in_lane.retain(|_, task| !task.is_finished());
        let before = lane.as_ref().and_then(|lane| self.last_in_lane.remove(lane));
        let task = self.tasks.spawn(async move {
            if let Some(before) = before {
                let _however_it_ended = before.await;
            }
            work.await;
        });
        self.last_in_lane.extend(lane.map(|lane| (lane, task)));
    }
}

impl Lane {
    fn of(origin: &Origin) -> Self {
        Self::Turns { user: origin.person.id.clone(), place: origin.place.clone() }
    }
}

impl Origin {
    /// Whoever sits at the terminal.
    pub(crate) fn local(place: &str) -> Self {
        let person = Person::new(Person::LOCAL, Person::LOCAL, Vec::new());
        Self { person, place: place.to_owned(), request: String::new() }
    }

    pub(crate) async fn caller(&self, host: &Host) -> Result<Caller> {
        let mut caller = host.caller(self.person.clone(), &self.place).await?;
        caller.venue.is_private = true;
        Ok(caller)
    }
}

pub(crate) fn takes_files(host: &Host, command: &str) -> bool {
    host.command(command).is_some_and(|command| command.reads_files())
}

async fn carry_out(host: &Host, origin: &Origin, ask: Ask) -> Result<(), Refusal> {
    let caller = origin.caller(host).await?;
    match ask {
        Ask::Command { name, args, files } => {
            let admitted = host.admit(&caller, &name, &args).await?;
            if !files.is_empty() && !takes_files(host, &name) {
                return Err(Refusal::Invalid(format!(
                    "`{name}` takes no files, so it was not run. Send it without them."
                )));
            }
            let material = Material::new("", upload(host, &files).await?);
            admitted.with_material(material).run(&origin.request).await.map(drop)
        }
        Ask::Answer { card, choice, note } => {
            host.answer(&caller, card, &choice, note.as_deref()).await.map(drop)
        }
        Ask::Press { button, note } => match host.press(&caller, &button, note.as_deref()).await? {
            Press::Command(admitted) => admitted.run(&origin.request).await.map(drop),
            Press::Choice { card, choice } => {
                host.answer(&caller, card, &choice.name, note.as_deref()).await.map(drop)
            }
            _ => Err(Refusal::StaleButton),
        },
        Ask::Say { .. } if host.is_stopping() => Err(Error::NotRunning.into()),
        Ask::Say { text, files } => {
            match host.hear_message(caller, letter(host, text, &files).await?).await? {
                Hearing::Ignored => Err(Refusal::Invalid(format!(
                    "Nothing listens to you in `{}`. Speak in the place of a job that is yours to steer, or use a \
                 command: `help` lists them.",
                    origin.place
                ))),
                _ => Ok(()),
            }
        }
    }
}

/// Results come through the outbox and refusals do not, so a refusal waits for what is ahead of it there.
async fn print_in_order(host: &Host, output: &Output, line: String) {
    let _nothing_more_comes = host.delivered().await;
    output.print(host.redactor().redact(&line));
}
