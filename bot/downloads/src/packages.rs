//! Tells a package, which never changes once it is published, from an index, which does.

use percent_encoding::percent_decode_str;
use url::Url;

/// Whether this is the address of one version's file, in the layout of npm, PyPI, cargo, Go, Maven or RubyGems.
pub fn is_package(url: &Url) -> bool {
    let path = percent_decode_str(url.path()).decode_utf8_lossy();
    let from_the_end: Vec<_> = path.rsplit('/').collect();
    let is_named_so = match from_the_end[..] {
        ["download", version, ..] => is_version(version),
        [file, "@v", ..] => {
            stem(file, &[".zip", ".mod"]).is_some_and(|it| is_version(it.trim_start_matches('v')))
        }
        [file, version, artifact, ..] if file.starts_with(&format!("{artifact}-{version}")) => {
            version.starts_with(|c: char| c.is_ascii_digit())
        }
        [file, ..] => stem(file, ARCHIVES).is_some_and(has_version),
        [] => false,
    };
    // Some servers drop what follows one of these, and serve what comes before it.
    let is_plain = url.query().is_none() && !path.contains([';', '?', '#', '\\']);
    is_named_so && is_plain && !path.contains("SNAPSHOT")
}

const ARCHIVES: &[&str] = &[".crate", ".gem", ".tar.gz", ".tgz", ".whl", ".whl.metadata"];

fn stem<'a>(file: &'a str, endings: &[&str]) -> Option<&'a str> {
    endings.iter().find_map(|ending| file.strip_suffix(ending))
}

/// Three numbers, and perhaps more after them.
fn is_version(text: &str) -> bool {
    text.split('.').take(3).filter(|part| part.starts_with(|c: char| c.is_ascii_digit())).count() == 3
}

fn has_version(name: &str) -> bool {
    name.split('-').skip(1).any(|part| part.starts_with(|c: char| c.is_ascii_digit()) && part.contains('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_versions_files_are_packages() {
        let packages = "/left/-/left-1.3.0.tgz /@acme%2fui/-/ui-2.0.0-rc.1.tgz /p/ab/cd/six-1.16.0-py3-none-any.whl \
            /p/six-1.16.0-py3-none-any.whl.metadata /p/six-1.16.tar.gz /crates/itoa/1.0.1/download \
            /crates/itoa/itoa-1.0.1.crate /example.test/m/@v/v1.2.3.zip /example.test/m/@v/v0.0.0-2020-abc.mod \
            /org/acme/lib/4.13/lib-4.13.jar /org/acme/lib/4.13/lib-4.13.pom.sha1 /gems/rake-13.0.6.gem";
        let others = "/ /left /left/1.3.0 /left/latest /simple/six/ /it/oa/itoa /config.json \
            /crates/itoa/latest/download /example.test/m/@v/list /example.test/m/@latest \
            /example.test/m/@v/master.zip /example.test/m/@v/v1.2.zip /example.test/m/@v/v1.2.3.info \
            /org/acme/lib/maven-metadata.xml /org/acme/lib/1-SNAPSHOT/lib-1-SNAPSHOT.jar \
            /org/acme/lib/LATEST/lib-LATEST.jar /tool-latest.tar.gz /archive/main.tar.gz \
            /left/-/left-1.3.0.tgz?t=1";
        for (paths, expected) in [(packages, true), (others, false)] {
            for path in paths.split_whitespace() {
                let url = format!("https://pkg.example.test{path}").parse().unwrap();
                assert_eq!(is_package(&url), expected, "{path}");
            }
        }
    }
}
