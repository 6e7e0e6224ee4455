//! Runs the installers on the host. They get the operator's mirrors and proxy, none of the bot's keys, and no file
//! of any repository.

mod conda;
mod micromamba;
mod npm;
mod pypi;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use std::{fs, io};

use threadwright_sandbox::NetworkConfig;
use tokio::process::Command;

pub use micromamba::find as find_micromamba;

use crate::catalog::{Recipe, Source};
use crate::store::{Record, Writer};

/// The folder of links to an installation's own programs.
pub const PROGRAMS: &str = "programs";
const PATIENCE: Duration = Duration::from_mins(30);
const LEAST_FREE_DISK: u64 = 1 << 30;
/// The variables that installers get, by the start and by the end of their names in upper case.
const PASSED_PREFIXES: &[&str] = &["HOME", "XDG_", "CONDA", "MAMBA", "NPM_", "NODE_AUTH", "PIP_", "SSL_CERT"];
const PASSED_SUFFIXES: &[&str] = &["_PROXY", "_CA_BUNDLE", "_CA_CERTS"];

pub struct Installer<'a> {
    pub writer: &'a Writer,
    pub network: &'a NetworkConfig,
    /// Where the host finds the runtimes that are provided so far.
    pub search_path: Vec<PathBuf>,
}

impl Installer<'_> {
    /// The versions that the toolchain's registry has.
    pub async fn offered(&self, recipe: &Recipe) -> io::Result<Vec<String>> {
        fs::create_dir_all(self.writer.scratch())?;
        match recipe.source {
            Source::Runtime { package, .. } | Source::Conda(package) => conda::offered(self, package).await,
            Source::Npm => npm::offered(self, recipe.name).await,
            Source::PyPi => pypi::offered(self, recipe.name).await,
        }
    }

    /// Fills the record's folder, which must not exist.
    pub async fn install(&self, recipe: &Recipe, record: &Record) -> io::Result<()> {
        fs::create_dir_all(self.writer.scratch())?;
        if threadwright_support::disk_space(self.writer.scratch())?.free < LEAST_FREE_DISK {
            return Err(io::Error::other("less than 1 GiB of the bot's disk is free"));
        }
        let folder = self.writer.store.folder_of(record);
        match recipe.source {
            Source::Runtime { package, with, .. } => {
                conda::install(self, recipe, package, with, record).await
            }
            Source::Conda(package) => {
                conda::install(self, recipe, package, &[], record).await?;
                link_programs(&folder, conda::programs_of(&folder, package, &record.version)?)
            }
            Source::Npm => npm::install(self, recipe.name, &record.version, &folder).await,
            Source::PyPi => pypi::install(self, recipe.name, &record.version, &folder).await,
        }
    }

    fn command(&self, program: impl Into<OsString>) -> io::Result<Command> {
        let mut command = Command::new(program.into());
        let passed = std::env::vars_os().filter(|(name, _)| {
            let name = name.to_string_lossy().to_uppercase();
            PASSED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
                || PASSED_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        });
        command.env_clear().envs(passed);
        if let Some(proxy) = &self.network.proxy {
            command
                .envs(["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"].map(|name| (name, proxy)));
        }
        if !self.network.no_proxy.is_empty() {
            let own = std::env::var("no_proxy").or_else(|_| std::env::var("NO_PROXY"));
            let hosts = own.into_iter().chain(self.network.no_proxy.clone()).collect::<Vec<_>>().join(",");
            command.envs([("NO_PROXY", &hosts), ("no_proxy", &hosts)]);
        }
        let own = std::env::var_os("PATH").unwrap_or_default();
        let folders = self.search_path.iter().cloned().chain(std::env::split_paths(&own));
        command.env("PATH", std::env::join_paths(folders).map_err(io::Error::other)?);
        command.env("TMPDIR", self.writer.scratch()).env("LANG", "C.UTF-8");
        // The data folder may lie within a project, whose settings must have no say.
        command.current_dir("/");
        command.stdin(self.writer.lock.try_clone()?).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.kill_on_drop(true);
        Ok(command)
    }
}

/// What the command printed. If it failed, the error has its last words.
async fn run(command: &mut Command) -> io::Result<String> {
    let program =
        Path::new(command.as_std().get_program()).file_name().unwrap_or_default().display().to_string();
    let output = match tokio::time::timeout(PATIENCE, command.output()).await {
        Ok(output) => {
            output.map_err(|error| io::Error::other(format!("`{program}` cannot be run: {error}")))?
        }
        Err(_) => return Err(io::Error::other(format!("`{program}` took more than half an hour"))),
    };
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let said =
        String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
    let words: Vec<_> = said.split_whitespace().collect();
    let last = words[words.len().saturating_sub(60)..].join(" ");
    Err(io::Error::other(format!("`{program}` failed ({}): {last}", output.status)))
}

/// `programs` are paths within `folder`.
fn link_programs(folder: &Path, programs: impl IntoIterator<Item = PathBuf>) -> io::Result<()> {
    let links = folder.join(PROGRAMS);
    fs::create_dir(&links)?;
    programs.into_iter().try_for_each(|program| {
        let link = links.join(program.file_name().unwrap_or_default());
        std::os::unix::fs::symlink(Path::new("..").join(program), link)
    })
}
