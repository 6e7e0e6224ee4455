//! What in a change deserves a second look, computed from its commits.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use threadwright_environment::is_test_file;
use threadwright_host::Redactor;
use threadwright_shelf::{
    ChangeSet, FileChange, FileKind, FileStatus, Gitlink, JobRepo, Result, Sha, Shelf, escape_path,
};
use threadwright_worker::policy::{Policy, Verdict};

use super::flag::{Flag, Kind};
use crate::config::RepoConfig;

const LARGE_FILE: u64 = 1 << 20;
const MOST_SEARCHED_COMMITS: usize = 500;
const LONGEST_SEARCHED_PATCH: usize = 32 << 20;
const LINK: u32 = 0o120_000;
const GITLINK: u32 = 0o160_000;

const CI_FILES: &str = ".github/workflows/ .github/actions/ .gitlab-ci.yml .circleci/ .buildkite/ .forgejo/ .gitea/ \
    .woodpecker .ci/ .travis.yml .drone.yml .builds/ azure-pipelines bitbucket-pipelines.yml Jenkinsfile";
const BUILD_FILES: &str = "build.rs Makefile GNUmakefile CMakeLists.txt meson.build configure configure.ac justfile \
    Justfile Rakefile setup.py conftest.py noxfile.py tox.ini Dockerfile Containerfile gradlew mvnw BUILD BUILD.bazel \
    flake.nix .pre-commit-config.yaml .envrc";
const BUILD_FOLDERS: [&str; 3] = [".githooks", ".husky", ".cargo"];
const MANIFESTS: &str = "Cargo.toml Cargo.lock package.json package-lock.json pnpm-lock.yaml pnpm-workspace.yaml \
    yarn.lock bun.lock .npmrc pyproject.toml setup.cfg uv.lock poetry.lock Pipfile Pipfile.lock go.mod go.sum Gemfile \
    Gemfile.lock pom.xml build.gradle build.gradle.kts composer.json composer.lock mix.exs Package.swift pubspec.yaml \
    .gitmodules";

pub(super) async fn raise(
    commits: &JobRepo,
    changes: &ChangeSet,
    policy: &Policy,
    config: &RepoConfig,
    redactor: &Redactor,
    goal: Option<Sha>,
) -> Result<Vec<Flag>> {
    let mut found = BTreeMap::<Kind, BTreeSet<String>>::new();
    let mut flag = |kind, path: &str| _ = found.entry(kind).or_default().insert(path.to_owned());
    for file in &changes.files {
        paths_of(file).for_each(|path| by_name(path).into_iter().for_each(|kind| flag(kind, path)));
        by_nature(file).for_each(|kind| flag(kind, &file.path));
        if adds_deceptive_characters(&changes.patch[file.patch_range.clone()]) {
            flag(Kind::Invisible, &file.path);
        }
    }
    let missing = changes.lfs_pointers.iter().filter(|pointer| !commits.has_lfs_object(pointer));
    missing.for_each(|pointer| flag(Kind::MissingLfs, &pointer.path));

    // History lands too, so each commit is compared with the one before, and the last with the base.
    let (searched, unsearched) = changes.commits.split_at(changes.commits.len().min(MOST_SEARCHED_COMMITS));
    unsearched.iter().for_each(|commit| flag(Kind::Unsearched, &commit.sha.short()));
    let mut before = changes.base;
    for commit in searched.iter().chain(unsearched.last()) {
        let step = commits.changes(before.replace(commit.sha), commit.sha, LONGEST_SEARCHED_PATCH).await?;
        if step.patch_is_cut {
            flag(Kind::Unsearched, &commit.sha.short());
        }
        let text = commits.commit_text(commit.sha).await?;
        if redactor.redact(&text) != text {
            flag(Kind::Secret, &commit.sha.short());
        }
        for file in &step.files {
            let added: Vec<_> =
                step.patch[file.patch_range.clone()].lines().filter(|line| line.starts_with('+')).collect();
            let added = added.join("\n") + "\n" + &file.path;
            if redactor.redact(&added) != added {
                flag(Kind::Secret, &file.path);
            }
            // These matter even if a later commit takes them out again.
            let lasting = by_name(&file.path).into_iter().chain(by_nature(file));
            lasting
                .filter(|kind| matches!(kind, Kind::Ci | Kind::Binary | Kind::Large))
                .for_each(|kind| flag(kind, &file.path));
            if config.files.contains_key(&file.path)
                && file.status != FileStatus::Deleted
                && !is_upstreams(commits, commit.sha, &file.path, goal).await?
            {
                flag(Kind::PrivateFile, &file.path);
            }
            let is_protected = |path: &&String| {
                policy.check_write(path, Path::new("/workspace")).verdict() != Verdict::Allow
            };
            paths_of(file).filter(is_protected).for_each(|path| flag(Kind::Protected, path));
        }
    }
    Ok(found.into_iter().filter_map(|(kind, paths)| Flag::of(kind, paths)).collect())
}

