//! Real git, as a colleague would use it.

use std::path::{Path, PathBuf};
use std::process::Command;

pub fn git(folder: &Path, args: &[&str]) -> String {
    let output = Command::new("git")
        .args([
            "-c",
            "user.name=Colleague",
            "-c",
            "user.email=colleague@example.test",
            "-c",
            "safe.directory=*",
        ])
        .args(["-c", "protocol.file.allow=always"])
        .args(args)
        .envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")])
        .current_dir(folder)
        .output()
        .unwrap();
    assert!(output.status.success(), "git {args:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
}

/// A bare repository, and a colleague's clone of it.
pub struct Remote {
    pub bare: PathBuf,
    pub clone: PathBuf,
}

impl Remote {
    pub fn empty(bare: PathBuf, clone: PathBuf, branch: &str) -> Self {
        for (folder, kind) in [(&bare, "--bare"), (&clone, "--no-bare")] {
            std::fs::create_dir_all(folder).unwrap();
            git(folder, &["init", "-q", kind, "-b", branch]);
        }
        git(&clone, &["remote", "add", "origin", bare.to_str().unwrap()]);
        Self { bare, clone }
    }

    pub fn git(&self, args: &[&str]) -> String {
        git(&self.bare, args)
    }

    /// Commits in the clone alone.
    pub fn commit(&self, subject: &str, files: &[(&str, &str)]) -> String {
        for (path, text) in files {
            super::world::write(&self.clone.join(path), text);
        }
        git(&self.clone, &["add", "-A"]);
        git(&self.clone, &["commit", "-qm", subject, "--allow-empty"]);
        git(&self.clone, &["rev-parse", "HEAD"])
    }

    /// Commits on top of the remote's tip, and pushes.
    pub fn push(&self, subject: &str, files: &[(&str, &str)]) -> String {
        if !self.git(&["for-each-ref"]).is_empty() {
            git(&self.clone, &["pull", "-q", "--rebase", "origin", "HEAD"]);
        }
        let sha = self.commit(subject, files);
        git(&self.clone, &["push", "-qu", "origin", "HEAD"]);
        sha
    }

    pub fn tip(&self) -> String {
        self.git(&["rev-parse", "HEAD"])
    }

    pub fn file(&self, path: &str) -> String {
        self.git(&["show", &format!("HEAD:{path}")])
    }

    pub fn subjects(&self) -> Vec<String> {
        self.git(&["log", "--format=%s"]).lines().map(String::from).collect()
    }

    pub fn hook(&self, name: &str, script: &str) {
        super::world::write(&self.bare.join("hooks").join(name), &format!("#!/bin/sh\n{script}\n"));
    }
}
