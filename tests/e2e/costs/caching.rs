//! A job's requests extend one another, whatever happens around it.

use scripted_model::{Api, Gate};

use crate::support::*;

#[tokio::test]
async fn the_prefix_holds_across_steering_a_crash_a_follow_up_and_a_changed_guide() {
    for api in Api::ALL {
        let (world, gate) = (World::new("").await, Gate::new());
        world.configure_without_model(&format!(
            "[models.default]\n{}thinking = \"low\"",
            world.model.config(api)
        ));
        let script =
            world.model.script("guide").write("AGENTS.md", "Be brief.\n").wait(&gate).read("AGENTS.md");
        let script = script.say("Written.").read("README.md").say("Read.");
        let mut chat = world.chat_with_app().await;
        let started = chat.ok("repo_task", json!({ "repo": APP, "task": "write a guide" })).await;
        gate.reached().await;
        chat.go_to(started.data("place")).send(json!({ "text": "keep it short" })).await;
        chat.ok("job_show", json!({ "job": 1 })).await;
        chat.kill().await;
        gate.release();

        let mut chat = world.chat().await;
        chat.ended(1).await.assert_state("done");
        chat.go_to(started.data("place")).send(json!({ "text": "now read the README" })).await;
        chat.ended(1).await.assert_has("Read.");

        world.model.assert_no_violations();
        let requests = script.requests();
        assert_eq!(requests.len(), 6);
        assert!(script.user_texts().concat().contains("keep it short"));
        for pair in requests.windows(2) {
            assert!(pair[1].extends(&pair[0]), "{}\n{}", pair[0].body, pair[1].body);
        }
    }
}
