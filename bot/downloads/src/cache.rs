//! The cache of packages, which only the host writes. It holds what registries answered, never what a sandbox sent.
//!
//! An entry is one file: a line of JSON, then the package. The file's time is that of its last use.

use std::fs;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use hyper::header::{self, HeaderMap, HeaderName};
use parking_lot::Mutex;
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use threadwright_support::disk_space;
use tokio::io::AsyncBufReadExt;
use tokio::task::spawn_blocking;
use tokio_util::io::ReaderStream;
use url::Url;

use crate::Token;

pub type Pieces = BoxStream<'static, io::Result<Bytes>>;

/// Some registries let a version be replaced, so one that does not call its file immutable is asked again.
const FRESH_FOR: Duration = Duration::from_hours(24);
/// The cache never takes the last of the disk, which the store needs more.
const LEFT_FREE: u64 = 1 << 30;
/// How much of a package is read or written at a time.
const PIECE: usize = 256 << 10;
const KEPT_HEADERS: [HeaderName; 4] =
    [header::CACHE_CONTROL, header::CONTENT_TYPE, header::ETAG, header::LAST_MODIFIED];
const PUBLIC: &str = "public";
const PRIVATE: &str = "private";
const DRAFTS: &str = "drafts";

pub struct Cache {
    folder: PathBuf,
    limit: u64,
    /// The bytes of all entries, once they have been counted.
    size: Mutex<Option<u64>>,
}

#[derive(Serialize, Deserialize)]
struct Label {
    headers: Vec<(String, String)>,
    expires: Option<SystemTime>,
}

/// An entry that is being written. Dropping it leaves nothing.
struct Draft {
    cache: Arc<Cache>,
    file: NamedTempFile,
    entry: PathBuf,
}

impl Cache {
    pub fn new(folder: PathBuf, limit: u64) -> Self {
        // A crash may have left some.
        let _ = fs::remove_dir_all(folder.join(DRAFTS));
        Self { folder, limit, size: Mutex::new(None) }
    }

    /// Where a package is kept. What was fetched with a token is found only with the same token.
    pub fn entry(&self, url: &Url, token: Option<&Token>) -> Option<PathBuf> {
        let part = if token.is_some() { PRIVATE } else { PUBLIC };
        let key = format!("{} {url}", token.map(Token::fingerprint).unwrap_or_default());
        (self.limit > 0).then(|| self.folder.join(part).join(hex::encode(digest(&SHA256, key.as_bytes()))))
    }

    /// The headers and the package, unless the entry is missing, damaged or out of date.
    pub async fn open(entry: PathBuf) -> Option<(HeaderMap, Pieces)> {
        let open = move || {
            let file = fs::File::open(entry)?;
            file.set_modified(SystemTime::now())?;
            io::Result::Ok((file.metadata()?.len(), file))
        };
        let (size, file) = spawn_blocking(open).await.ok()?.ok()?;
        let mut file = tokio::io::BufReader::new(tokio::fs::File::from_std(file));
        let mut line = String::new();
        file.read_line(&mut line).await.ok()?;
        let label: Label = serde_json::from_str(&line).ok()?;
        if label.expires.is_some_and(|time| time < SystemTime::now()) {
            return None;
        }
        let parse = |(name, value): &(String, String)| Some((name.parse().ok()?, value.parse().ok()?));
        let mut headers: HeaderMap = label.headers.iter().filter_map(parse).collect();
        headers.insert(header::CONTENT_LENGTH, size.checked_sub(line.len() as u64)?.into());
        Some((headers, ReaderStream::with_capacity(file, PIECE).boxed()))
    }

    /// Passes a 200 answer's body on, and keeps it if it comes whole. A failure to keep it fails no download.
    pub async fn keep(self: Arc<Self>, entry: PathBuf, headers: &HeaderMap, body: Pieces) -> Pieces {
        let Some(label) = Label::of(headers) else { return body };
        let length = text_of(headers, &header::CONTENT_LENGTH).parse::<u64>().ok();
        let Some(draft) = aside(move || Draft::begin(self, entry, &label)).await else { return body };
        let copy =
            Copy { body: body.fuse().boxed(), draft: Some(draft), unwritten: Vec::new(), left: length };
        stream::try_unfold(copy, Copy::next).boxed()
    }

