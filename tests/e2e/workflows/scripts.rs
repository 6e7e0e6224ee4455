//! What scripts can do, and what they cannot.

use scripted_model::{Api, Fault, Gate};

use super::{ended, install, run, start, value};
use crate::support::*;

#[tokio::test]
async fn an_agent_answers_by_its_schema_or_is_reminded_and_gets_only_what_its_options_give() {
    let world = World::new("").await;
    world.configure(&format!("[models.deep]\n{}", world.model.config(Api::Anthropic)));
    world.write("skills/style/SKILL.md", "---\ndescription: The house style.\n---\nBe brief.");
    let mut chat = world.chat_with_app().await;
    let counter = world.model.script("Count").say("Three.").call("final_answer", json!({ "value": "3" }));
    let counter = counter.call("final_answer", json!({ "value": 3 }));
    let mute = world.model.script("Mumble").say("a").say("b").say("c").say("d");
    let plain = world.model.script("Describe").say("Small.");
    let script = r#"
        const schema = { type: "integer" };
        return await parallel([
            () => agent("Count", { schema, tools: ["read"] }),
            () => agent("Mumble", { schema }),
            () => agent("Describe", { model: "deep", skills: ["style"] }),
            () => agent("Describe", { model: "gone", label: "no model" }),
            () => agent("Describe", { schema: { type: "whole" }, label: "bad schema" }),
        ]);"#;
    let result = run(&world, &mut chat, script).await;
    assert_snapshot!(result, @r#"
    Run 1 done · test
    5 agents: 2 done, 3 failed.
    ✗ Agent 2, `Mumble`: The worker never called `final_answer`, though it was reminded.
    ✗ Agent 4, `no model`: The config has no [models.gone]. Add it, or use one of: deep, default.
    ✗ Agent 5, `bad schema`: The schema is not a valid JSON Schema: "whole" is not valid under any of the schemas listed in the 'anyOf' keyword.
    Used: <tokens>
    The script's result, from its agents' words
    > [3,null,"Small.",null,null]
    [Retry the failed]
    "#);
    assert_eq!(*value(&result), json!([3, null, "Small.", null, null]));
    assert_eq!(counter.last_request().tools, ["read", "final_answer"]);
    assert!(counter.tool_results()[0].text.contains("is not of type \"integer\""));
    assert_eq!(mute.requests().len(), 3);
    assert_eq!(plain.last_request().api, Api::Anthropic);
    assert!(plain.system_prompt().contains("A program reads") && plain.system_prompt().contains("style"));
    assert_snapshot!(chat.ok("workflow_show", json!({ "run": 1, "agent": 1 })).await, @"
    Run 1, agent 1
    `Count` in `acme/app`: done.
    Its prompt
    > Count
    Its answer
    > 3
    ");
    assert_snapshot!(chat.ok("job_list", json!({})).await, @"
    Jobs
    There are no jobs to show. `repo_task` or `repo_run` starts one.
    ");
}

#[tokio::test]
async fn a_writer_that_fails_its_checks_repairs_and_answers_again() {
    let (world, mut chat) =
        World::with_app("[coding.repos.\"acme/app\"]\nchecks = [\"test -e b -o ! -e a\"]").await;
    let answer = |round| json!({ "round": round });
    let writer = world.model.script("Make").write("a", "").call("final_answer", answer(1));
    writer.write("b", "").call("final_answer", answer(2));
    let script = r#"
        const { answer, change } = await agent("Make", { write: true, schema: { type: "object" } });
        export default [answer.round, change.checks, change.files];"#;
    assert_eq!(*value(&run(&world, &mut chat, script).await), json!([2, "passed", 2]));
}

#[tokio::test]
async fn a_pipeline_does_not_wait_between_stages_and_one_slot_serves_any_number_of_agents() {
    let (world, mut chat) = World::with_app("limits = { host = 2, queue = 1 }").await;
    let (slow, last) = (Gate::new(), Gate::new());
    world.model.script("first a").wait(&slow).say("A");
    world.model.script("first b").say("B");
    world.model.script("first c").fault(Fault::status(405, "no")).say("C");
    world.model.script("second A").say("AA");
    world.model.script("second B").wait(&last).say("BB");
    let script = r#"export default await pipeline(["a", "b", "c"],
        (item) => agent(`first ${item}`), (said) => agent(`second ${said}`), (said, item, n) => said + item + n);"#;
    let id = start(&world, &mut chat, script).await;
    last.reached().await;
    [slow, last].iter().for_each(Gate::release);
    assert_eq!(*value(&ended(&mut chat, id).await), json!(["AAa0", "BBb1", null]));
}

#[tokio::test]
async fn mistakes_and_what_would_break_a_replay_are_named_with_their_line() {
    let (world, mut chat) = World::with_app("[workflows]\nagents = 3").await;
    let scripts = [
        "\nDate.now()",
        "new Date()",
        "Math.random()",
        "setTimeout(() => {}, 1)",
        "await import('os')",
        "await new Promise(() => {})",
        "await parallel([() => {\nnull.x }])",
        "throw 'plain'",
        "agent('x', { lable: 'y' })",
        "agent({ prompt: 'x' })",
        "agent('x'.repeat(100001))",
        "export default 'x'.repeat(500001)",
        "let a = []; for (let i = 0; i < 500; i++) a = [a]; export default a",
        "const down = () => down() + 1; down()",
        "for (let i = 0; i < 9; i++) try { agent('x') } catch {}",
        "await job(4)",
    ];
    let mut said = Vec::new();
    for script in scripts {
        let result = run(&world, &mut chat, script).await;
        let lines: Vec<_> = result.assert_state("failed").text().lines().collect();
        said.push(lines[1..lines.len() - 1].join(" "));
    }
    assert_snapshot!(said.join("\n"), @"
    The script failed: > Line 2: TypeError: Date.now() would differ when the run is replayed. Pass such a value in args.
    The script failed: > Line 1: TypeError: new Date() would differ when the run is replayed. Pass such a value in args.
    The script failed: > Line 1: TypeError: Math.random() would differ when the run is replayed. Pass such a value in args.
    The script failed: > Line 1: ReferenceError: setTimeout is not defined
    The script failed: > ReferenceError: could not load module 'os'
    The script waits for a promise that nothing will settle.
    The script failed: > Line 2: TypeError: cannot read property 'x' of null
    The script failed: > plain
    The script failed: > Line 1: TypeError: agent() has a wrong option: unknown field `lable`, expected one of `label`, `phase`, `repo`, `model`, `worker`, `skills`, `tools`, `write`, `change`, `schema`.
    The script failed: > Line 1: TypeError: agent() takes a prompt, and then an object of options.
    The script failed: > Line 1: TypeError: agent() has a prompt of 100001 characters, and the most is 100000.
    The script failed: > Its result has 500003 bytes, and the most is 500000.
    The script failed: > Its result is nested too deeply.
    The script failed: > Line 1: RangeError: Maximum call stack size exceeded
    The script asked for more than 3 agents. Mend it, or raise `agents` under `[workflows]`.
    The script failed: > Line 1: There is no job 4. `job_list` shows them.
    ");

    let harmless = r#"
        for (let i = 0; i < 5000; i++) console.log("🎉".repeat(400).slice(1), { i });
        const outside = ["std", "os", "require", "process", "fetch", "performance", "WeakRef"];
        return [new Date(0).getHours(), "🎉".slice(1), outside.filter((name) => name in globalThis)];"#;
    let result = run(&world, &mut chat, harmless).await;
    assert_eq!(*value(&result), json!([0, "\u{fffd}", []]));
    let shown = chat.ok("workflow_show", json!({ "run": result.data("run") })).await;
    assert_eq!(shown.file("log.txt").lines().count(), 1001);
    assert!(shown.file("log.txt").lines().all(|line| line.chars().count() <= 301));
}

#[tokio::test]
async fn endless_loops_and_memory_hogs_are_stopped_while_the_bot_keeps_answering() {
    let (world, mut chat) = World::with_app("[workflows]\nrunning_time = \"1s\"\nmemory = \"8MiB\"").await;
    let (time, memory) = ("computed for more than 1 s", "needed more than 8.0 MiB of memory");
    let cases = [
        ("for (;;) try { for (;;) {} } catch {} finally { continue }", time),
        ("Array.prototype.includes.call({ length: 2 ** 53 - 1 }, 1)", time),
        ("const kept = []; for (;;) try { kept.push(new Array(9999).fill(1)) } catch { break }", memory),
        ("try { new ArrayBuffer(2 ** 30) } catch {}", memory),
    ];
    for (script, limit) in cases {
        run(&world, &mut chat, script).await.assert_state("failed").assert_has(limit);
    }

    // Time spent waiting is not counted, and neither is memory that was given back.
    world.model.script("Doze").bash("sleep 1.5").say("Up.");
    let patient = "for (let i = 0; i < 50; i++) new ArrayBuffer(1e6); return await agent('Doze')";
    assert_eq!(value(&run(&world, &mut chat, patient).await), "Up.");
    chat.stop().await;

    world.configure("[workflows]\nrunning_time = \"10m\"");
    let mut chat = world.chat().await;
    install(&world, "spin", "for (;;) {}");
    chat.ok("workflow_run", json!({ "name": "spin" })).await;
    assert_eq!(value(&run(&world, &mut chat, "return 6 * 7").await), 42);
    chat.ok("workflow_show", json!({ "run": 6 })).await.assert_state("running");
    chat.ok("workflow_stop", json!({ "run": 6 })).await;
    ended(&mut chat, 6).await.assert_state("cancelled");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_script_that_is_piped_in_is_waited_for() {
    let (world, mut chat) = World::with_app("").await;
    chat.stop().await;
    world.model.script("Echo").say("Again.");
    install(&world, "twice", "return (await agent('Echo 1')) + (await agent('Echo 2'))");
    let printed = world.printed(&["chat", "--json"], r#"{"command":"workflow_run","args":{"name":"twice"}}"#);
    assert!(printed.contains(r#""result":"Again.Again.""#), "{printed}");
}

#[tokio::test]
async fn the_manuals_example_works() {
    let (world, mut chat) = World::with_app("").await;
    let example = include_str!("../../../docs/reference/workflows.md").split("```js\n").nth(1).unwrap();
    world.model.script("Which files").call("final_answer", json!({ "value": ["greeting.txt"] }));
    world.model.script("Are the TODOs").say("Yes.");
    world.model.script("Remove the TODOs").write("greeting.txt", "").say("Gone.");
    let result = run(&world, &mut chat, example.split("```").next().unwrap()).await;
    assert_eq!(value(&result), "Job 1 removes them.");
}

#[tokio::test]
async fn every_change_gets_a_button_however_many_there_are() {
    let (world, mut chat) = World::with_app("").await;
    world.model.script("Touch").write("a", "").say("Done.");
    let script = "await parallel(Array(13).fill(() => agent('Touch', { write: true }))); return { pick: 13 }";
    let result = run(&world, &mut chat, script).await;
    assert_eq!((result.buttons().len(), result.buttons()[0]), (12, "Report 13"));
    let rest = chat.wait("message", |message| message.text().contains("more changes")).await;
    assert_eq!(rest.buttons(), ["Report 12"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_writer_that_objects_and_a_change_that_fails_its_checks_never_show_as_success() {
    let guild = Guild::with_app("[coding.repos.\"acme/app\"]\nchecks = [\"false\"]\nrepairs = 0").await;
    let model = &guild.world.model;
    model.script("Migrate").say("Blockers: there is no database.");
    model.script("Delete").say("Pushback: the tests are right.");
    model.script("Break").write("a", "").say("All is well.");
    model.script("Rest").say("There was nothing to do.");
    install(&guild.world, "all", "await parallel(args.tasks.map((task) => agent(task, { write: true })))");
    let mut results = Vec::new();
    for (run, tasks) in (1..).zip([vec!["Migrate", "Delete"], vec!["Break"], vec!["Rest"]]) {
        let args = json!({ "tasks": tasks }).to_string();
        guild.ada.run(discord_standin::GENERAL, "workflow_run", &[("name", "all"), ("args", &args)]).await;
        let thread = guild.discord.wait_for_thread(&format!("Run {run},")).await;
        results.push(guild.discord.wait_for(thread, &format!("Run {run} done")).await);
    }
    guild.discord.wait_for(results[0].channel, "**Done**").await;
    assert_snapshot!(guild.show(results[0].channel), @"
    bot:
      | # Run 1 · all
      | @ada: a script with no description
      | **Done** · <tokens>
      | 2 agents: 1 met pushback, 1 blocked
      | ```
      | Agents 2/2
      |  ! 1 Migrate (blocked)
      |  ! 2 Delete (met pushback)
      | ```
    bot (pings @ada):
      @ada Run 1 done · all
      | # Run 1 done · all
      | 2 agents: 1 met pushback, 1 blocked.
      | Used: <tokens>
    ");
    let [objected, broken, sound] = [0, 1, 2].map(|n| &results[n].embeds[0]["color"]);
    assert!(objected == broken && broken != sound);
}

#[tokio::test]
async fn a_schema_may_refer_to_its_own_parts_but_to_no_file() {
    let (world, mut chat) = World::with_app("").await;
    let lister = world.model.script("List").call("final_answer", json!({ "value": [1] }));
    let lister = lister.call("final_answer", json!({ "value": ["a"] }));
    world.model.script("Loop").call("final_answer", json!({ "value": 1 }));
    let file = format!("file://{}", world.write("any.json", "{}").display());
    let script = r##"return await parallel([
        agent("List", { schema: { type: "array", items: { $ref: "#/$defs/word" }, $defs: { word: { type: "string" } } } }),
        agent("Loop", { schema: { allOf: [{ $ref: "#" }] } }),
        agent("Loop", { schema: { $ref: "FILE" } }),
    ])"##;
    assert_eq!(
        *value(&run(&world, &mut chat, &script.replace("FILE", &file)).await),
        json!([["a"], 1, null])
    );
    let tools = lister.last_request().body["tools"].as_array().unwrap().clone();
    let schema = &tools.last().unwrap()["function"]["parameters"];
    let target = schema["properties"]["value"]["items"]["$ref"].as_str().unwrap();
    assert_eq!(schema.pointer(&target[1..]), Some(&json!({ "type": "string" })));
}

#[tokio::test]
async fn a_list_of_tools_leaves_an_agent_the_one_that_loads_its_skills() {
    let (world, mut chat) = World::with_app("").await;
    world.write("skills/style/SKILL.md", "---\ndescription: The house style.\n---\nBe brief.");
    let agent = world.model.script("Look").say("Seen.");
    run(&world, &mut chat, "await agent('Look', { tools: ['read'], skills: ['style'] })").await;
    assert_eq!(agent.last_request().tools, ["read", "skill"]);
}

#[tokio::test]
async fn a_script_that_forgets_to_await_its_agents_is_told_so() {
    let (world, mut chat) = World::with_app("").await;
    let result = run(&world, &mut chat, "return [agent('One'), agent('Two')]").await;
    assert_snapshot!(result.assert_state("failed"), @r"
    Run 1 failed · test
    The script ended before 2 agents could start. Put `await` before each.
    No agents.
    [Resume]
    ");
}
