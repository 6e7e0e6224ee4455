use threadwright_environment::faults;

use crate::tree;

#[test]
fn faults_go_into_files_that_the_tests_should_load() {
    // The repository's paths, and those that get a fault.
    let cases = [
        (
            "setup.py noxfile.py src/shop/__init__.py src/shop/__main__.py src/shop/_cart.py \
             src/shop/unused.py \
             tests/test_cart.py tests/test_main.py docs/conf.py",
            "src/shop/__init__.py src/shop/_cart.py",
        ),
        (
            "package.json vite.config.ts src/index.ts src/types.ts src/a.d.ts src/sum.ts src/sum.test.ts",
            "src/index.ts src/sum.ts",
        ),
        ("Cargo.toml build.rs src/lib.rs src/windows.rs src/walk.rs examples/a.rs", "src/lib.rs src/walk.rs"),
        ("go.mod box.go box_test.go box_darwin.go vendor/b/b.go", "box.go"),
        ("Makefile box.c box.h box_extras.c test.c tests/unity/unity.c", "box.c box_extras.c"),
        ("Makefile box.h test/tests.c", "box.h"),
        (
            "pom.xml src/main/java/com/example/Box.java src/test/java/com/example/BoxTest.java",
            "src/main/java/com/example/Box.java",
        ),
        ("test/box.bats lib/box.bash install.sh", "lib/box.bash"),
        (
            "api/setup.py api/shop/__init__.py api/shop/cart.py api/tests/test_cart.py web/package.json \
             web/index.js",
            "api/shop/__init__.py web/index.js api/shop/cart.py",
        ),
        ("setup.py src/templates/__init__.py tests/test_a.py", "src/templates/__init__.py"),
        ("setup.py shop_tools/__init__.py tools/release.py tests/test_a.py", "shop_tools/__init__.py"),
        ("README.md", ""),
    ];
    for (paths, expected) in cases {
        let text = |path: &str| match path {
            "Makefile" => "test:\n",
            _ if path.ends_with("package.json") => r#"{ "scripts": { "test": "vitest" } }"#,
            _ => "",
        };
        let files: Vec<_> = paths.split(' ').map(|path| (path, text(path))).collect();
        let planted: Vec<_> = faults(&tree(&files)).into_iter().map(|fault| fault.path).collect();
        assert_eq!(planted.join(" "), expected);
    }
}

#[test]
fn a_fault_stops_a_shell_that_sources_it() {
    let fault = faults(&tree(&[("box.sh", "")])).remove(0);
    let mut bash = std::process::Command::new("bash");
    bash.args(["-c", r#"source <(printf %s "$0"); true"#, &fault.text]);
    assert!(!bash.output().unwrap().status.success());
}
