//! A surface that writes down what it is asked to do, and fails when told to.

use async_trait::async_trait;
use parking_lot::Mutex;
use threadwright_host::surface::{Delivery, Failure, Kind, Surface, Thread};
use threadwright_host::{Mention, Span};

type Fault = Box<dyn Fn(&str) -> Option<Failure> + Send>;

#[derive(Default)]
pub struct Chat {
    /// Every try at a post or an edit, whether or not it worked.
    pub tries: Mutex<Vec<Delivery>>,
    lines: Mutex<Vec<String>>,
    fault: Mutex<Option<Fault>>,
}

impl Chat {
    /// From now on, fails whatever starts like this in the transcript.
    pub fn fail(&self, start: &'static str, failure: Failure) {
        self.fail_with(move |line| line.starts_with(start).then(|| failure.clone()));
    }

    pub fn fail_with(&self, fault: impl Fn(&str) -> Option<Failure> + Send + 'static) {
        *self.fault.lock() = Some(Box::new(fault));
    }

    pub fn mend(&self) {
        *self.fault.lock() = None;
    }

    /// What has been done since the last look.
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.lines.lock())
    }

    pub fn shows(&self, words: &str) -> bool {
        self.lines.lock().iter().any(|line| line.contains(words))
    }

    /// The id of the latest button with this label.
    pub fn button(&self, label: &str) -> String {
        let tries = self.tries.lock();
        let mut buttons = tries.iter().rev().flat_map(|delivery| &delivery.message.buttons);
        buttons.find(|button| button.label == label).expect("a button with that label").id.clone()
    }

    fn attempt(&self, line: String) -> Result<(), Failure> {
        if let Some(failure) = self.fault.lock().as_ref().and_then(|fault| fault(&line)) {
            return Err(failure);
        }
        self.lines.lock().push(line);
        Ok(())
    }

    fn deliver(&self, verb: &str, delivery: &Delivery) -> Result<(), Failure> {
        self.tries.lock().push(delivery.clone());
        self.attempt(format!("{verb} {}: {}", delivery.address, shown(delivery)))
    }
}

pub fn outage() -> Failure {
    Failure::Retry { why: "The chat is down.".into(), after: None }
}

pub fn forbidden() -> Failure {
    Failure::Refused("Missing permission.".into())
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
        self.attempt(format!("open {}: {}", thread.parent, thread.title))?;
        Ok(format!("thread-{}", thread.place))
    }

    async fn post(&self, delivery: &Delivery) -> Result<String, Failure> {
        self.deliver("post", delivery).map(|()| delivery.nonce.clone())
    }

    async fn edit(&self, _receipt: &str, delivery: &Delivery) -> Result<(), Failure> {
        self.deliver("edit", delivery)
    }

    async fn archive(&self, address: &str) -> Result<(), Failure> {
        self.attempt(format!("archive {address}"))
    }
}
