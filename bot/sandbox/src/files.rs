//! Files inside a sandbox. The helper follows each path, so the host never follows one that a worker made.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::wire::{self, Channel, Item, Note, Receiver, Request};
use crate::{Backend, Error, Result, Sandbox};

/// About 20,000 paths.
const LONGEST_FILE_LIST: u64 = 1 << 20;

/// What [`Sandbox::read_file`] found.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FileContents {
    /// The start of the file, up to the limit.
    pub bytes: Vec<u8>,
    /// The size of the whole file.
    pub size: u64,
    /// Its path with every link followed.
    pub real_path: PathBuf,
}

impl FileContents {
    /// Whether the file goes on past `bytes`.
    pub fn is_truncated(&self) -> bool {
        self.size > self.bytes.len() as u64
    }
}

/// In all of these, a relative path inside starts at the workspace.
impl Sandbox {
    /// Reads at most `limit` bytes of a regular file.
    pub async fn read_file(&self, path: impl AsRef<Path>, limit: u64) -> Result<FileContents> {
        let path = self.workspace_path().join(path);
        let mut channel = self.link.open(Request::Read { path: path.clone().into(), limit }).await?;
        let (real_path, size) = self.file_note(&mut channel.receiver).await?;
        let mut bytes = Vec::new();
        self.receive(&mut channel.receiver, &mut bytes, &path, limit).await?;
        Ok(FileContents { bytes, size, real_path })
    }

    /// The path with every link followed. The file and its folders need not exist.
    pub async fn resolve_path(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let path = self.workspace_path().join(path).into();
        let mut channel = self.link.open(Request::Resolve { path }).await?;
        Ok(self.file_note(&mut channel.receiver).await?.0)
    }

    /// Creates or replaces a file, wholly or not at all, and returns its real path.
    ///
    /// Missing folders are made, links are followed, and an existing file keeps its mode. One with several hard
    /// links is overwritten in place, once all of the contents have arrived.
    pub async fn write_file(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        self.write(path.as_ref(), 0o644, contents.as_ref(), path.as_ref()).await
    }

    /// Streams a host file of at most `limit` bytes to a path inside, as `write_file` would. Returns its size.
    pub async fn copy_in(&self, host: impl AsRef<Path>, inside: impl AsRef<Path>, limit: u64) -> Result<u64> {
        let host = host.as_ref();
        let file = tokio::fs::File::open(host).await.map_err(Error::host("read", host))?;
        let size = file.metadata().await.map_err(Error::host("read", host))?.len();
        if size > limit {
            return Err(Error::TooLarge { path: host.to_owned(), limit });
        }
        self.write(inside.as_ref(), 0o644, file.take(size), host).await?;
        Ok(size)
    }

    /// Streams a file of at most `limit` bytes to a host file, which appears only when whole. Returns its size.
    pub async fn copy_out(
        &self,
        inside: impl AsRef<Path>,
        host: impl AsRef<Path>,
        limit: u64,
    ) -> Result<u64> {
        let inside = self.workspace_path().join(inside);
        let host = host.as_ref();
        // One byte more shows a file that grew past the limit while it was read.
        let request = Request::Read { path: inside.clone().into(), limit: limit.saturating_add(1) };
        let mut channel = self.link.open(request).await?;
        if self.file_note(&mut channel.receiver).await?.1 > limit {
            return Err(Error::TooLarge { path: inside, limit });
        }
        let draft = tempfile::NamedTempFile::new_in(host.parent().unwrap_or(host));
        let (file, draft) = draft.map_err(Error::host("write", host))?.into_parts();
        let size =
            self.receive(&mut channel.receiver, tokio::fs::File::from_std(file), &inside, limit).await?;
        draft.persist(host).map_err(|failure| Error::host("write", host)(failure.error))?;
        Ok(size)
    }

    /// Runs `work`, and also returns which of the workspace's files any command opened, moved, linked or changed
    /// meanwhile. Those that were empty count too, and those that are new do not. An error means that it is not known.
    pub async fn files_used_during<T>(&self, work: impl Future<Output = T>) -> (T, Result<Vec<PathBuf>>) {
        let watch = self.begin_watch().await;
        let outcome = work.await;
        (outcome, async { self.end_watch(watch?).await }.await)
    }

    async fn begin_watch(&self) -> Result<Channel> {
        let mut channel =
            self.link.open(Request::WatchOpens { folder: self.workspace_path().into() }).await?;
        match self.link.answer(&mut channel.receiver).await {
            Some(Item::Note(Note::Started)) => Ok(channel),
            other => Err(self.link.failure(other).await),
        }
    }

    async fn end_watch(&self, mut channel: Channel) -> Result<Vec<PathBuf>> {
        // If the helper closed the channel, it said why first.
        let _ = channel.sender.note(&Note::End).await;
        let mut list = Vec::new();
        self.receive(&mut channel.receiver, &mut list, "the list of files".as_ref(), LONGEST_FILE_LIST)
            .await?;
        let paths = list.split(|byte| *byte == 0).filter(|path| !path.is_empty());
        Ok(paths.map(|path| OsStr::from_bytes(path).into()).collect())
    }

    pub(crate) async fn write(
        &self,
        path: &Path,
        mode: u32,
        source: impl AsyncRead + Unpin,
        source_name: &Path,
    ) -> Result<PathBuf> {
        let path = self.workspace_path().join(path);
        if self.read_only_workspace
            && self.backend == Backend::None
            && self.resolve_path(&path).await?.starts_with(self.workspace_path())
        {
            return Err(Error::Inside(format!(
                "Cannot write {}: the workspace is read-only",
                path.display()
            )));
        }
        let Channel { sender, mut receiver } =
            self.link.open(Request::Write { path: path.into(), mode }).await?;
        match wire::send_stream(&sender, source).await {
            Err(error) if !sender.is_closed() && error.kind() != io::ErrorKind::BrokenPipe => {
                Err(Error::host("read", source_name)(error))
            }
            // If the helper closed the channel, it said why first.
            _ => {
                let (real_path, _) = self.file_note(&mut receiver).await?;
                self.checkpoint().await.map(|()| real_path)
            }
        }
    }

    async fn file_note(&self, receiver: &mut Receiver) -> Result<(PathBuf, u64)> {
        match self.link.answer(receiver).await {
            Some(Item::Note(Note::File { real_path, size })) => Ok((real_path.into(), size)),
            other => Err(self.link.failure(other).await),
        }
    }

    async fn receive(
        &self,
        receiver: &mut Receiver,
        mut sink: impl AsyncWrite + Unpin,
        path: &Path,
        limit: u64,
    ) -> Result<u64> {
        let mut size = 0;
        loop {
            match self.link.answer(receiver).await {
                Some(Item::Data(bytes)) if !bytes.is_empty() => {
                    size += bytes.len() as u64;
                    if size > limit {
                        return Err(Error::TooLarge { path: path.to_owned(), limit });
                    }
                    sink.write_all(&bytes).await.map_err(Error::host("save a copy of", path))?;
                }
                Some(Item::Note(Note::End)) => {
                    return sink.flush().await.map(|()| size).map_err(Error::host("save a copy of", path));
                }
                other => return Err(self.link.failure(other).await),
            }
        }
    }
}
