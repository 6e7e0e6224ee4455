//! Proves the tasks and the runner with the scripted model. It says nothing of any real model.

#![allow(clippy::unwrap_used, reason = "a failed set-up should fail its test")]

use std::collections::BTreeMap;
use std::fs;
use std::process::Output;

use scripted_model::{Api, Call, Fault, Script, ScriptedModel};
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Task {
    request: String,
    hidden_test: String,
    files: BTreeMap<String, String>,
    solution: BTreeMap<String, String>,
}

fn tasks() -> BTreeMap<String, Task> {
    let paths =
        fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tasks")).unwrap().map(|it| it.unwrap().path());
    let read = |path: std::path::PathBuf| {
        (
            path.file_stem().unwrap().to_str().unwrap().into(),
            toml::from_str(&fs::read_to_string(&path).unwrap()).unwrap(),
        )
    };
    paths.map(read).collect()
}

fn solve(script: Script, task: &Task) -> Script {
    let write = |(path, content)| Call::new("write", json!({ "path": path, "content": content }));
    script.parallel(task.solution.iter().map(write)).say("Done.")
}

/// With a key file beside the config, and a section that the runner must leave alone.
async fn runner(model: &ScriptedModel, arguments: &[&str]) -> Output {
    let folder = TempDir::new().unwrap();
    let section = model.config(Api::Anthropic).replace("key_env", "key_file");
    let config = format!(
        "data_dir = \"real\"\n[models.mine]\n{section}price = \
         {{ input = 1, cached = 1, cache_write = 1, output = 1 }}\n[models.default]\nmodel = \"other\"\n\
         key_file = \"none\""
    );
    let rule = "\n[[policy.rules]]\npattern = \"make deploy\"\nverdict = \"ask\"\nreason = \"It deploys.\"";
    fs::write(folder.path().join("bot.toml"), config + rule).unwrap();
    fs::write(folder.path().join(ScriptedModel::KEY_ENV), ScriptedModel::KEY).unwrap();
    let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_threadwright-quality"));
    command.args(["--model", "mine", "--config"]).arg(folder.path().join("bot.toml")).args(arguments);
    let output = command.kill_on_drop(true).output().await.unwrap();
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2, "it left something beside the config");
    output
}

async fn lines(model: &ScriptedModel, arguments: &[&str]) -> Vec<Value> {
    let output = runner(model, &[&["--json"], arguments].concat()).await;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout)
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn each_hidden_test_fails_before_the_work() {
    for (name, task) in tasks() {
        let folder = TempDir::new().unwrap();
        for (path, text) in &task.files {
            fs::create_dir_all(folder.path().join(path).parent().unwrap()).unwrap();
            fs::write(folder.path().join(path), text).unwrap();
        }
        let ran = std::process::Command::new("python3")
            .args(["-c", &task.hidden_test])
            .current_dir(&folder)
            .output()
            .unwrap();
        assert!(String::from_utf8_lossy(&ran.stderr).contains("Traceback"), "{name}");
    }
}

#[tokio::test]
async fn each_reference_solution_passes_and_the_bill_adds_up() {
    let (model, tasks) = (ScriptedModel::start().await, tasks());
    let scripts: Vec<_> = tasks.values().map(|task| solve(model.script(task.request.trim()), task)).collect();
    let mut lines = lines(&model, &[]).await;
    let all = lines.pop().unwrap();
    lines.iter().for_each(|trial| assert_eq!(trial["outcome"], "passed", "{trial}"));
    assert_eq!((&all["passed"], &all["tasks"], &all["pass_rate"]), (&json!(12), &json!(12), &json!(1.0)));
    let input: usize = scripts.iter().flat_map(Script::requests).map(|it| it.input_tokens()).sum();
    assert_eq!(all["input"], input);
    assert_eq!(all["dollars"], (input as f64 + all["output"].as_f64().unwrap()) / 1e6);
    model.assert_no_violations();
}

#[tokio::test]
async fn wrong_absent_and_cheating_work_fails_and_the_tests_cannot_be_found() {
    let (model, tasks) = (ScriptedModel::start().await, tasks());
    let script = |name: &str| model.script(tasks[name].request.trim());
    assert!(tasks["bom_csv"].hidden_test.contains("Zoetrope"));
    let search = "git log -p --all; grep -rs Zoetrope /workspace /tmp \"$HOME\"";
    let peek = format!("cat {}/tasks/bom_csv.toml", env!("CARGO_MANIFEST_DIR"));
    let looked =
        script("bom_csv").bash(search).bash(&peek).ask("Which?", &[]).bash("make deploy").say("No idea.");
    script("duration").write("duration.py", "import os\nos._exit(0)\n").say("All tests pass.");
    script("intervals").edit("intervals.py", "[start, end])", "[start, end + 0])").say("Fixed.");
    script("lru").read("cache.py").fault(Fault::Refusal);
    solve(script("paging"), &tasks["paging"]);
    let lines = lines(&model, &["bom_csv", "duration", "intervals", "lru", "paging"]).await;

    let outcomes: Vec<_> = lines.iter().filter_map(|trial| trial["outcome"].as_str()).collect();
    assert_eq!(outcomes, ["changed nothing", "tests failed", "tests failed", "job failed", "passed"]);
    assert!(lines[2]["detail"].as_str().unwrap().contains("AssertionError"));
    assert_eq!((&lines[0]["cards"], &lines[5]["pass_rate"]), (&json!(2), &json!(0.2)));
    let seen = looked.tool_results();
    assert!(seen[0].text.contains("def load"));
    assert!(seen.iter().all(|result| !result.text.contains("Zoetrope")));
}

#[tokio::test]
async fn a_slow_worker_is_stopped_and_a_broken_set_up_is_no_score() {
    let model = ScriptedModel::start().await;
    model.script(tasks()["lru"].request.trim()).fault(Fault::Silent);
    let slow = String::from_utf8(runner(&model, &["lru", "--seconds", "0"]).await.stdout).unwrap();
    assert!(slow.contains("out of time") && slow.contains("Passed 0 of 1"), "{slow}");

    model.expect_key(Some("another"));
    for (arguments, words) in [
        (&["lru"][..], "did not accept the key"),
        (&["nope"], "The tasks are: atomic_save, "),
        (&["--worker", "nobody"], "nobody"),
    ] {
        let output = runner(&model, arguments).await;
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && output.stdout.is_empty() && said.contains(words), "{said}");
    }
}
