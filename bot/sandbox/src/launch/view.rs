//! Which of the host's files a sandbox sees.
//!
//! A folder that holds something hidden is rebuilt from its other entries. Covering the hidden file with a
//! mount would not do: the cover falls off as soon as an editor on the host saves by renaming.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

#[derive(Debug, PartialEq)]
pub enum Entry {
    Bind(PathBuf),
    Link(PathBuf),
    Folder,
    Emptied,
}

pub struct View {
    hidden: Vec<PathBuf>,
    /// By inside path, so that folders come before their contents.
    entries: BTreeMap<PathBuf, Entry>,
}

impl View {
    pub fn new<'a>(hidden: impl Iterator<Item = &'a PathBuf>) -> Self {
        let hidden = hidden.filter_map(|path| std::path::absolute(path).ok());
        // Both a link and what it leads to.
        let both = |path: PathBuf| [path.canonicalize().ok(), Some(with_real_folders(&path))];
        Self { hidden: hidden.flat_map(both).flatten().collect(), entries: BTreeMap::new() }
    }

    pub fn entries(&self) -> &BTreeMap<PathBuf, Entry> {
        &self.entries
    }

    /// Shows each path that exists and is not hidden where the host has it, and where it really is.
    pub fn show_in_place<'a>(&mut self, paths: impl Iterator<Item = &'a PathBuf>) {
        let found = paths.filter_map(|path| Some((path, path.canonicalize().ok()?)));
        let mut found: Vec<_> =
            found.filter(|(_, real)| !self.hidden.iter().any(|hidden| real.starts_with(hidden))).collect();
        found.sort_by(|a, b| a.1.cmp(&b.1));
        for (_, real) in &found {
            if !self.covers(real) {
                self.show(real, real);
            }
        }
        found.sort();
        for (path, real) in found {
            if path.is_absolute() && !path.iter().any(|part| part == "..") && !self.covers(path) {
                if self.entries.keys().any(|inside| inside.starts_with(path)) {
                    continue;
                }
                self.entries.insert(path.clone(), Entry::Link(real));
            }
        }
    }

    /// Shows a path that may lie within a hidden folder.
    pub fn show_at(&mut self, host: &Path, inside: &Path) -> io::Result<()> {
        let real = host.canonicalize()?;
        if self.hidden.contains(&real) {
            return Err(io::Error::other("it is hidden from sandboxes"));
        }
        if self.covers(inside) || self.entries.keys().any(|other| other.starts_with(inside)) {
            return Err(io::Error::other(format!("{} overlaps another mount", inside.display())));
        }
        self.show(&real, inside);
        Ok(())
    }

    /// Makes a folder that is shown in place look empty. This takes one mount, where hiding it takes many.
    pub fn empty(&mut self, folder: &Path) {
        if let Some(real) = folder.canonicalize().ok().filter(|real| real.is_dir() && self.covers(real))
            && !self.hidden.iter().any(|hidden| real.starts_with(hidden))
        {
            self.entries.retain(|inside, _| !inside.starts_with(&real));
            self.entries.insert(real, Entry::Emptied);
        }
    }

    fn covers(&self, inside: &Path) -> bool {
        inside.ancestors().any(|folder| self.entries.contains_key(folder))
    }

    fn show(&mut self, real: &Path, inside: &Path) {
        if !self.hidden.iter().any(|hidden| hidden.starts_with(real)) {
            self.entries.insert(inside.to_owned(), Entry::Bind(real.to_owned()));
            return;
        }
        self.entries.insert(inside.to_owned(), Entry::Folder);
        for child in fs::read_dir(real).into_iter().flatten().flatten() {
            let real = child.path();
            let inside = inside.join(child.file_name());
            if self.hidden.contains(&real) {
                continue;
            }
            match fs::read_link(&real) {
                Ok(target) => drop(self.entries.insert(inside, Entry::Link(target))),
                Err(_) => self.show(&real, &inside),
            }
        }
    }
}

/// The path with links followed in those of its folders that exist.
fn with_real_folders(path: &Path) -> PathBuf {
    let real = |folder: &Path| Some(folder.canonicalize().ok()?.join(path.strip_prefix(folder).ok()?));
    path.ancestors().skip(1).find_map(real).unwrap_or_else(|| path.to_owned())
}
