//! Maven and Gradle. Their wrappers download from hosts that are no package registry, so the tools are asked for.

use super::Ecosystem;
use crate::CheckKind;
use crate::project::Project;
use crate::text::capture;
use crate::tree::name_of;

const MANIFESTS: &[&str] =
    &["pom.xml", "build.gradle.kts", "build.gradle", "settings.gradle.kts", "settings.gradle"];
const GRADLE_WRAPPER: &str = "gradle/wrapper/gradle-wrapper.properties";

/// Gradle says nothing of tests that pass, unless a script asks it to.
const NAME_EACH_TEST: &str =
    r#"allprojects { tasks.withType(Test) { testLogging.events("passed", "failed") } }"#;

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem { manifests: MANIFESTS, extensions: "java kt scala", read };

fn read(project: &mut Project<'_>) {
    project.is_workspace = true;
    let manifests = project.files().filter(|path| MANIFESTS.contains(&name_of(path)));
    project.add_inputs(manifests.chain(["gradle/libs.versions.toml", "gradle.properties"]));
    if project.manifest == "pom.xml" { maven(project) } else { gradle(project) }
}

fn maven(project: &mut Project<'_>) {
    let release = r"<(?:maven\.compiler\.(?:release|source)|java\.version|release)>\s*(?:1\.)?(\d+)\s*<";
    project.need("java", project.at_least(capture(release, project.text("pom.xml")), "pom.xml"));
    project.need("maven", None);
    project.install("mvn --batch-mode --quiet test-compile");
    project.check(CheckKind::Test, "mvn test", "mvn --batch-mode --no-transfer-progress --fail-at-end test");
}

fn gradle(project: &mut Project<'_>) {
    let build = project.text(project.manifest);
    let exact = capture(r"(?:JavaLanguageVersion\.of|jvmToolchain)\(\s*(\d+)", build);
    let least = capture(r#"sourceCompatibility\s*=\s*(?:JavaVersion\.VERSION_|["'])?(?:1[._])?(\d+)"#, build);
    project
        .need("java", project.stated(exact, project.manifest).or(project.at_least(least, project.manifest)));
    let major = capture(r"gradle-(\d+)\.", project.text(GRADLE_WRAPPER));
    project.need("gradle", project.stated(major, GRADLE_WRAPPER));
    project.install("gradle --no-daemon --quiet testClasses");
    let test =
        "gradle --no-daemon --no-build-cache --console=plain --continue -I ~/tests.gradle cleanTest test";
    project.check(
        CheckKind::Test,
        "gradle test",
        format!("echo '{NAME_EACH_TEST}' > ~/tests.gradle && {test}"),
    );
}
