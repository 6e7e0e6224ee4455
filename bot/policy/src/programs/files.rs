//! Programs that write, move or remove the files that they are given.

use super::network::host;
use super::table::effect;
use crate::Risk::{External, Privileged};
use crate::args::{Args, UNKNOWN_WORD, base_name, listed};
use crate::paths::Place;
use crate::scan::{Scan, Touch};

/// Programs that change each operand: names, flags that take a value, operands to skip, the change.
const EACH_OPERAND: &[(&str, &str, usize, Touch)] = &[
    ("unlink", "", 0, Touch::Remove),
    ("shred", "-n -s --iterations --size", 0, Touch::Remove),
    ("rimraf trash trash-put", "", 0, Touch::RemoveTree),
    ("rmdir mkdir mkfifo", "-m --mode", 0, Touch::Adjust),
    ("touch", "-d -r -t --date --reference", 0, Touch::Write),
    ("truncate", "-s -r --size --reference", 0, Touch::Write),
    ("sponge dos2unix ed ex", "-c", 0, Touch::Write),
    ("chown chgrp", "", 1, Touch::Adjust),
    ("chattr setfacl", "-m -x", 0, Touch::Adjust),
    ("patch", "-i -p -d -o --input", 0, Touch::Write),
];

/// Programs whose flags name what they write.
const OUTPUT_FLAGS: &[(&str, &str)] = &[
    ("sort gcc g++ cc c++ clang clang++ rustc go pandoc", "-o --output"),
    ("unzip patch", "-d"),
    ("ssh-keygen", "-f"),
    ("openssl", "-out -keyout"),
    ("cargo", "--root --target-dir"),
    ("pip", "--target --prefix"),
];

pub(super) fn judge(scan: &mut Scan<'_>, name: &str, words: &[String]) {
    if let Some((_, valued, skip, touch)) = EACH_OPERAND.iter().find(|(names, ..)| listed(names, name)) {
        Args::new(words, valued).operands.iter().skip(*skip).for_each(|path| scan.touch(path, *touch));
    }
    if let Some((_, flags)) = OUTPUT_FLAGS.iter().find(|(names, _)| listed(names, name)) {
        Args::new(words, flags).values(flags).iter().for_each(|path| scan.touch(path, Touch::Write));
    }
    match name {
        "rm" => {
            let args = Args::new(words, "");
            let touch =
                if args.has_abbreviated("-r -R --recursive") { Touch::RemoveTree } else { Touch::Remove };
            args.operands.iter().for_each(|path| scan.touch(path, touch));
        }
        "chmod" => {
            let args = Args::new(words, "");
            let skip = usize::from(!args.has("-x -w -r --reference"));
            args.operands.iter().skip(skip).for_each(|path| scan.touch(path, Touch::Adjust));
        }
        "cp" | "mv" | "ln" | "install" => copy(scan, name, words),
        "rsync" | "scp" => transfer(scan, name, words),
        "sed" | "gsed" | "perl" | "ruby" => edit_in_place(scan, words),
        "dd" => {
            words.iter().filter_map(|word| word.strip_prefix("of=")).for_each(|p| scan.touch(p, Touch::Write))
        }
        "tar" => archive(scan, words),
        "zip" => scan.touch(Args::new(words, "").operand(0), Touch::Write),
        "sysctl" if words.iter().any(|word| word.contains('=')) => {
            scan.flag(Privileged, "sysctl --write", effect(Privileged));
        }
        _ => {}
    }
}

fn copy(scan: &mut Scan<'_>, name: &str, words: &[String]) {
    let valued = if name == "install" {
        "-t --target-directory -m -o -g --mode --owner --group"
    } else {
        "-t --target-directory -S"
    };
    let args = Args::new(words, valued);
    let (target, sources) = match (args.value("-t --target-directory"), args.operands.split_last()) {
        _ if name == "install" && args.has("-d") => {
            return args.operands.iter().for_each(|path| scan.touch(path, Touch::Adjust));
        }
        (Some(folder), _) => (folder, &args.operands[..]),
        (None, Some((_, []))) => (".", &args.operands[..]),
        (None, Some((last, others))) => (*last, others),
        (None, None) => return,
    };
    let into_folder = args.has("-t --target-directory") || sources.len() > 1 || target.ends_with(['/', '.']);
    for source in sources {
        let written = if into_folder { format!("{target}/{}", base_name(source)) } else { target.to_owned() };
        scan.touch(&written, Touch::Write);
        if listed("cp mv", name) {
            scan.fill(&written, UNKNOWN_WORD);
            // The target may be a folder that is there already.
            if !into_folder {
                scan.fill(&format!("{target}/{}", base_name(source)), UNKNOWN_WORD);
            }
        }
        if name == "mv" {
            scan.touch(source, if target == "/dev/null" { Touch::RemoveTree } else { Touch::Move });
        }
    }
}

fn transfer(scan: &mut Scan<'_>, name: &str, words: &[String]) {
    let valued = if name == "scp" {
        "-i -P -o -F -J -l -c"
    } else {
        "-e --rsh --exclude --include --filter -f --exclude-from"
    };
    let args = Args::new(words, valued);
    let [sources @ .., target] = args.operands.as_slice() else { return };
    if sources.is_empty() || args.has("-n --dry-run --list-only") {
        return;
    }
    if target.split('/').next().is_some_and(|first| first.contains(':')) {
        return scan.flag(
            External,
            &format!("{name} to {}", host(target)),
            "copies files to another machine",
        );
    }
    let deletes = args.flags.iter().any(|(flag, _)| flag.starts_with("--del"));
    scan.touch(target, if deletes { Touch::RemoveTree } else { Touch::Write });
    if args.has("--remove-source-files") {
        sources.iter().for_each(|source| scan.touch(source, Touch::Move));
    }
}

fn edit_in_place(scan: &mut Scan<'_>, words: &[String]) {
    const SCRIPT: &str = "-e -f --expression --file";
    let args = Args::new(words, &format!("{SCRIPT} -M -I"));
    if args.has_abbreviated("-i --in-place") {
        let files = args.operands.iter().filter(|operand| !operand.is_empty());
        files.skip(usize::from(!args.has(SCRIPT))).for_each(|path| scan.touch(path, Touch::Write));
    }
}

fn archive(scan: &mut Scan<'_>, words: &[String]) {
    let mut words = words.to_vec();
    // `tar xzf` needs no dash.
    if let Some(first) = words.first_mut().filter(|first| !first.starts_with('-')) {
        first.insert(0, '-');
    }
    let args = Args::new(&words, "-f --file -C --directory --exclude");
    if args.has("-x --extract") && !args.has("-O --to-stdout") {
        let folder = args.value("-C --directory").unwrap_or(".");
        if scan.place(&scan.resolve(folder)) != Place::Root {
            scan.touch(folder, Touch::Write);
        }
    } else if args.has("-c --create -r -u") {
        args.values("-f --file")
            .iter()
            .filter(|file| **file != "-")
            .for_each(|file| scan.touch(file, Touch::Write));
    }
}
