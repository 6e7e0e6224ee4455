//! A repository's web app, running on a clean checkout.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use threadwright_environment::Preview;
use threadwright_worker::sandbox::{Command, Process, Sandbox};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::context::Core;
use crate::evidence::clean::CleanCheckout;
use crate::model::Failure;
use crate::words;
use crate::workspace::recipe::RepoEnvironment;
use crate::workspace::step::{Printed, Step};

const START_WAIT: Duration = Duration::from_mins(3);
/// Keeps development servers from opening a browser, and from calling their vendors.
const QUIET: [(&str, &str); 6] = [
    ("BROWSER", "none"),
    ("DO_NOT_TRACK", "1"),
    ("NEXT_TELEMETRY_DISABLED", "1"),
    ("NUXT_TELEMETRY_DISABLED", "1"),
    ("ASTRO_TELEMETRY_DISABLED", "1"),
    ("NG_CLI_ANALYTICS", "false"),
];
const CONNECT: &str = r#"exec 3<>"/dev/tcp/localhost/$1""#;

/// Sets a checkout up, and starts the app in it. It ends when the process is dropped.
pub(crate) async fn set_up_and_serve(
    core: &Core,
    clean: &CleanCheckout,
    recipe: &RepoEnvironment,
    preview: &Preview,
) -> Result<Process, Failure> {
    let checkout = &clean.checkout;
    let needs_setup = clean.fill().await?;
    if let Some(setup) = recipe.setup.as_ref().filter(|_| needs_setup) {
        let limit = tokio::time::sleep(checkout.config.check_timeout);
        let step = Step::run(core, &checkout.sandbox, setup, &Printed::default(), limit).await?;
        if !step.exit_ok {
            return Err(Failure::with_output(format!("Setup failed ({}).", step.status), step.log));
        }
    }
    serve(core, &checkout.sandbox, preview).await
}

/// Starts the app, and waits until it listens.
pub(crate) async fn serve(core: &Core, sandbox: &Sandbox, preview: &Preview) -> Result<Process, Failure> {
    let port = preview.port;
    let listens = async || {
        let probe = Command::bash(CONNECT).arg(port.to_string()).output_limit(0);
        sandbox.run(probe).await.map(|output| output.success())
    };
    if listens().await? {
        return Err(Failure::new(format!("Something else listens on port {port}. Give `preview` another.")));
    }
    let command = Command::bash(format!("exec >&2; {}", preview.run)).output_limit(8_000);
    let process = sandbox.spawn(command.env("PORT", port.to_string()).envs(QUIET)).await?;
    let until_it_listens = async {
        while !listens().await? {
            // One that goes into the background is fine.
            match tokio::time::timeout(Duration::ZERO, process.wait()).await {
                Ok(Ok(exit)) if !exit.success() => return Ok(Some(exit)),
                _ => tokio::time::sleep(Duration::from_millis(200)).await,
            }
        }
        Ok::<_, Failure>(None)
    };
    let why = match tokio::time::timeout(START_WAIT, until_it_listens).await {
        Ok(Ok(None)) => return Ok(process),
        Ok(Ok(Some(exit))) => format!("ended ({exit}) before it listened on port {port}"),
        Ok(Err(failure)) => return Err(failure),
        Err(_) => format!("did not listen on port {port} within {}", words::span_of_time(START_WAIT)),
    };
    let name = words::first_line(&core.redact(&preview.run), 60);
    Err(Failure::with_output(format!("`{name}` {why}."), core.redact(&process.stderr().text())))
}

/// A connection to a port inside a sandbox, carried by a process there.
pub(crate) struct Connection {
    reader: Pin<Box<dyn AsyncRead + Send>>,
    writer: Pin<Box<dyn AsyncWrite + Send>>,
    _carrier: Process,
}

impl Connection {
    pub async fn open(sandbox: &Sandbox, port: u16) -> Result<Self, Failure> {
        let script = format!("{CONNECT} || exit; cat <&0 >&3 & exec cat <&3");
        Self::to(sandbox.spawn(Command::bash(script).arg(port.to_string())).await?)
    }

    /// To a process's input and output.
    pub fn to(mut process: Process) -> Result<Self, Failure> {
        let streams = process.take_stdout().zip(process.take_stdin());
        let (reader, writer) = streams.ok_or_else(|| Failure::new("The process's streams are in use."))?;
        Ok(Self { reader: Box::pin(reader), writer: Box::pin(writer), _carrier: process })
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<std::io::Result<()>> {
        self.reader.as_mut().poll_read(cx, buf)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<std::io::Result<usize>> {
        self.writer.as_mut().poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<std::io::Result<()>> {
        self.writer.as_mut().poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<std::io::Result<()>> {
        self.writer.as_mut().poll_shutdown(cx)
    }
}
