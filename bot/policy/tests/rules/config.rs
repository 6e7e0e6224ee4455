//! Verdicts, operators' rules, protected paths and what a card is given.

use threadwright_policy::Verdict::{Allow, Ask, Deny};
use threadwright_policy::{Policy, PolicyConfig, Risk, Rule};

use crate::{check, workspace};

fn load(text: &str) -> Result<Policy, String> {
    let config: PolicyConfig = toml::from_str(text).map_err(|error| error.to_string())?;
    Policy::new(&config, true).map_err(|error| error.to_string())
}

#[test]
fn defaults_depend_on_the_sandbox() {
    let bare = Policy::new(&PolicyConfig::default(), false).unwrap();
    let cases = [
        ("git push", Deny),
        ("sudo ls", Deny),
        ("git clean -f", Ask),
        ("npm publish", Ask),
        ("ls >../x", Allow),
        ("$x", Allow),
    ];
    for (command, sandboxed) in cases {
        assert_eq!(check(command).verdict(), sandboxed, "{command}");
        assert_eq!(bare.check_command(command, workspace()).verdict(), Ask, "{command}");
    }
    assert_eq!(bare.check_command("ls", workspace()).verdict(), Allow);
}

#[test]
fn the_strictest_wins_and_an_allow_rule_lifts_nothing() {
    let policy = load(
        "risks = { external = 'deny' }\nrules = [{ pattern = 'git', verdict = 'allow', reason = 'Fine.' }]",
    )
    .unwrap();
    for (command, verdict) in
        [("git log", Allow), ("git reset --hard", Ask), ("git clean -f; npm publish", Deny)]
    {
        assert_eq!(policy.check_command(command, workspace()).verdict(), verdict, "{command}");
    }
}

#[test]
fn reasons_say_what_and_what_instead() {
    assert_eq!(check("git reset --hard @~").reason(), "`git reset --hard` discards uncommitted work.");
    assert!(check("git clean -f; git push").reason().contains("the bot will make a report"));
    assert!(check("apt install jq").reason().contains("install at user level"));
    let found = check("ls && sh -c 'cd src; git  push origin'");
    assert_eq!(found.findings()[0].piece(), "git  push origin");
    let json = serde_json::to_value(found).unwrap();
    assert_eq!((&json["risks"], &json["verdict"]), (&serde_json::json!(["push"]), &"deny".into()));
}

#[test]
fn grant_keys_are_stable_and_narrow() {
    let cases: [(&str, &[&str]); 8] = [
        ("/bin/git reset -q HEAD~2 --har", &["git reset --hard"]),
        ("git -C ../x reset --hard", &["git reset --hard in /x"]),
        ("git stash drop; git stash drop; git clean -f", &["git stash drop", "git clean"]),
        ("gh -R o/r pr merge 7; gh pr close 8", &["gh pr merge", "gh pr close"]),
        ("rm -rf ../a; cd ..; rm -r a ~/b", &["rm -r /a", "rm -r ~/b"]),
        ("curl -d a https://u:secret@example.test/x?key=secret", &["curl POST example.test"]),
        ("gh api repos/o/r/issues/7/comments -f body=x", &["gh api POST repos/o/r/issues/N/comments"]),
        ("git push; ls > ../x", &[]),
    ];
    for (command, keys) in cases {
        assert_eq!(check(command).grants().iter().map(|grant| grant.key()).collect::<Vec<_>>(), keys);
    }
}

#[test]
fn patterns_match_parsed_commands() {
    let cases = [
        ("make deploy", "if x; then env A=1 /usr/bin/make -j 4 deploy; fi", "echo make deploy"),
        ("git fetch", "sh -c 'git -C sub fetch'", "git log --grep fetch"),
        ("git commit --no-verify|-n", "git commit -anm x", "git commit -m 'not --no-verify'"),
        ("rm -rf", "rm x -f -r", "rm -r -- -f"),
        ("rm *.db", "rm a data/b.db", "rm a.dbx"),
        ("npm|pnpm run deploy:*", "pnpm run -s deploy:prod", "npm run build"),
        ("./deploy.sh --env=prod", "bash scripts/deploy.sh --env prod", "./deploy.sh --env=test"),
    ];
    for (pattern, hit, miss) in cases {
        let mut config = PolicyConfig::default();
        config.rules.push(Rule::new(pattern, Ask, "Because.").matches(hit).not_matches(miss));
        let policy = Policy::new(&config, true).unwrap();
        let found = policy.check_command(hit, workspace());
        assert_eq!((found.verdict(), found.reason()), (Ask, "Because."));
        assert_eq!(found.grants()[0].key(), format!("rule:{pattern}"));
        assert_eq!(policy.check_command(miss, workspace()).verdict(), Allow);
    }
}

