//! A full disk, and a store that is lost, old or damaged.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use super::printed;
use crate::support::*;

/// A tmpfs on a world's data folder, in a mount namespace that lasts as long as this does.
struct Disk {
    holder: Child,
    folder: PathBuf,
}

impl Disk {
    fn mount(world: &World) -> Self {
        let folder = world.path("data");
        fs::create_dir(&folder).unwrap();
        let mut unshare = Command::new("unshare");
        if !rustix::process::geteuid().is_root() {
            unshare.args(["--map-current-user", "--keep-caps"]);
        }
        let script = r#"mount -t tmpfs -o size=20g,mode=700 tmpfs "$0" && echo mounted &&
                        read -r size && mount -o "remount,size=$size" "$0" && echo shrunk && exec cat"#;
        unshare.args(["--mount", "sh", "-c", script]).arg(&folder);
        let holder = unshare.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut disk = Self { holder, folder };
        disk.expect("mounted\n");
        disk
    }

    fn expect(&mut self, wanted: &str) {
        let mut line = String::new();
        BufReader::new(self.holder.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert_eq!(line, wanted);
    }

    /// It is roomy at first, so that work can start.
    fn shrink(&mut self, size: &str) {
        let line = format!("{size}\n");
        std::io::Write::write_all(self.holder.stdin.as_mut().unwrap(), line.as_bytes()).unwrap();
        self.expect("shrunk\n");
    }

    /// Takes every free byte.
    fn fill(&self) {
        let path = format!("/proc/{}/root{}/filler", self.holder.id(), self.folder.display());
        let mut filler = fs::File::options().append(true).create(true).open(path).unwrap();
        let error = std::io::copy(&mut std::io::repeat(1), &mut filler).unwrap_err();
        assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
    }

    async fn chat(&self, world: &World) -> Chat {
        let mut nsenter =
            world.command_of("nsenter".as_ref(), &["--mount", "--target", &self.holder.id().to_string()]);
        if !rustix::process::geteuid().is_root() {
            nsenter.args(["--user", "--preserve-credentials"]);
        }
        nsenter
            .arg(crate::program())
            .args(["chat", "--json", "--config"])
            .arg(world.path("threadwright.toml"));
        Chat::start(nsenter).await
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        drop(self.holder.stdin.take());
        self.holder.wait().unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn on_a_disk_that_stays_full_stop_and_discard_work_and_the_bot_starts_again() {
    let world = World::new("").await;
    let mut disk = Disk::mount(&world);
    let mut chat = disk.chat(&world).await;
    chat.ok("repo_add", json!({ "source": APP })).await;
    for file in ["one", "two", "three"] {
        chat.command(&format!("touch {file}")).await.assert_state("done");
    }
    let marker = world.marker();
    chat.start_command(&format!("touch four; exec -a {marker}-$((1+1)) sleep 600")).await;
    until("it runs", || processes_with(&format!("{marker}-2")) > 0).await;
    disk.shrink("64m");

    for job in 1..=3 {
        for _ in 0..20 {
            disk.fill();
            chat.ok("job_list", json!({})).await;
        }
        if job == 1 {
            // The sandbox may have been stopped for the disk's sake by now.
            let stopped = chat.run("job_cancel", json!({ "job": 4 })).await;
            assert!(stopped["ok"] == true || stopped.text().contains("is not running"), "{stopped}");
            chat.ended(4).await;
        }
        disk.fill();
        chat.ok("job_discard", json!({ "job": job })).await;
        if job == 2 {
            chat.kill().await
        } else {
            chat.stop().await
        }
        disk.fill();
        chat = disk.chat(&world).await;
    }
    disk.fill();
    let discard = chat.begin("job_discard", json!({ "job": 4 })).await;
    let asked = chat.wait("card|result", |event| event["event"] == "card" || event["id"] == discard).await;
    // It asks only if the files could not be saved.
    let discarded = if asked["event"] == "card" {
        chat.answer(&asked, "approve").await;
        chat.result(discard).await
    } else {
        asked
    };
    discarded.assert_has("Job 4 is discarded");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_overlay_is_not_made_into_a_copy_on_a_disk_with_no_room_for_that() {
    let world = World::new("").await;
    let mut disk = Disk::mount(&world);
    let mut chat = disk.chat(&world).await;
    chat.ok("repo_add", json!({ "source": APP })).await;
    let script = world.model.script("Greet").bash("echo Hi > greeting.txt").say("Done.");
    chat.task("Greet").await.assert_state("done");
    chat.stop().await;
    disk.shrink("900m");
    world.configure("[sandbox]\noverlays = false");
    chat = disk.chat(&world).await;
    chat.ok("job_amend", json!({ "job": 1, "note": "Look" })).await;
    chat.ended(1).await.assert_state("failed").assert_has("copy the snapshot's files");

    chat.stop().await;
    world.configure("");
    chat = disk.chat(&world).await;
    let script = script.bash("cat greeting.txt").say("Still there.");
    chat.ok("job_amend", json!({ "job": 1, "note": "Look again" })).await;
    chat.ended(1).await.assert_state("done");
    assert_eq!(script.tool_results()[1].text.trim_end(), "Hi");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lost_store_is_refused_an_old_one_takes_no_jobs_folder_and_a_damaged_one_is_named() {
    let (world, mut chat) = World::with_app("").await;
    let store = world.path("data/threadwright.db");
    chat.stop().await;
    let older = fs::read(&store).unwrap();
    let mut chat = world.chat().await;
    chat.command("touch precious").await.assert_state("done");
    chat.stop().await;
    world.write("data/jobs/1/witness", "");

    fs::write(&store, "").unwrap();
    assert_snapshot!(printed(&world, &["chat", "--json"], ""), @r"
    threadwright: The store <world>/data/threadwright.db is empty, but its folder has been used: it holds `jobs`. Nothing was changed. Put the file back, or move the folder aside and then `threadwright restore` a backup or start as new.
    (exit status: 1)
    ");

    fs::write(&store, older).unwrap();
    let mut chat = world.chat().await;
    assert_eq!(chat.command("true").await.job(), 1);
    let folders = fs::read_dir(world.path("data/jobs")).unwrap().map(|entry| entry.unwrap().path());
    let kept: Vec<_> = folders.filter(|folder| folder.join("witness").exists()).collect();
    assert!(kept.len() == 1 && !kept[0].ends_with("1") && kept[0].join("commits.git").exists(), "{kept:?}");

    assert_eq!(printed(&world, &["health"], ""), "The bot is well.\n");
    rusqlite::Connection::open(&store).unwrap().execute_batch("DROP TABLE grants").unwrap();
    for command in [&["health"][..], &["backup", "backup.tar.gz"]] {
        let said = printed(&world, command, "");
        assert!(said.contains("is damaged (`grants.") && said.ends_with("(exit status: 1)"), "{said}");
    }
}
