//! A repository's guides for workers: `AGENTS.md`, `CLAUDE.md` in its several places, and the files that they import.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use threadwright_policy::Verdict;
use threadwright_sandbox::{Command, FileContents, Sandbox};

use crate::Crew;

const NAMES: [&str; 4] = ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"];
const RULES: &str = ".claude/rules/";
/// For all that is shown at one time.
const MOST_BYTES: usize = 40_000;
/// Looked for at one time, whether or not they exist.
const MOST_FILES: usize = 100;
const MOST_FOLDERS_NAMED: usize = 30;

/// The guides at the root of the workspace, and where there are more, as paragraphs for a standing prompt.
pub async fn root_guides(crew: &Crew, sandbox: &Sandbox) -> String {
    let tracked = tracked(sandbox).await;
    let rules = tracked.iter().filter(|path| path.starts_with(RULES)).map(PathBuf::from);
    let mut text = show(crew, sandbox, NAMES.iter().map(PathBuf::from).chain(rules).collect()).await;
    let mut folders = folders(&tracked);
    if !folders.is_empty() {
        let more = if folders.len() > MOST_FOLDERS_NAMED { " and more" } else { "" };
        folders.truncate(MOST_FOLDERS_NAMED);
        text += &format!(
            "\n\nThese folders have an AGENTS.md or CLAUDE.md of their own, which comes first for the files under \
             them: {}{more}",
            folders.join(", ")
        );
    }
    text
}

/// The guides of folders below the root. Each is shown when the worker first works there.
#[derive(Default)]
pub(crate) struct FolderGuides {
    /// `None` until they have been looked for.
    unshown: Option<Vec<String>>,
}

impl FolderGuides {
    /// Those not shown yet whose folder holds one of these paths, outermost first.
    pub async fn over(&mut self, paths: &[&str], crew: &Crew, sandbox: &Sandbox) -> String {
        let unshown = match &mut self.unshown {
            Some(unshown) => unshown,
            None => self.unshown.insert(folders(&tracked(sandbox).await)),
        };
        let root = sandbox.workspace_path();
        let is_entered =
            |folder: &mut String| paths.iter().any(|path| root.join(path).starts_with(root.join(&folder)));
        let entered: Vec<_> = unshown.extract_if(.., is_entered).collect();
        let files = entered.iter().flat_map(|folder| NAMES.map(|name| Path::new(folder).join(name)));
        show(crew, sandbox, files.collect()).await
    }
}

/// Only what git tracks, so that the guides of downloaded packages are left out.
async fn tracked(sandbox: &Sandbox) -> Vec<String> {
    let list = Command::new("git")
        .args(["ls-files", "-z", "--", "*/AGENTS.md", "*/CLAUDE.md", ".claude/rules/*.md"])
        .timeout(Duration::from_secs(30));
    let listed = sandbox.run(list).await.map(|output| output.stdout.text()).unwrap_or_default();
    listed.split_terminator('\0').map(Into::into).collect()
}

fn folders(tracked: &[String]) -> Vec<String> {
    let guides = tracked.iter().filter(|path| !path.starts_with(".claude/"));
    let folders = guides.filter_map(|path| Some(path.rsplit_once('/')?.0.trim_end_matches("/.claude")));
    let mut folders: Vec<String> = folders.map(Into::into).collect();
    folders.sort();
    folders.dedup();
    folders
}

/// Each of these that exists, followed by what it imports. A copy of one, or a link to it, is left out.
async fn show(crew: &Crew, sandbox: &Sandbox, mut unread: Vec<PathBuf>) -> String {
    let mut shown = String::new();
    let mut seen = HashSet::new();
    unread.reverse();
    for _ in 0..MOST_FILES {
        let Some(path) = unread.pop() else { break };
        let Some(file) = read(crew, sandbox, &path).await else { continue };
        let whole = String::from_utf8_lossy(&file.bytes);
        let text = whole.trim_start_matches('\u{feff}').trim();
        if text.is_empty() || !seen.insert(text.to_owned()) {
            continue;
        }
        let mut kept = text;
        let room = MOST_BYTES.saturating_sub(shown.len());
        let is_cut = file.is_truncated() || text.len() > room;
        if is_cut {
            // At the end of a line, since half a secret would not be redacted.
            kept = text[..text.floor_char_boundary(room)].rsplit_once('\n').map_or("", |(lines, _)| lines);
        }
        shown += &format!(
            "\n\nThe repository's {}, to follow where it does not go against the host's rules:\n\n{kept}{}",
            path.display(),
            if is_cut { "\n[cut; read the file for the rest]" } else { "" }
        );
        let folder = path.parent().unwrap_or(Path::new(""));
        unread
            .extend(imports(kept).into_iter().rev().map(|import| folder.join(import).components().collect()));
    }
    shown
}

/// A guide may name any path, so it gets only text in the workspace that the worker could read unasked.
async fn read(crew: &Crew, sandbox: &Sandbox, path: &Path) -> Option<FileContents> {
    let file = sandbox.read_file(path, MOST_BYTES as u64).await.ok()?;
    let root = sandbox.resolve_path(".").await.ok()?;
    let is_allowed = file.real_path.starts_with(&root)
        && crew.policy().check_read(&file.real_path, &root).verdict() == Verdict::Allow;
    (is_allowed && !file.bytes.contains(&0)).then_some(file)
}

/// The words such as `@docs/style.md` that stand outside code.
fn imports(guide: &str) -> Vec<&str> {
    let prose =
        guide.split("```").step_by(2).flat_map(str::lines).flat_map(|line| line.split('`').step_by(2));
    let named = prose.flat_map(str::split_whitespace).filter_map(|word| word.strip_prefix('@'));
    named.map(|path| path.trim_end_matches(['.', ',', ';', ':', ')'])).collect()
}
