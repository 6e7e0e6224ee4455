//! Addresses and names, as people type them.

use std::path::Path;

use threadwright_shelf::{RepoName, Sha, Source, SourceError};

use crate::support::World;

fn parse(text: &str) -> Result<Source, SourceError> {
    Source::parse(text, "https://forge.test", Path::new("/nonexistent"))
}

#[test]
fn pasted_addresses() {
    const APP: &str = "https://github.com/acme/app";
    for (text, url, name) in [
        ("acme/app", "https://forge.test/acme/app.git", "acme/app"),
        ("  Acme/App.git/\n", "https://forge.test/Acme/App.git", "Acme/App"),
        ("`acme/next.js`", "https://forge.test/acme/next.js.git", "acme/next.js"),
        ("acme/.github", "https://forge.test/acme/.github.git", "acme/.github"),
        ("group/team/app", "https://forge.test/group/team/app.git", "team/app"),
        (APP, APP, "acme/app"),
        ("<https://github.com/acme/app/>", APP, "acme/app"),
        ("github.com/acme/app", APP, "acme/app"),
        ("HTTPS://WWW.GitHub.com/acme/app#readme", APP, "acme/app"),
        ("https://github.com/acme/app/tree/main/src", APP, "acme/app"),
        ("https://github.com/acme/app/blob/main/a.rs#L3", APP, "acme/app"),
        ("https://github.com/acme/app/pull/7/files", APP, "acme/app"),
        ("https://github.com/acme/app.git", "https://github.com/acme/app.git", "acme/app"),
        ("https://gitlab.com/group/team/app/-/tree/main", "https://gitlab.com/group/team/app", "team/app"),
        ("https://gitlab.com/group/team/wiki", "https://gitlab.com/group/team/wiki", "team/wiki"),
        ("https://git.test/acme/app/src/branch/main", "https://git.test/acme/app", "acme/app"),
        ("git.test:3000/acme/app", "https://git.test:3000/acme/app", "acme/app"),
        ("https://azure.test/org/acme/_git/app", "https://azure.test/org/acme/_git/app", "acme/app"),
        ("https://git.test/~acme/app", "https://git.test/~acme/app", "acme/app"),
        ("git@github.com:acme/app.git", "git@github.com:acme/app.git", "acme/app"),
        ("work:app.git", "work:app.git", "work/app"),
        ("git@[::1]:acme/app", "git@[::1]:acme/app", "acme/app"),
        ("ssh://git@git.test:2222/acme/app.git", "ssh://git@git.test:2222/acme/app.git", "acme/app"),
        ("http://127.0.0.1:3000/acme/app", "http://127.0.0.1:3000/acme/app", "acme/app"),
    ] {
        let source = parse(text).unwrap_or_else(|error| panic!("{text}: {error}"));
        assert_eq!((source.to_string().as_str(), source.name().unwrap().as_str()), (url, name), "{text}");
    }
}

#[test]
fn refused_addresses() {
    use SourceError::*;
    for (text, reason) in [
        ("https://bot:s3cret@git.test/acme/app", Credentials),
        ("https://s3cret@git.test/acme/app", Credentials),
        ("https://bot:s3cret/x@git.test/acme/app", Credentials),
        ("s3cret@git.test/acme/app", Credentials),
        ("bot:s3cret@git.test/acme/app", Credentials),
        ("bot:s3cret@git.test:acme/app", Credentials),
        ("ssh://git:s3cret@git.test/acme/app", Credentials),
        ("https://git.test/acme/app?token=s3cret", Query),
        ("git.test/acme/app?token=s3cret", Query),
        ("git@git.test:acme/app?s3cret", Query),
        ("acme/app?s3cret", Query),
        ("ext::sh -c true", Transport),
        ("ext::/bin/true", Transport),
        ("fd::3", Transport),
        ("https::git.test/acme/app", Transport),
        ("git://git.test/acme/app", Transport),
        ("ftp://git.test/acme/app", Transport),
        ("http://git.test/acme/app", PlainHttp),
        ("http://localhost.git.test/acme/app", PlainHttp),
        ("--upload-pack=true", OptionLike),
        ("<-u>", OptionLike),
        ("ssh://-oProxyCommand=true/acme/app", OptionLike),
        ("ssh://-l@git.test/acme/app", OptionLike),
        ("git@-oProxyCommand=true:acme/app", OptionLike),
        ("git@git.test:--help", OptionLike),
        ("git@$(true):acme/app", Malformed),
        ("", Malformed),
        ("app", Malformed),
        ("my app/x", Malformed),
        ("acme/../app", Malformed),
        ("acme/app\nother/app", Malformed),
        ("https://github.com/acme", Malformed),
        ("https://git.test", Malformed),
        ("https:/git.test/acme/app", Malformed),
    ] {
        assert!(!reason.to_string().contains("s3cret"));
        assert_eq!(parse(text), Err(reason), "{text}");
    }
}

