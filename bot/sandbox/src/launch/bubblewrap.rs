//! Bubblewrap's command line, and the user that commands run as.
//!
//! `--die-with-parent` is left out on purpose: it follows the thread that spawned, not the process, and misses
//! a parent that dies early. The helper exits at the end of its input, which has neither fault.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, geteuid};

use super::view::{Entry, View};
use super::{Layout, helper};
use crate::overlay::{self, Overlays};
use crate::state::State;
use crate::{Error, Limits, Result, Spec, tree};

pub const USER: &str = "worker";
const WORKSPACE: &str = "/workspace";
const CHECKOUTS: &str = "/checkout";
const HOME: &str = "/sandbox/home";
const TMP: &str = "/tmp";
/// The last two are where PostgreSQL's packages put its socket unless told otherwise.
const LINKS_TO_TMP: &[&str] = &["/var/tmp", "/var/run/postgresql", "/run/postgresql"];
/// In the range that distributions and systemd give to no account.
const SPARE_ID: u32 = 65529;
const LARGEST_SHARED_MEMORY: u64 = 1 << 30;

pub fn layout(spec: &Spec) -> Result<Layout> {
    let workspace = match &spec.checkout_name {
        None => WORKSPACE.into(),
        Some(name) if Path::new(name).file_name() == Some(name.as_ref()) => Path::new(CHECKOUTS).join(name),
        Some(name) => return Err(Error::Invalid(format!("{name:?} cannot be the name of a folder."))),
    };
    Ok(Layout { workspace, home: HOME.into(), tmp: TMP.into() })
}

/// Whether a mount here would cover, or lie within, a folder that the sandbox provides itself.
pub fn is_reserved(path: &Path) -> bool {
    let overlaps = |own: &&str| path.starts_with(own) || Path::new(own).starts_with(path);
    path == Path::new(TMP)
        || [WORKSPACE, CHECKOUTS, HOME, "/proc", "/dev"].iter().chain(LINKS_TO_TMP).any(overlaps)
}

/// Who commands are, by their user and group id inside.
#[derive(Clone, Copy)]
pub enum Identity {
    /// To the kernel they are the host's user.
    Own(u32),
    /// The host is root. An id that is merely mapped onto root would still read root's files, so the helper
    /// becomes a spare user for real.
    Borrowed(u32),
}

impl Identity {
    pub fn of_this_process() -> Self {
        let ranges = id_ranges("uid_map");
        let has_spare_id =
            ranges.iter().any(|[first, _, count]| (*first..first + count).contains(&SPARE_ID.into()));
        let is_root_outside = ranges.iter().any(|range| range[..2] == [0, 0]);
        match geteuid().as_raw() {
            // Root of a namespace with a single id is an ordinary user outside it.
            0 if has_spare_id || is_root_outside => Self::Borrowed(SPARE_ID),
            0 => Self::Own(1000),
            own => Self::Own(own),
        }
    }
}

fn id_ranges(map: &str) -> Vec<[u64; 3]> {
    let text = fs::read_to_string(format!("/proc/self/{map}")).unwrap_or_default();
    let numbers = |line: &str| line.split_whitespace().flat_map(str::parse).collect::<Vec<u64>>();
    text.lines().filter_map(|line| numbers(line).try_into().ok()).collect()
}

/// Gives the sandbox's user namespace the same ids as the host's.
pub fn map_ids(pid: Pid) -> io::Result<()> {
    for map in ["uid_map", "gid_map"] {
        let lines = id_ranges(map).into_iter().map(|[first, _, count]| format!("{first} {first} {count}\n"));
        fs::write(format!("/proc/{}/{map}", pid.as_raw_pid()), lines.collect::<String>())?;
    }
    Ok(())
}

pub struct Bubblewrap {
    pub identity: Identity,
    pub args: Vec<OsString>,
    /// The descriptors that `args` name.
    pub inherited: Vec<OwnedFd>,
    /// To be mounted before it starts.
    pub overlays: Option<Overlays>,
}

