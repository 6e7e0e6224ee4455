//! Watches memory, processes and disk use from inside, on threads that a busy helper does not hold up.

use std::ffi::{OsStr, OsString};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use rustix::process::{self, Resource, Signal, WaitId, WaitIdOptions};
use tokio::sync::mpsc::UnboundedSender;

use crate::processes::{self, Process};
use crate::wire::Setup;
use crate::{Limit, tree};

const TICK: Duration = Duration::from_millis(250);
/// Others may free space as fast as this sandbox takes it, so the folders are measured this often regardless.
const MEASURE_AT_LEAST_EVERY: Duration = Duration::from_secs(120);
/// The share of its time that the disk watch may spend measuring is one in this.
const REST_FACTOR: u32 = 20;
/// In bytes a second. The reserve is looked at again before a writer this fast could reach it.
const FASTEST_WRITER: f64 = 8e9;
const SHORTEST_TICK: Duration = Duration::from_millis(2);

fn free_disk(folder: &OsStr) -> Option<u64> {
    rustix::fs::statvfs(folder).ok().map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// The free disk that commands must leave.
pub struct Floor {
    folder: OsString,
    bytes: u64,
}

impl Floor {
    pub fn of(setup: &Setup) -> Option<Self> {
        let bytes = setup.limits.iter().find_map(|limit| match limit {
            Limit::Reserve(bytes) => Some(*bytes),
            _ => None,
        })?;
        Some(Self { folder: setup.writable.first()?.clone(), bytes })
    }

    /// The bytes that may still be written, or else the limit that has been passed.
    pub fn room(&self) -> Result<u64, Limit> {
        let free = free_disk(&self.folder).unwrap_or(u64::MAX);
        free.checked_sub(self.bytes).ok_or(Limit::Reserve(self.bytes))
    }

    fn watch(&self) -> Limit {
        loop {
            let room = match self.room() {
                Ok(room) => room,
                Err(limit) if has_children() => return limit,
                // A sandbox in which nothing runs is not what fills the disk.
                Err(_) => 0,
            };
            thread::sleep(
                Duration::from_secs_f64(room as f64 / FASTEST_WRITER).clamp(SHORTEST_TICK, TICK * 8),
            );
        }
    }
}

fn has_children() -> bool {
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    process::waitid(WaitId::All, peek).is_ok()
}

pub fn start(setup: &Setup, alarm: UnboundedSender<Limit>) -> io::Result<()> {
    let raise = move |limit| {
        // Held, not killed, so that the host hears of the limit before it hears of any command's end.
        for process in processes::descendants(process::getpid()) {
            let _ = process::kill_process(process.pid, Signal::STOP);
        }
        let _ = alarm.send(limit);
    };
    for limit in &setup.limits {
        if let Limit::Disk(bytes) = *limit {
            let folders = setup.writable.clone();
            let raise = raise.clone();
            thread::Builder::new().spawn(move || raise(watch_disk(&folders, bytes)))?;
        }
    }
    if let Some(floor) = Floor::of(setup) {
        let raise = raise.clone();
        thread::Builder::new().spawn(move || raise(floor.watch()))?;
    }
    let limits = setup.limits.clone();
    if limits.iter().any(|limit| matches!(limit, Limit::Memory(_) | Limit::Processes(_))) {
        thread::Builder::new().spawn(move || raise(watch_processes(&limits)))?;
    }
    Ok(())
}

/// Kernel limits for commands, a little above ours: they hold a burst between two looks, and the next look
/// still finds our limit passed.
pub fn backstops(limits: &[Limit], confined: bool) -> Vec<(Resource, u64)> {
    let mut backstops = vec![(Resource::Core, 0)];
    for limit in limits {
        match *limit {
            Limit::Disk(bytes) => backstops.push((Resource::Fsize, bytes.saturating_add(1 << 20))),
            Limit::Processes(count) if confined && counts_processes_per_namespace() => {
                backstops.push((Resource::Nproc, count.saturating_add(64)));
            }
            _ => {}
        }
    }
    backstops
}

/// Before Linux 5.14 the count took in all of the user's processes, those of other sandboxes too.
fn counts_processes_per_namespace() -> bool {
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    let mut numbers = release.split(['.', '-']).map(|number| number.parse::<u32>().ok());
    (numbers.next().flatten(), numbers.next().flatten()) >= (Some(5), Some(14))
}

fn watch_processes(limits: &[Limit]) -> Limit {
    loop {
        thread::sleep(TICK);
        if !has_children() {
            continue;
        }
        let all = processes::descendants(process::getpid());
        let passed = limits.iter().find(|limit| match **limit {
            Limit::Processes(count) => all.iter().map(|process| process.threads).sum::<u64>() > count,
            // The quick sum counts shared pages many times, so the slow one has the last word.
            Limit::Memory(bytes) => {
                all.iter().map(resident).sum::<u64>() > bytes
                    && all.iter().map(own_memory).sum::<u64>() > bytes
            }
            _ => false,
        });
        if let Some(&limit) = passed {
            return limit;
        }
    }
}

#[allow(unsafe_code)]
fn resident(process: &Process) -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    process.resident_pages * unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64
}

/// The process's share of the memory that no file backs.
fn own_memory(process: &Process) -> u64 {
    let rollup = match fs::read_to_string(format!("/proc/{}/smaps_rollup", process.pid.as_raw_pid())) {
        Ok(rollup) => rollup,
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return resident(process),
        Err(_) => return 0,
    };
    let bytes = |name: &str| {
        let value = rollup.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
        value.and_then(|kib| kib.parse::<u64>().ok()).unwrap_or(0) * 1024
    };
    bytes("Pss:").saturating_sub(bytes("Pss_File:"))
}

/// Walks the folders only when the file system has lost enough free space for the limit to be within reach.
fn watch_disk(folders: &[OsString], limit: u64) -> Limit {
    let free = || folders.first().and_then(|folder| free_disk(folder)).unwrap_or(0);
    let mut last_free = free();
    let mut at_most = u64::MAX;
    let mut measured_at = Instant::now();
    loop {
        thread::sleep(TICK * 2);
        let now_free = free();
        at_most = at_most.saturating_add(last_free.saturating_sub(now_free));
        last_free = now_free;
        if at_most > limit || measured_at.elapsed() > MEASURE_AT_LEAST_EVERY {
            measured_at = Instant::now();
            at_most = folders.iter().map(|folder| tree::measure(folder.as_ref()).unwrap_or(0)).sum();
            if at_most > limit {
                return Limit::Disk(limit);
            }
            thread::sleep(measured_at.elapsed() * REST_FACTOR);
        }
    }
}