#[test]
fn the_forge_may_be_ssh_and_is_checked_too() {
    let on = |forge| Source::parse("acme/app", forge, Path::new("/")).map(|source| source.to_string());
    assert_eq!(on("git@git.test:").unwrap(), "git@git.test:acme/app.git");
    assert_eq!(on("https://git.test/git/").unwrap(), "https://git.test/git/acme/app.git");
    assert_eq!(on("https://s3cret@git.test"), Err(SourceError::Forge(Box::new(SourceError::Credentials))));
}

#[test]
fn paths() {
    let world = World::new();
    let (app, spaced) = (world.folder("acme/app"), world.folder("my app"));
    let parse = |text: &str| Source::parse(text, "https://forge.test", &world.root);
    for (text, folder) in [
        (app.text(), &app),
        ("./acme/app/", &app),
        (&format!("file://{}", app.text()), &app),
        ("\"my app\"", &spaced),
    ] {
        assert_eq!(parse(text).unwrap().local_path(), Some(&*folder.path), "{text}");
    }
    assert_eq!(parse("acme/app").unwrap().local_path(), None, "a folder must not shadow the forge");
    assert_eq!(parse("./gone"), Err(SourceError::NoSuchFolder(world.root.join("./gone"))));
}

#[test]
fn whatever_is_accepted_holds_no_password_and_is_no_option() {
    let pieces: Vec<&str> =
        "https:// ssh:// git@ bot:s3cret@ git.test /acme /app .git - : :: / ?s3cret # [ ] @ é"
            .split(' ')
            .collect();
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(7), 0);
    for _ in 0..50_000 {
        let text: String = (0..random.usize(1..7)).map(|_| *random.choice(&pieces).unwrap()).collect();
        let Some(source) = parse(&text).ok().filter(|source| source.local_path().is_none()) else { continue };
        let shown = source.to_string();
        let login = shown.split("://").last().unwrap().split('/').next().unwrap();
        let is_url_or_scp = shown.matches("://").count() <= 1;
        assert!(!shown.starts_with('-') && !shown.contains('?'), "{text} gave {shown}");
        assert!(!(is_url_or_scp && login.contains(":s3cret@")), "{text} gave {shown}");
        assert!(source.name().unwrap().as_str().parse::<RepoName>().is_ok(), "{text}");
        accepted += 1;
    }
    assert!(accepted > 500, "only {accepted} addresses were accepted");
}

#[test]
fn names_and_ids() {
    let long = format!("a/{}", "b".repeat(101));
    for bad in ["app", "a/b/c", "../app", "a/..", "a/.git", "-a/b", "a/", "a b/c", "a+b/c", "é/a", &long] {
        assert!(bad.parse::<RepoName>().is_err(), "{bad}");
    }
    let name: RepoName = "Acme/App".parse().unwrap();
    assert_eq!(name, "acme/APP".parse().unwrap());
    assert_eq!(serde_json::to_string(&name).unwrap(), r#""Acme/App""#);

    assert_eq!("AB".repeat(20).parse::<Sha>().unwrap().to_string(), "ab".repeat(20));
    for bad in ["ab".repeat(19), "ab".repeat(32), "zz".repeat(20), String::new()] {
        assert!(bad.parse::<Sha>().is_err(), "{bad}");
    }
}
