//! Cargo.

use super::Ecosystem;
use crate::project::Project;
use crate::shell::{Command, quote};
use crate::text::capture;
use crate::tree::name_of;
use crate::{CheckKind, Toolchain, versions};

const MANIFEST: &str = "Cargo.toml";

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem { manifests: &[MANIFEST], extensions: "rs", read };

fn read(project: &mut Project<'_>) {
    let manifest = project.data(MANIFEST);
    project.is_workspace = manifest.get("workspace").is_some();
    let field =
        |name: &str| manifest["package"][name].as_str().or(manifest["workspace"]["package"][name].as_str());
    let least = field("rust-version").or((field("edition") == Some("2024")).then_some("1.85"));
    match pinned(project) {
        Some(toolchain) => project.need_exactly("rust", toolchain),
        None => project.need("rust", project.at_least(least, MANIFEST)),
    }

    let locked = if project.has("Cargo.lock") { " --locked" } else { "" };
    project.install(format!("cargo fetch{locked}"));
    let members = project.files().filter(|path| name_of(path) == MANIFEST);
    project.add_inputs(members.chain(["Cargo.lock", ".cargo/config.toml"]));

    let in_ci = |start: &str| project.ci_commands().find(|command| command.starts_with(start));
    let format = in_ci("cargo fmt");
    let clippy = in_ci("cargo clippy");
    let test = in_ci("cargo test").or(in_ci("cargo nextest run"));
    // A workspace that names its default members has said what to build.
    let is_whole = project.is_workspace && manifest["workspace"].get("default-members").is_none();
    let scope = format!("{}{locked}", if is_whole { " --workspace" } else { "" });
    if format.is_some() {
        project.check(CheckKind::Lint, "cargo fmt", "cargo fmt --all --check");
    }
    if let Some(clippy) = clippy {
        let targets = if clippy.has("--all-targets") { " --all-targets" } else { "" };
        let is_strict = clippy.has("-Dwarnings") || clippy.values("-D").contains(&"warnings");
        let strictness = if is_strict { " -- -D warnings" } else { "" };
        let run = format!("cargo clippy{scope}{targets}{}{strictness}", features(clippy));
        project.check(CheckKind::Lint, "cargo clippy", run);
    }
    let features = test.map(features).unwrap_or_default();
    project.check(CheckKind::Test, "cargo test", format!("cargo test{scope}{features} --no-fail-fast"));
}

/// What rustup's own file asks for.
fn pinned(project: &mut Project<'_>) -> Option<Toolchain> {
    let name = ["rust-toolchain.toml", "rust-toolchain"].into_iter().find(|name| project.has(name))?;
    let text = project.text(name);
    let channel = capture(r#"^\s*channel\s*=\s*["']([^"']+)"#, text).unwrap_or(text.trim());
    let source = project.path(name);
    if channel.starts_with("nightly") || channel.starts_with("beta") {
        project.note(format!("{source} asks for Rust {channel}. Install that on this machine with rustup."));
    }
    Some(Toolchain { version: versions::release_line("rust", channel)?, source })
}

fn features(command: &Command) -> String {
    if command.has("--all-features") {
        return " --all-features".into();
    }
    command.values("--features").iter().map(|features| format!(" --features {}", quote(features))).collect()
}
