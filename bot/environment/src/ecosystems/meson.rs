//! Meson.

use super::{C_EXTENSIONS, Ecosystem, build_folder};
use crate::CheckKind;
use crate::project::Project;
use crate::text::{capture, pattern};
use crate::tree::name_of;

const MANIFEST: &str = "meson.build";

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem { manifests: &[MANIFEST], extensions: C_EXTENSIONS, read };

fn read(project: &mut Project<'_>) {
    project.is_workspace = true;
    let allowed = capture(r"meson_version\s*:\s*'([^']+)'", project.text(MANIFEST));
    project.need("meson", project.stated(allowed, MANIFEST));
    project.need("ninja", None);

    let declared = [project.text("meson.options"), project.text("meson_options.txt")].concat();
    let for_tests =
        pattern(r"option\s*\(\s*'((?:build[_-]|enable[_-])?tests?)'[^)]*?type\s*:\s*'(boolean|feature)'");
    let option = for_tests.captures(&declared).map(|found| {
        let value = if &found[2] == "boolean" { "true" } else { "enabled" };
        format!(" -D{}={value}", &found[1])
    });
    let folder = build_folder(project);
    let configure = format!("meson setup {folder}{}", option.unwrap_or_default());
    let test_call = pattern(r"^\s*test\s*\(");
    if project.files().any(|path| name_of(path) == MANIFEST && test_call.is_match(project.text(path))) {
        // `meson test` alone builds only what the tests link.
        let run =
            format!("{configure} && meson compile -C {folder} && meson test -C {folder} --print-errorlogs");
        project.check(CheckKind::Test, "meson test", run);
    } else {
        project.check(CheckKind::Build, "meson", format!("{configure} && meson compile -C {folder}"));
    }
}
