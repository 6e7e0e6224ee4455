//! What people send along with their words: files, and quotes of what others wrote.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;

use crate::{Host, Result};

const LONGEST_NAME: usize = 80;

/// What a call is about, beside its arguments. It carries no authority.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Material {
    /// Other people's words, each set apart and with its writer's name.
    pub quoted: String,
    /// The files.
    pub files: Vec<Upload>,
}

impl Material {
    /// Quotes and files, either of which may be empty.
    pub fn new(quoted: impl Into<String>, files: Vec<Upload>) -> Self {
        Self { quoted: quoted.into(), files }
    }

    /// Whether there is nothing.
    pub fn is_empty(&self) -> bool {
        self.quoted.is_empty() && self.files.is_empty()
    }
}

/// A file that someone sent, which the host keeps for 30 days.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Upload {
    /// Its name, made of letters, digits, `.`, `-` and `_`, with no dot or dash in front.
    pub name: String,
    /// Its size in bytes.
    pub size: u64,
    id: uuid::Uuid,
}

fn plain_name(name: &str) -> String {
    let plain = |c: char| if c.is_alphanumeric() || ".-_".contains(c) { c } else { '_' };
    let name: String = name.chars().map(plain).collect();
    // The end is kept, for its extension.
    let name = name[name.ceil_char_boundary(name.len().saturating_sub(LONGEST_NAME))..].to_owned();
    if name.is_empty() || name.starts_with(['.', '-']) { format!("_{name}") } else { name }
}

impl Host {
    /// Stores a file that someone sent. It is on disk when this returns.
    pub async fn keep_upload(&self, name: &str, bytes: &[u8]) -> Result<Upload> {
        self.check_disk()?;
        let upload = Upload { name: plain_name(name), size: bytes.len() as u64, id: uuid::Uuid::new_v4() };
        tokio::fs::create_dir_all(self.uploads()).await?;
        let mut file = tokio::fs::File::create(self.upload_path(&upload)).await?;
        file.write_all(bytes).await?;
        file.flush().await?;
        file.sync_all().await?;
        Ok(upload)
    }

    /// Where an upload is, unless it has grown too old.
    pub fn upload_path(&self, upload: &Upload) -> PathBuf {
        self.uploads().join(upload.id.to_string())
    }

    fn uploads(&self) -> PathBuf {
        self.data_dir().join("uploads")
    }
}

/// Whoever needs a file for longer makes a copy.
pub(crate) async fn forget_old_uploads(host: Host) -> Result<()> {
    loop {
        let reloaded = host.reloaded();
        let kept_for = host.retention().uploads;
        if let Ok(mut files) = tokio::fs::read_dir(host.uploads()).await {
            while let Some(file) = files.next_entry().await? {
                if file.metadata().await?.modified()?.elapsed().is_ok_and(|age| age > kept_for) {
                    tokio::fs::remove_file(file.path()).await?;
                }
            }
        }
        let _an_hour_has_passed = tokio::time::timeout(Duration::from_hours(1), reloaded).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_never_a_path_an_option_or_hidden() {
        let long = format!("{}.png", "é".repeat(100));
        let cases = [
            ("shot 1.png", "shot_1.png".to_owned()),
            ("../../etc/passwd", "_.._.._etc_passwd".to_owned()),
            ("-rf", "_-rf".to_owned()),
            (".gitattributes", "_.gitattributes".to_owned()),
            ("", "_".to_owned()),
            ("größe\n$(x).txt", "größe___x_.txt".to_owned()),
            (&long, format!("{}.png", "é".repeat(38))),
        ];
        for (sent, kept) in cases {
            assert_eq!(plain_name(sent), kept);
        }
    }
}
