//! JavaScript, with each package manager but npm, which the tests of proofs use.

use super::*;

/// A package whose test needs its one dependency.
async fn package_works(manager: &str, lock: Files<'_>, setup: &str) {
    let package = json!({
        "name": "app", "packageManager": manager,
        "scripts": { "test": "node test/add.test.js" }, "devDependencies": { "ms": "2.1.3" },
    });
    let package = package.to_string();
    let test = format!("require('ms');\n{ADDS}");
    let own = [("package.json", package.as_str()), ("index.js", ADD), ("test/add.test.js", &test)];
    is_proven_and_checked(&[&own, lock].concat(), setup, "index.js").await;
}

#[tokio::test]
async fn installed_yarn_1() {
    let lock = "# yarn lockfile v1\n\nms@2.1.3:\n  version \"2.1.3\"\n";
    package_works("yarn@1.22.22", &[("yarn.lock", lock)], "yarn install --frozen-lockfile").await;
}

#[tokio::test]
async fn installed_yarn_4() {
    package_works("yarn@4.5.0", &[], "yarn install").await;
}

#[tokio::test]
async fn installed_bun() {
    package_works("bun@1.5.0", &[], "bun install").await;
}

/// The first member has a test that fails already, which must not keep the second's from running.
#[tokio::test]
async fn installed_pnpm_with_a_workspace() {
    let old_bug = "require('node:test').test('old bug', () => { throw new Error('still there'); });\n";
    let core = json!({ "name": "core", "version": "1.0.0", "scripts": { "test": "node --test" } });
    let calc = json!({
        "name": "calc", "scripts": { "test": "node --test" }, "dependencies": { "core": "workspace:*" },
    });
    let files = [
        ("package.json", r#"{ "packageManager": "pnpm@9.15.0" }"#),
        ("pnpm-workspace.yaml", "packages: ['packages/*']\n"),
        ("packages/core/package.json", &core.to_string()),
        ("packages/core/old.test.js", old_bug),
        ("packages/calc/package.json", &calc.to_string()),
        ("packages/calc/index.js", ADD),
        ("packages/calc/test/add.test.js", ADDS),
    ];
    is_proven_and_checked(&files, "pnpm --recursive", "packages/calc/index.js").await;
}
