//! The helper's process: starting it, and making sure that nothing outlives it.

use std::io;
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};
use threadwright_helper::kill_descendants;
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader, Interest};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};

use super::bubblewrap::{self, Bubblewrap, Identity};
use super::cgroup::Cgroup;
use super::{Plan, diagnose, helper};
use crate::disk::Reserve;
use crate::overlay::{self, Overlays};
use crate::state::State;
use crate::{Backend, Ended, Limit, Result};

/// How long a helper without a backend has to clear up after itself.
const EXIT_WAIT: Duration = Duration::from_secs(5);
const LAST_WORDS_WAIT: Duration = Duration::from_secs(1);

/// The processes of a sandbox on this machine.
pub struct Launched {
    child: Child,
    /// The first process of the namespace. The kernel lets it finish only after all the others.
    init: Option<AsyncFd<OwnedFd>>,
    cgroup: Option<Cgroup>,
    _reserve: Reserve,
    state: State,
}

impl Plan {
    /// Starts the helper, and returns the stream to it.
    pub async fn launch(self) -> Result<(UnixStream, Launched)> {
        let Self { bubblewrap, cgroup, reserve, state, .. } = self;
        let (backend, started) = match bubblewrap {
            Some(bubblewrap) => {
                let command = Command::new(bubblewrap::program()?);
                (Backend::Bubblewrap, start_confined(command, bubblewrap, cgroup.as_ref()).await)
            }
            None => {
                let command = helper::program().map(|program| Command::new(helper::path_of(program)));
                let started = command.and_then(|command| spawn(command, Vec::new(), None, cgroup.as_ref()));
                (Backend::None, started.map(|(stream, child)| (stream, child, None)))
            }
        };
        let (stream, child, init) = started.map_err(|error| diagnose(backend, error.to_string()))?;
        Ok((stream, Launched { child, init, cgroup, _reserve: reserve, state }))
    }
}

async fn start_confined(
    mut command: Command,
    mut bubblewrap: Bubblewrap,
    cgroup: Option<&Cgroup>,
) -> io::Result<(UnixStream, Child, Option<AsyncFd<OwnedFd>>)> {
    let (info, info_writer) = io::pipe()?;
    let info_fd = bubblewrap.inherit(info_writer);
    bubblewrap.add(["--info-fd", &info_fd]);
    // Were the host to die now, a broken pipe would kill bubblewrap and leave its child waiting for ever.
    bubblewrap.inherit(info.try_clone()?);
    let mut ids_pending = None;
    if let Identity::Borrowed(_) = bubblewrap.identity {
        let (reader, writer) = io::pipe()?;
        let block_fd = bubblewrap.inherit(reader);
        bubblewrap.add(["--userns-block-fd", &block_fd]);
        ids_pending = Some(writer);
    }
    bubblewrap.add_helper()?;
    command.args(&bubblewrap.args);
    let (stream, child) = spawn(command, bubblewrap.inherited, bubblewrap.overlays, cgroup)?;

    let mut json = Vec::new();
    BufReader::new(pipe::Receiver::from_owned_fd(info.into())?).read_until(b'}', &mut json).await?;
    let pid = serde_json::from_slice::<serde_json::Value>(&json).ok();
    let pid = pid.and_then(|info| Pid::from_raw(info.get("child-pid")?.as_i64()?.try_into().ok()?));
    // With no such process bubblewrap has failed, and the stream's end brings its reason.
    let Some(pid) = pid else { return Ok((stream, child, None)) };
    let init = match pidfd_open(pid, PidfdFlags::empty()) {
        Err(rustix::io::Errno::SRCH) => return Ok((stream, child, None)),
        opened => watch_exit(opened?)?,
    };
    if let Some(mut pending) = ids_pending {
        bubblewrap::map_ids(pid)?;
        io::Write::write_all(&mut pending, b"1")?;
    }
    Ok((stream, child, Some(init)))
}

#[allow(unsafe_code)]
fn watch_exit(pidfd: OwnedFd) -> io::Result<AsyncFd<OwnedFd>> {
    // SAFETY: the descriptor is owned, and is never swapped for another while it is registered.
    Ok(unsafe { AsyncFd::register_with_interest(pidfd, Interest::READABLE) }?)
}

#[allow(unsafe_code)]
fn spawn(
    mut command: Command,
    inherited: Vec<OwnedFd>,
    overlays: Option<Overlays>,
    cgroup: Option<&Cgroup>,
) -> io::Result<(UnixStream, Child)> {
    // A socket, since unlike a pipe it cannot be opened again through /proc.
    let (stream, helper_end) = std::os::unix::net::UnixStream::pair()?;
    stream.set_nonblocking(true)?;
    command.env_clear().current_dir("/");
    command.stdin(OwnedFd::from(helper_end)).stdout(Stdio::null()).stderr(Stdio::piped());
    let members = cgroup.map(Cgroup::members).transpose()?;
    // SAFETY: the closure makes system calls only, and allocates nothing.
    unsafe {
        command.pre_exec(move || {
            // Leaves the operator's terminal behind, and with it Ctrl-C.
            rustix::process::setsid()?;
            // Should the machine run out of memory before a limit is noticed, the kernel picks a sandbox.
            let score = OFlags::WRONLY | OFlags::CLOEXEC;
            if let Ok(score) = rustix::fs::open(c"/proc/self/oom_score_adj", score, Mode::empty()) {
                let _ = rustix::io::write(score, b"1000");
            }
            if let Some(members) = &members {
                rustix::io::write(members, b"0")?;
            }
            overlays.as_ref().map_or(Ok(()), Overlays::mount)?;
            Ok(inherited.iter().try_for_each(|fd| fcntl_setfd(fd, FdFlags::empty()))?)
        });
    }
    Ok((UnixStream::from_std(stream)?, command.spawn()?))
}

impl Launched {
    /// Returns if the kernel reports a limit as passed.
    pub async fn limit_passed(&self) -> Limit {
        match &self.cgroup {
            Some(cgroup) => cgroup.limit_passed().await,
            None => std::future::pending().await,
        }
    }

    /// Call with the stream closed. Returns once every process is gone, with `reason` made more exact.
    pub async fn finish(mut self, reason: Ended) -> Ended {
        if let Some(init) = &self.init {
            let _ = pidfd_send_signal(init.get_ref(), Signal::KILL);
            let _ = init.readable().await;
        }
        if tokio::time::timeout(EXIT_WAIT, self.child.wait()).await.is_err() {
            if let Some(pid) = self.child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
                let _ = tokio::task::spawn_blocking(move || kill_descendants(pid)).await;
            }
            let _ = self.child.kill().await;
        }
        let _the_next_start_does = overlay::clear_work(self.state.root());
        let Ended::HelperDied(detail) = reason else { return reason };
        if let Some(limit) = self.cgroup.as_ref().and_then(Cgroup::passed) {
            return Ended::Limit(limit);
        }
        let mut words = Vec::new();
        if let Some(stderr) = self.child.stderr.take() {
            let _ = tokio::time::timeout(LAST_WORDS_WAIT, stderr.take(1000).read_to_end(&mut words)).await;
        }
        let words = String::from_utf8_lossy(&words);
        Ended::HelperDied(if words.trim().is_empty() { detail } else { words.trim().to_owned() })
    }
}
