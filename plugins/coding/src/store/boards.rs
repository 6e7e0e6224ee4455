//! The channels that keep a pinned board.

use rusqlite::{Connection, params};
use threadwright_host::{Caller, Json, PlaceId, Result, Tx};

#[derive(Clone)]
pub(crate) struct Board {
    /// The call that asked for it.
    pub call: i64,
    pub caller: Caller,
}

impl Board {
    pub fn all(sql: &Connection) -> Result<Vec<Self>> {
        let mut query = sql.prepare_cached("SELECT call, caller FROM boards")?;
        let boards =
            query.query_map([], |row| Ok(Self { call: row.get(0)?, caller: row.get::<_, Json<_>>(1)?.0 }))?;
        Ok(boards.collect::<Result<_, _>>()?)
    }

    pub fn add(&self, tx: &Tx<'_>) -> Result<()> {
        tx.execute(
            "INSERT INTO boards VALUES (?, ?, ?)",
            params![self.caller.place, self.call, Json(&self.caller)],
        )?;
        Ok(())
    }

    pub fn update(&self, tx: &Tx<'_>) -> Result<()> {
        tx.execute("UPDATE boards SET caller = ? WHERE call = ?", params![Json(&self.caller), self.call])?;
        Ok(())
    }

    /// Returns the board that the place had.
    pub fn remove(tx: &Tx<'_>, place: &PlaceId) -> Result<Option<Self>> {
        let board = Self::all(tx)?.into_iter().find(|board| board.caller.place == *place);
        tx.execute("DELETE FROM boards WHERE place = ?", [place])?;
        Ok(board)
    }

    /// The key of its message.
    pub fn key(&self) -> String {
        format!("coding.board:{}", self.call)
    }
}
