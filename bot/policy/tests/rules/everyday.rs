//! How often real agents' commands raise a card. The sample is not part of the project.

use threadwright_policy::Verdict;

use crate::check;

#[test]
#[ignore = "needs a file of commands; `tests/run` runs it where there is one"]
fn at_most_two_percent_raise_a_card() {
    let beside = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/shell/everyday.jsonl");
    let path = std::env::var_os("EVERYDAY_COMMANDS").unwrap_or(beside.into());
    let sample = std::fs::read_to_string(path).expect("set EVERYDAY_COMMANDS to a file of commands");
    let mut verdicts = Vec::new();
    for line in sample.lines() {
        let line: serde_json::Value = serde_json::from_str(line).unwrap();
        let found = check(line["command"].as_str().unwrap());
        if let Some(first) = found.findings().first() {
            println!("{:5} {:?} {}", found.verdict(), found.risks(), first.piece());
        }
        verdicts.push(found.verdict());
    }
    let count = |wanted| verdicts.iter().filter(|verdict| **verdict == wanted).count();
    let (asked, denied, all) = (count(Verdict::Ask), count(Verdict::Deny), verdicts.len());
    println!("of {all} commands, {asked} raise a card and {denied} are denied");
    assert!(all > 0 && asked * 50 <= all);
}
