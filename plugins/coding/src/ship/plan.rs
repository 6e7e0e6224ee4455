//! A change, set against the plan that a person approved.

use std::collections::BTreeSet;
use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};
use threadwright_host::{Error, Result};
use threadwright_shelf::ChangeSet;

use crate::context::Core;
use crate::model::{Job, Plan};

const EVERYTHING: &str = "**";

/// A file, a folder or a glob, from the repository's root.
pub(crate) struct PlannedPath<'a> {
    text: &'a str,
    glob: Option<GlobMatcher>,
}

impl<'a> PlannedPath<'a> {
    /// A path as a worker wrote it, in the form that is shown and matched. The error is for the worker.
    pub fn tidy(given: &str, workspace: &Path) -> Result<String, String> {
        let path = Path::new(given.trim());
        let inside =
            [workspace, Path::new("/workspace")].into_iter().find_map(|root| path.strip_prefix(root).ok());
        let inside = inside.unwrap_or(path).to_string_lossy();
        let parts: Vec<_> = inside.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        if parts.contains(&"..") || given.trim().contains(char::is_control) {
            return Err(format!("{given:?} is not a path within the repository."));
        }
        Ok(if parts.is_empty() { EVERYTHING.to_owned() } else { parts.join("/") })
    }

    fn new(text: &'a str) -> Self {
        // Brackets alone are more often a name, as in `app/[id]/page.tsx`.
        let glob =
            text.contains(['*', '?', '{']).then(|| GlobBuilder::new(text).literal_separator(true).build());
        Self { text, glob: glob.and_then(Result::ok).map(|glob| glob.compile_matcher()) }
    }

    fn covers(&self, path: &str) -> bool {
        let is_named = |it: &Path| {
            it == Path::new(self.text) || self.glob.as_ref().is_some_and(|glob| glob.is_match(it))
        };
        Path::new(path).ancestors().any(is_named)
    }
}

pub(crate) struct Comparison {
    /// Changed, and not planned.
    pub outside: BTreeSet<String>,
    /// Planned, and not changed.
    pub unchanged: Vec<String>,
}

fn changed_paths(changes: &ChangeSet) -> impl Iterator<Item = &String> {
    changes.files.iter().flat_map(|file| file.old_path.iter().chain([&file.path]))
}

pub(crate) fn compare(plan: &Plan, changes: &ChangeSet) -> Comparison {
    let planned: Vec<_> = plan.paths.iter().map(|path| PlannedPath::new(path)).collect();
    let changed = || changed_paths(changes);
    let outside = changed().filter(|path| !planned.iter().any(|it| it.covers(path)));
    let unchanged = planned.iter().filter(|it| !changed().any(|path| it.covers(path)));
    Comparison {
        outside: outside.cloned().collect(),
        unchanged: unchanged.map(|it| it.text.to_owned()).collect(),
    }
}

/// What a job changes outside its plan. A stack answers for the plans of its jobs.
pub(crate) async fn paths_outside(core: &Core, job: &Job, changes: &ChangeSet) -> Result<BTreeSet<String>> {
    let mut outside = BTreeSet::new();
    // What a stack changes by itself, with no plan to cover it.
    let mut unplanned: BTreeSet<String> = changed_paths(changes).cloned().collect();
    if let Some(approved) = job.approved_plan() {
        outside = compare(&approved.plan, changes).outside;
        unplanned.clear();
    }
    let mut has_planned_part = false;
    let mut parts = Vec::new();
    for part in job.stacked() {
        let stacked = core.job(part.job).await?;
        if !stacked.is_shipped() {
            has_planned_part |= stacked.approved_plan().is_some();
            parts.push((stacked, part.span));
        }
    }
    if !has_planned_part {
        return Ok(outside);
    }
    for (stacked, span) in parts {
        let made = core.commits_of(&stacked).await?.changes(span.base, span.tip, 0).await;
        let made = made.map_err(Error::user)?;
        for path in changed_paths(&made) {
            unplanned.remove(path);
        }
        if let Some(approved) = stacked.approved_plan() {
            outside.extend(compare(&approved.plan, &made).outside);
            let uncovered = compare(&approved.plan, changes).outside;
            unplanned.retain(|path| uncovered.contains(path));
        }
    }
    outside.extend(unplanned);
    Ok(outside)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_planned_path_covers_what_a_person_would_read_it_as() {
        let cases = [
            ("README.md", "README.md", true),
            ("README.md", "docs/README.md", false),
            ("./src/", "src/a/b.rs", true),
            ("src", "src2/a.rs", false),
            ("/checkout/app/src/a.rs", "src/a.rs", true),
            ("/workspace/src", "src/a.rs", true),
            ("src/*.rs", "src/a.rs", true),
            ("src/*.rs", "src/a/b.rs", false),
            ("**/*.{css,js}", "a/b.js", true),
            ("app/[id]/page.tsx", "app/[id]/page.tsx", true),
            ("app/[id]/page.tsx", "app/i/page.tsx", false),
            (".", ".github/ci.yml", true),
        ];
        for (given, path, is_covered) in cases {
            let tidy = PlannedPath::tidy(given, Path::new("/checkout/app")).unwrap();
            assert_eq!(PlannedPath::new(&tidy).covers(path), is_covered, "{given} {path}");
        }
        assert!(PlannedPath::tidy("src/../..", Path::new("/checkout/app")).is_err());
    }
}
