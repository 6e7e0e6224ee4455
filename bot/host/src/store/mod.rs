//! The store: one SQLite file, written by one thread and read by another.

pub(crate) mod damage;
mod open;
mod prune;
mod reserve;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, ToSql, TransactionBehavior};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{oneshot, watch};

pub(crate) use open::{FILE_NAME, HOST_MIGRATIONS, migrate};
pub(crate) use prune::prune_hourly;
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

// Plugins have hundreds of reads and writes. With their types erased, the way to the store is compiled once.
type Erased = Box<dyn Any + Send>;
type Query = Box<dyn FnOnce(&mut Connection) -> Result<Erased> + Send>;
type Change = Box<dyn FnOnce(&Tx<'_>) -> Result<Erased> + Send>;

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
    pub fn write<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Tx<'_>) -> Result<T> + Send + 'static,
    ) -> BoxFuture<'_, Result<T>> {
        typed(self.write_any(Box::new(|tx| change(tx).map(erased))))
    }

    /// Like [`Self::write`], for a change that must not be lost: it is tried again until the store takes it.
    pub fn write_retrying<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Tx<'_>) -> Result<T> + Clone + Send + 'static,
    ) -> BoxFuture<'_, Result<T>> {
        retrying(Box::new(move || self.write(change.clone())))
    }

    /// Runs `query` on one consistent view of the store, without waiting for writers.
    pub fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> BoxFuture<'_, Result<T>> {
        let read = |sql: &mut Connection| query(&*sql.transaction()?).map(erased);
        typed(self.on_thread(|store| &store.reader, Box::new(read)))
    }

    /// Waits for the reads and writes that are queued now.
    pub(crate) async fn store_caught_up(&self) {
        let _closed = self.on_thread(|store| &store.reader, Box::new(|_| Ok(erased(())))).await;
        let _closed = self.on_thread(|store| &store.writer, Box::new(|_| Ok(erased(())))).await;
    }

    fn write_any(&self, change: Change) -> BoxFuture<'_, Result<Erased>> {
        let host = self.clone();
        Box::pin(async move {
            let write = Box::new(move |sql: &mut Connection| host.commit(sql, change));
            let outcome = self.on_thread(|store| &store.writer, write).await;
            if let (Err(Error::DiskFull), Some(store)) = (&outcome, self.0.store.read().as_ref())
                && store.reserve.lock().release_spare()
            {
                tracing::error!(
                    "the disk is full; using the store's reserve so that results and Stop still work"
                );
            }
            outcome
        })
    }

    fn commit(&self, sql: &mut Connection, change: Change) -> Result<Erased> {
        let transaction = sql.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let tx = Tx { sql: &transaction, host: self, touched: Touched::default() };
        let value = change(&tx)?;
        let Touched { outbox, cards, events, audited } = tx.touched;
        transaction.commit()?;
        audited.into_inner().iter().for_each(crate::audit::Line::log);
        let signals = &self.0.signals;
        for (touched, signal) in
            [(outbox, &signals.outbox), (cards, &signals.cards), (events, &signals.events)]
        {
            if touched.get() {
                signal.send_replace(());
            }
        }
        Ok(value)
    }

    fn on_thread(
        &self,
        thread: fn(&Store) -> &mpsc::Sender<Work>,
        work: Query,
    ) -> BoxFuture<'_, Result<Erased>> {
        let (done, outcome) = oneshot::channel();
        let work: Work = Box::new(move |sql| {
            let value = catch_unwind(AssertUnwindSafe(|| work(sql)));
            // Nobody is left to tell if the caller has gone.
            let _ = done.send(value.unwrap_or_else(|_| Err(Error::fault("a plugin panicked in the store"))));
        });
        Box::pin(async move {
            let sent = self.0.store.read().as_ref().is_some_and(|store| thread(store).send(work).is_ok());
            if !sent {
                return Err(Error::NotRunning);
            }
            let outcome = outcome.await.map_err(|_| Error::NotRunning)?;
            if let Err(Error::Store(error)) = &outcome {
                self.note_failure(error);
            }
            outcome
        })
    }
}

fn erased<T: Send + 'static>(value: T) -> Erased {
    Box::new(value)
}

fn typed<T: 'static>(outcome: BoxFuture<'_, Result<Erased>>) -> BoxFuture<'_, Result<T>> {
    Box::pin(async move {
        let value = outcome.await?.downcast().map_err(|_| Error::fault("the store gave another type"))?;
        Ok(*value)
    })
}

/// Tries a write again for as long as the disk is full or the store is busy.
pub(crate) fn retrying<'a, T: Send + 'a>(
    mut write: Box<dyn FnMut() -> BoxFuture<'a, Result<T>> + Send + 'a>,
) -> BoxFuture<'a, Result<T>> {
    Box::pin(async move {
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
    })
}

fn is_passing(error: &Error) -> bool {
    use rusqlite::ErrorCode::{DatabaseBusy, SystemIoFailure};
    match error {
        Error::DiskFull => true,
        Error::Store(error) => matches!(error.sqlite_error_code(), Some(DatabaseBusy | SystemIoFailure)),
        _ => false,
    }
}
