//! Which files differ between two trees, in a time that depends on the change and not on the repository.

use std::collections::{BTreeMap, BTreeSet};

use git2::{Diff, DiffOptions, ObjectType, Oid, Repository, Tree};

use crate::Result;

/// Beyond so many changed files and folders, reading all of both trees costs little more.
const MOST_FOLLOWED: usize = 2_000;

/// By name and whether it is a folder, each entry's mode and content.
type Entries = BTreeMap<(Vec<u8>, bool), (i32, Oid)>;

pub(crate) fn compare<'r>(repo: &'r Repository, old: Option<&Tree<'_>>, new: &Tree<'_>) -> Result<Diff<'r>> {
    let options = || {
        let mut options = DiffOptions::new();
        options.include_typechange(true);
        options
    };
    // Left to itself, libgit2 also reads the folders that are the same in both.
    if let Some(paths) = differing(repo, old.map(Tree::id), new.id())? {
        if paths.is_empty() {
            return Ok(repo.diff_tree_to_tree(None, None, None)?);
        }
        let mut only_those = options();
        only_those.disable_pathspec_match(true);
        paths.iter().for_each(|path| _ = only_those.pathspec(path.as_slice()));
        let diff = repo.diff_tree_to_tree(old, Some(new), Some(&mut only_those))?;
        // It takes some names for patterns even so, and no change may be missed.
        let found: BTreeSet<_> = diff.deltas().filter_map(|delta| delta.new_file().path_bytes()).collect();
        if found.into_iter().eq(paths.iter().map(Vec::as_slice)) {
            return Ok(diff);
        }
    }
    Ok(repo.diff_tree_to_tree(old, Some(new), Some(&mut options()))?)
}

/// `None` if there are many, or a tree has a name twice.
fn differing(repo: &Repository, old: Option<Oid>, new: Oid) -> Result<Option<BTreeSet<Vec<u8>>>> {
    let mut paths = BTreeSet::new();
    let mut folders = vec![(Vec::new(), old, Some(new))];
    let mut followed = 0;
    while let Some((folder, old, new)) = folders.pop() {
        let Some((old, new)) = entries(repo, old)?.zip(entries(repo, new)?) else { return Ok(None) };
        let deleted = old.keys().filter(|key| !new.contains_key(key));
        for key in new.keys().filter(|key| old.get(key) != new.get(key)).chain(deleted) {
            let (name, is_folder) = key;
            let path = [folder.as_slice(), name].concat();
            let id_in = |entries: &Entries| entries.get(key).map(|(_, id)| *id);
            match is_folder {
                true => folders.push(([path.as_slice(), b"/"].concat(), id_in(&old), id_in(&new))),
                false => _ = paths.insert(path),
            }
            followed += 1;
        }
        if followed > MOST_FOLLOWED {
            return Ok(None);
        }
    }
    Ok(Some(paths))
}

fn entries(repo: &Repository, tree: Option<Oid>) -> Result<Option<Entries>> {
    let Some(tree) = tree else { return Ok(Some(Entries::new())) };
    let tree = repo.find_tree(tree)?;
    let describe = |entry: git2::TreeEntry<'_>| {
        let is_folder = entry.kind() == Some(ObjectType::Tree);
        ((entry.name_bytes().to_vec(), is_folder), (entry.filemode(), entry.id()))
    };
    let entries: Entries = tree.iter().map(describe).collect();
    Ok((entries.len() == tree.len()).then_some(entries))
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAMES: [&str; 9] = ["a", "a.b", "a-", "A", "!a", "#a", "*", "a\\b", " a "];

    fn random_tree(repo: &Repository, random: &mut fastrand::Rng, like: Option<&Tree<'_>>, depth: u8) -> Oid {
        let mut builder = repo.treebuilder(like).unwrap();
        for _ in 0..random.usize(1..5) {
            let name = random.choice(NAMES).unwrap();
            let blob = repo.blob(&[random.u8(..3)]).unwrap();
            let (id, mode) = match random.u8(..8) {
                0 => {
                    let _may_be_missing = builder.remove(name);
                    continue;
                }
                1..4 if depth > 0 => {
                    let old = like.and_then(|tree| repo.find_tree(tree.get_name(name)?.id()).ok());
                    (random_tree(repo, random, old.as_ref(), depth - 1), 0o040_000)
                }
                _ => (blob, random.choice([0o100_644, 0o100_755, 0o120_000, 0o160_000]).unwrap()),
            };
            builder.insert(name, id, mode).unwrap();
        }
        builder.write().unwrap()
    }

    #[test]
    fn it_finds_just_what_reading_both_trees_whole_does() {
        let folder = tempfile::tempdir().unwrap();
        let repo = Repository::init_bare(folder.path()).unwrap();
        let list = |diff: Diff<'_>| -> Vec<_> {
            let side =
                |file: git2::DiffFile<'_>| (file.path_bytes().map(<[u8]>::to_vec), file.id(), file.mode());
            diff.deltas()
                .map(|delta| (delta.status(), side(delta.old_file()), side(delta.new_file())))
                .collect()
        };
        let mut random = fastrand::Rng::with_seed(24);
        let mut old = None;
        for round in 0..300 {
            let new = repo.find_tree(random_tree(&repo, &mut random, old.as_ref(), 3)).unwrap();
            let whole = repo.diff_tree_to_tree(
                old.as_ref(),
                Some(&new),
                Some(DiffOptions::new().include_typechange(true)),
            );
            assert_eq!(
                list(compare(&repo, old.as_ref(), &new).unwrap()),
                list(whole.unwrap()),
                "round {round}"
            );
            old = Some(new);
        }
    }
}
