//! The command line, and config as people save it.

use crate::support::*;

const EXAMPLE: &str = include_str!("../../config.example.toml");

#[tokio::test]
async fn the_example_config_is_valid_with_every_setting_switched_on_however_it_is_saved() {
    let world = World::new("").await;
    let switched_on = regex::Regex::new(r"(?m)^#([^\s:])").unwrap().replace_all(EXAMPLE, "$1");
    assert!(switched_on.len() < EXAMPLE.len());
    for text in [EXAMPLE, &switched_on] {
        world.write("threadwright.toml", text);
        let plain = world.printed(&["config", "check"], "");
        assert!(plain.contains("is valid"), "{plain}");
        world.write("threadwright.toml", &format!("\u{feff}{}", text.replace('\n', "\r\n")));
        assert_eq!(world.printed(&["config", "check"], ""), plain);
    }
    assert!(!world.path("data").exists());
}

#[tokio::test]
async fn a_wrong_config_is_named_with_its_line_and_its_fix() {
    let world = World::new("").await;
    let cases = [
        "data_dir = \"data\"\n\n[codng]",
        "[coding]\nowner_repo = [\"acme/app\"]",
        "[coding]\nowner_repos = [\"acme/*\"]",
        "[coding]\nwork_limit = 90",
        "[coding.repos.\"acme/app\"]\nsetup = \"npm ci\"\nchecks = \"npm test\"",
        "[coding.repos.\"acme/app\"]\nfiles = { \"../.env\" = \"env\" }",
        "[coding.repos.\"acme/app\"]\n[coding.repos.\"Acme/App\"]",
        "[coding.repos.\"acme/app\"]\nmodel = \"fast\"",
        "[tiers]\nowner = { user = [200] }",
        "[discord]\ntoken = \"pasted-right-here\"",
        "[commands.repo_tsk]\ntier = \"admin\"",
        "[sandbox]\nbackend = \"docker\"",
        "[models.default]\napi = \"antropic\"\nmodel = \"m\"",
        "[[policy.rules]]\npattern = \"make deploy\"\nverdict = \"ask\"\nreason = \"Production.\"\n\
         matches = [\"make test\"]",
        "[coding]\nforge = https://example.test",
    ];
    let mut said = String::new();
    for config in cases {
        world.write("threadwright.toml", config);
        said += &world
            .printed(&["config", "check"], "")
            .replace("(exit status: 1)", "")
            .replace("threadwright: ", "");
        assert!(!world.run(&["chat", "--json"], "").status.success(), "{config}");
    }
    assert_snapshot!(said, @r#"
    <world>/threadwright.toml, line 3: unknown key `codng`. Did you mean `coding`?
    <world>/threadwright.toml, line 2: unknown key `owner_repo`. Did you mean `owner_repos`?
    <world>/threadwright.toml, line 2: A repository name looks like owner/name: two parts of up to 100 letters, digits, dots, dashes or underscores.
    <world>/threadwright.toml, line 2: invalid type: integer `90`, expected a duration, such as "90m" or "24h".
    <world>/threadwright.toml, line 3: invalid type: string "npm test", expected a sequence. Put it in square brackets.
    <world>/threadwright.toml, line 2: `../.env` must be a plain path within the repository, such as ".env".
    <world>/threadwright.toml, line 1: one repository has two sections, in different letter case. Merge them.
    <world>/threadwright.toml, line 2: there is no `[models.fast]`. Add it, or name another model.
    <world>/threadwright.toml, line 2: unknown key `user`. Did you mean `users`?
    <world>/threadwright.toml, line 2: unknown key `token`. Did you mean `token_env`?
    <world>/threadwright.toml, line 1: unknown command `repo_tsk`. Did you mean `repo_task`?
    <world>/threadwright.toml, line 2: unknown value `docker`. The values here are `bubblewrap`, `none`, `nomad`.
    <world>/threadwright.toml, line 2: unknown value `antropic`. Did you mean `anthropic`?
    <world>/threadwright.toml, line 1: policy rule 1 (`make deploy`): it does not match `make test`, listed in matches; fix the pattern or the example
    <world>/threadwright.toml, line 2: not valid TOML: string values must be quoted, expected literal string.
    "#);
    assert_snapshot!(world.printed(&["chat", "--config", "missing.toml"], ""), @"
    threadwright: missing.toml: cannot be read (No such file or directory (os error 2)). `threadwright init` writes one.
    (exit status: 1)
    ");
}

#[tokio::test]
async fn paths_start_at_the_configs_folder_or_the_home_and_a_key_may_end_in_a_newline() {
    let world = World::new("").await;
    let model = world
        .model
        .config(scripted_model::Api::OpenAi)
        .replace("key_env = \"SCRIPTED_MODEL_KEY\"", "key_file = \"key\"");
    let config = format!(
        "data_dir = \"~/state\"\n[coding]\nforge = \"../forge\"\nwork_limit = \"90m\"\n[models.default]\n{model}"
    );
    world.write("etc/bot.toml", &config);
    world.write("etc/key", &format!("{}\r\n", scripted_model::ScriptedModel::KEY));
    world.model.script("Look").say("Done.");
    let mut chat = Chat::start(world.command(&["chat", "--json", "--config", "etc/bot.toml"])).await;
    chat.ok("repo_add", json!({ "source": APP })).await;
    chat.task("Look").await.assert_state("done");
    assert!(world.path("home/state/shelf").exists());
}

#[tokio::test]
async fn policy_check_explains_commands_and_runs_none() {
    let world = World::new("").await;
    assert_snapshot!(world.printed(&["policy", "check", "touch ran && git reset --hard; sudo ls"], ""), @"
    deny: `sudo` changes the system or acts as another user, which is refused; install at user level instead (in the workspace or your home folder), or ask the operator.
      privileged (deny): sudo ls
      destructive (ask): git reset --hard
        `git reset --hard` discards uncommitted work.
    ");
    let lines = "{\"command\":\"touch ran\"}\nnot json\n{\"command\":\"git push\"}\n";
    assert_snapshot!(world.printed(&["policy", "check", "--json"], lines), @r#"
    {"risks":[],"verdict":"allow","reason":"No risk was found.","findings":[]}
    {"risks":["opaque"],"verdict":"deny","reason":"The line was not read. Send one object a line, such as {\"command\":\"ls\"}.","error":"The line was not read. Send one object a line, such as {\"command\":\"ls\"}."}
    {"risks":["push"],"verdict":"deny","reason":"`git push` pushes to a git remote, which is refused; commit your work instead, and the bot will make a report from which a person can push it.","findings":[{"risk":"push","verdict":"deny","piece":"git push","reason":"`git push` pushes to a git remote, which is refused; commit your work instead, and the bot will make a report from which a person can push it.","grant":null}]}
    "#);
    assert!(!world.path("ran").exists());
}

#[tokio::test]
async fn the_audit_says_who_asked_who_approved_and_what_landed() {
    let (world, mut chat) = World::with_app("").await;
    let report = chat.as_user("200").reported("touch one").await;
    chat.as_user("201").ship(&report).await;
    let audit = world.printed(&["audit"], "");
    let columns = |line: &str| line.split_whitespace().take(3).collect::<Vec<_>>().join(" ");
    assert_snapshot!(audit.lines().map(columns).collect::<Vec<_>>().join("\n"), @"
    <date> local command
    <date> local repo.added
    <date> 200 command
    <date> 200 job.started
    <date> - job.reported
    <date> - job.ended
    <date> 200 command
    <date> 201 command
    <date> 201 button.approved
    <date> 201 push.landed
    ");
    assert_snapshot!(audit.lines().last().unwrap(), @r#"<date>  201           push.landed       {"job":1,"repo":"acme/app","sha":"<sha>","base":"<sha>","branch":"main","destination":"<world>/forge/acme/app.git","previous_tip":"<sha>","asked_by":"200","pushed_by":"201","approved_by":"201"}"#);
}

#[tokio::test]
async fn serve_without_a_token_and_jobs_without_bubblewrap_say_what_to_do() {
    let mut world = World::new("").await;
    assert_snapshot!(world.printed(&["serve"], ""), @"
    threadwright: Put the Discord token in the environment variable `DISCORD_TOKEN`, which is not set.
    (exit status: 1)
    ");
    let tools = world.path("tools");
    std::fs::create_dir(&tools).unwrap();
    let git = std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .map(|it| it.join("git"))
        .find(|it| it.exists());
    std::os::unix::fs::symlink(git.unwrap(), tools.join("git")).unwrap();
    world.env.push(("PATH".into(), tools.display().to_string()));
    let mut chat = world.chat_with_app().await;
    assert_snapshot!(chat.run("repo_run", json!({ "repo": APP, "command": "true" })).await, @r#"(refused) The sandbox cannot start: bubblewrap (`bwrap`) is not on PATH. Install it with `sudo apt install bubblewrap` (or dnf, pacman, apk). To run jobs with no isolation at all, set `sandbox.backend = "none"`."#);
}
