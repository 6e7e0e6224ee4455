//! Where scripts come from.

use super::{ended, install, value};
use crate::support::*;

#[tokio::test]
async fn the_first_script_that_works_wins_and_a_broken_one_hides_no_others() {
    let (world, mut chat) = World::with_app("[workflows]\ntrusted_repos = [\"acme/app\"]").await;
    let stranger = world.remote("some/one", "main");
    stranger.push("Begin", &[(".threadwright/workflows/planted.js", "return 'planted'")]);
    chat.ok("repo_add", json!({ "source": "some/one" })).await;
    let files = [
        (".threadwright/workflows/both.js", "// The repository's.\nreturn 'repo'"),
        (".threadwright/workflows/flawed.js", "log(1);\n\nreturn (;"),
        (".threadwright/workflows/review.js", "// Not the real one."),
    ];
    world.app.push("Add workflows", &files);
    install(&world, "both", "return 'folder'");
    install(&world, "flawed", "\u{feff}// The operator's.\r\nreturn 'folder'");
    install(&world, "huge", &" ".repeat(100_001));
    install(&world, "imports", "import fs from 'fs'");
    install(&world, "Bad Name", "");
    std::fs::create_dir(world.path("workflows/folder.js")).unwrap();

    let mut said = Vec::new();
    for (run, (name, from)) in (1..).zip([("both", "repo"), ("flawed", "folder"), ("flawed", "folder")]) {
        said.push(chat.ok("workflow_run", json!({ "name": name })).await.to_string());
        assert_eq!(value(&ended(&mut chat, run).await), from);
    }
    for name in ["planted", "huge"] {
        said.push(chat.run("workflow_run", json!({ "name": name })).await.to_string());
    }
    said.push(chat.ok("workflow_list", json!({})).await.to_string());
    assert_snapshot!(said.join("\n"), @"
    Run 1 (both) is under way: #run-1
    Run 2 (flawed) is under way: #run-2
    ⚠ `flawed` (acme/app) is broken. Line 3: unexpected token in expression: ';'
    The one from the bot's folder runs instead.
    Run 3 (flawed) is under way: #run-3
    (refused) There is no workflow `planted`. `workflow_list` shows them.
    (refused) `huge` (the bot's folder) is broken. It has more than 100000 bytes.
    Workflows
    `review` (built in) Review a job's change from several angles, and have another agent verify each finding.
    `best_of` (built in) Try a task several times, and rank the attempts by the bot's checks and then by a judge.
    `sweep` (built in) Do one task in many repositories, with one summary.
    `both` (acme/app) The repository's.
    `flawed` (the bot's folder) The operator's.
    ⚠ `flawed` (acme/app) is broken. Line 3: unexpected token in expression: ';'
    ⚠ `Bad Name` (the bot's folder) is broken. Rename it with up to 40 lower-case letters, digits, `_` or `-`.
    ⚠ `folder` (the bot's folder) is broken. It cannot be read: it is not a regular file.
    ⚠ `huge` (the bot's folder) is broken. It has more than 100000 bytes.
    ⚠ `imports` (the bot's folder) is broken. could not load module 'fs'. A script cannot import.
    Runs
    3 · flawed · done · The operator's.
    2 · flawed · done · The operator's.
    1 · both · done · The repository's.
    ");

    world.app.push("Edit", &[(files[0].0, "return args.word")]);
    chat.ok("workflow_show", json!({ "name": "both" })).await.assert_has("return args.word");
    chat.ok("workflow_run", json!({ "name": "both", "args": r#"{"word": "fresh"}"# })).await;
    assert_eq!(value(&ended(&mut chat, 4).await), "fresh");
    chat.ok("workflow_list", json!({ "api": true })).await.assert_has("declare function parallel");
}

#[tokio::test]
async fn mistakes_in_the_config_are_named() {
    let world = World::new("").await;
    let said = ["trusted_repos = [\"acme/*\"]", "running_time = \"10ms\"", "at_once = 0"].map(|line| {
        world.configure(&format!("[workflows]\n{line}"));
        world.printed(&["config", "check"], "")
    });
    assert_snapshot!(said.join("\n"), @r#"
    threadwright: <world>/threadwright.toml, line 10: `trusted_repos` must be exact names, such as "acme/app".
    (exit status: 1)
    threadwright: <world>/threadwright.toml, line 10: `running_time` must be from "1s" to "10m".
    (exit status: 1)
    threadwright: <world>/threadwright.toml, line 10: `at_once` must be at least 1.
    (exit status: 1)
    "#);
}
