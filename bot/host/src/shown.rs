//! What people have lately been shown, so that an agent can tell what "the first one" means.

use chrono::{TimeDelta, Utc};
use rusqlite::params;
use threadwright_support::text::shorten;

use crate::{Caller, Host, Message, Person, PlaceId, Result, Span, Tx};

const KEPT_FOR: TimeDelta = TimeDelta::days(1);
const MOST_MESSAGES: u32 = 5;
const LONGEST_MESSAGE: usize = 6_000;

impl Tx<'_> {
    /// Keeps a report, a card or a result. A message with no title is only a remark.
    pub(crate) fn note_shown(&self, place: &PlaceId, to: Option<&Person>, message: &Message) -> Result<()> {
        let Some(title) = &message.title else { return Ok(()) };
        let mut text = message.text.clone();
        // A link may hold a token.
        text.0.retain(|span| !matches!(span, Span::Link { .. }));
        let text = self.host.redactor().redact(&format!("{title}\n{text}"));
        self.add_shown(place, to, Some(shorten(&text, LONGEST_MESSAGE)))
    }

    /// Has [`Host::lately_shown`] give this caller nothing from before now.
    pub fn forget_shown(&self, caller: &Caller) -> Result<()> {
        self.add_shown(&caller.place, Some(&caller.person), None)
    }

    fn add_shown(&self, place: &PlaceId, to: Option<&Person>, text: Option<String>) -> Result<()> {
        let now = Utc::now();
        self.prepare_cached("DELETE FROM shown WHERE at < ?")?.execute([now - KEPT_FOR])?;
        self.prepare_cached("INSERT INTO shown (place, person, text, at) VALUES (?, ?, ?, ?)")?
            .execute(params![place, to.map(|person| &person.id), text, now])?;
        Ok(())
    }
}

impl Host {
    /// The last few reports, cards and results that the caller was shown in their place within a day, oldest first.
    /// Private results are left out. All of it may hold other people's words.
    pub async fn lately_shown(&self, caller: &Caller) -> Result<Vec<String>> {
        let query = "SELECT text FROM shown WHERE place = ? AND (person IS NULL OR person = ?) AND at >= ?
                     ORDER BY id DESC LIMIT ?";
        let values = (caller.place.clone(), caller.person.id.clone(), Utc::now() - KEPT_FOR, MOST_MESSAGES);
        self.read(move |sql| {
            let mut query = sql.prepare_cached(query)?;
            let rows =
                query.query_map(values, |row| row.get(0))?.collect::<Result<Vec<Option<String>>, _>>()?;
            let mut texts: Vec<String> = rows.into_iter().map_while(|text| text).collect();
            texts.reverse();
            Ok(texts)
        })
        .await
    }
}
