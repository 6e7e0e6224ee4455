//! Seeded properties of escaping and splitting, judged by a reader of Discord's Markdown written for them.

use fastrand::Rng;
use threadwright_host::{Span, Text, reveal_hidden};

use crate::render::{Links, pages, width};

const PIECES: [&str; 44] = [
    "`",
    "``",
    "```",
    "```sh\n",
    "\n```\n",
    "*",
    "**",
    "_",
    "__",
    "~~",
    "||",
    "\\",
    "\n",
    "\n",
    "\n\n",
    " ",
    " ",
    "> ",
    ">>> ",
    "# ",
    "-# ",
    "- ",
    "1. ",
    "[a](",
    ")",
    "<",
    ">",
    "<@200>",
    "<@&300>",
    "<#110>",
    "<t:1:f>",
    "@everyone",
    "@",
    "here",
    "https://a.example/x_y",
    "http",
    ":",
    "//",
    "word",
    "漢字",
    "🎉",
    "e\u{301}",
    "\t",
    "longer_words and more ",
];

pub fn random_words(random: &mut Rng, most: usize) -> String {
    let one_line = random.u8(..4) == 0;
    let pieces = (0..random.usize(..=most)).map(|_| PIECES[random.usize(..PIECES.len())]);
    pieces.filter(|piece| !(one_line && piece.contains('\n'))).collect()
}

