//! What the URL of a submodule means, and whether it stays with the repository's owner. This is text alone.

use threadwright_support::is_loopback;
use url::Url;

use crate::SourceError;
use crate::source::has_colon_before_slash;

pub(super) fn is_local(address: &str) -> bool {
    address.starts_with("file:") || !has_colon_before_slash(address)
}

/// An address in two parts: up to where its path starts, and the path.
fn split(address: &str) -> (&str, &str) {
    let start = match address.find("://") {
        Some(at) => address[at + 3..].find('/').map_or(address.len(), |slash| at + 4 + slash),
        None if is_local(address) => usize::from(address.starts_with('/')),
        None => address.find("]:").map(|at| at + 1).or_else(|| address.find(':')).map_or(0, |at| at + 1),
    };
    (&address[..start], address[start..].trim_end_matches('/'))
}

/// The last part of an address, without `.git`.
pub(super) fn name_of(address: &str) -> &str {
    let name = split(address).1.rsplit('/').next().unwrap_or_default();
    name.strip_suffix(".git").unwrap_or(name)
}

/// Makes a URL from `.gitmodules` absolute. `parent` is that of the repository which holds the file.
pub(super) fn resolve(parent: &str, url: &str) -> Result<String, SourceError> {
    if !url.starts_with("./") && !url.starts_with("../") {
        let climbs = url.split(['/', ':']).any(|part| part == "..");
        let is_bare_word = is_local(url) && !url.starts_with('/') && !url.starts_with("file:");
        return if climbs || is_bare_word { Err(SourceError::Malformed) } else { Ok(modernised(url)) };
    }
    let (start, path) = split(parent);
    let mut parts: Vec<&str> = path.split('/').collect();
    for part in url.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop().ok_or(SourceError::Malformed)?,
            _ => parts.push(part),
        }
    }
    Ok(format!("{start}{}", parts.join("/")))
}

/// Old projects name transports that forges have turned off, and some URLs hold their author's user name.
fn modernised(address: &str) -> String {
    let Ok(url) = Url::parse(address) else { return address.to_owned() };
    let scheme = match url.scheme() {
        "http" if is_loopback(&url) => "http",
        "git" | "http" | "https" => "https",
        _ => return address.to_owned(),
    };
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{scheme}://{}{port}{}", url.host_str().unwrap_or_default(), url.path())
}

/// The host, whether it is reached by ssh, and the port.
fn server(start: &str) -> Option<(String, bool, Option<u16>)> {
    let url = match start.strip_suffix(':') {
        Some(login) => Url::parse(&format!("ssh://{login}")),
        None => Url::parse(start),
    };
    let url = url.ok()?;
    let is_ssh = url.scheme().contains("ssh");
    Some((url.host_str()?.to_ascii_lowercase(), is_ssh, url.port().filter(|port| !is_ssh || *port != 22)))
}

/// If `url` belongs to the owner of `top` on the same forge, its address by the transport that works for `top`.
pub(super) fn beside(top: &str, url: &str) -> Option<String> {
    let (top_start, top_path) = split(top);
    let (start, path) = split(url);
    let (top_host, top_is_ssh, top_port) = server(top_start)?;
    let (host, is_ssh, port) = server(start)?;
    if host != top_host || (is_ssh == top_is_ssh && port != top_port) {
        return None;
    }
    let owner = &top_path[..top_path.rfind('/').map_or(0, |at| at + 1)];
    let wanted = owner.trim_start_matches('/');
    let (its_owner, name) = path.trim_start_matches('/').split_at_checked(wanted.len())?;
    let is_plain = |part: &str| {
        !matches!(part, "" | "." | "..")
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    // A repository at the top of its server has no owner that others below it could share.
    let is_own = its_owner.eq_ignore_ascii_case(wanted) && !(wanted.is_empty() && name.contains('/'));
    (is_own && name.split('/').all(is_plain)).then(|| format!("{top_start}{owner}{name}"))
}
