//! A person's words, with the files that they name.

use std::path::{Path, PathBuf};

use threadwright_host::{Error, Host, InboundMessage, Result, Upload};

const MOST_FILES: usize = 20;
const LARGEST_FILE: u64 = 25 << 20;

/// All of it, or an error that names the file.
pub(crate) async fn letter(host: &Host, text: String, paths: &[PathBuf]) -> Result<InboundMessage> {
    let mut letter = InboundMessage::default();
    letter.text = text;
    letter.is_addressed = true;
    letter.files = upload(host, paths).await?;
    Ok(letter)
}

pub(crate) async fn upload(host: &Host, paths: &[PathBuf]) -> Result<Vec<Upload>> {
    if paths.len() > MOST_FILES {
        return Err(Error::user(format!("A line may carry {MOST_FILES} files. Send the rest on another.")));
    }
    let mut uploads = Vec::new();
    for path in paths {
        let bytes = read(path).await.map_err(|why| {
            Error::user(format!("The file `{}` cannot be sent ({why}), so nothing was said.", path.display()))
        })?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        uploads.push(host.keep_upload(&name, &bytes).await?);
    }
    Ok(uploads)
}

async fn read(path: &Path) -> std::io::Result<Vec<u8>> {
    check(path).await?;
    tokio::fs::read(path).await
}

/// Fails unless the file can be sent.
pub(crate) async fn check(path: &Path) -> std::io::Result<()> {
    let about = tokio::fs::metadata(path).await?;
    if !about.is_file() {
        return Err(std::io::Error::other("it is not a regular file"));
    }
    if about.len() > LARGEST_FILE {
        return Err(std::io::Error::other(format!("it is over {} MiB", LARGEST_FILE >> 20)));
    }
    Ok(())
}
