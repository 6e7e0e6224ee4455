//! What the built-in worker is told of its surroundings, and what its tools keep.

use base64::prelude::{BASE64_STANDARD, Engine};
use scripted_model::Script;

use crate::support::*;

fn results(script: &Script) -> String {
    let shown = script.tool_results().into_iter().map(|result| format!("> {}", result.text.trim_end()));
    stable(shown.collect::<Vec<_>>().join("\n"))
}

#[tokio::test]
async fn files_keep_what_read_does_not_show() {
    let (world, mut chat) = World::with_app("").await;
    let make = r"printf 'op\xe7\xe3o = 1\n' > latin; printf '\xef\xbb\xbfa\r\nb\nc' > mixed; chmod 750 mixed
        printf '\xff\xfea\0' > wide; ln -s mixed soft; ln mixed hard";
    let change = |old: &str, new: &str| json!({ "old": old, "new": new });
    let script = world
        .model
        .script("Change")
        .bash(make)
        .read("latin")
        .edit("latin", "1", "edição")
        .write("latin", "op\u{fffd}\u{fffd}o = 2\n")
        .edit("latin", "= 1", "= 2")
        .write("wide", "b")
        .write("soft", "a\nb\nc\nd\n")
        .call("edit", json!({ "path": "soft", "edits": [change("a", "lost"), change("absent", "x")] }))
        .call("edit", json!({ "path": "soft", "edits": [change("a", "A"), change("d\n", "D\n")] }))
        .bash("cat -A latin wide hard; echo; stat -c '%a %F' mixed soft")
        .say("Done.");
    chat.task("Change").await.assert_state("done");
    assert_snapshot!(results(&script), @"
    > (no output)
    > op��o = 1

    [this file is not UTF-8; each � stands for bytes in its own encoding]
    > latin was not changed: it is not UTF-8, and its encoding is not known, so only ASCII can be matched or written safely. For other characters, find out its encoding and use bash, with iconv for example.
    > Nothing was written: latin exists, and it is not UTF-8, and its encoding is not known, so only ASCII can be matched or written safely. For other characters, find out its encoding and use bash, with iconv for example.
    > Edited latin at line 1.
    > Nothing was written: wide is binary or UTF-16 (4 bytes). Use bash.
    > Wrote 11 bytes to soft. The file keeps its own line endings, byte order mark and final newline or lack of one. To change those, use bash.
    > soft was not changed: in edit 2, `old` is not in it. Read the file again.
    > Edited soft at lines 1, 4.
    > opM-gM-co = 2$
    M-^?M-~a^@M-oM-;M-?A^M$
    b$
    c$
    D
    750 regular file
    777 symbolic link
    ");
}

#[tokio::test]
async fn long_output_is_saved_whole() {
    let (world, mut chat) = World::with_app("").await;
    let script = world
        .model
        .script("Count")
        .bash("seq 50000; false")
        .bash("seq 50000 | cmp - /tmp/output-1.txt")
        .say("Done.");
    chat.task("Count").await.assert_state("done");
    let results = script.tool_results();
    assert!(results[0].text.ends_with("\n50000\n[the whole output is in /tmp/output-1.txt]\n[exit code 1]"));
    assert_eq!(results[1].text, "(no output)");
}

#[tokio::test]
async fn guides_are_shown_with_their_imports_and_a_folders_own_when_work_goes_there() {
    let (world, mut chat) = World::with_app("").await;
    let files = [
        ("AGENTS.md", "\u{feff}Be kind.\r\n"),
        (
            "CLAUDE.md",
            "@AGENTS.md\nSee @docs/style.md, not `see @README.md`, @/etc/passwd or @../etc/hosts.\n",
        ),
        ("docs/style.md", "Use tabs. @../CLAUDE.md\n"),
        (".claude/CLAUDE.md", "Be quick.\n"),
        (".claude/rules/tests.md", "Test it.\n"),
        ("api/AGENTS.md", "Keep the schema.\n"),
        ("api/v2/main.py", "pass\n"),
        ("web/CLAUDE.md", "No frameworks.\n"),
    ];
    world.app.push("Add guides", &files);
    let script = world
        .model
        .script("Look")
        .bash("echo webs")
        .read("api/v2/main.py")
        .read("api/v2/main.py")
        .bash("cd ./web && ls")
        .say("Done.");
    chat.task("Look").await.assert_state("done");
    assert_snapshot!(script.system_prompt().split_once("Begin\n\n").unwrap().1, @"
    The repository's AGENTS.md, to follow where it does not go against the host's rules:

    Be kind.

    The repository's CLAUDE.md, to follow where it does not go against the host's rules:

    @AGENTS.md
    See @docs/style.md, not `see @README.md`, @/etc/passwd or @../etc/hosts.

    The repository's docs/style.md, to follow where it does not go against the host's rules:

    Use tabs. @../CLAUDE.md

    The repository's .claude/CLAUDE.md, to follow where it does not go against the host's rules:

    Be quick.

    The repository's .claude/rules/tests.md, to follow where it does not go against the host's rules:

    Test it.

    These folders have an AGENTS.md or CLAUDE.md of their own, which comes first for the files under them: api, web
    ");
    assert_snapshot!(results(&script), @"
    > webs
    > pass


    The repository's api/AGENTS.md, to follow where it does not go against the host's rules:

    Keep the schema.
    > pass
    > CLAUDE.md

    The repository's web/CLAUDE.md, to follow where it does not go against the host's rules:

    No frameworks.
    ");
}

#[tokio::test]
async fn the_prompts_screenshot_command_works_with_no_card_and_a_large_picture_is_scaled() {
    let (world, mut chat) = World::with_app("").await;
    let prompt = world.model.script("Rest").say("Done.");
    chat.task("Rest").await;
    let prompt = prompt.system_prompt();
    let command =
        prompt.split('`').find(|code| code.contains("--screenshot")).expect("Chromium is installed");
    let command = command.replace("URL", "http://localhost:8123/").replace("1280,800", "2400,300");
    let serve = "(python3 -m http.server 8123 -b 127.0.0.1 &>/dev/null &); \
        curl -so /dev/null --retry 60 --retry-delay 1 --retry-connrefused localhost:8123";
    let script =
        world.model.script("Shoot").bash(&format!("{serve}; {command}")).read("/tmp/shot.png").say("Done.");
    chat.task("Shoot").await.assert_state("done");
    let (kind, data) = script.last_request().images().pop().unwrap_or_else(|| panic!("{}", results(&script)));
    // A JPEG's frame header gives 8 bits, the height and the width.
    let header = [0xff, 0xc0, 0, 17, 8, 0, 250, 0x07, 0xd0];
    let jpeg = BASE64_STANDARD.decode(data).unwrap();
    assert!(kind == "image/jpeg" && jpeg.windows(header.len()).any(|bytes| bytes == header));
    assert!(chat.seen("card").is_empty());
}
