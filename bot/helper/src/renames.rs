//! Lets commands rename a folder that came from a snapshot, as `git mv` does.
//!
//! An overlay refuses that with `EXDEV`. So the kernel holds each rename until the helper has made the folder the
//! overlay's own, and then carries it out as usual. Nothing is decided here, and the helper has only the rights that
//! commands have.

use std::ffi::{CStr, OsStr};
use std::fs::{self, File, Permissions};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::{io, mem, thread};

use parking_lot::Mutex;

/// The calls whose first argument is the folder at which the path starts.
const RENAMES_AT: [libc::c_long; 2] = [libc::SYS_renameat, libc::SYS_renameat2];
#[cfg(target_arch = "x86_64")]
const RENAME: &[libc::c_long] = &[libc::SYS_rename];
#[cfg(not(target_arch = "x86_64"))]
const RENAME: &[libc::c_long] = &[];

/// In the sandbox's temporary folder. It names the folder that is being moved.
const JOURNAL: &str = ".threadwright-moving";

/// Puts back a folder that was being moved when an earlier sandbox ended.
pub fn finish_move(tmp: &Path) {
    let journal = tmp.join(JOURNAL);
    let Ok(folder) = fs::read_link(&journal) else { return };
    let aside = aside_of(&folder);
    if !aside.exists() || move_all(&aside, &folder).is_ok() {
        let _ = fs::remove_file(journal);
    }
}

/// Applies to the calling thread, and to all that it starts from now on.
pub fn assist(tmp: &Path) -> io::Result<()> {
    // The thread comes first, or its own renames would wait for itself.
    let (sender, receiver) = mpsc::channel();
    let tmp = tmp.to_owned();
    thread::Builder::new().spawn(move || receiver.recv().map(|listener| serve(&listener, &tmp)))?;
    sender.send(hold_renames()?).map_err(io::Error::other)
}

#[allow(unsafe_code)]
fn hold_renames() -> io::Result<OwnedFd> {
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = vec![step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
    for call in RENAMES_AT.iter().chain(RENAME) {
        steps.push(step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 1, *call as u32));
        steps.push(step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_USER_NOTIF));
    }
    steps.push(step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ALLOW));
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // With the second, no signal lets a command go on while its folder is being moved. It needs Linux 5.19.
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: the program outlives the call, which returns a new descriptor that nothing else owns.
    unsafe {
        match libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) {
            -1 => Err(io::Error::last_os_error()),
            listener => Ok(OwnedFd::from_raw_fd(listener as i32)),
        }
    }
}

/// A signal can interrupt a call until it is received here, so this loop never waits for a move.
fn serve(listener: &OwnedFd, tmp: &Path) {
    let one_at_a_time = Mutex::new(());
    thread::scope(|scope| {
        loop {
            let Some(call) = receive(listener) else { continue };
            let Some(folder) = folder_to_rename(&call) else {
                let_through(listener, call.id);
                continue;
            };
            let one_at_a_time = &one_at_a_time;
            let mover = thread::Builder::new().spawn_scoped(scope, move || {
                let _turn = one_at_a_time.lock();
                // If this fails, so does the command's own call.
                let _ = make_own(&folder, tmp);
                let_through(listener, call.id);
            });
            if mover.is_err() {
                let_through(listener, call.id);
            }
        }
    });
}

/// `None` if the caller has been killed meanwhile.
#[allow(unsafe_code)]
fn receive(listener: &OwnedFd) -> Option<libc::seccomp_notif> {
    // SAFETY: the structure is all integers, which the kernel wants zero. The request writes one such.
    unsafe {
        let mut call: libc::seccomp_notif = mem::zeroed();
        (libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) == 0)
            .then_some(call)
    }
}

#[allow(unsafe_code)]
fn let_through(listener: &OwnedFd, id: u64) {
    let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
    let answer = libc::seccomp_notif_resp { id, val: 0, error: 0, flags };
    // SAFETY: the request reads one such structure.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const answer) };
}

fn folder_to_rename(call: &libc::seccomp_notif) -> Option<PathBuf> {
    let process = PathBuf::from(format!("/proc/{}", call.pid));
    let (start, address) = match call.data.args {
        [start, address, ..] if RENAMES_AT.contains(&call.data.nr.into()) => (start as i32, address),
        [address, ..] => (libc::AT_FDCWD, address),
    };
    let mut bytes = [0; libc::PATH_MAX as usize];
    let length = File::open(process.join("mem")).ok()?.read_at(&mut bytes, address).ok()?;
    let path = OsStr::from_bytes(CStr::from_bytes_until_nul(&bytes[..length]).ok()?.to_bytes());
    let start = if start == libc::AT_FDCWD { "cwd".to_owned() } else { format!("fd/{start}") };
    let path = process.join(start).join(path);
    let name = path.file_name()?;
    fs::symlink_metadata(path.with_file_name(name)).ok().filter(fs::Metadata::is_dir)?;
    // The way through /proc would close if the command were killed midway.
    Some(path.parent()?.canonicalize().ok()?.join(name))
}

fn aside_of(folder: &Path) -> PathBuf {
    folder.with_file_name(".threadwright-aside")
}

/// Moves a folder aside and back. After a failure, that brings back what had been moved.
fn make_own(folder: &Path, tmp: &Path) -> io::Result<()> {
    // A link is made whole or not at all.
    symlink(folder, tmp.join(JOURNAL))?;
    let moved = move_all(folder, &aside_of(folder));
    finish_move(tmp);
    moved
}

/// What cannot be moved whole is moved file by file, with its mode and time.
fn move_all(from: &Path, to: &Path) -> io::Result<()> {
    let Err(refusal) = fs::rename(from, to) else { return Ok(()) };
    let metadata = fs::symlink_metadata(from)?;
    if !metadata.is_dir() {
        return Err(refusal);
    }
    fs::set_permissions(from, Permissions::from_mode(metadata.mode() | 0o700))?;
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)?.collect::<io::Result<Vec<_>>>()? {
        move_all(&entry.path(), &to.join(entry.file_name()))?;
    }
    File::open(to)?.set_modified(metadata.modified()?)?;
    fs::set_permissions(to, metadata.permissions())?;
    fs::remove_dir(from)
}
