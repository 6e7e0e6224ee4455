//! `backup` and `restore`.

use std::fs;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use threadwright_host::{Archive, Config, Error, Result};

use crate::output::say;
use crate::wiring::Bot;

pub(crate) fn take(bot: &Bot, file: &Path) -> Result<()> {
    let secret_files = crate::workers::guard_secrets(&bot.host, bot.crew.models(), bot.crew.agents())?;
    let size = bytesize::ByteSize::b(bot.host.back_up(file, &secret_files)?);
    say(format!("Wrote {} ({size}). It holds your code and transcripts, so keep it private.", file.display()))
}

pub(crate) fn restore(config_path: &Path, file: &Path) -> Result<()> {
    let archive = Archive::open(file)?;
    let has_config = config_path.exists();
    let config = if has_config {
        Config::load(config_path)
    } else {
        Config::from_text(config_path, archive.config())
    }?;
    let data_dir = config.data_dir()?;
    archive.restore(&data_dir)?;
    say(format!("Restored into {}.", data_dir.display()))?;
    if !has_config {
        let path = config.path().display();
        let write = || {
            fs::create_dir_all(config.folder())?;
            fs::File::options()
                .write(true)
                .create_new(true)
                .mode(0o600)
                .open(config_path)?
                .write_all(archive.config().as_bytes())
        };
        write().map_err(|error| {
            Error::user(format!(
                "Could not write {path} ({error}). The backup holds it as config.toml; unpack that with tar."
            ))
        })?;
        say(format!("Wrote {path}, as it was."))?;
    }
    say("Bring the keys and other files that the config names, and run `threadwright doctor`.\n\
         Stop the old bot before you start this one, or both will answer.")
}
