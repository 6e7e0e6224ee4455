//! What people do with a cluster, and what happens to it meanwhile.

use std::fs;

use rustix::process::Signal;
use scripted_model::Gate;

use super::{NODES, Nomad, Tenant};
use crate::support::*;

/// A command that waits, and what its command line then holds.
fn sleeper(world: &World) -> (String, String) {
    (format!("exec -a {}$((1 + 1)) sleep 600", world.marker()), format!("{}2\0", world.marker()))
}

async fn node_of(nomad: &Nomad, needle: &str) -> &'static str {
    until("the command runs on a node", || nomad.node_running(needle).is_some()).await;
    nomad.node_running(needle).unwrap()
}

pub async fn a_task_is_set_up_asks_is_checked_and_lands(nomad: &Nomad) {
    let (port, cache) = (crate::provisions::server().await.0, nomad.path("cache"));
    let more = format!(
        r#"[coding.repos."acme/app"]
        setup = "mkdir -p deps && echo ready > deps/state"
        checks = ["grep -q Hello greeting.txt && grep -q ready deps/state"]
        forward = {{ api = {{ to = "127.0.0.1:{port}", port = 5000 }} }}
        [sandbox.network]
        registries = false
        proxy = "http://127.0.0.1:{port}""#
    );
    let Tenant { world, .. } = Tenant::new(nomad, &more, &format!("cache_dir = {cache:?}")).await;
    let noise: String = std::iter::repeat_with(fastrand::alphanumeric).take(400_000).collect();
    world.app.push("Add data", &[("data.txt", &noise), (".gitignore", "deps\n")]);
    let look = format!(
        "env -u THREADWRIGHT_REPORTS | grep -c 'NOMAD\\|THREADWRIGHT'; ls {} {} 2>/dev/null",
        cache.display(),
        world.path("").display()
    );
    let script = world
        .model
        .script("Fix the greeting")
        .edit("greeting.txt", "Helo", "Hello")
        .bash(&format!("cat deps/state; wc -c < data.txt; {look}; true"))
        .bash("test -s $SSL_CERT_FILE && curl -sS http://files.example.test/ localhost:5000")
        .bash("git commit -qam 'Fix the greeting' && touch stray.txt && git clean -f")
        .say("Fixed.");
    let mut chat = world.chat_with_app().await;
    chat.start_task("Fix the greeting").await;
    let card = chat.card("network").await;
    assert!(nomad.node_running("files.example.test").is_some());
    chat.answer(&card, "read").await;
    let card = chat.card("hold").await;
    chat.answer(&card, "approve").await;
    assert_snapshot!(chat.ended(1).await, @"
    Checks passed, nothing flagged · job 1 · acme/app
    Fix the greeting
    Push lands it on `main`.

    Checks passed
    ✓ `grep -q Hello greeting.txt && grep -q ready deps/state` exit code 0, <time>
    1 commit, 1 file, +1 -1
        <short> Fix the greeting
        M greeting.txt +1 -1
    The worker's own summary
    > Fixed.
    Commit `<sha>` on `<short>`
    To `main` at `<world>/forge/acme/app.git`
    Used: <tokens>
    (file job-1.diff)
    [Push] [Diff] [Request changes] [Discard]
    ");
    let results: Vec<_> = script.tool_results().into_iter().map(|result| result.text).collect();
    assert_eq!(results[1..], ["ready\n400000\n0", "served\nserved", "Removing stray.txt"]);
    let report = chat.report(1).await;
    assert!(!world.path("data/jobs/1/sandbox-0/workspace").exists());
    chat.ship(&report).await;
    assert_eq!((world.app.tip(), world.app.file("greeting.txt")), (report.sha().into(), "Hello".into()));
    let is_certificates = |file: &Vec<u8>| file.starts_with(b"-----BEGIN") || file.starts_with(b"\xfe\xed");
    let kept = fs::read_dir(cache).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap());
    assert_eq!(
        kept.filter(|file| !is_certificates(file)).count(),
        1,
        "the mirror's one large file is kept once"
    );
    assert!(!world.store_holds(&nomad.token) && !chat.log().contains(&nomad.token));
}

