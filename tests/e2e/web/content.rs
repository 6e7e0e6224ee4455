//! What the page shows of a job, whatever its worker wrote.

mod markdown;
mod navigation;

use scripted_model::{Call, ScriptedModel};

use super::*;

const LOGIN: &str = r#"import time

from app.users import find_user

MAX_ATTEMPTS = 100


def log_in(name: str, password: str) -> Session:
    """Start a session, or raise."""
    user = find_user(name)
    if not user or not user.check(password):
        raise LoginError("Wrong name or password")
    return Session(user, started=time.time())
"#;

const THROTTLE: &str = r#"import time
from collections import defaultdict

WINDOW = 15 * 60  # seconds
_failures = defaultdict(list)


def recent_failures(name: str) -> int:
    cutoff = time.time() - WINDOW
    return sum(at > cutoff for at in _failures[name])


def note_failure(name: str) -> None:
    _failures[name].append(time.time())
"#;

#[tokio::test]
async fn an_owner_sees_the_verdict_first_and_then_all_that_is_behind_it() {
    let checks = r#"checks = ["python3 -m compileall -q app", "git diff --check HEAD~1"]"#;
    let (world, mut chat) = World::with_app(&format!("[coding.repos.\"acme/app\"]\n{checks}\n{WEB}")).await;
    world.app.push("Add the login", &[("app/login.py", LOGIN), (".gitignore", "__pycache__\n")]);
    let guard = "    if throttle.recent_failures(name) >= MAX_ATTEMPTS:\n        raise LoginError(\"Too \
        many attempts\")\n";
    let login =
        LOGIN.replace("= 100", "= 5").replace("from app.users", "from app import throttle\nfrom app.users");
    let login = login.replace("    user = ", &format!("{guard}    user = "));
    let login = login.replace("password):\n", "password):\n        throttle.note_failure(name)\n");
    world
        .model
        .script("Lock an account")
        .step("I will start with the login code.", [Call::new("read", json!({ "path": "app/login.py" }))])
        .bash("grep -rn MAX_ATTEMPTS tests")
        .write("app/throttle.py", THROTTLE)
        .bash("git add -A && git commit -qm 'Count failed logins'")
        .write("app/login.py", &login)
        .bash("git commit -qam 'Lock an account after five failures' && git clean -fd")
        .say("Logins now fail after five wrong passwords in 15 minutes. The count is in `app/throttle.py`, in memory.");
    chat.start_task("Lock an account after five failed logins").await;
    let card = chat.card("hold").await;
    chat.answer(&card, "approve").await;
    let report = chat.ended(1).await;

    let browser = Browser::at(&link_in(report.text())).await;
    assert_snapshot!(stable(browser.text("main").await), @"
    Checks passed, nothing flagged
    Push lands it on main.
    Checks
    2 passed
    Flags
    None
    2 files
    +19 −1
    Checks run by the bot on a clean checkout
    python3 -m compileall -q app
    Passed · exit code 0 · <time>
    git diff --check HEAD~1
    Passed · exit code 0 · <time>
    Files
    app/login.py
    +5 −1
    app/throttle.py
    +14
    Commits
    Count failed logins
    <short> · Threadwright
    Lock an account after five failures
    <short> · Threadwright
    Commit
    <sha>
    Base
    <short>
    Branch
    main
    Remote
    <world>/forge/acme/app.git
    The worker's summary not checked by the bot
    Logins now fail after five wrong passwords in 15 minutes. The count is in app/throttle.py, in memory.
    ");
    assert_eq!(
        browser.each(".verdict, #checks", "getBoundingClientRect().bottom < innerHeight").await,
        ["true"; 2]
    );
    assert!(browser.text("#commits").await.contains(report.sha()));
    browser.inspect("summary").await;

    browser.click("#files a").await;
    assert_snapshot!(browser.each("#file-0 .lines > div", "className[0] + ` ${it.dataset.old},${it.dataset.new} ` + it.textContent").await.join("\n"), @r#"
    h , @@ -1,13 +1,17 @@
    s 1,1 import time
    s 2,2 
    p ,3 from app import throttle
    s 3,4 from app.users import find_user
    s 4,5 
    m 5, MAX_ATTEMPTS = 100
    p ,6 MAX_ATTEMPTS = 5
    s 6,7 
    s 7,8 
    s 8,9 def log_in(name: str, password: str) -> Session:
    s 9,10     """Start a session, or raise."""
    p ,11     if throttle.recent_failures(name) >= MAX_ATTEMPTS:
    p ,12         raise LoginError("Too many attempts")
    s 10,13     user = find_user(name)
    s 11,14     if not user or not user.check(password):
    p ,15         throttle.note_failure(name)
    s 12,16         raise LoginError("Wrong name or password")
    s 13,17     return Session(user, started=time.time())
    "#);
    assert_eq!(browser.each("#file-0 .changed", "textContent").await, ["100", "5"]);
    assert!(
        browser.text("#file-1 .keyword").await.contains("def")
            && browser.text("#file-1 .comment").await.contains("seconds")
    );
    browser.tab("diff").await;
    browser.inspect("diff").await;

    browser.tab("transcript").await;
    browser.click(".call:has(.bad) summary").await;
    assert_snapshot!(browser.text("main").await, @"
    The worker's words and its tools' output. The bot has not checked them.
    The worker is told
    Lock an account after five failed logins
    The worker says
    I will start with the login code.
    read app/login.py
    bash grep -rn MAX_ATTEMPTS tests
    command
    grep -rn MAX_ATTEMPTS tests
    error
    grep: tests: No such file or directory
    [exit code 2]
    write app/throttle.py
    bash git add -A && git commit -qm 'Count failed logins'
    write app/login.py
    bash git commit -qam 'Lock an account after five failures' && git clean -fd
    The worker says
    Logins now fail after five wrong passwords in 15 minutes. The count is in app/throttle.py, in memory.
    ");
    browser.eval("scrollTo(0, 0)").await;
    browser.inspect("transcript").await;

    chat.ship(&report).await;
    browser.tab("timeline").await;
    assert_snapshot!(stable(browser.text(".timeline p").await), @"
    local started the job
    local approved a held call
    git commit -qam 'Lock an account after five failures' && git clean -fd
    No check failed on <short>
    Reported <short>
    The work ended. Checks passed, nothing flagged
    local approved the push of <short>
    local pushed <short> to main
    ");
    browser.inspect("timeline").await;

    browser.devtools("Emulation.setScriptExecutionDisabled", json!({ "value": true })).await;
    browser.tab("summary").await;
    assert!(
        browser.text(".verdict").await.starts_with("Pushed") && browser.text("footer").await.contains("UTC")
    );
}

#[tokio::test]
async fn markup_stays_text_and_secrets_and_hidden_characters_do_not_hide() {
    const MARKUP: &str = r#""><img src=x onerror=alert(1)><script>alert(2)<\script><h6>&amp;"#;
    let closing = "</span></pre></div></script></style><h6>";
    let config = format!("[coding.repos.\"acme/app\"]\nchecks = [\"cat *.html; false\"]\nrepairs = 0\n{WEB}");
    let (world, mut chat) = World::with_app(&config).await;
    let (key, long) = (ScriptedModel::KEY, "w".repeat(200));
    let all = format!("{MARKUP}{closing} a\u{202e}b\u{200b}c {key} {long}");
    let name = format!(".ci/{long}/{MARKUP}\u{202e}.html");
    let (head, tail) = key.split_at(4);
    let token = "ghp_$(printf a1B2%.0s {1..9})";
    world
        .model
        .script("Mark up")
        .step(
            &all,
            [
                Call::new("write", json!({ "path": "page.html", "content": all })),
                Call::new(MARKUP, json!({ closing: MARKUP })),
            ],
        )
        .write(&name, &format!("{}far right\r\n", " ".repeat(400)))
        .bash(&format!(
            "echo {head}''{tail} {token} >> page.html; cat page.html; git add -A; git commit -qF page.html"
        ))
        .ask(&all, &[])
        .say(&format!("[a link](ftp://example.test) `{all}`"));
    chat.start_task(&format!("Mark up {all}")).await;
    let question = chat.card("question").await;
    let browser = Browser::at(&link_to(&mut chat, 1).await).await;
    assert!(browser.text(".card").await.contains(MARKUP));
    browser.inspect("markup-card").await;
    chat.answer_with(&question, "answer", Some(&all)).await;
    chat.ended(1).await;

    let places = [
        ("summary", &["h1", "#checks", "#files", "#commits", "#request", "#account", "#flags"][..]),
        ("diff", &[".file > summary", ".lines", "#file-list"]),
        ("timeline", &[".timeline"]),
        ("transcript", &[".told", ".said", ".call summary", ".call dd"]),
    ];
    for (view, selectors) in places {
        browser.tab(view).await;
        browser.each("details", "open = true").await;
        browser.each("#file-list", "showPopover()").await;
        for selector in selectors {
            // A flag keeps only the end of a long path, and a path's backslash is doubled.
            let text = browser.text(selector).await.replace(r"\\", r"\");
            assert!(text.contains(&MARKUP[20..]), "{view} {selector}: {text}");
        }
        let foreign = "img, h6, [onerror], main script, main style, a[href]:not([href^='?'], [href^='#'])";
        assert_eq!(browser.each(foreign, "outerHTML").await, [""; 0], "{view}");
        assert!(browser.text("main .revealed").await.contains("\\u{202e}\n\\u{200b}"), "{view}");
        let source = browser.each("html", "outerHTML").await.concat();
        assert!(source.contains("[redacted]"), "{view}");
        for hidden in [key, "a1B2a1B2", "\u{202e}", "\u{200b}"] {
            assert!(!source.contains(hidden), "{view} holds {hidden:?}");
        }
        browser.inspect(&format!("markup-{view}")).await;
        browser.each("#file-list", "hidePopover()").await;
    }
    browser.tab("summary").await;
    assert!(
        browser.text("#flags").await.contains("Adds invisible or direction-changing characters: page.html")
    );

    // The controls: had markup got in, the policy would have stopped it, and these checks would have seen it.
    let smuggled = format!("<img src=x><pre style='color: red'>{long}</pre><svg width=900></svg>");
    browser.eval(&format!("document.body.insertAdjacentHTML('beforeend', {})", json!(smuggled))).await;
    browser.eval("document.querySelector('img').decode().catch(() => {})").await;
    assert!(browser.complaints().await.concat().contains("Content Security Policy"));
    assert!(browser.overflow(Screen::Phone).await.contains(&"the page".to_owned()));
}

#[tokio::test]
async fn a_diff_of_20000_lines_comes_in_light_pages_that_miss_nothing() {
    let (_world, mut chat) = World::with_app(WEB).await;
    let change = "seq -f 'line %g' 20000 > big.txt; seq -f 'const a = f(%g, \"text\");' 300 > code.js
        yes x | head -100000 | tr -d '\\n' > minified.txt; mkdir z; for n in $(seq 500); do echo $n > z/$n; done";
    let browser = Browser::at(&link_in(chat.reported(change).await.text())).await;
    assert_snapshot!(browser.text(".tiles a:last-child, #files .more").await, @"
    503 files
    +20,801 −0
    473 more files
    ");
    browser.click("#files a:nth-child(2)").await;
    assert_eq!(
        browser.each("#file-1 > summary", "getBoundingClientRect().top < innerHeight / 2").await,
        ["true"]
    );

    browser.tab("diff").await;
    browser.inspect("large").await;
    browser.eval("scrollTo(0, 9000)").await;
    assert_eq!(
        browser.each("#file-0 > summary", "getBoundingClientRect().top").await,
        ["44"],
        "the name stays in sight"
    );
    let (mut lines, mut pages) = (Vec::new(), 1);
    loop {
        lines.extend(browser.each(".lines ins", "textContent").await);
        let elements = browser.eval("document.querySelectorAll('*').length").await;
        assert!(elements.as_u64().unwrap() < 20_000, "page {pages} has {elements} elements");
        assert_eq!(browser.overflow(Screen::Phone).await, [""; 0], "page {pages}");
        if browser.each("[aria-label=Next][href]", "href").await.is_empty() {
            break;
        }
        browser.click(".pager:last-child [aria-label=Next]").await;
        pages += 1;
        browser.wait_for(".pager", &format!("\n{pages} of")).await;
    }
    assert!(lines[..20_000].iter().cloned().eq((1..=20_000).map(|number| format!("line {number}"))));
    let (minified, small) = lines[20_300..].split_at(lines.len() - 20_800);
    assert_eq!((minified.concat().len(), small.len()), (100_000, 500));
}

#[tokio::test]
async fn what_cannot_be_shown_says_so() {
    let (_world, mut chat) = World::with_app(WEB).await;
    let change =
        "git mv README.md READ.md; chmod +x greeting.txt; head -c 9 /dev/zero > blob; ln -s blob link
        head -c 6000000 /dev/zero | tr '\\0' x > vast.txt; echo small > z.txt";
    chat.command(change).await;
    let browser = Browser::at(&link_to(&mut chat, 1).await).await;
    assert!(browser.text("#flags").await.contains("too large to show whole"));
    browser.tab("diff").await;
    assert_snapshot!(browser.text(".file").await, @"
    READ.md
    from README.md
    No lines changed.
    blob
    binary, 9 bytes
    Its content cannot be shown.
    greeting.txt
    plain file → executable
    No lines changed.
    link
    symlink
    +1
    @@ -0,0 +1 @@
    blob
     No newline at end of file
    vast.txt
    +1
    @@ -0,0 +1 @@
    Lines are missing here, since the diff is too large to show whole. job_export has all of it.
    z.txt
    +1
    Lines are missing here, since the diff is too large to show whole. job_export has all of it.
    ");
    browser.tab("transcript").await;
    assert_snapshot!(browser.text("main").await, @"No model has worked on this job.");
}
