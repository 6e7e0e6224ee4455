//! JavaScript and TypeScript: npm, pnpm, Yarn and Bun.

mod checks;
mod preview;
mod scripts;

use serde_json::Value;

pub(crate) use self::checks::TEST_RUNNERS;
pub(crate) use self::scripts::Scripts;
use super::Ecosystem;
use crate::project::Project;
use crate::text::{capture, entries, is_among};
use crate::tree::{extension_of, name_of};
use crate::{Toolchain, versions};

const MANIFEST: &str = "package.json";

const INSTALL_SCRIPTS: &str = "preinstall install postinstall prepare";

/// Each lock file, with the package manager that writes it.
const LOCK_FILES: [(&str, &str); 6] = [
    ("pnpm-lock.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
    ("package-lock.json", "npm"),
    ("npm-shrinkwrap.json", "npm"),
];

/// Packages that download a browser or set git hooks when they are installed, and the setting that stops each.
const QUIET_INSTALLS: [(&str, &str, &str); 4] = [
    ("puppeteer", "PUPPETEER_SKIP_DOWNLOAD", "true"),
    ("cypress", "CYPRESS_INSTALL_BINARY", "0"),
    ("husky", "HUSKY", "0"),
    ("simple-git-hooks", "SKIP_INSTALL_SIMPLE_GIT_HOOKS", "1"),
];

pub(super) const ECOSYSTEM: Ecosystem =
    Ecosystem { manifests: &[MANIFEST], extensions: "js mjs cjs jsx ts mts tsx vue svelte", read };

/// The package manager that a project uses.
#[derive(Clone, Copy)]
struct Manager {
    name: &'static str,
    /// Yarn 2 and later have other options than Yarn 1.
    is_modern_yarn: bool,
}

fn read(project: &mut Project<'_>) {
    let package = project.data(MANIFEST);
    let lists = ["dependencies", "devDependencies", "optionalDependencies"];
    let dependencies: Vec<_> =
        lists.iter().flat_map(|list| entries(&package[list])).map(|(name, _)| name).collect();
    // Projects in other languages have a manifest too, in order to be published to npm.
    let has_code = project.files().any(|path| is_among(extension_of(path), project.extensions));
    if !package.is_object() || (dependencies.is_empty() && !has_code) {
        return;
    }
    let members: Vec<_> =
        project.files().filter(|path| name_of(path) == MANIFEST && *path != MANIFEST).collect();
    project.is_workspace =
        !members.is_empty() && (package.get("workspaces").is_some() || project.has("pnpm-workspace.yaml"));
    let members = if project.is_workspace { members } else { Vec::new() };

    let allowed = [
        &package["volta"]["node"],
        &package["devEngines"]["runtime"]["version"],
        &package["engines"]["node"],
    ];
    let allowed = match allowed.map(Value::as_str) {
        [Some(pin), ..] => versions::release_line("node", pin).map(String::from),
        [None, development, any] => development.or(any).map(str::to_owned),
    };
    project.need("node", project.stated(allowed.as_deref(), MANIFEST));
    let manager = choose_manager(project, &package);

    let has_install_script = entries(&package["scripts"]).any(|(name, _)| is_among(name, INSTALL_SCRIPTS));
    if project.is_workspace || has_install_script || !dependencies.is_empty() {
        project.install(install_command(project, manager));
    }
    for (name, variable, value) in QUIET_INSTALLS {
        if dependencies.iter().any(|dependency| *dependency == name) {
            project.set(variable, value);
        }
    }
    project.add_inputs([MANIFEST, ".npmrc", ".yarnrc", ".yarnrc.yml", "pnpm-workspace.yaml"]);
    project.add_inputs(LOCK_FILES.map(|(name, _)| name));
    project.add_inputs(members.iter().copied());
    project.add_inputs(project.files().filter(|path| path.starts_with("patches/")));
    checks::add_checks(project, manager, &package, &members);
    project.found.preview = preview::find(project, manager, &Scripts::of(&package));
}

fn choose_manager(project: &mut Project<'_>, package: &Value) -> Manager {
    let engine = &package["devEngines"]["packageManager"];
    let (declared, version) = match package["packageManager"].as_str().and_then(|pin| pin.split_once('@')) {
        Some((name, version)) => (Some(name), version.split('+').next()),
        None => (engine["name"].as_str(), engine["version"].as_str()),
    };
    let by_lock = LOCK_FILES.iter().filter(|(file, _)| project.has(file)).map(|(_, name)| *name);
    let by_lock: Vec<_> = by_lock.collect();
    let in_ci = |name: &&str| project.ci_commands().any(|command| command.starts_with(name));
    let name = ["npm", "pnpm", "yarn", "bun"].into_iter().find(|name| declared == Some(name));
    let name = name.or(by_lock.iter().copied().find(in_ci)).or(by_lock.first().copied());
    let name = name.unwrap_or(if project.has("pnpm-workspace.yaml") { "pnpm" } else { "npm" });

    let pinned = project.stated(version, MANIFEST);
    let allowed = project.stated(package["engines"][name].as_str(), MANIFEST);
    let toolchain = match name {
        // Node brings an npm along.
        "npm" => pinned,
        "yarn" => pinned.or(writer_of_lock(project, name)),
        _ => pinned.or(versions::in_use(project, name)).or(allowed).or(writer_of_lock(project, name)),
    };
    let is_modern = |toolchain: &Toolchain| {
        !toolchain.version.to_string().trim_start_matches(['^', '~']).starts_with('1')
    };
    let is_modern_yarn = name == "yarn" && toolchain.as_ref().is_some_and(is_modern);
    if let Some(toolchain) = toolchain {
        project.need_exactly(name, toolchain);
    }
    Manager { name, is_modern_yarn }
}

/// The release line that writes the lock file's format.
fn writer_of_lock(project: &Project<'_>, manager: &str) -> Option<Toolchain> {
    let file = LOCK_FILES.iter().find(|(file, name)| *name == manager && project.has(file));
    let file = file.map_or(MANIFEST, |(file, _)| file);
    let format = capture(r"^(?:lockfileVersion|__metadata:\s+version): '?(\d+)", project.text(file));
    let version = match (manager, format) {
        ("pnpm", Some("5")) => "7",
        ("pnpm", Some("6")) => "8",
        ("pnpm", _) => "10",
        ("yarn", None) => "1",
        ("yarn", Some("4")) => "2",
        ("yarn", Some("5" | "6")) => "3",
        ("yarn", Some(_)) => "4",
        _ => "*",
    };
    project.stated(Some(version), file)
}

/// Installs what the lock file says, and writes none where there is none.
fn install_command(project: &Project<'_>, manager: Manager) -> String {
    let is_locked = LOCK_FILES.iter().any(|(file, name)| *name == manager.name && project.has(file));
    let command = match (manager.name, is_locked) {
        ("npm", true) => "npm ci --no-audit --no-fund",
        ("npm", false) => "npm install --no-package-lock --no-audit --no-fund",
        ("yarn", true) if manager.is_modern_yarn => "yarn install --immutable",
        ("yarn", false) if manager.is_modern_yarn => "yarn install --no-immutable",
        ("yarn", true) => "yarn install --frozen-lockfile",
        ("yarn", false) => "yarn install --no-lockfile",
        ("pnpm", true) => "pnpm install --frozen-lockfile",
        ("pnpm", false) => "pnpm install --no-lockfile",
        (_, true) => "bun install --frozen-lockfile",
        (_, false) => "bun install --no-save",
    };
    let installs = project.ci_commands().filter(|command| {
        let mut operands = command.words[1..].iter().filter(|word| !word.starts_with('-'));
        command.starts_with(manager.name) && operands.all(|word| is_among(word, "install ci i"))
    });
    let installs: Vec<_> = installs.collect();
    let is_always_given =
        |flag: &&str| !installs.is_empty() && installs.iter().all(|command| command.has(flag));
    let flags = ["--ignore-scripts", "--legacy-peer-deps", "--ignore-engines", "--force"]
        .into_iter()
        .filter(is_always_given);
    [command].into_iter().chain(flags).collect::<Vec<_>>().join(" ")
}
