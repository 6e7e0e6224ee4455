//! Several surfaces on one host.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;
use threadwright_host::surface::{Delivery, Failure, Surface, Thread};
use threadwright_host::{Host, Person, Tier};
use threadwright_testkit::Chat;

use crate::support::*;

/// A second chat service.
struct Pigeons(&'static str, Chat);

#[async_trait]
impl Surface for Pigeons {
    fn name(&self) -> &'static str {
        "pigeons"
    }

    fn id_prefix(&self) -> &'static str {
        self.0
    }

    async fn open_thread(&self, thread: &Thread) -> Result<String, Failure> {
        self.1.open_thread(thread).await
    }

    async fn post(&self, delivery: &Delivery) -> Result<String, Failure> {
        self.1.post(delivery).await
    }

    async fn edit(&self, receipt: &str, delivery: &Delivery) -> Result<(), Failure> {
        self.1.edit(receipt, delivery).await
    }
}

async fn tier_of(host: &Host, id: &str) -> Option<Tier> {
    let caller = host.caller(Person::new(id, id, vec!["staff".into()]), "lobby").await.unwrap();
    host.tier_of(&caller.person)
}

#[tokio::test]
async fn people_and_places_of_one_surface_are_not_those_of_another() {
    let bot = Bot::start(|registry| {
        registry.command(command("ping", Tier::Member));
        Ok(())
    })
    .await;
    assert!(bot.host.attach(Arc::new(Pigeons("", Chat::default()))).await.is_err());
    let pigeons = Arc::new(Pigeons("pigeon:", Chat::default()));
    let attachment = bot.host.attach(pigeons.clone()).await.unwrap();
    let host = attachment.host();
    assert_eq!(tier_of(&bot.host, "olga").await, Some(Tier::Owner));
    assert_eq!(tier_of(host, "olga").await, None);
    assert_eq!(tier_of(host, "local").await, None);
    assert_eq!(tier_of(&bot.host, "local").await, Some(Tier::Admin), "only by the role");

    bot.configure("[tiers]\nowner = { users = [\"pigeon:olga\"] }");
    let caller = host.caller(Person::new("olga", "Olga", Vec::new()), "lobby").await.unwrap();
    assert_eq!(caller.place.as_str(), "pigeon:lobby");
    host.admit(&caller, "ping", &Value::Null).await.unwrap().run("").await.unwrap();
    attachment.caught_up().await.unwrap();
    assert_eq!(pigeons.1.take(), ["post lobby: Ran ping."]);
    assert_eq!(bot.said().await, "");
}
