//! Lets commands rename a folder that came from a snapshot, as `git mv` does.
//!
//! An overlay refuses that with `EXDEV`. So the kernel holds each rename until the helper has made the folder the
//! overlay's own, and then carries it out as usual. Nothing is decided here, and the helper has only the rights that
//! commands have.

use std::ffi::{CStr, OsStr};
use std::fs::{self, File, Permissions};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::{io, mem, thread};

/// The calls whose first argument is the folder at which the path starts.
const RENAMES_AT: [libc::c_long; 2] = [libc::SYS_renameat, libc::SYS_renameat2];
#[cfg(target_arch = "x86_64")]
const RENAME: &[libc::c_long] = &[libc::SYS_rename];
#[cfg(not(target_arch = "x86_64"))]
const RENAME: &[libc::c_long] = &[];

/// Applies to the calling thread, and to all that it starts from now on.
pub fn assist() -> io::Result<()> {
    // The thread comes first, or its own renames would wait for itself.
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || receiver.recv().map(|listener| serve(&listener)))?;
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

#[allow(unsafe_code)]
fn serve(listener: &OwnedFd) {
    loop {
        // SAFETY: it is all integers, and the kernel wants them zero.
        let mut call: libc::seccomp_notif = unsafe { mem::zeroed() };
        // SAFETY: the request writes one such structure. It fails if the caller has been killed meanwhile.
        if unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) } < 0 {
            continue;
        }
        if let Some(folder) = folder_to_rename(&call) {
            // If this fails, so does the command's own call.
            let _ = make_own(&folder, call.id);
        }
        let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
        let answer = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags };
        // SAFETY: the request reads one such structure.
        unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const answer) };
    }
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

/// Moves a folder aside and back. After a failure, that brings back what had been moved.
fn make_own(folder: &Path, number: u64) -> io::Result<()> {
    let aside = folder.with_file_name(format!(".threadwright-moving-{number:x}"));
    let moved = move_all(folder, &aside);
    move_all(&aside, folder).and(moved)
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
