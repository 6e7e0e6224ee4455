//! Keeps a node's copy of a read-only mount as the host has it.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use threadwright_sandbox::Ended;
use threadwright_sandbox::remote::{FileStamp, FolderIndex, MountSource};

use super::connection::{RunnerConnection, unreadable};
use crate::blocking;
use crate::digest::{Digest, copy_and_digest};
use crate::protocol::{Order, Reply};

/// A file of this size is worth asking whether the node has it.
const LARGE: u64 = 64 << 10;
const MOST_DIGESTS: usize = 4096;
/// A repack may replace files as they are sent. The next pass finds the new ones.
const MOST_PASSES: usize = 3;

/// The digests of large files, shared by all sandboxes.
#[derive(Default)]
pub struct DigestCache(Mutex<HashMap<FileStamp, Digest>>);

impl DigestCache {
    async fn get(&self, stamp: &FileStamp, mut file: File) -> io::Result<Digest> {
        let known = self.0.lock().get(stamp).copied();
        if let Some(digest) = known {
            return Ok(digest);
        }
        let digest = blocking(move || copy_and_digest(&mut file, &mut io::sink())).await?;
        let mut digests = self.0.lock();
        if digests.len() >= MOST_DIGESTS {
            digests.clear();
        }
        Ok(*digests.entry(*stamp).or_insert(digest))
    }
}

pub struct MountSync {
    source: MountSource,
    sent: FolderIndex,
    /// `None` where nodes have no cache.
    digests: Option<Arc<DigestCache>>,
}

impl MountSync {
    pub fn new(source: MountSource, digests: Option<Arc<DigestCache>>) -> Self {
        Self { source, sent: FolderIndex::new(), digests }
    }

    /// Sends what has changed. `number` is its place among the sandbox's mounts.
    pub async fn refresh(&mut self, connection: &RunnerConnection, number: usize) -> Result<(), Ended> {
        // A toolchain has too many files to look through before each command.
        if self.source.is_fixed && !self.sent.is_empty() {
            return Ok(());
        }
        for _ in 0..MOST_PASSES {
            let files = self.source.files.clone();
            let mut found = blocking(move || files.scan()).await.map_err(unreadable)?;
            let changed: Vec<_> =
                found.iter().filter(|(path, stamp)| !stamp.is_in(&self.sent, path)).collect();
            if changed.is_empty() && found.len() == self.sent.len() {
                break;
            }
            for (path, stamp) in changed {
                let is_large = stamp.is_file() && stamp.size >= LARGE;
                if is_large && self.offer(connection, number, path, stamp).await? {
                    self.sent.insert(path.clone(), *stamp);
                }
            }
            let files = self.source.files.clone();
            let sent = std::mem::take(&mut self.sent);
            let mut channel = connection.order(Order::Apply { mount: Some(number) })?;
            let upload = connection.upload(&mut channel, move |sink| {
                files.write_layer(&sent, &mut found, sink)?;
                Ok(found)
            });
            self.sent = upload.await?;
        }
        Ok(())
    }

    /// Says whether the node now has the file. If not, it goes in the layer.
    async fn offer(
        &self,
        connection: &RunnerConnection,
        mount: usize,
        path: &Path,
        stamp: &FileStamp,
    ) -> Result<bool, Ended> {
        let Some(digests) = self.digests.as_ref().filter(|_| stamp.is_settled) else { return Ok(false) };
        let open = || self.source.files.open_file(path).map_err(unreadable);
        let Some(file) = open()? else { return Ok(false) };
        let digest = digests.get(stamp, file).await.map_err(unreadable)?;
        let mut channel =
            connection.order(Order::Offer { mount, path: path.into(), mode: stamp.mode, digest })?;
        match connection.reply(&mut channel.receiver).await? {
            Reply::Done => return Ok(true),
            Reply::NotCached => {}
            _ => return Err(connection.bad_answer()),
        }
        let Some(mut file) = open()? else { return Ok(false) };
        connection.upload(&mut channel, move |sink| io::copy(&mut file, sink)).await?;
        Ok(true)
    }
}
