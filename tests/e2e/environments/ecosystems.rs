//! A small project of each kind goes from `repo_add` to working checks, with no config.

use super::*;

/// `breakage` keeps the project building, so that only its tests can notice.
async fn is_proven_and_checked(files: Files<'_>, breakage: &str) {
    let world = World::new("").await;
    world.app.push("Add the project", files);
    let mut chat = world.chat_with_app().await;
    accept(&mut chat).await;
    chat.command("touch NEWS").await.assert_has("Checks passed").assert_has("1 commit, 1 file");
    chat.command(breakage).await.assert_has("Checks failed").assert_has("this job broke it");
    assert_eq!(chat.seen("card").len(), 1);
}

#[tokio::test]
async fn python() {
    let files = [
        ("requirements-dev.txt", "pytest==8.3.3\n"),
        ("calc.py", "def add(a, b):\n    return a + b\n"),
        ("test_calc.py", "from calc import add\n\n\ndef test_adds():\n    assert add(1, 2) == 3\n"),
    ];
    is_proven_and_checked(&files, "sed -i 's/a + b/a - b/' calc.py").await;
}

#[tokio::test]
async fn rust() {
    let files = [
        (".gitignore", "target\nCargo.lock\n"),
        ("Cargo.toml", "[package]\nname = \"app\"\nversion = \"0.1.0\"\nedition = \"2021\"\n"),
        ("src/lib.rs", "pub fn add(a: u8, b: u8) -> u8 {\n    a + b\n}\n"),
        ("tests/add.rs", "#[test]\nfn adds() {\n    assert_eq!(app::add(1, 2), 3);\n}\n"),
    ];
    is_proven_and_checked(&files, "sed -i 's/a + b/a * b/' src/lib.rs").await;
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
    is_proven_and_checked(&[("Makefile", makefile), ADD_C, TEST_C], "sed -i 's/a + b/a - b/' add.c").await;
}

#[tokio::test]
async fn installed_cmake() {
    let lists = "cmake_minimum_required(VERSION 3.16)\nproject(app C)\nenable_testing()
add_executable(add_test add.c tests/add_test.c)\nadd_test(NAME adds COMMAND add_test)\n";
    is_proven_and_checked(&[("CMakeLists.txt", lists), ADD_C, TEST_C], "sed -i 's/a + b/a - b/' add.c").await;
}

#[tokio::test]
async fn installed_go() {
    let test = "package app\n\nimport \"testing\"\n\nfunc TestAdds(t *testing.T) {\n\tif Add(1, 2) != 3 {\n\t\tt.Fail()\n\t}\n}\n";
    let files = [
        ("go.mod", "module example.test/app\n\ngo 1.21\n"),
        ("add.go", "package app\n\nfunc Add(a, b int) int { return a + b }\n"),
        ("add_test.go", test),
    ];
    is_proven_and_checked(&files, "sed -i 's/a + b/a - b/' add.go").await;
}
