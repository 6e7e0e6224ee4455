//! The host's side of sandboxes on a cluster.

mod connection;
mod files;
mod listener;
mod lost_nodes;
mod mounts;
mod placement;
mod sandbox;
mod task;

use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::join_all;
use threadwright_sandbox::remote::{RemoteBackend, RemoteHelper, RemoteSpec};
use threadwright_sandbox::{Error, Limits, News, Result};
use tokio::sync::OnceCell;

use crate::cluster::Cluster;
use crate::config::NomadConfig;
use crate::digest::digest_of;
use crate::nomad::{Nomad, TokenSource};
use connection::RunnerConnection;
use files::FileSync;
use listener::RunnerListener;
use lost_nodes::LostNodes;
use mounts::{DigestCache, MountSync};
use sandbox::NodeSandbox;
use task::TaskGuard;

/// Runs each sandbox as a task of a cluster. Making one opens no port and no connection.
pub struct ClusterBackend {
    cluster: Arc<dyn Cluster>,
    config: NomadConfig,
    limits: Limits,
    /// How the ids of this host's tasks begin. It comes from the address that they dial, which no other host has.
    task_prefix: String,
    listener: OnceCell<RunnerListener>,
    old_tasks_removed: OnceCell<()>,
    /// `None` where nodes have no cache.
    digests: Option<Arc<DigestCache>>,
    lost_nodes: Arc<LostNodes>,
}

impl ClusterBackend {
    /// For a Nomad cluster. Each task reserves what `limits` allow.
    pub fn nomad(config: NomadConfig, limits: Limits, token: Option<TokenSource>) -> Self {
        let address_digest = digest_of(config.advertised().as_bytes());
        Self {
            cluster: Arc::new(Nomad::new(config.clone(), token)),
            limits,
            task_prefix: format!("threadwright-{}-", hex::encode(&address_digest[..6])),
            listener: OnceCell::new(),
            old_tasks_removed: OnceCell::new(),
            digests: config.cache_dir.as_ref().map(|_| Arc::default()),
            lost_nodes: Arc::default(),
            config,
        }
    }

    async fn listener(&self) -> io::Result<&RunnerListener> {
        let listen = self.config.listen.ok_or_else(|| io::Error::other("no address is given"))?;
        self.listener.get_or_try_init(|| RunnerListener::bind(listen, self.config.advertised())).await
    }

    /// Removes the tasks that an earlier run left. Call it once the port is ours, and before any task is started.
    async fn remove_old_tasks(&self) -> Result<()> {
        let remove_all = || async {
            let ids = self.cluster.list(&self.task_prefix).await?;
            let tasks: Vec<_> = ids.into_iter().map(|id| TaskGuard::new(&self.cluster, id)).collect();
            join_all(tasks.iter().map(TaskGuard::remove)).await;
            Ok(())
        };
        self.old_tasks_removed.get_or_try_init(remove_all).await.copied()
    }
}

#[async_trait]
impl RemoteBackend for ClusterBackend {
    async fn check(&self) -> Result<()> {
        match self.listener().await {
            Ok(_) => self.remove_old_tasks().await?,
            // A bot that is running has the port, and its tasks are not this process's to remove.
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
            Err(error) => return Err(cannot_listen(error)),
        }
        self.check_from_outside().await
    }

    async fn check_from_outside(&self) -> Result<()> {
        self.cluster.list(&self.task_prefix).await?;
        Ok(())
    }

    async fn start(&self, spec: RemoteSpec) -> Result<RemoteHelper> {
        let tell = spec.listener;
        tell(News::Placing);
        let listener = self.listener().await.map_err(cannot_listen)?;
        self.remove_old_tasks().await?;
        let (runner, task) = self.place(listener, &tell).await?;

        let connection = Arc::new(RunnerConnection::new(runner.stream, runner.node, self.config.lost_after));
        let mounts = spec.mounts.into_iter().map(|source| MountSync::new(source, self.digests.clone()));
        let files = Arc::new(FileSync {
            connection: connection.clone(),
            mounts: mounts.collect::<Vec<_>>().into(),
            store: Some(spec.store).into(),
            is_disposable: spec.is_disposable,
            disk_limit: self.limits.disk.0,
        });
        let lost_nodes = self.lost_nodes.clone();
        let sandbox = NodeSandbox { connection, files, task, lost_nodes, listener: tell.clone() };
        match sandbox.launch(&self.config, spec.settings).await {
            Ok((channel, info)) => {
                tell(News::Placed(sandbox.connection.node.clone()));
                Ok(RemoteHelper { channel, info, sandbox: Arc::new(sandbox) })
            }
            Err(reason) => Err(Error::Ended(sandbox.release(reason).await)),
        }
    }
}

fn cannot_listen(error: io::Error) -> Error {
    Error::Unavailable {
        cause: format!("the bot cannot listen for runners ({error})"),
        fix: "Give `sandbox.nomad.listen` an address of this machine, with a free port.".into(),
    }
}
