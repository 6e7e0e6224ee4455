//! A job's web app: running it, and its pictures. It is the job's code, so trust nothing that it says.

use async_trait::async_trait;
use threadwright_host::Result;
use threadwright_shelf::Sha;
use tokio::io::{AsyncRead, AsyncWrite};

/// The service. Ask for it with `registry.require::<Apps>()`.
pub type Apps = dyn AppService;

/// It does not check who is asking.
#[async_trait]
pub trait AppService: Send + Sync {
    /// The app at a job's latest saved commit. The error says why there is none.
    async fn version(&self, job: i64) -> Result<AppVersion>;

    /// Starts it on a clean checkout with what the checks get, and returns once it listens.
    async fn start(&self, version: &AppVersion) -> Result<Box<dyn App>>;

    /// The media type and the bytes of a picture that a job's view names.
    async fn picture(&self, job: i64, id: i64) -> Result<Option<(&'static str, Vec<u8>)>>;
}

/// One job's app at one commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AppVersion {
    /// The job's number.
    pub job: i64,
    /// The commit.
    pub sha: Sha,
    /// Where it listens inside its sandbox.
    pub port: u16,
    /// The path to open first.
    pub first_page: String,
}

/// A running app. Dropping it stops it, and removes its files.
#[async_trait]
pub trait App: Send + Sync {
    /// Opens a connection to its port.
    async fn connect(&self) -> Result<Box<dyn Stream>>;
}

/// A connection.
pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}
