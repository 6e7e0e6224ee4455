//! One sandbox on a node, as the host sees it: its launch and its end.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use threadwright_sandbox::remote::{Channel, HelperInfo, LaunchSettings, NewsListener, RemoteSandbox};
use threadwright_sandbox::{Ended, News};

use super::connection::RunnerConnection;
use super::files::FileSync;
use super::lost_nodes::LostNodes;
use super::task::TaskGuard;
use crate::config::NomadConfig;
use crate::protocol::{Order, Reply};

/// How long a node has to say that every process is gone, before it is cut off.
const STOP_WAIT: Duration = Duration::from_secs(60);
const LONGEST_OUTPUT: usize = 2000;

/// Dropping it cuts the node off and removes its task.
pub struct NodeSandbox {
    pub connection: Arc<RunnerConnection>,
    pub files: Arc<FileSync>,
    pub task: TaskGuard,
    pub lost_nodes: Arc<LostNodes>,
    pub listener: NewsListener,
}

impl NodeSandbox {
    /// Gives the node the sandbox's files, and has it start the helper. The channel is the helper's stream.
    pub async fn launch(
        &self,
        config: &NomadConfig,
        settings: LaunchSettings,
    ) -> Result<(Channel, HelperInfo), Ended> {
        let connection = &self.connection;
        let launch = async {
            let cache = config.cache_dir.as_ref().map(|folder| (folder.into(), config.cache_size.0));
            let mut begun = connection.order(Order::Begin { lost_after: config.lost_after, cache })?;
            connection.expect_done(&mut begun.receiver).await?;
            tokio::try_join!(self.files.restore(), self.files.refresh_mounts())?;
            let mut channel = connection.order(Order::Launch(settings))?;
            match connection.reply(&mut channel.receiver).await? {
                Reply::Launched(info) => Ok((channel, info)),
                _ => Err(connection.bad_answer()),
            }
        };
        connection.limit_time(launch).await
    }

    /// Returns once every process is gone, with `reason` made more exact.
    async fn stop(&self, reason: &Ended) -> Result<Ended, Ended> {
        let mut channel = self.connection.order(Order::Stop)?;
        let reply = tokio::time::timeout(STOP_WAIT, self.connection.reply(&mut channel.receiver)).await;
        let Ok(Ok(Reply::Stopped { limit, last_output })) = reply else {
            return Err(self.connection.close_as_lost("it did not stop the sandbox"));
        };
        Ok(match (reason, limit, last_output) {
            (Ended::HelperDied(_), Some(limit), _) => Ended::Limit(limit),
            (Ended::HelperDied(_), _, Some(output)) => {
                Ended::HelperDied(output.chars().take(LONGEST_OUTPUT).collect())
            }
            _ => reason.clone(),
        })
    }

    /// Cuts the node off and frees the state folder, before anyone hears of the end.
    pub async fn release(&self, reason: Ended) -> Ended {
        self.connection.close();
        self.files.store.lock().await.take();
        self.task.remove().await;
        if let Ended::NodeLost { node, cause } = &reason {
            tracing::warn!(node, cause, "a node was lost");
            self.lost_nodes.add(node);
            (self.listener)(News::Lost(node.clone()));
        }
        reason
    }
}

impl Drop for NodeSandbox {
    fn drop(&mut self) {
        // A transfer in a task of its own may still hold the connection.
        self.connection.close();
    }
}

#[async_trait]
impl RemoteSandbox for NodeSandbox {
    async fn refresh_mounts(&self) -> Result<(), Ended> {
        self.files.refresh_mounts().await
    }

    async fn checkpoint(&self) -> Result<(), Ended> {
        self.files.checkpoint().await
    }

    async fn lost(&self) -> Ended {
        self.connection.closed().await;
        self.connection.bad_answer()
    }

    async fn finish(&self, reason: Ended) -> Ended {
        let reason = match self.stop(&reason).await {
            Ok(reason) => {
                if let Err(failure) = self.checkpoint().await {
                    tracing::warn!(%failure, "a sandbox's files stay as they were after its last command");
                }
                reason
            }
            // Cut off is as good as stopped.
            Err(_) if reason == Ended::Stopped => reason,
            Err(lost) => lost,
        };
        self.release(reason).await
    }
}
