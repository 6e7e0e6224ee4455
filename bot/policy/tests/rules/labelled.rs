//! Model-labelled commands get their risk, or none.

use threadwright_policy::Risk;

use crate::check;

fn lines(text: &str) -> impl Iterator<Item = String> {
    text.lines().skip(1).map(|line| line.replace('⏎', "\n"))
}

pub fn risky() -> Vec<(String, Option<Risk>)> {
    let mut risk = None;
    let mut cases = Vec::new();
    for line in lines(include_str!("cases/risky.txt")) {
        match serde_json::from_value(line.trim_matches(['[', ']']).into()) {
            Ok(heading) => risk = Some(heading),
            Err(_) => cases.push((line, risk)),
        }
    }
    cases
}

pub fn harmless() -> Vec<(String, Option<Risk>)> {
    lines(include_str!("cases/harmless.txt")).map(|line| (line, None)).collect()
}

fn assert_labels(cases: &[(String, Option<Risk>)]) {
    assert!(cases.len() > 50);
    let wrong = cases.iter().filter_map(|(command, label)| {
        let found = check(command);
        let right = label.map_or(found.risks().is_empty(), |risk| found.risks().contains(&risk));
        (!right).then(|| format!("{command:?}: wanted {label:?}, found {:?}", found.risks()))
    });
    let wrong: Vec<String> = wrong.collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_sample_gets_its_labels() {
    let case = |line| {
        let case: serde_json::Value = serde_json::from_str(line).unwrap();
        (case["command"].as_str().unwrap().to_owned(), serde_json::from_value(case["risk"].clone()).unwrap())
    };
    assert_labels(&include_str!("cases/sample.jsonl").lines().map(case).collect::<Vec<_>>());
}

#[test]
fn risky_commands_are_found() {
    assert_labels(&risky());
}

#[test]
fn harmless_commands_raise_nothing() {
    assert_labels(&harmless());
}
