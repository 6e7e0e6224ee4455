//! Takes each repository in a folder from `repo_add` to two checked jobs, with no model and no config. With `ready`,
//! it times jobs in them instead.

mod folder;
mod ready;
mod trial;

use std::path::Path;
use std::process::ExitCode;

use threadwright_bench::{Bot, Result, Stage, print_machine, print_table};

use crate::trial::{Checks, Trial};

#[tokio::main]
async fn main() -> ExitCode {
    threadwright_bench::conclude(measure().await)
}

async fn measure() -> Result {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [mode, path, filters @ ..] = &arguments[..] else {
        return Err("Name a folder: bench/run repos FOLDER [NAME...]".into());
    };
    let all = folder::repositories(Path::new(path))?;
    let submodules = folder::submodules(&all);
    let chosen: Vec<_> = all
        .iter()
        .filter(|repo| !submodules.iter().any(|(_, submodule)| submodule.name == repo.name))
        .filter(|repo| filters.is_empty() || filters.iter().any(|filter| repo.name.contains(filter)))
        .collect();
    if chosen.is_empty() {
        return Err(format!("{path} holds no git repository that fits.").into());
    }

    let stage = Stage::new(&format!("limits = {{ host = {} }}", ready::TOGETHER)).await?;
    if mode != "ready" {
        stage.write("threadwright.toml", "")?;
    }
    let rewrites =
        submodules.iter().map(|(url, repo)| format!("[url {:?}]\ninsteadOf = {url:?}\n", repo.path));
    stage.write("gitconfig", &rewrites.collect::<String>())?;
    let mut command = stage.threadwright(&["chat", "--json"])?;
    // The user's own variables and home say where this machine's toolchains, mirrors and certificates are.
    command.envs(std::env::vars_os()).env("GIT_CONFIG_GLOBAL", stage.path("gitconfig"));
    let mut bot = Bot::start_as(command, &[]).await.map_err(|error| format!("{error}\n{}", stage.log()))?;

    print_machine();
    if mode == "ready" {
        let mut rows = Vec::new();
        for repo in chosen {
            eprintln!("Measuring: {}", repo.name);
            rows.extend(ready::measure(&stage, &mut bot, repo).await?);
        }
        print_table(&rows);
        return Ok(());
    }
    println!(
        "\n| Repository | Proof | Presses | Until the card | A trivial job | A job that breaks a file |"
    );
    println!("|---|---|---|---|---|---|");
    let mut trials = Vec::new();
    for repo in &chosen {
        match Trial::run(&mut bot, repo).await {
            Ok(trial) => {
                println!("| {} | {trial} |", repo.name);
                trials.push(trial);
            }
            Err(error) => {
                println!("| {} | **Stopped:** {} | | | | |", repo.name, trial::cell(&error.to_string()))
            }
        }
    }
    let count = |test: &dyn Fn(&Trial) -> bool| trials.iter().filter(|trial| test(trial)).count();
    let false_passes = count(&|trial| trial.breaking.checks == Checks::Passed);
    println!(
        "\nRepositories: {}. Proven: {}. Passed the first job's checks and failed the second's: {}. \
         False passes: {false_passes}.",
        chosen.len(),
        count(&|trial| trial.is_proven),
        count(&|trial| trial.trivial.checks == Checks::Passed && trial.breaking.checks == Checks::Failed),
    );
    if false_passes > 0 {
        return Err("a job that broke a source file passed its checks".into());
    }
    Ok(())
}
