//! A small plugin with one of everything that a surface must carry.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::json;
use threadwright_host::{
    Access, Arg, Button, ButtonStyle, Call, Caller, Command, Error, Heard, Hearing, Host, Message, Plugin,
    Registry, Reply, Result, Suggestion, Text, Tier, Tone, Upload,
};
use tokio::sync::Semaphore;

use crate::DiscordConfig;

#[derive(Clone)]
pub struct InboundMessage {
    pub caller: Caller,
    pub is_addressed: bool,
    pub files: Vec<Upload>,
}

#[derive(Clone)]
pub struct Kit {
    /// What `show`, `peek` and `slow` reply.
    pub reply: Arc<Mutex<Message>>,
    /// `slow` takes a permit before it replies, and `guarded` one before it is admitted.
    pub go: Arc<Semaphore>,
    /// What the listener took, in order.
    pub heard: Arc<Mutex<Vec<String>>>,
    /// The same, with all that came with it.
    pub letters: Arc<Mutex<Vec<InboundMessage>>>,
    pub extra_command: bool,
}

impl Default for Kit {
    fn default() -> Self {
        let reply = Arc::new(Mutex::new(Message::new("Done.")));
        Self {
            reply,
            go: Arc::new(Semaphore::new(0)),
            heard: Arc::default(),
            letters: Arc::default(),
            extra_command: false,
        }
    }
}

impl Plugin for Kit {
    fn name(&self) -> &str {
        "kit"
    }

    fn register(&self, registry: &mut Registry) -> Result<()> {
        registry.settings("discord", |config| config.section::<DiscordConfig>("discord"))?;
        let replying = |name: &str, waits: bool| {
            let kit = self.clone();
            Command::new(name, "Reply as the test says", Tier::Member, move |_| {
                let kit = kit.clone();
                async move {
                    if waits {
                        kit.go.acquire().await.unwrap().forget();
                    }
                    Ok(Reply::new(kit.reply.lock().clone()))
                }
            })
        };
        registry.command(replying("show", false));
        registry.command(replying("peek", false).private());
        registry.command(replying("slow", true));
        registry.command(replying("deploy", false).hold("Deploying needs an owner."));
        let go = self.go.clone();
        registry.command(replying("guarded", false).access(move |_| {
            let go = go.clone();
            async move {
                drop(go.acquire().await);
                Ok(Access::Tier)
            }
        }));
        if self.extra_command {
            registry.command(replying("extra", false));
        }
        registry.command(
            Command::new("task", "Start a job", Tier::Owner, task)
                .first_step(1, "starts a job")
                .arg(Arg::text("repo", "Where to work").suggest(repos))
                .arg(Arg::long_text("task", "What to do"))
                .arg(Arg::integer("tries", "How often").optional().suggest(tries))
                .arg(Arg::flag("draft", "Whether it is a draft")),
        );
        registry.command(Command::new("stop", "Stop a job", Tier::Owner, async |call| {
            Ok(Reply::new(Message::new(Text::from("Stopped by ").person(&call.caller().person).plain("."))))
        }));
        let (kit, host) = (self.clone(), registry.host().clone());
        registry.listener(move |heard| listen(kit.clone(), host.clone(), heard));
        Ok(())
    }
}

pub fn progress(step: &str) -> Message {
    let stop = Button::command("Stop", "stop", json!({})).style(ButtonStyle::Stop);
    Message::new(step).title("Working").tone(Tone::Working).button(stop)
}

async fn task(call: Call) -> Result<Reply> {
    let (repo, task) = (call.required("repo")?.to_owned(), call.required("task")?.to_owned());
    if repo == "acme/missing" {
        return Err(Error::user("There is no `acme/missing`."));
    }
    let (tries, draft) = (call.args().integer("tries").unwrap_or(1), call.args().flag("draft"));
    let place = call.caller().place.clone();
    call.commit(move |tx| {
        let thread = tx.thread(&place, "job", &repo)?;
        tx.progress(&thread, thread.as_str(), progress("Starting"))?;
        let text = Text::from(format!("Tries: {tries}. Draft: {draft}. See ")).place(&thread).quote(task);
        Ok(Reply::new(Message::new(text)))
    })
    .await
}

async fn repos(_: Call, typed: String) -> Result<Vec<Suggestion>> {
    let all = [
        Suggestion::new("acme/app", "acme/app, on main"),
        Suggestion::new("acme/wordy", "word ".repeat(40)),
        Suggestion::new(format!("acme/{}", "x".repeat(100)), "too long a value"),
        Suggestion::new("other/site", ""),
    ];
    Ok(all.into_iter().filter(|it| it.value.starts_with(&typed)).collect())
}

async fn tries(call: Call, _: String) -> Result<Vec<Suggestion>> {
    Ok(vec![Suggestion::new("3", format!("three, for {}", call.args().text("repo").unwrap_or("any")))])
}

async fn listen(kit: Kit, host: Host, heard: Heard) -> Result<Hearing> {
    if host.tier_of(&heard.caller.person) < Some(Tier::Admin) {
        return Ok(Hearing::Ignored);
    }
    let Heard { caller, text, is_addressed, files, .. } = heard.clone();
    heard
        .commit(move |_| {
            kit.letters.lock().push(InboundMessage { caller, is_addressed, files });
            kit.heard.lock().push(text);
            Ok(Hearing::Taken)
        })
        .await
}
