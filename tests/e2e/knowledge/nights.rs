//! The nightly pass.

use super::*;

/// Stops the bot over a time that is then set as the night's, and starts it again.
async fn sleep_through_a_night(world: &World, mut chat: Chat) -> Chat {
    chat.stop().await;
    let store = || rusqlite::Connection::open(world.path("data/threadwright.db")).unwrap();
    let night = chrono::Utc::now();
    world.configure(&format!("[knowledge]\nnightly_at = \"{}\"", night.format("%T%.9f")));
    let chat = world.chat().await;
    let last = || {
        store().query_row("SELECT last_pass FROM discovery_nights", [], |row| {
            row.get::<_, chrono::DateTime<chrono::Utc>>(0)
        })
    };
    until("the pass has run", || last().unwrap() > night).await;
    chat
}

async fn digests(chat: &mut Chat) -> Vec<Event> {
    // Its result comes after anything that was queued before.
    chat.ok("discovery_list", json!({})).await;
    chat.seen("message").into_iter().filter(|message| message.data("digest").is_number()).cloned().collect()
}

#[tokio::test]
async fn a_missed_night_is_made_up_once_merges_duplicates_and_is_silent_with_nothing_to_say() {
    let mut world = World::new("").await;
    world.env.push(("TZ".into(), "UTC".into()));
    let mut chat = world.chat_with_app().await;
    discover(
        &world,
        &mut chat,
        "Look",
        &[("quirk", "The tests need TZ=UTC"), ("security", "Sessions last for ever")],
    )
    .await;
    let twin = discover(&world, &mut chat, "Again", &[("quirk", "Tests need TZ=UTC.")]).await;
    let script = "#!/bin/sh\n# Purpose: Seeds\n# Usage: seed.sh";
    world
        .model
        .script("Draft")
        .write("/tmp/seed.sh", script)
        .call("propose_script", json!({ "path": "/tmp/seed.sh" }))
        .say("Done.");
    chat.task("Draft").await;
    chat.card("script").await;

    let mut chat = sleep_through_a_night(&world, chat).await;
    let digest = digests(&mut chat).await.remove(0);
    assert_snapshot!(digest, @"
    Still undecided: 3 proposals
    acme/app
    #1 quirk: The tests need TZ=UTC
    #2 security: (not shown here)
    script: seed.sh
    [Review acme/app]
    ");
    assert_eq!(digest["place"], "main");
    chat.wait("card_settled", |card| card["card"] == twin["card"]).await.assert_has("merged into #1");

    chat.stop().await;
    let mut chat = world.chat().await;
    assert!(digests(&mut chat).await.is_empty());
    assert_snapshot!(chat.press(&digest, "Review acme/app").await, @"Opened 2 cards.");
    for kind in ["discoveries", "script"] {
        let card = chat.wait("card", |card| card["kind"] == kind && card["place"] == "main").await;
        card.assert_has(if kind == "script" { "# Purpose: Seeds" } else { "also in job 2" });
        chat.answer(&card, "decline").await;
    }
    until("both are discarded", || world.audited("discovery.routed").len() == 2).await;

    let mut chat = sleep_through_a_night(&world, chat).await;
    assert!(digests(&mut chat).await.is_empty() && chat.seen("card").is_empty());
}
