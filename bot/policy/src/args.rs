//! A program's arguments, sorted into flags and operands the way getopt would.

/// Stands in an expanded word for a part that is known only when the command runs.
pub(crate) const UNKNOWN: char = '\u{1}';
/// [`UNKNOWN`] as a whole word.
pub(crate) const UNKNOWN_WORD: &str = "\u{1}";

/// Whether a list such as `"rm mv"` or `"rm|mv"` holds the word.
pub(crate) fn listed(list: &str, word: &str) -> bool {
    !word.is_empty() && list.contains(word) && list.split([' ', '|']).any(|entry| entry == word)
}

/// A program's name without its folder.
pub(crate) fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Text for people: one line, at most `limit` characters.
pub(crate) fn shown(text: &str, limit: usize) -> String {
    let head: String = text.chars().take(limit * 2).collect();
    let head = head.replace(crate::paths::HOME, "~").replace(UNKNOWN, "…").replace('`', "'");
    let mut line: Vec<char> = head.chars().map(|c| if c.is_control() { ' ' } else { c }).collect();
    if line.len() > limit || text.chars().nth(limit * 2).is_some() {
        line.truncate(limit - 1);
        line.push('…');
    }
    line.into_iter().collect()
}

/// Flags and operands. Lists of flags are written `"-f --force"`.
#[derive(Debug, Default)]
pub(crate) struct Args<'a> {
    /// Each flag with its dashes, and its value if it has one.
    pub flags: Vec<(String, Option<&'a str>)>,
    pub operands: Vec<&'a str>,
    /// For each operand, the flag just before it, whose value it may really be.
    pub after_flag: Vec<Option<usize>>,
    /// How many operands came before `--`.
    pub dashes: Option<usize>,
    /// Flags such as `-auto-approve`, which getopt would take for a cluster.
    whole: Vec<&'a str>,
}

impl<'a> Args<'a> {
    /// Sorts all the words. The flags in `valued` take a value.
    pub fn new(words: &'a [String], valued: &str) -> Self {
        Self::sort(words, valued, false).0
    }

    /// Sorts the flags before the first operand, and returns the words from that operand on.
    pub fn leading(words: &'a [String], valued: &str) -> (Self, &'a [String]) {
        Self::sort(words, valued, true)
    }

    fn sort(words: &'a [String], valued: &str, stop: bool) -> (Self, &'a [String]) {
        let mut args = Self::default();
        let mut rest = words;
        let mut open_flag = None;
        while let Some((word, tail)) = rest.split_first() {
            let is_flag = args.dashes.is_none() && word.len() > 1 && word.starts_with('-');
            if !is_flag && stop {
                break;
            }
            rest = tail;
            if !is_flag {
                args.operands.push(word);
                args.after_flag.push(open_flag.take());
                continue;
            }
            open_flag = None;
            if word == "--" {
                args.dashes = Some(args.operands.len());
            } else if args.add_flag(word, valued) {
                if let (Some(flag), Some((value, tail))) = (args.flags.last_mut(), rest.split_first()) {
                    flag.1 = Some(value);
                    rest = tail;
                }
            } else if args.flags.last().is_some_and(|flag| flag.1.is_none()) && !word.contains('=') {
                open_flag = Some(args.flags.len() - 1);
            }
        }
        (args, rest)
    }

    /// Returns whether the next word is the flag's value.
    fn add_flag(&mut self, word: &'a str, valued: &str) -> bool {
        let (name, value) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
        if word.starts_with("--") || (name.len() > 2 && listed(valued, name)) {
            self.flags.push((name.to_owned(), value));
            return value.is_none() && listed(valued, name);
        }
        self.whole.push(name);
        for (at, letter) in word.char_indices().skip(1).take_while(|(_, c)| *c != '=').take(32) {
            let flag = format!("-{letter}");
            if listed(valued, &flag) {
                let value = &word[at + letter.len_utf8()..];
                self.flags.push((flag, (!value.is_empty()).then(|| value.trim_start_matches('='))));
                return value.is_empty();
            }
            self.flags.push((flag, None));
        }
        false
    }

    /// Whether one of the flags is there, and not switched off as in `--dry-run=false`.
    pub fn has(&self, list: &str) -> bool {
        let on = |value: &Option<&str>| !matches!(value, Some("false" | "none" | "0"));
        self.flags.iter().any(|(flag, value)| listed(list, flag) && on(value))
            || self.whole.iter().any(|flag| listed(list, flag))
    }

    /// Like [`Self::has`], for programs that accept `--har` for `--hard`.
    pub fn has_abbreviated(&self, list: &str) -> bool {
        let abbreviates = |flag: &str| flag.len() > 2 && list.split(' ').any(|full| full.starts_with(flag));
        self.has(list) || self.flags.iter().any(|(flag, _)| abbreviates(flag))
    }

    /// The values of all the listed flags.
    pub fn values(&self, list: &str) -> Vec<&'a str> {
        self.flags.iter().filter(|(flag, _)| listed(list, flag)).filter_map(|(_, value)| *value).collect()
    }

    /// The last value of the listed flags.
    pub fn value(&self, list: &str) -> Option<&'a str> {
        self.values(list).pop()
    }

    /// The operand at `index`, or the empty string.
    pub fn operand(&self, index: usize) -> &'a str {
        self.operands.get(index).copied().unwrap_or_default()
    }

    /// The operands that could come next from `from`, given that some may be values of unknown flags.
    pub fn candidates(&self, from: usize) -> impl Iterator<Item = usize> {
        const VERBS: &str = "run run-script exec test get view list ls show help status log logs search info \
                             describe diff grep install add build";
        let is_value = |&at: &usize| self.after_flag[at].is_some() && !listed(VERBS, self.operands[at]);
        let values = (from..self.operands.len()).take(8).take_while(is_value).count();
        from..(from + values + 1).min(self.operands.len())
    }
}
