//! The memory and processor time of processes, as `/proc` shows them.

use std::fs;

/// A process and its descendants.
pub fn tree(root: u32) -> Vec<u32> {
    let parent_of = |pid: u32| -> Option<u32> {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        stat.rsplit(')').next()?.split_whitespace().nth(1)?.parse().ok()
    };
    let pids = fs::read_dir("/proc").into_iter().flatten().flatten();
    let all: Vec<_> = pids
        .filter_map(|it| it.file_name().to_str()?.parse().ok())
        .map(|pid| (pid, parent_of(pid)))
        .collect();
    let (mut found, mut next) = (vec![root], 0);
    while let Some(&parent) = found.get(next) {
        found.extend(all.iter().filter(|(_, of)| *of == Some(parent)).map(|(pid, _)| *pid));
        next += 1;
    }
    found
}

/// The proportional set size of a process and its descendants, in MiB: each shared page is split among its users.
pub fn pss(root: u32) -> crate::Result<f64> {
    let mut kib = 0.0;
    for pid in tree(root) {
        let rollup = match fs::read_to_string(format!("/proc/{pid}/smaps_rollup")) {
            Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
                return Err("a sandbox's helper hides its memory from its own user. Measure as root.".into());
            }
            // It has just ended.
            other => other.unwrap_or_default(),
        };
        let line = rollup.lines().find_map(|line| line.strip_prefix("Pss:"));
        kib += line.and_then(|it| it.split_whitespace().next()?.parse::<f64>().ok()).unwrap_or_default();
    }
    Ok(kib / 1024.0)
}

/// The processor time of a process's living threads.
pub fn processor_time(pid: u32) -> crate::Result<std::time::Duration> {
    let mut nanoseconds = 0;
    for thread in fs::read_dir(format!("/proc/{pid}/task"))? {
        let times = fs::read_to_string(thread?.path().join("schedstat"))?;
        nanoseconds += times.split(' ').next().unwrap_or_default().parse::<u64>()?;
    }
    Ok(std::time::Duration::from_nanos(nanoseconds))
}
