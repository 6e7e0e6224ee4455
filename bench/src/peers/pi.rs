//! The Pi coding agent under Bun: one process for each task, in a checkout that is already there.

use std::path::Path;

use scripted_model::ScriptedModel;
use serde_json::{Value, json};
use threadwright_bench::{Result, Stage, setting};
use tokio::process::Command;

pub fn command(stage: &Stage, checkout: &Path, task: &str) -> Result<Command> {
    let provider = json!({
        "baseUrl": stage.model.base_url(), "api": "openai-completions", "apiKey": ScriptedModel::KEY,
        "models": [{ "id": "scripted" }],
    });
    let models = "home/.pi/agent/models.json";
    if !stage.path(models).exists() {
        stage.write(models, &json!({ "providers": { "bench": provider } }).to_string())?;
    }
    let package = Path::new(&setting("BENCH_PI")?).to_owned();
    let manifest: Value = serde_json::from_slice(&std::fs::read(package.join("package.json"))?)?;
    let mut command = stage.command(setting("BENCH_BUN")?)?;
    command.arg(package.join(manifest["bin"]["pi"].as_str().ok_or("Pi's package names no program")?));
    command.args(["--offline", "--provider", "bench", "--model", "scripted", "--print", task]);
    command.current_dir(checkout);
    Ok(command)
}

pub async fn run(stage: &Stage, mut command: Command) -> Result {
    if command.status().await?.success() {
        return Ok(());
    }
    Err(format!("Pi failed: {:?}\n{}", stage.model.violations(), stage.log()).into())
}
