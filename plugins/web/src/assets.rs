//! The style and the script. They stand inside each page, and the content policy allows those two alone.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::digest::{SHA256, digest};

/// Carriage returns go, since a browser drops them before it hashes.
pub(crate) static STYLE: LazyLock<String> = LazyLock::new(|| {
    [
        include_str!("../assets/frame.css"),
        include_str!("../assets/parts.css"),
        include_str!("../assets/views.css"),
        include_str!("../assets/diff.css"),
    ]
    .concat()
    .replace('\r', "")
});
pub(crate) static SCRIPT: LazyLock<String> = LazyLock::new(|| {
    [include_str!("../assets/live.js"), include_str!("../assets/diff.js")].concat().replace('\r', "")
});

pub(crate) static CONTENT_POLICY: LazyLock<String> = LazyLock::new(|| {
    let [style, script] = [&STYLE, &SCRIPT].map(|text| STANDARD.encode(digest(&SHA256, text.as_bytes())));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; connect-src 'self'; \
         img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
});
