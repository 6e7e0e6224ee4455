//! Has the cluster start a runner, and waits for it to connect.

use std::io;
use std::time::Duration;

use humantime::format_duration;
use threadwright_sandbox::remote::NewsListener;
use threadwright_sandbox::{Error, Limits, News, Result};
use tokio::time::{Instant, sleep};

use super::ClusterBackend;
use super::listener::{ConnectedRunner, RunnerListener};
use super::task::TaskGuard;
use crate::cluster::{Status, Task};
use crate::credentials::{RunnerCredentials, random};
use crate::protocol::VERSION;

/// Beside the sandbox's limit, for the runner itself.
const RUNNER_MEMORY: u64 = 256 << 20;
/// A cluster may be choosing a new leader. One that is away for longer is down.
const OUTAGE_WAIT: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

impl ClusterBackend {
    /// If a node goes down before its runner has connected, another task is started.
    pub(super) async fn place(
        &self,
        listener: &RunnerListener,
        tell: &NewsListener,
    ) -> Result<(ConnectedRunner, TaskGuard)> {
        let deadline = Instant::now() + self.config.start_timeout.min(Duration::from_hours(24 * 365));
        let no_randomness = |error: io::Error| Error::Invalid(error.to_string());
        loop {
            let mut expected = listener.expect_runner().map_err(no_randomness)?;
            let task = self.new_task(&expected.credentials).map_err(no_randomness)?;
            let guard = TaskGuard::new(&self.cluster, task.id.clone());
            let runner = tokio::select! {
                biased;
                runner = &mut expected.connected => Ok(runner.ok()),
                watched = self.watch(&task, deadline, tell) => watched.map(|()| None),
            };
            match runner {
                Ok(Some(runner)) if runner.version == VERSION => return Ok((runner, guard)),
                Ok(Some(runner)) => return Err(wrong_version(&runner)),
                Ok(None) => {}
                Err(error) => {
                    guard.remove().await;
                    return Err(error);
                }
            }
        }
    }

    fn new_task(&self, credentials: &RunnerCredentials) -> io::Result<Task> {
        // A limit that is off still needs a figure for placing.
        let or_usual = |limit: u64, usual: u64| if limit == 0 { usual } else { limit };
        let memory = or_usual(self.limits.memory.0, Limits::default().memory.0);
        Ok(Task {
            id: format!("{}{}", self.task_prefix, hex::encode(random::<8>()?)),
            env: credentials.to_env(),
            memory_bytes: memory.saturating_add(RUNNER_MEMORY),
            disk_bytes: or_usual(self.limits.disk.0, 1 << 30),
            avoid: self.lost_nodes.recent(),
        })
    }

    /// Starts the task and follows it until its runner can no longer come. If its node went down, that is no error.
    async fn watch(&self, task: &Task, deadline: Instant, tell: &NewsListener) -> Result<()> {
        let mut is_started = false;
        let mut shortage = None;
        let mut answered_at = Instant::now();
        let mut pause = FIRST_PAUSE;
        while Instant::now() < deadline {
            let status = match is_started {
                true => self.cluster.status(&task.id).await,
                false => self.cluster.start(task).await.map(|()| Status::Underway),
            };
            if status.is_ok() {
                is_started = true;
                answered_at = Instant::now();
            }
            let has_time = answered_at.elapsed() < OUTAGE_WAIT && Instant::now() + pause < deadline;
            match status {
                Ok(Status::Underway) => shortage = None,
                Ok(Status::NoRoom(why)) => {
                    if shortage.replace(why.clone()).is_none() {
                        tell(News::NoRoom(why));
                    }
                }
                Ok(Status::Lost) => return Ok(()),
                Ok(Status::Ended(last_output)) => return Err(self.ended_early(&last_output)),
                Err(error) if error.is_temporary && has_time => {}
                Err(error) => return Err(error.into()),
            }
            sleep(pause).await;
            pause = (pause * 3 / 2).min(LONGEST_PAUSE);
        }
        Err(self.timed_out(shortage))
    }

    fn ended_early(&self, last_output: &str) -> Error {
        let program = &self.config.program;
        let address = self.config.advertised();
        Error::Unavailable {
            cause: format!("its runner ended on the node before it reached the bot ({last_output})"),
            fix: format!("Every node needs this program at {program}, and must be able to reach {address}."),
        }
    }

    fn timed_out(&self, shortage: Option<String>) -> Error {
        let waited = format_duration(self.config.start_timeout);
        match shortage {
            Some(why) => Error::Unavailable {
                cause: format!("the cluster had no room for {waited}: {why}"),
                fix: "Add a node, lower `sandbox.limits` or `sandbox.nomad.cpu`, or raise \
                      `sandbox.nomad.start_timeout`."
                    .into(),
            },
            None => Error::Unavailable {
                cause: format!("no runner reached the bot within {waited}"),
                fix: format!("Check that the nodes are up, and can reach {}.", self.config.advertised()),
            },
        }
    }
}

fn wrong_version(ConnectedRunner { node, version, .. }: &ConnectedRunner) -> Error {
    Error::Unavailable {
        cause: format!("the node {node} has Threadwright {version}, and the bot has {VERSION}"),
        fix: "Install the bot's version on every node.".into(),
    }
}
