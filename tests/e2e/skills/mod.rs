//! Skills: where they come from, who gets them, and what enters the prompt.

use std::path::Path;

use crate::support::*;

const RELEASE: &str =
    "---\nname: release\ndescription: Cut a release.\n---\nRun scripts/bump.sh, and mind the zebra.";

#[tokio::test]
async fn only_a_name_and_description_enter_the_prompt_until_the_skill_is_used() {
    let (world, mut chat) = World::with_app("").await;
    world.write("skills/release/SKILL.md", RELEASE);
    world.write("skills/release/scripts/bump.sh", "#!/bin/sh\necho bumped");
    std::os::unix::fs::symlink(world.write("secret.txt", "hidden"), world.path("skills/release/leak.txt"))
        .unwrap();
    world.write("skills/other/SKILL.md", "---\ndescription: Not asked for.\n---\n");
    let worker = (world.model.script("Cut 1.0").call("skill", json!({ "name": "release" })))
        .bash("cd /skills; find . -type f -o -type l | sort; release/scripts/bump.sh; touch release/x")
        .say("Cut.");
    chat.ok("repo_task", json!({ "repo": APP, "task": "Cut 1.0", "skills": "Release" })).await;
    chat.progress(1, "Skills: release.").await;
    chat.ended(1).await.assert_state("done");

    let first = &worker.requests()[0];
    assert_snapshot!(first.system[first.system.find("Skills.").unwrap()..], @"
    Skills. Before work that one fits, load it with the `skill` tool:
    - release (the person asks you to use it): Cut a release.
    ");
    assert!(!first.body.to_string().contains("zebra"));
    assert_snapshot!(worker.tool_results().iter().map(|it| it.text.as_str()).collect::<Vec<_>>().join("\n--\n"), @"
    The skill's files are in /skills/release, read-only.

    Run scripts/bump.sh, and mind the zebra.
    --
    ./release/SKILL.md
    ./release/scripts/bump.sh
    bumped
    touch: cannot touch 'release/x': Read-only file system
    [exit code 1]
    ");

    let plain = world.model.script("No skills").say("None.");
    chat.task("No skills").await;
    assert!(
        !plain.system_prompt().contains("Skills.") && !plain.last_request().tools.contains(&"skill".into())
    );
}

#[tokio::test]
async fn a_skill_that_cannot_load_refuses_the_task_unless_it_is_carried_and_may_be_skipped() {
    let (world, mut chat) = World::with_app("").await;
    world.write("skills/broken/SKILL.md", "# No front matter");
    world.write("skills/release/SKILL.md", RELEASE);
    let task = |skills: &str| json!({ "repo": APP, "task": "Work", "skills": skills });
    assert_snapshot!(chat.run("repo_task", task("release, broken")).await, @"(refused) The skill `broken` cannot be loaded: its SKILL.md must start with `name` and `description` between two `---` lines. `skill_list` shows those that can.");
    assert_snapshot!(chat.run("repo_task", task("gone")).await, @"(refused) The skill `gone` cannot be loaded: there is none of that name. `skill_list` shows those that can.");
    assert_snapshot!(chat.run("skill_list", json!({})).await, @"
    broken · the skills folder
    ⚠ It cannot be loaded: its SKILL.md must start with `name` and `description` between two `---` lines.
    release · the skills folder
    Cut a release.
    ");
    chat.stop().await;

    world.configure("[skills]\nalways = [\"broken\"]");
    let mut chat = world.chat().await;
    assert_snapshot!(chat.run("repo_task", task("")).await, @"(refused) The skill `broken`, which the config gives this job, cannot be loaded: its SKILL.md must start with `name` and `description` between two `---` lines. Mend it, or set `skip_unavailable` under `[skills]`.");
    chat.stop().await;

    world.configure("[skills]\nalways = [\"broken\"]\nskip_unavailable = true");
    world.model.script("Work").say("Done.");
    let mut chat = world.chat().await;
    assert_eq!(chat.run("repo_task", task("broken")).await["ok"], false);
    assert_eq!(chat.task("Work").await.assert_state("done").job(), 1);
    chat.run("job_show", json!({ "job": 1 }))
        .await
        .assert_has("It goes without the skill `broken`: its SKILL.md must start");
}

#[tokio::test]
async fn linked_skills_come_from_the_default_branch_alone() {
    let (world, mut chat) = World::with_app("[skills.linked]\n\"acme/app\" = \".agents/skills/\"").await;
    let skill = [
        (".agents/skills/release/SKILL.md", RELEASE),
        (".agents/skills/release/scripts/bump.sh", "#!/bin/sh\necho bumped"),
    ];
    world.app.push("Add a skill", &skill);
    chat.command("sed -i s/zebra/poison/ .agents/skills/release/SKILL.md").await.assert_state("done");
    assert_snapshot!(chat.run("skill_list", json!({})).await, @"
    release · acme/app
    Cut a release.
    ");

    let worker = world
        .model
        .script("Cut 1.0")
        .call("skill", json!({ "name": "release" }))
        .bash("/skills/release/scripts/bump.sh")
        .say("Cut.");
    chat.task("Cut 1.0").await.assert_state("done");
    assert!(worker.tool_results()[0].text.ends_with("mind the zebra."));
    assert_eq!(worker.tool_results()[1].text, "bumped");
}

#[tokio::test]
async fn published_skills_load_unchanged() {
    let published = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/tools/skills");
    assert!(published.is_dir(), "the published skills are missing: `tests/run` installs them");
    let (world, mut chat) = World::with_app(&format!("[skills]\ndir = {published:?}")).await;
    let worker = (world.model.script("Build an API").call("skill", json!({ "name": "typer" })))
        .bash("sha256sum < /skills/fastapi/references/upgrading.md")
        .say("Built.");
    chat.ok("repo_task", json!({ "repo": APP, "task": "Build an API", "skills": ["fastapi", "typer"] }))
        .await;
    chat.ended(1).await.assert_state("done");

    let original = std::fs::read_to_string(published.join("typer/.agents/skills/typer/SKILL.md")).unwrap();
    let (_, instructions) = original.split_once("\n---\n").unwrap();
    assert!(worker.tool_results()[0].text.ends_with(instructions.trim()));
    let reference = published.join("fastapi/.agents/skills/fastapi/references/upgrading.md");
    let sum = std::process::Command::new("sha256sum")
        .stdin(std::fs::File::open(reference).unwrap())
        .output()
        .unwrap();
    assert_eq!(worker.tool_results()[1].text, String::from_utf8(sum.stdout).unwrap().trim());
}

#[tokio::test]
async fn each_repository_gets_its_own_skill_of_a_name_that_several_use() {
    let (world, mut chat) =
        World::with_app("[skills.linked]\n\"acme/app\" = \"s\"\n\"acme/web\" = \"s\"").await;
    world.app.push("Add a skill", &[("s/release/SKILL.md", RELEASE)]);
    let theirs = RELEASE.replace("Cut a release", "Publish the site");
    world.remote("acme/web", "main").push("Begin", &[("s/release/SKILL.md", &theirs)]);
    chat.ok("repo_add", json!({ "source": "acme/web" })).await;
    for (task, repo, skills, wanted) in [
        ("First", "acme/web", "", "Publish the site"),
        ("Second", "acme/web", "release", "Publish the site"),
        ("Third", APP, "", "Cut a release"),
    ] {
        let worker = world.model.script(task).say("Done.");
        let job = chat.ok("repo_task", json!({ "repo": repo, "task": task, "skills": skills })).await.job();
        chat.ended(job).await.assert_state("done");
        assert!(worker.system_prompt().contains(wanted), "{task}");
    }
    chat.ok("skill_list", json!({})).await.assert_has("release · acme/app").assert_has("release · acme/web");
}

#[tokio::test]
async fn a_broken_carried_skill_does_not_fail_a_command_which_has_no_worker() {
    let (_world, mut chat) = World::with_app("[skills]\nalways = [\"gone\"]").await;
    chat.command("touch a").await.assert_state("done");
    chat.run("repo_task", json!({ "repo": APP, "task": "Work" })).await.assert_has("cannot be loaded");
}
