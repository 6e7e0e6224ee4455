//! Finds an agent's program on the host, and the Node that runs it.

use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::Value;
use threadwright_support::find_on_path;

use super::Agent;

/// The real paths of what is run: the program, after its Node if it is a script for that.
pub(super) fn find(agent: &Agent) -> Result<Vec<PathBuf>, String> {
    let name = &agent.name;
    let config = &agent.config;
    let wanted = config.command.first().map_or("", String::as_str);
    let program = if wanted.contains('/') { Some(wanted.into()) } else { find_on_path(wanted) };
    let Some((program, real)) = program.and_then(|program| runnable(&program).map(|real| (program, real)))
    else {
        let place = if wanted.contains('/') { "is not a program" } else { "is not on the bot's PATH" };
        let install = config.preset.map(|preset| format!(" with `npm install -g {}`", preset.package()));
        return Err(format!(
            "Worker `{name}` is not installed: `{wanted}` {place}. Install it{}, or set `command` under \
             `[workers.{name}]`.",
            install.unwrap_or_default()
        ));
    };
    if !is_node_script(&real) {
        return Ok(vec![real]);
    }
    // nvm and conda keep the Node that installed a package beside its programs.
    let node = match &config.node {
        Some(node) => runnable(node),
        None => runnable(&program.with_file_name("node")).or_else(|| runnable(&find_on_path("node")?)),
    };
    let fix = format!("Install it, or set `node` under `[workers.{name}]` to its program.");
    let node = node.ok_or_else(|| format!("Worker `{name}` needs Node.js, which was not found. {fix}"))?;
    if let Some(least) = least_node(&real)
        && let Some(found) = node_version(&node).filter(|found| *found < least)
    {
        return Err(format!(
            "Worker `{name}` needs Node.js {least} or later, and {} is version {found}. {fix}",
            node.display()
        ));
    }
    Ok(vec![node, real])
}

pub(super) fn outdated(agent: &Agent) -> Option<String> {
    let tested = agent.config.preset?.package();
    let (package, version) = tested.rsplit_once('@')?;
    let manifest = manifest(find(agent).ok()?.last()?).filter(|manifest| manifest["name"] == package)?;
    let installed = manifest["version"].as_str()?;
    (numbers(installed) < numbers(version)).then(|| {
        format!("version {installed} is older than the one that is tested. Run `npm install -g {tested}`.")
    })
}

/// The `package.json` of the package that a program belongs to.
fn manifest(program: &Path) -> Option<Value> {
    let folders = program.ancestors().skip(1).take_while(|folder| !folder.ends_with("node_modules"));
    let manifests = folders.filter_map(|folder| std::fs::read(folder.join("package.json")).ok());
    manifests
        .filter_map(|bytes| serde_json::from_slice::<Value>(&bytes).ok())
        .find(|it| it["name"].is_string())
}

fn least_node(program: &Path) -> Option<u32> {
    numbers(manifest(program)?["engines"]["node"].as_str()?.strip_prefix(">=")?).first().copied()
}

fn node_version(node: &Path) -> Option<u32> {
    let said = std::process::Command::new(node).arg("--version").output().ok()?.stdout;
    numbers(str::from_utf8(&said).ok()?).first().copied()
}

fn numbers(version: &str) -> Vec<u32> {
    version.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse().ok()).collect()
}

fn runnable(path: &Path) -> Option<PathBuf> {
    let meta = std::fs::metadata(path).ok()?;
    path.canonicalize().ok().filter(|_| meta.is_file() && meta.permissions().mode() & 0o111 != 0)
}

fn is_node_script(program: &Path) -> bool {
    let mut start = Vec::new();
    let read = std::fs::File::open(program).and_then(|file| file.take(200).read_to_end(&mut start));
    let start = String::from_utf8_lossy(&start);
    let interpreter = start.lines().next().and_then(|line| line.strip_prefix("#!"));
    read.is_ok() && interpreter.is_some_and(|line| line.split([' ', '/']).any(|word| word == "node"))
}