pub async fn stop_ends_every_process_and_the_work_follows_a_change_of_backend(nomad: &Nomad) {
    let tenant = Tenant::new(nomad, "", "").await;
    let (world, (sleep, needle)) = (&tenant.world, sleeper(&tenant.world));
    let script = world
        .model
        .script("Hang")
        .bash("echo here > work.txt; echo private > ~/note")
        .say("Begun.")
        .bash(&format!("trap '' TERM INT HUP; echo there >> work.txt; setsid bash -c '{sleep}' & wait"))
        .bash("cat work.txt ~/note; git status --short")
        .say("Done.");
    world.configure("");
    let mut chat = world.chat_with_app().await;
    let thread = chat.task("Hang").await.assert_state("done")["place"].clone();
    chat.stop().await;

    tenant.configure(nomad, "", "");
    let mut chat = world.chat().await;
    chat.go_to(&thread).send(json!({ "text": "Go on" })).await;
    node_of(nomad, &needle).await;
    let progress = chat.progress(1, "trap").await;
    assert_snapshot!(chat.press(&progress, "Stop").await, @"Job 1 is stopped. Nothing of it is running, and its work is kept.");
    assert_eq!(processes_with(&world.marker()), 0);
    chat.ended(1).await.assert_state("cancelled").assert_has("2 commits, 1 file, +2");
    chat.stop().await;

    world.configure("");
    let mut chat = world.chat().await;
    chat.go_to(&thread).send(json!({ "text": "Finish" })).await;
    chat.ended(1).await.assert_state("done");
    assert_eq!(script.tool_results()[2].text, "here\nthere\nprivate");
}

pub async fn a_shared_folder_shows_no_secret_and_no_other_task(nomad: &Nomad) {
    let (all, key) = (nomad.path(""), nomad.path("key"));
    fs::write(&key, "a-key-on-a-shared-disk").unwrap();
    fs::write(nomad.path("notice"), "Welcome").unwrap();
    let more =
        format!("[coding.repos.\"acme/app\"]\nsecrets.KEY = {{ file = {key:?}, description = 'A key' }}");
    let tenant = Tenant::new(nomad, &more, "").await;
    let file = tenant.world.path("threadwright.toml");
    let config = fs::read_to_string(&file).unwrap();
    fs::write(file, config.replace("[sandbox]", &format!("[sandbox]\nread_only = [{all:?}]"))).unwrap();
    let mut chat = tenant.world.chat_with_app().await;
    // Both nodes are on this machine, and each hides its own tasks.
    let look = "echo $(cat notice) $(ls key 2>/dev/null | wc -l) $(ls -d node-*/alloc | wc -l)";
    chat.command(&format!("cd {all:?}; {look}")).await.assert_has("Welcome 0 1");
}

pub async fn a_job_outlives_the_host(nomad: &Nomad) {
    let Tenant { world, .. } = Tenant::new(nomad, "", "").await;
    let (sleep, needle) = sleeper(&world);
    let script =
        world.model.script("Wait").write("kept.txt", "kept\n").bash(&sleep).bash("cat kept.txt").say("Done.");
    let mut chat = world.chat_with_app().await;
    chat.start_task("Wait").await;
    node_of(nomad, &needle).await;
    chat.kill().await;
    until("the runner has ended its sandbox", || processes_with(&needle) == 0).await;

    let mut chat = world.chat().await;
    chat.ended(1).await.assert_state("done").assert_has("1 commit, 1 file");
    assert!(script.tool_results()[1].text.contains("outcome is unknown"));
    assert_eq!(script.tool_results()[2].text, "kept");
}

pub async fn the_mirror_stays_current_and_a_limit_keeps_the_work(nomad: &Nomad) {
    let (Tenant { world, .. }, gate) = (Tenant::new(nomad, "", "").await, Gate::new());
    let later = format!(
        "git cat-file -t {} 2>/dev/null || echo absent",
        world.app.commit("Later", &[("later.txt", "")])
    );
    let script =
        world.model.script("Flood").bash(&later).wait(&gate).bash(&later).bash("touch kept.txt; yes");
    let mut chat = world.chat_with_app().await;
    chat.start_task("Flood").await;
    gate.reached().await;
    world.app.push("Later still", &[]);
    chat.ok("repo_list", json!({ "fetch": true })).await;
    gate.release();
    chat.ended(1)
        .await
        .assert_state("failed")
        .assert_has("sandbox.limits.output")
        .assert_has("1 commit, 1 file");
    assert_eq!([0, 1].map(|call| script.tool_results()[call].text.clone()), ["absent", "commit"]);
}

