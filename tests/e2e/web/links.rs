//! Who gets a link, and what a link opens.

use discord_standin::GENERAL;

use super::*;

#[tokio::test]
async fn without_the_section_there_is_no_link_and_no_command() {
    let (_world, mut chat) = World::with_app("").await;
    chat.reported("touch one").await;
    assert!(!chat.transcript().contains("/job/1/"));
    assert_eq!(chat.run("job_link", json!({ "job": 1 })).await["ok"], false);
}

#[tokio::test]
async fn a_link_opens_its_own_job_and_nothing_else() {
    let (_world, mut chat) = World::with_app(WEB).await;
    let link = link_in(chat.reported("touch first-file").await.text());
    chat.command("touch second-file").await;
    assert!(link.starts_with("http://127.0.0.1:"), "{link}");
    for link in [&link, &link_in(chat.progress(1, "Done").await.text()), &format!("{link}?view=none&page=-1")]
    {
        let (status, page) = get(link).await;
        assert!(status == 200 && page.contains("first-file") && !page.contains("second-file"), "{page}");
    }

    let (base, token) = link.split_once("/job/1/").unwrap();
    let (status, notice) = get(base).await;
    assert!(status == 404 && notice.contains("This link does not work"), "{notice}");
    let wrong = [
        format!("job/2/{token}"),
        format!("job/99/{token}"),
        format!("job/one/{token}"),
        format!("job/1/{}", &token[..token.len() - 4]),
        format!("job/1/{}", "A".repeat(token.len())),
        format!("job/1/{token}/more"),
        "job/1/%ff".to_owned(),
        "job/1".to_owned(),
    ];
    for path in wrong {
        assert!(get(&format!("{base}/{path}?view=diff")).await == (404, notice.clone()), "{path}");
    }
    assert_eq!(client().post(&link).send().await.unwrap().status(), 405);
    assert!(!chat.log().contains(token));
}

#[tokio::test]
async fn a_link_may_end_in_a_slash() {
    let (_world, mut chat) = World::with_app(WEB).await;
    let link = link_in(chat.command("touch one").await.text());
    for query in ["", "?view=diff"] {
        let (status, page) = get(&format!("{link}/{query}")).await;
        assert_eq!(status, 200);
        assert_eq!(page, get(&format!("{link}{query}")).await.1);
    }
    assert_eq!(get(&format!("{link}x/")).await.0, 404);
}

