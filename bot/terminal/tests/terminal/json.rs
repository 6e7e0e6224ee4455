//! The JSON lines that scripts rely on.

use std::io::{BufRead, BufReader, Write};

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Home, Process, steady};

/// The output for this input, without the ids that are random.
fn events(home: &Home, input: impl AsRef<[u8]>) -> String {
    let lines = home.pipe(&["--json"], input);
    lines.lines().map(|line| shown(serde_json::from_str(line).unwrap())).collect::<Vec<_>>().join("\n")
}

fn shown(mut event: Value) -> String {
    let fields = event.as_object_mut().unwrap();
    fields.remove("ref");
    let name = fields.remove("event").unwrap();
    let buttons = fields.get_mut("buttons").and_then(Value::as_array_mut);
    buttons.into_iter().flatten().for_each(|button| button["id"] = json!("…"));
    event.sort_all_objects();
    steady(&format!("{} {event}", name.as_str().unwrap()))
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
    assert_snapshot!(events(&Home::new(), input), @"");
}

#[test]
fn users_and_roles_pass_the_gate() {
    let home = Home::new();
    assert_snapshot!(events(&home, r#"{"command":"deploy","user":400}"#), @"");
    assert_snapshot!(events(&home, r#"{"command":"deploy","user":"500","roles":[300],"place":"ops"}"#), @"");
    assert_snapshot!(events(&home, r#"{"card":1,"choice":"approve","user":500,"roles":["300"]}"#).lines().last().unwrap(), @"");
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
    assert_snapshot!(events(&Home::new(), input.concat()), @"");

    let commands = b"\xef\xbb\xbf{\"command\":\"say\",\"args\":{\"to\":\"\xe9\",\"words\":\"x\"}}\r\n{\"command\":\"release\"}\r\n";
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
    assert_snapshot!(rest.join("\n"), @"");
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
    assert_snapshot!([shown(edited), shown(script.next("result"))].join("\n"), @"");
    script.say(press);
    assert_eq!(script.next("error")["text"], "That button no longer applies, so nothing was done.");
}

#[test]
fn a_thread_is_spoken_in_by_its_place() {
    let home = Home::new();
    assert_snapshot!(events(&home, r#"{"command":"step","args":{"state":"queued","count":0}}"#), @"");
    assert_snapshot!(events(&home, r#"{"text":"also the docs","place":"job-1"}"#), @"");
    assert_snapshot!(events(&home, r#"{"text":"anyone?"}"#), @"");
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
    assert_snapshot!([shown(script.next("result")), shown(script.next("result"))].join("\n"), @"");
}

#[test]
fn a_closed_output_ends_the_process_and_loses_nothing() {
    let home = Home::new();
    let mut process = Process(home.command().arg("--json").spawn().unwrap());
    BufReader::new(process.0.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    writeln!(process.0.stdin.as_mut().unwrap(), r#"{{"command":"release","id":"kept"}}"#).unwrap();
    process.ends_cleanly();
    assert_snapshot!(events(&home, ""), @"");
}

#[test]
fn a_host_that_cannot_start_is_never_ready() {
    let home = Home::new();
    let _first = home.json();
    let second = home.command().arg("--json").output().unwrap();
    assert_eq!((second.status.code(), second.stdout.len()), (Some(1), 0));
    assert!(String::from_utf8_lossy(&second.stderr).starts_with("Another Threadwright is using"));
}
