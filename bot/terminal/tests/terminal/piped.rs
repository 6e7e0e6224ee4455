//! What a person types and reads, through pipes.

use insta::assert_snapshot;

use crate::support::Home;

#[test]
fn commands_and_their_mistakes() {
    let input = "\u{feff}say cats fix the \"x\" bug\r\n\n/SAY --loud to='guinea pigs' sed -i 's/a/b/' f\n\
        say cats\nstep running many\nstep a 1 c\n/sai x\nsome idle words\n#job-1\nexit\nsay too late\n";
    assert_snapshot!(Home::new().pipe(&[], input), @"");
}

#[test]
fn cards_are_answered_by_key() {
    let input =
        "y\ndeploy\nyes but not today\nask\ny\nn1 too risky\ny1\nb2\nb2 spaces, always\nb9\ndeploy\ny\n";
    assert_snapshot!(Home::new().pipe(&[], input), @"");
}

#[test]
fn an_open_card_is_shown_again_after_the_welcome() {
    let home = Home::new();
    home.pipe(&[], "deploy\n");
    assert_snapshot!(home.pipe(&[], "y\n"), @"");
}

#[test]
fn attachments_are_shown_or_saved_and_buttons_pressed() {
    let home = Home::new();
    assert_snapshot!(home.pipe(&[], "report\na1\na1 'my copy.diff'\na1 config.toml\na2\nb1\nb1\n"), @"");
    let read = |name: &str| std::fs::read_to_string(home.0.path().join(name)).unwrap();
    assert_eq!(read("my copy.diff"), "@@ -1 +1 @@\n-old\n+new \x1b[2J\n");
    assert!(read("config.toml").contains("[tiers]"));
}

#[test]
fn progress_prints_only_its_news() {
    let input =
        "step queued 0\nstep running 2\n#job-1 /tmp is full\n#job-1 /say a b\nstep running 9\nstep done 10\n";
    assert_snapshot!(Home::new().pipe(&[], input), @"");
}

#[test]
fn nobody_can_drive_the_terminal() {
    let input = b"say a \x1b]0;title\x07 \xc2\x9b2J x\ry \xe2\x80\xaecba\n#job-1 \x1b[1A\xf0\x9f\x91\x8d\nsay a \xff\n";
    assert_snapshot!(Home::new().pipe(&[], input), @"");
}
