//! A real Vite app: the host's pictures of it, and the link to it.

use super::*;

const PAGE: &str = r#"<!doctype html><meta name="viewport" content="width=device-width">
<h1>Shop</h1><p>Fresh bread, every morning.</p><script type="module" src="/NAME.js"></script>"#;

/// The colour at the bottom of each of the page's pictures that a selector finds.
async fn colours(browser: &Browser, selector: &str) -> Vec<String> {
    browser.each(selector, "loading = 'eager'").await;
    while browser.each(selector, "complete").await.contains(&"false".to_owned()) {
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
    let read = "ownerDocument && (pen => (pen.drawImage(it, 0, 1 - it.naturalHeight), \
        `${it.naturalWidth}: ${pen.getImageData(0, 0, 1, 1).data.slice(0, 3)}`))(new OffscreenCanvas(1, \
        1).getContext('2d'))";
    browser.each(selector, read).await
}

#[tokio::test]
async fn a_change_of_colour_shows_before_and_after_and_its_link_works() {
    let tools = std::fs::canonicalize(concat!(env!("CARGO_MANIFEST_DIR"), "/target/tools/runners")).unwrap();
    let world = World::new("").await;
    let run = format!(
        "exec node --title={} {}/node_modules/.bin/vite --port $PORT",
        world.marker(),
        tools.display()
    );
    world.configure(&format!(
        "[coding.repos.\"acme/app\"]\nchecks = ['true']\npreview = {{ run = {run:?}, port = 5173 }}
        [sandbox]\nread_only = [{tools:?}]\n{WEB}preview_idle = '4s'"
    ));
    let script = "import './style.css';\nconsole.error('an old complaint');\n";
    world.app.push(
        "Add the app",
        &[
            ("index.html", &PAGE.replace("NAME", "main")),
            ("about.html", &PAGE.replace("NAME", "about")),
            ("main.js", script),
            ("about.js", ""),
            ("style.css", "html { background: #add8e6; }\n"),
        ],
    );
    let mut chat = world.chat_with_app().await;
    let worker = world
        .model
        .script("Make it pink")
        .write("style.css", "html { background: #ffc0cb; }\n")
        .write("main.js", &format!("{script}missing();\n"))
        .call("show_pages", json!({ "paths": ["@elsewhere.test"] }))
        .call("show_pages", json!({ "paths": ["/about.html"] }))
        .bash("base64 -d <<< R0lGODlhAQABAIAAAP8AAAAAACwAAAAAAQABAAACAkQBADs= > /tmp/mine.gif")
        .call("post", json!({ "path": "/tmp/mine.gif", "caption": "As I see it" }))
        .say("Done.");
    let report = chat.task("Make it pink").await;
    assert!(worker.tool_results()[2].text.contains("Start it with one slash"));
    let pictures = chat.wait("message", |it| it.data("page") == "/").await;
    assert_eq!(pictures.sha(), report.sha());
    assert!(pictures["files"][0]["base64"].as_str().unwrap().starts_with("iVBORw0KGg"), "it is a PNG");
    assert_snapshot!(pictures, @"
    `/` before (`<short>`) and after (`<short>`), as the bot ran it.
    (file phone-before.png)
    (file phone-after.png)
    (file desktop-before.png)
    (file desktop-after.png)
    ");
    let page = link_in(report.text());
    let token = page.rsplit('/').next().unwrap();
    assert_snapshot!(report.to_string().replace(token, "<token>"), @"
    Checks passed, with 1 flag · job 1 · acme/app
    Make it pink
    Read what is flagged before you push it to `main`.

    Checks passed
    ✓ `true` exit code 0, <time>
    1 page looks different: `/`
    1 page looks the same.
    ⚠ New console errors on `/`: `ReferenceError: missing is not defined`
    The worker posted 1 picture of its own, not checked by the bot.
    Files left uncommitted were saved in a last commit.
    1 commit, 2 files, +2 -1
        <short> Save files left uncommitted
        M main.js +1 -0
        M style.css +1 -1
    The worker's own summary
    > Done.
    Open in the browser: http://<address>/job/1/<token>
    Commit `<sha>` on `<short>`
    To `main` at `<world>/forge/acme/app.git`
    Used: <tokens>
    (file job-1.diff)
    [Push] [Diff] [Request changes] [Discard]
    ");
    assert_eq!(world.audited("job.pictured")[0]["detail"]["preview"], *report.data("preview"));
    assert!(chat.seen("card").is_empty());

    let browser = Browser::at(&page).await;
    let expected = ["780: 173,216,230", "780: 255,192,203", "1280: 173,216,230", "1280: 255,192,203"];
    assert_eq!(colours(&browser, "#pictures img").await, expected);
    assert_eq!(colours(&browser, "#posted img").await, ["1: 255,0,0"]);
    browser.wait_for("#posted", "not checked by the bot").await;
    browser.eval("document.querySelector('#pictures').scrollIntoView()").await;
    browser.inspect("pictures").await;

    let given = chat.ok("job_preview", json!({ "job": 1 })).await;
    let link = given.data("url").as_str().unwrap();
    let (origin, _) = link.split_once("/.threadwright/").unwrap();
    assert!(given.sha() == report.sha() && !page.starts_with(origin));
    for without_the_secret in [format!("{origin}/style.css"), format!("{link}0")] {
        assert_eq!(get(&without_the_secret).await.0, 404);
    }
    let shows_pink = async || {
        browser.wait_for("h1", "Shop").await;
        let colour = browser.each("html", "computedStyleMap().get('background-color')").await;
        assert_eq!(colour, ["rgb(255, 192, 203)"]);
    };
    browser.open(link).await;
    shows_pink().await;
    assert_eq!(browser.eval("document.cookie + location.pathname").await, "/");
    let listen =
        "new Promise((heard) => { const socket = new WebSocket(`ws://${location.host}`, 'vite-ping');
        socket.onopen = () => heard('open'); socket.onerror = () => heard('failed') })";
    assert_eq!(browser.eval(listen).await, "open");

    browser.open("about:blank").await;
    until("the idle app has stopped", || processes_with(&world.marker()) == 0).await;
    browser.open(link).await;
    shows_pink().await;
    chat.ok("web_revoke", json!({})).await;
    let has_files = || std::fs::read_dir(world.path("data/apps")).unwrap().next().is_some();
    until("the app is gone", || processes_with(&world.marker()) == 0 && !has_files()).await;
    assert!(client().get(link).send().await.is_err());
}

/// It shows each request's headers, and cannot start with `crash` in the repository.
const ECHO: &str = "if (require('fs').existsSync('crash')) throw 'no bread today';
require('http').createServer((asked, answer) => answer.setHeader('set-cookie', 'cart=3; Path=/')
    .end(JSON.stringify(asked.headers))).listen(process.env.PORT);";

#[tokio::test]
async fn under_a_preview_url_each_link_has_its_own_host_and_opens_no_other() {
    let listen = fixed_listen(8378);
    let config = format!(
        "[coding.repos.\"acme/app\"]\npreview = {{ run = 'node app.js', port = 3000 }}\npictures = false
        {WEB}preview_listen = '{listen}'\npreview_url = 'https://*.preview.example.test'"
    );
    let world = World::new(&config).await;
    world.app.push("Add the app", &[("app.js", ECHO)]);
    let mut chat = world.chat_with_app().await;
    let ask = async |host: &str, path: &str, headers: &[(&str, &str)]| {
        let client = threadwright_http::client().no_proxy().redirect(reqwest::redirect::Policy::none());
        let request = client.build().unwrap().get(format!("http://{listen}{path}")).header("host", host);
        headers
            .iter()
            .fold(request, |request, (name, value)| request.header(*name, value.as_bytes()))
            .send()
            .await
            .unwrap()
    };
    let mut visits = Vec::new();
    for file in ["one", "two"] {
        let job = chat.command(&format!("touch {file}")).await.job();
        let given = chat.ok("job_preview", json!({ "job": job })).await;
        let link = reqwest::Url::parse(given.data("url").as_str().unwrap()).unwrap();
        let host = link.host_str().unwrap().to_owned();
        let cookie = ask(&host, link.path(), &[]).await.headers()["set-cookie"].to_str().unwrap().to_owned();
        assert!(
            cookie.ends_with("HttpOnly; SameSite=Lax; Secure") && host.ends_with(".preview.example.test")
        );
        visits.push((host, cookie.split(';').next().unwrap().to_owned()));
    }
    let [(host, cookie), (other_host, other_cookie)] = &visits[..] else { unreachable!() };
    let cookies = format!("{cookie}; cart=3; name=José; proxys_login=1; {other_cookie}");
    ask(host, "/", &[("cookie", cookie)]).await;
    let from_a_proxy = [("cookie", &*cookies), ("x-forwarded-user", "ada"), ("authorization", "Basic YTpi")];
    let seen: serde_json::Value = ask(host, "/", &from_a_proxy).await.json().await.unwrap();
    assert_eq!([&seen["cookie"], &seen["host"]], ["cart=3", "localhost:3000"]);
    assert!(seen["x-forwarded-user"].is_null() && seen["authorization"].is_null(), "{seen}");
    let other_origin = format!("https://{other_host}");
    let refused = [
        [("cookie", &**other_cookie), ("accept", "*/*")],
        [("cookie", cookie), ("origin", &other_origin)],
        [("cookie", cookie), ("sec-fetch-site", "same-site")],
        [("cookie", cookie), ("service-worker", "script")],
    ];
    for headers in refused {
        assert_eq!(ask(host, "/", &headers).await.status(), 404, "{headers:?}");
    }

    let job = chat.command("touch crash").await.job();
    let failed = chat.run("job_preview", json!({ "job": job })).await;
    failed
        .assert_has("`node app.js` ended (exit code 1) before it listened on port 3000.")
        .assert_has("no bread today");
    chat.stop().await;
    world.configure(&config.replace("*.", ""));
    assert!(
        world
            .printed(&["config", "check"], "")
            .contains("The `*` keeps one job's app from reading another's.")
    );
}
