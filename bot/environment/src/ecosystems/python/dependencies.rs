//! Which of a Python project's lists of dependencies its checks need.

use std::collections::BTreeSet;

use serde_json::Value;

use super::commands::{tox_environments, unwrapped};
use crate::project::Project;
use crate::shell::{Command, is_literal};
use crate::text::{capture, entries, has_word, is_among, items, pattern, strings};
use crate::tree::{depth, is_requirements, join};

const TEST_NAMES: &str = "test tests testing";
const DEVELOPMENT_NAMES: &str = "dev develop development";

/// What CI installs for its own sake.
const CI_TOOLS: &str = "pip wheel build twine tox tox-gh-actions tox-gh tox-uv nox uv poetry pdm hatch \
    pipenv pipx codecov coveralls pre-commit virtualenv";

#[derive(Clone, Copy, PartialEq)]
enum Sort {
    Group,
    Extra,
    File,
}

/// A named list of dependencies.
struct List {
    sort: Sort,
    name: String,
    /// Normalised names.
    packages: Vec<String>,
}

/// What to install besides the project itself.
#[derive(Default)]
pub(super) struct Dependencies {
    pub groups: BTreeSet<String>,
    pub extras: BTreeSet<String>,
    pub files: BTreeSet<String>,
    /// Requirements that are in no list.
    pub packages: BTreeSet<String>,
    declared: Vec<List>,
}

impl Dependencies {
    /// What the tests need. Beside a lock file, only the lists that it covers count.
    pub fn for_tests(project: &Project<'_>, pyproject: &Value, is_unlocked: bool) -> Self {
        let mut chosen = Self { declared: declared(project, pyproject, is_unlocked), ..Self::default() };
        chosen.add_named(TEST_NAMES);
        chosen.add_from_tox_and_hatch(project, pyproject);
        chosen.add_from_ci(project);
        if chosen.groups.is_empty() && !chosen.provides("pytest") {
            chosen.add_named(DEVELOPMENT_NAMES);
        }
        chosen.choose(Sort::File, "requirements.txt");
        if !is_unlocked {
            chosen.packages.clear();
        }
        chosen
    }

    /// Whether any list has this package.
    pub fn mentions(&self, package: &str) -> bool {
        self.declared.iter().any(|list| list.packages.iter().any(|name| name == package))
    }

    /// Makes sure of a tool: from the shortest list that has it, or else at the version of its pre-commit hook.
    pub fn add_tool(&mut self, project: &Project<'_>, tool: &str) {
        if self.provides(tool) {
            return;
        }
        let lists = self.declared.iter().filter(|list| list.packages.iter().any(|name| name == tool));
        if let Some(list) = lists.min_by_key(|list| list.packages.len()) {
            return self.choose(list.sort, &list.name.clone());
        }
        let version = pre_commit_hook(project, &format!("{tool} {tool}-check {tool}-format")).flatten();
        self.packages.insert(version.map_or(tool.to_owned(), |version| format!("{tool}=={version}")));
        for stubs in stubs_of_hook(project, tool) {
            self.add_package(&stubs);
        }
    }

    /// The requirements of a project that cannot itself be installed, with those of the chosen extras.
    pub fn of_application(&self, pyproject: &Value) -> Vec<String> {
        let project = &pyproject["project"];
        let extras = self.extras.iter().map(|name| &project["optional-dependencies"][name]);
        [&project["dependencies"]].into_iter().chain(extras).flat_map(strings).collect()
    }

    fn provides(&self, package: &str) -> bool {
        let lists = self.declared.iter().filter(|list| match list.sort {
            Sort::Group => self.groups.contains(&list.name),
            Sort::Extra => self.extras.contains(&list.name),
            Sort::File => self.files.contains(&list.name),
        });
        lists.flat_map(|list| &list.packages).any(|name| name == package)
            || self.packages.iter().any(|requirement| package_name(requirement) == package)
    }

    /// Chooses a list, if the project has it.
    fn choose(&mut self, sort: Sort, name: &str) {
        if self.declared.iter().any(|list| list.sort == sort && list.name == name) {
            let chosen = match sort {
                Sort::Group => &mut self.groups,
                Sort::Extra => &mut self.extras,
                Sort::File => &mut self.files,
            };
            chosen.insert(name.to_owned());
        }
    }

