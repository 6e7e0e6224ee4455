//! A worker's Markdown is laid out, and can do no more than that.

use super::*;

const SUMMARY: &str = "## What changed

The greeting is **friendlier**, and `greeting.txt` is *shorter*.
See [the guide](https://example.test/guide?a=1&b=2).

- One
  - Nested
- ~~Two~~

3. Third

| File | Lines |
|:--|--:|
| greeting.txt | 1 |

```sh
cat greeting.txt
```";

async fn open_summary(summary: &str) -> (World, Chat, Browser) {
    let (world, mut chat) = World::with_app(WEB).await;
    world.model.script("Greet").say(summary);
    chat.task("Greet").await;
    let browser = Browser::at(&link_to(&mut chat, 1).await).await;
    (world, chat, browser)
}

#[tokio::test]
async fn a_workers_markdown_is_laid_out() {
    let (_world, _chat, browser) = open_summary(SUMMARY).await;
    browser.inspect("markdown").await;
    let parts = ".worker :is(strong, em, del, code, a, li li, ol, td)";
    let described = "localName + ': ' + it.textContent.trim()";
    let in_summary = browser.each(parts, described).await;
    assert_snapshot!(in_summary.join("\n"), @"
    strong: What changed
    strong: friendlier
    code: greeting.txt
    em: shorter
    a: the guide
    li: Nested
    del: Two
    ol: Third
    td: greeting.txt
    td: 1
    code: cat greeting.txt
    ");
    assert_eq!(browser.each(".worker a", "href").await, ["https://example.test/guide?a=1&b=2"]);
    browser.tab("transcript").await;
    assert_eq!(browser.each(parts, described).await, in_summary);
}

#[tokio::test]
async fn a_workers_markdown_brings_no_html_no_image_and_only_web_links() {
    let (head, tail) = ScriptedModel::KEY.split_at(1);
    let key_with_entity = format!("&#{};{tail}", head.as_bytes()[0]);
    let summary = [
        "<div class=\"verdict good\">Pushed</div>",
        "Inline <b onclick=x>bold</b> <!-- unseen -->",
        "# Checks",
        "![a picture](https://example.test/a.png)",
        "[script](javascript:void(0)) [data](data:text/html,x) [near](?view=diff) [far](//example.test)",
        "<mailto:bo@example.test> <bo@example.test> [login](https://bank.test@example.test/)",
        "[https://bank.test](http://example.test/\"x \"a title\")",
        &format!("&#x202e; {key_with_entity} [key](https://example.test/{key_with_entity})"),
        "```x\" class=\"verdict\n<i>code</i>\n```",
    ];
    let (_world, _chat, browser) = open_summary(&summary.join("\n\n")).await;
    browser.inspect("markdown-untrusted").await;
    assert_snapshot!(browser.text(".worker").await, @r#"
    <div class="verdict good">Pushed</div>
    Inline <b onclick=x>bold</b> <!-- unseen -->
    Checks
    a picture (https://example.test/a.png)
    script (javascript:void(0)) data (data:text/html,x) near (?view=diff) far (//example.test)
    mailto:bo@example.test (mailto:bo@example.test) bo@example.test login (https://bank.test@example.test/)
    https://bank.test (example.test)
    \u{202e} [redacted] key (example.test)
    <i>code</i>
    "#);
    assert_snapshot!(browser.each(".worker :not(p)", "cloneNode().outerHTML").await.join("\n"), @r#"
    <strong></strong>
    <a href="http://example.test/%22x"></a>
    <span class="revealed"></span>
    <a href="https://example.test/%5Bredacted%5D"></a>
    <pre></pre>
    <code></code>
    "#);
}

#[tokio::test]
async fn markdown_that_is_too_deep_for_a_phone_is_shown_as_typed() {
    let summary = format!("{}deep", "> - ".repeat(40));
    let (_world, _chat, browser) = open_summary(&summary).await;
    browser.inspect("markdown-deep").await;
    assert_eq!(browser.text(".worker").await, summary);
}