    /// Counts a new entry, and past the limit removes those that were used longest ago.
    fn count(&self, added: u64) -> io::Result<()> {
        let mut size = self.size.lock();
        *size = size.map(|size| size + added).filter(|size| *size <= self.limit);
        if size.is_some() {
            return Ok(());
        }
        let mut entries = [PUBLIC, PRIVATE].map(|part| entries_in(&self.folder.join(part))).concat();
        let mut total: u64 = entries.iter().map(|(_, size, _)| size).sum();
        // With room to spare, so that not every download lists the folders.
        let goal = if total > self.limit { self.limit / 5 * 4 } else { total };
        entries.sort();
        for (_, length, path) in entries {
            if total <= goal {
                break;
            }
            fs::remove_file(path)?;
            total -= length;
        }
        *size = Some(total);
        Ok(())
    }
}

/// Each entry's last use, size and path.
fn entries_in(folder: &Path) -> Vec<(SystemTime, u64, PathBuf)> {
    let describe = |entry: fs::DirEntry| {
        let metadata = entry.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len(), entry.path()))
    };
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(describe).collect()
}

fn text_of(headers: &HeaderMap, name: &HeaderName) -> String {
    headers.get_all(name).iter().flat_map(|value| value.to_str()).collect::<Vec<_>>().join(",")
}

impl Label {
    /// `None` if an answer with these headers is not to be kept.
    fn of(headers: &HeaderMap) -> Option<Self> {
        let control = text_of(headers, &header::CACHE_CONTROL).to_lowercase();
        let says = |word: &str| control.split(',').any(|said| said.trim() == word);
        let is_forbidden = says("no-store") || says("no-cache") || says("max-age=0");
        // A network's login page may answer for any address.
        let is_page = text_of(headers, &header::CONTENT_TYPE).starts_with("text/html");
        if is_forbidden || is_page || headers.contains_key(header::CONTENT_ENCODING) {
            return None;
        }
        let kept = KEPT_HEADERS.iter().filter(|name| headers.contains_key(*name));
        Some(Self {
            headers: kept.map(|name| (name.to_string(), text_of(headers, name))).collect(),
            expires: (!says("immutable")).then(|| SystemTime::now() + FRESH_FOR),
        })
    }
}

impl Draft {
    fn begin(cache: Arc<Cache>, entry: PathBuf, label: &Label) -> io::Result<Self> {
        let drafts = cache.folder.join(DRAFTS);
        fs::create_dir_all(&drafts)?;
        let mut file = NamedTempFile::new_in(drafts)?;
        file.write_all(&[serde_json::to_vec(label)?, b"\n".into()].concat())?;
        Ok(Self { cache, file, entry })
    }