pub async fn an_outside_agent_reaches_its_model_and_outlives_its_runner(nomad: &Nomad) {
    let more = "worker = 'puppet'\n[workers.puppet]\ncommand = ['node_modules/puppet/main.mjs']";
    let Tenant { world, .. } = Tenant::new(nomad, more, "").await;
    let (sleep, needle) = sleeper(&world);
    let body =
        json!({ "model": "scripted", "stream": true, "messages": [{ "role": "user", "content": "Hello" }] });
    let plays = json!({
        "Carry on": [{ "unasked": "echo kept > kept.txt" }, { "unasked": sleep }],
        "machine was lost": [
            { "unasked": "cp kept.txt copy.txt" },
            { "post": { "path": "/v1/chat/completions", "body": body, "shows": true } },
        ],
    });
    world.write("node_modules/puppet/main.mjs", include_str!("../acp/puppet.mjs"));
    world.write("node_modules/puppet/plays.json", &plays.to_string());
    let _script = world.model.script("Hello").say("Hi.");
    let mut chat = world.chat_with_app().await;
    chat.start_task("Carry on").await;
    chat.progress(1, "sleep 600").await;
    node_of(nomad, &needle).await;
    nomad.kill_runner_of(&needle);
    chat.ended(1).await.assert_state("done").assert_has("1 commit, 2 files").assert_has("> 200");
    assert_eq!((processes_with(&needle), world.audited("job.node_lost").len()), (0, 1));
}

/// The node freezes, which to the host is like a cut cable.
pub async fn a_command_on_a_silent_node_is_not_run_again(nomad: &Nomad) {
    let Tenant { world, .. } = Tenant::new(nomad, "", "lost_after = '4s'").await;
    let (sleep, needle) = sleeper(&world);
    let mut chat = world.chat_with_app().await;
    chat.start_command(&format!("touch half-done; {sleep}")).await;
    let node = node_of(nomad, &needle).await;
    nomad.signal(node, Signal::STOP);
    chat.progress(1, "was lost").await;
    nomad.signal(node, Signal::CONT);
    assert_snapshot!(chat.ended(1).await, @"
    Job 1 failed · acme/app
    Its node was lost while the command ran, so its outcome is unknown. It was not run again; Resume does that.
    Nothing changed, so there is nothing to ship.
    [Resume]
    ");
    until("the node has ended what it was cut off with", || processes_with(&needle) == 0).await;
    nomad.until_clean(&NODES).await;
}

pub async fn a_job_outlives_its_node(nomad: &Nomad) {
    let more = "[coding.repos.\"acme/app\"]\nsetup = \"echo ran >> ~/setups\"";
    let Tenant { world, .. } = Tenant::new(nomad, more, "").await;
    let (sleep, needle) = sleeper(&world);
    let script = world
        .model
        .script("Carry on")
        .bash("echo Hello > greeting.txt && git commit -qam 'Fix the greeting'")
        .bash("echo staged > staged.txt && git add staged.txt && echo loose > loose.txt && rm README.md")
        .bash(&format!("touch in-flight.txt; {sleep}"))
        .bash("git log --format=%s; git status --short; cat ~/setups")
        .say("Done.");
    let mut chat = world.chat_with_app().await;
    chat.start_task("Carry on").await;
    let node = node_of(nomad, &needle).await;
    nomad.signal(node, Signal::KILL);

    let progress = chat.progress(1, "Done ·").await;
    assert_snapshot!(progress.to_string().replace(node, "<node>").replace(&world.marker(), "<marker>"), @"
    Job 1 · acme/app
    @local: Carry on
    Done · <time> · <tokens>
    The node `<node>` was lost. All finished steps were kept.
        $ echo Hello > greeting.txt && git commit -qam 'Fix the greeting'
        $ echo staged > staged.txt && git add staged.txt && echo loose > loose.txt && rm README.md
        $ touch in-flight.txt; exec -a <marker>$((1 + 1)) sleep 600
        (bash was interrupted: outcome unknown, not run again)
        $ git log --format=%s; git status --short; cat ~/setups
    ");
    chat.ended(1).await.assert_state("done");
    assert_snapshot!(script.tool_results()[2].text, @"This call was interrupted and its outcome is unknown: it may have done all, part or none of its work. It was not run again. Check the current state before repeating it.");
    assert_snapshot!(script.user_texts()[1], @"From the host: the sandbox's machine was lost, and this is another. The files are as after your last finished call, and your background processes are gone.");
    assert_snapshot!(script.tool_results()[3].text, @"
    Fix the greeting
    Begin
     D README.md
    A  staged.txt
    ?? loose.txt
    ran
    ");
    let report = chat.report(1).await;
    chat.ship(&report).await;
    assert_eq!(
        ["greeting.txt", "staged.txt", "loose.txt"].map(|name| world.app.file(name)),
        ["Hello", "staged", "loose"]
    );
    assert_eq!(world.audited("job.node_lost").len(), 1);
    nomad.until_clean(&NODES.into_iter().filter(|other| *other != node).collect::<Vec<_>>()).await;
}
