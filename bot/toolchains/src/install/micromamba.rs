//! micromamba itself: the operator's, or else a pinned release from its makers.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use ring::digest::{SHA256, digest};

use super::{Installer, PATIENCE};

const RELEASE: &str = "https://github.com/mamba-org/micromamba-releases/releases/download/2.9.0-0";
/// The name of this processor's file in the release, and its SHA-256.
const BUILD: (&str, &str) = match cfg!(target_arch = "aarch64") {
    true => ("micromamba-linux-aarch64", "9f93b974adcb4d166996af969b6cd371287d1a3e52733704727884d9b74cb7a7"),
    false => ("micromamba-linux-64", "366cd9cd8be14df1ab8ed50352a82111082a36686b2d389fdb79a92c3fafb3e3"),
};
const NAME: &str = "micromamba";

/// Looks on the `PATH`, and then in the store.
pub fn find(store: &Path) -> Option<PathBuf> {
    let stored = Some(store.join(NAME)).filter(|file| file.is_absolute() && file.is_file());
    threadwright_support::find_on_path(NAME).or(stored)
}

pub async fn get(installer: &Installer<'_>) -> io::Result<PathBuf> {
    let store = &installer.writer.store.folder;
    if let Some(found) = find(store) {
        return Ok(found);
    }
    let (name, sha256) = BUILD;
    let url = format!("{RELEASE}/{name}");
    let program = download(&url, sha256, installer.network.proxy.as_deref()).await.map_err(|why| {
        io::Error::other(format!(
            "micromamba is not on the PATH, and cannot be fetched from {url} ({why}). Put it on the bot's PATH"
        ))
    })?;
    let draft = installer.writer.scratch().join(NAME);
    fs::write(&draft, program)?;
    fs::set_permissions(&draft, fs::Permissions::from_mode(0o755))?;
    fs::File::open(&draft)?.sync_all()?;
    fs::rename(draft, store.join(NAME))?;
    Ok(store.join(NAME))
}

async fn download(url: &str, sha256: &str, proxy: Option<&str>) -> Result<Vec<u8>, String> {
    let fetch = async {
        let client = threadwright_http::client().timeout(PATIENCE);
        let client = match proxy {
            None => client,
            Some("") => client.no_proxy(),
            Some(proxy) => client.proxy(reqwest::Proxy::all(proxy)?),
        };
        client.build()?.get(url).send().await?.error_for_status()?.bytes().await
    };
    let bytes = fetch.await.map_err(|error| error.without_url().to_string())?;
    if hex::encode(digest(&SHA256, &bytes)) != sha256 {
        return Err("the download has the wrong checksum".into());
    }
    Ok(bytes.into())
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::download;

    #[tokio::test]
    async fn only_the_pinned_bytes_are_taken() {
        const OF_ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        tokio::spawn(async move {
            for body in ["abc", "abd"] {
                let (mut stream, _) = listener.accept().await.unwrap();
                assert!(stream.read(&mut [0; 999]).await.unwrap() > 0);
                let answer = format!("HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n{body}");
                stream.write_all(answer.as_bytes()).await.unwrap();
            }
        });
        assert_eq!(download(&url, OF_ABC, Some("")).await.unwrap(), b"abc");
        assert!(download(&url, OF_ABC, Some("")).await.unwrap_err().contains("wrong checksum"));
    }
}