/// The flags on links to other repositories, whose commits a push does not carry.
pub(super) async fn on_links(
    shelf: &Shelf,
    commits: &JobRepo,
    changes: &ChangeSet,
    goal: Option<Sha>,
) -> Result<Vec<Flag>> {
    let mut found = BTreeMap::<Kind, BTreeSet<String>>::new();
    for link in &changes.gitlinks {
        let kind = match goal {
            Some(goal) if commits.link_at(goal, &link.path).await? == Some(link.commit) => {
                Kind::SubmoduleMoved
            }
            _ => judge_link(shelf, commits, changes, link).await?,
        };
        found.entry(kind).or_default().insert(link.path.clone());
    }
    Ok(found.into_iter().filter_map(|(kind, paths)| Flag::of(kind, paths)).collect())
}

async fn judge_link(shelf: &Shelf, commits: &JobRepo, changes: &ChangeSet, link: &Gitlink) -> Result<Kind> {
    let is_new = |file: &FileChange| file.new_mode == Some(GITLINK) && file.old_mode != Some(GITLINK);
    let is_added = changes.files.iter().any(|file| file.path == link.path && is_new(file));
    // With no usable URL, nobody could ever check out a new link. An old one may work in ways of its own.
    let without_url = if is_added { Kind::MissingCommit } else { Kind::Submodule };
    let submodules = commits.submodules(changes.tip).await.unwrap_or_default();
    let Some(submodule) = submodules.iter().find(|it| escape_path(it.path.as_bytes()) == link.path) else {
        return Ok(without_url);
    };
    let Ok(source) = shelf.locate_submodule(commits.repo(), None, submodule).await else {
        return Ok(without_url);
    };
    let Some(mirror) = commits.repo().submodule_mirror(&source) else { return Ok(Kind::Submodule) };
    if !mirror.has_commit(link.commit).await? && mirror.fetch().await.is_err() {
        return Ok(Kind::Submodule);
    }
    Ok(match mirror.has_commit(link.commit).await? {
        true => Kind::SubmoduleMoved,
        false if submodule.commit == link.commit => Kind::MissingCommit,
        false => Kind::Submodule,
    })
}

/// Whether a commit's version of a file came by a merge from the branch that a pull request is for.
async fn is_upstreams(commits: &JobRepo, commit: Sha, path: &str, goal: Option<Sha>) -> Result<bool> {
    let Some(goal) = goal else { return Ok(false) };
    let Some(common) = commits.merge_base(commit, goal).await? else { return Ok(false) };
    let read = async |at| {
        commits.read_file(at, path, LONGEST_SEARCHED_PATCH).await.map(|file| file.map(|it| it.bytes))
    };
    Ok(read(commit).await? == read(common).await?)
}

/// Characters that reorder code or carry unseen text. Joiners and odd spaces are too common in honest text to warn of.
fn adds_deceptive_characters(patch: &str) -> bool {
    let deceives =
        |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e0fff}');
    patch.split('\n').any(|line| line.starts_with('+') && !line.is_ascii() && line.chars().any(deceives))
}

fn paths_of(file: &FileChange) -> impl Iterator<Item = &String> {
    file.old_path.iter().chain([&file.path])
}

fn by_name(path: &str) -> Option<Kind> {
    let name = path.rsplit('/').next()?;
    let is_among = |names: &str| names.split_whitespace().any(|known| known == name);
    if CI_FILES.split_whitespace().any(|start| path.starts_with(start)) {
        Some(Kind::Ci)
    } else if is_among(BUILD_FILES) || path.split('/').any(|part| BUILD_FOLDERS.contains(&part)) {
        Some(Kind::BuildScript)
    } else {
        let is_list = name.starts_with("requirements") && name.ends_with(".txt");
        (is_among(MANIFESTS) || is_list || name.ends_with(".csproj")).then_some(Kind::Dependencies)
    }
}

fn by_nature(file: &FileChange) -> impl Iterator<Item = Kind> {
    let loses_test = match &file.old_path {
        Some(old) => is_test_file(old) && !is_test_file(&file.path),
        None => file.status == FileStatus::Deleted && is_test_file(&file.path),
    };
    let kinds = [
        (loses_test, Kind::TestsDeleted),
        (file.new_mode == Some(LINK), Kind::Symlink),
        (file.old_mode.zip(file.new_mode).is_some_and(|(old, new)| old != new), Kind::Mode),
        (file.kind == FileKind::Binary && file.status != FileStatus::Deleted, Kind::Binary),
        (file.size > LARGE_FILE, Kind::Large),
    ];
    kinds.into_iter().filter_map(|(applies, kind)| applies.then_some(kind))
}

#[cfg(test)]
mod tests {
    use super::{Kind, by_name, is_test_file};

    #[test]
    fn paths_are_known_by_their_names() {
        let cases = [
            (".github/workflows/ci.yml", Some(Kind::Ci), false),
            ("docs/.github/workflows/ci.yml", None, false),
            ("crates/core/build.rs", Some(Kind::BuildScript), false),
            (".husky/pre-commit", Some(Kind::BuildScript), false),
            ("web/package.json", Some(Kind::Dependencies), false),
            ("requirements-dev.txt", Some(Kind::Dependencies), false),
            ("tests/login.rs", None, true),
            ("src/app.spec.ts", None, true),
            ("src/__tests__/app.js", None, true),
            ("src/LoginTest.java", None, true),
            ("src/latest.rs", None, false),
        ];
        for (path, kind, test) in cases {
            assert_eq!((by_name(path), is_test_file(path)), (kind, test), "{path}");
        }
    }
}
