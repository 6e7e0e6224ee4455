//! The JSON lines that scripts rely on.

use std::io::{BufRead, BufReader, Write};

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::bot::{ERRORS, Mode};
use crate::support::{Home, Process};

/// The output for this input, without the ids that are random.
fn events(home: &Home, input: impl AsRef<[u8]>) -> String {
    let lines = home.pipe(Mode::Json, input);
    lines.lines().map(|line| shown(serde_json::from_str(line).unwrap())).collect::<Vec<_>>().join("\n")
}

fn shown(mut event: Value) -> String {
    let fields = event.as_object_mut().unwrap();
    fields.remove("ref");
    let name = fields.remove("event").unwrap();
    let buttons = fields.get_mut("buttons").and_then(Value::as_array_mut);
    buttons.into_iter().flatten().for_each(|button| button["id"] = json!("…"));
    event.sort_all_objects();
    format!("{} {event}", name.as_str().unwrap())
}

#[test]
fn every_command_gets_one_result_in_order() {
    let input = r#"{"command":"say","args":{"to":"cats","words":"hi"},"id":1}
        {"command":"sai","id":"two"}
        {"command":"say","args":{"to":"cats"}}
        {"command":"/report","id":[4],"unheard_of":true,"place":null}
        {"command":"say","args":[1]}
        {"command":"help","user":{}}
        {"command":true}"#;
    assert_snapshot!(events(&Home::new(), input), @r#"
    ready {}
    result {"command":"say","data":{"to":"cats","words":"hi"},"id":1,"ok":true,"place":"main","text":"cats: hi","user":"local"}
    result {"command":"sai","data":{},"id":"two","line":2,"ok":false,"place":"main","text":"There is no command `sai`. Did you mean `say`?","user":"local"}
    result {"command":"say","data":{},"line":3,"ok":false,"place":"main","text":"`words` is missing. Usage: `say <to> <words> [loud]`","user":"local"}
    result {"buttons":[{"id":"…","label":"Deploy"}],"command":"report","data":{},"files":[{"name":"change.diff","text":"@@ -1 +1 @@\n-old\n+new \u001b[2J\n"}],"id":[4],"ok":true,"place":"main","text":"Report\nOne file changed:\n    a.txt | 2 +-","title":"Report","user":"local"}
    result {"command":"say","data":{},"line":5,"ok":false,"place":"main","text":"The arguments must be an object of names and values.","user":"local"}
    result {"command":"help","data":{},"line":6,"ok":false,"place":"main","text":"`user` must be a string of 1 to 200 characters, or a whole number.","user":"local"}
    result {"command":"true","data":{},"line":7,"ok":false,"place":"main","text":"`command` must be a string of 1 to 200 characters, or a whole number.","user":"local"}
    "#);
}

#[test]
fn users_and_roles_pass_the_gate() {
    let home = Home::new();
    assert_snapshot!(events(&home, r#"{"command":"deploy","user":400}"#), @r#"
    ready {}
    result {"command":"deploy","data":{},"line":1,"ok":false,"place":"main","text":"`deploy` is for admins, and your tier is member. An owner can add your id, `400`, under `[tiers]` in the config.","user":"400"}
    "#);
    assert_snapshot!(events(&home, r#"{"command":"deploy","user":"500","roles":[300],"place":"ops"}"#), @r#"
    ready {}
    card {"buttons":[{"id":"…","label":"Approve"},{"id":"…","label":"Decline"}],"card":"1","choices":["approve","decline"],"data":{"args":{},"command":"deploy"},"kind":"hold","place":"ops","text":"Allow deploy?\n@500 asks to run `deploy`.\nIt goes live.\nCard 1, open until [time]","title":"Allow deploy?"}
    "#);
    assert_snapshot!(events(&home, r#"{"card":1,"choice":"approve","user":500,"roles":["300"]}"#).lines().last().unwrap(), @r#"error {"card":"1","data":{},"line":1,"ok":false,"place":"main","text":"Only owners can answer this card.","user":"500"}"#);
}

#[test]
fn bad_lines_are_named_and_the_process_goes_on() {
    let huge = format!("{{\"text\":\"{}\"}}\n", "x".repeat(17 << 20));
    let input: [&[u8]; 5] = [
        b"\xef\xbb\xbf[]\r\n\r\n  \nhelp\n{}\n{\"card\":\"x\",\"choice\":\"approve\"}\n{\"card\":9}\n",
        b"{\"card\":9,\"choice\":\"approve\",\"id\":7}\n{\"button\":\"none\"}\n{\"text\":\"caf\xe9\"}\n",
        huge.as_bytes(),
        b"{\"text\":\"x\",\"roles\":\"300\"}\n",
        b"{\"text\":\" \"}",
    ];
    assert_snapshot!(events(&Home::new(), input.concat()), @r#"
    ready {}
    error {"data":{},"line":1,"ok":false,"place":"main","text":"The line is not a JSON object. Send one object a line, such as {\"command\":\"help\"}.","user":"local"}
    error {"data":{},"line":4,"ok":false,"place":"main","text":"The line is not JSON (expected value at column 1). Send one object a line, such as {\"command\":\"help\"}.","user":"local"}
    error {"data":{},"line":5,"ok":false,"place":"main","text":"The line has none of `command`, `text`, `card` and `button`. Send one object a line, such as {\"command\":\"help\"}.","user":"local"}
    error {"card":"x","data":{},"line":6,"ok":false,"place":"main","text":"That is not a card's id. `card_list` shows the open cards.","user":"local"}
    error {"card":"9","data":{},"line":7,"ok":false,"place":"main","text":"`choice` is missing. Give one of the card's `choices`.","user":"local"}
    error {"card":"9","data":{},"id":7,"line":8,"ok":false,"place":"main","text":"There is no card 9. `card_list` shows the open ones.","user":"local"}
    error {"button":"none","data":{},"line":9,"ok":false,"place":"main","text":"That button no longer applies, so nothing was done.","user":"local"}
    error {"data":{},"line":10,"ok":false,"place":"main","text":"The line is not UTF-8, so nothing was done. Send it as UTF-8.","user":"local"}
    error {"data":{},"line":11,"ok":false,"place":"main","text":"The line is over 16 MiB, so nothing was done. Send less.","user":"local"}
    error {"data":{},"line":12,"ok":false,"place":"main","text":"`roles` must be a list of ids, such as [\"300\"].","user":"local"}
    error {"data":{},"line":13,"ok":false,"place":"main","text":"`text` is blank. Give the words to say.","user":"local"}
    "#);

    let commands = b"\xef\xbb\xbf{\"command\":\"say\",\"args\":{\"to\":\"\xe9\",\"words\":\"x\"}}\r\n\
        {\"command\":\"release\"}\r\n";
    let results = events(&Home::new(), commands);
    assert!(results.contains(r#""command":"say","data":{},"line":1,"ok":false"#), "{results}");
    assert!(results.contains("Released."), "{results}");
}

#[test]
fn output_holds_nothing_that_breaks_a_line_or_drives_a_terminal() {
    let words = "a\u{2028}b\u{85}c\u{9b}d\x1b[2J\ne 日本語";
    let home = Home::new();
    let mut script = home.json();
    script.say(json!({ "command": "say", "args": { "to": "all", "words": words } }));
    let line = script.line();
    assert!(!line.contains(|c: char| c.is_control() || c == '\u{2028}'), "{line:?}");
    assert_eq!(serde_json::from_str::<Value>(&line).unwrap()["data"]["words"], words);
}

#[test]
fn a_held_command_blocks_nothing_and_outlives_a_kill() {
    let home = Home::new();
    let mut script = home.json();
    script.say(json!({ "command": "deploy", "id": "held" }));
    script.say(json!({ "command": "help" }));
    let card = script.next("card");
    assert_eq!(script.next("result")["command"], "help");
    // A refusal is printed only once all before it is marked as delivered.
    script.say(json!({}));
    script.next("error");
    drop(script);

    let mut script = home.json();
    let again = script.next("card");
    assert_eq!((&again["card"], &again["buttons"]), (&card["card"], &card["buttons"]));
    script.say(json!({ "card": card["card"], "choice": "decline", "note": "not today" }));
    script.say(json!({ "card": card["card"], "choice": "approve" }));
    let mut rest: Vec<String> =
        script.finish().iter().map(|line| shown(serde_json::from_str(line).unwrap())).collect();
    rest.sort();
    assert_snapshot!(rest.join("\n"), @r#"
    card_settled {"card":"1","choice":"decline","data":{"args":{},"command":"deploy"},"kind":"hold","note":"not today","place":"main","state":"answered","text":"Allow deploy?\n@local asks to run `deploy`.\nIt goes live.\nDeclined by @local:\n> not today","title":"Allow deploy?","user":"local"}
    error {"card":"1","data":{},"line":2,"ok":false,"place":"main","text":"This card is already settled. Declined by @local:\n> not today","user":"local"}
    result {"command":"deploy","data":{"card":"1"},"id":"held","ok":false,"place":"main","text":"`deploy` was not run. Declined by @local:\n> not today","user":"local"}
    "#);
}

#[test]
fn commands_wait_their_turn_but_urgent_ones_answers_and_other_people_do_not() {
    let home = Home::new();
    let mut script = home.json();
    script.say(json!({ "command": "ask" }));
    script.next("card");
    script.next("result");
    script.say(json!({ "command": "wait" }));
    script.say(json!({ "command": "help", "id": "queued" }));
    script.next("message");

    script.say(json!({ "command": "help", "user": "400", "id": "other person" }));
    assert_eq!(script.next("result")["id"], "other person");
    script.say(json!({ "command": "help", "place": "ops", "id": "other place" }));
    assert_eq!(script.next("result")["id"], "other place");
    script.say(json!({ "card": "1", "choice": "tabs" }));
    assert_eq!(script.next("card_settled")["choice"], "tabs");

    script.say(json!({ "command": "release" }));
    let mut order: Vec<Value> = (0..3).map(|_| script.next("result")["command"].clone()).collect();
    order.retain(|command| command != "release");
    assert_eq!(order, ["wait", "help"]);
    assert_eq!(script.finish(), [""; 0]);
}

#[test]
fn buttons_run_commands_and_edits_are_not_results() {
    let home = Home::new();
    let mut script = home.json();
    script.say(json!({ "command": "report" }));
    let report = script.next("result");
    let press = json!({ "button": report["buttons"][0]["id"], "id": "press" });
    script.say(press.clone());
    let edited = script.next("edited");
    assert_eq!(edited["ref"], report["ref"]);
    assert_snapshot!([shown(edited), shown(script.next("result"))].join("\n"), @r#"
    edited {"data":{},"place":"main","text":"Report\nOne file changed:\n    a.txt | 2 +-\nIt is deployed.","title":"Report"}
    result {"command":"deploy","data":{},"id":"press","ok":true,"place":"main","text":"Deployed.","user":"local"}
    "#);
    script.say(press);
    assert_eq!(script.next("error")["text"], "That button no longer applies, so nothing was done.");
}

#[test]
fn a_button_takes_its_long_text_as_a_note() {
    let home = Home::new();
    let mut script = home.json();
    script.say(json!({ "command": "offer" }));
    let button = script.next("result")["buttons"][0]["id"].clone();
    script.say(json!({ "button": button }));
    assert_eq!(script.next("error")["text"], "`Tell them` needs your words: give them as `note`.");
    script.say(json!({ "button": button, "note": "dinner" }));
    assert_eq!(script.next("result")["text"], "cats: dinner");
}

#[test]
fn a_thread_is_spoken_in_by_its_place() {
    let home = Home::new();
    assert_snapshot!(events(&home, r#"{"command":"step","args":{"state":"queued","count":0}}"#), @r#"
    ready {}
    progress {"buttons":[{"id":"…","label":"Release"}],"data":{"job":1,"state":"queued","step_count":0,"steps":[]},"place":"job-1","text":"Job 1\nqueued","title":"Job 1"}
    result {"command":"step","data":{},"ok":true,"place":"main","text":"See #job-1.","user":"local"}
    "#);
    assert_snapshot!(events(&home, r#"{"text":"also the docs","place":"job-1"}"#), @r#"
    ready {}
    message {"data":{},"place":"job-1","text":"Heard:\n> also the docs"}
    "#);
    assert_snapshot!(events(&home, r#"{"text":"anyone?"}"#), @r#"
    ready {}
    error {"data":{},"line":1,"ok":false,"place":"main","text":"Nothing listens to you in `main`. Speak in the place of a job that is yours to steer, or use a command: `help` lists them.","user":"local"}
    "#);
}

#[test]
fn the_end_of_input_waits_for_work() {
    let input = "{\"command\":\"say\",\"args\":{\"to\":\"a\",\"words\":\"b\"}}\n".repeat(40);
    assert_eq!(events(&Home::new(), input).matches(r#""ok":true"#).count(), 40);
}

#[test]
fn a_stop_with_input_still_open_answers_every_command() {
    let home = Home::new();
    let mut script = home.json();
    script.send("{\"command\":\"wait\"}\n{\"command\":\"help\"}\n");
    script.next("message");
    script.say(json!({}));
    script.next("error");
    script.process.terminate();
    script.process.ends_cleanly();
    assert_snapshot!([shown(script.next("result")), shown(script.next("result"))].join("\n"), @r#"
    result {"command":"wait","data":{},"ok":false,"place":"main","text":"Cut short.","user":"local"}
    result {"command":"help","data":{},"line":2,"ok":false,"place":"main","text":"The bot is shutting down. Try again once it is back.","user":"local"}
    "#);
}

#[test]
fn a_closed_output_ends_the_process_and_loses_nothing() {
    let home = Home::new();
    let mut process = Process(home.command(Mode::Json).spawn().unwrap());
    BufReader::new(process.0.stderr.take().unwrap()).read_line(&mut String::new()).unwrap();
    writeln!(process.0.stdin.as_mut().unwrap(), r#"{{"command":"release","id":"kept"}}"#).unwrap();
    process.ends_cleanly();
    assert_snapshot!(events(&home, ""), @r#"
    ready {}
    result {"command":"release","data":{},"id":"kept","ok":true,"place":"main","text":"Released.","user":"local"}
    "#);
}

#[test]
fn a_host_that_cannot_start_is_never_ready() {
    let home = Home::new();
    let _first = home.json();
    let second = home.command(Mode::Json).output().unwrap();
    assert_eq!((second.status.code(), second.stderr.len()), (Some(1), 0));
    assert!(home.read(ERRORS).starts_with("Another Threadwright is using"));
}

#[test]
fn a_line_whose_files_cannot_be_sent_says_nothing() {
    let input = r#"{"text":"see","files":["no-such.png"],"place":"job-1"}
        {"files":["."],"place":"job-1"}"#;
    let (home, no_list) = (Home::new(), r#"{"text":"see","files":"one.png"}"#);
    assert_snapshot!(format!("{}\n{}", events(&home, input), events(&home, no_list)), @r#"
    ready {}
    error {"data":{},"line":1,"ok":false,"place":"job-1","text":"The file `no-such.png` cannot be sent (No such file or directory (os error 2)), so nothing was said.","user":"local"}
    error {"data":{},"line":2,"ok":false,"place":"job-1","text":"The file `.` cannot be sent (it is not a regular file), so nothing was said.","user":"local"}
    ready {}
    error {"data":{},"line":1,"ok":false,"place":"main","text":"`files` must be a list of paths, such as [\"shot.png\"].","user":"local"}
    "#);
}
