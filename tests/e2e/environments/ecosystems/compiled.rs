//! Rust, C and Go.

use super::*;

#[tokio::test]
async fn rust() {
    let files = [
        (".gitignore", "target\nCargo.lock\n"),
        ("Cargo.toml", "[package]\nname = \"app\"\nversion = \"0.1.0\"\nedition = \"2021\"\n"),
        ("src/lib.rs", "pub fn add(a: i8, b: i8) -> i8 {\n    a + b\n}\n"),
        ("tests/add.rs", "#[test]\nfn adds() {\n    assert_eq!(app::add(1, 2), 3);\n}\n"),
    ];
    is_proven_and_checked(&files, "cargo test", "src/lib.rs").await;
}

const ADD_C: (&str, &str) = ("add.c", "int add(int a, int b) { return a + b; }\n");
const TEST_C: (&str, &str) = (
    "tests/add_test.c",
    r#"#include <stdio.h>
int add(int, int);
int main(void) { int ok = add(1, 2) == 3; printf("1..1\n%sok 1 - adds\n", ok ? "" : "not "); return !ok; }
"#,
);

#[tokio::test]
async fn make() {
    let makefile = "test: add.c tests/add_test.c\n\tcc -o add_test $^\n\t./add_test\n";
    is_proven_and_checked(&[("Makefile", makefile), ADD_C, TEST_C], "make test", "add.c").await;
}

#[tokio::test]
async fn autotools() {
    let configure = "AC_INIT([app], [1])\nAM_INIT_AUTOMAKE([foreign subdir-objects no-dependencies])
AC_PROG_CC\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n";
    let makefile = "check_PROGRAMS = add_test\nadd_test_SOURCES = add.c tests/add_test.c\nTESTS = add_test\n";
    let files = [("configure.ac", configure), ("Makefile.am", makefile), ADD_C, TEST_C];
    is_proven_and_checked(&files, "autoreconf --install", "add.c").await;
}

#[tokio::test]
async fn installed_cmake() {
    let lists = "cmake_minimum_required(VERSION 3.16)\nproject(app C)\nenable_testing()
add_executable(add_test add.c tests/add_test.c)\nadd_test(NAME adds COMMAND add_test)\n";
    let broken = is_proven_and_checked(&[("CMakeLists.txt", lists), ADD_C, TEST_C], "ctest", "add.c").await;
    broken.assert_has("Broken: `adds`").assert_has("not ok 1 - adds");
}

#[tokio::test]
#[ignore = "slow; run with: tests/run ecosystems --run-ignored all"]
async fn installed_meson() {
    let build = "project('app', 'c')\ntest('adds', executable('add_test', 'add.c', 'tests/add_test.c'))\n";
    is_proven_and_checked(&[("meson.build", build), ADD_C, TEST_C], "meson test", "add.c").await;
}

#[tokio::test]
#[ignore = "slow; run with: tests/run ecosystems --run-ignored all"]
async fn installed_go() {
    let test = r#"package app

import "testing"

func TestAdds(t *testing.T) { if Add(1, 2) != 3 { t.Fail() } }
"#;
    let files = [
        ("go.mod", "module example.test/app\n\ngo 1.21\n"),
        ("add.go", "package app\n\nfunc Add(a, b int) int { return a + b }\n"),
        ("add_test.go", test),
    ];
    is_proven_and_checked(&files, "go test", "add.go")
        .await
        .assert_has("Broken: `example.test/app::TestAdds`");
}
