//! Commands on messages.

use discord_standin::{Draft, GENERAL, Permission};
use insta::assert_snapshot;
use threadwright_host::{Arg, Command, Message, Reply, Tier};

use super::stage::Stage;

/// `Count` needs no form, and `Note` does.
async fn stage() -> Stage {
    let stage = Stage::start().await;
    let count = |name: &str, label: &str| {
        let command = Command::new(name, "Count the material", Tier::Owner, async |call| {
            let material = call.material();
            let quotes = material.quoted.matches(":\n> ").count();
            Ok(Reply::new(Message::new(format!("{quotes} quotes, {} files", material.files.len()))))
        });
        command.on_messages(label)
    };
    let note = count("note", "Note").arg(Arg::long_text("words", "What to note"));
    stage.host().offer_commands("late", vec![count("count", "Count"), note]).unwrap();
    stage
}

#[tokio::test]
async fn what_is_left_out_of_a_thread_is_said() {
    let stage = stage().await;
    let mut shown = Vec::new();
    let closed = stage.discord.add_channel("no-history");
    stage.discord.revoke(closed, Permission::ReadMessageHistory);
    let (short, long) = (Draft::new("more"), Draft::new(&"long ".repeat(800)));
    let with_file = Draft::new("").file("a.bin", [0]);
    for (channel, draft, count) in
        [(GENERAL, &short, 250), (GENERAL, &long, 30), (GENERAL, &with_file, 21), (closed, &short, 1)]
    {
        let first = stage.member.say(channel, "It starts here");
        let thread = stage.discord.add_thread_from(&first, "talk");
        (0..count).for_each(|_| drop(stage.member.send(thread, draft.clone())));
        let click = stage.owner.right_click(&first, "Count").await;
        click.reply_with("quotes").await;
        shown.extend(click.replies().iter().map(ToString::to_string));
    }
    assert_snapshot!(shown.join("\n"), @"
    bot (only to owner):
      The thread is long, so only its first 201 messages were read.
      The rest was taken.
    bot: 201 quotes, 0 files
    bot (only to owner):
      The thread is long, so only its first 16 messages were read.
      The rest was taken.
    bot: 16 quotes, 0 files
    bot (only to owner):
      `a.bin` was not read: the bot takes 20 files and 50 MiB at a time.
      The rest was taken.
    bot: 22 quotes, 20 files
    bot (only to owner):
      Its thread was not read: the bot lacks the Read Message History permission.
      The rest was taken.
    bot: 1 quotes, 0 files
    ");
}

#[tokio::test]
async fn a_form_that_outlives_the_bots_sight_of_its_message_gives_the_words_back() {
    let mut stage = stage().await;
    let (hidden, deleted) = (stage.member.say(GENERAL, "one"), stage.member.say(GENERAL, "two"));
    let mut forms = Vec::new();
    for message in [&hidden, &deleted] {
        forms.push(stage.owner.right_click(message, "Note").await.form().await);
    }
    let note = stage.host().command("note").unwrap().clone();
    stage.stop().await;
    stage.discord.delete_message(&deleted);
    stage.discord.change_limits(|limits| limits.message_content = false);
    stage.connect().await;
    stage.host().offer_commands("late", vec![note]).unwrap();
    let mut shown = Vec::new();
    for form in forms {
        shown.push(form.submit(&[("Words", &"word ".repeat(50))]).await.reply().await.to_string());
    }
    assert_snapshot!(shown.join("\n"), @"
    bot (only to owner):
      Discord no longer shows the bot that message, so nothing was done. Right-click it again.
      (file what-you-wrote.txt)
    bot (only to owner):
      The message could not be read (it was deleted), so nothing was done.
      (file what-you-wrote.txt)
    ");
}
