//! Finds an agent's program on the host, and the Node that runs it.

use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::Agent;

/// The real paths of what is run: the program, after its Node if it is a script for that.
pub(super) fn find(agent: &Agent) -> Result<Vec<PathBuf>, String> {
    let (name, config) = (&agent.name, &agent.config);
    let wanted = config.command.first().map_or("", String::as_str);
    let program = if wanted.contains('/') { Some(wanted.into()) } else { on_path(wanted) };
    let Some((program, real)) = program.and_then(|program| runnable(&program).map(|real| (program, real)))
    else {
        let place = if wanted.contains('/') { "is no program" } else { "is not on the bot's PATH" };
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
        None => runnable(&program.with_file_name("node")).or_else(|| runnable(&on_path("node")?)),
    };
    node.map(|node| vec![node, real]).ok_or_else(|| {
        format!(
            "Worker `{name}` needs Node.js, which was not found. Install it, or set `node` under \
             `[workers.{name}]` to its program."
        )
    })
}

fn on_path(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let mut candidates = std::env::split_paths(&path).map(|folder| folder.join(name));
    candidates.find(|file| file.is_absolute() && runnable(file).is_some())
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
