//! The helper's program, which this one carries. All sandboxes run one sealed copy in memory, and share its pages.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::sync::OnceLock;

use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};

const PROGRAM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/sandbox-helper"));
const NAME: &str = "sandbox-helper";

pub fn program() -> io::Result<&'static File> {
    static FILE: OnceLock<File> = OnceLock::new();
    if let Some(file) = FILE.get() {
        return Ok(file);
    }
    let file = load()?;
    Ok(FILE.get_or_init(|| file))
}

/// The path by which this process, or a child that has the descriptor, runs or opens it.
pub fn path_of(file: &impl AsRawFd) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

fn load() -> io::Result<File> {
    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    let created = match memfd_create(NAME, flags | MemfdFlags::EXEC) {
        // Before Linux 6.3 the flag is unknown, and not needed.
        Err(rustix::io::Errno::INVAL) => memfd_create(NAME, flags),
        Err(rustix::io::Errno::ACCESS) => return Err(io::Error::other("`vm.memfd_noexec` is 2")),
        created => created,
    };
    let mut file = File::from(created?);
    file.write_all(PROGRAM)?;
    fcntl_add_seals(&file, SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL)?;
    // Some kernels do not run a file that is open for writing.
    File::open(path_of(&file))
}
