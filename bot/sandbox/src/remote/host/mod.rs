//! The host's side of a sandbox on a cluster.

mod door;
mod line;
mod mounts;
mod node;
mod placement;

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::io::DuplexStream;
use tokio::sync::OnceCell;

pub use node::Node;

use super::cluster::Cluster;
use super::config::NomadConfig;
use super::protocol::{Launch, Order, Reply, copy_and_digest};
use super::store::Store;
use crate::state::blocking;
use crate::wire::{self, CHUNK};
use crate::{Ended, Error, Limit, Limits, Result, SandboxConfig, Spec, launch};
use door::Door;
use line::Line;
use mounts::{Digests, Mounted};
use node::Tenancy;
use placement::Placement;

/// The cluster may take a while to notice that a node is down, and would place sandboxes there meanwhile.
const AVOID_FOR: Duration = Duration::from_mins(5);
const MOST_AVOIDED: usize = 16;

/// What becomes of a sandbox on a cluster. See [`Spec::on_news`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum News {
    /// The cluster is being asked for a node.
    Placing,
    /// It has none for now, for this reason.
    NoRoom(String),
    /// The sandbox is on the node with this name.
    Placed(String),
    /// That node is gone, and the state folder is free for a new sandbox. This comes before any call fails.
    Lost(String),
}

pub type Listener = Arc<dyn Fn(News) + Send + Sync>;

pub struct Remote {
    cluster: Arc<dyn Cluster>,
    config: NomadConfig,
    limits: Limits,
    read_only: Vec<PathBuf>,
    pub hidden: Mutex<Vec<PathBuf>>,
    /// Of the ids of this host's tasks. It comes from the address that they dial, which no other host has.
    prefix: String,
    door: OnceCell<Door>,
    swept: OnceCell<()>,
    digests: Digests,
    lost: Mutex<VecDeque<(String, Instant)>>,
}

/// A helper that runs on a node, and has yet to be set up.
pub struct Opened {
    pub stream: DuplexStream,
    pub env: BTreeMap<String, String>,
    pub watched: Vec<Limit>,
    pub node: Arc<Node>,
    pub tenancy: Tenancy,
}

impl Remote {
    pub fn new(cluster: impl Cluster, config: &SandboxConfig, hidden: Vec<PathBuf>) -> Self {
        let digest = copy_and_digest(&mut config.nomad.advertised().as_bytes(), &mut io::sink());
        Self {
            cluster: Arc::new(cluster),
            config: config.nomad.clone(),
            limits: config.limits,
            read_only: config.read_only.clone(),
            hidden: hidden.into(),
            prefix: format!("threadwright-{}-", hex::encode(&digest.unwrap_or_default()[..6])),
            door: OnceCell::new(),
            swept: OnceCell::new(),
            digests: config.nomad.cache_dir.as_ref().map(|_| Arc::default()),
            lost: Mutex::default(),
        }
    }

    /// Asks the cluster whether it is there and takes the token. It waits for no node.
    pub async fn check(&self) -> Result<()> {
        match self.door().await {
            // A bot that is running has the port, and its tasks are not this process's to remove.
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
            door => {
                door.map_err(|error| self.cannot_listen(&error))?;
                self.sweep().await?;
            }
        }
        self.ask().await
    }

    pub async fn ask(&self) -> Result<()> {
        Ok(self.cluster.list(&self.prefix).await.map(drop)?)
    }

    async fn door(&self) -> io::Result<&Door> {
        let listen = self.config.listen.ok_or_else(|| io::Error::other("no address is given"))?;
        self.door.get_or_try_init(|| Door::open(listen, self.config.advertised())).await
    }

    fn cannot_listen(&self, error: &io::Error) -> Error {
        Error::Unavailable {
            cause: format!("the host cannot listen for runners ({error})"),
            fix: "Give `sandbox.nomad.listen` an address of this machine, with a free port.".into(),
        }
    }

    /// Removes the tasks that an earlier run left. Call it with the door open, and before any task is started.
    async fn sweep(&self) -> Result<()> {
        let sweep = async || {
            let left = self.cluster.list(&self.prefix).await?;
            futures::future::join_all(left.into_iter().map(|id| Placement::new(&self.cluster, id).remove()))
                .await;
            Ok(())
        };
        self.swept.get_or_try_init(sweep).await.copied()
    }

