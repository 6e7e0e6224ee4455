//! What the helper does to itself before it serves: hide its stream, give up privileges, filter system calls.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;

use rustix::process::{self, DumpableBehavior, Gid, Uid};
use rustix::thread::{self, CapabilitySet, CapabilitySets};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

/// Calls that no build needs, and through which kernels have been attacked.
const DENIED: &[libc::c_long] = &[
    libc::SYS_acct,
    libc::SYS_add_key,
    libc::SYS_bpf,
    libc::SYS_chroot,
    libc::SYS_clock_settime,
    libc::SYS_delete_module,
    libc::SYS_fanotify_init,
    libc::SYS_finit_module,
    libc::SYS_fsconfig,
    libc::SYS_fsmount,
    libc::SYS_fsopen,
    libc::SYS_fspick,
    libc::SYS_init_module,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    libc::SYS_io_uring_setup,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_ioperm,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_iopl,
    KEXEC_FILE_LOAD,
    libc::SYS_kexec_load,
    libc::SYS_keyctl,
    libc::SYS_mount,
    libc::SYS_mount_setattr,
    libc::SYS_move_mount,
    libc::SYS_open_by_handle_at,
    libc::SYS_open_tree,
    libc::SYS_perf_event_open,
    libc::SYS_pivot_root,
    libc::SYS_quotactl,
    libc::SYS_reboot,
    libc::SYS_request_key,
    libc::SYS_setns,
    libc::SYS_settimeofday,
    libc::SYS_swapoff,
    libc::SYS_swapon,
    libc::SYS_syslog,
    libc::SYS_umount2,
    libc::SYS_userfaultfd,
];
/// `libc` lacks this one on some targets.
const KEXEC_FILE_LOAD: libc::c_long = if cfg!(target_arch = "x86_64") { 320 } else { 294 };

/// Returns the stream to the host, which came as standard input. Must run while there is one thread.
pub fn enter(confined: bool, user: Option<u32>) -> io::Result<UnixStream> {
    close_inherited()?;
    let stream = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    stream.peer_addr().map_err(|_| io::Error::other("only the bot starts the helper"))?;
    stream.set_nonblocking(true)?;
    replace_stdin()?;
    thread::set_name(c"sandbox-helper")?;
    process::umask(rustix::fs::Mode::from_raw_mode(0o022));
    if let Some(id) = user {
        let uid = Uid::from_raw(id);
        let gid = Gid::from_raw(id);
        thread::set_thread_groups(&[])?;
        thread::set_thread_res_gid(gid, gid, gid)?;
        thread::set_thread_res_uid(uid, uid, uid)?;
    }
    // Commands run as the same user; this keeps them out of the helper's memory and descriptors.
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    if confined {
        let none = CapabilitySet::empty();
        thread::set_capabilities(
            None,
            CapabilitySets { effective: none, permitted: none, inheritable: none },
        )?;
        seccompiler::apply_filter(&filter().map_err(io::Error::other)?).map_err(io::Error::other)?;
    } else {
        process::set_child_subreaper(Some(process::getpid()))?;
    }
    Ok(stream)
}

#[allow(unsafe_code)]
fn close_inherited() -> io::Result<()> {
    let open: Vec<i32> = fs::read_dir("/proc/self/fd")?
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .collect();
    for fd in open.into_iter().filter(|&fd| fd > 2) {
        // SAFETY: `main` has only begun, so nothing in this process owns a descriptor.
        unsafe { libc::close(fd) };
    }
    Ok(())
}

#[allow(unsafe_code)]
fn replace_stdin() -> io::Result<()> {
    let null = File::open("/dev/null")?;
    // SAFETY: both descriptors are open, and standard input stays open.
    if unsafe { libc::dup2(null.as_raw_fd(), 0) } < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

// The constants' types differ between C libraries.
#[allow(clippy::unnecessary_cast)]
fn filter() -> Result<BpfProgram, BackendError> {
    use SeccompCmpOp::{Eq, MaskedEq, Ne};
    let argument = |index, op, value: u64| SeccompCondition::new(index, SeccompCmpArgLen::Dword, op, value);
    let when = |index, op, value| SeccompRule::new(vec![argument(index, op, value)?]);
    let new_user = libc::CLONE_NEWUSER as u64;
    let other_family = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK]
        .map(|family| argument(0, Ne, family as u64));

    let mut rules: BTreeMap<_, _> = DENIED.iter().map(|&call| (call, Vec::new())).collect();
    rules.extend([
        (libc::SYS_clone, vec![when(0, MaskedEq(new_user), new_user)?]),
        (libc::SYS_unshare, vec![when(0, MaskedEq(new_user), new_user)?]),
        (libc::SYS_ioctl, vec![when(1, Eq, libc::TIOCSTI as u64)?, when(1, Eq, libc::TIOCLINUX as u64)?]),
        (libc::SYS_socket, vec![SeccompRule::new(other_family.into_iter().collect::<Result<_, _>>()?)?]),
        // Lowering the helper's own limits would blind its watch.
        (libc::SYS_prlimit64, vec![when(0, Eq, 1)?]),
    ]);
    let denial = SeccompAction::Errno(libc::EPERM as u32);
    let rules = SeccompFilter::new(rules, SeccompAction::Allow, denial, std::env::consts::ARCH.try_into()?)?;
    Ok([absent_calls(), rules.try_into()?].concat())
}

/// Answers "no such call" to the x32 numbers, which would go round the list, and to `clone3`, whose flags a
/// filter cannot see. C libraries then fall back to `clone`.
fn absent_calls() -> BpfProgram {
    const X32_BIT: u32 = 0x4000_0000;
    let step = |code: u32, jt, jf, k| sock_filter { code: code as u16, jt, jf, k };
    vec![
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 1, 0, X32_BIT),
        step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 0, 1, libc::SYS_clone3 as u32),
        step(libc::BPF_RET | libc::BPF_K, 0, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
    ]
}
