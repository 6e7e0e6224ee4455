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

pub(crate) fn restore(config_path: &Path, file: &Path, wanted_dir: Option<&Path>) -> Result<()> {
    let archive = Archive::open(file)?;
    let wanted_dir = wanted_dir.map(std::path::absolute).transpose()?;
    let text = match &wanted_dir {
        Some(folder) => with_data_dir(archive.config(), folder)?,
        None => archive.config().to_owned(),
    };
    let has_config = config_path.exists();
    let config = if has_config { Config::load(config_path) } else { Config::from_text(config_path, &text) }?;
    let data_dir = config.data_dir()?;
    if wanted_dir.as_ref().is_some_and(|wanted| *wanted != data_dir) {
        return Err(Error::user(format!(
            "Nothing was restored, since {} keeps its data in {}. Set `data_dir` there, or move that config away.",
            config_path.display(),
            data_dir.display()
        )));
    }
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
                .write_all(text.as_bytes())
        };
        write().map_err(|error| {
            Error::user(format!(
                "Could not write {path} ({error}). The backup holds it as config.toml; unpack that with tar."
            ))
        })?;
        let change = if wanted_dir.is_some() { "with that `data_dir`" } else { "as it was" };
        say(format!("Wrote {path}, {change}."))?;
    }
    say("Bring the keys and other files that the config names, and run `threadwright doctor`.\n\
         Stop the old bot before you start this one, or both will answer.")
}

/// The config with its `data_dir` set, and its comments and layout kept.
fn with_data_dir(config: &str, folder: &Path) -> Result<String> {
    let value = toml::Value::from(folder.to_string_lossy().as_ref()).to_string();
    let table = toml::de::DeTable::parse(config).map_err(Error::user)?;
    let mut text = config.to_owned();
    match table.get_ref().get("data_dir") {
        Some(old) => text.replace_range(old.span(), &value),
        None => text.insert_str(0, &format!("data_dir = {value}\n")),
    }
    Ok(text)
}
