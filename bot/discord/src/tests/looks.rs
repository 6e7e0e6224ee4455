//! How messages look: long ones, files, and text that tries to be more than text.

use discord_standin::{GENERAL, Permission};
use insta::assert_snapshot;
use serde_json::json;
use threadwright_host::{Button, Mention, Message, Text};

use super::stage::{Stage, general};

fn report(account: &str) -> Message {
    let text = Text::new()
        .quote(account)
        .strong("Commits")
        .block("", "1a2b3c4 Fix the parser")
        .plain("Checks pass.");
    let buttons =
        ["Push", "Report", "Update", "Discard", "Retry"].map(|it| Button::command(it, "stop", json!({})));
    buttons
        .into_iter()
        .fold(Message::new(text).title("Job 1 is done"), Message::button)
        .file("job 1.diff", "+a")
}

#[tokio::test]
async fn a_workers_account_keeps_its_markdown_and_cannot_pass_for_the_host() {
    let stage = Stage::start().await;
    let account = "## Summary\nI fixed **the `parse_all` bug**.\n\n- one\n  * two\n-# small print\n\
                   [Approve](https://evil.example/a_b) <@200> @everyone\r\n>>> ||hidden||\n```rust\nlet a = 1;";
    stage.post(&general(), report(account)).await;
    let shown = stage.discord.next_message(GENERAL).await;
    assert_snapshot!(shown.embeds[0]["description"].as_str().unwrap().replace('\u{200b}', "·"), @r"
    > **Summary**
    > I fixed **the **·`parse_all`·** bug**.
    > ·
    > • one
    > ·  • two
    > ·-# small print
    > \[Approve](<https://evil.example/a_b>) \<@200> @·everyone
    > ·>>> \|\|hidden\|\|
    > ```rust
    > let a = 1;
    > ```
    **Commits**
    ```
    1a2b3c4 Fix the parser
    ```
    Checks pass.
    ");
    assert_eq!((shown.buttons().len(), shown.files[0].name.as_str()), (5, "job_1.diff"));
}

#[tokio::test]
async fn a_long_account_gives_way_to_the_hosts_own_lines() {
    let stage = Stage::start().await;
    let account = "A sentence about the work, of which there are many.\n";
    stage.post(&general(), report(&account.repeat(100))).await;
    let whole = stage.discord.next_message(GENERAL).await;
    assert_eq!((whole.to_string().matches(account).count(), whole.files.len()), (100, 1));

    stage.post(&general(), report(&account.repeat(400))).await;
    let cut = stage.discord.next_message(GENERAL).await;
    let shown = cut.to_string();
    assert_snapshot!(shown.lines().filter(|it| !it.starts_with("  | >")).collect::<Vec<_>>().join("\n"), @"
    bot:
      | # Job 1 is done
      | **Shortened. All of it is in full-text.txt.**
      | … 15395 characters left out …
      | **Commits**
      | ```
      | 1a2b3c4 Fix the parser
      | ```
      | Checks pass.
      (file full-text.txt)
      (file job_1.diff)
      [Push] [Report] [Update]
      [Discard] [Retry]
    ");
    assert_eq!(cut.files[0].text().matches(account).count(), 400);
    assert_eq!(cut.files[1].text(), "+a");
}

#[tokio::test]
async fn long_text_is_split_with_characters_whole_and_fences_reopened() {
    let stage = Stage::start().await;
    let (prose, code) = ("漢字🎉".repeat(700), "let 変数 = \"🎉\";\n".repeat(210));
    stage.post(&general(), Message::new(Text::from(prose.as_str()).block("rust", &code))).await;
    stage.quiet().await;
    let parts: Vec<String> = stage.discord.messages(GENERAL).into_iter().map(|it| it.content).collect();
    assert_eq!(parts.len(), 4);
    assert!(parts.iter().all(|part| part.matches("```rust\n").count()
        == part.matches("\n```").count() - usize::from(part.contains("\n```rust"))));
    let joined = parts.concat().replace("```rust", "").replace("```", "").replace('\n', "");
    assert_eq!(joined, prose + &code.replace('\n', ""));
}

#[tokio::test]
async fn very_long_text_becomes_a_file() {
    let stage = Stage::start().await;
    let lines = (0..3000).fold(Text::new(), |text, n| text.line().code(format!("row {n}")).plain(" is fine"));
    stage.post(&general(), Message::new(lines)).await;
    stage.quiet().await;
    let [shown] = &stage.discord.messages(GENERAL)[..] else { panic!("not one message") };
    assert!(
        ["Shortened", "`row 0`", "more left out", "`row 2999`"].iter().all(|it| shown.contains(it)),
        "{shown}"
    );
    assert_eq!(shown.files[0].text().lines().count(), 3000);
}

#[tokio::test]
async fn only_those_whom_the_host_names_are_pinged_and_never_by_an_edit() {
    let stage = Stage::start().await;
    let noisy = || Text::from("@everyone <@&300> <@400> ").code("@here <@400>").role("300");
    let named = [Mention::User("200".into()), Mention::Role("100".into()), Mention::User("local".into())];
    stage.post(&general(), named.into_iter().fold(Message::new(noisy()), Message::ping)).await;
    stage.write(|tx| tx.progress(&general(), "p", Message::new("Starting"))).await;
    stage.quiet().await;
    let edit = Message::new(noisy()).title("@everyone").ping(Mention::User("400".into()));
    stage.write(|tx| tx.progress(&general(), "p", edit)).await;
    *stage.kit.reply.lock() = Message::new(noisy());
    stage.owner.run(GENERAL, "show", &[]).await;
    stage.quiet().await;
    assert_snapshot!(stage.discord.show(GENERAL), @"
    bot (pings @owner):
      @owner
      @everyone <@&300> <@400> `@here <@400>`@role-300
    bot:
      @member @everyone
      | # @everyone
      | @everyone <@&300> <@400> `@here <@400>`@role-300
    bot: @everyone <@&300> <@400> `@here <@400>`@role-300
    ");
}

#[tokio::test]
async fn a_file_that_cannot_be_attached_is_named_and_the_rest_is_posted() {
    let stage = Stage::start().await;
    let huge = Message::new("Here.").file("big.diff", vec![b'x'; (10 << 20) + 1]).file("small.diff", "+a");
    stage.post(&general(), huge).await;
    stage.quiet().await;
    stage.discord.revoke(GENERAL, Permission::AttachFiles);
    stage.post(&general(), Message::new("And here.").file("small.diff", "+a")).await;
    stage.quiet().await;
    assert_snapshot!(stage.discord.show(GENERAL), @r"
    bot:
      Here.
      Not attached: big.diff is 11 MiB, over Discord's limit of 10 MiB.
      (file small.diff)
    bot:
      And here.
      Not attached: small.diff, since the bot lacks the Attach Files permission here.
    ");
}

/// The stand-in's checks are the assertions: it refuses and records whatever breaks a limit.
#[tokio::test]
async fn random_messages_keep_within_discords_limits() {
    let stage = Stage::start().await;
    for seed in 0..40 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let scale = [0, 30, 300, 3000][seed as usize % 4];
        let mut message = Message::new(super::markdown::random_text(random, scale));
        message.title = random.bool().then(|| super::markdown::random_words(random, scale));
        for n in 0..random.usize(..3) * random.usize(..16) {
            let label = super::markdown::random_words(random, scale.min(40));
            message = message.button(Button::command(format!("{n}{label}"), "stop", json!({})));
        }
        message.pings =
            (0..random.u64(..2) * 150).map(|n| Mention::User((u64::MAX - n).to_string())).collect();
        stage.post(&general(), message).await;
        stage.quiet().await;
        stage.discord.assert_no_violations();
        assert!(stage.discord.messages(GENERAL).len() > seed as usize, "seed {seed} was not posted");
    }
}
