//! Which version of a toolchain a project is developed with.

use crate::project::Project;
use crate::requirement::{dotted, numbers};
use crate::text::{capture, is_among, strings};
use crate::tree::join;
use crate::{Requirement, Toolchain};

/// Files that hold one toolchain's version and nothing else.
const VERSION_FILES: [(&str, &str); 5] = [
    ("node", ".nvmrc"),
    ("node", ".node-version"),
    ("python", ".python-version"),
    ("ruby", ".ruby-version"),
    ("java", ".java-version"),
];

const NODE_RELEASE_NAMES: [(&str, &str); 6] = [
    ("lts/gallium", "16"),
    ("lts/hydrogen", "18"),
    ("lts/iron", "20"),
    ("lts/jod", "22"),
    ("lts/krypton", "24"),
    ("lts/*", ">=22"),
];

/// What a version file says, or else the versions that CI tests, or else the devcontainer's.
pub(crate) fn in_use(project: &Project<'_>, tool: &str) -> Option<Toolchain> {
    let pinned = [project.folder.as_str(), ""].into_iter().find_map(|folder| pinned(project, folder, tool));
    pinned.or_else(|| tested(project, tool, false)).or_else(|| tested(project, tool, true))
}

fn pinned(project: &Project<'_>, folder: &str, tool: &str) -> Option<Toolchain> {
    let names = match tool {
        "node" => "node nodejs",
        "go" => "go golang",
        other => other,
    };
    let own_files = VERSION_FILES.iter().filter(|(owner, _)| *owner == tool).map(|(_, name)| *name);
    own_files.chain([".tool-versions", "mise.toml", ".mise.toml"]).find_map(|name| {
        let source = join(folder, name);
        let mut lines = project.tree.text(&source).lines().map(str::split_whitespace);
        let written = if name.ends_with(".toml") {
            let entry = &project.tree.data(&source)["tools"][tool];
            strings(entry.get("version").unwrap_or(entry)).into_iter().next()?
        } else if name == ".tool-versions" {
            lines
                .find_map(|mut words| words.next().filter(|word| is_among(word, names)).and(words.next()))?
                .into()
        } else {
            lines.find_map(|mut words| words.next().filter(|word| !word.starts_with('#')))?.into()
        };
        Some(Toolchain { version: release_line(tool, &written)?, source })
    })
}

fn tested(project: &Project<'_>, tool: &str, in_devcontainer: bool) -> Option<Toolchain> {
    let mut jobs = project.jobs.iter().filter(|job| job.is_devcontainer() == in_devcontainer);
    let written = jobs.clone().flat_map(|job| &job.versions).filter(|(name, _)| *name == tool);
    let version = any_of(tool, written.map(|(_, version)| version.as_str())).filter(|it| !it.is_any())?;
    let job = jobs.find(|job| job.versions.iter().any(|(name, _)| *name == tool))?;
    Some(Toolchain { version, source: job.source.clone() })
}

/// The release lines of a list of supported versions.
pub(crate) fn any_of<'a>(tool: &str, written: impl Iterator<Item = &'a str>) -> Option<Requirement> {
    let mut lines: Vec<_> =
        written.filter_map(|version| release_line(tool, version)).map(String::from).collect();
    lines.sort();
    lines.dedup();
    lines.join(" || ").parse::<Requirement>().ok()?.intersect(&Requirement::any())
}

/// A runtime's pin stands for its release line, since the very patch is seldom to be had and seldom matters.
pub(crate) fn release_line(tool: &str, written: &str) -> Option<Requirement> {
    let named = NODE_RELEASE_NAMES.iter().find(|(name, _)| written.eq_ignore_ascii_case(name));
    let written = match (tool, named) {
        ("node", Some((_, version))) => version,
        ("java", _) => capture(r"^(?:[a-z]+-)*(?:1\.)?(\d+)", written)?,
        ("python", _) if is_among(written, "3 3.x") => return None,
        ("ruby", _) => written.trim_start_matches("ruby-"),
        _ => written,
    };
    let Some(version) = numbers(written) else { return written.parse().ok() };
    let line = match tool {
        "node" if version.len() > 1 => format!("^{}", dotted(&version)),
        "node" | "python" | "ruby" | "go" | "rust" | "cmake" => dotted(&version[..version.len().min(2)]),
        _ => written.to_owned(),
    };
    line.parse().ok()
}
