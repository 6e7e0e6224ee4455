//! Who may call what, and with which arguments.

use insta::assert_snapshot;
use serde_json::{Value, json};
use threadwright_host::{
    Access, Arg, Audience, Button, Command, Error, Message, Press, Registry, Result, Suggestion, Tier,
};

use crate::support::{Bot, TIERS, command, lobby, reply};

fn plugin(registry: &mut Registry) -> Result<()> {
    registry.command(command("look", Tier::Member));
    registry.command(command("tune", Tier::Admin));
    registry.command(command("wipe", Tier::Owner));

    let door = Arg::text("door", "Which").suggest(async |_, _| {
        Ok(["front", "shared", "private"].map(|door| Suggestion::new(door, door)).into())
    });
    registry.command(command("enter", Tier::Admin).arg(door).access(async |call| {
        match call.args().text("door") {
            Some("shared") => Ok(Access::Also(Audience::user("nia"))),
            Some("private") => Ok(Access::Only(Audience::user("max"))),
            Some("broken") => Err(Error::user("The list cannot be read.")),
            Some("cursed") => panic!("on purpose"),
            _ => Ok(Access::Tier),
        }
    }));

    let echo =
        Command::new("echo", "Repeat", Tier::Member, async |call| Ok(reply(json!(call.args()).to_string())));
    let (text, count) = (Arg::text("text", "Words"), Arg::integer("times", "How often").optional());
    registry.command(echo.arg(text).arg(count).arg(Arg::flag("upper", "In capitals")));
    registry.command(Command::new("trip", "Panic", Tier::Member, async |_| panic!("on purpose")));
    Ok(())
}

async fn admitted(bot: &Bot, command: &str, args: Value) -> String {
    let mut names = Vec::new();
    for name in ["olga", "ada", "max", "nia"] {
        if bot.host.admit(&bot.caller(name).await, command, &args).await.is_ok() {
            names.push(name);
        }
    }
    names.join(" ")
}

#[tokio::test]
async fn tiers_come_by_user_or_role_and_config_overrides_them() {
    let bot = Bot::start(plugin).await;
    let with = |more: &str| format!("{TIERS}{more}");
    let cases = [
        (with(""), "look", "olga ada max"),
        (with(""), "tune", "olga ada"),
        (with(""), "wipe", "olga"),
        (with("[commands.wipe]\ntier = 'admin'"), "wipe", "olga ada"),
        (with("[commands.look]\ntier = 'owner'"), "look", "olga"),
        (String::new(), "look", ""),
        ("tiers.member.everyone = true".into(), "look", "olga ada max nia"),
        ("tiers.member.everyone = true".into(), "tune", ""),
        ("tiers.member.users = ['ada']\ntiers.owner.roles = ['staff']".into(), "wipe", "ada"),
        ("tiers.owner = { users = ['staff'], roles = ['max'] }".into(), "wipe", ""),
    ];
    for (config, command, expected) in cases {
        bot.configure(&config);
        assert_eq!(admitted(&bot, command, Value::Null).await, expected, "{command} under {config}");
    }
}

#[tokio::test]
async fn access_widens_or_replaces_the_tier_and_fails_closed() {
    let bot = Bot::start(plugin).await;
    let cases = [
        ("front", "olga ada"),
        ("shared", "olga ada nia"),
        ("private", "max"),
        ("broken", ""),
        ("cursed", ""),
    ];
    for (door, expected) in cases {
        assert_eq!(admitted(&bot, "enter", json!({ "door": door })).await, expected, "{door}");
    }
}

#[tokio::test]
async fn a_refusal_says_why_and_leaves_no_trace() {
    let bot = Bot::start(plugin).await;
    assert_snapshot!(bot.run("max", "wipe").await, @"refused: `wipe` is for owners, and your tier is member. An owner can add your id, `max`, under `[tiers]` in the config.");
    assert_snapshot!(bot.call("nia", "echo", json!({ "wrong": 1 })).await, @"refused: `echo` is for members, and you have no tier. An owner can add your id, `nia`, under `[tiers]` in the config.");
    assert_snapshot!(bot.call("olga", "enter", json!({ "door": "private" })).await, @"refused: The config allows this use of `enter` only for @max.");
    assert_snapshot!(bot.run("olga", "wype").await, @"refused: There is no command `wype`. Did you mean `wipe`?");
    assert_eq!(bot.audit(), "");
}

