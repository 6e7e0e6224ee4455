//! Files and pictures, on their way to an agent and from its tools.

use discord_standin::{Draft, GENERAL};
use scripted_model::Api;

use super::tell;
use crate::support::*;
use crate::talking::PNG;

#[tokio::test]
async fn files_wait_for_the_next_task_and_go_with_that_one_alone() {
    let guild = Guild::with_app("[coding.repos.'acme/app']\nmay_request = { tier = 'member' }").await;
    let task = |task: &str| json!({ "repo": APP, "task": task });
    let agent = (guild.world.model.script("our new logo"))
        .call("repo_request", task("Think about it"))
        .call("repo_run", json!({ "repo": APP, "command": "true" }))
        .say("Looking.")
        .say("Where should it go?")
        .call("repo_task", task("Use the logo"))
        .say("Started.")
        .call("repo_task", task("Something else"))
        .say("Started that too.")
        .say("All done.");
    let first = guild.world.model.script("Use the logo").bash("wc -c .attachments/logo.png").say("Seen.");
    let second = guild.world.model.script("Something else").say("Nothing seen.");
    let dm = guild.ada.dm();
    guild.ada.send(dm, Draft::new("our new logo").file("logo.png", PNG));
    guild.discord.wait_for(dm, "Where should it go?").await;
    assert_eq!(agent.last_request().images().len(), 1);
    assert!(
        agent.tool_results()[0].text.contains("waits for a person"),
        "a request is not refused for the file"
    );

    guild.ada.say(dm, "in acme/app");
    guild.discord.wait_for(dm, "All done.").await;
    assert_eq!(first.tool_results()[0].text, "33 .attachments/logo.png");
    assert_eq!(second.user_texts(), ["Something else"]);
}

#[tokio::test]
async fn an_answer_that_is_too_long_for_a_message_reaches_the_agent_whole() {
    let guild = Guild::with_app("").await;
    let question = json!({ "repo": APP, "question": "Describe each module" });
    let agent = guild.world.model.script("how is it built").call("repo_ask", question).say("In layers.");
    guild.world.model.script("Describe each module").say(&("A module. ".repeat(600) + "The last is `main`."));
    tell(&guild.ada, GENERAL, "how is it built?");
    guild.discord.wait_for(GENERAL, "In layers.").await;
    assert!(agent.tool_results()[0].text.ends_with("The last is `main`."));
}

#[tokio::test]
async fn a_long_conversation_is_compacted_and_lets_go_of_its_old_pictures() {
    let mut guild = Guild::new("").await;
    let (model, discord) = (guild.world.model.config(Api::OpenAi), guild.discord.config());
    guild
        .world
        .configure_without_model(&format!("{discord}\n[models.default]\ncontext_window = 12000\n{model}"));
    guild.start().await;
    let agent = (1..=5).fold(guild.world.model.script("conversation with ada"), |script, page| {
        script.say(&format!("Read page {page}."))
    });
    let store = rusqlite::Connection::open(guild.world.path("data/threadwright.db")).unwrap();
    let count = "SELECT count(*) FROM chat_transcript WHERE json_type(entry, '$.images') IS NOT NULL";
    let (dm, mut pictures) = (guild.ada.dm(), Vec::new());
    for page in 1..=5 {
        let draft = Draft::new(&format!("page {page}"));
        let words = "word ".repeat(1_500);
        guild.ada.send(
            dm,
            if page == 1 { draft.file("cover.png", PNG) } else { draft.file("message.txt", words) },
        );
        guild.discord.wait_for(dm, &format!("Read page {page}.")).await;
        pictures.push(store.query_row(count, [], |row| row.get::<_, u32>(0)).unwrap());
    }
    assert!(agent.requests().iter().any(scripted_model::Request::is_summary));
    assert_eq!((pictures[0], pictures[4]), (1, 0));
}
