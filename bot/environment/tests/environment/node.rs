use threadwright_environment::propose;

use crate::{WORKFLOW, check, tree, workflow};

fn package(more: &str, scripts: &str) -> String {
    format!(r#"{{ {more} "devDependencies": {{ "vitest": "3" }}, "scripts": {{ {scripts} }} }}"#)
}

#[test]
fn each_package_manager_installs_without_changing_its_lock_file() {
    let pinned = r#""packageManager": "pnpm@9.15.0+sha512.abc","#;
    let cases = [
        ("", "README", "", "node *", "npm install --no-package-lock --no-audit --no-fund"),
        ("", "package-lock.json", "", "node *", "npm ci --no-audit --no-fund"),
        (pinned, "pnpm-lock.yaml", "", "node *, pnpm 9.15.0", "pnpm install --frozen-lockfile"),
        (pinned, "README", "", "node *, pnpm 9.15.0", "pnpm install --no-lockfile"),
        ("", "pnpm-lock.yaml", "lockfileVersion: '6.0'", "node *, pnpm 8", "pnpm install --frozen-lockfile"),
        ("", "yarn.lock", "# yarn lockfile v1", "node *, yarn 1", "yarn install --frozen-lockfile"),
        ("", "yarn.lock", "__metadata:\n  version: 8", "node *, yarn 4", "yarn install --immutable"),
        ("", "bun.lock", "", "bun *, node *", "bun install --frozen-lockfile"),
    ];
    for (more, lock, text, tools, setup) in cases {
        let manager = setup.split(' ').next().unwrap();
        check(
            &[("package.json", &package(more, r#""test": "vitest""#)), (lock, text)],
            &format!("tools: {tools}\nsetup: {setup}\ntest: CI=true {manager} run test"),
        );
    }
}

#[test]
fn scripts_become_checks_unless_they_mend_watch_or_need_a_browser() {
    let cases = [
        (
            r#""test": "vitest", "lint": "eslint .", "typecheck": "tsc", "build": "vite build", "dev": "vite""#,
            "build: npm run build\nlint: npm run lint\ntypes: npm run typecheck\ntest: CI=true npm run test",
        ),
        (r#""test": "vitest", "lint": "eslint --fix .""#, "test: CI=true npm run test"),
        (r#""test": "jest --watch", "test:ci": "jest""#, "test: CI=true npm run test:ci"),
        (r#""test": "mocha", "pretest": "npm run build", "build": "tsc""#, "test: CI=true npm run test"),
        (r#""test": "echo \"Error: no test specified\" && exit 1""#, "note: No tests were found."),
        (
            r#""test": "npm run e2e", "e2e": "playwright test""#,
            "note: No tests were found.\n\
             note: The test script of package.json needs a browser or Docker, so it is left out.",
        ),
        (
            r#""test": "npm run lint && ava && tsd", "lint": "xo""#,
            "lint: npm run lint\ntypes: npx --no-install tsd\ntest: CI=true npx --no-install ava",
        ),
        (r#""test": "npm run build && ava", "build": "tsc""#, "test: CI=true npm run test"),
        (
            r#""test": "node --test && npm run types", "types": "tsd""#,
            "types: npm run types\ntest: CI=true node --test",
        ),
        (
            r#""test": "npm run build && ava && npm run size", "build": "tsc", "size": "size-limit""#,
            "build: npm run build\ntest: CI=true npx --no-install ava\ntest: CI=true npm run size",
        ),
        (
            r#""test": "run-s test:*", "test:lint": "xo", "test:unit": "ava", "test:unit:watch": "ava --watch""#,
            "lint: npm run test:lint\ntest: CI=true npm run test:unit",
        ),
        (r#""test": "xo && node tests.js""#, "test: CI=true npm run test"),
    ];
    for (scripts, expected) in cases {
        check(
            &[("package.json", &package("", scripts)), ("package-lock.json", "")],
            &format!("tools: node *\nsetup: npm ci --no-audit --no-fund\n{expected}"),
        );
    }
}

#[test]
fn ci_chooses_among_scripts_and_gives_the_install_its_options() {
    let scripts =
        r#""test:node": "node --test", "check": "npm run lint && tsc", "lint": "eslint", "release": "np""#;
    let runs = ["npm ci --legacy-peer-deps", "npm run check", "npm run test:node", "npm run release"];
    check(
        &[
            ("package.json", &package("", scripts)),
            ("package-lock.json", ""),
            (WORKFLOW, &workflow("", &runs)),
        ],
        "tools: node *
        setup: npm ci --no-audit --no-fund --legacy-peer-deps
        lint: npm run check
        test: CI=true npm run test:node",
    );
}

#[test]
fn a_workspace_is_installed_once_and_runs_its_members_scripts() {
    let member = package("", r#""test": "vitest", "build": "tsc""#);
    let environment = check(
        &[
            ("package.json", "{}"),
            ("pnpm-workspace.yaml", ""),
            ("pnpm-lock.yaml", "lockfileVersion: '9.0'"),
            ("packages/core/package.json", &member),
            ("packages/core/index.ts", ""),
        ],
        "tools: node *, pnpm 10
        setup: pnpm install --frozen-lockfile
        build: pnpm --recursive --if-present run build
        test: CI=true pnpm --recursive --if-present --no-bail run test",
    );
    let inputs = ["package.json", "packages/core/package.json", "pnpm-lock.yaml", "pnpm-workspace.yaml"];
    assert_eq!(environment.inputs, inputs);
}

#[test]
fn without_dependencies_only_an_install_script_calls_for_a_setup() {
    for (script, has_setup) in [("start", false), ("prepare", true)] {
        let manifest = format!(r#"{{ "scripts": {{ "test": "node --test", "{script}": "node a.js" }} }}"#);
        let environment = propose(&tree(&[("package.json", &manifest), ("a.js", "")])).unwrap();
        assert_eq!(!environment.setup.is_empty(), has_setup);
    }
}

#[test]
fn installs_download_no_browser_and_set_no_git_hook() {
    let manifest = r#"{ "devDependencies": { "puppeteer": "1", "husky": "9" } }"#;
    let env = propose(&tree(&[("package.json", manifest)])).unwrap().env;
    assert_eq!(env.keys().collect::<Vec<_>>(), ["HUSKY", "PUPPETEER_SKIP_DOWNLOAD"]);
}

#[test]
fn a_web_app_gets_a_preview_and_a_library_does_not() {
    let cases = [
        ("", "dev", "vite", "index.html", Some(("npm run dev -- --port 5173", 5173))),
        ("web/", "start", "vite --port 3000", "index.html", Some(("cd web && npm run start", 3000))),
        ("", "dev", "next dev --turbo", "pnpm-lock.yaml", Some(("pnpm run dev --port 3000", 3000))),
        ("", "start", "react-scripts start", "a.js", Some(("npm run start", 3000))),
        ("", "dev", "vite", "a.js", None),
        ("", "dev", "vite build --watch", "index.html", None),
        ("", "start", "node server.js", "index.html", None),
    ];
    for (folder, name, script, file, expected) in cases {
        let scripts = serde_json::json!({ name: script, "test": "jest" });
        let package = serde_json::json!({ "scripts": scripts, "dependencies": { "a": "1" } }).to_string();
        let paths = [format!("{folder}package.json"), format!("{folder}{file}")];
        let found =
            threadwright_environment::propose(&crate::tree(&[(&paths[0], &package), (&paths[1], "")]));
        let preview = found.unwrap().preview;
        assert_eq!(preview.as_ref().map(|it| (it.run.as_str(), it.port)), expected, "{script}");
    }
}
