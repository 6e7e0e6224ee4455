//! Go modules.

use super::Ecosystem;
use crate::CheckKind;
use crate::project::Project;
use crate::shell::quote;
use crate::text::capture;

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem { manifests: &["go.mod"], extensions: "go", read };

fn read(project: &mut Project<'_>) {
    let least = capture(r"^go\s+(\d[\d.]*)", project.text("go.mod"));
    project.need("go", project.at_least(least, "go.mod"));
    // Else Go would fetch the toolchain that `go.mod` prefers.
    project.set("GOTOOLCHAIN", "local");
    if !project.has("vendor/modules.txt") && project.text("go.mod").contains("require") {
        // Unlike `go mod download`, this never adds to `go.sum`.
        project.install("go list -deps -test ./... > /dev/null");
    }
    project.add_inputs(["go.mod", "go.sum", "go.work", "go.work.sum"]);

    let in_ci = project.ci_commands().find(|command| command.starts_with("go test"));
    let tags =
        in_ci.and_then(|command| command.values("-tags").pop()).map(|tags| format!(" -tags {}", quote(tags)));
    let tags = tags.unwrap_or_default();
    // Go compiles its standard library too. Its cache is filed by content, so no check can run stale code from it.
    project.install(format!("go vet{tags} ./... > /dev/null 2>&1 || true"));
    project.install(format!("go test -count=1 -exec true{tags} ./... > /dev/null 2>&1 || true"));
    project.check(CheckKind::Lint, "go vet", format!("go vet{tags} ./..."));
    if project.files().any(|path| path.ends_with("_test.go")) {
        // Only `-v` names the tests that pass.
        project.check(CheckKind::Test, "go test", format!("go test -v{tags} ./..."));
    } else {
        project.check(CheckKind::Build, "go build", "go build -o /dev/null ./...");
    }
}
