//! A surface that writes down what it is asked to do, and fails when told to.

use std::collections::HashMap;

use async_trait::async_trait;
use parking_lot::Mutex;
use threadwright_host::surface::{Delivery, Failure, Kind, Surface, Thread};
use threadwright_host::{Mention, Person, Span};

type Fault = Box<dyn Fn(&str) -> Option<Failure> + Send>;

/// The chat of a [`Bot`](crate::Bot). Each thing that it does is a line, such as
/// `post lobby: ✗ *Title* First line / second line [Button] <file.txt: content> ping:owner`, where `✗` marks a
/// command that failed. The other verbs are `edit`, `open` and `archive`.
#[derive(Default)]
pub struct Chat {
    pub(crate) roles: Mutex<HashMap<String, Vec<String>>>,
    tries: Mutex<Vec<Delivery>>,
    /// Each with whether it is a command's result.
    lines: Mutex<Vec<(String, bool)>>,
    fault: Mutex<Option<Fault>>,
}

impl Chat {
    /// From now on, fails whatever line starts like this. Looking up someone's roles is `roles` and their id.
    pub fn fail(&self, start: &'static str, failure: Failure) {
        self.fail_with(move |line| line.starts_with(start).then(|| failure.clone()));
    }

    /// From now on, fails the lines for which this gives a failure.
    pub fn fail_with(&self, fault: impl Fn(&str) -> Option<Failure> + Send + 'static) {
        *self.fault.lock() = Some(Box::new(fault));
    }

    /// Stops failing.
    pub fn mend(&self) {
        *self.fault.lock() = None;
    }

    /// The lines since the last look. Results do not queue with the rest, so they are put last.
    pub fn take(&self) -> Vec<String> {
        let mut lines = std::mem::take(&mut *self.lines.lock());
        lines.sort_by_key(|(_, is_result)| *is_result);
        lines.into_iter().map(|(line, _)| line).collect()
    }

    /// Whether a line since the last look has these words.
    pub fn shows(&self, words: &str) -> bool {
        self.lines.lock().iter().any(|(line, _)| line.contains(words))
    }

    /// Every try at a post or an edit, whole, whether or not it worked.
    pub fn tries(&self) -> Vec<Delivery> {
        self.tries.lock().clone()
    }

    /// The id of the latest button with this label.
    pub fn button(&self, label: &str) -> String {
        let tries = self.tries.lock();
        let mut buttons = tries.iter().rev().flat_map(|delivery| &delivery.message.buttons);
        let found = buttons.find(|button| button.label == label);
        found.unwrap_or_else(|| panic!("no message has had a button [{label}]")).id.clone()
    }

    pub(crate) fn roles_of(&self, who: &str) -> Vec<String> {
        self.roles.lock().get(who).cloned().unwrap_or_default()
    }

    fn check(&self, line: &str) -> Result<(), Failure> {
        self.fault.lock().as_ref().and_then(|fault| fault(line)).map_or(Ok(()), Err)
    }

    fn attempt(&self, line: String, is_result: bool) -> Result<(), Failure> {
        self.check(&line).map(|()| self.lines.lock().push((line, is_result)))
    }

    fn deliver(&self, verb: &str, delivery: &Delivery) -> Result<(), Failure> {
        self.tries.lock().push(delivery.clone());
        let is_result = matches!(delivery.kind, Kind::Result { .. });
        self.attempt(format!("{verb} {}: {}", delivery.address, shown(delivery)), is_result)
    }
}

fn shown(delivery: &Delivery) -> String {
    let message = &delivery.message;
    let mut text = message.text.to_string();
    for span in message.text.spans() {
        if let Span::Time(at) = span {
            text = text.replace(&at.format("%Y-%m-%d %H:%M UTC").to_string(), "(time)");
        }
    }
    let failed = matches!(delivery.kind, Kind::Result { ok: false, .. }).then(|| "✗".to_owned());
    let title = message.title.iter().map(|title| format!("*{title}*"));
    let buttons = message.buttons.iter().map(|button| format!("[{}]", button.label));
    let files =
        message.files.iter().map(|file| format!("<{}: {}>", file.name, String::from_utf8_lossy(&file.bytes)));
    let pings = message.pings.iter().map(|ping| match ping {
        Mention::User(id) => format!("ping:{id}"),
        Mention::Role(id) => format!("ping-role:{id}"),
    });
    let parts = failed.into_iter().chain(title).chain([text.replace('\n', " / ")]);
    parts.chain(buttons).chain(files).chain(pings).collect::<Vec<_>>().join(" ")
}

#[async_trait]
impl Surface for Chat {
    fn name(&self) -> &'static str {
        "chat"
    }

    async fn open_thread(&self, thread: &Thread) -> Result<String, Failure> {
        self.attempt(format!("open {}: {}", thread.parent, thread.title), false)?;
        Ok(format!("thread-{}", thread.place))
    }

    async fn post(&self, delivery: &Delivery) -> Result<String, Failure> {
        self.deliver("post", delivery).map(|()| delivery.nonce.clone())
    }

    async fn edit(&self, _receipt: &str, delivery: &Delivery) -> Result<(), Failure> {
        self.deliver("edit", delivery)
    }

    async fn roles_now(&self, person: &Person, _address: &str) -> Result<Vec<String>, Failure> {
        self.check(&format!("roles {}", person.id)).map(|()| self.roles_of(&person.id))
    }

    async fn archive(&self, address: &str) -> Result<(), Failure> {
        self.attempt(format!("archive {address}"), false)
    }
}
