//! How often real agents' commands raise a card. The sample is not part of the project.

use std::io::Write;
use std::path::PathBuf;

use threadwright_policy::Verdict;

use crate::check;

#[test]
fn at_most_two_percent_raise_a_card() {
    let beside = || PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../../shared/shell/everyday.jsonl");
    let named = std::env::var_os("EVERYDAY_COMMANDS").map(PathBuf::from);
    let path = named.clone().unwrap_or_else(beside);
    if named.is_none() && !path.exists() {
        // Written directly, since the test harness hides `eprintln!`.
        writeln!(std::io::stderr(), "card rate not measured: set EVERYDAY_COMMANDS to a file of commands")
            .unwrap();
        return;
    }
    let mut verdicts = Vec::new();
    for line in std::fs::read_to_string(path).unwrap().lines() {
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
