//! Runs commands for the host, and reaps every process that ends inside.

use std::collections::HashMap;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use rustix::process::{self, Pid, Resource, Rlimit, Signal, WaitOptions};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::wire::{self, CHUNK, Channel, Note, Run, Sender, Setup};
use crate::{Exit, Limit, processes, watch};

pub struct Commands {
    waiting: Mutex<HashMap<Pid, oneshot::Sender<Exit>>>,
    backstops: Vec<(Resource, u64)>,
    floor: Option<watch::Floor>,
    printed: AtomicU64,
    output_limit: u64,
    alarm: mpsc::UnboundedSender<Limit>,
}

struct Started {
    pid: Pid,
    exit: oneshot::Receiver<Exit>,
    stdin: Option<pipe::Sender>,
    stdout: pipe::Receiver,
    stderr: Option<pipe::Receiver>,
}

#[derive(Clone, Copy)]
enum Stream {
    Output,
    Error,
}

impl Commands {
    pub fn start(
        setup: &Setup,
        confined: bool,
        alarm: mpsc::UnboundedSender<Limit>,
    ) -> io::Result<Arc<Self>> {
        let output_limit = setup.limits.iter().find_map(|limit| match limit {
            Limit::Output(bytes) => Some(*bytes),
            _ => None,
        });
        let commands = Arc::new(Self {
            waiting: Mutex::default(),
            backstops: watch::backstops(&setup.limits, confined),
            floor: watch::Floor::of(setup),
            printed: AtomicU64::new(0),
            output_limit: output_limit.unwrap_or(u64::MAX),
            alarm,
        });
        if !confined {
            // A handler outlives its stream, and unlike ignoring a signal is not passed on to commands.
            for kind in [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()] {
                drop(signal(kind)?);
            }
        }
        let reaper = commands.clone();
        let mut child_ended = signal(SignalKind::child())?;
        tokio::spawn(async move {
            while child_ended.recv().await.is_some() {
                reaper.reap();
            }
        });
        Ok(commands)
    }