    fn write(mut self, bytes: &[u8]) -> io::Result<Self> {
        // One package must not push all others out.
        let is_too_large = self.file.stream_position()? + bytes.len() as u64 > self.cache.limit / 4;
        if is_too_large || disk_space(self.file.path())?.free < LEFT_FREE {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.file.write_all(bytes)?;
        Ok(self)
    }

    fn finish(mut self) -> io::Result<()> {
        // Otherwise a power cut could leave a package with holes, for every later job.
        self.file.as_file().sync_data()?;
        let size = self.file.stream_position()?;
        self.entry.parent().map_or(Ok(()), fs::create_dir_all)?;
        self.file.persist(&self.entry)?;
        self.cache.count(size)
    }
}

/// A body on its way to both a client and a draft.
struct Copy {
    body: Pieces,
    draft: Option<Draft>,
    unwritten: Vec<u8>,
    /// How much is still to come, if the server said.
    left: Option<u64>,
}

impl Copy {
    async fn next(mut self) -> io::Result<Option<(Bytes, Self)>> {
        let piece = self.body.try_next().await?;
        if let Some(draft) = self.draft.take() {
            let bytes = piece.as_deref().unwrap_or_default();
            self.unwritten.extend_from_slice(bytes);
            self.left = self.left.map(|left| left.saturating_sub(bytes.len() as u64));
            // Nobody asks for more once all of the stated length has been sent.
            if piece.is_none() || self.left == Some(0) {
                let bytes = std::mem::take(&mut self.unwritten);
                aside(move || draft.write(&bytes)?.finish()).await;
            } else if self.unwritten.len() >= PIECE {
                let bytes = std::mem::take(&mut self.unwritten);
                self.draft = aside(move || draft.write(&bytes)).await;
            } else {
                self.draft = Some(draft);
            }
        }
        Ok(piece.map(|piece| (piece, self)))
    }
}

async fn aside<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> Option<T> {
    let outcome = spawn_blocking(work).await.ok()?;
    outcome.inspect_err(|error| tracing::debug!(%error, "a package was not kept in the cache")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn put(cache: &Arc<Cache>, name: &str, headers: &[(&str, &str)], pieces: Vec<io::Result<Bytes>>) {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let body = stream::iter(pieces).boxed();
        let passed = cache.clone().keep(entry(cache, name), &headers.collect(), body).await;
        let _ = passed.try_collect::<Vec<_>>().await;
    }

    async fn get(cache: &Cache, name: &str) -> Option<Vec<u8>> {
        let (_, body) = Cache::open(entry(cache, name)).await?;
        Some(body.try_collect::<Vec<_>>().await.unwrap().concat())
    }

    fn entry(cache: &Cache, name: &str) -> PathBuf {
        cache.entry(&format!("https://pkg.example.test/{name}").parse().unwrap(), None).unwrap()
    }

    fn bytes(length: usize) -> Vec<io::Result<Bytes>> {
        vec![Ok(vec![b'\n'; length].into())]
    }

    #[tokio::test]
    async fn it_stays_within_its_limit_and_keeps_what_is_in_use() {
        let folder = tempfile::tempdir().unwrap();
        for name in 0..30 {
            // As after a restart, for some.
            let cache = Arc::new(Cache::new(folder.path().into(), 10_000));
            for name in [format!("{name}"), format!("{name}b")] {
                put(&cache, &name, &[], bytes(1000)).await;
                assert_eq!(get(&cache, "0").await.unwrap().len(), 1000);
                let entries = entries_in(&folder.path().join(PUBLIC));
                assert!(entries.iter().map(|(_, size, _)| size).sum::<u64>() <= 10_000);
            }
        }
        let cache = Cache::new(folder.path().into(), 10_000);
        assert!(get(&cache, "1").await.is_none() && get(&cache, "29b").await.is_some());
    }

    #[tokio::test]
    async fn only_a_whole_package_that_may_be_kept_is_kept() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Arc::new(Cache::new(folder.path().into(), 4 << 20));
        let cut = vec![Ok(vec![0; PIECE].into()), Err(io::ErrorKind::UnexpectedEof.into())];
        put(&cache, "cut", &[], cut).await;
        put(&cache, "large", &[], bytes(1 << 20)).await;
        put(&cache, "forbidden", &[("cache-control", "private, No-Store")], bytes(1)).await;
        put(&cache, "page", &[("content-type", "text/html; charset=utf-8")], bytes(1)).await;
        assert!(entries_in(&folder.path().join(PUBLIC)).is_empty());
        assert!(entries_in(&folder.path().join(DRAFTS)).is_empty());

        put(&cache, "long", &[], (0..5).flat_map(|_| bytes(100_000)).collect()).await;
        assert_eq!(get(&cache, "long").await.unwrap().len(), 500_000);
        let old = Label { headers: Vec::new(), expires: Some(SystemTime::UNIX_EPOCH) };
        Draft::begin(cache.clone(), entry(&cache, "long"), &old).unwrap().finish().unwrap();
        assert_eq!(get(&cache, "long").await, None);
    }
}
