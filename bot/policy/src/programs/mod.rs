//! What programs do with their arguments: tables by family, and code where a table is not enough.

mod cloud;
mod data;
mod files;
mod forge;
mod git;
mod network;
mod packages;
mod search;
mod system;
mod table;
mod wrappers;

use crate::args::{Args, UNKNOWN, UNKNOWN_WORD};
use crate::paths;
use crate::scan::Scan;

/// A command that another program starts.
pub(crate) struct Launch {
    pub inner: Inner,
    /// Where it starts, if not in the current folder.
    pub folder: Option<String>,
}

pub(crate) enum Inner {
    /// Assignments, then a program and its arguments.
    Words(Vec<String>),
    /// Shell text and its positional parameters.
    Text(String, Vec<String>),
}

impl Launch {
    fn words(words: impl Into<Vec<String>>) -> Self {
        Self { inner: Inner::Words(words.into()), folder: None }
    }

    fn text(text: impl Into<String>) -> Self {
        Self { inner: Inner::Text(text.into(), Vec::new()), folder: None }
    }

    fn inside(self, folder: Option<&str>) -> Self {
        Self { folder: folder.map(str::to_owned), ..self }
    }
}

/// `python` for `python3.12`, and `mkfs` for `mkfs.ext4`.
pub(crate) fn unversioned(name: &str) -> &str {
    match name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
        bare @ ("python" | "pip" | "perl" | "ruby" | "php" | "lua") => bare,
        _ if name.starts_with("mkfs.") => "mkfs",
        _ => name,
    }
}

/// Records the program's own risks, and returns the commands that it starts.
pub(crate) fn judge(scan: &mut Scan<'_>, name: &str, words: &[String], input: Option<&str>) -> Vec<Launch> {
    let name = unversioned(name);
    if matches!(words, [only] if matches!(only.as_str(), "--help" | "--version")) {
        return Vec::new();
    }
    match name {
        "git" => return git::judge(scan, words),
        "find" => return search::find(scan, words),
        "fd" | "fdfind" => return search::fd(words),
        "xargs" | "parallel" => return search::xargs(name, words, input),
        "gh" | "glab" => forge::api(scan, name, words),
        _ => match name.strip_prefix("git-") {
            Some(command) => return git::judge(scan, &[&[command.to_owned()], words].concat()),
            None => {
                network::judge(scan, name, words);
                data::judge(scan, name, words, input);
                files::judge(scan, name, words);
            }
        },
    }
    table::judge(scan, name, words);
    wrappers::launches(name, words)
}

/// What the program prints, where that is a path or its own input.
pub(crate) fn output(scan: &Scan<'_>, name: &str, words: &[String], input: Option<&str>) -> Option<String> {
    let args = || Args::new(words, "");
    let printed = match name {
        "cat" | "sort" | "uniq" | "tac" => return input.map(str::to_owned),
        // What gets through a filter is no longer everything.
        "head" | "tail" | "grep" | "rg" => return input.map(|text| text.replace('*', UNKNOWN_WORD)),
        "ls" if args().operands.is_empty() => "*".to_owned(),
        "pwd" => scan.cwd.clone(),
        "mktemp" => {
            let args = Args::new(words, "-p");
            let template = args.operand(0).rsplit_once('/').map(|(folder, _)| folder);
            format!("{}/tmp.{UNKNOWN}", args.value("-p --tmpdir").or(template).unwrap_or("/tmp"))
        }
        "which" | "command" | "type" => args().operand(0).to_owned(),
        "realpath" | "readlink" => scan.resolve(args().operand(0)),
        "dirname" if !args().operand(0).ends_with(UNKNOWN) => {
            paths::resolve(&scan.resolve(args().operand(0)), "..")
        }
        "git" if args().has("--show-toplevel") && paths::under(&scan.cwd, &scan.workspace).is_some() => {
            scan.workspace.clone()
        }
        "git" if args().has("--git-dir --git-common-dir") && args().operand(0) == "rev-parse" => {
            ".git".to_owned()
        }
        "find" => search::found(words).join("\n"),
        "ls" => {
            let args = args();
            let paths = args
                .operands
                .iter()
                .map(|path| if path.contains('*') || args.has("-d") { path } else { UNKNOWN_WORD });
            paths.collect::<Vec<_>>().join("\n")
        }
        _ => return None,
    };
    (!printed.is_empty()).then(|| printed + "\n")
}
