//! Tokens and money in progress, results and `usage`.

use scripted_model::{Api, Fault};

use super::{calls, paying, used};
use crate::support::*;

const WIDE: &str = "context_window = 1000000";

/// An answer with exactly this usage.
fn answer(usage: serde_json::Value) -> Fault {
    let choice = json!({ "delta": { "content": "Done." }, "finish_reason": "stop" });
    Fault::Frames(vec![
        format!("data: {}", json!({ "choices": [choice], "usage": usage })),
        "data: [DONE]".into(),
    ])
}

#[tokio::test]
async fn a_price_is_exact_and_an_unknown_one_is_never_zero() {
    let world = World::new("").await;
    let model = world.model.config(Api::OpenAi);
    world.configure_without_model(&format!(
        "[models.default]\n{model}{WIDE}\nprice = {{ input = 3, cached = 0.3, output = 15 }}"
    ));
    let usage = json!({ "prompt_tokens": 120_000, "prompt_tokens_details": { "cached_tokens": 100_000 }, "completion_tokens": 2001 });
    world.model.script("count").fault(answer(usage.clone())).say("").fault(answer(usage)).say("");
    world.model.script("silent").fault(answer(json!(null)));
    let mut chat = world.chat_with_app().await;

    let ended = chat.task("count").await;
    assert_snapshot!(used(&ended), @"Used: 122.0k tokens (120.0k in, 100.0k cached, 2.0k out), $0.12");
    assert_eq!(ended.data("usage")["known_nanodollars"], 120_015_000);
    assert_eq!(ended.data("usage")["dollars"], 0.120_015);
    chat.progress(1, used(&ended).trim_start_matches("Used: ")).await;

    let silent = chat.task("silent").await;
    assert!(
        used(&silent).starts_with("Used: about ") && used(&silent).ends_with(", price unknown"),
        "{}",
        silent.text()
    );
    assert_eq!(silent.data("usage")["dollars"], json!(null));
    assert!(silent.data("usage")["unpriced_tokens"].as_u64().unwrap() > 100);

    // What was paid stays as it was when the price goes.
    chat.kill().await;
    world.configure_without_model(&format!("[models.default]\n{model}{WIDE}"));
    let mut chat = world.chat().await;
    chat.send(json!({ "text": "again", "place": ended["place"] })).await;
    let again = chat.wait("message", |it| it.data("usage")["calls"] == 2).await;
    assert_snapshot!(used(&again), @"Used: 244.0k tokens (240.0k in, 200.0k cached, 4.0k out), $0.12 plus 122.0k at an unknown price");
    assert!(again.to_string().ends_with("Used: <tokens>"), "{again}");
}

#[tokio::test]
async fn a_listed_model_needs_no_price_and_an_unlisted_ones_tokens_are_weighed() {
    let world = World::new("").await;
    let model = world.model.config(Api::OpenAi);
    let listed = model.replace("\"scripted\"", "\"gpt-4.1\"");
    world.configure_without_model(&format!("[models.default]\n{model}{WIDE}"));
    let usage = json!({ "prompt_tokens": 120_000, "prompt_tokens_details": { "cached_tokens": 100_000 }, "completion_tokens": 2000 });
    world.model.script("count").fault(answer(usage.clone())).fault(answer(usage));
    let mut chat = world.chat_with_app().await;
    chat.task("count").await;
    chat.ok("usage", json!({ "job": 1 })).await.assert_has("40.0k of 20.0M weighted tokens");

    chat.kill().await;
    world.configure_without_model(&format!("[models.default]\n{listed}"));
    assert_eq!(world.chat().await.task("count").await.data("usage")["dollars"], 0.106);
}

