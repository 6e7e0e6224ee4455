//! Has a toolchain from conda-forge trust what this machine trusts. Each brings a list of its own, which lacks a
//! company's certificates.

use std::path::{Path, PathBuf};
use std::{fs, io};

use threadwright_downloads::{SYSTEM_BUNDLES, java_key_store};

/// Where OpenSSL looks within an installation.
pub const BUNDLE: &str = "ssl/cacert.pem";
const JAVA_STORES: [&str; 2] = ["lib/jvm/lib/security/cacerts", "jre/lib/security/cacerts"];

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
