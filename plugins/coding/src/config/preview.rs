//! What a repository's `preview` may say.

use threadwright_environment::Preview;

const MOST_PAGES: usize = 10;
const LONGEST_PATH: usize = 500;

pub(super) fn check(preview: &Preview) -> Result<(), String> {
    if preview.run.trim().is_empty() {
        return Err("`run` is empty. Give the command that serves the app.".to_owned());
    }
    if preview.port < 1024 {
        return Err("`port` must be 1024 or above, since nothing in a sandbox is root.".to_owned());
    }
    check_page_paths(&preview.paths)
}

/// A path is put after the app's own address, so it must not be able to name another.
pub(crate) fn check_page_paths(paths: &[String]) -> Result<(), String> {
    let is_path = |path: &&String| {
        let is_plain = !path.contains(|c: char| c.is_control() || c == '\\' || c == '`');
        path.starts_with('/') && !path.starts_with("//") && is_plain && path.len() <= LONGEST_PATH
    };
    match paths.iter().find(|path| !is_path(path)) {
        Some(path) => {
            Err(format!("{path:?} is not a page's path. Start it with one slash, as in \"/settings\"."))
        }
        None if paths.len() > MOST_PAGES => Err(format!("there may be {MOST_PAGES} `paths` at most.")),
        None => Ok(()),
    }
}
