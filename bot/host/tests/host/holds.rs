//! Hold rules, and the record of who asked and who approved.

use insta::assert_snapshot;
use serde_json::json;
use threadwright_host::{
    Approvers, Arg, Button, Command, Error, Hold, Message, Registry, Result, Settings, Tier,
};

use crate::support::{Bot, TIERS, command, lobby, reply};

/// Two rules, each of which does to `ship` what its key in the config says.
fn plugin(registry: &mut Registry) -> Result<()> {
    registry.command(command("look", Tier::Member));
    registry.command(command("wipe", Tier::Member).arg(Arg::text("what", "What")).hold("It is for good."));
    let ship = Command::new("ship", "Ship", Tier::Member, async |call| {
        Ok(reply(format!("Ran ship, version {}.", call.pinned("version").unwrap())))
    });
    let version: Settings<u32> = registry.settings("version", |config| config.section("version"))?;
    registry.command(ship.prepare(move |call| std::future::ready(Ok(call.pin("version", *version.get())))));

    for name in ["first", "second"] {
        let verdict: Settings<String> = registry.settings(name, move |config| config.section(name))?;
        registry.hold_rule(name, move |call| {
            let ask = |approvers| Ok(Some(Hold::card("hold", Message::new(format!("{name}?")), approvers)));
            std::future::ready(match verdict.get().as_str() {
                "ask" => ask(Approvers::tier(Tier::Owner)),
                "ask another" => ask(Approvers::tier(Tier::Owner).except(&call.caller().person)),
                "deny" => Ok(Some(Hold::deny("Not today."))),
                "fail" => Err(Error::user("The rule is broken.")),
                "panic" => panic!("on purpose"),
                _ => Ok(None),
            })
        });
    }
    Ok(())
}

async fn bot_with(rules: &str) -> Bot {
    let bot = Bot::start(plugin).await;
    bot.configure(&format!("{rules}{TIERS}"));
    bot
}

#[tokio::test]
async fn a_held_command_runs_once_an_owner_approves_and_both_are_on_record() {
    let bot = Bot::start(plugin).await;
    assert_snapshot!(bot.call("max", "wipe", json!({ "what": "logs\u{202e}" })).await, @r"post lobby: *Allow wipe?* @max asks to run `wipe`. / what: `logs\u{202e}` / It is for good. / Card 1, open until (time) [Approve] [Decline] ping:olga ping:omar");
    assert_snapshot!(bot.press("ada", "Approve").await, @"refused: Only owners can answer this card.");
    assert_snapshot!(bot.press("olga", "Approve").await, @r"
    edit lobby: *Allow wipe?* @max asks to run `wipe`. / what: `logs\u{202e}` / It is for good. / Approved by @olga.
    post lobby: Ran wipe.
    ");
    assert_snapshot!(bot.press("omar", "Approve").await, @"refused: This card is already settled. Approved by @olga.");
    assert_snapshot!(bot.audit().replace('\u{202e}', ""), @r#"
    max command {"args":{"what":"logs"},"call":1,"command":"wipe","place":"lobby","via":"live"}
    olga card.answered {"about":{"args":{"what":"logs"},"command":"wipe"},"card":1,"choice":"approve","kind":"hold","note":null,"place":"lobby","title":"Allow wipe?"}
    "#);
}

#[tokio::test]
async fn config_can_add_a_hold_but_not_lift_one() {
    let bot = bot_with("commands.look.hold = true\ncommands.wipe.hold = false").await;
    assert_snapshot!(bot.run("olga", "look").await, @"post lobby: *Allow look?* @olga asks to run `look`. / The config holds this command for an owner. / Card 1, open until (time) [Approve] [Decline] ping:omar");
    assert_snapshot!(bot.press("olga", "Decline").await, @r"
    edit lobby: *Allow look?* @olga asks to run `look`. / The config holds this command for an owner. / Declined by @olga.
    post lobby: ✗ `look` was not run. Declined by @olga.
    ");
    assert!(bot.call("olga", "wipe", json!({ "what": "all" })).await.contains("[Approve]"));
}

#[tokio::test]
async fn the_strictest_rule_wins_in_either_order() {
    let cases = [
        ("allow", "allow", "Ran ship"),
        ("allow", "ask", "[Approve]"),
        ("allow", "deny", "✗ Not today."),
        ("ask", "deny", "✗ Not today."),
        ("ask", "fail", "✗ The rule is broken."),
        ("allow", "panic", "✗ The bot ran into a fault"),
    ];
    let bot = Bot::start(plugin).await;
    let caller = bot.caller("olga").await;
    for (one, other, expected) in cases {
        for (first, second) in [(one, other), (other, one)] {
            bot.configure(&format!("first = '{first}'\nsecond = '{second}'{TIERS}"));
            let said = bot.run("olga", "ship").await;
            assert!(said.contains(expected) && said.lines().count() == 1, "{first}, {second}: {said}");
            assert_eq!(bot.host.permits_unheld(&caller, "ship", &json!({})).await, expected == "Ran ship");
        }
    }
}

#[tokio::test]
async fn each_rule_gets_its_own_answer_and_the_pin_stays() {
    let bot = bot_with("first = 'ask'\nsecond = 'ask another'\nversion = 1").await;
    assert_snapshot!(bot.run("olga", "ship").await, @"post lobby: first? / Card 1, open until (time) [Approve] [Decline] ping:omar");
    assert_snapshot!(bot.press("olga", "Approve").await, @r"
    edit lobby: first? / Approved by @olga.
    post lobby: second? / Card 2, open until (time) [Approve] [Decline] ping:omar
    ");
    assert_snapshot!(bot.press("olga", "Approve").await, @"refused: This needs a second person: someone other than you must answer.");
    bot.configure(&format!("first = 'ask'\nsecond = 'ask another'\nversion = 2{TIERS}"));
    assert_snapshot!(bot.press("omar", "Approve").await, @r"
    edit lobby: second? / Approved by @omar.
    post lobby: Ran ship, version 1.
    ");
}

#[tokio::test]
async fn an_approval_does_not_outweigh_what_changed_while_it_waited() {
    let cases = [
        (format!("first = 'ask'\nsecond = 'deny'{TIERS}"), "✗ Not today."),
        (
            "tiers.owner.users = ['olga']".to_owned(),
            "✗ `ship` was not run: whoever asked for it is no longer allowed to.",
        ),
    ];
    for (later, expected) in cases {
        let bot = bot_with("first = 'ask'").await;
        bot.run("max", "ship").await;
        bot.configure(&later);
        let said = bot.press("olga", "Approve").await;
        assert!(said.contains(expected) && !said.contains("Ran ship"), "{said}");
    }
}

#[tokio::test]
async fn a_button_stands_for_one_rules_card_and_only_for_who_may_answer_it() {
    let cases = [
        ("first = 'ask'", "olga", "Ran ship"),
        ("first = 'ask'", "max", "first?"),
        ("first = 'ask another'", "olga", "first?"),
        ("first = 'ask'\nsecond = 'ask'", "olga", "second?"),
        ("first = 'deny'", "olga", "Not today."),
    ];
    for (rules, who, expected) in cases {
        let bot = bot_with(rules).await;
        let button = Button::command("Ship", "ship", json!({})).approving("first");
        bot.write(|tx| tx.post(&lobby(), Message::new("Ready.").button(button))).await;
        bot.said().await;
        let said = bot.press(who, "Ship").await;
        assert!(said.contains(expected) && said.lines().count() == 1, "{who} under {rules}: {said}");
        assert_eq!(bot.audit().contains("olga button.approved"), ["Ran ship", "second?"].contains(&expected));
    }
}
