use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::PathBuf;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::tree;

/// Each entry with its mode, time and contents, as read without the code under test.
fn contents(folder: &Path) -> Vec<(PathBuf, u32, Time, Vec<u8>)> {
    let mut all = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let path = entry.path();
        let name = PathBuf::from(entry.file_name());
        let metadata = entry.metadata().unwrap();
        let bytes = match fs::read_link(&path) {
            Ok(target) => target.as_os_str().as_bytes().to_vec(),
            Err(_) => fs::read(&path).unwrap_or_default(),
        };
        all.push((name.clone(), metadata.mode(), (metadata.mtime(), metadata.mtime_nsec()), bytes));
        if metadata.is_dir() {
            all.extend(contents(&path).into_iter().map(|(below, a, b, c)| (name.join(below), a, b, c)));
        }
    }
    all.sort();
    all
}

fn edit(workspace: &Path, (parts, kind, bytes): &(Vec<u8>, u8, Vec<u8>)) {
    let mut path = workspace.to_owned();
    for part in parts {
        if !path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
            tree::remove(&path).unwrap();
            fs::create_dir(&path).unwrap();
        }
        path.push(std::ffi::OsStr::from_bytes(&[0xff, b'a' + part]));
    }
    if *kind > 0 || !path.symlink_metadata().is_ok_and(|metadata| metadata.is_file()) {
        tree::remove(&path).unwrap();
    }
    match kind {
        0 => fs::write(&path, bytes).unwrap(),
        1 => fs::write(&path, bytes)
            .and_then(|()| fs::set_permissions(&path, Permissions::from_mode(0o750)))
            .unwrap(),
        2 => fs::create_dir(&path).unwrap(),
        3 => symlink("../..", &path).unwrap(),
        _ => {}
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(11), ..Default::default() })]

    #[test]
    fn layers_in_a_row_make_an_exact_copy(
        steps in prop::collection::vec(
            prop::collection::vec(
                (prop::collection::vec(0..2u8, 1..4), 0..5u8, prop::collection::vec(any::<u8>(), 0..3)),
                0..6,
            ),
            1..6,
        ),
    ) {
        let original = tempfile::tempdir().unwrap();
        let copy = tempfile::tempdir().unwrap();
        let source = LayerSource::of_state(original.path()).unwrap();
        let mut known = FolderIndex::new();
        let mut layers = Vec::new();
        for step in steps {
            step.iter().for_each(|change| edit(&original.path().join("workspace"), change));
            let mut found = source.scan().unwrap();
            source.write_layer(&known, &mut found, &mut layers).unwrap();
            known = found;
        }
        LayerTarget::of_state(copy.path()).unwrap().apply(&mut layers.as_slice()).unwrap();
        prop_assert_eq!(contents(copy.path()), contents(original.path()));
    }
}

#[test]
fn what_has_not_changed_is_not_written_again() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("home")).unwrap();
    fs::write(folder.path().join("home/large"), [7; 10_000]).unwrap();
    let source = LayerSource::of_state(folder.path()).unwrap();
    let mut layer = Vec::new();
    let known = source.settle_and_scan().unwrap();
    fs::write(folder.path().join("home/small"), "new").unwrap();
    source.write_layer(&known, &mut source.scan().unwrap(), &mut layer).unwrap();
    assert!(layer.ends_with(b"new") && layer.len() < 200, "{}", layer.len());
}

#[test]
fn a_ref_that_moves_while_a_layer_is_written_brings_its_objects() {
    let original = tempfile::tempdir().unwrap();
    let copy = tempfile::tempdir().unwrap();
    let git = original.path().join("workspace/.git");
    fs::create_dir_all(git.join("objects")).unwrap();
    fs::write(git.join("HEAD"), "old").unwrap();
    let source = LayerSource::of_state(original.path()).unwrap();
    let mut layer = Vec::new();
    let mut found = source.settle_and_scan().unwrap();
    fs::create_dir(git.join("objects/ne")).unwrap();
    fs::write(git.join("objects/ne/w"), "commit").unwrap();
    fs::write(git.join("HEAD"), "new").unwrap();
    source.write_layer(&FolderIndex::new(), &mut found, &mut layer).unwrap();
    source.write_new_objects(&FolderIndex::new(), &mut found, &mut layer).unwrap();
    LayerTarget::of_state(copy.path()).unwrap().apply(&mut layer.as_slice()).unwrap();
    let read = |path| fs::read_to_string(copy.path().join("workspace/.git").join(path)).unwrap();
    assert_eq!([read("HEAD"), read("objects/ne/w")], ["new", "commit"]);
}

#[test]
fn no_layer_reaches_beyond_a_workers_folders() {
    let folder = tempfile::tempdir().unwrap();
    let state = folder.path().join("state");
    let outside = folder.path().join("outside");
    [&state.join("checkpoint"), &outside].into_iter().try_for_each(fs::create_dir_all).unwrap();
    fs::write(outside.join("kept"), "kept").unwrap();
    let before = contents(&outside);
    let apply = |path: &Path, change| {
        let mut layer = Vec::new();
        Record { path: path.into(), mode: 0o6777, modified: (1, 1), change }.write(&mut layer).unwrap();
        LayerTarget::of_state(&state).unwrap().apply(&mut layer.as_slice())
    };
    apply("workspace".as_ref(), Change::Folder).unwrap();
    apply("workspace/out".as_ref(), Change::Link(outside.clone().into())).unwrap();
    let paths =
        ["workspace/out/kept", "workspace/../../outside/kept", "../outside/kept", "checkpoint/1", "", "."];
    for path in paths.map(PathBuf::from).into_iter().chain([outside.join("kept")]) {
        for change in [Change::File(0), Change::Removed, Change::Folder, Change::Link("x".into())] {
            assert!(apply(&path, change).is_err(), "{}", path.display());
        }
    }
    apply("workspace/out".as_ref(), Change::File(0)).unwrap();
    assert_eq!(state.join("workspace/out").symlink_metadata().unwrap().mode(), 0o100_777);
    assert!(apply("workspace/cut".as_ref(), Change::File(5)).is_err());
    assert_eq!(contents(&outside), before);
}

#[test]
fn a_mount_leaves_out_what_is_hidden() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["shown/a", "shown/secret", "beside/b"] {
        fs::create_dir_all(folder.path().join(name)).unwrap();
    }
    let source =
        LayerSource::of_mount(folder.path(), "shown".as_ref(), &[folder.path().join("shown/secret")])
            .unwrap();
    assert_eq!(
        source.scan().unwrap().into_keys().collect::<Vec<_>>(),
        ["shown", "shown/a"].map(PathBuf::from)
    );
}