#[tokio::test]
async fn no_answer_is_kept_framed_or_previewed() {
    let (_world, mut chat) = World::with_app(WEB).await;
    let link = link_in(chat.reported("touch private-name").await.text());
    let mut seen = Vec::new();
    for url in [link.clone(), format!("{link}x"), format!("{link}/x")] {
        let response = client().get(url).send().await.unwrap();
        let headers = response
            .headers()
            .iter()
            .filter(|(name, _)| !["date", "content-length"].contains(&name.as_str()));
        let mut headers: Vec<_> =
            headers.map(|(name, value)| format!("{name}: {}", value.to_str().unwrap())).collect();
        headers.sort();
        seen.push(headers.join("\n"));
    }
    seen.dedup();
    assert_snapshot!(regex::Regex::new("sha256-[^']+").unwrap().replace_all(&seen.join("\n\n"), "<hash>"), @"
    cache-control: no-store
    content-security-policy: default-src 'none'; style-src '<hash>'; script-src '<hash>'; connect-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'
    content-type: text/html; charset=utf-8
    cross-origin-opener-policy: same-origin
    cross-origin-resource-policy: same-origin
    referrer-policy: no-referrer
    x-content-type-options: nosniff
    x-frame-options: DENY
    x-robots-tag: noindex, nofollow, noarchive, nosnippet
    ");

    let crawler = client().get(&link).header("user-agent", "Mozilla/5.0 (compatible; Discordbot/2.0)");
    let preview = crawler.send().await.unwrap().text().await.unwrap();
    let (status, page) = get(&link).await;
    let head = page.split_once("<body>").unwrap().0;
    assert!(status == 200 && page.contains("private-name"), "a preview must not use the link up");
    assert!([&preview, head].iter().all(|text| !text.contains("private-name") && !text.contains(APP)));
}

#[tokio::test]
async fn a_link_outlives_a_crash_but_not_its_time_or_a_revocation() {
    let config = format!("[web]\nlisten = \"{}\"\n", fixed_listen(18_001));
    let (world, mut chat) = World::with_app(&config).await;
    let lasting = link_in(chat.reported("touch one").await.text());
    chat.kill().await;
    world.configure(&format!("{config}link_lifetime = \"1s\""));
    let mut chat = world.chat().await;
    let brief = chat.ok("job_link", json!({ "job": 1 })).await;
    let end: chrono::DateTime<chrono::Utc> = brief.data("expires_at").as_str().unwrap().parse().unwrap();
    until("the link expires", || chrono::Utc::now() >= end).await;
    let (status, notice) = get(&link_in(brief.text())).await;
    assert!(status == 410 && notice.contains("This link has expired") && !notice.contains(APP), "{notice}");
    assert_eq!(get(&lasting).await.0, 200);

    assert_snapshot!(chat.ok("web_revoke", json!({})).await, @"No link given so far works now. `job_link` gives a new one.");
    assert_eq!(get(&lasting).await.0, 404);
    chat.kill().await;
    world.configure(&config);
    let mut chat = world.chat().await;
    assert_eq!((get(&lasting).await.0, get(&link_to(&mut chat, 1).await).await.0), (404, 200));
    assert_eq!(world.audited("web.revoked").len(), 1);
}

#[tokio::test]
async fn only_those_who_may_see_a_job_get_its_link() {
    let config =
        format!("[coding.repos.\"acme/app\"]\nmay_answer = {{ users = [\"400\"] }}\n{WEB}post_links = false");
    let (world, mut chat) = World::with_app(&config).await;
    world.remote("acme/other", "main").push("Begin", &[]);
    chat.ok("repo_add", json!({ "source": "acme/other" })).await;
    let first = chat.command("touch one").await;
    chat.report(1).await;
    chat.ok("repo_run", json!({ "repo": "acme/other", "command": "true" })).await;
    assert!(!chat.transcript().contains("/job/1/"));

    let given = chat.as_user("400").go_to(&first["place"]).ok("job_link", json!({})).await;
    let link = link_in(given.text());
    assert_snapshot!(stable(given.text().replace(&link, "<link>")), @"
    Open in the browser: <link>
    Anyone with this link can read job 1 until <date>.
    ");
    assert_eq!(get(&link).await.0, 200);
    for (user, command, args) in [
        ("400", "job_link", json!({ "job": 2 })),
        ("400", "web_revoke", json!({})),
        ("300", "job_link", json!({ "job": 1 })),
        ("200", "job_link", json!({ "job": 3 })),
    ] {
        let refused = chat.as_user(user).run(command, args).await;
        assert!(refused["ok"] == false && !refused.to_string().contains("/job/"), "{user}: {refused}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn in_discord_links_are_masked_public_and_never_previewed() {
    let listen = fixed_listen(18_002);
    let guild = Guild::listing(
        "job_link",
        &format!("[web]\nlisten = \"{listen}\"\npublic_url = \"https://bot.example/pages/\""),
    )
    .await;
    guild.world.model.script("Fix it").bash("echo Hello > greeting.txt; git commit -qam Fix").say("Fixed.");
    let thread = guild.task("Fix it").await;
    let report = guild.offering(thread, "job 1", "Push").await;
    let given = guild.ada.command(thread, "job_link", &[]).await.reply_with("Anyone with").await;
    for message in [&guild.discord.wait_for(thread, "**Done**").await, &report, &given] {
        let link = link_in(message);
        assert!(message.contains(&format!("[Open in the browser](<{link}>)")), "{message}");
        assert_eq!(
            get(&link.replace("https://bot.example/pages/", &format!("http://{listen}/"))).await.0,
            200
        );
    }
    assert_snapshot!(stable(given.to_string().replace(&link_in(&given), "<link>")).split(" until ").next().unwrap(), @"
    bot (only to ada):
      [Open in the browser](<<link>>)
      Anyone with this link can read job 1
    ");
    assert_eq!(guild.ada.autocomplete(GENERAL, "job_link", &[("job", "fix")]).await.len(), 1);
    assert!(!guild.show(GENERAL).contains("/job/1/"));
}

#[tokio::test]
async fn a_wrong_section_or_a_taken_port_is_explained() {
    let world = World::new("").await;
    let mistakes = [
        "listen = \"0.0.0.0:8377\"",
        "listen = \"localhost\"",
        "public_url = \"https://me:pw@bot.example\"",
        "public_url = \"ftp://bot.example\"",
        "link_lifetime = \"0s\"",
        "publik_url = \"https://bot.example\"",
    ];
    let said = mistakes.map(|line| {
        world.configure(&format!("[web]\n{line}"));
        world.printed(&["config", "check"], "")
    });
    assert_snapshot!(said.join("\n"), @r#"
    threadwright: <world>/threadwright.toml, line 10: `listen` names no address that a link could use. Set `public_url` too.
    (exit status: 1)
    threadwright: <world>/threadwright.toml, line 10: invalid socket address syntax
    (exit status: 1)
    threadwright: <world>/threadwright.toml, line 10: `public_url` must be a short address such as "https://bot.example.com", with no login or query.
    (exit status: 1)
    threadwright: <world>/threadwright.toml, line 10: `public_url` must be a short address such as "https://bot.example.com", with no login or query.
    (exit status: 1)
    threadwright: <world>/threadwright.toml, line 10: `link_lifetime` must be from "1s" to "365d".
    (exit status: 1)
    threadwright: <world>/threadwright.toml, line 10: unknown key `publik_url`. Did you mean `public_url`?
    (exit status: 1)
    "#);

    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    world.configure(&format!("[web]\nlisten = \"{}\"", taken.local_addr().unwrap()));
    assert!(world.run(&["config", "check"], "").status.success());
    assert_snapshot!(world.printed(&["chat", "--json"], ""), @"
    threadwright: The web page cannot listen on <address> (Address already in use (os error 98)). Change `listen` under `[web]`.
    (exit status: 1)
    ");
}
