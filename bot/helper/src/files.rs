//! Reads and writes files for the host, with the view and the rights that commands have.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use crate::wire::{CHUNK, Channel, Closed, Item, Note, Sender};

const MOST_LINKS: u32 = 40;

pub async fn read(path: &Path, limit: u64, sender: &Sender) -> io::Result<()> {
    let real_path = fs::canonicalize(path)?;
    // Opening a device can have effects, so look first; and look again, in case it was swapped.
    require_regular(&fs::metadata(&real_path)?)?;
    let flags = libc::O_NONBLOCK | libc::O_NOCTTY | libc::O_NOFOLLOW;
    let file = File::options().read(true).custom_flags(flags).open(&real_path)?;
    let metadata = file.metadata()?;
    require_regular(&metadata)?;
    if rustix::fs::fstatfs(&file)?.f_type == rustix::fs::PROC_SUPER_MAGIC {
        // There `self` is the helper.
        return Err(io::Error::other("files under /proc can be read only by a command"));
    }
    sender.note(&Note::File { real_path: real_path.into(), size: metadata.len() }).await?;
    let mut file = file.take(limit);
    let mut buffer = vec![0; CHUNK];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(sender.note(&Note::End).await?),
            length => sender.data(&buffer[..length]).await?,
        }
    }
}

pub async fn resolve(path: &Path, sender: &Sender) -> io::Result<()> {
    Ok(sender.note(&Note::File { real_path: real_path(path)?.into(), size: 0 }).await?)
}

/// The file is replaced only once all of it has come, so a write that is cut short loses nothing.
pub async fn write(path: &Path, new_mode: u32, channel: Channel) -> io::Result<()> {
    let Channel { sender, mut receiver } = channel;
    let real_path = real_path(path)?;
    let permissions = match fs::metadata(&real_path) {
        Ok(metadata) => {
            require_regular(&metadata)?;
            rustix::fs::access(&real_path, rustix::fs::Access::WRITE_OK)?;
            metadata.permissions()
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => Permissions::from_mode(new_mode),
        Err(error) => return Err(error),
    };
    let folder = real_path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    fs::create_dir_all(folder)?;
    // The kind alone, since the full text would name the temporary file.
    let mut draft = tempfile::NamedTempFile::new_in(folder).map_err(|error| error.kind())?;
    let mut size = 0;
    loop {
        match receiver.next().await {
            Some(Item::Data(bytes)) => {
                draft.as_file_mut().write_all(&bytes)?;
                size += bytes.len() as u64;
            }
            Some(Item::Note(Note::End)) => break,
            _ => return Err(Closed.into()),
        }
    }
    draft.as_file().set_permissions(permissions)?;
    if fs::metadata(&real_path).is_ok_and(|old| old.nlink() > 1) {
        // A new file in its place would leave its other names behind.
        fs::copy(draft.path(), &real_path)?;
    } else {
        draft.persist(&real_path)?;
    }
    Ok(sender.note(&Note::File { real_path: real_path.into(), size }).await?)
}

fn require_regular(metadata: &Metadata) -> io::Result<()> {
    match metadata {
        _ if metadata.is_file() => Ok(()),
        _ if metadata.is_dir() => Err(io::Error::other("it is a folder")),
        _ => Err(io::Error::other("it is a pipe, socket or device, not a regular file")),
    }
}

/// Like `canonicalize`, for a path whose end, or whose link's target, may not exist.
fn real_path(path: &Path) -> io::Result<PathBuf> {
    fn follow(real: &mut PathBuf, path: &Path, links: &mut u32) -> io::Result<()> {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => drop(real.pop()),
                _ => real.push(component),
            }
            if let Ok(target) = fs::read_link(&real) {
                *links += 1;
                if *links > MOST_LINKS {
                    return Err(rustix::io::Errno::LOOP.into());
                }
                real.pop();
                follow(real, &target, links)?;
            }
        }
        Ok(())
    }
    let mut real = PathBuf::from("/");
    follow(&mut real, path, &mut 0)?;
    if real.as_os_str().len() >= libc::PATH_MAX as usize {
        return Err(rustix::io::Errno::NAMETOOLONG.into());
    }
    Ok(real)
}
