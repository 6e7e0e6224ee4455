//! The commands that change the shell's own state, or feed text back into it.

use super::expand::SPLIT;
use super::walk::{Input, Walker};
use crate::args::{Args, UNKNOWN_WORD};
use crate::paths::HOME;
use crate::scan::Touch;

impl Walker<'_, '_> {
    /// Returns `None` for any other program.
    pub(super) fn builtin(&mut self, name: &str, words: &[String], input: Input<'_>) -> Option<String> {
        let operands = || Args::leading(words, "").1;
        match name {
            "cd" | "pushd" => {
                let folder = match operands().first().map(String::as_str) {
                    None => HOME.to_owned(),
                    Some("-") => self.variable("OLDPWD").unwrap_or_else(|| UNKNOWN_WORD.to_owned()),
                    Some(folder) => folder.to_owned(),
                };
                let from = self.scan.cwd.clone();
                self.set("OLDPWD", &from);
                self.folders.extend((name == "pushd").then_some(from));
                self.scan.enter(&folder);
            }
            "popd" => self.folders.pop().into_iter().for_each(|folder| self.scan.cwd = folder),
            "eval" => return Some(self.source(&operands().join(" "), input)),
            "source" | "." => {
                let (file, arguments) = operands().split_first()?;
                return Some(self.script_file(file, arguments, input));
            }
            "trap" => {
                let action = operands().split_first().filter(|(_, signals)| !signals.is_empty())?.0;
                self.subshell(|walker| walker.source(action, None));
            }
            "alias" => {
                let pairs = operands().iter().filter_map(|word| word.split_once('='));
                self.aliases.extend(pairs.map(|(name, text)| (name.to_owned(), text.to_owned())));
            }
            "export" | "local" | "declare" | "readonly" => words.iter().for_each(|word| self.assign(word)),
            "unset" => operands().iter().for_each(|name| self.set(name, "")),
            "set" if words.iter().any(|word| word == "--") => self.set("@", &operands().join(SPLIT)),
            "shift" => {
                let count = words.first().and_then(|count| count.parse().ok()).unwrap_or(1);
                let all = self.variable("@")?;
                self.spend(all.len());
                self.set("@", &all.split(SPLIT).skip(count).collect::<Vec<_>>().join(SPLIT));
            }
            "read" | "mapfile" | "readarray" => {
                let names = Args::new(words, "-d -n -N -p -u -i").operands;
                let line = input.and_then(|text| text.lines().next()).filter(|_| names.len() == 1);
                names.iter().for_each(|name| self.set(name, line.unwrap_or(UNKNOWN_WORD)));
            }
            "cat" if !operands().is_empty() && operands() != ["-"] => {
                let content = |file: &String| self.file(file).unwrap_or_else(|| UNKNOWN_WORD.to_owned());
                return Some(operands().iter().map(content).collect());
            }
            "tee" => {
                let text = input.unwrap_or(UNKNOWN_WORD);
                for file in Args::new(words, "").operands {
                    self.scan.touch(file, Touch::Write);
                    if self.spend(text.len()) {
                        self.scan.fill(file, text);
                        self.files.insert(self.scan.resolve(file), text.to_owned());
                    }
                }
                return Some(text.to_owned());
            }
            "echo" => {
                let is_flag = |word: &&String| matches!(word.as_str(), "-n" | "-e" | "-ne" | "-en" | "-E");
                let flags = words.iter().take_while(is_flag).count();
                let text = words[flags..].join(" ") + "\n";
                let decodes = words[..flags].iter().any(|flag| flag.contains('e'));
                return Some(if decodes { super::word::unescape(&text) } else { text });
            }
            "printf" => {
                let (args, rest) = Args::leading(words, "-v");
                let text = self.printf(rest)?;
                args.value("-v").iter().for_each(|name| self.set(name, &text));
                return Some(text);
            }
            ":" | "true" | "false" | "test" | "[" | "set" | "exit" | "sleep" => {}
            _ => return None,
        }
        Some(String::new())
    }

    fn printf(&mut self, words: &[String]) -> Option<String> {
        let (format, values) = words.split_first()?;
        let format = super::word::unescape(format);
        let parts: Vec<&str> = format.split('%').collect();
        let mut values = values.iter().peekable();
        let mut out = String::new();
        while self.spend(format.len() + 1) {
            out += parts[0];
            for part in &parts[1..] {
                out += values.next().map_or("", String::as_str);
                out += part.split_once(char::is_alphabetic).map_or("", |(_, after)| after);
            }
            if parts.len() == 1 || values.peek().is_none() {
                break;
            }
        }
        Some(out)
    }
}
