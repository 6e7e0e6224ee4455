//! The tokens that a stand-in accepts, and what each reaches.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};

use super::world::{Repo, World};
use crate::{Person, Role};

#[derive(Clone)]
pub(super) struct Token {
    pub secret: String,
    pub expires: DateTime<Utc>,
    pub class: Class,
}

#[derive(Clone)]
pub(super) enum Class {
    /// It reaches all that the account does.
    Classic,
    /// GitHub's kind that covers one owner, and cannot read check runs.
    FineGrained {
        owner: String,
    },
    Installation {
        owner: String,
        names: Option<Vec<String>>,
        permissions: BTreeMap<String, String>,
    },
}

impl Token {
    pub fn person(&self) -> Person {
        if matches!(self.class, Class::Installation { .. }) { Person::App } else { Person::Bot }
    }

    pub fn role(&self, repo: &Repo) -> Role {
        match &self.class {
            Class::Classic => repo.role(Person::Bot),
            Class::FineGrained { owner } if owner == repo.owner() => repo.role(Person::Bot),
            Class::Installation { owner, names, permissions }
                if owner == repo.owner()
                    && names.as_ref().is_none_or(|it| it.contains(&repo.name().to_owned())) =>
            {
                if permissions.get("contents").is_some_and(|level| level == "write") {
                    Role::Write
                } else {
                    Role::Read
                }
            }
            _ => Role::None,
        }
    }

    /// Whether it has one of GitHub's permissions, by the name that an App knows it by.
    pub fn has(&self, world: &World, permission: &str) -> bool {
        match &self.class {
            Class::FineGrained { .. } if permission == "checks" => false,
            Class::Installation { permissions, .. } => permissions.contains_key(permission),
            _ => !world.withheld.contains(permission),
        }
    }
}

impl World {
    pub fn token(&self, secret: &str) -> Option<Token> {
        self.tokens.iter().find(|token| token.secret == secret && token.expires > Utc::now()).cloned()
    }
}
