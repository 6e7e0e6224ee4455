//! The config, and which forge an address belongs to. Nothing here sends a request.

use insta::assert_snapshot;
use threadwright_forge::Item::{Issue, Pull};
use threadwright_host::Config;

use crate::support::service;

fn config(token: &tempfile::NamedTempFile) -> String {
    std::fs::write(token, "a-token-for-tests\n").unwrap();
    let forges = [
        "hub = { kind = 'github'",
        "lab = { kind = 'gitlab', url = 'https://lab.test/git/', ssh_hosts = ['ssh.lab.test']",
        "tea = { kind = 'forgejo', url = 'https://tea.test:3000'",
    ];
    forges.map(|forge| format!("forges.{forge}, token_file = {:?} }}\n", token.path())).concat()
}

#[test]
fn remotes_find_their_project() {
    let token = tempfile::NamedTempFile::new().unwrap();
    let forges = service(&config(&token)).unwrap();
    let (hub, lab) = (Some("https://github.com/acme/app.git"), Some("https://lab.test/git/a/b/c.git"));
    for (remote, expected) in [
        ("https://github.com/acme/app", hub),
        ("https://GitHub.com:443/acme/app.git/", hub),
        ("git@github.com:acme/app.git", hub),
        ("ssh://git@ssh.github.com:443/acme/app.git", hub),
        ("https://lab.test/git/a/b/c.git", lab),
        ("git@SSH.lab.test:/a/b/c", lab),
        ("ssh://git@tea.test:2222/a/b.js.git", Some("https://tea.test:3000/a/b.js.git")),
        ("https://tea.test/a/b", None),
        ("http://github.com/acme/app", None),
        ("https://github.com.other.test/acme/app", None),
        ("https://github.com@other.test/acme/app", None),
        ("https://github.com/acme/app/more", None),
        ("https://github.com/acme/%2e%2e%2fuser", None),
        ("https://lab.test/gitlab/a/b", None),
        ("/srv/github.com/acme/app", None),
    ] {
        assert_eq!(
            forges.project(remote).unwrap().map(|project| project.git_url()).as_deref(),
            expected,
            "{remote}"
        );
    }
    let files = threadwright_forge::Forge::private_files(
        &Config::from_text("/bot.toml".as_ref(), &config(&token)).unwrap(),
    );
    assert_eq!(files.unwrap(), [token.path(); 3]);
}

#[test]
fn links_are_found_as_people_paste_them() {
    let token = tempfile::NamedTempFile::new().unwrap();
    let forges = service(&config(&token)).unwrap();
    for (text, expected) in [
        ("fix https://github.com/acme/app/issues/12.", &[("acme/app", Issue(12))][..]),
        ("<https://www.github.com/acme/app/pull/7/files?w=1#diff-1>", &[("acme/app", Pull(7))]),
        (
            "[this](http://github.com/acme/app/pull/7.diff), github.com/Acme/App/pull/7!",
            &[("acme/app", Pull(7))],
        ),
        ("“https://github.com/issues/pull/issues/3#issuecomment-4”", &[("issues/pull", Issue(3))]),
        ("**https://lab.test/git/a/b/c/-/merge_requests/5/diffs**", &[("a/b/c", Pull(5))]),
        (
            "lab.test/git/a/b/-/work_items/6\n`tea.test:3000/a/b/pulls/8`",
            &[("a/b", Issue(6)), ("a/b", Pull(8))],
        ),
        ("https://github.com/acme/app/blob/main/issues/1 https://github.com/acme/app/pull/new", &[]),
        ("https://lab.test/git/a/b/-/blob/main/issues/1 https://other.test/acme/app/issues/1", &[]),
        ("https://github.com@other.test/acme/app/issues/1 #12 a/b ://", &[]),
    ] {
        let links = forges.links(text).unwrap();
        assert_eq!(
            links.iter().map(|(project, item)| (project.path(), *item)).collect::<Vec<_>>(),
            expected,
            "{text}"
        );
    }
}

#[test]
fn mistakes_in_the_config_name_their_line_and_no_secret() {
    let mistakes = [
        "kind = 'gitlub'",
        "kind = 'github'\ntoken = 's3cret'",
        "kind = 'github'",
        "kind = 'gitea'\ntoken_env = 'T'",
        "kind = 'gitea'\ntoken_env = 'T'\nurl = 'http://tea.test'",
        "kind = 'gitea'\ntoken_env = 'T'\nurl = 'https://s3cret@tea.test'",
        "kind = 'gitlab'\ntoken_env = 'T'\nurl = 'https://lab.test/api/v4'",
        "kind = 'github'\ntoken_env = 'T'\n[forges.b]\nkind = 'github'\ntoken_env = 'U'",
        "kind = 'gitlab'\napp_id = 1",
        "kind = 'github'\napp_id = 1",
        "kind = 'github'\napp_key_file = 'app.pem'",
        "kind = 'github'\ntoken_env = 'T'\napp_id = 1",
        "kind = 'github'\nowners.acme = {}",
        "kind = 'github'\ntoken_env = 'T'\npeople = { 200 = 'Ada Lovelace' }",
        "kind = 'github'\ntoken_env = 'T'\npeople = { 200 = 'ada', 201 = '@Ada' }",
    ];
    let mut said =
        mistakes.map(|keys| service(&format!("[forges.a]\n{keys}")).err().unwrap().to_string()).to_vec();
    let forges = service("[forges.a]\nkind = 'github'\ntoken_env = 'THREADWRIGHT_NEVER_SET'").unwrap();
    said.push(forges.project("git@github.com:acme/app").unwrap_err().to_string());
    assert_snapshot!(said.join("\n"), @r#"
    /bot.toml, line 2: unknown value `gitlub`. Did you mean `gitlab`?
    /bot.toml, line 3: a token never goes in the config. Use `token_env` or `token_file`.
    /bot.toml, line 1: give either `token_env` or `token_file`.
    /bot.toml, line 1: `url` is the forge's home page, such as "https://git.example.com".
    /bot.toml, line 4: plain http would expose the token, so it is only for loopback. Use https.
    /bot.toml, line 4: `url` cannot hold a login or a query. The token goes in `token_env` or `token_file`.
    /bot.toml, line 4: `url` is the forge's home page, such as "https://git.example.com".
    /bot.toml, line 4: `a` is on the same server. Keep one of the two.
    /bot.toml, line 3: only GitHub has Apps. Give a token instead.
    /bot.toml, line 3: an App needs either `app_key_file` or `app_key_env`.
    /bot.toml, line 3: an App's key needs `app_id`, from the App's settings.
    /bot.toml, line 4: give an App or a token. A token for one owner goes under `owners`.
    /bot.toml, line 3: for `acme`, give either `token_env` or `token_file`.
    /bot.toml, line 4: `200` needs a login on the forge, as in "200" = "ada".
    /bot.toml, line 4: `Ada` is linked to two chat users. Keep one.
    Put the token of the forge `a` in the environment variable `THREADWRIGHT_NEVER_SET`, which is not set.
    "#);
}
