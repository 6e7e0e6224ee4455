//! Files inside, and state folders.

use std::fs;

use threadwright_sandbox::{Backend, Error, measure_state, remove_state};

use crate::support::*;

pub fn all() -> Vec<libtest_mimic::Trial> {
    let both = trials![both:
        files_are_read_and_written_by_their_real_paths,
        what_is_not_a_regular_file_is_refused,
        large_files_stream_within_a_cap,
        work_goes_on_in_the_same_state_folder,
    ];
    let others = trials![removing_state_follows_no_link, each_way_of_using_a_file_is_seen];
    both.into_iter().chain(others).collect()
}

async fn files_are_read_and_written_by_their_real_paths(backend: Backend) {
    let (_folder, sandbox) = plain(backend).await;
    let at = |name: &str| sandbox.workspace_path().join(name);
    assert_eq!(sandbox.write_file("a/b/run.sh", "old").await.unwrap(), at("a/b/run.sh"));
    sh(&sandbox, "chmod 750 a/b/run.sh; ln -s a/b/run.sh link; ln -s a/b deep; ln -s new/file dangling")
        .await;
    assert_eq!(sandbox.write_file("link", "0123456789").await.unwrap(), at("a/b/run.sh"));
    assert_eq!(
        sh(&sandbox, "stat -c %a a/b/run.sh; readlink link; ls -A a/b").await,
        "750\na/b/run.sh\nrun.sh"
    );

    let start = sandbox.read_file("link", 4).await.unwrap();
    assert_eq!((&start.bytes[..], start.size, start.is_truncated()), (&b"0123"[..], 10, true));
    assert_eq!(start.real_path, at("a/b/run.sh"));
    assert!(!sandbox.read_file("link", 10).await.unwrap().is_truncated());
    assert!(matches!(sandbox.read_file("missing", 9).await, Err(Error::NotFound(_))));
    for (path, real) in [("dangling", "new/file"), ("deep/../x/y", "a/x/y"), ("no/../deep/z", "a/b/z")] {
        assert_eq!(sandbox.resolve_path(path).await.unwrap(), at(real));
    }
    sandbox.write_file("empty", "").await.unwrap();
    assert!(sandbox.read_file("empty", 9).await.unwrap().bytes.is_empty());
}

async fn what_is_not_a_regular_file_is_refused(backend: Backend) {
    let (_folder, sandbox) = plain(backend).await;
    sh(&sandbox, "mkfifo fifo; mkdir folder; ln -s loop loop").await;
    for (path, expected) in [("fifo", "not a regular"), ("folder", "a folder"), ("loop", "symbolic links")] {
        let errors =
            [sandbox.read_file(path, 9).await.err(), sandbox.write_file(path, vec![0; 1 << 20]).await.err()];
        for error in errors.map(|error| error.unwrap().to_string()) {
            assert!(error.contains(expected), "{error}");
        }
    }
    for path in ["/dev/zero", "/proc/self/status", "a\0b", &"x".repeat(100_000)] {
        assert!(matches!(sandbox.read_file(path, 9).await, Err(Error::Inside(_))));
    }
    assert!(works(&sandbox, "test -p fifo").await);
}

async fn large_files_stream_within_a_cap(backend: Backend) {
    let (folder, sandbox) = plain(backend).await;
    let text = "0123456789abcdefg".repeat(200_000);
    let (source, copy, size) =
        (plant(folder.path("in"), &text, 0o600), folder.path("out"), text.len() as u64);
    assert!(matches!(sandbox.copy_in(&source, "big", size - 1).await, Err(Error::TooLarge { .. })));
    assert_eq!(sandbox.copy_in(&source, "big", size).await.unwrap(), size);
    assert!(matches!(sandbox.copy_out("big", &copy, size - 1).await, Err(Error::TooLarge { .. })));
    assert!(!copy.exists());
    assert_eq!(sandbox.copy_out("big", &copy, size).await.unwrap(), size);
    assert!(fs::read_to_string(copy).unwrap() == text);
}

async fn work_goes_on_in_the_same_state_folder(backend: Backend) {
    let (folder, first) = plain(backend).await;
    sh(&first, "echo 1 > work; echo 2 > ~/home; echo 3 > $TMPDIR/tmp; chmod 0 .").await;
    first.stop().await;
    plant(folder.path("given/file"), "4", 0o644);
    let spec = folder.spec().read_only_workspace(true).mount(folder.path("given"), "/mnt/given");
    let second = sandboxes(backend, "").start(spec).await.unwrap();
    let given = second.mount_path(folder.path("given/file")).unwrap();
    assert_eq!(sh(&second, &format!("cat work ~/home $TMPDIR/tmp {}", given.display())).await, "1\n2\n3\n4");
    assert!(second.write_file("work", "x").await.is_err());
    assert_eq!(works(&second, "touch new").await, backend == Backend::None);
    let error = sandboxes(backend, "").start(folder.spec()).await.unwrap_err();
    assert!(error.to_string().contains("Stop it first"), "{error}");
}

async fn removing_state_follows_no_link() {
    let (folder, sandbox) = plain(Backend::Bubblewrap).await;
    let kept = plant(folder.path("outside/kept"), &"x".repeat(3_000_000), 0o644);
    let script = format!(
        "ln -s {} link; head -c 1000000 /dev/urandom > data; ln data again
         mkdir -p locked/in; touch locked/in/f; chmod 0 locked/in; chmod 500 locked; mkdir -p {}",
        folder.path("outside").display(),
        "deeper/".repeat(700)
    );
    sh(&sandbox, &script).await;
    sandbox.stop().await;
    let size = measure_state(folder.path("state")).await.unwrap();
    assert!((900_000..1_900_000).contains(&size), "{size}");
    for _ in 0..2 {
        remove_state(folder.path("state")).await.unwrap();
    }
    assert!(kept.exists() && !folder.path("state").exists());
}

async fn each_way_of_using_a_file_is_seen() {
    let (_folder, sandbox) = plain(Backend::Bubblewrap).await;
    let make = "mkdir -p a/b moved-folder; ln -s target link; touch empty; \
        echo 'true' | tee a/b/{read,unused} copied linked moved moved-folder/file sized target run unused; \
        chmod +x run";
    sh(&sandbox, make).await;
    let work = "cat a/b/read link; cp copied /tmp; ln linked new; mv moved away; mv away moved; wc -c sized; ./run
                mv moved-folder other; cat other/file; mv other moved-folder; ls -lR; echo new > made; cat made";
    let (_, used) = sandbox.files_used_during(sh(&sandbox, work)).await;
    let expected =
        ["a/b/read", "copied", "empty", "linked", "moved", "moved-folder/file", "run", "sized", "target"];
    assert_eq!(used.unwrap(), expected.map(std::path::PathBuf::from));

    sh(&sandbox, "mkdir closed; echo x > closed/file; chmod 311 closed").await;
    let (said, used) = sandbox.files_used_during(sh(&sandbox, "cat closed/file")).await;
    assert!(said == "x" && used.is_err(), "{used:?}");
    sh(&sandbox, "chmod 755 closed").await;
}
