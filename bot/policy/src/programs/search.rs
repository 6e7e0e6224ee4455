//! Programs that run a command for each of many paths: find, fd and xargs.

use super::Launch;
use crate::args::{Args, UNKNOWN, UNKNOWN_WORD, listed};
use crate::scan::{Scan, Touch};

const ACTIONS: &str = "-exec -execdir -ok -okdir";
/// With more starting points or input lines than this, the rest are given to one last call together.
const MOST_CALLS: usize = 16;

/// Stand-ins for the paths that `find` would print: `start/*` for everything, else `start/<unknown>`.
pub(super) fn found(words: &[String]) -> Vec<String> {
    const FILTERS: &str = "-name -iname -path -ipath -wholename -regex -iregex -empty -newer -mtime -mmin -atime \
                           -ctime -size -user -perm -lname -xtype";
    let words = &words[words.iter().take_while(|word| listed("-H -L -P -E --", word)).count()..];
    let count = words.iter().take_while(|word| !word.starts_with(['-', '(', '!'])).count();
    let tests = &words[count..];
    let chosen = |at: usize| {
        let negated = at > 0 && listed("! -not", &tests[at - 1]);
        !negated && tests.get(at + 2..at + 4).is_none_or(|next| next != ["-prune", "-o"])
    };
    let filters = || (0..tests.len()).filter(|at| listed(FILTERS, &tests[*at]) && chosen(*at));
    let values = || filters().map(|at| tests.get(at + 1).map_or("", String::as_str));
    let names: Vec<&str> = values().filter(|value| *value != "*").collect();
    let only_links = tests.windows(2).any(|pair| pair == ["-type", "l"]);
    let leaf = match names.as_slice() {
        _ if names.contains(&".git") => ".git".to_owned(),
        [] if !only_links => "*".to_owned(),
        [name] if !name.contains('/') && !name.starts_with('-') && name.len() < 256 => {
            format!("{UNKNOWN}/{}", name.replace('*', UNKNOWN_WORD).replace("..", UNKNOWN_WORD))
        }
        _ => UNKNOWN_WORD.to_owned(),
    };
    let starts = words[..count].iter().map(String::as_str).chain((count == 0).then_some("."));
    starts.map(|start| format!("{start}/{leaf}")).collect()
}

pub(super) fn find(scan: &mut Scan<'_>, words: &[String]) -> Vec<Launch> {
    let paths = found(words);
    let mut launches = Vec::new();
    let mut rest = words.iter();
    let mut deletes = false;
    while let Some(word) = rest.next() {
        deletes |= word == "-delete";
        if listed("-fprint -fprintf -fls", word) {
            rest.next().iter().for_each(|file| scan.touch(file, Touch::Write));
        } else if listed(ACTIONS, word) {
            let command: Vec<String> =
                rest.by_ref().take_while(|word| !listed("; +", word)).cloned().collect();
            // Keeps the work from growing as the product of actions and starting points.
            let count = if launches.len() > 4 * MOST_CALLS { 1 } else { paths.len() };
            launches.extend(for_each(&command, "{}", &paths[..count]));
        }
    }
    if deletes {
        paths.iter().for_each(|path| scan.touch(path, Touch::Remove));
    }
    launches
}

pub(super) fn fd(words: &[String]) -> Vec<Launch> {
    let Some(at) = words.iter().position(|word| listed("-x -X --exec --exec-batch", word)) else {
        return Vec::new();
    };
    let args = Args::new(&words[..at], "-e -t -d -E --extension --type --max-depth --exclude");
    let path = format!("{}/{UNKNOWN}", args.operands.get(1).unwrap_or(&"."));
    for_each(&with_placeholder(&words[at + 1..]), "{}", &[path])
}

pub(super) fn xargs(name: &str, words: &[String], input: Option<&str>) -> Vec<Launch> {
    let valued = "-I -J -n -P -L -d -E -s -a -j --max-args --max-procs --delimiter --arg-file --jobs";
    let (args, command) = Args::leading(words, valued);
    let input = input.filter(|text| !text.trim().is_empty()).unwrap_or(UNKNOWN_WORD);
    let lines = || input.lines().map(|line| line.trim().to_owned()).collect::<Vec<_>>();
    if name == "parallel" {
        let (command, items) = match command.iter().position(|word| word == ":::") {
            Some(at) => (&command[..at], command[at + 1..].to_vec()),
            None => (command, lines()),
        };
        let shell = ["eval".to_owned(), with_placeholder(command).join(" ")];
        return for_each(&shell, "{}", &items);
    }
    match args.value("-I -J --replace").or(args.has("-i --replace").then_some("{}")) {
        _ if command.is_empty() => Vec::new(),
        Some(placeholder) => for_each(command, placeholder, &lines()),
        None => {
            let items = input.split_whitespace().map(|item| item.replace(['\'', '"'], ""));
            vec![Launch::words(command.iter().cloned().chain(items).collect::<Vec<_>>())]
        }
    }
}

fn with_placeholder(command: &[String]) -> Vec<String> {
    let missing = !command.iter().any(|word| word.contains("{}"));
    command.iter().cloned().chain(missing.then(|| "{}".to_owned())).collect()
}

fn for_each(command: &[String], placeholder: &str, items: &[String]) -> Vec<Launch> {
    let (first, others) = items.split_at(items.len().min(MOST_CALLS));
    let uses: usize = command.iter().map(|word| word.matches(placeholder).count()).sum();
    let fill = |item: &str| {
        // Keeps the result from growing as the product of two long inputs.
        let item = if uses.saturating_mul(item.len()) > 64 * 1024 { UNKNOWN_WORD } else { item };
        command.iter().map(|word| word.replace(placeholder, item)).collect::<Vec<_>>()
    };
    let mut launches: Vec<Launch> = first.iter().map(|item| Launch::words(fill(item))).collect();
    if let Some(next) = others.first() {
        launches.push(Launch::words([fill(next), others[1..].to_vec()].concat()));
    }
    launches
}
