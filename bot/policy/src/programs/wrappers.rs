//! Programs that start the command named in their arguments.

use super::{Inner, Launch};
use crate::args::{Args, listed};

/// Names, the flags that take a value, and how many operands come before the command.
const DIRECT: &[(&str, &str, usize)] = &[
    ("nohup setsid builtin busybox unbuffer chronic caffeinate fakeroot eatmydata torsocks corepack", "", 0),
    ("command", "", 0),
    ("exec", "-a", 0),
    ("env", "-u --unset -C --chdir -S --split-string", 0),
    ("time", "-f -o --format --output", 0),
    ("timeout gtimeout", "-s -k --signal --kill-after", 1),
    ("nice ionice", "-n -c --adjustment --class --classdata", 0),
    ("stdbuf", "-i -o -e --input --output --error", 0),
    ("taskset chrt chroot setarch", "", 1),
    ("flock", "-w -E --timeout --wait", 1),
    ("strace ltrace valgrind", "-e -o -p -s -u -E", 0),
    ("unshare nsenter prlimit setpriv systemd-run proxychains proxychains4", "-t -f", 0),
    ("xvfb-run", "-n -s -f -e --server-args", 0),
    ("sshpass", "-p -f", 0),
    ("sudo doas pkexec run0 runuser", "-u -g -h -p -C -D -R -T -U --user --group --chdir", 0),
    ("npx bunx pnpx uvx", "-p --package -c --call --from --with --python", 0),
    ("cross-env dotenv entr shx", "-e -v", 0),
    ("watch", "-n --interval", 0),
];

/// Names, the subcommands that take a command, and how many operands come before it.
const SUBCOMMAND: &[(&str, &str, usize)] = &[
    ("npm pnpm yarn bun", "exec x dlx", 0),
    ("uv poetry pipenv pdm hatch rye pixi pipx conda mamba micromamba devbox doppler op dotenvx", "run", 0),
    ("bundle asdf rbenv pyenv mise stack opam lerna", "exec x", 0),
    ("direnv aws-vault", "exec", 1),
    ("rustup", "run", 1),
];
const RUNNER_VALUED: &str = "-C --dir --cwd --prefix --directory --project -F --filter --workspace -p --package \
                             --python --with --from --extra --group --env-file -n --name --call";
const FOLDER_FLAGS: &str = "-C --chdir --dir --cwd --directory";

/// Programs with a flag whose value is shell text.
const TEXT_FLAGS: &[(&str, &str)] = &[
    ("su runuser script flock sg", "-c --command"),
    ("npx npm", "-c --call"),
    ("nix-shell", "--run --command"),
];

pub(super) fn launches(name: &str, words: &[String]) -> Vec<Launch> {
    if let Some((_, flags)) = TEXT_FLAGS.iter().find(|(names, _)| listed(names, name))
        && let Some(text) = Args::new(words, flags).value(flags)
        && (name != "npx" || Args::leading(words, flags).0.has(flags))
    {
        return vec![Launch::text(text)];
    }
    if let Some((_, valued, skip)) = DIRECT.iter().find(|(names, ..)| listed(names, name)) {
        return direct(name, words, valued, *skip).into_iter().collect();
    }
    let (args, rest) = Args::leading(words, RUNNER_VALUED);
    if let Some((_, verbs, skip)) = SUBCOMMAND.iter().find(|(names, ..)| listed(names, name))
        && let Some((verb, rest)) = rest.split_first()
    {
        let command = match (verb.as_str(), rest.first()) {
            ("tool", Some(next)) if next == "run" => &rest[1..],
            _ if listed(verbs, verb) => rest,
            // These run a package's program by its bare name.
            _ if listed("pnpm yarn bun", name) && listed(PACKAGE_PROGRAMS, verb) => {
                &words[words.len() - rest.len() - 1..]
            }
            _ => return Vec::new(),
        };
        let (own, command) = Args::leading(command, RUNNER_VALUED);
        let command = match command.iter().position(|word| word == "--") {
            Some(at) if listed("mise aws-vault", name) => &command[at + 1..],
            _ => command.get(*skip..).unwrap_or_default(),
        };
        let launch =
            if args.has("-c") || own.has("-c") { Launch::text(command.join(" ")) } else { package(command) };
        return vec![launch.inside(own.value(FOLDER_FLAGS).or(args.value(FOLDER_FLAGS)))];
    }
    let after = |flags: &str| words.iter().position(|word| listed(flags, word)).map(|at| &words[at + 1..]);
    match name {
        "python" if Args::leading(words, "-m -c -W -X").0.has("-m") => {
            after("-m").map(Launch::words).into_iter().collect()
        }
        "nix" => after("-c --command").map(Launch::words).into_iter().collect(),
        "hyperfine" | "concurrently" => Args::new(words, "-w -r -n --warmup --runs --names")
            .operands
            .into_iter()
            .map(Launch::text)
            .collect(),
        "tmux" | "screen" => {
            let args = Args::new(words, "-s -t -n -c -S -L -x -y");
            let starts = listed(
                "new new-session new-window neww split-window send-keys send run-shell",
                args.operand(0),
            );
            let command = args
                .operands
                .iter()
                .skip(usize::from(name == "tmux"))
                .filter(|word| !listed("Enter C-m", word));
            let text = command.copied().collect::<Vec<_>>().join(" ");
            (starts || name == "screen").then(|| Launch::text(text)).into_iter().collect()
        }
        _ => Vec::new(),
    }
}

const PACKAGE_PROGRAMS: &str = "rimraf prisma lerna changeset semantic-release release-it vercel wrangler netlify \
                                firebase cdk serverless vsce gh-pages";

fn direct(name: &str, words: &[String], valued: &str, skip: usize) -> Option<Launch> {
    let (args, rest) = Args::leading(words, valued);
    let rest = rest.get(skip..)?;
    let rest = if rest.first().is_some_and(|word| word == "--" || word == "-") { &rest[1..] } else { rest };
    Some(match (name, args.value("-S --split-string")) {
        ("command", _) if args.has("-v -V") => return None,
        ("watch", _) if !args.has("-x --exec") => Launch::text(rest.join(" ")),
        ("env", Some(text)) => {
            Launch { inner: Inner::Text(format!("env {text} \"$@\""), rest.to_vec()), folder: None }
        }
        ("env", None) => Launch::words(rest).inside(args.value(FOLDER_FLAGS)),
        ("npx" | "bunx" | "pnpx" | "uvx", _) => package(rest),
        _ => Launch::words(rest),
    })
}

/// Runs `tool@1.2` as `tool`.
fn package(command: &[String]) -> Launch {
    let mut command = command.to_vec();
    if let Some(first) = command.first_mut() {
        first.truncate(first.rfind('@').filter(|at| *at > 0).unwrap_or(first.len()));
        match first.as_str() {
            "netlify-cli" | "firebase-tools" => first.truncate(first.find('-').unwrap_or(0)),
            "aws-cdk" => *first = "cdk".to_owned(),
            "@changesets/cli" => *first = "changeset".to_owned(),
            _ => {}
        }
    }
    if command.get(1).is_some_and(|word| word == "--") {
        command.remove(1);
    }
    Launch::words(command)
}
