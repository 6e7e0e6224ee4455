//! Named agents.

use discord_standin::GENERAL;
use scripted_model::Api;

use super::tell;
use crate::support::*;

#[tokio::test]
async fn an_agent_has_its_own_prompt_and_model_and_its_jobs_inherit_its_model_and_skills() {
    let mut guild = Guild::new("").await;
    let docs = guild.discord.add_channel("docs");
    let deep = guild.world.model.config(Api::Anthropic);
    guild.world.configure(&format!(
        "[chat.agents.writer]\nchannels = [{docs}]\nprompt = \"You love commas.\"\nmodel = \"deep\"\n\
         thinking = \"high\"\n\
         skills = [\"style\"]\n[models.deep]\n{deep}\n{}",
        guild.discord.config()
    ));
    guild.world.write("skills/style/SKILL.md", "---\ndescription: The house style.\n---\nBe brief.");
    guild.start().await;
    guild.ada.run(GENERAL, "repo_add", &[("source", APP)]).await;
    let task = json!({ "repo": APP, "task": "Polish the README" });
    let writer = guild
        .world
        .model
        .script("You love commas.")
        .call("repo_task", task)
        .say("Started.")
        .say("It is done.");
    let worker = guild.world.model.script("Polish the README").say("It shines already.");
    let usual = guild.world.model.script("who are you").say("The usual one.");
    tell(&guild.ada, docs, "tidy the docs");
    guild.discord.wait_for(docs, "It is done.").await;
    tell(&guild.ada, GENERAL, "who are you");
    guild.discord.wait_for(GENERAL, "The usual one.").await;

    assert!(
        writer.system_prompt().ends_with("You love commas.") && !usual.system_prompt().contains("commas")
    );
    let apis = [&writer, &worker, &usual].map(|script| script.last_request().api);
    assert_eq!(apis, [Api::Anthropic, Api::Anthropic, Api::OpenAi]);
    let thinks = [&writer, &worker].map(|script| script.last_request().body["thinking"].is_object());
    assert_eq!(thinks, [true; 2]);
    assert!(worker.system_prompt().contains("- style: The house style."));
}

#[tokio::test]
async fn mistakes_in_agents_are_named_and_chat_without_a_model_says_so() {
    let world = World::new("").await;
    let cases = [
        "[chat.agents.a]\nprompt = \"x\"",
        "[chat.agents.default]\nmodel = \"gone\"",
        "[chat.agents.a]\nchannels = [1]\n[chat.agents.b]\nchannels = [1]",
        "[chat.agents.default]\nthinking = \"very\"",
    ];
    let said = cases.map(|config| {
        world.configure(config);
        world.printed(&["config", "check"], "")
    });
    assert_snapshot!(said.join("\n"), @"
    threadwright: <world>/threadwright.toml, line 9: the agent `a` has no `channels`. List them, or call it `default` to have it answer everywhere else.
    (exit status: 1)
    threadwright: <world>/threadwright.toml, line 10: there is no `[models.gone]`. Add it, or name another model.
    (exit status: 1)
    threadwright: <world>/threadwright.toml, line 12: `a` has the channel 1 too. Give it to one agent.
    (exit status: 1)
    threadwright: <world>/threadwright.toml, line 10: unknown value `very`. The values here are `off`, `minimal`, `low`, `medium`, `high`, `xhigh`, `max`.
    (exit status: 1)
    ");

    world.configure_without_model("");
    let mut chat = world.chat().await;
    chat.send(json!({ "text": "hello" })).await;
    assert_snapshot!(chat.wait("message", |_| true).await, @"Chat needs a model. No model is set up. Set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY in the bot's environment, or add [models.default] to the config, then restart. Commands work without one: `help` lists them.");
}
