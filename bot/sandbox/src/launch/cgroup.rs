//! Memory and process limits by cgroup v2, used only where the service manager has delegated a cgroup to us.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::{Limit, Limits};

const TICK: Duration = Duration::from_millis(250);
const PREFIX: &str = "sandbox-";

static DELEGATED: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let membership = fs::read_to_string("/proc/self/cgroup").ok()?;
    let own =
        Path::new("/sys/fs/cgroup").join(membership.lines().find_map(|line| line.strip_prefix("0::/"))?);
    // With systemd's `DelegateSubgroup=`, the mark is on the parent.
    let root = own.ancestors().take(2).find(|folder| is_delegated(folder))?;
    adopt(root, &own).inspect_err(|error| tracing::warn!(%error, "cannot use the delegated cgroup")).ok()?;
    Some(root.to_owned())
});

/// Being able to write is not enough: root can write anywhere. systemd marks what it hands over.
fn is_delegated(folder: &Path) -> bool {
    let mut value = [0; 1];
    let mut is_marked = |name| rustix::fs::getxattr(folder, name, &mut value[..]).is_ok() && value == *b"1";
    let is_user_manager =
        folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"user@"));
    !is_user_manager && (is_marked("user.delegate") || is_marked("trusted.delegate"))
}

fn adopt(root: &Path, own: &Path) -> io::Result<()> {
    if own == root {
        // A cgroup that hands controllers down may hold no processes itself.
        fs::create_dir_all(root.join("host"))?;
        for pid in fs::read_to_string(root.join("cgroup.procs"))?.lines() {
            let _ = fs::write(root.join("host/cgroup.procs"), pid);
        }
    }
    for entry in fs::read_dir(root)?.flatten() {
        // Left by a host that was killed. One that is in use cannot be removed.
        if entry.file_name().to_string_lossy().starts_with(PREFIX) {
            let _ = fs::remove_dir(entry.path());
        }
    }
    fs::write(root.join("cgroup.subtree_control"), "+memory +pids")
}

/// One sandbox's cgroup, removed when dropped.
pub struct Cgroup {
    folder: PathBuf,
    limits: Limits,
}

impl Cgroup {
    pub fn create(limits: &Limits) -> Option<Self> {
        let created = Self::create_in(DELEGATED.as_ref()?, limits);
        created.inspect_err(|error| tracing::warn!(%error, "no cgroup; watching the limits instead")).ok()
    }

    fn create_in(root: &Path, limits: &Limits) -> io::Result<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let folder =
            root.join(format!("{PREFIX}{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed)));
        fs::create_dir(&folder)?;
        let cgroup = Self { folder, limits: *limits };
        for (name, value) in [("memory.max", limits.memory.0), ("pids.max", limits.processes)] {
            fs::write(
                cgroup.folder.join(name),
                if value == 0 { "max".to_owned() } else { value.to_string() },
            )?;
        }
        if limits.memory.0 != 0 {
            // Absent where swap is not accounted.
            let _ = fs::write(cgroup.folder.join("memory.swap.max"), "0");
        }
        Ok(cgroup)
    }

    /// A process joins by writing `0` to this.
    pub fn members(&self) -> io::Result<File> {
        File::options().write(true).open(self.folder.join("cgroup.procs"))
    }

    pub fn passed(&self) -> Option<Limit> {
        let happened = |file: &str, event: &str| {
            let events = fs::read_to_string(self.folder.join(file)).unwrap_or_default();
            events
                .lines()
                .filter_map(|line| line.split_once(' '))
                .any(|(name, count)| name == event && count != "0")
        };
        if self.limits.memory.0 != 0 && happened("memory.events", "oom") {
            Some(Limit::Memory(self.limits.memory.0))
        } else if self.limits.processes != 0 && happened("pids.events", "max") {
            Some(Limit::Processes(self.limits.processes))
        } else {
            None
        }
    }

    pub async fn limit_passed(&self) -> Limit {
        loop {
            tokio::time::sleep(TICK).await;
            if let Some(limit) = self.passed() {
                return limit;
            }
        }
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.folder);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A plain folder stands in for the kernel, so this covers the file names and formats and no more.
    #[test]
    fn writes_limits_and_reads_events() {
        let root = tempfile::tempdir().unwrap();
        assert!(!is_delegated(root.path()));
        let limits = Limits { memory: bytesize::ByteSize(4096), processes: 9, ..Limits::default() };
        let cgroup = Cgroup::create_in(root.path(), &limits).unwrap();
        let file = |name: &str| cgroup.folder.join(name);
        assert_eq!(fs::read_to_string(file("memory.max")).unwrap(), "4096");
        assert_eq!(fs::read_to_string(file("pids.max")).unwrap(), "9");
        fs::write(file("memory.events"), "low 0\nhigh 0\nmax 31\noom 0\noom_kill 0\n").unwrap();
        assert_eq!(cgroup.passed(), None);
        fs::write(file("pids.events"), "max 2\n").unwrap();
        assert_eq!(cgroup.passed(), Some(Limit::Processes(9)));
        fs::write(file("memory.events"), "max 31\noom 1\noom_kill 1\n").unwrap();
        assert_eq!(cgroup.passed(), Some(Limit::Memory(4096)));
    }
}