    fn reap(&self) {
        while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
            if let Some(waiter) = self.waiting.lock().remove(&pid) {
                let by_signal = || Exit::Signal(status.terminating_signal().unwrap_or(0));
                let _ = waiter.send(status.exit_status().map_or_else(by_signal, Exit::Code));
            }
        }
    }

    pub async fn run(self: Arc<Self>, run: Run, channel: Channel) {
        let Channel { sender, mut receiver } = channel;
        let Started { pid, mut exit, stdin, stdout, stderr } = match self.spawn(&run) {
            Ok(started) => started,
            Err(error) => return drop(sender.note(&explain(&run, &error)).await),
        };
        let _ = sender.note(&Note::Started).await;
        let _input = stdin.map(|stdin| {
            AbortOnDropHandle::new(tokio::spawn(
                async move { wire::receive_stream(&mut receiver, stdin).await },
            ))
        });
        let exited = CancellationToken::new();
        let wait = async {
            let _on_return = exited.drop_guard_ref();
            tokio::select! {
                biased;
                exit = &mut exit => exit,
                () = sender.interrupted() => {
                    kill_command(pid);
                    exit.await
                }
            }
        };
        let (exit, (), ()) = tokio::join!(
            wait,
            self.forward(Some(stdout), Stream::Output, &sender, &exited),
            self.forward(stderr, Stream::Error, &sender, &exited),
        );
        // A command may fill the disk and end between two looks.
        if let Some(Err(limit)) = self.floor.as_ref().map(watch::Floor::room) {
            let _ = self.alarm.send(limit);
            return std::future::pending().await;
        }
        if let Ok(exit) = exit {
            let _ = sender.note(&Note::Exited(exit)).await;
        }
    }

    /// Does not yield, so the reaper cannot see the process before it is registered.
    #[allow(unsafe_code)]
    fn spawn(&self, run: &Run) -> io::Result<Started> {
        let (program, args) = run.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let mut command = std::process::Command::new(program);
        command.args(args).current_dir(&run.cwd).env_clear().envs(run.env.iter().map(|(k, v)| (k, v)));
        command.stdin(if run.has_input { Stdio::piped() } else { Stdio::null() });
        let (stdout, writer) = io::pipe()?;
        command.stderr(if run.merge_output { writer.try_clone()?.into() } else { Stdio::piped() });
        command.stdout(writer);
        let backstops = self.backstops.clone();
        // SAFETY: the closure makes system calls only, and allocates nothing.
        unsafe {
            command.pre_exec(move || {
                process::setsid()?;
                for &(resource, value) in &backstops {
                    // Fails only where the limit is lower already.
                    let _ =
                        process::setrlimit(resource, Rlimit { current: Some(value), maximum: Some(value) });
                }
                Ok(())
            });
        }
        let mut child = command.spawn()?;
        let (pid, (waiter, exit)) = (Pid::from_child(&child), oneshot::channel());
        self.waiting.lock().insert(pid, waiter);
        Ok(Started {
            pid,
            exit,
            stdin: child.stdin.take().map(|end| pipe::Sender::from_owned_fd(end.into())).transpose()?,
            stdout: pipe::Receiver::from_owned_fd(OwnedFd::from(stdout))?,
            stderr: child.stderr.take().map(|end| pipe::Receiver::from_owned_fd(end.into())).transpose()?,
        })
    }

    /// Sends what is written up to the command's exit. What background processes write later is read and
    /// dropped, so that they neither block nor die of a broken pipe.
    async fn forward(
        self: &Arc<Self>,
        pipe: Option<pipe::Receiver>,
        stream: Stream,
        sender: &Sender,
        exited: &CancellationToken,
    ) {
        let Some(mut pipe) = pipe else { return };
        let mut buffer = Vec::with_capacity(CHUNK);
        let mut left_at_exit = None;
        while left_at_exit != Some(0) {
            buffer.clear();
            tokio::select! {
                biased;
                () = exited.cancelled(), if left_at_exit.is_none() => {
                    left_at_exit = Some(rustix::io::ioctl_fionread(&pipe).unwrap_or(0));
                }
                read = pipe.read_buf(&mut buffer) => {
                    let Ok(length @ 1..) = read else { return };
                    left_at_exit = left_at_exit.map(|left| left.saturating_sub(length as u64));
                    self.count(length).await;
                    let _ = match stream {
                        Stream::Output => sender.data(&buffer).await,
                        Stream::Error => sender.error_data(&buffer).await,
                    };
                }
            }
        }
        let commands = self.clone();
        tokio::spawn(async move {
            while let Ok(length @ 1..) = pipe.read_buf(&mut buffer).await {
                commands.count(length).await;
                buffer.clear();
            }
        });
    }

    /// Past the output limit this never returns, which holds the writer until the host ends the sandbox.
    async fn count(&self, length: usize) {
        if self.printed.fetch_add(length as u64, Ordering::Relaxed) + length as u64 > self.output_limit {
            let _ = self.alarm.send(Limit::Output(self.output_limit));
            std::future::pending().await
        }
    }
}

/// Kills the command's group, and the rest of its session: `timeout` and job control make groups of their own.
fn kill_command(pid: Pid) {
    let _ = process::kill_process_group(pid, Signal::KILL);
    for member in processes::descendants(process::getpid()) {
        if member.session == pid.as_raw_pid() {
            let _ = process::kill_process(member.pid, Signal::KILL);
        }
    }
}

fn explain(run: &Run, error: &io::Error) -> Note {
    let program = run.argv.first().cloned().unwrap_or_default();
    if !Path::new(&run.cwd).is_dir() {
        Note::failed(format_args!("Cannot start in the folder {}", run.cwd.display()), error)
    } else if error.kind() == io::ErrorKind::ArgumentListTooLong {
        Note::failed("The command is too long (128 KiB at most). Write it to a file and run that", error)
    } else {
        Note::failed(format_args!("Cannot run `{}` in the sandbox", program.display()), error)
    }
}
