//! Knowledge in chat and in prompts.

use scripted_model::{Api, Gate};

use super::*;

async fn add(chat: &mut Chat, repo: &str, kind: &str, text: &str) -> Event {
    chat.ok("knowledge_add", json!({ "repo": repo, "kind": kind, "text": text })).await
}

async fn search(chat: &mut Chat, words: &str) -> Vec<Value> {
    each(&chat.ok("knowledge_search", json!({ "words": words })).await, "entries", "entry")
}

#[tokio::test]
async fn entries_are_added_searched_edited_exported_imported_and_forgotten() {
    let (_world, mut chat) = World::with_app("").await;
    assert_snapshot!(chat.ok("knowledge_list", json!({})).await, @"There is nothing yet. `knowledge_add` keeps something.");
    assert_snapshot!(add(&mut chat, APP, "knowledge", "parseDate assumes UTC").await, @"
    Kept.
    1. knowledge · acme/app · added by @local
        parseDate assumes UTC
    [Forget]
    ");
    add(&mut chat, APP, "decision", "We chose cookies.\n\n## Standards\n- not a standard").await;
    let global = add(&mut chat, "global", "standard", "提交之前运行测试").await;
    add(&mut chat, "ACME/app", "knowledge", "parsedate assumes UTC").await.assert_has("known already");
    let searches: [(&str, &[i64]); 7] = [
        ("parsing dates", &[1]),
        ("cookie", &[2]),
        ("请运行测试", &[3]),
        ("utc NOT assumes", &[1, 2]),
        ("\"cookies OR terms:* NEAR(^x", &[2]),
        ("'; DROP TABLE knowledge; --", &[]),
        ("*", &[]),
    ];
    for (words, wanted) in searches {
        assert_eq!(search(&mut chat, words).await, wanted, "{words}");
    }
    let edit = json!({ "entry": 1, "text": "Clocks use local time" });
    assert_snapshot!(chat.as_user("201").ok("knowledge_edit", edit).await, @"
    Changed.
    1. knowledge · acme/app · added by @local, edited by @201
        Clocks use local time
    It was:
        parseDate assumes UTC
    ");
    assert_eq!((search(&mut chat, "UTC").await.len(), search(&mut chat, "clock").await.len()), (0, 1));
    chat.press(&global, "Forget").await.assert_has("Forgotten");
    assert!(search(&mut chat, "测试").await.is_empty());

    let page = chat.ok("knowledge_export", json!({ "repo": APP })).await.file("knowledge.md").to_owned();
    assert_snapshot!(stable(page.replace(&chrono::Utc::now().format("%F").to_string(), "<day>")), @"
    # Notes: acme/app

    ## Decisions

    - We chose cookies.

      ## Standards
      - not a standard
      <!-- added by @local, <day> -->

    ## Knowledge

    - Clocks use local time
      <!-- added by @local, edited by @201, <day> -->
    ");
    chat.ok("knowledge_import", json!({ "repo": APP, "text": page }))
        .await
        .assert_has("Added 0 entries. Known already: 2.");
    let long = format!("- Fine\n- {}", "word ".repeat(700));
    assert_snapshot!(chat.run("knowledge_import", json!({ "repo": APP, "text": long })).await, @r#"(refused) An entry can have 3000 characters, and the one that begins "word word word word word word word word " has 3499. Split it up."#);
    let many: String = (1..=11).map(|n| format!("- Fact {n}\n")).collect();
    chat.ok("knowledge_import", json!({ "repo": "global", "text": many })).await;
    let first = chat.ok("knowledge_list", json!({})).await;
    first.assert_has("Page 1 of 2, 13 entries.");
    assert_eq!(each(&chat.press(&first, "Next page").await, "entries", "entry").len(), 3);
    assert_snapshot!(chat.run("knowledge_add", json!({ "repo": "acme/ap", "text": "x" })).await, @"(refused) acme/ap is not on the shelf. Did you mean acme/app?");
    assert_snapshot!(chat.run("knowledge_forget", json!({ "entry": 3 })).await, @"(refused) There is no entry 3 here. `knowledge_list` shows them.");
}

#[tokio::test]
async fn a_repositorys_knowledge_stays_with_that_repository_and_those_who_may_see_it() {
    let config = "[coding.repos.\"acme/app\"]\nchannels = [\"main\"]\n[coding.repos.\"acme/other\"]\n\
        may_start = { users = [\"400\", \"200\"] }";
    let (world, mut chat) = World::with_app(config).await;
    world.remote("acme/other", "main").push("Begin", &[("a.txt", "a")]);
    chat.ok("repo_add", json!({ "source": "acme/other" })).await;
    add(&mut chat, APP, "standard", "Rule of the app").await;
    add(&mut chat, "global", "standard", "Rule for all").await;
    let card =
        discover(&world, &mut chat, "Look", &[("quirk", "Rule to remember"), ("quirk", "Rule undecided")])
            .await;
    route(chat.as_user("200"), 1, "memory").await;
    let only_global = "Standards to follow:\n- Rule for all";
    assert_eq!(notes(&briefed(&world, &mut chat, "acme/other", "Which rule?").await), only_global);

    for (user, place, sees) in [("200", "main", true), ("400", "main", false), ("200", "lobby", false)] {
        chat.as_user(user).go_to(&json!(place));
        assert_eq!(search(&mut chat, "rule").await.len(), 1 + usize::from(sees), "{user} in {place}");
        for (command, args, words) in [
            ("knowledge_list", json!({ "repo": APP }), "of the app"),
            ("knowledge_export", json!({ "repo": APP }), "1 entry"),
            ("knowledge_edit", json!({ "entry": 1, "text": "Rule of the app" }), "of the app"),
            ("discovery_list", json!({}), "Rule undecided"),
            ("discovery_route", json!({ "discovery": 1, "to": "discard" }), "left as it is"),
            ("memory_list", json!({}), "to remember"),
        ] {
            assert_eq!(
                chat.run(command, args).await.text().contains(words),
                sees,
                "{command}: {user} in {place}"
            );
        }
    }

    chat.go_to(&json!("main")).ok("repo_remove", json!({ "repo": APP })).await;
    world.remote("stranger/app", "main").push("Begin", &[("a.txt", "a")]);
    chat.ok("repo_add", json!({ "source": "stranger/app", "name": APP })).await;
    assert_snapshot!(decide(&mut chat, &card, "approve").await, @"
    #1 was left as it is: it is kept as memory entry 3.
    #2 is still undecided. It is about acme/app, which has since been taken off the shelf.
    [Review acme/app]
    ");
    assert_eq!(notes(&briefed(&world, &mut chat, APP, "Which rule now?").await), only_global);
    assert_snapshot!(chat.ok("knowledge_list", json!({ "repo": APP })).await, @"
    There is nothing yet. `knowledge_add` keeps something.
    An earlier repository of this name left entries, which no job is given. `knowledge_export` with `earlier` saves them.
    ");
    let saved = chat.ok("knowledge_export", json!({ "repo": APP, "earlier": true })).await;
    assert!(saved.file("knowledge.md").contains("Rule of the app"));
    chat.ok("repo_remove", json!({ "repo": APP })).await;
    chat.ok("repo_add", json!({ "source": APP })).await;
    assert_eq!(search(&mut chat, "rule").await.len(), 2);
}

#[tokio::test]
async fn a_prompt_keeps_to_its_budget_and_the_ranking_stands_when_the_picker_fails() {
    let world = World::new("").await;
    let picker = |within: &str| {
        let small = world.model.config(Api::Anthropic);
        world.configure(&format!(
            "[knowledge]\nbudget = 50\npicker = \"small\"\npick_within = \"{within}\"\n\
             [models.small]\n{small}"
        ))
    };
    picker("2m");
    let mut chat = world.chat_with_app().await;
    let page = "- Invoice totals are rounded per line\n- The invoice template is in views\n- Money is kept in cents\n\
                ## Decisions\n- No JWTs\n## Standards\n- Write tests";
    chat.ok("knowledge_import", json!({ "repo": APP, "text": page })).await;

    let asked = world.model.script("The task:\nPicked: invoice totals").say("I pick [5].");
    let picked = notes(&briefed(&world, &mut chat, APP, "Picked: invoice totals").await);
    assert_snapshot!(asked.user_texts().concat(), @"
    Notes:
    1. Invoice totals are rounded per line
    2. The invoice template is in views
    3. Write tests
    4. No JWTs
    5. Money is kept in cents

    The task:
    Picked: invoice totals
    ");
    assert_snapshot!(picked, @"
    Standards to follow:
    - Write tests
    Known from earlier work:
    - Money is kept in cents
    Notes left out here, which `knowledge_search` finds: decisions 1, knowledge 2.
    ");
    assert_eq!(asked.requests().len(), 1);
    world.model.script("The task:\nWrong: invoice totals").say("[1, 99]");
    let ranked = notes(&briefed(&world, &mut chat, APP, "Wrong: invoice totals").await);
    assert_snapshot!(ranked, @"
    Standards to follow:
    - Write tests
    Known from earlier work:
    - Invoice totals are rounded per line
    Notes left out here, which `knowledge_search` finds: decisions 1, knowledge 2.
    ");

    chat.stop().await;
    picker("50ms");
    let mut chat = world.chat().await;
    world.model.script("The task:\nSlow: invoice totals").wait(&Gate::new()).say("[5]");
    assert_eq!(notes(&briefed(&world, &mut chat, APP, "Slow: invoice totals").await), ranked);

    let mistakes = ["picker = \"gone\"", "nightly_at = \"3am\""].map(|line| {
        world.configure(&format!("[knowledge]\n{line}"));
        world.printed(&["config", "check"], "")
    });
    assert_snapshot!(mistakes.join("\n"), @r#"
    threadwright: <world>/threadwright.toml, line 10: there is no `[models.gone]`. Add it, or take `picker` out.
    (exit status: 1)
    threadwright: <world>/threadwright.toml, line 10: `3am` is no time of day. Write it as "03:00"
    (exit status: 1)
    "#);
}

#[tokio::test]
async fn another_repositorys_rarer_words_do_not_crowd_out_a_jobs_own_entries() {
    let (world, mut chat) = World::with_app("").await;
    world.remote("acme/other", "main").push("Begin", &[("a.txt", "a")]);
    chat.ok("repo_add", json!({ "source": "acme/other" })).await;
    let words: Vec<_> = (1..=40).map(|n| format!("word{n}")).collect();
    let page = format!("- {}\n- Invoices are theirs", words.join("\n- "));
    chat.ok("knowledge_import", json!({ "repo": "acme/other", "text": page })).await;
    add(&mut chat, APP, "knowledge", "Invoices are ours").await;
    let worker = briefed(&world, &mut chat, APP, &format!("Mend invoices: {}", words.join(" "))).await;
    assert_eq!(notes(&worker), "Known from earlier work:\n- Invoices are ours");
}

#[tokio::test]
async fn wide_spaces_stay_spaces_and_a_blank_entry_or_an_endless_import_is_refused() {
    let (_world, mut chat) = World::with_app("").await;
    assert_eq!(add(&mut chat, APP, "knowledge", "日付\u{3000}UTC\u{202f}!").await.data("text"), "日付 UTC !");
    let said = [
        chat.run("knowledge_add", json!({ "repo": APP, "text": " \u{a0}\n" })).await,
        chat.run("knowledge_edit", json!({ "entry": 1, "text": " \u{a0}\n" })).await,
        chat.run("knowledge_import", json!({ "repo": APP, "text": "- a\n".repeat(20_001) })).await,
        chat.as_user("400").run("memory_import", json!({ "text": "- a\n".repeat(501) })).await,
    ];
    assert_snapshot!(said.map(|it| it.to_string()).join("\n"), @r"
    (refused) `text` is missing. Usage: `knowledge_add <repo> <text> [kind]`
    (refused) `text` is missing. Usage: `knowledge_edit <entry> <text> [kind]`
    (refused) Nothing was imported: it has 20001 entries, and the most is 20000. Shorten it.
    (refused) Nothing was imported: it has 501 entries, and the most is 500. Shorten it.
    ");
}