#[tokio::test]
async fn arguments_are_read_leniently_and_checked() {
    let bot = Bot::start(plugin).await;
    let mut said = Vec::new();
    for args in [
        json!({ "text": " a\r\nb ", "times": "#3", "upper": "Yes" }),
        json!({ "text": 7, "times": null, "upper": "" }),
        json!({ "text": " " }),
        json!({ "txet": "a" }),
        json!({ "text": "a", "times": 1.5 }),
        json!({ "text": "a", "upper": "perhaps" }),
        json!({ "text": "é".repeat(2_001) }),
        json!({ "text": "a\0" }),
        json!(["a"]),
    ] {
        said.push(bot.call("max", "echo", args).await);
    }
    assert_snapshot!(said.join("\n"), @r#"
    post lobby: {"text":"a\nb","times":3,"upper":true}
    post lobby: {"text":"7"}
    refused: `text` is missing. Usage: `echo <text> [times] [upper]`
    refused: `echo` has no argument `txet`. Did you mean `text`?
    refused: `times` takes a whole number, such as 12.
    refused: `upper` takes yes or no.
    refused: `text` has 2001 characters, and the most is 2000. Shorten it.
    refused: `text` has a NUL character. Send it as plain text.
    refused: The arguments must be an object of names and values.
    "#);
}

#[tokio::test]
async fn help_and_suggestions_offer_only_what_the_caller_may_use() {
    let bot = Bot::start(plugin).await;
    assert_snapshot!(bot.run("max", "help").await, @"post lobby: *Your commands (member)* `card_answer <card> <choice> [note]` Answer an open card without its buttons / `card_list [card]` Show the open cards that you can answer / `echo <text> [times] [upper]` Repeat / `look` A command / `trip` Panic");
    assert!(bot.run("nia", "help").await.starts_with("refused"));
    for (who, expected) in [("ada", vec!["front", "shared"]), ("nia", vec![])] {
        let offered = bot.host.complete(&bot.caller(who).await, "enter", "door", "", &Value::Null).await;
        assert_eq!(offered.iter().map(|each| &each.value).collect::<Vec<_>>(), expected);
    }
}

#[tokio::test]
async fn a_button_passes_the_gate_at_each_press_until_it_is_retired() {
    let bot = Bot::start(plugin).await;
    let offer = Message::new("Ready.").button(Button::command("Tune", "tune", json!({}))).tag("offer");
    bot.write(|tx| tx.post(&lobby(), offer)).await;
    bot.said().await;
    assert!(bot.press("max", "Tune").await.starts_with("refused: `tune` is for admins"));
    assert_eq!(bot.press("ada", "Tune").await, "post lobby: Ran tune.");

    bot.configure("tiers.admin.users = ['max']");
    assert!(bot.press("ada", "Tune").await.starts_with("refused: `tune` is for admins"));
    assert_eq!(bot.press("max", "Tune").await, "post lobby: Ran tune.");

    bot.write(|tx| tx.retire("offer", "Too late.")).await;
    assert_snapshot!(bot.press("max", "Tune").await, @r"
    refused: That button no longer applies, so nothing was done.
    edit lobby: Ready. / Too late.
    ");
}

#[tokio::test]
async fn a_pressers_words_fill_only_the_long_text_that_a_button_leaves_out() {
    let bot = Bot::start(|registry| {
        let amend = Command::new("amend", "Amend", Tier::Admin, async |call| {
            Ok(reply(format!("{}, in turn {}", call.required("note")?, json!(call.pinned("turn")))))
        });
        registry.command(amend.arg(Arg::long_text("note", "What should change")));
        Ok(())
    })
    .await;
    let offer = Message::new("Ready.")
        .button(Button::command("Open", "amend", Value::Null).pin("turn", 1))
        .button(Button::command("Fixed", "amend", json!({ "note": "as shown" })).pin("turn", 2));
    bot.write(|tx| tx.post(&lobby(), offer)).await;
    bot.said().await;
    assert!(bot.press("max", "Open").await.starts_with("refused: `amend` is for admins"));
    assert_snapshot!(bot.press("ada", "Open").await, @"refused: `Open` needs your words: give them as `note`.");
    for (label, expected) in [("Open", "my words, in turn 1"), ("Fixed", "as shown, in turn 2")] {
        let press = bot.host.press(&bot.caller("ada").await, &bot.chat.button(label), Some("my words")).await;
        let Ok(Press::Command(admitted)) = press else { panic!("{label} was not admitted") };
        admitted.run("request").await.unwrap();
        assert_eq!(bot.said().await, format!("post lobby: {expected}"));
    }
}

#[tokio::test]
async fn a_command_that_panics_gets_a_result() {
    let bot = Bot::start(plugin).await;
    assert_snapshot!(bot.run("max", "trip").await, @"post lobby: ✗ The bot ran into a fault: the command `trip` of the plugin `test` panicked; the log says where.");
    assert_eq!(bot.run("max", "look").await, "post lobby: Ran look.");
}
