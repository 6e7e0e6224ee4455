//! Places: the host's own ids for channels and threads. A thread is bound to an address later, by the
//! outbox, so that no work waits for a surface.

use std::fmt;

use chrono::{DateTime, Utc};
use rusqlite::types::{Assign, FromSql, FromSqlResult, ValueRef};
use rusqlite::{Connection, OptionalExtension, ToSql, params};
use serde::{Deserialize, Serialize};

use crate::surface::Surface;
use crate::surfaces::owner_of;
use crate::{Caller, ChannelInfo, Error, Host, Message, Person, Result, Tone, Tx, Via};

/// A channel or a thread. A channel's id is its address on the surface.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PlaceId(String);

impl PlaceId {
    /// The channel at this address.
    pub fn channel(address: impl Into<String>) -> Self {
        Self(address.into())
    }

    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for PlaceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl ToSql for PlaceId {
    fn to_sql(&self, column: Assign) -> rusqlite::Result<()> {
        self.0.to_sql(column)
    }
}

impl FromSql for PlaceId {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        String::column_result(value).map(Self)
    }
}

pub(crate) struct Place {
    pub parent: Option<PlaceId>,
    pub title: String,
    pub address: Option<String>,
    /// No thread could be had, so it speaks at its parent's address.
    pub in_parent: bool,
    pub last_receipt: Option<String>,
    pub created_at: DateTime<Utc>,
    pub guest: Option<String>,
    pub asker: Option<String>,
}

impl Place {
    pub(crate) fn load(sql: &Connection, id: &PlaceId) -> Result<Option<Self>> {
        let query = "SELECT parent, title, address, in_parent, last_receipt, created_at, guest, asker
                     FROM places WHERE id = ?";
        let place = sql.prepare_cached(query)?.query_row([id], |row| {
            Ok(Self {
                parent: row.get(0)?,
                title: row.get(1)?,
                address: row.get(2)?,
                in_parent: row.get(3)?,
                last_receipt: row.get(4)?,
                created_at: row.get(5)?,
                guest: row.get(6)?,
                asker: row.get(7)?,
            })
        });
        Ok(place.optional()?)
    }

    /// The parent, if this is a thread of its own.
    pub(crate) fn thread_of(&self) -> Option<&PlaceId> {
        self.parent.as_ref().filter(|_| !self.in_parent)
    }
}

impl Tx<'_> {
    /// Makes a thread under `parent`, with `id` as its id if that is free. It opens when first spoken in.
    pub fn thread(&self, parent: &PlaceId, id: &str, title: &str) -> Result<PlaceId> {
        self.ensure_channel(parent)?;
        let title = self.host.redactor().redact(title);
        let mut place = PlaceId(id.to_owned());
        for suffix in 2.. {
            let added = self.execute(
                "INSERT OR IGNORE INTO places (id, surface, parent, title, created_at, active_at)
                 SELECT ?1, surface, id, ?3, ?4, ?4 FROM places WHERE id = ?2",
                params![place, parent, title, Utc::now()],
            )?;
            if added == 1 {
                break;
            }
            place = PlaceId(format!("{id}-{suffix}"));
        }
        Ok(place)
    }

    /// Like [`Self::thread`], for work that this caller asks for. If they ask in a private thread, this one
    /// is private too, and whatever it cannot take goes to where they asked rather than to `parent`.
    pub fn thread_for(&self, by: &Caller, parent: &PlaceId, id: &str, title: &str) -> Result<PlaceId> {
        let in_private_thread = by.venue.is_private && by.venue.channel.is_some();
        let is_private = in_private_thread && !self.is_on_a_stream(&by.place)?;
        let place = self.thread(if is_private { &by.place } else { parent }, id, title)?;
        let guest = is_private.then_some(&by.person.id);
        // Nobody is drawn into what a schedule starts.
        let asker = (by.via != Via::Schedule).then_some(&by.person.id);
        self.execute("UPDATE places SET guest = ?, asker = ? WHERE id = ?", params![guest, asker, place])?;
        Ok(place)
    }

    /// Whether this thread was [asked for in a private one](Self::thread_for), so that nothing of it may be copied
    /// elsewhere.
    pub fn is_private(&self, thread: &PlaceId) -> Result<bool> {
        Ok(Place::load(self, thread)?.is_some_and(|place| place.guest.is_some()))
    }

    /// See [`Host::is_on_a_stream`].
    pub fn is_on_a_stream(&self, place: &PlaceId) -> Result<bool> {
        self.host.has_stream_at(self, place)
    }

    /// Whether what is said in this place goes out now, rather than waiting for another surface.
    pub fn is_reachable(&self, place: &PlaceId) -> Result<bool> {
        Ok(self.host.surface_of(self, place)?.is_some())
    }

    /// The channel that config names, on the main surface unless its id has another's prefix.
    pub fn configured_channel(&self, id: &str) -> Result<PlaceId> {
        let surface = self.host.surface_for_id(id)?;
        let channel = PlaceId::channel(id);
        let is_its_own = owner_of(self, &channel)?.is_none_or(|owner| owner == surface.name());
        if is_its_own || self.reclaim_channel(surface.as_ref(), &channel)? {
            return Ok(channel);
        }
        // The channel stays with its own surface, as do the messages and cards that wait in it.
        let stand_in = PlaceId(format!("{}:{id}", surface.name()));
        self.add_channel(surface.as_ref(), &stand_in, id)?;
        Ok(stand_in)
    }

    /// Gives a chat service back a channel of its own that the terminal has used, where any name makes a place.
    fn reclaim_channel(&self, surface: &dyn Surface, channel: &PlaceId) -> Result<bool> {
        let claim = "UPDATE places SET surface = ? WHERE id = ? AND parent IS NULL";
        Ok(!surface.is_stream() && self.execute(claim, params![surface.name(), channel])? == 1)
    }

    pub(crate) fn ensure_channel(&self, place: &PlaceId) -> Result<()> {
        let surface = self.host.surface_for_id(place.as_str())?;
        let address = place.as_str().strip_prefix(surface.id_prefix()).unwrap_or(place.as_str());
        self.add_channel(surface.as_ref(), place, address)
    }

    fn add_channel(&self, surface: &dyn Surface, id: &PlaceId, address: &str) -> Result<()> {
        self.prepare_cached(
            "INSERT INTO places (id, surface, address, created_at, active_at) VALUES (?1, ?2, ?3, ?4, ?4)
             ON CONFLICT (id) DO UPDATE SET active_at = ?4",
        )?
        .execute(params![id, surface.name(), address, Utc::now()])?;
        Ok(())
    }

    /// Lets a thread that cannot be had speak where it was asked for, and says so there.
    pub(crate) fn move_to_parent(&self, place: &PlaceId, address: &str, why: &str) -> Result<()> {
        let title: String = self.query_row(
            "UPDATE places SET address = ?2, in_parent = 1, last_receipt = NULL WHERE id = ?1 RETURNING title",
            params![place, address],
            |row| row.get(0),
        )?;
        let notice =
            format!("No thread for \"{title}\" ({}), so it carries on here.", why.trim_end_matches('.'));
        self.post(place, Message::new(notice).tone(Tone::Attention))?;
        self.repost_open_cards("place = ?", place.as_str())
    }
}

