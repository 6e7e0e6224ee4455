//! What becomes of the toolchains that the bot has installed.

use std::fs::File;
use std::time::{Duration, SystemTime};

use super::*;

#[tokio::test]
async fn one_that_is_unused_for_long_is_removed_and_comes_back_when_a_job_needs_it() {
    let config = "[retention]\ncaches = \"10d\"
        [coding.repos.\"acme/app\"]\ntoolchains = { yarn = \"1.22.21\" }";
    let (world, mut chat) = World::with_app(config).await;
    let yarn = world.path("data/toolchains/yarn-1.22.21");
    let record = yarn.with_added_extension("json");
    let leave_unused_for = |days: u64| {
        let last_used = SystemTime::now() - Duration::from_hours(24 * days);
        File::open(&record).unwrap().set_modified(last_used).unwrap();
    };
    chat.command("yarn --version").await.assert_has("    1.22.21");
    chat.stop().await;

    // What a killed install left goes in the same sweep, which shows that there was one.
    let leftover = world.write("data/toolchains/pnpm-9.0.0/half", "");
    leave_unused_for(9);
    let mut chat = world.chat().await;
    until("the store is swept", || !leftover.exists()).await;
    chat.stop().await;
    assert!(record.exists() && yarn.exists());

    leave_unused_for(11);
    let mut chat = world.chat().await;
    until("it is removed", || !yarn.exists()).await;
    chat.command("yarn --version").await.assert_has("    1.22.21");
}
