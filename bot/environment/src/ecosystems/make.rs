//! A plain Makefile, or Autotools.

use super::{C_EXTENSIONS, Ecosystem};
use crate::CheckKind;
use crate::ci::Makefile;
use crate::project::Project;
use crate::text::has_word;

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem {
    manifests: &["GNUmakefile", "Makefile", "makefile", "configure.ac"],
    extensions: C_EXTENSIONS,
    read,
};

fn read(project: &mut Project<'_>) {
    project.need("make", None);
    if project.manifest == "configure.ac" {
        project.is_workspace = true;
        if !project.has("configure") {
            project.install("autoreconf --install");
        }
        project.install("./configure");
        project.add_inputs(["configure.ac", "configure", "Makefile.am"]);
        project.check(CheckKind::Test, "make check", "make && make -k check");
        return;
    }
    let makefile = Makefile::of(project.tree, &project.folder);
    let is_usable =
        |target: &&str| makefile.has(target) && !has_word(&makefile.recipe(target), "docker podman sudo");
    let is_compiled = project.files().any(|path| [".c", ".cc", ".cpp"].iter().any(|end| path.ends_with(end)));
    if is_compiled && is_usable(&"all") {
        project.check(CheckKind::Build, "make all", "make all");
    }
    let lint = Some("lint").filter(is_usable);
    let test = ["test", "tests", "check"].into_iter().find(is_usable);
    for (kind, target) in [(CheckKind::Lint, lint), (CheckKind::Test, test)] {
        if let Some(run) = target.map(|target| format!("make {target}")) {
            project.check(kind, &run, run.as_str());
        }
    }
}