    fn note_lost(&self, node: &str) {
        let mut lost = self.lost.lock();
        lost.retain(|(name, _)| name != node);
        lost.push_front((node.to_owned(), Instant::now()));
        lost.truncate(MOST_AVOIDED);
    }

    fn lately_lost(&self) -> Vec<String> {
        let lost = self.lost.lock();
        let lately = lost.iter().filter(|(name, when)| !name.is_empty() && when.elapsed() < AVOID_FOR);
        lately.map(|(name, _)| name.clone()).collect()
    }

    /// Gets a node, gives it the sandbox's files, and has it start the helper.
    pub async fn open(
        self: &Arc<Self>,
        spec: &Spec,
        limits: Limits,
        trust_files: &[PathBuf],
    ) -> Result<Opened> {
        let (hidden, local) = (self.hidden.lock().clone(), spec.clone());
        // The node may be this machine, or share its disks.
        let hidden_there = hidden.iter().flat_map(std::path::absolute).map(Into::into).collect();
        let (store, mounts) = blocking(move || {
            local.mounts.iter().try_for_each(launch::check_mount)?;
            let mounts = local.mounts.iter().map(|mount| Mounted::new(mount, &hidden));
            Ok((Store::open(&local.state)?, mounts.collect::<Result<Vec<_>>>()?))
        })
        .await?;
        let texts = |paths: &[PathBuf]| paths.iter().map(Into::into).collect();
        let names = mounts.iter().map(|mounted| mounted.name.clone());
        let launch = Launch {
            read_only_workspace: spec.read_only_workspace,
            checkout_name: spec.checkout_name.clone(),
            mounts: names.zip(spec.mounts.iter().map(|mount| mount.inside.clone().into())).collect(),
            hidden: hidden_there,
            read_only: texts(&self.read_only),
            programs: texts(&spec.programs),
            trust_files: texts(trust_files),
            limits: [limits.memory.0, limits.processes, limits.disk.0, limits.output.0],
        };

        let listener = spec.listener.clone().unwrap_or_else(|| Arc::new(drop));
        listener(News::Placing);
        let door = self.door().await.map_err(|error| self.cannot_listen(&error))?;
        self.sweep().await?;
        let (arrival, placement) = self.place(door, &listener).await?;
        let node = Arc::new(Node {
            line: Line::new(arrival.stream, arrival.node, self.config.lost_after),
            mounts: mounts.into(),
            digests: self.digests.clone(),
            store: Some(store).into(),
            is_disposable: spec.is_disposable,
            disk_limit: self.limits.disk.0,
        });
        let tenancy = Tenancy {
            node: node.clone(),
            placement,
            remote: self.clone(),
            listener: listener.clone(),
            _closer: node.line.closer(),
        };
        let (channel, env, watched) = match node.line.in_time(self.move_in(&node, launch)).await {
            Ok(launched) => launched,
            Err(reason) => {
                return Err(match tenancy.leave(reason).await {
                    Ended::HelperDied(cause) => launch::diagnose(crate::Backend::Nomad, cause),
                    reason => Error::Ended(reason),
                });
            }
        };
        listener(News::Placed(node.line.node.clone()));
        let (stream, far) = tokio::io::duplex(CHUNK);
        tokio::spawn(wire::relay(channel, far));
        Ok(Opened { stream, env, watched, node, tenancy })
    }

    async fn move_in(
        &self,
        node: &Arc<Node>,
        launch: Launch,
    ) -> Result<(wire::Channel, BTreeMap<String, String>, Vec<Limit>), Ended> {
        let cache = self.config.cache_dir.as_ref().map(|folder| (folder.into(), self.config.cache_size.0));
        let mut begun = node.line.order(Order::Begin { lost_after: self.config.lost_after, cache })?;
        node.line.done(&mut begun.receiver).await?;
        tokio::try_join!(node.restore(), node.refresh_mounts())?;
        let mut channel = node.line.order(Order::Launch(launch))?;
        match node.line.reply(&mut channel.receiver).await? {
            Reply::Launched { env, watched } => Ok((channel, env, watched)),
            _ => Err(node.line.garbled()),
        }
    }
}