    fn add_named(&mut self, names: &str) {
        let bare = |name: &str| {
            name.replace("requirements", "").replace(".txt", "").replace(['-', '_', '/', '.'], "")
        };
        let lists = self.declared.iter().filter(|list| is_among(&bare(&list.name), names));
        for (sort, name) in lists.map(|list| (list.sort, list.name.clone())).collect::<Vec<_>>() {
            self.choose(sort, &name);
        }
    }

    fn add_from_tox_and_hatch(&mut self, project: &Project<'_>, pyproject: &Value) {
        let tox = tox_environments(project, pyproject);
        let hatch = project.data("hatch.toml");
        let hatch = hatch.get("envs").unwrap_or(&pyproject["tool"]["hatch"]["envs"]);
        let for_tests = ["hatch-test", "test", "default"].into_iter().find_map(|name| hatch.get(name));
        let base = tox.iter().filter(|(name, _)| name.is_empty()).map(|(_, settings)| settings);
        let conditional = pattern(r"^[\w,!.{}-]+:\s");
        for settings in base.chain(for_tests) {
            let lines =
                |keys: &str| keys.split(' ').flat_map(|key| strings(&settings[key])).collect::<Vec<_>>();
            for name in lines("extras features").iter().flat_map(|line| line.split(',')) {
                self.choose(Sort::Extra, name.trim());
            }
            for name in lines("dependency_groups dependency-groups") {
                self.choose(Sort::Group, &name);
            }
            for line in lines("deps dependencies extra-dependencies") {
                let line = line.replace("{toxinidir}/", "");
                match line.strip_prefix("-r") {
                    Some(file) => self.choose(Sort::File, &join("", file.trim())),
                    None if conditional.is_match(&line) => {}
                    None => self.add_package(line.split(" #").next().unwrap_or(&line)),
                }
            }
        }
    }

    /// Follows the first job that runs tests here, or else the devcontainer.
    fn add_from_ci(&mut self, project: &Project<'_>) {
        let is_here = |command: &&Command| command.folder == project.folder;
        let runs_tests = |command: &Command| {
            unwrapped(command)
                .is_some_and(|tool| is_among(&tool.words[0], "pytest unittest manage.py runtests.py"))
        };
        let mut jobs = project.jobs.iter();
        let job =
            jobs.find(|job| job.is_devcontainer() || job.commands.iter().filter(is_here).any(runs_tests));
        for command in job.into_iter().flat_map(|job| &job.commands).filter(is_here) {
            if let Some(pip) = unwrapped(command).filter(|tool| tool.starts_with("pip install")) {
                self.add_from_pip(&pip);
            }
            if command.has("--all-extras") {
                let extras = self.declared.iter().filter(|list| list.sort == Sort::Extra);
                self.extras.extend(extras.map(|list| list.name.clone()));
            }
            for (sort, options) in
                [(Sort::Extra, ["--extra", "--extras", "-E"]), (Sort::Group, ["--group", "--with", "-G"])]
            {
                for name in options
                    .iter()
                    .flat_map(|option| command.values(option))
                    .flat_map(|names| names.split([',', ' ']))
                {
                    self.choose(sort, name);
                }
            }
        }
    }

    fn add_from_pip(&mut self, pip: &Command) {
        for pair in pip.words[1..].windows(2) {
            let word = &pair[1];
            if let Some(extras) = word.strip_prefix(".[") {
                extras
                    .trim_end_matches(']')
                    .split(',')
                    .for_each(|name| self.choose(Sort::Extra, name.trim()));
            } else if is_requirements(word) {
                self.choose(Sort::File, &join("", word));
            } else if !pair[0].starts_with('-')
                || is_among(&pair[0], "-U --upgrade -q --quiet --user --system")
            {
                self.add_package(word);
            }
        }
    }

    fn add_package(&mut self, requirement: &str) {
        let is_from_registry =
            requirement.starts_with(char::is_alphanumeric) && !requirement.contains(['/', '@']);
        let name = package_name(requirement);
        if is_from_registry && is_literal(requirement) && !is_among(&name, CI_TOOLS) && !self.provides(&name)
        {
            self.packages.insert(requirement.trim().to_owned());
        }
    }
}

