//! What a person types and reads, through pipes.

use insta::assert_snapshot;

use crate::bot::Mode::Interactive;
use crate::support::Home;

#[test]
fn commands_and_their_mistakes() {
    let input = "\u{feff}say cats fix the \"x\" bug\r\n\n/SAY --loud to='guinea pigs' sed -i 's/a/b/' f\n\
        say cats\nstep running many\nstep a 1 c\n/sai x\nsome idle words\n#job-1\nexit\nsay too late\n";
    assert_snapshot!(Home::new().pipe(Interactive, input), @r#"
    Welcome. Try `help`.
    > say cats fix the "x" bug
    • cats: fix the "x" bug
    > /SAY --loud to='guinea pigs' sed -i 's/a/b/' f
    • guinea pigs: sed -i 's/a/b/' f
    > say cats
    ✗ `words` is missing. Usage: `say <to> <words> [loud]`
    > step running many
    ✗ `count` takes a whole number, such as 12.
    > step a 1 c
    ✗ There are more words than `step <state> <count>` takes. Put quotes around a value that has spaces.
    > /sai x
    ✗ There is no command `sai`. Did you mean `say`?
    > some idle words
    ✗ Nothing listens to you in `main`. Speak in the place of a job that is yours to steer, or use a command: `help` lists them.
    > #job-1
    ✗ To speak in a place, put your words after its name: `#job-3 also update the docs`.
    > exit
    "#);
}

#[test]
fn cards_are_answered_by_key() {
    let input =
        "y\ndeploy\nyes but not today\nask\ny\nn1 too risky\ny1\nb2\nb2 spaces, always\nb9\ndeploy\ny\n";
    assert_snapshot!(Home::new().pipe(Interactive, input), @r"
    Welcome. Try `help`.
    > y
    ✗ No card is open.
    > deploy
    ! Allow deploy?
      @local asks to run `deploy`.
      It goes live.
      Card 1, open until [time]
      [y1] Approve   [n1] Decline
      Type a key, then any reason or written answer, then Enter.
    > yes but not today
    ✗ To approve card 1, type `y` alone.
    > ask
    ! A question
      Tabs or spaces?
      Card 2, open until [time]
      [b1] Tabs   [b2] Write an answer
      Type a key, then any reason or written answer, then Enter.
    ✓ Asked.
    > y
    ✗ Several cards are open. Say which, as in `y1`.
    > n1 too risky
    ✗ Allow deploy?
      Declined by @local:
      > too risky
    ✗ `deploy` was not run. Declined by @local:
      > too risky
    > y1
    ✗ This card is already settled. Declined by @local:
      > too risky
    > b2
    ✗ `Write an answer` needs your words. Type them after its key, on the same line.
    > b2 spaces, always
    ✓ A question
      Answered by @local:
      > spaces, always
    > b9
    ✗ No button has the key `b9`. Keys last until you leave.
    > deploy
    ! Allow deploy?
      @local asks to run `deploy`.
      It goes live.
      Card 3, open until [time]
      [y3] Approve   [n3] Decline
      Type a key, then any reason or written answer, then Enter.
    > y
    ✓ Allow deploy?
      Approved by @local.
    ✓ Deployed.
    ");
}

#[test]
fn an_open_card_is_shown_again_after_the_welcome() {
    let home = Home::new();
    home.pipe(Interactive, "deploy\n");
    assert_snapshot!(home.pipe(Interactive, "y\n"), @r"
    Welcome. Try `help`.
    ! Allow deploy?
      @local asks to run `deploy`.
      It goes live.
      Card 1, open until [time]
      [y1] Approve   [n1] Decline
      Type a key, then any reason or written answer, then Enter.
    > y
    ✓ Allow deploy?
      Approved by @local.
    ✓ Deployed.
    ");
}

#[test]
fn attachments_are_shown_or_saved_and_buttons_pressed() {
    let home = Home::new();
    assert_snapshot!(home.pipe(Interactive, "report\na1\na1 'my copy.diff'\na1 config.toml\na2\nb1\nb1\n"), @r"
    Welcome. Try `help`.
    > report
    • Report
      One file changed:
      │ a.txt | 2 +-
      [a1] change.diff (a1 shows it, a1 PATH saves it)
      [b1] Deploy
    > a1
    • change.diff
      │ @@ -1 +1 @@
      │ -old
      │ +new \u{1b}[2J
    > a1 'my copy.diff'
    ✓ Saved `my copy.diff`.
    > a1 config.toml
    ✗ `config.toml` was not written: File exists (os error 17). Name a new file in a folder that you can write.
    > a2
    ✗ No recent attachment has the key `a2`. Keys last until you leave.
    > b1
    • Report
      It is deployed.
    ✓ Deployed.
    > b1
    ✗ That button no longer applies, so nothing was done.
    ");
    assert_eq!(home.read("my copy.diff"), "@@ -1 +1 @@\n-old\n+new \x1b[2J\n");
    assert!(home.read("config.toml").contains("[tiers]"));
}

#[test]
fn a_button_takes_its_long_text_after_its_key() {
    assert_snapshot!(Home::new().pipe(Interactive, "offer\nb1\nb1 dinner is served\n"), @r"
    Welcome. Try `help`.
    > offer
    • The cats are listening.
      [b1] Tell them
    > b1
    ✗ `Tell them` needs your words. Type them after its key, on the same line.
    > b1 dinner is served
    • cats: dinner is served
    ");
}

#[test]
fn progress_prints_only_its_news() {
    let input =
        "step queued 0\nstep running 2\n#job-1 /tmp is full\n#job-1 /say a b\nstep running 9\nstep done 10\n";
    assert_snapshot!(Home::new().pipe(Interactive, input), @r"
    Welcome. Try `help`.
    > step queued 0
    · #job-1 Job 1
      queued
      [b1] Release
    • See #job-1.
    > step running 2
    · #job-1 running
    · #job-1 step 1
    · #job-1 step 2
    • See #job-1.
    > #job-1 /tmp is full
    • #job-1 Heard:
      > /tmp is full
    > #job-1 /say a b
    • #job-1 a: b
    > step running 9
    · #job-1 (4 more)
    · #job-1 step 7
    · #job-1 step 8
    · #job-1 step 9
    • See #job-1.
    > step done 10
    · #job-1 step 10
    ✓ #job-1 done
    • See #job-1.
    ");
}

#[test]
fn nobody_can_drive_the_terminal() {
    let input = b"say a \x1b]0;title\x07 \xc2\x9b2J x\ry \xe2\x80\xaecba\n#job-1 \x1b[1A\xf0\x9f\x91\x8d\nsay a \xff\n";
    assert_snapshot!(Home::new().pipe(Interactive, input), @r"
    Welcome. Try `help`.
    > say a \u{1b}]0;title\u{7} \u{9b}2J x\u{d}y \u{202e}cba
    • a: \u{1b}]0;title\u{7} \u{9b}2J x\u{d}y \u{202e}cba
    > #job-1 \u{1b}[1A👍
    • #job-1 Heard:
      > \u{1b}[1A👍
    > say a �
    ✗ The line is not UTF-8, so nothing was done. Send it as UTF-8.
    ");
}

#[test]
fn a_password_in_a_url_is_not_echoed() {
    let shown = Home::new().pipe(Interactive, "add_it https://me:hunter2@example.com/a\n");
    assert!(shown.contains("> add_it https://[redacted]@example.com/a"), "{shown}");
}

#[test]
fn an_implied_argument_may_be_left_out_and_json_needs_no_quotes() {
    let input = r#"#hutch /say eat your hay
#hutch /say cats keep out
#hutch /say to=dogs keep out
with_json {"a": [1, "b c"]} loud
with_json '[1, 2]'
with_json word
with_json {"a": 1

"#;
    assert_snapshot!(Home::new().pipe(Interactive, input), @r#"
    Welcome. Try `help`.
    > #hutch /say eat your hay
    • #hutch guinea pigs: eat your hay
    > #hutch /say cats keep out
    • #hutch cats: keep out
    > #hutch /say to=dogs keep out
    • #hutch dogs: keep out
    > with_json {"a": [1, "b c"]} loud
    • {"a":[1,"b c"]}
    > with_json '[1, 2]'
    • [1,2]
    > with_json word
    • "word"
    > with_json {"a": 1
    ✗ `value` is not JSON: EOF while parsing an object at line 1 column 7.
    "#);
}

#[test]
fn a_commands_name_alone_in_a_place_is_that_command() {
    let heard =
        |line: &str| Home::new().pipe(Interactive, format!("step queued 0\n{line}\n")).contains("Heard:");
    assert_eq!(
        ["#job-1 with_json", "#job-1 with_json is broken", "#job-1 report"].map(heard),
        [false, true, true]
    );
}
