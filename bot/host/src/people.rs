//! People, their tiers, and the groups that config names.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::surface::Surface;
use crate::{PlaceId, Text};

/// How much a person may do. Someone with no tier may do nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    /// May use what is open to members.
    Member,
    /// May also use what is open to admins.
    Admin,
    /// May use everything.
    Owner,
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Member => "member",
            Self::Admin => "admin",
            Self::Owner => "owner",
        })
    }
}

/// An id as people write it in config: a number or a string.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[schemars(title = "id", extend("type" = ["string", "integer"]))]
pub struct Id(String);

impl Id {
    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl de::Visitor<'_> for Visitor {
            type Value = Id;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an id, such as \"200\" or 200")
            }
            fn visit_u64<E: de::Error>(self, number: u64) -> Result<Id, E> {
                Ok(Id(number.to_string()))
            }
            fn visit_i64<E: de::Error>(self, number: i64) -> Result<Id, E> {
                match u64::try_from(number) {
                    Ok(number) => self.visit_u64(number),
                    Err(_) => Err(E::invalid_value(de::Unexpected::Signed(number), &self)),
                }
            }
            fn visit_str<E: de::Error>(self, text: &str) -> Result<Id, E> {
                match text.trim() {
                    "" => Err(E::invalid_value(de::Unexpected::Str(text), &self)),
                    id => Ok(Id(id.to_owned())),
                }
            }
        }
        deserializer.deserialize_any(Visitor)
    }
}

/// Someone whom a surface has identified.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Person {
    /// The surface's id for them.
    pub id: String,
    /// What to call them. It carries no authority.
    pub name: String,
    /// The ids of their roles when they spoke.
    pub roles: Vec<String>,
}

impl Person {
    /// The id of whoever sits at the terminal, who is an owner.
    pub const LOCAL: &'static str = "local";

    /// A person with these roles.
    pub fn new(id: impl Into<String>, name: impl Into<String>, roles: Vec<String>) -> Self {
        Self { id: id.into(), name: name.into(), roles }
    }

    /// The person with the ids that config knows them by. Only a terminal can vouch for [`Self::LOCAL`].
    pub(crate) fn named_on(self, surface: &dyn Surface) -> Self {
        let prefix = surface.id_prefix();
        let mut id = format!("{prefix}{}", self.id);
        if id == Self::LOCAL && !surface.is_stream() {
            id = format!("{}:{id}", surface.name());
        }
        let roles = self.roles.iter().map(|role| format!("{prefix}{role}")).collect();
        Self { id, name: self.name, roles }
    }
}

/// How a call came to the gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Via {
    /// The person typed or pressed it themselves.
    Live,
    /// A model made the call for them.
    Agent,
    /// A schedule of theirs made it.
    Schedule,
    /// The result of earlier work made it.
    Result,
}

/// Who is calling, from where, and how.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Caller {
    /// Whose authority the call carries.
    pub person: Person,
    /// Where they are.
    pub place: PlaceId,
    /// How the call came.
    pub via: Via,
    /// What surrounds the place.
    #[serde(default)]
    pub venue: ChannelInfo,
    /// Given by the plugin that makes the call for them. Work that outlasts the call keeps it, and ends with
    /// [`Tx::report_back`](crate::Tx::report_back).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ticket: Option<String>,
    /// For an [agent](Via::Agent): that it has read nothing but what the person wrote themselves.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_only_own_words: bool,
}

impl Caller {
    /// The same person in the same place, for a call that a plugin makes for them.
    #[must_use]
    pub fn acting(&self, via: Via, ticket: impl Into<String>) -> Self {
        Self { via, ticket: Some(ticket.into()), has_only_own_words: false, ..self.clone() }
    }

    /// Whether a model chose to make the call.
    pub fn is_agent(&self) -> bool {
        matches!(self.via, Via::Agent | Via::Result)
    }

    /// Whether the person is present, and nobody else's words can have brought the call about.
    pub fn acts_on_own_words(&self) -> bool {
        self.via == Via::Live || (self.via == Via::Agent && self.has_only_own_words)
    }

    /// The place's id, and then that of the channel that it is a thread of. Config names places by these.
    pub fn channels(&self) -> impl Iterator<Item = &str> {
        [self.place.as_str()].into_iter().chain(self.venue.channel.as_deref())
    }
}

/// What surrounds a place. [`Host::caller`](crate::Host::caller) fills in what the host knows, and the surface
/// the rest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ChannelInfo {
    /// The channel that it is a thread of.
    pub channel: Option<String>,
    /// Whether only those who were let in can read it: a private thread, a DM or the terminal.
    pub is_private: bool,
}

/// Someone whom a message pings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mention {
    /// A user, by id.
    User(String),
    /// A role, by id.
    Role(String),
}

