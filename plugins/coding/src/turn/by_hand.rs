//! Which files a job wrote itself. None of them is taken for a tool's by-product.

use std::collections::BTreeSet;
use std::path::Path;

use threadwright_worker::agent::Entry;
use threadwright_worker::policy::files_written;

use crate::model::Work;

/// Endings of files that catch what a program prints, or hold a spare copy.
const SCRATCH: [&str; 7] = [".log", ".out", ".err", ".pid", ".tmp", ".bak", ".orig"];
/// In a folder with one of these in its name, such a file is what a test reads.
const FIXTURES: [&str; 3] = ["fixture", "testdata", "golden"];

/// The paths and globs that a job's command, and its worker's calls, wrote to.
pub(super) fn written_by_hand(work: &Work, transcript: &[Entry], workspace: &Path) -> Vec<String> {
    let mut paths = BTreeSet::new();
    if let Work::Command { command, .. } = work {
        paths.extend(written_by_shell(command, workspace));
    }
    for entry in transcript {
        let Entry::Assistant(answer) = entry else { continue };
        for call in &answer.calls {
            let text = |name: &str| call.arguments[name].as_str();
            match (call.name.as_str(), text("path"), text("command")) {
                ("write" | "edit", Some(path), _) => paths.extend([path.to_owned()]),
                ("bash", _, Some(command)) => paths.extend(written_by_shell(command, workspace)),
                _ => {}
            }
        }
    }
    paths.into_iter().collect()
}

fn written_by_shell(command: &str, workspace: &Path) -> Vec<String> {
    let written = files_written(command, workspace).into_iter();
    // A lone `*` says nothing of which file it was.
    let own = written.filter(|(path, is_given)| path != "*" && (*is_given || !is_scratch(path)));
    own.map(|(path, _)| path).collect()
}

fn is_scratch(path: &str) -> bool {
    let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
    SCRATCH.iter().any(|ending| path.ends_with(ending)) && !FIXTURES.iter().any(|name| folder.contains(name))
}
