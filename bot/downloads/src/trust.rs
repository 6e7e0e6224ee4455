//! The certificates that the operator trusts. The host verifies registries with them, and sandboxes get them along
//! with the host's own authority.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use rustls::{ClientConfig, RootCertStore};
use threadwright_http::crypto_provider;

use crate::authority::{HTTP_1, HTTP_2};

/// The file of all trusted certificates, in PEM.
pub const BUNDLE: &str = "all.pem";
/// The file of those that Node.js is to trust besides its own. Each costs it time at every start.
pub const NODE_BUNDLE: &str = "node.pem";
/// The file of all trusted certificates, for Java.
pub const JAVA_STORE: &str = "all.jks";
/// Where distributions keep the system's certificates.
pub const SYSTEM_BUNDLES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];

const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const END: &str = "-----END CERTIFICATE-----";

/// The operator's certificates besides the system's. Nothing but certificates is taken from these files.
#[derive(Debug, Default)]
pub struct TrustSources {
    /// PEM files, and folders of them.
    pub paths: BTreeSet<PathBuf>,
    /// The PEM files that are named for Node.js or npm.
    pub node_files: BTreeSet<PathBuf>,
}

/// Certificates in Base64, each once.
type Certificates = BTreeSet<String>;

pub struct Trust {
    all: Certificates,
    for_node: Certificates,
}

impl Trust {
    pub fn read(sources: &TrustSources) -> Self {
        let system = SYSTEM_BUNDLES.iter().map(PathBuf::from).find(|file| file.is_file());
        let mut files = BTreeSet::new();
        for path in system.iter().chain(&sources.paths).chain(&sources.node_files) {
            match fs::read_dir(path) {
                Ok(entries) => files.extend(entries.flatten().map(|entry| entry.path()).filter(is_hash_name)),
                Err(_) => files.extend([path.clone()]),
            }
        }
        Self { all: read_files(&files), for_node: read_files(&sources.node_files) }
    }

    /// The host's end of TLS with a real server. It does not trust the host's own authority.
    pub fn client_config(&self) -> Result<ClientConfig, rustls::Error> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(decode(&self.all).map(Into::into));
        let mut config = ClientConfig::builder_with_provider(crypto_provider().into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        config.alpn_protocols = vec![HTTP_2.into(), HTTP_1.into()];
        Ok(config)
    }

    /// Writes the files that sandboxes read, with `authority` among the certificates.
    pub fn write(&self, folder: &Path, authority: &[u8]) -> io::Result<()> {
        let authority = BASE64_STANDARD.encode(authority);
        let all = || self.all.iter().chain([&authority]);
        let files = [
            (JAVA_STORE, key_store(decode(all()).collect())),
            (NODE_BUNDLE, pem(self.for_node.iter().chain([&authority]))),
            (BUNDLE, pem(all())),
        ];
        fs::create_dir_all(folder)?;
        // The sandboxes of a host that is root run as another user.
        fs::set_permissions(folder, Permissions::from_mode(0o755))?;
        for (name, contents) in files {
            fs::write(folder.join(name), contents)?;
            fs::set_permissions(folder.join(name), Permissions::from_mode(0o644))?;
        }
        Ok(())
    }
}

/// In a folder, OpenSSL reads only the files with names like `1a2b3c4d.0`.
#[allow(clippy::ptr_arg, reason = "it filters an iterator of `PathBuf`")]
fn is_hash_name(file: &PathBuf) -> bool {
    file.extension().is_some_and(|ending| ending.as_encoded_bytes().iter().all(u8::is_ascii_digit))
}

fn read_files(files: &BTreeSet<PathBuf>) -> Certificates {
    let contents = files.iter().flat_map(fs::read);
    contents.flat_map(|bytes| certificates_in(&String::from_utf8_lossy(&bytes))).collect()
}

fn certificates_in(pem: &str) -> Certificates {
    let letters = |block: &str| Some(block.split_once(END)?.0.lines().map(str::trim).collect::<String>());
    pem.split(BEGIN).skip(1).filter_map(letters).collect()
}

fn decode<'a>(certificates: impl IntoIterator<Item = &'a String>) -> impl Iterator<Item = Vec<u8>> {
    certificates.into_iter().flat_map(|letters| BASE64_STANDARD.decode(letters))
}

fn pem<'a>(certificates: impl Iterator<Item = &'a String>) -> Vec<u8> {
    let mut text = Vec::new();
    for letters in certificates {
        for line in
            [BEGIN.as_bytes()].into_iter().chain(letters.as_bytes().chunks(64)).chain([END.as_bytes()])
        {
            text.extend_from_slice(line);
            text.push(b'\n');
        }
    }
    text
}

/// The certificates of a PEM file in the JKS format, which every Java reads, with the password of Java's own list.
pub fn java_key_store(pem: &str) -> Vec<u8> {
    key_store(decode(&certificates_in(pem)).collect())
}

fn key_store(certificates: Vec<Vec<u8>>) -> Vec<u8> {
    const MAGIC: u32 = 0xfeed_feed;
    const FORMAT_VERSION: u32 = 2;
    const TRUSTED_CERTIFICATE: u32 = 2;
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let mut store = [MAGIC, FORMAT_VERSION, certificates.len() as u32].map(u32::to_be_bytes).concat();
    for (number, certificate) in certificates.iter().enumerate() {
        store.extend(TRUSTED_CERTIFICATE.to_be_bytes());
        store.extend(text(&format!("machine-{number}")));
        // When it was added.
        store.extend(0u64.to_be_bytes());
        store.extend(text("X.509"));
        store.extend((certificate.len() as u32).to_be_bytes());
        store.extend(certificate);
    }
    let password: Vec<u8> = "changeit".encode_utf16().flat_map(u16::to_be_bytes).collect();
    let seal =
        digest(&SHA1_FOR_LEGACY_USE_ONLY, &[&password, b"Mighty Aphrodite".as_slice(), &store].concat());
    store.extend(seal.as_ref());
    store
}
