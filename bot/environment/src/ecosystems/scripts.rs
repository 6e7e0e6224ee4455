//! A script of the repository's own that runs its tests.

use super::Ecosystem;
use crate::CheckKind;
use crate::project::Project;
use crate::shell::{Command, quote};
use crate::text::has_word;
use crate::tree::folder_of;

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem { manifests: &[], extensions: "sh bash", read };

const USUAL_SCRIPTS: [&str; 7] = [
    "script/test",
    "scripts/test",
    "scripts/test.sh",
    "test.sh",
    "run-tests.sh",
    "run_tests.sh",
    "tests/run.sh",
];

/// The package does not name its program under `bin`, so npm may put no link to it on `PATH`.
const BATS: &str = "~/.local/lib/node_modules/bats/bin/bats";

fn read(project: &mut Project<'_>) {
    let runs_tests = |command: &&Command| {
        command.program().is_some_and(|path| project.has(path) && has_word(path, "test tests runtests bats"))
    };
    let in_ci = project.ci_commands().filter(runs_tests).find_map(Command::line);
    let usual =
        USUAL_SCRIPTS.into_iter().find(|path| project.has(path)).map(|path| project.script_command(path));
    let bats_folder = project.files().filter(|path| path.ends_with(".bats")).map(folder_of).min();
    if let Some(run) = in_ci.or(usual) {
        project.check(CheckKind::Test, "test", run);
    } else if let Some(folder) = bats_folder {
        let source = project.files().find(|path| path.ends_with(".bats")).unwrap_or("");
        if let Some(node) = project.stated(Some("*"), source) {
            project.need_exactly("node", node);
        }
        project.install("npm install --global --prefix ~/.local bats");
        project.check(CheckKind::Test, "bats", format!("{BATS} --tap {}", quote(&format!("./{folder}"))));
    }
}
