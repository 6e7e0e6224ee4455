//! Has a toolchain from conda-forge trust what this machine trusts. Each brings a list of its own, which lacks a
//! company's certificates.

use std::path::{Path, PathBuf};
use std::{fs, io};

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

/// Where OpenSSL looks within an installation.
pub const BUNDLE: &str = "ssl/cacert.pem";
const JAVA_STORES: [&str; 2] = ["lib/jvm/lib/security/cacerts", "jre/lib/security/cacerts"];
const SYSTEM_BUNDLES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];

/// The file of this machine's certificates.
pub fn of_machine() -> Option<PathBuf> {
    let named = std::env::var_os("SSL_CERT_FILE").map(PathBuf::from);
    named.into_iter().chain(SYSTEM_BUNDLES.map(PathBuf::from)).find(|file| file.is_file())
}

/// Writes only if the machine's certificates have changed.
pub fn bring_up_to_date(installation: &Path) -> io::Result<()> {
    let Some(file) = of_machine() else { return Ok(()) };
    let pem = fs::read_to_string(file)?;
    let bundle = installation.join(BUNDLE);
    if fs::read_to_string(&bundle).is_ok_and(|old| old == pem) {
        return Ok(());
    }
    for store in JAVA_STORES.iter().map(|store| installation.join(store)).filter(|store| store.exists()) {
        replace(&store, &java_key_store(&pem))?;
    }
    replace(&bundle, pem.as_bytes())
}

/// Sandboxes may be reading the file.
fn replace(file: &Path, contents: &[u8]) -> io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    fs::create_dir_all(folder)?;
    let readable = std::os::unix::fs::PermissionsExt::from_mode(0o644);
    let draft = tempfile::Builder::new().permissions(readable).tempfile_in(folder)?;
    fs::write(&draft, contents)?;
    draft.as_file().sync_all()?;
    Ok(draft.persist(file).map(drop)?)
}

/// In the JKS format, which every Java reads, with the password that Java's own list has.
fn java_key_store(pem: &str) -> Vec<u8> {
    const MAGIC: u32 = 0xfeed_feed;
    const FORMAT_VERSION: u32 = 2;
    const TRUSTED_CERTIFICATE: u32 = 2;
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let decode = |block: &str| {
        let letters: String = block.split_once("-----END")?.0.split_whitespace().collect();
        BASE64_STANDARD.decode(letters).ok()
    };
    let certificates: Vec<_> = pem.split("-----BEGIN CERTIFICATE-----").skip(1).filter_map(decode).collect();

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
