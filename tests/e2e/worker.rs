//! The built-in worker: its prompt, its tools, its cards and its models.

use scripted_model::{Api, Fault, ScriptedModel};

use crate::support::*;

fn results(script: &scripted_model::Script) -> String {
    let shown = script.tool_results().into_iter().map(|result| format!("> {}", result.text.trim_end()));
    stable(shown.collect::<Vec<_>>().join("\n"))
}

#[tokio::test]
async fn every_kind_of_provider_does_a_whole_task() {
    for api in Api::ALL {
        let world = World::new("").await;
        world.configure_without_model(&format!("[models.default]\n{}", world.model.config(api)));
        world
            .model
            .script("Fix")
            .read("greeting.txt")
            .edit("greeting.txt", "Helo", "Hello")
            .bash("git commit -qam Fix")
            .say("Fixed.");
        let mut chat = world.chat_with_app().await;
        chat.task("Fix").await.assert_state("done").assert_has("1 commit, 1 file, +1 -1");
        assert!(chat.ok("job_show", json!({ "job": 1 })).await.data("tokens").as_u64().unwrap() > 0);
        world.model.assert_no_violations();
    }
}

#[tokio::test]
async fn the_prompt_has_the_repositorys_guide_and_can_be_replaced() {
    let (world, mut chat) =
        World::with_app("prompt = \"Be brief.\"\n[coding.repos.\"acme/app\"]\nchecks = [\"true\"]").await;
    world.app.push("docs: add a guide", &[("CLAUDE.md", "Run make lint before you commit.\n")]);
    let script = world.model.script("Look").say("Done.");
    chat.task("Look").await;
    let varying = regex::Regex::new(r"\w+day \d{4}-\d\d-\d\d|(For a screenshot|No browser).*").unwrap();
    assert_snapshot!(varying.replace_all(&script.system_prompt(), "…"), @"
    Be brief.

    The repository is acme/app, in /checkout/app.
    The host will check your commits with: `true`

    Where you are:
    - This job began on ….
    - This is a Linux sandbox with no root, sudo, Docker or system packages. You can write in the checkout, in ~ and in /tmp. Servers can run here, on localhost.
    - The only way out is the HTTP proxy in $HTTPS_PROXY; there is no DNS or SSH. A host other than the package registries may wait for a person's approval.
    - Install tools into ~/.local (`npm install -g --prefix ~/.local NAME`), and keep scratch files in /tmp: what you leave in the checkout may be committed.
    - Your work ends with your last message, and so does whatever you left running. Nothing wakes you later, so wait for a command to finish before you answer.
    - …
    - `post` shows the person a file. If you change how something looks, post a screenshot.

    Recent commit subjects:
    docs: add a guide
    Begin

    The repository's CLAUDE.md, to follow where it does not go against the host's rules:

    Run make lint before you commit.
    ");
    assert_eq!(
        script.last_request().tools,
        ["bash", "read", "write", "edit", "ask", "post", "record_discovery", "propose_script"]
    );
}

#[tokio::test]
async fn tools_are_bounded_and_say_why_they_failed() {
    let (world, mut chat) = World::with_app("").await;
    world.app.push("Add a Windows file", &[("dos.txt", "one\r\ntwo\r\n")]);
    let script = world
        .model
        .script("Use")
        .edit("dos.txt", "one\ntwo", "1\n2")
        .bash("cat -A dos.txt; exit 2")
        .edit("greeting.txt", "Hello", "Hi")
        .call("read", json!({ "path": "README.md", "offset": 1, "limit": 1 }))
        .read("missing.txt")
        .write("/usr/mine", "x")
        .call("bash", json!({ "command": "echo waiting; sleep 600", "timeout": 1 }))
        .call("bash", json!({ "cmd": "ls" }))
        .raw_call("bash", "{\"command\": ")
        .call("fly", json!({}))
        .bash("git push origin HEAD:main")
        .bash("sudo apt-get install jq")
        .say("Done.");
    chat.task("Use")
        .await
        .assert_state("done")
        .assert_has("$ git push origin HEAD:main (refused by the rules)");
    assert_snapshot!(results(&script), @r#"
    > Edited dos.txt at line 1.
    > 1^M$
    2^M$
    [exit code 2]
    > greeting.txt was not changed: `old` is not in it. Read the file again.
    > # App
    [lines 1-1 of 3; go on with offset 2]
    > Cannot read /checkout/app/missing.txt: No such file or directory (os error 2)
    > Cannot write /usr/mine: read-only filesystem or storage medium
    > waiting
    [killed after <time>; give a longer timeout, or run it in the background]
    > Nothing was run: missing field `command`. Call `bash` again.
    > Nothing was run: the arguments must be one valid JSON object. You sent: {"command":
    > There is no tool named `fly`. The tools are: bash, read, write, edit, ask, post, record_discovery, propose_script.
    > Blocked. `git push origin` pushes to a git remote, which is refused; commit your work instead, and the bot will make a report from which a person can push it. Do not retry it or work around the refusal. Carry on without it, or explain in your last message why you cannot.
    > Blocked. `sudo` changes the system or acts as another user, which is refused; install at user level instead (in the workspace or your home folder), or ask the operator. Do not retry it or work around the refusal. Carry on without it, or explain in your last message why you cannot.
    "#);

    let script = world.model.script("Flood").bash("seq 1000000").say("Done.");
    chat.task("Flood").await;
    let flood = &script.tool_results()[0].text;
    assert!(flood.starts_with("1\n2\n") && flood.contains("\n1000000\n[") && flood.len() < 31_000);
}

#[tokio::test]
async fn read_shows_the_model_a_picture_whatever_its_name() {
    let (world, mut chat) = World::with_app("").await;
    let script = world
        .model
        .script("Look")
        .bash(r"printf '\x89PNG\0\0' | tee shot > big.png; truncate -s 4M big.png; echo GIF89a > text.gif")
        .read("shot")
        .read("big.png")
        .read("text.gif")
        .say("Seen.");
    chat.task("Look").await.assert_state("done");
    assert_snapshot!(results(&script), @"
    > (no output)
    > shot is a picture.
    > big.png is a picture of 4194 kB that cannot be scaled here. Scale a copy down to 3750 kB or less.
    > GIF89a
    ");
    assert_eq!(script.last_request().images(), [("image/png".to_owned(), "iVBORwAA".to_owned())]);
    world.model.assert_no_violations();
}

#[tokio::test]
async fn a_kind_of_command_can_be_allowed_for_the_rest_of_one_job() {
    let (world, mut chat) = World::with_app("").await;
    world
        .model
        .script("Tidy")
        .bash("git reset --hard")
        .bash("git reset --hard HEAD")
        .bash("git clean -fd")
        .say("Done.");
    chat.start_task("Tidy").await;
    let card = chat.card("hold").await;
    chat.answer(&card, "allow_job").await;
    let card = chat.card("hold").await;
    card.assert_has("git clean -fd");
    chat.answer(&card, "approve").await;
    chat.ended(1).await;
    chat.start_task("Tidy").await;
    chat.card("hold").await.assert_has("git reset --hard");
}

#[tokio::test]
async fn operator_rules_and_protected_paths_hold_calls_and_cards_show_all_of_them() {
    let config = r#"
        [policy]
        protected_paths = ["*.lock"]
        rules = [{ pattern = "make deploy", verdict = "ask", reason = "That goes to production." }]"#;
    let (world, mut chat) = World::with_app(config).await;
    let long = format!("echo {}; make deploy", "x".repeat(3000));
    world
        .model
        .script("Go")
        .bash("make deploy # \u{202e}\u{1b}[2J")
        .bash(&long)
        .bash("ln -s app.lock alias")
        .write("alias", "new")
        .say("Done.");
    chat.start_task("Go").await;
    let card = chat.card("hold").await;
    assert_snapshot!(card, @r"
    Job 1: Run this?
        make deploy # \u{202e}\u{1b}[2J
    That goes to production.
    Card 1, open until <date>
    [Approve] [Decline] [Allow for the rest of the job]
    ");
    chat.answer(&card, "decline").await;
    let card = chat.card("hold").await;
    assert_eq!(card.file("call.txt"), long);
    chat.answer(&card, "decline").await;
    assert_snapshot!(chat.card("hold").await, @"
    Job 1: Allow this file access?
        write alias
        +new
    This changes `app.lock`, a protected path.
    Card 3, open until <date>
    [Approve] [Decline]
    ");
}

#[tokio::test]
async fn a_question_is_answered_by_an_option_or_in_the_thread() {
    let (world, mut chat) = World::with_app("").await;
    let script = world
        .model
        .script("Name")
        .ask("Which greeting?", &["Hello", "Hi"])
        .ask("And for whom?", &[])
        .say("Done.");
    chat.start_task("Name").await;
    let card = chat.card("question").await;
    assert_snapshot!(card, @"
    Job 1: The worker asks
    > Which greeting?
    > 1. Hello
    > 2. Hi
    Card 1, open until <date>
    [1. Hello] [2. Hi] [Write an answer]
    ");
    chat.answer(&card, "2").await;
    let card = chat.card("question").await;
    chat.go_to(&card["place"]).send(json!({ "text": "For everyone" })).await;
    chat.ended(1).await.assert_state("done");
    assert_eq!(script.tool_results()[0].text, "Hi");
    assert_eq!(script.user_texts(), ["Name", "For everyone"]);
}

#[tokio::test]
async fn a_model_that_fails_is_never_success_and_the_cause_is_named() {
    let (world, mut chat) = World::with_app("").await;
    let mut endings = String::new();
    for fault in [
        Fault::status(401, "bad key"),
        Fault::quota(),
        Fault::Refusal,
        Fault::Empty,
        Fault::CutOff,
        Fault::status(503, "down"),
    ] {
        world.model.script("Try").say("Done.");
        world.model.set_outage(Some(fault));
        endings += &format!(
            "{}\n",
            stable(chat.task("Try").await.assert_state("failed").text().lines().nth(1).unwrap())
        );
    }
    assert_snapshot!(endings, @"
    Model `default` did not accept the key. Check `key_env` or `key_file` for it. (HTTP 401: bad key)
    Model `default` is out of quota or credit. Top up the account or use another model. (HTTP 429: The quota is used up.)
    Model `default` refused, or a content filter stopped it. Reword the task. (I cannot help with that.)
    Model `default` gave an empty answer. Try again, or use another model.
    The answer of model `default` was cut off by the token limit, so none of it was used. Raise its `max_output`, or ask for smaller steps.
    Model `default` is unavailable (attempts: 9). Try again later. (HTTP 503: down)
    ");
    world.model.set_outage(None);
    chat.ok("job_resume", json!({ "job": 6 })).await;
    chat.ended(6).await.assert_state("done");
}

#[tokio::test]
async fn a_fallback_takes_over_when_the_first_model_is_down() {
    let (world, spare) = (World::new("").await, ScriptedModel::start().await);
    let (first, second) = (world.model.config(Api::OpenAi), spare.config(Api::Anthropic));
    world.configure_without_model(&format!(
        "[models.default]\n{first}fallback = \"spare\"\n[models.spare]\n{second}"
    ));
    world.model.script("Try").say("Never said.");
    world.model.set_outage(Some(Fault::status(503, "down")));
    spare.script("Try").write("new.txt", "new").say("Done.");
    world.chat_with_app().await.task("Try").await.assert_state("done").assert_has("1 commit");
    spare.assert_no_violations();
}

#[tokio::test]
async fn a_worker_that_repeats_a_failing_call_is_stopped() {
    let (world, mut chat) = World::with_app("").await;
    (0..20).fold(world.model.script("Loop"), |script, _| script.bash("false"));
    assert_snapshot!(chat.task("Loop").await, @"
    Job 1 failed · acme/app
    Stopped: the same `bash` call failed 10 times. Say how to go on. (Last error: (no output) [exit code 1])
    Nothing changed, so there is nothing to ship.
    Used: <tokens>
    [Resume]
    ");
}

#[tokio::test]
async fn a_server_may_end_its_stream_with_either_mark() {
    let (world, mut chat) = World::with_app("").await;
    let words = r#"data: {"choices":[{"delta":{"content":"All done."}}]}"#;
    for (task, end) in
        [("One", r#"data: {"choices":[{"delta":{},"finish_reason":"stop"}]}"#), ("Two", "data: [DONE]")]
    {
        world.model.script(task).fault(Fault::Frames(vec![words.into(), end.into()])).say("Tried again.");
        chat.task(task).await.assert_has("> All done.");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn piped_input_ends_though_a_question_waits_on_a_card() {
    let (world, mut chat) = World::with_app("").await;
    chat.stop().await;
    world.model.script("Look").bash("git clean -fdx").say("Nothing.");
    let line = json!({ "command": "repo_ask", "args": { "repo": APP, "question": "Look" } });
    let printed = world.printed(&["chat", "--json"], &line.to_string());
    assert!(printed.contains(r#""kind":"hold""#), "{printed}");
}
