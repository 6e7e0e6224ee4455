//! The things that have a running total, and perhaps a budget.

use threadwright_host::{Person, Text};

use crate::bill::work_name;
use crate::config::{Budgets, Limit};
use crate::{Bill, Work};

#[derive(Clone)]
pub(crate) struct Scope {
    /// How it is stored. Those that start afresh each day have the day in it.
    pub key: String,
    /// Whose budget it is, to follow "the budget for".
    pub name: Text,
    /// Its key under `[budgets]`.
    pub setting: &'static str,
    pub limit: Limit,
}

impl Scope {
    /// All that a call counts towards, narrowest first.
    pub fn all(bill: &Bill, budgets: &Budgets) -> Vec<Self> {
        let works = [&bill.work].into_iter().chain(bill.within.iter().filter(|within| **within != bill.work));
        let mut scopes: Vec<_> = works.map(|work| Self::work(work, budgets)).collect();
        if let Some(name) = bill.name.as_ref().filter(|_| matches!(bill.work, Work::Job(_))) {
            scopes[0].name = name.as_str().into();
        }
        scopes.push(Self::person(&bill.person, budgets));
        scopes.extend(bill.repo.iter().map(|repo| Self::repo(repo, budgets)));
        scopes.push(Self::day(budgets));
        scopes
    }

    pub fn work(work: &Work, budgets: &Budgets) -> Self {
        let (setting, limit) = match work {
            Work::Job(_) => ("job", budgets.job),
            Work::ChatTurn(_) => ("chat_turn", budgets.chat_turn),
            Work::Run(_) => ("run", budgets.run),
            // A chore never ends, so only the daily budgets suit it.
            Work::Chore(_) => ("chore", Limit::default()),
        };
        let name = if setting == "chat_turn" { "this answer".to_owned() } else { work_name(&work.key()) };
        Self { key: work.key(), name: name.into(), setting, limit }
    }

    pub fn person(person: &Person, budgets: &Budgets) -> Self {
        let key = format!("person:{}:{}", person.id, budgets.today());
        let name = Text::new().person(person).plain(" today");
        Self { key, name, setting: "person", limit: budgets.person(&person.id) }
    }

    pub fn repo(repo: &str, budgets: &Budgets) -> Self {
        let key = format!("repo:{repo}:{}", budgets.today());
        Self { key, name: format!("{repo} today").into(), setting: "repo", limit: budgets.repo(repo) }
    }

    pub fn day(budgets: &Budgets) -> Self {
        Self {
            key: format!("day:{}", budgets.today()),
            name: "everyone today".into(),
            setting: "day",
            limit: budgets.day,
        }
    }

    pub fn is_daily(&self) -> bool {
        matches!(self.setting, "person" | "repo" | "day")
    }

    /// Whether other work than the one that reached it is held up too.
    pub fn is_shared(&self) -> bool {
        self.is_daily() || self.setting == "run"
    }
}