pub fn random_text(random: &mut Rng, most: usize) -> Text {
    (0..random.usize(..8)).fold(Text::new(), |text, _| {
        let words = random_words(random, most);
        match random.u8(..5) {
            0 => text.plain(words),
            1 => text.strong(words),
            2 => text.code(words),
            3 => text.block(["", "sh", "a\n```"][random.usize(..3)], words),
            _ => text.quote(words),
        }
    })
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Look {
    Plain,
    Bold,
    Code,
    Quoted,
}

type Seen = Vec<(Look, char)>;

fn see(seen: &mut Seen, look: Look, text: &str) {
    seen.extend(text.chars().filter(|c| !c.is_whitespace() && *c != '\u{200b}').map(|c| (look, c)));
}

/// What a page shows. It panics at any markup but bold, code, a quote and a link without a preview.
fn read(page: &str) -> Seen {
    let mut seen = Seen::new();
    let mut lines = page.split('\n').peekable();
    while let Some(line) = lines.next() {
        if let Some(first) = line.strip_prefix("> ") {
            let mut quoted = vec![first];
            while let Some(line) = lines.next_if(|line| line.starts_with("> ")) {
                quoted.push(&line[2..]);
            }
            seen.extend(read(&quoted.join("\n")).into_iter().map(|(_, c)| (Look::Quoted, c)));
        } else if let Some(language) = line.strip_prefix("```") {
            assert!(language.chars().all(|c| c.is_ascii_alphanumeric()), "a fence opens with {line:?}");
            loop {
                match lines.next().expect("a fence is left open") {
                    "```" => break,
                    code if code.contains("```") => panic!("a fence is closed early by {code:?}"),
                    code => see(&mut seen, Look::Code, code),
                }
            }
        } else {
            let starts = ["#", ">", "-", "1. "];
            assert!(
                !starts.iter().any(|it| line.trim_start().starts_with(it)),
                "{line:?} starts with markup"
            );
            read_line(&mut seen, line);
        }
    }
    seen
}

fn read_line(seen: &mut Seen, line: &str) {
    let (mut rest, mut look) = (line, Look::Plain);
    while let Some(c) = rest.chars().next() {
        let after = &rest[c.len_utf8()..];
        let (shown, as_, next) = match c {
            '\\' => (&after[..1], look, &after[1..]),
            '`' => {
                assert!(look == Look::Plain && !rest.starts_with("```"), "stray backticks in {line:?}");
                let ticks = if after.starts_with('`') { "``" } else { "`" };
                let (code, next) = rest[ticks.len()..].split_once(ticks).expect("code is left open");
                assert!(!next.starts_with('`'), "code runs on in {line:?}");
                (code, Look::Code, next)
            }
            '*' if after.starts_with('*') && !after.starts_with("**") => {
                look = if look == Look::Bold { Look::Plain } else { Look::Bold };
                ("", look, &after[1..])
            }
            '<' if after.starts_with("http") => after.split_once('>').map(|it| (it.0, look, it.1)).unwrap(),
            '*' | '_' | '~' | '|' | '[' | '<' => panic!("a live {c} in {line:?}"),
            _ => {
                let live = ["@everyone", "@here", "://"].iter().find(|it| rest.starts_with(**it));
                assert!(live.is_none(), "a live {live:?} in {line:?}");
                (&rest[..c.len_utf8()], look, after)
            }
        };
        see(seen, as_, shown);
        rest = next;
    }
    assert_eq!(look, Look::Plain, "bold is left open in {line:?}");
}

/// What the spans should show. A quote's own Markdown is interpreted, so only its words are compared.
fn expected(text: &Text) -> Seen {
    let mut seen = Seen::new();
    for span in text.spans() {
        match span {
            Span::Plain(text) => see(&mut seen, Look::Plain, text),
            Span::Strong(text) => see(&mut seen, Look::Bold, text),
            Span::Code(text) | Span::Block { text, .. } => see(&mut seen, Look::Code, &reveal_hidden(text)),
            Span::Quote(text) => see(&mut seen, Look::Quoted, text),
            _ => unreachable!(),
        }
    }
    seen
}

fn comparable(mut seen: Seen) -> Seen {
    seen.retain(|(look, c)| {
        *look != Look::Quoted || !(c.is_ascii() || *c == '•') || "@<>[]()|\\/:".contains(*c)
    });
    seen
}

#[test]
fn every_page_fits_and_stands_alone_and_together_they_show_the_text_as_it_was() {
    for seed in 0..1500 {
        let random = &mut Rng::with_seed(seed);
        let text = random_text(random, [3, 12, 60, 900][seed as usize % 4]);
        let limit = [1000, 2000, 4096][random.usize(..3)];
        let pages = pages(text.spans(), limit, &Links::default());
        for page in &pages {
            assert!(width(page) <= limit && page.trim() == page && !page.is_empty(), "seed {seed}: {page:?}");
        }
        let seen = std::panic::catch_unwind(|| pages.iter().flat_map(|page| read(page)).collect());
        let seen = seen.unwrap_or_else(|_| panic!("seed {seed}: {text:?}"));
        assert!(comparable(seen) == comparable(expected(&text)), "seed {seed}: {text:?} became {pages:?}");
    }
}

#[test]
fn the_reader_catches_what_escaping_must_prevent() {
    let unescaped =
        ["```\ncode", "```\na```b\n```", "[a](b)", "<@200>", "@here", "# Report", "**a", "`a", "https://a"];
    for page in unescaped {
        assert!(std::panic::catch_unwind(|| read(page)).is_err(), "{page:?} passed");
    }
}

#[test]
fn nothing_starts_a_line_or_turns_text_around_unseen() {
    let text = Text::new().quote("a\rb\u{2028}c\u{85}d\u{202e}e 👩\u{200d}💻");
    assert_eq!(
        pages(text.spans(), 2000, &Links::default()),
        ["> a\\\\u{d}b\\\\u{2028}c\\\\u{85}d\\\\u{202e}e 👩\u{200d}💻"]
    );
}

#[test]
fn a_link_is_never_previewed_and_only_a_plain_one_is_masked() {
    let cases = [
        ("Open it", "https://a.example/x_y-", "[Open it](<https://a.example/x_y->)"),
        ("a](b)", "https://a.example", "a](b): <https://a.example>"),
        ("Open", "https://a.example/>) **b", "Open: <https://a.example/>>) \\*\\*b"),
        ("Open", "steam://run", "Open: steam\\://run"),
    ];
    for (label, url, expected) in cases {
        assert_eq!(pages(Text::new().link(label, url).spans(), 2000, &Links::default()), [expected]);
    }
}
