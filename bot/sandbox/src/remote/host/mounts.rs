//! Keeps a node's copy of the read-only mounts as the host has them.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::line::{Line, unreadable};
use crate::remote::layer::{Index, Source, Stamp};
use crate::remote::protocol::{Digest, Order, Reply, aside, copy_and_digest, send_with};
use crate::spec::Mount;
use crate::{Ended, Error, Result};

/// A file of this size is worth asking whether the node has it.
const LARGE: u64 = 64 << 10;
const MOST_DIGESTS: usize = 4096;
/// A repack may replace files as they are sent. The next pass finds the new ones.
const MOST_PASSES: usize = 3;

/// The digests of large files, shared by all sandboxes. `None` where nodes have no cache.
pub type Digests = Option<Arc<Mutex<HashMap<Stamp, Digest>>>>;

pub struct Mounted {
    pub name: OsString,
    source: Arc<Source>,
    sent: Index,
    is_fixed: bool,
}

impl Mounted {
    pub fn new(mount: &Mount, hidden: &[PathBuf]) -> Result<Self> {
        let path = &mount.host;
        let open = || {
            let (real, hidden) = (path.canonicalize()?, real_paths(hidden));
            let (folder, name) = real
                .parent()
                .zip(real.file_name())
                .filter(|_| !hidden.contains(&real))
                .ok_or_else(|| io::Error::other("it is hidden from sandboxes"))?;
            let source = Arc::new(Source::of_mount(folder, name, &hidden)?);
            io::Result::Ok(Self {
                name: name.to_owned(),
                source,
                sent: Index::new(),
                is_fixed: mount.is_fixed,
            })
        };
        open().map_err(Error::host("mount", path))
    }

    /// Sends what has changed. `number` is its place among the sandbox's mounts.
    pub async fn refresh(&mut self, line: &Line, number: usize, digests: &Digests) -> Result<(), Ended> {
        // A toolchain has too many files to look through before each command.
        if self.is_fixed && !self.sent.is_empty() {
            return Ok(());
        }
        for _ in 0..MOST_PASSES {
            let source = self.source.clone();
            let mut found = aside(move || source.scan()).await.map_err(|error| unreadable(&error))?;
            let changed: Vec<_> =
                found.iter().filter(|(path, stamp)| !stamp.is_in(&self.sent, path)).collect();
            if changed.is_empty() && found.len() == self.sent.len() {
                break;
            }
            for (path, stamp) in changed {
                if stamp.is_file()
                    && stamp.size >= LARGE
                    && self.offer(line, number, path, stamp, digests).await?
                {
                    self.sent.insert(path.clone(), *stamp);
                }
            }
            let (source, sent) = (self.source.clone(), std::mem::take(&mut self.sent));
            let mut channel = line.order(Order::Apply { mount: Some(number) })?;
            let layer = send_with(&channel.sender, move |sink| {
                source.write_layer(&sent, &mut found, sink).map(|()| found)
            });
            self.sent = line.sent(layer.await, &mut channel.receiver).await?;
        }
        Ok(())
    }

    /// Says whether the node now has the file. If not, it goes in the layer.
    async fn offer(
        &self,
        line: &Line,
        mount: usize,
        path: &Path,
        stamp: &Stamp,
        digests: &Digests,
    ) -> Result<bool, Ended> {
        let Some(digests) = digests.as_ref().filter(|_| stamp.is_settled) else { return Ok(false) };
        let open = || self.source.open_file(path).map_err(|error| unreadable(&error));
        let known = digests.lock().get(stamp).copied();
        let digest = match (known, open()?) {
            (_, None) => return Ok(false),
            (Some(digest), _) => digest,
            (None, Some(mut file)) => {
                let digest = aside(move || copy_and_digest(&mut file, &mut io::sink())).await;
                let (digest, mut digests) = (digest.map_err(|error| unreadable(&error))?, digests.lock());
                if digests.len() >= MOST_DIGESTS {
                    digests.clear();
                }
                *digests.entry(*stamp).or_insert(digest)
            }
        };
        let mut channel = line.order(Order::Offer { mount, path: path.into(), mode: stamp.mode, digest })?;
        match (line.reply(&mut channel.receiver).await?, open()?) {
            (Reply::Done, _) => Ok(true),
            (Reply::Lacking, None) => Ok(false),
            (Reply::Lacking, Some(mut file)) => {
                let sent = send_with(&channel.sender, move |sink| io::copy(&mut file, sink)).await;
                line.sent(sent, &mut channel.receiver).await.map(|_| true)
            }
            _ => Err(line.garbled()),
        }
    }
}

/// Both a link and what it leads to.
fn real_paths(paths: &[PathBuf]) -> Vec<PathBuf> {
    let in_real_folder = |path: &Path| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    let absolute = paths.iter().filter_map(|path| std::path::absolute(path).ok());
    absolute.flat_map(|path| [path.canonicalize().ok(), in_real_folder(&path)]).flatten().collect()
}
