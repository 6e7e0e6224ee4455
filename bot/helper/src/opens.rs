//! Finds which of a folder's files commands use. It may name too many, and fails where it might name too few.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use crate::wire::{Channel, Closed, Item, Note};

/// The kernel holds 16,384 events by default, which takes a program far longer than this to cause.
const TICK: Duration = Duration::from_millis(10);

/// Tells of a file that was moved, replaced or given a second name, none of which needs it opened.
type Stamp = (u64, u64, i64, i64);

struct Watch {
    root: PathBuf,
    inotify: OwnedFd,
    /// By the kernel's number for each watch, from the root.
    folders: HashMap<i32, PathBuf>,
    unused: HashMap<PathBuf, Stamp>,
    used: BTreeSet<PathBuf>,
}

pub async fn watch(root: &Path, channel: Channel) -> io::Result<()> {
    let Channel { sender, mut receiver } = channel;
    let mut watch = Watch::begin(root)?;
    sender.note(&Note::Started).await?;
    loop {
        match tokio::time::timeout(TICK, receiver.next()).await {
            Ok(Some(Item::Note(Note::End))) => break,
            Ok(_) => return Err(Closed.into()),
            Err(_) => watch.take_events()?,
        }
    }
    let mut list = Vec::new();
    for path in watch.finish()? {
        list.extend_from_slice(path.as_os_str().as_bytes());
        list.push(0);
    }
    sender.data(&list).await?;
    Ok(sender.note(&Note::End).await?)
}

impl Watch {
    fn begin(root: &Path) -> io::Result<Self> {
        let mut watch = Self {
            root: root.to_owned(),
            inotify: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?,
            folders: HashMap::new(),
            unused: HashMap::new(),
            used: BTreeSet::new(),
        };
        let mut unread = vec![PathBuf::new()];
        while let Some(folder) = unread.pop() {
            for entry in fs::read_dir(root.join(&folder))? {
                let entry = entry?;
                let path = folder.join(entry.file_name());
                let metadata = entry.metadata()?;
                if metadata.is_dir() {
                    unread.push(path);
                } else if metadata.len() == 0 || entry.file_name() == ".rustc_info.json" {
                    // `test -s` learns all about an empty file without opening it. The other marks an earlier build,
                    // which a program may find to be enough.
                    watch.used.insert(path);
                } else {
                    watch.unused.insert(path, stamp(&metadata));
                }
            }
            let number = inotify::add_watch(&watch.inotify, root.join(&folder), WatchFlags::OPEN)?;
            watch.folders.insert(number, folder);
            // The walk itself opens folders.
            watch.take_events()?;
        }
        Ok(watch)
    }

    fn take_events(&mut self) -> io::Result<()> {
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        loop {
            let event = match events.next() {
                Err(Errno::AGAIN) => return Ok(()),
                event => event?,
            };
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                return Err(io::Error::other("files were opened too fast to follow"));
            }
            if let Some((folder, name)) = self.folders.get(&event.wd()).zip(event.file_name()) {
                let path = folder.join(OsStr::from_bytes(name.to_bytes()));
                self.used.extend(self.unused.remove_entry(&path).map(|(path, _)| path));
            }
        }
    }

    fn finish(mut self) -> io::Result<BTreeSet<PathBuf>> {
        self.take_events()?;
        for (path, before) in self.unused {
            if !fs::symlink_metadata(self.root.join(&path)).is_ok_and(|now| stamp(&now) == before) {
                self.used.insert(path);
            }
        }
        Ok(self.used)
    }
}

fn stamp(metadata: &Metadata) -> Stamp {
    (metadata.ino(), metadata.nlink(), metadata.ctime(), metadata.ctime_nsec())
}