#[tokio::test]
async fn people_see_their_own_usage_and_owners_see_all() {
    let (world, mut chat) = paying(
        "[coding.repos.\"acme/app\"]\nmay_start = { tier = \"member\" }\n[budgets]\npeople = { 400 = 5 }",
    )
    .await;
    world.remote("acme/site", "main").push("Begin", &[("README.md", "A site.\n")]);
    chat.ok("repo_add", json!({ "source": "acme/site" })).await;
    assert_snapshot!(chat.ok("usage", json!({})).await, @"
    Usage
    Everyone, last 7 days: no model calls.
    Budget for everyone today: $0.00 of $100.00
    ");
    for (user, repo, task, count) in [
        ("200", APP, "one", 1),
        ("400", APP, "two", 2),
        ("200", "acme/site", "three", 3),
        ("200", APP, "four", 4),
    ] {
        calls(&world, task, count);
        let job = chat.as_user(user).ok("repo_task", json!({ "repo": repo, "task": task })).await.job();
        chat.ended(job).await.assert_state("done");
    }

    let all = chat.ok("usage", json!({})).await;
    assert_snapshot!(all, @"
    Usage
    Everyone, last 7 days: <tokens>
    Budget for everyone today: $2.50 of $100.00
    By person
    @200: <tokens>, $2.00
    @400: <tokens>, $0.50
    By repository
    acme/app: <tokens>, $1.75
    acme/site: <tokens>, $0.75
    By job
    job 4: <tokens>, $1.00
    job 3: <tokens>, $0.75
    job 2: <tokens>, $0.50
    and 1 more: use `by` `job`
    ");
    assert_eq!(all.data("usage")["dollars"], 2.5);
    assert_eq!(all.data("by")["day"][0]["usage"], *all.data("usage"));
    assert_eq!(all.data("by")["job"].as_array().unwrap().len(), 4);
    let sent =
        ["one", "two", "three", "four"].into_iter().flat_map(|task| world.model.script(task).requests());
    assert_eq!(all.data("usage")["input"], sent.map(|it| it.input_tokens()).sum::<usize>());
    for (args, dollars) in [
        (json!({ "person": "<@400>" }), 0.5),
        (json!({ "repo": "Acme/Site" }), 0.75),
        (json!({ "job": 4, "days": 1 }), 1.0),
        (json!({ "repo": "' OR 1 --" }), 0.0),
    ] {
        assert_eq!(chat.ok("usage", args).await.data("usage")["dollars"], dollars);
    }
    assert_snapshot!(chat.ok("usage", json!({ "by": "repo" })).await, @"
    Usage
    Everyone, last 7 days: <tokens>
    Budget for everyone today: $2.50 of $100.00
    By repository
    acme/app: <tokens>
    acme/site: <tokens>
    ");

    assert_snapshot!(chat.as_user("400").ok("usage", json!({})).await, @"
    Usage
    @400, last 7 days: <tokens>
    Budget for @400 today: $0.50 of $5.00
    ");
    let others = chat.ok("usage", json!({ "job": 4 })).await;
    assert_eq!((&others.data("usage")["calls"], others.data("budget")), (&json!(0), &json!(null)));
    let mut refusals = Vec::new();
    for args in [json!({ "person": "200" }), json!({ "by": "colour" }), json!({ "days": 0 })] {
        refusals.push(chat.run("usage", args).await.to_string());
    }
    assert_snapshot!(refusals.join("\n"), @"
    (refused) Only owners see what others have used. Leave out `person` to see your own.
    (refused) `by` takes day, person, repo, job, run or model.
    (refused) `days` must be from 1 to 3660.
    ");
    assert_eq!(chat.as_user("999").run("usage", json!({})).await["ok"], false);
}

#[tokio::test]
async fn a_wrong_budget_or_price_is_named_with_its_line() {
    let world = World::new("").await;
    let cases = [
        "[budgets]\njob = 0",
        "[budgets]\nday = { dolars = 5 }",
        "[budgets.people]\n400 = \"$5\"",
        "[budgets.repos]\napp = 5",
        "[budgets]\nweek = 5",
        "[budgets]\ntime_zone = \"Mars\"",
        "[budgets]\nwarn_percent = 0",
        "[models.other]\nmodel = \"m\"\nprice = { input = -1, output = 1 }",
        "[models.other]\nmodel = \"m\"\nprice = { input = 1 }",
    ];
    let printed = cases.map(|config| {
        world.configure(config);
        world.printed(&["config", "check"], "").replace('\n', " ")
    });
    assert_snapshot!(printed.join("\n"), @r#"
    threadwright: <world>/threadwright.toml, line 10: A budget is dollars above zero, such as 20, or { dollars = 20, tokens = 5_000_000 }, or "none". (exit status: 1)
    threadwright: <world>/threadwright.toml, line 10: A budget is dollars above zero, such as 20, or { dollars = 20, tokens = 5_000_000 }, or "none". (exit status: 1)
    threadwright: <world>/threadwright.toml, line 10: A budget is dollars above zero, such as 20, or { dollars = 20, tokens = 5_000_000 }, or "none". (exit status: 1)
    threadwright: <world>/threadwright.toml, line 10: Name the repository as owner/name. (exit status: 1)
    threadwright: <world>/threadwright.toml, line 10: unknown key `week`. The keys here are `job`, `chat_turn`, `run`, `person`, `repo`, `day`, `people`, `repos`, `warn_percent`, `time_zone`. (exit status: 1)
    threadwright: <world>/threadwright.toml, line 10: `time_zone` must be a name such as "Europe/Berlin" or "UTC" (exit status: 1)
    threadwright: <world>/threadwright.toml, line 10: `warn_percent` must be from 1 to 100. (exit status: 1)
    threadwright: <world>/threadwright.toml, line 9: [models.other]: `price` is in dollars for a million tokens, none below zero, such as { input = 3, output = 15 }. (exit status: 1)
    threadwright: <world>/threadwright.toml, line 11: missing field `output` (exit status: 1)
    "#);
}
