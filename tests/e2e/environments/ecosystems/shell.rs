//! Shell scripts, which have no manifest.

use super::*;

#[tokio::test]
async fn bats() {
    let files = [
        ("add.bash", "add() { local a=$1 b=$2; echo $((a + b)); }\n"),
        ("test/add.bats", "@test adds {\n  source add.bash\n  [ \"$(add 1 2)\" = 3 ]\n}\n"),
    ];
    is_proven_and_checked(&files, "bats --tap", "add.bash").await;
}