/// A group of people: anyone who matches one of its keys.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(with = "AudienceFields", title = "group")]
pub struct Audience {
    tier: Option<Tier>,
    users: Vec<Id>,
    roles: Vec<Id>,
    everyone: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct AudienceFields {
    /// Everyone at this tier or above.
    tier: Option<Tier>,
    /// These users.
    users: Vec<Id>,
    /// Everyone who has one of these roles. Roles do not count in a direct message.
    roles: Vec<Id>,
    /// Anyone at all.
    everyone: bool,
}

/// Only from a table: the derived form would also take a list of ids, as the fields in order.
impl<'de> Deserialize<'de> for Audience {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Audience;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a group, such as { users = [\"200\"], roles = [\"300\"] }")
            }
            fn visit_map<A: de::MapAccess<'de>>(self, table: A) -> Result<Audience, A::Error> {
                let AudienceFields { tier, users, roles, everyone } =
                    Deserialize::deserialize(de::value::MapAccessDeserializer::new(table))?;
                Ok(Audience { tier, users, roles, everyone })
            }
        }
        deserializer.deserialize_map(Visitor)
    }
}

impl Audience {
    /// Everyone at this tier or above.
    pub fn tier(tier: Tier) -> Self {
        Self { tier: Some(tier), ..Self::default() }
    }

    /// One user.
    pub fn user(id: impl Into<String>) -> Self {
        Self { users: vec![Id(id.into())], ..Self::default() }
    }

    /// Everyone in either group.
    #[must_use]
    pub fn or(mut self, other: &Self) -> Self {
        self.tier = self.tier.into_iter().chain(other.tier).min();
        self.users.extend_from_slice(&other.users);
        self.roles.extend_from_slice(&other.roles);
        self.everyone |= other.everyone;
        self
    }

    fn names(&self, person: &Person) -> bool {
        self.everyone
            || self.users.iter().any(|user| user.0 == person.id)
            || self.roles.iter().any(|role| person.roles.contains(&role.0))
    }

    /// The group in words, such as "owners or @300".
    pub(crate) fn describe(&self) -> Text {
        let tier = self.tier.map(|tier| Text::from(format!("{tier}s")));
        let users = self.users.iter().map(|id| Text::new().person(&Person::new(&id.0, &id.0, Vec::new())));
        let roles = self.roles.iter().map(|id| Text::new().role(&id.0));
        let described =
            tier.into_iter().chain(users).chain(roles).reduce(|all, one| all.plain(" or ").then(one));
        described.unwrap_or_else(|| Text::from("people named in the config (it names nobody)"))
    }
}

/// Who may use the bot. A tier may do all that the tiers below it may, and someone with no tier may do nothing. Tiers
/// are looked up at each command and each press of a button. These groups cannot have a `tier`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Tiers {
    /// The highest tier. At the terminal, the user `local` is an owner too.
    owner: Audience,
    /// The middle tier.
    admin: Audience,
    /// The lowest tier, and the only one that can be `everyone`.
    member: Audience,
}

impl Tiers {
    fn highest_first(&self) -> [(Tier, &Audience); 3] {
        [(Tier::Owner, &self.owner), (Tier::Admin, &self.admin), (Tier::Member, &self.member)]
    }

    pub(crate) fn validate(&self) -> Result<(), (Tier, String)> {
        for (tier, audience) in self.highest_first() {
            if audience.tier.is_some() {
                return Err((tier, format!("`{tier}` takes `users` and `roles`, not another tier.")));
            }
            if audience.everyone && tier != Tier::Member {
                let fix = format!("List the {tier}s under `users` or `roles`.");
                return Err((tier, format!("only `member` can be everyone. {fix}")));
            }
        }
        Ok(())
    }

    pub(crate) fn of(&self, person: &Person) -> Option<Tier> {
        if person.id == Person::LOCAL {
            return Some(Tier::Owner);
        }
        self.highest_first().into_iter().find(|(_, audience)| audience.names(person)).map(|(tier, _)| tier)
    }

    pub(crate) fn includes(&self, audience: &Audience, person: &Person) -> bool {
        audience.names(person) || audience.tier.is_some_and(|needed| self.of(person) >= Some(needed))
    }

    /// Whom to ping to reach a group. "Everyone" is never pinged.
    pub(crate) fn mentions(&self, audience: &Audience) -> Vec<Mention> {
        let tiers = self.highest_first().into_iter();
        let by_tier = tiers.filter(|(tier, _)| audience.tier.is_some_and(|needed| *tier >= needed));
        let mut mentions = Vec::new();
        for group in by_tier.map(|(_, group)| group).chain([audience]) {
            let users = group.users.iter().map(|id| Mention::User(id.0.clone()));
            for mention in users.chain(group.roles.iter().map(|id| Mention::Role(id.0.clone()))) {
                if !mentions.contains(&mention) {
                    mentions.push(mention);
                }
            }
        }
        mentions
    }
}