impl Host {
    /// The caller for someone who is speaking, live, at this address of the surface.
    pub async fn caller(&self, person: Person, address: &str) -> Result<Caller> {
        let place = self.place_at(address).await?;
        self.caller_in(person.named_on(self.surface()?.as_ref()), &place).await
    }

    /// The caller for a person whom the host knows, in a place on any surface.
    pub async fn caller_in(&self, person: Person, place: &PlaceId) -> Result<Caller> {
        let id = place.clone();
        let parent = self.read(move |sql| Place::load(sql, &id)).await?.and_then(|place| place.parent);
        let venue = ChannelInfo { channel: parent.map(|parent| parent.0), is_private: false };
        Ok(Caller {
            person,
            place: place.clone(),
            via: Via::Live,
            venue,
            ticket: None,
            has_only_own_words: false,
        })
    }

    /// A stored caller with the roles that they have now, for a call that is made for them later.
    pub async fn refreshed(&self, caller: &Caller) -> Result<Caller> {
        let id = caller.place.clone();
        let host = self.clone();
        let (place, surface) =
            self.read(move |sql| Ok((Place::load(sql, &id)?, host.surface_of(sql, &id)?))).await?;
        let surface = surface.map_or_else(|| self.main_surface(), Ok)?;
        let address = caller.venue.channel.clone().or(place.and_then(|place| place.address));
        let address = address.as_deref().unwrap_or(caller.place.as_str());
        let address = address.strip_prefix(surface.id_prefix()).unwrap_or(address);
        let roles = surface.roles_now(&caller.person, address).await.map_err(|failure| {
            Error::user(format!("The roles of {} could not be looked up: {failure}", caller.person.name))
        })?;
        let roles = roles.iter().map(|role| format!("{}{role}", surface.id_prefix())).collect();
        Ok(Caller { person: Person { roles, ..caller.person.clone() }, ..caller.clone() })
    }

    pub(crate) async fn place_at(&self, address: &str) -> Result<PlaceId> {
        let surface = self.surface()?;
        let channel = PlaceId(format!("{}{address}", surface.id_prefix()));
        let wanted = [surface.name().to_owned(), address.to_owned()];
        let id = channel.clone();
        let look = self.read(move |sql| {
            let query = "SELECT id FROM places WHERE surface = ? AND address = ? AND NOT in_parent
                         ORDER BY parent IS NULL";
            let known = sql.prepare_cached(query)?.query_row(wanted, |row| row.get(0)).optional()?;
            Ok((known, owner_of(sql, &id)?))
        });
        let owner = match look.await? {
            (Some(place), _) => return Ok(place),
            (None, owner) => owner,
        };
        // A channel that is not stored yet is stored with its first message, for the surface that its id means.
        let meant = self.surface_for_id(channel.as_str())?;
        if owner.as_deref().unwrap_or(meant.name()) == surface.name() {
            return Ok(channel);
        }
        let address = address.to_owned();
        self.write(move |tx| match owner {
            None => tx.add_channel(surface.as_ref(), &channel, &address).map(|()| channel),
            Some(_) if tx.reclaim_channel(surface.as_ref(), &channel)? => Ok(channel),
            // Whatever was said in reply would go to that other surface, and the caller would see nothing.
            Some(other) => Err(Error::user(format!(
                "`{address}` is a place on the {other} surface. Speak there, or use another place."
            ))),
        })
        .await
    }
}
