//! A turn whose sandboxes run on a cluster. After a lost node it goes on as it does after a restart.

use std::future::pending;

use futures::future::BoxFuture;
use serde_json::json;
use threadwright_host::{Text, Tx};
use threadwright_worker::sandbox::News;

use super::{MOST_STARTS, Next};
use crate::assignment::{Interrupt, Runner};
use crate::context::{Core, billing};
use crate::live::Now;
use crate::model::{CommandState, Event, Failure, Job, Outcome};
use crate::store::journal;

const FOR_THE_WORKER: &str = "From the host: the sandbox's machine was lost, and this is another. The files are as \
after your last finished call, and your background processes are gone.";

/// Lines for the progress message, each after a line break.
pub(super) fn notices(job: &Job, now: &Now) -> Text {
    let mut text = Text::new();
    if let Some(node) = &now.lost_node {
        text = text.plain("\nThe node ").code(node).plain(" was lost. All finished steps were kept.");
    }
    if let Some(why) = now.shortage.as_ref().filter(|_| job.is_active()) {
        text = text.plain(format!("\nWaiting for room in the cluster: {why}."));
    }
    text
}

impl Runner<'_> {
    /// Runs a step of a turn. It is dropped, and begun again, after a lost node or a Stop in the wait for one.
    pub(super) async fn on_any_node(
        &self,
        step: BoxFuture<'_, Result<Next, Interrupt>>,
    ) -> Result<Next, Interrupt> {
        self.live.news.send_replace(None);
        let mut news = self.live.news.subscribe();
        let was_stopped = self.live.stop.is_cancelled();
        let lost = async {
            loop {
                if let Some(News::Lost(node)) = news.borrow_and_update().clone() {
                    return node;
                }
                let _sender_outlives_this = news.changed().await;
            }
        };
        let stopped_while_placing = async {
            self.live.stop.cancelled().await;
            if was_stopped {
                pending::<()>().await;
            }
            // The sandbox that saves the work comes next, and is not worth asking for twice unless it must wait.
            if !is_waiting(&self.live.news.borrow()) {
                self.until_news(|news| matches!(news, Some(News::NoRoom(_)))).await;
            }
        };
        let shut_down_while_placing = async {
            self.core.host.stopping().await;
            self.until_news(is_waiting).await;
        };
        let node = tokio::select! {
            biased;
            node = lost => node,
            () = stopped_while_placing => return Ok(Next::Step),
            () = shut_down_while_placing => return Err(Interrupt::ShuttingDown),
            outcome = step => return outcome,
        };
        billing::bill_pending_usage(self.core, self.id, self.live).await;
        self.live.in_call.send_replace(false);
        self.live.update(|now| (now.thinking, now.lost_node) = (false, Some(node.clone())));
        let id = self.id;
        let core = self.core.clone();
        let noted = self.core.host.write_retrying(move |tx| note_loss(&core, tx, id, &node));
        match noted.await? {
            job if job.turn.starts > MOST_STARTS => Err(Failure::new(
                "It lost one node after another without finishing a step. Check the cluster, and whether the job \
                 goes over `sandbox.limits.memory`. Its work is kept, and Resume tries again.",
            )
            .into()),
            _ => Ok(Next::Step),
        }
    }

    async fn until_news(&self, fits: fn(&Option<News>) -> bool) {
        let mut news = self.live.news.subscribe();
        let _sender_outlives_this = news.wait_for(fits).await;
    }
}

/// No sandbox of the turn is running then, so its steps can be dropped.
fn is_waiting(news: &Option<News>) -> bool {
    matches!(news, Some(News::Placing | News::NoRoom(_)))
}

fn note_loss(core: &Core, tx: &Tx<'_>, id: i64, node: &str) -> threadwright_host::Result<Job> {
    tx.audit(None, "job.node_lost", json!({ "job": id, "node": node }))?;
    let mut job = Job::load(tx, id)?;
    core.apply(tx, &mut job, Event::Start)?;
    if job.turn.command == Some(CommandState::Started) {
        let why = "Its node was lost while the command ran, so its outcome is unknown. It was not run again; \
                   Resume does that.";
        core.apply(tx, &mut job, Event::WorkEnded(Outcome::Failed(Failure::new(why))))?;
    }
    if job.turn.needs_worker() && job.workspace.unsaved && job.is_working() {
        journal::tell(tx, id, FOR_THE_WORKER)?;
    }
    Ok(job)
}
