//! Defaults that follow the size of the machine.

use std::path::Path;
use std::sync::LazyLock;

const GIB: u64 = 1 << 30;

/// How many jobs run at once, unless the config says.
pub(crate) fn job_slots() -> usize {
    static SLOTS: LazyLock<usize> =
        LazyLock::new(|| slots_for(memory(), std::thread::available_parallelism().map_or(1, usize::from)));
    *SLOTS
}

/// A job waits for its model more than it builds, so a core serves two. A machine has a little less than its label.
fn slots_for(memory: u64, cores: usize) -> usize {
    usize::try_from(memory.saturating_add(GIB / 2) / (2 * GIB)).unwrap_or(usize::MAX).min(2 * cores).max(1)
}

/// The machine's, or less where a container or a unit has a limit.
fn memory() -> u64 {
    let system = rustix::system::sysinfo();
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let own = groups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default();
    let limit = |group: &Path| {
        std::fs::read_to_string(Path::new("/sys/fs/cgroup").join(group).join("memory.max"))
            .ok()?
            .trim()
            .parse()
            .ok()
    };
    let installed = system.totalram.saturating_mul(system.mem_unit.into());
    Path::new(own).ancestors().filter_map(limit).fold(installed, u64::min)
}

/// How many bytes all caches may take, unless the config says: a fifth of the disk.
pub(crate) fn cache_size(data_dir: &Path) -> std::io::Result<u64> {
    Ok(threadwright_support::disk_space(data_dir)?.total / 5)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_gets_two_gibibytes_and_half_a_core() {
        let cases = [
            (GIB / 2, 1, 1),
            (GIB * 19 / 10, 2, 1),
            (GIB * 38 / 10, 2, 2),
            (24 * GIB, 2, 4),
            (63 * GIB, 32, 31),
        ];
        for (memory, cores, slots) in cases {
            assert_eq!(slots_for(memory, cores), slots, "{memory} bytes, {cores} cores");
        }
    }
}
