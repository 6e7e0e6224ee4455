//! Few slash commands, `/more` for the rest, and forms with menus and files.

use discord_standin::GENERAL;
use insta::assert_snapshot;
use threadwright_host::{Arg, Command, Message, Reply, Suggestion, Text, Tier};

use super::stage::{Stage, until};

/// With too many commands to list. `bug_file` repeats what it is given.
async fn crowded(keys: &str) -> Stage {
    let stage = Stage::start_with(keys).await;
    let filler = |n| {
        Command::new(&format!("filler_{n}"), "Do nothing", Tier::Owner, async |_| {
            Ok(Reply::new(Message::new("Nothing.")))
        })
    };
    let repos = async |_, _| Ok(["acme/app", "acme/site"].map(|name| Suggestion::new(name, name)).into());
    let bug = Command::new("bug_file", "Report a fault", Tier::Member, async |call| {
        let files: Vec<_> = call.material().files.iter().map(|file| (file.name.clone(), file.size)).collect();
        Ok(Reply::new(Message::new(format!("{} {files:?}", serde_json::json!(call.args())))))
    });
    let bug = bug
        .arg(Arg::text("repo", "Where").listed().suggest(repos))
        .arg(Arg::long_text("what", "What happens"));
    let bug = bug.arg(Arg::flag("urgent", "Whether it can wait")).on_messages("File a bug");
    stage.host().offer_commands("late", (0..12).map(filler).chain([bug]).collect()).unwrap();
    until("the list to shrink", || stage.discord.commands(GENERAL).concat().contains("/more")).await;
    stage
}

#[tokio::test]
async fn commands_that_are_not_listed_are_found_and_run_through_more() {
    let stage = crowded("slash_commands = [\"show\", \"filler_1*\"]").await;
    assert_snapshot!(stage.discord.commands(GENERAL).join("\n"), @"
    /card_list card?
    /help command?
    /show
    /filler_1
    /filler_10
    /filler_11
    /more command arguments?
    ");
    let found = stage.member.autocomplete(GENERAL, "more", &[("command", "fil")]).await;
    assert_eq!(found, [("bug_file · Report a fault".to_owned(), "bug_file".to_owned())]);

    let form = stage.member.command(GENERAL, "more", &[("command", "bug_file")]).await.form().await;
    assert_snapshot!(form, @"
    form: /bug_file
      Repo: [▾ acme/app | acme/site]
      What: [What happens]
      What, continued (optional): [If the box above is full]
      Urgent (optional): [yes or no: Whether it can wait]
      Screenshots or files (optional): [Upload]
    ");
    form.submit(&[("Repo", "acme/site"), ("What", "It leans"), ("Urgent", "yes")]).await.reply().await;
    for line in ["bug_file acme/app It hums", "filler_2", "bug_fiel"] {
        stage.member.run(GENERAL, "more", &[("command", line)]).await;
    }
    assert_snapshot!(stage.discord.show(GENERAL), @r#"
    bot: {"repo":"acme/site","what":"It leans","urgent":true} []
    bot: {"repo":"acme/app","what":"It hums"} []
    bot (only to member): /more `filler_2` is for owners, and your tier is member. An owner can add your id, `400`, under `[tiers]` in the config.
    bot (only to member): There is no command `bug_fiel`. Did you mean /more `bug_file`?
    "#);
}

#[tokio::test]
async fn a_screenshot_comes_with_the_command_or_with_its_form() {
    let stage = crowded("slash_commands = [\"bug_file\"]").await;
    let owner = &stage.owner;
    let shot = ("shot.png", &[0xff_u8, 1, 2][..]);
    let whole = [("repo", "acme/app"), ("what", "one")];
    owner.command_with_file(GENERAL, "bug_file", &whole, shot).await.reply().await;
    let form = owner.command_with_file(GENERAL, "bug_file", &whole[..1], shot).await.form().await;
    form.submit(&[("What", "two")]).await.reply().await;
    let form = owner.command(GENERAL, "bug_file", &[]).await.form().await;
    form.submit_with(&[("Repo", "acme/site"), ("What", "three")], Some(shot)).await.reply().await;
    assert_snapshot!(stage.discord.show(GENERAL), @r#"
    bot: {"repo":"acme/app","what":"one"} [("shot.png", 3)]
    bot: {"repo":"acme/app","what":"two"} [("shot.png", 3)]
    bot: {"repo":"acme/site","what":"three"} [("shot.png", 3)]
    "#);
}

#[tokio::test]
async fn a_command_in_a_hint_can_be_tapped_and_a_plain_word_stays_text() {
    let stage = crowded("slash_commands = [\"show\"]").await;
    *stage.kit.reply.lock() =
        Message::new(Text::prose("`card_list 3`, `bug_file acme/app`, `help`, `show`, `no_such`"));
    assert_snapshot!(stage.owner.run(GENERAL, "show", &[]).await, @"bot: /card_list `3`, /more `bug_file acme/app`, /help, `show`, `no_such`");
}
