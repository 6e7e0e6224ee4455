//! Cards and buttons.

use discord_standin::{Call, Fault, GENERAL, Permission};
use insta::assert_snapshot;
use serde_json::json;
use threadwright_host::{Button, CardState, Choice, Message, NewCard};

use super::stage::{Stage, card, general, until};

#[tokio::test]
async fn two_owners_press_at_once_and_one_decides() {
    let stage = Stage::start().await;
    let second = stage.discord.person(201, "second", &[]);
    stage.ask(card(&general(), "git reset --hard")).await;
    let shown = stage.discord.next_message(GENERAL).await;
    assert_snapshot!(shown, @"
    bot (pings @owner, @second):
      @owner @second Run this?
      | # Run this?
      | ```sh
      | git reset --hard
      | ```
      | Card 1, open until <time>
      [Approve] [Decline]
    ");
    assert_snapshot!(stage.member.press(&shown, "Approve").await.reply().await, @"bot (only to member): Only owners can answer this card.");

    let presses =
        [stage.owner.press_stale(&shown, "Approve").await, second.press_stale(&shown, "Approve").await];
    for press in &presses {
        assert!(press.acknowledged().await);
    }
    until("one to be told", || presses.iter().map(|it| it.replies().len()).sum::<usize>() == 1).await;
    assert!(stage.discord.wait_for_edit(&shown, "Approved").await.buttons().is_empty());
    let late = second.press_stale(&shown, "Decline").await.reply().await;
    assert!(late.private_to == Some(201) && late.contains("already settled"), "{late}");
}

#[tokio::test]
async fn declining_asks_for_an_optional_reason() {
    let stage = Stage::start().await;
    for (command, reason) in [("rm a", ""), ("rm b", "keep **that**, @everyone")] {
        stage.ask(card(&general(), command)).await;
        let shown = stage.discord.next_message(GENERAL).await;
        let form = stage.owner.press(&shown, "Decline").await.form().await;
        assert_eq!(form.to_string(), "form: Decline\n  Reason (optional): []");
        form.submit(&[("Reason", reason)]).await;
        stage.discord.wait_for_edit(&shown, "Declined").await;
    }
    assert_snapshot!(stage.discord.show(GENERAL), @r"
    bot (pings @owner, @user-201):
      | # Run this?
      | ```sh
      | rm a
      | ```
      | **Declined** by @owner.
    bot (pings @owner, @user-201):
      | # Run this?
      | ```sh
      | rm b
      | ```
      | **Declined** by @owner:
      | > keep **that**, @everyone
    ");
}

#[tokio::test]
async fn a_question_shows_every_choice_in_full_and_takes_a_written_answer() {
    let stage = Stage::start().await;
    let long = "Keep the old table, copy its rows across in batches, and drop it in the release after next, \
        if all is well";
    let labels =
        ["Yes", "No", "Later", "Use PostgreSQL with a pool", "Use SQLite in WAL mode", long, "Ask again"];
    let mut choices: Vec<_> =
        labels.iter().enumerate().map(|(n, it)| Choice::new(n.to_string(), *it)).collect();
    choices.push(Choice::new("answer", "Write an answer").written("Your answer"));
    let question = Message::new("Which store?").title("A question");
    let id = stage.ask(NewCard::new("q", "question", &general(), question).choices(choices)).await;
    let shown = stage.discord.next_message(GENERAL).await;
    assert_snapshot!(shown, @"
    bot (pings @owner, @user-201):
      @owner @user-201 A question
      | # A question
      | Which store?
      | Card 1, open until <time>
      | **6.** Keep the old table, copy its rows across in batches, and drop it in the release after next, if all is well
      [Choose one ▾ Yes | No | Later | Use PostgreSQL with a pool | Use SQLite in WAL mode | 6. Keep the old table, copy its rows … | Ask again]
      [Write an answer]
    ");
    let form = stage.owner.press(&shown, "Write an answer").await.form().await;
    assert_snapshot!(form, @r"
    form: Write an answer
      Your answer: []
    ");
    form.submit(&[("Your answer", "Neither")]).await;
    assert!(
        matches!(stage.settled(id).await, CardState::Answered(it) if it.note.as_deref() == Some("Neither"))
    );
}

#[tokio::test]
async fn a_button_that_lacks_its_long_text_opens_a_form() {
    let mut stage = Stage::start().await;
    let amend = Button::command("Request changes", "task", json!({ "repo": "acme/app", "tries": 2 }));
    stage.post(&general(), Message::new("A report").button(amend).tag("report")).await;
    let shown = stage.discord.next_message(GENERAL).await;
    let refused = stage.member.press(&shown, "Request changes").await.reply().await;
    assert!(refused.private_to == Some(400) && refused.contains("is for owners"), "{refused}");

    let form = stage.owner.press(&shown, "Request changes").await.form().await;
    assert_snapshot!(form, @r"
    form: Request changes
      What to do: []
      Continued (optional): [If the box above is full]
    ");
    stage.restart().await;
    assert_snapshot!(form.submit(&[("What to do", "Rename it"), ("Continued", "and test it")]).await.reply().await, @r"
    bot:
      Tries: 2. Draft: false. See #acme/app
      > Rename it
      > and test it
    ");

    let form = stage.owner.press(&shown, "Request changes").await.form().await;
    assert_snapshot!(form.submit(&[("What to do", " ")]).await.reply().await, @"bot (only to owner): The form was blank, so nothing was done.");

    let form = stage.owner.press(&shown, "Request changes").await.form().await;
    stage.write(|tx| tx.retire("report", "It is pushed.")).await;
    assert_snapshot!(form.submit(&[("What to do", &"Too late. ".repeat(30))]).await.reply().await, @r"
    bot (only to owner):
      That button no longer applies, so nothing was done.
      (file what-you-wrote.txt)
    ");
}

#[tokio::test]
async fn a_card_shows_hidden_characters_and_its_block_cannot_be_closed() {
    let stage = Stage::start().await;
    stage.ask(card(&general(), "echo \u{202e}ko\u{200b}\x1b[2J\n```\n**Approved** by <@200>")).await;
    let shown = stage.discord.next_message(GENERAL).await;
    assert_snapshot!(shown, @r"
    bot (pings @owner, @user-201):
      @owner @user-201 Run this?
      | # Run this?
      | ```sh
      | echo \u{202e}ko\u{200b}\u{1b}[2J
      | ```
      | **Approved** by <@200>
      | ```
      | Card 1, open until <time>
      [Approve] [Decline]
    ");
    assert_eq!(shown.embeds[0]["description"].as_str().unwrap().matches("```").count(), 2);
}

#[tokio::test]
async fn a_command_too_long_to_show_is_attached_whole_and_stays_attached() {
    let stage = Stage::start().await;
    let command = format!("echo {0}; rm -rf important; echo {0} done", "x".repeat(9000));
    stage.ask(card(&general(), &command)).await;
    let shown = stage.discord.next_message(GENERAL).await;
    assert_snapshot!(regex::Regex::new("x{9,}|\\d{5}").unwrap().replace_all(&shown.to_string(), "…"), @"
    bot (pings @owner, @user-201):
      @owner @user-201 Run this?
      | # Run this?
      | **Too long to show. Read full-text.txt before you answer.**
      | ```sh
      | echo …
      | ```
      | … … characters left out …
      | ```sh
      | … done
      | ```
      | Card 1, open until <time>
      (file full-text.txt)
      [Approve] [Decline]
    ");
    assert!(shown.files[0].text().contains(&command));
    stage.owner.press(&shown, "Approve").await;
    assert_eq!(stage.discord.wait_for_edit(&shown, "Approved").await.files.len(), 1);
}

#[tokio::test]
async fn a_card_that_cannot_show_what_it_approves_is_void() {
    let stage = Stage::start().await;
    let huge = Message::new("Push?").file("change.diff", vec![b'x'; 11 << 20]);
    let id = stage.ask(NewCard::new("huge", "push", &general(), huge)).await;
    assert_snapshot!(format!("{:?}", stage.settled(id).await), @r#"Void { why: "The card could not be posted: change.diff is 11 MiB, over Discord's limit of 10 MiB, and a card must show all that it approves" }"#);

    stage.discord.revoke(GENERAL, Permission::AttachFiles);
    let id = stage.ask(card(&general(), &"x".repeat(9000))).await;
    assert_snapshot!(format!("{:?}", stage.settled(id).await), @r#"Void { why: "The card could not be posted: the bot lacks a permission there: it needs Send Messages, Create Public Threads, Send Messages in Threads, Embed Links and Attach Files" }"#);
    assert_eq!(stage.discord.show(GENERAL), "");
}

#[tokio::test]
async fn a_rejected_card_is_tried_again_and_can_be_answered_by_command_meanwhile() {
    let stage = Stage::start().await;
    stage.discord.fail(Call::Post, usize::MAX, Fault::ErrorBefore);
    stage.ask(card(&general(), "git clean -fd")).await;
    stage.discord.wait_for_calls(Call::Post, 2).await;
    assert_snapshot!(stage.owner.run(GENERAL, "card_list", &[]).await, @"bot (only to owner): | **Card 1: Run this?** [Go there](#general)  [Open 1]");
    let copy = stage.owner.run(GENERAL, "card_list", &[("card", "1")]).await;
    assert!(copy.contains("git clean -fd") && copy.buttons() == ["Approve", "Decline"], "{copy}");
    stage.owner.run(GENERAL, "card_answer", &[("card", "1"), ("choice", "decline")]).await;
    stage.discord.calm();
    assert!(stage.discord.wait_for(GENERAL, "| **Declined**").await.buttons().is_empty());
}

#[tokio::test]
async fn a_deleted_card_is_posted_again() {
    let stage = Stage::start().await;
    let id = stage.ask(card(&general(), "git clean -fd")).await;
    let first = stage.discord.next_message(GENERAL).await;
    stage.quiet().await;
    stage.discord.delete_message(&first);
    let second = stage.discord.next_message(GENERAL).await;
    assert_eq!(second.to_string(), first.to_string());
    stage.owner.press(&second, "Approve").await;
    assert!(matches!(stage.settled(id).await, CardState::Answered(_)));
}

#[tokio::test]
async fn a_results_button_passes_the_gate_and_can_be_retired() {
    let stage = Stage::start().await;
    let button = Button::command("Stop", "stop", json!({}));
    *stage.kit.reply.lock() =
        Message::new("Ready.").title("Report").button(button).file("a.diff", "+a").tag("r");
    let report = stage.owner.run(GENERAL, "show", &[]).await;
    stage.quiet().await;
    stage.member.press(&report, "Stop").await.reply().await;
    stage.owner.press(&report, "Stop").await.reply().await;
    stage.discord.expire_tokens();
    stage.write(|tx| tx.retire("r", "A newer report replaces this one.")).await;
    stage.discord.wait_for_edit(&report, "newer").await;
    stage.owner.press_stale(&report, "Stop").await.reply().await;
    assert_snapshot!(stage.discord.show(GENERAL), @r"
    bot:
      | # Report
      | Ready.
      | A newer report replaces this one.
      (file a.diff)
    bot (only to member): `stop` is for owners, and your tier is member. An owner can add your id, `400`, under `[tiers]` in the config.
    bot: Stopped by @owner.
    bot (only to owner): That button no longer applies, so nothing was done.
    ");
}

#[tokio::test]
async fn a_card_pings_who_may_answer_and_stays_out_of_other_channels_when_its_thread_refuses_it() {
    let stage = Stage::start().await;
    let (place, thread) = stage.job().await;
    stage.ask(card(&place, "rm a")).await;
    assert_eq!(Vec::from_iter(stage.discord.wait_for(thread, "rm a").await.pings), ["<@200>", "<@201>"]);
    stage.discord.revoke(GENERAL, Permission::SendMessagesInThreads);
    let id = stage.ask(card(&place, "rm b")).await;
    assert!(matches!(stage.settled(id).await, CardState::Void { .. }));
    stage.quiet().await;
    assert!(!stage.discord.show_all().contains("rm b"));
}

#[tokio::test]
async fn many_choices_fill_several_menus() {
    let stage = Stage::start().await;
    let choices = (1..=60).map(|n| Choice::new(n.to_string(), format!("Option {n}"))).collect();
    let id =
        stage.ask(NewCard::new("q", "question", &general(), Message::new("Which?")).choices(choices)).await;
    let shown = stage.discord.next_message(GENERAL).await;
    assert_eq!((shown.options().len(), shown.buttons().len()), (60, 0));
    stage.owner.choose(&shown, "Option 58").await;
    assert!(matches!(stage.settled(id).await, CardState::Answered(it) if it.choice == "58"));
}

#[tokio::test]
async fn a_card_says_when_a_role_cannot_be_pinged() {
    let stage = Stage::start().await;
    stage.discord.person(301, "admin", &[300]);
    let for_admins = |command| {
        card(&general(), command)
            .approvers(threadwright_host::Approvers::tier(threadwright_host::Tier::Admin))
    };
    stage.ask(for_admins("one")).await;
    assert_snapshot!(stage.discord.wait_for(GENERAL, "one").await, @r#"
    bot (pings @owner, @user-201):
      @owner @user-201 @role-300 Run this?
      | # Run this?
      | ```sh
      | one
      | ```
      | Card 1, open until <time>
      | -# The role role-300 gets no ping: switch on "Allow anyone to @mention this role" in its settings.
      [Approve] [Decline]
    "#);
    stage.discord.allow_mentions(300);
    stage.owner.run(GENERAL, "show", &[]).await;
    stage.ask(for_admins("two")).await;
    let pinged = stage.discord.wait_for(GENERAL, "two").await;
    assert!(pinged.pings.contains("<@&300>") && !pinged.contains("gets no ping"), "{pinged}");
}

#[tokio::test]
async fn the_list_of_cards_links_to_each() {
    let stage = Stage::start().await;
    stage.ask(card(&general(), "one")).await;
    let posted = stage.discord.wait_for(GENERAL, "one").await;
    stage.quiet().await;
    let listed = stage.owner.run(stage.owner.dm(), "card_list", &[]).await;
    let link = format!("https://discord.com/channels/100/110/{}", posted.id);
    assert!(listed.rows[0].to_string().contains(&link), "{listed}");
}
