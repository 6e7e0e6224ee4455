//! Has the cluster start a runner, waits for it to dial, and sees its task removed at the end.

use std::sync::Arc;
use std::time::Duration;

use humantime_serde::re::humantime::format_duration;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use super::door::{Arrival, Door};
use super::{Listener, News, Remote};
use crate::remote::cluster::{Cluster, Fault, Status, Task};
use crate::remote::ticket::{self, EDITION};
use crate::{Error, Limits, Result};

/// Beside the sandbox's limit, for the runner itself.
const RUNNER_MEMORY: u64 = 256 << 20;
/// A cluster may be choosing a new leader. One that is away for longer is down.
const OUTAGE_WAIT: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
const REMOVAL_WAIT: Duration = Duration::from_secs(3);

/// A task that the cluster may have. It is removed when this is dropped.
pub struct Placement {
    cluster: Arc<dyn Cluster>,
    id: Option<String>,
}

impl Placement {
    pub fn new(cluster: &Arc<dyn Cluster>, id: String) -> Self {
        Self { cluster: cluster.clone(), id: Some(id) }
    }

    /// Waits only a moment. A cluster that is down is asked again for an hour, and then at the host's next start.
    pub async fn remove(mut self) {
        if let Some(removal) = self.begin_removal() {
            let _goes_on = tokio::time::timeout(REMOVAL_WAIT, removal).await;
        }
    }

    fn begin_removal(&mut self) -> Option<JoinHandle<()>> {
        let (cluster, id) = (self.cluster.clone(), self.id.take()?);
        Some(tokio::runtime::Handle::try_current().ok()?.spawn(async move {
            for doubling in 0..12 {
                match cluster.stop(&id).await {
                    Ok(()) => return,
                    Err(fault) if fault.is_passing => sleep(Duration::from_secs(1 << doubling)).await,
                    Err(Fault { cause, .. }) => {
                        return tracing::warn!(cause, id, "a task was left in the cluster");
                    }
                }
            }
        }))
    }
}

impl Drop for Placement {
    fn drop(&mut self) {
        self.begin_removal();
    }
}

impl Remote {
    pub(super) async fn place(&self, door: &Door, listener: &Listener) -> Result<(Arrival, Placement)> {
        let deadline = Instant::now() + self.config.start_timeout.min(Duration::from_hours(24 * 365));
        loop {
            let no_randomness = |error: std::io::Error| Error::Invalid(error.to_string());
            let mut invitation = door.invite().map_err(no_randomness)?;
            let id = format!("{}{}", self.prefix, hex::encode(ticket::random::<8>().map_err(no_randomness)?));
            // A limit that is off still needs a figure for placing.
            let or_usual = |limit: u64, usual: u64| if limit == 0 { usual } else { limit };
            let task = Task {
                id: id.clone(),
                env: invitation.ticket.to_env(),
                memory_bytes: or_usual(self.limits.memory.0, Limits::default().memory.0)
                    .saturating_add(RUNNER_MEMORY),
                disk_bytes: or_usual(self.limits.disk.0, 1 << 30),
                avoid: self.lately_lost(),
            };
            let placement = Placement::new(&self.cluster, id);
            let arrival = tokio::select! {
                biased;
                arrival = &mut invitation.arrival => arrival.ok(),
                watched = self.watch(&task, deadline, listener) => match watched {
                    Ok(()) => None,
                    Err(error) => {
                        placement.remove().await;
                        return Err(error);
                    }
                },
            };
            match arrival {
                Some(arrival) if arrival.edition == EDITION => return Ok((arrival, placement)),
                Some(Arrival { edition, node, .. }) => {
                    return Err(Error::Unavailable {
                        cause: format!(
                            "the node {node} has Threadwright {edition}, and the host has {EDITION}"
                        ),
                        fix: "Install the host's release on every node.".into(),
                    });
                }
                None => {}
            }
        }
    }

    /// Starts the task and follows it until its runner can no longer come. If its node went down, that is no error.
    async fn watch(&self, task: &Task, deadline: Instant, listener: &Listener) -> Result<()> {
        let (mut is_started, mut shortage) = (false, None);
        let (mut answered_at, mut pause) = (Instant::now(), Duration::from_millis(250));
        while Instant::now() < deadline {
            let status = match is_started {
                true => self.cluster.status(&task.id).await,
                false => self.cluster.start(task).await.map(|()| Status::Underway),
            };
            if status.is_ok() {
                (is_started, answered_at) = (true, Instant::now());
            }
            match status {
                Ok(Status::Underway) => shortage = None,
                Ok(Status::NoRoom(why)) => {
                    if shortage.replace(why.clone()).is_none() {
                        listener(News::NoRoom(why));
                    }
                }
                Ok(Status::Lost) => return Ok(()),
                Ok(Status::Ended(last_words)) => {
                    return Err(Error::Unavailable {
                        cause: format!(
                            "its runner ended on the node before it reached the host ({last_words})"
                        ),
                        fix: format!(
                            "Every node needs this program at {}, and must be able to reach {}.",
                            self.config.program,
                            self.config.advertised()
                        ),
                    });
                }
                Err(fault)
                    if fault.is_passing
                        && answered_at.elapsed() < OUTAGE_WAIT
                        && Instant::now() + pause < deadline => {}
                Err(fault) => return Err(fault.into()),
            }
            sleep(pause).await;
            pause = (pause * 3 / 2).min(LONGEST_PAUSE);
        }
        let waited = format_duration(self.config.start_timeout);
        Err(match shortage {
            Some(why) => Error::Unavailable {
                cause: format!("the cluster had no room for {waited}: {why}"),
                fix: "Add a node, lower `sandbox.limits` or `sandbox.nomad.cpu`, or raise `sandbox.nomad.start_timeout`.".into(),
            },
            None => Error::Unavailable {
                cause: format!("no runner reached the host within {waited}"),
                fix: format!("Check that the nodes are up, and can reach {}.", self.config.advertised()),
            },
        })
    }
}
