//! Where a path leads, worked out from its text alone.

use globset::{GlobBuilder, GlobMatcher};

use crate::PolicyError;
use crate::args::{UNKNOWN, listed};

/// Stands for the home folder, whose real path is not known here.
pub(crate) const HOME: &str = "/\u{2}";
const TEMPORARY: [&str; 6] = ["/tmp", "/var/tmp", "/dev/shm", "/private/tmp", "/var/folders", "/run/user"];
const STREAMS: &str = "/dev/null /dev/stdout /dev/stderr /dev/stdin /dev/tty /dev/zero /dev/full";

/// The part of the file system that a path is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// The workspace itself.
    Root,
    Inside,
    /// A `.git` folder in the workspace, or something in one.
    Git,
    /// Temporary folders and the standard streams.
    Scratch,
    /// A folder that holds the workspace.
    Above,
    Outside,
    Unknown,
}

/// Joins and normalises. The result is absolute, or starts with [`UNKNOWN`].
pub(crate) fn resolve(cwd: &str, path: &str) -> String {
    let joined = if path.starts_with(['/', UNKNOWN]) { path.to_owned() } else { format!("{cwd}/{path}") };
    let rooted = !joined.starts_with(UNKNOWN);
    let mut parts: Vec<&str> = Vec::new();
    for part in joined.split('/') {
        match part {
            "" | "." => {}
            ".." if rooted || parts.len() > 1 => drop(parts.pop()),
            ".." => {}
            _ => parts.push(part),
        }
    }
    format!("{}{}", if rooted { "/" } else { "" }, parts.join("/"))
}

/// The rest of `path` if it is `folder` or lies in it.
pub(crate) fn under<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder.trim_end_matches('/'))?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// Places a resolved path.
pub(crate) fn place(path: &str, workspace: &str) -> Place {
    let scratch = || {
        listed(STREAMS, path)
            || ["/dev/fd", "/dev/pts", "/proc/self/fd"]
                .iter()
                .chain(&TEMPORARY)
                .any(|f| under(path, f).is_some())
    };
    match under(path, workspace) {
        Some("") => Place::Root,
        Some(rest) if rest.split('/').any(|part| part == ".git") => Place::Git,
        Some(rest) if rest.starts_with('.') && glob_covers(rest.split('/').next().unwrap_or(""), ".git") => {
            Place::Git
        }
        Some(_) => Place::Inside,
        None if path.starts_with(UNKNOWN) && path.split('/').any(|part| part == ".git") => Place::Git,
        None if path.starts_with(UNKNOWN) => Place::Unknown,
        None if under(workspace, path.trim_end_matches('*')).is_some() => Place::Above,
        None if scratch() => Place::Scratch,
        None => Place::Outside,
    }
}

/// Whether a word is a shell glob that matches `name`.
fn glob_covers(word: &str, name: &str) -> bool {
    word.len() < 64
        && word.contains(['*', '?', '['])
        && matcher(word).is_ok_and(|matcher| matcher.is_match(name))
}

fn matcher(glob: &str) -> Result<GlobMatcher, globset::Error> {
    Ok(GlobBuilder::new(glob).literal_separator(true).build()?.compile_matcher())
}

/// The operator's protected paths, read as in a `.gitignore` file.
#[derive(Clone, Debug, Default)]
pub(crate) struct Protected(Vec<GlobMatcher>);

impl Protected {
    pub fn new(globs: &[String]) -> Result<Self, PolicyError> {
        let compile = |glob: &String| {
            let wrong = |problem: String| PolicyError::ProtectedPath { glob: glob.clone(), problem };
            let trimmed = glob.trim_end_matches('/');
            if trimmed.is_empty() || trimmed.starts_with(['~', '!']) || trimmed.split('/').any(|p| p == "..")
            {
                return Err(wrong("name files inside the workspace, as in `.github/workflows/**`".into()));
            }
            let anchored = trimmed.trim_start_matches("./").trim_start_matches('/');
            let full = if trimmed.contains('/') { anchored.to_owned() } else { format!("**/{trimmed}") };
            matcher(&full).map_err(|error| wrong(error.kind().to_string()))
        };
        globs.iter().map(compile).collect::<Result<_, _>>().map(Self)
    }

    /// Whether changing `relative` changes a protected file. With `tree`, all beneath it changes too.
    pub fn covers(&self, relative: &str, tree: bool) -> bool {
        self.0.iter().any(|glob| {
            let text = glob.glob().glob();
            let folders = relative.match_indices('/').take(64).map(|(at, _)| &relative[..at]);
            folders.chain([relative]).any(|path| glob.is_match(path))
                || text.strip_suffix("/**") == Some(relative)
                || (tree && under(text, relative.trim_end_matches('*')).is_some())
                || (!relative.starts_with('*') && glob_covers(relative, text.trim_start_matches("**/")))
        })
    }
}