impl Bubblewrap {
    pub fn new(identity: Identity, view: &View, spec: &Spec, state: &State, limits: &Limits) -> Result<Self> {
        let is_root = matches!(identity, Identity::Borrowed(_));
        let overlays = state.is_overlay().then(|| Overlays::prepare(state.root(), is_root)).transpose();
        let overlays = overlays.map_err(Error::host("prepare", state.root()))?;
        let mut this = Self { identity, args: Vec::new(), inherited: Vec::new(), overlays };
        // As the first process of its namespace, the helper cannot be signalled from inside.
        this.add(["--unshare-all", "--unshare-user", "--as-pid-1", "--hostname", "sandbox", "--chdir", "/"]);
        this.add(["--cap-drop", "ALL"]);
        let (Identity::Own(id) | Identity::Borrowed(id)) = identity;
        match identity {
            Identity::Own(_) => {
                this.add(["--disable-userns", "--uid", &id.to_string(), "--gid", &id.to_string()])
            }
            Identity::Borrowed(_) => this.add(["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]),
        }
        this.add(["--proc", "/proc", "--dev", "/dev"]);
        let shared = if limits.memory.0 == 0 { u64::MAX } else { limits.memory.0.div_ceil(2) };
        this.add([
            "--perms",
            "1777",
            "--size",
            &shared.min(LARGEST_SHARED_MEMORY).to_string(),
            "--tmpfs",
            "/dev/shm",
        ]);
        let workspace_option = if spec.read_only_workspace { "--ro-bind" } else { "--bind" };
        let workspace = layout(spec)?.workspace;
        this.add_paths(workspace_option, &state.workspace(), &workspace);
        if spec.checkout_name.is_some() {
            this.add_paths("--symlink", &workspace, WORKSPACE);
        }
        this.add_paths("--bind", &state.home(), HOME);
        this.add_paths("--bind", &state.tmp(), TMP);
        for link in LINKS_TO_TMP {
            this.add_paths("--symlink", Path::new(TMP), link);
        }
        this.add_identity_files(id).map_err(Error::host("prepare", Path::new("/etc/passwd")))?;
        for (inside, entry) in view.entries() {
            // A worker may have left a link where this is to be mounted, and bubblewrap would follow it.
            if let Some(top) = inside.strip_prefix(TMP).ok().and_then(|below| below.iter().next()) {
                let stale = state.tmp().join(top);
                tree::remove(&stale).map_err(Error::host("remove", &stale))?;
                if state.is_overlay() {
                    overlay::hide(&stale).map_err(Error::host("remove", &stale))?;
                }
            }
            match entry {
                Entry::Bind(host) => this.add_paths("--ro-bind-try", host, inside),
                Entry::Link(target) => this.add_paths("--symlink", target, inside),
                Entry::Folder => this.add([OsStr::new("--dir"), inside.as_os_str()]),
                Entry::Emptied => {
                    this.add([Path::new("--tmpfs"), inside, Path::new("--remount-ro"), inside]);
                }
            }
        }
        this.add(["--remount-ro", "/proc", "--remount-ro", "/dev", "--remount-ro", "/"]);
        Ok(this)
    }

    pub fn add(&mut self, args: impl IntoIterator<Item = impl Into<OsString>>) {
        self.args.extend(args.into_iter().map(Into::into));
    }

    fn add_paths(&mut self, option: &str, host: &Path, inside: impl AsRef<Path>) {
        // The folders that bubblewrap makes unasked are their owner's alone, which shuts out a borrowed user.
        if let Some(folder) = inside.as_ref().parent().filter(|folder| folder.parent().is_some()) {
            self.add([OsStr::new("--dir"), folder.as_os_str()]);
        }
        self.add([option.as_ref(), host, inside.as_ref()]);
    }

    /// Returns the number by which bubblewrap will know the descriptor.
    pub fn inherit(&mut self, fd: impl Into<OwnedFd>) -> String {
        let fd = fd.into();
        let number = fd.as_raw_fd().to_string();
        self.inherited.push(fd);
        number
    }

    fn add_identity_files(&mut self, id: u32) -> io::Result<()> {
        let passwd = format!(
            "root:x:0:0::/root:/bin/false\n{USER}:x:{id}:{id}:Threadwright:{HOME}:/bin/bash\n\
             nobody:x:65534:65534::/nonexistent:/bin/false\n"
        );
        let files = [
            ("/etc/passwd", passwd),
            ("/etc/group", format!("root:x:0:\n{USER}:x:{id}:\nnogroup:x:65534:\n")),
            ("/etc/hosts", "127.0.0.1 localhost sandbox\n::1 localhost\n".to_owned()),
            ("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n".to_owned()),
        ];
        for (path, text) in files {
            let mut file = File::from(memfd_create("etc", MemfdFlags::CLOEXEC)?);
            file.write_all(text.as_bytes())?;
            file.rewind()?;
            let fd = self.inherit(file);
            self.add(["--perms", "0444", "--file", &fd, path]);
        }
        Ok(())
    }

    /// Ends the command line.
    pub fn add_helper(&mut self) -> io::Result<()> {
        let program = self.inherit(helper::program()?.try_clone()?);
        self.add(["--", &format!("/proc/self/fd/{program}"), threadwright_helper::CONFINED]);
        if let Identity::Borrowed(id) = self.identity {
            self.add([id.to_string()]);
        }
        Ok(())
    }
}

pub fn program() -> Result<PathBuf> {
    threadwright_support::find_on_path("bwrap").ok_or_else(|| Error::Unavailable {
        cause: "bubblewrap (`bwrap`) is not on PATH".into(),
        fix: "Install it with `sudo apt install bubblewrap` (or dnf, pacman, apk). To run jobs with no \
              isolation at all, set `sandbox.backend = \"none\"`."
            .into(),
    })
}
