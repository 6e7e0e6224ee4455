//! Takes the host's requests, and the connections that are to go to it.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::sync::{Semaphore, mpsc};

use crate::commands::Commands;
use crate::wire::{self, Channel, Incoming, Mux, Note, Request, Sender, Setup, Side};
use crate::{confine, files, opens, processes, renames, watch};

/// Becomes the helper. Call it while the process has one thread.
pub fn run(confined: bool, user: Option<u32>) -> io::Result<std::convert::Infallible> {
    let stream = confine::enter(confined, user)?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let (mux, incoming, driver) = Mux::new(UnixStream::from_std(stream)?, Side::Helper);
        tokio::select! {
            _ = driver => {}
            result = serve(mux, incoming, confined) => result?,
        }
        // When the first process of a namespace exits, the kernel does this.
        if !confined {
            processes::kill_descendants(rustix::process::getpid());
            while let Ok(Some(_)) = rustix::process::wait(rustix::process::WaitOptions::NOHANG) {}
        }
        std::process::exit(0)
    })
}

async fn serve(mux: Mux, mut incoming: Incoming, confined: bool) -> io::Result<()> {
    let Some((Request::Setup(setup), control)) = incoming.recv().await else {
        return Err(io::Error::other("the first request was not the set-up"));
    };
    let (alarm, mut alarms) = mpsc::unbounded_channel();
    let commands = Commands::start(&setup, confined, alarm.clone())?;
    watch::start(&setup, alarm)?;
    let tmp = Path::new(setup.writable.last().ok_or(io::ErrorKind::InvalidInput)?);
    renames::finish_move(tmp);
    if setup.has_overlays {
        renames::assist(tmp)?;
    }
    let control = control.sender;
    let _ = control.note(&listen(&mux, &setup).await).await;
    tokio::spawn(async move {
        if let Some(limit) = alarms.recv().await {
            let _ = control.note(&Note::Passed(limit)).await;
        }
    });
    while let Some((request, channel)) = incoming.recv().await {
        tokio::spawn(answer(request, channel, commands.clone()));
    }
    Ok(())
}

async fn answer(request: Request, channel: Channel, commands: Arc<Commands>) {
    let sender = channel.sender.clone();
    match request {
        Request::Run(run) => {
            drop(sender);
            commands.run(run, channel).await;
        }
        Request::Read { path, limit } => {
            report(&sender, "read", &path, files::read(path.as_ref(), limit, &sender).await).await;
        }
        Request::Resolve { path } => {
            report(&sender, "resolve", &path, files::resolve(path.as_ref(), &sender).await).await;
        }
        Request::Write { path, mode } => {
            report(&sender, "write", &path, files::write(path.as_ref(), mode, channel).await).await;
        }
        Request::WatchOpens { folder } => {
            report(&sender, "watch", &folder, opens::watch(folder.as_ref(), channel).await).await;
        }
        Request::Connect { port } => {
            drop(sender);
            connect(port, channel).await;
        }
        Request::Setup(_) | Request::Connection { .. } | Request::Runner(_) => {}
    }
}

/// A server that listens on `localhost` may have taken either address.
async fn connect(port: u16, channel: Channel) {
    let addresses: [SocketAddr; 2] = [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()];
    match TcpStream::connect(&addresses[..]).await {
        Ok(connection) => {
            let _ = channel.sender.note(&Note::Started).await;
            wire::relay(channel, connection).await;
        }
        Err(error) => report(&channel.sender, "connect to port", port.to_string().as_ref(), Err(error)).await,
    }
}

async fn report(sender: &Sender, verb: &str, path: &std::ffi::OsStr, result: io::Result<()>) {
    if let Err(error) = result {
        let note = Note::failed(format_args!("Cannot {verb} {}", path.display()), &error);
        let _ = sender.note(&note).await;
    }
}

async fn listen(mux: &Mux, setup: &Setup) -> Note {
    let mut ports = Vec::new();
    let slots = Arc::new(Semaphore::new(setup.max_connections.into()));
    for (index, &wanted) in setup.listen.iter().enumerate() {
        let bound = TcpListener::bind((Ipv4Addr::LOCALHOST, wanted)).await;
        let (port, listener) = match bound.and_then(|listener| Ok((listener.local_addr()?.port(), listener)))
        {
            Ok(bound) => bound,
            Err(error) => return Note::failed(format_args!("Cannot forward port {wanted}"), &error),
        };
        ports.push(port);
        tokio::spawn(accept(listener, index, mux.clone(), slots.clone()));
        // Some clients take `localhost` to be `::1` alone. A kernel may lack IPv6.
        if wanted != 0
            && let Ok(listener) = TcpListener::bind((Ipv6Addr::LOCALHOST, port)).await
        {
            tokio::spawn(accept(listener, index, mux.clone(), slots.clone()));
        }
    }
    Note::Ready { ports }
}

async fn accept(listener: TcpListener, index: usize, mux: Mux, slots: Arc<Semaphore>) {
    loop {
        let Ok((connection, _)) = listener.accept().await else {
            // Out of descriptors, most likely.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let Ok(slot) = slots.clone().acquire_owned().await else { return };
        let Ok(channel) = mux.open(&Request::Connection { listener: index }) else { return };
        let _ = connection.set_nodelay(true);
        tokio::spawn(async move {
            wire::relay(channel, connection).await;
            drop(slot);
        });
    }
}