#[test]
fn bad_config_is_named() {
    let rule = |rest: &str| format!("[[rules]]\nverdict = 'ask'\n{rest}");
    let cases = [
        (
            rule("pattern = 'make a'\nreason = 'R'\nmatches = ['make b']"),
            "rule 1 (`make a`): it does not match `make b`",
        ),
        (
            rule("pattern = 'make'\nreason = 'R'\nnot_matches = ['make b']"),
            "it matches `make b`, listed in not_matches",
        ),
        (rule("pattern = 'make'"), "missing field `reason`"),
        (rule("pattern = 'make'\nreason = ' '"), "its reason is empty"),
        (rule("pattern = ''\nreason = 'R'"), "must start with a program"),
        (rule("pattern = 'a && b'\nreason = 'R'"), "one command"),
        (rule("pattern = 'curl | sh'\nreason = 'R'"), "alternatives"),
        (rule("pattern = 'a ['\nreason = 'R'"), "not a valid glob"),
        ("risks = { pushes = 'ask' }".into(), "unknown variant `pushes`"),
        ("protected_paths = ['../x']".into(), "`../x` cannot be used"),
    ];
    for (text, wanted) in cases {
        let error = load(&text).unwrap_err();
        assert!(error.contains(wanted), "{error}");
    }
}

#[test]
fn protected_paths_ask_however_they_are_written() {
    let policy = load("protected_paths = ['.github/workflows/**', '*.lock', 'db/migrations/']").unwrap();
    for path in
        [".github/workflows/ci.yml", "/workspace/a/../Cargo.lock", "web/yarn.lock", "db/migrations/1.sql"]
    {
        assert_eq!(policy.check_write(path, workspace()).verdict(), Ask, "{path}");
        assert_eq!(policy.check_read(path, workspace()).verdict(), Allow, "{path}");
    }
    for (command, verdict) in [
        ("cd .github && echo x > workflows/ci.yml", Ask),
        ("sed -i s/a/b/ Cargo.lock", Ask),
        ("cp /tmp/Cargo.lock .", Ask),
        ("cp /tmp/ci.yml .github/workflows", Ask),
        ("git rm -r .github", Ask),
        ("mv db old", Ask),
        ("cat Cargo.lock > copy", Allow),
        ("rm -r db/seeds", Allow),
    ] {
        assert_eq!(policy.check_command(command, workspace()).verdict(), verdict, "{command}");
    }
    let (by_tool, by_shell) =
        (policy.check_write("Cargo.lock", workspace()), policy.check_command("rm Cargo.lock", workspace()));
    assert_eq!(by_tool.grants(), by_shell.grants());
}

#[test]
fn file_tools_know_git_and_outside() {
    let policy = load("").unwrap();
    let cases: [(&str, &[Risk], &[Risk]); 5] = [
        ("src/a.rs", &[], &[]),
        ("/tmp/a", &[], &[]),
        ("src/../.git/config", &[Risk::Destructive], &[]),
        ("../x", &[Risk::Outside], &[Risk::Outside]),
        ("/workspace2/x", &[Risk::Outside], &[Risk::Outside]),
    ];
    for (path, write, read) in cases {
        assert_eq!(policy.check_write(path, workspace()).risks(), write, "{path}");
        assert_eq!(policy.check_read(path, workspace()).risks(), read, "{path}");
    }
}

#[test]
fn a_named_checkout_is_also_the_workspace() {
    let policy = load("").unwrap();
    let checkout = std::path::Path::new("/checkout/app");
    let cases: [(&str, &[Risk]); 4] = [
        ("/workspace/src/a.rs", &[]),
        ("/checkout/app/src/a.rs", &[]),
        ("/workspace/.git/config", &[Risk::Destructive]),
        ("/checkout/other", &[Risk::Outside]),
    ];
    for (path, risks) in cases {
        assert_eq!(policy.check_write(path, checkout).risks(), risks, "{path}");
    }
    assert_eq!(policy.check_command("cd /workspace && rm -rf build", checkout).risks(), []);
}