fn package_name(requirement: &str) -> String {
    let name = requirement
        .trim()
        .split(|letter: char| !letter.is_ascii_alphanumeric() && !"-_.".contains(letter))
        .next();
    name.unwrap_or("").to_lowercase().replace(['_', '.'], "-")
}

fn declared(project: &Project<'_>, pyproject: &Value, is_unlocked: bool) -> Vec<List> {
    let mut lists = Vec::new();
    let mut add = |sort: Sort, name: &str, requirements: Vec<String>| {
        let packages =
            requirements.iter().map(|line| package_name(line)).filter(|name| !name.is_empty()).collect();
        lists.push(List { sort, name: name.to_owned(), packages });
    };
    let groups = &pyproject["dependency-groups"];
    for (name, group) in entries(groups) {
        let included =
            items(group).filter_map(|item| item["include-group"].as_str()).map(|name| &groups[name]);
        add(Sort::Group, name, included.chain([group]).flat_map(strings).collect());
    }
    let setup_cfg = project.data("setup.cfg");
    let poetry = &pyproject["tool"]["poetry"];
    for extras in [
        &pyproject["project"]["optional-dependencies"],
        &setup_cfg["options.extras_require"],
        &poetry["extras"],
    ] {
        entries(extras).for_each(|(name, extra)| add(Sort::Extra, name, strings(extra)));
    }
    let in_setup_py = project.text("setup.py").split_once("extras_require").map_or("", |(_, rest)| rest);
    for found in pattern(r#"["']([\w-]+)["']\s*:\s*(?:\[([^\]]*)|\w)"#).captures_iter(in_setup_py) {
        let listed = found.get(2).map_or("", |list| list.as_str());
        add(Sort::Extra, &found[1], listed.split(['"', '\'']).map(str::to_owned).collect());
    }
    if is_unlocked {
        for path in project
            .files()
            .filter(|path| is_requirements(path) && depth(path) <= 1 && !has_word(path, "doc docs"))
        {
            add(Sort::File, path, project.text(path).lines().map(str::to_owned).collect());
        }
        return lists;
    }
    let names = |table: &Value| entries(table).map(|(name, _)| name.clone()).collect();
    for (name, group) in entries(&poetry["group"]) {
        add(Sort::Group, name, names(&group["dependencies"]));
    }
    for table in [&poetry["dev-dependencies"], &project.data("Pipfile")["dev-packages"]] {
        if table.is_object() {
            add(Sort::Group, "dev", names(table));
        }
    }
    entries(&pyproject["tool"]["pdm"]["dev-dependencies"])
        .for_each(|(name, group)| add(Sort::Group, name, strings(group)));
    if let Some(group) = pyproject["tool"]["uv"].get("dev-dependencies") {
        add(Sort::Group, "dev", strings(group));
    }
    lists
}

/// Whether pre-commit has a hook with one of these ids, and if so its version, where that is written as one.
pub(super) fn pre_commit_hook(project: &Project<'_>, ids: &str) -> Option<Option<String>> {
    // A version may be only in a comment beside a commit's hash, which a YAML parser would drop.
    let has_id = |line: &str| line.split_once("id:").is_some_and(|(_, id)| is_among(id.trim(), ids));
    let repository =
        project.tree.text(".pre-commit-config.yaml").split("repo:").find(|text| text.lines().any(has_id))?;
    Some(capture(r#"rev:.*?[\s"']v?(\d+(?:\.\d+)+)"#, repository).map(str::to_owned))
}

/// The type stubs that a pre-commit hook installs. Its other packages could clash with the project's own.
fn stubs_of_hook(project: &Project<'_>, id: &str) -> Vec<String> {
    let config = project.tree.data(".pre-commit-config.yaml");
    let hooks = items(&config["repos"]).flat_map(|repository| items(&repository["hooks"]));
    let packages =
        hooks.filter(|hook| hook["id"] == id).flat_map(|hook| strings(&hook["additional_dependencies"]));
    packages.filter(|package| has_word(&package_name(package), "types stubs")).collect()
}
