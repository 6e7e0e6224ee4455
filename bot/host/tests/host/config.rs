//! Config as people save it, and what they are told when it is wrong.

use std::path::Path;

use chrono::{TimeDelta, Utc};
use insta::assert_snapshot;
use threadwright_host::{Config, Host, Person, Result, Tier};

use crate::support::{Bot, card, config, lobby, nothing};

fn host(text: &str) -> Result<Host> {
    Host::new(Config::from_text(Path::new("/bot/bot.toml"), text)?, &[])
}

fn tier(host: &Host, id: &str) -> Option<Tier> {
    host.tier_of(&Person::new(id, "someone", Vec::new()))
}

#[test]
fn encodings_and_line_ends_make_no_difference() {
    let text = "# Zoë's\ndata_dir = 'état'\n[tiers]\nowner = { users = [\n  200,\n] }";
    let windows = format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
    let files: [Vec<u8>; 5] = [
        text.into(),
        windows.clone().into(),
        text.replace('\n', "\r").into(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("bot.toml");
    for bytes in files {
        std::fs::write(&path, &bytes).unwrap();
        let host = Host::new(Config::load(&path).unwrap(), &[]).unwrap();
        assert_eq!((tier(&host, "200"), host.data_dir()), (Some(Tier::Owner), &*folder.path().join("état")));
        assert!(!host.data_dir().exists(), "checking a config touches nothing");
    }
    std::fs::write(&path, b"# Zo\xeb's").unwrap();
    assert!(Config::load(&path).unwrap_err().to_string().ends_with("is not UTF-8 text. Save it as UTF-8."));
}

#[test]
fn ids_are_numbers_or_strings() {
    let host =
        host("tiers.admin.users = [1234567890123456789, '200', ' 300 ', 18446744073709551615]").unwrap();
    for id in ["1234567890123456789", "200", "300", "18446744073709551615"] {
        assert_eq!(tier(&host, id), Some(Tier::Admin), "{id}");
    }
    assert_eq!(tier(&host, "20"), None);
}

#[test]
fn paths_start_at_the_config_or_at_home() {
    let home = std::env::home_dir().unwrap();
    let cases = [
        ("", "/bot/data".into()),
        ("data_dir = 'my state'", "/bot/my state".into()),
        ("data_dir = '/var/bot'", "/var/bot".into()),
        ("data_dir = '~/bot'", home.join("bot")),
        ("data_dir = '~bot'", "/bot/~bot".into()),
    ];
    for (text, expected) in cases {
        assert_eq!(host(text).unwrap().data_dir(), expected, "{text}");
    }
}

#[tokio::test]
async fn durations_are_written_with_units() {
    let bot = Bot::start(nothing).await;
    for (wait, minutes) in [("90m", 90), ("1h 30m", 90), ("2 days", 2_880), ("1.5h", 90)] {
        bot.configure(&format!("cards.wait = '{wait}'"));
        let before = Utc::now();
        bot.open(card(wait, &lobby())).await;
        let opened =
            bot.host.open_cards().await.unwrap().pop().unwrap().expires_at - TimeDelta::minutes(minutes);
        assert!((before..=Utc::now()).contains(&opened), "{wait}");
    }
}

#[test]
fn a_mistake_is_named_with_its_line_and_its_fix() {
    let mistakes = [
        "\u{feff}# mine\r\n\r\n[teirs]",
        "[zebra]",
        "[tiers]\nowners = { users = [200] }",
        "[tiers]\nowner = { user = [200] }",
        "[tiers]\nowner = { users = 200 }",
        "[tiers]\nowner = ['200']",
        "[tiers]\nowner = 200",
        "[tiers]\nowner = { users = [1.2e17] }",
        "[tiers]\nowner = { users = [''] }",
        "[tiers]\nowner = { users = [“200”] }",
        "[tiers]\nowner\u{a0}= {}",
        "[tiers]\nowner = {}\nadmin = { everyone = true }",
        "[tiers]\nowner = { tier = 'member' }",
        "[tiers]\n[tiers]",
        "\n[commands.hlep]",
        "[commands.help]\ntier = 'Admin'",
        "[commands]\nhelp = 'admin'",
        "[cards]\nwait = 90",
        "[cards]\nwait = 'soon'",
        "[cards]\nwait = '0s'",
        "min_free_disk = 'plenty'",
    ];
    let told = mistakes.map(|text| host(text).err().unwrap_or_else(|| panic!("{text} passed")).to_string());
    assert_snapshot!(told.join("\n").replace("/bot/bot.toml, ", ""), @r#"
    line 3: unknown key `teirs`. Did you mean `tiers`?
    line 1: unknown key `zebra`. The keys here are `data_dir`, `min_free_disk`, `plugin_timeout`, `tiers`, `commands`, `cards`, `retention`.
    line 2: unknown key `owners`. Did you mean `owner`?
    line 2: unknown key `user`. Did you mean `users`?
    line 2: invalid type: integer `200`, expected a sequence. Put it in square brackets.
    line 2: invalid type: sequence, expected a group, such as { users = ["200"], roles = ["300"] }
    line 2: invalid type: integer `200`, expected a group, such as { users = ["200"], roles = ["300"] }
    line 2: invalid type: floating point `120000000000000000.0`, expected an id, such as "200" or 200
    line 2: invalid value: string "", expected an id, such as "200" or 200
    line 2: not valid TOML: string values must be quoted, expected literal string. Use straight quotes, not curly ones.
    line 2: not valid TOML: invalid unquoted key, expected letters, numbers, `-`, `_`. The line has a no-break space; type a plain one.
    line 3: only `member` can be everyone. List the admins under `users` or `roles`.
    line 2: `owner` takes `users` and `roles`, not another tier.
    line 2: not valid TOML: duplicate key.
    line 2: unknown command `hlep`. Did you mean `help`?
    line 2: unknown value `Admin`. Did you mean `admin`?
    line 2: invalid type: string "admin", expected a table, as in `{ key = value }`.
    line 2: invalid type: integer `90`, expected a duration, such as "90m" or "24h".
    line 2: invalid value: string "soon", expected a duration, such as "90m" or "24h".
    line 2: `wait` must be above zero and at most a year.
    line 1: `min_free_disk` must be a size, such as "256 MiB".
    "#);
}

#[test]
fn a_wrong_reload_leaves_the_old_config() {
    let host = host("tiers.owner.users = [200]").unwrap();
    host.reconfigure(config("/bot".as_ref(), "tiers.owner.users = [300]\ntypo = 1")).unwrap_err();
    assert_eq!((tier(&host, "200"), tier(&host, "300")), (Some(Tier::Owner), None));
}

#[test]
fn the_data_folder_is_found_beside_a_typo() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("bot.toml");
    std::fs::create_dir(folder.path().join("state")).unwrap();
    for text in [
        "data_dir = 'state'\n[tiers",
        "\u{feff}min_free_disk = 1 GB\r\n\t\"data_dir\" = 'state'",
        "data_dir = 'state'\nx = yes",
    ] {
        std::fs::write(&path, text).unwrap();
        assert_eq!(
            threadwright_host::Config::data_dir_of(&path).unwrap(),
            folder.path().join("state"),
            "{text}"
        );
    }
    std::fs::write(&path, "[tiers").unwrap();
    assert!(threadwright_host::Config::data_dir_of(&path).unwrap_err().to_string().contains("line 1"));
}
