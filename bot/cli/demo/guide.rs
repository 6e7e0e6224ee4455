//! A plugin that says, at each stage of the demo, what has happened and what to type next.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use threadwright_host::{Call, CardId, Hold, Host, Message, PlaceId, Plugin, Registry, Result, Text};
use tokio::sync::Mutex;

use super::{REPO, repository};

/// No event tells of a new card, so the guide looks for one this often.
const LOOK_EVERY: Duration = Duration::from_millis(50);

const WELCOME: &str = "\
The worker here replays a recording: no model is called. The sandbox, the cards, the checks and the push are real.
It all happens in a temporary folder, which is removed when you leave with `exit`.";

const CARD: &str = "\
A worker asks before anything risky, on a card like the one above. Nothing runs until you answer.
Type `y` to approve, or `n` to decline. Here it only deletes a test's output, so either is fine.";

const REPORT: &str = "\
The bot did not take the worker's word. It ran the tests itself on a clean checkout, and then ran the new test
on the old code, where it failed. Nothing is pushed yet. (The tokens are what a model would have used.)
Type the diff's key, such as `a1`, to read it. Then type the key before Push, such as `b3`.";

/// These would replay the recording where it does not fit.
const NOT_RECORDED: [&str; 3] = ["repo_add", "repo_ask", "workflow_run"];
const ONLY_ONE_TASK: &str =
    "The demo has a recording of one task only. To use this command, leave and run `threadwright chat`.";

const PUSHED: &str = "Type `exit` to leave.";

pub(super) struct Guide {
    pub remote: PathBuf,
}

pub(super) fn welcome() -> Text {
    let bug = format!("`{REPO}` has a bug: it prints 1205 cents as $12.5. To send a worker to fix it, type:");
    Text::new()
        .strong("Threadwright demo")
        .line()
        .then(Text::prose(WELCOME))
        .plain("\n\n")
        .strong("Step 1 of 4: the task")
        .line()
        .then(Text::prose(&bug))
        .plain("\n\n  ")
        .code(format!("repo_task {REPO} Fix the price"))
        .plain("\n\n")
}

impl Plugin for Guide {
    fn name(&self) -> &str {
        "demo"
    }

    fn register(&self, registry: &mut Registry) -> Result<()> {
        registry.hold_rule("demo.recording", async |call: Call| {
            Ok(NOT_RECORDED.contains(&call.command()).then(|| Hold::deny(ONLY_ONE_TASK)))
        });

        let cards = Cards { host: registry.host().clone(), explained: Arc::default() };
        let watched = cards.clone();
        registry.task("demo.cards", move || watched.clone().explain_each());
        // Piped input waits while the bot is busy, so its answer comes after the explanation.
        registry.busy_while(move || {
            let cards = cards.clone();
            async move { Ok(cards.unexplained().await?.is_some()) }
        });

        let host = registry.host().clone();
        registry.subscribe("job.ended", move |job| {
            let has_proof = job["tests"]["new"][0]["fails_on_base"] == true;
            let host = host.clone();
            async move {
                if !has_proof {
                    return Ok(());
                }
                tell(&host, "Step 3 of 4: the report", Text::prose(REPORT)).await
            }
        });

        let host = registry.host().clone();
        let remote = self.remote.clone();
        registry.subscribe("push.landed", move |_| {
            let log = repository::log(&remote);
            let host = host.clone();
            async move {
                let text =
                    Text::prose("Exactly the reported commit has landed. This is `git log` on the remote:");
                tell(&host, "Step 4 of 4: the push", text.block("", log?).then(Text::prose(PUSHED))).await
            }
        });
        Ok(())
    }
}

#[derive(Clone)]
struct Cards {
    host: Host,
    explained: Arc<Mutex<Vec<CardId>>>,
}

impl Cards {
    async fn unexplained(&self) -> Result<Option<CardId>> {
        let open = self.host.open_cards().await?;
        let explained = self.explained.lock().await;
        Ok(open.iter().find(|card| card.kind == "hold" && !explained.contains(&card.id)).map(|card| card.id))
    }

    async fn explain_each(self) -> Result<()> {
        loop {
            if let Some(card) = self.unexplained().await? {
                tell(&self.host, "Step 2 of 4: a card", Text::prose(CARD)).await?;
                self.explained.lock().await.push(card);
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }
}

async fn tell(host: &Host, title: &str, text: Text) -> Result<()> {
    let message = Message::new(text).title(title);
    host.write(move |tx| tx.post(&PlaceId::channel("main"), message)).await
}
