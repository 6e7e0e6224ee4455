//! A changed config, without a restart.

use scripted_model::{Api, Gate};

use super::printed;
use crate::support::*;

const RULE: &str =
    "[[policy.rules]]\npattern = \"touch forbidden\"\nverdict = \"deny\"\nreason = \"Not any more.\"";

#[tokio::test(flavor = "multi_thread")]
async fn tiers_rules_repositories_and_models_apply_at_once_even_to_a_running_job() {
    let (world, mut chat) = World::with_app("limits = { host = 1 }").await;
    let gate = Gate::new();
    let script =
        world.model.script("Wait").bash("touch forbidden").wait(&gate).bash("touch forbidden").say("Done.");
    let waiting = chat.start_task("Wait").await;
    gate.reached().await;
    let queued = chat.start_command("touch queued").await;

    let model = world.model.config(Api::Anthropic);
    world.configure(&format!(
        "limits = {{ host = 2 }}\n[coding.repos.\"acme/app\"]\nchecks = [\"test -e README.md\"]\nmodel = \"new\"\n\
         [models.new]\n{model}\n{RULE}\n[sandbox.limits]\nprocesses = 500"
    ));
    let config = std::fs::read_to_string(world.path("threadwright.toml")).unwrap();
    world.write("threadwright.toml", &config.replace("[\"200\", \"201\"]", "[\"200\", \"400\"]"));
    assert_eq!(chat.as_user("400").run("job_list", json!({})).await["ok"], false);
    assert_snapshot!(printed(&world, &["reload"], ""), @"Reloaded. Now in force: `coding`, `models`, `policy`, `tiers`. Only after a restart: `sandbox`.");

    chat.ok("job_list", json!({})).await;
    assert_eq!(chat.as_user("201").run("job_list", json!({})).await["ok"], false);
    chat.as_user("200").ended(queued).await.assert_has("Checks passed");
    gate.release();
    chat.ended(waiting).await;
    let refused: Vec<_> =
        script.tool_results().iter().map(|result| result.text.contains("Not any more.")).collect();
    assert_eq!(refused, [false, true]);
    let next = world.model.script("Look").say("Seen.");
    chat.task("Look").await.assert_state("done");
    assert_eq!(next.last_request().api, Api::Anthropic);
    assert_snapshot!(chat.ok("config_reload", json!({})).await, @"Reloaded. Only after a restart: `sandbox`.");
    assert_eq!(world.audited("config.reloaded")[1]["user"], "200");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_file_keeps_all_of_the_last_good_one() {
    let world = World::new(RULE).await;
    assert_snapshot!(printed(&world, &["reload"], ""), @r"
    threadwright: No bot is running on <world>/data. Start it, or name its config with `--config`. If you have changed `data_dir`, restart it.
    (exit status: 1)
    ");
    let mut chat = world.chat_with_app().await;
    let mut said = String::new();
    for config in [
        "[tiers]\nowner = { users = [\"400\"] }\n[coding]\nwork_limit = 5",
        &format!("{RULE}\nmatches = [\"ls\"]"),
        "[tiers",
    ] {
        world.write("threadwright.toml", config);
        said += &printed(&world, &["reload"], "").replace("(exit status: 1)", "");
        assert_eq!(chat.as_user("200").run("config_reload", json!({})).await["ok"], false);
    }
    assert_snapshot!(said, @r#"
    threadwright: <world>/threadwright.toml, line 4: invalid type: integer `5`, expected a duration, such as "90m" or "24h".
    The last good config stays in force.
    threadwright: <world>/threadwright.toml, line 1: policy rule 1 (`touch forbidden`): it does not match `ls`, listed in matches; fix the pattern or the example
    The last good config stays in force.
    threadwright: <world>/threadwright.toml, line 1: not valid TOML: unclosed table, expected `]`.
    The last good config stays in force.
    "#);
    assert_eq!(printed(&world, &["health"], ""), "The bot is well.\n");
    world.write("threadwright.toml", "[models.default]\nmodel = \"m\"\nkey_file = \"kye\"");
    chat.run("config_reload", json!({})).await.assert_has("line 1: `default` would have no key");
    std::fs::remove_file(world.path("threadwright.toml")).unwrap();
    chat.run("config_reload", json!({}))
        .await
        .assert_has("cannot be read")
        .assert_has("The last good config stays");
    assert_eq!(chat.as_user("400").run("job_list", json!({})).await["ok"], false);
    chat.as_user("200").command("touch forbidden").await.assert_has("Not any more.");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_secret_file_that_a_reload_names_is_hidden_and_redacted_from_then_on() {
    let world = World::new("").await;
    let shown = format!("[sandbox]\nread_only = [{:?}]", world.path("shown"));
    let file = world.write("shown/key", "a-key-that-comes-later");
    world.configure(&shown);
    let mut chat = world.chat_with_app().await;
    let read = format!("cat {file:?}; echo a-key-that-comes-later; true");
    assert!(!chat.command(&read).await.text().contains("No such file"));
    world.configure(&format!(
        "[coding.repos.\"acme/app\"]\nsecrets.KEY = {{ file = {file:?}, description = \"A key\" }}\n{shown}"
    ));
    chat.ok("config_reload", json!({})).await;
    let ended = chat.command(&read).await;
    assert!(!ended.assert_has("No such file").text().contains("a-key-that-comes-later"));
}
