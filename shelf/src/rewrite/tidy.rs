//! Takes out of a job's commits what must not land.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use git2::{Oid, Repository, Tree};

use super::{Draft, Rewrite};
use crate::bare::{self, with_repo};
use crate::submodule::link_at;
use crate::{JobRepo, Result, Sha, changes, history};

impl JobRepo {
    /// Like [`Self::rewrite`], for only the commits that hold what must not land: a change to one of the paths `aside`,
    /// or a link to another repository that the tip has replaced and whose commit no mirror has. There the commit gets
    /// what the tip has. One that changed nothing else goes, so the result is `base` if all do.
    ///
    /// The history of `kept` stays as it is. The same commits always give the same result, unless they are signed.
    pub async fn tidy(
        &self,
        base: Option<Sha>,
        tip: Sha,
        kept: Option<Sha>,
        aside: &[String],
        how: &Rewrite,
    ) -> Result<Option<Sha>> {
        let known: Vec<Sha> =
            self.repo.mirrored_refs().await?.into_values().chain(base).chain(kept).collect();
        let (ids, replaced) = with_repo(&self.dir, move |repo| {
            let ids = history::new_commits(repo, tip, &known)?.commits;
            let replaced = replaced_links(repo, &ids, tip)?;
            Ok((ids, replaced))
        })
        .await?;
        let mut unwanted =
            Unwanted { aside: aside.iter().map(PathBuf::from).collect(), links: Vec::new(), tip };
        for (path, commit) in replaced {
            if !self.repo.has_linked_commit(Sha(commit)).await? {
                unwanted.links.push((path, commit));
            }
        }
        let unwanted = Arc::new(unwanted);
        let mut made = Remade::new();
        for id in ids {
            let unwanted = Arc::clone(&unwanted);
            let step = with_repo(&self.dir, move |repo| Ok((unwanted.tidy(repo, id, &made)?, made)));
            let tidied;
            (tidied, made) = step.await?;
            match tidied {
                Tidied::Same => {}
                Tidied::Empty { parent } => _ = made.insert(id, parent),
                Tidied::Changed(draft) => _ = made.insert(id, Some(self.commit_tree(*draft, how).await?.0)),
            }
        }
        let Some(tidied) = made.get(&tip.0) else { return Ok(Some(tip)) };
        if let Some(tip) = tidied {
            self.record_tip(Sha(*tip)).await?;
        }
        Ok(tidied.map(Sha))
    }
}

/// What became of the commits that were not kept. `None` stands for no commit at all.
type Remade = HashMap<Oid, Option<Oid>>;

/// What [`JobRepo::tidy`] takes out.
struct Unwanted {
    aside: Vec<PathBuf>,
    links: Vec<(PathBuf, Oid)>,
    tip: Sha,
}

enum Tidied {
    Same,
    Empty { parent: Option<Oid> },
    Changed(Box<Draft>),
}

/// The links that these commits bring in, and that the tip does not have.
fn replaced_links(repo: &Repository, commits: &[Oid], tip: Sha) -> Result<HashSet<(PathBuf, Oid)>> {
    let last = bare::commit(repo, tip)?.tree()?;
    let mut links = HashSet::new();
    for id in commits {
        for (path, target, is_link) in changes::introduced_by(repo, &repo.find_commit(*id)?)? {
            let path = Path::new(OsStr::from_bytes(&path));
            if is_link && link_at(&last, path) != Some(target) {
                links.insert((path.to_owned(), target));
            }
        }
    }
    Ok(links)
}

impl Unwanted {
    fn tidy(&self, repo: &Repository, id: Oid, made: &Remade) -> Result<Tidied> {
        let commit = repo.find_commit(id)?;
        let remade = |id: Oid| made.get(&id).copied().unwrap_or(Some(id));
        let tree_of = |commit: Option<Oid>| match commit {
            Some(commit) => repo.find_commit(commit)?.tree(),
            None => repo.find_tree(repo.treebuilder(None)?.write()?),
        };
        let own = commit.tree()?;
        let mut tree = own.clone();
        for path in &self.aside {
            // A merge keeps what it took from one side.
            let agrees =
                |id: &Oid| tree_of(Some(*id)).is_ok_and(|it| entry_at(&it, path) == entry_at(&own, path));
            let like = commit.parent_ids().find(agrees).or(commit.parent_ids().next());
            tree = with_entry(repo, &tree, path, entry_at(&tree_of(like.and_then(remade))?, path))?;
        }
        for (path, _) in self.links.iter().filter(|(path, target)| link_at(&own, path) == Some(*target)) {
            tree = with_entry(repo, &tree, path, entry_at(&tree_of(Some(self.tip.0))?, path))?;
        }

        let draft = Draft::of(&commit);
        let parents: Vec<Oid> = commit.parent_ids().filter_map(remade).collect();
        if tree.id() == draft.tree && parents == draft.parents {
            return Ok(Tidied::Same);
        }
        let parent = parents.first().copied();
        let was_empty = draft.tree == tree_of(draft.parents.first().copied())?.id();
        if parents.len() < 2 && !was_empty && tree.id() == tree_of(parent)?.id() {
            return Ok(Tidied::Empty { parent });
        }
        Ok(Tidied::Changed(Box::new(Draft { tree: tree.id(), parents, ..draft })))
    }
}

/// The id and mode of what is at a path.
fn entry_at(tree: &Tree<'_>, path: &Path) -> Option<(Oid, i32)> {
    tree.get_path(path).ok().map(|entry| (entry.id(), entry.filemode()))
}

/// The tree with this at a path, or nothing there. Folders that it leaves empty go.
fn with_entry<'a>(
    repo: &'a Repository,
    tree: &Tree<'a>,
    path: &Path,
    entry: Option<(Oid, i32)>,
) -> Result<Tree<'a>> {
    let mut parts = path.iter();
    let Some(name) = parts.next().filter(|_| entry_at(tree, path) != entry) else { return Ok(tree.clone()) };
    let mut entry = entry;
    if parts.as_path() != Path::new("") {
        let folder = entry_at(tree, Path::new(name)).and_then(|(id, _)| repo.find_tree(id).ok());
        let folder = folder.map_or_else(|| repo.find_tree(repo.treebuilder(None)?.write()?), Ok)?;
        let folder = with_entry(repo, &folder, parts.as_path(), entry)?;
        entry = (!folder.is_empty()).then(|| (folder.id(), git2::FileMode::Tree.into()));
    }
    let mut builder = repo.treebuilder(Some(tree))?;
    match entry {
        Some((id, mode)) => _ = builder.insert(name, id, mode)?,
        None => builder.remove(name)?,
    }
    Ok(repo.find_tree(builder.write()?)?)
}
