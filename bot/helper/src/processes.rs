//! The processes below a given one, as `/proc` shows them.

use std::collections::HashMap;
use std::fs;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

pub struct Process {
    pub pid: Pid,
    pub session: i32,
    pub threads: u64,
    pub resident_pages: u64,
    parent: i32,
    ended: bool,
}

pub fn descendants(root: Pid) -> Vec<Process> {
    let mut children: HashMap<i32, Vec<Process>> = HashMap::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        if let Some(process) = entry.file_name().to_str().and_then(|name| read(name.parse().ok()?)) {
            children.entry(process.parent).or_default().push(process);
        }
    }
    let mut found = children.remove(&root.as_raw_pid()).unwrap_or_default();
    let mut next = 0;
    while let Some(process) = found.get(next) {
        found.extend(children.remove(&process.pid.as_raw_pid()).unwrap_or_default());
        next += 1;
    }
    found
}

fn read(pid: i32) -> Option<Process> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name before the last parenthesis is the process's own choice, and may hold anything.
    let after_name = stat.rsplit(|&byte| byte == b')').next()?;
    let fields: Vec<&str> = str::from_utf8(after_name).ok()?.split_ascii_whitespace().collect();
    let threads = fields.get(17)?.parse().ok()?;
    Some(Process {
        pid: Pid::from_raw(pid)?,
        ended: *fields.first()? == "Z" && threads <= 1,
        parent: fields.get(1)?.parse().ok()?,
        session: fields.get(3)?.parse().ok()?,
        threads,
        resident_pages: fields.get(21)?.parse().ok()?,
    })
}

/// Returns when no process below `root`, which must be a subreaper, is left that this user may kill.
pub fn kill_descendants(root: Pid) {
    // A process that forks and exits during a pass can slip through it, so two in a row must find nothing.
    let mut clean_passes = 0;
    while clean_passes < 2 {
        let alive = descendants(root).into_iter().filter(|process| !process.ended);
        if alive.filter(|process| kill_process(process.pid, Signal::KILL).is_ok()).count() == 0 {
            clean_passes += 1;
        } else {
            clean_passes = 0;
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}
