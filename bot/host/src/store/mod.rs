//! The store: one SQLite file, written by one thread and read by another.

pub(crate) mod damage;
mod open;
mod reserve;

use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, ToSql, TransactionBehavior};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{oneshot, watch};

pub(crate) use open::{FILE_NAME, HOST_MIGRATIONS, migrate};
pub(crate) use reserve::free_bytes;

use self::reserve::Reserve;
use crate::{Error, Host, Result};

/// Stores a value in a column as JSON.
#[derive(Clone, Debug)]
pub struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, column: Assign) -> rusqlite::Result<()> {
        let text = serde_json::to_string(&self.0);
        text.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?.to_sql(column)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(|error| FromSqlError::Other(error.into()))
    }
}

/// One transaction: a state change with its messages, cards, audit rows and events. All of it is stored, or
/// none. It derefs to the connection, for a plugin's own tables.
pub struct Tx<'a> {
    sql: &'a Connection,
    pub(crate) host: &'a Host,
    pub(crate) touched: Touched,
}

impl Deref for Tx<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.sql
    }
}

/// Whom to wake, and what to log, once the transaction has committed.
#[derive(Default)]
pub(crate) struct Touched {
    pub outbox: Cell<bool>,
    pub cards: Cell<bool>,
    pub events: Cell<bool>,
    pub audited: RefCell<Vec<crate::audit::Line>>,
}

#[derive(Default)]
pub(crate) struct Signals {
    pub outbox: watch::Sender<()>,
    pub cards: watch::Sender<()>,
    pub events: watch::Sender<()>,
    pub config: watch::Sender<()>,
    pub presence: watch::Sender<String>,
}

type Work = Box<dyn FnOnce(&mut Connection) + Send>;

pub(crate) struct Store {
    writer: mpsc::Sender<Work>,
    reader: mpsc::Sender<Work>,
    threads: Vec<std::thread::JoinHandle<()>>,
    reserve: Arc<Mutex<Reserve>>,
    _lock: std::fs::File,
}

impl Store {
    /// Finishes queued work, then gives up the data directory.
    pub(crate) fn close(self) {
        drop((self.writer, self.reader));
        for thread in self.threads {
            if thread.join().is_err() {
                tracing::error!("a store thread panicked");
            }
        }
        self.reserve.lock().keep_spare();
    }
}

impl Host {
    /// Runs `change` in one transaction, which is on disk when this returns. An error rolls it back.
    pub async fn write<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Tx<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let host = self.clone();
        let outcome = self
            .on_thread(
                |store| &store.writer,
                move |sql| {
                    let transaction = sql.transaction_with_behavior(TransactionBehavior::Immediate)?;
                    let tx = Tx { sql: &transaction, host: &host, touched: Touched::default() };
                    let value = change(&tx)?;
                    let Touched { outbox, cards, events, audited } = tx.touched;
                    transaction.commit()?;
                    audited.into_inner().iter().for_each(crate::audit::Line::log);
                    let signals = &host.0.signals;
                    for (touched, signal) in
                        [(outbox, &signals.outbox), (cards, &signals.cards), (events, &signals.events)]
                    {
                        if touched.get() {
                            signal.send_replace(());
                        }
                    }
                    Ok(value)
                },
            )
            .await;
        if let (Err(Error::DiskFull), Some(store)) = (&outcome, self.0.store.read().as_ref())
            && store.reserve.lock().release_spare()
        {
            tracing::error!(
                "the disk is full; using the store's reserve so that results and Stop still work"
            );
        }
        outcome
    }

    /// Like [`Self::write`], for a change that must not be lost: it is tried again until the store takes it.
    pub async fn write_retrying<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Tx<'_>) -> Result<T> + Clone + Send + 'static,
    ) -> Result<T> {
        retrying(move || self.write(change.clone())).await
    }

    /// Runs `query` on one consistent view of the store, without waiting for writers.
    pub async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.on_thread(|store| &store.reader, move |sql| query(&*sql.transaction()?)).await
    }

    /// Waits for the reads and writes that are queued now.
    pub(crate) async fn store_caught_up(&self) {
        let _closed = self.on_thread(|store| &store.reader, |_| Ok(())).await;
        let _closed = self.on_thread(|store| &store.writer, |_| Ok(())).await;
    }

    async fn on_thread<T: Send + 'static>(
        &self,
        thread: fn(&Store) -> &mpsc::Sender<Work>,
        work: impl FnOnce(&mut Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (done, outcome) = oneshot::channel();
        let work: Work = Box::new(move |sql| {
            let value = catch_unwind(AssertUnwindSafe(|| work(sql)));
            // Nobody is left to tell if the caller has gone.
            let _ = done.send(value.unwrap_or_else(|_| Err(Error::fault("a plugin panicked in the store"))));
        });
        let sent = self.0.store.read().as_ref().is_some_and(|store| thread(store).send(work).is_ok());
        if !sent {
            return Err(Error::NotRunning);
        }
        let outcome = outcome.await.map_err(|_| Error::NotRunning)?;
        if let Err(Error::Store(error)) = &outcome {
            self.note_failure(error);
        }
        outcome
    }
}

/// Tries a write again for as long as the disk is full or the store is busy.
pub(crate) async fn retrying<T, Write: Future<Output = Result<T>>>(
    mut write: impl FnMut() -> Write,
) -> Result<T> {
    let mut retries = 0;
    loop {
        match write().await {
            Err(error) if is_passing(&error) => tracing::warn!(%error, "a write will be tried again"),
            outcome => return outcome,
        }
        let pause =
            threadwright_support::backoff(Duration::from_millis(100), retries, Duration::from_secs(5));
        tokio::time::sleep(pause).await;
        retries += 1;
    }
}

fn is_passing(error: &Error) -> bool {
    use rusqlite::ErrorCode::{DatabaseBusy, SystemIoFailure};
    match error {
        Error::DiskFull => true,
        Error::Store(error) => matches!(error.sqlite_error_code(), Some(DatabaseBusy | SystemIoFailure)),
        _ => false,
    }
}
